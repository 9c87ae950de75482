//! Waiting: an order with no acknowledgement in the next 30 s.
//!
//! `order@0 ........ deadline@30 closes => judged, and a match at 30`
//!
//! No event announces that nothing happened, so a set of rows that meets an undecided condition leaves a tick. When that
//! instant closes, the block is judged again for those rows.

use super::clock::Alarm;
use super::engine::Engine;
use super::persist::persist;
use super::scope::Due;
use super::ticks::Ticks;
use crate::plan::layout::{LEFT, PRESENT, STEP, TIME};
use crate::plan::{Block, BlockId, Plan, Wait};

#[derive(Debug)]
pub struct Deadlines {
    pub ticks: Ticks,
    /// Inner blocks close first, so each has its own last closed instant.
    closed: i64,
}

persist!(Deadlines { ticks, closed });

impl Deadlines {
    pub fn new(block: &Block) -> Deadlines {
        Deadlines { ticks: Ticks::new(block.rows.len()), closed: i64::MIN }
    }
}

impl Engine {
    /// Whether no event that is yet to enter could change the verdict.
    #[inline]
    pub fn is_decided(&self, wait: &Wait, due: Due) -> bool {
        let now = self.clock.now;
        if due.time != now {
            return due.time < now && due.time <= self.clock.decided;
        }
        let is_new = |&memory: &usize| self.scope.rings[memory].read(TIME) as i64 == now;
        let closed = self.clock.closed || self.deadlines[self.pass.block].closed == now;
        now <= self.clock.decided && (closed || (!due.inclusive && wait.rows.iter().any(is_new)))
    }

    /// Leaves a tick for the rows that the block has bound.
    #[inline]
    pub fn wait_until(&mut self, plan: &Plan, time: i64) {
        if self.pass.sign <= 0 {
            return;
        }
        let (block, ticks) = (&plan.blocks[self.pass.block], &mut self.deadlines[self.pass.block].ticks);
        let rows = block.rows.iter().map(|&memory| self.scope.rings[memory].read(STEP));
        if block.monotone {
            ticks.push(time, rows)
        } else {
            ticks.push_once(time, rows)
        }
        self.set_deadline_alarm(self.pass.block, time);
    }

    #[inline]
    pub fn set_deadline_alarm(&mut self, block: BlockId, time: i64) {
        if time <= self.clock.decided {
            self.clock.set(&mut self.deadlines[block].ticks.alarm, time, Alarm::Deadline(block));
        }
    }

    /// Closes the present instant for one block.
    pub fn meet_deadlines(&mut self, plan: &Plan, id: BlockId) {
        let (block, mut rows) = (&plan.blocks[id], std::mem::take(&mut self.due));
        let count = self.deadlines[id].ticks.take_due(self.clock.now, &mut rows);
        let judge = |engine: &mut Engine, sign| {
            for tick in 0..count {
                if engine.bind_present(plan, block, &rows[tick * block.rows.len()..]) {
                    engine.follow(plan, id, &block.resume, sign);
                }
            }
        };
        if !block.monotone {
            judge(self, -1);
        }
        self.deadlines[id].closed = self.clock.now;
        judge(self, 1);
        rows.clear();
        self.due = rows;
        self.deadlines[id].ticks.next_time().into_iter().for_each(|time| self.set_deadline_alarm(id, time));
        self.update_tallies(plan);
    }

    /// Binds the rows that entered at these steps, unless one has gone.
    #[inline]
    pub fn bind_present(&mut self, plan: &Plan, block: &Block, steps: &[u64]) -> bool {
        block.rows.iter().zip(steps).all(|(&memory, &step)| {
            let ring = &mut self.scope.rings[memory];
            let Some(position) = ring.find(step, ring.last_found + 1) else { return false };
            ring.last_found = position;
            ring.bind(position);
            !plan.memories[memory].layout.tracked || ring.read(LEFT) == PRESENT
        })
    }

    /// Runs the steps that list what waits for a deadline.
    pub fn follow_pending(&mut self, plan: &Plan) {
        for branch in plan.branches.iter().filter(|branch| !branch.deadlines.is_empty()) {
            for rows in self.deadlines[branch.block].ticks.waiting() {
                if self.bind_present(plan, &plan.blocks[branch.block], &rows) {
                    self.follow(plan, branch.block, &branch.pending, 0);
                }
            }
        }
    }
}
