//! Lookup tables: all the rows that one source has of an undated, keyed fact.

use std::sync::Arc;

use whilst_storage::model::{Batch, TypeDef};

use super::{Columns, Target};
use crate::{Error, Result, Store, Timestamp};

/// Every row that a source, such as a file, has now of an undated fact with a `@key`. See [`Write::table`](crate::Write::table).
///
/// The store remembers what each source last had, and writes only the difference. A row that has left the source is
/// deleted, unless it has been written from elsewhere since, or another source has its key: that one's row then holds.
/// Of two rows with one key, the later counts.
///
/// ```
/// use whilst::{Columns, LookupTable, Rules, Store};
///
/// let store = Store::temporary()?;
/// store.declare(&Rules::compile("declare Allowed  ip : String @key  end")?)?;
/// let load = |ips: &[&str]| {
///     let mut write = store.write();
///     write.table("Allowed", LookupTable::new("directory", Columns::new().strings("ip", ips)))?;
///     write.commit().map(|receipt| (receipt.tables[0].added, receipt.tables[0].removed))
/// };
/// assert_eq!(load(&["192.0.2.1", "192.0.2.2"])?, (2, 0));
/// assert_eq!(load(&["192.0.2.2"])?, (0, 1));
/// assert_eq!(load(&["192.0.2.2"])?, (0, 0));
/// # Ok::<(), whilst::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct LookupTable {
    columns: Columns,
    terms: Terms,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Terms {
    pub source: String,
    pub is_partial: bool,
    pub overrides: bool,
    pub succeeds: Vec<String>,
    /// Those of them that lose all their other keys.
    pub replaces: Vec<String>,
    pub changed_at: Option<Timestamp>,
}

impl LookupTable {
    /// The rows of the source of this name. The readers of files use names that begin with `file:`.
    pub fn new(source: &str, columns: Columns) -> Self {
        LookupTable { columns, terms: Terms { source: source.to_owned(), ..Terms::default() } }
    }

    /// Says that some of the source's rows may be missing, so that none is deleted.
    pub fn partial(mut self, is_partial: bool) -> Self {
        self.terms.is_partial = is_partial;
        self
    }

    /// Also puts back the rows that are as the source last had them, but have been changed or deleted from elsewhere.
    pub fn overriding(mut self, overrides: bool) -> Self {
        self.terms.overrides = overrides;
        self
    }

    /// Takes over from a source that is no more, such as this one under an earlier name, the keys that both have. If
    /// that is half of its keys or more, this is its next version, and its other keys are deleted.
    pub fn succeeding(mut self, source: &str) -> Self {
        self.terms.succeeds.push(source.to_owned());
        self
    }

    /// As [`succeeding`](Self::succeeding), but deletes that source's other keys however many they are.
    pub fn replacing(mut self, source: &str) -> Self {
        self.terms.replaces.push(source.to_owned());
        self.succeeding(source)
    }

    /// Says when the source changed by the machine's clock, if events from before then may not have been stored yet.
    ///
    /// Where a monitor reads the table and events keep that clock's time, the changes take effect then, or at the
    /// monitor's clock if that is later.
    pub fn changed_at(mut self, time: Timestamp) -> Self {
        self.terms.changed_at = Some(time);
        self
    }

    pub(super) fn checked(self, def: Arc<TypeDef>, target: Target) -> Result<Version> {
        if !def.is_undated() || !def.is_keyed() {
            let message = format!("{} is no lookup table, which is a fact with a @key and no @timestamp", def.name);
            return Err(Error::argument(message));
        }
        Ok(Version { rows: self.columns.into_batch(&def)?, target, terms: self.terms })
    }
}

/// A table whose rows have been checked.
#[derive(Debug)]
pub(super) struct Version {
    pub target: Target,
    pub rows: Batch,
    pub terms: Terms,
}

/// How many facts a [`LookupTable`] changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableChange {
    /// Those with a new key.
    pub added: u64,
    /// Those with new values.
    pub changed: u64,
    /// Those that were deleted.
    pub removed: u64,
}

impl Store {
    /// The names of the sources that have rows of a [`LookupTable`] in it.
    ///
    /// # Errors
    /// [`Corrupt`](crate::ErrorKind::Corrupt) or [`Io`](crate::ErrorKind::Io) if the store cannot be read.
    pub fn table_sources(&self, target: impl Into<Target>) -> Result<Vec<String>> {
        Ok(self.log.positions_under(&prefix(&target.into()))?.into_iter().map(|(source, _)| source).collect())
    }
}

/// Of the positions that say which rows each source has. The length keeps any stream's name apart from a source's.
pub(super) fn prefix(target: &Target) -> String {
    format!("table:{}@{}:{}:", target.type_name, target.stream.len(), target.stream)
}
