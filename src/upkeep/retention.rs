//! How long rows are kept, and removing the others.

use std::time::Duration;

use whilst_storage::Removals;

use crate::time::nanos;
use crate::{Error, Result, Store, Timestamp};

/// How long the rows of a type are kept.
///
/// Whatever it says, a store keeps what a monitor has not read or needs for recovery, and each fact's current version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Retention {
    /// Nothing is removed.
    #[default]
    Forever,
    /// From an event's end to the latest time in the log. A few rows that are dated long after all the others do not
    /// count as that time.
    For(Duration),
    /// Only what the monitors need. A type that no monitor reads is kept whole.
    Needed,
}

/// What [`Store::compact`] did, or would do.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compaction {
    /// The events and facts that retention removed.
    pub removed_rows: u64,
    /// For each type that its policy applied to, in order of name.
    pub types: Vec<Removal>,
}

/// What retention did to one type.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Removal {
    /// The name of the type.
    pub type_name: String,
    /// How many of its rows went.
    pub rows: u64,
    /// The latest end among those.
    pub through: Option<Timestamp>,
    /// If the log ends in a few rows that are dated long after all the others: how many they are, and the time from
    /// which the duration was counted instead. An [advance](crate::Write::advance) makes them count.
    pub strays: Option<(u64, Timestamp)>,
}

impl Compaction {
    fn of(removals: Removals) -> Compaction {
        let public = |(type_name, whilst_storage::Removal { rows, through, strays })| Removal {
            type_name,
            rows,
            through: through.map(Timestamp),
            strays: strays.map(|(count, time)| (count, Timestamp(time))),
        };
        let types: Vec<Removal> = removals.into_iter().map(public).collect();
        Compaction { removed_rows: types.iter().map(|removal| removal.rows).sum(), types }
    }
}

impl Store {
    /// Records how long a type is kept. Running monitors apply it as they go, and so does [`compact`](Store::compact).
    pub fn set_retention(&self, type_name: &str, retention: Retention) -> Result<()> {
        let stored = self.policy(type_name, retention)?;
        Ok(self.log.write(|txn| txn.set_retention(type_name, stored))?)
    }

    /// Removes every row that [retention](Store::set_retention) lets go, gives dead space back to the disk, and
    /// rebuilds a missing text index.
    pub fn compact(&self) -> Result<Compaction> {
        Ok(Compaction::of(self.log.compact()?.types))
    }

    /// What [`compact`](Store::compact) would remove if these policies were set beside the stored ones. It only reads.
    pub fn preview_retention(&self, policies: &[(&str, Retention)]) -> Result<Compaction> {
        let stored = policies.iter().map(|&(name, retention)| Ok((name, self.policy(name, retention)?)));
        Ok(Compaction::of(self.log.preview_retention(&stored.collect::<Result<Vec<_>>>()?)?))
    }

    fn policy(&self, type_name: &str, retention: Retention) -> Result<whilst_storage::Retention> {
        let snapshot = self.log.snapshot()?;
        snapshot.type_def(type_name).ok_or_else(|| Error::unknown_type(type_name, &snapshot.types()))?;
        Ok(match retention {
            Retention::Forever => whilst_storage::Retention::Forever,
            Retention::For(duration) => whilst_storage::Retention::For(nanos(duration)),
            Retention::Needed => whilst_storage::Retention::Needed,
        })
    }
}
