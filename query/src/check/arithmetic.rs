//! `+ - * / %` on numbers, dates and strings.

use whilst_storage::model::{TimeUnit, Value};

use super::builtins::{internal, joined};
use super::convert::to_double;
use super::decimal::{self, are_decimal};
use super::findings::Checked;
use super::scope::{Checker, Stage};
use super::term::{self, Term, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::Scalar;
use crate::program::{Arithmetic, Expr, ExprKind, Part, Slot, Type};
use crate::syntax::ast;

impl Checker<'_> {
    pub fn negation(&mut self, operand: &ast::Expr, span: Span) -> Checked<Term> {
        let operand = self.expr(operand)?;
        if *operand.ty() == Type::Decimal {
            return Ok(internal(".negate", vec![operand.expr], span).into());
        }
        if !operand.is_number() {
            return Err(self.mismatch(&operand, &Type::Double));
        }
        if self.stage == Stage::Formula {
            // As a sum it keeps its unit, and a zero stays 0.0.
            return Ok(calculation(Arithmetic::Subtract, term::long(0, span), operand.expr, span).into());
        }
        Ok(Term { unit: operand.unit, ..negated(operand.expr, span).into() })
    }

    pub fn chain(&mut self, first: &ast::Expr, rest: &[(Arithmetic, ast::Expr)]) -> Checked<Term> {
        let mut result = self.expr(first)?;
        for (operator, operand) in rest {
            let span = Span { start: first.span.start, end: operand.span.end };
            let operand = self.expr(operand)?;
            result = self.arithmetic(*operator, result, operand, span)?;
            // Joined strings stay flat, however many there are.
            if *result.ty() != Type::String {
                self.admit(&result.expr)?;
            }
        }
        Ok(result)
    }

    pub fn arithmetic(&mut self, operator: Arithmetic, left: Term, right: Term, span: Span) -> Checked<Term> {
        if self.stage == Stage::Formula
            && let Some(time) = self.time_in_formula(operator, &left.expr, &right.expr, span)?
        {
            return Ok(time.into());
        }
        let is_text = |term: &Term| *term.ty() == Type::String && !term.is_null();
        match (operator, left.ty(), right.ty()) {
            _ if are_decimal([&left, &right]) => {
                let (left, right) = (self.coerce(left, &Type::Decimal)?, self.coerce(right, &Type::Decimal)?);
                Ok(decimal::calculation(operator, left, right, span).into())
            }
            _ if left.is_number() && right.is_number() => {
                // A time in seconds with something added is still in seconds.
                let is_sum = matches!(operator, Arithmetic::Add | Arithmetic::Subtract);
                let unit = left.unit.or(right.unit).filter(|_| is_sum);
                if unit.zip(right.unit).is_some_and(|(one, other)| one != other) {
                    let help = "multiply one to suit the other, or add each to a date by itself";
                    self.mistake(span, "this adds up numbers of different units", help);
                }
                let is_whole = operator == Arithmetic::Divide && [left.ty(), right.ty()] == [&Type::Long; 2];
                if is_whole
                    && self.divides_as_java
                    && !self.is_declared_double(&left)
                    && !self.is_declared_double(&right)
                {
                    return Ok(internal("#divide", vec![left.expr, right.expr], span).into());
                }
                let is_exact = left.expr.number().zip(right.expr.number()).is_some_and(|(a, b)| a % b == 0.0);
                let result = calculation(operator, left.expr, right.expr, span);
                match is_whole && !is_exact {
                    true => Ok(node(ExprKind::Quotient(Box::new(result)), Type::Double, span).into()),
                    false => Ok(Term { unit, ..result.into() }),
                }
            }
            (Arithmetic::Add, ..) if is_text(&left) || is_text(&right) => Ok(join(left.expr, right.expr, span).into()),
            (Arithmetic::Subtract, Type::Date, Type::Date) => {
                Ok(internal("#between", vec![left.expr, right.expr], span).into())
            }
            (Arithmetic::Add, Type::Date, Type::Long | Type::Double) => Ok(shift(left.expr, millis(right), span)),
            (Arithmetic::Add, Type::Long | Type::Double, Type::Date) => Ok(shift(right.expr, millis(left), span)),
            (Arithmetic::Subtract, Type::Date, Type::Long | Type::Double) => {
                Ok(shift(left.expr, negated(millis(right), span), span))
            }
            _ => {
                let symbol = match operator {
                    Arithmetic::Add => '+',
                    Arithmetic::Subtract => '-',
                    Arithmetic::Multiply => '*',
                    Arithmetic::Divide => '/',
                    Arithmetic::Remainder => '%',
                };
                let message = format!("`{symbol}` cannot combine {} with {}", self.show(&left), self.show(&right));
                let error = Diagnostic::error(span, message);
                Err(match (left.ty(), right.ty()) {
                    (Type::Record(_), _) | (_, Type::Record(_)) => error.with_help("name a field, or `start( $e )`"),
                    (Type::Date, _) | (_, Type::Date) => error.with_help("`.getTime()` gives a date's milliseconds"),
                    _ => error,
                })
            }
        }
    }

    /// Whether it reads a stored `long` that the file declares as a `double`.
    fn is_declared_double(&self, number: &Term) -> bool {
        let declared = |slot: Slot| self.catalog.types[self.patterns[slot].type_id].declared();
        let is_widened = |(slot, field): (Slot, usize)| {
            declared(slot).fields[field].ty != self.catalog.def(self.patterns[slot].type_id).fields[field].ty
        };
        number
            .expr
            .mentions(|kind| matches!(*kind, ExprKind::Read(slot, Part::Field(field)) if is_widened((slot, field))))
    }
}

/// Of two numbers.
fn calculation(operator: Arithmetic, mut left: Expr, mut right: Expr, span: Span) -> Expr {
    if left.ty != right.ty || operator == Arithmetic::Divide {
        (left, right) = (to_double(left), to_double(right));
    }
    let ty = left.ty.clone();
    node(ExprKind::Arithmetic(operator, Box::new(left), Box::new(right)), ty, span)
}

fn negated(number: Expr, span: Span) -> Expr {
    match number.kind {
        ExprKind::Literal(Value::Long(value)) if value != i64::MIN => term::long(-value, span),
        _ => calculation(Arithmetic::Multiply, number, term::long(-1, span), span),
    }
}

/// A number as a duration in milliseconds.
fn millis(number: Term) -> Expr {
    let (span, millisecond) = (number.span(), TimeUnit::Millis.nanos());
    match number.unit.map_or(millisecond, TimeUnit::nanos) {
        unit if unit > millisecond => {
            calculation(Arithmetic::Multiply, number.expr, term::long(unit / millisecond, span), span)
        }
        unit if unit < millisecond => {
            calculation(Arithmetic::Divide, number.expr, term::long(millisecond / unit, span), span)
        }
        _ => number.expr,
    }
}

fn shift(date: Expr, millis: Expr, span: Span) -> Term {
    internal("#shift", vec![date, millis], span).into()
}

fn join(left: Expr, right: Expr, span: Span) -> Expr {
    let mut parts = match left.kind {
        ExprKind::Call(Scalar::Join, parts) => parts,
        _ => vec![left],
    };
    parts.push(right);
    joined(parts, span)
}
