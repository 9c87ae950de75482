//! Expressions, with Java's precedence.

use std::rc::Rc;

use super::ast::{Arithmetic, Call, Expr, ExprKind, Name};
use super::lexer::Kind;
use super::refusal::Parsed;
use super::{Parser, parse_duration, unsupported};
use crate::diagnostic::{Diagnostic, Span};

const PRIMITIVES: [&str; 7] = ["int", "long", "short", "byte", "double", "float", "boolean"];

impl Parser<'_> {
    pub fn expr(&mut self) -> Parsed<Expr> {
        self.expr_where(false)
    }

    /// An expression that may bind variables.
    pub fn constraint(&mut self) -> Parsed<Expr> {
        self.expr_where(true)
    }

    fn expr_where(&mut self, may_bind: bool) -> Parsed<Expr> {
        let outer = (self.may_bind, self.between_conditions);
        (self.may_bind, self.between_conditions) = (may_bind, false);
        let expr = self.nested(Self::choice);
        (self.may_bind, self.between_conditions) = outer;
        expr
    }

    pub fn node(&self, kind: ExprKind, start: Span) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    fn choice(&mut self) -> Parsed<Expr> {
        let first = self.position;
        let condition = self.logic("||")?;
        if !self.at("?") {
            return Ok(condition);
        }
        // In `$x : a ? b : c` the variable names the result, and not `a`.
        let question = std::mem::replace(&mut self.position, first);
        if let Some(binding) = self.may_bind.then(|| self.binding()).flatten() {
            let value = Rc::new(self.expr()?);
            return Ok(self.node(ExprKind::Bind(binding, value), condition.span));
        }
        self.position = question + 1;
        let start = condition.span;
        let then = self.expr()?;
        self.expect(":")?;
        let otherwise = self.expr()?;
        Ok(self.node(ExprKind::Choose(Box::new([condition, then, otherwise])), start))
    }

    fn logic(&mut self, symbol: &str) -> Parsed<Expr> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.eat(symbol) {
            parts.push(if symbol == "||" { self.logic("&&")? } else { self.relation()? });
        }
        Ok(self.connect(symbol, parts))
    }

    /// One or more operands of `&&` or `||`.
    pub fn connect(&self, symbol: &str, mut parts: Vec<Expr>) -> Expr {
        if parts.len() == 1 {
            return parts.swap_remove(0);
        }
        let start = parts[0].span;
        self.node(if symbol == "||" { ExprKind::Or(parts) } else { ExprKind::And(parts) }, start)
    }

    pub fn sum(&mut self) -> Parsed<Expr> {
        self.chain(&[("+", Arithmetic::Add), ("-", Arithmetic::Subtract)], Self::product)
    }

    fn product(&mut self) -> Parsed<Expr> {
        let operators = [("*", Arithmetic::Multiply), ("/", Arithmetic::Divide), ("%", Arithmetic::Remainder)];
        self.chain(&operators, Self::unary)
    }

    fn chain(&mut self, operators: &[(&str, Arithmetic)], operand: fn(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.at(symbol)) {
            self.skip();
            rest.push((operator, operand(self)?));
        }
        let start = first.span;
        Ok(if rest.is_empty() { first } else { self.node(ExprKind::Chain(Box::new(first), rest), start) })
    }

    pub fn unary(&mut self) -> Parsed<Expr> {
        let start = self.here();
        let kind = match self.peek(0) {
            "-" if self.kind(1) == Kind::Number => self.number(2)?,
            symbol @ ("-" | "!" | "+") => {
                self.skip();
                let operand = self.nested(Self::unary)?;
                match symbol {
                    "-" => ExprKind::Negate(Box::new(operand)),
                    "!" => ExprKind::Not(Box::new(operand)),
                    _ => return Ok(operand),
                }
            }
            "(" if self.at_cast() => {
                self.skip();
                let ty = self.type_name()?.name;
                self.skip();
                ExprKind::Cast(ty, Box::new(self.nested(Self::unary)?))
            }
            _ => {
                let primary = self.primary()?;
                return if matches!(self.peek(0), "." | "!." | "[") {
                    self.nested(|p| p.suffixes(primary))
                } else {
                    Ok(primary)
                };
            }
        };
        Ok(self.node(kind, start))
    }

    fn at_cast(&mut self) -> bool {
        // An object's type can hold expressions, and looking ahead through those would double the work at each level.
        let is_in_type = |&ahead: &usize| {
            self.kind(ahead) == Kind::Word || ["<", ">", "<>", ",", ".", "?", "[", "]"].contains(&self.peek(ahead))
        };
        if self.peek(1 + (1..).take_while(is_in_type).count()) != ")" {
            return false;
        }
        let start = self.position;
        self.skip();
        let ty = self.type_name().ok().filter(|_| self.at(")")).map(|ty| ty.name.text);
        let operand = (self.kind(1) == Kind::Word && !self.at_restriction(1))
            || matches!(self.kind(1), Kind::Number | Kind::Text)
            || self.peek(1) == "(";
        let is_dotted = self.position > start + 2 && !self.in_action;
        self.position = start;
        // In a condition, `( Tier.GOLD )` can be followed by a word.
        ty.is_some_and(|ty| {
            !is_dotted && (PRIMITIVES.contains(&&*ty) || (ty.starts_with(char::is_uppercase) && operand))
        })
    }

    fn suffixes(&mut self, mut expr: Expr) -> Parsed<Expr> {
        let start = expr.span;
        loop {
            if self.at("!.") {
                expr = Expr { span: expr.span, kind: ExprKind::Guarded(Box::new(expr)) };
            }
            let kind = if self.eat(".") || self.eat("!.") {
                if self.at("(") {
                    return Err(unsupported(self.here(), "a grouped accessor", "write each constraint in full"));
                }
                let name = self.name("a field or a method")?;
                if self.at_arguments() { self.call(Some(expr), name)? } else { ExprKind::Member(Box::new(expr), name) }
            } else if self.eat("[") {
                let index = self.expr()?;
                self.expect("]")?;
                ExprKind::Index(Box::new(expr), Box::new(index))
            } else {
                return Ok(expr);
            };
            expr = self.node(kind, start);
            self.deepen()?;
        }
    }

    /// In `age ( > 1 && < 5 )` the bracket holds no arguments.
    fn at_arguments(&self) -> bool {
        self.at("(") && !self.at_restriction(0) && !(self.between_conditions && self.token(0).starts_line)
    }

    fn call(&mut self, receiver: Option<Expr>, name: Name) -> Parsed<ExprKind> {
        self.skip();
        Ok(ExprKind::Call(Box::new(Call { receiver, name, arguments: self.list(")", Self::expr)? })))
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let start = self.here();
        let kind = match (self.kind(0), self.peek(0)) {
            (Kind::Number, _) => self.number(1)?,
            (Kind::Text, _) => {
                self.check_backslashes();
                ExprKind::Text(self.string("a string")?.text)
            }
            (Kind::Word, "new") if self.kind(1) == Kind::Word => self.creation()?,
            (Kind::Word, _) => self.word()?,
            (_, "(") => {
                self.skip();
                let inner = self.expr_where(self.may_bind)?;
                if !self.eat(")") {
                    return Err(self.not_an_operator());
                }
                inner.kind
            }
            (_, "[") => {
                self.skip();
                ExprKind::List(self.list("]", Self::expr)?)
            }
            (_, "/") => return Err(unsupported(start, "OOPath", "match the items of a list with `from`")),
            _ => return Err(self.expected("a value")),
        };
        Ok(self.node(kind, start))
    }

    /// A number in so many tokens: two if it has a sign.
    fn number(&mut self, tokens: usize) -> Parsed<ExprKind> {
        let written: String = (0..tokens).map(|ahead| self.peek(ahead)).collect();
        let span = self.take(tokens).span;
        let is_like_days = written.ends_with(['d', 'D']) && parse_duration(&written).is_ok_and(|nanos| nanos != 0);
        Ok(match number(&written, span)? {
            ExprKind::Double(value) if is_like_days => ExprKind::LikeDays(value),
            value => value,
        })
    }

    fn word(&mut self) -> Parsed<ExprKind> {
        let name = self.take(1);
        Ok(match name.text.as_str() {
            "null" => ExprKind::Null,
            "true" | "false" => ExprKind::Boolean(name.text == "true"),
            "not" if self.kind(0) == Kind::Word || self.at("(") => {
                return Err(Diagnostic::error(name.span, "`not` cannot start a constraint").with_help("write `!( … )`"));
            }
            _ if self.at_arguments() && !name.text.starts_with('$') => self.call(None, name)?,
            _ => self.aliased(name.text),
        })
    }

    fn creation(&mut self) -> Parsed<ExprKind> {
        self.skip();
        let ty = self.type_name()?;
        if ty.item.is_some() && self.eat("{") {
            return Ok(ExprKind::List(self.list("}", Self::expr)?));
        }
        self.expect("(")?;
        Ok(ExprKind::New(ty.name, self.list(")", Self::expr)?))
    }
}

/// A Java number, with its sign.
fn number(written: &str, span: Span) -> Parsed<ExprKind> {
    let text = written.replace('_', "").to_ascii_lowercase();
    let whole = text.strip_suffix(['l', 'i']).unwrap_or(&text);
    let digits = whole.trim_start_matches('-');
    let too_large = || Diagnostic::error(span, format!("`{written}` is too large a number"));
    if digits.starts_with("0x") {
        if let Ok(value) = i64::from_str_radix(&whole.replacen("0x", "", 1), 16) {
            return Ok(ExprKind::Long(value));
        }
    } else if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        // Up to 09 there is only one way to read it.
        if digits.starts_with('0') && digits.trim_start_matches('0').len() > 1 {
            return Err(Diagnostic::error(
                span,
                format!("`{written}` starts with a zero, which in Java makes it octal"),
            )
            .with_help("leave the zero out, or put it in quotes if it is text"));
        }
        return whole.parse().map(ExprKind::Long).map_err(|_| too_large());
    } else if let Some(digits) = text.strip_suffix('b').filter(|digits| digits.parse::<f64>().is_ok()) {
        let digits = Expr { kind: ExprKind::Text(digits.to_owned()), span };
        return Ok(ExprKind::New(Name { text: "BigDecimal".to_owned(), span }, vec![digits]));
    } else if let Ok(value) = text.strip_suffix(['d', 'f']).unwrap_or(&text).parse::<f64>() {
        return if value.is_finite() { Ok(ExprKind::Double(value)) } else { Err(too_large()) };
    }
    let error = Diagnostic::error(span, format!("`{written}` is not a number"));
    Err(match parse_duration(written) {
        Ok(nanos) => error.with_help(format!("an expression counts milliseconds: write `{}`", nanos as f64 / 1e6)),
        Err(_) => error,
    })
}
