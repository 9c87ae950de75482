//! What comparisons of times say of the distance between two events.
//!
//! `ts <= $a.ts + 5000` limits an event as `this after[-*,5s] $a` does. The language gives it no deadline, so it bears on
//! no verdict, but a probe need not look at the rows that it rules out.

use whilst_storage::model::{TimeUnit, Value};

use super::bound::{Bound, Point};
use super::outline::Outline;
use crate::program::{Arithmetic, Comparison, Expr, ExprKind, Part, Type, as_read};

const MILLISECOND: i64 = 1_000_000;

/// Two points, and a bound on the second less the first.
pub type Edge = (Point, Point, Bound);

pub fn edges(outline: &Outline<'_>, test: &Expr, parameters: &[Value]) -> Vec<Edge> {
    let ExprKind::Compare(how, left, right) = &test.kind else { return Vec::new() };
    let orders: &[(&Expr, &Expr)] = match how {
        Comparison::Less | Comparison::LessOrEqual => &[(left, right)],
        Comparison::Greater | Comparison::GreaterOrEqual => &[(right, left)],
        Comparison::Equal => &[(left, right), (right, left)],
    };
    let mut edges = Vec::new();
    for &(lesser, greater) in orders {
        let (lesser, signs) = match lesser.call_of("Math.abs") {
            Some([inner]) => (inner, &[1, -1][..]),
            _ => (lesser, &[1][..]),
        };
        for &sign in signs {
            let mut sum = Sum { outline, parameters, points: Vec::new(), nanos: 0 };
            let Some(unit) = sum.unit_of(lesser).or_else(|| sum.unit_of(greater)) else { continue };
            if sum.add(lesser, sign, unit).and_then(|()| sum.add(greater, -1, unit)).is_some()
                && let [(later, 1), (earlier, -1)] | [(earlier, -1), (later, 1)] = sum.points[..]
            {
                edges.push((earlier, later, Bound(-sum.nanos.clamp(i64::MIN.into(), i64::MAX.into()))));
            }
        }
    }
    edges
}

/// Points with their signs, and a constant. Whatever is rounded makes the constant less, so the sum is never too great.
struct Sum<'a> {
    outline: &'a Outline<'a>,
    parameters: &'a [Value],
    points: Vec<(Point, i8)>,
    nanos: i128,
}

impl Sum<'_> {
    /// The nanoseconds that a time counts in.
    fn unit_of(&self, expr: &Expr) -> Option<i64> {
        match (&expr.kind, as_read(expr)) {
            _ if expr.ty == Type::Date => Some(1),
            (ExprKind::Arithmetic(_, left, right), _) => self.unit_of(left).or_else(|| self.unit_of(right)),
            (_, Some((slot, Part::Field(field)))) if expr.ty == Type::Long && !self.outline.effect(slot).inserted => {
                self.outline
                    .point(expr)
                    .map(|_| self.outline.def(slot).fields[field].unit.unwrap_or(TimeUnit::Millis).nanos())
            }
            _ => expr.call_of(".getTime").or(expr.call_of("#between")).map(|_| MILLISECOND),
        }
    }

    fn constant(&self, expr: &Expr) -> Option<i64> {
        let whole = |value: &Value| match *value {
            Value::Long(value) => Some(value),
            Value::Double(value) if value.fract() == 0.0 && value.abs() < 1e15 => Some(value as i64),
            _ => None,
        };
        match &expr.kind {
            ExprKind::Literal(value) => whole(value),
            ExprKind::Parameter(index) => whole(self.parameters.get(*index)?),
            ExprKind::Arithmetic(Arithmetic::Multiply, left, right) if expr.ty == Type::Long => {
                self.constant(left)?.checked_mul(self.constant(right)?)
            }
            _ => None,
        }
    }

    fn add(&mut self, expr: &Expr, sign: i8, unit: i64) -> Option<()> {
        if let Some(count) = self.constant(expr) {
            self.nanos += i128::from(sign) * i128::from(count) * i128::from(unit);
            return Some(());
        }
        if let ExprKind::Arithmetic(how @ (Arithmetic::Add | Arithmetic::Subtract), left, right) = &expr.kind {
            (expr.ty == Type::Long).then(|| self.add(left, sign, unit))??;
            return self.add(right, if *how == Arithmetic::Add { sign } else { -sign }, unit);
        }
        self.unit_of(expr).filter(|&own| own == unit)?;
        if let Some([date, millis]) = expr.call_of("#shift") {
            self.add(date, sign, 1)?;
            return self.add(millis, sign, MILLISECOND).filter(|()| millis.ty == Type::Long);
        }
        if let Some(dates) = expr.call_of(".getTime").or(expr.call_of("#between")) {
            self.nanos -= i128::from(MILLISECOND);
            return dates.iter().zip([sign, -sign]).try_for_each(|(date, sign)| self.add(date, sign, 1));
        }
        let point = self.outline.point(expr).filter(|point| !self.outline.changes(point.slot()))?;
        self.points.push((point, sign));
        Some(())
    }
}
