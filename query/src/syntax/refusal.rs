//! How text is refused.

use crate::diagnostic::{Diagnostic, Span};

pub type Parsed<T> = Result<T, Diagnostic>;

/// For what DRL has and this language does not.
pub fn unsupported(span: Span, construct: &str, help: &str) -> Diagnostic {
    Diagnostic::error(span, format!("{construct} is not supported")).with_help(help)
}

/// For a part of an action that only a JVM could run.
pub fn needs_java(span: Span, construct: &str) -> Diagnostic {
    Diagnostic::error(span, format!("{construct} needs Java")).with_help(SKIP_ACTIONS)
}

pub const SKIP_ACTIONS: &str = "`--skip-actions` reports the matches without reading any `then` part";
