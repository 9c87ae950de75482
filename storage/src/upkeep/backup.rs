//! Copying a store while others use it.

use std::path::Path;
use std::sync::Arc;

use crate::block::Block;
use crate::catalog::{Segment, segment_name};
use crate::disk::{Access, Folder};
use crate::index::Table;
use crate::index::blocks::Sealed;
use crate::log::Log;
use crate::{Error, ErrorKind, Result, format};

impl Log {
    /// Makes `to`, which must be missing or empty, a store as this one is at one commit. Each block is verified as it
    /// is copied, and the copy is a store only once it is whole. It has no text index until a writer builds one.
    pub fn backup(&self, to: &Path) -> Result<()> {
        let copy = Folder::new(Arc::clone(&self.0.options.disk), to, true);
        if !copy.list()?.is_empty() {
            return Err(Error::new(ErrorKind::Conflict, format!("{} is not empty", to.display())));
        }
        let (number, records, segments, mut blocks) = self.mapping(|tx| {
            let mut records = Vec::new();
            for table in Table::ALL.into_iter().filter(|&table| table != Table::Text) {
                tx.each(table, .., |key, value| {
                    records.push((table, key.to_vec(), value.to_vec()));
                    Some(())
                })?;
            }
            let sealed: Vec<Sealed> = tx.values(Table::BySeq, ..)?;
            let blocks: Vec<(u64, Block)> = sealed.iter().map(|block| block.segment).zip(self.map(&sealed)?).collect();
            Ok((tx.format, records, tx.values::<Segment>(Table::Segments, ..)?, blocks))
        })?;

        copy.create()?;
        let folder = copy.child(format::SEGMENTS);
        folder.create()?;
        blocks.sort_by_key(|(segment, block)| (*segment, block.offset));
        let mut blocks = blocks.into_iter().peekable();
        for segment in segments {
            let file = folder.open(&segment_name(segment.id), Access::Create)?;
            file.resize(segment.len)?;
            while let Some((_, block)) = blocks.next_if(|(id, _)| *id == segment.id) {
                file.write_at(block.offset, block.bytes()?)?;
            }
            file.sync()?;
        }
        folder.sync()?;
        format::finish(&copy, &self.0.options, number, |tx| {
            records.into_iter().try_for_each(|(table, key, value)| tx.put_bytes(table, &key, value))
        })
    }
}
