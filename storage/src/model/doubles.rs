//! Columns of doubles. Most hold prices or readings with few decimal places, and those are kept as narrow integers.

use std::ops::{Range, RangeInclusive};

use super::{Buffer, Ints};

#[derive(Debug, Clone)]
pub enum Doubles {
    Plain(Buffer<f64>),
    /// Row `i` is the double nearest to `digits[i]`, with the point moved left.
    Decimal {
        digits: Ints,
        places: Places,
    },
}

/// A number of decimal places. Its power of ten is exact, so one division rounds as parsing the decimal would.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Places(u8);

const POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
/// Digits are smaller than this.
const DIGITS_LIMIT: i64 = 1 << 51;
/// Adding this leaves a number's nearest integer in the low bits, and unlike `round` it vectorises on any processor.
const ROUNDER: f64 = (3 * DIGITS_LIMIT) as f64;

impl Places {
    pub fn new(count: u8) -> Option<Places> {
        (usize::from(count) < POWERS.len()).then_some(Places(count))
    }

    pub fn count(self) -> u8 {
        self.0
    }

    #[inline]
    fn power(self) -> f64 {
        POWERS[usize::from(self.0) % POWERS.len()]
    }

    #[inline]
    pub fn value(self, digits: i64) -> f64 {
        digits as f64 / self.power()
    }

    /// The digits of a value, and whether they give back its very bits.
    #[inline]
    pub(crate) fn digits(self, value: f64) -> (i64, bool) {
        let scaled = value * self.power();
        let rounded = scaled + ROUNDER;
        let is_exact = ((rounded - ROUNDER) / self.power()).to_bits() == value.to_bits();
        (rounded.to_bits().wrapping_sub(ROUNDER.to_bits()) as i64, is_exact & (scaled.abs() < DIGITS_LIMIT as f64))
    }

    /// The fewest places, more than these, that hold a value.
    pub(crate) fn raised_for(self, value: f64) -> Option<Places> {
        (self.0 + 1..).map_while(Places::new).find(|places| places.digits(value).1)
    }

    /// The digits of the values from `min` to `max`.
    pub fn digits_within(self, min: f64, max: f64) -> RangeInclusive<i64> {
        let first_from = |limit: f64| {
            let near = ((limit * self.power()) as i64).clamp(-DIGITS_LIMIT, DIGITS_LIMIT);
            (near - 2..near + 2).find(|&digits| self.value(digits) >= limit).unwrap_or(near + 2)
        };
        first_from(min)..=-first_from(-max)
    }
}

impl Doubles {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Doubles::Plain(values) => values.as_slice().len(),
            Doubles::Decimal { digits, .. } => digits.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, row: usize) -> f64 {
        match self {
            Doubles::Plain(values) => values.as_slice()[row],
            Doubles::Decimal { digits, places } => places.value(digits.get(row)),
        }
    }

    pub fn append_to(&self, values: &mut Vec<f64>) {
        match self {
            Doubles::Plain(more) => values.extend_from_slice(more.as_slice()),
            Doubles::Decimal { digits, places } => digits.extend(0..digits.len(), values, |each| places.value(each)),
        }
    }

    /// Appends the bits of a run of rows.
    pub fn extend_words(&self, rows: Range<usize>, words: &mut Vec<u64>) {
        match self {
            Doubles::Plain(values) => words.extend_from_slice(bytemuck::cast_slice(&values.as_slice()[rows])),
            Doubles::Decimal { digits, places } => digits.extend(rows, words, |each| places.value(each).to_bits()),
        }
    }

    /// Appends the bits of these rows.
    pub fn extend_words_at(&self, rows: &[u32], words: &mut Vec<u64>) {
        match self {
            Doubles::Plain(values) => {
                let values = values.as_slice();
                words.extend(rows.iter().map(|&row| values[row as usize].to_bits()));
            }
            Doubles::Decimal { digits, places } => {
                let first = words.len();
                digits.extend_words_at(rows, words);
                words[first..].iter_mut().for_each(|word| *word = places.value(*word as i64).to_bits());
            }
        }
    }

    /// A copy of these rows, in this order.
    pub fn take(&self, rows: &[u32]) -> Doubles {
        match self {
            Doubles::Plain(values) => Doubles::Plain(values.take(rows)),
            Doubles::Decimal { digits, places } => Doubles::Decimal { digits: digits.take(rows), places: *places },
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> Doubles {
        match self {
            Doubles::Plain(values) => Doubles::Plain(values.slice(rows)),
            Doubles::Decimal { digits, places } => Doubles::Decimal { digits: digits.slice(rows), places: *places },
        }
    }
}

impl From<Vec<f64>> for Doubles {
    fn from(values: Vec<f64>) -> Self {
        Doubles::Plain(values.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_give_back_the_very_bits_or_say_that_they_do_not() {
        let cents = Places(2);
        for digits in (-20_000..20_000).chain([DIGITS_LIMIT / 2 - 1, 1 - DIGITS_LIMIT / 2]) {
            let parsed: f64 = format!("{digits}e-2").parse().unwrap();
            assert_eq!(cents.digits(parsed), (digits, true));
            assert_eq!(cents.value(digits).to_bits(), parsed.to_bits());
        }
        for value in [-0.0, 0.1 + 0.2, 1e-300, 1e14, -1e300, f64::NAN, f64::INFINITY] {
            assert_eq!((cents.digits(value).1, cents.raised_for(value)), (false, None), "{value}");
        }
        assert_eq!(cents.raised_for(0.00125), Some(Places(5)));
    }

    #[test]
    fn a_range_of_values_is_the_same_range_of_digits() {
        let limits = [0.0, -0.0, 0.1, 0.3, 0.07, -1.15, 2.0, 1e-300, 1e300, f64::INFINITY, f64::NEG_INFINITY];
        let limits = limits.into_iter().flat_map(|limit: f64| [limit.next_down(), limit, limit.next_up()]);
        for places in [0, 1, 2, 15].map(Places) {
            for (min, max) in limits.clone().flat_map(|min| limits.clone().map(move |max| (min, max))) {
                let within = places.digits_within(min, max);
                let edges = [*within.start(), *within.end(), 0, DIGITS_LIMIT, -DIGITS_LIMIT];
                let near = edges.into_iter().flat_map(|edge| edge - 3..edge + 3);
                for digits in near.filter(|digits| digits.abs() < DIGITS_LIMIT) {
                    let wanted = (min..=max).contains(&places.value(digits));
                    assert_eq!(within.contains(&digits), wanted, "{digits} at {places:?} in {min}..={max}");
                }
            }
        }
    }
}
