//! From batches of columns to rows that enter in order of (entry time, sequence number).

mod column;
mod copy;
mod select;
mod stage;

use std::collections::VecDeque;

pub use copy::record;
use whilst_storage::model::Batch;

use self::stage::Stage;
use super::clock::{Phase, STEP_STRIDE};
use super::engine::Engine;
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
            let rows = self.staged_rows..batch.len().min(self.staged_rows + plan.routes[source].slice());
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

    /// Gives the next instant that has work, or `limit` if that is earlier, and the source if just one has a row then. Rows
    /// that come before it can make no match, and enter without an instant of their own.
    #[inline(always)]
    pub fn pass_to_work(&mut self, plan: &Plan, limit: i64, engine: &mut Engine) -> (i64, Option<usize>) {
        let end = self.lanes.iter().fold(limit, |end, lane| end.min(lane.work));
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
        (end, (count == 1).then_some(found))
    }

    /// Enters the next row of a source in every memory that wants it.
    #[inline(always)]
    pub fn enter(&mut self, plan: &Plan, source: usize, engine: &mut Engine) {
        let lane = &mut self.lanes[source];
        if plan.routes[source].written_ahead {
            engine.clock.next_step(Phase::Entering);
            let rest = &lane.stage.entries[lane.entered..];
            for entry in rest.iter().take_while(|entry| entry.row == rest[0].row) {
                engine.enter(plan, entry.memory as usize);
                lane.entered += 1;
            }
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
