//! Lengths of time: `INTERVAL '90' SECOND`, `INTERVAL '1:30' HOUR TO MINUTE` and `INTERVAL '1 hour 30 minutes'`.

use super::parser::Parser;
use super::tokens::Kind;
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;
use crate::syntax::refusal::{Parsed, unsupported};

const SECOND: i64 = 1_000_000_000;

/// From the largest.
const UNITS: [(&str, i64); 8] = [
    ("WEEK", 604_800 * SECOND),
    ("DAY", 86_400 * SECOND),
    ("HOUR", 3_600 * SECOND),
    ("MINUTE", 60 * SECOND),
    ("SECOND", SECOND),
    ("MILLISECOND", 1_000_000),
    ("MICROSECOND", 1_000),
    ("NANOSECOND", 1),
];

/// Of a unit in any case, singular or plural.
pub fn unit_nanos(word: &str, span: Span) -> Parsed<i64> {
    let upper = word.to_ascii_uppercase();
    let singular = upper.strip_suffix('S').unwrap_or(&upper);
    if matches!(singular, "MONTH" | "QUARTER" | "YEAR") {
        return Err(unsupported(span, "a length in months or years", "they differ in length, so give it in days"));
    }
    UNITS.iter().find(|(name, _)| *name == singular).map(|(_, nanos)| *nanos).ok_or_else(|| {
        Diagnostic::error(span, format!("`{word}` is not a unit of time"))
            .with_help("write WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND, MICROSECOND or NANOSECOND")
    })
}

impl Parser<'_> {
    /// What follows `INTERVAL`, in nanoseconds.
    pub fn interval(&mut self) -> Parsed<i64> {
        let start = self.span();
        let is_negated = !self.eat("+") && self.eat("-");
        let written = match self.kind() {
            Kind::Number => self.take().to_owned(),
            _ => self.text("a length in quotes, as in `INTERVAL '30' SECOND`")?,
        };
        let (sign, counts) = (written.trim().starts_with('-'), written.trim().trim_start_matches(['-', '+']));
        let parts = if counts.contains(char::is_alphabetic) {
            let words: Vec<_> = counts.split_whitespace().collect();
            let part = |pair: &[_]| Ok((pair[0], unit_nanos(pair[pair.len() - 1], start)?));
            words.chunks(2).map(part).collect::<Parsed<Vec<_>>>()?
        } else {
            let first = self.unit()?;
            let last = if self.eat("TO") { self.unit()? } else { first };
            let units: Vec<_> = UNITS.iter().map(|unit| unit.1).filter(|unit| (last..=first).contains(unit)).collect();
            let counts: Vec<_> = counts.split([' ', ':']).collect();
            if counts.len() == units.len() { counts.into_iter().zip(units).collect() } else { Vec::new() }
        };
        let total = parts.iter().try_fold(0_i64, |total, &(count, unit)| total.checked_add(times(count, unit)?));
        match total.filter(|&total| !parts.is_empty() && total <= limits::DURATION_NANOS) {
            Some(total) => Ok(if sign == is_negated { total } else { -total }),
            None => Err(Diagnostic::error(self.since(start), "this is not a length of time of at most 290 years")
                .with_help("write `INTERVAL '90' SECOND` or `INTERVAL '1:30' MINUTE TO SECOND`")),
        }
    }

    /// With any precision, which changes nothing.
    fn unit(&mut self) -> Parsed<i64> {
        let name = self.name("a unit of time, such as `SECOND`")?;
        if self.is("(") && self.ahead(1).kind == Kind::Number && self.is_ahead(2, ")") {
            (0..3).for_each(|_| _ = self.take());
        }
        unit_nanos(&name.text, name.span)
    }
}

/// A decimal count of a unit, exactly.
fn times(count: &str, unit: i64) -> Option<i64> {
    let (whole, fraction) = count.split_once('.').unwrap_or((count, ""));
    let digits: u64 = format!("{whole}{fraction}").parse().ok()?;
    i64::try_from(i128::from(digits) * i128::from(unit) / 10_i128.checked_pow(fraction.len().try_into().ok()?)?).ok()
}
