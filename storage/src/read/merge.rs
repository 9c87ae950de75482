//! Merging sorted blocks that may overlap in time.
//!
//! A block is opened only when the merge reaches its first row. While one block has a long run of rows before any
//! other's next, the run is yielded in place. Otherwise a *round* picks a bound that has about a block's worth of rows
//! before it, and copies and sorts those. To pick it, each block offers a fence every few rows, and a heap pops the
//! fences in order. So a round costs in proportion to what it yields, and an open block costs only its views.
//!
//! Blocks do not overlap in sequence numbers, so a block's first one settles its rows' ties with other blocks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::filter::Filter;
use crate::Result;
use crate::block::{Block, ROWS, Summary, concat};
use crate::model::{Batch, Ints};

/// The rows between fences.
const STEP: usize = 16;
/// A run this long is worth a batch of its own.
const LONG_RUN: usize = 512;

/// An entry time, and the first sequence number of the row's block.
type Key = (i64, u64);

#[derive(Debug)]
pub(super) struct Merge {
    filter: Filter,
    /// Latest first.
    unopened: Vec<(Key, Block)>,
    open: Vec<Cursor>,
}

#[derive(Debug)]
struct Cursor {
    summary: Summary,
    batch: Batch,
    entries: Ints,
    next: usize,
    len: usize,
}

impl Cursor {
    fn key(&self, row: usize) -> Key {
        (self.entries.get(row), self.summary.seq.first)
    }

    /// The end of the rows whose keys are at most `limit`.
    fn end_at(&self, limit: Key) -> usize {
        self.entries.partition_point(|entry| (entry, self.summary.seq.first) <= limit).max(self.next)
    }

    fn take(&mut self, end: usize, filter: &Filter) -> Result<Batch> {
        let start = std::mem::replace(&mut self.next, end);
        filter.narrow(&self.summary, self.batch.slice(start..end))
    }
}

impl Merge {
    pub fn new(filter: Filter, blocks: Vec<Block>) -> Self {
        let first_key = |Block { summary, .. }: &Block| (summary.entry(filter.def.arrives).first, summary.seq.first);
        let mut unopened: Vec<_> = blocks.into_iter().map(|block| (first_key(&block), block)).collect();
        unopened.sort_unstable_by_key(|(key, _)| Reverse(*key));
        Merge { filter, unopened, open: Vec::new() }
    }

    pub fn unread(&self) -> impl Iterator<Item = (&Filter, &Block)> {
        self.unopened.iter().map(|(_, block)| (&self.filter, block))
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        loop {
            self.open.retain(|cursor| cursor.next < cursor.len);
            let mut least = self.open.iter().map(|cursor| cursor.key(cursor.next)).min();
            while let Some((_, block)) = self.unopened.pop_if(|(key, _)| least.is_none_or(|least| *key < least)) {
                least = self.begin(&block)?.map(|cursor| cursor.key(0)).into_iter().chain(least).min();
            }
            let Some(least) = least else { return Ok(None) };
            let batch = match self.run(least)? {
                Some(run) => run,
                None => self.round()?,
            };
            if !batch.is_empty() {
                return Ok(Some(batch));
            }
        }
    }

    fn begin(&mut self, block: &Block) -> Result<Option<&Cursor>> {
        let Some(batch) = self.filter.view(block)? else { return Ok(None) };
        let entries = batch.entry(self.filter.def.arrives).clone();
        self.open.push(Cursor { summary: block.summary, len: batch.len(), batch, entries, next: 0 });
        Ok(self.open.last())
    }

    /// The rows of the block whose next key is `least`, up to any other block's, if they are many or its last.
    fn run(&mut self, least: Key) -> Result<Option<Batch>> {
        let others = self.open.iter().map(|cursor| cursor.key(cursor.next)).filter(|&key| key != least);
        let limit = others.chain(self.unopened.last().map(|(key, _)| *key)).min();
        let alone = self.open.len() == 1;
        let Some(cursor) = self.open.iter_mut().find(|cursor| cursor.summary.seq.first == least.1) else {
            return Ok(None);
        };
        let end = limit.map_or(cursor.len, |limit| cursor.end_at(limit));
        (end - cursor.next >= LONG_RUN || alone && end == cursor.len)
            .then(|| cursor.take(end, &self.filter))
            .transpose()
    }

    fn round(&mut self) -> Result<Batch> {
        let fence = |cursor: &Cursor, index: usize, from: usize| {
            let end = (from + STEP).min(cursor.len);
            Reverse((cursor.key(end - 1), index, end))
        };
        let mut fences: BinaryHeap<_> = self.open.iter().zip(0..).map(|(open, i)| fence(open, i, open.next)).collect();
        let mut ends: Vec<usize> = self.open.iter().map(|cursor| cursor.next).collect();
        let (mut bound, mut rows, mut run) = ((i64::MIN, 0), 0, 0);
        while rows < ROWS.max(2 * STEP * self.open.len())
            && run < LONG_RUN
            && let Some(&Reverse((key, index, end))) = fences.peek()
        {
            if let Some((_, block)) = self.unopened.pop_if(|(first, _)| *first < key) {
                if let Some(cursor) = self.begin(&block)? {
                    fences.push(fence(cursor, ends.len(), 0));
                    ends.push(0);
                }
                continue;
            }
            fences.pop();
            if end < self.open[index].len {
                fences.push(fence(&self.open[index], index, end));
            }
            run = if key.1 == bound.1 { run + STEP } else { 0 };
            (bound, rows, ends[index]) = (key, rows + STEP, end);
        }
        self.gather(bound, &ends)
    }

    /// Sorts together the rows before each block's last popped fence, and those after it that come before the bound.
    fn gather(&mut self, bound: Key, fences: &[usize]) -> Result<Batch> {
        let mut pieces = Vec::new();
        for (cursor, &fence) in self.open.iter_mut().zip(fences) {
            let end = (fence..cursor.len).find(|&row| cursor.key(row) >= bound).unwrap_or(cursor.len);
            if end > cursor.next {
                pieces.push((cursor.summary.seq.first, cursor.take(end, &self.filter)?));
            }
        }
        pieces.sort_unstable_by_key(|(first, _)| *first);
        let all = concat(&self.filter.def, &pieces.into_iter().map(|(_, piece)| piece).collect::<Vec<Batch>>())?;
        Ok(match all.entry(self.filter.def.arrives).sorting() {
            Some(order) => all.take(&order),
            None => all,
        })
    }
}
