//! TEMPORARY outline of the rest of the API. The names and signatures stay.
#![allow(unused_variables, missing_docs, clippy::todo, clippy::new_without_default)]

use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use crate::{Match, Result, Rules, Store, Summary, Timestamp, Value};

impl Store {
    pub fn drop_monitor(&self, name: &str) -> Result<()> {
        todo!()
    }
    pub fn status(&self) -> Result<Status> {
        todo!()
    }
    pub fn verify(&self) -> Result<Verification> {
        todo!()
    }
    /// Only records the policy. Running monitors apply it now and then, and so does `retain`.
    pub fn set_retention(&self, type_name: &str, retention: Retention) -> Result<()> {
        todo!()
    }
    /// Removes what the policies let go. Gives the number of events removed.
    pub fn retain(&self) -> Result<u64> {
        todo!()
    }
    pub fn compact(&self) -> Result<()> {
        todo!()
    }
    pub fn backup(&self, dir: impl AsRef<Path>) -> Result<()> {
        todo!()
    }
}

/// FromStr and Display: `event`, `system`, `manual`, `heartbeat:Type`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    Event,
    System,
    Manual,
    Heartbeat(String),
}
impl std::str::FromStr for Clock {
    type Err = crate::Error;
    fn from_str(text: &str) -> Result<Self> {
        todo!()
    }
}
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    Beginning,
    Now,
    At(Timestamp),
}
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retention {
    Forever,
    For(Duration),
    Needed,
}

/// Options left out keep their stored values.
#[derive(Debug)]
pub struct MonitorBuilder {}
impl MonitorBuilder {
    pub fn start(self, start: Start) -> Self {
        todo!()
    }
    pub fn lateness(self, lateness: Duration) -> Self {
        todo!()
    }
    pub fn clock(self, clock: Clock) -> Self {
        todo!()
    }
    /// `None` is never.
    pub fn idle(self, idle: Option<Duration>) -> Self {
        todo!()
    }
    pub fn max_ahead(self, ahead: Duration) -> Self {
        todo!()
    }
    pub fn param(self, name: &str, value: impl Into<Value>) -> Self {
        todo!()
    }
    pub fn max_memory(self, bytes: usize) -> Self {
        todo!()
    }
    pub fn accept_gap(self, accept: bool) -> Self {
        todo!()
    }
    /// Any text, kept with the monitor, such as the path of its rule file. See `Journal::label`.
    pub fn label(self, label: &str) -> Self {
        todo!()
    }
    /// Declares the rules' types, then creates or resumes. `Busy` if it is open elsewhere.
    pub fn open(self) -> Result<Monitor> {
        todo!()
    }
}

#[derive(Debug)]
pub struct Monitor {}
impl Monitor {
    /// One bounded step: stored matches above the acknowledged id first, then new ones, once they are durable.
    /// When caught up it lets the machine move the clock (system, idle), and waits up to `timeout` for a match.
    pub fn poll(&mut self, timeout: Duration) -> Result<Vec<Match>> {
        todo!()
    }
    /// The same step, but it never waits and the machine never moves the clock: for while your inputs have a backlog.
    /// `None` when there is nothing to do.
    pub fn catch_up(&mut self) -> Result<Option<Vec<Match>>> {
        todo!()
    }
    /// This match and those before it are delivered. Stored by the next step, `close` or drop.
    pub fn ack(&mut self, found: &Match) -> Result<()> {
        todo!()
    }
    pub fn clock(&self) -> Option<Timestamp> {
        todo!()
    }
    pub fn pending(&mut self) -> Vec<Match> {
        todo!()
    }
    /// Takes what an operator should hear: late and far-future events, pending matches that a rule change dropped.
    pub fn notices(&mut self) -> Vec<String> {
        todo!()
    }
    /// Since it was opened.
    pub fn summary(&mut self) -> Summary {
        todo!()
    }
    pub fn close(self) -> Result<()> {
        todo!()
    }
}

#[derive(Debug, Clone)]
pub struct Journal {}
impl Journal {
    pub fn label(&self) -> Option<&str> {
        todo!()
    }
    pub fn clock(&self) -> Option<Timestamp> {
        todo!()
    }
    /// The stored matches with an id above `after`, to the present end. Call it again to follow.
    pub fn matches(&self, after: u64) -> impl Iterator<Item = Result<Match>> + use<> {
        std::iter::empty()
    }
    /// Only events of the types and streams that the rules read are listed.
    pub fn late(&self) -> impl Iterator<Item = Result<LateEvent>> + use<> {
        std::iter::empty()
    }
    pub fn pending(&self) -> Result<Vec<Match>> {
        todo!()
    }
}

/// Serialize: {"seq":3,"type":"Paid","stream":"DEFAULT","at":…,"clock":…,"lateness_needed":"20s"}.
#[derive(Debug, Clone, Serialize)]
pub struct LateEvent {}
impl LateEvent {
    pub fn seq(&self) -> u64 {
        todo!()
    }
    pub fn type_name(&self) -> &str {
        todo!()
    }
    pub fn stream(&self) -> &str {
        todo!()
    }
    pub fn at(&self) -> Timestamp {
        todo!()
    }
    pub fn clock(&self) -> Timestamp {
        todo!()
    }
    pub fn lateness_needed(&self) -> Duration {
        todo!()
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Status {}
impl Status {
    pub fn to_prometheus(&self) -> String {
        todo!()
    }
}
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        todo!()
    }
}
#[derive(Debug, Clone, Serialize)]
pub struct Verification {}
impl Verification {
    pub fn is_sound(&self) -> bool {
        todo!()
    }
}
impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        todo!()
    }
}

impl MonitorBuilder {
    pub(crate) fn new(store: &Store, name: &str, rules: &Rules) -> Self {
        todo!()
    }
}
pub(crate) struct Recalled {
    pub driver: crate::live::Driver,
    pub rows: u64,
    pub gaps: Vec<(String, whilst_storage::model::Timestamp)>,
}
impl Journal {
    pub(crate) fn open(store: &Store, snapshot: whilst_storage::Snapshot, name: &str) -> Result<Self> {
        todo!()
    }
    pub(crate) fn replay(
        &self,
        rules: &Rules,
        params: crate::params::Params,
        period: crate::time::Period,
        max: Option<usize>,
    ) -> Result<(Recalled, crate::live::Cut)> {
        todo!()
    }
}
