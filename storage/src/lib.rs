//! The data model and the durable log of `whilst`.
//!
//! **This crate is internal.** Any release may change any item in it: depend on `whilst` instead.
//!
//! A [`Log`] is a directory. Rows are written as blocks of columns: small ones into the redb index, large ones into
//! segment files that the index points to. [`Log::write`] is one atomic commit, and a [`Snapshot`] reads the log in
//! order of time or of arrival. `docs/format.md` describes the bytes.
//!
//! Each module uses only those before it:
//!
//! | Modules | Job |
//! |---|---|
//! | `error`, [`model`] | Types, values and batches of columns. The evaluator uses nothing else |
//! | `codec`, `pages`, `block`, `catalog` | What is stored, and its bytes. No I/O |
//! | `disk`, `lock`, `options` | Files, behind a trait that tests replace |
//! | `index`, `witness`, `format`, `log` | The redb file, and opening a store |
//! | `write`, `text`, `commit` | Appending, and indexing the words of what was appended |
//! | `read`, `upkeep` | Snapshots and scans; retention, checks and backups |

mod block;
mod catalog;
mod codec;
mod commit;
mod disk;
mod error;
mod format;
mod index;
mod lock;
mod log;
pub mod model;
mod options;
mod pages;
mod read;
mod text;
mod upkeep;
mod witness;
mod write;

pub use catalog::{List, LogPosition, Monitor, Removed, Retention};
pub use disk::{Access, Disk};
pub use error::{Error, ErrorKind, Result};
pub use format::is_store;
pub use lock::Claim;
pub use log::Log;
pub use options::{Options, Tuning};
pub use read::{
    Changes, Chunk, Entries, Entry, ListInfo, Part, Scan, ScanSpec, Snapshot, Source, StreamInfo, balanced_boundaries,
};
pub use upkeep::{Freed, Removal, Removals, Sizes, Verified};
pub use write::{Append, Txn};
