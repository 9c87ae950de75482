//! Mending what a monitor has told, after rows have come late.
//!
//! The rule groups that they can [reach](super::reach) are run again from the log, and their firings are
//! [compared](super::comparison) with the matches that stand. Only the difference is told. So a correction can be cut short
//! by a crash and done again, and one that is too large for one commit takes several. The monitor counts the rows as read only
//! with the last of those.

use std::collections::{BTreeMap, VecDeque};

use whilst_query::{Beginning, Checkpoint, Position};
use whilst_storage::{Log, Snapshot};

use super::checkpoints::{self, removed_until};
use super::comparison::{Comparison, Mends, Window};
use super::overdue::known_from;
use super::reach::{Basis, Rerun, exact_from};
use super::recall::recall;
use super::recovery::{Recovery, meanings};
use super::repeat::Repeat;
use super::state::{self, State};
use super::succession::{Corrected, Succession, has_episodes};
use crate::live::Driver;
use crate::{ErrorKind, Result};

pub(super) struct Correction {
    snapshot: Snapshot,
    reruns: VecDeque<Rerun>,
    running: Option<Running>,
    /// By id, the checkpoints that it has changed.
    pub checkpoints: BTreeMap<u64, Vec<u8>>,
    /// What the monitor must leave out, before the next step.
    pub repeats: Vec<Repeat>,
    /// The rows that have entered its reruns since this was last taken.
    pub reread: u64,
    /// Whether a rerun had to be given up, since a checkpoint is damaged, retention has run meanwhile or former rules fail.
    pub is_partial: bool,
    /// Whether the latest rerun is of rules that have since been replaced.
    is_former: bool,
}

struct Running {
    driver: Driver,
    comparison: Comparison,
    /// The position and the id of each checkpoint that it has yet to replace.
    stops: VecDeque<(Position, u64)>,
    end: Position,
    /// The rules whose open episodes end there.
    ends: Vec<String>,
    /// Whether its groups take the place of the live ones.
    goes_live: bool,
}

impl Correction {
    pub fn new(snapshot: Snapshot, reruns: Vec<Rerun>) -> Correction {
        Correction {
            snapshot,
            reruns: reruns.into(),
            running: None,
            checkpoints: BTreeMap::new(),
            repeats: Vec::new(),
            reread: 0,
            is_partial: false,
            is_former: false,
        }
    }

    /// Does a little of it, and says whether there was any left. `live` has got to where the state says.
    pub fn step(
        &mut self,
        log: &Log,
        monitor: &str,
        state: &State,
        live: &mut Driver,
        mends: &mut Mends,
    ) -> Result<bool> {
        match self.try_step(log, monitor, state, live, mends) {
            // No edit can mend those, so their error would stop the monitor for good.
            Err(error) if self.is_former && error.kind() == ErrorKind::InvalidRule => {
                (self.running, self.is_partial) = (None, true);
                Ok(true)
            }
            outcome => outcome,
        }
    }

    fn try_step(
        &mut self,
        log: &Log,
        monitor: &str,
        state: &State,
        live: &mut Driver,
        mends: &mut Mends,
    ) -> Result<bool> {
        let Some(Running { driver, comparison, stops, end, ends, .. }) = &mut self.running else {
            let Some(rerun) = self.reruns.pop_front() else { return Ok(false) };
            self.is_former = rerun.reign.next.is_some();
            self.running = self.begin(log, monitor, state, &rerun, mends)?;
            self.is_partial |= self.running.is_none();
            return Ok(true);
        };
        let is_over = driver.has_reached(*end) && stops.is_empty();
        if let Some(evaluator) = driver.evaluator().filter(|_| is_over && !ends.is_empty()) {
            evaluator.ends_of(&std::mem::take(ends)).into_iter().for_each(|end| comparison.push(state, end));
        }
        if comparison.compare_next(if is_over { i64::MAX } else { driver.done().time.saturating_sub(1) }, mends)? {
            return Ok(true);
        }
        if is_over {
            let Some(Running { driver, goes_live, .. }) = self.running.take() else { return Ok(true) };
            self.reread += driver.rows_entered();
            if goes_live {
                live.graft(driver);
            }
        } else if let Some(&(_, id)) = stops.front().filter(|(at, _)| driver.has_reached(*at)) {
            stops.pop_front();
            let sections = driver.evaluator().map(|it| it.checkpoint(|_| true)).transpose()?.unwrap_or_default();
            let mut checkpoint = self.checkpoint(monitor, id)?;
            checkpoint.update(sections);
            self.checkpoints.insert(id, checkpoint.to_bytes());
        } else {
            let mut firings = Vec::new();
            driver.step(stops.front().map_or(*end, |(at, _)| *at), &mut firings)?;
            firings.into_iter().for_each(|firing| comparison.push(state, firing));
        }
        Ok(true)
    }

    /// As it has been corrected so far. One that is damaged has no sections.
    fn checkpoint(&self, monitor: &str, id: u64) -> Result<Checkpoint> {
        let stored = || checkpoints::read(&self.snapshot, monitor, id);
        let bytes = self.checkpoints.get(&id).map_or_else(stored, |corrected| Ok(Some(corrected.clone())))?;
        Ok(bytes.and_then(|bytes| Checkpoint::from_bytes(&bytes)).unwrap_or_default())
    }

    fn begin(
        &mut self,
        log: &Log,
        monitor: &str,
        state: &State,
        Rerun { reign, basis, parts }: &Rerun,
        mends: &Mends,
    ) -> Result<Option<Running>> {
        let (plan, list) = (&reign.planned.plan, &state.checkpoints);
        let place = if let Basis::Checkpoint(place) | Basis::Takeover(place) = *basis { Some(place) } else { None };
        let mut saved = place.map(|place| self.checkpoint(monitor, list[place].id)).transpose()?.unwrap_or_default();
        let then = State { done: reign.since, ..state.clone() };
        let recovery = Recovery { snapshot: &self.snapshot, monitor, state, plan };
        let at_edit = Recovery { state: &then, ..recovery };
        let mut beginnings = vec![Beginning::Off; plan.groups().len()];
        for part in parts {
            let group = &plan.groups()[part.group];
            beginnings[part.group] = match (*basis, saved.section(group.meaning())) {
                (Basis::Lookback, _) => recovery.rereading(group, part.from.min(reign.until.time)),
                (Basis::Takeover(_), _) => at_edit.warming_up(group),
                (Basis::Checkpoint(place), Some(section)) => Beginning::Saved(section, list[place].at),
                _ => Beginning::Fresh { events_from: i64::MIN },
            };
        }
        let first = parts.iter().map(|part| part.from).min().unwrap_or(i64::MAX);
        let quiet = Position::before(first).max(reign.since).max(state.start);
        let mut driver = recall(recovery, &mut beginnings, quiet, state.settings.max_memory)?.driver;

        // Retention may have run since the rerun was planned, but not on the rows that are queued by now.
        let (planned, streams) = (self.snapshot.streams(), log.snapshot()?.streams());
        let mut windows = vec![None; reign.planned.edition.rules.len()];
        let mut heirs = Vec::new();
        for part in parts {
            let group = &plan.groups()[part.group];
            let removed = removed_until(&streams, plan, group);
            let from = match (*basis, beginnings[part.group]) {
                (Basis::Lookback, _) => part.from.max(exact_from(state, group, removed)),
                (_, Beginning::Saved(_, at)) if removed.is_none_or(|end| end < at.time) => part.from,
                (Basis::Checkpoint(_), _) if removed.is_some() => return Ok(None),
                _ if removed != removed_until(&planned, plan, group) => return Ok(None),
                _ => part.from,
            };
            let may_lose = !group.is_filter() || removed.is_none_or(|end| end < from);
            let is_heir = from <= reign.since.time
                && removed == removed_until(&planned, plan, group)
                && reign.succession().is_some_and(|it| it.inherits(group));
            heirs.extend(is_heir.then_some(part.group));
            let overdue_from = if is_heir { known_from(at_edit, group).max(state.final_before()) } else { i64::MAX };
            for rule in group.rule_names() {
                let from = match from > reign.since.time || has_episodes(reign.planned.rules.program(), rule) {
                    true => from,
                    false => reign.since.time.min(overdue_from),
                };
                let window = windows.get_mut(reign.names.place(rule));
                window.into_iter().for_each(|it| *it = Some(Window { from, to: part.to, may_lose }));
            }
        }
        let mut comparison = Comparison::open(&self.snapshot, reign, windows)?;
        let mut handed_over = Vec::new();
        if let Some(succession) = reign.succession().filter(|_| !heirs.is_empty()) {
            let gained = mends.gained.iter().filter(|(names, ..)| names.edition < succession.edition);
            let corrected = Corrected {
                snapshot: log.snapshot()?,
                lost: mends.lost.iter().map(|(_, id, _)| *id).collect(),
                gained: gained.map(|(.., firing)| firing.clone()).collect(),
            };
            let succession = Succession { corrected: Some(&corrected), ..succession };
            handed_over = succession.overdue(at_edit, |group| heirs.contains(&group))?;
            self.repeats = succession.late_repeats(at_edit, |group| heirs.contains(&group))?;
        }
        if let (Basis::Takeover(_), Some(before)) = (basis, &reign.before) {
            driver.run_to(reign.since, &mut Vec::new())?;
            let own = meanings(plan);
            saved.retain(|meaning| !own.contains(&meaning));
            let (names, ended) = (before.rule_names(), &reign.planned.edition.ends);
            let untold = driver.evaluator().map(|it| it.take_over(&saved, &names, ended)).unwrap_or_default();
            handed_over.extend(untold.into_iter().filter(|_| reign.since >= state.start));
            handed_over.sort_by_key(|firing| firing.at);
        }
        handed_over.into_iter().for_each(|firing| comparison.push(state, firing));

        let later = match *basis {
            Basis::Lookback => list.len(),
            Basis::Origin => 0,
            Basis::Checkpoint(place) => place + 1,
            Basis::Takeover(place) => place,
        };
        // The rules that follow took over from its state at the end.
        let is_own = |it: &&state::Checkpoint| {
            reign.editions().contains(&it.edition)
                || (it.is_takeover && (Some(it.edition), it.at) == (reign.next, reign.until))
        };
        let stops = list[later..].iter().filter(is_own).map(|it| (it.at, it.id)).collect();
        let last = parts.iter().map(|part| part.to).max().unwrap_or(i64::MAX);
        let end = if last == i64::MAX { reign.until } else { Position { time: last + 1, seq: 0 } };
        let goes_live = last == i64::MAX && reign.names.edition == state.edition;
        let ends = if end == reign.until && end >= state.start { reign.ends.clone() } else { Vec::new() };
        Ok(Some(Running { driver, comparison, stops, end, ends, goes_live }))
    }
}
