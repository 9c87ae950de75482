//! Looking after a store.

mod prometheus;
mod status;

use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
pub use status::Status;

use crate::monitor::State;
use crate::time::nanos;
use crate::{Error, ErrorKind, Result, Store};

/// How long the rows of a type are kept.
///
/// Whatever it says, a store keeps what a monitor has not read or needs for recovery, and each fact's current version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Retention {
    /// Nothing is removed.
    #[default]
    Forever,
    /// From an event's end to the latest time in the log.
    For(Duration),
    /// Only what the monitors need. A type that no monitor reads is kept whole.
    Needed,
}

/// What [`Store::compact`] did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compaction {
    /// The events and facts that retention removed.
    pub removed_rows: u64,
}

impl Store {
    /// The store's types, time ranges and sizes, and how each monitor is doing.
    pub fn status(&self) -> Result<Status> {
        Status::of(&self.log)
    }

    /// Checks every stored byte. Damage is not an error here, but the subject of the report.
    pub fn verify(&self) -> Result<Verification> {
        let whilst_storage::Verified { blocks, rows, bytes, mut damage } = self.log.verify()?;
        if damage.is_empty() {
            let snapshot = self.log.snapshot()?;
            let records = snapshot.monitors().into_iter().map(|(name, stored)| State::decode(name, stored));
            damage.extend(records.filter_map(|record| Some(record.err()?.to_string())));
        }
        Ok(Verification { sound: damage.is_empty(), rows, blocks, bytes, damage })
    }

    /// Records how long a type is kept. Running monitors apply it as they go, and so does [`compact`](Store::compact).
    pub fn set_retention(&self, type_name: &str, retention: Retention) -> Result<()> {
        let snapshot = self.log.snapshot()?;
        snapshot.type_def(type_name).ok_or_else(|| Error::unknown_type(type_name, &snapshot.types()))?;
        let stored = match retention {
            Retention::Forever => whilst_storage::Retention::Forever,
            Retention::For(duration) => whilst_storage::Retention::For(nanos(duration)),
            Retention::Needed => whilst_storage::Retention::Needed,
        };
        Ok(self.log.write(|txn| txn.set_retention(type_name, stored))?)
    }

    /// Removes every row that [retention](Store::set_retention) lets go, gives dead space back to the disk, and
    /// rebuilds a missing text index.
    pub fn compact(&self) -> Result<Compaction> {
        Ok(Compaction { removed_rows: self.log.compact()?.rows })
    }

    /// Copies the store, as it is at one instant, into a directory that is missing or empty. Others may go on writing.
    pub fn backup(&self, dir: impl AsRef<Path>) -> Result<()> {
        self.log.backup(dir.as_ref()).map_err(|error| match error.kind() {
            whilst_storage::ErrorKind::Conflict => Error::new(ErrorKind::InvalidArgument, error.to_string()),
            _ => error.into(),
        })
    }

    /// Removes a monitor with its matches, so that it holds no events back. It fails with [`ErrorKind::Busy`] while the
    /// monitor is open.
    pub fn drop_monitor(&self, name: &str) -> Result<()> {
        // One whose record is damaged can be dropped all the same.
        State::of(&self.log.snapshot()?, name)
            .err()
            .filter(|error| error.kind() == ErrorKind::NotFound)
            .map_or(Ok(()), Err)?;
        let _claim = self.log.claim(name)?;
        Ok(self.log.write(|txn| txn.drop_monitor(name))?)
    }
}

/// What [`Store::verify`] found, to print or to serialize.
#[derive(Debug, Clone, Serialize)]
pub struct Verification {
    sound: bool,
    rows: u64,
    blocks: u64,
    bytes: u64,
    damage: Vec<String>,
}

impl Verification {
    /// Whether no damage was found.
    pub fn is_sound(&self) -> bool {
        self.sound
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.damage.iter().try_for_each(|damage| writeln!(f, "{damage}"))?;
        let verdict = if self.sound { "sound" } else { "damaged" };
        write!(f, "{verdict}: checked {} rows, {}", self.rows, size_text(self.bytes))
    }
}

fn size_text(bytes: u64) -> String {
    let units = [("GiB", 30), ("MiB", 20), ("KiB", 10)];
    let unit = units.into_iter().find(|(_, shift)| bytes >> shift > 0);
    unit.map_or_else(
        || format!("{bytes} B"),
        |(name, shift)| format!("{:.1} {name}", bytes as f64 / (1_u64 << shift) as f64),
    )
}
