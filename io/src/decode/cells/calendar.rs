//! The spellings of a date and time that need no `@format`.

use super::number::digit;
use super::reason::Reason;
use crate::options::{DateOrder, Setting};

pub const SECOND: i64 = 1_000_000_000;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const NOT_A_DATE: &str = "not a date in a known spelling; describe it with @format, as in @format(\"%d/%m/%y %H:%M\")";
pub const NEEDS_ZONE: &str = "a zone's abbreviation can mean several offsets; name the zone with @zone";

/// A time as it stands in the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Written {
    /// Since 1970, as if it were UTC.
    pub seconds: i64,
    pub nanos: i64,
    /// Seconds east of UTC.
    pub offset: Option<i64>,
}

impl Written {
    /// Whether it is within the years that a `Date` can hold.
    pub fn is_in_range(&self) -> bool {
        self.seconds.checked_mul(SECOND).is_some()
    }
}

/// A time without a year, as in `Jan  5 09:00:00`.
pub struct Yearless {
    pub month: i8,
    pub day: i8,
    seconds: i64,
    nanos: i64,
}

impl Yearless {
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let mut text = Text(bytes);
        let month = text.name(&MONTHS)? as i8 + 1;
        let day = text.next_date_part()?.short()? as i8;
        text.skip(b" ");
        let (seconds, nanos) = text.0.contains(&b':').then(|| text.time().ok())??;
        text.0.is_empty().then_some(Yearless { month, day, seconds, nanos })
    }

    pub fn in_year(&self, year: i16) -> Result<Written, Reason> {
        let day = day_number(year.into(), self.month.into(), self.day.into());
        let day = day.ok_or_else(|| format!("it has no year, and {year} has no such day"))?;
        Ok(Written { seconds: day * 86_400 + self.seconds, nanos: self.nanos, offset: None })
    }
}

/// Reads the times of one column.
#[derive(Debug, Default)]
pub struct Calendar {
    /// Given, or shown by a date such as 31/01/2026. Dots mean the day first.
    pub order: Option<DateOrder>,
    /// Whether it has read a date such as 31.01.2026. Where dates are written so, a point in a number is in doubt.
    pub is_dotted: bool,
    /// The last ISO date and its day number, since neighbours mostly share it.
    recent: Option<([u8; 10], i64)>,
}

impl Calendar {
    /// RFC 3339, with a space for `T` and with or without its offset.
    #[inline]
    pub fn iso(&mut self, bytes: &[u8]) -> Option<Written> {
        let (date, rest) = bytes.split_first_chunk::<10>()?;
        let (&[b'T' | b' ', h1, h2, b':', m1, m2, b':', s1, s2], rest) = rest.split_first_chunk()? else { return None };
        let day = match self.recent {
            Some((recent, day)) if recent == *date => day,
            _ => {
                let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = *date else { return None };
                let day = day_number(pair(y1, y2)? * 100 + pair(y3, y4)?, pair(m1, m2)?, pair(d1, d2)?)?;
                self.recent = Some((*date, day));
                day
            }
        };
        let mut text = Text(rest);
        let nanos = text.fraction();
        let offset = if text.0 == b"Z" { Some(0) } else { text.final_offset().ok()? };
        Some(Written {
            seconds: day * 86_400 + time_of_day(pair(h1, h2)?, pair(m1, m2)?, pair(s1, s2)?)?,
            nanos,
            offset,
        })
    }

    pub fn any(&mut self, bytes: &[u8]) -> Result<Written, Reason> {
        let mut text = Text(bytes);
        if text.name(&WEEKDAYS).is_some() {
            text.skip(b", ");
        }
        let day = self.date(&mut text)?;
        text.skip(b"Tt :,_");
        let (seconds, nanos) = if text.0.first().is_some_and(u8::is_ascii_digit) { text.time()? } else { (0, 0) };
        Ok(Written { seconds: day * 86_400 + seconds, nanos, offset: text.final_offset()? })
    }

    fn date(&mut self, text: &mut Text<'_>) -> Result<i64, Reason> {
        let first = text.date_part();
        let dotted = text.0.starts_with(b".");
        let parts = match first {
            Some(Part::Number(date, 8)) => Some((date / 10_000, date / 100 % 100, date % 100)),
            _ => match (first, text.next_date_part(), text.next_date_part()) {
                (Some(Part::Number(year, 4)), Some(Part::Number(month, 1 | 2) | Part::Month(month)), Some(day)) => {
                    day.short().map(|day| (year, month, day))
                }
                (Some(day), Some(Part::Month(month)), Some(Part::Number(year, 4)))
                | (Some(Part::Month(month)), Some(day), Some(Part::Number(year, 4))) => {
                    day.short().map(|day| (year, month, day))
                }
                (Some(Part::Number(a, 1 | 2)), Some(Part::Number(b, 1 | 2)), Some(Part::Number(year, 4))) => {
                    if dotted {
                        self.order.get_or_insert(DateOrder::DayFirst);
                        self.is_dotted = true;
                    }
                    Some(if self.is_day_first(a, b)? { (year, b, a) } else { (year, a, b) })
                }
                _ => None,
            },
        };
        let (year, month, day) = parts.ok_or(NOT_A_DATE)?;
        day_number(year, month, day).ok_or_else(|| "the calendar has no such day".into())
    }

    fn is_day_first(&mut self, first: i64, second: i64) -> Result<bool, Reason> {
        let shown = match (first, second) {
            (13..=31, 1..=12) => Some(DateOrder::DayFirst),
            (1..=12, 13..=31) => Some(DateOrder::MonthFirst),
            _ => None,
        };
        self.order = self.order.or(shown);
        match self.order {
            Some(order) if shown.is_some_and(|shown| shown != order) => {
                let reason =
                    "its day and month are the other way round from the order of its column, which is set with ";
                Err(Reason::doubt(reason).naming(Setting::Dates, ""))
            }
            None if first != second => {
                Err(Reason::doubt_of_column("its day and month could be either way round; say which with ")
                    .naming(Setting::Dates, ", or with @format in its declaration"))
            }
            order => Ok(order == Some(DateOrder::DayFirst)),
        }
    }
}

#[inline]
fn pair(tens: u8, units: u8) -> Option<i64> {
    Some(i64::from(digit(tens)? * 10 + digit(units)?))
}

/// Days since 1970.
pub fn day_number(year: i64, month: i64, day: i64) -> Option<i64> {
    let date = jiff::civil::Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24)
}

/// A leap second counts as the second before it, and 24:00 as the next midnight.
#[inline]
pub fn time_of_day(hour: i64, minute: i64, second: i64) -> Option<i64> {
    let valid = (hour < 24 && minute < 60 && second <= 60) || (hour, minute, second) == (24, 0, 0);
    valid.then(|| hour * 3600 + minute * 60 + second.min(59))
}

#[derive(Clone, Copy)]
enum Part {
    /// With the count of its digits.
    Number(i64, usize),
    Month(i64),
}

impl Part {
    fn short(self) -> Option<i64> {
        if let Part::Number(value, 1 | 2) = self { Some(value) } else { None }
    }
}

/// What is left to read.
struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    #[inline]
    fn take_while(&mut self, test: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| test(byte)).count());
        self.0 = rest;
        taken
    }

    fn skip(&mut self, bytes: &[u8]) {
        self.take_while(|byte| bytes.contains(byte));
    }

    #[inline]
    fn eat(&mut self, word: &str) -> bool {
        let rest = self.0.split_at_checked(word.len()).filter(|(head, _)| head.eq_ignore_ascii_case(word.as_bytes()));
        rest.map(|(_, rest)| self.0 = rest).is_some()
    }

    #[inline]
    fn number(&mut self) -> Option<(i64, usize)> {
        let digits = self.take_while(u8::is_ascii_digit);
        Some((super::number::plain_long(digits)?, digits.len()))
    }

    /// The place among `names` of a word of which at least three letters are written.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        let mut ahead = Text(self.0);
        let word = ahead.take_while(u8::is_ascii_alphabetic);
        let begins =
            |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|head| head.eq_ignore_ascii_case(word));
        let index = names.iter().position(begins).filter(|_| word.len() >= 3)?;
        *self = ahead;
        Some(index)
    }

    fn date_part(&mut self) -> Option<Part> {
        let month = self.name(&MONTHS).map(|index| Part::Month(index as i64 + 1));
        month.or_else(|| self.number().map(|(value, digits)| Part::Number(value, digits)))
    }

    fn next_date_part(&mut self) -> Option<Part> {
        self.skip(b"-/., ");
        self.date_part()
    }

    /// Seconds since midnight, and nanoseconds.
    fn time(&mut self) -> Result<(i64, i64), Reason> {
        let after_colon = |text: &mut Self| text.eat(":").then(|| text.number().filter(|(_, digits)| *digits <= 2));
        let (hour, minute, second) = match (self.number(), after_colon(self), after_colon(self)) {
            (Some((hour, 1 | 2)), Some(Some((minute, _))), None) => (hour, minute, None),
            (Some((hour, 1 | 2)), Some(Some((minute, _))), Some(Some((second, _)))) => (hour, minute, Some(second)),
            (Some((time, 4)), None, None) => (time / 100, time % 100, None),
            (Some((time, 6)), None, None) => (time / 10_000, time / 100 % 100, Some(time % 100)),
            _ => return Err(NOT_A_DATE.into()),
        };
        let nanos = if second.is_some() { self.fraction() } else { 0 };
        while self.eat(" ") || self.eat("\u{202f}") {}
        let hour = match (self.eat("am"), self.eat("pm")) {
            (false, false) => Some(hour),
            (am, pm) => (am != pm && (1..=12).contains(&hour)).then(|| hour % 12 + if pm { 12 } else { 0 }),
        };
        let seconds = hour.and_then(|hour| time_of_day(hour, minute, second.unwrap_or(0)));
        Ok((seconds.ok_or("a day has no such time")?, nanos))
    }

    /// Digits beyond nanoseconds are dropped.
    #[inline]
    fn fraction(&mut self) -> i64 {
        let [b'.' | b',', b'0'..=b'9', ..] = self.0 else { return 0 };
        self.0 = &self.0[1..];
        let digits = self.take_while(u8::is_ascii_digit);
        (0..9).fold(0, |nanos, place| nanos * 10 + digits.get(place).map_or(0, |byte| i64::from(byte - b'0')))
    }

    /// The offset, if any, with which the text must end.
    #[inline]
    fn final_offset(&mut self) -> Result<Option<i64>, Reason> {
        if self.0.is_empty() {
            return Ok(None);
        }
        self.skip(b" ");
        let utc = self.eat("z") || self.eat("utc") || self.eat("gmt");
        let sign = if self.eat("-") || self.eat("\u{2212}") { -1 } else { i64::from(self.eat("+")) };
        let offset = if sign == 0 { utc.then_some(0) } else { Some(sign * self.offset_size().ok_or(NOT_A_DATE)?) };
        match self.0.trim_ascii() {
            [] => Ok(offset),
            // The name of a zone adds nothing to an offset.
            [b'[', .., b']'] | [b'(', .., b')'] if offset.is_some() => Ok(offset),
            name if !name.iter().all(u8::is_ascii_uppercase) => Err(NOT_A_DATE.into()),
            _ if sign != 0 => Ok(offset),
            _ => Err(NEEDS_ZONE.into()),
        }
    }

    fn offset_size(&mut self) -> Option<i64> {
        let (hours, minutes) = match self.number()? {
            (both, 4) => (both / 100, both % 100),
            (hours, 1 | 2) if self.eat(":") => (hours, self.number().filter(|(_, digits)| *digits == 2)?.0),
            (hours, 1 | 2) => (hours, 0),
            _ => return None,
        };
        (hours < 24 && minutes < 60).then_some(hours * 3600 + minutes * 60)
    }
}
