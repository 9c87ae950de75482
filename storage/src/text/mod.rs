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

use crate::block::{Span, Summary};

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
