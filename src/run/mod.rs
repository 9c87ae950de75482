//! Replays and queries: a run of the evaluator over one snapshot of the log.

mod engine;
mod job;
mod matches;
mod parallel;

use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use engine::{Engine, MonitorsPast};
use job::{Job, Slice};
pub use matches::{Matches, Summary};
use parallel::Parallel;
use whilst_query::program::Program;
use whilst_query::{Bounds, Detail, Plan, PlanOptions};
use whilst_storage::Snapshot;
use whilst_storage::model;

use crate::error::choices;
use crate::feed::{Feed, empty_stream_warnings};
use crate::params::Params;
use crate::time::Period;
use crate::{Error, Journal, Result, Rules, Store, Timestamp, Value};

type Progress = Box<dyn FnMut(u64, u64) + Send>;

/// A replay or a query that has not started. See [`Store::replay`] and [`Store::query`].
///
/// It sees the log as it is when it starts, and keeps no writer waiting.
#[must_use = "nothing runs until `run` or `count`"]
pub struct Run {
    store: Store,
    rules: Rules,
    query: Option<String>,
    period: Period,
    drain: bool,
    params: Params,
    limit: u64,
    max_memory: Option<usize>,
    progress: Option<Progress>,
    seen_by: Option<String>,
    threads: usize,
    slices: Option<u64>,
}

impl Run {
    pub(crate) fn new(store: &Store, rules: &Rules, query: Option<&str>) -> Self {
        Run {
            store: store.clone(),
            rules: rules.clone(),
            query: query.map(str::to_owned),
            period: Period::default(),
            drain: false,
            params: Params::default(),
            limit: u64::MAX,
            max_memory: None,
            progress: None,
            seen_by: None,
            threads: 1,
            slices: None,
        }
    }

    /// A replay gives exactly those firings of a full replay whose `at` is in the range, and reads no more history than
    /// they need. A query keeps the events whose interval meets the range.
    pub fn range(self, range: impl RangeBounds<Timestamp>) -> Self {
        Run { period: Period::of(range), ..self }
    }

    /// Takes the log as complete: the clock runs on past the last event, so no match is left pending.
    pub fn drain(self, drain: bool) -> Self {
        Run { drain, ..self }
    }

    /// Gives a value to a parameter of the query, or to a global.
    ///
    /// Text is parsed if the parameter is of another type; a list is written `a,b,c` or as JSON.
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.params.set(name, value.into());
        self
    }

    /// Stops after this many matches.
    pub fn limit(self, matches: u64) -> Self {
        Run { limit: matches, ..self }
    }

    /// Stops the run with an error that names the rule if the rules' state outgrows this.
    pub fn max_memory(self, bytes: usize) -> Self {
        Run { max_memory: Some(bytes), ..self }
    }

    /// Uses up to this many threads, where the default is none but the caller's. The matches and their order are the
    /// same. A run stays on one thread if it is short or its lookback is unbounded (see [`Rules::explain`]), and so does
    /// a query with a window, a fact or an unbounded condition. The memory limit holds for each thread.
    pub fn threads(self, threads: usize) -> Self {
        Run { threads: threads.max(1), ..self }
    }

    /// Not part of the API: the tests cut even a short run into slices.
    #[doc(hidden)]
    pub fn with_internal_slices(self, slices: u64) -> Self {
        Run { slices: Some(slices), ..self }
    }

    /// Called after each piece of work with the number of rows read, and about how many there are to read in all.
    pub fn on_progress(self, report: impl FnMut(u64, u64) + Send + 'static) -> Self {
        Run { progress: Some(Box::new(report)), ..self }
    }

    /// Replays the log as a monitor saw it: from its start to its clock, without the events that came too late for it,
    /// and with each undated fact where it met it. The rules need not be the monitor's own.
    pub fn as_seen_by(self, monitor: &str) -> Self {
        Run { seen_by: Some(monitor.to_owned()), ..self }
    }

    /// Starts the run. The work is done as the matches are taken.
    pub fn run(self) -> Result<Matches> {
        self.start(Detail::Bindings)
    }

    /// Runs to the end without building the matches, which reads fewer columns.
    pub fn count(self) -> Result<Summary> {
        self.start(Detail::Count)?.count_all()
    }

    fn start(self, detail: Detail) -> Result<Matches> {
        let snapshot = self.store.log.snapshot()?;
        let rules = self.rules.against(&snapshot.types())?;
        self.period.checked()?;
        let mut prepared = match &self.seen_by {
            None => self.over_log(&snapshot, &rules, detail)?,
            Some(monitor) => self.over_journal(&Journal::open(&self.store, snapshot.clone(), monitor)?, &rules)?,
        };
        let streams = snapshot.streams();
        prepared.warnings.extend(empty_stream_warnings(&prepared.plan, &streams));
        Ok(Matches::new(self.store, prepared, streams, self.limit, self.progress))
    }

    fn over_log(&self, snapshot: &Snapshot, rules: &Rules, detail: Detail) -> Result<Prepared> {
        let program = rules.program();
        let query = self.query.as_deref().map(|name| find_rule(program, name)).transpose()?;
        let bounds = self.bounds(snapshot)?;
        let options = PlanOptions {
            parameters: self.params.resolve(program, query)?,
            longest_stored: program.types.iter().map(|view| Some(snapshot.longest(&view.def.name))).collect(),
            detail,
        };
        let job = Job::new(snapshot.clone(), rules.clone(), query, bounds, options, self.max_memory)?;
        let feeds = job.feeds(Slice::default())?;
        let mut warnings = self.params.warnings(program);
        warnings.extend(feeds.iter().filter_map(Feed::gap_warning));
        let rows = feeds.iter().map(Feed::rows).sum();
        let engine: Box<dyn Engine> = match parallel::slices(&job, &feeds, self.threads, self.slices)[..] {
            [whole] => Box::new(job.start(whole, feeds)?),
            ref slices => Box::new(Parallel::start(&job, slices, self.threads)?),
        };
        Ok(Prepared { engine, plan: job.plan, rows, warnings })
    }

    fn over_journal(&self, journal: &Journal, rules: &Rules) -> Result<Prepared> {
        if self.query.is_some() || self.drain {
            return Err(Error::argument("only a replay that is not drained can follow a monitor's clock"));
        }
        let (recalled, until) = journal.replay(rules, self.params.clone(), self.period, self.max_memory)?;
        let plan = Arc::clone(recalled.driver.plan());
        let engine = Box::new(MonitorsPast { driver: recalled.driver, until, before: self.period.to });
        Ok(Prepared { engine, plan, rows: recalled.rows, warnings: recalled.warnings })
    }

    fn bounds(&self, snapshot: &Snapshot) -> Result<Bounds> {
        let epoch = model::Timestamp::from_nanos(0);
        let (origin, horizon) = match snapshot.origin() {
            // There is no horizon while every event is dated far ahead of the machine.
            Some(origin) => {
                (origin, snapshot.horizon()?.unwrap_or(model::Timestamp::from_nanos(origin.as_nanos() - 1)))
            }
            None => (epoch, epoch),
        };
        Ok(Bounds { origin, horizon, from: self.period.from, to: self.period.to, drain: self.drain })
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("rules", &self.rules).field("query", &self.query).finish_non_exhaustive()
    }
}

struct Prepared {
    engine: Box<dyn Engine>,
    plan: Arc<Plan>,
    /// About how many rows there are to read.
    rows: u64,
    warnings: Vec<String>,
}

fn find_rule(program: &Program, name: &str) -> Result<usize> {
    let names = || program.rules.iter().map(|rule| &*rule.name);
    let unknown = || Error::argument(format!("there is no query or rule `{name}`; {}", choices(names())));
    names().position(|known| known == name).ok_or_else(unknown)
}
