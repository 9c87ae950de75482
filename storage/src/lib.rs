//! Internal to `whilst`, with no stable API: the data model and the durable log.
//!
//! A [`Log`] is a directory. Rows are written as blocks of columns: small ones into the redb index, large ones into
//! segment files that the index points to. [`Log::write`] is one atomic commit, and a [`Snapshot`] reads the log in
//! order of time or of arrival. `docs/format.md` describes the bytes.

mod block;
mod catalog;
mod disk;
mod error;
mod format;
mod index;
mod lock;
mod log;
pub mod model;
mod pages;
mod read;
mod text;
mod upkeep;
mod witness;
mod write;

pub use catalog::{List, LogPosition, Monitor, Removed, Retention};
pub use disk::Disk;
pub use error::{Error, ErrorKind, Result};
pub use lock::Claim;
pub use log::{Access, Log, Options, Tuning};
pub use read::{
    Changes, Chunk, Entries, Entry, ListInfo, Part, Scan, ScanSpec, Snapshot, Source, StreamInfo, balanced_cuts,
};
pub use upkeep::{Freed, Sizes, Verified};
pub use write::{Append, Txn};
