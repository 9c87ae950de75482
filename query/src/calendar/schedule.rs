//! When a cron timer ticks.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

/// The last year that a time in nanoseconds reaches.
pub(super) const LAST_YEAR: i16 = 2262;

#[derive(Debug, Clone)]
pub struct Schedule {
    /// The values of each field, in order.
    pub(super) seconds: Vec<i16>,
    pub(super) minutes: Vec<i16>,
    pub(super) hours: Vec<i16>,
    pub(super) months: Vec<i16>,
    pub(super) years: Vec<i16>,
    /// A date must be one of each list.
    pub(super) days: Vec<Vec<Day>>,
    pub(super) at_change: AtChange,
}

/// Weekdays count from Sunday, which is 0.
#[derive(Debug, Clone, Copy)]
pub(super) enum Day {
    OfMonth(Place),
    /// `15W`: the day from Monday to Friday that is nearest, within the month.
    WorkdayNear(Place),
    Weekday(i16),
    /// `FRI#3`
    NthWeekday(i16, i16),
    /// `FRIL`
    LastWeekday(i16),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Place {
    Number(i16),
    /// `L-2`
    BeforeLast(i16),
}

/// What becomes of a local time that a change of the clocks skips, or brings twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum AtChange {
    /// It ticks as often as the clocks show it.
    Follow,
    /// A skipped time ticks as the clocks jump, and a repeated one the first time.
    Unix,
    /// A skipped time does not tick, and a repeated one ticks the second time.
    Quartz,
}

/// Its part of a rule's [meaning](crate::program::Meaning), so this spelling must stay.
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for values in [&self.seconds, &self.minutes, &self.hours, &self.months, &self.years] {
            let runs = values.chunk_by(|one, next| one + 1 == *next);
            write!(f, "{} ", Vec::from_iter(runs.map(|run| format!("{}-{}", run[0], run[run.len() - 1]))).join(","))?;
        }
        let place = |place: Place| match place {
            Place::Number(day) => day.to_string(),
            Place::BeforeLast(days) => format!("L-{days}"),
        };
        let day = |day: &Day| match *day {
            Day::OfMonth(day) => place(day),
            Day::WorkdayNear(day) => place(day) + "W",
            Day::Weekday(day) => format!("D{day}"),
            Day::NthWeekday(one, other) => format!("D{one}#{other}"),
            Day::LastWeekday(day) => format!("D{day}L"),
        };
        self.days.iter().try_for_each(|days| write!(f, "[{}] ", Vec::from_iter(days.iter().map(day)).join(",")))?;
        write!(f, "{:?}", self.at_change)
    }
}

/// The first tick after `time`.
pub fn next_tick(schedule: &Schedule, zone: &TimeZone, time: i64) -> Option<i64> {
    let mut from = time.div_euclid(1_000_000_000) + 1;
    // Each turn searches while the offset stays the same.
    let tick = loop {
        let offset = zone.to_offset(instant(from)?);
        let local = schedule.first_from(offset.to_datetime(instant(from)?));
        let tick = local.and_then(|local| offset.to_timestamp(local).ok()).map(Timestamp::as_second);
        let change = zone.following(instant(from)?).next().map(|change| change.timestamp().as_second());
        if schedule.at_change == AtChange::Unix && schedule.was_skipped(zone, from, offset)? {
            break from;
        }
        from = match (tick, change) {
            (Some(tick), Some(change)) if change <= tick => change,
            (Some(tick), _) if schedule.is_wrong_pass(zone, local?, offset) => tick + 1,
            (Some(tick), _) => break tick,
            // Its last time may come again.
            (None, change) => change.filter(|change| change - from < 86_400)?,
        };
    };
    tick.checked_mul(1_000_000_000)
}

impl Schedule {
    /// Whether the clocks jump over one of its times at this second.
    fn was_skipped(&self, zone: &TimeZone, second: i64, offset: Offset) -> Option<bool> {
        let (now, before) = (instant(second)?, zone.to_offset(instant(second - 1)?));
        Some(before < offset && self.first_from(before.to_datetime(now)).is_some_and(|at| at < offset.to_datetime(now)))
    }

    fn is_wrong_pass(&self, zone: &TimeZone, local: DateTime, offset: Offset) -> bool {
        match (zone.to_ambiguous_timestamp(local).offset(), self.at_change) {
            (AmbiguousOffset::Fold { before, .. }, AtChange::Unix) => offset != before,
            (AmbiguousOffset::Fold { after, .. }, AtChange::Quartz) => offset != after,
            _ => false,
        }
    }

    pub(super) fn first_from(&self, from: DateTime) -> Option<DateTime> {
        let months = at_least(&self.years, from.year()).flat_map(|year| {
            let first = if year == from.year() { from.month() } else { 1 };
            at_least(&self.months, first.into()).map(move |month| (year, month as i8))
        });
        let dates = months.flat_map(|(year, month)| {
            let first = if (year, month) == (from.year(), from.month()) { from.day() } else { 1 };
            (first..=31).map_while(move |day| Date::new(year, month, day).ok())
        });
        dates.filter(|&date| self.days.iter().all(|days| days.iter().any(|day| day.is(date)))).find_map(|date| {
            Some(date.to_datetime(self.first_time(if date == from.date() { from.time() } else { Time::MIN })?))
        })
    }

    fn first_time(&self, from: Time) -> Option<Time> {
        let [first_hour, first_minute, first_second] = [from.hour(), from.minute(), from.second()].map(i16::from);
        at_least(&self.hours, first_hour).find_map(|hour| {
            at_least(&self.minutes, if hour == first_hour { first_minute } else { 0 }).find_map(|minute| {
                let first = if (hour, minute) == (first_hour, first_minute) { first_second } else { 0 };
                Time::new(hour as i8, minute as i8, at_least(&self.seconds, first).next()? as i8, 0).ok()
            })
        })
    }
}

fn at_least(values: &[i16], least: i16) -> impl Iterator<Item = i16> {
    values[values.partition_point(|&value| value < least)..].iter().copied()
}

fn instant(second: i64) -> Option<Timestamp> {
    Timestamp::from_second(second).ok()
}

impl Day {
    fn is(self, date: Date) -> bool {
        let (today, last) = (i16::from(date.day()), i16::from(date.days_in_month()));
        let weekday = i16::from(date.weekday().to_sunday_zero_offset());
        let number = |place| match place {
            Place::Number(number) => number,
            Place::BeforeLast(days) => last - days,
        };
        match self {
            Day::OfMonth(place) => today == number(place),
            Day::WorkdayNear(place) => {
                let near = number(place);
                let shift = match (weekday + near - today).rem_euclid(7) {
                    6 if near == 1 => 2,
                    6 => -1,
                    0 if near == last => -2,
                    0 => 1,
                    _ => 0,
                };
                today == near + shift
            }
            Day::Weekday(wanted) => weekday == wanted,
            Day::NthWeekday(wanted, nth) => weekday == wanted && (today + 6) / 7 == nth,
            Day::LastWeekday(wanted) => weekday == wanted && today + 7 > last,
        }
    }
}
