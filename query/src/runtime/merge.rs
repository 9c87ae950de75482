//! One order for the firings of all rule groups.
//!
//! Each group gives its own in order, and the merge always takes the least of the groups' next keys.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::operators::{Content, Item};

type Order = (i64, u8, u64, usize);

#[derive(Debug)]
pub struct Merge {
    /// By group.
    queues: Vec<VecDeque<Item>>,
    /// The first key of each queue that has one.
    heads: BinaryHeap<Reverse<(Order, usize)>>,
    /// How many insertions for a later time it has passed.
    tickets: u64,
}

impl Merge {
    /// `tickets` is above the number of every event that waits.
    pub fn new(groups: usize, tickets: u64) -> Merge {
        Merge { queues: (0..groups).map(|_| VecDeque::new()).collect(), heads: BinaryHeap::new(), tickets }
    }

    /// For groups whose waiting events another merge has numbered.
    pub fn number_after(&mut self, other: &Merge) {
        self.tickets = self.tickets.max(other.tickets);
    }

    /// Lets a group fill its queue, which is empty.
    pub fn fill<T>(&mut self, group: usize, fill: impl FnOnce(&mut VecDeque<Item>) -> T) -> T {
        let outcome = fill(&mut self.queues[group]);
        self.offer(group);
        outcome
    }

    #[inline]
    fn offer(&mut self, group: usize) {
        if let Some(first) = self.queues[group].front() {
            self.heads.push(Reverse((first.key.order(), group)));
        }
    }

    /// The instant of the next item, and the sequence number of the row that has caused it, if one has.
    #[inline]
    pub fn next_cause(&self) -> Option<(i64, Option<u64>)> {
        self.heads.peek().map(|&Reverse(((instant, part, number, _), _))| (instant, (part == 0).then_some(number)))
    }

    /// The next item, and its group if that has no more. Such a group must give the rest of its items before this is called again.
    #[inline]
    pub fn pop(&mut self) -> Option<(Content, Option<usize>)> {
        let Reverse((_, group)) = self.heads.pop()?;
        let content = self.queues[group].pop_front()?.content;
        if let Content::Scheduled(ticket) = &content {
            ticket.set_number(self.tickets);
            self.tickets += 1;
        }
        self.offer(group);
        Some((content, self.queues[group].is_empty().then_some(group)))
    }
}
