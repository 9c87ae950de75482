//! What can go wrong, grouped by what the caller does next.

use std::fmt::Display;
use std::io;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Mend or skip the rows. Nothing was written.
    InvalidEvent,
    /// A type, a position or a monitor is not as the caller expected. Nothing was written.
    Conflict,
    /// Another process is in the way: try again later.
    Busy,
    NotFound,
    /// A store of a newer format, or a write to a store that was opened for reading.
    Unsupported,
    /// Stored bytes failed a check.
    Corrupt,
    /// The disk failed or is full. A commit that fails so may still have landed.
    Io,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<io::Error>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Error { kind, message: message.into(), source: None }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What the operating system said, if it was asked.
    pub(crate) fn io_kind(&self) -> Option<io::ErrorKind> {
        self.source.as_ref().map(io::Error::kind)
    }

    pub(crate) fn is_missing_file(&self) -> bool {
        self.io_kind() == Some(io::ErrorKind::NotFound)
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        matches!(self.io_kind(), Some(io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem))
    }

    pub(crate) fn corrupt(path: &Path, damage: impl Display) -> Self {
        Error::new(ErrorKind::Corrupt, format!("{} is damaged: {damage}", path.display()))
    }

    pub(crate) fn io(verb: &str, path: &Path, source: io::Error) -> Self {
        let message = format!("cannot {verb} {}: {source}", path.display());
        Error { kind: ErrorKind::Io, message, source: Some(source) }
    }
}
