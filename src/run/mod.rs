//! Replays and queries: a run of the evaluator over one snapshot of the log.

mod job;
mod matches;
mod parallel;
mod producer;
mod slice;
mod split;
mod turnover;

use std::fmt;
use std::ops::RangeBounds;
use std::sync::{Arc, LazyLock};
use std::thread;

use job::{Job, Part};
pub use matches::Matches;
use matches::{Prepared, Progress, Stop};
use parallel::Parallel;
use producer::{MonitorsPast, Producer};
use slice::Pinned;
pub use slice::Slice;
use split::Aim;
use whilst_query::program::Program;
use whilst_query::{Bounds, Detail, PlanOptions};
use whilst_storage::Snapshot;
use whilst_storage::model;

use crate::error::choices;
use crate::feed::{Feed, empty_stream_warnings};
use crate::gaps::{Gaps, Known};
use crate::params::Params;
use crate::rules::Source;
use crate::time::Period;
use crate::{Error, Journal, Result, Rules, Store, Summary, Timestamp, Value};

impl Store {
    /// Runs the rules over the stored events as time passed, giving their firings in order.
    pub fn replay(&self, rules: &Rules) -> Run {
        Run::new(self, rules, None)
    }

    /// Gives every match of a query, or of a rule's conditions, over the stored events. There is no flow of time.
    pub fn query(&self, rules: &Rules, name: &str) -> Run {
        Run::new(self, rules, Some(name))
    }
}

/// A replay or a query that has not started. See [`Store::replay`] and [`Store::query`].
///
/// It sees the log as it is when it starts, and keeps no writer waiting.
///
/// ```
/// use serde_json::json;
/// use whilst::{Rules, Store, Timestamp};
///
/// let rules = Rules::compile(
///     "declare Order @role(event) @timestamp(ts)  ts : long  amount : double  end
///      query Above( double $least )  Order( $amount : amount >= $least )  end",
/// )?;
/// let store = Store::temporary()?;
/// store.declare(&rules)?;
/// store.append("Order", (1..=9).map(|n| json!({"ts": n * 1000, "amount": n * 100})))?;
///
/// let above = || store.query(&rules, "Above").param("least", 500.0);
/// assert_eq!(above().count()?.matched, 5);
/// let first = above().range(Timestamp::from_millis(8000)..).run()?.next().unwrap()?;
/// assert_eq!(first.get("amount"), Some(800.0.into()));
/// # Ok::<(), whilst::Error>(())
/// ```
#[must_use = "nothing runs until `run` or `count`"]
pub struct Run {
    store: Store,
    rules: Rules,
    query: Option<String>,
    period: Period,
    drain: bool,
    accept_gap: bool,
    params: Params,
    limit: u64,
    max_memory: Option<usize>,
    progress: Option<Progress>,
    stop: Option<Stop>,
    seen_by: Option<String>,
    threads: Option<usize>,
    slice: Option<Slice>,
    snapshot: Option<Snapshot>,
    with_warm_up: bool,
    read_through: Option<u64>,
}

impl Run {
    pub(crate) fn new(store: &Store, rules: &Rules, query: Option<&str>) -> Self {
        Run {
            store: store.clone(),
            rules: rules.clone(),
            query: query.map(str::to_owned),
            period: Period::default(),
            drain: false,
            accept_gap: false,
            params: Params::default(),
            limit: u64::MAX,
            max_memory: None,
            progress: None,
            stop: None,
            seen_by: None,
            threads: None,
            slice: None,
            snapshot: None,
            with_warm_up: false,
            read_through: None,
        }
    }

    /// For one of several runs that must see the same log.
    pub(crate) fn over(self, snapshot: &Snapshot, period: Period, params: &Params) -> Self {
        Run { snapshot: Some(snapshot.clone()), period, params: params.clone(), threads: Some(1), ..self }
    }

    /// Also gives what fired before the start of the monitor that it follows.
    pub(crate) fn with_warm_up(self) -> Self {
        Run { with_warm_up: true, ..self }
    }

    /// Leaves out the rows after this one, of those that the monitor which it follows has read.
    pub(crate) fn read_through(self, seq: Option<u64>) -> Self {
        Run { read_through: seq, ..self }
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

    /// Goes on although retention has removed rows without which a rule could find false matches at any later time,
    /// as one with an unbounded `not` or a running total could. By default that is a
    /// [`Conflict`](crate::ErrorKind::Conflict).
    ///
    /// A rule that looks back only so far needs no leave. It reports from where it is exact, and the summary says so.
    pub fn accept_gap(self, accept: bool) -> Self {
        Run { accept_gap: accept, ..self }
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

    /// Uses up to this many threads, and with 1 none but the caller's. The default is one for each core, or 1 for a
    /// [slice](Run::slice) and under a [memory limit](Run::max_memory).
    ///
    /// The matches and their order are the same. A run stays on one thread if it is short or its lookback is unbounded (see [`Rules::explain`]), and so does
    /// a query with a window, a fact or an unbounded condition. A length window that takes every event of a steady stream
    /// counts as bounded. The memory limit holds for each thread.
    pub fn threads(self, threads: usize) -> Self {
        Run { threads: Some(threads.max(1)), ..self }
    }

    /// Cuts the run into at most `count` slices of time, with about as many events in each, for other processes to
    /// [run](Run::slice). Their matches, one slice after another, are those of this run as the store is now, whatever
    /// is appended or declared later. [`Summary::join`] gives the counts and warnings.
    ///
    /// Each slice reads the lookback before it again. A run that [`threads`](Run::threads) could not share out is one
    /// slice, which [says why](Slice::unsplit_because).
    ///
    /// # Errors
    /// As [`run`](Run::run), and [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a count of 0 or a run [as
    /// seen by](Run::as_seen_by) a monitor.
    pub fn slices(&self, count: usize) -> Result<Vec<Slice>> {
        self.split(Aim::Parts(count))
    }

    /// As [`slices`](Run::slices), with as many as suit this number of workers: a few for each, or fewer where the run
    /// is short or its lookback is long.
    ///
    /// # Errors
    /// As [`slices`](Run::slices).
    pub fn slices_for(&self, workers: usize) -> Result<Vec<Slice>> {
        self.split(Aim::Workers(workers))
    }

    /// Runs only this slice. The rules, query, range, `drain` and parameters must be those of the run that was cut.
    ///
    /// The store may be open only for reading, or be a later [backup](Store::backup). The run fails with
    /// [`ErrorKind::Conflict`](crate::ErrorKind::Conflict) on any other store, and if retention has since removed rows
    /// that the slice needs.
    pub fn slice(self, slice: &Slice) -> Self {
        Run { slice: Some(slice.clone()), ..self }
    }

    /// Called after each piece of work with the number of rows read, and about how many there are to read in all.
    pub fn on_progress(self, report: impl FnMut(u64, u64) + Send + 'static) -> Self {
        Run { progress: Some(Box::new(report)), ..self }
    }

    /// Called after each piece of work. Once it gives true the run ends early, as it does at its limit.
    pub fn stop_when(self, stop: impl FnMut() -> bool + Send + 'static) -> Self {
        Run { stop: Some(Box::new(stop)), ..self }
    }

    /// Replays the rows that a monitor has read, from its start to its clock. The rules need not be the monitor's own.
    pub fn as_seen_by(self, monitor: &str) -> Self {
        Run { seen_by: Some(monitor.to_owned()), ..self }
    }

    /// Starts the run. The work is done as the matches are taken.
    ///
    /// # Errors
    /// [`InvalidRule`](crate::ErrorKind::InvalidRule) if the rules disagree with the stored types,
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a wrong name, parameter or range, and
    /// [`Conflict`](crate::ErrorKind::Conflict) if a rule reaches into removed time without limit. An item is
    /// [`InvalidRule`](crate::ErrorKind::InvalidRule) if the rules run away or pass the memory limit.
    pub fn run(self) -> Result<Matches> {
        self.start(Detail::Bindings)
    }

    /// Runs to the end without building the matches, which reads fewer columns.
    ///
    /// # Errors
    /// As [`run`](Run::run) and its items.
    pub fn count(self) -> Result<Summary> {
        self.start(Detail::Count)?.count_all()
    }

    fn start(self, detail: Detail) -> Result<Matches> {
        let snapshot = self.snapshot()?;
        let mut prepared = match &self.seen_by {
            Some(monitor) if self.slice.is_none() => {
                let rules = self.rules.against(&snapshot.types())?;
                let journal = Journal::open(&self.store, snapshot.clone(), monitor)?.read_through(self.read_through);
                self.over_journal(&if self.with_warm_up { journal.without_start() } else { journal }, &rules)?
            }
            _ => self.over_log(&snapshot, detail)?,
        };
        let streams = snapshot.streams();
        prepared.warnings.extend(empty_stream_warnings(&prepared.plan, &streams));
        Ok(Matches::new(prepared, streams, self.store, self.limit, self.progress, self.stop))
    }

    fn snapshot(&self) -> Result<Snapshot> {
        self.period.checked()?;
        match &self.slice {
            None => Ok(self.snapshot.clone().map_or_else(|| self.store.log.snapshot(), Ok)?),
            Some(slice) if slice.run.request == self.digest() => slice.snapshot(&self.store),
            Some(_) => Err(Error::argument(
                "the slice is of another run: its rules, query, range, `drain` or parameters are not these",
            )),
        }
    }

    /// Of all that decides the matches, but for the store.
    fn digest(&self) -> u64 {
        let Source { text, bare_conditions, skip_actions, focus, .. } = self.rules.source();
        let range = [self.period.from, self.period.to].map(|end| end.map(model::Timestamp::as_nanos));
        let text = (text, self.rules.source().starts());
        let request = (text, bare_conditions, skip_actions, &self.query, range, self.drain, self.params.to_stored());
        let request =
            if focus.is_empty() { serde_json::to_vec(&request) } else { serde_json::to_vec(&(request, focus)) };
        slice::digest(&request.unwrap_or_default())
    }

    fn job(&self, snapshot: Snapshot, detail: Detail) -> Result<Job> {
        if self.seen_by.is_some() {
            return Err(Error::argument("a replay that follows a monitor's clock has no slices"));
        }
        let rules = self.rules.against(&snapshot.types())?;
        let program = rules.program();
        let query = self.query.as_deref().map(|name| find_rule(program, name)).transpose()?;
        let bounds = self.bounds(&snapshot)?;
        let options = PlanOptions {
            parameters: self.params.resolve(program, query)?,
            longest_stored: program.types.iter().map(|view| Some(snapshot.longest(&view.def.name))).collect(),
            detail,
            is_never_saved: true,
        };
        Job::new(snapshot, rules, query, bounds, options, self.max_memory)
    }

    /// The part of a job that this run covers, its feeds, what it can know, and what there is to warn of so far.
    fn open(&self, job: &Job) -> Result<(Part, Vec<Feed>, Known, Vec<String>)> {
        if let Some(Slice { run, part }) = &self.slice {
            return Ok((*part, job.later_feeds(*part)?, run.known.clone(), run.warnings.clone()));
        }
        let feeds = job.feeds(Part::default())?;
        let gaps = job.plan.sources().iter().zip(&feeds).filter_map(|(source, feed)| Some((source, feed.gap()?)));
        let (known, of_gaps) = self.gaps(&job.rules, job.query, &job.options).judge(gaps)?;
        Ok((Part::default(), feeds, known, [self.params.warnings(job.rules.program()), of_gaps].concat()))
    }

    fn gaps<'a>(&self, rules: &'a Rules, query: Option<usize>, options: &'a PlanOptions) -> Gaps<'a> {
        Gaps { rules, query, options, period: self.period, accept: self.accept_gap }
    }

    fn split(&self, aim: Aim) -> Result<Vec<Slice>> {
        if let Aim::Parts(0) | Aim::Workers(0) = aim {
            return Err(Error::argument("a run needs at least one slice, and one worker"));
        }
        let job = self.job(self.snapshot()?, Detail::Bindings)?;
        let (whole, feeds, known, warnings) = self.open(&job)?;
        let run = match &self.slice {
            Some(slice) => Arc::clone(&slice.run),
            None => Arc::new(Pinned {
                snapshot: job.snapshot.pin()?,
                horizon: job.bounds.horizon.as_nanos(),
                request: self.digest(),
                warnings,
                known,
                unsplit_because: split::obstacle(&job),
            }),
        };
        let parts = split::parts(&job, whole, &feeds, aim)?;
        Ok(parts.into_iter().map(|part| Slice { run: Arc::clone(&run), part }).collect())
    }

    fn over_log(&self, snapshot: &Snapshot, detail: Detail) -> Result<Prepared> {
        let job = self.job(snapshot.clone(), detail)?;
        let (whole, feeds, known, warnings) = self.open(&job)?;
        if detail == Detail::Count && !known.is_all() {
            // A firing must be seen to be left out.
            return self.over_log(snapshot, Detail::Bindings);
        }
        let (rows, threads) = (feeds.iter().map(Feed::rows).sum(), self.most_threads());
        let producer: Box<dyn Producer> = match split::parts(&job, whole, &feeds, Aim::Threads(threads))?[..] {
            [whole] => Box::new(job.start(whole, feeds)?),
            ref parts => Box::new(Parallel::start(&job, parts, threads)?),
        };
        Ok(Prepared { producer, plan: job.plan, rows, known, warnings })
    }

    /// A limit on memory holds for each thread, and a slice has others running beside it.
    fn most_threads(&self) -> usize {
        static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
        self.threads.unwrap_or_else(|| if self.max_memory.is_some() || self.slice.is_some() { 1 } else { *CORES })
    }

    fn over_journal(&self, journal: &Journal, rules: &Rules) -> Result<Prepared> {
        if self.query.is_some() || self.drain {
            return Err(Error::argument("only a replay that is not drained can follow a monitor's clock"));
        }
        let (recalled, until) = journal.replay(rules, self.params.clone(), self.period, self.max_memory)?;
        let plan = Arc::clone(recalled.driver.plan());
        let gaps = recalled.gaps.iter().map(|&(source, end)| (&plan.sources()[source], end));
        let (known, warnings) = self.gaps(rules, None, &PlanOptions::default()).judge(gaps)?;
        let producer = Box::new(MonitorsPast { driver: recalled.driver, until, before: self.period.to });
        Ok(Prepared { producer, plan, rows: recalled.rows, known, warnings })
    }

    fn bounds(&self, snapshot: &Snapshot) -> Result<Bounds> {
        let epoch = model::Timestamp::from_nanos(0);
        let (origin, horizon) = match (snapshot.origin(), &self.slice) {
            (Some(origin), Some(slice)) => (origin, model::Timestamp::from_nanos(slice.run.horizon)),
            // There is no horizon while the only dated rows are facts far ahead of the machine.
            (Some(origin), None) => {
                (origin, snapshot.horizon()?.unwrap_or(model::Timestamp::from_nanos(origin.as_nanos() - 1)))
            }
            (None, _) => (epoch, epoch),
        };
        Ok(Bounds { origin, horizon, from: self.period.from, to: self.period.to, drain: self.drain })
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("rules", &self.rules).field("query", &self.query).finish_non_exhaustive()
    }
}

pub(crate) fn find_rule(program: &Program, name: &str) -> Result<usize> {
    let names = || program.rules.iter().map(|rule| &*rule.name);
    let unknown = || Error::argument(format!("there is no query or rule `{name}`; {}", choices(names())));
    names().position(|known| known == name).ok_or_else(unknown)
}
