//! How `String.format` lays out a value.

use whilst_storage::model::Value;

use super::display::display;

/// `%.2f`. Java rounds the shortest decimal form, with halves away from zero.
pub fn fixed(value: f64, places: usize) -> String {
    if !value.is_finite() {
        return display(&Value::Double(value));
    }
    let shortest = value.to_string();
    let is_half =
        shortest.split_once('.').is_some_and(|(_, digits)| digits.len() == places + 1 && digits.ends_with('5'));
    let nudged = if value < 0.0 { value.next_down() } else { value.next_up() };
    format!("{:.places$}", if is_half { nudged } else { value })
}

/// A value's text under the flags `-`, `0`, `,` and `+`, and with at least this width.
pub fn laid_out(text: &str, flags: &str, width: usize) -> String {
    let (mut sign, mut rest) = text.strip_prefix('-').map_or(("", text.to_owned()), |rest| ("-", rest.to_owned()));
    // Null, NaN and Infinity get only spaces.
    if rest.chars().all(|c| c.is_ascii_hexdigit() || c == '.') {
        if flags.contains(',') {
            let whole = rest.find('.').unwrap_or(rest.len());
            (1..whole).rev().skip(2).step_by(3).for_each(|at| rest.insert(at, ','));
        }
        if flags.contains('+') && sign.is_empty() {
            sign = "+";
        }
        if flags.contains('0') {
            rest = format!("{rest:0>0$}", width.saturating_sub(sign.len()));
        }
    }
    let text = [sign, &rest].concat();
    if flags.contains('-') { format!("{text:<width$}") } else { format!("{text:>width$}") }
}
