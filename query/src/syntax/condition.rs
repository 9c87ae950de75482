//! The `when` part: patterns, their sources, and what combines them.

use super::ast::{Binding, Condition, ConditionKind, Expr, Pattern, Source};
use super::lexer::Kind;
use super::refusal::Parsed;
use super::{Parser, unsupported};
use crate::diagnostic::{Diagnostic, near_miss};

impl Parser<'_> {
    /// The conditions of a rule or a query.
    pub fn conditions(&mut self) -> Parsed<Vec<Condition>> {
        let mut conditions = Vec::new();
        loop {
            let keyword = matches!(self.peek(0), "then" | "end") && !matches!(self.peek(1), ":" | ":=");
            if keyword || self.is_done() || self.at_item(0) {
                return Ok(conditions);
            }
            conditions.push(self.any_of()?);
            self.eat(";");
        }
    }

    /// One or more conditions inside brackets.
    pub fn sequence(&mut self) -> Parsed<Vec<Condition>> {
        let mut conditions = vec![self.any_of()?];
        while !matches!(self.peek(0), ")" | ";" | "," | "") {
            if self.at("then") {
                return Err(self.expected("`)`"));
            }
            conditions.push(self.any_of()?);
        }
        Ok(conditions)
    }

    fn any_of(&mut self) -> Parsed<Condition> {
        self.joined(["or", "||"], Self::all_of, ConditionKind::Or)
    }

    fn all_of(&mut self) -> Parsed<Condition> {
        self.joined(["and", "&&"], Self::condition, ConditionKind::And)
    }

    fn joined(
        &mut self,
        words: [&str; 2],
        part: fn(&mut Self) -> Parsed<Condition>,
        kind: fn(Vec<Condition>) -> ConditionKind,
    ) -> Parsed<Condition> {
        let first = part(self)?;
        if !words.contains(&self.peek(0)) {
            return Ok(first);
        }
        let start = first.span;
        let mut parts = vec![first];
        while words.iter().any(|word| self.eat(word)) {
            parts.push(part(self)?);
        }
        Ok(Condition { kind: kind(parts), span: self.since(start) })
    }

    fn condition(&mut self) -> Parsed<Condition> {
        let start = self.here();
        let kind = self.nested(Self::condition_kind)?;
        Ok(Condition { kind, span: self.since(start) })
    }

    fn condition_kind(&mut self) -> Parsed<ConditionKind> {
        if let Some(binding) = self.binding() {
            return self.bound_patterns(&binding);
        }
        let start = self.here();
        let called = self.peek(1) == "(";
        Ok(match self.peek(0) {
            "not" | "exists" => {
                let kind = if self.take(1).text == "not" { ConditionKind::Not } else { ConditionKind::Exists };
                kind(Box::new(self.condition()?))
            }
            "(" => {
                self.skip();
                let kind = if self.at("or") { ConditionKind::Or } else { ConditionKind::And };
                let _ = self.eat("or") || self.eat("and");
                let parts = self.sequence()?;
                self.expect(")")?;
                kind(parts)
            }
            "forall" if called => {
                self.take(2);
                let mut parts = self.sequence()?;
                while self.eat(",") {
                    parts.extend(self.sequence()?);
                }
                self.expect(")")?;
                ConditionKind::Forall(parts)
            }
            "eval" if called => {
                self.take(2);
                let test = self.expr()?;
                self.expect(")")?;
                ConditionKind::Eval(test)
            }
            "accumulate" | "acc" | "groupby" if called => ConditionKind::Aggregate(self.accumulate()?),
            "if" | "do" | "break" => {
                return Err(unsupported(start, "a conditional consequence", "write one rule for each case"));
            }
            "/" => return Err(unsupported(start, "OOPath", "write a pattern, as in `Order( amount > 5 )`")),
            "?" => {
                return Err(unsupported(start, "`?` before a query", "leave it out: the rule then reacts to its rows"));
            }
            "," => return Err(self.expected("a condition").with_help("conditions have no commas between them")),
            _ => ConditionKind::Pattern(Box::new(self.pattern(None)?)),
        })
    }

    /// What follows `$x :`, which is a pattern or `( A() or B() )`.
    fn bound_patterns(&mut self, binding: &Binding) -> Parsed<ConditionKind> {
        if !self.eat("(") {
            return Ok(ConditionKind::Pattern(Box::new(self.pattern(Some(binding.clone()))?)));
        }
        let mut parts = Vec::new();
        while parts.is_empty() || self.eat("or") || self.eat("||") {
            let pattern = self.pattern(Some(binding.clone()))?;
            parts.push(Condition { span: pattern.span, kind: ConditionKind::Pattern(Box::new(pattern)) });
        }
        self.expect(")")?;
        Ok(ConditionKind::Or(parts))
    }

    pub fn pattern(&mut self, binding: Option<Binding>) -> Parsed<Pattern> {
        let start = self.here();
        match self.peek(0) {
            "/" => return Err(unsupported(start, "OOPath", "write a pattern, as in `Order( amount > 5 )`")),
            word @ ("not" | "exists" | "accumulate" | "groupby" | "forall" | "eval") => {
                return Err(Diagnostic::error(start, format!("`{word}` gives nothing to bind"))
                    .with_help("a variable names a pattern, a field or the result of a function: `$n : count()`"));
            }
            _ => {}
        }
        let ty = self.type_name().map_err(|_| self.expected("a condition"))?.name;
        if self.at(":") && self.previous() == "win" {
            return Err(self.foreign_window());
        }
        if !self.eat("(") {
            let error = self.expected(&format!("`(` after `{}`", ty.text));
            let keyword = near_miss(&ty.text, ["then", "over", "from", "not", "exists", "and", "or"]);
            return Err(match keyword {
                Some(word) => Diagnostic::error(ty.span, format!("expected a condition, found `{}`", ty.text))
                    .with_help(format!("did you mean `{word}`?")),
                None if ty.text.starts_with('$') => error.with_help("a test that stands alone is written `eval( … )`"),
                None if ty.text.eq_ignore_ascii_case("select") => error.with_help(
                    "this is not SQL; a filter is `$o : Order( amount > 5 )`, \
                     and a count by key is `groupby( $o : Order(); $key : $o.customer; $n : count() )`",
                ),
                None => error.or_help(format!("a pattern is written `{}( … )`", ty.text)),
            });
        }
        let meant = || near_miss(&ty.text, ["accumulate", "groupby"]);
        let is_positional = self.has_semicolon() && meant().is_none();
        let positional = if is_positional { self.list(";", Self::expr)? } else { Vec::new() };
        let constraints = self.constraints().map_err(|error| match meant() {
            Some(word) => error.with_help(format!("did you mean `{word}`, in place of `{}`?", ty.text)),
            None => error,
        })?;
        let mut pattern = Pattern {
            binding,
            ty,
            positional,
            constraints,
            windows: Vec::new(),
            source: None,
            span: self.since(start),
        };
        self.pattern_suffixes(&mut pattern)?;
        Ok(pattern)
    }

    /// Whether a `;` comes before the `)` that closes this bracket, with no variable bound before it.
    fn has_semicolon(&self) -> bool {
        let mut depth = 0usize;
        for ahead in 0.. {
            match self.peek(ahead) {
                ";" => return depth == 0,
                "(" => depth += 1,
                ")" if depth > 0 => depth -= 1,
                ")" | ":" | "" => break,
                _ => {}
            }
        }
        false
    }

    fn pattern_suffixes(&mut self, pattern: &mut Pattern) -> Parsed<()> {
        loop {
            match (self.peek(0), self.peek(1)) {
                ("over", _) => self.windows(&mut pattern.windows)?,
                ("from", _) if pattern.source.is_none() => pattern.source = Some(self.nested(Self::pattern_source)?),
                ("." | "#", _) | ("with", "win" | "window") => return Err(self.foreign_window()),
                ("window" | "win", ":") if matches!(self.peek(2), "time" | "length" | "batch") => {
                    return Err(self.foreign_window());
                }
                ("->", _) => {
                    let help = "bind the first event, `$a : A()`, and order the second: `B( this after[0s,1m] $a )`";
                    return Err(unsupported(self.here(), "`->`", help));
                }
                ("@", word) => {
                    let help = "a rule reacts to the fields that its conditions test or bind";
                    return Err(unsupported(self.here(), &format!("`@{word}` on a pattern"), help));
                }
                _ => return Ok(()),
            }
        }
    }

    /// Up to and including the `)`.
    pub fn constraints(&mut self) -> Parsed<Vec<Expr>> {
        self.list(")", |parser| {
            let constraint = if parser.at(";") { None } else { Some(parser.constraint()?) };
            match (parser.peek(0), constraint) {
                ("," | ")", Some(constraint)) => Ok(constraint),
                (";", _) => Err(unsupported(parser.here(), "a positional argument", "name the field: `id == $id`")),
                _ => Err(parser.not_an_operator()),
            }
        })
    }

    pub fn operand_between_conditions(&mut self) -> Parsed<Expr> {
        self.between_conditions = true;
        let operand = self.unary();
        self.between_conditions = false;
        operand
    }

    fn pattern_source(&mut self) -> Parsed<Source> {
        self.skip();
        let called = self.peek(1) == "(";
        let pattern_inside =
            matches!(self.peek(3), ":" | ":=") || (self.peek(3) == "(" && self.peek(2).starts_with(char::is_uppercase));
        Ok(match self.hyphenated(0) {
            ("entry-point", count) => {
                self.take(count);
                Source::Stream(self.label("the name of the stream")?)
            }
            ("window", _) if self.kind(1) == Kind::Word => {
                self.skip();
                Source::Window(self.take(1))
            }
            ("accumulate" | "acc", _) if called => Source::Aggregate(self.accumulate()?),
            (word, _) if called && (word == "collect" || pattern_inside) => Source::Aggregate(self.short_aggregate()?),
            _ => Source::Value(self.operand_between_conditions()?),
        })
    }
}
