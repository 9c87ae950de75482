//! The table of built-in functions: `Math`, the methods of strings, lists, numbers and dates, and conversions.
//!
//! A null argument gives null, and so does whatever would throw in Java.

use std::cmp::Ordering;
use std::fmt;

use Kind::{Boolean, Date, Decimal, Double, Item, List, Long, Text, Texts};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use bigdecimal::BigDecimal;
use whilst_storage::model::{self, TimeUnit, Timestamp, Value};

use super::decimal::{self, Context, UNNECESSARY};
use super::figures::{fixed, laid_out};
use super::needle::Case;
use super::network::{Address, Network};
use super::pattern::{Extent, with_regex};
use crate::search::Search;

/// The type of a parameter or a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    Long,
    Double,
    Decimal,
    Date,
    Text,
    Texts,
    /// Any list, with `Item` the type of its items.
    List,
    Item,
}

pub struct Builtin {
    /// `Math.abs` is a static method, `.trim` a method of its first argument, `distanceKm` a function, and `#shift` is only for the checker.
    pub name: &'static str,
    pub parameters: &'static [Kind],
    pub result: Kind,
    pub apply: Apply,
}

type Apply = fn(&[Value]) -> Option<Value>;

impl fmt::Debug for Builtin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.name, self.parameters)
    }
}

pub(super) const fn f(name: &'static str, parameters: &'static [Kind], result: Kind, apply: Apply) -> Builtin {
    Builtin { name, parameters, result, apply }
}

macro_rules! real {
    ($name:literal, $function:expr) => {
        f($name, &[Double], Double, |a| Some(Value::Double($function(double(a, 0)?))))
    };
    ($name:literal, 2, $function:expr) => {
        f($name, &[Double, Double], Double, |a| Some(Value::Double($function(double(a, 0)?, double(a, 1)?))))
    };
}

macro_rules! test {
    ($name:literal, $kind:ident, $read:ident, $holds:expr) => {
        f($name, &[$kind, $kind], Boolean, |a| Some(Value::Boolean($holds($read(a, 0)?, $read(a, 1)?))))
    };
}

/// Of several with one name, the first whose parameters fit is taken.
pub static BUILTINS: &[Builtin] = &[
    f("Math.abs", &[Long], Long, |a| long(a, 0)?.checked_abs().map(Value::Long)),
    f("Math.min", &[Long, Long], Long, |a| Some(Value::Long(long(a, 0)?.min(long(a, 1)?)))),
    f("Math.max", &[Long, Long], Long, |a| Some(Value::Long(long(a, 0)?.max(long(a, 1)?)))),
    f("Math.round", &[Long], Long, |a| long(a, 0).map(Value::Long)),
    f("Math.round", &[Double], Long, |a| double(a, 0).and_then(|x| whole(x.floor() + (x - x.floor()).round()))),
    f("Math.floorDiv", &[Long, Long], Long, |a| floor_div(long(a, 0)?, long(a, 1)?).map(|(q, _)| Value::Long(q))),
    f("Math.floorMod", &[Long, Long], Long, |a| floor_div(long(a, 0)?, long(a, 1)?).map(|(_, r)| Value::Long(r))),
    real!("Math.abs", f64::abs),
    real!("Math.min", 2, |x: f64, y: f64| if x.is_nan() || x < y { x } else { y }),
    real!("Math.max", 2, |x: f64, y: f64| if x.is_nan() || x > y { x } else { y }),
    real!("Math.floor", f64::floor),
    real!("Math.ceil", f64::ceil),
    real!("Math.rint", f64::round_ties_even),
    real!("Math.signum", |x: f64| if x == 0.0 { x } else { x.signum() }),
    real!("Math.sqrt", f64::sqrt),
    real!("Math.cbrt", f64::cbrt),
    real!("Math.pow", 2, f64::powf),
    real!("Math.exp", f64::exp),
    real!("Math.log", f64::ln),
    real!("Math.log10", f64::log10),
    real!("Math.sin", f64::sin),
    real!("Math.cos", f64::cos),
    real!("Math.tan", f64::tan),
    real!("Math.asin", f64::asin),
    real!("Math.acos", f64::acos),
    real!("Math.atan", f64::atan),
    real!("Math.atan2", 2, f64::atan2),
    real!("Math.hypot", 2, f64::hypot),
    real!("Math.toRadians", f64::to_radians),
    real!("Math.toDegrees", f64::to_degrees),
    real!("Math.log1p", f64::ln_1p),
    real!("Math.expm1", f64::exp_m1),
    real!("Math.sinh", f64::sinh),
    real!("Math.cosh", f64::cosh),
    real!("Math.tanh", f64::tanh),
    real!("Math.copySign", 2, f64::copysign),
    f("Math.toIntExact", &[Long], Long, |a| long(a, 0).filter(|&x| i32::try_from(x).is_ok()).map(Value::Long)),
    f("Long.signum", &[Long], Long, |a| Some(Value::Long(long(a, 0)?.signum()))),
    f("Double.isFinite", &[Double], Boolean, |a| Some(Value::Boolean(double(a, 0)?.is_finite()))),
    f("distanceKm", &[Double; 4], Double, |a| {
        distance([double(a, 0)?, double(a, 1)?], [double(a, 2)?, double(a, 3)?]).map(Value::Double)
    }),
    f("encodeBase64", &[Text], Text, |a| string(BASE64.encode(text(a, 0)?))),
    f("decodeBase64", &[Text], Text, |a| string(String::from_utf8_lossy(&from_base64(text(a, 0)?)?))),
    f("decodeBase64Utf16", &[Text], Text, |a| {
        let bytes = from_base64(text(a, 0)?)?;
        let units = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes));
        string(String::from_utf16_lossy(&units))
    }),
    f("Long.parseLong", &[Text], Long, |a| text(a, 0)?.parse().ok().map(Value::Long)),
    f("Double.parseDouble", &[Text], Double, |a| text(a, 0)?.trim().parse().ok().map(Value::Double)),
    f("Boolean.parseBoolean", &[Text], Boolean, |a| Some(Value::Boolean(text(a, 0)?.eq_ignore_ascii_case("true")))),
    f("String.join", &[Text, Texts], Text, |a| {
        string(list(a, 1)?.iter().map(super::display).collect::<Vec<_>>().join(text(a, 0)?))
    }),
    f(".isNaN", &[Double], Boolean, |a| Some(Value::Boolean(double(a, 0)?.is_nan()))),
    f(".isInfinite", &[Double], Boolean, |a| Some(Value::Boolean(double(a, 0)?.is_infinite()))),
    f(".compareTo", &[Long, Long], Long, |a| sign(long(a, 0)?.cmp(&long(a, 1)?))),
    f(".compareTo", &[Double, Double], Long, |a| sign(double(a, 0)?.partial_cmp(&double(a, 1)?)?)),
    f(".compareTo", &[Text, Text], Long, |a| sign(text(a, 0)?.cmp(text(a, 1)?))),
    f(".compareTo", &[Date, Date], Long, |a| sign(date(a, 0)?.cmp(&date(a, 1)?))),
    f(".length", &[Text], Long, |a| count(text(a, 0)?.chars().count())),
    f(".isEmpty", &[Text], Boolean, |a| Some(Value::Boolean(text(a, 0).is_none_or(str::is_empty)))),
    f(".isBlank", &[Text], Boolean, |a| Some(Value::Boolean(text(a, 0)?.trim().is_empty()))),
    f(".trim", &[Text], Text, |a| string(text(a, 0)?.trim_matches(|c| c <= ' '))),
    f(".strip", &[Text], Text, |a| string(text(a, 0)?.trim())),
    f(".toLowerCase", &[Text], Text, |a| string(text(a, 0)?.to_lowercase())),
    f(".toUpperCase", &[Text], Text, |a| string(text(a, 0)?.to_uppercase())),
    test!(".startsWith", Text, text, |x: &str, y| x.starts_with(y)),
    test!(".endsWith", Text, text, |x: &str, y| x.ends_with(y)),
    test!(".contains", Text, text, |x: &str, y| x.contains(y)),
    test!(".equalsIgnoreCase", Text, text, |x, y| caseless(x).eq(caseless(y))),
    f(".indexOf", &[Text, Text], Long, |a| place(text(a, 0)?, text(a, 0)?.find(text(a, 1)?))),
    f(".lastIndexOf", &[Text, Text], Long, |a| place(text(a, 0)?, text(a, 0)?.rfind(text(a, 1)?))),
    f(".charAt", &[Text, Long], Text, |a| string(text(a, 0)?.chars().nth(index(a, 1)?)?.to_string())),
    f(".substring", &[Text, Long], Text, |a| string(text(a, 0)?.get(offset(a, 1)?..)?)),
    f(".substring", &[Text, Long, Long], Text, |a| string(text(a, 0)?.get(offset(a, 1)?..offset(a, 2)?)?)),
    f(".concat", &[Text, Text], Text, |a| string([text(a, 0)?, text(a, 1)?].concat())),
    f(".replace", &[Text, Text, Text], Text, |a| string(text(a, 0)?.replace(text(a, 1)?, text(a, 2)?))),
    f(".replaceAll", &[Text, Text, Text], Text, replace_all),
    f(".split", &[Text, Text], Texts, split),
    f(".size", &[List], Long, |a| count(list(a, 0)?.len())),
    f(".length", &[List], Long, |a| count(list(a, 0)?.len())),
    f(".isEmpty", &[List], Boolean, |a| Some(Value::Boolean(list(a, 0).is_none_or(<[Value]>::is_empty)))),
    f(".get", &[List, Long], Item, |a| list(a, 0)?.get(index(a, 1)?).cloned()),
    f(".getFirst", &[List], Item, |a| list(a, 0)?.first().cloned()),
    f(".getLast", &[List], Item, |a| list(a, 0)?.last().cloned()),
    f(".indexOf", &[List, Item], Long, |a| {
        let item = a.get(1).filter(|item| **item != Value::Null)?;
        list(a, 0)?.iter().position(|other| other == item).map_or(Some(Value::Long(-1)), count)
    }),
    f(".containsAll", &[List, List], Boolean, |a| {
        let items = list(a, 0)?;
        Some(Value::Boolean(list(a, 1)?.iter().all(|item| *item != Value::Null && items.contains(item))))
    }),
    f(".getTime", &[Date], Long, |a| Some(Value::Long(date(a, 0)?.div_euclid(1_000_000)))),
    test!(".before", Date, date, |x, y| x < y),
    test!(".after", Date, date, |x, y| x > y),
    f("#truncate", &[Double], Long, |a| whole(double(a, 0)?.trunc())),
    f("#divide", &[Long, Long], Long, |a| long(a, 0)?.checked_div(long(a, 1)?).map(Value::Long)),
    f("#between", &[Date, Date], Double, |a| {
        let nanos = i128::from(date(a, 0)?) - i128::from(date(a, 1)?);
        Some(Value::Double((nanos / 1_000_000) as f64 + (nanos % 1_000_000) as f64 / 1e6))
    }),
    f("#shift", &[Date, Long], Date, |a| shift(date(a, 0)?, TimeUnit::Millis.of_long(long(a, 1)?)?)),
    f("#shift", &[Date, Double], Date, |a| shift(date(a, 0)?, TimeUnit::Millis.of_double(double(a, 1)?)?)),
    // By a count of units of so many nanoseconds, and no further than a date can go.
    f("#move", &[Date, Long, Long], Date, |a| moved(date(a, 0)?, long(a, 1)?.saturating_mul(long(a, 2)?))),
    f("#move", &[Date, Double, Long], Date, |a| {
        let (count, unit) = (double(a, 1).filter(|count| !count.is_nan())?, long(a, 2)?);
        let fraction = (count.fract() * unit as f64).round() as i64;
        moved(date(a, 0)?, (count as i64).saturating_mul(unit).saturating_add(fraction))
    }),
    // From the first number to the second, which is included if the flag is set.
    f("#range", &[Long, Long, Boolean], List, |a| {
        let end = long(a, 1)?.checked_add((a.get(2) == Some(&Value::Boolean(true))).into())?;
        Some(Value::List((long(a, 0)?..end).map(Value::Long).collect()))
    }),
    f("#copy", &[List], List, |a| a.first().cloned()),
    f("#append", &[List, Item], List, |a| Some(Value::List(list(a, 0)?.iter().chain(a.get(1)).cloned().collect()))),
    f("#flatten", &[List], Item, |a| {
        let items = |inner: &Value| if let Value::List(items) = inner { items.clone() } else { Vec::new() };
        Some(Value::List(list(a, 0)?.iter().flat_map(items).collect()))
    }),
    f("#map", &[], Boolean, |_| None),
    // In a list that goes with the sorted keys of a map, puts some items in the place of a key.
    f("#put", &[List, List, Texts, Text], List, |a| {
        let (keys, key) = (list(a, 2).unwrap_or_default(), text(a, 3)?);
        let place = keys.partition_point(|other| matches!(other, Value::String(other) if **other < *key));
        let mut items = list(a, 0).unwrap_or_default().to_vec();
        items.resize(keys.len(), Value::Null);
        items.splice(place..place + usize::from(keys.get(place) == a.get(3)), list(a, 1)?.iter().cloned());
        Some(Value::List(items))
    }),
    f("#fixed", &[Double, Long], Text, |a| string(fixed(double(a, 0)?, index(a, 1)?))),
    f("#hex", &[Long], Text, |a| string(format!("{:x}", long(a, 0)?))),
    f("#layout", &[Text, Text, Long], Text, |a| string(laid_out(text(a, 0)?, text(a, 1)?, index(a, 2)?))),
    // A count of units of so many nanoseconds, in whole units of so many.
    f("#convert", &[Long; 3], Long, |a| {
        let nanos = i128::from(long(a, 0)?) * i128::from(long(a, 1)?);
        nanos.checked_div(long(a, 2)?.into())?.try_into().ok().map(Value::Long)
    }),
    f("#fold", &[Text], Text, |a| string(Case::Folded.apply(text(a, 0)?))),
    f("#wildcards", &[Text], Text, |a| string(wildcards_as_regex(text(a, 0)?))),
    f("#address", &[Text], Long, |a| Some(Value::Long(Address::parse(text(a, 0)?)?.rank()))),
    f("#firstAddress", &[Text], Long, |a| Some(Value::Long(Network::parse(text(a, 0)?)?.first.rank()))),
    f("#lastAddress", &[Text], Long, |a| Some(Value::Long(Network::parse(text(a, 0)?)?.last.rank()))),
    f("#inNetwork", &[Text, Text], Boolean, |a| in_networks(text(a, 0)?, a.get(1..)?)),
    f("#inNetwork", &[Text, Texts], Boolean, |a| in_networks(text(a, 0)?, list(a, 1)?)),
    f("#matches", &[Text, Text], Boolean, |a| {
        let subject = text(a, 0)?;
        with_regex(text(a, 1)?, Extent::Whole, |regex| Value::Boolean(regex.is_match(subject)))
    }),
    f("#search", &[Text, Text], Boolean, |a| {
        Some(Value::Boolean(Search::parse(text(a, 1)?).ok()?.matches(text(a, 0)?)))
    }),
    f("#decimal", &[Long], Decimal, |a| Some(Value::Decimal(long(a, 0)?.into()))),
    f("#decimal", &[Double], Decimal, |a| decimal::of_double(double(a, 0)?).map(Value::Decimal)),
    f("#decimal", &[Text], Decimal, |a| text(a, 0)?.parse().ok().map(Value::Decimal)),
    f("#bits", &[Double], Decimal, |a| exact(decimal::of_bits(double(a, 0)?)?)),
    f("#truncate", &[Decimal], Long, |a| decimal::whole(&big(a, 0)?).map(Value::Long)),
    f("#double", &[Decimal], Double, |a| Some(Value::Double(held(a, 0)?.to_f64()))),
    f("#fixed", &[Decimal, Long], Text, |a| string(decimal::fixed(&big(a, 0)?, long(a, 1)?)?)),
    f("#quotient", &[Decimal; 2], Decimal, |a| exact(decimal::divide(&big(a, 0)?, &big(a, 1)?, Context::DECIMAL128)?)),
    f("BigDecimal.valueOf", &[Long; 2], Decimal, |a| exact(decimal::move_left(long(a, 0)?.into(), long(a, 1)?)?)),
    f(".add", &[Decimal; 2], Decimal, |a| exact(decimal::add(&big(a, 0)?, &big(a, 1)?))),
    f(".subtract", &[Decimal; 2], Decimal, |a| exact(decimal::add(&big(a, 0)?, &-big(a, 1)?))),
    f(".multiply", &[Decimal; 2], Decimal, |a| exact(decimal::multiply(&big(a, 0)?, &big(a, 1)?))),
    f(".multiply", &[Decimal, Decimal, Text], Decimal, |a| {
        exact(decimal::round(decimal::multiply(&big(a, 0)?, &big(a, 1)?), Context::parse(text(a, 2)?)?)?)
    }),
    f(".divide", &[Decimal; 2], Decimal, |a| exact(decimal::divide(&big(a, 0)?, &big(a, 1)?, Context::UNLIMITED)?)),
    f(".divide", &[Decimal, Decimal, Long], Decimal, |a| {
        exact(decimal::divide_to(&big(a, 0)?, &big(a, 1)?, held(a, 0)?.scale() as i64, long(a, 2)?)?)
    }),
    f(".divide", &[Decimal, Decimal, Text], Decimal, |a| {
        exact(decimal::divide(&big(a, 0)?, &big(a, 1)?, Context::parse(text(a, 2)?)?)?)
    }),
    f(".divide", &[Decimal, Decimal, Long, Long], Decimal, |a| {
        exact(decimal::divide_to(&big(a, 0)?, &big(a, 1)?, long(a, 2)?, long(a, 3)?)?)
    }),
    f(".remainder", &[Decimal; 2], Decimal, |a| exact(decimal::remainder(&big(a, 0)?, &big(a, 1)?)?)),
    f(".round", &[Decimal, Text], Decimal, |a| exact(decimal::round(big(a, 0)?, Context::parse(text(a, 1)?)?)?)),
    f(".setScale", &[Decimal, Long], Decimal, |a| exact(decimal::set_scale(&big(a, 0)?, long(a, 1)?, UNNECESSARY)?)),
    f(".setScale", &[Decimal, Long, Long], Decimal, |a| {
        exact(decimal::set_scale(&big(a, 0)?, long(a, 1)?, long(a, 2)?)?)
    }),
    f(".movePointLeft", &[Decimal, Long], Decimal, |a| exact(decimal::move_left(big(a, 0)?, long(a, 1)?)?)),
    f(".movePointRight", &[Decimal, Long], Decimal, |a| {
        exact(decimal::move_left(big(a, 0)?, long(a, 1)?.checked_neg()?)?)
    }),
    f(".negate", &[Decimal], Decimal, |a| exact(-big(a, 0)?)),
    f(".abs", &[Decimal], Decimal, |a| exact(big(a, 0)?.abs())),
    f(".min", &[Decimal; 2], Decimal, |a| a.get(usize::from(by_value(a)?.is_gt())).cloned()),
    f(".max", &[Decimal; 2], Decimal, |a| a.get(usize::from(by_value(a)?.is_lt())).cloned()),
    f(".compareTo", &[Decimal; 2], Long, |a| sign(by_value(a)?)),
    f(".signum", &[Decimal], Long, |a| sign(model::Decimal::order(held(a, 0)?.as_str(), "0"))),
    f(".scale", &[Decimal], Long, |a| count(held(a, 0)?.scale())),
    f(".precision", &[Decimal], Long, |a| count(big(a, 0)?.digits() as usize)),
    f(".stripTrailingZeros", &[Decimal], Decimal, |a| Some(Value::Decimal(held(a, 0)?.normal()))),
    f(".toPlainString", &[Decimal], Text, |a| string(held(a, 0)?.as_str())),
];

macro_rules! reader {
    ($name:ident, $result:ty, $variant:ident($value:ident) => $read:expr) => {
        pub(super) fn $name(arguments: &[Value], at: usize) -> Option<$result> {
            if let Some(Value::$variant($value)) = arguments.get(at) { Some($read) } else { None }
        }
    };
}

reader!(long, i64, Long(value) => *value);
reader!(double, f64, Double(value) => *value);
reader!(date, i64, Date(value) => value.as_nanos());
reader!(text, &str, String(value) => value);
reader!(list, &[Value], List(value) => value);
reader!(held, &model::Decimal, Decimal(value) => value);
reader!(big, BigDecimal, Decimal(value) => decimal::read(value.as_str())?);

fn exact(number: BigDecimal) -> Option<Value> {
    decimal::held(&number).map(Value::Decimal)
}

/// The order of the first two arguments, which are decimals.
fn by_value(arguments: &[Value]) -> Option<Ordering> {
    Some(model::Decimal::order(held(arguments, 0)?.as_str(), held(arguments, 1)?.as_str()))
}

/// Of a decimal or a list of them. See [`Expr::by_value`](crate::program::Expr::by_value).
pub static NORMAL: Builtin = f("#normal", &[Item], Item, |a| a.first().map(decimal::normal));

pub(super) fn index(arguments: &[Value], at: usize) -> Option<usize> {
    long(arguments, at)?.try_into().ok()
}

/// The byte at which a character of the first argument starts.
fn offset(arguments: &[Value], at: usize) -> Option<usize> {
    let text = text(arguments, 0)?;
    text.char_indices().map(|(byte, _)| byte).chain([text.len()]).nth(index(arguments, at)?)
}

pub(super) fn string(text: impl AsRef<str>) -> Option<Value> {
    Some(Value::String(text.as_ref().into()))
}

pub(super) fn count(count: usize) -> Option<Value> {
    count.try_into().ok().map(Value::Long)
}

fn sign(order: Ordering) -> Option<Value> {
    Some(Value::Long(order as i64))
}

fn place(text: &str, byte: Option<usize>) -> Option<Value> {
    byte.map_or(Some(Value::Long(-1)), |byte| count(text[..byte].chars().count()))
}

pub(super) fn whole(value: f64) -> Option<Value> {
    (i64::MIN as f64..i64::MAX as f64).contains(&value).then_some(Value::Long(value as i64))
}

fn floor_div(x: i64, y: i64) -> Option<(i64, i64)> {
    let (quotient, remainder) = (x.checked_div(y)?, x.checked_rem(y)?);
    Some(if remainder != 0 && (remainder < 0) != (y < 0) {
        (quotient - 1, remainder + y)
    } else {
        (quotient, remainder)
    })
}

fn caseless(text: &str) -> impl Iterator<Item = char> + '_ {
    whilst_storage::model::words::fold(text)
}

fn moved(date: i64, nanos: i64) -> Option<Value> {
    Some(Value::Date(Timestamp::from_nanos(date.saturating_add(nanos))))
}

fn shift(date: i64, nanos: i64) -> Option<Value> {
    date.checked_add(nanos).map(|nanos| Value::Date(Timestamp::from_nanos(nanos)))
}

/// Along a great circle of the Earth's mean radius, between two latitudes and longitudes in degrees.
fn distance(one: [f64; 2], other: [f64; 2]) -> Option<f64> {
    const DIAMETER_KM: f64 = 2.0 * 6371.0088;
    let haversine = |axis: usize| ((one[axis] - other[axis]).to_radians() / 2.0).sin().powi(2);
    let across = one[0].to_radians().cos() * other[0].to_radians().cos() * haversine(1);
    let is_on_earth = one[0].abs() <= 90.0 && other[0].abs() <= 90.0;
    is_on_earth.then(|| DIAMETER_KM * (haversine(0) + across).clamp(0.0, 1.0).sqrt().asin())
}

/// In either alphabet, with or without padding and line breaks.
fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(char::is_whitespace, "").replace('-', "+").replace('_', "/")).ok()
}

fn wildcards_as_regex(pattern: &str) -> String {
    let part = |c: char| match c {
        '*' => ".*".to_owned(),
        '?' => ".".to_owned(),
        _ if c.is_ascii_punctuation() => format!("\\{c}"),
        _ => c.into(),
    };
    pattern.chars().map(part).collect()
}

fn in_networks(address: &str, networks: &[Value]) -> Option<Value> {
    let address = Address::parse(address)?;
    let mut networks = (0..networks.len()).filter_map(|at| Network::parse(text(networks, at)?));
    Some(Value::Boolean(networks.any(|network| network.contains(address))))
}

fn replace_all(arguments: &[Value]) -> Option<Value> {
    let (subject, replacement) = (text(arguments, 0)?, text(arguments, 2)?);
    string(with_regex(text(arguments, 1)?, Extent::Parts, |regex| regex.replace_all(subject, replacement))??)
}

fn split(arguments: &[Value]) -> Option<Value> {
    let subject = text(arguments, 0)?;
    let parts = with_regex(text(arguments, 1)?, Extent::Parts, |regex| regex.split(subject))?;
    Some(Value::List(parts.into_iter().filter_map(string).collect()))
}
