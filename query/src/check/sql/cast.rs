//! `CAST`. What cannot be converted is null.

use whilst_storage::model::{TimeUnit, Value};

use super::operand::{BOOLEAN, DATE, DECIMAL, DOUBLE, LONG, Operand, SqlType, TEXT, null};
use super::scope::Sql;
use crate::check::builtins::{internal, joined};
use crate::check::convert::{to_double, to_long};
use crate::check::findings::Checked;
use crate::check::term::{self, choose, is_null, node};
use crate::diagnostic::Diagnostic;
use crate::functions::Scalar;
use crate::functions::decimal::HALF_UP;
use crate::functions::sql::FUNCTIONS;
use crate::program::{Arithmetic, Comparison, Expr, ExprKind, Part, Type};
use crate::syntax::sql::ast::{self, Identifier};

const TYPES: [(&[&str], SqlType); 5] = [
    (&["BIGINT", "INTEGER", "INT", "SMALLINT", "TINYINT", "LONG"], LONG),
    (&["DOUBLE", "REAL", "FLOAT", "DECIMAL", "NUMERIC"], DOUBLE),
    (&["VARCHAR", "CHAR", "CHARACTER", "TEXT", "STRING"], TEXT),
    (&["BOOLEAN", "BOOL"], BOOLEAN),
    (&["TIMESTAMP", "TIMESTAMPTZ", "DATE"], DATE),
];

/// A call of one of SQL's functions, whose last form with so many parameters takes these arguments.
pub fn own(name: &str, arguments: Vec<Expr>, ty: Type) -> Expr {
    let found = FUNCTIONS.iter().rfind(|it| it.name == name && it.parameters.len() == arguments.len());
    let Some(function) = found else { unreachable!("no form of {name} takes these arguments") };
    let span = arguments[0].span;
    node(ExprKind::Call(Scalar::Builtin(function), arguments), ty, span)
}

/// The nearest whole number to a double.
pub fn rounded(number: Expr) -> Expr {
    own("#rounded", vec![number], Type::Long)
}

/// The start of the unit of so many nanoseconds that a time is in, in UTC. A week begins on Monday.
pub fn truncated(time: Expr, unit: i64) -> Expr {
    let [unit, monday] = [unit, 4 * TimeUnit::Days.nanos()].map(|nanos| term::long(nanos, time.span));
    own("#floor", vec![time, unit, monday], Type::Date)
}

/// Null where `value` is, and else `result`.
pub fn or_null(value: Expr, result: Expr) -> Expr {
    let span = value.span;
    choose(is_null(value, span), null(&SqlType::Of(result.ty.clone()), span), result)
}

pub fn as_text(value: Expr) -> Expr {
    if value.ty == Type::String { value } else { or_null(value.clone(), joined(vec![value.clone()], value.span)) }
}

impl Sql<'_> {
    pub fn cast(&mut self, inner: &ast::Expr, written: &Identifier) -> Checked<Operand> {
        let value = self.value(inner)?;
        let (folded, span) = (written.text.to_uppercase(), value.span());
        let mut parts = folded.split(['(', ',', ')']);
        let name = parts.next().unwrap_or_default();
        let sizes: Vec<i64> = parts.filter_map(|size| size.parse().ok()).collect();
        let Some((_, ty)) = TYPES.into_iter().find(|(names, _)| names.contains(&name)) else {
            return Err(Diagnostic::error(written.span, format!("there is no type `{name}` to cast to"))
                .with_help("write BIGINT, DOUBLE, VARCHAR, BOOLEAN, TIMESTAMP or DATE"));
        };
        if value.ty == DECIMAL && matches!(name, "DECIMAL" | "NUMERIC") {
            let [_, places @ ..] = &sizes[..] else { return Ok(value) };
            let [places, rounding] = [places.first().copied().unwrap_or(0), HALF_UP].map(|it| term::long(it, span));
            return Ok(internal(".setScale", vec![value.expr, places, rounding], span).into());
        }
        let cast = self.converted(value, &ty)?;
        Ok(Operand::from(match (name, &sizes[..]) {
            ("DATE", _) => truncated(cast, TimeUnit::Days.nanos()),
            ("DECIMAL" | "NUMERIC", [_, places @ ..]) => {
                own("ROUND", vec![cast, term::long(places.first().copied().unwrap_or(0), span)], Type::Double)
            }
            (_, &[length]) if ty == TEXT => own("LEFT", vec![cast, term::long(length, span)], Type::String),
            _ => cast,
        }))
    }

    fn converted(&mut self, value: Operand, ty: &SqlType) -> Checked<Expr> {
        let span = value.span();
        let is_spelled = *ty == DATE && matches!(value.constant(), Some(Value::String(_)));
        if value.ty == *ty || value.ty == SqlType::Unknown || is_spelled {
            return self.fit(value, ty);
        }
        let Operand { expr, ty: from, .. } = value;
        let either = |test: Expr, then, otherwise| or_null(test.clone(), choose(test, then, otherwise));
        Ok(match (&from, ty) {
            (&LONG | &DECIMAL, &DOUBLE) => to_double(expr),
            (&DECIMAL, &LONG) => {
                to_long(internal(".setScale", vec![expr, term::long(0, span), term::long(HALF_UP, span)], span))
            }
            (&DECIMAL, &TEXT) => internal(".toPlainString", vec![expr], span),
            (&DOUBLE, &LONG) => rounded(expr),
            (&TEXT, &LONG) => own("#long", vec![expr], Type::Long),
            (&TEXT, &DOUBLE) => internal("Double.parseDouble", vec![expr], span),
            (&TEXT, &BOOLEAN) => own("#boolean", vec![expr], Type::Boolean),
            (&TEXT, &DATE) => own("#date", vec![expr], Type::Date),
            (&BOOLEAN, &LONG) => either(expr, term::long(1, span), term::long(0, span)),
            (&BOOLEAN, &DOUBLE) => either(expr, term::double(1.0, span), term::double(0.0, span)),
            (&LONG | &DOUBLE, &BOOLEAN) => {
                let is_zero = term::comparison(Comparison::Equal, expr.clone(), term::long(0, span), span);
                or_null(expr, term::not(is_zero))
            }
            (&LONG | &DOUBLE, &DATE) => {
                let unit = self.unit_of(&expr).unwrap_or(TimeUnit::Millis);
                node(ExprKind::ToDate(Box::new(expr), unit), Type::Date, span)
            }
            (SqlType::Of(_), &TEXT) => as_text(expr),
            _ => {
                return Err(Diagnostic::error(span, format!("{} cannot be cast to {}", from.name(), ty.name()))
                    .with_help("`TO_UNIXTIME(ts)` and `length / INTERVAL '1' SECOND` give seconds"));
            }
        })
    }

    /// The `@unit` of the field that it reads or adds to, of whichever row.
    fn unit_of(&self, number: &Expr) -> Option<TimeUnit> {
        match number.kind {
            ExprKind::Read(_, Part::Field(field)) => self.def().fields[field].unit,
            ExprKind::ToDouble(ref inner) => self.unit_of(inner),
            ExprKind::Arithmetic(Arithmetic::Add | Arithmetic::Subtract, ref left, ref right) => {
                self.unit_of(left).or_else(|| self.unit_of(right))
            }
            ExprKind::Local(local) => {
                self.unit_of(self.lookups.iter().find(|it| it.local == local)?.argument.as_ref()?)
            }
            _ => None,
        }
    }
}
