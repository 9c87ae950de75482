//! The value of an expression.

use super::operand::{Operand, SqlType};
use super::scope::{Clause, Sql};
use crate::check::findings::Checked;
use crate::check::term::{self, choose, is_null, not};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{Comparison, Expr};
use crate::syntax::sql::ast::{self, Case, ExprKind as Written};

impl Sql<'_> {
    pub fn value(&mut self, written: &ast::Expr) -> Checked<Operand> {
        let mut value = match &written.kind {
            Written::Call(call) => self.call(call, written.span),
            Written::Case(case) => self.case(case, written.span),
            Written::Cast(inner, ty) => self.cast(inner, ty),
            Written::Chain(first, rest) => self.chain(first, rest),
            Written::Negate(inner) => self.negate(inner),
            Written::Not(_)
            | Written::And(_)
            | Written::Or(_)
            | Written::Compare(..)
            | Written::Is(..)
            | Written::Same(_)
            | Written::Between(_)
            | Written::In(..) => self.condition(written),
            _ => self.leaf(written),
        }?;
        value.expr.span = written.span;
        self.checker.admit(&value.expr).map(|()| value)
    }

    pub fn values(&mut self, written: &[ast::Expr]) -> Checked<Vec<Operand>> {
        written.iter().map(|one| self.value(one)).collect()
    }

    fn leaf(&mut self, written: &ast::Expr) -> Checked<Operand> {
        let span = written.span;
        Ok(match &written.kind {
            Written::Null => Operand::null(span),
            Written::Boolean(value) => term::boolean(*value, span).into(),
            Written::Long(value) => term::long(*value, span).into(),
            Written::Double(value) => term::double(*value, span).into(),
            Written::Text(text) => term::text(text, span).into(),
            Written::Interval(nanos) => Operand::new(SqlType::Interval, term::long(*nanos, span)),
            Written::Parameter(name) => self.parameter(name, span),
            Written::Column(Some(object), name) if self.is_object(object) => {
                let path = ast::Identifier { text: format!("{}.{}", object.text, name.text), span, ..name.clone() };
                if self.clause == Clause::Outer { self.column(&path)? } else { self.field_of(None, &path, span)? }
            }
            Written::Column(owner, name) if self.clause == Clause::Outer => {
                self.check_owner(owner.as_deref())?;
                self.column(name)?
            }
            Written::Column(variable, name) => self.field_of(variable.as_deref(), name, span)?,
            _ => return Err(Diagnostic::error(span, "`*` stands only in `SELECT` and in `COUNT`")),
        })
    }

    fn case(&mut self, case: &Case, span: Span) -> Checked<Operand> {
        let (mut tests, mut values) = (Vec::new(), Vec::new());
        for (test, value) in &case.arms {
            tests.push(match &case.subject {
                Some(subject) => self.comparison(Comparison::Equal, [subject, test], true, test.span)?,
                None => self.truth(test, true)?,
            });
            values.push(self.value(value)?);
        }
        values.push(case.otherwise.as_ref().map_or(Ok(Operand::null(span)), |it| self.value(it))?);
        let (ty, values) = self.alternatives(values)?;
        self.first_of(ty, tests, values, span)
    }

    /// Values of which one is chosen. Beside an enum's, they may be any text.
    pub fn alternatives(&mut self, mut values: Vec<Operand>) -> Checked<(SqlType, Vec<Expr>)> {
        values.iter_mut().for_each(|value| value.enumeration = None);
        self.unify(values)
    }

    pub fn coalesce(&mut self, values: Vec<Operand>, span: Span) -> Checked<Operand> {
        let (ty, values) = self.alternatives(values)?;
        let tests = values.iter().rev().skip(1).rev().map(|value| not(is_null(value.clone(), span))).collect();
        self.first_of(ty, tests, values, span)
    }

    /// The value of the first test that holds, or else the last, for which there is none.
    pub fn first_of(&mut self, ty: SqlType, tests: Vec<Expr>, mut values: Vec<Expr>, span: Span) -> Checked<Operand> {
        let mut chosen = values.pop().ok_or_else(|| Diagnostic::error(span, "this needs a value"))?;
        for (test, value) in tests.into_iter().zip(values).rev() {
            chosen = choose(test, value, chosen);
            self.checker.admit(&chosen)?;
        }
        Ok(if ty == SqlType::Unknown { Operand::null(span) } else { Operand::new(ty, chosen) })
    }
}
