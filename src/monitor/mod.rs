//! Monitors: rules that run on events as they are appended, and survive a crash.
//!
//! A monitor reads what is new in the log ([`inbox`]). Rows wait until its [`clock`] reaches them. For those that the clock has
//! passed, it runs a [`correction`] first. A step ([`worker`]) commits what it has to tell together with a small record of how
//! far it has got ([`state`]), so each match is stored once.
//!
//! The rules' state is not in that record. After a restart, a change of rules or any failure, [`recovery`] says where each
//! rule group gets it from, a checkpoint or the log, and [`recall`] feeds it the rows that it lacks. [`resume`] does both.

mod builder;
mod change;
mod checkpoints;
mod chore;
mod clock;
mod comparison;
mod correction;
mod counts;
mod edit;
mod edition;
mod expiry;
mod history;
mod inbox;
mod journal;
mod late;
mod lengthening;
mod matches;
mod mending;
mod notices;
mod overdue;
mod pace;
mod reach;
mod recall;
mod recovery;
mod repeat;
mod resume;
mod settings;
mod state;
mod step;
mod stream;
mod succession;
#[cfg(test)]
mod tests;
mod watermark;
mod worker;

use std::fmt;
use std::time::{Duration, Instant};

pub use builder::{MonitorBuilder, Start};
pub use change::{Change, Retraction};
pub use clock::Clock;
pub use counts::RuleStatus;
pub(crate) use counts::as_seconds;
pub use edit::{EditOutcome, RuleEdit};
pub(crate) use expiry::{Expiry, match_policy, policy_name};
pub use journal::Journal;
pub use late::LateEvent;
use notices::Notices;
use pace::Pace;
pub(crate) use state::State;
use step::Step;
pub use watermark::Watermark;
use whilst_storage::{Claim, StreamInfo};
use worker::{Outlook, Worker};

use crate::live::Driver;
use crate::params::Params;
use crate::{Error, ErrorKind, Match, Result, Rules, Summary, Timestamp};

/// How often a waiting monitor looks at the machine clock, and for what other processes append.
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// Rules that run on a store's events as they are appended. See [`Store::monitor`](crate::Store::monitor).
///
/// It works only inside [`poll`](Monitor::poll) and [`catch_up`](Monitor::catch_up), on the caller's thread. Each match
/// is stored exactly once, and is given again after a restart until it has been [acknowledged](Monitor::ack). After an
/// error the next call starts again from what is stored.
///
/// A late event can undo a match. [`poll_changes`](Monitor::poll_changes) gives those retractions too.
///
/// ```
/// use std::time::Duration;
///
/// use serde_json::json;
/// use whilst::{Rules, Store};
///
/// let rules = Rules::compile(
///     "declare Reading @role(event) @timestamp(ts)  ts : Date  celsius : double  end
///      rule Hot when Reading( $celsius : celsius > 90 ) then end",
/// )?;
/// let store = Store::temporary()?;
/// let mut monitor = store.monitor("heat", &rules).open()?;
/// store.append("Reading", [json!({"ts": "2026-01-01T00:00:00Z", "celsius": 95.5})])?;
///
/// let found = monitor.poll(Duration::from_secs(1))?;
/// assert_eq!((found[0].id(), found[0].rule()), (Some(1), "Hot"));
/// monitor.ack(&found[0])?;
/// monitor.close()?;
/// # Ok::<(), whilst::Error>(())
/// ```
pub struct Monitor {
    request: MonitorBuilder,
    /// There is none after a failure, since it may have been ahead of the store.
    worker: Option<Worker>,
    /// The machine time at which it was opened, and the log's streams of then.
    opened: i64,
    log_at_opening: Vec<StreamInfo>,
    /// The last match given to the caller, and the last that the caller has acknowledged.
    given: u64,
    acknowledged: u64,
    kept_after: Option<u64>,
    clock: Option<Timestamp>,
    /// Its open inputs, and when it was last told of them.
    inputs: (Vec<Watermark>, Instant),
    follows: bool,
    pace: Pace,
    notices: Notices,
    summary: Summary,
    _claim: Claim,
}

impl MonitorBuilder {
    /// Declares the rules' types, and creates or resumes the monitor.
    ///
    /// A new monitor takes what the log holds in time order. Rules that are new or changed warm up from the log in
    /// silence, and take over where the old ones stopped. The others keep their state.
    ///
    /// # Errors
    /// [`Busy`](crate::ErrorKind::Busy) if the monitor is open elsewhere,
    /// [`InvalidRule`](crate::ErrorKind::InvalidRule) if the rules disagree with the stored types, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a wrong name, parameter or clock.
    /// [`Conflict`](crate::ErrorKind::Conflict) if it needs events that retention has removed (see
    /// [`accept_gap`](Self::accept_gap)).
    pub fn open(self) -> Result<Monitor> {
        if self.name.is_empty() || self.name.chars().any(char::is_control) {
            return Err(Error::argument(format!("{:?} is no name for a monitor", self.name)));
        }
        let claim = self.store.log.claim(&self.name)?;
        self.check()?;
        self.declare()?;
        Monitor::open(self, claim)
    }

    /// A declaration cannot be taken back, so what can be refused without it comes first.
    fn check(&self) -> Result<()> {
        let snapshot = self.store.log.snapshot()?;
        let rules = self.rules.against(&snapshot.types())?;
        self.params.resolve(rules.program(), None)?;
        self.clock.iter().try_for_each(|clock| clock.check(&rules))?;
        if let Start::At(time) = self.start {
            time.in_range()?;
        }
        self.check_edit(&snapshot, &rules)
    }

    /// A monitor reads no file, so it has no say in how others read theirs.
    fn declare(&self) -> Result<()> {
        self.store.declare_with(&self.rules, |field, stored| field.reading = stored.reading.clone())
    }
}

impl Monitor {
    fn open(request: MonitorBuilder, claim: Claim) -> Result<Monitor> {
        let mut notices = Notices::default();
        let worker = request.load(&mut notices)?;
        Ok(Monitor {
            opened: request.store.log.now().as_nanos(),
            log_at_opening: request.store.log.snapshot()?.streams(),
            given: worker.state.delivered,
            acknowledged: worker.state.delivered,
            kept_after: worker.state.kept_after,
            clock: worker.state.marks.clock(),
            inputs: (Vec::new(), Instant::now()),
            follows: false,
            pace: Pace::default(),
            summary: Summary::default(),
            worker: Some(worker),
            request,
            notices,
            _claim: claim,
        })
    }

    /// Gives the next matches, once they are durable, waiting up to `timeout` for some.
    ///
    /// Stored matches that were never acknowledged come first. When it has caught up with the log, it lets the machine
    /// move the clock ([`Clock::System`] and [`idle`](MonitorBuilder::idle)). Work is done in bounded steps, so with a
    /// long backlog it can return nothing although matches lie ahead.
    ///
    /// One call gives at most some tens of thousands of matches, and fewer if they are large.
    ///
    /// # Errors
    /// [`InvalidRule`](crate::ErrorKind::InvalidRule) if the rules run away or pass the memory limit, and
    /// [`Io`](crate::ErrorKind::Io) or [`Corrupt`](crate::ErrorKind::Corrupt) if the store fails. The next call starts
    /// again from the last commit.
    pub fn poll(&mut self, timeout: Duration) -> Result<Vec<Match>> {
        let began = Instant::now();
        loop {
            let matches = only_matches(self.poll_changes(timeout.saturating_sub(began.elapsed()))?);
            if !matches.is_empty() || began.elapsed() >= timeout {
                return Ok(matches);
            }
        }
    }

    /// As [`poll`](Monitor::poll), with the retractions among the matches.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use serde_json::json;
    /// use whilst::{Change, Rules, Store};
    ///
    /// let rules = Rules::compile(
    ///     "declare Beat @role(event) @timestamp(ts)  ts : long  end
    ///      rule Silence when $last : Beat() not Beat( this after[1ms,5s] $last ) then end",
    /// )?;
    /// # let store = Store::temporary()?;
    /// let mut monitor = store.monitor("pulse", &rules).open()?;
    /// store.append("Beat", [0, 8000].map(|ts| json!({"ts": ts})))?;
    /// assert!(matches!(&monitor.poll_changes(Duration::ZERO)?[..], [Change::Gained(_)]));
    ///
    /// store.append("Beat", [json!({"ts": 4000})])?;
    /// let changes = monitor.poll_changes(Duration::ZERO)?;
    /// assert!(matches!(&changes[..], [Change::Lost(retraction)] if retraction.retracts() == 1));
    /// monitor.ack_change(&changes[0])?;
    /// # Ok::<(), whilst::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`poll`](Monitor::poll).
    pub fn poll_changes(&mut self, timeout: Duration) -> Result<Vec<Change>> {
        let began = Instant::now();
        loop {
            let seen = self.request.store.commits.count();
            let step = self.step(true, timeout.saturating_sub(began.elapsed()))?;
            let left = timeout.saturating_sub(began.elapsed());
            if !step.changes.is_empty() || left.is_zero() {
                return Ok(step.changes);
            }
            if step.caught_up {
                self.request.store.commits.wait_beyond(seen, left.min(LOOK_EVERY));
            }
        }
    }

    /// One step of [`poll`](Monitor::poll) that never waits, and in which the machine does not move the clock. Use it
    /// while your own input has a backlog. It gives `None` when there is nothing to do.
    ///
    /// # Errors
    /// As [`poll`](Monitor::poll).
    pub fn catch_up(&mut self) -> Result<Option<Vec<Match>>> {
        Ok(self.catch_up_changes()?.map(only_matches))
    }

    /// As [`catch_up`](Monitor::catch_up), with the retractions among the matches.
    ///
    /// # Errors
    /// As [`poll`](Monitor::poll).
    pub fn catch_up_changes(&mut self) -> Result<Option<Vec<Change>>> {
        let step = self.step(false, Duration::ZERO)?;
        Ok(step.worked.then_some(step.changes))
    }

    /// Says that this match and all before it have been delivered, so that they are not given again after a restart.
    /// That is stored by the next step, or when the monitor is closed or dropped.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if this monitor has not given the match.
    pub fn ack(&mut self, found: &Match) -> Result<()> {
        self.acknowledge(found, found.id())
    }

    /// As [`ack`](Monitor::ack), for a match or a retraction.
    ///
    /// # Errors
    /// As [`ack`](Monitor::ack).
    pub fn ack_change(&mut self, change: &Change) -> Result<()> {
        self.acknowledge(change.found(), Some(change.id()))
    }

    fn acknowledge(&mut self, found: &Match, id: Option<u64>) -> Result<()> {
        let id = id.filter(|&id| id <= self.given && found.monitor.as_deref() == Some(&self.request.name));
        let id =
            id.ok_or_else(|| Error::argument(format!("the monitor `{}` gave no such match", self.request.name)))?;
        self.acknowledged = self.acknowledged.max(id);
        Ok(())
    }

    /// Has [retention](crate::Store::set_match_retention) keep the matches and retractions after this id, even once they are
    /// acknowledged. Use it for readers of the [`Journal`] that have cursors of their own. The next step stores it, and it holds
    /// until it is set again.
    pub fn keep_after(&mut self, id: Option<u64>) {
        self.kept_after = id;
    }

    /// Says that its sources are live, so that [`idle`](MonitorBuilder::idle) is ten seconds unless it has been set. It may
    /// then put a step off, so that corrections take only a part of its time. This is not stored.
    pub fn follow(&mut self) {
        self.follows = true;
    }

    /// Says how far each of its open inputs has got, once their rows are appended. The event clock waits for the slowest,
    /// unless that has been silent for [`idle`](MonitorBuilder::idle), or ten seconds.
    ///
    /// While any is open, the monitor may put a step off, as when it [follows](Monitor::follow). So call it with none once
    /// they have ended.
    pub fn hold_for(&mut self, inputs: Vec<Watermark>) {
        self.inputs = (inputs, Instant::now());
    }

    /// Changes the rules as opening the monitor anew would, but without letting go of it. Gives what became of each rule.
    ///
    /// Parameters and options keep their values, and no gap is accepted.
    ///
    /// # Errors
    /// [`InvalidRule`](crate::ErrorKind::InvalidRule) if the rules disagree with the stored types or fail as they warm
    /// up, and [`Conflict`](crate::ErrorKind::Conflict) if they need events that retention has removed. The old rules
    /// then go on.
    pub fn reload(&mut self, rules: &Rules) -> Result<Vec<RuleEdit>> {
        self.reload_with(rules, |options| options)
    }

    /// [`reload`](Monitor::reload) with other options, such as a [`param`](MonitorBuilder::param) or
    /// [`accept_gap`](MonitorBuilder::accept_gap).
    ///
    /// # Errors
    /// As [`reload`](Monitor::reload), and [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a wrong parameter
    /// or clock.
    pub fn reload_with(
        &mut self,
        rules: &Rules,
        options: impl FnOnce(MonitorBuilder) -> MonitorBuilder,
    ) -> Result<Vec<RuleEdit>> {
        let MonitorBuilder { store, name, .. } = self.request.clone();
        // The stored parameters stand in, as far as the new rules have them.
        let (rules, params) = (rules.clone(), Params::default());
        let given = options(MonitorBuilder { rules, params, accept_gap: false, ..self.request.clone() });
        let request = MonitorBuilder { store, name, ..given };
        let edits = request.preview()?;
        request.check()?;
        request.declare()?;
        self.stop(true)?;
        let mut notices = Notices::default();
        match request.load(&mut notices) {
            Ok(worker) => (self.request, self.worker) = (request, Some(worker)),
            Err(error) => {
                // If this fails too, the next step tries again and says why.
                self.worker = self.request.load(&mut self.notices).ok();
                return Err(error);
            }
        }
        self.notices.absorb(notices);
        Ok(edits)
    }

    /// Its clock: an event that enters before this is late. There is none until something has moved it.
    pub fn clock(&self) -> Option<Timestamp> {
        self.clock
    }

    /// The matches that wait for a deadline, each with that deadline as its `at`.
    pub fn pending(&mut self) -> Vec<Match> {
        let Some(worker) = &mut self.worker else { return Vec::new() };
        worker.ask_pending(Driver::pending).into_iter().filter(|it| worker.reports(it)).map(Match::new).collect()
    }

    /// The `@once` episodes that have fired and are not over. See [`Journal::open_episodes`].
    pub fn open_episodes(&mut self) -> Vec<Match> {
        let open = self.worker.iter_mut().flat_map(|worker| worker.ask_pending(Driver::open_episodes));
        open.map(Match::new).collect()
    }

    /// Takes what an operator should hear of: events too late to correct or dated far ahead, a change of rules and the
    /// pending matches that it dropped, and gaps in the log.
    pub fn notices(&mut self) -> Vec<String> {
        self.notices.take()
    }

    /// Its counts since it was opened.
    pub fn summary(&mut self) -> Summary {
        let warnings = self.worker.as_ref().map(Worker::warnings).unwrap_or_default();
        let evaluator = self.worker.as_mut().and_then(|worker| worker.driver.evaluator());
        let peak_state_bytes = evaluator.map_or(0, |evaluator| evaluator.peak_state_bytes());
        let pending = self.worker.as_mut().map_or(0, |worker| worker.ask_pending(Driver::count_pending));
        Summary { pending, peak_state_bytes, warnings, ..self.summary.clone() }
    }

    /// Stores the acknowledgements, and a checkpoint if that makes the next start faster. Dropping a monitor stores the
    /// acknowledgements too, but cannot report a failure.
    ///
    /// # Errors
    /// [`Io`](crate::ErrorKind::Io) if the commit fails. The matches since the last stored acknowledgement are then
    /// given again.
    pub fn close(mut self) -> Result<()> {
        self.stop(true)
    }

    fn stop(&mut self, checkpoint: bool) -> Result<()> {
        let MonitorBuilder { store, name, .. } = &self.request;
        match (self.worker.take(), std::mem::take(&mut self.acknowledged)) {
            (Some(worker), acknowledged) => worker.stop(acknowledged, checkpoint),
            (None, 0) => Ok(()),
            (None, acknowledged) => State::acknowledge(&store.log, name, acknowledged),
        }
    }

    /// The caller can wait for so long.
    fn step(&mut self, by_machine: bool, patience: Duration) -> Result<Step> {
        match self.try_step(by_machine, patience) {
            // Every type's rows move the clock, and one may have been dropped as they were read.
            Err(error) if error.kind() == ErrorKind::NotFound => self.try_step(by_machine, patience),
            outcome => outcome,
        }
    }

    fn try_step(&mut self, by_machine: bool, patience: Duration) -> Result<Step> {
        loop {
            let mut worker = self.worker.take().map_or_else(|| self.request.load(&mut self.notices), Ok)?;
            worker.state.delivered = worker.state.delivered.max(self.acknowledged);
            worker.state.kept_after = self.kept_after;
            let (inputs, rest) = (&self.inputs.0, self.pace.rest());
            let step = if self.given < worker.last_match {
                Some(worker.stored_after(self.given)?)
            } else if !rest.is_zero() && !worker.is_busy() && (self.follows || !inputs.is_empty() || rest < patience) {
                Some(Step::resting())
            } else {
                let age = if by_machine { self.inputs.1.elapsed() } else { Duration::ZERO };
                let watching_since = by_machine.then_some(self.opened);
                worker.step(&Outlook {
                    inputs,
                    age,
                    follows: self.follows,
                    log_at_opening: &self.log_at_opening,
                    watching_since,
                })?
            };
            let Some(mut step) = step else { continue };
            self.given = step.changes.last().map_or(self.given, Change::id);
            self.clock = worker.state.marks.clock();
            self.pace.note(&step, worker.is_busy());
            step.count_into(&mut self.summary);
            self.notices.absorb(std::mem::take(&mut step.notices));
            // If that fails, the next step tries again and says why.
            self.worker = if step.is_last { self.request.load(&mut self.notices).ok() } else { Some(worker) };
            return Ok(step);
        }
    }
}

fn only_matches(changes: Vec<Change>) -> Vec<Match> {
    changes.into_iter().filter_map(Change::into_match).collect()
}

impl Drop for Monitor {
    fn drop(&mut self) {
        // The worst that a failure here can do is to have some matches given again.
        let _ = self.stop(false);
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("name", &self.request.name).field("clock", &self.clock).finish_non_exhaustive()
    }
}
