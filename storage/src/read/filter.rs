//! Cutting a block down to what a scan asks for.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::Result;
use crate::block::{Block, Span, Summary, concat, conform};
use crate::model::{Batch, Ints, Packed, TypeDef};
use crate::text::Proposals;

/// Rows that are proposed as rarely as one in this many are read one by one.
const SPARSE: usize = 128;

/// Which rows and columns a scan yields.
#[derive(Debug)]
pub(super) struct Filter {
    pub def: Arc<TypeDef>,
    fields: Vec<usize>,
    pub entry: Span<i64>,
    pub end_from: i64,
    pub seq: Span<u64>,
    pub within: Vec<(usize, RangeInclusive<f64>)>,
    pub proposals: Proposals,
}

impl Filter {
    pub fn new(def: Arc<TypeDef>, fields: Vec<usize>, seq: RangeInclusive<u64>) -> Self {
        let (entry, seq) = (Span { first: i64::MIN, last: i64::MAX }, Span { first: *seq.start(), last: *seq.end() });
        Filter { def, fields, entry, end_from: i64::MIN, seq, within: Vec::new(), proposals: Proposals::default() }
    }

    pub fn may_pass(&self, block: &Summary) -> bool {
        block.entry(self.def.arrives).meets(self.entry) && block.end.last >= self.end_from && block.seq.meets(self.seq)
    }

    /// A view of the block's rows that enter in range, if there are any. They have yet to go through `narrow`.
    pub fn view(&self, block: &Block) -> Result<Option<Batch>> {
        let open = block.open()?;
        if !self.within.iter().all(|(field, range)| open.may_hold(&self.def, *field, range)) {
            return Ok(None);
        }
        let mut rows = block.all_rows();
        if !self.entry.holds(block.summary.entry(self.def.arrives)) {
            let entries = open.entries(self.def.arrives)?;
            rows.start = entries.partition_point(|entry| entry < self.entry.first);
            rows.end = entries.partition_point(|entry| entry <= self.entry.last);
        }
        let read = |rows| open.batch(&self.def, &self.fields, rows);
        let Some(few) = self.proposals.of(&block.summary).filter(|seqs| seqs.len() <= rows.len() / SPARSE) else {
            return (!rows.is_empty()).then(|| read(rows)).transpose();
        };
        let few = &few[..few.partition_point(|&seq| seq <= self.seq.last)];
        let picked = places(&open.seq()?, few).into_iter().filter(|row| rows.contains(row));
        let picked = picked.map(|row| conform(&self.def, read(row..row + 1)?)).collect::<Result<Vec<Batch>>>()?;
        (!picked.is_empty()).then(|| concat(&self.def, &picked)).transpose()
    }

    /// What passes of some rows from `view`. It is done a piece at a time, since it may have to copy them.
    pub fn narrow(&self, block: &Summary, rows: Batch) -> Result<Batch> {
        let proposed = self.proposals.of(block);
        if self.seq.holds(block.seq) && block.end.first >= self.end_from && proposed.is_none() {
            return conform(&self.def, rows);
        }
        let (ends, mut passed) = (rows.end.to_vec(), Vec::new());
        rows.seq.for_each(0..rows.len(), |row, seq| {
            let seq = seq as u64;
            let wanted = (self.seq.first..=self.seq.last).contains(&seq) && ends[row] >= self.end_from;
            if wanted && proposed.is_none_or(|proposed| proposed.binary_search(&seq).is_ok()) {
                passed.push(row as u32);
            }
        });
        let rows = match (passed.first(), passed.last()) {
            (Some(&first), Some(&last)) if (last - first) as usize + 1 == passed.len() => {
                rows.slice(first as usize..last as usize + 1)
            }
            _ => rows.take(&passed),
        };
        conform(&self.def, rows)
    }
}

/// The rows, in order, whose sequence numbers are among `wanted`, which is sorted and within their span.
fn places(seq: &Ints, wanted: &[u64]) -> Vec<usize> {
    if let Ints { base, scale: 1, packed: Packed::Counting(_) } = seq {
        return wanted.iter().map(|seq| seq.wrapping_sub(*base as u64) as usize).collect();
    }
    let mut rows = Vec::new();
    seq.for_each(0..seq.len(), |row, seq| rows.extend(wanted.binary_search(&(seq as u64)).map(|_| row)));
    rows
}
