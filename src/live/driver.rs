//! Moving the evaluator from position to position.

use std::ops::Range;
use std::sync::Arc;

use whilst_query::{Evaluator, Firing, Plan, Position, Progress};
use whilst_storage::model::{self, Batch, Timestamp};

use super::queue::{Backlog, Queue, bytes_of};
use crate::Result;

pub(crate) struct Driver {
    plan: Arc<Plan>,
    queues: Vec<Queue>,
    /// The undated facts that enter together at the origin.
    first_facts: Vec<(usize, Batch)>,
    first_facts_bytes: usize,
    origin: Option<Position>,
    silences: Vec<Range<i64>>,
    /// There is none until the origin is reached.
    evaluator: Option<Evaluator>,
    /// The one to use from then on, if not one that knows nothing.
    resumed: Option<Evaluator>,
    max_memory: Option<usize>,
    done: Position,
    /// The end of a step that has stopped short of it. The evaluator has been given its rows.
    paused: Option<Position>,
    /// What fires up to here is not reported.
    quiet: Position,
    rows_entered: u64,
}

impl Driver {
    pub fn new(plan: Arc<Plan>, quiet: Position, max_memory: Option<usize>) -> Self {
        Driver {
            queues: plan.sources().iter().map(|source| Queue::new(Arc::clone(&source.def))).collect(),
            plan,
            first_facts: Vec::new(),
            first_facts_bytes: 0,
            origin: None,
            silences: Vec::new(),
            evaluator: None,
            resumed: None,
            max_memory,
            done: Position::START,
            paused: None,
            quiet,
            rows_entered: 0,
        }
    }

    /// Its rule groups pass over the rows that they know already.
    pub fn resume(&mut self, evaluator: Option<Evaluator>) {
        self.resumed = evaluator;
    }

    /// The place of the first dated row. Nothing happens before it.
    pub fn set_origin(&mut self, origin: Option<Position>) {
        self.origin = origin;
    }

    /// The stretches of time that the log covers so far. See [`settled`](super::settled).
    pub fn set_stretches(&mut self, stretches: &[(i64, i64)]) {
        if !model::silences(stretches).eq(self.silences.iter().cloned()) {
            self.silences = model::silences(stretches).collect();
            self.evaluator.iter_mut().for_each(|evaluator| evaluator.set_silences(&self.silences));
        }
    }

    pub fn add_backlog(&mut self, source: usize, backlog: Backlog) {
        self.queues[source].add_backlog(backlog);
    }

    /// Adds rows, in order of their sequence numbers. All lie after the position that has been reached.
    pub fn add_rows(&mut self, source: usize, rows: Batch) {
        self.queues[source].add(rows);
    }

    pub fn add_first_facts(&mut self, source: usize, facts: Batch) {
        self.first_facts_bytes += bytes_of(&facts);
        self.first_facts.push((source, facts));
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    pub fn evaluator(&mut self) -> Option<&mut Evaluator> {
        self.evaluator.as_mut()
    }

    /// Takes the rule groups that another driver runs, in place of its own. Both have got to the same position.
    pub fn graft(&mut self, other: Driver) {
        if let Some((own, other)) = self.evaluator.as_mut().zip(other.evaluator) {
            own.graft(other);
        }
    }

    pub fn done(&self) -> Position {
        self.done
    }

    pub fn has_reached(&self, position: Position) -> bool {
        self.done >= position
    }

    /// Whether the last step stopped short. Until another has ended, the evaluator's state is not fit for a checkpoint.
    pub fn is_paused(&self) -> bool {
        self.paused.is_some()
    }

    pub fn rows_entered(&self) -> u64 {
        self.rows_entered
    }

    pub fn pending(&mut self) -> Vec<Firing> {
        let mut pending = self.evaluator().map(Evaluator::pending).unwrap_or_default();
        // A row pattern's match that waits for a row has no deadline. It would be given now, if no more rows came.
        let now = Timestamp::from_nanos(self.done.time);
        pending.iter_mut().for_each(|firing| firing.at = firing.at.max(now));
        pending.retain(|firing| firing.at.as_nanos() >= self.quiet.first_instant());
        pending
    }

    /// Those that are pending, and those that wait for a `duration`.
    pub fn awaited(&mut self) -> Vec<Firing> {
        let mut awaited = self.pending();
        awaited.extend(self.evaluator().into_iter().flat_map(Evaluator::timed));
        awaited
    }

    pub fn open_episodes(&mut self) -> Vec<Firing> {
        self.evaluator().map(|evaluator| evaluator.open_episodes()).unwrap_or_default()
    }

    pub fn count_pending(&mut self) -> u64 {
        // No deadline is earlier than the clock, so only a run that has yet to report need look at them.
        if self.done.time < self.quiet.first_instant() {
            return self.pending().len() as u64;
        }
        self.evaluator().map_or(0, Evaluator::count_pending)
    }

    /// About how much memory the rows take that have not entered.
    pub fn waiting_bytes(&self) -> usize {
        self.first_facts_bytes + self.queues.iter().map(Queue::bytes).sum::<usize>()
    }

    pub fn run_to(&mut self, until: Position, firings: &mut Vec<Firing>) -> Result<()> {
        while !self.has_reached(until) {
            self.step(until, firings)?;
        }
        Ok(())
    }

    /// Goes about one batch of rows towards a position, or less far if much fires. The position never goes back from call to call.
    pub fn step(&mut self, until: Position, firings: &mut Vec<Firing>) -> Result<()> {
        if self.has_reached(until) {
            return Ok(());
        }
        let silent = self.done < self.quiet;
        let leg = match self.paused.take() {
            Some(leg) => leg,
            None => self.next_leg(if silent { until.min(self.quiet) } else { until })?,
        };
        let earlier = firings.len();
        let reached = self.go(leg, firings);
        if silent {
            firings.truncate(earlier);
        }
        reached.map(|position| self.done = position)
    }

    /// Closes every instant up to the horizon, which has been reached. A drain lets all that waits enter, and goes on.
    pub fn finish(&mut self, horizon: i64, drain: bool, firings: &mut Vec<Firing>) -> Result<()> {
        if drain {
            self.hand_over(Position { time: i64::MAX, seq: u64::MAX })?;
        }
        let Some(evaluator) = &mut self.evaluator else { return Ok(()) };
        until_done(evaluator, firings, |evaluator| evaluator.finish(Timestamp::from_nanos(horizon), drain))
    }

    /// Gives the position up to which it has handed the rows over.
    fn next_leg(&mut self, mut to: Position) -> Result<Position> {
        for queue in &mut self.queues {
            to = queue.reach(self.done)?.map_or(to, |reach| reach.min(to));
        }
        self.hand_over(to).map(|()| to)
    }

    /// Gives the position that it gets to.
    fn go(&mut self, to: Position, firings: &mut Vec<Firing>) -> Result<Position> {
        let now = Timestamp::from_nanos(to.time);
        let Some(evaluator) = &mut self.evaluator else { return Ok(to) };
        // No position lies between the first facts and the row at the origin, so what they fired must not cause a pause.
        firings.append(&mut evaluator.take_firings());
        let progress = evaluator.advance(now);
        firings.append(&mut evaluator.take_firings());
        let short = match (progress?, evaluator.place()) {
            (Progress::Paused, (at, Some(0))) => Some(Position::before(at.as_nanos())),
            (Progress::Paused, (at, Some(next))) => Some(Position { time: at.as_nanos(), seq: next - 1 }),
            (Progress::Paused, (at, None)) if at < now => Some(Position::after_rows_of(at.as_nanos())),
            _ => None,
        };
        self.paused = short.map(|_| to);
        Ok(short.unwrap_or(to))
    }

    /// Pushes the rows up to a position, once that is past the origin.
    fn hand_over(&mut self, to: Position) -> Result<()> {
        if let Some(origin) = self.origin.filter(|&origin| self.evaluator.is_none() && origin <= to) {
            let origin = Timestamp::from_nanos(origin.time);
            let evaluator = self.resumed.take().unwrap_or_else(|| Evaluator::new(Arc::clone(&self.plan), origin));
            let mut evaluator = self.prepared(evaluator);
            let facts = std::mem::take(&mut self.first_facts);
            self.first_facts_bytes = 0;
            self.rows_entered += facts.iter().map(|(_, facts)| facts.len() as u64).sum::<u64>();
            evaluator.enter_undated(&facts)?;
            self.evaluator = Some(evaluator);
        }
        let Some(evaluator) = &mut self.evaluator else { return Ok(()) };
        for (source, queue) in self.queues.iter_mut().enumerate() {
            let Some(rows) = queue.take(to)? else { continue };
            self.rows_entered += rows.len() as u64;
            evaluator.push(source, rows);
        }
        Ok(())
    }

    fn prepared(&self, mut evaluator: Evaluator) -> Evaluator {
        evaluator.report_from(Timestamp::from_nanos(self.quiet.first_instant()).max(Timestamp::MIN));
        evaluator.set_silences(&self.silences);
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
