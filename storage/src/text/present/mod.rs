//! Shards as tantivy indexes, with a document for each row and no positions.
//!
//! tantivy builds and merges in memory, on the caller's thread. Its files are then packed into one of ours, whose pages
//! have checksums, so that it never parses a damaged byte.

mod build;
mod directory;
mod file;
mod search;
#[cfg(test)]
mod tests;
mod update;

pub(crate) use search::propose;
pub(crate) use update::{after_commit, tidy};

use crate::block::Span;
use crate::codec::record;
use crate::disk::Folder;
use crate::index::blocks::{after, key};
use crate::index::{Table, Tx};
use crate::log::Log;
use crate::{ErrorKind, Result, format};

/// Raise this with any change to how words are split, folded or filed, or to a shard's file. Old shards are then rebuilt,
/// so it needs no new format.
const RECIPE: u32 = 1;

/// A longer word is indexed, and looked up, by this many of its first characters.
const LONGEST_TERM: usize = 48;

/// tantivy reads, and so has verified, all of a field's dictionary to look up one word. So each `@text` field is this
/// many of tantivy's, and a word's first character says which has it.
const DICTIONARIES: usize = 16;

#[derive(Debug, Clone, PartialEq)]
struct Shard {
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
    fn key(&self) -> Vec<u8> {
        key(&[self.series, self.seq.last])
    }
}

impl Tx<'_> {
    /// In order of sequence number. They never overlap.
    fn shards(&self, series: u64) -> Result<Vec<Shard>> {
        self.values(Table::Text, after(series, 0))
    }
}

/// Unicode decides what a word is.
fn recipe() -> String {
    let (major, minor, _) = char::UNICODE_VERSION;
    format!("recipe {RECIPE}, Unicode {major}.{minor}, tantivy {}", tantivy::INDEX_FORMAT_VERSION)
}

/// Which dictionary has the words that start with this folded character. Hexadecimal ids are spread over them all.
fn dictionary(first: char) -> usize {
    first.to_digit(36).unwrap_or(first.into()) as usize % DICTIONARIES
}

fn shortened(word: &str) -> &str {
    if word.len() <= LONGEST_TERM {
        return word;
    }
    word.char_indices().nth(LONGEST_TERM).map_or(word, |(end, _)| &word[..end])
}

fn folder(log: &Log) -> Folder {
    log.0.store.child(format::TEXT)
}

/// A missing shard is no damage, since the folder may be deleted at any time. One of another recipe is not in use.
pub(crate) fn damage(log: &Log) -> Result<Vec<String>> {
    let (shards, mut found) = (log.0.index.read()?.values::<Shard>(Table::Text, ..)?, Vec::new());
    for shard in shards.iter().filter(|shard| shard.recipe == recipe()) {
        match file::ShardFile::open(&folder(log), shard).and_then(|file| file.verify()) {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                found.push(format!("{error} (nothing is lost: compacting the store rebuilds its text index)"));
            }
            Err(error) if !error.is_missing_file() => return Err(error),
            _ => {}
        }
    }
    Ok(found)
}
