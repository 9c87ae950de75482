//! A write transaction.
//!
//! It holds redb's write lock from start to end, and only its holder touches segments. The order is: write blocks at
//! each segment's committed length, sync them, commit the index, unlink dead segments. A crash before the commit leaves
//! bytes that nothing points to, and the next writer overwrites them.

mod append;
mod declare;
mod monitors;
mod segments;
mod series;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use append::Append;

use crate::block::Rows;
use crate::catalog::{Catalog, FORMAT, LogPosition, Owner, Retention, Series, missing, segment_name};
use crate::disk::File;
use crate::index::{Table, Tx};
use crate::log::Log;
use crate::model::{Batch, Column, ColumnData, Ints, Timestamp, TypeDef};
use crate::{Error, ErrorKind, Result, format, witness};

pub struct Txn<'a> {
    log: &'a Log,
    pub(crate) tx: Tx<'a>,
    before: Arc<Catalog>,
    pub(crate) catalog: Catalog,
    /// Read once the write lock is held.
    now: Timestamp,
    /// The segments that have yet to be synced.
    written: BTreeMap<u64, File>,
    /// The committed length of each segment that has been written to.
    lengths: BTreeMap<u64, u64>,
    /// The segments that no longer hold a block.
    dead: Vec<u64>,
}

impl fmt::Debug for Txn<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Txn").field("log", self.log).finish_non_exhaustive()
    }
}

impl<'a> Txn<'a> {
    pub(crate) fn begin(log: &'a Log) -> Result<Self> {
        let tx = log.0.index.write()?;
        let before = log.catalog(&tx)?;
        let catalog = Catalog::clone(&before);
        let (written, lengths, dead) = Default::default();
        Ok(Txn { log, tx, before, catalog, now: log.now(), written, lengths, dead })
    }

    /// Runs `body` and commits what it changed. Returns its result, and the catalog from before and after.
    pub(crate) fn run<T, E: From<Error>>(
        mut self,
        body: impl FnOnce(&mut Txn<'_>) -> Result<T, E>,
    ) -> Result<(T, [Arc<Catalog>; 2]), E> {
        let prepared = body(&mut self).and_then(|result| {
            self.catalog.save(&self.before, &mut self.tx)?;
            self.sync_segments()?;
            Ok(result)
        });
        let result = prepared.inspect_err(|_| self.take_back_blocks())?;
        if !self.tx.is_changed() {
            return Ok((result, [Arc::clone(&self.before), self.before]));
        }
        if self.tx.format < FORMAT {
            format::raise(&self.log.0.store)?;
        }
        self.tx.commit()?;
        witness::record(&self.log.0.store, self.catalog.head.commit);
        let after = self.log.remember(self.catalog);
        for id in self.dead {
            // The commit stands, and the next pass of retention removes a file that this cannot.
            let _ = self.log.0.segments.remove(&segment_name(id));
        }
        Ok((result, [self.before, after]))
    }

    /// The end of the log, with what this transaction has added.
    pub fn end(&self) -> LogPosition {
        self.catalog.end()
    }

    /// The machine clock, but never before an earlier stamp. No later event is stamped before it.
    pub fn stamp(&mut self) -> Timestamp {
        self.catalog.head.stamp = self.catalog.head.stamp.max(self.now);
        self.catalog.head.stamp
    }

    pub fn type_def(&self, name: &str) -> Option<Arc<TypeDef>> {
        self.catalog.type_def(name)
    }

    /// Records that every event before `to` has been appended. It does nothing unless that is news.
    pub fn advance(&mut self, to: Timestamp) -> Result<()> {
        if self.catalog.advanced_to().is_some_and(|before| before >= to.as_nanos()) {
            return Ok(());
        }
        self.push_time(&Owner::Advances, to, self.end().seq)
    }

    /// Records that a type's undated facts take effect at this time, or at their last date if that is later, from a
    /// sequence number on. Those before its first date hold from the beginning.
    pub fn date_facts(&mut self, type_name: &str, from_seq: u64, date: Timestamp) -> Result<()> {
        let owner = Owner::Dates(type_name.into());
        let last = self.catalog.series.get(&owner).and_then(|series| series.entries);
        if last.is_some_and(|dates| dates.last >= date.as_nanos()) {
            return Ok(());
        }
        self.push_time(&owner, date, from_seq)
    }

    fn push_time(&mut self, owner: &Owner, time: Timestamp, row: u64) -> Result<()> {
        let number = self.catalog.series.get(owner).map_or(0, |series| series.last_seq) + 1;
        let (seq, time) = (Ints::constant(number as i64, 1), Ints::constant(time.as_nanos(), 1));
        let row = Column { data: ColumnData::Long(Ints::constant(row as i64, 1)), nulls: None };
        self.push_rows(owner, Batch { seq, start: time.clone(), end: time, columns: vec![Some(row)], deleted: None })
    }

    /// Compare and set: a `Conflict` unless the stored value is `expected`. A `next` of `None` removes it.
    pub fn set_position(&mut self, key: &[u8], expected: Option<&[u8]>, next: Option<&[u8]>) -> Result<()> {
        if self.tx.get::<Vec<u8>>(Table::Positions, key)?.as_deref() != expected {
            return Err(conflict(format!("another writer has moved the position {:?}", String::from_utf8_lossy(key))));
        }
        match next {
            _ if next == expected => Ok(()),
            Some(next) => self.tx.put(Table::Positions, key, &next.to_vec()),
            None => self.tx.remove(Table::Positions, key),
        }
    }

    pub fn set_retention(&mut self, type_name: &str, retention: Retention) -> Result<()> {
        self.catalog.types.get_mut(type_name).ok_or_else(|| missing("type", type_name))?.retention = retention;
        Ok(())
    }

    /// Runs `change` on a series, which is begun if it is new.
    pub(crate) fn with_series<T>(
        &mut self,
        owner: &Owner,
        change: impl FnOnce(&mut Self, &mut Series) -> Result<T>,
    ) -> Result<T> {
        let mut series = self.catalog.series.get(owner).copied().unwrap_or_else(|| {
            self.catalog.head.next_series += 1;
            Series { id: self.catalog.head.next_series - 1, ..Series::default() }
        });
        let result = change(self, &mut series)?;
        self.catalog.series.insert(owner.clone(), series);
        Ok(result)
    }

    /// Adds rows, in order of their sequence numbers, to the end of a series.
    fn push_rows(&mut self, owner: &Owner, batch: Batch) -> Result<()> {
        const MILLISECOND: i64 = 1_000_000;
        // Whole milliseconds pack into two bytes a row, and rounding up keeps a stamp from seeming ahead of its commit.
        let now = (self.now.as_nanos() + MILLISECOND - 1).div_euclid(MILLISECOND) * MILLISECOND;
        let (def, rows) = (self.catalog.def(owner)?, Rows { appended: Ints::constant(now, batch.len()), batch });
        self.with_series(owner, |txn, series| txn.extend(series, &def, rows))
    }
}

fn conflict(message: String) -> Error {
    Error::new(ErrorKind::Conflict, message)
}
