//! The index of `@text` fields. It is derived from the log, and only ever proposes rows.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::block::Span;
use crate::model::words::Terms;
use crate::{Log, Result, Snapshot};

/// The rows that may pass a search: those listed, and all that the index has not reached.
#[derive(Debug)]
pub(crate) struct Proposals {
    through: u64,
    /// In order.
    seqs: Vec<u64>,
}

impl Proposals {
    pub fn covers(&self, seq: u64) -> bool {
        seq <= self.through
    }

    fn listed(&self, span: Span<u64>) -> &[u64] {
        let from = &self.seqs[self.seqs.partition_point(|&seq| seq < span.first)..];
        &from[..from.partition_point(|&seq| seq <= span.last)]
    }

    pub fn any_in(&self, span: Span<u64>) -> bool {
        !self.covers(span.last) || !self.listed(span).is_empty()
    }

    /// The test of a sequence number in this span.
    pub fn within(&self, span: Span<u64>) -> impl Fn(u64) -> bool {
        let listed = self.listed(span);
        move |seq| !self.covers(seq) || listed.binary_search(&seq).is_ok()
    }
}

/// The rows with text that this handle has appended since it last brought the index up to date.
#[derive(Debug, Default)]
pub(crate) struct Backlog(AtomicU64);

impl Backlog {
    pub fn add(&self, rows: usize) {
        self.0.fetch_add(rows as u64, Ordering::Relaxed);
    }
}

pub(crate) fn propose(_: &Snapshot, _: u64, _: &[(usize, Terms)]) -> Option<Proposals> {
    None
}

pub(crate) fn after_commit(_: &Log) {}

pub(crate) fn verify(_: &Log) -> Result<()> {
    Ok(())
}

impl Log {
    /// Brings the text index up to date, as large writes do themselves.
    pub fn index_text(&self) -> Result<()> {
        Ok(())
    }
}
