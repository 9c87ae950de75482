//! From what is stored to a worker: creating a monitor, resuming it, and changing its rules.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use whilst_query::program::{Meaning, Program};
use whilst_query::{Beginning, Checkpoint, Firing, GroupPlan, PlanOptions, Position};
use whilst_storage::{List, Snapshot, model};

use super::builder::{MonitorBuilder, Start};
use super::clock::{Clock, Timing};
use super::edit::{self, EditOutcome, RuleEdit};
use super::edition::{Edition, Planned};
use super::inbox;
use super::matches::Names;
use super::notices::Notices;
use super::recall::{catch_up, recall};
use super::recovery::{Gap, Recovery, Saved, meanings};
use super::repeat::Repeat;
use super::settings::Settings;
use super::state::{Counts, State};
use super::succession::Succession;
use super::worker::{Opening, Worker};
use crate::gaps::{Gaps, Known, gap_text};
use crate::live::Driver;
use crate::time::{Period, nanos};
use crate::{Result, Rules, Timestamp};

/// The rules that a monitor has stored.
struct Before<'a> {
    id: u64,
    edition: Edition,
    snapshot: &'a Snapshot,
    like: &'a Rules,
    planned: OnceCell<Result<Planned>>,
}

impl Before<'_> {
    /// Most restarts need not plan them.
    fn planned(&self) -> &Result<Planned> {
        self.planned.get_or_init(|| self.edition.clone().plan(self.snapshot.types(), Some(self.like)))
    }

    fn meanings(&self) -> BTreeSet<Meaning> {
        let planned =
            || self.planned().as_ref().ok().filter(|it| !it.is_retyped(self.snapshot)).map(|it| meanings(&it.plan));
        self.edition.meanings.clone().or_else(planned).unwrap_or_default()
    }
}

impl MonitorBuilder {
    /// What [`open`](Self::open) would do to each rule. It changes nothing, and the monitor may be running.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is no such monitor, and
    /// [`InvalidRule`](crate::ErrorKind::InvalidRule) if the rules do not fit the store's types.
    pub fn preview(&self) -> Result<Vec<RuleEdit>> {
        let snapshot = self.store.log.snapshot()?;
        self.edits(&snapshot, &self.rules.against(&snapshot.types())?)
    }

    fn edits(&self, snapshot: &Snapshot, rules: &Rules) -> Result<Vec<RuleEdit>> {
        let state = State::of(snapshot, &self.name)?;
        let before = self.before(snapshot, &state)?;
        let rules = &rules.or_focus_of(&before.edition.source)?;
        let params = self.params.clone().or_stored(&before.edition.params, rules.program());
        let types = rules.as_declared(snapshot.types());
        let plan = &Edition::new(rules, &params, &types, Some(&before.edition))?.plan(types, Some(rules))?.plan;
        let (recovery, kept) = (Recovery { snapshot, monitor: &self.name, state: &state, plan }, before.meanings());
        let queries: BTreeSet<_> = rules.iter().filter(|it| it.is_query()).map(|it| it.name()).collect();
        let names: Vec<_> = before.edition.rule_names().into_iter().filter(|name| !queries.contains(name)).collect();
        Ok(edit::edits(recovery, |group| kept.contains(&group.meaning()), &names))
    }

    /// Refuses edited rules that would have to warm up from what retention has removed.
    pub(super) fn check_edit(&self, snapshot: &Snapshot, rules: &Rules) -> Result<()> {
        let has_gaps = snapshot.streams().iter().any(|info| info.removed.is_some());
        if self.accept_gap || !has_gaps || snapshot.monitor(&self.name).is_none() {
            return Ok(());
        }
        let stored = Edition::read(snapshot, &self.name, State::of(snapshot, &self.name)?.edition)?;
        let rules = &rules.or_focus_of(&stored.source)?;
        if stored.is_of(rules, &self.params.clone().or_stored(&stored.params, rules.program())) {
            return Ok(());
        }
        self.edits(snapshot, rules)?.iter().try_for_each(|it| match it.outcome() {
            EditOutcome::LacksHistory(gap) => Err(edit::refusal(&self.name, it.rule(), gap)),
            _ => Ok(()),
        })
    }

    fn before<'a>(&'a self, snapshot: &'a Snapshot, state: &State) -> Result<Before<'a>> {
        let edition = Edition::read(snapshot, &self.name, state.edition)?;
        Ok(Before { id: state.edition, edition, snapshot, like: &self.rules, planned: OnceCell::new() })
    }

    /// Builds a worker from what is stored. The caller holds the monitor's claim.
    pub(super) fn load(&self, notices: &mut Notices) -> Result<Worker> {
        let (log, name) = (&self.store.log, self.name.as_str());
        let snapshot = log.snapshot()?;
        let old = snapshot.monitor(name).map(|stored| State::decode(name, stored)).transpose()?;
        let before = old.as_ref().map(|old| self.before(&snapshot, old)).transpose()?;
        let (mut planned, new_edition) = self.plan(&snapshot, before.as_ref())?;
        let (mut state, timing) = self.settle(&snapshot, old, &planned, notices)?;
        let has_grown = planned.edition.grown_from.is_some();
        if let Some(before) = before.as_ref().filter(|_| new_edition && !has_grown) {
            planned.edition.follows = Some((state.edition, state.done));
            planned.edition.repeats.retain(|repeat| repeat.0 >= state.done.time);
            planned.edition.ends = before.planned().as_ref().map(|it| it.ended_by(&planned)).unwrap_or_default();
        }
        let is_format_1 = state.corrections.from.is_none();
        let stored = || if new_edition { before.as_ref()?.planned().as_ref().ok() } else { Some(&planned) };
        let saved = Saved::read(&snapshot, name, &state, stored)?;
        if saved.readable < state.checkpoints.len() {
            notices.say("a checkpoint could not be read, so the rules' state was rebuilt from the log".to_owned());
        }
        let (plan, now) = (Arc::clone(&planned.plan), meanings(&planned.plan));
        let then = before.as_ref().map(|before| if new_edition { before.meanings() } else { now.clone() });
        let is_changed = |group: &GroupPlan| then.as_ref().is_some_and(|then| !then.contains(&group.meaning()));
        let recovery = Recovery { snapshot: &snapshot, monitor: name, state: &state, plan: &plan };
        let mut beginnings = recovery.as_before(&saved, |group| !is_changed(group));
        for (group, beginning) in plan.groups().iter().zip(&mut beginnings).filter(|(group, _)| is_changed(group)) {
            *beginning = recovery.warming_up(group);
        }
        let mut driver = recall(recovery, &mut beginnings, state.quiet(), state.settings.max_memory)?.driver;

        // The groups that read history which retention has not been keeping for them, and from when.
        let has_lost = saved.readable == 0 && !state.checkpoints.is_empty();
        let exposed = |(group, beginning): (&Arc<GroupPlan>, &Beginning<'_>)| match *beginning {
            Beginning::WarmUp { .. } => Some(recovery.needed_to_warm_up(group)),
            Beginning::Fresh { events_from } if before.is_none() || has_lost => Some(events_from),
            Beginning::Fresh { events_from } => {
                (group.lookback().is_none() && saved.readable > 0).then_some(events_from)
            }
            _ => None,
        };
        let exposed: Vec<_> = plan.groups().iter().zip(&beginnings).map(exposed).collect();
        let is_strict = before.is_some() && !self.accept_gap;
        // Retention may have run since the snapshot, but not on the rows that are queued by now.
        let later = log.snapshot()?;
        let gaps = gaps_of(Recovery { snapshot: &later, ..recovery }, &exposed, is_strict)?;
        let known = self.judge_gaps(&planned, &state, &gaps, before.is_some(), notices)?;
        driver.run_to(state.done, &mut Vec::new())?;
        let is_edited = then.as_ref().is_some_and(|then| *then != now);
        // A type that has only grown ends nothing, and is nothing to warn of.
        let (ended, heard) =
            if has_grown { (&[][..], &mut Notices::default()) } else { (&planned.edition.ends[..], notices) };
        let Handover { ends, overdue, repeats, untold, replaced } = match before.as_ref().filter(|_| is_edited) {
            Some(before) => take_over((before, &planned), ended, recovery, &saved, &mut driver, heard)?,
            None => Handover::default(),
        };

        planned.edition.repeats.extend(repeats);

        let restored = |(group, beginning): (&Arc<GroupPlan>, &Beginning<'_>)| match beginning {
            Beginning::Saved(_, at) => group.lookback().map(|_| at.time),
            _ => None,
        };
        let restored_at = plan.groups().iter().zip(&beginnings).map(restored).collect();
        let checked = state.clone();
        let kept = plan.groups().iter().zip(&exposed).filter(|(_, exposed)| exposed.is_none());
        let kept: BTreeSet<&str> = kept.flat_map(|(group, _)| group.rule_names()).map(|name| &**name).collect();
        state.known.revise(|rule| kept.contains(rule), known);
        let is_takeover =
            plan.groups().iter().zip(&exposed).any(|(it, from)| it.lookback().is_none() && from.is_some());
        let takeover = Some(replaced).filter(|_| is_takeover && before.is_some());
        state.checkpoints.truncate(saved.readable);
        let meeting = if is_format_1 { migrate(&snapshot, &mut state) } else { None };
        if new_edition {
            state.edition = snapshot.list(name, List::Journal).last + 1;
        }
        let matches = before.as_ref().map(|it| Counts::by_name(state.rules.as_ref(), &it.edition, &snapshot, name));
        state.rules = Some(Counts::new(&planned.edition, matches.transpose()?.unwrap_or_default()));
        let mut worker = Worker::new(log, name, planned, timing, driver, state, restored_at)?;
        // Retention may have run during the warm-up.
        worker.begin(Opening { is_new_edition: new_edition, ends, overdue, untold, takeover, meeting }, || {
            let recovery = Recovery { snapshot: &log.snapshot()?, monitor: name, state: &checked, plan: &plan };
            gaps_of(recovery, &exposed, is_strict).map(drop)
        })?;
        Ok(worker)
    }

    /// The stored edition if it is of these rules and of the store's types, or else a new one. Says whether it is new.
    fn plan(&self, snapshot: &Snapshot, before: Option<&Before<'_>>) -> Result<(Planned, bool)> {
        let stored = before.map(|before| &before.edition);
        let params =
            stored.into_iter().fold(self.params.clone(), |given, it| given.or_stored(&it.params, self.rules.program()));
        let rules = &stored.map_or_else(|| Ok(self.rules.clone()), |it| self.rules.or_focus_of(&it.source))?;
        let anew = || {
            let mut planned =
                Edition::new(rules, &params, &snapshot.types(), stored)?.plan(snapshot.types(), Some(rules))?;
            planned.edition.meanings = Some(meanings(&planned.plan));
            planned.edition.lookbacks = Some(planned.lookbacks());
            Ok((planned, true))
        };
        let Some(stored) = stored.filter(|stored| stored.is_of(rules, &params)) else { return anew() };
        let planned = stored.clone().plan(snapshot.types(), Some(rules))?;
        let grown = |(mut new, _): (Planned, bool)| {
            (new.edition.follows, new.edition.ends) = (stored.follows, stored.ends.clone());
            new.edition.grown_from = stored.grown_from.or(before.map(|it| it.id));
            (new, true)
        };
        match (planned.is_retyped(snapshot), planned.is_outgrown(snapshot)) {
            (true, _) => anew(),
            // A new field that clashes with the text must not stop rules that were running.
            (false, true) => anew().map(grown).or(Ok((planned, false))),
            (false, false) => Ok((planned, false)),
        }
    }

    /// The record with the options that are given, and what moves the clock.
    fn settle(
        &self,
        snapshot: &Snapshot,
        old: Option<State>,
        planned: &Planned,
        notices: &mut Notices,
    ) -> Result<(State, Timing)> {
        let (is_new, mut state) =
            (old.is_none(), old.unwrap_or_else(|| State { made_after: snapshot.end().seq, ..State::new() }));
        state.settings = self.over(state.settings);
        let mut timing = Timing::new(&state.settings, &planned.rules, &planned.plan)?;
        timing.look_at(snapshot)?;
        // A clock cannot go back, so an edit of the rules must not choose another.
        if planned.rules.has_rule() {
            state.settings.clock = Some(timing.clock.to_string());
        }
        state.marks.adopt(&timing);
        if is_new {
            self.take_history(snapshot, &timing, &mut state, notices)?;
        } else if let (None, Some(time)) = (state.corrections.from, snapshot.origin()) {
            // Format 1 left out what came late, and so may have a later origin than its log.
            state.marks.begin_at(time.as_nanos(), &snapshot.silences(snapshot.horizon()?.unwrap_or(time))?);
        }
        Ok((state, timing))
    }

    /// From when the rules with these gaps may report.
    fn judge_gaps(
        &self,
        planned: &Planned,
        state: &State,
        gaps: &[Gap<'_>],
        is_edit: bool,
        notices: &mut Notices,
    ) -> Result<Known> {
        if gaps.is_empty() {
            return Ok(Known::default());
        }
        let names: BTreeSet<_> = gaps.iter().flat_map(|gap| gap.group.rule_names()).collect();
        let mut program: Program = planned.rules.program().clone();
        program.rules.retain(|rule| names.contains(&rule.name));
        let mut sources: Vec<_> = gaps.iter().map(|gap| (gap.source, gap.end)).collect();
        sources.sort_by_key(|(source, _)| (source.type_id, &source.stream));
        sources.dedup_by(|one, other| std::ptr::eq(one.0, other.0));
        let (rules, period) =
            (&planned.rules.with_program(program), Period::of(Timestamp::from_nanos(state.quiet().first_instant())..));
        let judge = Gaps { rules, query: None, options: &PlanOptions::default(), period, accept: self.accept_gap };
        let (known, warnings) = judge.judge(sources.iter().copied())?;
        let accepted = sources.iter().filter(|_| is_edit);
        let accepted =
            accepted.map(|&(source, end)| format!("{}, so the rules go on without them", gap_text(source, end)));
        accepted.chain(warnings).for_each(|text| notices.say(text));
        Ok(known)
    }

    fn over(&self, stored: Settings) -> Settings {
        Settings {
            label: self.label.clone().or(stored.label),
            clock: self.clock.as_ref().map(Clock::to_string).or(stored.clock),
            lateness: self.lateness.map_or(stored.lateness, nanos),
            idle: self.idle.map(|idle| idle.map_or(i64::MAX, nanos)).or(stored.idle),
            final_after: self.final_after.map_or(stored.final_after, |age| age.map(nanos)),
            max_ahead: self.max_ahead.map_or(stored.max_ahead, nanos),
            max_memory: self.max_memory.or(stored.max_memory),
            small_steps: self.small_steps,
        }
    }

    fn take_history(
        &self,
        snapshot: &Snapshot,
        timing: &Timing,
        state: &mut State,
        notices: &mut Notices,
    ) -> Result<()> {
        inbox::survey(snapshot, timing, state, notices)?;
        // The first events may have been removed since.
        if let Some(time) = snapshot.origin().map(model::Timestamp::as_nanos) {
            state.marks.admit(Position { time, seq: 0 });
            model::cover(&mut state.marks.stretches, time);
        }
        state.start = match self.start {
            Start::Beginning => Position::START,
            Start::Now if timing.clock == Clock::System => {
                Position { time: self.store.log.now().as_nanos(), seq: state.seq }
            }
            Start::Now => Position { time: state.marks.latest(), seq: state.seq },
            Start::At(time) => Position::before(time.as_nanos()),
        };
        // Beyond its start the clock waits for the first step, which knows what the inputs have yet to bring.
        state.marks.now = state.marks.now.max(state.marks.watermark(timing).min(state.start.time));
        state.done = state.start.min(state.target());
        Ok(())
    }
}

/// Makes a monitor of format 1 one that corrects, from its clock on. Gives where it meets the undated facts that it has not read.
fn migrate(snapshot: &Snapshot, state: &mut State) -> Option<Position> {
    let has_begun = state.has_reached_origin();
    state.corrections.from = Some(if has_begun { state.done.time.saturating_add(1) } else { i64::MIN });
    state.checkpoints.clear();
    (has_begun && snapshot.end().seq > state.seq).then_some(Position { time: state.marks.now, seq: state.seq + 1 })
}

/// Of the rule groups that read the log from these times on. If it is strict, any is an error.
fn gaps_of<'a>(recovery: Recovery<'a>, exposed: &[Option<i64>], is_strict: bool) -> Result<Vec<Gap<'a>>> {
    let groups = recovery.plan.groups().iter().zip(exposed).filter_map(|(group, from)| Some((group, (*from)?)));
    let gaps: Vec<_> = groups.flat_map(|(group, from)| recovery.gaps(group, from)).collect();
    gaps.first().filter(|_| is_strict).map(|gap| gap.refusal(recovery.monitor)).map_or(Ok(gaps), Err)
}

/// What a change of rules leaves to be told and stored. See [`Opening`].
#[derive(Default)]
struct Handover {
    ends: Option<(Names, Vec<Firing>)>,
    overdue: Vec<Firing>,
    repeats: Vec<Repeat>,
    untold: Vec<Firing>,
    replaced: Checkpoint,
}

/// Hands what the replaced rules had told on to the new ones, and says what they had pending. Those in `ended` have no heir
/// for their episodes.
fn take_over(
    (before, after): (&Before<'_>, &Planned),
    ended: &[String],
    recovery: Recovery<'_>,
    saved: &Saved,
    driver: &mut Driver,
    notices: &mut Notices,
) -> Result<Handover> {
    let (kept, state) = (meanings(recovery.plan), recovery.state);
    let since = state.marks.clock().map(|_| Timestamp::from_nanos(state.done.time)).filter(|it| *it > Timestamp::MIN);
    let since = since.map(|time| format!(", at {time}")).unwrap_or_default();
    notices.say(format!("the rules, their parameters or their types have changed, and take over from here{since}"));
    let replaced = before.planned().as_ref().map_err(ToString::to_string).and_then(|old| {
        let last_state = || -> Result<_> {
            let mut driver =
                catch_up(Recovery { plan: &old.plan, ..recovery }, saved, |it| !kept.contains(&it.meaning()))?;
            let gates =
                driver.evaluator().map(|it| it.checkpoint(|group| old.plan.groups()[group].lookback().is_none()));
            Ok((
                gates.transpose()?.unwrap_or_default(),
                Succession { before: old, after, edition: before.id + 1, corrected: None },
                driver,
            ))
        };
        last_state().map_err(|error| error.to_string())
    });
    let (mut overdue, mut repeats) = (Vec::new(), Vec::new());
    let (replaced, ends) = match replaced {
        Ok((told, succession, mut old)) => {
            if after.edition.grown_from.is_none() {
                let may_owe = succession.may_owe(&mut old);
                overdue = succession.overdue(recovery, |_| may_owe)?;
                repeats = succession.repeats(recovery, &mut old, driver)?;
            }
            let is_owed = |it: &Firing| before.edition.reports(state, it);
            edit::dropped(&mut old, is_owed, driver, &overdue).into_iter().for_each(|text| notices.say(text));
            (told, old.evaluator().map(|evaluator| evaluator.ends_of(ended)))
        }
        Err(error) => {
            notices.say(format!("the rules have changed, and what the old ones left pending is not known: {error}"));
            (Checkpoint::default(), None)
        }
    };
    let untold = driver.evaluator().map(|it| it.take_over(&replaced, &before.edition.rule_names(), ended));
    let [ends, untold] = [ends, untold].map(|firings| firings.filter(|_| state.done >= state.start));
    let ends = ends.map(|ends| (Names::new(recovery.monitor, state.edition, &before.edition), ends));
    Ok(Handover { ends, overdue, repeats, untold: untold.unwrap_or_default(), replaced })
}
