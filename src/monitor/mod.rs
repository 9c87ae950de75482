//! Monitors: rules that run on events as they are appended, and survive a crash.
//!
//! A monitor reads the log in order of arrival ([`inbox`]), which moves its [`clock`] and tells which events are
//! [`late`]. The others wait until the clock reaches them. A step ([`worker`]) commits its matches together with a
//! small record of how far it has got ([`state`]), so each match is stored once.
//!
//! The rules' state is not in that record. After a restart, a change of rules or any failure, [`recovery`] says where each
//! rule group gets it from, a checkpoint or the log, and [`recall`] feeds it the rows that it lacks. [`resume`] does both.

mod builder;
mod clock;
mod counts;
mod edit;
mod edition;
mod history;
mod inbox;
mod journal;
mod late;
mod matches;
mod notices;
mod recall;
mod recovery;
mod resume;
mod settings;
mod state;
#[cfg(test)]
mod tests;
mod worker;

use std::fmt;
use std::time::{Duration, Instant};

pub use builder::{MonitorBuilder, Start};
pub use clock::Clock;
pub use counts::RuleStatus;
pub use edit::{EditOutcome, RuleEdit};
pub use journal::Journal;
pub use late::LateEvent;
use notices::Notices;
pub(crate) use state::State;
use whilst_storage::Claim;
use worker::{Step, Worker};

use crate::live::Driver;
use crate::params::Params;
use crate::{Error, Match, Result, Rules, Summary, Timestamp};

/// How often a waiting monitor looks at the machine clock, and for what other processes append.
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// Rules that run on a store's events as they are appended. See [`Store::monitor`](crate::Store::monitor).
///
/// It works only inside [`poll`](Monitor::poll) and [`catch_up`](Monitor::catch_up), on the caller's thread. Each match
/// is stored exactly once, and is given again after a restart until it has been [acknowledged](Monitor::ack). After an
/// error the next call starts again from what is stored.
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
    /// The machine time at which it was opened.
    opened: i64,
    /// The last match given to the caller, and the last that the caller has acknowledged.
    given: u64,
    acknowledged: u64,
    clock: Option<Timestamp>,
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
    /// It fails with [`Busy`](crate::ErrorKind::Busy) if the monitor is open elsewhere, and with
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
            given: worker.state.delivered,
            acknowledged: worker.state.delivered,
            clock: worker.state.marks.clock(),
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
    /// It fails if the rules run away or the memory limit is passed, and if the store cannot be read or written.
    pub fn poll(&mut self, timeout: Duration) -> Result<Vec<Match>> {
        let began = Instant::now();
        loop {
            let seen = self.request.store.commits.count();
            let step = self.step(true)?;
            let left = timeout.saturating_sub(began.elapsed());
            if !step.matches.is_empty() || left.is_zero() {
                return Ok(step.matches);
            }
            if step.caught_up {
                self.request.store.commits.wait_beyond(seen, left.min(LOOK_EVERY));
            }
        }
    }

    /// One step of [`poll`](Monitor::poll) that never waits, and in which the machine does not move the clock. Use it
    /// while your own input has a backlog. It gives `None` when there is nothing to do.
    pub fn catch_up(&mut self) -> Result<Option<Vec<Match>>> {
        let step = self.step(false)?;
        Ok(step.worked.then_some(step.matches))
    }

    /// Says that this match and all before it have been delivered, so that they are not given again after a restart.
    /// That is stored by the next step, or when the monitor is closed or dropped.
    pub fn ack(&mut self, found: &Match) -> Result<()> {
        let id = found.id().filter(|&id| id <= self.given && found.monitor.as_deref() == Some(&self.request.name));
        let id =
            id.ok_or_else(|| Error::argument(format!("the monitor `{}` gave no such match", self.request.name)))?;
        self.acknowledged = self.acknowledged.max(id);
        Ok(())
    }

    /// Changes the rules as opening the monitor anew would, but without letting go of it. Gives what became of each rule.
    ///
    /// If it fails, the old rules go on. Parameters and options keep their values, and no gap is accepted.
    pub fn reload(&mut self, rules: &Rules) -> Result<Vec<RuleEdit>> {
        self.reload_with(rules, |options| options)
    }

    /// [`reload`](Monitor::reload) with other options, such as a [`param`](MonitorBuilder::param) or
    /// [`accept_gap`](MonitorBuilder::accept_gap).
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
        self.worker.iter_mut().flat_map(|worker| worker.ask_pending(Driver::pending)).map(Match::new).collect()
    }

    /// Takes what an operator should hear of: late events, events dated far ahead, a change of rules and the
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

    fn step(&mut self, by_machine: bool) -> Result<Step> {
        loop {
            let mut worker = self.worker.take().map_or_else(|| self.request.load(&mut self.notices), Ok)?;
            worker.state.delivered = worker.state.delivered.max(self.acknowledged);
            let step = if self.given < worker.last_match {
                Some(worker.stored_after(self.given)?)
            } else {
                worker.step(by_machine.then_some(self.opened))?
            };
            let Some(mut step) = step else { continue };
            self.given = step.matches.last().and_then(Match::id).unwrap_or(self.given);
            self.clock = worker.state.marks.clock();
            self.summary.read += step.read;
            self.summary.matched += step.found;
            self.summary.late += step.notices.late_events();
            self.notices.absorb(std::mem::take(&mut step.notices));
            self.worker = Some(worker);
            return Ok(step);
        }
    }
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
