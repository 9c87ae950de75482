//! A monitor at work: one step reads some of the log, runs the rules, and commits.

use whilst_query::{Firing, Source};
use whilst_storage::model::Timestamp;
use whilst_storage::{List, Log, Retention, Txn};

use super::clock::{Clock, Timing};
use super::edition::{Planned, meeting_entry};
use super::inbox::{Inbox, Stretch};
use super::late;
use super::matches::{Names, StoredMatches};
use super::notices::Notices;
use super::recall::catch_up;
use super::recovery::{Recovery, Saved};
use super::state::{Checkpoint, State};
use crate::feed::empty_stream_warnings;
use crate::live::Driver;
use crate::{Error, ErrorKind, Match, Result};

/// A step ends at the first chance after it has dealt with this many rows, or found this many matches or bytes of them.
const STEP_ROWS: u64 = 1 << 19;
const STEP_MATCHES: usize = 1 << 14;
const STEP_BYTES: usize = 16 << 20;
const SECOND: i64 = 1_000_000_000;
/// How stale the stored clock and counts may get while nothing happens that must be stored.
const REFRESH: i64 = 10 * SECOND;
/// Counting pending matches and state takes as long as they are large. Up to this cost it is done at every step.
const CHEAP_CENSUS: u64 = 1 << 14;
/// Rows and matches between checkpoints of a small state. This bounds the time that recovery takes.
const CHECKPOINT_WORK: u64 = 1 << 17;
const CHECKPOINT_PERIOD: i64 = 3600 * SECOND;
const RETENTION_WORK: u64 = 1 << 18;

#[derive(Default)]
pub(super) struct Step {
    pub matches: Vec<Match>,
    pub worked: bool,
    pub caught_up: bool,
    /// The rows that entered, and the matches that are new.
    pub read: u64,
    pub found: u64,
    pub notices: Notices,
    /// The bytes of its matches, and how many make it full.
    bytes: usize,
    budget: usize,
}

impl Step {
    fn is_full(&self) -> bool {
        self.bytes >= self.budget || self.matches.len() >= STEP_MATCHES
    }

    /// What fires up to the next chance to stop usually fits too, which saves reading it back.
    fn overflows(&self) -> bool {
        self.bytes >= 2 * self.budget || self.matches.len() >= 2 * STEP_MATCHES
    }

    fn hold(&mut self, found: Match) {
        self.bytes += found.firing.bytes();
        self.matches.push(found);
    }
}

/// The work done since a chore was last done, and the machine time of then.
#[derive(Debug, Clone, Copy)]
struct Chore {
    work: u64,
    done_at: i64,
}

impl Chore {
    /// Whether it is due. If so, it counts as done.
    fn take_if_due(&mut self, work: u64, period: i64, now: i64) -> bool {
        let due = self.work > 0 && (self.work >= work || now.abs_diff(self.done_at) >= period.unsigned_abs());
        if due {
            *self = Chore { work: 0, done_at: now };
        }
        due
    }
}

/// What the next commit adds to the monitor's lists.
#[derive(Default)]
pub(super) struct Unsaved {
    matches: Vec<(i64, Vec<u8>)>,
    late: Vec<(i64, Vec<u8>)>,
    journal: Vec<(i64, Vec<u8>)>,
    checkpoint: Option<Vec<u8>>,
    /// The machine time that last moved the clock. Until that is stored, an event could still be stamped before it.
    machine: Option<i64>,
}

pub(super) struct Worker {
    log: Log,
    name: String,
    planned: Planned,
    names: Names,
    timing: Timing,
    pub driver: Driver,
    pub state: State,
    /// As it is in the store, and the machine time at which it was put there.
    saved: Option<(State, i64)>,
    unsaved: Unsaved,
    pub last_match: u64,
    inbox: Option<Inbox>,
    /// A machine time at which the log held no more than the inbox does.
    looked_at: Option<i64>,
    census: Chore,
    checkpoint: Chore,
    /// Whether one has fallen due while the driver was paused.
    owes_checkpoint: bool,
    /// By rule group: where one with a lookback was restored from a checkpoint, since the log may lack the rows before that.
    restored_at: Vec<Option<i64>>,
    retention: Chore,
}

impl Worker {
    /// The driver has got to where the state says.
    pub fn new(
        log: &Log,
        name: &str,
        planned: Planned,
        timing: Timing,
        driver: Driver,
        state: State,
        restored_at: Vec<Option<i64>>,
    ) -> Result<Worker> {
        let chore = Chore { work: 0, done_at: log.now().as_nanos() };
        Ok(Worker {
            log: log.clone(),
            name: name.to_owned(),
            names: Names::new(name, state.edition, &planned.edition),
            last_match: log.snapshot()?.list(name, List::Matches).last,
            saved: None,
            unsaved: Unsaved::default(),
            inbox: None,
            looked_at: None,
            census: chore,
            checkpoint: Chore { work: driver.rows_entered(), ..chore },
            owes_checkpoint: false,
            restored_at,
            retention: chore,
            planned,
            timing,
            driver,
            state,
        })
    }

    /// Stores how it starts, with what changed rules have to tell, if `check` passes while no other writer can interfere.
    pub fn begin(&mut self, new_edition: bool, untold: Vec<Firing>, check: impl FnOnce() -> Result<()>) -> Result<()> {
        self.number(untold, false, &mut self.new_step());
        if new_edition {
            self.unsaved.journal.push(self.planned.edition.entry(self.state.marks.now));
        }
        if self.state.checkpoints.is_empty() {
            self.take_checkpoint()?;
        }
        self.count();
        self.log.clone().write(|txn| check().and_then(|()| self.write(txn)))?;
        self.note_saved();
        Ok(())
    }

    pub fn warnings(&self) -> Vec<String> {
        let streams = self.log.snapshot().map(|snapshot| snapshot.streams()).unwrap_or_default();
        [self.planned.warnings.clone(), empty_stream_warnings(&self.planned.plan, &streams)].concat()
    }

    /// Asks the rules what is pending. In the middle of a burst they have run ahead of what is stored, so others stand in.
    pub fn ask_pending<T>(&mut self, ask: impl FnOnce(&mut Driver) -> T) -> T {
        let as_stored = || -> Result<Driver> {
            let (snapshot, monitor, state) = (&self.log.snapshot()?, &*self.name, &self.state);
            let saved = Saved::read(snapshot, monitor, state, || Some(&self.planned))?;
            catch_up(Recovery { snapshot, monitor, state, plan: &self.planned.plan }, &saved, |_| true)
        };
        match self.driver.is_paused().then(as_stored) {
            Some(Ok(mut driver)) => ask(&mut driver),
            _ => ask(&mut self.driver),
        }
    }

    /// A step that gives matches which are stored already.
    pub fn stored_after(&mut self, id: u64) -> Result<Step> {
        let mut stored = StoredMatches::after(self.log.snapshot()?, &self.name, id)?;
        let mut step = Step { worked: true, ..self.new_step() };
        while !step.is_full()
            && let Some(found) = stored.next()
        {
            step.hold(found?);
        }
        Ok(step)
    }

    /// Its matches take only a part of the memory limit.
    fn new_step(&self) -> Step {
        let budget = self.state.settings.max_memory.map_or(STEP_BYTES, |limit| STEP_BYTES.min(1 + limit / 8));
        Step { budget, ..Step::default() }
    }

    /// The machine may move the clock if the time is given since which it has been watching. `None` means that the
    /// worker is out of date and has stored nothing: a new one must take over.
    pub fn step(&mut self, watching_since: Option<i64>) -> Result<Option<Step>> {
        let now = self.log.now().as_nanos();
        if self.retention.take_if_due(RETENTION_WORK, REFRESH, now) {
            self.apply_retention()?;
        }
        if self.inbox.is_none() && !self.look(watching_since.map(|_| now))? {
            return Ok(None);
        }
        let (mut step, position, entered) = (self.new_step(), self.state.position(), self.driver.rows_entered());
        let mut firings = Vec::new();
        while !step.is_full() && step.read + (self.state.seq - position.seq) < STEP_ROWS {
            if !self.driver.has_reached(self.state.target()) {
                self.driver.step(self.state.target(), &mut firings)?;
                self.number(firings.drain(..), false, &mut step);
                (self.state.done, step.read) = (self.driver.done(), self.driver.rows_entered() - entered);
                if self.driver.has_reached(self.state.target()) {
                    self.check_memory()?;
                }
                if self.owes_checkpoint && !self.driver.is_paused() {
                    step.worked = true;
                    break;
                }
            } else if let Some(inbox) = &mut self.inbox {
                // Each rule may fire for each late row.
                let most_late = (STEP_MATCHES / self.planned.edition.rules.len().max(1)).max(1);
                match inbox.read(&self.timing, &mut self.state, most_late, &mut step.notices)? {
                    // The machine clock has been set back, and the stored clock is still safe.
                    Some(stretch) if stretch.late_stamp && self.unsaved.machine.is_some() => return Ok(None),
                    Some(stretch) => self.take_in(stretch, &mut step)?,
                    None => self.inbox = None,
                }
            } else if let Some((machine, since)) = self.looked_at.take().zip(watching_since) {
                self.follow_machine(machine, since);
                continue;
            } else {
                step.caught_up = true;
                break;
            }
            step.worked = true;
        }
        let work = self.state.seq - position.seq + step.read + step.found;
        let urgent = work > 0 || self.state.position() != position;
        self.note_work(work + u64::from(step.worked), now)?;
        Ok((!self.must_save(urgent, now) || self.save()?).then_some(step))
    }

    pub fn stop(mut self, acknowledged: u64, checkpoint: bool) -> Result<()> {
        self.state.delivered = self.state.delivered.max(acknowledged);
        // Writing a large state takes longer than feeding it a few rows again.
        if checkpoint && self.checkpoint.work > self.checkpoint_bytes() / 1024 {
            self.take_checkpoint()?;
        }
        if self.census.work > 0 {
            self.count();
        }
        if self.must_save(true, 0) && !self.save()? {
            State::acknowledge(&self.log, &self.name, self.state.delivered)?;
        }
        Ok(())
    }

    /// Opens the inbox if the log has grown. False if the store's types have outgrown the plan.
    fn look(&mut self, machine: Option<i64>) -> Result<bool> {
        self.looked_at = machine.filter(|_| self.timing.is_moved_by_machine());
        if self.looked_at.is_some() && self.timing.reads_stamps {
            // Waits out a writer that has taken an earlier stamp, but has not yet committed.
            self.log.write(|_| Ok::<_, whilst_storage::Error>(()))?;
        }
        let snapshot = self.log.snapshot()?;
        if snapshot.end() != self.state.position() {
            if self.planned.is_stale(&snapshot) {
                return Ok(false);
            }
            self.timing.look_at(&snapshot)?;
            self.inbox = Some(Inbox::open(&snapshot, Some(&self.planned), &self.timing, &mut self.state)?);
        }
        Ok(true)
    }

    fn follow_machine(&mut self, machine: i64, watching_since: i64) {
        let before = self.state.marks.now;
        self.state.marks.follow_machine(&self.timing, machine, watching_since);
        self.driver.set_stretches(&self.state.marks.stretches);
        if self.state.marks.now > before && self.timing.reads_stamps {
            self.unsaved.machine = self.unsaved.machine.max(Some(machine));
        }
    }

    fn take_in(&mut self, stretch: Stretch, step: &mut Step) -> Result<()> {
        for (source, rows) in stretch.late_runs {
            let mut filter = late::Filter::new(&self.planned.filters, source, rows, self.state.settings.max_memory);
            while let Some(firings) = filter.next_firings()? {
                self.number(firings, true, step);
            }
        }
        for event in &stretch.late {
            self.unsaved.late.push(event.encode());
            step.notices.late(1, event);
        }
        self.unsaved.journal.extend(stretch.meetings.into_iter().map(meeting_entry));
        self.driver.set_origin(self.state.marks.origin);
        self.driver.set_stretches(&self.state.marks.stretches);
        stretch.first_facts.into_iter().for_each(|(source, facts)| self.driver.add_first_facts(source, facts));
        stretch.rows.into_iter().for_each(|(source, rows)| self.driver.add_rows(source, rows));
        Ok(())
    }

    /// The evaluator holds its state to the limit. This adds the rows that the clock has not reached.
    fn check_memory(&self) -> Result<()> {
        let Some(limit) = self.state.settings.max_memory else { return Ok(()) };
        let (waiting, state) = (self.driver.waiting_bytes(), self.state.state_bytes as usize);
        if waiting == 0 || waiting + state <= limit {
            return Ok(());
        }
        let cause = match self.state.marks.slowest() {
            Some((stream, false)) => format!("the stream {stream} holds the clock, and has had no event"),
            Some((stream, true)) => format!("the clock follows the stream {stream}, less the lateness"),
            None => format!("the clock is `{}`", self.timing.clock),
        };
        let message = format!(
            "{waiting} bytes of events wait for the clock and the rules' state takes {state}, \
             over the memory limit of {limit}; {cause}"
        );
        Err(Error::new(ErrorKind::InvalidRule, message))
    }

    /// One event or instant can make more matches than a step holds. The rest are read back by the steps that follow.
    fn number(&mut self, firings: impl IntoIterator<Item = Firing>, late: bool, step: &mut Step) {
        for firing in firings.into_iter().filter(|firing| self.state.known.has(firing)) {
            self.last_match += 1;
            let found = Match { monitor: Some(self.names.monitor.clone()), id: Some(self.last_match), late, firing };
            let rule = self.names.place(found.rule());
            self.unsaved.matches.push(self.names.encode(&found, rule));
            if let Some(count) = self.state.rules.as_mut().and_then(|counts| counts.matches.get_mut(rule)) {
                *count += 1;
            }
            step.found += 1;
            if !step.overflows() {
                step.hold(found);
            }
        }
    }

    /// Does the chores whose cost is small beside the work since they were last done.
    fn note_work(&mut self, work: u64, now: i64) -> Result<()> {
        [&mut self.census, &mut self.checkpoint, &mut self.retention].into_iter().for_each(|chore| chore.work += work);
        let cost_of_census = (self.state.pending * 256 + self.state.state_bytes / 8).saturating_sub(CHEAP_CENSUS);
        if self.census.take_if_due(cost_of_census, REFRESH, now) {
            self.count();
        }
        let cost_of_checkpoint = CHECKPOINT_WORK.max(self.checkpoint_bytes() / 8);
        if self.checkpoint.take_if_due(cost_of_checkpoint, CHECKPOINT_PERIOD, now) || self.owes_checkpoint {
            self.take_checkpoint()?;
        }
        Ok(())
    }

    fn count(&mut self) {
        self.state.pending = self.driver.count_pending();
        let mut bytes = vec![0; self.planned.edition.rules.len()];
        for (rule, own) in self.driver.evaluator().map(|it| it.bytes_by_rule()).unwrap_or_default() {
            bytes.get_mut(self.names.place(&rule)).into_iter().for_each(|bytes| *bytes = own as u64);
        }
        self.state.state_bytes = bytes.iter().sum();
        self.state.rules.get_or_insert_default().state_bytes = bytes;
    }

    fn checkpoint_bytes(&self) -> u64 {
        self.state.checkpoints.last().map_or(0, |last| last.bytes)
    }

    fn take_checkpoint(&mut self) -> Result<()> {
        let (groups, state) = (self.planned.plan.groups(), &self.state);
        let is_wanted = |group: usize| match (groups[group].lookback(), self.restored_at[group]) {
            (None, _) => true,
            (lookback, restored_at) => restored_at.is_some_and(|at| state.look_back(state.done.time, lookback) <= at),
        };
        let is_needed = (0..groups.len()).any(is_wanted);
        self.owes_checkpoint = is_needed && self.driver.is_paused();
        if let Some(evaluator) = self.driver.evaluator().filter(|_| is_needed && !self.owes_checkpoint) {
            self.unsaved.checkpoint = Some(evaluator.checkpoint(is_wanted)?.to_bytes());
            self.checkpoint.work = 0;
        }
        if !is_needed {
            self.state.checkpoints.clear();
            self.restored_at.fill(None);
        }
        Ok(())
    }

    fn apply_retention(&self) -> Result<()> {
        let snapshot = self.log.snapshot()?;
        if snapshot.types().iter().any(|def| snapshot.retention(&def.name) != Retention::Forever) {
            self.log.apply_retention()?;
        }
        Ok(())
    }

    /// A clock that moves while nothing happens is stored only now and then, so that an idle monitor spares the disk.
    fn must_save(&self, urgent: bool, now: i64) -> bool {
        let Some((saved, saved_at)) = &self.saved else { return true };
        let due = urgent || now.abs_diff(*saved_at) >= REFRESH.unsigned_abs();
        self.unsaved.checkpoint.is_some() || saved.delivered != self.state.delivered || (due && *saved != self.state)
    }

    /// False if the machine clock has been set back behind the monitor's, which then must not be stored.
    fn save(&mut self) -> Result<bool> {
        let saved = self.log.clone().write(|txn| match self.unsaved.machine {
            Some(machine) if txn.stamp().as_nanos() < machine => Ok(false),
            _ => self.write(txn).map(|()| true),
        })?;
        self.note_saved();
        Ok(saved)
    }

    fn note_saved(&mut self) {
        self.saved = Some((self.state.clone(), self.log.now().as_nanos()));
    }

    fn write(&mut self, txn: &mut Txn<'_>) -> Result<()> {
        let Unsaved { matches, late, journal, checkpoint, .. } = std::mem::take(&mut self.unsaved);
        for (list, entries) in [(List::Matches, matches), (List::Late, late), (List::Journal, journal)] {
            txn.push_entries(&self.name, list, &entries)?;
        }
        let checkpoints = &mut self.state.checkpoints;
        if checkpoint.is_some() {
            checkpoints.drain(..checkpoints.len().saturating_sub(1));
        }
        txn.trim_entries(&self.name, List::Checkpoints, checkpoints.first().map_or(u64::MAX, |older| older.id))?;
        if let Some(bytes) = checkpoint {
            let id = txn.push_entries(&self.name, List::Checkpoints, &[(0, &bytes)])?;
            checkpoints.push(Checkpoint { id, at: self.state.done, bytes: bytes.len() as u64 });
        }
        let record =
            whilst_storage::Monitor { state: self.state.encode(), keeps_after: self.state.seq, needs: self.needs() };
        Ok(txn.put_monitor(&self.name, record)?)
    }

    /// What retention must keep. Of a heartbeat type, that is only what has not been read.
    fn needs(&self) -> Vec<(String, Timestamp)> {
        let plan = &self.planned.plan;
        let mut from = vec![i64::MAX; plan.sources().len()];
        for (group, restored_at) in plan.groups().iter().zip(&self.restored_at) {
            let own = self.state.needs_from(group, group.lookback().is_none() || restored_at.is_some());
            group.sources().for_each(|source| from[source] = own.min(from[source]));
        }
        let need =
            |(source, from): (&Source, i64)| (source.def.name.clone(), Timestamp::from_nanos(from).max(Timestamp::MIN));
        let mut needs: Vec<_> = plan.sources().iter().zip(from).map(need).collect();
        if let Clock::Heartbeat(type_name) = &self.timing.clock {
            needs.push((type_name.clone(), Timestamp::MAX));
        }
        needs.sort();
        needs.dedup_by(|later, earlier| later.0 == earlier.0);
        needs
    }
}
