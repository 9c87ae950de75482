//! Looking after a store.

mod backup;
mod inputs;
mod prometheus;
mod retention;
mod status;
mod widen;

use std::fmt;

pub use retention::{Compaction, Removal, Retention};
use serde::Serialize;
pub use status::Status;

use crate::monitor::State;
use crate::table::size_text;
use crate::{ErrorKind, Result, Store};

impl Store {
    /// The store's types, time ranges and sizes, and how each monitor is doing.
    pub fn status(&self) -> Result<Status> {
        Status::of(self)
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

    /// Takes back a row that was stored by mistake, such as the first half of a line. Its number is not given again.
    ///
    /// False if the row stays: while a monitor runs, once one has read it, and for a row of a lookup table.
    pub fn withdraw(&self, seq: u64) -> Result<bool> {
        Ok(self.log.withdraw(seq, |name, stored| {
            self.log.is_claimed(name).unwrap_or(true) || !State::decode(name, stored).is_ok_and(|state| state.seq < seq)
        })?)
    }

    /// Removes a monitor with its matches, so that it holds no events back. It fails with [`ErrorKind::Busy`] while the
    /// monitor is open.
    ///
    /// The [position](Store::position) `monitor:NAME` goes with it, so that a receiver can tell a monitor from its successor.
    pub fn drop_monitor(&self, name: &str) -> Result<()> {
        // One whose record is damaged can be dropped all the same.
        State::of(&self.log.snapshot()?, name)
            .err()
            .filter(|error| error.kind() == ErrorKind::NotFound)
            .map_or(Ok(()), Err)?;
        let _claim = self.log.claim(name)?;
        let own = format!("monitor:{name}");
        let stored = self.position(&own)?;
        Ok(self.log.write(|txn| {
            txn.set_position(own.as_bytes(), stored.as_deref(), None).and_then(|()| txn.drop_monitor(name))
        })?)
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
