//! Driving the evaluator with rows that arrive over time, and not in order. Sessions and monitors share this.
//!
//! Events enter in the order (entry time, sequence number), and a [`Position`](whilst_query::Position) is a place in that order. Rows wait in a
//! queue for each source until the [`Driver`] is told to go to a later position. What fires between two positions depends only
//! on the rows between them, not on the steps taken, so a run can stop at any position and another take over there.
//! The driver stops short at such a position when much has fired, so a step's matches are bounded however many its rows make.
//!
//! An undated fact that comes after the origin waits like an event, with the instant at which it takes effect as its time.

mod driver;
mod queue;

pub(crate) use driver::Driver;
use whilst_storage::model;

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

/// The last instant on which what enters at a time can bear. It is the reverse of [`look_back`].
pub(crate) fn look_ahead(time: i64, lookback: i64, silences: impl Iterator<Item = std::ops::Range<i64>>) -> i64 {
    let crossed = silences.filter(|it| (it.start.saturating_sub(lookback).saturating_sub(1)..=it.end).contains(&time));
    crossed.map(|silence| silence.end).fold(time, i64::max).saturating_add(lookback)
}
