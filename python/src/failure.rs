//! Errors, which are made without the GIL and become the exceptions of `whilst._errors`.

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
        let raised = Python::attach(|py| {
            let build = || py.import("whilst._errors")?.getattr("exception");
            match failure {
                Failure::Python(error) => Err(error),
                Failure::Own(kind, message) => build()?.call1((format!("{kind:?}"), message)),
                Failure::Column(field, why) => py.import("whilst._errors")?.call_method1("bad_field", (field, why)),
                Failure::Library(error, text) => {
                    let (kind, found) = (format!("{:?}", error.kind()), findings(error.diagnostics()));
                    build()?.call1((kind, error.to_string(), error.row(), error.field(), found, text))
                }
            }
            .map(PyErr::from_value)
        });
        raised.unwrap_or_else(|error| error)
    }
}
