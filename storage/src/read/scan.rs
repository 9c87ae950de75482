//! Scans of one type on one stream, in order of time.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::merge::Merge;
use super::{Snapshot, Source};
use crate::block::{Block, Span, Summary, concat, conform};
use crate::catalog::Owner;
use crate::index::blocks::Search;
use crate::model::words::Terms;
use crate::model::{Batch, Ints, Packed, Timestamp, TypeDef};
use crate::text::{self, Proposals};
use crate::{Removed, Result};

/// Rows that are proposed as rarely as one in this many are read one by one.
const SPARSE: usize = 128;

/// `entry`, `end_from` and `seq` are exact. The times do not apply to undated facts.
#[derive(Debug, Clone)]
pub struct ScanSpec {
    pub source: Source,
    pub entry: RangeInclusive<Timestamp>,
    pub end_from: Timestamp,
    pub seq: RangeInclusive<u64>,
    /// If there are any, rows that pass none of these searches of a field may be left out.
    pub searches: Vec<(usize, Terms)>,
    /// Rows with a numeric field that is null, or outside its range here, may be left out.
    pub within: Vec<(usize, RangeInclusive<f64>)>,
}

impl ScanSpec {
    /// Every row.
    pub fn new(source: Source) -> Self {
        let (entry, end_from) = (Timestamp::MIN..=Timestamp::MAX, Timestamp::MIN);
        ScanSpec { source, entry, end_from, seq: 0..=u64::MAX, searches: Vec::new(), within: Vec::new() }
    }
}

/// Batches in order of (entry time, sequence number). None is empty, and nothing follows an error.
#[derive(Debug, Default)]
pub struct Scan {
    merge: Option<Merge>,
    rows: u64,
    removed: Option<Removed>,
}

impl Scan {
    /// No fewer rows than it yields.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// What retention had removed when the scan began.
    pub fn removed(&self) -> Option<Removed> {
        self.removed
    }

    pub(super) fn unread(&self) -> impl Iterator<Item = (&Filter, &Block)> {
        self.merge.iter().flat_map(Merge::unread)
    }
}

impl Iterator for Scan {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        self.merge.as_mut()?.next_batch().inspect_err(|_| self.merge = None).transpose()
    }
}

impl Snapshot {
    /// The rows are typed as this snapshot's `type_def`. An unknown type or stream has none.
    pub fn scan(&self, spec: &ScanSpec) -> Result<Scan> {
        let owner = spec.source.owner();
        let Some(def) = self.type_def(&spec.source.type_name) else { return Ok(Scan::default()) };
        let mut filter = Filter::new(def, spec.source.fields.clone(), spec.seq.clone());
        if !filter.def.is_undated() {
            filter.entry = Span { first: spec.entry.start().as_nanos(), last: spec.entry.end().as_nanos() };
            filter.end_from = spec.end_from.as_nanos();
        }
        filter.within = spec.within.clone();
        self.scan_series(&owner, filter, &spec.searches)
    }

    pub(super) fn scan_series(&self, owner: &Owner, mut filter: Filter, searches: &[(usize, Terms)]) -> Result<Scan> {
        let Some(series) = self.catalog.series.get(owner) else { return Ok(Scan::default()) };
        filter.seq.last = filter.seq.last.min(series.last_seq);
        // No row ends before it enters.
        let times = Span { first: filter.entry.first.max(filter.end_from), last: filter.entry.last };
        let search = Search::entering(filter.def.arrives, times);
        let (mut blocks, now) = self.log.blocks((owner, series.id), search, |block| filter.may_pass(block))?;
        filter.proposals = text::propose(&self.log, series.id, &blocks, searches)?;
        blocks.retain(|block| filter.proposals.of(&block.summary).is_none_or(|seqs| !seqs.is_empty()));
        let rows = |block: &Summary| filter.proposals.of(block).map_or(block.rows, |seqs| seqs.len() as u64);
        let rows = blocks.iter().map(|block| rows(&block.summary)).sum();
        Ok(Scan { merge: Some(Merge::new(filter, blocks)), rows, removed: now.removed })
    }
}

/// Which rows and columns a scan yields.
#[derive(Debug)]
pub(super) struct Filter {
    pub def: Arc<TypeDef>,
    fields: Vec<usize>,
    pub entry: Span<i64>,
    end_from: i64,
    seq: Span<u64>,
    within: Vec<(usize, RangeInclusive<f64>)>,
    proposals: Proposals,
}

impl Filter {
    pub fn new(def: Arc<TypeDef>, fields: Vec<usize>, seq: RangeInclusive<u64>) -> Self {
        let (entry, seq) = (Span { first: i64::MIN, last: i64::MAX }, Span { first: *seq.start(), last: *seq.end() });
        Filter { def, fields, entry, end_from: i64::MIN, seq, within: Vec::new(), proposals: Proposals::default() }
    }

    fn may_pass(&self, block: &Summary) -> bool {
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
