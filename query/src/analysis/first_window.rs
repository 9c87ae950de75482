//! What waits for the first window of a log.
//!
//! `not Beat() over window:time( 5m )` cannot hold until five minutes after the origin: a beat may have come just before
//! the log began. The same goes for `$n < 3` on a count over that window. So whatever the unseen events could undo waits
//! for it.

use super::effects::inserted_types;
use super::outline::{LevelId, NestedId, NestedKind, Outline, TOP, Unsure};
use crate::program::{AggregateFunction, Arithmetic, Comparison, Expr, ExprKind, LocalId, Slot, Type, Window};

/// These rise with their first argument.
const CONVERSIONS: [&str; 5] = ["#truncate", "#double", "#decimal", "#normal", ".setScale"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Total {
    Count,
    /// It can fall as well.
    Sum,
    /// A collected list, whose size is the total.
    List,
}

impl<'p> Outline<'p> {
    pub(super) fn find_first_windows(&mut self) {
        let own: Vec<_> = inserted_types(self.branch).collect();
        let is_silence = self.is_about_silence();
        let is_marker = |slot: &Slot| {
            self.effect(*slot).inserted && (!is_silence || own.contains(&self.branch.patterns[*slot].type_id))
        };
        let markers: Vec<Slot> = (0..self.places.len()).filter(is_marker).collect();
        for id in 0..self.nested.len() {
            let nested = &self.nested[id];
            if nested.bounded || self.waiting_around(nested.level).is_some() {
                continue;
            }
            let unseen = self.unseen(id, &markers);
            match nested.kind {
                NestedKind::Not => {
                    self.nested[id].first_window =
                        unseen.map(|wait| if self.is_negated(nested.level) { 0 } else { wait });
                }
                NestedKind::Aggregate(_) if unseen > Some(0) => {
                    let unsure = self.unsure_tests(id);
                    self.nested[id].first_window = unseen.filter(|_| !unsure.is_empty());
                    self.nested[id].unsure = unsure;
                }
                _ => {}
            }
        }
    }

    /// Whether every event of the branch is under a `not` or an upper limit.
    fn is_about_silence(&self) -> bool {
        let is_silent = |&id: &NestedId| match self.nested[id].kind {
            _ if !self.nested[id].inside.slots.iter().any(|slot| self.is_event(slot)) => true,
            NestedKind::Not => true,
            NestedKind::Exists => false,
            NestedKind::Aggregate(_) => self.unseen(id, &[]).is_some() && !self.unsure_tests(id).is_empty(),
        };
        self.events(TOP).next().is_none() && self.levels[TOP].nested.iter().all(is_silent)
    }

    /// How long after the origin the windows of a condition may lack events. `None` if it has none that count time.
    fn unseen(&self, id: NestedId, markers: &[Slot]) -> Option<i64> {
        let of_pattern = |slot: Slot| {
            let lengths = self.windows(slot).filter_map(Window::duration);
            lengths.min().map(|length| if markers.contains(&slot) { 0 } else { length })
        };
        let levels = self.nested[id].alternatives.iter().map(|&level| &self.levels[level]);
        let of_levels = levels.flat_map(|level| {
            let witnesses = level.nested.iter().filter(|&&inner| matches!(self.nested[inner].kind, NestedKind::Exists));
            level.plain.iter().map(of_pattern).chain(witnesses.map(|&inner| self.unseen(inner, markers)))
        });
        of_levels.max().flatten()
    }

    /// Whether an odd number of `not`s stand between a level and the nearest aggregate around it.
    fn is_negated(&self, level: LevelId) -> bool {
        let around = self.around(level).take_while(|nested| !matches!(nested.kind, NestedKind::Aggregate(_)));
        around.filter(|nested| matches!(nested.kind, NestedKind::Not)).count() % 2 == 1
    }

    fn totals(&self, id: NestedId) -> Vec<(LocalId, Total)> {
        let NestedKind::Aggregate(aggregate) = self.nested[id].kind else { return Vec::new() };
        let total = |function: &AggregateFunction| match function {
            AggregateFunction::Count | AggregateFunction::CountDistinct | AggregateFunction::Changes => {
                Some(Total::Count)
            }
            AggregateFunction::Sum => Some(Total::Sum),
            AggregateFunction::CollectList | AggregateFunction::CollectSet => Some(Total::List),
            _ => None,
        };
        aggregate.calls.iter().filter_map(|call| Some((call.result, total(&call.function)?))).collect()
    }

    fn unsure_tests(&self, id: NestedId) -> Vec<Unsure<'p>> {
        let level = self.nested[id].level;
        let alike = self.levels[level].nested.iter().filter(|&&other| self.unseen(other, &[]) == self.unseen(id, &[]));
        let peers = alike.flat_map(|&other| self.totals(other)).map(|(local, _)| local).collect();
        let mut totals = Totals { own: self.totals(id), peers, found: Vec::new() };
        let (tests, is_negated) = (&self.levels[level].tests, self.is_negated(level));
        tests.iter().filter(|_| !is_negated).for_each(|test| totals.drop_bands(test));
        tests.iter().for_each(|test| totals.search(test, is_negated, false));
        totals.found
    }
}

struct Totals<'p> {
    own: Vec<(LocalId, Total)>,
    /// The totals over windows of the same length. They lack the same time, so they can be compared with each other.
    peers: Vec<LocalId>,
    found: Vec<Unsure<'p>>,
}

impl<'p> Totals<'p> {
    /// With a lower limit that one event does not meet, a total is about what has happened, and not about a silence.
    fn drop_bands(&mut self, test: &'p Expr) {
        if let ExprKind::And(parts) = &test.kind {
            return parts.iter().for_each(|part| self.drop_bands(part));
        }
        for (total, how, limit) in comparisons(test) {
            let is_floor = match how {
                Comparison::Greater => limit.number().is_none_or(|least| least >= 1.0),
                Comparison::GreaterOrEqual => limit.number().is_none_or(|least| least > 1.0),
                _ => false,
            };
            if is_floor && self.total(total).is_some() && !self.reads_peer(limit) {
                self.own.retain(|(own, _)| !total.mentions(|kind| matches!(kind, ExprKind::Local(it) if it == own)));
            }
        }
    }

    /// `negated` counts every negation around the test, and `by_operator` only those within its expression.
    fn search(&mut self, test: &'p Expr, negated: bool, by_operator: bool) {
        let is_unsure = match &test.kind {
            ExprKind::Not(inner) => return self.search(inner, !negated, !by_operator),
            ExprKind::And(parts) | ExprKind::Or(parts) => {
                return parts.iter().for_each(|part| self.search(part, negated, by_operator));
            }
            ExprKind::Compare(..) => comparisons(test)
                .any(|(total, how, limit)| self.is_upper_limit(total, how, limit, by_operator) == Some(!negated)),
            _ => !negated && matches!(test.call_of(".isEmpty"), Some([list]) if self.total(list) == Some(Total::List)),
        };
        self.found.extend(is_unsure.then_some(Unsure { test, holds: negated }));
    }

    /// Whether more members can only make the comparison false, or only make it true.
    fn is_upper_limit(&self, total: &Expr, how: Comparison, limit: &Expr, is_unequal: bool) -> Option<bool> {
        let total = self.total(total).filter(|&total| total != Total::List && !self.reads_peer(limit))?;
        let constant = limit.number();
        let is_sign = |limit: f64| limit < 0.0 || (limit == 0.0 && how != Comparison::Equal);
        match how {
            _ if total == Total::Sum && constant.is_some_and(is_sign) => None,
            Comparison::Less | Comparison::LessOrEqual => Some(true),
            Comparison::Greater | Comparison::GreaterOrEqual => Some(false),
            // A bare equality with a variable is a join key, and has to stay one.
            Comparison::Equal => (constant.is_some() || is_unequal).then_some(constant == Some(0.0)),
        }
    }

    /// The total with which the expression rises.
    fn total(&self, expr: &Expr) -> Option<Total> {
        let is_positive = |factor: &Expr| factor.number() > Some(0.0);
        if let Some((operator, left, right)) = as_arithmetic(expr) {
            return match operator {
                Arithmetic::Add | Arithmetic::Subtract if !self.reads_peer(right) => self.total(left),
                Arithmetic::Add if !self.reads_peer(left) => self.total(right),
                Arithmetic::Multiply | Arithmetic::Divide if is_positive(right) => self.total(left),
                Arithmetic::Multiply if is_positive(left) => self.total(right),
                _ => None,
            };
        }
        match &expr.kind {
            ExprKind::Local(local) => self.own.iter().find(|(own, _)| own == local).map(|(_, total)| *total),
            ExprKind::ToDouble(inner) | ExprKind::Quotient(inner) => self.total(inner),
            _ => match expr.call_of(".size") {
                Some([list]) => self.total(list).map(|_| Total::Count),
                _ => self.total(CONVERSIONS.iter().find_map(|name| expr.call_of(name))?.first()?),
            },
        }
    }

    fn reads_peer(&self, expr: &Expr) -> bool {
        expr.mentions(|kind| matches!(kind, ExprKind::Local(local) if self.peers.contains(local)))
    }
}

/// A comparison, as seen from each of its sides.
fn comparisons(test: &Expr) -> impl Iterator<Item = (&Expr, Comparison, &Expr)> {
    let sides =
        if let ExprKind::Compare(how, left, right) = &test.kind { Some(both_ways(left, *how, right)) } else { None };
    sides.into_iter().flatten().flat_map(|(one, how, other)| match one.call_of(".compareTo") {
        // It is how Java compares decimals.
        Some([left, right]) if left.ty == Type::Decimal => match (how, other.number()) {
            (_, Some(0.0)) => both_ways(left, how, right),
            (Comparison::Equal, Some(-1.0)) => both_ways(left, Comparison::Less, right),
            (Comparison::Equal, Some(1.0)) => both_ways(left, Comparison::Greater, right),
            _ => both_ways(one, how, other),
        },
        _ => both_ways(one, how, other),
    })
}

fn both_ways<'e>(left: &'e Expr, how: Comparison, right: &'e Expr) -> [(&'e Expr, Comparison, &'e Expr); 2] {
    [(left, how, right), (right, how.mirrored(), left)]
}

/// That of decimals is calls.
fn as_arithmetic(expr: &Expr) -> Option<(Arithmetic, &Expr, &Expr)> {
    use Arithmetic::{Add, Divide, Multiply, Subtract};
    if let ExprKind::Arithmetic(operator, left, right) = &expr.kind {
        return Some((*operator, left, right));
    }
    let calls =
        [(".add", Add), (".subtract", Subtract), (".multiply", Multiply), (".divide", Divide), ("#quotient", Divide)];
    calls.into_iter().find_map(|(name, operator)| match expr.call_of(name)? {
        [left, right, ..] => Some((operator, left, right)),
        _ => None,
    })
}
