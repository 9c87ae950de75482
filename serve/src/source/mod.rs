//! Sources: each commits rows to its unit's store, and then says how far it has got.

mod decoding;
pub mod file;
pub mod http;
pub mod syslog;

pub use decoding::store_mended;
#[allow(unused_imports, reason = "only Kafka needs them from outside")]
pub use decoding::{count, decoder, messages};
