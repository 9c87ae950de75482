//! Telling a few wrong dates from the time that a log really covers.

use std::ops::Range;

use super::TimeUnit;

/// The most rows at the end of a log that are taken for strays.
const MOST_STRAYS: usize = 100;
/// A gap is unusual if it is over this many times the median one.
const UNUSUAL: u64 = 5;

/// The latest entry times of some rows.
#[derive(Debug, Clone, Default)]
pub struct Latest {
    /// The latest first.
    times: Vec<i64>,
}

impl Latest {
    const KEPT: usize = 10 * MOST_STRAYS;

    pub fn extend(&mut self, times: impl IntoIterator<Item = i64>) {
        self.times.extend(times);
        self.times.sort_unstable_by(|one, other| other.cmp(one));
        self.times.truncate(Latest::KEPT);
    }

    pub fn has_room_for(&self, time: i64) -> bool {
        self.times.get(Latest::KEPT - 1).is_none_or(|&earliest| time > earliest)
    }

    /// How many of the last of `rows` rows are strays, and the latest time without them. Strays are few, and follow a
    /// gap that is unusual for the log and longer than `harmless`.
    pub fn without_strays(&self, rows: u64, harmless: u64) -> Option<(usize, i64)> {
        let gaps: Vec<u64> = self.times.windows(2).map(|pair| pair[0].abs_diff(pair[1])).collect();
        let mut sorted = gaps.clone();
        sorted.sort_unstable();
        let usual = sorted.get(sorted.len().saturating_sub(1) / 2).copied().unwrap_or(0);
        // One after 3 rows, two after 12, ten after 300.
        let is_few = |count: usize| (3 * count * count + count) as u64 <= rows;
        let is_apart = |count: usize| gaps[count - 1] > harmless.max(usual.saturating_mul(UNUSUAL));
        let strays = (1..=gaps.len().min(MOST_STRAYS)).rfind(|&count| is_few(count) && is_apart(count)).unwrap_or(0);
        Some((strays, *self.times.get(strays)?))
    }

    /// Where a log ends, if these are its `ahead` events that the machine has not reached and they are most of its
    /// `events`. Such a log keeps a time of its own, as a simulation does.
    pub fn own_horizon(&self, ahead: u64, events: u64) -> Option<i64> {
        let month = 30 * TimeUnit::Days.nanos().unsigned_abs();
        self.without_strays(ahead, month).filter(|_| ahead > events / 2).map(|(_, time)| time)
    }
}

/// Two times in a log that are more nanoseconds apart than this, five years, with none between, have a silence there.
pub const SILENCE: u64 = 1826 * 86_400_000_000_000;

/// Adds a time to the first and last times of each stretch between a log's silences. They are in order, and do not
/// depend on the order in which times are added.
#[inline]
pub fn cover(stretches: &mut Vec<(i64, i64)>, time: i64) {
    match stretches.last_mut() {
        Some((first, last)) if *first <= time && time <= last.saturating_add_unsigned(SILENCE) => {
            *last = time.max(*last)
        }
        _ => cover_apart(stretches, time),
    }
}

#[cold]
fn cover_apart(stretches: &mut Vec<(i64, i64)>, time: i64) {
    stretches.push((time, time));
    stretches.sort_unstable();
    stretches.dedup_by(|next, stretch| {
        let joins = next.0 <= stretch.1.saturating_add_unsigned(SILENCE);
        stretch.1 = if joins { stretch.1.max(next.1) } else { stretch.1 };
        joins
    });
}

/// The instants between these stretches.
pub fn silences(stretches: &[(i64, i64)]) -> impl Iterator<Item = Range<i64>> {
    stretches.windows(2).map(|pair| pair[0].1 + 1..pair[1].0)
}
