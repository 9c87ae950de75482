//! From batches of columns to rows that enter in order of (entry time, sequence number).
//!
//! Each source has a lane of batches. A slice of the first is staged at a time: `select` filters it by column, `copy`
//! writes what passes into the rings beyond their heads, and `stage` lists those rows in order. The lanes are then merged.
//!
//! Invariant: a staged row is invisible until it enters, so how the rows were cut into batches changes no output.

mod column;
mod copy;
mod select;
mod stage;

use std::collections::VecDeque;

pub use copy::record;
use whilst_storage::model::Batch;

use self::stage::{Entry, Stage};
use super::clock::{Phase, STEP_STRIDE};
use super::engine::Engine;
use super::upkeep::Upkeep;
use crate::plan::Plan;
use crate::plan::layout::STEP;

/// The rows of one source that have not entered.
#[derive(Debug, Default)]
struct Lane {
    /// The entry time of the next row that some memory wants, and of the next that needs an instant. Or `i64::MAX`.
    next: i64,
    work: i64,
    /// The first is the one that is staged.
    batches: VecDeque<Batch>,
    staged_rows: usize,
    stage: Stage,
    entered: usize,
}

#[derive(Debug)]
pub struct Intake {
    lanes: Vec<Lane>,
    /// The sources whose rows need no instant of their own.
    passive: Vec<usize>,
    /// False if no lane has a row of the present instant.
    crowded: bool,
}

impl Lane {
    /// Moves on from the rows that have entered.
    #[inline(always)]
    fn look_ahead(&mut self, plan: &Plan, source: usize, engine: &mut Engine) {
        let routes = &plan.routes[source];
        self.next = match self.stage.entries.get(self.entered) {
            Some(entry) => entry.time,
            None => self.refill(plan, source, engine),
        };
        self.work = match routes.passive {
            false => self.next,
            // The next slice may set an alarm, so nothing may pass this one's end before it is staged.
            true if routes.lags => self.stage.entries.last().map_or(i64::MAX, |last| last.time.max(self.next)),
            true => i64::MAX,
        };
    }

    #[inline(never)]
    fn refill(&mut self, plan: &Plan, source: usize, engine: &mut Engine) -> i64 {
        while self.entered == self.stage.entries.len() {
            let Some(batch) = self.batches.front() else { return i64::MAX };
            let wanted = plan.routes[source].slice(self.stage.entries.len(), self.stage.offered);
            let rows = self.staged_rows..batch.len().min(self.staged_rows + wanted);
            if rows.is_empty() {
                self.batches.pop_front();
                self.stage.next_batch();
                self.staged_rows = 0;
            } else {
                (self.staged_rows, self.entered) = (rows.end, 0);
                self.stage.fill(plan, source, batch, rows, engine);
            }
        }
        self.stage.entries[self.entered].time
    }

    fn next_seq(&self) -> Option<i64> {
        Some(self.batches.front()?.seq.get(self.stage.entries.get(self.entered)?.row as usize))
    }

    /// For a row that may replace another, or be followed by one that an action makes.
    #[inline(never)]
    fn enter_whole(&mut self, plan: &Plan, source: usize, engine: &mut Engine) {
        let (def, entries) = (&plan.sources[source].def, &self.stage.entries[self.entered..]);
        let Some(batch) = self.batches.front() else { return };
        let record = record(def, batch, entries[0].row as usize, &mut engine.scope.heap);
        self.entered += entries.iter().take_while(|entry| entry.row == entries[0].row).count();
        engine.enter_logged(plan, source, &record);
    }

    /// Enters the staged rows before `end` with no look at any.
    #[inline(always)]
    fn enter_quietly(&mut self, end: i64, engine: &mut Engine) {
        let (rings, rest) = (&mut engine.scope.rings[..], &self.stage.entries[self.entered..]);
        let (first_step, mut count, mut step) = (engine.clock.next_step(Phase::Entering), 0, 0);
        for entry in rest.iter().take_while(|entry| entry.time < end) {
            // The steps of the rows that no memory wants are left out.
            step = first_step + STEP_STRIDE * u64::from(entry.row - rest[0].row);
            let ring = &mut rings[entry.memory as usize];
            ring.set(ring.head, STEP, step);
            ring.head += 1;
            count += 1;
        }
        (engine.clock.step, engine.clock.passed) = (step.max(first_step), self.next);
        self.entered += count;
    }
}

/// Enters at least the first row, and none from `end` on. Gives how many entries that took.
#[inline(always)]
fn enter_run(plan: &Plan, entries: &[Entry], end: i64, upkeep: &Upkeep, engine: &mut Engine) -> usize {
    let mut row = entries[0].row;
    engine.clock.next_step(Phase::Entering);
    for (count, entry) in entries.iter().enumerate() {
        if entry.row != row {
            if entry.time >= end || engine.agenda.has_reports() || upkeep.is_due(engine) {
                return count;
            }
            if entry.time > engine.clock.now {
                if engine.agenda.has_unlooked() || engine.drift(plan, entry.time).is_some() {
                    return count;
                }
                engine.open_idle(plan, entry.time);
            }
            row = entry.row;
            engine.clock.next_step(Phase::Entering);
        }
        engine.enter(plan, entry.memory as usize);
    }
    entries.len()
}

impl Intake {
    pub fn new(plan: &Plan) -> Intake {
        Intake {
            lanes: plan.sources.iter().map(|_| Lane { next: i64::MAX, work: i64::MAX, ..Lane::default() }).collect(),
            passive: (0..plan.sources.len()).filter(|&source| plan.routes[source].passive).collect(),
            crowded: false,
        }
    }

    pub fn push(&mut self, plan: &Plan, source: usize, batch: Batch, engine: &mut Engine) {
        self.lanes[source].batches.push_back(batch);
        self.lanes[source].look_ahead(plan, source, engine);
        self.crowded = true;
    }

    /// The source whose row is next, if that is of the present instant.
    #[inline(always)]
    pub fn due(&mut self, now: i64) -> Option<usize> {
        if self.crowded { self.first_of_instant(now) } else { None }
    }

    #[inline(never)]
    fn first_of_instant(&mut self, now: i64) -> Option<usize> {
        let mut sources = (0..self.lanes.len()).filter(|&source| self.lanes[source].next <= now);
        let (first, second) = (sources.next(), sources.next());
        self.crowded = second.is_some();
        if self.crowded {
            first.into_iter().chain(second).chain(sources).min_by_key(|&source| self.lanes[source].next_seq())
        } else {
            first
        }
    }

    /// The sequence number of the next row, if that is of the present instant.
    pub fn due_seq(&self, now: i64) -> Option<u64> {
        self.lanes.iter().filter(|lane| lane.next <= now).filter_map(Lane::next_seq).min().map(|seq| seq as u64)
    }

    /// The next instant that a row needs, or `limit` if that is earlier.
    #[inline(always)]
    pub fn next_work(&self, limit: i64) -> i64 {
        self.lanes.iter().fold(limit, |end, lane| end.min(lane.work))
    }

    /// Enters the rows before `end`, which can make no match and need no instant of their own. Gives the source of the
    /// rows at `end`, if just one has any.
    #[inline(always)]
    pub fn pass_to(&mut self, plan: &Plan, end: i64, engine: &mut Engine) -> Option<usize> {
        for &source in &self.passive {
            let lane = &mut self.lanes[source];
            while lane.next < end {
                lane.enter_quietly(end, engine);
                lane.look_ahead(plan, source, engine);
            }
        }
        let (mut found, mut count) = (0, 0);
        for (source, lane) in self.lanes.iter().enumerate() {
            found = if lane.next == end { source } else { found };
            count += usize::from(lane.next == end);
        }
        self.crowded = count > 1 && end != i64::MAX;
        (count == 1).then_some(found)
    }

    /// Enters the next row of a source in every memory that wants it. While that makes and breaks no match, and nothing
    /// else is due, the rows after it follow, up to the instant `last`.
    #[inline(always)]
    pub fn enter(&mut self, plan: &Plan, source: usize, last: i64, upkeep: &Upkeep, engine: &mut Engine) {
        let mut end = last.saturating_add(1);
        for (other, lane) in self.lanes.iter().enumerate() {
            end = if other != source && lane.next < end { lane.next } else { end };
        }
        let lane = &mut self.lanes[source];
        if plan.routes[source].written_ahead {
            lane.entered += enter_run(plan, &lane.stage.entries[lane.entered..], end, upkeep, engine);
        } else {
            lane.enter_whole(plan, source, engine);
        }
        lane.look_ahead(plan, source, engine);
        self.crowded |= lane.next <= engine.clock.now;
    }

    /// Drops the handles that are only remembered, so that they can be collected.
    pub fn forget_handles(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.stage.copier.forget_handles());
    }
}
