//! The command line's side of `whilst_io`: its arguments, its messages and its exit statuses.

mod feed;
mod options;
mod spec;

pub use feed::{Feed, Inputs, store_mended};
pub use options::{Loading, REJECTS, Reading};
pub use spec::{Spec, is_rule_file};
use whilst::{Timestamp, TypeInfo};
use whilst_io::ErrorKind;
pub use whilst_io::{Flow, check_output, decode_file, default_stream};

use crate::failure::{Failure, Result, Status};

impl From<whilst_io::Error> for Failure {
    fn from(error: whilst_io::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidArgument => Status::Usage,
            ErrorKind::Conflict | ErrorKind::Unsupported | ErrorKind::Rejects => Status::Store,
            _ => Status::Input,
        };
        error.into_store_error().map_or_else(|error| Failure::new(status, error.to_string()), Failure::from)
    }
}

pub fn check_annotations(info: TypeInfo) -> Result<()> {
    Ok(whilst_io::check_annotations(info)?)
}

pub fn parse_time(text: &str) -> Result<Timestamp, String> {
    whilst_io::parse_time(text).map_err(|error| error.to_string())
}
