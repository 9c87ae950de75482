//! SQL's three truth values, in tests that have two.
//!
//! A condition is asked either whether it is true or whether it is false, and where it is null neither holds. So `NOT` only
//! changes the question: `NOT (x = 5)` is true where `x` is not null and not 5.

use whilst_storage::model::Value;

use super::operand::{BOOLEAN, Operand, SqlType, null};
use super::scope::Sql;
use crate::check::findings::Checked;
use crate::check::term::{self, all, any, boolean, choose, is_null, literal, not};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{Comparison, Expr, ExprKind, Type};
use crate::syntax::sql::ast::{self, ExprKind as Written};

impl Sql<'_> {
    /// A test that holds where the condition has the value `wanted`.
    pub fn truth(&mut self, written: &ast::Expr, wanted: bool) -> Checked<Expr> {
        let span = written.span;
        let test = match &written.kind {
            Written::Not(inner) => self.truth(inner, !wanted).map(|test| Expr { span, ..test }),
            Written::And(parts) => self.connect(parts, wanted, wanted, span),
            Written::Or(parts) => self.connect(parts, wanted, !wanted, span),
            Written::Is(inner, value) => self.is(inner, *value, span).map(|test| or_not(test, wanted)),
            Written::Same(pair) => self.same(pair, span).map(|test| or_not(test, wanted)),
            Written::Compare(comparison, pair) => self.comparison(*comparison, [&pair[0], &pair[1]], wanted, span),
            Written::Between(parts) => self.between(parts, wanted, span),
            Written::In(item, list) => self.among(item, list, wanted, span),
            _ => self.boolean(written, wanted),
        }?;
        self.checker.admit(&test).map(|()| test)
    }

    /// A condition as a value, which may be null.
    pub fn condition(&mut self, written: &ast::Expr) -> Checked<Operand> {
        let span = written.span;
        let otherwise = choose(self.truth(written, false)?, boolean(false, span), null(&BOOLEAN, span));
        Ok(choose(self.truth(written, true)?, boolean(true, span), otherwise).into())
    }

    fn connect(&mut self, parts: &[ast::Expr], wanted: bool, needs_all: bool, span: Span) -> Checked<Expr> {
        let parts = parts.iter().map(|part| self.truth(part, wanted)).collect::<Checked<_>>()?;
        Ok(if needs_all { all(parts, span) } else { any(parts, span) })
    }

    fn boolean(&mut self, written: &ast::Expr, wanted: bool) -> Checked<Expr> {
        let value = self.value(written)?;
        let (value, span) = (self.fit(value, &BOOLEAN)?, written.span);
        Ok(match value.kind {
            // A test of text is false for a null, and a function wraps it to say so.
            ExprKind::Choose(parts) if wanted && matches!(parts[2].kind, ExprKind::Matches(..)) && is_guard(&parts) => {
                parts[2].clone()
            }
            _ if wanted => value,
            _ => term::comparison(Comparison::Equal, value, boolean(false, span), span),
        })
    }

    fn is(&mut self, inner: &ast::Expr, value: Option<bool>, span: Span) -> Checked<Expr> {
        match value {
            Some(wanted) => self.truth(inner, wanted),
            None => {
                let value = self.value(inner)?;
                let value = self.known(value)?.expr;
                Ok(self.checker.is_null_in_all_shapes(value, span))
            }
        }
    }

    fn same(&mut self, pair: &[ast::Expr; 2], span: Span) -> Checked<Expr> {
        let [left, right] = self.pair([&pair[0], &pair[1]])?;
        let nulls = all(vec![is_null(left.clone(), span), is_null(right.clone(), span)], span);
        Ok(any(vec![term::comparison(Comparison::Equal, left, right, span), nulls], span))
    }

    /// Two values that can be compared. A whole number stays one beside a double, since most are no double.
    fn pair(&mut self, pair: [&ast::Expr; 2]) -> Checked<[Expr; 2]> {
        let (left, right) = (self.value(pair[0])?, self.value(pair[1])?);
        let is_exact =
            |it: &Operand| matches!(it.constant(), Some(Value::Long(value)) if value.unsigned_abs() < 1 << 53);
        if left.ty.is_number() && right.ty.is_number() && !is_exact(&left) && !is_exact(&right) {
            return Ok([left.expr, right.expr]);
        }
        let (_, mut both) = self.unify(vec![left, right])?;
        Ok([both.remove(0), both.remove(0)])
    }

    pub fn comparison(&mut self, how: Comparison, pair: [&ast::Expr; 2], wanted: bool, span: Span) -> Checked<Expr> {
        if let Some(null) = pair.iter().find(|side| matches!(side.kind, Written::Null)) {
            self.checker.warn(null.span, "a comparison with NULL never holds", "write `IS NULL` or `IS NOT NULL`");
        }
        let [left, right] = self.pair(pair)?;
        if how != Comparison::Equal && matches!(left.ty, Type::List(_)) {
            return Err(Diagnostic::error(span, "arrays have no order"));
        }
        let sides = if wanted { Vec::new() } else { vec![left.clone(), right.clone()] };
        Ok(unless_null(term::comparison(how, left, right, span), sides, wanted))
    }

    fn between(&mut self, [item, low, high]: &[ast::Expr; 3], wanted: bool, span: Span) -> Checked<Expr> {
        let parts = vec![
            self.comparison(Comparison::GreaterOrEqual, [item, low], wanted, span)?,
            self.comparison(Comparison::LessOrEqual, [item, high], wanted, span)?,
        ];
        Ok(if wanted { all(parts, span) } else { any(parts, span) })
    }

    fn among(&mut self, item: &ast::Expr, list: &[ast::Expr], wanted: bool, span: Span) -> Checked<Expr> {
        let operands = std::iter::once(item).chain(list).map(|it| self.value(it)).collect::<Checked<_>>()?;
        let (ty, mut items) = self.unify(operands)?;
        let item = items.remove(0);
        let constant = |it: &Expr| if let ExprKind::Literal(value) = &it.kind { Some(value.clone()) } else { None };
        let found = match items.iter().map(constant).collect::<Option<_>>().filter(|_| ty != SqlType::Unknown) {
            Some(values) => {
                let list = literal(Value::List(values), Type::List(Box::new(ty.held())), span);
                term::membership(item.clone(), list, span)
            }
            None => {
                self.checker.spend(item.size().0.saturating_mul(items.len()), span)?;
                let equal = |other: &Expr| term::comparison(Comparison::Equal, item.clone(), other.clone(), span);
                any(items.iter().map(equal).collect(), span)
            }
        };
        items.push(item);
        Ok(unless_null(found, items, wanted))
    }
}

fn or_not(test: Expr, wanted: bool) -> Expr {
    if wanted { test } else { not(test) }
}

/// Whether a choice is null where its test holds.
fn is_guard(parts: &[Expr; 3]) -> bool {
    matches!(parts[1].kind, ExprKind::Literal(Value::Null))
        && matches!((&parts[0].kind, &parts[2].kind), (ExprKind::IsNull(one), ExprKind::Matches(other, _)) if one.span == other.span)
}

/// Where a test is not wanted to hold, none of its operands may be null either.
fn unless_null(test: Expr, operands: Vec<Expr>, wanted: bool) -> Expr {
    if wanted {
        return test;
    }
    let span = test.span;
    let may_be_null = |it: &Expr| !matches!(&it.kind, ExprKind::Literal(value) if *value != Value::Null);
    let present = operands.into_iter().filter(may_be_null).map(|operand| not(is_null(operand, span)));
    all([not(test)].into_iter().chain(present).collect(), span)
}
