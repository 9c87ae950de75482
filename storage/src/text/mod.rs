//! The index of `@text` fields. It is derived from the log, and only ever proposes rows.
//!
//! It is a set of *shards*. Each is one immutable file that indexes some consecutive sealed blocks of one series, and
//! is listed in the log's index with its checksum. A block that no sound shard covers is simply read whole, so a shard
//! that is missing, damaged or out of date changes no answer.

#[cfg(not(feature = "text"))]
mod absent;
#[cfg(feature = "text")]
mod present;

#[cfg(not(feature = "text"))]
pub(crate) use absent::{after_commit, damage, propose, tidy};
#[cfg(feature = "text")]
pub(crate) use present::{after_commit, damage, propose, tidy};

use crate::Result;
use crate::block::{Span, Summary};
use crate::index::blocks::{after, key};
use crate::index::{Table, Tx, record};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Shard {
    series: u64,
    seq: Span<u64>,
    rows: u64,
    fields: Vec<usize>,
    /// What decided its words and its bytes. Another build uses it only if it would have made the same.
    recipe: String,
    len: u64,
    contents_offset: u64,
    contents_sum: u32,
}
record!(Shard { series, seq, rows, fields, recipe, len, contents_offset, contents_sum });

impl Shard {
    pub fn key(&self) -> Vec<u8> {
        key(&[self.series, self.seq.last])
    }
}

impl Tx<'_> {
    /// In order of sequence number. They never overlap.
    pub fn shards(&self, series: u64) -> Result<Vec<Shard>> {
        self.values(Table::Text, after(series, 0))
    }
}

/// For each span of sequence numbers that a shard has answered for, those that may pass a search. All are in order.
#[derive(Debug, Default)]
pub(crate) struct Proposals(Vec<(Span<u64>, Vec<u64>)>);

impl Proposals {
    /// `None` if any of the block's rows may pass.
    pub fn of(&self, block: &Summary) -> Option<&[u64]> {
        let Span { first, last } = block.seq;
        let (span, seqs) = self.0.get(self.0.partition_point(|(span, _)| span.last < last))?;
        let from = &seqs[seqs.partition_point(|&seq| seq < first)..];
        span.holds(block.seq).then(|| &from[..from.partition_point(|&seq| seq <= last)])
    }
}
