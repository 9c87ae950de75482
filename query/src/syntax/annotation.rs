//! `@name( … )`. Drools takes any annotation as metadata, so its arguments are kept as text for the checker to judge.

use super::ast::{Annotation, Argument, Name};
use super::lexer::Kind;
use super::{Parsed, Parser};
use crate::diagnostic::Diagnostic;

/// The annotations that a rule can have.
pub const OF_RULES: [&str; 2] = ["once", "cooldown"];

impl Annotation {
    pub fn has_no_effect(&self) -> Diagnostic {
        let found = Diagnostic::mistake(self.span, format!("`@{}` has no effect", self.name.text));
        match self.name.text.as_str() {
            "expires" => found.with_help("only the `declare` of an event type has it"),
            _ => found.with_help("remove it").sure_if(false),
        }
    }
}

impl Parser<'_> {
    pub fn annotations(&mut self) -> Parsed<Vec<Annotation>> {
        let mut annotations = Vec::new();
        while self.at("@") {
            annotations.push(self.annotation()?);
        }
        Ok(annotations)
    }

    /// The annotations of something that takes none of ours: a query, a window, a stream or an enum.
    pub fn metadata(&mut self) -> Parsed<()> {
        for annotation in self.annotations()? {
            let word = &annotation.name.text;
            if OF_RULES.iter().any(|ours| ours.eq_ignore_ascii_case(word)) {
                return Err(Diagnostic::error(annotation.span, format!("`@{word}` cannot stand here"))
                    .with_help("only a rule has it, between its name and `when`"));
            }
            self.warnings.push(annotation.has_no_effect());
        }
        Ok(())
    }

    pub fn annotation(&mut self) -> Parsed<Annotation> {
        let start = self.take(1).span;
        let name = self.qualified("the name of an annotation")?;
        let arguments = match self.eat("(") {
            true if name.text.eq_ignore_ascii_case("compute") => {
                let start = self.here();
                self.expr()?;
                let span = self.since(start);
                self.expect(")")?;
                vec![Argument { key: None, value: Name { text: self.source(span).to_owned(), span } }]
            }
            true => self.list(")", Self::argument)?,
            false => Vec::new(),
        };
        Ok(Annotation { name, arguments, span: self.since(start) })
    }

    fn argument(&mut self) -> Parsed<Argument> {
        let mut key = None;
        if self.kind(0) == Kind::Word && self.peek(1) == "=" {
            key = Some(self.take(1).text);
            self.skip();
        }
        if self.kind(0) == Kind::Text && matches!(self.peek(1), "," | ")") {
            return Ok(Argument { key, value: self.string("a string")? });
        }
        if matches!(self.peek(0), "," | ")") {
            return Err(self.expected("a value"));
        }
        let start = self.here();
        while !matches!(self.peek(0), "," | ")") {
            if self.is_done() || self.kind(0) == Kind::Unclosed || (self.at("@") && self.token(0).starts_line) {
                return Err(self.expected("`)`"));
            }
            self.skip_brackets()?;
        }
        let span = self.since(start);
        Ok(Argument { key, value: Name { text: self.source(span).to_owned(), span } })
    }
}
