//! Durations, written `1d2h3m4s5ms`.

use whilst_storage::model::TimeUnit;

use crate::limits;

/// From the largest.
pub const UNITS: [(&str, TimeUnit); 7] = [
    ("d", TimeUnit::Days),
    ("h", TimeUnit::Hours),
    ("m", TimeUnit::Minutes),
    ("s", TimeUnit::Seconds),
    ("ms", TimeUnit::Millis),
    ("us", TimeUnit::Micros),
    ("ns", TimeUnit::Nanos),
];

/// Reads a duration such as `1h30m` as nanoseconds. The error says what is wrong with it.
pub fn parse_duration(text: &str) -> Result<i64, String> {
    let wrong = |reason: &str| format!("`{text}` is not a duration: {reason}");
    let too_long = || format!("`{text}` is too long: a duration is at most 290 years");
    let lower = text.trim().to_ascii_lowercase();
    // Beside hours or seconds it can only be minutes.
    let is_months = |(at, _)| !text[at..].contains(['s', 'S']) && !text[..at].contains(['h', 'H']);
    if text.match_indices('M').any(is_months) {
        return Err(wrong("`M` could be months or minutes: write minutes as `6m`, and months in days, as `180d`"));
    }
    let mut rest = lower.strip_prefix(['-', '+']).unwrap_or(&lower);
    let mut units = UNITS.iter();
    let mut total = 0i64;
    loop {
        let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        let (unit, after) = after.split_at(after.find(|c: char| c.is_ascii_digit()).unwrap_or(after.len()));
        if digits.is_empty() {
            return Err(wrong("write a number and a unit, as in `30s` or `1h30m`"));
        }
        if unit == "." {
            return Err(wrong("use whole numbers, as in `1s500ms`"));
        }
        if unit.is_empty() && units.len() < UNITS.len() {
            return Err(wrong("give the last number a unit too, as in `1h30m`"));
        }
        let unit = if unit.is_empty() { "ms" } else { unit };
        if UNITS.iter().all(|(name, _)| *name != unit) {
            return Err(wrong("the units are d, h, m, s, ms, us and ns, with no spaces"));
        }
        let Some((_, unit)) = units.find(|(name, _)| *name == unit) else {
            return Err(wrong("write each unit once, the largest first"));
        };
        let nanos = digits.parse().ok().and_then(|count| unit.of_long(count)?.checked_add(total));
        total = nanos.filter(|nanos| *nanos <= limits::DURATION_NANOS).ok_or_else(too_long)?;
        rest = after;
        if rest.is_empty() {
            return Ok(if lower.starts_with('-') { -total } else { total });
        }
    }
}

/// Nanoseconds as a rule would write them.
pub fn show_duration(nanos: i64) -> String {
    if nanos == 0 {
        return "0s".to_owned();
    }
    let mut text = String::from(if nanos < 0 { "-" } else { "" });
    let mut rest = nanos.unsigned_abs();
    for (name, unit) in UNITS {
        let size = unit.nanos().unsigned_abs();
        if rest >= size {
            text += &format!("{}{name}", rest / size);
            rest %= size;
        }
    }
    text
}
