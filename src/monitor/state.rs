//! The record that a monitor rewrites with each commit.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use whilst_query::{GroupPlan, Position};
use whilst_storage::model::silences;
use whilst_storage::{List, Log, LogPosition, Snapshot};

use super::clock::Marks;
use super::repeat::Repeat;
use super::settings::Settings;
use crate::error::choices;
use crate::gaps::Known;
use crate::live::{look_ahead, look_back, settled};
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// In the list of checkpoints.
    pub id: u64,
    pub at: Position,
    pub bytes: u64,
    /// That of the rules which were in force.
    #[serde(default)]
    pub edition: u64,
    /// Whether some rules begin here with a state that the log alone does not give, as after an edit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_takeover: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Corrections {
    /// The first instant that may be corrected. Format 1 has none, and what it told stands as it is.
    pub from: Option<i64>,
    /// The sequence number of the last event that was listed as late.
    pub listed: u64,
    /// The late events of which all that follows has been told.
    pub corrected: u64,
    pub retracted: u64,
}

/// By rule. The lists are in the order of the rules of the edition in force, so that a commit writes no names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub matches: Vec<u64>,
    /// As last measured.
    pub state_bytes: Vec<u64>,
    /// The matches of the rules that are gone, which may come back.
    pub removed: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    pub settings: Settings,
    /// The id, in the journal, of the rules in force.
    pub edition: u64,
    /// What fires up to here is never reported.
    pub start: Position,
    /// Nor is what a rule could not know, since retention had removed rows before it warmed up.
    #[serde(default, skip_serializing_if = "Known::is_all")]
    pub known: Known,
    /// Nor are these. They are like an edition's `repeats`, but of events that came after the edit.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub late_repeats: BTreeSet<Repeat>,
    /// How many of the log's rows and advances have been judged.
    pub seq: u64,
    pub advances: u64,
    /// How many rows the log had when it was made.
    #[serde(default)]
    pub made_after: u64,
    pub marks: Marks,
    /// What fires up to here is stored. It trails [`State::target`] while a backlog is worked off.
    pub done: Position,
    /// The last match that was acknowledged.
    pub delivered: u64,
    /// Retention keeps the lines after this one too, for readers with cursors of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_after: Option<u64>,
    /// The oldest first.
    pub checkpoints: Vec<Checkpoint>,
    #[serde(default)]
    pub corrections: Corrections,
    /// As last counted, for `status`.
    pub pending: u64,
    pub state_bytes: u64,
    /// Format 1 did not store them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<Counts>,
}

impl State {
    pub fn new() -> State {
        State {
            settings: Settings::default(),
            edition: 0,
            start: Position::START,
            known: Known::default(),
            late_repeats: BTreeSet::new(),
            seq: 0,
            advances: 0,
            made_after: 0,
            marks: Marks::new(),
            done: Position::START,
            delivered: 0,
            kept_after: None,
            checkpoints: Vec::new(),
            corrections: Corrections { from: Some(i64::MIN), ..Corrections::default() },
            pending: 0,
            state_bytes: 0,
            rules: None,
        }
    }

    pub fn of(snapshot: &Snapshot, name: &str) -> Result<State> {
        let missing = || {
            let known = choices(snapshot.monitors().into_iter().map(|(name, _)| name));
            Error::new(ErrorKind::NotFound, format!("the store has no monitor `{name}`; {known}"))
        };
        State::decode(name, snapshot.monitor(name).ok_or_else(missing)?)
    }

    pub fn decode(name: &str, stored: &whilst_storage::Monitor) -> Result<State> {
        serde_json::from_slice(&stored.state).map_err(|_| unreadable("the record", name))
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// Changes nothing but the last match delivered.
    pub fn acknowledge(log: &Log, name: &str, id: u64) -> Result<()> {
        log.write(|txn| {
            let Some(stored) = txn.monitor(name).cloned() else { return Ok(()) };
            let state = State::decode(name, &stored)?;
            let state = State { delivered: state.delivered.max(id), ..state }.encode();
            Ok(txn.put_monitor(name, whilst_storage::Monitor { state, ..stored })?)
        })
    }

    pub fn position(&self) -> LogPosition {
        LogPosition { seq: self.seq, advances: self.advances }
    }

    /// How far the rules can go with what has been judged.
    pub fn target(&self) -> Position {
        Position { time: settled(&self.marks.stretches, self.marks.now), seq: self.seq }
    }

    /// What fires up to here is not reported again.
    pub fn quiet(&self) -> Position {
        self.done.max(self.start)
    }

    /// From which time rules with this lookback must read the log, to be exact from an instant on.
    pub fn look_back(&self, instant: i64, lookback: Option<i64>) -> i64 {
        lookback.map_or(i64::MIN, |lookback| look_back(instant, lookback, silences(&self.marks.stretches)))
    }

    /// The last instant on which what enters at a time can bear, for rules with this lookback.
    pub fn look_ahead(&self, time: i64, lookback: i64) -> i64 {
        look_ahead(time, lookback, silences(&self.marks.stretches))
    }

    pub fn has_reached_origin(&self) -> bool {
        self.marks.origin.is_some_and(|origin| origin <= self.done)
    }

    /// No match before this instant is corrected.
    pub fn final_before(&self) -> i64 {
        let by_age = self.settings.final_after.map(|age| self.done.time.saturating_sub(age));
        by_age.max(self.corrections.from).unwrap_or(i64::MIN)
    }

    /// Takes note of the time that retention, or the drop of a type, has made final.
    pub fn close_as_listed(&mut self, snapshot: &Snapshot, monitor: &str) {
        let closed = snapshot.list(monitor, List::Matches).closed;
        self.corrections.from = self.corrections.from.max(closed.map(|time| time.saturating_add(1)));
    }

    /// The first instant for whose corrections `needed` retention keeps the rows.
    pub fn correctable_from(&self) -> i64 {
        const HOUR: i64 = 3_600_000_000_000;
        self.final_before().max(self.settings.final_after.map_or(self.done.time.saturating_sub(HOUR), |_| i64::MIN))
    }

    /// The earliest entry time that a rule group may need, to recover or to be changed.
    pub fn needs_from(&self, group: &GroupPlan, is_saved: bool) -> i64 {
        let recovery = match &self.checkpoints[..] {
            _ if !is_saved => i64::MAX,
            [.., older, newest] if !newest.is_takeover => older.at.time,
            _ => i64::MIN,
        };
        let history = group.lookback().or(group.warm_up().map(|it| it.needed));
        history.map_or(recovery, |_| recovery.min(self.look_back(self.done.time, history)))
    }

    /// The earliest entry time that it may read for a correction.
    pub fn wants_from(&self, group: &GroupPlan) -> i64 {
        let from = self.correctable_from();
        let basis = || self.checkpoints.iter().rfind(|it| it.at.time < from).map_or(i64::MIN, |it| it.at.time);
        group.lookback().map_or_else(basis, |lookback| self.look_back(from, Some(lookback)))
    }
}

pub(super) fn unreadable(what: &str, monitor: &str) -> Error {
    Error::corrupt(format!("{what} of the monitor `{monitor}` cannot be read"))
}
