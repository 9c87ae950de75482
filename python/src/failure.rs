//! Errors, which are made without the GIL and become the exceptions of `whilst._errors`.

use std::error::Error;
use std::io;

use pyo3::prelude::*;
use whilst::{Diagnostic, ErrorKind};

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    Library(whilst::Error),
    Own(ErrorKind, String),
    /// A field, what is wrong with its column, and in which row.
    Column(String, String, Option<usize>),
    Reading(whilst_io::Error),
    Python(PyErr),
}

/// The message, the help, the file, the line, the column, the characters that it is about, and how it prints.
pub type Finding = (String, Option<String>, String, usize, usize, (usize, usize), String);

pub fn findings(diagnostics: &[Diagnostic]) -> Vec<Finding> {
    let finding = |found: &Diagnostic| {
        let (message, help, file) = (found.message().into(), found.help().map(Into::into), found.file_name().into());
        let span = found.char_span();
        (message, help, file, found.line(), found.column(), (span.start, span.end), found.to_string())
    };
    diagnostics.iter().map(finding).collect()
}

impl Failure {
    pub fn argument(message: impl ToString) -> Failure {
        Failure::Own(ErrorKind::InvalidArgument, message.to_string())
    }
}

impl From<whilst::Error> for Failure {
    fn from(error: whilst::Error) -> Self {
        Failure::Library(error)
    }
}

impl From<whilst_io::Error> for Failure {
    fn from(error: whilst_io::Error) -> Self {
        error.into_store_error().map_or_else(Failure::Reading, Failure::from)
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
    let error = match failure {
        Failure::Python(error) => return Err(error),
        Failure::Own(kind, message) => return errors()?.call_method1(class(kind), (message,)),
        Failure::Column(field, why, row) => return errors()?.call_method1("bad_field", (field, why, row)),
        Failure::Reading(error) => return of_reading(&errors()?, &error),
        Failure::Library(error) => error,
    };
    let message = error.to_string();
    match (error.kind(), errno(&error)) {
        (ErrorKind::InvalidRule, _) => errors()?.call_method1("bad_rules", (message, findings(error.diagnostics()))),
        (ErrorKind::InvalidEvent, _) => errors()?.call_method1("bad_rows", (message, error.row(), error.field())),
        (ErrorKind::Io, Some(errno)) => errors()?.call_method1("IoError", (errno, message)),
        (kind, _) => errors()?.call_method1(class(kind), (message,)),
    }
}

fn of_reading<'py>(errors: &Bound<'py, PyModule>, error: &whilst_io::Error) -> PyResult<Bound<'py, PyAny>> {
    use whilst_io::ErrorKind as Kind;
    let message = error.to_string();
    let class = match (error.kind(), error.bad_row(), errno(error)) {
        (_, Some(row), _) => return errors.call_method1("bad_line", (message, &row.file, row.line, &row.field)),
        (_, _, Some(errno)) => return errors.call_method1("IoError", (errno, message)),
        (Kind::InvalidArgument, ..) => class(ErrorKind::InvalidArgument),
        (Kind::Conflict, ..) => class(ErrorKind::Conflict),
        (Kind::Unsupported, ..) => class(ErrorKind::Unsupported),
        (Kind::Rejects, ..) => class(ErrorKind::Io),
        _ => "InvalidInputError",
    };
    errors.call_method1(class, (message,))
}

/// Elsewhere than on Unix, the system's number is not an `errno`.
fn errno(error: &impl Error) -> Option<i32> {
    error.source()?.downcast_ref::<io::Error>()?.raw_os_error().filter(|_| cfg!(unix))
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
