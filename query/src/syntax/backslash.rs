//! Strings in which a backslash was meant as itself: in `"C:\temp\new"`, `\t` is a tab and `\n` a line break.

use super::Parser;
use crate::diagnostic::Diagnostic;

/// What a string follows, apart from a bracket, when it is a regular expression.
const BEFORE_REGEX: [&str; 4] = ["matches", "replaceAll", "replaceFirst", "split"];

impl Parser<'_> {
    /// Of the string that comes next.
    pub fn check_backslashes(&mut self) {
        let (span, written) = (self.here(), self.peek(0));
        if !written.contains('\\') {
            return;
        }
        let before = self.text[..span.start].trim_end_matches(|c: char| c.is_whitespace() || c == '(');
        let is_regex = BEFORE_REGEX.iter().any(|word| before.ends_with(word));
        let escapes: Vec<&str> = escapes(written).collect();
        let has_drive = matches!(written.as_bytes(), [_, letter, b':', b'\\', next, ..] if letter.is_ascii_alphabetic() && *next != b'\\');
        let is_lone = |escape: &&str| !escape.starts_with(['n', 'r', 't', 'u', '\\', '"', '\'']);
        let is_path = has_drive || (!is_regex && escapes.iter().any(is_lone));
        // A line break before a word is usual in what an action prints, and not in what a condition looks for.
        let eats_letter = |escape: &str| {
            let is_suspect = !is_regex && (escape.starts_with('r') || !self.in_action);
            is_suspect && escape.chars().nth(1).is_some_and(char::is_lowercase)
        };
        let message = escapes.iter().find_map(|escape| match escape.chars().next()? {
            't' if is_path || eats_letter(escape) => Some("`\\t` in this string is a tab"),
            'n' if is_path || eats_letter(escape) => Some("`\\n` in this string is a line break"),
            'r' if is_path || eats_letter(escape) => Some("`\\r` in this string is a carriage return"),
            '\\' if is_path && !is_regex => Some("`\\\\` in this string is one backslash"),
            _ => None,
        });
        let help = "write each backslash of a path twice, as in `\"C:\\\\temp\"`; `\\u0009` is always a tab, and `\\u000A` a line break";
        self.warnings.extend(message.map(|message| Diagnostic::mistake(span, message).with_help(help)));
    }
}

/// What follows each backslash that is not itself escaped.
fn escapes(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (_, escape) = rest.split_once('\\')?;
        rest = escape.strip_prefix('\\').unwrap_or(escape);
        Some(escape)
    })
}
