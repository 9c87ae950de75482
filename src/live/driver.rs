//! Moving the evaluator from cut to cut.

use std::sync::Arc;

use whilst_query::{Evaluator, Firing, Plan, Progress};
use whilst_storage::model::{Batch, Timestamp};

use super::Cut;
use super::queue::{Backlog, Queue};
use crate::Result;

pub(crate) struct Driver {
    plan: Arc<Plan>,
    queues: Vec<Queue>,
    /// The undated facts that enter together at the origin.
    first_facts: Vec<(usize, Batch)>,
    origin: Option<Cut>,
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

    /// The place of the first dated row. Nothing happens before it.
    pub fn set_origin(&mut self, origin: Option<Cut>) {
        self.origin = origin;
    }

    pub fn set_backlog(&mut self, source: usize, backlog: Backlog) {
        self.queues[source].set_backlog(backlog);
    }

    /// Adds rows, in order of their sequence numbers. All lie after the cut that has been reached.
    pub fn add_rows(&mut self, source: usize, rows: Batch) {
        self.queues[source].add(rows);
    }

    pub fn add_first_facts(&mut self, source: usize, facts: Batch) {
        self.first_facts.push((source, facts));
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
        let mut pending = self.evaluator().map(Evaluator::pending).unwrap_or_default();
        pending.retain(|firing| firing.at.as_nanos() >= self.quiet.first_instant());
        pending
    }

    pub fn state_bytes(&self) -> usize {
        self.evaluator.as_ref().map_or(0, Evaluator::state_bytes)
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
        for queue in &mut self.queues {
            to = queue.reach(self.done)?.map_or(to, |reach| reach.min(to));
        }
        let earlier = firings.len();
        let gone = self.go_to(to, firings);
        if silent {
            firings.truncate(earlier);
        }
        gone.map(|()| self.done = to)
    }

    /// Closes every instant up to the horizon, which has been reached. A drain lets all that waits enter, and goes on.
    pub fn finish(&mut self, horizon: i64, drain: bool, firings: &mut Vec<Firing>) -> Result<()> {
        if drain {
            self.hand_over(Cut { time: i64::MAX, seq: u64::MAX })?;
        }
        let Some(evaluator) = &mut self.evaluator else { return Ok(()) };
        until_done(evaluator, firings, |evaluator| evaluator.finish(Timestamp::from_nanos(horizon), drain))
    }

    fn go_to(&mut self, to: Cut, firings: &mut Vec<Firing>) -> Result<()> {
        let (met, now) = (self.hand_over(to)?, Timestamp::from_nanos(to.time));
        let Some(evaluator) = &mut self.evaluator else { return Ok(()) };
        until_done(evaluator, firings, |evaluator| evaluator.advance(now))?;
        if let Some(fact) = met {
            evaluator.enter_undated(&[fact])?;
            until_done(evaluator, firings, |evaluator| evaluator.advance(now))?;
        }
        Ok(())
    }

    /// Pushes the dated rows up to a cut, once that is past the origin. Gives the undated fact that is met there.
    fn hand_over(&mut self, to: Cut) -> Result<Option<(usize, Batch)>> {
        if let Some(origin) = self.origin.filter(|&origin| self.evaluator.is_none() && origin <= to) {
            let origin = Timestamp::from_nanos(origin.time);
            let mut evaluator = self.prepared(Evaluator::new(Arc::clone(&self.plan), origin));
            let facts = std::mem::take(&mut self.first_facts);
            self.rows_entered += facts.iter().map(|(_, facts)| facts.len() as u64).sum::<u64>();
            evaluator.enter_undated(&facts)?;
            self.evaluator = Some(evaluator);
        }
        let Some(evaluator) = &mut self.evaluator else { return Ok(None) };
        let mut met = None;
        for (source, queue) in self.queues.iter_mut().enumerate() {
            let Some(rows) = queue.take(to)? else { continue };
            self.rows_entered += rows.len() as u64;
            if self.plan.sources()[source].def.is_undated() {
                met = Some((source, Batch { start: rows.end.clone(), ..rows }));
            } else {
                evaluator.push(source, rows);
            }
        }
        Ok(met)
    }

    fn prepared(&self, mut evaluator: Evaluator) -> Evaluator {
        evaluator.report_from(Timestamp::from_nanos(self.quiet.first_instant()).max(Timestamp::MIN));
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
        let progress = work(evaluator);
        firings.append(&mut evaluator.take_firings());
        if progress? == Progress::Done {
            return Ok(());
        }
    }
}
