//! What depends on the calendar: the ends of batches, the ticks of timers, the parts of a date.

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use crate::model::{HOUR, SECOND, Time, Timer};

const DAY: Time = 24 * HOUR;

fn local(time: Time, zone: &str) -> jiff::civil::DateTime {
    TimeZone::get(zone).unwrap().to_datetime(Timestamp::from_nanosecond(time.into()).unwrap())
}

fn midnight(day: Date, zone: &str) -> Time {
    TimeZone::get(zone).unwrap().to_timestamp(day.at(0, 0, 0, 0)).unwrap().as_nanosecond() as Time
}

pub fn part(name: &str, time: Time, zone: &str) -> i64 {
    let local = local(time, zone);
    i64::from(match name {
        "hour" => local.hour(),
        "second" => local.second(),
        _ => panic!("no such part of a date: {name}"),
    })
}

/// The end of the batch that holds `time`.
pub fn batch_end(time: Time, size: Time, zone: Option<&str>) -> Time {
    let next = |from: Time| from + ((time - from).div_euclid(size) + 1) * size;
    let Some(zone) = zone else { return next(0) };
    let today = local(time, zone).date();
    let mut day = today.tomorrow().unwrap();
    if size % DAY != 0 {
        return next(midnight(today, zone)).min(midnight(day, zone));
    }
    while midnight(day, "UTC") % size != 0 {
        day = day.tomorrow().unwrap();
    }
    midnight(day, zone)
}

/// The earliest time that the window holds which ends at `end`.
fn window_start(end: Time, length: Time, step: Time, zone: Option<&str>) -> Time {
    match zone.filter(|_| length % DAY == 0 && step % DAY == 0) {
        Some(zone) => midnight(local(end, zone).date() - jiff::Span::new().days(length / DAY), zone),
        None => end - length,
    }
}

/// The end of the first window that can hold `time`, and of the first that has left it behind.
pub fn held_between(time: Time, length: Time, step: Time, zone: Option<&str>) -> (Time, Time) {
    let first = batch_end(time, step, zone);
    let mut ends = std::iter::successors(Some(first), |end| Some(batch_end(*end, step, zone)));
    let last =
        if length == step { ends.nth(1) } else { ends.find(|end| window_start(*end, length, step, zone) > time) };
    (first, last.unwrap())
}

impl Timer {
    pub fn first_tick(&self, began: Time) -> Time {
        match self {
            Timer::Duration(delay) | Timer::Interval(delay, _) => began + delay,
            _ => self.tick_after(began).unwrap(),
        }
    }

    /// None unless the timer repeats.
    pub fn tick_after(&self, time: Time) -> Option<Time> {
        let search = |unit: Time, cycle: i64, first: i64, step: i64| {
            let ticks = |count: &i64| count.rem_euclid(cycle) >= first && (count.rem_euclid(cycle) - first) % step == 0;
            (time.div_euclid(unit) + 1..).find(ticks).map(|count| count * unit)
        };
        match *self {
            Timer::Duration(_) => None,
            Timer::Interval(_, period) => period.map(|period| time + period),
            Timer::Seconds { first, step } => search(SECOND, 60, first, step),
            Timer::Hours { step } => search(HOUR, 24, 0, step),
        }
    }
}
