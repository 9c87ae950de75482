//! A row entering a memory and leaving it, and the matches on which that bears.

use super::engine::Engine;
use super::ring::{Needed, Position};
use crate::plan::layout::{LEFT, LEFT_TIME, NEVER, PRESENT, STEP, TIME, WAITING};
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
    pub fn needed(&self, memory: &Memory) -> Needed {
        let (clock, forget) = (&self.clock, &memory.forget);
        // What is pending at the horizon is listed after the clock has moved on.
        let now = clock.now.max(clock.passed).min(clock.horizon);
        let warm = forget.after_origin.is_none_or(|length| now > clock.origin.saturating_add(length));
        let from =
            forget.until.filter(|_| warm).map_or((TIME, i64::MIN), |(at, nanos)| (at, now.saturating_sub(nanos)));
        let left_after = match &forget.remembered_for {
            _ if !memory.layout.tracked => 0,
            Some(prefix) => prefix
                .iter()
                .map(|&other| self.scope.rings[other].oldest_step().unwrap_or(PRESENT - 1))
                .fold(NEVER, u64::max),
            None if forget.lingers => clock.opened_at,
            None => PRESENT - 1,
        };
        Needed { from, left_after }
    }

    /// Enters the row at a memory's head, a new event or fact that has passed the pattern's own constraints.
    #[inline(always)]
    pub fn enter(&mut self, plan: &Plan, id: MemoryId) {
        let memory = &plan.memories[id];
        if !memory.simple {
            return self.enter_windows(plan, id);
        }
        if let Some(count) = memory.last_rows {
            self.push_out(plan, memory, id, count);
        }
        if let Some(length) = memory.time_window {
            self.await_departure(id, length);
        }
        let ring = &mut self.scope.rings[id];
        ring.bind(ring.head);
        ring.set(ring.head, STEP, self.clock.step);
        let Some(trigger) = memory.trigger.as_ref().filter(|trigger| trigger.on_enter) else { return ring.head += 1 };
        let can_match = self.can_match(trigger);
        self.scope.rings[id].head += 1;
        if can_match {
            self.follow_arrival(plan, memory, trigger, id);
        }
    }

    #[inline(never)]
    fn enter_windows(&mut self, plan: &Plan, id: MemoryId) {
        let (memory, ring) = (&plan.memories[id], &mut self.scope.rings[id]);
        ring.bind(ring.head);
        ring.set(ring.head, STEP, self.clock.step);
        let mark = if memory.layout.tracked { self.join_windows(plan, id) } else { PRESENT };
        self.commit(plan, id, mark);
    }

    #[inline(always)]
    fn can_match(&self, trigger: &Trigger) -> bool {
        trigger.only_with.is_none_or(|other| self.scope.rings[other].has_row_of(self.clock.now))
    }

    /// Moves the head past its row, which is bound. The mark says whether that is a member.
    pub fn commit(&mut self, plan: &Plan, id: MemoryId, mark: u64) {
        let memory = &plan.memories[id];
        if memory.batched {
            self.await_batch(plan, memory.rule);
        }
        if mark != PRESENT {
            let ring = &mut self.scope.rings[id];
            ring.set(ring.head, LEFT, mark);
        }
        let trigger =
            memory.trigger.as_ref().filter(|trigger| trigger.on_enter && mark == PRESENT && self.can_match(trigger));
        self.follow_entry(plan, id, trigger, |engine| engine.scope.rings[id].head += 1);
    }

    /// Makes a member of a row whose batch has ended.
    pub fn reveal(&mut self, plan: &Plan, id: MemoryId, position: Position) {
        self.scope.rings[id].bind(position);
        let trigger = plan.memories[id].trigger.as_ref().filter(|trigger| trigger.on_enter);
        self.follow_entry(plan, id, trigger, |engine| engine.scope.rings[id].row_mut(position)[LEFT] = PRESENT);
    }

    #[inline(always)]
    fn follow_entry(&mut self, plan: &Plan, id: MemoryId, trigger: Option<&Trigger>, enter: impl FnOnce(&mut Engine)) {
        if let Some(trigger) = trigger.filter(|trigger| !trigger.plain) {
            self.follow(plan, trigger.block, &trigger.steps, -1);
        }
        enter(self);
        if let Some(trigger) = trigger {
            self.follow_arrival(plan, &plan.memories[id], trigger, id);
        }
    }

    #[inline(always)]
    fn follow_arrival(&mut self, plan: &Plan, memory: &Memory, trigger: &Trigger, id: MemoryId) {
        if trigger.counts {
            self.count_row(plan, memory, trigger, id, 1);
        } else {
            self.follow(plan, trigger.block, &trigger.steps, 1);
            self.update_tallies(plan);
        }
    }

    /// Takes an event or fact out of a memory, if it is there.
    #[inline(always)]
    pub fn remove(&mut self, plan: &Plan, id: MemoryId, identity: u64) {
        if let Some(position) = self.scope.rings[id].locate(&plan.memories[id].layout, identity) {
            self.leave(plan, id, position);
        }
    }

    #[inline(never)]
    pub fn leave(&mut self, plan: &Plan, id: MemoryId, position: Position) {
        let (memory, ring) = (&plan.memories[id], &mut self.scope.rings[id]);
        ring.bind(position);
        if memory.batched && ring.read(LEFT) == WAITING {
            return ring.set(position, LEFT, NEVER);
        }
        match memory.trigger.as_ref().filter(|trigger| trigger.on_leave) {
            Some(trigger) if trigger.counts => {
                self.mark_as_left(memory, id, position);
                self.count_row(plan, memory, trigger, id, -1);
            }
            Some(trigger) if !trigger.plain || self.minds_breaks(plan, trigger.block) => {
                self.follow_departure(plan, trigger, id, position)
            }
            _ => self.mark_as_left(memory, id, position),
        }
    }

    #[inline(never)]
    fn follow_departure(&mut self, plan: &Plan, trigger: &Trigger, id: MemoryId, position: Position) {
        self.follow(plan, trigger.block, &trigger.steps, -1);
        self.mark_as_left(&plan.memories[id], id, position);
        if !trigger.plain {
            self.follow(plan, trigger.block, &trigger.steps, 1);
        }
        self.update_tallies(plan);
    }

    /// The row stays bound, and its words stay as they are until another is written.
    #[inline(always)]
    fn mark_as_left(&mut self, memory: &Memory, id: MemoryId, position: Position) {
        let ring = &mut self.scope.rings[id];
        ring.current_mut()[LEFT..=LEFT_TIME].copy_from_slice(&[self.clock.step, self.clock.now as u64]);
        ring.tail +=
            u64::from(position == ring.tail && memory.forget.remembered_for.is_none() && !memory.forget.lingers);
    }

    /// Whether it matters that a match ends which can never begin again.
    #[inline]
    pub fn minds_breaks(&self, plan: &Plan, block: BlockId) -> bool {
        plan.blocks[block].exact || self.agenda.is_busy()
    }
}
