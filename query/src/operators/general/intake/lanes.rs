//! Entering the staged rows of all inputs in order.

use std::sync::Arc;

use whilst_storage::model::Batch;

use super::stage::{Entry, Stage};
use crate::operators::contract::{Pick, Slice};
use crate::operators::firing::Occasion;
use crate::operators::general::clock::{Phase, SERIAL_STRIDE};
use crate::operators::general::engine::Engine;
use crate::operators::general::instants;
use crate::operators::general::matcher::{Matcher, Parts};
use crate::operators::general::tables::Logged;
use crate::operators::general::upkeep::Upkeep;
use crate::plan::GroupPlan;
use crate::plan::layout::SERIAL;

/// The rows of one input that have not entered.
#[derive(Debug, Default)]
struct Lane {
    /// The entry time of the next row that may enter, and of the next that needs an instant. Or `i64::MAX`.
    next: i64,
    work: i64,
    /// Held only while it has rows here.
    batch: Option<Arc<Batch>>,
    stage: Stage,
    /// How many of the staged entries have entered, and how many may before the operator is called again.
    entered: usize,
    allowed: usize,
    /// Whether its rows need no instant of their own.
    is_passive: bool,
}

#[derive(Debug)]
pub struct Intake {
    lanes: Vec<Lane>,
    /// The inputs whose rows need no instant of their own.
    passive: Vec<usize>,
    /// False if no lane has a row of the present instant.
    crowded: bool,
}

impl Lane {
    #[inline(always)]
    fn ahead(&self) -> &[Entry] {
        &self.stage.entries()[self.entered..self.allowed]
    }

    /// Moves on from the rows that have entered.
    #[inline(always)]
    fn look_ahead(&mut self) {
        self.next = self.ahead().first().map_or(i64::MAX, |entry| entry.time);
        self.work = if self.is_passive { i64::MAX } else { self.next };
    }

    fn seq(&self, entry: &Entry) -> u64 {
        self.batch.as_ref().map_or(0, |batch| batch.seq.get(entry.row as usize) as u64)
    }

    /// For a row that may replace another, or be followed by one that an action makes.
    #[inline(never)]
    fn enter_whole(&mut self, plan: &GroupPlan, input: usize, engine: &mut Engine) {
        let (Some(batch), entries, (tables, matcher)) = (&self.batch, self.ahead(), engine.tables()) else { return };
        let row =
            Logged::new(&plan.inputs[input].def, batch, entries[0].row as usize, matcher.parts().scope.heap_mut());
        self.entered += entries.iter().take_while(|entry| entry.row == entries[0].row).count();
        tables.enter_logged(plan, input, &row, matcher);
    }

    /// Enters the staged rows before `end` with no look at any.
    #[inline(always)]
    fn enter_quietly(&mut self, end: i64, matcher: &mut Matcher) {
        let (Parts { scope, clock, .. }, rest) = (matcher.parts(), self.ahead());
        let (first, mut count, mut serial) = (clock.next_serial(Phase::Entering), 0, 0);
        for entry in rest.iter().take_while(|entry| entry.time < end) {
            // The serials of the rows that no table wants are left out.
            serial = first + SERIAL_STRIDE * u64::from(entry.row - rest[0].row);
            let ring = scope.ring_mut(entry.table as usize);
            ring.set(ring.head(), SERIAL, serial);
            ring.advance();
            count += 1;
        }
        clock.pass(serial.max(first), self.next);
        self.entered += count;
    }
}

/// Enters at least the first row, and none from `end` on. Gives how many entries that took.
#[inline(always)]
fn enter_run(plan: &GroupPlan, entries: &[Entry], end: i64, upkeep: &Upkeep, engine: &mut Engine) -> usize {
    let mut row = entries[0].row;
    engine.matcher_mut().parts().clock.next_serial(Phase::Entering);
    for (count, entry) in entries.iter().enumerate() {
        if entry.row != row {
            let matcher = engine.matcher();
            if entry.time >= end || matcher.agenda().has_reports() || upkeep.is_due(matcher) {
                return count;
            }
            if entry.time > matcher.clock().now() {
                if matcher.agenda().has_unlooked() || instants::drift(plan, entry.time, engine).is_some() {
                    return count;
                }
                instants::open_idle(plan, entry.time, engine.matcher_mut());
            }
            row = entry.row;
            engine.matcher_mut().parts().clock.next_serial(Phase::Entering);
        }
        let (tables, matcher) = engine.tables();
        tables.windows(entry.table as usize).enter(plan, entry.table as usize, matcher);
    }
    entries.len()
}

impl Intake {
    pub fn new(plan: &GroupPlan) -> Intake {
        let lane = |is_passive| Lane { next: i64::MAX, work: i64::MAX, is_passive, ..Lane::default() };
        Intake {
            lanes: plan.inputs.iter().map(|input| lane(input.passive)).collect(),
            passive: (0..plan.inputs.len()).filter(|&input| plan.inputs[input].passive).collect(),
            crowded: false,
        }
    }

    pub fn stage(
        &mut self,
        plan: &GroupPlan,
        input: usize,
        slice: Slice<'_>,
        picks: &mut [Pick],
        matcher: &mut Matcher,
    ) {
        let lane = &mut self.lanes[input];
        debug_assert_eq!(lane.entered, lane.stage.entries().len(), "the last slice has entered");
        lane.stage.fill(plan, input, slice, picks, matcher);
        lane.batch = (!lane.stage.entries().is_empty()).then(|| Arc::clone(slice.batch));
        (lane.entered, lane.allowed) = (0, 0);
    }

    /// The entry time of the first row that has not entered.
    pub fn first_time(&self) -> i64 {
        let first = |lane: &Lane| lane.stage.entries().get(lane.entered).map_or(i64::MAX, |entry| entry.time);
        self.lanes.iter().map(first).min().unwrap_or(i64::MAX)
    }

    /// Lets the rows enter that come before this entry time and sequence number.
    pub fn allow(&mut self, (instant, seq): (i64, u64)) {
        for lane in &mut self.lanes {
            let is_before = |entry: &Entry| entry.time < instant || (entry.time == instant && lane.seq(entry) < seq);
            let waiting = &lane.stage.entries()[lane.entered..];
            let count =
                if waiting.last().is_none_or(is_before) { waiting.len() } else { waiting.partition_point(is_before) };
            lane.allowed = lane.entered + count;
            lane.look_ahead();
        }
        self.crowded = true;
    }

    /// Lets go of the batches whose rows have all entered.
    pub fn release(&mut self) {
        for lane in self.lanes.iter_mut().filter(|lane| lane.entered == lane.stage.entries().len()) {
            lane.batch = None;
        }
    }

    /// The input whose row is next, if that is of the present instant.
    #[inline(always)]
    pub fn due(&mut self, now: i64) -> Option<usize> {
        if self.crowded { self.first_of_instant(now) } else { None }
    }

    #[inline(never)]
    fn first_of_instant(&mut self, now: i64) -> Option<usize> {
        let mut inputs = (0..self.lanes.len()).filter(|&input| self.lanes[input].next <= now);
        let (first, second) = (inputs.next(), inputs.next());
        self.crowded = second.is_some();
        let seq = |&input: &usize| self.lanes[input].ahead().first().map(|entry| self.lanes[input].seq(entry));
        if self.crowded { first.into_iter().chain(second).chain(inputs).min_by_key(seq) } else { first }
    }

    /// The next instant that a row needs, or `limit` if that is earlier.
    #[inline(always)]
    pub fn next_work(&self, limit: i64) -> i64 {
        self.lanes.iter().fold(limit, |end, lane| end.min(lane.work))
    }

    /// Enters the rows before `end`, which can make no match and need no instant of their own. Gives the input of the
    /// rows at `end`, if just one has any.
    #[inline(always)]
    pub fn pass_to(&mut self, end: i64, matcher: &mut Matcher) -> Option<usize> {
        for &input in &self.passive {
            let lane = &mut self.lanes[input];
            if lane.next < end {
                lane.enter_quietly(end, matcher);
                lane.look_ahead();
            }
        }
        let (mut found, mut count) = (0, 0);
        for (input, lane) in self.lanes.iter().enumerate() {
            found = if lane.next == end { input } else { found };
            count += usize::from(lane.next == end);
        }
        self.crowded = count > 1 && end != i64::MAX;
        (count == 1).then_some(found)
    }

    /// Enters the next row of an input in every table that wants it. While that makes and breaks no match, and nothing
    /// else is due, the rows after it follow. Then fires what the last of them has made.
    #[inline(always)]
    pub fn enter(&mut self, plan: &GroupPlan, input: usize, upkeep: &Upkeep, engine: &mut Engine) {
        let mut end = i64::MAX;
        for (other, lane) in self.lanes.iter().enumerate() {
            end = if other != input && lane.next < end { lane.next } else { end };
        }
        let (lane, mut is_undated) = (&mut self.lanes[input], false);
        if plan.inputs[input].written_ahead {
            lane.entered += enter_run(plan, lane.ahead(), end, upkeep, engine);
        } else {
            // An undated fact only borrows the time of the newest event, and came after it.
            is_undated = plan.inputs[input].def.is_undated();
            engine.matcher_mut().set_all_past(is_undated);
            lane.enter_whole(plan, input, engine);
        }
        lane.look_ahead();
        self.crowded |= lane.next <= engine.matcher().clock().now();
        engine.react(plan, || Occasion::Row(lane.seq(&lane.stage.entries()[lane.entered - 1])));
        if is_undated {
            engine.matcher_mut().set_all_past(false);
        }
    }

    /// Drops the handles that are only remembered, since they may have been collected.
    pub fn forget_handles(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.stage.forget_handles());
    }
}
