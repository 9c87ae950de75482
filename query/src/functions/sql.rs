//! The functions of SQL that Java lacks, or means otherwise. Text is counted in characters, from 1.
//!
//! A null argument gives null, and so does whatever a database would refuse.

use whilst_storage::model::{Timestamp, Value};

use super::builtin::Kind::{Boolean, Date, Double, Long, Text};
use super::builtin::{Builtin, count, date, double, f, index, long, string, text, whole};
use super::calendar::parse_date;
use super::pattern::{Extent, with_regex};

/// The longest text that padding makes.
const PADDED: usize = 1 << 16;

/// Of several with one name, the first whose parameters fit is taken. A name with `#` is only for the checker.
pub static FUNCTIONS: &[Builtin] = &[
    f("ROUND", &[Long], Long, |a| long(a, 0).map(Value::Long)),
    f("ROUND", &[Long, Long], Long, |a| round_long(long(a, 0)?, long(a, 1)?).map(Value::Long)),
    f("ROUND", &[Double], Double, |a| Some(Value::Double(double(a, 0)?.round()))),
    f("ROUND", &[Double, Long], Double, |a| to_places(double(a, 0)?, long(a, 1)?, f64::round)),
    f("TRUNCATE", &[Long], Long, |a| long(a, 0).map(Value::Long)),
    f("TRUNCATE", &[Double], Double, |a| Some(Value::Double(double(a, 0)?.trunc()))),
    f("TRUNCATE", &[Double, Long], Double, |a| to_places(double(a, 0)?, long(a, 1)?, f64::trunc)),
    f("FLOOR", &[Long], Long, |a| long(a, 0).map(Value::Long)),
    f("CEIL", &[Long], Long, |a| long(a, 0).map(Value::Long)),
    f("SIGN", &[Long], Long, |a| Some(Value::Long(long(a, 0)?.signum()))),
    f("PI", &[], Double, |_| Some(Value::Double(std::f64::consts::PI))),
    f("LOG2", &[Double], Double, |a| Some(Value::Double(double(a, 0)?.log2()))),
    f("LOG", &[Double, Double], Double, |a| Some(Value::Double(double(a, 1)?.log(double(a, 0)?)))),
    f("TRIM", &[Text, Text], Text, |a| string(text(a, 0)?.trim_matches(among(text(a, 1)?)))),
    f("LTRIM", &[Text], Text, |a| string(text(a, 0)?.trim_start())),
    f("LTRIM", &[Text, Text], Text, |a| string(text(a, 0)?.trim_start_matches(among(text(a, 1)?)))),
    f("RTRIM", &[Text], Text, |a| string(text(a, 0)?.trim_end())),
    f("RTRIM", &[Text, Text], Text, |a| string(text(a, 0)?.trim_end_matches(among(text(a, 1)?)))),
    f("SUBSTRING", &[Text, Long], Text, |a| substring(text(a, 0)?, long(a, 1)?, i64::MAX)),
    f("SUBSTRING", &[Text, Long, Long], Text, |a| substring(text(a, 0)?, long(a, 1)?, long(a, 2)?)),
    f("LEFT", &[Text, Long], Text, |a| substring(text(a, 0)?, 1, long(a, 1)?)),
    f("RIGHT", &[Text, Long], Text, |a| {
        let subject = text(a, 0)?;
        string(subject.chars().skip(subject.chars().count().saturating_sub(index(a, 1)?)).collect::<String>())
    }),
    f("REVERSE", &[Text], Text, |a| string(text(a, 0)?.chars().rev().collect::<String>())),
    f("REPLACE", &[Text, Text], Text, |a| string(text(a, 0)?.replace(text(a, 1)?, ""))),
    f("STRPOS", &[Text, Text], Long, |a| {
        let subject = text(a, 0)?;
        count(subject.find(text(a, 1)?).map_or(0, |at| 1 + subject[..at].chars().count()))
    }),
    f("SPLIT_PART", &[Text, Text, Long], Text, |a| {
        string(text(a, 0)?.split(text(a, 1)?).nth(index(a, 2)?.checked_sub(1)?)?)
    }),
    f("LPAD", &[Text, Long, Text], Text, |a| padded(a).and_then(|(own, padding)| string(padding + &own))),
    f("RPAD", &[Text, Long, Text], Text, |a| padded(a).and_then(|(own, padding)| string(own + &padding))),
    f("REGEXP_LIKE", &[Text, Text], Boolean, |a| finds(text(a, 0)?, text(a, 1)?, Extent::Parts)),
    f("LIKE", &[Text, Text, Text], Boolean, |a| {
        finds(text(a, 0)?, &like_as_regex(text(a, 1)?, text(a, 2)?)?, Extent::Whole)
    }),
    f("TO_UNIXTIME", &[Date], Double, |a| {
        let nanos = date(a, 0)?;
        Some(Value::Double((nanos / 1_000_000_000) as f64 + (nanos % 1_000_000_000) as f64 / 1e9))
    }),
    f("#rounded", &[Double], Long, |a| whole(double(a, 0)?.round())),
    f("#long", &[Text], Long, |a| text(a, 0)?.trim().parse().ok().map(Value::Long)),
    f("#boolean", &[Text], Boolean, |a| match text(a, 0)?.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Some(Value::Boolean(true)),
        "false" | "f" | "0" => Some(Value::Boolean(false)),
        _ => None,
    }),
    f("#date", &[Text], Date, |a| parse_timestamp(text(a, 0)?).map(Value::Date)),
    // To a multiple of the second number, counted from the third.
    f("#floor", &[Date, Long, Long], Date, |a| {
        let nanos = date(a, 0)?;
        let over = nanos.checked_sub(long(a, 2)?)?.checked_rem_euclid(long(a, 1)?)?;
        Some(Value::Date(Timestamp::from_nanos(nanos.checked_sub(over)?)))
    }),
];

/// With a space before the time or not. It is in UTC, unless it has an offset.
pub fn parse_timestamp(written: &str) -> Option<Timestamp> {
    let written = written.trim().trim_end_matches(" UTC");
    parse_date(&written.replace(" +", "+").replace(" -", "-"))
}

/// `None` if the escape is more than one character, or the pattern ends with it.
pub fn like_as_regex(pattern: &str, escape: &str) -> Option<String> {
    let (mut regex, mut rest, mut escapes) = (String::from("(?s)"), pattern.chars(), escape.chars());
    let (escape, None) = (escapes.next(), escapes.next()) else { return None };
    while let Some(next) = rest.next() {
        match next {
            '%' if escape != Some(next) => regex.push_str(".*"),
            '_' if escape != Some(next) => regex.push('.'),
            _ => {
                let plain = if escape == Some(next) { rest.next()? } else { next };
                regex.extend(plain.is_ascii_punctuation().then_some('\\').into_iter().chain([plain]));
            }
        }
    }
    Some(regex)
}

fn finds(subject: &str, regex: &str, extent: Extent) -> Option<Value> {
    with_regex(regex, extent, |regex| Value::Boolean(regex.is_match(subject)))
}

fn among(characters: &str) -> impl Fn(char) -> bool {
    move |found| characters.contains(found)
}

/// A half goes away from zero.
fn round_long(value: i64, places: i64) -> Option<i64> {
    let (unit, value) = (10_i128.pow(places.clamp(-20, 0).unsigned_abs() as u32), i128::from(value));
    ((value + value.signum() * (unit / 2)) / unit * unit).try_into().ok()
}

fn to_places(value: f64, places: i64, round: fn(f64) -> f64) -> Option<Value> {
    let scale = 10_f64.powi(places.unsigned_abs().min(308) as i32);
    let rounded = if places < 0 { round(value / scale) * scale } else { round(value * scale) / scale };
    Some(Value::Double(if rounded.is_finite() { rounded } else { value }))
}

/// A start below zero counts from the end.
fn substring(subject: &str, start: i64, length: i64) -> Option<Value> {
    let first = if start < 0 { start + subject.chars().count() as i64 } else { start - 1 };
    let [first, length] = [first, length].map(|number| usize::try_from(number).ok());
    string(subject.chars().skip(first.unwrap_or(usize::MAX)).take(length.unwrap_or(0)).collect::<String>())
}

/// The text, cut to the size, and what fills the rest.
fn padded(arguments: &[Value]) -> Option<(String, String)> {
    let size = index(arguments, 1).filter(|&size| size <= PADDED)?;
    let own: String = text(arguments, 0)?.chars().take(size).collect();
    let padding = text(arguments, 2)?.chars().cycle().take(size - own.chars().count()).collect();
    Some((own, padding))
}
