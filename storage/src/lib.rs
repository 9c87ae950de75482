//! Internal to `whilst`, with no stable API: the data model and the durable log.

mod error;
pub mod model;
#[rustfmt::skip]
mod outline;

pub use error::{Error, ErrorKind, Result};
pub use outline::*;
