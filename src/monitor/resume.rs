//! From what is stored to a worker: creating a monitor, resuming it, and changing its rules.

use std::collections::BTreeMap;

use whilst_query::{Firing, Plan, PlanOptions, Source};
use whilst_storage::{List, Snapshot, StreamInfo, model};

use super::builder::{MonitorBuilder, Start};
use super::clock::{Clock, Timing};
use super::edition::{Edition, Planned};
use super::inbox::Inbox;
use super::journal::Journal;
use super::notices::Notices;
use super::recall::Recall;
use super::state::{Settings, State};
use super::worker::Worker;
use crate::feed::is_source;
use crate::gaps::{Gaps, gap_text};
use crate::live::{Cut, Driver};
use crate::time::{Period, nanos};
use crate::{Error, ErrorKind, Match, Result, Rules, Timestamp};

/// How many of the pending matches that a change of rules drops are shown one by one.
const DROPPED_SHOWN: usize = 10;
/// To compare pending matches takes kilobytes for each, so more than these are only counted.
const MOST_COMPARED: u64 = 1 << 15;

impl MonitorBuilder {
    /// Builds a worker from what is stored. The caller holds the monitor's claim.
    pub(super) fn load(&self, notices: &mut Notices) -> Result<Worker> {
        let (log, name) = (&self.store.log, self.name.as_str());
        let snapshot = log.snapshot()?;
        let old = snapshot.monitor(name).map(|stored| State::decode(name, stored)).transpose()?;
        let (planned, new_edition) = self.plan(&snapshot, old.as_ref())?;
        let mut state = old.clone().unwrap_or_else(State::new);
        state.settings = self.over(state.settings);
        let mut timing = Timing::new(&state.settings, &planned.rules, &planned.plan)?;
        timing.look_at(&snapshot)?;
        // A clock cannot go back, so an edit of the rules must not choose another.
        if planned.rules.has_rule() {
            state.settings.clock = Some(timing.clock.to_string());
        }
        state.marks.adopt(&timing);
        if old.is_none() {
            self.take_history(&snapshot, &timing, &mut state, notices)?;
        }
        if new_edition {
            state.edition = snapshot.list(name, List::Journal).last + 1;
            state.checkpoints.clear();
        }
        let max_memory = state.settings.max_memory;
        let recall = Recall { snapshot: &snapshot, monitor: name, state: &state, plan: &planned.plan, max_memory };
        let (mut driver, readable) = match recall.at_checkpoint()? {
            Some((driver, index)) => (driver, index + 1),
            None => (recall.at_lookback()?, 0),
        };
        let rebuilt = readable == 0 && !state.checkpoints.is_empty();
        if readable < state.checkpoints.len() {
            notices.say("a checkpoint could not be read, so the rules' state was rebuilt from the log".to_owned());
            state.checkpoints.truncate(readable);
        }
        let (plan, from) = (planned.plan.clone(), state.needs_from(&planned.plan));
        let is_warming_up = new_edition || rebuilt;
        let is_strict = is_warming_up && old.is_some() && !self.accept_gap;
        let check_gaps = |snapshot: &Snapshot| if is_strict { self.refuse_gaps(snapshot, &plan, from) } else { Ok(()) };
        check_gaps(&snapshot)?;
        if is_warming_up {
            // Retention may have run since the snapshot, but not on the rows that are queued by now.
            let gaps = self.gaps(&log.snapshot()?, &plan, from);
            let first = Timestamp::from_nanos(state.done.max(state.start).first_instant());
            let (options, period) = (&PlanOptions::default(), Period::of(first..));
            let judge = Gaps { rules: &planned.rules, query: None, options, period, accept: self.accept_gap };
            let (known, warnings) = judge.judge(gaps.iter().copied())?;
            let accepted = gaps.iter().filter(|_| old.is_some());
            let accepted =
                accepted.map(|&(source, end)| format!("{}, so the rules go on without them", gap_text(source, end)));
            accepted.chain(warnings).for_each(|text| notices.say(text));
            state.known = known;
        }
        let unseen = if new_edition { self.unseen_facts(&snapshot, &plan, &state) } else { Vec::new() };
        driver.run_to(state.done, &mut Vec::new())?;
        let dropped = if new_edition && old.is_some() { self.dropped(&snapshot, &mut driver) } else { Vec::new() };
        let mut worker = Worker::new(log, name, planned, timing, driver, state)?;
        // Retention may have run during the warm-up.
        worker.begin(new_edition, || check_gaps(&log.snapshot()?))?;
        if new_edition && old.is_some() {
            notices.say("the rules, their parameters or their types have changed, and take over from here".to_owned());
        }
        dropped.into_iter().chain(unseen).for_each(|text| notices.say(text));
        Ok(worker)
    }

    /// Refuses edited rules that would have to warm up from what retention has removed.
    pub(super) fn check_change(&self, snapshot: &Snapshot, rules: &Rules) -> Result<()> {
        let Some(stored) = snapshot.monitor(&self.name).filter(|_| !self.accept_gap) else { return Ok(()) };
        let state = State { checkpoints: Vec::new(), ..State::decode(&self.name, stored)? };
        let edition = Edition::read(snapshot, &self.name, state.edition)?;
        let params = self.params.clone().or_stored(&edition.params, rules.program());
        if edition.is_of(rules, &params) {
            return Ok(());
        }
        let plan = rules.stream_plan(&params)?;
        self.refuse_gaps(snapshot, &plan, state.needs_from(&plan))
    }

    /// The stored edition if it is of these rules, or else a new one. Says whether it is new.
    fn plan(&self, snapshot: &Snapshot, old: Option<&State>) -> Result<(Planned, bool)> {
        let mut params = self.params.clone();
        if let Some(old) = old {
            let edition = Edition::read(snapshot, &self.name, old.edition)?;
            params = params.or_stored(&edition.params, self.rules.program());
            if edition.is_of(&self.rules, &params) {
                let planned = edition.plan(snapshot, Some(&self.rules))?;
                if !planned.is_outgrown(snapshot) {
                    return Ok((planned, false));
                }
            }
        }
        Ok((Edition::new(&self.rules, &params, snapshot)?.plan(snapshot, Some(&self.rules))?, true))
    }

    fn over(&self, stored: Settings) -> Settings {
        Settings {
            label: self.label.clone().or(stored.label),
            clock: self.clock.as_ref().map(Clock::to_string).or(stored.clock),
            lateness: self.lateness.map_or(stored.lateness, nanos),
            idle: self.idle.map_or(stored.idle, |idle| idle.map(nanos)),
            max_ahead: self.max_ahead.map_or(stored.max_ahead, nanos),
            max_memory: self.max_memory.or(stored.max_memory),
        }
    }

    fn take_history(
        &self,
        snapshot: &Snapshot,
        timing: &Timing,
        state: &mut State,
        notices: &mut Notices,
    ) -> Result<()> {
        Inbox::open(snapshot, None, timing, state)?.survey(timing, state, notices)?;
        // The first events may have been removed since.
        if let Some(time) = snapshot.origin().map(model::Timestamp::as_nanos) {
            state.marks.admit(Cut { time, seq: 0 });
            model::cover(&mut state.marks.stretches, time);
        }
        state.start = match self.start {
            Start::Beginning => Cut::START,
            Start::Now if timing.clock == Clock::System => {
                Cut { time: self.store.log.now().as_nanos(), seq: state.seq }
            }
            Start::Now => Cut { time: state.marks.latest(), seq: state.seq },
            Start::At(time) => Cut::before(time.as_nanos()),
        };
        state.done = state.start.min(state.target());
        Ok(())
    }

    /// The sources that retention has cut into from this time on, and how far.
    fn gaps<'p>(&self, snapshot: &Snapshot, plan: &'p Plan, from: i64) -> Vec<(&'p Source, i64)> {
        let from = Timestamp::from_nanos(from).max(Timestamp::MIN).0;
        let held = snapshot.monitor(&self.name).map_or(&[][..], |stored| &stored.needs);
        let gap = |info: StreamInfo| {
            let name = &info.def.name;
            let source = plan.sources().iter().find(|source| is_source(&info, source))?;
            let was_held = held.iter().any(|(of, since)| of == name && Timestamp::MIN.0 < *since && *since <= from);
            // A removed version of a fact may have been in force long after its own time.
            let removed = info.removed.filter(|removed| removed.end >= from || !(info.def.is_event() || was_held))?;
            Some((source, removed.end.as_nanos()))
        };
        snapshot.streams().into_iter().filter_map(gap).collect()
    }

    /// Says which types that the rules now read have facts from before the monitor's origin. Those came late, but nobody
    /// was told, since the rules of that day did not read them.
    fn unseen_facts(&self, snapshot: &Snapshot, plan: &Plan, state: &State) -> Vec<String> {
        let Some((stored, origin)) = snapshot.monitor(&self.name).zip(state.marks.origin) else { return Vec::new() };
        let warn = |info: &StreamInfo| {
            let (name, (first, _)) = (&info.def.name, info.entries?);
            let is_new = plan.sources().iter().any(|source| is_source(info, source))
                && stored.needs.iter().all(|(read, _)| read != name);
            (is_new && !info.def.is_event() && !info.def.is_undated() && first.as_nanos() < origin.time).then(|| {
                format!(
                    "the {name} facts dated before {} came late for this monitor, so its rules do not see them; \
                     append them again with a later date, or make a new monitor",
                    Timestamp::from_nanos(origin.time)
                )
            })
        };
        snapshot.streams().iter().filter_map(warn).collect()
    }

    fn refuse_gaps(&self, snapshot: &Snapshot, plan: &Plan, from: i64) -> Result<()> {
        let Some(&(source, end)) = self.gaps(snapshot, plan, from).first() else { return Ok(()) };
        let (name, gap) = (&self.name, gap_text(source, end));
        let message = format!(
            "the monitor `{name}` must warm its rules up from the log, as after a change of them or of their types, but {gap}. \
             Accept the gap (--accept-gap) to go on without them"
        );
        Err(Error::new(ErrorKind::Conflict, message))
    }

    /// Says which matches were pending under the stored rules, and have no like under the new ones.
    fn dropped(&self, snapshot: &Snapshot, driver: &mut Driver) -> Vec<String> {
        let journal = Journal::open(&self.store, snapshot.clone(), &self.name);
        let (mut old, journal) = match journal.and_then(|journal| Ok((journal.restored(Some(&self.rules))?, journal))) {
            Ok(restored) => restored,
            Err(error) => {
                return vec![format!(
                    "the rules have changed, and what the old ones left pending is not known: {error}"
                )];
            }
        };
        let (before, after) = (old.count_pending(), driver.count_pending());
        if before.max(after) > MOST_COMPARED {
            return vec![format!("{before} matches were pending before the change of rules, and {after} are now")];
        }
        let (mut dropped, mut kept) = (journal.pending_in(&mut old), driver.pending());
        // The variables may have changed too, and then the rule and the deadline must do.
        cancel(&mut dropped, &mut kept, |it| format!("{:?}", (&it.rule, it.at, Match::new(it.clone()).to_string())));
        kept.retain(|new| dropped.iter().find(|old| old.rule == new.rule).is_some_and(|old| old.names != new.names));
        cancel(&mut dropped, &mut kept, |it| format!("{:?}", (&it.rule, it.at)));
        let more = dropped.len().checked_sub(DROPPED_SHOWN).filter(|&more| more > 0);
        let shown = dropped.into_iter().take(DROPPED_SHOWN).map(Match::new);
        let shown = shown.map(|found| format!("the change of rules dropped the pending match {found}"));
        shown.chain(more.map(|more| format!("the change of rules dropped {more} more pending matches"))).collect()
    }
}

/// Removes from both lists the pairs that have equal keys.
fn cancel(old: &mut Vec<Firing>, new: &mut Vec<Firing>, key: impl Fn(&Firing) -> String) {
    let mut by_key: BTreeMap<String, Vec<Firing>> = BTreeMap::new();
    new.drain(..).for_each(|firing| by_key.entry(key(&firing)).or_default().push(firing));
    old.retain(|firing| by_key.get_mut(&key(firing)).and_then(Vec::pop).is_none());
    new.extend(by_key.into_values().flatten());
}
