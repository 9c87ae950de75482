//! The patterns of `@extract`.

use regex::{Regex, RegexBuilder};

use super::size::{TOO_LARGE, check_length};
use crate::limits;

/// Gives whether it is large too. A reader of files runs the pattern as it is written, so that `\w+` does not cut a name
/// short at its first accent.
pub(crate) fn compile_extract(pattern: &str) -> Result<(Regex, bool), String> {
    check_length(pattern)?;
    let small = build(pattern, limits::REGEX_BYTES).map(|regex| (regex, false));
    small.or_else(|_| build(pattern, limits::EXTRACT_BYTES).map(|regex| (regex, true)))
}

fn build(pattern: &str, bytes: usize) -> Result<Regex, String> {
    RegexBuilder::new(pattern).crlf(true).size_limit(bytes).build().map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => TOO_LARGE.to_owned(),
        other => other.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned(),
    })
}
