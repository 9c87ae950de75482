//! Work that is done now and then, once enough other work or time has gone by.

pub(super) const SECOND: i64 = 1_000_000_000;
/// How stale the stored clock and counts may get while nothing happens that must be stored.
pub(super) const REFRESH: i64 = 10 * SECOND;

/// The work done since a chore was last done, and the machine time of then.
#[derive(Debug, Clone, Copy)]
pub(super) struct Chore {
    pub work: u64,
    pub done_at: i64,
}

impl Chore {
    pub fn new(now: i64) -> Chore {
        Chore { work: 0, done_at: now }
    }

    /// Whether it is due. If so, it counts as done.
    pub fn take_if_due(&mut self, work: u64, period: i64, now: i64) -> bool {
        let due = self.work > 0 && (self.work >= work || now.abs_diff(self.done_at) >= period.unsigned_abs());
        if due {
            *self = Chore { work: 0, done_at: now };
        }
        due
    }
}
