//! The evaluator. Monitors, replays and queries differ only in what feeds it.
//!
//! One event goes this way:
//!
//! ```text
//! intake    filters its batch by column, and stages it for the memories that want it
//! member    adds it to each one's ring, pushing others out of their windows
//! search    joins outward from it, just before and just after, to the matches on which it bears
//! agenda    cancels the two against each other: what is left was made or broken
//! fire      reports what was made, in order, and runs its action, which may start all this again
//! ```
//!
//! Between events the `clock` visits only the instants that have an alarm: a window slides, a deadline closes, a timer
//! ticks. Partial matches are never stored. The state is the rows in the rings, the tallies, and what waits for a time.

mod agenda;
mod aggregate;
mod answer;
mod batch;
mod checkpoint;
mod clock;
mod condition;
mod deadline;
mod engine;
mod episode;
mod fact;
mod fire;
mod formula;
mod insert;
mod intake;
mod member;
mod persist;
mod probe;
mod record;
mod ring;
mod runaway;
mod scope;
mod search;
mod shape;
mod slide;
mod tally;
mod ticks;
mod timer;
mod upkeep;
mod view;
mod window;
mod words;

use std::sync::Arc;

pub use fire::{Firing, Output};
pub use formula::Formula;
use whilst_storage::model::{Batch, Timestamp};

use self::answer::Cursor;
use self::engine::Engine;
use self::intake::Intake;
use self::upkeep::Upkeep;
use self::words::Words;
use crate::plan::Plan;

/// A rule error found at run time: runaway rules, too much state, an inserted event with a bad time, a bad checkpoint.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct RunError {
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// Many firings are waiting: take them, and make the same call again.
    Paused,
}

/// Takes sorted batches and clock advances, and gives firings.
#[derive(Debug)]
pub struct Evaluator {
    plan: Arc<Plan>,
    engine: Engine,
    intake: Intake,
    upkeep: Upkeep,
    answer: Option<Cursor>,
    /// Whether it was finished before the horizon, where nothing counts as pending.
    cut_short: bool,
}

impl Evaluator {
    pub fn new(plan: Arc<Plan>, origin: Timestamp) -> Self {
        let mut engine = Engine::empty(&plan, origin.as_nanos());
        engine.start(&plan);
        Evaluator::of(plan, engine)
    }

    fn of(plan: Arc<Plan>, engine: Engine) -> Self {
        Evaluator {
            engine,
            intake: Intake::new(&plan),
            upkeep: Upkeep::default(),
            answer: None,
            cut_short: false,
            plan,
        }
    }

    /// Firings with an earlier `at` run their actions but are not reported.
    pub fn report_from(&mut self, from: Timestamp) {
        self.engine.report.from = from.as_nanos();
    }

    /// The years in which the log has nothing. Each must be given, as it will stay, before the clock goes into it.
    pub fn set_silences(&mut self, silences: &[std::ops::Range<i64>]) {
        self.engine.clock.set_silences(silences);
    }

    pub fn set_memory_limit(&mut self, bytes: usize) {
        self.engine.memory_limit = bytes;
        self.engine.report.pause_at = self.engine.report.pause_at.min(1 + bytes / 8);
    }

    pub(crate) fn set_horizon(&mut self, horizon: Timestamp) {
        self.engine.clock.horizon = horizon.as_nanos();
    }

    /// Queues rows. They are sorted, and come after all that was pushed for this source; none enters before the clock.
    pub fn push(&mut self, source: usize, batch: Batch) {
        self.intake.push(&self.plan, source, batch, &mut self.engine);
    }

    /// Enters undated facts together, at the present instant.
    pub fn enter_undated(&mut self, facts: &[(usize, Batch)]) -> Result<(), RunError> {
        let rows = facts
            .iter()
            .enumerate()
            .flat_map(|(index, (_, batch))| (0..batch.len()).map(move |row| (batch.seq.get(row), index, row)));
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable();
        let plan = &*self.plan;
        self.engine.together(plan, |engine| {
            for (source, batch, row) in rows.into_iter().map(|(_, index, row)| (facts[index].0, &facts[index].1, row)) {
                let record = intake::record(&plan.sources[source].def, batch, row, &mut engine.scope.heap);
                engine.enter_logged(plan, source, &record);
            }
            engine.cause.revises = true;
        });
        self.engine.cause.revises = false;
        self.engine.react(&self.plan);
        self.progress().map(drop)
    }

    /// Enters the queued rows with an entry time up to and including `to`, and closes every instant before it.
    pub fn advance(&mut self, to: Timestamp) -> Result<Progress, RunError> {
        self.run_to(to.as_nanos().min(i64::MAX - 1))
    }

    /// Enters all that is queued and closes every instant up to the horizon, or all of them if `drain`. Nothing may follow.
    pub fn finish(&mut self, horizon: Timestamp, drain: bool) -> Result<Progress, RunError> {
        self.set_horizon(horizon);
        self.finish_at(if drain || self.plan.query.is_some() { i64::MAX } else { horizon.as_nanos() })
    }

    /// Closes every instant up to and including `last`.
    pub(crate) fn finish_at(&mut self, last: i64) -> Result<Progress, RunError> {
        self.cut_short = last < self.engine.clock.horizon;
        if self.answer.is_none() && self.engine.clock.now <= last {
            if self.run_to(last)? == Progress::Paused {
                return Ok(Progress::Paused);
            }
            self.engine.close(&self.plan);
            if self.plan.query.is_some() {
                // Every deadline up to the horizon is over, also one that nothing waited for.
                self.engine.clock.now = i64::MAX;
            }
            self.answer = self.plan.is_answered_at_end().then(|| self.engine.begin_answer(&self.plan));
        }
        while let Some(cursor) = self.answer.as_mut().filter(|_| !must_stop(&self.engine)) {
            self.upkeep.keep_up(&self.plan, &mut self.engine, &mut self.intake);
            if !self.engine.answer(&self.plan, cursor) {
                return Ok(Progress::Done);
            }
        }
        self.progress()
    }

    /// Enters the rows up to `last`, and leaves that instant open. `i64::MAX` is never reached.
    fn run_to(&mut self, last: i64) -> Result<Progress, RunError> {
        let (plan, engine) = (&*self.plan, &mut self.engine);
        while !must_stop(engine) && engine.clock.now <= last {
            self.upkeep.keep_up(plan, engine, &mut self.intake);
            let mut due = self.intake.due(engine.clock.now);
            if due.is_none() {
                if engine.clock.now == last {
                    break;
                }
                engine.close(plan);
                let work = self.intake.next_work(last);
                let next = engine.drift(plan, work).unwrap_or(work);
                let source = self.intake.pass_to(plan, next, engine);
                if next == i64::MAX {
                    break;
                }
                engine.open(plan, next);
                due = source;
            }
            if let Some(source) = due {
                self.intake.enter(plan, source, last, &self.upkeep, engine);
                engine.react(plan);
            }
        }
        self.progress()
    }

    fn progress(&self) -> Result<Progress, RunError> {
        match &self.engine.failure {
            Some(failure) => Err(failure.clone()),
            None if must_stop(&self.engine) => Ok(Progress::Paused),
            None => Ok(Progress::Done),
        }
    }

    /// Where `advance` has paused: the instant that is open, and the sequence number of its next row if it has more.
    pub fn place(&self) -> (Timestamp, Option<u64>) {
        (Timestamp::from_nanos(self.engine.clock.now), self.intake.due_seq(self.engine.clock.now))
    }

    /// Under `Detail::Count` there are none: read `fired`.
    pub fn take_firings(&mut self) -> Vec<Firing> {
        self.engine.report.held = 0;
        std::mem::take(&mut self.engine.report.firings)
    }

    /// How many firings have been reported.
    pub fn fired(&self) -> u64 {
        self.engine.report.fired
    }

    /// The matches that wait for a deadline, which is their `at`.
    pub fn pending(&mut self) -> Vec<Firing> {
        self.engine.report.pending = Some(Vec::new());
        self.count_pending();
        let mut pending = self.engine.report.pending.take().unwrap_or_default();
        pending.sort_by(|(order, one), (other_order, other)| (one.at, order).cmp(&(other.at, other_order)));
        pending.into_iter().map(|(_, firing)| firing).collect()
    }

    /// How many those are, which takes no memory.
    pub fn count_pending(&mut self) -> u64 {
        if !self.cut_short {
            self.engine.follow_pending(&self.plan);
        }
        std::mem::take(&mut self.engine.report.waiting)
    }

    /// For each source of which an absence was decided in a reported firing, the latest such deadline.
    pub fn absences(&self) -> Vec<(usize, Timestamp)> {
        let latest = self.engine.report.absences.iter().enumerate();
        latest.filter_map(|(source, deadline)| Some((source, Timestamp::from_nanos((*deadline)?)))).collect()
    }

    /// It takes as long as the state is large.
    pub fn state_bytes(&self) -> usize {
        self.engine.bytes()
    }

    /// The most that the state was found to be, over the times that it was tidied and now.
    pub fn peak_state_bytes(&self) -> usize {
        self.upkeep.peak_bytes.max(self.state_bytes())
    }

    /// The whole state, as rkyv bytes. Take it after `advance` is `Done`; rows that are still queued are not in it.
    pub fn checkpoint(&mut self) -> Result<Vec<u8>, RunError> {
        self.upkeep.round(&self.plan, &mut self.engine, &mut self.intake);
        self.progress()?;
        let too_large = || RunError { message: "the rules' state is over 2 GB, too large for a checkpoint".into() };
        self.engine.checkpoint(&self.plan).ok_or_else(too_large)
    }

    /// With a plan made from the same text, types and options.
    pub fn restore(plan: Arc<Plan>, checkpoint: &[u8]) -> Result<Evaluator, RunError> {
        let foreign = || RunError { message: "the checkpoint is not of these rules, or not of this release".into() };
        let engine = Engine::restore(&plan, checkpoint).ok_or_else(foreign)?;
        Ok(Evaluator::of(plan, engine))
    }
}

#[inline]
fn must_stop(engine: &Engine) -> bool {
    engine.report.held >= engine.report.pause_at || engine.failure.is_some()
}
