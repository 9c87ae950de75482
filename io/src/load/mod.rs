//! From open inputs to commits.
//!
//! A `reader` of a `log` knows its file by the `position` stored for it, and resumes there; its `cursor` then decodes row after
//! row. `merge` gathers the rows of all inputs into loads, which `feed` commits. `identity` compares a file with
//! the positions, and `start` chooses among them. `rotation` finds the files of a followed log.
//!
//! A `snapshot` has no position. It reads its file whole, into a `table` that the store compares with the last.
//!
//! A `decoder` has no file. It reads a body, or `messages` one by one, and its caller commits what it has `decoded`.

mod batch;
mod bookmark;
mod carry;
#[cfg(feature = "arrow")]
mod columnar;
pub mod context;
mod cursor;
mod decoded;
mod decoder;
mod edit;
mod expansion;
mod family;
mod feed;
mod finished;
mod first_tables;
mod identity;
mod inputs;
mod log;
mod mended;
pub mod merge;
mod messages;
mod old_files;
pub mod position;
pub mod reader;
mod recall;
pub mod rejects;
mod retry;
mod roster;
mod rotation;
mod run;
mod snapshot;
mod start;
mod summary;
mod survey;
mod table;
mod table_watch;
mod trail;
mod watch;
mod watermarks;

pub use decoded::Decoded;
pub use decoder::Decoder;
pub use feed::{Feed, Flow};
pub use first_tables::store_first_tables;
pub use inputs::Inputs;
pub use mended::store_mended;
pub use messages::Messages;
pub use summary::{Stored, Summary};
pub use table_watch::TableWatch;
