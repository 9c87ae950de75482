//! Answering a query once all its rows are in.

use super::engine::Engine;
use super::ring::Position;
use crate::plan::layout::{LEFT, PRESENT};
use crate::plan::{Plan, Step};

/// How far the answer has got.
#[derive(Debug, Default, Clone, Copy)]
pub struct Cursor {
    branch: usize,
    /// The next row of the first pattern.
    position: Position,
}

impl Engine {
    pub fn begin_answer(&mut self, plan: &Plan) -> Cursor {
        self.scope.rings.iter_mut().zip(&plan.memories).for_each(|(ring, memory)| ring.sort_indexes(&memory.layout));
        Cursor::default()
    }

    /// Gives the matches of one more row, so that they need not all be held at once. False if there are none left.
    pub fn answer(&mut self, plan: &Plan, cursor: &mut Cursor) -> bool {
        let Some(branch) = plan.branches.get(cursor.branch) else { return false };
        let next_branch = Cursor { branch: cursor.branch + 1, position: 0 };
        match plan.blocks[branch.block].whole.as_deref().unwrap_or_default() {
            [Step::Probe(first), rest @ ..] if first.keys.is_empty() => {
                let ring = &mut self.scope.rings[first.row];
                let position = cursor.position.max(ring.tail);
                if position == ring.head {
                    *cursor = next_branch;
                    return true;
                }
                cursor.position = position + 1;
                ring.bind(position);
                if !plan.memories[first.row].layout.tracked || ring.read(LEFT) == PRESENT {
                    self.follow(plan, branch.block, rest, 1);
                }
            }
            whole => {
                *cursor = next_branch;
                self.follow(plan, branch.block, whole, 1);
            }
        }
        self.react(plan);
        true
    }
}
