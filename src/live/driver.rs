//! Moving the evaluator from cut to cut.

use std::collections::VecDeque;
use std::sync::Arc;

use whilst_query::{Evaluator, Firing, Plan, Progress};
use whilst_storage::model::{Batch, Timestamp};

use super::Cut;
use super::queue::{Backlog, Queue};
use crate::Result;

/// An undated fact, which takes effect at a cut.
struct Meeting {
    at: Cut,
    source: usize,
    fact: Batch,
}

pub(crate) struct Driver {
    plan: Arc<Plan>,
    queues: Vec<Queue>,
    /// The undated facts that enter together at the origin.
    first_facts: Vec<(usize, Batch)>,
    meetings: VecDeque<Meeting>,
    origin: Option<Timestamp>,
    /// There is none until the origin is reached.
    evaluator: Option<Evaluator>,
    max_memory: Option<usize>,
    done: Cut,
    /// What fires up to here is not reported.
    quiet: Cut,
    rows_entered: u64,
}

impl Driver {
    pub fn new(plan: Arc<Plan>, quiet: Cut, max_memory: Option<usize>) -> Self {
        Driver {
            queues: plan.sources().iter().map(|source| Queue::new(Arc::clone(&source.def))).collect(),
            plan,
            first_facts: Vec::new(),
            meetings: VecDeque::new(),
            origin: None,
            evaluator: None,
            max_memory,
            done: Cut::START,
            quiet,
            rows_entered: 0,
        }
    }

    /// Takes over from an evaluator that has got to this cut.
    pub fn resume(&mut self, evaluator: Evaluator, done: Cut) {
        self.evaluator = Some(self.prepared(evaluator));
        self.done = done;
    }

    /// Nothing happens until the origin is known.
    pub fn set_origin(&mut self, origin: i64) {
        self.origin = Some(Timestamp::from_nanos(origin));
    }

    pub fn set_backlog(&mut self, source: usize, backlog: Backlog) {
        self.queues[source].set_backlog(backlog);
    }

    /// Adds dated rows, in order of their sequence numbers. All lie after the cut that has been reached.
    pub fn add_rows(&mut self, source: usize, rows: Batch) {
        self.queues[source].add(rows);
    }

    pub fn add_first_facts(&mut self, source: usize, facts: Batch) {
        self.first_facts.push((source, facts));
    }

    /// Adds an undated fact that takes effect at this cut, which is after that of any added earlier.
    pub fn add_meeting(&mut self, at: Cut, source: usize, fact: Batch) {
        self.meetings.push_back(Meeting { at, source, fact });
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    pub fn evaluator(&mut self) -> Option<&mut Evaluator> {
        self.evaluator.as_mut()
    }

    pub fn done(&self) -> Cut {
        self.done
    }

    pub fn has_reached(&self, cut: Cut) -> bool {
        self.done >= cut
    }

    pub fn rows_entered(&self) -> u64 {
        self.rows_entered
    }

    pub fn pending(&mut self) -> Vec<Firing> {
        self.evaluator().map(Evaluator::pending).unwrap_or_default()
    }

    pub fn run_to(&mut self, until: Cut, firings: &mut Vec<Firing>) -> Result<()> {
        while !self.has_reached(until) {
            self.step(until, firings)?;
        }
        Ok(())
    }

    /// Goes about one batch of rows towards a cut.
    pub fn step(&mut self, until: Cut, firings: &mut Vec<Firing>) -> Result<()> {
        if self.has_reached(until) {
            return Ok(());
        }
        let silent = self.done < self.quiet;
        let mut to = if silent { until.min(self.quiet) } else { until };
        to = self.meetings.front().map_or(to, |meeting| meeting.at.min(to));
        for queue in &mut self.queues {
            to = queue.reach(self.done)?.map_or(to, |reach| reach.min(to));
        }
        let earlier = firings.len();
        self.go_to(to, firings)?;
        if silent {
            firings.truncate(earlier);
        }
        self.done = to;
        Ok(())
    }

    /// Closes every instant up to the horizon, or all of them.
    pub fn finish(&mut self, horizon: i64, drain: bool, firings: &mut Vec<Firing>) -> Result<()> {
        let Some(evaluator) = &mut self.evaluator else { return Ok(()) };
        until_done(evaluator, firings, |evaluator| evaluator.finish(Timestamp::from_nanos(horizon), drain))
    }

    fn go_to(&mut self, to: Cut, firings: &mut Vec<Firing>) -> Result<()> {
        let now = Timestamp::from_nanos(to.time);
        if let Some(origin) = self.origin.filter(|&origin| self.evaluator.is_none() && origin <= now) {
            let mut evaluator = self.prepared(Evaluator::new(Arc::clone(&self.plan), origin));
            let facts = std::mem::take(&mut self.first_facts);
            self.rows_entered += facts.iter().map(|(_, facts)| facts.len() as u64).sum::<u64>();
            evaluator.enter_undated(&facts)?;
            self.evaluator = Some(evaluator);
        }
        let meeting =
            if self.meetings.front().is_some_and(|next| next.at <= to) { self.meetings.pop_front() } else { None };
        let Some(evaluator) = &mut self.evaluator else {
            self.first_facts.extend(meeting.map(|meeting| (meeting.source, meeting.fact)));
            return Ok(());
        };
        for (source, queue) in self.queues.iter_mut().enumerate() {
            if let Some(rows) = queue.take(to)? {
                self.rows_entered += rows.len() as u64;
                evaluator.push(source, rows);
            }
        }
        until_done(evaluator, firings, |evaluator| evaluator.advance(now))?;
        if let Some(Meeting { source, fact, .. }) = meeting {
            self.rows_entered += 1;
            evaluator.enter_undated(&[(source, fact)])?;
            until_done(evaluator, firings, |evaluator| evaluator.advance(now))?;
        }
        Ok(())
    }

    fn prepared(&self, mut evaluator: Evaluator) -> Evaluator {
        evaluator.report_from(Timestamp::from_nanos(self.quiet.time).max(Timestamp::MIN));
        if let Some(bytes) = self.max_memory {
            evaluator.set_memory_limit(bytes);
        }
        evaluator
    }
}

fn until_done(
    evaluator: &mut Evaluator,
    firings: &mut Vec<Firing>,
    work: impl Fn(&mut Evaluator) -> Result<Progress, whilst_query::RunError>,
) -> Result<()> {
    loop {
        let progress = work(evaluator)?;
        firings.append(&mut evaluator.take_firings());
        if progress == Progress::Done {
            return Ok(());
        }
    }
}
