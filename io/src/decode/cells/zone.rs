//! From the local times of one column to instants. All are in seconds.
//!
//! When clocks go back, an hour is written twice, and only the order of the rows tells the two apart:
//!
//! `01:50 02:10 02:50 | 02:10 02:50 03:10`
//!
//! So a time in that hour is in the first pass unless that would be a step back, beyond what the column has shown
//! elsewhere. A column that runs from the newest to the oldest is the mirror of this.

use jiff::Timestamp;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::reason::{OUT_OF_RANGE, Reason};

/// How far out of order the rows of any log may be.
const JITTER: i64 = 60;
/// A longer step against the order is not jitter, but the start of another series.
const LONGEST_JITTER: i64 = 20 * 60;
const HALF_YEAR: i64 = 183 * 86_400;

#[derive(Debug)]
pub struct Zone {
    zone: TimeZone,
    pub order: Order,
    /// Whether a time was in an hour that is repeated, or in one that is skipped.
    pub has_repeated: bool,
    pub has_skipped: bool,
}

/// How the times so far have followed one another. Pairs are of steps forward and steps back.
#[derive(Debug, Clone, Default)]
pub struct Order {
    last: Option<i64>,
    /// The sum of the steps, each cut to the longest jitter. Its sign is the way that the column runs.
    drift: i64,
    steps: u64,
    /// How many of them were too long for jitter.
    leaps: [u64; 2],
    /// The longest step that could be jitter.
    jitter: [i64; 2],
    /// The last step that was not zero, and how many rows had the time before it and the time after it.
    step: i64,
    ties: [u64; 2],
}

impl Order {
    fn add(&mut self, time: i64) {
        let step = self.last.replace(time).map_or(0, |last| time - last);
        if step != 0 {
            let way = usize::from(step < 0);
            match step.abs() {
                size @ ..=LONGEST_JITTER => self.jitter[way] = self.jitter[way].max(size),
                _ => self.leaps[way] += 1,
            }
            (self.drift, self.steps) = (self.drift + step.clamp(-LONGEST_JITTER, LONGEST_JITTER), self.steps + 1);
            (self.step, self.ties) = (step, [self.ties[1], 0]);
        }
        self.ties[1] += 1;
    }

    /// Which of the two instants with one local time comes next.
    fn choose(&self, earlier: i64, later: i64) -> i64 {
        let Some(last) = self.last else { return earlier };
        let runs_back = self.drift < 0 || (self.steps == 0 && last > later);
        let (first, second, sign, against) = if runs_back { (later, earlier, -1, 0) } else { (earlier, later, 1, 1) };
        let is_behind = |time: i64| (last - time) * sign > self.jitter[against].max(JITTER);
        if 4 * self.leaps[against] > self.steps || is_behind(second) {
            return earlier;
        }
        // Hourly rows write the same time twice, so there it is the count of them that tells.
        let is_complete = first == last && self.step == second - first && self.ties[1] >= self.ties[0];
        if is_behind(first) || is_complete { second } else { first }
    }
}

impl Zone {
    pub fn named(name: &str) -> Option<Zone> {
        let fixed = || Some(TimeZone::fixed(BrokenDownTime::parse("%:z", name).ok()?.offset()?));
        let zone = TimeZone::get(name).ok().or_else(fixed)?;
        Some(Zone { zone, order: Order::default(), has_repeated: false, has_skipped: false })
    }

    /// `local` counts from 1970 as if it were UTC.
    pub fn place(&mut self, local: i64) -> Result<i64, Reason> {
        let as_utc = Timestamp::from_second(local).map_err(|_| OUT_OF_RANGE)?;
        let at = |offset: Offset| local - i64::from(offset.seconds());
        let time = match self.zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(as_utc)).offset() {
            AmbiguousOffset::Unambiguous { offset } => at(offset),
            AmbiguousOffset::Gap { before, .. } => {
                self.has_skipped = true;
                at(before)
            }
            AmbiguousOffset::Fold { before, after } => {
                self.has_repeated = true;
                self.order.choose(at(before), at(after))
            }
        };
        self.order.add(time);
        Ok(time)
    }

    /// The offset that the zone calls by this name around that time.
    pub fn offset_named(&self, name: &str, local: i64) -> Result<i64, Reason> {
        let near = [0, -86_400, 86_400, -HALF_YEAR / 2, HALF_YEAR / 2, -HALF_YEAR, HALF_YEAR];
        let times = near.into_iter().filter_map(|step| Timestamp::from_second(local + step).ok());
        let found = times.map(|time| self.zone.to_offset_info(time)).find(|info| info.abbreviation() == name);
        found.map(|info| info.offset().seconds().into()).ok_or_else(|| format!("its @zone has no {name}").into())
    }
}
