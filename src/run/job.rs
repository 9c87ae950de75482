//! A replay or a query over the log, whole or one stretch of time at a time.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use whilst_query::{Bounds, Need, Plan, PlanOptions, why_unbounded};
use whilst_storage::Snapshot;
use whilst_storage::model::{Batch, Timestamp};

use super::producer::{Outcome, Piece, Producer};
use super::turnover;
use crate::feed::{Dates, Feed};
use crate::live::look_back;
use crate::{Error, ErrorKind, Result, Rules};

#[derive(Clone)]
pub(super) struct Job {
    pub snapshot: Snapshot,
    pub plan: Arc<Plan>,
    pub bounds: Bounds,
    pub rules: Rules,
    pub query: Option<usize>,
    pub options: PlanOptions,
    /// How far before a part its run begins.
    pub lookback: Option<i64>,
    max_memory: Option<usize>,
    silences: Vec<Range<i64>>,
}

/// The instants `from..to` of a job. An end that is `None` is the job's own.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Part {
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
        let silences = if query.is_some() { Vec::new() } else { snapshot.silences(bounds.horizon)? };
        let lookback = match (plan.lookback(), query) {
            (None, None) => turnover::lookback(rules.program(), &options, &snapshot, bounds.horizon)?,
            (lookback, _) => lookback,
        };
        Ok(Job { snapshot, plan, bounds, rules, query, options, lookback, max_memory, silences })
    }

    /// The rows that a part needs: those of the job, from the lookback before it.
    pub fn feeds(&self, part: Part) -> Result<Vec<Feed>> {
        let back = |from: i64| Some(look_back(from, self.lookback?, self.silences.iter().cloned()));
        let since = part.from.and_then(back);
        // A range that begins just after a silence needs what came before that.
        let is_near =
            |from: &Timestamp| back(from.as_nanos()) < self.lookback.map(|it| from.as_nanos().saturating_sub(it));
        let bounds = Bounds { from: self.bounds.from.filter(|from| !is_near(from)), ..self.bounds };
        let open = |(index, source): (usize, &whilst_query::Source)| {
            if let Some(dates) = self.dates(source)? {
                return Feed::first_facts(&self.snapshot, source, &dates, 0..=u64::MAX);
            }
            let Need { entry, end_from } = self.plan.need(index, &bounds);
            let (mut first, mut last) = entry.into_inner();
            first =
                since.filter(|_| source.def.is_event()).map_or(first, |since| first.max(Timestamp::from_nanos(since)));
            last = part.to.map_or(last, |to| last.min(Timestamp::from_nanos(to - 1)));
            Feed::open(&self.snapshot, source, &Need { entry: first..=last, end_from }, 0..=u64::MAX)
        };
        self.plan.sources().iter().enumerate().map(open).collect()
    }

    /// Of a source whose undated facts change as time passes. A query has hindsight, and sees their latest versions.
    fn dates(&self, source: &whilst_query::Source) -> Result<Option<Dates>> {
        let name = &source.def.name;
        let changes = self.query.is_none() && self.snapshot.has_dates(name);
        Ok(changes.then(|| self.snapshot.dates(name)).transpose()?.map(Dates::new))
    }

    /// As [`Job::feeds`], some time after the snapshot was taken. Retention may have run since.
    pub fn later_feeds(&self, part: Part) -> Result<Vec<Feed>> {
        let feeds = self.feeds(part)?;
        for (feed, source) in feeds.iter().zip(self.plan.sources()) {
            let name = &source.def.name;
            if feed.gap().is_some() && !self.snapshot.still_has_all(name, &source.stream)? {
                let message = format!(
                    "since the run was cut into slices, retention has removed {name} rows that it needs: \
                     start it again, or run it on a backup"
                );
                return Err(Error::new(ErrorKind::Conflict, message));
            }
        }
        Ok(feeds)
    }

    pub fn why_unbounded(&self) -> String {
        let found = why_unbounded(self.rules.program(), self.query, &self.options);
        found.map(|(rule, why)| format!("the lookback of {rule:?} has no bound: {why}")).unwrap_or_default()
    }

    /// A part runs as if the log ended where it does, and reports from where it begins.
    pub fn start(&self, part: Part, feeds: Vec<Feed>) -> Result<Running> {
        let (mut bounds, mut planned) = (self.bounds, Arc::clone(&self.plan));
        if let Some(to) = part.to {
            bounds = Bounds { horizon: Timestamp::from_nanos(to - 1), drain: false, ..bounds };
            if self.query.is_some() {
                planned = plan(&self.rules, self.query, &bounds, &self.options)?;
            }
        }
        let read = Arc::new(AtomicU64::new(0));
        let counted = |feed: Feed, source: &whilst_query::Source, is_dated: bool| -> Rows {
            let (arrives, read) = (source.def.arrives, Arc::clone(&read));
            Box::new(feed.inspect(move |batch| {
                let Ok(batch) = batch else { return };
                let is_earlier = |entry| part.from.is_some_and(|from| !is_dated || entry < from);
                let own = batch.len() - batch.entry(arrives).partition_point(is_earlier);
                read.fetch_add(own as u64, Ordering::Relaxed);
            }))
        };
        let sources = self.plan.sources();
        let feeds = feeds.into_iter().zip(sources).map(|(feed, it)| counted(feed, it, !it.def.is_undated()));
        let mut run = whilst_query::Run::new(planned, bounds, feeds.collect());
        for (index, source) in sources.iter().enumerate() {
            if let Some(dates) = self.dates(source)? {
                let seqs = 0..=part.to.map_or(u64::MAX, |to| dates.first_seq(to) - 1);
                let changes = Feed::changed_facts(&self.snapshot, source, &dates, i64::MIN, seqs)?;
                run.add_changes(index, counted(changes, source, true));
            }
        }
        run.evaluator().set_silences(&self.silences);
        part.from.into_iter().for_each(|from| run.evaluator().report_from(Timestamp::from_nanos(from)));
        self.max_memory.into_iter().for_each(|bytes| run.evaluator().set_memory_limit(bytes));
        Ok(Running { run, read, is_last: part.to.is_none() })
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
    /// The rows taken since the last step, but for those that only warm a part up.
    read: Arc<AtomicU64>,
    is_last: bool,
}

impl Producer for Running {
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
