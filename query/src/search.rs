//! The `search` operator: words in text.
//!
//! `disk "no space" err* OR warn* NOT test` needs the word `disk`, the phrase, one of the two prefixes, and no word
//! `test`. `NOT` binds tightest, then `OR`; brackets group. A term that splits into several words, such as
//! `10.0.0.1`, is a phrase.

use std::iter::Peekable;
use std::vec;

use whilst_storage::model::words::{self, Terms};

use crate::limits;

/// Parsed search terms.
#[derive(Debug, Clone, PartialEq)]
pub struct Search {
    terms: Terms,
}

impl Search {
    /// The error says what is wrong with the terms.
    pub fn parse(terms: &str) -> Result<Search, String> {
        let mut pieces = pieces(terms)?.into_iter().peekable();
        let terms = all(&mut pieces, 0)?;
        if pieces.next().is_some() {
            return Err("a `)` has no `(`".to_owned());
        }
        Ok(Search { terms })
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub fn matches(&self, text: &str) -> bool {
        holds(&self.terms, text, text.is_ascii())
    }
}

fn holds(terms: &Terms, text: &str, ascii: bool) -> bool {
    match terms {
        Terms::Word(word) if ascii => ascii_ends(text, word).any(|end| !is_in_word(text, end)),
        Terms::Prefix(prefix) if ascii => ascii_ends(text, prefix).next().is_some(),
        Terms::Phrase(phrase) if ascii => {
            let Some((first, rest)) = phrase.split_first() else { return true };
            ascii_ends(text, first).any(|end| !is_in_word(text, end) && begins(words::split(&text[end..]), rest))
        }
        Terms::Word(word) => words::split(text).any(|found| words::fold(found).eq(word.chars())),
        Terms::Prefix(prefix) => {
            let length = prefix.chars().count();
            words::split(text).any(|found| words::fold(found).take(length).eq(prefix.chars()))
        }
        Terms::Phrase(phrase) => {
            let mut rest = words::split(text);
            while !begins(rest.clone(), phrase) {
                if rest.next().is_none() {
                    return false;
                }
            }
            true
        }
        Terms::All(parts) => parts.iter().all(|part| holds(part, text, ascii)),
        Terms::Any(parts) => parts.iter().any(|part| holds(part, text, ascii)),
        Terms::Not(part) => !holds(part, text, ascii),
    }
}

/// Where each word of an ASCII text that starts with `prefix` has got to the end of that prefix.
fn ascii_ends<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = usize> + 'a {
    let first = prefix.as_bytes().first().map_or(0, |byte| byte | 0x20);
    let places = text.as_bytes().windows(prefix.len().max(1)).enumerate();
    places
        .filter(move |(at, found)| {
            found[0] | 0x20 == first
                && found.eq_ignore_ascii_case(prefix.as_bytes())
                && !is_in_word(text, at.wrapping_sub(1))
        })
        .map(|(at, found)| at + found.len())
}

fn is_in_word(text: &str, at: usize) -> bool {
    text.as_bytes().get(at).is_some_and(u8::is_ascii_alphanumeric)
}

fn begins<'a>(mut found: impl Iterator<Item = &'a str>, phrase: &[String]) -> bool {
    phrase.iter().all(|word| found.next().is_some_and(|found| words::fold(found).eq(word.chars())))
}

#[derive(PartialEq)]
enum Piece {
    Term(Terms),
    And,
    Or,
    Not,
    Open,
    Close,
}

type Pieces = Peekable<vec::IntoIter<Piece>>;

fn pieces(text: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '(' | ')' => 1,
            '"' => rest[1..].find('"').ok_or("a phrase has no closing `\"`")? + 2,
            _ => rest.find(|c: char| c.is_whitespace() || "()\"".contains(c)).unwrap_or(rest.len()),
        };
        pieces.push(match &rest[..length] {
            "(" => Piece::Open,
            ")" => Piece::Close,
            "AND" => Piece::And,
            "OR" => Piece::Or,
            "NOT" => Piece::Not,
            written => Piece::Term(term(written)?),
        });
        rest = rest[length..].trim_start();
    }
    Ok(pieces)
}

fn term(written: &str) -> Result<Terms, String> {
    if let Some(word) = written.strip_prefix('-').filter(|word| word.starts_with(char::is_alphabetic)) {
        return Err(format!(
            "`{written}` is ambiguous: write `NOT {word}` to rule the word out, or `{word}` to find it"
        ));
    }
    let stem = written.strip_suffix('*');
    let mut found: Vec<String> = words::split(written).map(|word| words::fold(word).collect()).collect();
    match (found.len(), stem) {
        (0, _) => Err(format!("`{written}` has no letter or digit to look for")),
        (1, Some(stem)) if !stem.contains('*') && stem.ends_with(char::is_alphanumeric) => {
            Ok(Terms::Prefix(found.swap_remove(0)))
        }
        _ if written.contains('*') => Err(format!("in `{written}`, `*` can only end a single word")),
        (1, _) => Ok(Terms::Word(found.swap_remove(0))),
        _ => Ok(Terms::Phrase(found)),
    }
}

fn all(pieces: &mut Pieces, depth: usize) -> Result<Terms, String> {
    let mut parts = vec![any(pieces, depth)?];
    while pieces.peek().is_some_and(|piece| *piece != Piece::Close) {
        pieces.next_if_eq(&Piece::And);
        parts.push(any(pieces, depth)?);
    }
    Ok(if parts.len() == 1 { parts.swap_remove(0) } else { Terms::All(parts) })
}

fn any(pieces: &mut Pieces, depth: usize) -> Result<Terms, String> {
    let mut parts = vec![one(pieces, depth)?];
    while pieces.next_if_eq(&Piece::Or).is_some() {
        parts.push(one(pieces, depth)?);
    }
    Ok(if parts.len() == 1 { parts.swap_remove(0) } else { Terms::Any(parts) })
}

fn one(pieces: &mut Pieces, depth: usize) -> Result<Terms, String> {
    if depth > limits::DEPTH {
        return Err(format!("the terms are nested more than {} deep", limits::DEPTH));
    }
    match pieces.next() {
        Some(Piece::Term(term)) => Ok(term),
        Some(Piece::Not) => Ok(Terms::Not(Box::new(one(pieces, depth + 1)?))),
        Some(Piece::Open) => {
            let inner = all(pieces, depth + 1)?;
            pieces.next().map(|_| inner).ok_or_else(|| "a `(` has no `)`".to_owned())
        }
        _ => Err("a word is missing".to_owned()),
    }
}
