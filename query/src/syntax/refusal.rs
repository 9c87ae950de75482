//! How text is refused.

use crate::diagnostic::{Diagnostic, Span};
use crate::limits;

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

pub fn check_size(text: &str) -> Parsed<()> {
    if text.len() > limits::TEXT_BYTES {
        let message = format!("the rule text is larger than {} MiB", limits::TEXT_BYTES >> 20);
        return Err(Diagnostic::error(Span::default(), message).with_help("run the rules in several parts"));
    }
    Ok(())
}
