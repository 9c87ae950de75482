//! `@name( … )`. Drools takes any annotation as metadata, so its arguments are kept as text for the checker to judge.

use super::Parser;
use super::ast::{Annotation, Argument, Name};
use super::lexer::Kind;
use super::metadata::Constant;
use super::refusal::Parsed;
use crate::diagnostic::{Diagnostic, near_miss};

/// The annotations that a rule can have.
pub const OF_RULES: [&str; 2] = ["once", "cooldown"];
/// Metadata that is nearly one of these was probably meant to do something. `timer` is too near to `tier` and `time`.
const NOT_METADATA: [&str; 7] = ["cooldown", "resolve", "expires", "salience", "enabled", "duration", "noloop"];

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
    pub fn foreign_annotations(&mut self) -> Parsed<Vec<Annotation>> {
        let annotations = self.annotations()?;
        match annotations.iter().find(|it| OF_RULES.iter().any(|ours| ours.eq_ignore_ascii_case(&it.name.text))) {
            Some(ours) => Err(Diagnostic::error(ours.span, format!("`@{}` cannot stand here", ours.name.text))
                .with_help("only a rule has it, between its name and `when`")),
            None => Ok(annotations),
        }
    }

    /// Of something that has no matches to hand them on with.
    pub fn idle_annotations(&mut self) -> Parsed<()> {
        let annotations = self.foreign_annotations()?;
        self.warnings.extend(annotations.iter().map(Annotation::has_no_effect));
        Ok(())
    }

    /// `@a` is true, and `@a( b = 1 )` is named `a.b`.
    pub fn metadata(&mut self, annotation: &Annotation) -> Vec<(String, Constant)> {
        let name = &annotation.name.text;
        if name == "expires" {
            self.warnings.push(annotation.has_no_effect());
            return Vec::new();
        }
        if let Some(ours) = near_miss(name, NOT_METADATA) {
            let help = match ours {
                "cooldown" => "if you meant `@cooldown`, only a rule has it".to_owned(),
                "resolve" => "if you meant `@resolve`, a rule has it beside `@once`, with no brackets".to_owned(),
                "expires" => "if you meant `@expires`, only the `declare` of an event type has it".to_owned(),
                _ => format!("if you meant a rule's `{}`, write it without the `@`", ours.replace("noloop", "no-loop")),
            };
            let message = format!("`@{name}` is only metadata, and changes no match");
            self.warnings.push(Diagnostic::warning(annotation.span, message).with_help(help));
        }
        let entry = |Argument { key, is_quoted, value }: &Argument| {
            let key = key.as_ref().filter(|key| *key != "value");
            let value = if *is_quoted { Constant::Text(value.text.clone()) } else { Constant::unquoted(&value.text) };
            (key.map_or_else(|| name.clone(), |key| format!("{name}.{key}")), value)
        };
        let flag = annotation.arguments.is_empty().then(|| (name.clone(), Constant::Boolean(true)));
        annotation.arguments.iter().map(entry).chain(flag).collect()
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
                vec![Argument { key: None, is_quoted: false, value: Name { text: self.source(span).to_owned(), span } }]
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
            return Ok(Argument { key, is_quoted: true, value: self.string("a string")? });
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
        Ok(Argument { key, is_quoted: false, value: Name { text: self.source(span).to_owned(), span } })
    }
}
