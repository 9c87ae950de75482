//! A place among the tokens. Keywords are in any case, and a word is one only where the grammar has a place for it.

use super::ast::Identifier;
use super::tokens::{Kind, Token, tokens, unquote};
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;
use crate::syntax::refusal::Parsed;

pub struct Parser<'a> {
    text: &'a str,
    /// The last is the end. Nothing is read after a token that is not closed.
    tokens: Vec<Token>,
    next: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, part: Span) -> Parser<'a> {
        let mut is_open = true;
        let closed = |token: &Token| std::mem::replace(&mut is_open, token.kind != Kind::Unclosed);
        let mut tokens: Vec<_> = tokens(text, part).take_while(closed).collect();
        let end = tokens.last().map_or(part.start, |token| token.span.end);
        tokens.push(Token { kind: Kind::End, span: Span { start: end, end } });
        Parser { text, tokens, next: 0, depth: 0 }
    }

    pub fn ahead(&self, count: usize) -> Token {
        self.tokens[(self.next + count).min(self.tokens.len() - 1)]
    }

    pub fn kind(&self) -> Kind {
        self.ahead(0).kind
    }

    pub fn span(&self) -> Span {
        self.ahead(0).span
    }

    pub fn written(&self, span: Span) -> &'a str {
        &self.text[span.start..span.end]
    }

    /// From the start of that to the end of the last token that was taken.
    pub fn since(&self, start: Span) -> Span {
        Span { start: start.start, end: self.tokens[self.next.saturating_sub(1)].span.end.max(start.start) }
    }

    pub fn take(&mut self) -> &'a str {
        let written = self.written(self.span());
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        written
    }

    /// Whether these keywords and symbols, with spaces between them, come after so many tokens.
    pub fn is_ahead(&self, count: usize, words: &str) -> bool {
        words.split(' ').enumerate().all(|(index, word)| {
            let token = self.ahead(count + index);
            matches!(token.kind, Kind::Word | Kind::Symbol) && self.written(token.span).eq_ignore_ascii_case(word)
        })
    }

    pub fn is(&self, words: &str) -> bool {
        self.is_ahead(0, words)
    }

    pub fn among(&self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|words| self.is(words))
    }

    pub fn eat(&mut self, words: &str) -> bool {
        let is_there = self.is(words);
        self.next += if is_there { words.split(' ').count() } else { 0 };
        is_there
    }

    pub fn expect(&mut self, words: &str) -> Parsed<()> {
        if self.eat(words) { Ok(()) } else { Err(self.expected(&format!("`{words}`"))) }
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        let (span, found) = (self.span(), self.written(self.span()));
        match self.kind() {
            Kind::End => Diagnostic::error(span, format!("expected {what}, but the text ends")),
            Kind::Unclosed => Diagnostic::error(span, format!("this `{found}` is never closed")),
            _ => {
                let shown: String = found.chars().take(40).collect();
                let error = Diagnostic::error(span, format!("expected {what}, found `{shown}`"));
                match found {
                    "==" => error.with_help("SQL compares with one `=`"),
                    "&&" => error.with_help("write `AND`"),
                    "!" => error.with_help("write `NOT`"),
                    _ => error,
                }
            }
        }
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind(), Kind::Word | Kind::Quoted)
    }

    pub fn name(&mut self, what: &str) -> Parsed<Identifier> {
        let (span, is_quoted) = (self.span(), self.kind() == Kind::Quoted);
        if !self.is_name() || (is_quoted && span.end - span.start == 2) {
            return Err(self.expected(what));
        }
        let text = if is_quoted { unquote(self.take()) } else { self.take().to_owned() };
        Ok(Identifier { text, is_quoted, span })
    }

    pub fn text(&mut self, what: &str) -> Parsed<String> {
        if self.kind() == Kind::Text { Ok(unquote(self.take())) } else { Err(self.expected(what)) }
    }

    /// One or more, with this between them.
    pub fn list<T>(&mut self, between: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(between) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads a part that can hold another like it.
    pub fn nested<T>(&mut self, part: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= limits::DEPTH {
            return Err(Diagnostic::error(self.span(), format!("this is nested more than {} deep", limits::DEPTH)));
        }
        self.depth += 1;
        let result = part(self);
        self.depth -= 1;
        result
    }
}
