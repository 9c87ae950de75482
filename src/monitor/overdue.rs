//! Matches that were pending when their rule was edited, and that the edited rule would have given already, as when a
//! deadline, a session gap or a batch is shortened. Neither rule would report them in its own time.
//!
//! They follow from the log alone, so a correction finds them again.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use whilst_query::{Beginning, Firing, GroupPlan, Position};

use super::checkpoints::removed_until;
use super::recall::recall;
use super::recovery::Recovery;
use super::succession::{Subject, Subjects, Succession, unless_failing};
use crate::Result;
use crate::live::Driver;

/// The first instant at which the log still tells whether a match of these rules was due.
pub(super) fn known_from(recovery: Recovery<'_>, group: &GroupPlan) -> i64 {
    let after = |end| group.warm_up().map_or(i64::MAX, |it| recovery.state.look_ahead(end, it.needed));
    let removed = removed_until(&recovery.snapshot.streams(), recovery.plan, group);
    let from = removed.map_or(i64::MIN, |end| after(end).saturating_add(1));
    from.max(recovery.state.corrections.from.unwrap_or(i64::MIN))
}

impl Succession<'_> {
    /// Whether anything can be overdue, given the old rules as they stand. To find out what takes another warm-up.
    pub fn may_owe(self, old: &mut Driver) -> bool {
        old.count_pending() > 0
            || !old.awaited().is_empty()
            || self.after.rules.program().rules.iter().any(|rule| rule.last_batch_end(0).is_some())
    }

    /// Those of the groups that are wanted, in order of time. `recovery` is of the new rules, as of the edit.
    pub fn overdue(self, recovery: Recovery<'_>, is_wanted: impl Fn(usize) -> bool) -> Result<Vec<Firing>> {
        unless_failing(self.find(recovery, is_wanted))
    }

    fn find(self, recovery: Recovery<'_>, is_wanted: impl Fn(usize) -> bool) -> Result<Vec<Firing>> {
        let (state, groups) = (recovery.state, recovery.plan.groups());
        let subjects = self.subjects(recovery.monitor, is_wanted);
        if subjects.rules().next().is_none() {
            return Ok(Vec::new());
        }
        let (mut waiting, mut waits) = self.pending(recovery, &subjects)?;
        let batches = subjects.rules().filter_map(|name| Some((name, self.unreported_from(name, state.done)?)));
        let batches = HashMap::<_, _>::from_iter(batches);
        waits.extend(batches.iter().map(|(name, from)| (Arc::clone(name), *from)));
        if waits.is_empty() {
            return Ok(Vec::new());
        }
        let (mut beginnings, mut firsts) = (vec![Beginning::Off; groups.len()], HashMap::new());
        for (group, beginning) in groups.iter().zip(&mut beginnings) {
            let Some(&from) = group.rule_names().filter_map(|name| waits.get(name)).min() else { continue };
            *beginning = Beginning::Fresh { events_from: state.look_back(from, group.warm_up().map(|it| it.wanted)) };
            let from = from.max(known_from(recovery, group));
            firsts.extend(group.rule_names().map(|name| (Arc::clone(name), from)));
        }
        let quiet = Position::before(firsts.values().copied().min().unwrap_or(i64::MAX)).max(state.start);
        let mut driver = recall(recovery, &mut beginnings, quiet, state.settings.max_memory)?.driver;
        let (mut firings, mut serial) = (Vec::new(), 0);
        while !driver.has_reached(state.done) {
            driver.step(state.done, &mut firings)?;
            for firing in firings.drain(..).filter(|it| firsts.get(&it.rule) <= Some(&it.at.as_nanos())) {
                let Some(subject) = subjects.of_new(&firing) else { continue };
                if let Some(&from) = batches.get(&firing.rule) {
                    waiting.entry(subject.clone()).or_default().split_from = Some(from);
                }
                if let Some(wait) = waiting.get_mut(&subject) {
                    serial += 1;
                    wait.latest.push_back((serial, firing));
                    wait.trim();
                }
            }
        }
        for firing in driver.awaited() {
            if let Some(wait) = subjects.of_new(&firing).and_then(|subject| waiting.get_mut(&subject)) {
                wait.pending = wait.pending.saturating_sub(1);
                wait.trim();
            }
        }
        // An earlier edition has told some, if a deadline was lengthened and is now put back.
        let first = waiting.values().filter_map(|wait| Some(wait.latest.front()?.1.at.as_nanos())).min();
        let told = first.map(|first| self.told(recovery, &subjects, first, |subject| waiting.contains_key(subject)));
        for (subject, at) in told.transpose()?.into_iter().flatten() {
            waiting.entry(subject).or_default().latest.retain(|(_, firing)| firing.at.as_nanos() > at);
        }
        let mut overdue = Vec::from_iter(waiting.into_values().flat_map(|wait| wait.latest));
        overdue.sort_unstable_by_key(|(serial, _)| *serial);
        Ok(overdue.into_iter().map(|(_, firing)| firing).collect())
    }

    /// What the old rules had pending, and for each that had any, the earliest time at which such a match can have begun.
    fn pending(self, recovery: Recovery<'_>, subjects: &Subjects) -> Result<(Waiting, HashMap<Arc<str>, i64>)> {
        let (mut waiting, mut waits) = (Waiting::new(), HashMap::new());
        for group in self.before.plan.groups() {
            waits.extend(group.rule_names().map(|name| (Arc::clone(name), recovery.needed_to_warm_up(group))));
        }
        let mut driver = Self::warmed_up(recovery, subjects, self.before)?;
        for subject in self.awaited_before(recovery.state, subjects, &mut driver) {
            let splits = self.rules(&subject.0).is_some_and(|[old, new]| new.session_gap() < old.session_gap());
            let wait = waiting.entry(subject).or_default();
            (wait.pending, wait.split_from) = (wait.pending + 1, splits.then_some(self.since()));
        }
        let waits = waiting.keys().filter_map(|(rule, _)| Some((Arc::clone(rule), *waits.get(rule)?))).collect();
        Ok((waiting, waits))
    }

    /// When the old rules took over.
    fn since(self) -> i64 {
        self.before.edition.follows.map_or(i64::MIN, |(_, since)| since.time)
    }

    /// If the new rule has had batches end within the old rule's unfinished one, the first instant that no rule has reported on.
    fn unreported_from(self, name: &str, edit: Position) -> Option<i64> {
        let [old, new] = self.rules(name)?.map(|rule| rule.last_batch_end(edit.first_open()));
        Some(old?.saturating_add(1)).filter(|&from| Some(from) <= new)
    }
}

type Waiting = HashMap<Subject, Wait>;

#[derive(Default)]
struct Wait {
    pending: usize,
    /// From this time on every match counts, since the edit may have split an open session or batch into many.
    split_from: Option<i64>,
    /// As many of the new rule's latest matches, each with its place among all.
    latest: VecDeque<(u64, Firing)>,
}

impl Wait {
    fn trim(&mut self) {
        let is_whole = |(_, firing): &(u64, Firing)| self.split_from.is_none_or(|from| firing.at.as_nanos() < from);
        while self.latest.len() > self.pending && self.latest.front().is_some_and(is_whole) {
            self.latest.pop_front();
        }
    }
}
