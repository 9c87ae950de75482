//! Which times a batch or a hopping window holds.
//!
//! ```text
//! window:hop( 10s, 4s )     ends at  4    8   12   16   20
//! an event at 5 s           is in         ###  ###             and leaves at 16, whose window begins at 6
//! ```

use super::multiples::{DAY, Multiples};

/// Windows of one length, of which one ends at each step. They are batches if the step is the length.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hops<'a> {
    pub length: i64,
    pub steps: Multiples<'a>,
}

impl Hops<'_> {
    pub fn is_batch(self) -> bool {
        self.length == self.steps.length
    }

    /// The earliest time in the window that ends at this step.
    pub fn start(self, end: i64) -> i64 {
        if self.is_batch() { self.steps.floor(end.saturating_sub(1)) } else { self.shift(end, -self.length) }
    }

    /// The first step whose window begins after a time.
    pub fn leaves_at(self, time: i64) -> i64 {
        self.steps.after(if self.is_batch() { self.steps.after(time) } else { self.shift(time, self.length) })
    }

    /// Whole days that step by whole days are counted on the local calendar.
    fn shift(self, time: i64, by: i64) -> i64 {
        if self.steps.zone.is_none() || by % DAY != 0 || self.steps.length % DAY != 0 {
            return time.saturating_add(by);
        }
        let days = Multiples { length: DAY, ..self.steps };
        days.floor(days.floor(time).saturating_add(by).saturating_add(DAY / 2))
    }
}

#[test]
fn a_week_of_local_days_begins_at_midnight_across_a_change_of_clocks() -> Result<(), jiff::Error> {
    let nanos = |text: &str| text.parse().map(|time: jiff::Timestamp| time.as_nanosecond() as i64);
    let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3")?;
    let week = Hops { length: 7 * DAY, steps: Multiples { length: DAY, zone: Some(&zone) } };
    let (start, end) = (nanos("2026-03-24T23:00:00Z")?, nanos("2026-03-31T22:00:00Z")?);
    assert_eq!([week.start(end), week.leaves_at(start - 1), week.leaves_at(start)], [start, end, end + DAY]);
    Ok(())
}
