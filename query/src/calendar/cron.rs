//! Reads a cron expression. Five fields are Unix cron. Six or seven are Quartz, which Drools uses: seconds come first,
//! and Sunday is 1.

use jiff::civil::DateTime;

use super::schedule::{AtChange, Day, LAST_YEAR, Place, Schedule};

type Parsed<T> = Result<T, String>;

const NICKNAMES: [(&str, &str); 7] = [
    ("@YEARLY", "0 0 1 1 *"),
    ("@ANNUALLY", "0 0 1 1 *"),
    ("@MONTHLY", "0 0 1 * *"),
    ("@WEEKLY", "0 0 * * 0"),
    ("@DAILY", "0 0 * * *"),
    ("@MIDNIGHT", "0 0 * * *"),
    ("@HOURLY", "0 * * * *"),
];

#[derive(Clone, Copy)]
struct Field {
    name: &'static str,
    first: i16,
    last: i16,
    /// After how many values it starts again.
    cycle: Option<i16>,
    /// Those of its values, from the first.
    names: &'static [&'static str],
}

const SECOND: Field = Field { name: "second", first: 0, last: 59, cycle: Some(60), names: &[] };
const MINUTE: Field = Field { name: "minute", ..SECOND };
const HOUR: Field = Field { name: "hour", first: 0, last: 23, cycle: Some(24), names: &[] };
const DAY: Field = Field { name: "day", first: 1, last: 31, cycle: Some(31), names: &[] };
const MONTHS: [&str; 12] = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const MONTH: Field = Field { name: "month", first: 1, last: 12, cycle: Some(12), names: &MONTHS };
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const WEEKDAY: Field = Field { name: "weekday", first: 1, last: 7, cycle: Some(7), names: &WEEKDAYS };
/// Sunday is both 0 and 7.
const UNIX_WEEKDAY: Field = Field { first: 0, ..WEEKDAY };
const YEAR: Field = Field { name: "year", first: 1970, last: LAST_YEAR, cycle: None, names: &[] };

impl Schedule {
    /// The error says what is wrong.
    pub(crate) fn parse(written: &str) -> Parsed<Schedule> {
        let written = written.trim().to_ascii_uppercase();
        let written = NICKNAMES.iter().find(|(name, _)| *name == written).map_or(&*written, |(_, fields)| fields);
        let fields: Vec<&str> = written.split_whitespace().collect();
        let [second, minute, hour, day, month, weekday, year] = match fields[..] {
            [minute, hour, day, month, weekday] => ["0", minute, hour, day, month, weekday, "*"],
            [second, minute, hour, day, month, weekday] => [second, minute, hour, day, month, weekday, "*"],
            _ => fields[..].try_into().map_err(|_| format!("it must have 5, 6 or 7 fields, not {}", fields.len()))?,
        };
        let (is_quartz, is_any) = (fields.len() > 5, |field| matches!(field, "*" | "?"));
        if is_quartz && let Some(item) = [month, weekday].iter().flat_map(|field| field.split(',')).find(steps_names) {
            return Err(format!("Quartz ignores the step in `{item}`; write numbers, or list the names"));
        }
        let (hours, months) = (HOUR.values(hour)?, MONTH.values(month)?);
        let mut days = Vec::new();
        if !is_any(day) {
            days.push(each(day, |item| days_of_month(item, &months))?);
        }
        if !is_any(weekday) {
            days.push(each(weekday, |item| weekdays(item, if is_quartz { WEEKDAY } else { UNIX_WEEKDAY }))?);
        }
        if is_quartz && days.len() == 2 {
            return Err("it has both a day and a weekday; write `?` for one of them".to_owned());
        }
        // Unix takes either the day or the weekday, unless one starts with a star.
        if days.len() == 2 && !day.starts_with('*') && !weekday.starts_with('*') {
            days = vec![days.concat()];
        }
        let at_change = match is_quartz {
            // Quartz would be silent for an hour as the clocks go back.
            true if hours.len() == 24 => AtChange::Follow,
            true => AtChange::Quartz,
            false if minute.starts_with('*') || hour.starts_with('*') => AtChange::Follow,
            false => AtChange::Unix,
        };
        let years = if year == "*" { (1677..=LAST_YEAR).collect() } else { YEAR.values(year)? };
        let (seconds, minutes) = (SECOND.values(second)?, MINUTE.values(minute)?);
        let schedule = Schedule { seconds, minutes, hours, months, years, days, at_change };
        schedule.first_from(DateTime::MIN).map(|_| schedule).ok_or_else(|| "there is no such date".to_owned())
    }
}

fn steps_names(item: &&str) -> bool {
    item.contains('/') && item.contains(char::is_alphabetic)
}

fn each<T>(list: &str, parse: impl Fn(&str) -> Parsed<Vec<T>>) -> Parsed<Vec<T>> {
    let mut items: Vec<&str> = list.split(',').collect();
    items.sort_unstable();
    items.dedup();
    Ok(items.into_iter().map(parse).collect::<Parsed<Vec<_>>>()?.into_iter().flatten().collect())
}

fn number(written: &str) -> Option<i16> {
    written.parse().ok().filter(|_| written.starts_with(|c: char| c.is_ascii_digit()))
}

fn days_of_month(item: &str, months: &[i16]) -> Parsed<Vec<Day>> {
    let place = |written: &str| match written.strip_prefix('L') {
        Some("") => Ok(Place::BeforeLast(0)),
        Some(back) => (back.strip_prefix('-').and_then(number).filter(|&days| days <= 30).map(Place::BeforeLast))
            .ok_or_else(|| format!("`{item}` is not `L`, or one of `L-1` to `L-30`")),
        None => DAY.value(written).map(Place::Number),
    };
    if let Some(near) = item.strip_suffix('W') {
        let shortest = months.iter().map(|&month| jiff::civil::date(2001, month as i8, 1).days_in_month()).min();
        match (place(near)?, shortest.map_or(0, i16::from)) {
            (place @ Place::Number(day), shortest) if day <= shortest => Ok(vec![Day::WorkdayNear(place)]),
            (place @ Place::BeforeLast(days), shortest) if days < shortest => Ok(vec![Day::WorkdayNear(place)]),
            // What Quartz does then depends on the weekday of a date that does not exist.
            _ => Err(format!("some of its months have no day for `{item}`; leave those out, or write `LW`")),
        }
    } else if item.starts_with('L') {
        Ok(vec![Day::OfMonth(place(item)?)])
    } else {
        Ok(DAY.range(item)?.into_iter().map(|day| Day::OfMonth(Place::Number(day))).collect())
    }
}

fn weekdays(item: &str, field: Field) -> Parsed<Vec<Day>> {
    let from_sunday = |value| (value - field.first) % 7;
    Ok(match (item.split_once('#'), item.strip_suffix('L')) {
        (Some((weekday, nth)), _) => {
            let nth = number(nth).filter(|nth| (1..=5).contains(nth)).ok_or("`#` takes a number from 1 to 5")?;
            vec![Day::NthWeekday(from_sunday(field.value(weekday)?), nth)]
        }
        // Alone it is the last day of the week.
        (None, Some("")) => vec![Day::Weekday(6)],
        (None, Some(weekday)) => vec![Day::LastWeekday(from_sunday(field.value(weekday)?))],
        (None, None) => field.range(item)?.into_iter().map(|value| Day::Weekday(from_sunday(value))).collect(),
    })
}

impl Field {
    fn values(self, list: &str) -> Parsed<Vec<i16>> {
        let mut values = each(list, |item| self.range(item))?;
        values.sort_unstable();
        values.dedup();
        Ok(values)
    }

    /// Such as `5`, `*`, `5/15` or `22-2/2`.
    fn range(self, item: &str) -> Parsed<Vec<i16>> {
        let (span, step) = item.split_once('/').map_or((item, None), |(span, step)| (span, Some(step)));
        let (from, to) = match span.split_once('-') {
            Some((from, to)) => (self.value(from)?, self.value(to)?),
            None if span == "*" || (span.is_empty() && step.is_some()) => (self.first, self.last),
            None => self.value(span).map(|from| (from, if step.is_some() { self.last } else { from }))?,
        };
        let Field { name, first, last, cycle, .. } = self;
        let step = step.map_or(Some(1), number).filter(|&step| 1 <= step && step <= last - first + 1);
        let step = step.ok_or_else(|| format!("the step in `{item}` must be from 1 to {}", last - first + 1))?;
        let turn = if from > to { cycle.ok_or_else(|| format!("the {name}s `{item}` run backwards"))? } else { 0 };
        Ok((from..=to + turn)
            .step_by(step as usize)
            .map(|value| if value > last { value - turn } else { value })
            .collect())
    }

    fn value(self, written: &str) -> Parsed<i16> {
        let Field { name, first, last, names, .. } = self;
        let named = names.iter().position(|&name| name == written).map(|place| first + place as i16);
        let value = named.or(number(written)).filter(|value| (first..=last).contains(value));
        value.ok_or_else(|| format!("`{written}` is no {name}: those go from {first} to {last}"))
    }
}
