//! Scans of one type on one stream, in order of time.

use std::ops::RangeInclusive;

use super::filter::Filter;
use super::merge::Merge;
use super::{Snapshot, Source};
use crate::block::{Block, Span, Summary};
use crate::catalog::{Owner, Removed};
use crate::index::blocks::Search;
use crate::model::words::Terms;
use crate::model::{Batch, Timestamp};
use crate::{Result, text};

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
