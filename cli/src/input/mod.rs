//! From files and pipes to commits.
//!
//! `bytes` decodes an input, `rows` cuts it into cells, `router` picks each row's type and stream, `field` and `cells`
//! parse it straight into typed columns, and `merge` gathers the rows of all inputs into loads, which `feed` commits.

mod bytes;
mod catalogue;
mod cells;
mod compute;
mod feed;
mod field;
mod infer;
mod inputs;
mod merge;
mod naming;
mod options;
mod position;
mod reader;
mod rejects;
mod rotation;
mod route;
mod router;
mod rows;
mod spec;

pub use bytes::decode_file;
pub use catalogue::default_stream;
pub use cells::parse_time;
pub use feed::{Feed, Flow};
pub use inputs::Inputs;
pub use options::{Loading, REJECTS, Reading};
pub use route::check_annotations;
pub use spec::{Spec, is_rule_file};
