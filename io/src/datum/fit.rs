//! Which field holds a typed value, and whether it does so exactly.

use arrow_buffer::i256;
use arrow_schema::DataType;
use whilst::Timestamp;

use super::Datum;
use super::spell::decimal_text;

pub const TOO_LARGE: &str = "it is too large for a long; a String holds it";
/// Up to this, every whole number is a double of its own.
pub const EXACT: u64 = 1 << f64::MANTISSA_DIGITS;
/// As the difference of two times is in a rule, so that they compare.
const DURATION: &str = "double @unit(ms)";

/// The type of the field that holds a column, as a `declare` spells it. None if no field holds it as it is.
pub fn field_type(given: &DataType) -> Option<&'static str> {
    use DataType as T;
    let name = match given {
        T::Dictionary(_, values) => return field_type(values),
        T::RunEndEncoded(_, values) => return field_type(values.data_type()),
        T::List(item) | T::LargeList(item) | T::ListView(item) | T::LargeListView(item) | T::FixedSizeList(item, _) => {
            match field_type(item.data_type())? {
                "boolean" => "List<boolean>",
                "long" => "List<long>",
                "double" => "List<double>",
                "String" => "List<String>",
                "Date" => "List<Date>",
                _ => return None,
            }
        }
        T::Boolean => "boolean",
        T::Decimal32(_, ..=0) | T::Decimal64(_, ..=0) | T::Decimal128(_, ..=0) | T::Decimal256(_, ..=0) => "long",
        _ if given.is_integer() => "long",
        _ if given.is_numeric() => "double",
        T::Utf8 | T::LargeUtf8 | T::Utf8View => "String",
        T::Timestamp(..) | T::Date32 | T::Date64 => "Date",
        T::Duration(_) => DURATION,
        _ => return None,
    };
    Some(name)
}

/// A decimal times `factor`, which must be a whole number.
pub fn whole(digits: i256, scale: i8, factor: i64, broken: &'static str) -> Result<i64, &'static str> {
    let power = i256::from_i128(10).checked_pow(scale.unsigned_abs().into()).ok_or(TOO_LARGE)?;
    let product = digits.checked_mul(i256::from_i128(factor.into())).ok_or(TOO_LARGE)?;
    let number = match scale {
        ..=0 => product.checked_mul(power),
        _ if product.checked_rem(power) == Some(i256::ZERO) => product.checked_div(power),
        _ => return Err(broken),
    };
    number.and_then(|number| number.to_i128()?.try_into().ok()).ok_or(TOO_LARGE)
}

/// And whether it prints as the same number.
pub fn nearest_double(digits: i256, scale: i8) -> (f64, bool) {
    // Both sides of the division are exact, so it rounds once.
    if let (Some(digits @ -999_999_999_999_999..=999_999_999_999_999), 0..=18) = (digits.to_i128(), scale) {
        return (digits as f64 / 10_i64.pow(scale as u32) as f64, true);
    }
    let text = decimal_text(digits, scale);
    let number: f64 = text.parse().unwrap_or(f64::NAN);
    (number, number.to_string() == if scale > 0 { text.trim_end_matches('0').trim_end_matches('.') } else { &text })
}

/// Whether the field that [`field_type`] gives for a value's column holds it with every digit.
pub fn is_held(datum: Datum<'_>) -> bool {
    match datum {
        Datum::Decimal(digits, scale @ ..=0) => whole(digits, scale, 1, "").is_ok(),
        Datum::Decimal(digits, scale) => matches!(nearest_double(digits, scale), (it, true) if it.abs() < EXACT as f64),
        Datum::Time(nanos, _) => (Timestamp::MIN.as_nanos().into()..=Timestamp::MAX.as_nanos().into()).contains(&nanos),
        Datum::List(items, start, end) => (start..end).all(|item| is_held(Datum::at(items, item))),
        _ => true,
    }
}
