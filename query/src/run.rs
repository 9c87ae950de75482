//! A replay or a query: an evaluator that is fed from stored batches.

use std::fmt;
use std::sync::Arc;

use whilst_storage::model::{Batch, Timestamp};

use crate::operators::{Progress, RunError};
use crate::plan::{Bounds, Plan};
use crate::runtime::Evaluator;

pub struct Run<F> {
    plan: Arc<Plan>,
    bounds: Bounds,
    evaluator: Evaluator,
    /// By source, until it is used up: the feed, and the entry time of the last row that it gave.
    feeds: Vec<Option<(F, i64)>>,
    /// The sources whose undated facts change later on, each with the feed that follows its first.
    changes: Vec<(usize, F)>,
    state: State,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    New,
    Reading,
    /// It paused on the way to the rows that have been read.
    Behind,
    Over,
}

impl<F, E> Run<F>
where
    F: Iterator<Item = Result<Batch, E>>,
    E: From<RunError>,
{
    /// One feed for each source, sorted by (entry time, sequence number); undated facts by sequence number.
    pub fn new(plan: Arc<Plan>, bounds: Bounds, feeds: Vec<F>) -> Self {
        let mut evaluator = Evaluator::new(Arc::clone(&plan), bounds.origin);
        evaluator.set_horizon(bounds.horizon, bounds.drain);
        bounds.from.filter(|_| plan.query.is_none()).into_iter().for_each(|from| evaluator.report_from(from));
        let feeds = feeds.into_iter().map(|feed| Some((feed, i64::MIN))).collect();
        Run { plan, bounds, evaluator, feeds, changes: Vec::new(), state: State::New }
    }

    /// Undated facts that take effect after the origin. Each has that time as its start, and they are sorted by it.
    pub fn add_changes(&mut self, source: usize, changes: F) {
        self.changes.push((source, changes));
    }

    pub fn evaluator(&mut self) -> &mut Evaluator {
        &mut self.evaluator
    }

    /// Does a bounded piece of work. False once the run is over. Take the firings from the evaluator in between.
    pub fn step(&mut self) -> Result<bool, E> {
        let last = if self.plan.query.is_some() { i64::MAX } else { self.bounds.last_replayed() };
        match self.state {
            State::New if last >= self.bounds.origin.as_nanos() => self.enter_undated()?,
            State::New | State::Over => return Ok(false),
            State::Reading => self.read()?,
            State::Behind => {}
        }
        // A feed's next batch may have more rows at the time of its last.
        let whole_before = self.feeds.iter().flatten().map(|(_, time)| *time).min().filter(|&time| time <= last);
        let progress = match whole_before {
            Some(time) => self.evaluator.advance(Timestamp::from_nanos(time.saturating_sub(1)))?,
            None => self.evaluator.finish_at(last)?,
        };
        self.state = match (progress, whole_before) {
            (Progress::Paused, _) => State::Behind,
            (Progress::Done, Some(_)) => State::Reading,
            (Progress::Done, None) => State::Over,
        };
        Ok(self.state != State::Over)
    }

    fn enter_undated(&mut self) -> Result<(), E> {
        let mut facts = Vec::new();
        for (source, feed) in self.feeds.iter_mut().enumerate() {
            for batch in
                feed.take_if(|_| self.plan.sources()[source].def.is_undated()).into_iter().flat_map(|(feed, _)| feed)
            {
                facts.push((source, batch?));
            }
        }
        self.changes.drain(..).for_each(|(source, changes)| self.feeds[source] = Some((changes, i64::MIN)));
        Ok(self.evaluator.enter_undated(&facts)?)
    }

    /// Takes a batch from the feed that holds the others back.
    fn read(&mut self) -> Result<(), E> {
        let feeds = self.feeds.iter_mut().enumerate().filter_map(|(source, feed)| Some((source, feed.as_mut()?)));
        let Some((source, (feed, time))) = feeds.min_by_key(|(_, (_, time))| *time) else { return Ok(()) };
        match feed.next().transpose()? {
            Some(batch) if batch.is_empty() => {}
            Some(batch) => {
                *time = batch.entry(self.plan.sources()[source].def.arrives).get(batch.len() - 1);
                self.evaluator.push(source, batch);
            }
            None => self.feeds[source] = None,
        }
        Ok(())
    }
}

impl<F> fmt::Debug for Run<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("state", &self.state).finish_non_exhaustive()
    }
}
