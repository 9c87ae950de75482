//! A place in the order in which rows enter.

use serde::{Deserialize, Serialize};
use whilst_storage::model::{Arrives, Batch};

/// Just after the row with this entry time and sequence number, whether or not there is one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub time: i64,
    pub seq: u64,
}

impl Position {
    pub const START: Position = Position { time: i64::MIN, seq: 0 };

    /// The last position at which nothing of this instant can have fired.
    pub fn before(time: i64) -> Position {
        Position { time: time.saturating_sub(1), seq: u64::MAX }
    }

    /// After every row of this instant, which has not yet closed.
    pub fn after_rows_of(time: i64) -> Position {
        Position { time, seq: u64::MAX - 1 }
    }

    /// The earliest instant that is reported by a run which reports from this position on.
    pub fn first_instant(self) -> i64 {
        self.time.saturating_add((self.seq == u64::MAX).into())
    }

    /// The earliest time at which a row that is appended later comes after it.
    pub fn first_open(self) -> i64 {
        self.time.saturating_add((self.seq >= u64::MAX - 1).into())
    }

    pub fn of_row(batch: &Batch, arrives: Arrives, row: usize) -> Position {
        Position { time: batch.entry(arrives).get(row), seq: batch.seq.get(row) as u64 }
    }
}
