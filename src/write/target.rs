//! Where rows go.

use std::sync::Arc;

use whilst_storage::model::DEFAULT_STREAM;

use crate::{Error, Result};

/// A type, and the stream that its rows go on. A type's name converts into one on the stream `DEFAULT`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    pub(crate) type_name: String,
    pub(crate) stream: Arc<str>,
}

impl Target {
    /// A type on the stream `DEFAULT`.
    pub fn new(type_name: &str) -> Self {
        Target { type_name: type_name.to_owned(), stream: DEFAULT_STREAM.into() }
    }

    /// The stream that a pattern reads with `from entry-point`.
    #[must_use]
    pub fn stream(self, stream: &str) -> Self {
        Target { stream: stream.into(), ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.stream.is_empty() { Err(Error::argument("a stream needs a name")) } else { Ok(()) }
    }
}

impl From<&str> for Target {
    fn from(type_name: &str) -> Self {
        Target::new(type_name)
    }
}
