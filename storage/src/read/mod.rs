//! Reading the log as of one commit: in order of time, in order of arrival, or as a monitor's lists.

mod balance;
mod changes;
mod entries;
mod filter;
mod horizon;
mod merge;
mod pin;
mod scan;
mod snapshot;
mod turnover;

use std::sync::Arc;

pub use balance::balanced_boundaries;
pub use changes::{Changes, Chunk, Part};
pub use entries::{Entries, Entry, ListInfo};
pub use scan::{Scan, ScanSpec};
pub use snapshot::{Snapshot, StreamInfo};

use crate::catalog::Owner;

/// Some columns of one type on one stream.
#[derive(Debug, Clone)]
pub struct Source {
    pub type_name: String,
    pub stream: Arc<str>,
    pub fields: Vec<usize>,
}

impl Source {
    fn owner(&self) -> Owner {
        Owner::Stream(self.type_name.as_str().into(), Arc::clone(&self.stream))
    }
}
