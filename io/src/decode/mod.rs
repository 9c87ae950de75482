//! From rows of cells to typed columns.
//!
//! The `router` picks each row's type and stream from the `catalogue`, which is its `route`. There each `field` applies
//! its annotations, and `cells` parses the text straight into a column.

mod catalogue;
pub mod cells;
mod compute;
mod fault;
mod field;
mod guard;
pub mod naming;
pub mod nested;
mod route;
mod router;

pub use catalogue::{
    Catalogue, DELETED_KEY, Latest, SEQ_KEY, SOURCES_KEY, STREAM_KEY, Sources, default_stream, is_export, is_label,
    sources_in,
};
pub use cells::parse_time;
pub use fault::Fault;
pub use field::numbers_of;
pub use guard::looks_like_formula;
#[cfg(feature = "arrow")]
pub use route::Casts;
pub use route::{Need, Part, Route, SURVEYED_ROWS, check_annotations};
pub use router::Router;
