//! One value of an Arrow array, whatever the array's layout.
//!
//! Arrow has some forty types. Widths, dictionaries, runs and views are undone here, without loss, so that the rest of
//! the crate sees a dozen kinds of value.

mod fit;
mod spell;

use std::borrow::Cow;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, Int32Array, MapArray, OffsetSizeTrait, StringArray, StructArray, downcast_dictionary_array};
use arrow_buffer::{ArrowNativeType, i256};
use arrow_schema::{DataType, TimeUnit};
pub use fit::{EXACT, TOO_LARGE, field_type, is_held, nearest_double, whole};
use xxhash_rust::xxh3::xxh3_64;

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;

#[derive(Debug, Clone, Copy)]
pub enum Datum<'a> {
    Null,
    Boolean(bool),
    Whole(i64),
    /// With the number of bits in its mantissa, as it was stored.
    Float(f64, u32),
    /// Its digits, and how many of them follow the point. An integer too large for `Whole` is one too.
    Decimal(i256, i8),
    /// Nanoseconds since 1970.
    Time(i128, Clock),
    /// In nanoseconds.
    Duration(i128),
    /// Nanoseconds since midnight.
    TimeOfDay(i128),
    Text(&'a str),
    /// Bytes of any length, which is how some programs write text.
    Bytes(&'a [u8]),
    /// Bytes of a fixed length, such as a UUID or a hash.
    Code(&'a [u8]),
    /// Its items, as a start and an end in this array.
    List(&'a dyn Array, usize, usize),
    Struct(&'a StructArray, usize),
    Map(&'a MapArray, usize),
    Unknown(&'a DataType),
}

/// What a time was read from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    /// It is an instant.
    Utc,
    /// A clock on the wall, in a zone that the array does not name.
    Local,
    /// A calendar. It is the day's local midnight.
    Day,
}

impl<'a> Datum<'a> {
    pub fn at(array: &'a dyn Array, row: usize) -> Datum<'a> {
        use DataType as T;
        macro_rules! value {
            ($type:ty) => {
                array.as_primitive::<$type>().value(row)
            };
        }
        match array.data_type() {
            T::Null => Datum::Null,
            _ if array.is_null(row) => Datum::Null,
            T::Boolean => Datum::Boolean(array.as_boolean().value(row)),
            T::Int8 => Datum::Whole(value!(Int8Type).into()),
            T::Int16 => Datum::Whole(value!(Int16Type).into()),
            T::Int32 => Datum::Whole(value!(Int32Type).into()),
            T::Int64 => Datum::Whole(value!(Int64Type)),
            T::UInt8 => Datum::Whole(value!(UInt8Type).into()),
            T::UInt16 => Datum::Whole(value!(UInt16Type).into()),
            T::UInt32 => Datum::Whole(value!(UInt32Type).into()),
            T::UInt64 => {
                let number = value!(UInt64Type);
                number.try_into().map_or_else(|_| Datum::Decimal(i256::from_i128(number.into()), 0), Datum::Whole)
            }
            T::Float16 => Datum::Float(value!(Float16Type).to_f64(), 11),
            T::Float32 => Datum::Float(value!(Float32Type).into(), f32::MANTISSA_DIGITS),
            T::Float64 => Datum::Float(value!(Float64Type), f64::MANTISSA_DIGITS),
            T::Decimal32(_, scale) => Datum::Decimal(i256::from_i128(value!(Decimal32Type).into()), *scale),
            T::Decimal64(_, scale) => Datum::Decimal(i256::from_i128(value!(Decimal64Type).into()), *scale),
            T::Decimal128(_, scale) => Datum::Decimal(i256::from_i128(value!(Decimal128Type)), *scale),
            T::Decimal256(_, scale) => Datum::Decimal(value!(Decimal256Type), *scale),
            T::Timestamp(unit, zone) => {
                Datum::Time(nanos(ticks(array, *unit)[row], tick(*unit)), clock(zone.is_some()))
            }
            T::Date32 => Datum::Time(nanos(value!(Date32Type).into(), DAY), Clock::Day),
            T::Date64 => Datum::Time(nanos(value!(Date64Type), 1_000_000), Clock::Day),
            T::Duration(TimeUnit::Second) => Datum::Duration(nanos(value!(DurationSecondType), SECOND)),
            T::Duration(TimeUnit::Millisecond) => Datum::Duration(nanos(value!(DurationMillisecondType), 1_000_000)),
            T::Duration(TimeUnit::Microsecond) => Datum::Duration(nanos(value!(DurationMicrosecondType), 1_000)),
            T::Duration(TimeUnit::Nanosecond) => Datum::Duration(value!(DurationNanosecondType).into()),
            T::Time32(TimeUnit::Second) => Datum::TimeOfDay(nanos(value!(Time32SecondType).into(), SECOND)),
            T::Time32(_) => Datum::TimeOfDay(nanos(value!(Time32MillisecondType).into(), 1_000_000)),
            T::Time64(TimeUnit::Nanosecond) => Datum::TimeOfDay(value!(Time64NanosecondType).into()),
            T::Time64(_) => Datum::TimeOfDay(nanos(value!(Time64MicrosecondType), 1_000)),
            T::Utf8 => Datum::Text(array.as_string::<i32>().value(row)),
            T::LargeUtf8 => Datum::Text(array.as_string::<i64>().value(row)),
            T::Utf8View => Datum::Text(array.as_string_view().value(row)),
            T::Binary => Datum::Bytes(array.as_binary::<i32>().value(row)),
            T::LargeBinary => Datum::Bytes(array.as_binary::<i64>().value(row)),
            T::BinaryView => Datum::Bytes(array.as_binary_view().value(row)),
            T::FixedSizeBinary(_) => Datum::Code(array.as_fixed_size_binary().value(row)),
            T::List(_) => list::<i32>(array, row),
            T::LargeList(_) => list::<i64>(array, row),
            T::ListView(_) => list_view::<i32>(array, row),
            T::LargeListView(_) => list_view::<i64>(array, row),
            T::FixedSizeList(_, size) => {
                let size = size.as_usize();
                Datum::List(array.as_fixed_size_list().values(), row * size, (row + 1) * size)
            }
            T::Struct(_) => Datum::Struct(array.as_struct(), row),
            T::Map(..) => Datum::Map(array.as_map(), row),
            T::Dictionary(..) => downcast_dictionary_array!(
                array => Datum::at(array.values(), array.keys().value(row).as_usize()),
                other => Datum::Unknown(other)
            ),
            T::RunEndEncoded(ends, _) => match ends.data_type() {
                T::Int16 => run::<Int16Type>(array, row),
                T::Int32 => run::<Int32Type>(array, row),
                _ => run::<Int64Type>(array, row),
            },
            T::Union(..) => {
                let union = array.as_union();
                Datum::at(union.child(union.type_id(row)), union.value_offset(row))
            }
            other => Datum::Unknown(other),
        }
    }

    /// Visits some rows in order, until one is refused. The common types have loops of their own.
    #[inline]
    pub fn each<E>(
        array: &'a dyn Array,
        mut rows: Range<usize>,
        mut visit: impl FnMut(usize, Datum<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        macro_rules! each {
            ($values:expr, |$it:ident, $row:ident| $datum:expr) => {{
                let $it = $values;
                // With a call for each kind, the visitor's own match on it is compiled away.
                for $row in rows {
                    match nulls.is_some_and(|nulls| nulls.is_null($row)) {
                        true => visit($row, Datum::Null)?,
                        false => visit($row, $datum)?,
                    }
                }
                Ok(())
            }};
        }
        match array.data_type() {
            DataType::Int32 => {
                each!(array.as_primitive::<Int32Type>().values(), |it, row| Datum::Whole(it[row].into()))
            }
            DataType::Int64 => each!(array.as_primitive::<Int64Type>().values(), |it, row| Datum::Whole(it[row])),
            DataType::Float64 => {
                each!(array.as_primitive::<Float64Type>().values(), |it, row| Datum::Float(it[row], 53))
            }
            DataType::Timestamp(unit, zone) => {
                let (tick, clock) = (tick(*unit), clock(zone.is_some()));
                each!(ticks(array, *unit), |it, row| Datum::Time(nanos(it[row], tick), clock))
            }
            DataType::Utf8 => each!(array.as_string::<i32>(), |it, row| Datum::Text(it.value(row))),
            DataType::LargeUtf8 => each!(array.as_string::<i64>(), |it, row| Datum::Text(it.value(row))),
            _ => match texts(array) {
                Some((entries, keys)) => each!(keys.values(), |it, row| Datum::Text(entries.value(it[row] as usize))),
                None => rows.try_for_each(|row| visit(row, Datum::at(array, row))),
            },
        }
    }

    /// What a struct, a map or a list holds, by name or by number.
    pub fn members(self) -> Vec<(Cow<'a, str>, Datum<'a>)> {
        match self {
            Datum::Struct(members, row) => {
                let named = members.fields().iter().zip(members.columns());
                named.map(|(field, member)| (field.name().into(), Datum::at(member, row))).collect()
            }
            Datum::Map(map, row) => entries(map, row).map(|(key, value)| (key.text(), value)).collect(),
            Datum::List(items, start, end) => {
                (start..end).map(|item| ((item - start).to_string().into(), Datum::at(items, item))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Mixes the value into a hash that is stored. It does not depend on widths, units or layouts.
    #[inline(always)]
    pub fn hash(self, hash: u64) -> u64 {
        match self {
            Datum::Null => mix(mix(hash, 0), 0),
            Datum::Boolean(truth) => mix(hash, truth.into()),
            Datum::Whole(number) => mix(hash, number as u64),
            Datum::Float(number, _) => mix(hash, number.to_bits()),
            Datum::Time(nanos, _) | Datum::Duration(nanos) | Datum::TimeOfDay(nanos) => mix(hash, nanos as u64),
            Datum::Text(text) => mix(hash, text_word(text)),
            other => other.hash_rare(hash),
        }
    }

    fn hash_rare(self, hash: u64) -> u64 {
        match self {
            Datum::Decimal(digits, scale) => {
                let ((low, high), scale) = (digits.to_parts(), scale as u64);
                [low as u64, (low >> 64) as u64, high as u64, (high >> 64) as u64, scale].into_iter().fold(hash, mix)
            }
            Datum::Bytes(bytes) | Datum::Code(bytes) => mix(hash, xxh3_64(bytes)),
            Datum::List(items, start, end) => {
                (start..end).fold(mix(hash, (end - start) as u64), |hash, item| Datum::at(items, item).hash(hash))
            }
            Datum::Struct(members, row) => {
                members.columns().iter().fold(hash, |hash, it| Datum::at(it, row).hash(hash))
            }
            Datum::Map(map, row) => entries(map, row).fold(mix(hash, 0), |hash, (key, it)| it.hash(key.hash(hash))),
            _ => hash,
        }
    }
}

/// The entries and the keys of a dictionary of text in which no entry is null.
fn texts(array: &dyn Array) -> Option<(&StringArray, &Int32Array)> {
    let dictionary = array.as_dictionary_opt::<Int32Type>()?;
    let entries = dictionary.values().as_string_opt().filter(|entries| entries.null_count() == 0)?;
    Some((entries, dictionary.keys()))
}

/// The same, if it is less work to go through the entries than through the rows.
pub fn few_texts(array: &dyn Array) -> Option<(&StringArray, &Int32Array)> {
    texts(array).filter(|(entries, keys)| (1..=keys.len()).contains(&entries.len()))
}

/// What a text mixes into a hash.
#[inline(always)]
pub fn text_word(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

/// One step of a hash that is stored, and so must never change.
#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

fn entries(map: &MapArray, row: usize) -> impl Iterator<Item = (Datum<'_>, Datum<'_>)> {
    let places = map.value_offsets()[row].as_usize()..map.value_offsets()[row + 1].as_usize();
    places.map(|place| (Datum::at(map.keys(), place), Datum::at(map.values(), place)))
}

fn list<O: OffsetSizeTrait>(array: &dyn Array, row: usize) -> Datum<'_> {
    let list = array.as_list::<O>();
    Datum::List(list.values(), list.value_offsets()[row].as_usize(), list.value_offsets()[row + 1].as_usize())
}

fn list_view<O: OffsetSizeTrait>(array: &dyn Array, row: usize) -> Datum<'_> {
    let list = array.as_list_view::<O>();
    let start = list.value_offsets()[row].as_usize();
    Datum::List(list.values(), start, start + list.value_sizes()[row].as_usize())
}

fn run<R: RunEndIndexType>(array: &dyn Array, row: usize) -> Datum<'_> {
    let runs = array.as_run::<R>();
    Datum::at(runs.values(), runs.get_physical_index(row))
}

fn ticks(array: &dyn Array, unit: TimeUnit) -> &[i64] {
    match unit {
        TimeUnit::Second => array.as_primitive::<TimestampSecondType>().values(),
        TimeUnit::Millisecond => array.as_primitive::<TimestampMillisecondType>().values(),
        TimeUnit::Microsecond => array.as_primitive::<TimestampMicrosecondType>().values(),
        TimeUnit::Nanosecond => array.as_primitive::<TimestampNanosecondType>().values(),
    }
}

fn tick(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

#[inline(always)]
fn nanos(ticks: i64, tick: i64) -> i128 {
    i128::from(ticks) * i128::from(tick)
}

fn clock(has_zone: bool) -> Clock {
    if has_zone { Clock::Utc } else { Clock::Local }
}
