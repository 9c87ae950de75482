//! Which matches of a rule before an edit and after it are about the same thing.

use std::collections::HashMap;
use std::sync::Arc;

use whilst_query::program::{ExprKind, Program, Rule};
use whilst_query::{Beginning, Firing, GroupPlan};
use whilst_storage::model::Value;
use whilst_storage::{List, Snapshot};

use super::edition::Planned;
use super::matches::{Editions, Heading, Kind, Names};
use super::recall::recall;
use super::recovery::Recovery;
use super::state::State;
use crate::live::Driver;
use crate::{ErrorKind, Result};

/// A change of rules.
#[derive(Clone, Copy)]
pub(super) struct Succession<'a> {
    pub before: &'a Planned,
    pub after: &'a Planned,
    /// The editions before this one are the old ones.
    pub edition: u64,
    pub corrected: Option<&'a Corrected>,
}

/// What the old editions have told, in the middle of a correction.
pub(super) struct Corrected {
    /// With the lines of its earlier commits.
    pub snapshot: Snapshot,
    /// The ids that its next commit retracts, and the matches that it gains.
    pub lost: Vec<u64>,
    pub gained: Vec<Firing>,
}

/// A rule's name, and what one of its matches is about.
pub(super) type Subject = (Arc<str>, Vec<u8>);

/// The variables that tell what a rule's matches are about, before the edit and after it.
type Variables = [Vec<String>; 2];

/// The gate of such a rule hands its episodes over itself.
pub(super) fn has_episodes(program: &Program, name: &str) -> bool {
    rule(program, name).is_some_and(|rule| rule.branches.iter().any(|branch| branch.once.is_some()))
}

/// Rules that fail on rows from before their time must still be able to take over.
pub(super) fn unless_failing<T>(found: Result<Vec<T>>) -> Result<Vec<T>> {
    found.or_else(|error| if error.kind() == ErrorKind::InvalidRule { Ok(Vec::new()) } else { Err(error) })
}

fn rule<'p>(program: &'p Program, name: &str) -> Option<&'p Rule> {
    program.rules.iter().find(|rule| &*rule.name == name)
}

impl Succession<'_> {
    /// Whether a group of the new rules has changed, and has a rule whose pending matches it takes on.
    pub fn inherits(self, group: &GroupPlan) -> bool {
        self.before.plan.groups().iter().all(|old| old.meaning() != group.meaning())
            && group.rule_names().any(|name| self.variables(name).is_some())
    }

    /// What each match is about that the old rules have yet to report.
    pub fn awaited_before(self, state: &State, subjects: &Subjects, old: &mut Driver) -> Vec<Subject> {
        let awaited = old.awaited().into_iter().filter(|firing| self.before.edition.reports(state, firing));
        awaited.filter_map(|firing| subjects.of_old(&firing)).collect()
    }

    /// The current matches of the old editions from an instant up to the edit, each with its instant.
    pub fn told(
        self,
        Recovery { snapshot, monitor, state, .. }: Recovery<'_>,
        subjects: &Subjects,
        from: i64,
        is_wanted: impl Fn(&Subject) -> bool,
    ) -> Result<Vec<(Subject, i64)>> {
        let snapshot = self.corrected.map_or(snapshot, |it| &it.snapshot);
        let (mut editions, mut told) = (Editions::new(snapshot.clone(), monitor, None), HashMap::new());
        for entry in snapshot.entries_marked(monitor, List::Matches, from..=state.done.time)? {
            let entry = entry?;
            match Heading::of(&entry).map(|(heading, _)| heading).filter(|it| it.edition < self.edition) {
                Some(Heading { kind: Kind::Lost { retracts, .. }, .. }) => drop(told.remove(&retracts)),
                Some(Heading { edition, .. }) => {
                    let subject = subjects.of_old(&editions.names(edition)?.decode(&entry)?.found().firing);
                    told.extend(subject.filter(&is_wanted).map(|it| (entry.id, (it, entry.mark))));
                }
                None => {}
            }
        }
        self.corrected.iter().flat_map(|it| &it.lost).for_each(|id| drop(told.remove(id)));
        let gained = self.corrected.iter().flat_map(|it| &it.gained).filter(|it| it.at.as_nanos() >= from);
        let gained = gained.filter_map(|it| Some((subjects.of_old(it).filter(&is_wanted)?, it.at.as_nanos())));
        Ok(told.into_values().chain(gained).collect())
    }

    /// The old or the new rules that have changed, warmed up to the edit.
    pub fn warmed_up(recovery: Recovery<'_>, subjects: &Subjects, planned: &Planned) -> Result<Driver> {
        let (recovery, state) = (Recovery { plan: &planned.plan, ..recovery }, recovery.state);
        let beginning = |group| match GroupPlan::rule_names(group).any(|name| subjects.has_rule(name)) {
            true => recovery.warming_up(group),
            false => Beginning::Off,
        };
        let mut beginnings = Vec::from_iter(planned.plan.groups().iter().map(|group| beginning(group)));
        let mut driver = recall(recovery, &mut beginnings, state.quiet(), state.settings.max_memory)?.driver;
        driver.run_to(state.done, &mut Vec::new()).map(|()| driver)
    }

    /// The old rule and the new one.
    pub fn rules(&self, name: &str) -> Option<[&Rule; 2]> {
        Some([rule(self.before.rules.program(), name)?, rule(self.after.rules.program(), name)?])
    }

    /// Of the rules in the groups that are wanted, and that [inherit](Self::inherits).
    pub fn subjects(self, monitor: &str, is_wanted: impl Fn(usize) -> bool) -> Subjects {
        let groups = self.after.plan.groups().iter().enumerate();
        let heirs = groups.filter(|(index, group)| is_wanted(*index) && self.inherits(group));
        let rules = heirs.flat_map(|(_, group)| group.rule_names());
        Subjects {
            variables: rules.filter_map(|name| Some((Arc::clone(name), self.variables(name)?))).collect(),
            names: Names::new(monitor, self.edition, &self.after.edition),
        }
    }

    /// Those that have kept their names. If none has, they are paired in order.
    fn variables(self, name: &str) -> Option<Variables> {
        let of = |planned: &Planned| -> Option<Vec<String>> {
            let program = planned.rules.program();
            let rule = rule(program, name).filter(|_| !has_episodes(program, name))?;
            let subject = rule.subject(|type_id| program.types[type_id].def.is_event());
            // Its events tell it best. A computed value, such as the deadline, may be what the edit has changed.
            let rank = |at: usize| match rule.branches.first()?.bindings[at].kind {
                _ if !subject[at] => None,
                // An event that a rule inserts has the time of that firing, which the edit may move.
                ExprKind::Row(slot) if program.rules.iter().any(|it| it.feeds(&rule.branches[0].patterns[slot])) => {
                    Some(1)
                }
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

pub(super) struct Subjects {
    variables: HashMap<Arc<str>, Variables>,
    names: Names,
}

impl Subjects {
    pub fn rules(&self) -> impl Iterator<Item = &Arc<str>> {
        self.variables.keys()
    }

    fn has_rule(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    fn of_old(&self, firing: &Firing) -> Option<Subject> {
        self.by(firing, &self.variables.get(&firing.rule)?[0])
    }

    pub fn of_new(&self, firing: &Firing) -> Option<Subject> {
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
