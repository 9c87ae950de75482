//! A queue of rows that wait for a time. Those that come in order, as most do, cost no search.

use std::collections::{BTreeSet, VecDeque};

use super::held::held;
use super::words::Words;

#[derive(Debug, Default)]
pub struct TimeQueue {
    /// How many rows each entry names.
    width: usize,
    /// For each entry, its time and then its rows.
    in_order: VecDeque<u64>,
    latest: i64,
    others: BTreeSet<(i64, Words)>,
}

held!(TimeQueue { in_order, others });

impl TimeQueue {
    pub fn new(width: usize) -> TimeQueue {
        TimeQueue { width, ..TimeQueue::default() }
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

    /// For an entry that may be there already.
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

    /// Takes the entries up to `time`, and gives how many there were. Their rows are added to `rows`.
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

    /// In order of time.
    pub fn entries(&self) -> Vec<(i64, Vec<u64>)> {
        let words: Vec<u64> = self.in_order.iter().copied().collect();
        let in_order = words.chunks_exact(self.width + 1).map(|entry| (entry[0] as i64, entry[1..].to_vec()));
        let mut all: Vec<_> = in_order.chain(self.others.iter().map(|(time, rows)| (*time, rows.to_vec()))).collect();
        all.sort_by_key(|(time, _)| *time);
        all
    }

    /// The rows of each entry, once.
    pub fn waiting(&self) -> BTreeSet<Words> {
        self.entries().iter().map(|(_, rows)| Words::from(&rows[..])).collect()
    }
}
