//! The row that undid a monitor's match.
//!
//! A retraction says only which rows were read together. The rule is run with ever fewer of those, until one makes the difference.

use std::collections::BTreeSet;

use whilst_query::Firing;
use whilst_storage::model::Value;

use super::answer::{Finding, Seen};
use super::focus::stored_event;
use super::trial::Trial;
use crate::time::Period;
use crate::value::json::Shown;
use crate::{Change, Journal, Match, Result, Retraction};

/// A stored match has the fields of its own day, and NaN is not equal to itself.
fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Record(one), Value::Record(other)) => one.seq == other.seq && all_same(&one.fields, &other.fields),
        (Value::List(one), Value::List(other)) => one.len() == other.len() && all_same(one, other),
        (Value::Long(long), Value::Double(double)) => *long as f64 == *double,
        _ => one == other || serde_json::to_value(Shown(one)).ok() == serde_json::to_value(Shown(other)).ok(),
    }
}

pub(super) fn all_same(some: &[Value], others: &[Value]) -> bool {
    some.iter().zip(others).all(|(one, other)| same(one, other))
}

pub(super) fn look_alike(one: &Firing, other: &Firing) -> bool {
    one.at == other.at && one.rule == other.rule && all_same(&one.values, &other.values)
}

/// The retractions of any of these matches.
pub(super) fn retractions(journal: &Journal, matches: &[Match]) -> Result<Vec<Retraction>> {
    let ids: BTreeSet<u64> = matches.iter().filter_map(Match::id).collect();
    let first = ids.first().copied().filter(|_| journal.retracted_and_uncorrected().0 > 0);
    let mut retractions = Vec::new();
    for change in first.into_iter().flat_map(|first| journal.changes(first)) {
        if let Change::Lost(retraction) = change?
            && ids.contains(&retraction.retracts())
        {
            retractions.push(retraction);
        }
    }
    Ok(retractions)
}

pub(super) fn explain(trial: &Trial<'_>, journal: &Journal, retraction: &Retraction) -> Result<Finding> {
    let ((held, lost), told) =
        (retraction.read, format!("Match {} was retracted by {}", retraction.retracts(), retraction.id()));
    let first_row = journal.last_and_first_row().1.filter(|seq| (held + 1..=lost).contains(seq));
    Ok(match (culprit(trial, retraction.was(), held, lost)?, first_row) {
        (Some(seq), _) => naming(trial, seq, format!("{told}, since this came late:")),
        (None, Some(seq)) => {
            naming(trial, seq, format!("{told}, since the log turned out to begin earlier, with this:"))
        }
        (None, None) => format!("{told}, once the monitor had read the rows from @seq {} to {lost}.", held + 1).into(),
    })
}

/// For a match that stands although the log no longer gives it.
pub(super) fn uncorrected(trial: &Trial<'_>, journal: &Journal, found: &Match) -> Result<Option<Finding>> {
    let bound = found.firing.values.iter().filter_map(|it| if let Value::Record(row) = it { row.seq } else { None });
    let culprit = culprit(trial, found, bound.max().unwrap_or(0), journal.last_and_first_row().0)?;
    Ok(culprit
        .map(|seq| naming(trial, seq, "This would have undone it, but came too late to be corrected:".to_owned())))
}

/// The row that takes a match away, if the log gives it up to one row and not up to another.
fn culprit(trial: &Trial<'_>, found: &Match, mut held: u64, mut lost: u64) -> Result<Option<u64>> {
    let count = |seq: u64| -> Result<usize> {
        let mut run = trial.read_through(seq).run(trial.rule().clone(), Period::of(found.at()..=found.at())).run()?;
        run.try_fold(0, |count, other| Ok(count + usize::from(look_alike(&found.firing, &other?.firing))))
    };
    let before = count(held)?;
    if before <= count(lost)? {
        return Ok(None);
    }
    while lost - held > 1 {
        let middle = held + (lost - held) / 2;
        *if count(middle)? >= before { &mut held } else { &mut lost } = middle;
    }
    Ok(Some(lost))
}

fn naming(trial: &Trial<'_>, seq: u64, text: String) -> Finding {
    let stored = stored_event(trial.snapshot, seq).ok();
    let seen = stored.and_then(|record| Seen::of(&Value::Record(Box::new(record.inner)), None));
    Finding { text, events: seen.into_iter().collect() }
}
