//! The year of times that are written without one, as syslog writes them.
//!
//! A time is put in the twelve months up to tomorrow. That alone would cut a log in two if it runs through tomorrow's
//! date in an earlier year, or is longer than a year. So where the times are in order, those before such a cut are put
//! a year further back.

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

/// Days are counted as if each month had 31.
const YEAR: i32 = 12 * 31;
/// How many days a log in order may step back.
const JITTER: i32 = 4;

#[derive(Debug, Clone, Default)]
pub struct Years {
    /// Where the last time lay in the twelve months.
    last: Option<i32>,
    /// How many cuts have been passed, and how many the survey found.
    cuts: i16,
    surveyed: i16,
    is_unsorted: bool,
    /// For times that are read as they are written: each is put within half a year of now, whatever came before it.
    pub takes_nearest: bool,
}

impl Years {
    pub fn next(&mut self, month: i8, day: i8) -> i16 {
        if self.takes_nearest {
            return nearest(Offset::UTC.to_datetime(Timestamp::now()).date(), month, day);
        }
        self.next_before(Offset::UTC.to_datetime(Timestamp::now() + SignedDuration::from_hours(24)).date(), month, day)
    }

    fn next_before(&mut self, tomorrow: Date, month: i8, day: i8) -> i16 {
        let year = tomorrow.year() - i16::from((month, day) > (tomorrow.month(), tomorrow.day()));
        let place = i32::from(year) * YEAR + i32::from(month) * 31 + i32::from(day);
        match self.last.replace(place).map_or(0, |last| place - last) {
            step if step < -YEAR / 2 => self.cuts = self.cuts.saturating_add(1),
            step if step >= YEAR - JITTER && self.cuts > 0 => self.cuts -= 1,
            step => self.is_unsorted |= step < -JITTER,
        }
        year - (self.surveyed - self.cuts).clamp(0, year)
    }

    /// Goes back to the first row.
    pub fn end_survey(&mut self) {
        *self = Years { surveyed: if self.is_unsorted { 0 } else { self.cuts }, ..Years::default() };
    }

    pub fn is_used(&self) -> bool {
        self.last.is_some()
    }

    /// Whether the year of a time depends on the rows above it.
    pub fn has_cuts(&self) -> bool {
        self.surveyed > 0
    }
}

fn nearest(today: Date, month: i8, day: i8) -> i16 {
    let ahead = i32::from(month - today.month()) * 31 + i32::from(day - today.day());
    today.year() - i16::from(ahead > YEAR / 2) + i16::from(ahead < -YEAR / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn years(tomorrow: Date, days: &[(i8, i8)]) -> Vec<i16> {
        let mut years = Years::default();
        days.iter().for_each(|&(month, day)| _ = years.next_before(tomorrow, month, day));
        years.end_survey();
        days.iter().map(|&(month, day)| years.next_before(tomorrow, month, day)).collect()
    }

    #[test]
    fn a_log_in_order_stays_in_order_whatever_the_day_it_is_read_on() {
        let log = [(12, 30), (12, 31), (1, 1), (12, 31), (1, 2), (1, 20)];
        for tomorrow in Date::constant(2026, 1, 1).series(jiff::Span::new().days(1)).take(365) {
            let last = 2026 - i16::from(tomorrow < Date::constant(2026, 1, 20));
            assert_eq!(years(tomorrow, &log), [-1, -1, 0, -1, 0, 0].map(|step| last + step), "{tomorrow}");
        }
    }

    #[test]
    fn a_message_is_of_the_nearest_year() {
        let years = |today| [(1, 3), (6, 1), (12, 29)].map(|(month, day)| nearest(today, month, day));
        assert_eq!(years(Date::constant(2026, 12, 31)), [2027, 2027, 2026]);
        assert_eq!(years(Date::constant(2027, 1, 1)), [2027, 2027, 2026]);
        assert_eq!(years(Date::constant(2027, 7, 1)), [2027, 2027, 2027]);
    }

    #[test]
    fn a_log_may_be_longer_than_a_year_and_an_unsorted_one_is_not() {
        let tomorrow = Date::constant(2026, 6, 1);
        assert_eq!(years(tomorrow, &[(3, 1), (7, 1), (11, 1), (3, 1)]), [2025, 2025, 2025, 2026]);
        assert_eq!(years(tomorrow, &[(3, 1), (7, 1), (5, 1), (4, 1)]), [2026, 2025, 2026, 2026]);
    }
}
