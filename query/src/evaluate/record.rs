//! Events and facts that come one at a time, and not in columns: entering, changing and deleting them.

use super::clock::Phase;
use super::engine::Engine;
use super::member::Origin;
use crate::cell::{Cell, as_key, record_item};
use crate::plan::layout::{FIRST_STEP, FIRST_TIME, LEFT, Layout, PRESENT, STEP, TIME};
use crate::plan::{MemoryId, Plan};

/// One row of the log whole, without an identity.
#[derive(Debug)]
pub struct Logged {
    pub record: Vec<Cell>,
    pub is_deletion: bool,
}

impl Engine {
    /// Enters a logged event, fact or deletion as a step of its own.
    pub fn enter_logged(&mut self, plan: &Plan, source: usize, Logged { record, is_deletion }: &Logged) {
        self.clock.next_step(Phase::Entering);
        if plan.sources[source].def.is_event() {
            self.enter_record(plan, source, record)
        } else if *is_deletion {
            self.delete_fact(plan, source, record)
        } else {
            self.put_fact(plan, source, record)
        }
        self.cause.revises = false;
    }

    pub fn enter_record(&mut self, plan: &Plan, source: usize, record: &[Cell]) {
        for &id in &plan.routes[source].memories {
            if self.draft(plan, id, self.newcomer(), record) {
                self.link_draft(plan, id);
                self.enter(plan, id);
            }
        }
    }

    /// Writes a row at a memory's head and binds it. Gives whether it passes the pattern's own constraints.
    fn draft(&mut self, plan: &Plan, id: MemoryId, origin: Origin, record: &[Cell]) -> bool {
        let memory = &plan.memories[id];
        let needed = self.needed(memory);
        let ring = &mut self.scope.rings[id];
        ring.reserve(&memory.layout, needed, 1);
        ring.bind(ring.head);
        let row = ring.row_mut(ring.head);
        write_columns(&memory.layout, record, row);
        (row[TIME], row[STEP]) = (self.clock.now as u64, self.clock.step);
        if memory.layout.tracked {
            row[LEFT] = PRESENT;
        }
        if memory.layout.versioned {
            (row[FIRST_STEP], row[FIRST_TIME]) = (origin.identity, origin.time as u64);
        }
        memory.row_filter.as_ref().is_none_or(|filter| self.scope.holds(filter))
    }

    /// After this it must be committed.
    fn link_draft(&mut self, plan: &Plan, id: MemoryId) {
        let (memory, head) = (&plan.memories[id], self.scope.rings[id].head);
        self.scope.rings[id].bind(head);
        self.scope.set_last_use(memory, id, head);
        self.scope.rings[id].link(&memory.layout, head + 1);
    }

    /// An action's `modify` or `update`.
    pub fn update(&mut self, plan: &Plan, source: usize, origin: Origin, record: &[Cell]) {
        let stays = match plan.sources[source].def.is_event() {
            true => !self.deleted.contains(&origin.identity),
            false => self.rekey_fact(plan, source, origin, record),
        };
        if stays {
            self.revise(plan, source, origin, record);
        }
    }

    /// Puts a new version of an event or fact in place of the old one.
    pub fn revise(&mut self, plan: &Plan, source: usize, origin: Origin, record: &[Cell]) {
        self.cause.revises = true;
        for &id in &plan.routes[source].memories {
            self.revise_in(plan, id, origin, record);
        }
    }

    fn revise_in(&mut self, plan: &Plan, id: MemoryId, origin: Origin, record: &[Cell]) {
        let memory = &plan.memories[id];
        let passes = self.draft(plan, id, origin, record);
        let ring = &mut self.scope.rings[id];
        let Some(position) = ring.locate(&memory.layout, origin.identity) else {
            let batches = plan.rules[memory.rule].batch.as_ref().filter(|_| memory.batched);
            let mark = batches.map_or(Some(PRESENT), |batches| self.mark_in_batch(batches, origin));
            if let Some(mark) = mark.filter(|_| passes && self.rejoin_windows(memory, id, origin)) {
                self.link_draft(plan, id);
                self.commit(plan, id, mark);
            }
            return;
        };
        let (old, new) = (ring.row(position), ring.current());
        if passes
            && memory
                .read
                .iter()
                .all(|&(word, is_double)| as_key(word.read(old), is_double) == as_key(word.read(new), is_double))
        {
            // Its matches carry on, and show the new values when they fire.
            return write_columns(&memory.layout, record, ring.row_mut(position));
        }
        let mark = old[LEFT];
        self.leave(plan, id, position);
        if passes {
            self.link_draft(plan, id);
            self.commit(plan, id, mark);
        }
    }

    pub fn delete(&mut self, plan: &Plan, source: usize, identity: u64) {
        self.cause.revises = !plan.sources[source].def.is_event();
        if self.cause.revises {
            self.facts[source].remove(identity);
        } else {
            self.deleted.insert(identity);
        }
        plan.routes[source].memories.iter().for_each(|&id| self.remove(plan, id, identity));
    }
}

fn write_columns(layout: &Layout, record: &[Cell], row: &mut [u64]) {
    layout.columns.iter().for_each(|(part, word)| word.write(row, record[record_item(*part)]));
}
