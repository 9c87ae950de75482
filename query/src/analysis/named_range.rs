//! Facts that name a range of time, and so meet the events that came before them.
//!
//! In `Blocked( $since : since )  Swipe( this before[0s,1h] $since )` every swipe in range is older than the fact.

use super::bound::Point;
use super::outline::{Outline, TOP};
use crate::program::{Arithmetic, Comparison, Expr, ExprKind, Part, Reads, Slot, as_read};

impl Outline<'_> {
    /// Whether a fact at the top of the branch can arrive after an event whose time it limits.
    pub fn names_range(&self, fact: Slot) -> bool {
        let (def, effect) = (self.def(fact), self.effect(fact));
        let can_arrive = !def.is_undated() || effect.inserted || effect.modified;
        let is_limited = |event: Slot| {
            let limits: Vec<_> = self.tests_of(fact).map(|test| self.limits(test, event)).collect();
            limits.iter().any(|&(below, _)| below) && limits.iter().any(|&(_, above)| above)
        };
        !def.is_event() && self.places[fact].level == TOP && can_arrive && self.events(TOP).any(is_limited)
    }

    /// How long after the points of a match's events its fact can arrive, where the tests of its timestamp tell.
    pub(super) fn latest_arrival(&self, fact: Slot) -> Vec<(Point, i64)> {
        let effect = self.effect(fact);
        let stamp = self.def(fact).timestamp.filter(|_| !effect.inserted && !effect.modified);
        let is_stamp = |expr: &Expr| {
            let read = if let ExprKind::ToDate(number, _) = &expr.kind { number } else { expr };
            stamp.is_some_and(|field| as_read(read) == Some((fact, Part::Field(field))))
        };
        let at_most = |later: &Expr, earlier: &Expr, nanos: Option<i64>| {
            Some((self.point(earlier).filter(|_| is_stamp(later))?, nanos?))
        };
        let bound = |test: &Expr| match &test.kind {
            ExprKind::Within(gap) => at_most(&gap.later, &gap.earlier, gap.max.map(|max| max.nanos)).or(at_most(
                &gap.earlier,
                &gap.later,
                gap.min.map(|min| min.nanos.saturating_neg()),
            )),
            ExprKind::Compare(Comparison::Less | Comparison::LessOrEqual, less, more)
            | ExprKind::Compare(Comparison::Greater | Comparison::GreaterOrEqual, more, less) => {
                at_most(less, more, Some(0))
            }
            _ => None,
        };
        self.tests_of(fact).filter_map(bound).collect()
    }

    fn tests_of(&self, fact: Slot) -> impl Iterator<Item = &Expr> {
        self.levels[TOP].tests.iter().copied().filter(move |test| Reads::of(test).slots.has(fact))
    }

    /// Whether a test limits an event's time from below, and from above. A temporal operator counts as both.
    fn limits(&self, test: &Expr, event: Slot) -> (bool, bool) {
        match &test.kind {
            ExprKind::Within(gap) => [self.slope(&gap.later, event) != self.slope(&gap.earlier, event); 2].into(),
            ExprKind::Compare(Comparison::Less | Comparison::LessOrEqual, less, more)
            | ExprKind::Compare(Comparison::Greater | Comparison::GreaterOrEqual, more, less) => {
                let slope = self.slope(more, event) - self.slope(less, event);
                (slope > 0, slope < 0)
            }
            _ => (false, false),
        }
    }

    /// Positive if the expression rises with an event's time, and negative if it falls.
    fn slope(&self, expr: &Expr, event: Slot) -> i32 {
        let of = |inner: &Expr| self.slope(inner, event);
        match (&expr.kind, expr.call_of("#between"), expr.call_of("#shift").or(expr.call_of(".getTime"))) {
            _ if self.point(expr).is_some_and(|point| point.slot() == event) => 1,
            (ExprKind::ToDouble(inner) | ExprKind::ToDate(inner, _), ..) => of(inner),
            (ExprKind::Arithmetic(Arithmetic::Add, left, right), ..) => of(left) + of(right),
            (ExprKind::Arithmetic(Arithmetic::Subtract, left, right), ..) => of(left) - of(right),
            (ExprKind::Arithmetic(Arithmetic::Multiply | Arithmetic::Divide, left, right), ..) => {
                right.number().map_or(0, |factor| of(left) * factor.signum() as i32)
            }
            (_, Some([later, earlier]), _) => of(later) - of(earlier),
            (.., Some(parts)) => parts.iter().map(of).sum(),
            _ => 0,
        }
    }
}
