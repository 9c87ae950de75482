//! What a change of rules does to each of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};
use whilst_query::{Firing, GroupPlan};

use super::recovery::{Gap, Recovery};
use super::repeat::events_of;
use crate::gaps::gap_text;
use crate::live::Driver;
use crate::{Error, ErrorKind, Match, Timestamp};

/// How many of the pending matches that a change of rules drops are shown one by one.
const DROPPED_SHOWN: usize = 10;
/// To compare pending matches takes kilobytes for each, so more than these are only counted.
const MOST_COMPARED: u64 = 1 << 15;

/// What opening a monitor with other rules would do to one rule. See [`MonitorBuilder::preview`](crate::MonitorBuilder::preview).
///
/// It serializes as `{"name":…,"outcome":…}`, where that is `keeps`, `warms_up` (with the time `from`, which is null for the
/// whole log), `lacks_history` (with a `reason`) or `removed`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RuleEdit {
    rule: String,
    outcome: EditOutcome,
}

/// What becomes of a rule's state.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum EditOutcome {
    /// It means the same, as do the rules that it is tied to by actions.
    Keeps,
    /// It is new or changed, and reads the log from this time on, or all of it.
    WarmsUp(Option<Timestamp>),
    /// It is new or changed, and retention has removed rows that it needs. The text says which.
    LacksHistory(String),
    /// It is gone, with its pending matches.
    Removed,
}

impl RuleEdit {
    /// The rule's name.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// What becomes of its state.
    pub fn outcome(&self) -> &EditOutcome {
        &self.outcome
    }
}

impl Serialize for RuleEdit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &self.rule)?;
        match &self.outcome {
            EditOutcome::Keeps => map.serialize_entry("outcome", "keeps")?,
            EditOutcome::WarmsUp(from) => {
                map.serialize_entry("outcome", "warms_up")?;
                map.serialize_entry("from", from)?;
            }
            EditOutcome::LacksHistory(gap) => {
                map.serialize_entry("outcome", "lacks_history")?;
                map.serialize_entry("reason", gap)?;
            }
            EditOutcome::Removed => map.serialize_entry("outcome", "removed")?,
        }
        map.end()
    }
}

impl fmt::Display for RuleEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ", self.rule)?;
        match &self.outcome {
            EditOutcome::Keeps => write!(f, "keeps its state"),
            EditOutcome::WarmsUp(Some(from)) => write!(f, "warms up from {from}"),
            EditOutcome::WarmsUp(None) => write!(f, "warms up from the whole log"),
            EditOutcome::LacksHistory(gap) => write!(f, "cannot warm up: {gap}"),
            EditOutcome::Removed => write!(f, "is removed, and loses its state"),
        }
    }
}

/// The new rules in firing order within their groups, and then those that are gone.
pub(super) fn edits(recovery: Recovery<'_>, is_kept: impl Fn(&GroupPlan) -> bool, before: &[&str]) -> Vec<RuleEdit> {
    let (mut edits, mut gone) = (Vec::new(), BTreeSet::from_iter(before.iter().copied()));
    for group in recovery.plan.groups() {
        let from = recovery.needed_to_warm_up(group);
        let outcome = match (!is_kept(group)).then(|| recovery.gaps(group, from).next()) {
            None => EditOutcome::Keeps,
            Some(Some(gap)) => EditOutcome::LacksHistory(gap_text(gap.source, gap.end)),
            Some(None) => EditOutcome::WarmsUp(Some(Timestamp::from_nanos(from)).filter(|from| *from > Timestamp::MIN)),
        };
        for rule in group.rule_names() {
            gone.remove(&**rule);
            edits.push(RuleEdit { rule: rule.to_string(), outcome: outcome.clone() });
        }
    }
    edits.extend(gone.into_iter().map(|rule| RuleEdit { rule: rule.to_owned(), outcome: EditOutcome::Removed }));
    edits
}

pub(super) fn refusal(monitor: &str, rule: &str, gap: &str) -> Error {
    let message = format!(
        "the monitor `{monitor}` must warm {rule:?} up from the log, as after a change of that rule or of its types, but {gap}. \
         Accept the gap (--accept-gap) to go on without them; the other rules keep their state"
    );
    Error::new(ErrorKind::Conflict, message)
}

impl Gap<'_> {
    pub(super) fn refusal(&self, monitor: &str) -> Error {
        refusal(monitor, self.group.rule_names().next().map_or("", |name| name), &gap_text(self.source, self.end))
    }
}

/// Says which matches were pending under the old rules, and have no like under the new ones.
pub(super) fn dropped(
    replaced: &mut Driver,
    is_owed: impl Fn(&Firing) -> bool,
    new: &mut Driver,
    overdue: &[Firing],
) -> Vec<String> {
    let (mut dropped, mut kept) = match replaced.count_pending() {
        0 => return Vec::new(),
        before => match new.count_pending() {
            after if before.max(after) > MOST_COMPARED => {
                return vec![format!(
                    "{before} matches of the changed rules were pending, and {after} of all rules are now"
                )];
            }
            _ => (replaced.pending(), new.pending()),
        },
    };
    kept.extend_from_slice(overdue);
    dropped.retain(is_owed);
    // The variables may have changed too, and then the rule and the deadline must do.
    cancel(&mut dropped, &mut kept, |it| format!("{:?}", (&it.rule, it.at, Match::new(it.clone()).to_string())));
    // One that only has another deadline, or whose rule has another name, is still to come.
    let values = |it: &Firing| Vec::from_iter(Match::new(it.clone()).bindings().map(|(_, value)| value.to_string()));
    cancel(&mut dropped, &mut kept, |it| format!("{:?}", (&it.rule, values(it))));
    cancel(&mut dropped, &mut kept, |it| format!("{:?}", (it.at, values(it))));
    let events = |it: &Firing| Vec::from_iter(events_of(it).map(|event| event.seq));
    let (mut with_events, mut others) = kept.into_iter().partition(|it| !events(it).is_empty());
    cancel(&mut dropped, &mut with_events, |it| format!("{:?}", (&it.rule, events(it))));
    with_events.append(&mut others);
    kept = with_events;
    kept.retain(|new| dropped.iter().find(|old| old.rule == new.rule).is_some_and(|old| old.names != new.names));
    cancel(&mut dropped, &mut kept, |it| format!("{:?}", (&it.rule, it.at)));
    let more = dropped.len().checked_sub(DROPPED_SHOWN).filter(|&more| more > 0);
    let shown = dropped.into_iter().take(DROPPED_SHOWN).map(Match::new);
    let shown = shown.map(|found| format!("the change of rules dropped the pending match {found}"));
    shown.chain(more.map(|more| format!("the change of rules dropped {more} more pending matches"))).collect()
}

/// Removes from both lists the pairs that have equal keys.
fn cancel(old: &mut Vec<Firing>, new: &mut Vec<Firing>, key: impl Fn(&Firing) -> String) {
    let mut by_key: BTreeMap<String, Vec<Firing>> = BTreeMap::new();
    new.drain(..).for_each(|firing| by_key.entry(key(&firing)).or_default().push(firing));
    old.retain(|firing| by_key.get_mut(&key(firing)).and_then(Vec::pop).is_none());
    new.extend(by_key.into_values().flatten());
}
