//! The rows of one source that no rule group has been given, and which of them each table accepts.

use std::collections::VecDeque;
use std::sync::Arc;

use whilst_storage::model::{Arrives, Batch};

use super::position::Position;
use super::select::Selector;
use crate::operators::{Pick, Slice};
use crate::plan::{Route, Routes};

#[derive(Debug)]
pub struct Lane {
    arrives: Arrives,
    batches: VecDeque<Arc<Batch>>,
    /// Of the first batch: its number, and how many of its rows have been selected from.
    number: u64,
    done: usize,
    /// That of the next row.
    next: Option<Position>,
    /// How many rows the last slice had, and how many picks those gave.
    last: (usize, usize),
    selector: Selector,
    /// Only the first so many are of the last slice. The rest are there for their room.
    picks: Vec<Pick>,
    rows: Vec<u32>,
    hands: Vec<Vec<u32>>,
    /// Routes, each with a row that has one of its needles.
    proposals: Vec<(u32, u32)>,
}

impl Lane {
    pub fn new(arrives: Arrives) -> Lane {
        let (batches, selector, picks, rows, hands, proposals) = Default::default();
        Lane { arrives, batches, number: 1, done: 0, next: None, last: (0, 0), selector, picks, rows, hands, proposals }
    }

    pub fn push(&mut self, batch: Batch) {
        if !batch.is_empty() {
            self.next = self.next.or(Some(Position::of_row(&batch, self.arrives, 0)));
            self.batches.push_back(Arc::new(batch));
        }
    }

    /// For operators that have had the batches of another lane, and must not take a new one for one of those.
    pub fn number_after(&mut self, other: &Lane) {
        self.number = self.number.max(other.number);
    }

    /// The position of the next row.
    #[inline]
    pub fn next(&self) -> Option<Position> {
        self.next
    }

    /// Selects from the next slice. `take` gets the picks of each rule group that has any.
    pub fn select(&mut self, routes: &Routes, mut take: impl FnMut(Slice<'_>, &mut [Pick])) {
        let Some(batch) = self.batches.front().cloned() else { return };
        let rows = routes.slice(self.last.1, self.last.0).min(batch.len() - self.done);
        let slice = Slice { batch: &batch, number: self.number, first: self.done, rows };
        let count = self.pick(routes, slice);
        let picks = &mut self.picks[..count];
        self.last = (rows, picks.iter().map(|pick| pick.rows.len()).sum::<usize>().max(self.proposals.len()));
        picks.sort_unstable_by_key(|pick| pick.route);
        let group = |pick: &Pick| routes.all[pick.route].group;
        picks.chunk_by_mut(|one, other| group(one) == group(other)).for_each(|picks| take(slice, picks));
        self.done += rows;
        if self.done == batch.len() {
            self.batches.pop_front();
            self.selector.next_batch();
            (self.number, self.done) = (self.number + 1, 0);
        }
        self.next = self.batches.front().map(|batch| Position::of_row(batch, self.arrives, self.done));
    }

    /// Gives how many picks there are.
    fn pick(&mut self, routes: &Routes, slice: Slice<'_>) -> usize {
        let Lane { selector, picks, rows, hands, proposals, .. } = self;
        let (all, mut count) = (slice.first as u32..(slice.first + slice.rows) as u32, 0);
        let mut offer = |selector: &mut Selector, route: usize, rows: &mut Vec<u32>| {
            selector.keep(slice.batch, &routes.all[route].filter, rows);
            if !rows.is_empty() {
                picks.resize_with(picks.len().max(count + 1), Pick::default);
                let pick = &mut picks[count];
                let Route { table, member, .. } = routes.all[route];
                (pick.route, pick.table, pick.member, count) = (route, table, member, count + 1);
                pick.rows.clone_from(rows);
                rows.clear();
            }
        };
        for &route in &routes.direct {
            rows.extend(all.clone());
            offer(selector, route, rows);
        }
        for (id, index) in routes.indexes.iter().enumerate() {
            hands.resize(hands.len().max(index.askers.len()), Vec::new());
            rows.extend(all.clone());
            selector.deal(slice.batch, (index, id), rows, hands);
            for (hand, askers) in hands.iter_mut().zip(&index.askers).filter(|(hand, _)| !hand.is_empty()) {
                for &route in askers {
                    rows.extend_from_slice(hand);
                    offer(selector, route, rows);
                }
                hand.clear();
            }
        }
        proposals.clear();
        for (id, index) in routes.needles.iter().enumerate() {
            rows.extend(all.clone());
            selector.find_needles(slice.batch, (index, id), rows, |row, needle| {
                proposals.extend(index.askers[needle].iter().map(|&route| (route as u32, row)));
            });
        }
        proposals.sort_unstable();
        proposals.dedup();
        for proposed in proposals.chunk_by(|one, other| one.0 == other.0) {
            rows.extend(proposed.iter().map(|&(_, row)| row));
            offer(selector, proposed[0].0 as usize, rows);
        }
        count
    }
}
