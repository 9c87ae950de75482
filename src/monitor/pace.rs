//! Keeping corrections to a part of a monitor's time.
//!
//! Under constant disorder nearly every step has a late row, and a rerun costs as much for one as for a thousand. So the monitor
//! rests after one, and the next takes all that has come meanwhile.

use std::time::{Duration, Instant};

use super::step::Step;

/// A rest is so many times as long as a correction, up to a limit.
const RESTS: u32 = 4;
const LONGEST: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Pace {
    /// The time that the correction under way has taken, and the one before it.
    present: Duration,
    last: Duration,
    /// When that ended, and the rest that follows it.
    rest: Option<(Instant, Duration)>,
}

impl Pace {
    pub fn note(&mut self, step: &Step, goes_on: bool) {
        self.present += step.correcting;
        if !goes_on && (step.read > 0 || !self.present.is_zero()) {
            // One long correction, as of a file that was filled in, says nothing of the next.
            self.rest = Some((Instant::now(), LONGEST.min(RESTS * self.present.min(self.last))));
            self.last = std::mem::take(&mut self.present);
        }
    }

    pub fn rest(&self) -> Duration {
        self.rest.map_or(Duration::ZERO, |(since, length)| length.saturating_sub(since.elapsed()))
    }
}
