//! Matches and events as tables with typed columns.
//!
//! A `layout` says what the columns are, `batches` fills them, and the `writer` makes a file of that.

#[cfg(feature = "arrow")]
mod batches;
#[cfg_attr(not(feature = "arrow"), allow(dead_code))]
mod layout;
#[cfg(feature = "arrow")]
mod writer;

#[cfg(feature = "arrow")]
pub use batches::Batches;
pub use layout::Layout;
#[cfg(feature = "arrow")]
pub use writer::TableWriter;

/// A kind of file with typed columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableFormat {
    /// Parquet, compressed with Snappy.
    Parquet,
    /// An Arrow IPC file, also known as Feather.
    Arrow,
    /// An Arrow IPC stream.
    ArrowStream,
}
