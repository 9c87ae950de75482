//! Checking every byte that a store uses.

use std::collections::BTreeMap;

use crate::block::{Block, Span};
use crate::catalog::{Catalog, Owner, Segment, Series};
use crate::disk::Access;
use crate::index::blocks::{Sealed, Search};
use crate::index::{Index, Table, Tx};
use crate::log::Log;
use crate::model::TypeDef;
use crate::{Error, ErrorKind, Result, format, text, witness};

/// The store is sound if `damage` is empty.
#[derive(Debug, Default)]
pub struct Verified {
    pub blocks: u64,
    pub rows: u64,
    pub bytes: u64,
    pub damage: Vec<String>,
}

impl Verified {
    /// Notes damage, and passes on any other error.
    fn note<T>(&mut self, checked: Result<T>) -> Result<Option<T>> {
        match checked {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                self.damage.push(error.to_string());
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

impl Log {
    pub fn verify(&self) -> Result<Verified> {
        let mut report = Verified::default();
        report.note(format::check(&self.0.store))?;
        let checked = self.reopen_index().and_then(|()| self.mapping(|tx| check_index(self, tx)));
        let Some(catalog) = report.note(checked)? else { return Ok(report) };
        for (owner, series) in &catalog.series {
            let def = catalog.def(owner)?;
            for blocks in self.blocks_by_segment(series, &mut report)? {
                for block in &blocks {
                    report.note(check_block(block, &def))?;
                    report.blocks += 1;
                    report.bytes += block.summary.len;
                    report.rows += if matches!(owner, Owner::Stream(..)) { block.summary.rows } else { 0 };
                }
            }
        }
        report.damage.extend(text::damage(self)?);
        Ok(report)
    }

    /// Opening the file verifies its pages. Only a writer verifies redb's own tables too.
    fn reopen_index(&self) -> Result<()> {
        let open = |access| witness::check(&self.0.store, &Index::open(&self.0.store, access, &self.0.options)?);
        open(Access::Write).or_else(|error| if error.is_forbidden() { open(Access::Read) } else { Err(error) })
    }

    /// Each segment is mapped apart, so that one which is lost does not hide the state of the others.
    fn blocks_by_segment(&self, series: &Series, report: &mut Verified) -> Result<Vec<Vec<Block>>> {
        let listed = |tx: &Tx<'_>| -> Result<BTreeMap<u64, Vec<Sealed>>> {
            let mut by_segment: BTreeMap<u64, Vec<Sealed>> = BTreeMap::new();
            tx.sealed(series, Search::After(0))?
                .into_iter()
                .for_each(|b| by_segment.entry(b.segment).or_default().push(b));
            Ok(by_segment)
        };
        let tx = self.0.index.read()?;
        let (by_segment, tail) = (listed(&tx)?, tx.tail(series, 0)?);
        drop(tx);
        let mut mapped = vec![tail.iter().map(|block| self.unsealed(block)).collect()];
        for (id, sealed) in by_segment {
            let blocks = self
                .map(&sealed)
                .or_else(|_| self.mapping(|tx| self.map(&listed(tx)?.remove(&id).unwrap_or_default())));
            mapped.extend(report.note(blocks)?);
        }
        Ok(mapped)
    }
}

/// Every record's checksum, and that the tables agree with one another.
fn check_index(log: &Log, tx: &Tx<'_>) -> Result<Catalog> {
    Table::ALL.into_iter().try_for_each(|table| tx.each(table, .., |_, _| Some(())))?;
    let (catalog, mut live) = (Catalog::load(tx)?, BTreeMap::new());
    let always = Span { first: i64::MIN, last: i64::MAX };
    for (owner, series) in &catalog.series {
        let (sealed, tail) = (tx.sealed(series, Search::After(0))?, tx.tail(series, 0)?);
        sealed.iter().for_each(|block| *live.entry(block.segment).or_insert(0) += block.summary.len);
        let all: Vec<_> =
            sealed.iter().map(|block| block.summary).chain(tail.iter().map(|block| block.summary)).collect();
        let sound = tx.sealed(series, Search::Meeting(always))? == sealed
            && tx.sealed(series, Search::Ending(always))? == sealed
            && all.windows(2).all(|pair| pair[0].seq.last < pair[1].seq.first)
            && all.iter().map(|block| block.rows).sum::<u64>() == series.rows
            && catalog.def(owner).is_ok();
        if !sound {
            return Err(log.0.index.damaged(format_args!("the blocks of {owner} do not add up")));
        }
    }
    let segments: Vec<Segment> = tx.values(Table::Segments, ..)?;
    if !segments.iter().map(|segment| (segment.id, segment.live)).eq(live) {
        return Err(log.0.index.damaged("its segments do not hold its blocks"));
    }
    Ok(catalog)
}

fn check_block(block: &Block, def: &TypeDef) -> Result<(), Error> {
    let batch = block.read_whole(def)?.batch;
    block.bytes()?;
    let (entries, seqs) = (batch.entry(def.arrives).to_vec(), batch.seq.to_vec());
    let sound = entries.iter().zip(&seqs).is_sorted()
        && Span::of(&batch.start.to_vec()) == block.summary.start
        && Span::of(&batch.end.to_vec()) == block.summary.end;
    if sound { Ok(()) } else { Err(block.damaged("its order")) }
}
