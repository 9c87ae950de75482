//! The rows of one memory, in the order in which they entered.
//!
//! ```text
//!            tail                      head
//! positions   41    42    43    44     45      a new row is written here, and seen once it is committed
//! key          a     b     a     a
//! link         -     -    41    43    <- bucket of `a`: 44
//! ```
//!
//! Forgetting only moves the tail: a walk along a chain stops there, so nothing is ever deleted from an index. Rows that
//! are not needed, but lie behind one that is, go when the ring is full.

use super::persist::{Persist, Sink};
use crate::plan::layout::{Index, LEFT, Layout, PRESENT, STEP, TIME, WAITING};

const FEWEST_ROWS: usize = 8;
const BUCKETS_PER_ROW: usize = 2;

/// Counts rows from 1, so that 0 is before every tail.
pub type Position = u64;

/// Which rows are still needed.
#[derive(Debug, Clone, Copy)]
pub struct Needed {
    /// The word that holds a time, and the earliest such time that is kept.
    pub from: (usize, i64),
    /// A row that left at this step or earlier is not. 0 if rows cannot leave.
    pub left_after: u64,
}

impl Needed {
    #[inline]
    fn includes(self, row: &[u64]) -> bool {
        row[self.from.0] as i64 >= self.from.1
            && (self.left_after == 0 || row[LEFT] > self.left_after || row[LEFT] == WAITING)
    }
}

#[derive(Debug, Default)]
pub struct Ring {
    words: Vec<u64>,
    width: usize,
    /// One less than its capacity in rows.
    mask: u64,
    pub head: Position,
    pub tail: Position,
    /// The newest position in each chain, one index after another.
    buckets: Vec<Position>,
    shift: u32,
    /// Where the words of the row that its pattern has bound begin.
    pub bound: usize,
    /// No row that it holds is longer.
    pub longest: i64,
    /// Once no more rows can come: for each index, the buckets and positions of its rows in order.
    sorted: Vec<Vec<(usize, Position)>>,
}

/// Takes no notice of the top bit, so that both zeros of a double are in one chain.
#[inline]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word << 1 ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl Ring {
    pub fn new(layout: &Layout) -> Ring {
        Ring::with_capacity(layout, FEWEST_ROWS)
    }

    fn with_capacity(layout: &Layout, rows: usize) -> Ring {
        Ring {
            words: vec![0; rows * layout.width],
            width: layout.width,
            mask: rows as u64 - 1,
            head: 1,
            tail: 1,
            buckets: vec![0; rows * BUCKETS_PER_ROW * layout.indexes.len()],
            shift: (rows * BUCKETS_PER_ROW).trailing_zeros(),
            ..Ring::default()
        }
    }

    #[inline]
    pub fn offset(&self, position: Position) -> usize {
        (position & self.mask) as usize * self.width
    }

    #[inline]
    pub fn row(&self, position: Position) -> &[u64] {
        &self.words[self.offset(position)..][..self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, position: Position) -> &mut [u64] {
        let offset = self.offset(position);
        &mut self.words[offset..][..self.width]
    }

    #[inline]
    pub fn bind(&mut self, position: Position) {
        self.bound = self.offset(position);
    }

    /// The bound row, and what lies after it.
    #[inline]
    pub fn current(&self) -> &[u64] {
        &self.words[self.bound..]
    }

    pub fn oldest_step(&self) -> Option<u64> {
        (self.tail < self.head).then(|| self.row(self.tail)[STEP])
    }

    #[inline]
    pub fn forget(&mut self, needed: Needed) {
        while self.tail < self.head && !needed.includes(self.row(self.tail)) {
            self.tail += 1;
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.head - self.tail > self.mask
    }

    /// Keeps only the rows that are needed, with at least as much room again. Positions change.
    #[cold]
    pub fn rebuild(&mut self, layout: &Layout, needed: Needed) {
        let kept = || (self.tail..self.head).map(|position| self.row(position)).filter(|row| needed.includes(row));
        *self = Ring::of_rows(layout, kept().count(), kept());
    }

    fn of_rows<'a>(layout: &Layout, count: usize, rows: impl Iterator<Item = &'a [u64]>) -> Ring {
        let mut ring = Ring::with_capacity(layout, (2 * count).next_power_of_two().max(FEWEST_ROWS));
        for row in rows {
            ring.row_mut(ring.head).copy_from_slice(row);
            ring.commit(layout);
        }
        ring
    }

    /// Whether it has far more room than it uses.
    pub fn is_sparse(&self) -> bool {
        (self.head - self.tail + FEWEST_ROWS as u64) * 8 <= self.mask
    }

    /// Adds the row that was written at the head.
    #[inline]
    pub fn commit(&mut self, layout: &Layout) {
        let position = self.head;
        self.head += 1;
        for (number, index) in layout.indexes.iter().enumerate() {
            let bucket = hash_of(index, self.row(position)).map(|hash| self.bucket(number, hash));
            let older = bucket.map_or(0, |bucket| std::mem::replace(&mut self.buckets[bucket], position));
            self.row_mut(position)[index.link] = older;
        }
        if let Some((start, end)) = layout.interval {
            let row = self.row(position);
            self.longest = self.longest.max((row[end] as i64).saturating_sub(row[start] as i64));
        }
    }

    #[inline]
    pub fn bucket(&self, index: usize, hash: u64) -> usize {
        index << self.shift | (hash >> (64 - self.shift)) as usize
    }

    /// The start of a chain, which may be before the tail.
    #[inline]
    pub fn newest(&self, bucket: usize) -> Position {
        self.buckets[bucket]
    }

    /// Takes a row out of its chain, given the newer row that links to it, if there is one.
    pub fn unlink(&mut self, bucket: usize, link: usize, newer: Option<Position>, older: Position) {
        match newer {
            Some(newer) => self.row_mut(newer)[link] = older,
            None => self.buckets[bucket] = older,
        }
    }

    /// Lets a probe begin in the middle of a long chain. No row may be added afterwards.
    pub fn sort_indexes(&mut self, layout: &Layout) {
        for (number, index) in layout.indexes.iter().enumerate() {
            let keyed = |position| Some((self.bucket(number, hash_of(index, self.row(position))?), position));
            let mut sorted: Vec<_> = (self.tail..self.head).filter_map(keyed).collect();
            sorted.sort_unstable();
            self.sorted.push(sorted);
        }
    }

    /// The newest row of a chain that entered by `latest`, if the indexes are sorted.
    pub fn newest_by(&self, index: usize, bucket: usize, latest: i64) -> Option<Position> {
        let sorted = self.sorted.get(index)?;
        let is_before = |&(other, position): &(usize, Position)| {
            other < bucket || (other == bucket && self.row(position)[TIME] as i64 <= latest)
        };
        let found = sorted[..sorted.partition_point(is_before)].last();
        Some(found.filter(|(other, _)| *other == bucket).map_or(0, |(_, position)| *position))
    }

    /// The first position whose row entered after `time`.
    pub fn after(&self, time: i64) -> Position {
        self.partition_point(self.tail, self.head, |row| row[TIME] as i64 <= time)
    }

    fn partition_point(&self, mut low: Position, mut high: Position, before: impl Fn(&[u64]) -> bool) -> Position {
        if low < high && before(self.row(high - 1)) {
            return high;
        }
        while low < high {
            let middle = low + (high - low) / 2;
            if before(self.row(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// The row that entered at a step. What is asked for is mostly at one end.
    #[inline]
    pub fn find(&self, step: u64) -> Option<Position> {
        if self.tail == self.head {
            return None;
        }
        if self.row(self.head - 1)[STEP] == step {
            return Some(self.head - 1);
        }
        let (mut low, mut stride) = (self.tail, 1);
        while low + stride < self.head && self.row(low + stride)[STEP] <= step {
            low += stride;
            stride *= 2;
        }
        if self.row(low)[STEP] < step {
            low = self.partition_point(low + 1, self.head.min(low + stride), |row| row[STEP] < step);
        }
        (low < self.head && self.row(low)[STEP] == step).then_some(low)
    }

    /// The version of an event or fact that has not left.
    #[inline]
    pub fn locate(&self, layout: &Layout, identity: u64) -> Option<Position> {
        let stays = |position: &Position| !layout.tracked || matches!(self.row(*position)[LEFT], PRESENT | WAITING);
        let Some(index) = layout.by_identity else { return self.find(identity).filter(stays) };
        let older = |&position: &Position| Some(self.row(position)[layout.indexes[index].link]);
        let chain = std::iter::successors(Some(self.newest(self.bucket(index, mix(0, identity)))), older);
        let mut held = chain.take_while(|&position| position >= self.tail);
        held.find(|&position| self.row(position)[layout.identity()] == identity).filter(stays)
    }

    pub fn save(&self, sink: &mut impl Sink) {
        let rows = (self.head - self.tail) as usize;
        rows.save(sink);
        (self.tail..self.head).for_each(|position| sink.words(self.row(position)));
        sink.spare(8 * (self.words.len() - rows * self.width + self.buckets.len()));
    }

    pub fn load(words: &mut &[u64], layout: &Layout) -> Option<Ring> {
        let rows = usize::load(words)?;
        let own = words.split_off(..rows.checked_mul(layout.width)?)?;
        Some(Ring::of_rows(layout, rows, own.chunks_exact(layout.width)))
    }
}

/// A row with a null key is in no chain, since null equals nothing.
#[inline]
fn hash_of(index: &Index, row: &[u64]) -> Option<u64> {
    index.keys.iter().try_fold(0, |hash, key| Some(mix(hash, key.read(row)?)))
}
