//! Sums of doubles without rounding, so that a member which leaves takes exactly what it brought.
//!
//! Values of everyday size are summed in fixed point. The others are held as a few doubles whose bits do not overlap (Shewchuk, "Adaptive Precision Floating-Point
//! Arithmetic", 1997).

use smallvec::SmallVec;

use crate::checkpoint::saved::Summary;
use crate::state::held;

/// Larger values are summed apart, scaled down by `SHRINK`, so that no partial sum overflows.
const LARGE: f64 = power_of_two(900);
const SHRINK: f64 = power_of_two(-128);

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// Finite doubles whose sum is the value, smallest first.
#[derive(Debug, Clone, Default)]
struct Parts {
    parts: SmallVec<[f64; 3]>,
}

held!(Parts { parts });

/// The rounded sum, and what rounding lost.
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

impl Parts {
    fn of(parts: &[f64]) -> Parts {
        Parts { parts: parts.into() }
    }

    #[inline]
    fn add(&mut self, mut value: f64) {
        let (parts, mut kept) = (self.parts.as_mut_slice(), 0);
        for index in 0..parts.len() {
            let (sum, lost) = two_sum(value, parts[index]);
            value = sum;
            parts[kept] = lost;
            kept += usize::from(lost != 0.0);
        }
        self.parts.truncate(kept);
        if value != 0.0 {
            self.parts.push(value);
        }
    }

    fn add_product(&mut self, a: f64, b: f64) {
        self.add(a * b);
        self.add(a.mul_add(b, -(a * b)));
    }

    #[inline]
    fn rounded(&self) -> f64 {
        let (mut total, mut smaller) = (0.0, self.parts.iter().rev());
        while let Some(&part) = smaller.next() {
            let (sum, lost) = two_sum(total, part);
            if lost != 0.0 {
                // What looks like a tie is none if the parts below lean the same way.
                let (leans, other) =
                    (smaller.next().is_some_and(|&next| (next < 0.0) == (lost < 0.0)), sum + 2.0 * lost);
                return if leans && other - sum == 2.0 * lost { other } else { sum };
            }
            total = sum;
        }
        total
    }
}

/// The unit of the fixed-point sum. It takes the doubles that are whole multiples of it and below 2^40.
const UNIT: i64 = -64;

#[derive(Debug, Clone, Default)]
pub struct ExactSum {
    fixed: i128,
    rest: Option<Box<Rest>>,
}

#[derive(Debug, Clone, Default)]
struct Rest {
    parts: Parts,
    large: Parts,
    /// How many members are infinite in each direction. A NaN counts as both.
    above: i64,
    below: i64,
}

held!(ExactSum { fixed, rest });
held!(Rest { parts, large, above, below });

impl ExactSum {
    pub fn save(&self) -> Summary {
        let Rest { parts, large, above, below } = self.rest.as_deref().cloned().unwrap_or_default();
        Summary::Doubles {
            fixed: self.fixed,
            parts: parts.parts.into_vec(),
            large: large.parts.into_vec(),
            above,
            below,
        }
    }

    pub fn restore(saved: &Summary) -> Option<ExactSum> {
        let Summary::Doubles { fixed, parts, large, above, below } = saved else { return None };
        let rest = Rest { parts: Parts::of(parts), large: Parts::of(large), above: *above, below: *below };
        Some(ExactSum { fixed: *fixed, rest: (!rest.is_empty()).then(|| Box::new(rest)) })
    }

    /// Adds a value if `sign` is 1, and takes it out again if it is -1.
    #[inline]
    pub fn add(&mut self, value: f64, sign: i64) {
        let bits = value.to_bits() as i64;
        let (digits, shift) = (bits & ((1 << 52) - 1) | 1 << 52, (bits >> 52 & 0x7ff) - 1075 - UNIT);
        let units =
            (0..=51).contains(&shift).then(|| i128::from(digits) * i128::from((sign * (bits >> 63 | 1)) << shift));
        match units.and_then(|units| self.fixed.checked_add(units)) {
            Some(sum) => self.fixed = sum,
            None if value == 0.0 => {}
            None => self.add_to_rest(value, sign),
        }
    }

    #[inline(never)]
    fn add_to_rest(&mut self, value: f64, sign: i64) {
        let rest = self.rest.get_or_insert_default();
        if value.abs() < LARGE {
            rest.parts.add(value * sign as f64);
        } else if value.is_finite() {
            rest.large.add(value * SHRINK * sign as f64);
        } else {
            rest.above += sign * i64::from(value != f64::NEG_INFINITY);
            rest.below += sign * i64::from(value != f64::INFINITY);
        }
        self.rest.take_if(|rest| rest.is_empty());
    }

    #[inline(always)]
    pub fn rounded(&self) -> f64 {
        match &self.rest {
            None => nearest(self.fixed) * power_of_two(UNIT),
            Some(rest) => rest.rounded_with(self.fixed),
        }
    }
}

/// `value as f64`, which is a slow call. Below 2^106 a value is the sum of two exact doubles, and adding rounds once.
#[inline(always)]
pub fn nearest(value: i128) -> f64 {
    let (high, low) = ((value >> 53) as i64, value as i64 & ((1 << 53) - 1));
    if matches!((value >> 64) as i64 >> 42, -1 | 0) { high as f64 * power_of_two(53) + low as f64 } else { far(value) }
}

#[cold]
fn far(value: i128) -> f64 {
    value as f64
}

impl Rest {
    fn is_empty(&self) -> bool {
        self.parts.parts.is_empty() && self.large.parts.is_empty() && (self.above, self.below) == (0, 0)
    }

    #[inline(never)]
    fn rounded_with(&self, fixed: i128) -> f64 {
        match (self.above, self.below) {
            (0, 0) => {}
            (_, 0) => return f64::INFINITY,
            (0, _) => return f64::NEG_INFINITY,
            _ => return f64::NAN,
        }
        let (mut usual, low_bits) = (self.parts.clone(), (1 << 48) - 1);
        for (shift, digits) in [(0, fixed & low_bits), (48, fixed >> 48 & low_bits), (96, fixed >> 96)] {
            usual.add(digits as f64 * power_of_two(shift + UNIT));
        }
        if self.large.parts.is_empty() {
            return usual.rounded();
        }
        let mut all = self.large.clone();
        usual.parts.iter().for_each(|part| all.add(part * SHRINK));
        all.rounded() / SHRINK
    }
}

/// The exact sums of some values and of their squares.
#[derive(Debug, Clone, Default)]
pub struct Moments {
    values: Parts,
    squares: Parts,
    /// How many values are too large to square, or no number.
    wild: i64,
}

held!(Moments { values, squares, wild });

impl Moments {
    pub fn save(&self) -> Summary {
        Summary::Moments { values: self.values.parts.to_vec(), squares: self.squares.parts.to_vec(), wild: self.wild }
    }

    pub fn restore(saved: &Summary) -> Option<Moments> {
        let Summary::Moments { values, squares, wild } = saved else { return None };
        Some(Moments { values: Parts::of(values), squares: Parts::of(squares), wild: *wild })
    }

    #[inline(never)]
    pub fn add(&mut self, value: f64, sign: i64) {
        if value * value < LARGE {
            self.values.add(value * sign as f64);
            self.squares.add_product(value * sign as f64, value);
        } else {
            self.wild += sign;
        }
    }

    /// Of the population: (n Σx² − (Σx)²) / n², with the difference exact.
    #[inline(never)]
    pub fn variance(&self, count: f64) -> f64 {
        if self.wild != 0 {
            return f64::NAN;
        }
        let mut difference = Parts::default();
        self.squares.parts.iter().for_each(|&square| difference.add_product(square, count));
        for &one in &self.values.parts {
            self.values.parts.iter().for_each(|&other| difference.add_product(-one, other));
        }
        (difference.rounded() / (count * count)).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(added: &[f64], removed: &[f64]) -> f64 {
        let mut sum = ExactSum::default();
        added.iter().for_each(|&value| sum.add(value, 1));
        removed.iter().for_each(|&value| sum.add(value, -1));
        sum.rounded()
    }

    #[test]
    fn a_member_that_leaves_leaves_no_trace() {
        assert_eq!(sum(&[1e100, 0.1, f64::NAN, f64::INFINITY], &[1e100, f64::NAN, f64::INFINITY]), 0.1);
    }

    #[test]
    fn it_is_rounded_once() {
        assert_eq!(sum(&[0.1; 10], &[]), 1.0);
        assert_eq!(sum(&[-0.75, 1e-30, 1e15], &[1e15]), -0.75);
        assert_eq!(sum(&[1.0, f64::EPSILON / 2.0, 1e-300], &[]), 1.0 + f64::EPSILON);
        assert_eq!(sum(&[1.0, f64::EPSILON / 2.0, -1e-300], &[]), 1.0);
    }

    #[test]
    fn a_wide_integer_is_rounded_as_a_cast_rounds_it() {
        let ties = (0..74).flat_map(|shift| [1, 3].map(|odd| ((1i128 << 53) + odd) << shift));
        for value in ties.chain([0, 1 << 106]).flat_map(|tie| [tie - 1, tie, tie + 1]).flat_map(|near| [near, -near]) {
            assert_eq!(nearest(value).to_bits(), (value as f64).to_bits(), "{value}");
        }
    }

    #[test]
    fn only_the_whole_sum_can_overflow() {
        assert_eq!(sum(&[f64::MAX, f64::MAX, -f64::MAX], &[]), f64::MAX);
        assert_eq!(sum(&[f64::MAX, f64::MAX], &[]), f64::INFINITY);
    }

    #[test]
    fn variance_survives_a_large_mean() {
        let mut moments = Moments::default();
        [1e15 + 1.0, 1e15 + 3.0].into_iter().for_each(|value| moments.add(value, 1));
        assert_eq!(moments.variance(2.0), 1.0);
    }
}
