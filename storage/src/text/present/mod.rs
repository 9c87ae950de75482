//! Shards as tantivy indexes, with a document for each row and no positions.
//!
//! tantivy builds and merges in memory, on the caller's thread. Its files are then packed into one of ours, whose pages
//! have checksums, so that it never parses a damaged byte.

mod build;
mod directory;
mod file;
mod search;
mod shard;
mod terms;
#[cfg(test)]
mod tests;
mod update;

pub(crate) use search::propose;
use shard::{Shard, folder, recipe};
pub(crate) use update::{after_commit, tidy};

use crate::index::Table;
use crate::log::Log;
use crate::{ErrorKind, Result};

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
