//! Events and facts that come one at a time, and not in columns: entering, changing and deleting them.

use super::engine::Engine;
use super::member::Origin;
use crate::cell::{Cell, canonical, record_item};
use crate::plan::layout::{LEFT, WAITING};
use crate::plan::{MemoryId, Plan};

impl Engine {
    pub fn enter_record(&mut self, plan: &Plan, source: usize, record: &[Cell]) {
        for &id in &plan.routes[source].memories {
            if self.draft_record(plan, id, self.newcomer(), record) {
                self.enter(plan, id);
            }
        }
    }

    /// Whether it passes the pattern's own constraints.
    fn draft_record(&mut self, plan: &Plan, id: MemoryId, origin: Origin, record: &[Cell]) -> bool {
        let memory = &plan.memories[id];
        self.draft(plan, id, origin, |row| {
            memory.layout.columns.iter().for_each(|(part, word)| word.write(row, record[record_item(*part)]));
        });
        memory.row_filter.as_ref().is_none_or(|filter| self.scope.holds(filter))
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
        let passes = self.draft_record(plan, id, origin, record);
        let ring = &mut self.scope.rings[id];
        let Some(position) = ring.locate(&memory.layout, origin.identity) else {
            let batches = plan.rules[memory.rule].batch.as_ref().filter(|_| memory.batched);
            let waits = batches.map_or(Some(false), |batches| self.waits_for_batch(batches, origin));
            if let Some(waits) = waits.filter(|_| passes && self.rejoin_windows(memory, id, origin)) {
                self.commit(plan, id, waits);
            }
            return;
        };
        let (old, new) = (ring.row(position), ring.current());
        let as_key =
            |cell: Cell, is_double: bool| cell.map(|word| if is_double { canonical(word) } else { Some(word) });
        if passes
            && memory
                .read
                .iter()
                .all(|&(word, is_double)| as_key(word.read(old), is_double) == as_key(word.read(new), is_double))
        {
            // Its matches carry on, and show the new values when they fire.
            let row = ring.row_mut(position);
            return memory.layout.columns.iter().for_each(|(part, word)| word.write(row, record[record_item(*part)]));
        }
        let waits = old[LEFT] == WAITING;
        self.leave(plan, id, position);
        if passes {
            self.commit(plan, id, waits);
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
