//! Loads and follows files into a [`whilst`] store.
//!
//! These are the readers of the `whilst` command: the same formats, the same `@source`, `@format` and `@extract`, and
//! the same inference. How far a file was read is committed with its rows, so reading it again adds just what is
//! missing. Nothing is printed: warnings come back as [`Notice`]s.
//!
//! ```
//! use whilst::Store;
//! use whilst_io::{Input, Inputs, Options};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("orders.csv");
//! std::fs::write(&path, "ts;amount\n31.01.2026 18:00;12,50\n")?;
//! let store = Store::temporary()?;
//! let mut inputs = Inputs::open([Input::file(&path).type_name("Order")], Options::new())?;
//! inputs.declare(&store)?;
//! let mut feed = inputs.feed(&store, None)?;
//! feed.finish()?;
//! assert_eq!(feed.summary().rows(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With [`Options::follow`] the files are read as they grow, and [`Feed::poll`] gives a monitor's matches. A
//! [`Decoder`] reads rows that come some other way, such as in a request or from a queue.
#![warn(missing_docs, clippy::missing_errors_doc)]

#[cfg(feature = "arrow")]
#[doc(hidden)]
pub mod arrow;
#[cfg(feature = "arrow")]
mod datum;
mod decode;
mod document;
mod error;
mod export;
mod frame;
mod infer;
mod load;
mod notice;
mod options;
mod overwrite;
mod source;

pub use decode::naming::declared_names;
pub use decode::{check_annotations, default_stream, looks_like_formula, parse_time};
pub use document::read_text;
pub use error::{BadRow, Error, ErrorKind, Result};
#[cfg(feature = "arrow")]
pub use export::TableWriter;
pub use export::{Layout, TableFormat};
pub use frame::decode_file;
pub use infer::sources_for_export;
pub use load::{
    Decoded, Decoder, Feed, Flow, Inputs, Messages, Stored, Summary, TableWatch, store_first_tables, store_mended,
};
pub use notice::{Level, Notice};
pub use options::{DateOrder, DecimalMark, Encoding, InputFormat, Options, Setting};
pub use overwrite::check_output;
pub use source::Input;
