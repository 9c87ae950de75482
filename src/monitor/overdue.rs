//! Matches that were pending when their rule was edited, and that the edited rule would have given already, as when a
//! deadline, a session gap or a batch is shortened. Neither rule would report them in its own time.
//!
//! They follow from the log alone, so a correction finds them again.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use whilst_query::program::{ExprKind, Program, Rule};
use whilst_query::{Beginning, Firing, GroupPlan, Position};
use whilst_storage::List;
use whilst_storage::model::Value;

use super::checkpoints::removed_until;
use super::edition::Planned;
use super::matches::{Editions, Heading, Kind, Names};
use super::recall::recall;
use super::recovery::{Recovery, meanings};
use crate::live::Driver;
use crate::{ErrorKind, Result};

/// A change of rules.
#[derive(Clone, Copy)]
pub(super) struct Succession<'a> {
    pub before: &'a Planned,
    pub after: &'a Planned,
}

/// A rule's name, and what one of its matches is about.
type Subject = (Arc<str>, Vec<u8>);

/// The variables that tell what a rule's matches are about, before the edit and after it.
type Variables = [Vec<String>; 2];

/// The gate of a rule with `@once` tells its untold episodes itself.
pub(super) fn can_be_overdue(program: &Program, name: &str) -> bool {
    rule(program, name).is_some_and(|rule| rule.branches.iter().all(|branch| branch.once.is_none()))
}

/// The first instant at which the log still tells whether a match of these rules was due.
pub(super) fn known_from(recovery: Recovery<'_>, group: &GroupPlan) -> i64 {
    let after = |end| group.warm_up().map_or(i64::MAX, |it| recovery.state.look_ahead(end, it.needed));
    let removed = removed_until(&recovery.snapshot.streams(), recovery.plan, group);
    let from = removed.map_or(i64::MIN, |end| after(end).saturating_add(1));
    from.max(recovery.state.corrections.from.unwrap_or(i64::MIN))
}

impl Succession<'_> {
    /// Whether a group of the new rules has changed, and has a rule whose pending matches it takes on.
    pub fn inherits(self, group: &GroupPlan) -> bool {
        group.rule_names().any(|name| self.variables(name).is_some())
            && self.before.plan.groups().iter().all(|old| old.meaning() != group.meaning())
    }

    /// Whether anything can be overdue, given the old rules as they stand. To find out what takes another warm-up.
    pub fn may_owe(self, old: &mut Driver) -> bool {
        old.count_pending() > 0
            || !old.awaited().is_empty()
            || self.after.rules.program().rules.iter().any(|it| self.unreported_from(&it.name, old.done()).is_some())
    }

    /// Those of the groups that are wanted, in order of time. `recovery` is of the new rules, as of the edit. The editions
    /// before `edition` are the old ones.
    pub fn overdue(
        self,
        recovery: Recovery<'_>,
        edition: u64,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Firing>> {
        match self.find(recovery, edition, is_wanted) {
            // Rules that fail on rows from before their time must still be able to take over.
            Err(error) if error.kind() == ErrorKind::InvalidRule => Ok(Vec::new()),
            found => found,
        }
    }

    fn find(self, recovery: Recovery<'_>, edition: u64, is_wanted: impl Fn(usize) -> bool) -> Result<Vec<Firing>> {
        let (state, groups) = (recovery.state, recovery.plan.groups());
        let heirs = groups.iter().enumerate().filter(|(index, group)| is_wanted(*index) && self.inherits(group));
        let rules = heirs.flat_map(|(_, group)| group.rule_names());
        let subjects = Subjects {
            variables: rules.filter_map(|name| Some((Arc::clone(name), self.variables(name)?))).collect(),
            names: Names::new(recovery.monitor, edition, &self.after.edition),
        };
        let (mut waiting, mut waits) = self.pending(recovery, &subjects)?;
        let batches =
            subjects.variables.keys().filter_map(|name| Some((name, self.unreported_from(name, state.done)?)));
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
        let (mut firings, mut overdue, mut serial) = (Vec::new(), Vec::new(), 0);
        while !driver.has_reached(state.done) {
            driver.step(state.done, &mut firings)?;
            for firing in firings.drain(..).filter(|it| firsts.get(&it.rule) <= Some(&it.at.as_nanos())) {
                serial += 1;
                if let Some(&from) = batches.get(&firing.rule) {
                    overdue.extend((firing.at.as_nanos() >= from).then_some((serial, firing)));
                } else if let Some(wait) = subjects.of_new(&firing).and_then(|subject| waiting.get_mut(&subject)) {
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
        drop_told(recovery, &subjects, &mut waiting)?;
        overdue.extend(waiting.into_values().flat_map(|wait| wait.latest));
        overdue.sort_unstable_by_key(|(serial, _)| *serial);
        Ok(overdue.into_iter().map(|(_, firing)| firing).collect())
    }

    /// What the old rules had pending, and for each that had any, the earliest time at which such a match can have begun.
    fn pending(self, recovery: Recovery<'_>, subjects: &Subjects) -> Result<(Waiting, HashMap<Arc<str>, i64>)> {
        let (old, kept) = (Recovery { plan: &self.before.plan, ..recovery }, meanings(recovery.plan));
        let (mut waiting, mut waits, mut beginnings) = (Waiting::new(), HashMap::new(), Vec::new());
        for group in old.plan.groups() {
            let has_heir = group.rule_names().any(|name| subjects.variables.contains_key(name));
            let is_wanted = has_heir && !kept.contains(&group.meaning());
            beginnings.push(if is_wanted { old.warming_up(group) } else { Beginning::Off });
            waits.extend(group.rule_names().map(|name| (Arc::clone(name), old.needed_to_warm_up(group))));
        }
        let mut driver = recall(old, &mut beginnings, old.state.quiet(), old.state.settings.max_memory)?.driver;
        driver.run_to(old.state.done, &mut Vec::new())?;
        for subject in driver.awaited().iter().filter_map(|firing| subjects.of_old(firing)) {
            let splits = self.rules(&subject.0).is_some_and(|[old, new]| new.session_gap() < old.session_gap());
            let wait = waiting.entry(subject).or_default();
            (wait.pending, wait.split_from) = (wait.pending + 1, splits.then_some(self.since()));
        }
        let waits = waiting.keys().filter_map(|(rule, _)| Some((Arc::clone(rule), *waits.get(rule)?))).collect();
        Ok((waiting, waits))
    }

    fn rules(&self, name: &str) -> Option<[&Rule; 2]> {
        Some([rule(self.before.rules.program(), name)?, rule(self.after.rules.program(), name)?])
    }

    /// When the old rules took over.
    fn since(self) -> i64 {
        self.before.edition.follows.map_or(i64::MIN, |(_, since)| since.time)
    }

    /// If the new rule has had batches end within the old rule's unfinished one, the first instant that no rule has reported on.
    fn unreported_from(self, name: &str, edit: Position) -> Option<i64> {
        let [old, new] = self.rules(name)?.map(|rule| rule.last_batch_end(edit.first_open()));
        Some(old?.saturating_add(1).max(self.since())).filter(|&from| Some(from) <= new)
    }

    /// Those that have kept their names. If none has, they are paired in order.
    fn variables(self, name: &str) -> Option<Variables> {
        let of = |planned: &Planned| -> Option<Vec<String>> {
            let program = planned.rules.program();
            let rule = rule(program, name).filter(|_| can_be_overdue(program, name))?;
            let subject = rule.subject(|type_id| program.types[type_id].def.is_event());
            // Its events tell it best. A computed value, such as the deadline, may be what the edit has changed.
            let rank = |at: usize| match rule.branches.first()?.bindings[at].kind {
                _ if !subject[at] => None,
                ExprKind::Row(_) => Some(3),
                ExprKind::Read(..) => Some(2),
                _ => Some(1),
            };
            let best = (0..subject.len()).filter_map(rank).max().unwrap_or(0);
            Some((0..subject.len()).filter(|&at| rank(at) == Some(best)).map(|at| rule.bindings[at].clone()).collect())
        };
        let (old, new) = (of(self.before)?, of(self.after)?);
        let shared = Vec::from_iter(old.iter().filter(|it| new.contains(it)).cloned());
        Some(if shared.is_empty() { [old, new] } else { [shared.clone(), shared] })
    }
}

fn rule<'p>(program: &'p Program, name: &str) -> Option<&'p Rule> {
    program.rules.iter().find(|rule| &*rule.name == name)
}

struct Subjects {
    variables: HashMap<Arc<str>, Variables>,
    names: Names,
}

impl Subjects {
    fn of_old(&self, firing: &Firing) -> Option<Subject> {
        self.by(firing, &self.variables.get(&firing.rule)?[0])
    }

    fn of_new(&self, firing: &Firing) -> Option<Subject> {
        self.by(firing, &self.variables.get(&firing.rule)?[1])
    }

    fn by(&self, firing: &Firing, variables: &[String]) -> Option<Subject> {
        let value = |name: &String| match firing.values.get(firing.names.iter().position(|it| it == name)?)? {
            // The edit may have given its type more fields.
            Value::Record(record) if record.seq.is_some() => record.seq.map(|seq| Value::Long(seq as i64)),
            other => Some(other.clone()),
        };
        let values = variables.iter().map(value).collect::<Option<Vec<_>>>()?;
        Some((Arc::clone(&firing.rule), self.names.key(values.iter())))
    }
}

type Waiting = HashMap<Subject, Wait>;

#[derive(Default)]
struct Wait {
    pending: usize,
    /// From this time on every match counts, since a shorter gap may have split the open session into many.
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

/// Leaves out what an earlier edition has told since it was due, as when a deadline is lengthened and then put back.
fn drop_told(recovery: Recovery<'_>, subjects: &Subjects, waiting: &mut Waiting) -> Result<()> {
    let firsts = waiting.values().filter_map(|wait| wait.latest.front());
    let Some(first) = firsts.map(|(_, firing)| firing.at.as_nanos()).min() else { return Ok(()) };
    let (snapshot, monitor) = (recovery.snapshot, recovery.monitor);
    let (mut editions, mut told) = (Editions::new(snapshot.clone(), monitor, None), HashMap::new());
    for entry in snapshot.entries_marked(monitor, List::Matches, first..=recovery.state.done.time)? {
        let entry = entry?;
        match Heading::of(&entry).map(|(heading, _)| heading).filter(|it| it.edition < subjects.names.edition) {
            Some(Heading { kind: Kind::Lost { retracts, .. }, .. }) => drop(told.remove(&retracts)),
            Some(Heading { edition, .. }) => {
                let subject = subjects.of_old(&editions.names(edition)?.decode(&entry)?.found().firing);
                told.extend(subject.filter(|it| waiting.contains_key(it)).map(|it| (entry.id, (it, entry.mark))));
            }
            None => {}
        }
    }
    for (subject, at) in told.into_values() {
        waiting.entry(subject).or_default().latest.retain(|(_, firing)| firing.at.as_nanos() > at);
    }
    Ok(())
}
