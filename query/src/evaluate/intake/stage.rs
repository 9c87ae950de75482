//! Sending a slice of a batch to the memories that want its rows.

use std::ops::Range;

use whilst_storage::model::Batch;

use super::copy::Copier;
use super::select::Selector;
use crate::evaluate::engine::Engine;
use crate::plan::Plan;

/// A row of the batch on its way to one memory.
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub row: u32,
    pub memory: u32,
    pub time: i64,
}

#[derive(Debug, Default)]
pub struct Stage {
    /// In the order in which they enter.
    pub entries: Vec<Entry>,
    /// How many rows those were picked from.
    pub offered: usize,
    pub copier: Copier,
    selector: Selector,
    rows: Vec<u32>,
    hands: Vec<Vec<u32>>,
    unsorted: Vec<Entry>,
}

impl Stage {
    pub fn next_batch(&mut self) {
        self.selector.next_batch();
        self.copier.forget_handles();
    }

    pub fn fill(&mut self, plan: &Plan, source: usize, batch: &Batch, slice: Range<usize>, engine: &mut Engine) {
        let (def, routes) = (&plan.sources[source].def, &plan.routes[source]);
        self.entries.clear();
        self.offered = slice.len();
        if !def.is_event() {
            // A fact goes to every memory, since it may replace one there.
            let last = plan.query.map_or(i64::MAX, |query| query.as_of);
            return batch.start.for_each(slice, |row, time| {
                self.entries.extend((time <= last).then_some(Entry { row: row as u32, memory: 0, time }));
            });
        }
        let (mut rows, mut hands) = (std::mem::take(&mut self.rows), std::mem::take(&mut self.hands));
        let mut offer = |stage: &mut Stage, route: usize, rows: &mut Vec<u32>| {
            let id = routes.memories[route];
            stage.selector.keep(batch, &plan.memories[id].filter, rows);
            if rows.is_empty() {
                return;
            }
            stage.copier.read_times(def, batch, rows);
            if routes.written_ahead {
                stage.copier.write_ahead(plan, id, batch, rows, engine);
            }
            let entry = |(&row, &time): (&u32, &u64)| Entry { row, memory: id as u32, time: time as i64 };
            stage.entries.extend(rows.iter().zip(&stage.copier.times).map(entry));
            rows.clear();
        };
        for &route in &routes.direct {
            rows.extend(slice.start as u32..slice.end as u32);
            offer(self, route, &mut rows);
        }
        for (id, index) in routes.indexes.iter().enumerate() {
            hands.resize(hands.len().max(index.askers.len()), Vec::new());
            rows.extend(slice.start as u32..slice.end as u32);
            self.selector.deal(batch, (index, id), &mut rows, &mut hands);
            for (hand, askers) in hands.iter_mut().zip(&index.askers).filter(|(hand, _)| !hand.is_empty()) {
                for &route in askers {
                    rows.extend_from_slice(hand);
                    offer(self, route, &mut rows);
                }
                hand.clear();
            }
        }
        (self.rows, self.hands) = (rows, hands);
        if !routes.indexes.is_empty() || self.entries.len() < slice.len() / 16 {
            self.entries.sort_unstable_by_key(|entry| (entry.row, plan.memories[entry.memory as usize].turn));
        } else if routes.direct.len() > 1 && self.entries.len() == routes.direct.len() * slice.len() {
            self.interleave(routes.direct.len());
        } else if routes.direct.len() > 1 {
            self.sort_by_counting(slice);
        }
    }

    /// Each of so many routes, in order, has taken every row.
    fn interleave(&mut self, routes: usize) {
        self.unsorted.clone_from(&self.entries);
        for (route, taken) in self.unsorted.chunks_exact(self.offered).enumerate() {
            self.entries.chunks_exact_mut(routes).zip(taken).for_each(|(row, entry)| row[route] = *entry);
        }
    }

    /// The entries are already in order of their routes.
    fn sort_by_counting(&mut self, slice: Range<usize>) {
        let (starts, place) = (&mut self.rows, |entry: &Entry| entry.row as usize - slice.start);
        starts.resize(slice.len(), 0);
        self.entries.iter().for_each(|entry| starts[place(entry)] += 1);
        starts.iter_mut().fold(0, |total, start| total + std::mem::replace(start, total));
        self.unsorted.clone_from(&self.entries);
        for entry in &self.unsorted {
            self.entries[starts[place(entry)] as usize] = *entry;
            starts[place(entry)] += 1;
        }
        starts.clear();
    }
}
