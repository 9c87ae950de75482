//! What one step of a monitor gives, and when it has enough.

use std::time::Duration;

use super::change::Change;
use super::notices::Notices;
use super::settings::Settings;
use crate::Summary;

/// A step ends at the first chance after it has found this many matches, or bytes of them.
const MOST_MATCHES: u64 = 1 << 14;
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Step {
    pub changes: Vec<Change>,
    pub worked: bool,
    pub caught_up: bool,
    /// Whether a new worker must take over after it.
    pub is_last: bool,
    /// The rows that entered, and those that entered reruns.
    pub read: u64,
    pub reread: u64,
    /// The matches, retractions and late events that are new.
    pub found: u64,
    pub retracted: u64,
    pub late: u64,
    /// How long it spent on a correction.
    pub correcting: Duration,
    pub notices: Notices,
    /// The bytes of its matches, and how many bytes or matches make it full.
    bytes: usize,
    budget: usize,
    most: usize,
}

impl Step {
    /// Its matches take only a part of a memory limit.
    pub fn new(settings: &Settings) -> Step {
        let budget = settings.max_memory.map_or(MOST_BYTES, |limit| MOST_BYTES.min(1 + limit / 8));
        Step { budget, most: settings.portion(MOST_MATCHES) as usize, ..Step::default() }
    }

    pub fn resting() -> Step {
        Step { caught_up: true, ..Step::default() }
    }

    pub fn count_into(&self, summary: &mut Summary) {
        summary.read += self.read;
        summary.reread += self.reread;
        summary.matched += self.found;
        summary.retracted += self.retracted;
        summary.late += self.late;
        summary.uncorrected += self.notices.uncorrected_events();
    }

    pub fn is_full(&self) -> bool {
        self.is_full_with(0, 0)
    }

    pub fn is_full_with(&self, matches: usize, bytes: usize) -> bool {
        self.bytes + bytes >= self.budget || self.changes.len() + matches >= self.most
    }

    /// One event or instant can make more matches than a step holds, and the steps that follow read the rest back. What fires
    /// up to the next chance to stop usually fits.
    pub fn hold(&mut self, change: Change) {
        if self.bytes < 2 * self.budget && self.changes.len() < 2 * self.most {
            self.bytes += change.found().firing.bytes();
            self.changes.push(change);
        }
    }
}
