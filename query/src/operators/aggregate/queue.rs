//! The rows of one pattern in order, each with the number of its group: the members, and then those yet to enter.

use crate::cell::Cell;
use crate::state::{Held, Inspector};

#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub time: i64,
    pub seq: u64,
    pub group: u32,
    /// How many rows further on the next member of its group is.
    pub to_next: u32,
}

#[derive(Debug, Default)]
pub struct Queue {
    rows: Vec<Row>,
    /// For each row, so many.
    inputs: Vec<Cell>,
    width: usize,
    /// The places of the oldest member and of the next row to enter, and how many rows came before the first place.
    oldest: usize,
    next: usize,
    dropped: u64,
}

impl Queue {
    pub fn new(width: usize) -> Queue {
        Queue { width, ..Queue::default() }
    }

    /// Drops the rows that have left, once they are as many as the others.
    pub fn compact(&mut self) {
        if self.oldest * 2 >= self.rows.len() {
            self.rows.drain(..self.oldest);
            self.inputs.drain(..self.oldest * self.width);
            (self.dropped, self.next, self.oldest) = (self.dropped + self.oldest as u64, self.next - self.oldest, 0);
        }
    }

    /// Its inputs must follow.
    #[inline(always)]
    pub fn push(&mut self, (time, seq): (i64, u64), group: usize) {
        self.rows.push(Row { time, seq, group: group as u32, to_next: 0 });
    }

    #[inline(always)]
    pub fn push_input(&mut self, input: Cell) {
        self.inputs.push(input);
    }

    /// Those that have yet to enter.
    #[inline(always)]
    pub fn waiting(&self) -> &[Row] {
        &self.rows[self.next..]
    }

    /// The entry time and sequence number of the first of them, or what comes after every row.
    #[inline(always)]
    pub fn next_position(&self) -> (i64, u64) {
        self.rows.get(self.next).map_or((i64::MAX, u64::MAX), |row| (row.time, row.seq))
    }

    #[inline(always)]
    pub fn next_group(&self) -> usize {
        self.rows[self.next].group as usize
    }

    #[inline(always)]
    pub fn members(&self) -> usize {
        self.next - self.oldest
    }

    #[inline(always)]
    pub fn oldest(&self) -> Option<&Row> {
        (self.oldest < self.next).then(|| &self.rows[self.oldest])
    }

    /// Gives how many rows came before the one that enters, and its inputs.
    #[inline(always)]
    pub fn enter(&mut self) -> (u64, &[Cell]) {
        self.next += 1;
        (self.dropped + self.next as u64 - 1, &self.inputs[(self.next - 1) * self.width..][..self.width])
    }

    /// Gives the oldest member's group, the number of the next member of that, and its inputs.
    #[inline(always)]
    pub fn leave(&mut self) -> (usize, u64, &[Cell]) {
        let (place, row) = (self.oldest, self.rows[self.oldest]);
        self.oldest += 1;
        let next = self.dropped + place as u64 + u64::from(row.to_next);
        (row.group as usize, next, &self.inputs[place * self.width..][..self.width])
    }

    /// Lets go of the rows that have entered, without their leaving.
    #[inline(always)]
    pub fn forget_entered(&mut self) {
        self.oldest = self.next;
    }

    /// Notes which member of a group follows another.
    #[inline(always)]
    pub fn link(&mut self, earlier: u64, later: u64) {
        self.rows[(earlier - self.dropped) as usize].to_next = (later - earlier) as u32;
    }
}

/// The totals hold what the members have given them.
impl Held for Queue {
    fn show(&self, to: &mut impl Inspector) {
        to.spare(self.rows.capacity() * size_of::<Row>() + self.inputs.capacity() * size_of::<Cell>());
        self.inputs[self.next * self.width..].iter().flatten().for_each(|word| word.show(to));
    }
}
