//! Why the server, or one of its workers, cannot go on.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What has to be mended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The file or the rules.
    Usage,
    /// What a source reads.
    Input,
    /// The store, or something else outside.
    Store,
}

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: ErrorKind,
    message: String,
    /// Whether it stops the whole server. A worker that fails in any other way is run again.
    pub(crate) is_fatal: bool,
}

impl Error {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Error { kind: ErrorKind::Usage, message: message.into(), is_fatal: false }
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Error { kind: ErrorKind::Input, ..Error::usage(message) }
    }

    pub(crate) fn store(message: impl Into<String>) -> Self {
        Error { kind: ErrorKind::Store, ..Error::usage(message) }
    }

    pub(crate) fn fatal(self) -> Self {
        Error { is_fatal: true, ..self }
    }

    /// Says what it is about, such as `source.orders`. A rule's diagnostics name their own place.
    pub(crate) fn of(self, subject: impl fmt::Display) -> Self {
        if self.is_rendered() { self } else { Error { message: format!("{subject}: {}", self.message), ..self } }
    }

    /// Whether its text says itself that it is an error, as a rule's diagnostics do.
    pub fn is_rendered(&self) -> bool {
        self.message.starts_with("error:")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<whilst::Error> for Error {
    fn from(error: whilst::Error) -> Self {
        use whilst::ErrorKind::{Corrupt, InvalidArgument, InvalidEvent, InvalidRule, Io};
        match error.kind() {
            InvalidRule | InvalidArgument => Error::usage(error.to_string()),
            InvalidEvent => Error::input(error.to_string()),
            // A commit may or may not have landed, and only opening the store anew can tell.
            Io | Corrupt => Error::store(error.to_string()).fatal(),
            _ => Error::store(error.to_string()),
        }
    }
}

impl From<whilst_io::Error> for Error {
    fn from(error: whilst_io::Error) -> Self {
        use whilst_io::ErrorKind::{Conflict, InvalidArgument, Rejects, Unsupported};
        error.into_store_error().map_or_else(
            |error| match error.kind() {
                InvalidArgument => Error::usage(error.to_string()),
                Conflict | Rejects | Unsupported => Error::store(error.to_string()),
                _ => Error::input(error.to_string()),
            },
            Error::from,
        )
    }
}
