//! A block: up to [`ROWS`] rows of one type, sorted by (entry time, sequence number), as columns.
//!
//! `| array | array | ... | header |`
//!
//! The header is an rkyv archive that says where each array is, and has a checksum for each page of them. The index
//! holds a [`Summary`] with the header's own checksum. So a reader verifies just the rows and columns that it uses, and
//! views them in place. Only longer text, and columns that are mostly null, have to be unpacked.

mod decode;
mod encode;
mod header;
mod nulls;
pub(crate) mod pack;
mod rows;
mod squeeze;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use decode::Block;
pub(crate) use encode::{encode, encode_uncompressed};
pub(crate) use header::Array;
pub(crate) use rows::{Rows, concat, conform};
use serde::{Deserialize, Serialize};

use crate::model::{Arrives, extremes};

pub(crate) const ROWS: usize = 16_384;

/// The least and the greatest of some numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Span<T> {
    pub first: T,
    pub last: T,
}

impl<T: Ord> Span<T> {
    pub fn meets(self, other: Self) -> bool {
        self.first.max(other.first) <= self.last.min(other.last)
    }

    pub fn holds(self, other: Self) -> bool {
        self.first <= other.first && other.last <= self.last
    }
}

impl Span<i64> {
    pub fn of(values: &[i64]) -> Self {
        let (first, last) = extremes(values);
        Span { first, last }
    }

    pub fn with(self, other: Self) -> Self {
        Span { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub rows: u64,
    pub seq: Span<u64>,
    pub start: Span<i64>,
    pub end: Span<i64>,
    /// In bytes, a multiple of 8.
    pub len: u64,
    pub header_offset: u64,
    pub header_sum: u32,
}

impl Summary {
    pub fn entry(&self, arrives: Arrives) -> Span<i64> {
        match arrives {
            Arrives::Start => self.start,
            Arrives::End => self.end,
        }
    }
}

/// A block that is in no segment: one that was just encoded, or a small one that the index holds itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Unsealed {
    pub summary: Summary,
    #[serde(with = "crate::codec::bytes")]
    pub bytes: Vec<u8>,
}
