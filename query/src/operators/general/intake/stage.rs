//! Listing the rows of a slice in the order in which they enter their tables.

use crate::operators::common::Copier;
use crate::operators::contract::{Pick, Slice};
use crate::operators::general::matcher::{Matcher, Parts};
use crate::operators::general::membership;
use crate::plan::GroupPlan;

/// A row of the batch on its way to one table.
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub row: u32,
    pub table: u32,
    pub time: i64,
}

#[derive(Debug, Default)]
pub struct Stage {
    entries: Vec<Entry>,
    copier: Copier,
    unsorted: Vec<Entry>,
    starts: Vec<u32>,
}

impl Stage {
    #[inline(always)]
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn forget_handles(&mut self) {
        self.copier.forget_handles();
    }

    pub fn fill(
        &mut self,
        plan: &GroupPlan,
        input: usize,
        slice: Slice<'_>,
        picks: &mut [Pick],
        matcher: &mut Matcher,
    ) {
        self.copier.begin(slice.number);
        self.entries.clear();
        for Pick { table, rows, .. } in &mut *picks {
            self.copier.read_times(&plan.inputs[input].def, slice.batch, rows);
            if plan.inputs[input].written_ahead {
                let needed = membership::needed(&plan.tables[*table], matcher);
                let Parts { scope, clock, deadlines, .. } = matcher.parts();
                self.copier.write_ahead(plan, (*table, needed), slice.batch, rows, scope);
                if let (Some((block, lag)), Some(&first)) = (plan.tables[*table].lag, self.copier.times().first()) {
                    deadlines[block].set_alarm((first as i64).saturating_add(lag), clock);
                }
            }
            let entry = |(&row, &time): (&u32, &u64)| Entry { row, table: *table as u32, time: time as i64 };
            self.entries.extend(rows.iter().zip(self.copier.times()).map(entry));
        }
        match (picks.len(), self.entries.len()) {
            (1, _) => {}
            (_, entries) if entries < slice.rows / 16 => self.entries.sort_by_key(|entry| entry.row),
            (tables, entries) if entries == tables * slice.rows => self.interleave(tables, slice.rows),
            _ => self.sort_by_counting(slice),
        }
    }

    /// Each of so many tables, in order, has taken every row.
    fn interleave(&mut self, tables: usize, rows: usize) {
        self.unsorted.clone_from(&self.entries);
        for (turn, taken) in self.unsorted.chunks_exact(rows).enumerate() {
            self.entries.chunks_exact_mut(tables).zip(taken).for_each(|(row, entry)| row[turn] = *entry);
        }
    }

    /// The entries are already in order of their tables.
    fn sort_by_counting(&mut self, slice: Slice<'_>) {
        let (starts, place) = (&mut self.starts, |entry: &Entry| entry.row as usize - slice.first);
        starts.resize(slice.rows, 0);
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
