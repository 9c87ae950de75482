//! The values of one function in order, for those that look at the ends of the series or at neighbours in it.
//!
//! ```text
//! values     3   5   5   2      `previous` is 5
//! changes      1   0   1        2 in all
//! increase     2   0   2        4 in all: a counter that falls has begun again from zero
//! ```
//!
//! A value that comes or goes at an end brings or takes one pair. No result depends on how the series came to be.

use super::sum::ExactSum;
use crate::cell::{Cell, Heap, as_key};
use crate::checkpoint::{Values, saved};
use crate::plan::{Function, FunctionKind};
use crate::program::Type;
use crate::state::{Held, Inspector};

#[derive(Debug, Default)]
pub struct Series {
    /// Oldest first, from `oldest` on.
    values: Vec<u64>,
    oldest: usize,
    /// If not, it keeps only those values that its function reads.
    shrinks: bool,
    /// Of what each pair of neighbours gives.
    total: ExactSum,
}

impl Series {
    pub fn new(shrinks: bool) -> Series {
        Series { shrinks, ..Series::default() }
    }

    fn values(&self) -> &[u64] {
        &self.values[self.oldest..]
    }

    pub fn push(&mut self, function: &Function, word: u64) {
        if let Some(&newest) = self.values().last() {
            if !self.shrinks && matches!(function.kind, FunctionKind::First) {
                return;
            }
            self.count(function, [newest, word], 1);
        }
        self.values.push(word);
        let read = if let FunctionKind::Ewma(weight) = function.kind { reach(weight) } else { 2 };
        if !self.shrinks && self.values().len() > read {
            self.drop_oldest();
        }
    }

    pub fn pop_oldest(&mut self, function: &Function) {
        if let Some(&pair) = self.values().first_chunk() {
            self.count(function, pair, -1);
        }
        self.drop_oldest();
    }

    /// Puts a value in if `sign` is 1, and takes it out again if it is -1, before so many later ones.
    pub fn splice(&mut self, function: &Function, (word, later): (u64, usize), sign: i64) {
        let Some(place) = self.values().len().checked_sub(later + usize::from(sign < 0)) else { return };
        if sign < 0 {
            self.values.remove(self.oldest + place);
        }
        let (before, after) = (self.values()[..place].last().copied(), self.values().get(place).copied());
        for (earlier, later, sign) in [(before, after, -sign), (before, Some(word), sign), (Some(word), after, sign)] {
            earlier.zip(later).into_iter().for_each(|pair| self.count(function, pair.into(), sign));
        }
        if sign > 0 {
            self.values.insert(self.oldest + place, word);
        }
    }

    fn drop_oldest(&mut self) {
        self.oldest += 1;
        if self.oldest * 2 >= self.values.len() {
            self.values.drain(..std::mem::take(&mut self.oldest).min(self.values.len()));
            self.values.shrink_to(4 * self.values.len() + 4);
        }
    }

    fn count(&mut self, function: &Function, pair: [u64; 2], sign: i64) {
        match function.kind {
            FunctionKind::Changes => {
                let [earlier, later] = pair.map(|word| as_key(Some(word), function.input_type == Type::Double));
                self.total.add(f64::from(earlier != later), sign);
            }
            FunctionKind::Increase => {
                let [earlier, later] = pair.map(f64::from_bits);
                self.total.add(later, sign);
                self.total.add(if later < earlier { 0.0 } else { -earlier }, sign);
            }
            _ => {}
        }
    }

    /// `None` if it is undefined.
    pub fn result(&self, function: &Function) -> Option<Cell> {
        let values = self.values();
        Some(Some(match function.kind {
            FunctionKind::Changes => self.total.rounded() as u64,
            FunctionKind::Increase => self.total.rounded().to_bits(),
            FunctionKind::Ewma(weight) => {
                ewma(&values[values.len().saturating_sub(reach(weight))..], weight)?.to_bits()
            }
            FunctionKind::First => *values.first()?,
            FunctionKind::Previous => *values.iter().nth_back(1)?,
            _ => *values.last()?,
        }))
    }

    pub fn save(&self, function: &Function, values: Values<'_>) -> saved::Summary {
        let data = self.values().iter().map(|&word| values.datum(Some(word), &function.input_type));
        saved::Summary::Series { values: data.collect(), total: Box::new(self.total.save()) }
    }

    pub fn restore(&mut self, saved: &saved::Summary, heap: &mut Heap) -> Option<()> {
        let saved::Summary::Series { values, total } = saved else { return None };
        self.values = values.iter().map(|datum| datum.cell(heap)).collect::<Option<_>>()?;
        self.total = ExactSum::restore(total)?;
        Some(())
    }
}

/// How many of the newest values `ewma` reads. All older ones together weigh less than e⁻⁴⁰.
fn reach(weight: f64) -> usize {
    (40.0 / weight).ceil() as usize
}

/// What `level += weight * ( value - level )` comes to, from the oldest value on. A running level would keep the rounding
/// of values that have left, and so depend on where a run began.
fn ewma(values: &[u64], weight: f64) -> Option<f64> {
    const LANES: usize = 8;
    let ((oldest, later), newest) = (values.split_first()?, f64::from_bits(*values.last()?));
    // Counted from the newest, a series that never changes has exactly its value.
    let apart = |word: &u64| f64::from_bits(*word) - newest;
    let (mut shares, mut sums, mut fading) = ([0.0; LANES], [0.0; LANES], 1.0);
    for share in shares.iter_mut().rev() {
        (*share, fading) = (fading, fading * (1.0 - weight));
    }
    let chunks = later.rchunks_exact(LANES);
    let rest = chunks.remainder();
    for chunk in chunks {
        for ((sum, share), word) in sums.iter_mut().zip(&mut shares).zip(chunk) {
            (*sum, *share) = (*sum + *share * apart(word), *share * fading);
        }
    }
    let of_rest: f64 = rest.iter().rev().zip(shares.iter().rev()).map(|(word, share)| share * apart(word)).sum();
    Some(newest + (weight * (sums.iter().sum::<f64>() + of_rest) + shares[LANES - 1 - rest.len()] * apart(oldest)))
}

impl Held for Series {
    fn show(&self, to: &mut impl Inspector) {
        to.words(self.values());
        to.spare((self.values.capacity() - self.values().len()) * size_of::<u64>());
        self.total.show(to);
    }
}

#[test]
fn the_weighted_mean_is_that_of_the_plain_loop() {
    for (count, weight) in (1..40).flat_map(|count| [0.001, 0.3, 1.0].map(|weight| (count, weight))) {
        let numbers = (0..count).map(|at| f64::from(at * at % 17));
        let level = numbers.clone().reduce(|level, number| level + weight * (number - level));
        let mean = ewma(&Vec::from_iter(numbers.map(f64::to_bits)), weight);
        assert!(level.zip(mean).is_some_and(|(level, mean)| (level - mean).abs() < 1e-12), "{count} by {weight}");
    }
}
