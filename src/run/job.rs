//! A replay or a query over the log, whole or one slice of time at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use whilst_query::{Bounds, Need, Plan, PlanOptions};
use whilst_storage::Snapshot;
use whilst_storage::model::{Batch, Timestamp};

use super::engine::{Engine, Outcome, Piece};
use crate::feed::Feed;
use crate::{Result, Rules};

#[derive(Clone)]
pub(super) struct Job {
    pub snapshot: Snapshot,
    pub plan: Arc<Plan>,
    pub bounds: Bounds,
    rules: Rules,
    query: Option<usize>,
    options: PlanOptions,
    max_memory: Option<usize>,
}

/// The instants `from..to` of a job. An end that is `None` is the job's own.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Slice {
    pub from: Option<i64>,
    pub to: Option<i64>,
}

impl Job {
    pub fn new(
        snapshot: Snapshot,
        rules: Rules,
        query: Option<usize>,
        bounds: Bounds,
        options: PlanOptions,
        max_memory: Option<usize>,
    ) -> Result<Job> {
        let plan = plan(&rules, query, &bounds, &options)?;
        Ok(Job { snapshot, plan, bounds, rules, query, options, max_memory })
    }

    /// The rows that a slice needs: those of the job, from the lookback before it.
    pub fn feeds(&self, slice: Slice) -> Result<Vec<Feed>> {
        let since = slice.from.zip(self.plan.lookback()).map(|(from, lookback)| from.saturating_sub(lookback));
        let open = |(index, source): (usize, &whilst_query::Source)| {
            let Need { entry, end_from } = self.plan.need(index, &self.bounds);
            let (mut first, mut last) = entry.into_inner();
            first =
                since.filter(|_| source.def.is_event()).map_or(first, |since| first.max(Timestamp::from_nanos(since)));
            last = slice.to.map_or(last, |to| last.min(Timestamp::from_nanos(to - 1)));
            Feed::open(&self.snapshot, source, &Need { entry: first..=last, end_from }, 0..=u64::MAX)
        };
        self.plan.sources().iter().enumerate().map(open).collect()
    }

    /// A slice runs as if the log ended where it does, and reports from where it begins.
    pub fn start(&self, slice: Slice, feeds: Vec<Feed>) -> Result<Running> {
        let (mut bounds, mut planned) = (self.bounds, Arc::clone(&self.plan));
        if let Some(to) = slice.to {
            bounds = Bounds { horizon: Timestamp::from_nanos(to - 1), drain: false, ..bounds };
            if self.query.is_some() {
                planned = plan(&self.rules, self.query, &bounds, &self.options)?;
            }
        }
        let read = Arc::new(AtomicU64::new(0));
        let counted = |(feed, source): (Feed, &whilst_query::Source)| -> Rows {
            let (def, read) = (Arc::clone(&source.def), Arc::clone(&read));
            Box::new(feed.inspect(move |batch| {
                let Ok(batch) = batch else { return };
                let is_earlier = |entry| slice.from.is_some_and(|from| def.is_undated() || entry < from);
                let own = batch.len() - batch.entry(def.arrives).partition_point(is_earlier);
                read.fetch_add(own as u64, Ordering::Relaxed);
            }))
        };
        let feeds = feeds.into_iter().zip(self.plan.sources()).map(counted).collect();
        let mut run = whilst_query::Run::new(planned, bounds, feeds);
        slice.from.into_iter().for_each(|from| run.evaluator().report_from(Timestamp::from_nanos(from)));
        self.max_memory.into_iter().for_each(|bytes| run.evaluator().set_memory_limit(bytes));
        Ok(Running { run, read, is_last: slice.to.is_none() })
    }
}

fn plan(rules: &Rules, query: Option<usize>, bounds: &Bounds, options: &PlanOptions) -> Result<Arc<Plan>> {
    let plan = match query {
        Some(rule) => Plan::query(rules.program(), rule, bounds, options),
        None => Plan::stream(rules.program(), options),
    };
    plan.map(Arc::new).map_err(|found| rules.refuse(&found))
}

type Rows = Box<dyn Iterator<Item = Result<Batch>> + Send>;

pub(super) struct Running {
    run: whilst_query::Run<Rows>,
    /// The rows taken since the last step, but for those that only warm a slice up.
    read: Arc<AtomicU64>,
    is_last: bool,
}

impl Engine for Running {
    fn step(&mut self, piece: &mut Piece) -> Result<bool> {
        let earlier = self.run.evaluator().fired();
        let more = self.run.step();
        piece.firings.append(&mut self.run.evaluator().take_firings());
        piece.found += self.run.evaluator().fired() - earlier;
        piece.read += self.read.swap(0, Ordering::Relaxed);
        more
    }

    fn outcome(&mut self, finished: bool) -> Outcome {
        let evaluator = self.run.evaluator();
        let pending = if finished && self.is_last { evaluator.pending() } else { Vec::new() };
        Outcome { pending, ..Outcome::of(evaluator) }
    }
}
