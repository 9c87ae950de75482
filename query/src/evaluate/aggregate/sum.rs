//! Sums of doubles without rounding, so that a member which leaves takes exactly what it brought.
//!
//! The sum is held as a few doubles whose bits do not overlap (Shewchuk, "Adaptive Precision Floating-Point
//! Arithmetic", 1997).

use smallvec::SmallVec;

use crate::evaluate::persist::persist;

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

persist!(Parts { parts });

/// The rounded sum, and what rounding lost.
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

impl Parts {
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

#[derive(Debug, Clone, Default)]
pub struct ExactSum {
    usual: Parts,
    unusual: Option<Box<Unusual>>,
}

#[derive(Debug, Clone, Default)]
struct Unusual {
    large: Parts,
    /// How many members are infinite in each direction. A NaN counts as both.
    above: i64,
    below: i64,
}

persist!(ExactSum { usual, unusual });
persist!(Unusual { large, above, below });

impl ExactSum {
    /// Adds a value if `sign` is 1, and takes it out again if it is -1.
    #[inline]
    pub fn add(&mut self, value: f64, sign: i64) {
        if value.abs() < LARGE {
            return self.usual.add(value * sign as f64);
        }
        let unusual = self.unusual.get_or_insert_default();
        if value.is_finite() {
            unusual.large.add(value * SHRINK * sign as f64);
        } else {
            unusual.above += sign * i64::from(value != f64::NEG_INFINITY);
            unusual.below += sign * i64::from(value != f64::INFINITY);
        }
        self.unusual.take_if(|unusual| unusual.large.parts.is_empty() && unusual.above == 0 && unusual.below == 0);
    }

    #[inline]
    pub fn rounded(&self) -> f64 {
        let Some(unusual) = &self.unusual else { return self.usual.rounded() };
        match (unusual.above, unusual.below) {
            (0, 0) => {
                let mut all = unusual.large.clone();
                self.usual.parts.iter().for_each(|part| all.add(part * SHRINK));
                all.rounded() / SHRINK
            }
            (_, 0) => f64::INFINITY,
            (0, _) => f64::NEG_INFINITY,
            _ => f64::NAN,
        }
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

persist!(Moments { values, squares, wild });

impl Moments {
    pub fn add(&mut self, value: f64, sign: i64) {
        if value * value < LARGE {
            self.values.add(value * sign as f64);
            self.squares.add_product(value * sign as f64, value);
        } else {
            self.wild += sign;
        }
    }

    /// Of the population: (n Σx² − (Σx)²) / n², with the difference exact.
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
        assert_eq!(sum(&[1.0, f64::EPSILON / 2.0, 1e-300], &[]), 1.0 + f64::EPSILON);
        assert_eq!(sum(&[1.0, f64::EPSILON / 2.0, -1e-300], &[]), 1.0);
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
