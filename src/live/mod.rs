//! Driving the evaluator with rows that arrive over time, and not in order. Sessions and monitors share this.
//!
//! Events enter in the order (entry time, sequence number), and a [`Cut`] is a place in that order. Rows wait in a
//! queue for each source until the [`Driver`] is told to go to a later cut. What fires between two cuts depends only
//! on the rows between them, not on the steps taken, so a run can stop at any cut and another take over there.
//! The driver stops short at such a cut when much has fired, so a step's matches are bounded however many its rows make.
//!
//! An undated fact that comes after the origin waits like an event, with the instant at which it was met as its start.

mod driver;
mod queue;

pub(crate) use driver::Driver;
use serde::{Deserialize, Serialize};
use whilst_storage::model::{self, Arrives, Batch};

/// Just after the row with this entry time and sequence number, whether or not there is one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Cut {
    pub time: i64,
    pub seq: u64,
}

impl Cut {
    pub const START: Cut = Cut { time: i64::MIN, seq: 0 };

    /// The last cut at which nothing of this instant can have fired.
    pub fn before(time: i64) -> Cut {
        Cut { time: time.saturating_sub(1), seq: u64::MAX }
    }

    /// After every row of this instant, which has not yet closed.
    pub fn after_rows_of(time: i64) -> Cut {
        Cut { time, seq: u64::MAX - 1 }
    }

    /// The earliest instant that is reported by a run which reports from this cut on.
    pub fn first_instant(self) -> i64 {
        self.time.saturating_add((self.seq == u64::MAX).into())
    }

    pub fn of_row(batch: &Batch, arrives: Arrives, row: usize) -> Cut {
        Cut { time: batch.entry(arrives).get(row), seq: batch.seq.get(row) as u64 }
    }
}

/// How far the rules can follow a clock. They wait before a silence until the clock is past it, since a row may yet
/// end it sooner.
pub(crate) fn settled(stretches: &[(i64, i64)], clock: i64) -> i64 {
    model::silences(stretches).find(|silence| silence.contains(&clock)).map_or(clock, |silence| silence.start - 1)
}

/// Where a run must begin to be exact from an instant on. What waits for a first window lasts through a silence.
pub(crate) fn look_back(time: i64, lookback: i64, mut silences: impl Iterator<Item = std::ops::Range<i64>>) -> i64 {
    let since = time.saturating_sub(lookback);
    let crossed = silences.find(|silence| (silence.start..=silence.end).contains(&since));
    crossed.map_or(since, |silence| silence.start.saturating_sub(lookback).saturating_sub(1))
}
