//! A redb transaction over tables of bytes, whose values carry a checksum.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use redb::{ReadTransaction, ReadableTable, TableDefinition, WriteTransaction};

use super::Index;
use super::file::Handle;
use crate::Result;
use crate::catalog::{FORMAT, Head};
use crate::codec::Codec;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    Head,
    Types,
    Series,
    Monitors,
    Positions,
    Segments,
    Tail,
    BySeq,
    ByStart,
    ByEnd,
    Text,
}

impl Table {
    pub const ALL: [Table; 11] = {
        use Table::*;
        [Table::Head, Types, Series, Monitors, Positions, Segments, Tail, BySeq, ByStart, ByEnd, Text]
    };

    fn name(self) -> &'static str {
        match self {
            Table::Head => "head",
            Table::Types => "types",
            Table::Series => "series",
            Table::Monitors => "monitors",
            Table::Positions => "positions",
            Table::Segments => "segments",
            Table::Tail => "tail",
            Table::BySeq => "by_seq",
            Table::ByStart => "by_start",
            Table::ByEnd => "by_end",
            Table::Text => "text",
        }
    }

    fn definition(self) -> TableDefinition<'static, &'static [u8], &'static [u8]> {
        TableDefinition::new(self.name())
    }

    fn checksum(self, key: &[u8], value: &[u8]) -> [u8; 4] {
        let mut sum = crc32fast::Hasher::new();
        [self.name().as_bytes(), key, value].into_iter().for_each(|bytes| sum.update(bytes));
        sum.finalize().to_le_bytes()
    }
}

enum Inner {
    Read(ReadTransaction),
    Write(Box<WriteTransaction>),
}

pub(crate) struct Tx<'a> {
    pub index: &'a Index,
    /// As it was when the transaction began.
    pub head: Head,
    pub format: u32,
    inner: Inner,
    /// Dropped after the transaction, which closing the file would cut short.
    _handle: Arc<Handle>,
    changed: bool,
}

type Bounds<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);
type Visit<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> bool;

fn walk(
    table: impl ReadableTable<&'static [u8], &'static [u8]>,
    keys: Bounds<'_>,
    visit: Visit<'_>,
) -> Result<(), redb::Error> {
    for entry in table.range(keys)? {
        let (key, value) = entry?;
        if !visit(key.value(), value.value()) {
            break;
        }
    }
    Ok(())
}

impl<'a> Tx<'a> {
    pub(super) fn reading(index: &'a Index) -> Result<Self> {
        index.begin_read().map(|(handle, tx)| Tx::new(index, handle, Inner::Read(tx)))
    }

    pub(super) fn writing(index: &'a Index) -> Result<Self> {
        index.begin_write().map(|(handle, tx)| Tx::new(index, handle, Inner::Write(Box::new(tx))))
    }

    fn new(index: &'a Index, handle: Arc<Handle>, inner: Inner) -> Self {
        Tx { index, head: Head::EMPTY, format: FORMAT, inner, _handle: handle, changed: false }
    }

    /// Calls `visit` with each key and checked value in a range. It returns `None` for a value that makes no sense.
    pub fn each(
        &self,
        table: Table,
        keys: impl RangeBounds<Vec<u8>>,
        mut visit: impl FnMut(&[u8], &[u8]) -> Option<()>,
    ) -> Result<()> {
        let keys = (keys.start_bound().map(Vec::as_slice), keys.end_bound().map(Vec::as_slice));
        let mut sound = true;
        let mut checked = |key: &[u8], stored: &[u8]| {
            let value = stored.split_last_chunk().filter(|(value, sum)| **sum == table.checksum(key, value));
            sound = value.and_then(|(value, _)| visit(key, value)).is_some();
            sound
        };
        self.index.attempt(|| match &self.inner {
            Inner::Read(tx) => walk(tx.open_table(table.definition())?, keys, &mut checked),
            Inner::Write(tx) => walk(tx.open_table(table.definition())?, keys, &mut checked),
        })?;
        if sound { Ok(()) } else { Err(self.index.damaged(format_args!("a record in {} is invalid", table.name()))) }
    }

    pub fn values<V: Codec>(&self, table: Table, keys: impl RangeBounds<Vec<u8>>) -> Result<Vec<V>> {
        let mut values = Vec::new();
        self.each(table, keys, |_, value| V::from_bytes(value).map(|value| values.push(value)))?;
        Ok(values)
    }

    pub fn get<V: Codec>(&self, table: Table, key: &[u8]) -> Result<Option<V>> {
        Ok(self.values(table, key.to_vec()..=key.to_vec())?.pop())
    }

    /// A record that others refer to.
    pub fn require<V: Codec>(&self, table: Table, key: &[u8]) -> Result<V> {
        self.get(table, key)?.ok_or_else(|| self.index.damaged(format_args!("a record in {} is missing", table.name())))
    }

    pub fn put(&mut self, table: Table, key: &[u8], value: &impl Codec) -> Result<()> {
        self.put_bytes(table, key, value.to_bytes())
    }

    pub fn put_bytes(&mut self, table: Table, key: &[u8], mut value: Vec<u8>) -> Result<()> {
        value.extend(table.checksum(key, &value));
        self.change(|tx| Ok(tx.open_table(table.definition())?.insert(key, value.as_slice()).map(drop)?))
    }

    pub fn remove(&mut self, table: Table, key: &[u8]) -> Result<()> {
        self.change(|tx| Ok(tx.open_table(table.definition())?.remove(key).map(drop)?))
    }

    pub(super) fn create_tables(&mut self) -> Result<()> {
        Table::ALL
            .into_iter()
            .try_for_each(|table| self.change(|tx| Ok(tx.open_table(table.definition()).map(drop)?)))
    }

    fn change(&mut self, call: impl FnOnce(&WriteTransaction) -> Result<(), redb::Error>) -> Result<()> {
        let Inner::Write(tx) = &self.inner else { return Err(self.index.read_only()) };
        self.changed = true;
        self.index.attempt(|| call(tx))
    }

    pub fn is_changed(&self) -> bool {
        self.changed
    }

    pub fn commit(self) -> Result<()> {
        match self.inner {
            Inner::Read(_) => Ok(()),
            Inner::Write(tx) => self.index.attempt(|| Ok(tx.commit()?)),
        }
    }
}
