//! The join operator: events that follow each other on one key, and plain filters, which are joins of one pattern.
//!
//! ```text
//! $o : Order( $id : id )  Ack( id == $id, this after[0s,30s] $o )
//!
//! orders   7@0   8@1        9@20  |      all the rows of a slice are written at once
//! acks              8@5  7@6      |      then each table's new rows probe in one loop, and see only what came before them
//! ```
//!
//! So each match is found once, by the last of its rows. The tables go ahead one by one, and their matches are sorted into
//! the order of events. Nothing fires until every table has got past it.

use std::collections::VecDeque;
use std::ops::Range;

use super::common::{BLOCK, Frame, Sieve, Sight, Until, Work, follow, position};
use super::contract::{Pick, Slice};
use super::firing::Occasion;
use crate::expr::Scope;
use crate::plan::layout::TIME;
use crate::plan::{Detail, Family, GroupPlan, Outlet, Step, Table, TableId, Trigger};
use crate::state::{Held, Inspector, Ring, RowNumber, Words};

/// About how many matches all tables together find ahead of the slowest, and how many one always may.
const AHEAD: (usize, usize) = (16_384, 16);

/// In the order of firing.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Found {
    /// Of the event that has made it.
    position: (i64, u64),
    branch: usize,
    rows: Words,
}

/// A table with rows that have yet to probe, or with matches that have yet to fire.
#[derive(Debug)]
struct Lane {
    table: TableId,
    next: RowNumber,
    found: Vec<Found>,
}

#[derive(Debug)]
pub struct Join {
    /// By table, with the table that it probes first.
    sieves: Vec<Option<(Sieve, TableId)>>,
    lanes: Vec<Lane>,
    due: VecDeque<Found>,
    /// The rows that probe together, and those of them that may have a partner.
    rows: Vec<RowNumber>,
    sifted: Vec<(RowNumber, bool)>,
}

impl Lane {
    /// Finds the matches that a row is the last of. False if they are too many to hold.
    #[inline(always)]
    fn search(&mut self, plan: &GroupPlan, trigger: &Trigger, number: RowNumber, frame: &mut Frame) -> bool {
        let ring = frame.scope.ring_mut(self.table);
        ring.bind(number);
        let ((time, seq), only_counts) = (position(ring, number), plan.detail == Detail::Count && !plan.cools_down);
        let (most, mut count) = (self.found.len().saturating_add(frame.most_held(size_of::<Found>())), 0);
        let sight = Sight { before: (time, seq, self.table), now: time };
        let is_too_much = follow(plan, &trigger.steps, sight, &mut frame.scope, &mut |scope| {
            match branch_of(plan, trigger, scope) {
                Some(_) if only_counts => count += 1,
                Some(branch) => self.found.push(Found::bound(plan, (time, seq), branch, scope)),
                None => {}
            }
            self.found.len() > most
        });
        frame.report.count(if frame.report.covers(time) { count } else { 0 });
        !is_too_much
    }
}

impl Join {
    pub fn new(plan: &GroupPlan) -> Join {
        let sieve = |(id, table): (TableId, &Table)| match &table.trigger.as_ref()?.steps[..] {
            [Step::Probe(probe), rest @ ..] => Some((Sieve::new(id, probe, rest)?, probe.row)),
            _ => None,
        };
        let (lanes, due, rows, sifted) = Default::default();
        Join { sieves: plan.tables.iter().enumerate().map(sieve).collect(), lanes, due, rows, sifted }
    }

    /// Has a lane's rows probe, up to a position or until it has so many matches.
    fn go_ahead(&mut self, plan: &GroupPlan, lane: usize, (until, quota): ((i64, u64), usize), frame: &mut Frame) {
        let Join { sieves, lanes, rows, sifted, .. } = self;
        let lane = &mut lanes[lane];
        let (id, Some(trigger)) = (lane.table, &plan.tables[lane.table].trigger) else { return };
        let (end, first) = (first_from(frame.scope.ring(id), lane.next, until), lane.next);
        while lane.next < end {
            let block = lane.next..end.min(lane.next + BLOCK as u64);
            lane.next = block.end;
            list_rows(trigger, id, block, &frame.scope, rows);
            frame.scope.visit(rows.len());
            if let Some((sieve, other)) = sieves[id].as_ref().filter(|_| !rows.is_empty()) {
                sieve.sift((frame.scope.ring(id), frame.scope.ring(*other)), rows, |time| time, sifted);
                rows.clear();
                rows.extend(sifted.drain(..).map(|(number, _)| number));
            }
            for &number in &*rows {
                // It stops only between two events, and always gets past one.
                let (ring, is_full) = (frame.scope.ring(id), lane.found.len() >= quota || frame.must_break());
                if is_full && number > first && position(ring, number) != position(ring, number - 1) {
                    lane.next = number;
                    return;
                }
                if !lane.search(plan, trigger, number, frame) {
                    return frame.fail_for_matches(&plan.rules[plan.tables[id].place.rule].name);
                }
            }
        }
    }

    /// False if it has to stop before all that is due has fired.
    fn fire_due(&mut self, plan: &GroupPlan, frame: &mut Frame) -> bool {
        while let Some(Found { position: (time, seq), branch, rows }) = self.due.pop_front() {
            let branch = &plan.branches[branch];
            let tables = plan.blocks[branch.block].rows.iter();
            tables.zip(rows.iter()).for_each(|(&table, &number)| frame.scope.ring_mut(table).bind(number));
            frame.fire(plan, branch, time, Occasion::Row(seq));
            if frame.must_break() {
                return false;
            }
        }
        true
    }

    /// The position of the first row that has yet to probe.
    fn slowest(&self, scope: &Scope) -> (i64, u64) {
        self.lanes.iter().map(|lane| position(scope.ring(lane.table), lane.next)).min().unwrap_or((i64::MAX, u64::MAX))
    }

    fn add_lane(&mut self, plan: &GroupPlan, table: TableId, scope: &mut Scope) {
        let ring = scope.ring_mut(table);
        if ring.head() < ring.written() && plan.tables[table].trigger.is_some() {
            self.lanes.push(Lane { table, next: ring.head(), found: Vec::new() });
        }
        ring.advance_all();
    }
}

impl Work for Join {
    fn take(&mut self, plan: &GroupPlan, slice: Slice<'_>, picks: &mut [Pick], frame: &mut Frame) {
        for picks in picks.chunk_by_mut(|one, other| one.table == other.table) {
            let table = picks[0].table;
            match plan.family.as_ref().filter(|family| family.dealt == table) {
                Some(family) => deal(plan, family, slice, picks, frame),
                None => frame.write(plan, slice, &mut picks[0], Frame::needed(plan, table, slice)),
            }
            self.add_lane(plan, table, &mut frame.scope);
        }
    }

    fn run(&mut self, plan: &GroupPlan, until: Until, frame: &mut Frame) -> bool {
        if !self.fire_due(plan, frame) {
            return false;
        }
        let quota = plan.tuning.slice_rows.unwrap_or((AHEAD.0 / self.lanes.len().max(1)).max(AHEAD.1));
        for lane in 0..self.lanes.len() {
            if self.lanes[lane].found.len() < quota {
                self.go_ahead(plan, lane, (until.position, quota), frame);
            }
        }
        let slowest = self.slowest(&frame.scope);
        for lane in &mut self.lanes {
            self.due.extend(lane.found.drain(..lane.found.partition_point(|found| found.position < slowest)));
        }
        self.due.make_contiguous().sort();
        self.lanes.retain(|lane| !lane.found.is_empty() || lane.next < frame.scope.ring(lane.table).head());
        self.due.is_empty() && slowest >= until.position && !frame.has_failed()
    }

    fn next_deadline(&self, frame: &Frame) -> i64 {
        self.due.front().map_or_else(|| self.slowest(&frame.scope).0, |found| found.position.0)
    }
}

impl Found {
    fn bound(plan: &GroupPlan, position: (i64, u64), branch: usize, scope: &Scope) -> Found {
        let tables = &plan.blocks[plan.branches[branch].block].rows;
        Found { position, branch, rows: tables.iter().map(|&table| scope.ring(table).bound_number()).collect() }
    }
}

/// The branch whose match the bound rows are, if they are one.
#[inline(always)]
fn branch_of(plan: &GroupPlan, trigger: &Trigger, scope: &mut Scope) -> Option<usize> {
    let Some(family) = &plan.family else {
        return if let Outlet::Branch(branch) = plan.blocks[trigger.block].outlet { Some(branch) } else { None };
    };
    let member = scope.ring(family.dealt).read(family.member) as usize;
    family.members[member].tests.iter().all(|test| scope.holds(test)).then_some(member)
}

/// The first row, from `number` on, that is not before a position.
fn first_from(ring: &Ring, number: RowNumber, until: (i64, u64)) -> RowNumber {
    ring.partition_point(number, ring.head(), |number| position(ring, number) < until)
}

/// Those of some rows that can make a match.
fn list_rows(trigger: &Trigger, id: TableId, numbers: Range<RowNumber>, scope: &Scope, rows: &mut Vec<RowNumber>) {
    rows.clear();
    match trigger.only_with {
        Some(other) => list_simultaneous(scope.ring(id), numbers, scope.ring(other), rows),
        None => rows.extend(numbers),
    }
}

/// Those of some rows that share their instant with a row of another table.
#[inline(never)]
fn list_simultaneous(ring: &Ring, numbers: Range<RowNumber>, other: &Ring, rows: &mut Vec<RowNumber>) {
    let (mut own, mut theirs) = (numbers.start, other.after((ring.word(numbers.start, TIME) as i64).saturating_sub(1)));
    // Which of the two moves on is a toss-up, so nothing branches on it.
    while own < numbers.end && theirs < other.head() {
        let (time, their_time) = (ring.word(own, TIME) as i64, other.word(theirs, TIME) as i64);
        if time == their_time {
            rows.push(own);
        }
        (own, theirs) = (own + u64::from(time <= their_time), theirs + u64::from(time > their_time));
    }
}

/// Writes a row into a family's dealt table once for each member that accepts it.
fn deal(plan: &GroupPlan, family: &Family, slice: Slice<'_>, picks: &[Pick], frame: &mut Frame) {
    let dealt = picks.iter().flat_map(|pick| pick.rows.iter().map(|&row| (row, pick.member)));
    let mut dealt: Vec<(u32, usize)> = dealt.collect();
    dealt.sort_unstable();
    let events = || dealt.chunk_by(|one, other| one.0 == other.0);
    let (rows, layout): (Vec<u32>, _) = (events().map(|all| all[0].0).collect(), &plan.tables[family.dealt].layout);
    let (copier, scope) = frame.copier(plan, family.dealt, slice, &rows);
    scope.ring_mut(family.dealt).reserve(layout, Frame::needed(plan, family.dealt, slice), dealt.len());
    copier.copy(plan, family.dealt, slice.batch, &rows, scope);
    let ring = scope.ring_mut(family.dealt);
    let (first, mut to) = (ring.written(), ring.written() + dealt.len() as u64);
    for (from, members) in (first..first + rows.len() as u64).rev().zip(events().rev()) {
        for &(_, member) in members.iter().rev() {
            to -= 1;
            ring.copy_row(from, to);
            let row = ring.row_mut(to);
            row[family.member] = member as u64;
            row[family.until] = (row[TIME] as i64).saturating_add(family.members[member].keeps) as u64;
        }
    }
    ring.link(layout, first + dealt.len() as u64);
}

/// A match names its rows by their numbers, so it holds no value.
impl Held for Join {
    fn show(&self, _: &mut impl Inspector) {}
}
