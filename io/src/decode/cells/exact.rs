//! Whether a number gives back what was written. A declared field is a number because someone said so, but an inferred
//! one only for as long as that changes no value.

use super::epoch::Scale;
use super::number::{Numbers, SAFE_DIGITS, keeps_digits};
use crate::options::DecimalMark;

/// From here on, a double cannot hold every whole number.
const INEXACT: u64 = 1 << 53;

/// A short number with no sign but a minus and no leading zero, which any field that can read it gives back.
#[inline]
pub fn is_plain(bytes: &[u8]) -> bool {
    let digits = bytes.strip_prefix(b"-").unwrap_or(bytes);
    let is_padded = matches!(digits, [b'0', b'0'..=b'9', ..]);
    let points = digits.iter().try_fold(0, |points, byte| match byte {
        b'0'..=b'9' => Some(points),
        b'.' => Some(points + 1),
        _ => None,
    });
    digits.len() <= SAFE_DIGITS && !is_padded && points.is_some_and(|points| points < 2)
}

pub fn is_large(number: i64) -> bool {
    number.unsigned_abs() >= INEXACT
}

/// Whether a number in a column of dates is one, and not a mark such as -1.
pub fn is_time(number: f64) -> bool {
    number == 0.0 || is_epoch(number as i64) || Scale::of(number as i64) == Scale::SpreadsheetDays
}

/// Nanoseconds before 2001 are more likely Windows' FILETIME, which counts from 1601.
pub fn is_epoch(number: i64) -> bool {
    Scale::is_likely(number) && (Scale::of(number) != Scale::Epoch(1) || Scale::is_recent(number))
}

/// Whether text that could be read as a number is more likely a code, an address or a telephone number.
pub fn is_code(bytes: &[u8], numbers: &Numbers) -> bool {
    let unsigned = if let [b'-' | b'+', rest @ ..] = bytes { rest } else { bytes };
    let count = |mark: u8| bytes.iter().filter(|&&byte| byte == mark).count();
    let is_digits = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
    let has_commas = numbers.mark.or(numbers.hint).map_or(numbers.doubts_point, |mark| mark == DecimalMark::Comma);
    let is_hex = unsigned
        .iter()
        .position(|byte| matches!(byte, b'e' | b'E'))
        .is_some_and(|at| is_digits(&unsigned[..at]) && is_digits(&unsigned[at + 1..]));
    let is_octet = |group: &[u8]| group.len() < 3 || group <= &b"255"[..];
    match (count(b'.'), count(b',')) {
        _ if matches!(unsigned, [b'0', b'0'..=b'9', ..]) || is_hex => true,
        (0, 0) => bytes.contains(&b' ') || (bytes.starts_with(b"+") && bytes.len() > 7),
        (3, 0) if bytes.split(|&byte| byte == b'.').all(is_octet) => true,
        (2.., 0) => !has_commas,
        _ => false,
    }
}

/// Whether a double gives back the number that it was read from. A large whole one would print with other digits.
pub fn holds(value: f64, bytes: &[u8]) -> bool {
    let is_whole = !bytes.iter().any(|byte| matches!(byte, b'.' | b',' | b'e' | b'E'));
    if is_whole && value.is_finite() { value.abs() < INEXACT as f64 } else { keeps_digits(value, bytes) }
}
