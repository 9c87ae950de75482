//! Moving the last blocks out of a segment, so that it can be unlinked.

use crate::Result;
use crate::catalog::Segment;
use crate::index::Table;
use crate::index::blocks::Search;
use crate::log::Log;
use crate::options::Effort;
use crate::write::Txn;

/// So that no other writer waits for long.
const BLOCKS_PER_COMMIT: usize = 128;

pub(super) fn rewrite_sparse_segments(log: &Log, effort: Effort) -> Result<()> {
    let sparse = |segment: &&Segment| match effort {
        Effort::Routine => segment.live < segment.len / 4 && segment.len >= log.0.options.tuning.segment_bytes,
        Effort::Thorough => segment.live < segment.len,
    };
    let segments: Vec<Segment> = log.0.index.read()?.values(Table::Segments, ..)?;
    // The newest first, so that no block is moved into a segment that is yet to be emptied.
    for segment in segments.iter().rev().filter(sparse) {
        while log.write(|txn| move_blocks(log, txn, segment))? {}
    }
    Ok(())
}

/// Returns whether the segment has more.
fn move_blocks(log: &Log, txn: &mut Txn<'_>, from: &Segment) -> Result<bool> {
    let owner = txn.catalog.series.iter().find(|(_, series)| series.id == from.series).map(|(owner, _)| owner.clone());
    let Some(owner) = owner else { return Ok(false) };
    txn.with_series(&owner, |txn, series| {
        series.segment.take_if(|id| *id == from.id);
        let mut sealed = txn.tx.sealed(series, Search::After(0))?;
        sealed.retain(|block| block.segment == from.id);
        let more = sealed.len() > BLOCKS_PER_COMMIT;
        sealed.truncate(BLOCKS_PER_COMMIT);
        for (place, block) in sealed.iter().zip(log.map(&sealed)?) {
            txn.release(series, place)?;
            txn.write_block(series, &block.summary, block.bytes()?)?;
        }
        Ok(more)
    })
}
