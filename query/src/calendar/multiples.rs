//! The instants at which batches end.

use jiff::civil::Date;
use jiff::tz::TimeZone;

pub const DAY: i64 = 86_400_000_000_000;

/// The multiples of a length, since the epoch or since each local midnight.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Multiples<'a> {
    pub length: i64,
    pub zone: Option<&'a TimeZone>,
}

impl Multiples<'_> {
    /// The latest one that is not after `time`.
    pub fn floor(self, time: i64) -> i64 {
        self.around(time).0
    }

    /// The earliest one after `time`.
    pub fn after(self, time: i64) -> i64 {
        self.around(time).1
    }

    fn around(self, time: i64) -> (i64, i64) {
        let from = |base: i64| {
            let floor =
                time.saturating_sub((i128::from(time) - i128::from(base)).rem_euclid(self.length.into()) as i64);
            (floor, floor.saturating_add(self.length))
        };
        let Some((first, last)) = self.zone.and_then(|zone| self.local_days(zone, time)) else { return from(0) };
        if self.length % DAY == 0 { (first, last) } else { (from(first).0, from(first).1.min(last)) }
    }

    /// The local midnights around `time`, as many days apart as the length has if those are whole.
    fn local_days(self, zone: &TimeZone, time: i64) -> Option<(i64, i64)> {
        let days = if self.length % DAY == 0 { self.length / DAY } else { 1 };
        let epoch = Date::new(1970, 1, 1).ok()?;
        let today = zone.to_datetime(jiff::Timestamp::from_nanosecond(time.into()).ok()?).date();
        let day = i64::from(today.since(epoch).ok()?.get_days());
        let midnight = |day: i64| {
            let date = epoch.checked_add(jiff::Span::new().try_days(day).ok()?).ok()?;
            i64::try_from(zone.to_timestamp(date.at(0, 0, 0, 0)).ok()?.as_nanosecond()).ok()
        };
        let mut first = day - day.rem_euclid(days);
        // Where clocks go back across midnight, a day can begin before the one before it is over.
        if midnight(first + days)? <= time {
            first += days;
        }
        Some((midnight(first)?, midnight(first + days)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nanos(text: &str) -> i64 {
        text.parse::<jiff::Timestamp>().unwrap().as_nanosecond() as i64
    }

    #[test]
    fn multiples_before_the_epoch_round_down() {
        let minutes = Multiples { length: 60, zone: None };
        assert_eq!((minutes.floor(-1), minutes.after(-1), minutes.after(0)), (-60, 0, 60));
    }

    #[test]
    fn a_short_local_day_cuts_its_last_batch_short() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let six_hours = Multiples { length: DAY / 4, zone: Some(&zone) };
        let evening = nanos("2026-03-29T21:00:00Z");
        assert_eq!(six_hours.floor(evening), nanos("2026-03-29T17:00:00Z"));
        assert_eq!(six_hours.after(evening), nanos("2026-03-29T22:00:00Z"));
    }
}
