//! Which rows a probe sees. Inside a condition that waits, those need not be the rows that are there now.

use super::clock::Phase;
use crate::expr::{Due, Scope};
use crate::plan::layout::{LEFT, LEFT_TIME, NEVER, PRESENT, SERIAL, TIME};
use crate::plan::{Verdict, Wait};

#[derive(Debug, Default, Clone, Copy)]
pub enum View {
    #[default]
    Now,
    /// Those that were there at some moment from this change on.
    Since(u64),
    /// Those that were there just after this change.
    AtSerial(u64),
    /// Those that were there at the end of this part of an instant.
    AtEndOf(i64, Phase),
}

impl View {
    #[inline]
    pub fn of(wait: &Wait, verdict: Verdict, due: Due, scope: &Scope) -> View {
        let Some(prefix) = &wait.prefix else { return View::Now };
        let rows = prefix.iter().map(|&table| scope.ring(table).current());
        let (serial, time) =
            rows.fold((NEVER, i64::MIN), |(serial, time), row| (serial.max(row[SERIAL]), time.max(row[TIME] as i64)));
        let phase = if due.inclusive { Phase::Entering } else { Phase::Opening };
        match verdict {
            Verdict::Aggregate(_) if (time, Phase::of(serial)) > (due.time, phase) => View::AtSerial(serial),
            Verdict::Aggregate(_) => View::AtEndOf(due.time, phase),
            _ => View::Since(serial),
        }
    }

    /// Of a row that can leave.
    #[inline]
    pub fn shows(&self, row: &[u64]) -> bool {
        let left = row[LEFT];
        match *self {
            View::Now => left == PRESENT,
            View::Since(serial) => left > serial,
            View::AtSerial(serial) => row[SERIAL] <= serial && left > serial,
            View::AtEndOf(time, phase) => {
                let is_by_then =
                    |time_at: usize, serial: u64| (row[time_at] as i64, Phase::of(serial)) <= (time, phase);
                is_by_then(TIME, row[SERIAL]) && (left == PRESENT || (left > NEVER && !is_by_then(LEFT_TIME, left)))
            }
        }
    }
}
