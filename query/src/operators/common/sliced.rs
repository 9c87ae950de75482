//! The answers to the runtime that are the same for all operators that take a slice at a time.
//!
//! They run only in replays. Those begin with nothing and are never saved, so these operators have no checkpoint.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::sync::Arc;

use super::frame::Frame;
use crate::checkpoint::Section;
use crate::operators::contract::{Operator, Pending, Pick, Predecessor, Progress, Settings, Slice, Stats, Task};
use crate::operators::firing::{Content, Failure, Firing, Item, RunError};
use crate::plan::GroupPlan;
use crate::state::Held;

/// How far an operator is to go.
#[derive(Debug, Clone, Copy)]
pub struct Until {
    /// The rows enter that come before this entry time and sequence number. That instant opens.
    pub position: (i64, u64),
    /// The last instant that closes.
    pub closed: i64,
}

/// What is particular to one operator.
pub trait Work: Held + Debug + Send {
    fn take(&mut self, plan: &GroupPlan, slice: Slice<'_>, picks: &mut [Pick], frame: &mut Frame);

    /// False if it has stopped on the way, since the frame must break. It has then got further, and is called again.
    fn run(&mut self, plan: &GroupPlan, until: Until, frame: &mut Frame) -> bool;

    /// The earliest instant at which it has work, or `i64::MAX`.
    fn next_deadline(&self, frame: &Frame) -> i64;

    fn pending(&mut self, _plan: &GroupPlan, _list: Option<&mut Vec<Pending>>, _frame: &mut Frame) -> u64 {
        0
    }
}

#[derive(Debug)]
pub struct Sliced<W> {
    plan: Arc<GroupPlan>,
    frame: Frame,
    work: W,
    /// Nothing is left to fire at an earlier instant.
    now: i64,
}

impl<W: Work> Sliced<W> {
    pub fn new(plan: Arc<GroupPlan>, work: W) -> Sliced<W> {
        Sliced { frame: Frame::new(&plan), plan, work, now: i64::MIN }
    }

    fn run(&mut self, until: Until) -> Progress {
        loop {
            if self.frame.is_untidy() {
                self.frame.tidy(&self.plan, self.now, &self.work);
            }
            if let Some(failure) = self.frame.failure().cloned() {
                let instant = self.work.next_deadline(&self.frame).min(until.position.0);
                self.frame.report.fail(instant, Content::Failed(failure));
                return Progress::Paused;
            }
            if self.frame.report.is_full() {
                return Progress::Paused;
            }
            if self.work.run(&self.plan, until, &mut self.frame) {
                self.now = until.position.0;
                return Progress::Done;
            }
        }
    }
}

impl<W: Work> Operator for Sliced<W> {
    fn take(&mut self, input: usize, slice: Slice<'_>, picks: &mut [Pick]) {
        self.now = slice.batch.entry(self.plan.inputs[input].def.arrives).get(slice.first);
        self.work.take(&self.plan, slice, picks, &mut self.frame);
    }

    fn process(&mut self, task: &Task<'_>, settings: &Settings, out: &mut VecDeque<Item>) -> Progress {
        self.frame.configure(settings);
        let progress = self.run(match *task {
            Task::Open { instant, before } => Until { position: (instant, before), closed: instant.saturating_sub(1) },
            // A deadline so late that it overflowed never comes.
            Task::Finish { instant } => {
                let last = instant.min(i64::MAX - 1);
                Until { position: (last, u64::MAX), closed: last }
            }
            // It reads no facts.
            Task::Facts { .. } => return Progress::Done,
        });
        self.frame.report.hand_over(out);
        progress
    }

    fn next_deadline(&self) -> i64 {
        // Rows that are only kept must be measured too.
        self.work.next_deadline(&self.frame).min(if self.frame.is_untidy() { self.now } else { i64::MAX })
    }

    fn pending(&mut self, list: Option<&mut Vec<Pending>>) -> u64 {
        self.work.pending(&self.plan, list, &mut self.frame)
    }

    fn save(&mut self) -> Result<Section, Failure> {
        Err(Failure::Error(RunError { message: "a plan for a replay has no checkpoints".into() }))
    }

    fn stats(&self) -> Stats<'_> {
        self.frame.stats()
    }

    fn measure(&self) -> Vec<usize> {
        self.frame.measure(&self.plan, &self.work)
    }

    fn begin_warm_up(&mut self, _exact_from: i64) {}

    fn take_over(&mut self, _now: i64, _before: &dyn Fn(&str) -> Option<Predecessor>) -> Vec<Firing> {
        Vec::new()
    }
}
