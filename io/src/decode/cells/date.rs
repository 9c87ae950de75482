//! Dates: written out, in a given format, or as numbers.

use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};

use super::calendar::{Calendar, SECOND, Written, day_number, time_of_day};
use super::number::{Numbers, plain_long};
use super::reason::Reason;

const DAY: i64 = 86_400 * SECOND;
/// The day number of 1970-01-01 in a spreadsheet.
const SPREADSHEET_EPOCH: i64 = 25_569;
const OUT_OF_RANGE: &str = "not within the years 1678 to 2261";

/// What a number in a date column stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Scale {
    /// Units of so many nanoseconds since 1970.
    Epoch(i64),
    SpreadsheetDays,
    /// 20260131, with or without a time.
    Digits,
}

impl Scale {
    fn of(number: i64) -> Scale {
        match number.unsigned_abs() {
            _ if (20_000..80_000).contains(&number) => Scale::SpreadsheetDays,
            _ if from_digits(number).is_some() => Scale::Digits,
            ..100_000_000_000 => Scale::Epoch(SECOND),
            100_000_000_000..100_000_000_000_000 => Scale::Epoch(1_000_000),
            100_000_000_000_000..100_000_000_000_000_000 => Scale::Epoch(1_000),
            _ => Scale::Epoch(1),
        }
    }
}

/// Guesses that the user should hear of.
#[derive(Debug, Default)]
struct Guesses {
    small_epoch: bool,
    mixed_sizes: bool,
    year: bool,
    clock_change: bool,
}

/// Reads the dates of one column, as nanoseconds since 1970.
#[derive(Debug, Default)]
pub struct Dates {
    format: Option<String>,
    zone: Option<TimeZone>,
    /// From `@unit`, or else from the first number.
    scale: Option<Scale>,
    scale_is_given: bool,
    pub calendar: Calendar,
    guesses: Guesses,
}

impl Dates {
    /// `unit` is in nanoseconds.
    pub fn new(format: Option<&str>, zone: Option<&str>, unit: Option<i64>) -> Result<Self, String> {
        if let Some(format) = format.filter(|format| !format.contains('%')) {
            return Err(format!("@format({format:?}) is not in strftime's spelling, such as \"%Y-%m-%d %H:%M:%S\""));
        }
        let zone = zone.map(|name| time_zone(name).ok_or_else(|| format!("@zone({name:?}) names no time zone")));
        Ok(Dates {
            format: format.map(str::to_owned),
            zone: zone.transpose()?,
            scale: unit.map(Scale::Epoch),
            scale_is_given: unit.is_some(),
            ..Dates::default()
        })
    }

    #[inline]
    pub fn read(&mut self, bytes: &[u8], numbers: &mut Numbers) -> Result<i64, Reason> {
        if self.format.is_some() {
            return self.formatted(bytes);
        }
        if let Some(written) = self.calendar.iso(bytes) {
            return self.place(written);
        }
        if let Some(number) = plain_long(bytes) {
            return self.number(number, 0);
        }
        match self.calendar.any(bytes) {
            Ok(written) => self.place(written),
            Err(reason) => {
                let (whole, billionths) = decimal(bytes, numbers).ok_or(reason)?;
                self.number(whole, billionths)
            }
        }
    }

    /// What was guessed, and how to leave no doubt.
    pub fn guesses(&self) -> impl Iterator<Item = &'static str> {
        let spreadsheet = self.scale == Some(Scale::SpreadsheetDays);
        [
            (spreadsheet, "numbers are read as a spreadsheet's days since 1900; if they count from 1970, add @unit"),
            (self.guesses.small_epoch, "small numbers are read as seconds since 1970; if they are not, add @unit"),
            (self.guesses.mixed_sizes, "numbers differ greatly in size, and all are read in the unit of the first"),
            (self.guesses.year, "its format has no year, so each time is put in the twelve months up to tomorrow"),
            (
                self.guesses.clock_change,
                "times in an hour that a clock change repeats or skips use the offset before it",
            ),
        ]
        .into_iter()
        .filter_map(|(made, guess)| made.then_some(guess))
    }

    #[inline]
    fn place(&mut self, written: Written) -> Result<i64, Reason> {
        let seconds = match (written.offset, &self.zone) {
            (None, Some(zone)) => {
                let as_utc = jiff::Timestamp::from_second(written.seconds).map_err(|_| OUT_OF_RANGE)?;
                let local = zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(as_utc));
                self.guesses.clock_change |= local.is_ambiguous();
                local.compatible().map_err(|_| OUT_OF_RANGE)?.as_second()
            }
            (offset, _) => written.seconds - offset.unwrap_or(0),
        };
        in_range(seconds.checked_mul(SECOND).and_then(|nanos| nanos.checked_add(written.nanos)))
    }

    #[inline]
    fn number(&mut self, whole: i64, billionths: i64) -> Result<i64, Reason> {
        let part_of = |unit: i64| (i128::from(billionths) * i128::from(unit) / i128::from(SECOND)) as i64;
        match self.scale_for(whole) {
            Scale::Epoch(unit) => {
                let fraction = if billionths == 0 { 0 } else { part_of(unit) };
                in_range(whole.checked_mul(unit).and_then(|nanos| nanos.checked_add(fraction)))
            }
            Scale::SpreadsheetDays => {
                // A fraction of a day is never exact, and spreadsheets keep no more than milliseconds.
                let millis = (part_of(DAY) + 500_000) / 1_000_000;
                let seconds = whole.saturating_sub(SPREADSHEET_EPOCH).saturating_mul(86_400);
                self.place(Written { seconds, nanos: millis * 1_000_000, offset: None })
            }
            Scale::Digits => {
                let seconds = from_digits(whole).ok_or("not a date such as 20260131, like others in its column")?;
                self.place(Written { seconds, nanos: billionths, offset: None })
            }
        }
    }

    #[inline]
    fn scale_for(&mut self, number: i64) -> Scale {
        match self.scale {
            Some(Scale::Epoch(unit)) if !self.scale_is_given => {
                let since_1973 = number.unsigned_abs().saturating_mul(unit as u64) >= 100_000_000 * SECOND as u64;
                self.guesses.mixed_sizes |= !since_1973 && number != 0 && !self.guesses.small_epoch;
                Scale::Epoch(unit)
            }
            Some(scale) => scale,
            // Zero is the same in every unit, so it says nothing.
            None if number == 0 => Scale::Epoch(SECOND),
            None => {
                let scale = Scale::of(number);
                self.guesses.small_epoch = scale == Scale::Epoch(SECOND) && number.unsigned_abs() < 100_000_000;
                *self.scale.insert(scale)
            }
        }
    }

    fn formatted(&mut self, bytes: &[u8]) -> Result<i64, Reason> {
        let format = self.format.as_deref().unwrap_or_default();
        let misfit = |error: jiff::Error| Reason::from(format!("it does not fit @format({format:?}): {error}"));
        let mut time = BrokenDownTime::parse(format, bytes).map_err(misfit)?;
        if let Some(instant) = time.timestamp() {
            let fraction = time.subsec_nanosecond().filter(|_| instant.subsec_nanosecond() == 0).unwrap_or(0);
            return in_range((instant.as_nanosecond() + i128::from(fraction)).try_into().ok());
        }
        if time.iana_time_zone().is_some() {
            return in_range(time.to_zoned_datetime().map_err(misfit)?.timestamp().as_nanosecond().try_into().ok());
        }
        if let (None, None, Some(month), Some(day)) = (time.year(), time.iso_week_year(), time.month(), time.day()) {
            let tomorrow = Offset::UTC.to_datetime(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24));
            let year = tomorrow.year() - i16::from((month, day) > (tomorrow.month(), tomorrow.day()));
            time.set_year(Some(year)).map_err(misfit)?;
            self.guesses.year = true;
        }
        let as_utc = Offset::UTC.to_timestamp(time.to_datetime().map_err(misfit)?).map_err(misfit)?;
        let (seconds, nanos) = (as_utc.as_second(), as_utc.subsec_nanosecond().into());
        self.place(Written { seconds, nanos, offset: time.offset().map(|offset| offset.seconds().into()) })
    }
}

fn time_zone(name: &str) -> Option<TimeZone> {
    let fixed = || Some(TimeZone::fixed(BrokenDownTime::parse("%:z", name).ok()?.offset()?));
    TimeZone::get(name).ok().or_else(fixed)
}

#[inline]
pub fn in_range(nanos: Option<i64>) -> Result<i64, Reason> {
    let range = whilst::Timestamp::MIN.as_nanos()..=whilst::Timestamp::MAX.as_nanos();
    nanos.filter(|nanos| range.contains(nanos)).ok_or_else(|| OUT_OF_RANGE.into())
}

/// The whole part and the billionths of a number. A double would lose the nanoseconds of an epoch in seconds.
fn decimal(bytes: &[u8], numbers: &mut Numbers) -> Option<(i64, i64)> {
    let mut text = numbers.standardise(bytes, true).ok()?;
    if text.contains(['e', 'E']) {
        text = format!("{}", text.parse::<f64>().ok()?);
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let billionths: i64 = format!("{fraction:0<9.9}").parse().ok()?;
    Some((whole.parse().ok()?, if whole.starts_with('-') { -billionths } else { billionths }))
}

/// The seconds since 1970 of 20260131, 202601312359 or 20260131235959.
fn from_digits(number: i64) -> Option<i64> {
    let full = match number {
        19_000_000..22_000_000 => number * 1_000_000,
        199_000_000_000..210_000_000_000 => number * 100,
        19_000_000_000_000..22_000_000_000_000 => number,
        _ => return None,
    };
    let pair = |place: u32| full / 100_i64.pow(place) % 100;
    Some(day_number(full / 10_000_000_000, pair(4), pair(3))? * 86_400 + time_of_day(pair(2), pair(1), pair(0))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(dates: &mut Dates, text: &str) -> Result<String, Reason> {
        let nanos = dates.read(text.as_bytes(), &mut Numbers::default())?;
        Ok(whilst::Timestamp::from_nanos(nanos).to_string())
    }

    fn alone(text: &str) -> Result<String, Reason> {
        read(&mut Dates::default(), text)
    }

    #[test]
    fn one_instant_has_many_spellings() {
        let spellings = "2026-01-31T18:00:00Z | 2026-01-31 18:00 | 2026/1/31 18:00:00.000 | 2026-01-31t23:30:00+05:30 \
            | 2026-01-31 13:00:00-0500 | 2026-01-31 19:00:00 +01 | 20260131T180000Z | 20260131180000 | 31.01.2026 18:00 \
            | 1/31/2026 6:00:00 PM | 31/01/2026 18:00 | Sat, 31 Jan 2026 18:00:00 GMT | January 31, 2026 6:00 pm \
            | 31/Jan/2026:10:00:00 -0800 | 2026-01-31T19:00:00+01:00[Europe/Paris] | 2026-01-31 18:00:00 +0000 UTC \
            | 1769882400 | 1769882400000 | 1769882400000000 | 1769882400000000000 | 1.7698824E+12 | 46053.75 | 46053,75";
        for text in spellings.split('|').map(str::trim) {
            assert_eq!(alone(text).as_deref(), Ok("2026-01-31T18:00:00Z"), "{text}");
        }
    }

    #[test]
    fn fractions_are_exact() {
        for text in ["1769882400.123456789", "2026-01-31 18:00:00,1234567891"] {
            assert_eq!(alone(text).unwrap(), "2026-01-31T18:00:00.123456789Z");
        }
        assert_eq!(alone("1969-12-31T23:59:59.5Z").unwrap(), "1969-12-31T23:59:59.5Z");
    }

    #[test]
    fn doubtful_dates_are_refused() {
        let texts = "01/02/2026 | 31/01/26 | 2026-02-30 | 2026-01-31T25:00:00Z | 2026-01-31 18:00 EST | 1600-01-01 \
            | 2026-01-31T18:00:00Zx | 2026-01-31 13:00 PM | 18:00 | soon | 9999999999999999999 | 2026-01 | 1e400";
        for text in texts.split('|').map(str::trim) {
            assert!(alone(text).is_err(), "{text}: {:?}", alone(text));
        }
    }

    #[test]
    fn a_column_keeps_its_order_and_its_unit() {
        let mut dates = Dates::default();
        read(&mut dates, "13/01/2026").unwrap();
        assert_eq!(read(&mut dates, "01/02/2026").unwrap(), "2026-02-01T00:00:00Z");
        assert!(read(&mut dates, "01/13/2026").is_err());
        read(&mut dates, "1769882400000").unwrap();
        assert_eq!(read(&mut dates, "86400000").unwrap(), "1970-01-02T00:00:00Z");
        assert_eq!(dates.guesses().count(), 1);
    }

    #[test]
    fn clock_changes_use_the_offset_before_them() {
        let mut dates = Dates::new(Some("%d/%m/%Y %H:%M"), Some("America/New_York"), None).unwrap();
        assert_eq!(read(&mut dates, "1/7/2026 9:05").unwrap(), "2026-07-01T13:05:00Z");
        assert_eq!(dates.guesses().count(), 0);
        assert_eq!(read(&mut dates, "8/3/2026 2:30").unwrap(), "2026-03-08T07:30:00Z");
        assert_eq!(read(&mut dates, "1/11/2026 1:30").unwrap(), "2026-11-01T05:30:00Z");
        assert_eq!(dates.guesses().count(), 1);
    }
}
