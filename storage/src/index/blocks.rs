//! Finding a series' blocks by sequence number, by start and by end.
//!
//! The blocks of a series never overlap in sequence numbers, but may overlap in time. So a time table sorts blocks
//! first by *class*, the power of two that their span of time is under, and then by where that span begins. A search
//! looks back, in each class, no further than that class can reach. One long interval only moves its own block to a
//! higher class.

use std::ops::Bound;

use serde::{Deserialize, Serialize};

use super::{Table, Tx};
use crate::Result;
use crate::block::{Span, Summary, Unsealed};
use crate::catalog::Series;
use crate::model::Arrives;

/// Where a block is in a segment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sealed {
    pub summary: Summary,
    pub segment: u64,
    pub offset: u64,
}

/// Which blocks are wanted. A search may find a few more.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Search {
    /// With a sequence number above this.
    After(u64),
    /// With rows that start by the span's last instant, and end at or after its first.
    Meeting(Span<i64>),
    /// With rows that end in the span.
    Ending(Span<i64>),
}

impl Search {
    pub fn entering(arrives: Arrives, span: Span<i64>) -> Search {
        match arrives {
            Arrives::Start => Search::Meeting(span),
            Arrives::End => Search::Ending(span),
        }
    }
}

pub(crate) fn key(parts: &[u64]) -> Vec<u8> {
    parts.iter().flat_map(|part| part.to_be_bytes()).collect()
}

fn ordered(time: i64) -> u64 {
    time as u64 ^ (1 << 63)
}

fn class(span: Span<i64>) -> u64 {
    u64::from(64 - span.last.abs_diff(span.first).leading_zeros()).min(63)
}

/// A block's class and key in the table by start, and in the table by end.
pub(super) fn time_keys(series: u64, summary: &Summary) -> [(Table, u64, Vec<u8>); 2] {
    let hull = Span { first: summary.start.first, last: summary.end.last };
    [(Table::ByStart, hull), (Table::ByEnd, summary.end)]
        .map(|(table, span)| (table, class(span), key(&[series, class(span), ordered(span.first), summary.seq.last])))
}

/// The keys of a series' records that end with a sequence number above `seq`.
pub(crate) fn after(series: u64, seq: u64) -> (Bound<Vec<u8>>, Bound<Vec<u8>>) {
    (Bound::Excluded(key(&[series, seq])), Bound::Excluded(key(&[series + 1])))
}

impl Tx<'_> {
    pub fn list_block(&mut self, series: &mut Series, block: &Sealed) -> Result<()> {
        let classes = [&mut series.start_classes, &mut series.end_classes];
        for ((table, class, key), classes) in time_keys(series.id, &block.summary).into_iter().zip(classes) {
            *classes |= 1 << class;
            self.put(table, &key, &())?;
        }
        self.put(Table::BySeq, &key(&[series.id, block.summary.seq.last]), block)
    }

    pub fn unlist_block(&mut self, series: u64, summary: &Summary) -> Result<()> {
        time_keys(series, summary).iter().try_for_each(|(table, _, key)| self.remove(*table, key))?;
        self.remove(Table::BySeq, &key(&[series, summary.seq.last]))
    }

    /// In order of sequence number, as [`Tx::tail`] is.
    pub fn sealed(&self, series: &Series, search: Search) -> Result<Vec<Sealed>> {
        let (table, classes, span) = match search {
            Search::After(seq) => return self.values(Table::BySeq, after(series.id, seq)),
            Search::Meeting(span) => (Table::ByStart, series.start_classes, span),
            Search::Ending(span) => (Table::ByEnd, series.end_classes, span),
        };
        let mut found = Vec::new();
        for class in (0..64).filter(|class| classes >> class & 1 == 1) {
            let from = if class == 63 { 0 } else { ordered(span.first).saturating_sub(1 << class) };
            if from <= ordered(span.last) {
                let keys = key(&[series.id, class, from])..=key(&[series.id, class, ordered(span.last), u64::MAX]);
                self.each(table, keys, |key, _| key.last_chunk().map(|seq| found.push(u64::from_be_bytes(*seq))))?;
            }
        }
        found.sort_unstable();
        let (Some(&first), Some(&last)) = (found.first(), found.last()) else { return Ok(Vec::new()) };
        // One pass beats a look-up for each, unless the blocks lie far apart.
        if (last - first) / (found.len() as u64) > 64 * crate::block::ROWS as u64 {
            return found.iter().map(|&seq| self.require(Table::BySeq, &key(&[series.id, seq]))).collect();
        }
        let mut blocks: Vec<Sealed> = self.values(Table::BySeq, key(&[series.id, first])..=key(&[series.id, last]))?;
        blocks.retain(|block| found.binary_search(&block.summary.seq.last).is_ok());
        if blocks.len() == found.len() { Ok(blocks) } else { Err(self.index.damaged("a block is listed only by time")) }
    }

    /// The unsealed blocks that have a sequence number above `seq`.
    pub fn tail(&self, series: &Series, seq: u64) -> Result<Vec<Unsealed>> {
        self.values(Table::Tail, after(series.id, seq))
    }
}
