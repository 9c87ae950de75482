//! Comparisons and word operators, with the short form `age > 30 && < 40`.

use std::rc::Rc;

use super::ast::{Comparison, Duration, Expr, ExprKind, Operator, Relation, Temporal};
use super::lexer::Kind;
use super::refusal::Parsed;
use super::{Parser, unsupported};
use crate::diagnostic::Diagnostic;

const fn forward(operator: Temporal) -> Operator {
    Operator::Temporal(operator, false)
}

const fn mirrored(operator: Temporal) -> Operator {
    Operator::Temporal(operator, true)
}

const OPERATORS: [(&str, Operator); 33] = [
    ("==", Operator::Compare(Comparison::Equal)),
    ("!=", Operator::Compare(Comparison::Equal)),
    ("<", Operator::Compare(Comparison::Less)),
    ("<=", Operator::Compare(Comparison::LessOrEqual)),
    (">", Operator::Compare(Comparison::Greater)),
    (">=", Operator::Compare(Comparison::GreaterOrEqual)),
    ("in", Operator::In),
    ("notin", Operator::In),
    ("memberOf", Operator::MemberOf),
    ("contains", Operator::Contains),
    ("excludes", Operator::Contains),
    ("matches", Operator::Matches),
    ("search", Operator::Search),
    // Its parameter says which test it is.
    ("str", Operator::StartsWith),
    ("after", forward(Temporal::After)),
    ("before", mirrored(Temporal::After)),
    ("coincides", forward(Temporal::Coincides)),
    ("equals", forward(Temporal::Coincides)),
    ("during", forward(Temporal::During)),
    ("includes", mirrored(Temporal::During)),
    ("finishes", forward(Temporal::Finishes)),
    ("finishedby", mirrored(Temporal::Finishes)),
    ("finished-by", mirrored(Temporal::Finishes)),
    ("meets", forward(Temporal::Meets)),
    ("metby", mirrored(Temporal::Meets)),
    ("met-by", mirrored(Temporal::Meets)),
    ("overlaps", forward(Temporal::Overlaps)),
    ("overlappedby", mirrored(Temporal::Overlaps)),
    ("overlapped-by", mirrored(Temporal::Overlaps)),
    ("starts", forward(Temporal::Starts)),
    ("startedby", mirrored(Temporal::Starts)),
    ("started-by", mirrored(Temporal::Starts)),
    ("=", Operator::Compare(Comparison::Equal)),
];

fn operator(word: &str) -> Option<Operator> {
    OPERATORS.iter().find(|(name, _)| *name == word).map(|(_, operator)| *operator)
}

impl Parser<'_> {
    pub fn relation(&mut self) -> Parsed<Expr> {
        let start = self.here();
        let binding = if self.may_bind { self.binding() } else { None };
        let subject = self.sum()?;
        if binding.is_none() && !self.at_restriction(0) {
            return Ok(subject);
        }
        let subject = Rc::new(subject);
        let Some(binding) = binding else { return self.restricted(subject) };
        let bind = self.node(ExprKind::Bind(binding, Rc::clone(&subject)), start);
        if !self.at_restriction(0) {
            return Ok(bind);
        }
        let test = self.restricted(subject)?;
        Ok(self.node(ExprKind::Then(Box::new(bind), Box::new(test)), start))
    }

    /// The tests of a subject, and then of their result, as in `a < b == true`.
    fn restricted(&mut self, subject: Rc<Expr>) -> Parsed<Expr> {
        let test = self.restrictions(&subject, "||")?;
        if self.at("==") || self.at("!=") { self.nested(|parser| parser.restricted(Rc::new(test))) } else { Ok(test) }
    }

    /// Whether an operator comes next, perhaps after opening brackets.
    pub fn at_restriction(&self, mut ahead: usize) -> bool {
        let brackets = (ahead..ahead + 8).take_while(|&at| self.peek(at) == "(").count();
        ahead += brackets;
        if self.peek(ahead) == "not" {
            return operator(self.hyphenated(ahead + 1).0).is_some();
        }
        let (word, count) = self.hyphenated(ahead);
        if operator(word).is_none() {
            return false;
        }
        if self.kind(ahead) == Kind::Symbol {
            return word != "=";
        }
        // A field may be called `before` or `matches`, so an operand has to follow.
        let next = ahead + count;
        let operand = self.kind(next) == Kind::Word && operator(self.peek(next)).is_none();
        let is_negative = ahead == 0 && self.peek(next) == "-";
        operand
            || is_negative
            || matches!(self.kind(next), Kind::Number | Kind::Text)
            || matches!(self.peek(next), "[" | "(")
    }

    fn restrictions(&mut self, subject: &Rc<Expr>, symbol: &str) -> Parsed<Expr> {
        let mut parts = Vec::new();
        loop {
            parts.push(if symbol == "||" { self.restrictions(subject, "&&")? } else { self.restriction(subject)? });
            if !self.at(symbol) || !self.at_restriction(1) {
                return Ok(self.connect(symbol, parts));
            }
            self.skip();
        }
    }

    fn restriction(&mut self, subject: &Rc<Expr>) -> Parsed<Expr> {
        if self.eat("(") {
            let inner = self.nested(|parser| parser.restrictions(subject, "||"))?;
            self.expect(")")?;
            return Ok(inner);
        }
        let not = self.eat("not");
        let (word, count) = self.hyphenated(0);
        let Some(mut operator) = operator(word).filter(|_| word != "=") else { return Err(self.not_an_operator()) };
        if not && self.kind(0) == Kind::Symbol {
            return Err(Diagnostic::error(self.here(), format!("`not` cannot stand before `{word}`"))
                .with_help(format!("write `!( a {word} b )`")));
        }
        let negated = not != matches!(word, "!=" | "notin" | "excludes");
        let word = self.take(count);
        if word.text == "str" {
            operator = self.string_test()?;
        }
        let timed = matches!(operator, Operator::Temporal(..) | Operator::Contains);
        let parameters = if timed && self.eat("[") { self.list("]", Self::parameter)? } else { Vec::new() };
        if timed && self.at("(") && self.kind(1) == Kind::Number && self.peek(2) == "," {
            return Err(self.expected("`[`").with_help(format!("write `{}[0s,30s]`, in square brackets", word.text)));
        }
        let right = if operator == Operator::In && self.at("(") {
            let start = self.take(1).span;
            let items = self.list(")", Self::expr)?;
            self.node(ExprKind::List(items), start)
        } else {
            self.sum()?
        };
        let relation = Relation { left: Rc::clone(subject), operator, word, parameters, negated, right };
        Ok(self.node(ExprKind::Relation(Box::new(relation)), subject.span))
    }

    fn string_test(&mut self) -> Parsed<Operator> {
        self.expect("[")?;
        let operator = match self.peek(0) {
            "startsWith" => Operator::StartsWith,
            "endsWith" => Operator::EndsWith,
            "length" => Operator::HasLength,
            _ => return Err(self.expected("`startsWith`, `endsWith` or `length`")),
        };
        self.skip();
        self.expect("]")?;
        Ok(operator)
    }

    fn parameter(&mut self) -> Parsed<Duration> {
        let (nanos, count) = match (self.peek(0), self.peek(1)) {
            ("*", _) => (i64::MAX, 1),
            ("+", "*") => (i64::MAX, 2),
            ("-", "*") => (i64::MIN, 2),
            _ if self.kind(0) == Kind::Word => {
                let help = "for a limit that varies, compare with a date: `this before $a.ts + $limit`";
                return Err(self.expected("a duration, such as `30s`").with_help(help));
            }
            _ => return self.duration(),
        };
        Ok(Duration { nanos, has_unit: true, span: self.take(count).span })
    }

    /// The error for a token that follows an operand, and can neither continue nor end the expression.
    pub fn not_an_operator(&mut self) -> Diagnostic {
        if self.at("not") {
            self.skip();
        }
        let (word, _) = self.hyphenated(0);
        let error = self.expected("an operator, `,` or `)`");
        let missing = |help| unsupported(self.here(), &format!("`{word}`"), help);
        match word {
            "=" => error.with_help("write `==` to compare"),
            "<>" => error.with_help("write `!=`"),
            "&" | "|" => missing("write `&&` or `||`; there are no bit operators"),
            "and" | "AND" => error.with_help("inside a pattern, write `&&` or `,`"),
            "or" | "OR" => error.with_help("inside a pattern, write `||`"),
            "is" | "IS" => error.with_help("write `== null` or `!= null`"),
            "like" | "LIKE" => error.with_help("use `matches` with a regular expression, or `contains`"),
            "between" | "BETWEEN" => error.with_help("write `x >= 1 && <= 5`"),
            "within" => error.with_help("write `this after[0s,30s] $a`"),
            "^" => missing("use `Math.pow`"),
            "soundslike" => missing("use `matches` or `search`"),
            "instanceof" | "isA" | "#" => missing("write a pattern for each type"),
            "finished" | "met" | "overlapped" | "started" => error.with_help(format!("write `{word}by`, as one word")),
            _ if operator(word).is_some() => {
                self.take(self.hyphenated(0).1);
                self.expected("a value")
            }
            _ if self.token(0).starts_line => error.or_help("is a `,` or a `)` missing before this?"),
            _ => error.suggest(word, OPERATORS.iter().map(|(name, _)| *name).filter(|name| name.len() > 2)),
        }
    }
}
