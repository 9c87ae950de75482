//! Reading and writing the catalog's tables.

use std::collections::BTreeMap;

use super::{Table, Tx};
use crate::Result;
use crate::catalog::{Catalog, FORMAT, Head, READABLE, other_format};
use crate::codec::Codec;

impl Tx<'_> {
    /// Every transaction begins with this, so a process that has the store open while a later release migrates it stops
    /// before it reads or writes anything.
    pub(super) fn read_head(mut self) -> Result<Self> {
        let mut found = None;
        self.each(Table::Head, .., |_, value| {
            let (format, value) = u32::from_front(value)?;
            found = Some(if READABLE.contains(&format) { Ok((format, Head::from_bytes(value)?)) } else { Err(format) });
            Some(())
        })?;
        let found = found.ok_or_else(|| self.index.damaged("a record in head is missing"))?;
        (self.format, self.head) = found.map_err(|format| other_format(&self.index.store.path, format))?;
        Ok(self)
    }

    pub fn put_head(&mut self, head: Head) -> Result<()> {
        self.put(Table::Head, &[], &(FORMAT, head))
    }
}

impl Catalog {
    pub fn load(tx: &Tx<'_>) -> Result<Catalog> {
        fn load<K: Codec + Ord, V: Codec>(tx: &Tx<'_>, table: Table) -> Result<BTreeMap<K, V>> {
            let mut map = BTreeMap::new();
            tx.each(table, .., |key, value| {
                map.insert(K::from_bytes(key)?, V::from_bytes(value)?);
                Some(())
            })?;
            Ok(map)
        }
        Ok(Catalog {
            head: tx.head,
            types: load(tx, Table::Types)?,
            series: load(tx, Table::Series)?,
            monitors: load(tx, Table::Monitors)?,
        })
    }

    /// Writes what differs from `old`. If the transaction then has anything to commit, it gets the next number.
    pub fn save(&mut self, old: &Catalog, tx: &mut Tx<'_>) -> Result<()> {
        fn save<K: Codec + Ord, V: Codec + PartialEq>(
            tx: &mut Tx<'_>,
            table: Table,
            (new, old): (&BTreeMap<K, V>, &BTreeMap<K, V>),
        ) -> Result<()> {
            old.keys().filter(|key| !new.contains_key(key)).try_for_each(|key| tx.remove(table, &key.to_bytes()))?;
            let mut changed = new.iter().filter(|&(key, value)| old.get(key) != Some(value));
            changed.try_for_each(|(key, value)| tx.put(table, &key.to_bytes(), value))
        }
        save(tx, Table::Types, (&self.types, &old.types))?;
        save(tx, Table::Series, (&self.series, &old.series))?;
        save(tx, Table::Monitors, (&self.monitors, &old.monitors))?;
        if tx.is_changed() || self.head != old.head {
            self.head.commit += 1;
            tx.put_head(self.head)?;
        }
        Ok(())
    }
}
