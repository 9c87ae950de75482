//! From open inputs to commits.
//!
//! A `reader` of a `log` knows its file by the `position` stored for it, and resumes there; its `cursor` then decodes row after
//! row. `merge` gathers the rows of all inputs into loads, which `feed` commits.

mod batch;
pub mod context;
mod cursor;
mod feed;
mod inputs;
mod log;
pub mod merge;
pub mod position;
pub mod reader;
pub mod rejects;
mod rotation;
mod summary;

pub use feed::{Feed, Flow};
pub use inputs::Inputs;
pub use summary::{Stored, Summary};
