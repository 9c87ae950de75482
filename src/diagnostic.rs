//! Errors and warnings that point into rule text.

use std::fmt;
use std::ops::Range;

use whilst_query::diagnostic as inner;

/// An error or a warning about a place in rule text. It prints with the lines that it points at.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    inner: inner::Diagnostic,
    rendered: String,
}

impl Diagnostic {
    pub(crate) fn new(inner: &inner::Diagnostic, file_name: &str, text: &str) -> Diagnostic {
        Diagnostic { rendered: inner.render(file_name, text).trim_end().to_owned(), inner: inner.clone() }
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.inner.message
    }

    /// How to mend it.
    pub fn help(&self) -> Option<&str> {
        self.inner.help.as_deref()
    }

    /// The bytes of the text that it is about.
    pub fn span(&self) -> Range<usize> {
        self.inner.span.start..self.inner.span.end
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}
