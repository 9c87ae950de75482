//! A value as text, for a field that parses it and for messages.

use std::borrow::Cow;
use std::fmt::Write;

use arrow_buffer::i256;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::{Clock, Datum};

const UUID_BYTES: usize = 16;

impl<'a> Datum<'a> {
    /// Whether JSON has it between quotes.
    pub fn is_quoted(self) -> bool {
        match self {
            Datum::Float(number, _) => !number.is_finite(),
            Datum::Null | Datum::Boolean(_) | Datum::Whole(_) | Datum::Decimal(..) => false,
            Datum::List(..) | Datum::Struct(..) | Datum::Map(..) => false,
            _ => true,
        }
    }

    /// As JSON spells it, without the quotes.
    pub fn text(self) -> Cow<'a, str> {
        if let Datum::Text(text) = self {
            return text.into();
        }
        let mut text = String::new();
        self.spell(&mut text);
        text.into()
    }

    pub fn json(self, out: &mut String) {
        if self.is_quoted() { out.push_str(&serde_json::json!(self.text()).to_string()) } else { self.spell(out) }
    }

    fn spell(self, out: &mut String) {
        let instant = |nanos| Timestamp::from_nanosecond(nanos).ok();
        let on_wall = |nanos| instant(nanos).map(|instant| Offset::UTC.to_datetime(instant));
        let text = match self {
            Datum::Null => "null".to_owned(),
            Datum::Boolean(truth) => truth.to_string(),
            Datum::Whole(number) => return out.push_str(itoa::Buffer::new().format(number)),
            Datum::Float(number, _) => format!("{number:?}").replace("inf", "Infinity"),
            Datum::Decimal(digits, scale) => decimal_text(digits, scale),
            Datum::Time(nanos, clock) => match (clock, on_wall(nanos)) {
                (Clock::Utc, Some(time)) => format!("{time}Z"),
                (Clock::Day, Some(time)) if nanos % i128::from(super::DAY) == 0 => time.date().to_string(),
                (_, Some(time)) => time.to_string(),
                (_, None) => format!("{} s after 1970", decimal_text(i256::from_i128(nanos), 9)),
            },
            Datum::TimeOfDay(nanos) => on_wall(nanos).map_or_else(|| nanos.to_string(), |time| time.time().to_string()),
            Datum::Duration(nanos) => {
                let second = i128::from(super::SECOND);
                SignedDuration::new((nanos / second) as i64, (nanos % second) as i32).to_string()
            }
            Datum::Text(text) => return out.push_str(text),
            Datum::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => return out.push_str(text),
                Err(_) => bytes.escape_ascii().to_string(),
            },
            Datum::Code(bytes) => {
                for (place, byte) in bytes.iter().enumerate() {
                    let dash = if bytes.len() == UUID_BYTES && matches!(place, 4 | 6 | 8 | 10) { "-" } else { "" };
                    write!(out, "{dash}{byte:02x}").ok();
                }
                return;
            }
            Datum::List(items, start, end) => {
                return enclose(out, ['[', ']'], start..end, |out, item| Datum::at(items, item).json(out));
            }
            Datum::Struct(..) | Datum::Map(..) => {
                return enclose(out, ['{', '}'], self.members().into_iter(), |out, (key, value)| {
                    Datum::Text(&key).json(out);
                    out.push(':');
                    value.json(out);
                });
            }
            Datum::Unknown(given) => format!("a value of {given}"),
        };
        out.push_str(&text);
    }
}

/// With every digit, and no exponent.
pub fn decimal_text(digits: i256, scale: i8) -> String {
    let (text, places) = (digits.to_string(), usize::from(scale.unsigned_abs()));
    if scale <= 0 {
        return if digits == i256::ZERO { text } else { text + &"0".repeat(places) };
    }
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    let digits = format!("{digits:0>width$}", width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    format!("{sign}{whole}.{fraction}")
}

fn enclose<T>(out: &mut String, ends: [char; 2], items: impl Iterator<Item = T>, spell: impl Fn(&mut String, T)) {
    out.push(ends[0]);
    for (place, item) in items.enumerate() {
        out.extend((place > 0).then_some(','));
        spell(out, item);
    }
    out.push(ends[1]);
}
