//! Running the steps of a trigger: probes and tests, down to the matches that they lead to.

use super::engine::Engine;
use super::view::View;
use crate::plan::{Aggregate, BlockId, Code, Contribution, Outlet, Plan, Step};
use crate::program::LocalId;

/// One run through a block's steps. Whatever changes the view or the waits puts them back.
#[derive(Debug, Default, Clone, Copy)]
pub struct Pass {
    pub block: BlockId,
    /// -1 for the matches just before a change, 1 for those just after it, and 0 for those that are pending.
    pub sign: i64,
    pub view: View,
    /// The bits of the waits that were passed over undecided.
    pub undecided: u64,
}

/// What to do at the end of the steps.
#[derive(Debug, Clone, Copy)]
pub enum Goal<'p> {
    Match,
    Witness,
    Member(&'p Aggregate, &'p Contribution),
}

impl Engine {
    /// Reports each match that the steps lead to, with a sign.
    #[inline(always)]
    pub fn follow(&mut self, plan: &Plan, block: BlockId, steps: &[Step], sign: i64) {
        (self.pass.block, self.pass.sign) = (block, sign);
        self.search(plan, steps, Goal::Match);
    }

    /// True if the search should go no further.
    #[inline(always)]
    pub fn search(&mut self, plan: &Plan, steps: &[Step], goal: Goal<'_>) -> bool {
        match steps {
            [] => matches!(goal, Goal::Witness) || self.arrive(plan, goal),
            [Step::Probe(probe), rest @ ..] => self.probe(plan, probe, rest, goal),
            [Step::Condition(condition), rest @ ..] => match condition.totals {
                Some(totals) => self.read_totals(plan, condition, totals, rest, goal),
                None => self.judge(plan, condition, rest, goal),
            },
            _ => self.test(plan, steps, goal),
        }
    }

    #[inline(never)]
    fn test(&mut self, plan: &Plan, mut steps: &[Step], goal: Goal<'_>) -> bool {
        loop {
            steps = match steps {
                [Step::Test(test), rest @ ..] if self.scope.holds(test) => rest,
                [Step::Test(_), ..] => return false,
                [Step::Each { item, position, list }, rest @ ..] => {
                    return self.each(plan, (*item, *position), list, rest, goal);
                }
                [Step::Unless(waits), _, rest @ ..] if waits & self.pass.undecided != 0 => rest,
                [Step::Unless(_), rest @ ..] => rest,
                _ => return self.search(plan, steps, goal),
            };
        }
    }

    #[inline(never)]
    fn arrive(&mut self, plan: &Plan, goal: Goal<'_>) -> bool {
        match (goal, &plan.blocks[self.pass.block].outlet) {
            (Goal::Member(aggregate, contribution), _) => self.gather(aggregate, contribution),
            (_, Outlet::Tally(tally, contribution)) => self.contribute(*tally, contribution),
            (_, Outlet::Branch(branch)) if self.pass.sign == 0 => self.note_pending(plan, *branch),
            (_, Outlet::Branch(branch)) => return self.note_match(plan, *branch),
        }
        false
    }

    #[inline(never)]
    fn each(
        &mut self,
        plan: &Plan,
        (item, position): (LocalId, LocalId),
        list: &Code,
        rest: &[Step],
        goal: Goal<'_>,
    ) -> bool {
        let Some(list) = self.scope.cell(list) else { return false };
        (0..self.scope.heap.items(list).len()).any(|place| {
            self.scope.locals[item] = self.scope.heap.items(list)[place];
            self.scope.locals[position] = Some(place as u64);
            self.scope.locals[item].is_some() && self.search(plan, rest, goal)
        })
    }
}
