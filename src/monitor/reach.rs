//! Which rule groups late rows can affect, and over which time.
//!
//! ```text
//!             t - L          t          t + L          clock
//! bounded       |-- silent --|-- compare --|
//! unbounded  checkpoint -----|-- compare -----------------|   and then it takes the live group's place
//! ```
//!
//! Each stretch of time is rerun with the edition of the rules that was in force there.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use whilst_query::program::Meaning;
use whilst_query::{Evaluator, GroupPlan, Need, Position};
use whilst_storage::model::Timestamp;
use whilst_storage::{Snapshot, StreamInfo};

use super::checkpoints::removed_until;
use super::edition::{Edition, Planned};
use super::inbox::LateLane;
use super::matches::Names;
use super::recovery::Recovery;
use super::state::{Checkpoint, State};
use super::succession::Succession;
use crate::Result;
use crate::feed::{Feed, is_source};

/// To read about so many rows takes as long as to begin another rerun.
const ROWS_PER_RERUN: u64 = 1 << 14;

/// What has changed behind the clock.
pub(super) struct Disorder {
    pub lanes: Vec<LateLane>,
    /// The rows that have just been read.
    pub seqs: RangeInclusive<u64>,
    /// The times between which the origin or a silence has moved, which any rule but a filter may notice.
    pub shift: Option<(i64, i64)>,
    /// Whether the clock itself has gone back.
    pub falls_back: bool,
}

/// An edition, and the positions between which it was in force.
pub(super) struct Reign {
    pub planned: Arc<Planned>,
    pub names: Arc<Names>,
    pub since: Position,
    pub until: Position,
    /// The edition before it, if that matters, and the id of the one after it.
    pub before: Option<Edition>,
    pub next: Option<u64>,
    /// The rules before it, if they matter and can be run as they were.
    replaced: Option<Arc<Planned>>,
    /// The rules whose open episodes end with it.
    pub ends: Vec<String>,
    /// The rules that can no longer be run as they were.
    stranded: BTreeSet<String>,
}

impl Reign {
    pub fn succession(&self) -> Option<Succession<'_>> {
        Some(Succession {
            before: self.replaced.as_ref()?,
            after: &self.planned,
            edition: *self.editions().start(),
            corrected: None,
        })
    }

    /// The ids of its editions, which differ only in fields that their types have gained.
    pub fn editions(&self) -> RangeInclusive<u64> {
        self.planned.edition.grown_from.unwrap_or(self.names.edition)..=self.names.edition
    }
}

/// One run of some of an edition's rule groups.
pub(super) struct Rerun {
    pub reign: Arc<Reign>,
    pub basis: Basis,
    pub parts: Vec<Part>,
}

/// What the groups of a rerun begin from. A number is a place in the list of checkpoints.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Basis {
    Lookback,
    Origin,
    Checkpoint(usize),
    /// They warm up again, and take over from the rules that they replaced.
    Takeover(usize),
}

/// A rule group, and the first and last instant at which its matches are compared. `i64::MAX` is the end of the reign.
#[derive(Debug, Clone, Copy)]
pub(super) struct Part {
    pub group: usize,
    pub from: i64,
    pub to: i64,
}

/// All that a correction has to run, in order.
#[derive(Default)]
pub(super) struct Reach {
    pub reruns: Vec<Rerun>,
    /// Types and streams, each with a time before which its late rows are not wholly corrected.
    pub limits: Vec<(String, Arc<str>, i64)>,
}

struct Planner<'a> {
    snapshot: &'a Snapshot,
    monitor: &'a str,
    state: &'a State,
    disorder: &'a Disorder,
    streams: Vec<StreamInfo>,
    /// Two stretches that are no further apart than this are run as one.
    near: i64,
    reach: Reach,
}

impl Reach {
    /// `is_saved` says which of the groups in force have their state only in checkpoints.
    pub fn of(
        Recovery { snapshot, monitor, state, .. }: Recovery<'_>,
        (planned, names): (&Arc<Planned>, &Arc<Names>),
        is_saved: impl Fn(usize) -> bool,
        disorder: &Disorder,
    ) -> Result<Reach> {
        let streams = snapshot.streams();
        let rate = |it: &StreamInfo| {
            Some(it.rows as f64 / (1 + it.entries?.1.as_nanos().abs_diff(it.entries?.0.as_nanos())) as f64)
        };
        let near =
            (state.settings.portion(ROWS_PER_RERUN) as f64 / streams.iter().filter_map(rate).sum::<f64>()) as i64;
        let mut planner = Planner { snapshot, monitor, state, disorder, streams, near, reach: Reach::default() };
        for reign in planner.reigns(planned, names)?.into_iter().rev() {
            let is_current = reign.names.edition == state.edition;
            planner.add(&Arc::new(reign), |group| is_current && is_saved(group))?;
        }
        Ok(planner.reach)
    }
}

impl Planner<'_> {
    /// From the present one back to that of the earliest change.
    fn reigns(&mut self, planned: &Arc<Planned>, names: &Arc<Names>) -> Result<Vec<Reign>> {
        let times = self.disorder.lanes.iter().map(|(_, time)| *time).chain(self.disorder.shift.map(|shift| shift.0));
        let earliest = times.min().unwrap_or(i64::MAX);
        let (like, mut reigns) = (&planned.rules, Vec::new());
        let mut next = (Arc::clone(planned), Arc::clone(names), self.state.done, BTreeSet::new());
        loop {
            let (planned, names, until, stranded) = next;
            let follows = planned.edition.follows;
            let since = follows.map_or(Position::START, |(_, since)| since);
            let before = follows
                .filter(|_| earliest <= since.time)
                .map(|(id, _)| Edition::read(self.snapshot, self.monitor, id));
            let before = before.transpose()?;
            let earlier = before.clone().zip(follows).filter(|_| since.time >= self.state.final_before());
            let earlier = earlier.map(|(edition, (id, _))| {
                let names = Names::new(self.monitor, id, &edition);
                let planned = edition.plan_again(self.snapshot.types(), like);
                planned.map(|(planned, stranded)| (Arc::new(planned), Arc::new(names), since, stranded))
            });
            let is_whole = before.is_none();
            let later = reigns.last().map(|later: &Reign| *later.editions().start());
            let ends = reigns.last().map(|later| later.planned.edition.ends.clone()).unwrap_or_default();
            let replaced = earlier.iter().flatten().find(|it| it.3.is_empty()).map(|it| Arc::clone(&it.0));
            reigns.push(Reign { planned, names, since, until, before, next: later, replaced, ends, stranded });
            match earlier {
                Some(Ok(earlier)) => next = earlier,
                // Its time is final, or its rules no longer fit the types.
                _ => {
                    let lanes = self.disorder.lanes.iter().filter(|_| !is_whole);
                    let limit = |(info, _): &LateLane| (info.def.name.clone(), info.stream.clone(), since.time);
                    self.reach.limits.extend(lanes.map(limit));
                    return Ok(reigns);
                }
            }
        }
    }

    fn add(&mut self, reign: &Arc<Reign>, is_saved: impl Fn(usize) -> bool) -> Result<()> {
        let plan = &reign.planned.plan;
        let has_rerun_state = self.reach.reruns.iter().any(|rerun| rerun.basis != Basis::Lookback);
        let (mut bounded, mut saved) = (Vec::new(), Vec::<Rerun>::new());
        for (index, (group, mut spans)) in plan.groups().iter().zip(self.spans(reign)?).enumerate() {
            if group.rule_names().any(|name| reign.stranded.contains(&**name)) {
                let is_read = |info| group.sources().any(|source| is_source(info, &plan.sources()[source]));
                let lanes = self.disorder.lanes.iter().filter(|(info, _)| is_read(info));
                self.reach
                    .limits
                    .extend(lanes.map(|(it, _)| (it.def.name.clone(), it.stream.clone(), reign.until.time)));
                continue;
            }
            let lookback = group.lookback().filter(|_| !is_saved(index));
            let takeover = self.takeover(reign, group.meaning()).filter(|_| lookback.is_none());
            // What the replaced rules had told may have changed.
            if takeover.is_some() && has_rerun_state {
                spans.insert(0, (reign.since.time, reign.since.time));
                spans.sort_unstable();
            }
            let Some(&(earliest, _)) = spans.first() else { continue };
            let removed = removed_until(&self.streams, plan, group);
            let whole_from = match lookback {
                Some(lookback) => self.by_lookback(reign, (index, lookback), removed, &spans, &mut bounded),
                None => {
                    let (first, found) = self.by_checkpoint(reign, (index, group), removed, takeover, &spans);
                    match found.map(|(basis, part)| (saved.iter().position(|it| it.basis == basis), basis, part)) {
                        Some((Some(same), _, part)) => saved[same].parts.push(part),
                        Some((None, basis, part)) => {
                            saved.push(Rerun { reign: Arc::clone(reign), basis, parts: vec![part] })
                        }
                        None => {}
                    }
                    first.max(self.state.final_before())
                }
            };
            let sources = group.sources().map(|source| &plan.sources()[source]).filter(|_| earliest < whole_from);
            self.reach.limits.extend(sources.map(|it| (it.def.name.clone(), it.stream.clone(), whole_from)));
        }
        self.cluster(reign, bounded);
        self.reach.reruns.append(&mut saved);
        Ok(())
    }

    /// By rule group: the first and last time of each run of changes that it may notice, in order.
    fn spans(&self, reign: &Reign) -> Result<Vec<Vec<(i64, i64)>>> {
        let (plan, last) = (&reign.planned.plan, reign.until.first_open().saturating_sub(1));
        let mut spans = vec![Vec::<(i64, i64)>::new(); plan.groups().len()];
        for (index, source) in plan.sources().iter().enumerate() {
            let lane = self.disorder.lanes.iter().find(|(info, time)| is_source(info, source) && *time <= last);
            let Some(&(_, first)) = lane else { continue };
            if !source.def.is_event() {
                // A fact holds until its next version, and its age orders the facts for good.
                let readers = plan.groups().iter().zip(&mut spans).filter(|(it, _)| it.sources().any(|it| it == index));
                readers.for_each(|(_, spans)| spans.push((first, reign.until.time)));
                continue;
            }
            let [first, last] = [first, last].map(Timestamp::from_nanos);
            let need = Need { entry: first..=last, end_from: first };
            for rows in Feed::open(self.snapshot, source, &need, self.disorder.seqs.clone())? {
                let rows = rows?;
                let times = rows.entry(source.def.arrives).to_vec();
                Evaluator::accepted(plan, index, rows, |group, rows| {
                    for time in rows.iter().map(|&row| times[row as usize]) {
                        match spans[group].last_mut() {
                            Some((first, last)) if (*first..=last.saturating_add(self.near)).contains(&time) => {
                                *last = time.max(*last);
                            }
                            _ => spans[group].push((time, time)),
                        }
                    }
                });
            }
        }
        let falls_back = self.disorder.falls_back && reign.until == self.state.done;
        for (group, spans) in plan.groups().iter().zip(&mut spans) {
            spans.extend(self.disorder.shift.filter(|&(first, _)| first <= reign.until.time && !group.is_filter()));
            spans.extend(falls_back.then_some((reign.until.time, reign.until.time)));
            spans.sort_unstable();
        }
        Ok(spans)
    }

    /// Adds a part for each span. Gives the time from which a late row is wholly corrected.
    fn by_lookback(
        &self,
        reign: &Reign,
        (group, lookback): (usize, i64),
        removed: Option<i64>,
        spans: &[(i64, i64)],
        parts: &mut Vec<Part>,
    ) -> i64 {
        let plan = &reign.planned.plan.groups()[group];
        let whole_from = exact_from(self.state, plan, removed).max(self.state.final_before());
        // A row before the edit may change what was overdue there.
        let least = if reign.succession().is_some_and(|it| it.inherits(plan)) { reign.since.time } else { i64::MIN };
        for &(first, last) in spans {
            let to = self.state.look_ahead(last, lookback).max(least);
            let to = if to < reign.until.time { to } else { i64::MAX };
            let from = first.max(whole_from).max(reign.since.time);
            parts.extend((from <= to).then_some(Part { group, from, to }));
        }
        whole_from
    }

    /// Gives the earliest time at which a row can still be taken in, and how the group is run, if it is.
    fn by_checkpoint(
        &self,
        reign: &Reign,
        (index, group): (usize, &GroupPlan),
        removed: Option<i64>,
        takeover: Option<usize>,
        spans: &[(i64, i64)],
    ) -> (i64, Option<(Basis, Part)>) {
        let (list, floor) = (&self.state.checkpoints, self.state.final_before());
        let (edition, latest) = reign.editions().into_inner();
        let is_usable = |it: &Checkpoint| it.edition <= latest && removed.is_none_or(|end| end < it.at.time);
        // A rerun must give all that was told at its first instant. Those of earlier editions are corrected before it begins.
        let opens = |it: &Checkpoint| if it.edition < edition { i64::MIN } else { it.at.time.saturating_add(1) };
        let usable = list.iter().enumerate().skip(takeover.unwrap_or(0)).filter(|(_, it)| is_usable(it));
        let beginning = match takeover {
            Some(place) => {
                let needed = self.state.look_back(reign.since.time, group.warm_up().map(|it| it.needed));
                (removed.is_none_or(|end| end < needed) && floor <= reign.since.time).then_some(Basis::Takeover(place))
            }
            None => {
                // Until a second checkpoint, retention removes nothing that the monitor has seen.
                let is_whole = removed.is_none() || (list.len() < 2 && list.iter().all(|it| !it.is_takeover));
                (is_whole && list.first().is_none_or(|it| it.at.time >= floor)).then_some(Basis::Origin)
            }
        };
        let first = beginning.map(|_| i64::MIN).or(usable.clone().next().map(|(_, it)| opens(it))).unwrap_or(i64::MAX);
        let found = spans.iter().find(|span| span.1 >= first).and_then(|span| {
            let time = span.0.max(first);
            let newest = usable.clone().rfind(|(_, it)| opens(it) <= time);
            let basis = newest.map(|(place, _)| Basis::Checkpoint(place)).or(beginning)?;
            let from = if let Basis::Takeover(_) = basis { floor } else { time.max(floor).max(reign.since.time) };
            Some((basis, Part { group: index, from, to: i64::MAX }))
        });
        (first, found)
    }

    /// The checkpoint with which a group began, if that was when this edition did.
    fn takeover(&self, reign: &Reign, meaning: Meaning) -> Option<usize> {
        let is_new = |before: &BTreeSet<Meaning>| !before.contains(&meaning);
        reign.before.as_ref().filter(|before| before.meanings.as_ref().is_none_or(is_new))?;
        let is_first =
            |it: &Checkpoint| it.is_takeover && (it.edition, it.at) == (*reign.editions().start(), reign.since);
        self.state.checkpoints.iter().position(is_first)
    }

    /// Makes one rerun of the parts that read much the same rows.
    fn cluster(&mut self, reign: &Arc<Reign>, mut parts: Vec<Part>) {
        let groups = reign.planned.plan.groups();
        let begins = |part: &Part| self.state.look_back(part.from.min(reign.until.time), groups[part.group].lookback());
        parts.sort_by_cached_key(begins);
        let (mut reruns, mut end, mut places) = (Vec::<Vec<Part>>::new(), None::<i64>, vec![None; groups.len()]);
        for part in parts {
            if end.is_none_or(|end| begins(&part) > end.saturating_add(self.near)) {
                reruns.push(Vec::new());
                places.fill(None);
            }
            end = end.max(Some(part.to));
            let Some(rerun) = reruns.last_mut() else { continue };
            let place = *places[part.group].get_or_insert(rerun.len());
            rerun.resize(rerun.len().max(place + 1), part);
            rerun[place] = Part { from: rerun[place].from.min(part.from), to: rerun[place].to.max(part.to), ..part };
        }
        let rerun = |parts| Rerun { reign: Arc::clone(reign), basis: Basis::Lookback, parts };
        self.reach.reruns.extend(reruns.into_iter().map(rerun));
    }
}

/// The first instant at which a rerun of a bounded group invents nothing, if retention has removed its rows up to a time.
pub(super) fn exact_from(state: &State, group: &GroupPlan, removed: Option<i64>) -> i64 {
    let removed = removed.zip(group.lookback()).filter(|_| !group.is_filter());
    removed.map_or(i64::MIN, |(end, lookback)| state.look_ahead(end, lookback).saturating_add(1))
}
