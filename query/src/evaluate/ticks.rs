//! A queue of rows that wait for a time. Those that come in order, as most do, cost no search.

use std::collections::{BTreeSet, VecDeque};

use super::Words;
use super::persist::persist;

#[derive(Debug, Default)]
pub struct Ticks {
    /// How many rows each tick names.
    width: usize,
    /// For each tick, its time and then its rows.
    in_order: VecDeque<u64>,
    latest: i64,
    others: BTreeSet<(i64, Words)>,
    /// The time of the alarm that is set for it.
    pub alarm: Option<i64>,
}

persist!(Ticks { width, in_order, latest, others, ..Ticks::default() });

impl Ticks {
    pub fn new(width: usize) -> Ticks {
        Ticks { width, ..Ticks::default() }
    }

    #[inline]
    pub fn push(&mut self, time: i64, rows: impl Iterator<Item = u64>) {
        if time < self.latest && !self.in_order.is_empty() {
            return self.push_once(time, rows);
        }
        self.latest = time;
        self.in_order.push_back(time as u64);
        rows.for_each(|row| self.in_order.push_back(row));
    }

    /// For a tick that may be there already.
    pub fn push_once(&mut self, time: i64, rows: impl Iterator<Item = u64>) {
        self.others.insert((time, rows.collect()));
    }

    #[inline]
    pub fn next_time(&self) -> Option<i64> {
        let first = self.in_order.front().map(|&time| time as i64);
        if self.others.is_empty() {
            first
        } else {
            first.into_iter().chain(self.others.first().map(|(time, _)| *time)).min()
        }
    }

    /// Takes the ticks up to `time`, and gives how many there were. Their rows are added to `rows`.
    #[inline]
    pub fn take_due(&mut self, time: i64, rows: &mut Vec<u64>) -> usize {
        let mut count = 0;
        while self.in_order.front().is_some_and(|&first| first as i64 <= time) {
            self.in_order.pop_front();
            (0..self.width).for_each(|_| rows.extend(self.in_order.pop_front()));
            count += 1;
        }
        while !self.others.is_empty() && self.others.first().is_some_and(|(first, _)| *first <= time) {
            rows.extend(self.others.pop_first().into_iter().flat_map(|(_, rows)| rows.to_vec()));
            count += 1;
        }
        count
    }

    /// The rows of each tick, once.
    pub fn waiting(&self) -> BTreeSet<Words> {
        let words: Vec<u64> = self.in_order.iter().copied().collect();
        let in_order = words.chunks_exact(self.width + 1).map(|tick| Words::from(&tick[1..]));
        in_order.chain(self.others.iter().map(|(_, rows)| rows.clone())).collect()
    }
}
