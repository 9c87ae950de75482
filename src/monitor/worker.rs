//! A monitor at work: one step reads what is new in the log, mends what that has changed, runs the rules, and commits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use whilst_query::{Checkpoint, Firing, Position, Source};
use whilst_storage::model::Timestamp;
use whilst_storage::{List, Log, LogPosition, Retention, Txn};

use super::change::Change;
use super::checkpoints::{self, removed_until};
use super::clock::{Clock, Timing};
use super::comparison::Mends;
use super::edition::{Planned, meeting_entry};
use super::inbox;
use super::matches::{Names, StoredChanges};
use super::mending::{Mending, Reading};
use super::recall::catch_up;
use super::recovery::{Recovery, Saved};
use super::state::State;
use super::step::Step;
use super::watermark::{Watermark, hold};
use crate::feed::empty_stream_warnings;
use crate::live::Driver;
use crate::{Error, ErrorKind, Result, found};

/// A step ends at the first chance after so many rows have entered, or so many late events have been listed.
const STEP_ROWS: u64 = 1 << 19;
const STEP_LATE: u64 = 1 << 17;
const SECOND: i64 = 1_000_000_000;
/// How stale the stored clock and counts may get while nothing happens that must be stored.
const REFRESH: i64 = 10 * SECOND;
/// Counting pending matches and state takes as long as they are large. Up to this cost it is done at every step.
const CHEAP_CENSUS: u64 = 1 << 14;
/// Rows and matches between checkpoints of a small state. This bounds the time that recovery takes.
const CHECKPOINT_WORK: u64 = 1 << 17;
const CHECKPOINT_PERIOD: i64 = 3600 * SECOND;
const RETENTION_WORK: u64 = 1 << 18;

/// What a step is told of the world outside the log.
pub(super) struct Outlook<'a> {
    pub inputs: &'a [Watermark],
    /// How much longer they have been silent than they say.
    pub age: Duration,
    pub follows: bool,
    /// The machine may move the clock if the time is given since which it has been watching.
    pub watching_since: Option<i64>,
}

/// How a worker's rules differ from what is stored.
#[derive(Default)]
pub(super) struct Opening {
    pub is_new_edition: bool,
    /// What changed rules have to tell.
    pub untold: Vec<Firing>,
    /// If some rules begin with a state that the log alone does not give: that of the rules which they replace.
    pub takeover: Option<Checkpoint>,
    /// For a monitor of format 1, where it meets the undated facts that it has yet to read.
    pub meeting: Option<Position>,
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
struct Unsaved {
    matches: Vec<(i64, Vec<u8>)>,
    late: Vec<(i64, Vec<u8>)>,
    journal: Vec<(i64, Vec<u8>)>,
    checkpoints: checkpoints::Unsaved,
    /// The machine time that last moved the clock. Until that is stored, an event could still be stamped before it.
    machine: Option<i64>,
}

pub(super) struct Worker {
    log: Log,
    name: String,
    planned: Arc<Planned>,
    names: Arc<Names>,
    timing: Timing,
    pub driver: Driver,
    pub state: State,
    /// As it is in the store, and the machine time at which it was put there.
    saved: Option<(State, i64)>,
    unsaved: Unsaved,
    pub last_match: u64,
    mending: Option<Mending>,
    /// A machine time at which the log held no more than has been read.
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
            names: Arc::new(Names::new(name, state.edition, &planned.edition)),
            last_match: log.snapshot()?.list(name, List::Matches).last,
            saved: None,
            unsaved: Unsaved::default(),
            mending: None,
            looked_at: None,
            census: chore,
            checkpoint: Chore { work: driver.rows_entered(), ..chore },
            owes_checkpoint: false,
            restored_at,
            retention: chore,
            planned: Arc::new(planned),
            timing,
            driver,
            state,
        })
    }

    /// Stores how it starts, if `check` passes while no other writer can interfere.
    pub fn begin(&mut self, opening: Opening, check: impl FnOnce() -> Result<()>) -> Result<()> {
        self.number(opening.untold, &mut self.new_step());
        if opening.is_new_edition {
            self.unsaved.journal.push(self.planned.edition.entry(self.state.marks.now));
        }
        self.unsaved.journal.extend(opening.meeting.map(meeting_entry));
        self.unsaved.checkpoints.has_dropped = true;
        if self.state.checkpoints.is_empty() || opening.takeover.is_some() {
            self.take_checkpoint(opening.takeover)?;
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
            let saved = Saved::read(snapshot, monitor, state, || Some(&*self.planned))?;
            catch_up(Recovery { snapshot, monitor, state, plan: &self.planned.plan }, &saved, |_| true)
        };
        match self.driver.is_paused().then(as_stored) {
            Some(Ok(mut driver)) => ask(&mut driver),
            _ => ask(&mut self.driver),
        }
    }

    /// A step that gives what is stored already.
    pub fn stored_after(&mut self, id: u64) -> Result<Step> {
        let mut stored = StoredChanges::after(self.log.snapshot()?, &self.name, id)?;
        let mut step = self.new_step();
        step.worked = true;
        while !step.is_full()
            && let Some(found) = stored.next()
        {
            step.hold(found?);
        }
        Ok(step)
    }

    fn new_step(&self) -> Step {
        Step::new(&self.state.settings)
    }

    /// Whether it has work in hand that began in an earlier step.
    pub fn is_busy(&self) -> bool {
        self.mending.is_some() || !self.driver.has_reached(self.state.target())
    }

    /// `None` means that the worker is out of date and has stored nothing: a new one must take over.
    pub fn step(&mut self, outlook: &Outlook<'_>) -> Result<Option<Step>> {
        let now = self.log.now().as_nanos();
        if self.mending.is_none() && self.retention.take_if_due(RETENTION_WORK, REFRESH, now) {
            self.apply_retention()?;
        }
        let (mut step, position, entered) = (self.new_step(), self.state.position(), self.driver.rows_entered());
        // The rules of a driver that has paused are ahead of what is stored.
        let was_paused = self.driver.is_paused();
        if self.mending.is_none() && !was_paused && !self.look(outlook, now, &mut step)? {
            return Ok(None);
        }
        let is_mending = self.mending.is_some();
        self.mend(&mut step)?;
        if self.mending.is_none() {
            self.state.marks.follow_streams(&self.timing);
            self.driver.set_stretches(&self.state.marks.stretches);
        }
        let mut firings = Vec::new();
        while self.mending.is_none()
            && !step.is_last
            && !step.is_full()
            && step.read < self.state.settings.portion(STEP_ROWS)
        {
            if !self.driver.has_reached(self.state.target()) {
                self.driver.step(self.state.target(), &mut firings)?;
                self.number(firings.drain(..), &mut step);
                (self.state.done, step.read) = (self.driver.done(), self.driver.rows_entered() - entered);
                step.worked = true;
                if self.driver.has_reached(self.state.target()) {
                    self.check_memory()?;
                }
                if (self.owes_checkpoint || was_paused) && !self.driver.is_paused() {
                    break;
                }
            } else if let Some((machine, since)) = self.looked_at.take().zip(outlook.watching_since) {
                self.follow_machine(machine, since);
            } else {
                step.caught_up = true;
                break;
            }
        }
        let work = self.state.seq - position.seq + step.read + step.found + step.retracted;
        let urgent = work > 0 || self.state.position() != position || is_mending;
        self.note_work(work + u64::from(step.worked), now, step.is_last)?;
        Ok((!self.must_save(urgent, now) || self.save()?).then_some(step))
    }

    pub fn stop(mut self, acknowledged: u64, checkpoint: bool) -> Result<()> {
        self.state.delivered = self.state.delivered.max(acknowledged);
        // Writing a large state takes longer than feeding it a few rows again.
        if checkpoint && self.mending.is_none() && self.checkpoint.work > self.checkpoint_bytes() / 1024 {
            self.take_checkpoint(None)?;
        }
        if self.census.work > 0 {
            self.count();
        }
        if self.must_save(true, 0) && !self.save()? {
            State::acknowledge(&self.log, &self.name, self.state.delivered)?;
        }
        Ok(())
    }

    /// Reads what the log has gained. False if the worker is out of date.
    fn look(&mut self, outlook: &Outlook<'_>, machine: i64, step: &mut Step) -> Result<bool> {
        self.timing.follows = outlook.follows;
        self.looked_at = outlook.watching_since.map(|_| machine).filter(|_| self.timing.is_moved_by_machine());
        if self.looked_at.is_some() && self.timing.reads_stamps {
            // Waits out a writer that has taken an earlier stamp, but has not yet committed.
            self.log.write(|_| Ok::<_, whilst_storage::Error>(()))?;
        }
        let snapshot = &self.log.snapshot()?;
        self.timing.hold = hold(outlook.inputs, outlook.age, &self.planned.plan, &self.timing, snapshot);
        if snapshot.end() == self.state.position() {
            return Ok(true);
        }
        if self.planned.is_stale(snapshot) {
            return Ok(false);
        }
        self.timing.look_at(snapshot)?;
        let Worker { name: monitor, timing, state, driver, restored_at, .. } = self;
        let before = (state.marks.clone(), state.position());
        let late = inbox::take_in(snapshot, monitor, timing, state, driver, &mut step.notices)?;
        // The machine clock has been set back, and the stored clock is still safe.
        let is_stamped = |def: &whilst_storage::model::TypeDef| def.is_event() && def.timestamp.is_none();
        if self.unsaved.machine.is_some() && late.iter().any(|(info, _)| is_stamped(&info.def)) {
            return Ok(false);
        }
        let reading = Reading { snapshot, monitor, rules: (&self.planned, &self.names), timing, restored_at, machine };
        self.mending = Mending::open(&reading, state, before, late)?;
        step.worked = true;
        Ok(true)
    }

    /// Goes on with the correction that is under way, as far as the step has room.
    fn mend(&mut self, step: &mut Step) -> Result<()> {
        let Some(mut mending) = self.mending.take() else { return Ok(()) };
        let (began, mut mends, mut is_over) = (Instant::now(), Mends::default(), false);
        let most_late = self.state.settings.portion(STEP_LATE);
        while !is_over
            && (mending.falls_back || !(step.is_full_with(mends.len(), mends.bytes) || step.late >= most_late))
        {
            if mending.correction.step(&self.log, &self.name, &self.state, &mut self.driver, &mut mends)? {
                continue;
            }
            let events = mending.listing.next_events()?;
            is_over = events.is_none();
            for event in events.into_iter().flatten() {
                self.unsaved.late.push(event.encode());
                (self.state.corrections.listed, step.late) = (event.seq(), step.late + 1);
                match mending.has_corrected(&event) {
                    true => self.state.corrections.corrected += 1,
                    false => step.notices.uncorrected(1, &event),
                }
            }
        }
        let read = (mending.before.1.seq, self.state.seq);
        for (names, id, firing) in mends.lost {
            self.tell(&names, names.lost(self.last_match + 1, id, read, firing), step);
        }
        for (names, replaced, firing) in mends.gained {
            self.tell(&names, names.gained(self.last_match + 1, found::Timing::Gained(replaced), firing), step);
        }
        (step.worked, step.reread) = (true, std::mem::take(&mut mending.correction.reread));
        step.correcting = began.elapsed();
        if !is_over {
            self.mending = Some(mending);
            return Ok(());
        }
        self.unsaved.checkpoints.corrected = mending.correction.checkpoints;
        self.unsaved.checkpoints.has_dropped |= mending.falls_back;
        // Rules that had not begun, or have run ahead of the clock, cannot take the corrected ones in.
        step.is_last = mending.falls_back || self.driver.evaluator().is_none();
        Ok(())
    }

    fn follow_machine(&mut self, machine: i64, watching_since: i64) {
        let before = self.state.marks.now;
        self.state.marks.follow_machine(&self.timing, machine, watching_since);
        self.driver.set_stretches(&self.state.marks.stretches);
        if self.state.marks.now > before && self.timing.reads_stamps {
            self.unsaved.machine = self.unsaved.machine.max(Some(machine));
        }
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

    fn number(&mut self, firings: impl IntoIterator<Item = Firing>, step: &mut Step) {
        let names = Arc::clone(&self.names);
        for firing in firings {
            if self.state.known.has(&firing) {
                self.tell(&names, names.gained(self.last_match + 1, found::Timing::InTime, firing), step);
            }
        }
    }

    /// Adds the line with the next id, which is of the edition with these names.
    fn tell(&mut self, names: &Names, change: Change, step: &mut Step) {
        let name = change.found().rule();
        let rule = names.place(name);
        self.last_match += 1;
        self.unsaved.matches.push(names.encode(&change, rule));
        if let Change::Lost(_) = change {
            (self.state.corrections.retracted, step.retracted) =
                (self.state.corrections.retracted + 1, step.retracted + 1);
        } else {
            let counts = self.state.rules.get_or_insert_default();
            let place = if names.edition == self.state.edition { rule } else { self.names.place(name) };
            *counts.matches.get_mut(place).unwrap_or_else(|| counts.removed.entry(name.to_owned()).or_default()) += 1;
            step.found += 1;
        }
        step.hold(change);
    }

    /// Does the chores whose cost is small beside the work since they were last done.
    fn note_work(&mut self, work: u64, now: i64, is_last: bool) -> Result<()> {
        [&mut self.census, &mut self.checkpoint, &mut self.retention].into_iter().for_each(|chore| chore.work += work);
        if is_last || self.mending.is_some() {
            return Ok(());
        }
        let cost_of_census = (self.state.pending * 256 + self.state.state_bytes / 8).saturating_sub(CHEAP_CENSUS);
        if self.census.take_if_due(cost_of_census, REFRESH, now) {
            self.count();
        }
        let cost_of_checkpoint = self.state.settings.portion(CHECKPOINT_WORK.max(self.checkpoint_bytes() / 8));
        if self.checkpoint.take_if_due(cost_of_checkpoint, CHECKPOINT_PERIOD, now) || self.owes_checkpoint {
            self.take_checkpoint(None)?;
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

    /// At a takeover it also has the state of the rules that were replaced.
    fn take_checkpoint(&mut self, takeover: Option<Checkpoint>) -> Result<()> {
        let (plan, state) = (&self.planned.plan, &self.state);
        let is_wanted = |group: usize| match (plan.groups()[group].lookback(), self.restored_at[group]) {
            (None, _) => true,
            (lookback, restored_at) => restored_at.is_some_and(|at| state.look_back(state.done.time, lookback) <= at),
        };
        let wanted = || (0..plan.groups().len()).filter(|&group| is_wanted(group));
        let is_needed = wanted().next().is_some();
        self.owes_checkpoint = is_needed && self.driver.is_paused();
        if let Some(evaluator) = self.driver.evaluator().filter(|_| is_needed && !self.owes_checkpoint) {
            let (streams, is_takeover) = (self.log.snapshot()?.streams(), takeover.is_some());
            let removed = wanted().map(|group| removed_until(&streams, plan, &plan.groups()[group])).min().flatten();
            let mut checkpoint = takeover.unwrap_or_default();
            checkpoint.update(evaluator.checkpoint(is_wanted)?);
            self.unsaved.checkpoints.new = Some((checkpoint.to_bytes(), is_takeover, removed.unwrap_or(i64::MIN)));
            self.checkpoint.work = 0;
        }
        if !is_needed && self.restored_at.iter().any(Option::is_some) {
            self.state.checkpoints.clear();
            self.unsaved.checkpoints.has_dropped = true;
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
        let has_lines = !(self.unsaved.matches.is_empty() && self.unsaved.checkpoints.is_empty());
        has_lines || saved.delivered != self.state.delivered || (due && *saved != self.state)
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
        let Unsaved { matches, late, journal, checkpoints, .. } = std::mem::take(&mut self.unsaved);
        for (list, entries) in [(List::Matches, matches), (List::Late, late), (List::Journal, journal)] {
            txn.push_entries(&self.name, list, &entries)?;
        }
        checkpoints.write(txn, &self.name, &mut self.state)?;
        let unmended =
            self.mending.as_ref().map(|Mending { before: (marks, LogPosition { seq, advances }), .. }| State {
                marks: marks.clone(),
                seq: *seq,
                advances: *advances,
                ..self.state.clone()
            });
        let state = unmended.as_ref().unwrap_or(&self.state);
        let groups = self.planned.plan.groups();
        let is_saved = |group: usize| groups[group].lookback().is_none() || self.restored_at[group].is_some();
        let mut needs = self.by_type(|group| state.needs_from(&groups[group], is_saved(group)));
        // Of a heartbeat type, it needs only what it has not read.
        if let Clock::Heartbeat(type_name) = &self.timing.clock
            && needs.iter().all(|(name, _)| name != type_name)
        {
            needs.push((type_name.clone(), Timestamp::MAX));
        }
        let wants = self.by_type(|group| state.wants_from(&groups[group]));
        let record = whilst_storage::Monitor { state: state.encode(), keeps_after: state.seq, needs, wants };
        Ok(txn.put_monitor(&self.name, record)?)
    }

    /// Each type that the rules read, with the earliest of its rule groups' times.
    fn by_type(&self, time_of: impl Fn(usize) -> i64) -> Vec<(String, Timestamp)> {
        let plan = &self.planned.plan;
        let mut from = vec![i64::MAX; plan.sources().len()];
        for (index, group) in plan.groups().iter().enumerate() {
            let own = time_of(index);
            group.sources().for_each(|source| from[source] = own.min(from[source]));
        }
        let named =
            |(source, from): (&Source, i64)| (source.def.name.clone(), Timestamp::from_nanos(from).max(Timestamp::MIN));
        let mut times: Vec<_> = plan.sources().iter().zip(from).map(named).collect();
        times.sort();
        times.dedup_by(|later, earlier| later.0 == earlier.0);
        times
    }
}
