//! The rows of one source that wait for the clock.

use std::collections::BTreeMap;
use std::sync::Arc;

use whilst_query::Position;
use whilst_storage::model::{Arrives, Batch, Column, ColumnData, TypeDef};

use crate::{Error, Result};

/// A short run costs far more than its rows, and keeps alive the whole block that it was cut from. So of every so many
/// that are added, those that still wait are copied into one.
const SHORT_RUN: usize = 4096;
const SHORT_RUNS_HELD: usize = 128;

/// Stored rows in order, read as they are needed.
pub(crate) type Backlog = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// Sorted runs of rows. Rows that come in order are neither sorted nor copied: runs are merged only where they overlap.
pub(super) struct Queue {
    def: Arc<TypeDef>,
    /// By their first rows.
    runs: BTreeMap<Position, Batch>,
    bytes: usize,
    /// The short runs that were added since the last were packed.
    short: Vec<Position>,
    /// Each with the last row that was taken from it.
    backlogs: Vec<(Backlog, Position)>,
}

impl Queue {
    pub fn new(def: Arc<TypeDef>) -> Self {
        Queue { def, runs: BTreeMap::new(), bytes: 0, short: Vec::new(), backlogs: Vec::new() }
    }

    pub fn add_backlog(&mut self, backlog: Backlog) {
        self.backlogs.push((backlog, Position::START));
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds rows that are in order of their sequence numbers.
    pub fn add(&mut self, batch: Batch) {
        let run = batch.entry(self.def.arrives).sorting().map(|order| batch.take(&order)).unwrap_or(batch);
        if (1..SHORT_RUN).contains(&run.len()) {
            self.short.push(Position::of_row(&run, self.def.arrives, 0));
        }
        self.insert(run);
        if self.short.len() >= SHORT_RUNS_HELD {
            let waiting: Vec<Batch> =
                std::mem::take(&mut self.short).into_iter().filter_map(|first| self.remove(first)).collect();
            match Batch::concat(&self.def, &waiting) {
                Ok(packed) => self.insert(in_entry_order(packed, self.def.arrives)),
                Err(_too_large) => waiting.into_iter().for_each(|run| self.insert(run)),
            }
        }
    }

    fn insert(&mut self, run: Batch) {
        if !run.is_empty() {
            self.bytes += bytes_of(&run);
            self.runs.insert(Position::of_row(&run, self.def.arrives, 0), run);
        }
    }

    fn remove(&mut self, first: Position) -> Option<Batch> {
        self.runs.remove(&first).inspect(|run| self.bytes -= bytes_of(run))
    }

    /// How far one step from `done` should go: to the end of the first run, and not past what a backlog has given.
    pub fn reach(&mut self, done: Position) -> Result<Option<Position>> {
        while let Some(behind) = self.backlogs.iter().position(|(_, loaded)| *loaded <= done) {
            match self.backlogs[behind].0.next().transpose()? {
                Some(run) if run.is_empty() => {}
                Some(run) => {
                    self.backlogs[behind].1 = self.last(&run);
                    self.insert(run);
                }
                None => drop(self.backlogs.swap_remove(behind)),
            }
        }
        let first_run = self.runs.values().next().map(|run| self.last(run));
        Ok(first_run.into_iter().chain(self.backlogs.iter().map(|(_, loaded)| *loaded)).min())
    }

    /// Takes the rows up to a position that is within [`Queue::reach`], in order.
    pub fn take(&mut self, to: Position) -> Result<Option<Batch>> {
        let mut taken = Vec::new();
        while let Some(&first) = self.runs.keys().next().filter(|&&first| first <= to)
            && let Some(run) = self.remove(first)
        {
            let rows = rows_up_to(&run, self.def.arrives, to);
            if rows == run.len() {
                taken.push(run);
            } else {
                taken.push(run.slice(0..rows));
                self.insert(run.slice(rows..run.len()));
            }
        }
        if taken.len() <= 1 {
            return Ok(taken.pop());
        }
        let too_large = |_| Error::event(format!("too much text of {} is waiting to be put in order", self.def.name));
        Ok(Some(in_entry_order(Batch::concat(&self.def, &taken).map_err(too_large)?, self.def.arrives)))
    }

    fn last(&self, run: &Batch) -> Position {
        Position::of_row(run, self.def.arrives, run.len() - 1)
    }
}

/// About how much memory some rows take, told without a look at each.
pub(super) fn bytes_of(rows: &Batch) -> usize {
    3 * size_of::<i64>() * rows.len() + rows.columns.iter().flatten().map(column_bytes).sum::<usize>()
}

fn column_bytes(column: &Column) -> usize {
    let rows = column.len();
    size_of::<i64>() * rows
        + match &column.data {
            ColumnData::String { dictionary, .. } => {
                dictionary.bytes.as_slice().len() / dictionary.len().max(1) * rows.min(dictionary.len())
            }
            ColumnData::List { offsets, items } => {
                let own = offsets.as_slice()[rows] - offsets.as_slice()[0];
                column_bytes(items) / items.len().max(1) * own as usize
            }
            _ => 0,
        }
}

fn rows_up_to(run: &Batch, arrives: Arrives, to: Position) -> usize {
    let entries = run.entry(arrives);
    let tied = entries.partition_point(|time| time < to.time)..entries.partition_point(|time| time <= to.time);
    tied.start + run.seq.slice(tied).partition_point(|seq| seq as u64 <= to.seq)
}

/// For sorted runs that have been joined.
fn in_entry_order(batch: Batch, arrives: Arrives) -> Batch {
    let (times, seqs) = (batch.entry(arrives).to_vec(), batch.seq.to_vec());
    if times.iter().zip(&seqs).is_sorted() {
        return batch;
    }
    let mut order: Vec<u32> = (0..batch.len() as u32).collect();
    // The stable sort finds the runs that are in order already.
    order.sort_by_key(|&row| (times[row as usize], seqs[row as usize]));
    batch.take(&order)
}
