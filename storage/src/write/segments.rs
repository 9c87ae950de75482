//! Segments: files of one series' blocks, which only grow and are removed whole.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::Txn;
use crate::block::Summary;
use crate::catalog::{Segment, Series, segment_name};
use crate::disk::{Access, File, Folder};
use crate::index::Table;
use crate::index::blocks::{Sealed, key};
use crate::{Error, Result};

const LARGEST_SEGMENT: u64 = 1 << 30;
/// A commit to many streams must not run out of file descriptors.
const MOST_OPEN: usize = 64;

impl Txn<'_> {
    /// Appends a block to the series' segment, and lists it.
    pub(crate) fn write_block(&mut self, series: &mut Series, summary: &Summary, bytes: &[u8]) -> Result<()> {
        let mut segment = self.segment_with_room(series)?;
        self.lengths.entry(segment.id).or_insert(segment.len);
        if self.written.len() >= MOST_OPEN {
            self.sync_segments()?;
        }
        let file = match self.written.entry(segment.id) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(slot) => slot.insert(open_at_end(&self.log.0.segments, &segment)?),
        };
        file.write_at(segment.len, bytes)?;
        // The disk works while the next block is encoded.
        self.log.0.segments.write_back(&segment_name(segment.id));
        self.tx.list_block(series, &Sealed { summary: *summary, segment: segment.id, offset: segment.len })?;
        segment.len += summary.len;
        segment.live += summary.len;
        self.tx.put(Table::Segments, &key(&[segment.id]), &segment)
    }

    /// Segments grow with their series, so that there are few, and yet retention frees each soon after it expires.
    fn segment_with_room(&mut self, series: &mut Series) -> Result<Segment> {
        let limit = (series.bytes / 16).min(LARGEST_SEGMENT).max(self.log.0.options.tuning.segment_bytes);
        if let Some(id) = series.segment {
            let segment: Segment = self.tx.require(Table::Segments, &key(&[id]))?;
            if segment.len < limit {
                return Ok(segment);
            }
        }
        let id = self.catalog.head.next_segment;
        self.catalog.head.next_segment += 1;
        series.segment = Some(id);
        Ok(Segment { id, series: series.id, len: 0, live: 0 })
    }

    pub(super) fn sync_segments(&mut self) -> Result<()> {
        let written = std::mem::take(&mut self.written);
        written.values().try_for_each(|file| file.sync())?;
        if written.keys().any(|&id| id >= self.before.head.next_segment) { self.log.0.segments.sync() } else { Ok(()) }
    }

    /// Frees the room of an aborted transaction's blocks, since on a full disk even removing rows needs some.
    pub(super) fn take_back_blocks(&mut self) {
        self.written.clear();
        for (&id, &len) in &self.lengths {
            // What this cannot cut off, the next writer does.
            let _ = truncate(&self.log.0.segments, id, len);
        }
    }

    pub(crate) fn remove_sealed(&mut self, series: &mut Series, block: &Sealed) -> Result<()> {
        series.count_out(&block.summary);
        self.release(series, block)
    }

    /// Unlists a block, and lets its segment go if it was the last.
    pub(crate) fn release(&mut self, series: &mut Series, block: &Sealed) -> Result<()> {
        self.tx.unlist_block(series.id, &block.summary)?;
        let key = key(&[block.segment]);
        let mut segment: Segment = self.tx.require(Table::Segments, &key)?;
        segment.live -= block.summary.len;
        if segment.live > 0 {
            return self.tx.put(Table::Segments, &key, &segment);
        }
        series.segment.take_if(|id| *id == segment.id);
        self.dead.push(segment.id);
        self.tx.remove(Table::Segments, &key)
    }

    /// Removes the blocks that a crash left behind. It must come first in its transaction.
    pub(crate) fn sweep(&mut self) -> Result<()> {
        let (folder, segments) = (&self.log.0.segments, self.tx.values::<Segment>(Table::Segments, ..)?);
        let live: BTreeMap<String, &Segment> = segments.iter().map(|live| (segment_name(live.id), live)).collect();
        folder.list()?.into_iter().try_for_each(|(name, size)| match live.get(&name) {
            Some(segment) if size > segment.len => truncate(folder, segment.id, segment.len),
            None if name.ends_with(".seg") => folder.remove(&name),
            _ => Ok(()),
        })
    }
}

fn truncate(folder: &Folder, id: u64, committed: u64) -> Result<()> {
    if committed == 0 {
        return folder.remove(&segment_name(id));
    }
    let file = folder.open(&segment_name(id), Access::Write)?;
    if file.size()? > committed { file.resize(committed) } else { Ok(()) }
}

/// Opens a segment, and cuts off what an unfinished commit left after its end.
fn open_at_end(folder: &Folder, segment: &Segment) -> Result<File> {
    let name = segment_name(segment.id);
    let damaged = |damage: &str| Error::corrupt(&folder.path.join(&name), damage);
    let file = match folder.open(&name, if segment.len == 0 { Access::Create } else { Access::Write }) {
        Err(error) if error.is_missing_file() && segment.len > 0 => return Err(damaged("it is missing")),
        // Tools that copy a store may leave out an empty directory.
        Err(error) if error.is_missing_file() => folder.create().and_then(|()| folder.open(&name, Access::Create))?,
        file => file?,
    };
    match file.size()? {
        size if size < segment.len => return Err(damaged("it has been cut short")),
        size if size > segment.len => file.resize(segment.len)?,
        _ => {}
    }
    Ok(file)
}
