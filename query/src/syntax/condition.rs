//! The `when` part: patterns, their windows and sources, and what combines them.

use super::ast::{
    Aggregate, AggregateCall, Binding, Condition, ConditionKind, Expr, ExprKind, Pattern, Source, Statement, Summary,
    Window,
};
use super::lexer::Kind;
use super::{Parsed, Parser, unsupported};
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;

const WINDOWS: &str = "write `over window:time( 30s )`, `over window:length( 10 )` or `over window:batch( 1m )`";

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
    fn sequence(&mut self) -> Parsed<Vec<Condition>> {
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
                let kind = if self.eat("or") { ConditionKind::Or } else { ConditionKind::And };
                self.eat("and");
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
            "?" => return Err(unsupported(start, "calling a query", "repeat the query's conditions here")),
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
            let keyword =
                crate::diagnostic::near_miss(&ty.text, ["then", "over", "from", "not", "exists", "and", "or"]);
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
        let meant = || crate::diagnostic::near_miss(&ty.text, ["accumulate", "groupby"]);
        let constraints = self.constraints().map_err(|error| match meant() {
            Some(word) => error.with_help(format!("did you mean `{word}`, in place of `{}`?", ty.text)),
            None => error,
        })?;
        let mut pattern =
            Pattern { binding, ty, constraints, windows: Vec::new(), source: None, span: self.since(start) };
        self.pattern_suffixes(&mut pattern)?;
        Ok(pattern)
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

    fn foreign_window(&self) -> Diagnostic {
        Diagnostic::error(self.here(), "a window is not written this way").with_help(WINDOWS)
    }

    /// Up to and including the `)`.
    fn constraints(&mut self) -> Parsed<Vec<Expr>> {
        self.list(")", |parser| {
            let constraint = parser.constraint()?;
            match parser.peek(0) {
                "," | ")" => Ok(constraint),
                ";" => Err(unsupported(parser.here(), "a positional argument", "name the field: `id == $id`")),
                _ => Err(parser.not_an_operator()),
            }
        })
    }

    fn windows(&mut self, windows: &mut Vec<(Window, Span)>) -> Parsed<()> {
        loop {
            self.skip();
            let start = self.here();
            let window = self.window()?;
            windows.push((window, self.since(start)));
            if !self.at(",") || !self.at_window(1) {
                return Ok(());
            }
        }
    }

    fn at_window(&self, ahead: usize) -> bool {
        let (word, colon) = (self.peek(ahead), self.peek(ahead + 1) == ":");
        (word == "window" && colon) || (word == "distinct" && !colon)
    }

    fn window(&mut self) -> Parsed<Window> {
        if !self.at_window(0) {
            return Err(self.foreign_window());
        }
        if self.eat("distinct") {
            let keyed = !self.token(0).starts_line && self.eat("(");
            return Ok(Window::Distinct(if keyed { self.list(")", Self::expr)? } else { Vec::new() }));
        }
        self.take(2);
        let kind = self.name("`time`, `length` or `batch`")?;
        self.expect("(")?;
        let mut window = match kind.text.as_str() {
            "time" => Window::Time(self.duration()?),
            "batch" => {
                let length = self.duration()?;
                Window::Batch(length, if self.eat(",") { Some(self.string("a zone, in quotes")?) } else { None })
            }
            "length" => Window::Length(self.window_length()?, Vec::new()),
            other => return Err(unsupported(kind.span, &format!("`window:{other}`"), WINDOWS)),
        };
        self.expect(")")?;
        if self.at("by") && self.peek(1) != ":" {
            let Window::Length(_, keys) = &mut window else {
                return Err(Diagnostic::error(self.here(), "only `window:length` takes `by`")
                    .with_help("a window of time is the same for every key: use `groupby` for one result per key"));
            };
            *keys = self.window_keys()?;
        }
        Ok(window)
    }

    fn window_length(&mut self) -> Parsed<usize> {
        let Some(count) = self.peek(0).parse().ok().filter(|count| (1..=limits::WINDOW_LENGTH).contains(count)) else {
            return Err(self.expected(&format!("a number of events, from 1 to {}", limits::WINDOW_LENGTH)));
        };
        self.skip();
        Ok(count)
    }

    fn window_keys(&mut self) -> Parsed<Vec<Expr>> {
        self.skip();
        if self.peek(1) != ")" && self.eat("(") {
            return self.list(")", Self::expr);
        }
        let mut keys = vec![self.operand_between_conditions()?];
        // A comma may also lead to another window, or to the function of an aggregate.
        while self.at(",")
            && self.kind(1) == Kind::Word
            && !self.peek(1).starts_with('$')
            && !self.at_window(1)
            && (self.token(2).starts_line || !matches!(self.peek(2), "(" | ":" | ":=" | "."))
        {
            self.skip();
            let field = self.take(1);
            keys.push(Expr { kind: ExprKind::Name(field.text), span: field.span });
        }
        Ok(keys)
    }

    fn operand_between_conditions(&mut self) -> Parsed<Expr> {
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

    /// `collect( P )` or `f( P, x )`.
    fn short_aggregate(&mut self) -> Parsed<Box<Aggregate>> {
        let function = self.take(1);
        let start = function.span;
        self.skip();
        let members = self.sequence()?;
        let summary = if function.text == "collect" {
            self.expect(")")?;
            Summary::Collect
        } else {
            let _ = self.eat(",") || self.eat(";");
            Summary::Calls(vec![AggregateCall { binding: None, function, arguments: self.list(")", Self::expr)? }])
        };
        Ok(Box::new(Aggregate { members, key: None, summary, constraints: Vec::new(), span: self.since(start) }))
    }

    /// `accumulate( … )` or `groupby( … )`.
    fn accumulate(&mut self) -> Parsed<Box<Aggregate>> {
        let word = self.take(1);
        self.skip();
        let members = self.sequence()?;
        if !self.eat(";") && !self.eat(",") {
            return Err(self.expected("`;` and a function, as in `; $n : count()`"));
        }
        let mut key = None;
        if word.text == "groupby" {
            key = Some((self.binding().map(|binding| binding.name), self.expr()?));
            if !self.eat(";") {
                return Err(self
                    .expected("`;`")
                    .or_help("`groupby` has one key: join several, as in `$a + \"/\" + $b`"));
            }
        }
        let summary = if self.at("init") && self.peek(1) == "(" { self.fold()? } else { self.aggregate_calls()? };
        let constraints = if self.eat(";") { self.constraints()? } else { self.expect(")").map(|()| Vec::new())? };
        Ok(Box::new(Aggregate { members, key, summary, constraints, span: self.since(word.span) }))
    }

    fn aggregate_calls(&mut self) -> Parsed<Summary> {
        let mut calls = Vec::new();
        while calls.is_empty() || self.eat(",") {
            let binding = self.binding();
            if self.peek(1) != "(" {
                return Err(self
                    .expected("a function, as in `$n : count()`")
                    .or_help("put `;` before the constraints"));
            }
            let function = self.name("a function, as in `$n : count()`")?;
            self.skip();
            if self.at("*") {
                return Err(self.expected("a value").with_help("write `count()`"));
            }
            calls.push(AggregateCall { binding, function, arguments: self.list(")", Self::expr)? });
        }
        Ok(Summary::Calls(calls))
    }

    fn fold(&mut self) -> Parsed<Summary> {
        let init = self.fold_part("init")?;
        let step = self.fold_part("action")?;
        if self.eat("reverse") {
            self.skip_brackets()?;
            self.eat(",");
        }
        self.expect("result")?;
        self.expect("(")?;
        let result = self.expr()?;
        self.eat(";");
        self.expect(")")?;
        Ok(Summary::Fold { init, step, result })
    }

    fn fold_part(&mut self, word: &str) -> Parsed<Vec<Statement>> {
        self.expect(word)?;
        self.expect("(")?;
        let statements = self.statements_until(")")?;
        self.eat(",");
        Ok(statements)
    }
}
