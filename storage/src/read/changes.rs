//! Reading the log in the order in which it was written.

use std::sync::Arc;
use std::vec;

use super::{Snapshot, Source};
use crate::Result;
use crate::block::{Block, Rows};
use crate::catalog::{LogPosition, Owner};
use crate::index::blocks::Search;
use crate::model::{Batch, Ints, Timestamp, TypeDef, Value};

/// A bounded stretch of the log: rows, and then perhaps one advance.
#[derive(Debug, Clone)]
pub struct Chunk {
    pub parts: Vec<Part>,
    pub advance: Option<Timestamp>,
    pub end: LogPosition,
}

impl Chunk {
    /// Each row as (index in `parts`, row), in order of sequence number.
    pub fn order(&self) -> Vec<(u32, u32)> {
        let mut rows = Vec::with_capacity(self.parts.iter().map(|part| part.batch.len()).sum());
        for (Part { batch, .. }, index) in self.parts.iter().zip(0..) {
            batch.seq.for_each(0..batch.len(), |row, seq| rows.push((seq, index, row as u32)));
        }
        rows.sort_by_key(|&(seq, ..)| seq);
        rows.into_iter().map(|(_, part, row)| (part, row)).collect()
    }
}

/// Some rows of one source, in order of sequence number.
#[derive(Debug, Clone)]
pub struct Part {
    pub source: usize,
    pub batch: Batch,
    /// The machine time of each row's commit, in nanoseconds, rounded up to a millisecond.
    pub appended: Ints,
}

/// The last chunk ends where the snapshot does, even if it has no rows. Nothing follows an error.
#[derive(Debug)]
pub struct Changes {
    sources: Vec<InOrder>,
    advances: InOrder,
    at: LogPosition,
    end: LogPosition,
}

impl Snapshot {
    /// What follows `after`, up to this snapshot's end.
    pub fn changes(&self, after: LogPosition, sources: &[Source]) -> Result<Changes> {
        let sources = sources.iter().map(|source| self.in_order(&source.owner(), &source.fields, after.seq));
        let advances = self.in_order(&Owner::Advances, &[0], after.advances)?;
        Ok(Changes { sources: sources.collect::<Result<_>>()?, advances, at: after, end: self.end() })
    }

    pub(crate) fn in_order(&self, owner: &Owner, fields: &[usize], after: u64) -> Result<InOrder> {
        let Some(series) = self.catalog.series.get(owner).filter(|series| series.last_seq > after) else {
            return Ok(InOrder::default());
        };
        let through = series.last_seq;
        let (blocks, _) =
            self.log.blocks((owner, series.id), Search::After(after), |block| block.seq.first <= through)?;
        let def = Some(self.catalog.def(owner)?);
        Ok(InOrder { def, fields: fields.to_vec(), after, through, blocks: blocks.into_iter(), rows: None })
    }
}

impl Changes {
    fn next_chunk(&mut self) -> Result<Chunk> {
        let advance = self.advances.peek()?.map(|Rows { batch, .. }| {
            let after = batch.column(0).map(|column| column.value(0));
            let seq = if let Some(Value::Long(seq)) = after { seq as u64 } else { 0 };
            (LogPosition { seq, advances: batch.seq.get(0) as u64 }, Timestamp::from_nanos(batch.start.get(0)))
        });
        let mut through = advance.map_or(self.end.seq, |(position, _)| position.seq);
        for source in &mut self.sources {
            source.peek()?;
            // Up to there, the block that is open has all of this source's rows.
            through = source.blocks.as_slice().first().map_or(through, |next| through.min(next.summary.seq.first - 1));
        }
        let parts = self.sources.iter_mut().enumerate().filter_map(|(source, rows)| {
            let Rows { batch, appended } = rows.take_through(through)?;
            Some(Part { source, batch, appended })
        });
        let parts = parts.collect();
        self.at.seq = self.at.seq.max(through);
        let reached = advance.filter(|(position, _)| position.seq == through);
        if let Some((position, _)) = reached {
            self.advances.take_through(position.advances);
            self.at.advances = position.advances;
        } else if advance.is_none() {
            self.at.advances = self.end.advances;
        }
        Ok(Chunk { parts, advance: reached.map(|(_, to)| to), end: self.at })
    }
}

impl Iterator for Changes {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        let more = self.at.seq < self.end.seq || self.at.advances < self.end.advances;
        more.then(|| self.next_chunk().inspect_err(|_| self.at = self.end))
    }
}

/// The rows of one series in order of sequence number, a block at a time.
#[derive(Debug, Default)]
pub(crate) struct InOrder {
    def: Option<Arc<TypeDef>>,
    fields: Vec<usize>,
    after: u64,
    through: u64,
    blocks: vec::IntoIter<Block>,
    /// What is left of the open block, never nothing.
    rows: Option<Rows>,
}

impl InOrder {
    fn peek(&mut self) -> Result<Option<&Rows>> {
        while self.rows.is_none()
            && let (Some(block), Some(def)) = (self.blocks.next(), &self.def)
        {
            let rows = block.read(def, &self.fields)?.sorted_by_seq();
            let wanted = up_to(&rows, self.after)..up_to(&rows, self.through);
            self.rows = (!wanted.is_empty()).then(|| rows.slice(wanted));
        }
        Ok(self.rows.as_ref())
    }

    fn take_through(&mut self, seq: u64) -> Option<Rows> {
        let end = self.rows.as_ref().map(|rows| up_to(rows, seq)).filter(|&end| end > 0)?;
        let rows = self.rows.take()?;
        self.rows = (end < rows.batch.len()).then(|| rows.slice(end..rows.batch.len()));
        Some(rows.slice(0..end))
    }
}

impl Iterator for InOrder {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        match self.peek() {
            Ok(_) => self.rows.take().map(|rows| Ok(rows.batch)),
            Err(error) => {
                *self = InOrder::default();
                Some(Err(error))
            }
        }
    }
}

fn up_to(rows: &Rows, seq: u64) -> usize {
    rows.batch.seq.partition_point(|other| other as u64 <= seq)
}
