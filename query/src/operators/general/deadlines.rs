//! The sets of rows that wait for a deadline, as an order does for its acknowledgement.

use super::clock::{Alarm, Clock};
use crate::checkpoint::saved;
use crate::plan::{BlockId, GroupPlan};
use crate::state::{Held, Inspector, TimeQueue};

/// Of one block.
#[derive(Debug)]
pub struct Deadlines {
    block: BlockId,
    queue: TimeQueue,
    alarm: Option<i64>,
    /// Inner blocks close first, so each has its own last closed instant.
    closed: i64,
}

impl Deadlines {
    pub fn new(plan: &GroupPlan, block: BlockId) -> Deadlines {
        Deadlines { block, queue: TimeQueue::new(plan.blocks[block].rows.len()), alarm: None, closed: i64::MIN }
    }

    #[inline]
    pub fn queue(&self) -> &TimeQueue {
        &self.queue
    }

    #[inline]
    pub fn has_closed(&self, instant: i64) -> bool {
        self.closed == instant
    }

    #[inline]
    pub fn close(&mut self, instant: i64) {
        self.closed = instant;
    }

    /// The rows are named by their serials.
    #[inline]
    pub fn wait(&mut self, plan: &GroupPlan, time: i64, rows: impl Iterator<Item = u64>, clock: &mut Clock) {
        if plan.blocks[self.block].monotone {
            self.queue.push(time, rows)
        } else {
            self.queue.push_once(time, rows)
        }
        self.set_alarm(time, clock);
    }

    #[inline]
    pub fn set_alarm(&mut self, time: i64, clock: &mut Clock) {
        if time <= clock.decided() {
            clock.set(&mut self.alarm, time, Alarm::Deadline(self.block));
        }
    }

    #[inline]
    pub fn clear_alarm(&mut self) {
        self.alarm = None;
    }

    /// Adds the rows whose deadline has come to a list, and gives how many sets those are.
    pub fn take_due(&mut self, rows: &mut Vec<u64>, clock: &mut Clock) -> usize {
        let count = self.queue.take_due(clock.now(), rows);
        self.queue.next_time().into_iter().for_each(|time| self.set_alarm(time, clock));
        count
    }

    pub fn save(&self) -> saved::Deadlines {
        saved::Deadlines { waiting: self.queue.entries(), closed: self.closed }
    }

    pub fn restore(&mut self, plan: &GroupPlan, saved: &saved::Deadlines, clock: &mut Clock) -> Option<()> {
        self.closed = saved.closed;
        for (time, rows) in &saved.waiting {
            (rows.len() == plan.blocks[self.block].rows.len())
                .then(|| self.wait(plan, *time, rows.iter().copied(), clock))?;
        }
        Some(())
    }
}

impl Held for Deadlines {
    fn show(&self, to: &mut impl Inspector) {
        self.queue.show(to);
    }
}
