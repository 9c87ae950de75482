//! The record of a shard in the store's index.

use serde::{Deserialize, Serialize};

use crate::block::Span;
use crate::disk::Folder;
use crate::index::blocks::{after, key};
use crate::index::{Table, Tx};
use crate::log::Log;
use crate::{Result, format};

/// Raise this with any change to how words are split, folded or filed, or to a shard's file. Old shards are then rebuilt,
/// so it needs no new format.
pub(super) const RECIPE: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Shard {
    pub series: u64,
    pub seq: Span<u64>,
    pub rows: u64,
    pub fields: Vec<usize>,
    /// What decided its words and its bytes. Another build uses it only if it would have made the same.
    pub recipe: String,
    pub len: u64,
    pub contents_offset: u64,
    pub contents_sum: u32,
}

impl Shard {
    pub(super) fn key(&self) -> Vec<u8> {
        key(&[self.series, self.seq.last])
    }
}

impl Tx<'_> {
    /// In order of sequence number. They never overlap.
    pub(super) fn shards(&self, series: u64) -> Result<Vec<Shard>> {
        self.values(Table::Text, after(series, 0))
    }
}

/// Unicode decides what a word is.
pub(super) fn recipe() -> String {
    let (major, minor, _) = char::UNICODE_VERSION;
    format!("recipe {RECIPE}, Unicode {major}.{minor}, tantivy {}", tantivy::INDEX_FORMAT_VERSION)
}

pub(super) fn folder(log: &Log) -> Folder {
    log.0.store.child(format::TEXT)
}
