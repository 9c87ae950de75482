//! Sources: each commits rows to its unit's store, and then says how far it has got.

mod decoding;
pub mod file;
pub mod http;
pub mod syslog;

pub use decoding::store_mended;
#[cfg(feature = "kafka")]
pub use decoding::{count, decoder, messages};
