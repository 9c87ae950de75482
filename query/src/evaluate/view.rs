//! Which rows a probe sees. Inside a condition that waits, those need not be the rows that are there now.

use super::clock::Phase;
use super::scope::{Due, Scope};
use crate::plan::layout::{LEFT, LEFT_TIME, NEVER, PRESENT, STEP, TIME};
use crate::plan::{Verdict, Wait};

#[derive(Debug, Default, Clone, Copy)]
pub enum View {
    #[default]
    Now,
    /// Those that were there at some moment from this step on.
    Since(u64),
    /// Those that were there just after this step.
    AtStep(u64),
    /// Those that were there at the end of this part of an instant.
    AtEndOf(i64, Phase),
}

impl View {
    #[inline]
    pub fn of(wait: &Wait, verdict: Verdict, due: Due, scope: &Scope) -> View {
        let Some(prefix) = &wait.prefix else { return View::Now };
        let rows = prefix.iter().map(|&memory| scope.rings[memory].current());
        let (step, time) =
            rows.fold((NEVER, i64::MIN), |(step, time), row| (step.max(row[STEP]), time.max(row[TIME] as i64)));
        let phase = if due.inclusive { Phase::Entering } else { Phase::Opening };
        match verdict {
            Verdict::Aggregate(_) if (time, Phase::of(step)) > (due.time, phase) => View::AtStep(step),
            Verdict::Aggregate(_) => View::AtEndOf(due.time, phase),
            _ => View::Since(step),
        }
    }

    /// Of a row that can leave.
    #[inline]
    pub fn shows(&self, row: &[u64]) -> bool {
        let left = row[LEFT];
        match *self {
            View::Now => left == PRESENT,
            View::Since(step) => left > step,
            View::AtStep(step) => row[STEP] <= step && left > step,
            View::AtEndOf(time, phase) => {
                let is_by_then = |time_at: usize, step: u64| (row[time_at] as i64, Phase::of(step)) <= (time, phase);
                is_by_then(TIME, row[STEP]) && (left == PRESENT || (left > NEVER && !is_by_then(LEFT_TIME, left)))
            }
        }
    }
}
