//! From batches of columns to rows that enter in order of (entry time, sequence number).

mod copy;
mod select;
mod stage;

use std::collections::VecDeque;

pub use copy::record;
use whilst_storage::model::Batch;

use self::stage::Stage;
use super::clock::Phase;
use super::engine::Engine;
use crate::plan::Plan;
use crate::plan::layout::STEP;

/// The rows of one source that have not entered.
#[derive(Debug, Default)]
struct Lane {
    /// The first is the one that is staged.
    batches: VecDeque<Batch>,
    staged_rows: usize,
    stage: Stage,
    entered: usize,
}

#[derive(Debug)]
pub struct Intake {
    lanes: Vec<Lane>,
    /// By source: the entry time of the next row that some memory wants, or `i64::MAX`.
    next_times: Vec<i64>,
    /// The sources whose rows can make a match by entering, and the others.
    active: Vec<usize>,
    passive: Vec<usize>,
}

impl Lane {
    /// The entry time of the next row that is wanted.
    #[inline]
    fn next_time(&mut self, plan: &Plan, source: usize, engine: &mut Engine) -> i64 {
        match self.stage.entries.get(self.entered) {
            Some(entry) => entry.time,
            None => self.refill(plan, source, engine),
        }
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
    #[inline]
    fn enter_quietly(&mut self, memories: &[usize], end: i64, engine: &mut Engine) {
        let mut row = u32::MAX;
        while let Some(entry) = self.stage.entries.get(self.entered).filter(|entry| entry.time < end) {
            if std::mem::replace(&mut row, entry.row) != entry.row {
                engine.clock.next_step(Phase::Entering);
            }
            let ring = &mut engine.scope.rings[memories[entry.route as usize]];
            ring.set(ring.head, STEP, engine.clock.step);
            ring.head += 1;
            self.entered += 1;
        }
    }
}

impl Intake {
    pub fn new(plan: &Plan) -> Intake {
        let (passive, active) = (0..plan.sources.len()).partition(|&source| plan.routes[source].passive);
        let lanes = plan.sources.iter().map(|_| Lane::default()).collect();
        Intake { lanes, next_times: vec![i64::MAX; plan.sources.len()], active, passive }
    }

    pub fn push(&mut self, plan: &Plan, source: usize, batch: Batch, engine: &mut Engine) {
        self.lanes[source].batches.push_back(batch);
        self.next_times[source] = self.lanes[source].next_time(plan, source, engine);
    }

    /// The source whose row is next, if that is of the present instant.
    #[inline]
    pub fn due(&self, now: i64) -> Option<usize> {
        let (mut found, mut count) = (0, 0);
        for (source, &time) in self.next_times.iter().enumerate() {
            found = if time <= now { source } else { found };
            count += usize::from(time <= now);
        }
        match count {
            0 => None,
            1 => Some(found),
            _ => self.first_of_tie(now),
        }
    }

    #[inline(never)]
    fn first_of_tie(&self, now: i64) -> Option<usize> {
        let sources = (0..self.lanes.len()).filter(|&source| self.next_times[source] <= now);
        sources.min_by_key(|&source| self.lanes[source].next_seq())
    }

    /// Gives the next instant that has work, or `limit` if that is earlier. Rows that come before it can make no match, and
    /// enter without an instant of their own.
    #[inline]
    pub fn pass_to_work(&mut self, plan: &Plan, limit: i64, engine: &mut Engine) -> i64 {
        let end = self.active.iter().fold(limit, |end, &source| end.min(self.next_times[source]));
        for &source in &self.passive {
            while self.next_times[source] < end {
                let lane = &mut self.lanes[source];
                engine.clock.passed = self.next_times[source];
                lane.enter_quietly(&plan.routes[source].memories, end, engine);
                self.next_times[source] = lane.next_time(plan, source, engine);
            }
        }
        end
    }

    /// Enters the next row of a source in every memory that wants it.
    #[inline]
    pub fn enter(&mut self, plan: &Plan, source: usize, engine: &mut Engine) {
        let (lane, routes) = (&mut self.lanes[source], &plan.routes[source]);
        if routes.written_ahead {
            engine.clock.next_step(Phase::Entering);
            let row = lane.stage.entries[lane.entered].row;
            while let Some(entry) = lane.stage.entries.get(lane.entered).filter(|entry| entry.row == row) {
                engine.enter(plan, routes.memories[entry.route as usize]);
                lane.entered += 1;
            }
        } else {
            lane.enter_whole(plan, source, engine);
        }
        self.next_times[source] = lane.next_time(plan, source, engine);
    }

    /// Drops the handles that are only remembered, so that they can be collected.
    pub fn forget_handles(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.stage.copier.forget_handles());
    }
}
