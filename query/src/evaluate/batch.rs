//! Jumping windows. A rule with one is looked at only when a batch ends, so its changes are put by until then.

use super::agenda::Changes;
use super::clock::Alarm;
use super::engine::Engine;
use super::member::Origin;
use super::persist::persist;
use crate::plan::layout::{LEFT, PRESENT, WAITING};
use crate::plan::{Batches, Plan};

#[derive(Debug, Default)]
pub struct Batching {
    pub changes: Changes,
    /// When the alarms are set for.
    end: Option<i64>,
    look: Option<i64>,
    /// The last end at which the batch had members.
    filled: Option<i64>,
}

persist!(Batching { changes, end, look, filled });

impl Engine {
    pub fn set_batch_alarms(&mut self, rule: usize) {
        let Batching { end, look, .. } = &mut self.batches[rule];
        for (set_for, alarm) in [(end, Alarm::BatchEnd(rule)), (look, Alarm::BatchLook(rule))] {
            set_for.take().into_iter().for_each(|time| self.clock.set(set_for, time, alarm));
        }
    }

    /// Makes sure that the present batch ends.
    #[inline(never)]
    pub fn await_batch(&mut self, plan: &Plan, rule: usize) {
        if let (Some(batches), end @ None) = (&plan.rules[rule].batch, &mut self.batches[rule].end) {
            self.clock.set(end, batches.multiples().after(self.clock.now), Alarm::BatchEnd(rule));
        }
    }

    /// Makes sure that the rule is looked at when it next can be.
    pub fn await_look(&mut self, batches: &Batches, rule: usize) {
        if let look @ None = &mut self.batches[rule].look {
            let passed = self.clock.closed || self.clock.is_first();
            self.clock.set(
                look,
                batches.multiples().after(self.clock.now - i64::from(!passed)),
                Alarm::BatchLook(rule),
            );
        }
    }

    /// The mark of an event that comes back, unless its batch is past.
    pub fn mark_in_batch(&self, batches: &Batches, origin: Origin) -> Option<u64> {
        let end = batches.multiples().after(origin.time);
        (end > self.clock.now)
            .then_some(WAITING)
            .or((batches.multiples().after(end) > self.clock.now).then_some(PRESENT))
    }

    #[inline(never)]
    pub fn end_batch(&mut self, plan: &Plan, rule: usize) {
        let Some(batches) = &plan.rules[rule].batch else { return };
        self.batches[rule].end = None;
        self.together(plan, |engine| engine.replace_members(plan, batches, rule));
    }

    /// The members leave, and the rows that waited take their place.
    fn replace_members(&mut self, plan: &Plan, batches: &Batches, rule: usize) {
        for mark in [PRESENT, WAITING] {
            for &id in &batches.memories {
                for position in self.scope.rings[id].tail..self.scope.rings[id].head {
                    match self.scope.rings[id].row(position)[LEFT] {
                        left if left != mark => {}
                        PRESENT => self.leave(plan, id, position),
                        _ => {
                            self.reveal(plan, id, position);
                            self.batches[rule].filled = Some(self.clock.now);
                            self.await_batch(plan, rule);
                        }
                    }
                }
            }
        }
    }

    #[inline(never)]
    pub fn look_at_batch(&mut self, plan: &Plan, rule: usize) {
        let batching = &mut self.batches[rule];
        batching.look = None;
        if self.clock.now <= self.clock.horizon || batching.filled == Some(self.clock.now) {
            std::mem::take(&mut batching.changes).into_values().for_each(|change| self.look_at(plan, change));
        }
    }
}
