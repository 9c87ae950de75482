//! `@name( … )`. Drools takes any annotation as metadata, so its arguments are kept as text for the checker to judge.

use super::ast::{Annotation, Argument, Name};
use super::lexer::Kind;
use super::{Parsed, Parser};

impl Parser<'_> {
    pub fn annotations(&mut self) -> Parsed<Vec<Annotation>> {
        let mut annotations = Vec::new();
        while self.at("@") {
            annotations.push(self.annotation()?);
        }
        Ok(annotations)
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
