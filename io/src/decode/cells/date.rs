//! Dates: written out, in a given format, or as numbers.

use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

use super::calendar::{Calendar, NEEDS_ZONE, SECOND, Written, Yearless};
use super::epoch::{Scale, Scales, from_digits};
use super::number::{Numbers, plain_long};
use super::reason::{OUT_OF_RANGE, Reason};
use super::year::Years;
use super::zone::{Order, Zone};

const DAY: i64 = 86_400 * SECOND;
/// The day number of 1970-01-01 in a spreadsheet.
const SPREADSHEET_EPOCH: i64 = 25_569;
/// How many words of a time are tried as its `%Z`.
const ZONE_WORDS: usize = 8;

/// Reads the dates of one column, as nanoseconds since 1970.
#[derive(Debug, Default)]
pub struct Dates {
    format: Option<String>,
    zone: Option<Zone>,
    scales: Scales,
    years: Years,
    pub calendar: Calendar,
    /// While it is set, cells only show how the column is written.
    pub is_surveying: bool,
}

impl Dates {
    /// `unit` is in nanoseconds.
    pub fn new(format: Option<&str>, zone: Option<&str>, unit: Option<i64>) -> Result<Self, String> {
        if let Some(format) = format.filter(|format| !format.contains('%')) {
            return Err(format!("@format({format:?}) is not in strftime's spelling, such as \"%Y-%m-%d %H:%M:%S\""));
        }
        let zone = zone.map(|name| Zone::named(name).ok_or_else(|| format!("@zone({name:?}) names no time zone")));
        let (format, zone) = (format.map(str::to_owned), zone.transpose()?);
        Ok(Dates { format, zone, scales: Scales::new(unit), ..Dates::default() })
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
        if let Some(time) = Yearless::read(bytes) {
            let written = time.in_year(self.years.next(time.month, time.day))?;
            return self.place(written);
        }
        match self.calendar.any(bytes) {
            Ok(written) => self.place(written),
            Err(reason) => match decimal(bytes, numbers) {
                Some((whole, billionths)) => self.number(whole, billionths),
                None => self.abbreviated(bytes).unwrap_or(Err(reason)),
            },
        }
    }

    /// Places a time of a clock on the wall, in nanoseconds since 1970 on that clock.
    #[cfg(feature = "arrow")]
    pub fn local(&mut self, nanos: i128) -> Result<i64, Reason> {
        let nanos = in_range(nanos.try_into().ok())?;
        self.place(Written { seconds: nanos.div_euclid(SECOND), nanos: nanos.rem_euclid(SECOND), offset: None })
    }

    /// For messages, which come as they are written and from many senders.
    pub fn take_nearest_year(&mut self) {
        self.years.takes_nearest = true;
    }

    /// Settles what the survey has shown, and goes back to the first row.
    pub fn end_survey(&mut self) {
        self.is_surveying = false;
        self.scales.count_votes();
        self.years.end_survey();
        if let Some(zone) = &mut self.zone {
            (zone.order, zone.has_repeated, zone.has_skipped) = (Order::default(), false, false);
        }
    }

    /// Whether a time that it has read could have been another, after other rows.
    pub fn leans_on_order(&self) -> bool {
        self.years.has_cuts() || self.zone.as_ref().is_some_and(|zone| zone.has_repeated)
    }

    /// What was guessed, and how to leave no doubt.
    pub fn guesses(&self) -> impl Iterator<Item = &'static str> {
        let [repeated, skipped] = self.zone.as_ref().map_or([false; 2], |it| [it.has_repeated, it.has_skipped]);
        let guesses = [
            (self.years.is_used(), "its times have no year, so they are taken to end in the last twelve months"),
            (repeated, "times in an hour that a clock change repeats are placed by the order of their rows"),
            (skipped, "times in an hour that a clock change skips use the offset before it"),
        ];
        guesses.into_iter().filter_map(|(made, guess)| made.then_some(guess)).chain(self.scales.guess())
    }

    #[inline]
    fn place(&mut self, written: Written) -> Result<i64, Reason> {
        let seconds = match (written.offset, &mut self.zone) {
            (None, Some(zone)) => zone.place(written.seconds)?,
            (offset, _) => written.seconds - offset.unwrap_or(0),
        };
        in_range(seconds.checked_mul(SECOND).and_then(|nanos| nanos.checked_add(written.nanos)))
    }

    /// None unless it is a time, and then a word such as `EDT`.
    #[cold]
    fn abbreviated(&mut self, bytes: &[u8]) -> Option<Result<i64, Reason>> {
        let (time, name) = str::from_utf8(bytes).ok()?.rsplit_once(' ').filter(|(_, name)| is_abbreviation(name))?;
        let written = self.calendar.any(time.trim_end().as_bytes());
        self.zone.is_some().then(|| self.place_named(written?, name))
    }

    fn place_named(&mut self, written: Written, name: &str) -> Result<i64, Reason> {
        let offset = match (written.offset, name, &self.zone) {
            (Some(offset), ..) => offset,
            (None, "UTC" | "GMT" | "Z", _) => 0,
            (None, _, Some(zone)) => zone.offset_named(name, written.seconds)?,
            (None, _, None) => return Err(NEEDS_ZONE.into()),
        };
        self.place(Written { offset: Some(offset), ..written })
    }

    #[inline]
    fn number(&mut self, whole: i64, billionths: i64) -> Result<i64, Reason> {
        if self.is_surveying {
            self.scales.vote(whole);
            return Ok(0);
        }
        let part_of = |unit: i64| (i128::from(billionths) * i128::from(unit) / i128::from(SECOND)) as i64;
        match self.scales.of(whole)? {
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

    fn formatted(&mut self, bytes: &[u8]) -> Result<i64, Reason> {
        let format = self.format.as_deref().unwrap_or_default();
        let misfit = |error: jiff::Error| Reason::from(format!("it does not fit @format({format:?}): {error}"));
        let (mut time, name) = parse(format, bytes).map_err(misfit)?;
        if let Some(instant) = time.timestamp() {
            let fraction = time.subsec_nanosecond().filter(|_| instant.subsec_nanosecond() == 0).unwrap_or(0);
            return in_range((instant.as_nanosecond() + i128::from(fraction)).try_into().ok());
        }
        if time.iana_time_zone().is_some() {
            return in_range(time.to_zoned_datetime().map_err(misfit)?.timestamp().as_nanosecond().try_into().ok());
        }
        if let (None, None, Some(month), Some(day)) = (time.year(), time.iso_week_year(), time.month(), time.day()) {
            time.set_year(Some(self.years.next(month, day))).map_err(misfit)?;
        }
        let as_utc = Offset::UTC.to_timestamp(time.to_datetime().map_err(misfit)?).map_err(misfit)?;
        let (seconds, nanos) = (as_utc.as_second(), as_utc.subsec_nanosecond().into());
        let written = Written { seconds, nanos, offset: time.offset().map(|offset| offset.seconds().into()) };
        match name {
            Some(name) => self.place_named(written, name),
            None => self.place(written),
        }
    }
}

fn is_abbreviation(word: &str) -> bool {
    (1..=6).contains(&word.len())
        && word.starts_with(|c: char| c.is_ascii_uppercase())
        && word.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// jiff cannot read `%Z`, so each word that could be an abbreviation is tried in its place.
fn parse<'a>(format: &str, bytes: &'a [u8]) -> Result<(BrokenDownTime, Option<&'a str>), jiff::Error> {
    if !format.contains("%Z") {
        return Ok((BrokenDownTime::parse(format, bytes)?, None));
    }
    let words = str::from_utf8(bytes).unwrap_or_default().rsplit(|c: char| !c.is_ascii_alphabetic());
    let with = |word: &'a str| Ok((BrokenDownTime::parse(format.replace("%Z", word), bytes)?, Some(word)));
    let mut tries = words.filter(|word| is_abbreviation(word)).take(ZONE_WORDS).map(with);
    tries.find(Result::is_ok).unwrap_or_else(|| with("UTC"))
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
        assert_eq!(dates.guesses().count(), 2, "one for the skipped hour, and one for the repeated");
    }
}
