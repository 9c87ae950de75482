//! Waiting: an order with no acknowledgement in the next 30 s.
//!
//! `order@0 ........ deadline@30 closes => judged, and a match at 30`
//!
//! No event announces that nothing happened, so a set of rows that meets an undecided condition leaves a tick. When that
//! instant closes, the block is judged again for those rows. Where every row waits equally long, its memory is the queue.

use super::Words;
use super::clock::Alarm;
use super::engine::Engine;
use super::persist::persist;
use super::scope::Due;
use super::ticks::Ticks;
use crate::plan::layout::{LEFT, PRESENT, STEP, TIME};
use crate::plan::{Block, BlockId, MemoryId, Plan, Wait};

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
    #[inline(always)]
    pub fn meet_deadlines(&mut self, plan: &Plan, id: BlockId) {
        self.deadlines[id].ticks.alarm = None;
        if self.deadlines[id].ticks.next_time().is_some() {
            self.judge_ticks(plan, id);
        }
        if let Some((memory, lag)) = plan.lag_of(id) {
            self.deadlines[id].closed = self.clock.now;
            self.judge_lagging(plan, id, memory, lag);
        }
        self.update_tallies(plan);
    }

    /// Judges the rows that entered one lag ago.
    #[inline(always)]
    fn judge_lagging(&mut self, plan: &Plan, id: BlockId, memory: MemoryId, lag: i64) {
        loop {
            let ring = &mut self.scope.rings[memory];
            let position = ring.judged.max(ring.tail);
            if position == ring.written {
                return;
            }
            ring.bind(position);
            let due = (ring.read(TIME) as i64).saturating_add(lag);
            if due > self.clock.now {
                return self.set_deadline_alarm(id, due);
            }
            ring.judged = position + 1;
            if due == self.clock.now && (!plan.memories[memory].layout.tracked || ring.read(LEFT) == PRESENT) {
                self.follow(plan, id, &plan.blocks[id].resume, 1);
            }
        }
    }

    /// The steps of the rows whose lag is not over, with their deadlines.
    fn lagging(&self, plan: &Plan, block: BlockId) -> impl Iterator<Item = (i64, u64)> {
        plan.lag_of(block).into_iter().flat_map(|(memory, lag)| {
            let (ring, clock) = (&self.scope.rings[memory], &self.clock);
            let judged = clock.decided.min(clock.now.saturating_sub(i64::from(!clock.closed)));
            let row =
                move |position| ((ring.word(position, TIME) as i64).saturating_add(lag), ring.word(position, STEP));
            (ring.after(judged.saturating_sub(lag))..ring.head).map(row)
        })
    }

    pub fn set_deadline_alarms(&mut self, plan: &Plan, block: BlockId) {
        let times = [self.deadlines[block].ticks.next_time(), self.lagging(plan, block).next().map(|(due, _)| due)];
        times.into_iter().flatten().for_each(|time| self.set_deadline_alarm(block, time));
    }

    #[inline(never)]
    fn judge_ticks(&mut self, plan: &Plan, id: BlockId) {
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
    }

    /// Binds the rows that entered at these steps, unless one has gone.
    #[inline]
    pub fn bind_present(&mut self, plan: &Plan, block: &Block, steps: &[u64]) -> bool {
        block.rows.iter().zip(steps).all(|(&memory, &step)| {
            let ring = &mut self.scope.rings[memory];
            let Some(position) = ring.find(step, ring.judged) else { return false };
            if plan.memories[memory].lag.is_none() {
                ring.judged = position + 1;
            }
            ring.bind(position);
            !plan.memories[memory].layout.tracked || ring.read(LEFT) == PRESENT
        })
    }

    /// Runs the steps that list what waits for a deadline.
    pub fn follow_pending(&mut self, plan: &Plan) {
        for branch in plan.branches.iter().filter(|branch| !branch.deadlines.is_empty()) {
            let mut waiting = self.deadlines[branch.block].ticks.waiting();
            waiting.extend(self.lagging(plan, branch.block).map(|(_, step)| Words::from(&[step][..])));
            for rows in waiting {
                if self.bind_present(plan, &plan.blocks[branch.block], &rows) {
                    self.follow(plan, branch.block, &branch.pending, 0);
                }
            }
        }
    }
}
