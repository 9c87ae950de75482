//! Errors, which are made without the GIL and become the exceptions of `whilst._errors`.

use std::error::Error as _;
use std::io;

use pyo3::prelude::*;
use whilst::{Diagnostic, ErrorKind};

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// With the rule text into which its diagnostics point.
    Library(whilst::Error, String),
    Own(ErrorKind, String),
    /// A field, and what is wrong with its column.
    Column(String, String),
    Python(PyErr),
}

/// The message, the help, the bytes that it is about, and how it prints.
pub type Finding = (String, Option<String>, usize, usize, String);

pub fn findings(diagnostics: &[Diagnostic]) -> Vec<Finding> {
    let finding = |found: &Diagnostic| {
        let span = found.span();
        (found.message().to_owned(), found.help().map(str::to_owned), span.start, span.end, found.to_string())
    };
    diagnostics.iter().map(finding).collect()
}

impl Failure {
    pub fn argument(message: impl ToString) -> Failure {
        Failure::Own(ErrorKind::InvalidArgument, message.to_string())
    }

    pub fn in_rules(self, text: &str) -> Failure {
        if let Failure::Library(error, _) = self { Failure::Library(error, text.to_owned()) } else { self }
    }
}

impl From<whilst::Error> for Failure {
    fn from(error: whilst::Error) -> Self {
        Failure::Library(error, String::new())
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Failure::Python(error)
    }
}

impl From<arrow_schema::ArrowError> for Failure {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Failure::argument(error)
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Failure::argument(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> PyErr {
        Python::attach(|py| exception(py, failure).map_or_else(|error| error, PyErr::from_value))
    }
}

fn exception(py: Python<'_>, failure: Failure) -> PyResult<Bound<'_, PyAny>> {
    let errors = || py.import("whilst._errors");
    let (error, text) = match failure {
        Failure::Python(error) => return Err(error),
        Failure::Own(kind, message) => return errors()?.call_method1(class(kind), (message,)),
        Failure::Column(field, why) => return errors()?.call_method1("bad_field", (field, why)),
        Failure::Library(error, text) => (error, text),
    };
    let message = error.to_string();
    let errno = error.source().and_then(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
    match (error.kind(), errno) {
        (ErrorKind::InvalidRule, _) => {
            errors()?.call_method1("bad_rules", (message, findings(error.diagnostics()), text))
        }
        (ErrorKind::InvalidEvent, _) => errors()?.call_method1("bad_rows", (message, error.row(), error.field())),
        // Elsewhere the system's number is not an `errno`.
        (ErrorKind::Io, Some(errno)) if cfg!(unix) => errors()?.call_method1("IoError", (errno, message)),
        (kind, _) => errors()?.call_method1(class(kind), (message,)),
    }
}

/// The exception of a kind that carries only its message.
fn class(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::InvalidArgument => "InvalidArgumentError",
        ErrorKind::Conflict => "ConflictError",
        ErrorKind::Busy => "BusyError",
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::Corrupt => "CorruptError",
        ErrorKind::Io => "IoError",
        _ => "Error",
    }
}
