//! A monitor at work: one step reads what is new in the log, mends what that has changed, runs the rules, and commits.

mod commit;
mod upkeep;

use std::sync::Arc;
use std::time::{Duration, Instant};

use whilst_query::{Checkpoint, Firing, Position};
use whilst_storage::model::TypeDef;
use whilst_storage::{List, Log, StreamInfo};

use super::change::Change;
use super::checkpoints;
use super::chore::Chore;
use super::clock::Timing;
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

/// What a step is told of the world outside the log.
pub(super) struct Outlook<'a> {
    pub inputs: &'a [Watermark],
    /// How much longer they have been silent than they say.
    pub age: Duration,
    pub follows: bool,
    /// The log's streams as they were when the monitor was opened.
    pub log_at_opening: &'a [StreamInfo],
    /// The machine may move the clock if the time is given since which it has been watching.
    pub watching_since: Option<i64>,
}

/// How a worker's rules differ from what is stored.
#[derive(Default)]
pub(super) struct Opening {
    pub is_new_edition: bool,
    /// The ends of episodes that the replaced rules leave behind, with the names of their edition.
    pub ends: Option<(Names, Vec<Firing>)>,
    /// What changed rules have to tell: the matches that they have made [overdue](super::overdue), and the open episodes.
    pub overdue: Vec<Firing>,
    pub untold: Vec<Firing>,
    /// If some rules begin with a state that the log alone does not give: that of the rules which they replace.
    pub takeover: Option<Checkpoint>,
    /// For a monitor of format 1, where it meets the undated facts that it has yet to read.
    pub meeting: Option<Position>,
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
        let chore = Chore::new(log.now().as_nanos());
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
        if let Some((names, ends)) = opening.ends {
            for end in ends {
                let end = names.gained(self.last_match + 1, found::Timing::InTime, end);
                self.tell(&names, end, &mut self.new_step());
            }
        }
        self.number(opening.overdue, found::Timing::Gained(None), &mut self.new_step());
        self.number(opening.untold, found::Timing::InTime, &mut self.new_step());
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
        self.apply_retention(now)?;
        let (mut step, position, entered) = (self.new_step(), self.state.position(), self.driver.rows_entered());
        // The rules of a driver that has paused are ahead of what is stored.
        let (was_paused, was_mending) = (self.driver.is_paused(), self.mending.is_some());
        if !was_mending && !was_paused && !self.look(outlook, now, &mut step)? {
            return Ok(None);
        }
        let is_mending = self.mending.is_some();
        self.mend(&mut step)?;
        // After a correction of several steps, the log may have more that must be read before the clock moves.
        let goes_on = !was_mending && self.mending.is_none() && !step.is_last;
        if goes_on {
            self.state.marks.follow_streams(&self.timing);
            self.driver.set_stretches(&self.state.marks.stretches);
        }
        let mut firings = Vec::new();
        while goes_on && !step.is_full() && step.read < self.state.settings.portion(STEP_ROWS) {
            if !self.driver.has_reached(self.state.target()) {
                self.driver.step(self.state.target(), &mut firings)?;
                self.number(firings.drain(..), found::Timing::InTime, &mut step);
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
        self.timing.hold = hold(outlook.inputs, outlook.age, &self.planned.plan, &self.timing, outlook.log_at_opening);
        if snapshot.end() == self.state.position() {
            return Ok(true);
        }
        if self.planned.is_stale(snapshot) {
            return Ok(false);
        }
        self.timing.look_at(snapshot)?;
        self.state.close_as_listed(snapshot, &self.name);
        let Worker { name: monitor, timing, state, driver, restored_at, .. } = self;
        let before = (state.marks.clone(), state.position());
        let late = inbox::take_in(snapshot, monitor, timing, state, driver, &mut step.notices)?;
        // The machine clock has been set back, and the stored clock is still safe.
        let is_stamped = |def: &TypeDef| def.is_event() && def.timestamp.is_none();
        if self.unsaved.machine.is_some() && late.iter().any(|(info, _)| is_stamped(&info.def)) {
            return Ok(false);
        }
        let reading = Reading { snapshot, monitor, rules: (&self.planned, &self.names), timing, restored_at };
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
                self.state.late_repeats.extend(mending.correction.repeats.drain(..));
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
            _ if self.timing.hold.saturating_sub(self.timing.lateness) <= self.state.marks.now => {
                "the clock waits for an input that is behind the others".to_owned()
            }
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

    pub fn reports(&self, firing: &Firing) -> bool {
        self.planned.edition.reports(&self.state, firing)
    }

    fn number(&mut self, firings: impl IntoIterator<Item = Firing>, timing: found::Timing, step: &mut Step) {
        let names = Arc::clone(&self.names);
        for firing in firings {
            if self.reports(&firing) {
                self.tell(&names, names.gained(self.last_match + 1, timing, firing), step);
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
}
