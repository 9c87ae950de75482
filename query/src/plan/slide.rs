//! Which aggregates can slide over a range of time, instead of reading all their members each time.

use super::code::{Code, TableId, Word};
use super::layout::TIME;
use super::planner::Planner;
use super::steps::{Members, Slide, Step};
use crate::analysis::{Nested, NestedKind};
use crate::program::Reads;

impl Planner<'_> {
    /// It needs one pattern whose rows never leave, tied to the outside only by keys and by limits on its entry time.
    pub(super) fn slide(&mut self, nested: &Nested<'_>, members: &Members) -> Option<Slide> {
        let (NestedKind::Aggregate(aggregate), Members::Searched(ways)) = (nested.kind, members) else { return None };
        let ([(steps, contribution)], [given], None) = (&ways[..], &aggregate.alternatives[..], aggregate.key) else {
            return None;
        };
        let [Step::Probe(probe), tests @ ..] = &steps[..] else { return None };
        let is_plain = !probe.tracked && probe.keys.iter().all(|key| key.exact);
        if !is_plain || !given.inputs.iter().all(|input| Reads::of(input).is_within(&nested.inside)) {
            return None;
        }
        let limits = tests.iter().map(|test| limit_on(probe.row, test)).collect::<Option<_>>()?;
        self.plan.slides += 1;
        Some(Slide { id: self.plan.slides, probe: (**probe).clone(), limits, contribution: contribution.clone() })
    }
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
