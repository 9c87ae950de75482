//! A row entering a memory and leaving it, and the matches on which that bears.

use super::engine::Engine;
use super::ring::{Needed, Position};
use crate::plan::layout::{FIRST_STEP, FIRST_TIME, LEFT, LEFT_TIME, NEVER, PRESENT, STEP, TIME, WAITING};
use crate::plan::{BlockId, Memory, MemoryId, Plan, Trigger};

/// Which event or fact a row is a version of, and when that first entered.
#[derive(Debug, Clone, Copy)]
pub struct Origin {
    pub identity: u64,
    pub time: i64,
}

impl Engine {
    /// What an event or fact that enters with the present step has.
    #[inline]
    pub fn newcomer(&self) -> Origin {
        Origin { identity: self.clock.step, time: self.clock.now }
    }

    #[inline]
    pub fn needed(&self, plan: &Plan, memory: &Memory) -> Needed {
        let (clock, forget) = (&self.clock, &memory.forget);
        // What is pending at the horizon is listed after the clock has moved on.
        let now = clock.now.min(clock.horizon);
        let warm = forget.after_origin.is_none_or(|length| now > clock.origin.saturating_add(length));
        let from =
            forget.until.filter(|_| warm).map_or((TIME, i64::MIN), |(at, nanos)| (at, now.saturating_sub(nanos)));
        let left_after = match &forget.remembered_for {
            _ if !memory.layout.tracked => 0,
            Some(prefix) => prefix
                .iter()
                .map(|&other| self.scope.rings[other].oldest_step().unwrap_or(PRESENT - 1))
                .fold(NEVER, u64::max),
            // A batch's firings run even if an earlier one deletes their rows.
            None if plan.rules[memory.rule].batch.is_some() => clock.opened_at,
            None => PRESENT - 1,
        };
        Needed { from, left_after }
    }

    /// Lets `fill` write a row at the head of a memory, and binds it. No probe sees it yet.
    #[inline]
    pub fn draft(&mut self, plan: &Plan, id: MemoryId, origin: Origin, fill: impl FnOnce(&mut [u64])) {
        let memory = &plan.memories[id];
        let needed = self.needed(plan, memory);
        let ring = &mut self.scope.rings[id];
        ring.forget(needed);
        if ring.is_full() {
            ring.rebuild(&memory.layout, needed);
        }
        ring.bind(ring.head);
        let row = ring.row_mut(ring.head);
        fill(row);
        (row[TIME], row[STEP]) = (self.clock.now as u64, self.clock.step);
        if memory.layout.tracked {
            row[LEFT] = PRESENT;
        }
        if memory.layout.versioned {
            (row[FIRST_STEP], row[FIRST_TIME]) = (origin.identity, origin.time as u64);
        }
    }

    /// Enters the draft of a new event or fact, which has passed the pattern's own constraints.
    #[inline]
    pub fn enter(&mut self, plan: &Plan, id: MemoryId) {
        let memory = &plan.memories[id];
        if memory.layout.tracked && !self.join_windows(plan, id) {
            return;
        }
        self.commit(plan, id, memory.batched);
    }

    /// Adds the draft to its memory: as a member, or to wait for the end of its batch.
    #[inline]
    pub fn commit(&mut self, plan: &Plan, id: MemoryId, waits: bool) {
        let (memory, head) = (&plan.memories[id], self.scope.rings[id].head);
        self.scope.rings[id].bind(head);
        if let Some((at, _)) = memory.forget.until.filter(|_| !memory.forget.computed.is_empty()) {
            self.scope.rings[id].row_mut(head)[at] = self.scope.due(&memory.forget.computed).time as u64;
        }
        if memory.batched {
            self.await_batch(plan, memory.rule);
        }
        if waits {
            self.scope.rings[id].row_mut(head)[LEFT] = WAITING;
        }
        let trigger = memory.trigger.as_ref().filter(|trigger| trigger.on_enter && !waits);
        self.follow_entry(plan, trigger, |engine| engine.scope.rings[id].commit(&memory.layout));
    }

    /// Makes a member of a row whose batch has ended.
    pub fn reveal(&mut self, plan: &Plan, id: MemoryId, position: Position) {
        self.scope.rings[id].bind(position);
        let trigger = plan.memories[id].trigger.as_ref().filter(|trigger| trigger.on_enter);
        self.follow_entry(plan, trigger, |engine| engine.scope.rings[id].row_mut(position)[LEFT] = PRESENT);
    }

    #[inline]
    fn follow_entry(&mut self, plan: &Plan, trigger: Option<&Trigger>, enter: impl FnOnce(&mut Engine)) {
        if let Some(trigger) = trigger.filter(|trigger| !trigger.plain) {
            self.follow(plan, trigger.block, &trigger.steps, -1);
        }
        enter(self);
        if let Some(trigger) = trigger {
            self.follow(plan, trigger.block, &trigger.steps, 1);
            self.update_tallies(plan);
        }
    }

    /// Takes an event or fact out of a memory, if it is there.
    #[inline]
    pub fn remove(&mut self, plan: &Plan, id: MemoryId, identity: u64) {
        if let Some(position) = self.scope.rings[id].locate(&plan.memories[id].layout, identity) {
            self.leave(plan, id, position);
        }
    }

    pub fn leave(&mut self, plan: &Plan, id: MemoryId, position: Position) {
        let ring = &mut self.scope.rings[id];
        ring.bind(position);
        if ring.current()[LEFT] == WAITING {
            return ring.row_mut(position)[LEFT] = NEVER;
        }
        let trigger = plan.memories[id].trigger.as_ref().filter(|trigger| trigger.on_leave);
        if let Some(trigger) = trigger.filter(|trigger| !trigger.plain || self.minds_breaks(plan, trigger.block)) {
            self.follow(plan, trigger.block, &trigger.steps, -1);
        }
        let row = self.scope.rings[id].row_mut(position);
        (row[LEFT], row[LEFT_TIME]) = (self.clock.step, self.clock.now as u64);
        if let Some(trigger) = trigger.filter(|trigger| !trigger.plain) {
            self.follow(plan, trigger.block, &trigger.steps, 1);
        }
        self.update_tallies(plan);
    }

    /// Whether it matters that a match ends which can never begin again.
    #[inline]
    pub fn minds_breaks(&self, plan: &Plan, block: BlockId) -> bool {
        plan.blocks[block].exact || self.agenda.is_busy()
    }
}
