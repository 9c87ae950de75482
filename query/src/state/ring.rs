//! The rows of one table, in the order in which they entered.
//!
//! ```text
//!            tail               head      written
//! numbers     41    42    43     44    45    46
//! key          a     b     a      a     b
//! link         -     -    41     43    42    <- the bucket of `a` says 44
//! ```
//!
//! Rows are written and linked ahead of their time, many at once, and enter by a move of the head. Forgetting only moves
//! the tail: a walk along a chain stops there, so nothing is deleted from an index. Rows that are not needed, but lie
//! behind one that is, go when the ring is full.

use std::ops::Range;

use super::held::{Held, Inspector};
use crate::plan::layout::{Index, LEFT, LINK_BITS, Layout, PRESENT, SERIAL, TIME, WAITING};

const FEWEST_ROWS: usize = 8;
/// A ring with no more room than this is not worth shrinking.
const SMALL: usize = 4096;
const BUCKETS_PER_ROW: usize = 2;

/// Counts rows from 1, so that 0 is before every tail. It fits in a link, since a rebuild counts anew.
pub type RowNumber = u64;

/// Which rows are still needed.
#[derive(Debug, Clone, Copy)]
pub struct Needed {
    /// The word that holds a time, and the earliest such time that is kept.
    pub from: (usize, i64),
    /// A row that left at this serial or earlier is not. 0 if rows cannot leave.
    pub left_after: u64,
}

impl Needed {
    pub const ALL: Needed = Needed { from: (TIME, i64::MIN), left_after: 0 };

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

/// Where to look for the row of the next deadline, and for the next to leave its time window.
#[derive(Debug, Clone, Copy)]
pub enum Cursor {
    Judged,
    Slid,
}

#[derive(Debug, Default)]
pub struct Ring {
    words: Vec<u64>,
    width: usize,
    /// One less than its capacity in rows.
    mask: u64,
    tail: RowNumber,
    head: RowNumber,
    written: RowNumber,
    /// The newest number in each chain, one index after another.
    buckets: Vec<u32>,
    shift: u32,
    /// Where the words of the row that its pattern has bound begin.
    bound: usize,
    /// By [`Cursor`]. A rebuild resets them.
    cursors: [RowNumber; 2],
    longest: i64,
    /// Once no more rows can come: for each index, the buckets and numbers of its rows in order.
    sorted: Vec<Vec<(usize, RowNumber)>>,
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

    pub fn of_rows<'a>(layout: &Layout, room: usize, rows: impl Iterator<Item = &'a [u64]>) -> Ring {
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

    /// The oldest row that is held.
    #[inline(always)]
    pub fn tail(&self) -> RowNumber {
        self.tail
    }

    /// The next row to enter.
    #[inline(always)]
    pub fn head(&self) -> RowNumber {
        self.head
    }

    /// The next row to be written.
    #[inline(always)]
    pub fn written(&self) -> RowNumber {
        self.written
    }

    /// No row that it holds is longer.
    #[inline(always)]
    pub fn longest(&self) -> i64 {
        self.longest
    }

    /// For [`bind_again`](Ring::bind_again).
    #[inline(always)]
    pub fn bound(&self) -> usize {
        self.bound
    }

    /// The number of the bound row, which is held.
    pub fn bound_number(&self) -> RowNumber {
        self.tail + (((self.bound / self.width) as u64).wrapping_sub(self.tail) & self.mask)
    }

    /// Lets all the rows enter that are written.
    pub fn advance_all(&mut self) {
        self.head = self.written;
    }

    /// The rows that have entered, and are not forgotten.
    #[inline(always)]
    pub fn held(&self) -> Range<RowNumber> {
        self.tail..self.head
    }

    /// Lets the row at the head enter.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.head += 1;
    }

    #[inline(always)]
    pub fn forget_before(&mut self, number: RowNumber) {
        self.tail = number;
    }

    #[inline(always)]
    pub fn cursor(&self, which: Cursor) -> RowNumber {
        self.cursors[which as usize].max(self.tail)
    }

    #[inline(always)]
    pub fn move_cursor(&mut self, which: Cursor, to: RowNumber) {
        self.cursors[which as usize] = to;
    }

    #[inline]
    fn offset(&self, number: RowNumber) -> usize {
        (number & self.mask) as usize * self.width
    }

    #[inline]
    pub fn row(&self, number: RowNumber) -> &[u64] {
        &self.words[self.offset(number)..][..self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, number: RowNumber) -> &mut [u64] {
        let offset = self.offset(number);
        &mut self.words[offset..][..self.width]
    }

    #[inline]
    pub fn word(&self, number: RowNumber, at: usize) -> u64 {
        self.words[self.offset(number) + at]
    }

    #[inline]
    pub fn set(&mut self, number: RowNumber, at: usize, word: u64) {
        let offset = self.offset(number);
        self.words[offset + at] = word;
    }

    /// The words of some rows, which may wrap around the end.
    #[inline]
    fn spans(&self, numbers: Range<RowNumber>) -> [Range<usize>; 2] {
        let (first, len) = (self.offset(numbers.start), (numbers.end - numbers.start) as usize * self.width);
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

    /// Sets one word to one value in so many of those rows.
    pub fn fill_ahead(&mut self, at: usize, value: u64, rows: usize) {
        for span in self.spans(self.written..self.written + rows as u64) {
            self.words[span].chunks_exact_mut(self.width).for_each(|row| row[at] = value);
        }
    }

    pub fn copy_row(&mut self, from: RowNumber, to: RowNumber) {
        let (from, to) = (self.offset(from), self.offset(to));
        self.words.copy_within(from..from + self.width, to);
    }

    #[inline]
    pub fn bind(&mut self, number: RowNumber) {
        self.bound = self.offset(number);
    }

    #[inline(always)]
    pub fn bind_head(&mut self) {
        self.bind(self.head);
    }

    #[inline(always)]
    pub fn bind_again(&mut self, bound: usize) {
        self.bound = bound;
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

    pub fn oldest_serial(&self) -> Option<u64> {
        (self.tail < self.head).then(|| self.word(self.tail, SERIAL))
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

    /// Forgets, and makes room for more rows. None may be written ahead, since numbers can change.
    #[inline]
    pub fn reserve(&mut self, layout: &Layout, needed: Needed, more: usize) {
        if let Needed { from: (TIME, time), left_after: 0 } = needed
            && more > 1
        {
            self.tail = self.partition_point(self.tail, self.head, |number| (self.word(number, TIME) as i64) < time);
        }
        self.forget(needed);
        let (wanted, capacity) = ((self.head - self.tail) as usize + more, self.mask as usize + 1);
        if wanted > capacity || capacity > SMALL.max(8 * wanted) || self.head + more as u64 >= LINK_BITS {
            self.rebuild(layout, needed, more);
        }
    }

    #[cold]
    fn rebuild(&mut self, layout: &Layout, needed: Needed, more: usize) {
        let kept = || (self.tail..self.head).map(|number| self.row(number)).filter(|row| needed.includes(row));
        *self = Ring::of_rows(layout, kept().count() + more, kept());
    }

    /// Takes the rows before `end` as written, and adds them to their chains.
    #[inline]
    pub fn link(&mut self, layout: &Layout, end: RowNumber) {
        let numbers = std::mem::replace(&mut self.written, end)..end;
        for (id, index) in layout.indexes.iter().enumerate() {
            match index.keys[..] {
                [key] => self.link_by(id, index.link, numbers.clone(), |row| Some(mix(0, key.read(row)?))),
                _ => self.link_by(id, index.link, numbers.clone(), |row| hash_of(index, row)),
            }
        }
        for &(word, at) in &layout.peaks {
            let mut peak = if numbers.start > self.tail { self.word(numbers.start - 1, at) as i64 } else { i64::MIN };
            for number in numbers.clone() {
                peak = word.read(self.row(number)).map_or(i64::MAX, |value| peak.max(value as i64));
                self.set(number, at, peak as u64);
            }
        }
        if let Some((start, end)) = layout.interval {
            for span in self.spans(numbers) {
                let lengths = self.words[span].chunks_exact(self.width).map(|row| row[end].wrapping_sub(row[start]));
                self.longest = lengths.max().map_or(0, |most| most.try_into().unwrap_or(i64::MAX)).max(self.longest);
            }
        }
    }

    /// A tight loop, so that the processor waits for many buckets at once.
    #[inline]
    fn link_by(&mut self, index: usize, link: usize, numbers: Range<RowNumber>, hash: impl Fn(&[u64]) -> Option<u64>) {
        let (mut number, width, shift) = (numbers.start as u32, self.width, self.shift);
        for span in self.spans(numbers) {
            let buckets = &mut self.buckets[index << shift..];
            for row in self.words[span].chunks_exact_mut(width) {
                let older = hash(row)
                    .map_or(0, |hash| std::mem::replace(&mut buckets[(hash >> (64 - shift)) as usize], number));
                row[link] = row[link] & !LINK_BITS | u64::from(older);
                number += 1;
            }
        }
    }

    #[inline]
    pub fn chain(&self, (index, link): (usize, usize), hash: u64) -> Chain {
        Chain { index, link, bucket: index << self.shift | (hash >> (64 - self.shift)) as usize }
    }

    /// The start of a chain, which may be before the tail or yet to enter.
    #[inline]
    pub fn newest(&self, chain: Chain) -> RowNumber {
        self.buckets[chain.bucket].into()
    }

    #[inline]
    pub fn older(&self, chain: Chain, number: RowNumber) -> RowNumber {
        self.word(number, chain.link) & LINK_BITS
    }

    /// The same from the words of a row, and the one of them that holds its link.
    #[inline(always)]
    pub fn older_than(row: &[u64], link: usize) -> RowNumber {
        row[link] & LINK_BITS
    }

    /// Takes a row out of its chain, given the newer row that links to it.
    pub fn unlink(&mut self, chain: Chain, newer: RowNumber, number: RowNumber) {
        self.set(newer, chain.link, self.word(newer, chain.link) & !LINK_BITS | self.older(chain, number));
    }

    fn is_in(&self, layout: &Layout, chain: Chain, number: RowNumber) -> bool {
        hash_of(&layout.indexes[chain.index], self.row(number))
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
        mut number: RowNumber,
        (earliest, latest): (i64, i64),
    ) -> RowNumber {
        if let Some(sorted) = self.sorted.get(chain.index) {
            let is_before = |&(bucket, number): &(usize, RowNumber)| {
                (bucket, self.word(number, TIME) as i64) <= (chain.bucket, latest)
            };
            let found = sorted[..sorted.partition_point(is_before)].last();
            return found.filter(|(bucket, _)| *bucket == chain.bucket).map_or(0, |(_, number)| *number);
        }
        let end = self.after(latest);
        for nearby in (self.tail..end).rev().take_while(|&nearby| self.word(nearby, TIME) as i64 >= earliest) {
            number = self.older(chain, number);
            if number < end {
                return number;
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
        for (id, index) in layout.indexes.iter().enumerate() {
            let keyed = |number| Some((self.chain((id, index.link), hash_of(index, self.row(number))?).bucket, number));
            let mut sorted: Vec<_> = (self.tail..self.head).filter_map(keyed).collect();
            sorted.sort_unstable();
            self.sorted.push(sorted);
        }
    }

    /// The first number whose row entered after `time`, or has yet to.
    #[inline]
    pub fn after(&self, time: i64) -> RowNumber {
        if self.tail == self.head || self.word(self.head - 1, TIME) as i64 <= time {
            return self.head;
        }
        self.partition_point(self.tail, self.head, |number| self.word(number, TIME) as i64 <= time)
    }

    pub fn partition_point(
        &self,
        mut low: RowNumber,
        mut high: RowNumber,
        before: impl Fn(RowNumber) -> bool,
    ) -> RowNumber {
        while low < high {
            let middle = low + (high - low) / 2;
            if before(middle) { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// The row that entered at a serial, which is often where the caller guesses.
    #[inline]
    pub fn find(&self, serial: u64, guess: RowNumber) -> Option<RowNumber> {
        let is_it = |number: RowNumber| (self.tail..self.head).contains(&number) && self.word(number, SERIAL) == serial;
        if is_it(guess) { Some(guess) } else { self.search(serial) }
    }

    #[inline(never)]
    fn search(&self, serial: u64) -> Option<RowNumber> {
        let (mut high, mut stride) = (self.head, 1);
        while high - self.tail > stride && self.word(high - stride, SERIAL) > serial {
            high -= stride;
            stride *= 2;
        }
        let number = self.partition_point(high.saturating_sub(stride).max(self.tail), high, |number| {
            self.word(number, SERIAL) < serial
        });
        (number < self.head && self.word(number, SERIAL) == serial).then_some(number)
    }

    /// The version of an event or fact that has not left.
    #[inline(always)]
    pub fn locate(&self, layout: &Layout, identity: u64) -> Option<RowNumber> {
        let stays = |&number: &RowNumber| !layout.tracked || matches!(self.word(number, LEFT), PRESENT | WAITING);
        match layout.by_identity {
            Some(index) => self.newest_version(layout, index, identity).filter(stays),
            None => self.find(identity, self.tail).filter(stays),
        }
    }

    #[inline(never)]
    fn newest_version(&self, layout: &Layout, index: usize, identity: u64) -> Option<RowNumber> {
        let chain = self.chain((index, layout.indexes[index].link), mix(0, identity));
        let numbers = std::iter::successors(Some(self.newest(chain)), |&number| Some(self.older(chain, number)));
        let mut held = numbers.take_while(|&number| number >= self.tail);
        held.find(|&number| self.word(number, layout.identity()) == identity)
    }

    pub fn show_written_ahead(&self, to: &mut impl Inspector) {
        self.spans(self.head..self.written).into_iter().for_each(|span| to.words(&self.words[span]));
    }
}

impl Held for Ring {
    fn show(&self, to: &mut impl Inspector) {
        self.spans(self.held()).into_iter().for_each(|span| to.words(&self.words[span]));
        let unused = &self.words[(self.head - self.tail) as usize * self.width..];
        to.spare(size_of_val(unused) + size_of_val(&self.buckets[..]));
    }
}

/// A row with a null key is in no chain, since null equals nothing.
#[inline]
fn hash_of(index: &Index, row: &[u64]) -> Option<u64> {
    index.keys.iter().try_fold(0, |hash, key| Some(mix(hash, key.read(row)?)))
}
