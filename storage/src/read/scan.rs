//! Scans of one type on one stream, in order of time.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::merge::Merge;
use super::{Snapshot, Source};
use crate::block::{Block, Span, Summary, conform};
use crate::catalog::Owner;
use crate::index::blocks::Search;
use crate::model::words::Terms;
use crate::model::{Batch, Timestamp, TypeDef};
use crate::text::{self, Proposals};
use crate::{Removed, Result};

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
        let Some(series) = self.catalog.series.get(&owner) else { return Ok(Scan::default()) };
        let mut filter = Filter::new(self.catalog.def(&owner)?, spec.source.fields.clone(), spec.seq.clone());
        if !filter.def.is_undated() {
            filter.entry = Span { first: spec.entry.start().as_nanos(), last: spec.entry.end().as_nanos() };
            filter.end_from = spec.end_from.as_nanos();
        }
        filter.within = spec.within.clone();
        filter.proposals = text::propose(self, series.id, &spec.searches);
        self.scan_series(&owner, filter)
    }

    pub(super) fn scan_series(&self, owner: &Owner, mut filter: Filter) -> Result<Scan> {
        let Some(series) = self.catalog.series.get(owner) else { return Ok(Scan::default()) };
        filter.seq.last = filter.seq.last.min(series.last_seq);
        // No row ends before it enters.
        let times = Span { first: filter.entry.first.max(filter.end_from), last: filter.entry.last };
        let search = Search::entering(filter.def.arrives, times);
        let (blocks, now) = self.log.blocks((owner, series.id), search, |block| filter.may_pass(block))?;
        let rows = blocks.iter().map(|block| block.summary.rows).sum();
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
    proposals: Option<Proposals>,
}

impl Filter {
    pub fn new(def: Arc<TypeDef>, fields: Vec<usize>, seq: RangeInclusive<u64>) -> Self {
        let (entry, seq) = (Span { first: i64::MIN, last: i64::MAX }, Span { first: *seq.start(), last: *seq.end() });
        Filter { def, fields, entry, end_from: i64::MIN, seq, within: Vec::new(), proposals: None }
    }

    fn may_pass(&self, block: &Summary) -> bool {
        block.entry(self.def.arrives).meets(self.entry)
            && block.end.last >= self.end_from
            && block.seq.meets(self.seq)
            && self.proposals.as_ref().is_none_or(|proposals| proposals.any_in(block.seq))
    }

    /// A view of the block's rows that enter in range, if there are any. They have yet to go through `narrow`.
    pub fn view(&self, block: &Block) -> Result<Option<Batch>> {
        let mut open = block.open()?;
        if !self.within.iter().all(|(field, range)| open.may_hold(&self.def, *field, range)) {
            return Ok(None);
        }
        let times = open.times()?;
        let entries = times.entry(self.def.arrives);
        let first = entries.partition_point(|entry| entry < self.entry.first);
        let end = entries.partition_point(|entry| entry <= self.entry.last);
        if first >= end {
            return Ok(None);
        }
        let batch = Batch { columns: open.columns(&self.def, &self.fields)?, ..times };
        Ok(Some(if end - first == batch.len() { batch } else { batch.slice(first..end) }))
    }

    /// What passes of some rows from `view`. It is done a piece at a time, since it may have to copy them.
    pub fn narrow(&self, block: &Summary, rows: Batch) -> Result<Batch> {
        let proposals = self.proposals.as_ref().filter(|proposals| proposals.covers(block.seq.first));
        let whole = self.seq.first <= block.seq.first && block.seq.last <= self.seq.last;
        if whole && block.end.first >= self.end_from && proposals.is_none() {
            return conform(&self.def, rows);
        }
        let (ends, mut passed) = (rows.end.to_vec(), Vec::new());
        let proposed = proposals.map(|proposals| proposals.within(block.seq));
        rows.seq.for_each(0..rows.len(), |row, seq| {
            let seq = seq as u64;
            let wanted = (self.seq.first..=self.seq.last).contains(&seq) && ends[row] >= self.end_from;
            if wanted && proposed.as_ref().is_none_or(|proposed| proposed(seq)) {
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
