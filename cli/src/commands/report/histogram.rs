//! Counts of matches by rule and time, in bins that grow as the matches spread out.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::{Value, json};
use whilst::Timestamp;

const MOST_BINS: i64 = 120;
const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// In milliseconds. Each divides the next, so that bins can be merged.
#[rustfmt::skip]
const WIDTHS: [i64; 21] = [
    1, 10, 50, 100, 500, SECOND, 5 * SECOND, 10 * SECOND, 30 * SECOND, MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE,
    HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY, 28 * DAY, 364 * DAY, 1820 * DAY,
];

#[derive(Default)]
pub struct Histogram {
    /// Each rule's name and counts. A bin is known by its start divided by the width.
    rules: Vec<(String, BTreeMap<i64, u64>)>,
    places: HashMap<String, usize>,
    width: usize,
    span: Option<(Timestamp, Timestamp)>,
}

impl Histogram {
    /// The rule's place, in order of first mention.
    pub fn rule(&mut self, name: &str) -> usize {
        self.places.get(name).copied().unwrap_or_else(|| {
            self.places.insert(name.to_owned(), self.rules.len());
            self.rules.push((name.to_owned(), BTreeMap::new()));
            self.rules.len() - 1
        })
    }

    /// Gives the rule's place.
    pub fn add(&mut self, rule: &str, at: Timestamp) -> usize {
        let (first, last) = self.span.map_or((at, at), |(first, last)| (first.min(at), last.max(at)));
        self.span = Some((first, last));
        while self.bin(last) - self.bin(first) >= MOST_BINS && self.width + 1 < WIDTHS.len() {
            let factor = WIDTHS[self.width + 1] / WIDTHS[self.width];
            self.width += 1;
            for (_, bins) in &mut self.rules {
                std::mem::take(bins)
                    .into_iter()
                    .for_each(|(bin, count)| *bins.entry(bin.div_euclid(factor)).or_default() += count);
            }
        }
        let (place, bin) = (self.rule(rule), self.bin(at));
        *self.rules[place].1.entry(bin).or_default() += 1;
        place
    }

    fn bin(&self, at: Timestamp) -> i64 {
        at.as_nanos().div_euclid(WIDTHS[self.width] * 1_000_000)
    }

    pub fn total(&self) -> u64 {
        self.rules.iter().flat_map(|(_, bins)| bins.values()).sum()
    }

    /// `start` and `width` are milliseconds.
    pub fn to_json(&self) -> Value {
        let bins = self.span.map_or(0..0, |(first, last)| self.bin(first)..self.bin(last) + 1);
        let rule = |(name, counts): &(String, BTreeMap<i64, u64>)| json!({"name": name, "counts": Vec::from_iter(bins.clone().map(|bin| counts.get(&bin).copied().unwrap_or(0)))});
        let width = WIDTHS[self.width];
        json!({"span": self.span, "start": bins.start * width, "width": width, "rules": Vec::from_iter(self.rules.iter().map(rule))})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_match_stays_in_the_bin_of_its_time_however_far_they_spread() {
        assert!(WIDTHS.windows(2).all(|pair| pair[1] % pair[0] == 0));
        let mut random = fastrand::Rng::with_seed(1);
        for reach in (0..63).map(|power| (1_i64 << power).min(Timestamp::MAX.as_nanos())) {
            let times: Vec<i64> = (0..50).map(|_| random.i64(-reach..=reach)).collect();
            let mut histogram = Histogram::default();
            times.iter().for_each(|&time| _ = histogram.add("r", Timestamp::from_nanos(time)));
            let json = histogram.to_json();
            let [start, width] = ["start", "width"].map(|key| json[key].as_i64().unwrap());
            let mut expected = vec![0; json["rules"][0]["counts"].as_array().unwrap().len()];
            times.iter().for_each(|time| expected[((time.div_euclid(1_000_000) - start) / width) as usize] += 1);
            assert!(expected.len() as i64 <= MOST_BINS);
            assert_eq!(json["rules"][0]["counts"], json!(expected));
        }
    }
}
