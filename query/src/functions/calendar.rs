//! Dates and zones as rules write them, and the parts of a date.

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use whilst_storage::model::{Timestamp, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DatePart {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    /// Monday is 1.
    DayOfWeek,
    DayOfYear,
    /// The only one that is a `Date`.
    StartOfDay,
}

impl DatePart {
    pub(crate) const NAMES: [(&str, DatePart); 9] = [
        ("year", DatePart::Year),
        ("month", DatePart::Month),
        ("day", DatePart::Day),
        ("hour", DatePart::Hour),
        ("minute", DatePart::Minute),
        ("second", DatePart::Second),
        ("dayOfWeek", DatePart::DayOfWeek),
        ("dayOfYear", DatePart::DayOfYear),
        ("startOfDay", DatePart::StartOfDay),
    ];

    pub(super) fn of(self, date: Timestamp, zone: &TimeZone) -> Option<Value> {
        let instant = jiff::Timestamp::from_nanosecond(date.as_nanos().into()).ok()?;
        let local = zone.to_datetime(instant);
        Some(Value::Long(match self {
            DatePart::Year => local.year().into(),
            DatePart::Month => local.month().into(),
            DatePart::Day => local.day().into(),
            DatePart::Hour => local.hour().into(),
            DatePart::Minute => local.minute().into(),
            DatePart::Second => local.second().into(),
            DatePart::DayOfWeek => local.weekday().to_monday_one_offset().into(),
            DatePart::DayOfYear => local.day_of_year().into(),
            DatePart::StartOfDay => {
                return timestamp(instant.to_zoned_datetime(zone.clone()).start_of_day().ok()?.timestamp())
                    .map(Value::Date);
            }
        }))
    }
}

fn timestamp(instant: jiff::Timestamp) -> Option<Timestamp> {
    instant.as_nanosecond().try_into().ok().map(Timestamp::from_nanos)
}

/// ISO 8601, or `27-Oct-2009` as Drools writes it. A time without an offset is in UTC.
pub fn parse_date(text: &str) -> Option<Timestamp> {
    if let Ok(instant) = text.parse() {
        return timestamp(instant);
    }
    let local = text.parse::<DateTime>().ok().filter(|_| !text.contains('['));
    let local = local.or_else(|| Date::strptime("%d-%b-%Y", text).ok().map(DateTime::from))?;
    timestamp(TimeZone::UTC.to_timestamp(local).ok()?)
}

/// A name such as `Europe/Berlin`, or an offset such as `+02:00`. The error says what is wrong.
pub fn parse_zone(name: &str) -> Result<TimeZone, String> {
    if matches!(name, "UTC" | "Z") {
        return Ok(TimeZone::UTC);
    }
    // Anything else with a digit would be read as a POSIX rule, in which `UTC+2` is west of Greenwich.
    let zone =
        if name.starts_with(['+', '-']) { DateTimeParser::new().parse_time_zone(name) } else { TimeZone::get(name) };
    zone.ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| format!("there is no time zone `{name}`"))
}
