//! Ending a probe at the last row that a `not` lets through.
//!
//! ```text
//! $a : Reading()   $b : Reading( this after[0s,1h] $a )   not Reading( this after $a, this before $b )
//! ```
//!
//! When a `$b` enters, the newest reading before it blocks every older `$a`. So the probe for `$a` stops there, and does
//! not go through the whole hour.

use super::code::{Code, Order};
use super::join::{Equal, Join, Seed};
use super::layout::TIME;
use super::lower::gap_limits;
use super::steps::{Fence, Step};
use crate::analysis::{NestedId, NestedKind};
use crate::program::{Comparison, Expr, ExprKind, Part, Reads, Slot, Type, as_read};

/// A test between a blocker and the row that is probed for, with the blocker's part first.
#[derive(Clone, Copy)]
enum Tie<'p> {
    /// The row's part is known to equal this.
    Equal(Part, Equal<'p>),
    /// The one less the other is from the first number to the second.
    Gap(Part, Part, i128, i128),
}

impl<'p> Join<'_, 'p> {
    pub(super) fn fence(&mut self, slot: Slot) -> Option<Fence> {
        let outline = self.planner.outline;
        let (id, blocker, ties) = self.nested.iter().find_map(|&id| self.ties(id, slot))?;
        let seed = Seed { bound: self.seed.bound.without(&outline.nested[id].inside), ..Seed::default() };
        // The tests that read the row are never ready, so the join leaves them out.
        let steps = self.planner.join(outline.places[blocker].level, seed);
        let mut fence = Fence { steps, blocker: self.planner.row(blocker), gaps: Vec::new(), reaches: Vec::new() };
        for tie in ties {
            match tie {
                Tie::Equal(part, value) => {
                    let pair = Box::new([self.planner.read(blocker, part), self.lower_equal(value)]);
                    fence.steps.push(Step::Test(Code::Compare(Comparison::Equal, Order::Long, pair)));
                }
                Tie::Gap(part, own, min, max) => {
                    let (word, own) = (self.planner.word(blocker, part), self.planner.word(slot, own));
                    if is_finite(max) {
                        fence.reaches.push((own.at == TIME).then_some((word, max))?);
                    }
                    fence.gaps.push((word, self.planner.table(slot).layout.peak(own), min));
                }
            }
        }
        Some(fence)
    }

    /// The one pattern of a `not` whose blockers stay, if a blocker of a row also blocks the older ones.
    fn ties(&self, id: NestedId, slot: Slot) -> Option<(NestedId, Slot, Vec<Tie<'p>>)> {
        let outline = self.planner.outline;
        let nested = &outline.nested[id];
        let (NestedKind::Not, &[level], None) = (nested.kind, &nested.alternatives[..], &nested.running_keys) else {
            return None;
        };
        let (level, outside) = (&outline.levels[level], self.seed.bound.without(&nested.inside));
        let [blocker] = Vec::from_iter(level.plain.iter())[..] else { return None };
        let stays = !outline.leaves(blocker) && !outline.effect(blocker).inserted && !outline.changes(slot);
        let others = nested.needs.slots.iter().filter(|&other| other != slot);
        let is_ready = nested.needs.locals.is_empty() && others.clone().all(|other| outside.slots.has(other));
        if !stays || !is_ready || !level.nested.is_empty() || !level.lists.is_empty() {
            return None;
        }
        let tests = level.tests.iter().filter(|test| Reads::of(test).slots.has(slot));
        let ties: Vec<_> = tests.map(|test| self.tie(test, blocker, slot)).collect::<Option<_>>()?;
        let is_known =
            |tie: &Tie<'_>| !matches!(tie, Tie::Equal(_, Equal::Expr(it)) if !Reads::of(it).is_within(&outside));
        let gaps =
            || ties.iter().filter_map(|tie| if let Tie::Gap(.., min, max) = tie { Some((*min, *max)) } else { None });
        // A blocker that only has to be near the row says little of the older ones.
        let reaches_far = others.count() > 0 || gaps().all(|(_, max)| !is_finite(max));
        let is_useful = reaches_far && gaps().any(|(min, _)| is_finite(min));
        (is_useful && ties.iter().all(is_known)).then_some((id, blocker, ties))
    }

    fn tie(&self, test: &'p Expr, blocker: Slot, slot: Slot) -> Option<Tie<'p>> {
        const ANY: i128 = i128::MAX;
        let (one, other, min, max) = match &test.kind {
            ExprKind::Within(gap) => {
                let (min, max) = gap_limits(gap);
                (&gap.later, &gap.earlier, min, max)
            }
            ExprKind::Compare(how, one, other) if one.ty == other.ty && one.ty != Type::Double => {
                let (min, max) = match how {
                    Comparison::Equal => (0, 0),
                    _ if matches!(one.ty, Type::String | Type::Decimal) => return None,
                    Comparison::Less => (-ANY, -1),
                    Comparison::LessOrEqual => (-ANY, 0),
                    Comparison::Greater => (1, ANY),
                    Comparison::GreaterOrEqual => (0, ANY),
                };
                (&**one, &**other, min, max)
            }
            // Any one way to block will do, as for `ts > $a.ts || seq( this ) > seq( $a )`.
            ExprKind::Or(ways) => {
                return ways
                    .iter()
                    .filter_map(|way| self.tie(way, blocker, slot))
                    .find(|it| matches!(it, Tie::Gap(..)));
            }
            // An event that entered later is another one.
            ExprKind::Not(same) => {
                let is_identity =
                    matches!(self.tie(same, blocker, slot)?, Tie::Gap(Part::Identity, Part::Identity, 0, 0));
                return is_identity.then_some(Tie::Gap(Part::Identity, Part::Identity, 1, ANY));
            }
            _ => return None,
        };
        let (part, own, min, max) = match (as_read(one)?, as_read(other)?) {
            ((a, part), (b, own)) if (a, b) == (blocker, slot) => (part, own, min, max),
            ((b, own), (a, part)) if (a, b) == (blocker, slot) => {
                (part, own, max.saturating_neg(), min.saturating_neg())
            }
            _ => return None,
        };
        match (min, max) {
            (0, 0) if part != Part::Identity => Some(Tie::Equal(part, self.value_for((slot, own))?)),
            _ => Some(Tie::Gap(part, own, min, max)),
        }
    }
}

fn is_finite(limit: i128) -> bool {
    limit.unsigned_abs() <= u64::MAX.into()
}
