//! Numbers in order, for the least, the greatest and percentiles.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::cell::flip;
use crate::state::held;

#[derive(Debug, Default)]
pub struct Multiset {
    counts: BTreeMap<i64, i64>,
    len: i64,
}

held!(Multiset { counts, len });

impl Multiset {
    /// Adds a value if `sign` is 1, and takes it out again if it is -1.
    pub fn add(&mut self, value: i64, sign: i64) {
        self.len += sign;
        match self.counts.entry(value) {
            Entry::Vacant(entry) => drop(entry.insert(sign)),
            Entry::Occupied(entry) if *entry.get() == -sign => drop(entry.remove()),
            Entry::Occupied(mut entry) => *entry.get_mut() += sign,
        }
    }

    pub fn least(&self) -> Option<i64> {
        self.counts.first_key_value().map(|(value, _)| *value)
    }

    pub fn greatest(&self) -> Option<i64> {
        self.counts.last_key_value().map(|(value, _)| *value)
    }

    /// Each value, and how often it is there.
    pub fn counts(&self) -> impl Iterator<Item = (i64, i64)> {
        self.counts.iter().map(|(value, count)| (*value, *count))
    }

    pub fn distinct(&self) -> usize {
        self.counts.len()
    }
}

/// Flipped doubles, parted at a percentile.
#[derive(Debug, Default)]
pub struct Split {
    lower: Multiset,
    upper: Multiset,
}

held!(Split { lower, upper });

impl Split {
    pub fn add(&mut self, value: i64, sign: i64, fraction: f64) {
        let is_lower = self.lower.greatest().is_some_and(|greatest| value <= greatest);
        if is_lower {
            self.lower.add(value, sign)
        } else {
            self.upper.add(value, sign)
        }
        let wanted = self.rank(fraction) as i64 + 1;
        while let Some(value) = self.lower.greatest().filter(|_| self.lower.len > wanted) {
            self.lower.add(value, -1);
            self.upper.add(value, 1);
        }
        while let Some(value) = self.upper.least().filter(|_| self.lower.len < wanted) {
            self.upper.add(value, -1);
            self.lower.add(value, 1);
        }
    }

    pub fn counts(&self) -> impl Iterator<Item = (i64, i64)> {
        self.lower.counts().chain(self.upper.counts())
    }

    fn rank(&self, fraction: f64) -> f64 {
        fraction * (self.lower.len + self.upper.len - 1).max(0) as f64
    }

    pub fn percentile(&self, fraction: f64) -> Option<f64> {
        let number = |value| f64::from_bits(flip(value) as u64);
        let (low, part) = (number(self.lower.greatest()?), self.rank(fraction).fract());
        let high = self.upper.least().map(number).filter(|&high| part > 0.0 && high != low);
        Some(high.map_or(low, |high| low + (high - low) * part))
    }
}
