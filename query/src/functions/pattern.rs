//! Regular expressions: in Java's spelling for rules, and in the `regex` crate's for `@extract`.

use std::cell::RefCell;
use std::collections::HashMap;

use regex::{Regex, RegexBuilder};

use crate::limits;

/// Finds the pattern anywhere in a text. The error says what is wrong with it.
fn compile_regex(pattern: &str) -> Result<Regex, String> {
    check_length(pattern)?;
    build(&translate(pattern), limits::REGEX_BYTES)
}

/// Gives whether it is large too. A reader of files runs the pattern as it is written, so that `\w+` does not cut a name
/// short at its first accent.
pub(crate) fn compile_extract(pattern: &str) -> Result<(Regex, bool), String> {
    check_length(pattern)?;
    let small = build(pattern, limits::REGEX_BYTES).map(|regex| (regex, false));
    small.or_else(|_| build(pattern, limits::EXTRACT_BYTES).map(|regex| (regex, true)))
}

fn check_length(pattern: &str) -> Result<(), String> {
    if pattern.len() > limits::REGEX_TEXT_BYTES {
        return Err(format!("it is longer than {} KiB", limits::REGEX_TEXT_BYTES >> 10));
    }
    Ok(())
}

/// Matches only a whole text.
pub(crate) fn compile_whole_match(pattern: &str) -> Result<Regex, String> {
    // On its own first, or `a)(b` would pass.
    let alone = compile_regex(pattern)?;
    build(&format!(r"\A(?:{})\z", alone.as_str()), limits::REGEX_BYTES)
}

/// Whether a compiled pattern takes little memory.
pub(crate) fn is_small(regex: &Regex) -> bool {
    RegexBuilder::new(regex.as_str()).crlf(true).size_limit(limits::SMALL_REGEX_BYTES).build().is_ok()
}

fn build(pattern: &str, bytes: usize) -> Result<Regex, String> {
    RegexBuilder::new(pattern).crlf(true).size_limit(bytes).build().map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => "it is too large".to_owned(),
        other => other.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned(),
    })
}

/// Java's classes are ASCII, and it has a few escapes of its own.
fn translate(pattern: &str) -> String {
    const CLASSES: [&str; 12] =
        ["Alpha", "Digit", "Alnum", "Upper", "Lower", "Punct", "Space", "Blank", "XDigit", "Graph", "Print", "Cntrl"];
    let mut translated = String::new();
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('\\') {
        translated.push_str(before);
        let mut chars = after.chars();
        let escape = chars.next();
        rest = chars.as_str();
        let class = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        match (escape, class.filter(|(name, _)| CLASSES.contains(name))) {
            (Some(c @ ('d' | 'D' | 'w' | 'W' | 's' | 'S')), _) => {
                let name = match c.to_ascii_lowercase() {
                    'd' => "digit",
                    'w' => "word",
                    _ => "space",
                };
                translated += &ascii_class(name, c.is_uppercase());
            }
            (Some(c @ ('p' | 'P')), Some((name, after))) => {
                translated += &ascii_class(&name.to_lowercase(), c == 'P');
                rest = after;
            }
            (Some('Q'), _) => {
                let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
                translated += &regex::escape(quoted);
                rest = after;
            }
            (Some(c @ ('<' | '>')), _) => translated.push(c),
            _ => translated.extend(['\\'].into_iter().chain(escape)),
        }
    }
    translated + rest
}

fn ascii_class(name: &str, negated: bool) -> String {
    format!("[[:{}{name}:]]", if negated { "^" } else { "" })
}

/// Uses a pattern that is only known at run time. One that is wrong gives `None`.
pub(super) fn with_regex<T>(pattern: &str, whole: bool, apply: impl FnOnce(&Regex) -> T) -> Option<T> {
    const KEPT: usize = 256;
    thread_local! {
        static COMPILED: RefCell<[HashMap<String, Option<Regex>>; 2]> = RefCell::default();
    }
    COMPILED.with_borrow_mut(|compiled| {
        let compiled = &mut compiled[usize::from(whole)];
        if !compiled.contains_key(pattern) {
            if compiled.len() == KEPT {
                compiled.clear();
            }
            let regex = if whole { compile_whole_match(pattern) } else { compile_regex(pattern) };
            compiled.insert(pattern.to_owned(), regex.ok());
        }
        compiled.get(pattern)?.as_ref().map(apply)
    })
}
