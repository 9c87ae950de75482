//! Answering a query once all its rows are in.

use super::engine::Engine;
use crate::operators::firing::Occasion;
use crate::plan::layout::{LEFT, PRESENT};
use crate::plan::{GroupPlan, Step};
use crate::state::RowNumber;

/// How far the answer has got.
#[derive(Debug, Default)]
pub struct Answer {
    branch: usize,
    /// The next row of the first pattern.
    row: RowNumber,
    pieces: u64,
}

impl Answer {
    pub fn begin(plan: &GroupPlan, engine: &mut Engine) -> Answer {
        let scope = engine.matcher_mut().parts().scope;
        plan.tables.iter().enumerate().for_each(|(id, table)| scope.ring_mut(id).sort_indexes(&table.layout));
        Answer::default()
    }

    /// Gives the matches of one more row, so that they need not all be held at once. False if there are none left.
    pub fn go_on(&mut self, plan: &GroupPlan, engine: &mut Engine) -> bool {
        let (Some(branch), matcher) = (plan.branches.get(self.branch), engine.matcher_mut()) else { return false };
        match plan.blocks[branch.block].whole.as_deref().unwrap_or_default() {
            [Step::Probe(first), rest @ ..] if first.keys.is_empty() => {
                let ring = matcher.parts().scope.ring_mut(first.row);
                let number = self.row.max(ring.tail());
                if number == ring.head() {
                    (self.branch, self.row) = (self.branch + 1, 0);
                    return true;
                }
                self.row = number + 1;
                ring.bind(number);
                if !plan.tables[first.row].layout.tracked || ring.read(LEFT) == PRESENT {
                    matcher.follow(plan, branch.block, rest, 1);
                }
            }
            whole => {
                (self.branch, self.row) = (self.branch + 1, 0);
                matcher.follow(plan, branch.block, whole, 1);
            }
        }
        self.pieces += 1;
        engine.react(plan, || Occasion::Row(self.pieces));
        true
    }
}
