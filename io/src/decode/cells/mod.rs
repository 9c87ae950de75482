//! From the text of a cell to a typed value in a column.

mod calendar;
#[cfg(feature = "arrow")]
mod cast;
mod column;
mod date;
mod epoch;
pub mod exact;
mod json;
mod number;
mod reason;
mod texts;
mod year;
mod zone;

#[cfg(feature = "arrow")]
pub use cast::{Cast, Miscast};
pub use column::{Column, scaled};
pub use date::{Dates, in_range};
pub use epoch::Scale;
pub use json::{Entry, list_items, object_members, with_cell};
pub use number::Numbers;
use number::plain_long;
pub use reason::{Item, Outgrown, Reason};
use whilst::{FieldInfo, Timestamp, Value, ValueType};

use crate::error::{Error, Result};
use crate::frame::{Cell, NOT_UTF8, Spelling};
use crate::options::Setting;
use column::Values;

/// Reads the cells of one field, and remembers how they are written.
#[derive(Debug)]
pub struct Parser {
    pub numbers: Numbers,
    pub dates: Dates,
    /// Whether the field was inferred, and so takes only what it gives back as it was written.
    pub is_exact: bool,
    /// Whether such a field is sure to stay a `long`, and so can take what a double would round.
    pub stays_long: bool,
    /// Whether such a field has a text field beside it, which keeps what it cannot take.
    pub has_text: bool,
    /// Whether it was inferred as one text or one object, and nothing has settled yet what becomes of an array.
    pub refuses_arrays: bool,
    /// Whether it is a list of texts beside a text field, and leaves all but arrays to that.
    pub takes_only_arrays: bool,
    /// Whether it was inferred as a list of texts, and may have had no item to show that.
    pub may_be_blank: bool,
    enum_values: Option<Vec<String>>,
}

impl Parser {
    /// An export has its dates in one spelling, whatever the field's annotations say of the original.
    pub fn new(field: FieldInfo<'_>, numbers: Numbers, exported: bool) -> Result<Self, String> {
        let (format, zone) = if exported { (None, None) } else { (field.format(), field.zone()) };
        let holds_dates = *field.value_type().item() == ValueType::Date;
        if !holds_dates && (format.is_some() || zone.is_some()) {
            return Err("@format and @zone are for a field of type Date".to_owned());
        }
        Ok(Parser {
            numbers,
            dates: Dates::new(format, zone, field.unit().map(|unit| unit.as_nanos() as i64))?,
            is_exact: false,
            stays_long: false,
            has_text: false,
            refuses_arrays: false,
            takes_only_arrays: false,
            may_be_blank: false,
            enum_values: field.enum_values().map(<[String]>::to_vec),
        })
    }

    /// Adds one value to the column, or else nothing.
    #[inline(always)]
    pub fn read(&mut self, cell: Cell<'_>, column: &mut Column) -> Result<(), Reason> {
        if cell.is_absent() {
            column.push_null();
            return Ok(());
        }
        match self.read_value(cell, &mut column.values) {
            Err(reason) if is_null(cell.bytes) && reason.outgrown().is_none() => column.push_null(),
            other => other?,
        }
        Ok(())
    }

    /// The same for a field that was inferred.
    #[inline]
    pub fn read_exactly(&mut self, cell: Cell<'_>, column: &mut Column) -> Result<(), Reason> {
        let is_plain = match column.values {
            Values::Long(_) | Values::Double(_) => cell.spelling != Spelling::JsonString && exact::is_plain(cell.bytes),
            Values::Boolean(_) => cell.spelling == Spelling::Text || matches!(cell.bytes, b"true" | b"false"),
            Values::Date(_) => cell.bytes.get(4) == Some(&b'-') || plain_long(cell.bytes).is_some_and(exact::is_epoch),
            _ => true,
        };
        match is_plain.then(|| self.read(cell, column)) {
            Some(Ok(())) => Ok(()),
            _ => match self.read_unusual(cell, column) {
                Err(reason) if self.has_text && reason.outgrown().is_some() => {
                    column.push(&nearest_date(cell.bytes));
                    Ok(())
                }
                read => read,
            },
        }
    }

    #[inline(never)]
    fn read_unusual(&mut self, cell: Cell<'_>, column: &mut Column) -> Result<(), Reason> {
        let (bytes, rows, is_quoted) = (cell.bytes.trim_ascii(), column.len(), cell.spelling == Spelling::JsonString);
        let mut numbers = if cell.spelling == Spelling::Json { Numbers::STRICT } else { self.numbers };
        let is_numeric = matches!(column.values, Values::Long(_) | Values::Double(_));
        if is_numeric && cell.spelling != Spelling::Json && exact::is_code(bytes, &numbers) && is_numeral(bytes) {
            return Err(Outgrown::Text(0).into());
        }
        if let Err(reason) = self.read(cell, column) {
            return Err(match numbers.double(bytes).ok().filter(|_| is_numeric) {
                Some(number) if !(is_quoted || self.stays_long) && exact::holds(number, bytes) => {
                    Outgrown::Fraction.into()
                }
                Some(_) => Outgrown::Text(0).into(),
                // JSON says what each value is. In other text, a word among numbers is more likely a slip.
                None if reason.is_doubt() || reason.outgrown().is_some() || cell.spelling == Spelling::Text => reason,
                None => Outgrown::Text(0).into(),
            });
        }
        let is_written = |number: &dyn ToString| number.to_string().as_bytes() == cell.bytes;
        let how = match column.value(rows) {
            Value::Long(number) if is_quoted && !is_written(&number) => Outgrown::Text(0),
            Value::Long(number) if exact::is_large(number) && !self.stays_long => Outgrown::Large,
            Value::Double(number) if is_quoted && number.is_finite() && !is_written(&number) => Outgrown::Text(0),
            Value::Double(number) if !exact::holds(number, bytes) => Outgrown::Text(0),
            Value::Boolean(_) => Outgrown::Text(0),
            Value::Date(_) if numbers.double(bytes).is_ok_and(|number| !exact::is_time(number)) => Outgrown::Text(0),
            _ => return Ok(()),
        };
        column.pop();
        Err(how.into())
    }

    #[inline(always)]
    fn read_value(&mut self, cell: Cell<'_>, values: &mut Values) -> Result<(), Reason> {
        let mut strict = Numbers::STRICT;
        let numbers = if cell.spelling == Spelling::Json { &mut strict } else { &mut self.numbers };
        let trimmed = || cell.bytes.trim_ascii();
        match values {
            Values::Long(values) => values.push(numbers.long(cell.bytes)?),
            Values::Double(values) => values.push(numbers.double(cell.bytes)?),
            Values::Decimal(texts) => texts.push(numbers.decimal(cell.bytes)?.as_str().as_bytes()),
            Values::Date(values) => values.push(self.dates.read(trimmed(), numbers)?),
            Values::Boolean(values) => values.push(boolean(trimmed()).ok_or("neither true nor false")?),
            Values::Text(_) if cell.spelling == Spelling::Json && self.refuses_arrays && is_plain_list(cell.bytes) => {
                return Err(Outgrown::Array.into());
            }
            Values::Text(texts) if cell.bytes.is_ascii() && self.enum_values.is_none() => texts.push(cell.bytes),
            Values::Text(texts) => texts.push(self.text(cell.bytes)?.as_bytes()),
            Values::List { lists, .. } if self.takes_only_arrays && !is_array(cell) => lists.push(Value::Null),
            Values::List { item, lists } => lists.push(self.list(cell, item)?),
        }
        Ok(())
    }

    #[inline(never)]
    fn text<'a>(&'a self, bytes: &'a [u8]) -> Result<&'a str, Reason> {
        let text = str::from_utf8(bytes).map_err(|_| Reason::from(NOT_UTF8).naming(Setting::Encoding, ""))?;
        let Some(values) = &self.enum_values else { return Ok(text) };
        let exact = values.iter().find(|value| **value == text);
        match exact.or_else(|| values.iter().find(|value| value.eq_ignore_ascii_case(text.trim()))) {
            Some(value) => Ok(value),
            None => Err(format!("not one of {}", values.join(", ")).into()),
        }
    }

    #[inline(never)]
    fn list(&mut self, cell: Cell<'_>, item_type: &ValueType) -> Result<Value, Reason> {
        let (mut column, is_exact) = (Column::new(item_type), self.is_exact);
        let whole = cell.bytes;
        let mut add = |cell: Cell<'_>| {
            if *item_type == ValueType::String && self.may_be_blank && !cell.is_absent() {
                return Err(Outgrown::FirstItem(first_item(cell, whole)).into());
            }
            let read = if is_exact { self.read_exactly(cell, &mut column) } else { self.read(cell, &mut column) };
            read.map_err(|reason| reason.in_list(cell))
        };
        let is_list = cell.bytes.trim_ascii_start().starts_with(b"[");
        // JSON often has a single item in the place of a list.
        let is_item = match cell.spelling {
            Spelling::JsonString if is_null(cell.bytes) => *item_type == ValueType::String,
            Spelling::JsonString => is_exact || !is_list,
            Spelling::Json => !is_list,
            Spelling::Text | Spelling::Absent => false,
        };
        if is_item {
            add(cell)?;
        } else {
            let items = list_items(cell.bytes).ok_or("not a list; write it as JSON, as in [1, 2] or [\"a\", \"b\"]")?;
            items.iter().try_for_each(|item| with_cell(item.get().as_bytes(), &mut add))?;
        }
        Ok(Value::List((0..column.len()).map(|row| column.value(row)).collect()))
    }
}

/// For a date such as `9999-12-31`, one that compares like it. Null for any other text.
fn nearest_date(bytes: &[u8]) -> Value {
    match bytes
        .get(..10)
        .and_then(|day| str::from_utf8(day).ok()?.parse::<jiff::civil::Date>().ok())
        .map(|it| it.year())
    {
        Some(..1678) => Value::Date(Timestamp::MIN),
        Some(2262..) => Value::Date(Timestamp::MAX),
        _ => Value::Null,
    }
}

fn is_array(cell: Cell<'_>) -> bool {
    cell.spelling != Spelling::JsonString && cell.bytes.starts_with(b"[")
}

fn first_item(cell: Cell<'_>, list: &[u8]) -> Item {
    match cell.bytes {
        _ if cell.spelling != Spelling::Json => Item::Text,
        [b'[', ..] => Item::Text,
        [b'{', ..] => Item::Object,
        b"true" | b"false" => Item::Boolean,
        _ if list.iter().any(|byte| b".eE".contains(byte)) => Item::Double,
        _ => Item::Long,
    }
}

#[inline(never)]
fn is_plain_list(json: &[u8]) -> bool {
    let items = json.starts_with(b"[").then(|| list_items(json)).flatten().unwrap_or_default();
    !items.is_empty() && !items.iter().any(|item| item.get().starts_with(['[', '{']))
}

/// Digits, with nothing but signs, marks and exponents among them.
fn is_numeral(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| byte.is_ascii_digit() || b"+-.,' eE".contains(byte))
}

/// The spellings of null in a field that cannot read them as a value.
pub fn is_null(bytes: &[u8]) -> bool {
    ["", "NA", "N/A", "#N/A", "null", "\\N", "NaN", "NaT"]
        .iter()
        .any(|null| bytes.trim_ascii().eq_ignore_ascii_case(null.as_bytes()))
}

pub fn boolean(bytes: &[u8]) -> Option<bool> {
    let is_among = |words: [&str; 6]| words.iter().any(|word| bytes.eq_ignore_ascii_case(word.as_bytes()));
    let (yes, no) = (["true", "1", "t", "yes", "y", "on"], ["false", "0", "f", "no", "n", "off"]);
    if is_among(yes) { Some(true) } else { is_among(no).then_some(false) }
}

/// Reads a time in any spelling that an input may use without `@format`.
///
/// # Errors
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if it is no time, is ambiguous, or lies outside the years
/// 1678 to 2261.
pub fn parse_time(text: &str) -> Result<Timestamp> {
    let mut dates = Dates::default();
    match dates.read(text.trim().as_bytes(), &mut Numbers::default()) {
        Ok(nanos) if dates.guesses().next().is_none() => Ok(Timestamp::from_nanos(nanos)),
        _ => Err(Error::argument(
            "expected a time in the years 1678 to 2261, such as 2026-01-31T08:00:00Z or 2026-01-31",
        )),
    }
}
