//! Splits SQL into tokens.

use crate::diagnostic::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// In double quotes or backticks.
    Quoted,
    Number,
    Text,
    Symbol,
    /// A string, a name or a comment that does not end.
    Unclosed,
    End,
}

#[derive(Debug, Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

const PAIRS: [&str; 8] = ["<=", ">=", "<>", "!=", "||", "::", "==", "&&"];

/// Of a part of the text, without an end.
pub fn tokens(text: &str, part: Span) -> impl Iterator<Item = Token> {
    let mut start = part.start;
    std::iter::from_fn(move || {
        loop {
            let rest = &text[start..part.end];
            let (kind, length) = scan(rest, rest.chars().next()?);
            start += length;
            if let Some(kind) = kind {
                return Some(Token { kind, span: Span { start: start - length, end: start } });
            }
        }
    })
}

/// The kind and the length of what `rest` starts with. Spaces and comments have no kind.
fn scan(rest: &str, first: char) -> (Option<Kind>, usize) {
    let digit_at = |at: usize| rest.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    match first {
        _ if first.is_whitespace() || first == '\u{feff}' => (None, first.len_utf8()),
        '-' if rest.starts_with("--") => (None, rest.find(['\n', '\r']).unwrap_or(rest.len())),
        '/' if rest.starts_with("/*") => rest[2..].find("*/").map_or((Some(Kind::Unclosed), 2), |at| (None, at + 4)),
        '\'' => quoted(rest, first, Kind::Text),
        '"' | '`' => quoted(rest, first, Kind::Quoted),
        _ if digit_at(0) || (first == '.' && digit_at(1)) => {
            let is_sign = |at: usize, c| matches!(c, '+' | '-') && rest[..at].ends_with(['e', 'E']) && digit_at(at + 1);
            let end = rest.char_indices().find(|&(at, c)| !(is_word(c) || c == '.' || is_sign(at, c)));
            (Some(Kind::Number), end.map_or(rest.len(), |(at, _)| at))
        }
        _ if is_word(first) => (Some(Kind::Word), rest.find(|c| !is_word(c)).unwrap_or(rest.len())),
        _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Some(Kind::Symbol), 2),
        _ => (Some(Kind::Symbol), first.len_utf8()),
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// A quote that is written twice stands for itself.
fn quoted(rest: &str, quote: char, kind: Kind) -> (Option<Kind>, usize) {
    let mut end = 1;
    while let Some(at) = rest[end..].find(quote) {
        end += at + 1;
        if !rest[end..].starts_with(quote) {
            return (Some(kind), end);
        }
        end += 1;
    }
    (Some(Kind::Unclosed), 1)
}

pub fn unquote(token: &str) -> String {
    let quote = &token[..1];
    token[1..token.len() - 1].replace(&quote.repeat(2), quote)
}
