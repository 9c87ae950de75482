//! Which aggregates can slide over a range of time, instead of reading all their members each time.

use super::code::{Code, TableId, Word};
use super::layout::{SERIAL, TIME};
use super::planner::Planner;
use super::steps::{Members, Slide, Step};
use crate::analysis::{Mode, Nested, NestedKind};
use crate::program::{Comparison, Reads, Slot, Window};

impl Planner<'_> {
    /// It needs one pattern whose rows leave oldest first if at all, tied to the outside only by keys, by limits on its
    /// entry time, and by being another event than one that is bound.
    pub(super) fn slide(&mut self, nested: &Nested<'_>, members: &Members) -> Option<Slide> {
        let (NestedKind::Aggregate(aggregate), Members::Searched(ways)) = (nested.kind, members) else { return None };
        let ([(steps, contribution)], [given], false) =
            (&ways[..], &aggregate.alternatives[..], aggregate.is_grouped())
        else {
            return None;
        };
        let [Step::Probe(probe), tests @ ..] = &steps[..] else { return None };
        let is_plain = (!probe.tracked || (!probe.remembers && self.leaves_in_order(probe.row - self.first_table)))
            && probe.keys.iter().all(|key| key.exact);
        if !is_plain || !given.inputs.iter().all(|input| Reads::of(input).is_within(&nested.inside)) {
            return None;
        }
        let (mut limits, mut excluded) = (Vec::new(), Vec::new());
        for test in tests {
            match exclusion(probe.row, test) {
                Some(serial) => excluded.push(serial),
                None => limits.push(limit_on(probe.row, test)?),
            }
        }
        self.plan.caches += 1;
        let (probe, contribution) = ((**probe).clone(), contribution.clone());
        Some(Slide { id: self.plan.caches, probe, limits, excluded, contribution })
    }

    /// Whether its rows only ever leave by growing old, or by being pushed out by any newer one.
    pub(super) fn leaves_in_order(&self, slot: Slot) -> bool {
        let outline = self.outline;
        let is_for_all = |window: &Window| match window {
            Window::Time(_) => true,
            Window::Length { by, .. } => by.is_empty(),
            Window::Tumbling { .. } => false,
        };
        let leaves_early = outline.changes(slot) || outline.effect(slot).deleted || outline.expires(slot).is_some();
        outline.setting.mode == Mode::Stream && !leaves_early && outline.windows(slot).all(is_for_all)
    }
}

fn exclusion(row: TableId, test: &Step) -> Option<Code> {
    let Step::Test(Code::Not(same)) = test else { return None };
    let Code::Compare(Comparison::Equal, _, sides) = &**same else { return None };
    let is_serial = |code: &Code| matches!(code, Code::Read(own, word) if *own == row && word.at == SERIAL);
    let [one, other] = &**sides;
    [(one, other), (other, one)].into_iter().find(|it| is_serial(it.0) && is_outside(row, it.1)).map(|it| it.1.clone())
}

fn limit_on(row: TableId, test: &Step) -> Option<(Code, i128, i128)> {
    let Step::Test(Code::Within { times, min, max }) = test else { return None };
    let is_entry =
        |code: &Code| matches!(code, Code::Read(own, word) if *own == row && *word == Word::never_null(TIME));
    match &**times {
        [later, earlier] if is_entry(later) && is_outside(row, earlier) => Some((earlier.clone(), *min, *max)),
        [later, earlier] if is_entry(earlier) && is_outside(row, later) => {
            Some((later.clone(), max.saturating_neg(), min.saturating_neg()))
        }
        _ => None,
    }
}

fn is_outside(row: TableId, time: &Code) -> bool {
    match time {
        Code::Read(other, _) => *other != row,
        Code::ToDate(number, ..) => is_outside(row, number),
        Code::Constant(_) | Code::Local(_) => true,
        _ => false,
    }
}
