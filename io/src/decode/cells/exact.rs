//! Whether a number gives back what was written. A declared field is a number because someone said so, but an inferred
//! one only for as long as that changes no value.

use super::number::Numbers;
use crate::options::DecimalMark;

/// From here on, a double cannot hold every whole number.
const INEXACT: u64 = 1 << 53;
/// So many digits come back from any double.
const SAFE_DIGITS: usize = 15;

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

/// Whether the double that was read from these bytes has all their digits.
pub fn holds(value: f64, bytes: &[u8]) -> bool {
    let mantissa = bytes.split(|byte| matches!(byte, b'e' | b'E')).next().unwrap_or_default();
    let written = significant(mantissa);
    if written.is_empty() || (written.len() <= SAFE_DIGITS && value.is_normal() && mantissa.len() < bytes.len()) {
        return true;
    }
    if !bytes.contains(&b'.') && !bytes.contains(&b',') && mantissa.len() == bytes.len() {
        return value.abs() < INEXACT as f64;
    }
    let shows = |text: String| text.split('e').next().is_some_and(|text| significant(text.as_bytes()) == written);
    // Programs write the fewest digits that tell a double from its neighbours, or else a fixed count of them.
    shows(format!("{value:e}")) || shows(format!("{value:.*e}", (written.len() - 1).min(u8::MAX.into())))
}

fn significant(text: &[u8]) -> Vec<u8> {
    let mut digits: Vec<u8> = text.iter().copied().filter(u8::is_ascii_digit).skip_while(|&it| it == b'0').collect();
    digits.truncate(digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1));
    digits
}
