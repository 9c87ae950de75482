//! The rows of one memory, in the order in which they entered.
//!
//! ```text
//!            tail               head      written
//! positions   41    42    43     44    45    46
//! key          a     b     a      a     b
//! link         -     -    41     43    42    <- the bucket of `a` says 44
//! ```
//!
//! Rows are written and linked ahead of their time, many at once, and enter by a move of the head. Forgetting only moves
//! the tail: a walk along a chain stops there, so nothing is deleted from an index. Rows that are not needed, but lie
//! behind one that is, go when the ring is full.

use std::ops::Range;

use super::persist::{Persist, Sink};
use crate::plan::layout::{Index, LEFT, LINK_BITS, Layout, PRESENT, STEP, TIME, WAITING};

const FEWEST_ROWS: usize = 8;
/// A ring with no more room than this is not worth shrinking.
const SMALL: usize = 4096;
const BUCKETS_PER_ROW: usize = 2;

/// Counts rows from 1, so that 0 is before every tail. It fits in a link, since a rebuild counts anew.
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

/// The chain of one hash in one index.
#[derive(Debug, Clone, Copy)]
pub struct Chain {
    pub index: usize,
    pub bucket: usize,
    /// The word of each row that names the next older one.
    pub link: usize,
}

#[derive(Debug, Default)]
pub struct Ring {
    words: Vec<u64>,
    width: usize,
    /// One less than its capacity in rows.
    mask: u64,
    pub tail: Position,
    pub head: Position,
    pub written: Position,
    /// The newest position in each chain, one index after another.
    buckets: Vec<u32>,
    shift: u32,
    /// Where the words of the row that its pattern has bound begin.
    pub bound: usize,
    /// Where to look for the row of the next deadline, and for the next to leave its time window. A rebuild resets them.
    pub judged: Position,
    pub slid: Position,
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
        Ring::of_rows(layout, 0, std::iter::empty())
    }

    fn of_rows<'a>(layout: &Layout, room: usize, rows: impl Iterator<Item = &'a [u64]>) -> Ring {
        let capacity = (room + room / 2).next_power_of_two().max(FEWEST_ROWS);
        let mut ring = Ring {
            words: vec![0; capacity * layout.width],
            width: layout.width,
            mask: capacity as u64 - 1,
            tail: 1,
            head: 1,
            written: 1,
            buckets: vec![0; capacity * BUCKETS_PER_ROW * layout.indexes.len()],
            shift: (capacity * BUCKETS_PER_ROW).trailing_zeros(),
            ..Ring::default()
        };
        for row in rows {
            ring.row_mut(ring.head).copy_from_slice(row);
            ring.head += 1;
        }
        ring.link(layout, ring.head);
        ring
    }

    #[inline]
    fn offset(&self, position: Position) -> usize {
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
    pub fn word(&self, position: Position, at: usize) -> u64 {
        self.words[self.offset(position) + at]
    }

    #[inline]
    pub fn set(&mut self, position: Position, at: usize, word: u64) {
        let offset = self.offset(position);
        self.words[offset + at] = word;
    }

    /// The words of some rows, which may wrap around the end.
    #[inline]
    fn spans(&self, positions: Range<Position>) -> [Range<usize>; 2] {
        let (first, len) = (self.offset(positions.start), (positions.end - positions.start) as usize * self.width);
        let unwrapped = len.min(self.words.len() - first);
        [first..first + unwrapped, 0..len - unwrapped]
    }

    /// Sets one word in each of the rows after those that are written.
    pub fn write_ahead(&mut self, at: usize, values: &[u64]) {
        let (mut values, width) = (values, self.width);
        for span in self.spans(self.written..self.written + values.len() as u64) {
            let (now, later) = values.split_at(span.len() / width);
            self.words[span].chunks_exact_mut(width).zip(now).for_each(|(row, &value)| row[at] = value);
            values = later;
        }
    }

    pub fn copy_row(&mut self, from: Position, to: Position) {
        let (from, to) = (self.offset(from), self.offset(to));
        self.words.copy_within(from..from + self.width, to);
    }

    #[inline]
    pub fn bind(&mut self, position: Position) {
        self.bound = self.offset(position);
    }

    /// A word of the bound row.
    #[inline]
    pub fn read(&self, at: usize) -> u64 {
        self.words[self.bound + at]
    }

    #[inline]
    pub fn current(&self) -> &[u64] {
        &self.words[self.bound..][..self.width]
    }

    #[inline]
    pub fn current_mut(&mut self) -> &mut [u64] {
        &mut self.words[self.bound..][..self.width]
    }

    pub fn oldest_step(&self) -> Option<u64> {
        (self.tail < self.head).then(|| self.word(self.tail, STEP))
    }

    #[inline]
    pub fn has_row_of(&self, time: i64) -> bool {
        self.tail < self.head && self.word(self.head - 1, TIME) as i64 == time
    }

    #[inline(always)]
    pub fn forget(&mut self, needed: Needed) {
        let mut tail = self.tail;
        while tail < self.head && !needed.includes(self.row(tail)) {
            tail += 1;
        }
        self.tail = tail;
    }

    /// Forgets, and makes room for more rows. None may be written ahead, since positions can change.
    #[inline]
    pub fn reserve(&mut self, layout: &Layout, needed: Needed, more: usize) {
        self.forget(needed);
        let (wanted, capacity) = ((self.head - self.tail) as usize + more, self.mask as usize + 1);
        if wanted > capacity || capacity > SMALL.max(8 * wanted) || self.head + more as u64 >= LINK_BITS {
            self.rebuild(layout, needed, more);
        }
    }

    #[cold]
    fn rebuild(&mut self, layout: &Layout, needed: Needed, more: usize) {
        let kept = || (self.tail..self.head).map(|position| self.row(position)).filter(|row| needed.includes(row));
        *self = Ring::of_rows(layout, kept().count() + more, kept());
    }

    /// Takes the rows before `end` as written, and adds them to their chains.
    #[inline]
    pub fn link(&mut self, layout: &Layout, end: Position) {
        let positions = std::mem::replace(&mut self.written, end)..end;
        for (number, index) in layout.indexes.iter().enumerate() {
            match index.keys[..] {
                [key] => self.link_by(number, index.link, positions.clone(), |row| Some(mix(0, key.read(row)?))),
                _ => self.link_by(number, index.link, positions.clone(), |row| hash_of(index, row)),
            }
        }
        if let Some((start, end)) = layout.interval {
            for span in self.spans(positions) {
                let lengths = self.words[span].chunks_exact(self.width).map(|row| row[end].wrapping_sub(row[start]));
                self.longest = lengths.max().map_or(0, |most| most.try_into().unwrap_or(i64::MAX)).max(self.longest);
            }
        }
    }

    /// A tight loop, so that the processor waits for many buckets at once.
    #[inline]
    fn link_by(&mut self, index: usize, link: usize, positions: Range<Position>, hash: impl Fn(&[u64]) -> Option<u64>) {
        let (mut position, width, shift) = (positions.start as u32, self.width, self.shift);
        for span in self.spans(positions) {
            let buckets = &mut self.buckets[index << shift..];
            for row in self.words[span].chunks_exact_mut(width) {
                let older = hash(row)
                    .map_or(0, |hash| std::mem::replace(&mut buckets[(hash >> (64 - shift)) as usize], position));
                row[link] = row[link] & !LINK_BITS | u64::from(older);
                position += 1;
            }
        }
    }

    #[inline]
    pub fn chain(&self, (index, link): (usize, usize), hash: u64) -> Chain {
        Chain { index, link, bucket: index << self.shift | (hash >> (64 - self.shift)) as usize }
    }

    /// The start of a chain, which may be before the tail or yet to enter.
    #[inline]
    pub fn newest(&self, chain: Chain) -> Position {
        self.buckets[chain.bucket].into()
    }

    #[inline]
    pub fn older(&self, chain: Chain, position: Position) -> Position {
        self.word(position, chain.link) & LINK_BITS
    }

    /// Takes a row out of its chain, given the newer row that links to it.
    pub fn unlink(&mut self, chain: Chain, newer: Position, position: Position) {
        self.set(newer, chain.link, self.word(newer, chain.link) & !LINK_BITS | self.older(chain, position));
    }

    fn is_in(&self, layout: &Layout, chain: Chain, position: Position) -> bool {
        hash_of(&layout.indexes[chain.index], self.row(position))
            .is_some_and(|hash| self.chain((chain.index, chain.link), hash).bucket == chain.bucket)
    }

    /// From a row of a chain that is too new, the first that has entered by `latest`. It is before the tail if there is none
    /// from `earliest` on.
    ///
    /// A rare key is found sooner along its chain, and a common one by going to the right time, so the two ways race.
    #[inline(never)]
    pub fn seek(
        &self,
        layout: &Layout,
        chain: Chain,
        mut position: Position,
        (earliest, latest): (i64, i64),
    ) -> Position {
        if let Some(sorted) = self.sorted.get(chain.index) {
            let is_before = |&(bucket, position): &(usize, Position)| {
                (bucket, self.word(position, TIME) as i64) <= (chain.bucket, latest)
            };
            let found = sorted[..sorted.partition_point(is_before)].last();
            return found.filter(|(bucket, _)| *bucket == chain.bucket).map_or(0, |(_, position)| *position);
        }
        let end = self.after(latest);
        for nearby in (self.tail..end).rev().take_while(|&nearby| self.word(nearby, TIME) as i64 >= earliest) {
            position = self.older(chain, position);
            if position < end {
                return position;
            }
            // A row that has left may be out of its chain, but its own link still leads back into it.
            if self.is_in(layout, chain, nearby) {
                return nearby;
            }
        }
        0
    }

    /// Lets a probe begin in the middle of a long chain. No row may be added afterwards.
    pub fn sort_indexes(&mut self, layout: &Layout) {
        for (number, index) in layout.indexes.iter().enumerate() {
            let keyed = |position| {
                Some((self.chain((number, index.link), hash_of(index, self.row(position))?).bucket, position))
            };
            let mut sorted: Vec<_> = (self.tail..self.head).filter_map(keyed).collect();
            sorted.sort_unstable();
            self.sorted.push(sorted);
        }
    }

    /// The first position whose row entered after `time`, or has yet to.
    #[inline]
    pub fn after(&self, time: i64) -> Position {
        if self.tail == self.head || self.word(self.head - 1, TIME) as i64 <= time {
            return self.head;
        }
        self.partition_point(self.tail, self.head, |position| self.word(position, TIME) as i64 <= time)
    }

    fn partition_point(&self, mut low: Position, mut high: Position, before: impl Fn(Position) -> bool) -> Position {
        while low < high {
            let middle = low + (high - low) / 2;
            if before(middle) { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// The row that entered at a step, which is often where the caller guesses.
    #[inline]
    pub fn find(&self, step: u64, guess: Position) -> Option<Position> {
        let is_it =
            |position: Position| (self.tail..self.head).contains(&position) && self.word(position, STEP) == step;
        if is_it(guess) { Some(guess) } else { self.search(step) }
    }

    #[inline(never)]
    fn search(&self, step: u64) -> Option<Position> {
        let (mut high, mut stride) = (self.head, 1);
        while high - self.tail > stride && self.word(high - stride, STEP) > step {
            high -= stride;
            stride *= 2;
        }
        let position = self.partition_point(high.saturating_sub(stride).max(self.tail), high, |position| {
            self.word(position, STEP) < step
        });
        (position < self.head && self.word(position, STEP) == step).then_some(position)
    }

    /// The version of an event or fact that has not left.
    #[inline(always)]
    pub fn locate(&self, layout: &Layout, identity: u64) -> Option<Position> {
        let stays = |&position: &Position| !layout.tracked || matches!(self.word(position, LEFT), PRESENT | WAITING);
        match layout.by_identity {
            Some(index) => self.newest_version(layout, index, identity).filter(stays),
            None => self.find(identity, self.tail).filter(stays),
        }
    }

    #[inline(never)]
    fn newest_version(&self, layout: &Layout, index: usize, identity: u64) -> Option<Position> {
        let chain = self.chain((index, layout.indexes[index].link), mix(0, identity));
        let positions = std::iter::successors(Some(self.newest(chain)), |&position| Some(self.older(chain, position)));
        let mut held = positions.take_while(|&position| position >= self.tail);
        held.find(|&position| self.word(position, layout.identity()) == identity)
    }

    /// The rows that have entered.
    pub fn save(&self, sink: &mut impl Sink) {
        let rows = (self.head - self.tail) as usize;
        rows.save(sink);
        self.show(self.tail..self.head, sink);
        sink.spare(size_of_val(&self.words[rows * self.width..]) + size_of_val(&self.buckets[..]));
    }

    pub fn show(&self, positions: Range<Position>, sink: &mut impl Sink) {
        self.spans(positions).into_iter().for_each(|span| sink.words(&self.words[span]));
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
