//! A snapshot as bytes, so that another process can read the log as it was.
//!
//! The log only grows, so the catalog of that time is enough, as long as the store is the same one and retention has
//! spared its rows. A store has no name of its own: it is known by when the last row of each stream was committed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Snapshot;
use crate::block::{Rows, Summary};
use crate::catalog::{Catalog, Head, Owner, Series, StoredType};
use crate::codec::Codec;
use crate::index::blocks::Search;
use crate::log::Log;
use crate::model::TypeDef;
use crate::{Error, ErrorKind, Result};

#[derive(Serialize, Deserialize)]
struct Pin {
    head: Head,
    types: Vec<StoredType>,
    series: Vec<PinnedSeries>,
}

#[derive(Serialize, Deserialize)]
struct PinnedSeries {
    owner: Owner,
    series: Series,
    /// The start and the commit time of its last row, unless retention had removed that.
    mark: Option<(i64, i64)>,
}

impl Snapshot {
    /// For [`Log::snapshot_at`]. It leaves out the monitors, and the machine time on which the horizon can depend.
    pub fn pin(&self) -> Result<Vec<u8>> {
        let pinned = |(owner, &series): (&Owner, &Series)| {
            Ok(PinnedSeries { owner: owner.clone(), series, mark: self.mark(owner, series.last_seq)? })
        };
        let series = self.catalog.series.iter().filter(|(owner, _)| !matches!(owner, Owner::List(..)));
        let types = self.catalog.types.values().cloned().collect();
        Ok(Pin { head: self.catalog.head, types, series: series.map(pinned).collect::<Result<_>>()? }.to_bytes())
    }

    /// The types of a pinned snapshot, without its store.
    pub fn pinned_types(pin: &[u8]) -> Option<Vec<Arc<TypeDef>>> {
        Some(Pin::from_bytes(pin)?.types.into_iter().map(|stored| stored.def).collect())
    }

    /// Whether every row of a type and stream that this snapshot had is still stored.
    pub fn still_has_all(&self, type_name: &str, stream: &Arc<str>) -> Result<bool> {
        let owner = Owner::Stream(type_name.into(), Arc::clone(stream));
        let Some(then) = self.catalog.series.get(&owner) else { return Ok(true) };
        let last = then.last_seq;
        let (blocks, now) = self.log.blocks((&owner, then.id), Search::After(last), |block| block.seq.last > last)?;
        let mut later = 0;
        for block in &blocks {
            later += block.summary.rows;
            if block.summary.seq.first <= last {
                later -= block.open()?.seq()?.to_vec().into_iter().filter(|&seq| seq as u64 <= last).count() as u64;
            }
        }
        Ok(now.rows == then.rows + later)
    }

    fn mark(&self, owner: &Owner, seq: u64) -> Result<Option<(i64, i64)>> {
        let Some(series) = self.catalog.series.get(owner).filter(|_| seq > 0) else { return Ok(None) };
        let holds_it = |block: &Summary| (block.seq.first..=block.seq.last).contains(&seq);
        let (blocks, _) = self.log.blocks((owner, series.id), Search::After(seq - 1), holds_it)?;
        let Some(block) = blocks.first() else { return Ok(None) };
        let Rows { batch, appended } = block.read(&*self.catalog.def(owner)?, &[])?;
        let row = batch.seq.to_vec().into_iter().position(|other| other as u64 == seq);
        Ok(row.map(|row| (batch.start.get(row), appended.get(row))))
    }

    fn continues(&self, PinnedSeries { owner, series: then, mark }: &PinnedSeries) -> Result<bool> {
        let is_later = |now: &&Series| now.id == then.id && now.last_seq >= then.last_seq && now.origin <= then.origin;
        let Some(now) = self.catalog.series.get(owner).filter(is_later) else { return Ok(false) };
        Ok(match self.mark(owner, then.last_seq)? {
            None => now.removed.is_some_and(|removed| removed.seq >= then.last_seq) || then.last_seq == 0,
            found => found == *mark,
        })
    }
}

impl Log {
    /// The snapshot that gave this pin. `Conflict` unless this is its store, or a copy that was made later.
    pub fn snapshot_at(&self, pin: &[u8]) -> Result<Snapshot> {
        let other = || {
            let message = format!("{} is another store, or a copy from an earlier time", self.dir().display());
            Error::new(ErrorKind::Conflict, message)
        };
        let (Pin { head, types, series }, now) = (Pin::from_bytes(pin).ok_or_else(other)?, self.snapshot()?);
        let has_grown = |then: &StoredType| {
            let (then, now) = (&then.def, now.type_def(&then.def.name));
            now.is_some_and(|now| {
                then.fields.len() <= now.fields.len()
                    && then.fields.iter().zip(&now.fields).all(|(then, now)| then.name == now.name)
                    && then.evolve(&now).is_ok()
            })
        };
        if now.catalog.head.seq < head.seq || !types.iter().all(has_grown) {
            return Err(other());
        }
        for pinned in &series {
            if !now.continues(pinned)? {
                return Err(other());
            }
        }
        let catalog = Catalog {
            head,
            types: types.into_iter().map(|stored| (stored.def.name.as_str().into(), stored)).collect(),
            series: series.into_iter().map(|pinned| (pinned.owner, pinned.series)).collect(),
            monitors: Default::default(),
        };
        Ok(Snapshot::new(self.clone(), Arc::new(catalog)))
    }
}
