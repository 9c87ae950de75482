//! From a series to its blocks' bytes.
//!
//! A reader holds a redb transaction only while it lists the blocks that it wants. It then maps their segments, and
//! from there on depends on nothing: a mapped file stays readable after retention has unlinked it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::Log;
use crate::block::{Block, Summary, Unsealed};
use crate::catalog::{Owner, Series, segment_name};
use crate::codec::Codec;
use crate::disk::aligned;
use crate::index::blocks::{Sealed, Search};
use crate::index::{self, Table, Tx};
use crate::{Error, ErrorKind, Result};

impl Log {
    /// Runs `read`, which maps segments, and again whenever a later commit has unlinked one of them first.
    pub(crate) fn mapping<T>(&self, mut read: impl FnMut(&Tx<'_>) -> Result<T>) -> Result<T> {
        let mut last_missing = None;
        loop {
            match read(&self.0.index.read()?) {
                Err(error) if error.is_missing_file() => {
                    // Segment names are never reused, so one that is listed again after it went missing is lost.
                    if last_missing.replace(error.to_string()) == Some(error.to_string()) {
                        return Err(Error::corrupt(self.dir(), error));
                    }
                }
                result => return result,
            }
        }
    }

    pub(crate) fn map(&self, blocks: &[Sealed]) -> Result<Vec<Block>> {
        let mut ends = BTreeMap::new();
        for Sealed { summary, segment, offset } in blocks {
            let end = ends.entry(*segment).or_insert(0);
            *end = offset.saturating_add(summary.len).max(*end);
        }
        let mut files = BTreeMap::new();
        for (id, end) in ends {
            let (folder, name) = (&self.0.segments, segment_name(id));
            files.insert(id, (folder.map(&name, end)?, Arc::<Path>::from(folder.path.join(name))));
        }
        let block = |&Sealed { summary, segment, offset }: &Sealed| {
            let (file, path) = files[&segment].clone();
            Block { summary, file, offset, path }
        };
        Ok(blocks.iter().map(block).collect())
    }

    pub(crate) fn unsealed(&self, block: &Unsealed) -> Block {
        Block {
            summary: block.summary,
            file: aligned(&block.bytes),
            offset: 0,
            path: self.dir().join(index::FILE).into(),
        }
    }

    /// The blocks that a series has now, in order of sequence number, and its record as it is now.
    pub(crate) fn blocks(
        &self,
        (owner, id): (&Owner, u64),
        search: Search,
        wanted: impl Fn(&Summary) -> bool,
    ) -> Result<(Vec<Block>, Series)> {
        self.mapping(|tx| {
            let series = tx.get::<Series>(Table::Series, &owner.to_bytes())?.filter(|series| series.id == id);
            let series = series.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{owner} has been dropped")))?;
            let mut sealed = tx.sealed(&series, search)?;
            sealed.retain(|block| wanted(&block.summary));
            let mut blocks = self.map(&sealed)?;
            let tail = tx.tail(&series, if let Search::After(seq) = search { seq } else { 0 })?;
            blocks.extend(tail.iter().filter(|block| wanted(&block.summary)).map(|block| self.unsealed(block)));
            Ok((blocks, series))
        })
    }
}
