//! TEMPORARY outline of the rest of the API. The names and signatures stay.
#![allow(unused_variables, missing_docs, clippy::todo, clippy::new_without_default)]

use std::borrow::Cow;
use std::fmt;
use std::ops::RangeBounds;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use crate::{Match, Record, Result, Rules, TimeSource, Timestamp, TypeInfo, Value};

#[derive(Debug, Clone)]
pub struct Store {}
impl Store {
    /// Opens the store, creating it if there is none.
    pub fn create(dir: impl AsRef<Path>) -> Result<Store> {
        todo!()
    }
    /// `NotFound` if there is none.
    pub fn open(dir: impl AsRef<Path>) -> Result<Store> {
        todo!()
    }
    pub fn open_read_only(dir: impl AsRef<Path>) -> Result<Store> {
        todo!()
    }
    pub fn temporary() -> Result<Store> {
        todo!()
    }
    pub fn builder() -> StoreBuilder {
        todo!()
    }
    pub fn declare(&self, rules: &Rules) -> Result<()> {
        todo!()
    }
    pub fn types(&self) -> Result<Vec<TypeInfo>> {
        todo!()
    }
    pub fn append<T: Serialize>(
        &self,
        target: impl Into<Target>,
        rows: impl IntoIterator<Item = T>,
    ) -> Result<Receipt> {
        todo!()
    }
    pub fn write(&self) -> Write {
        todo!()
    }
    pub fn position(&self, name: &str) -> Result<Option<Vec<u8>>> {
        todo!()
    }
    pub fn replay(&self, rules: &Rules) -> Run {
        todo!()
    }
    /// `name` is a query or a rule.
    pub fn query(&self, rules: &Rules, name: &str) -> Run {
        todo!()
    }
    pub fn events(&self) -> EventsBuilder {
        todo!()
    }

    pub fn monitor(&self, name: &str, rules: &Rules) -> MonitorBuilder {
        todo!()
    }
    /// What a monitor has stored. Works on a read-only store, and beside the running monitor. `NotFound` if there is none.
    pub fn journal(&self, monitor: &str) -> Result<Journal> {
        todo!()
    }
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

#[derive(Debug)]
pub struct StoreBuilder {}
impl StoreBuilder {
    pub fn time_source(self, source: impl TimeSource) -> Self {
        todo!()
    }
    /// Called when a write has waited long for another writer.
    pub fn on_long_wait(self, report: impl Fn(Duration) + Send + Sync + 'static) -> Self {
        todo!()
    }
    pub fn create(self, dir: impl AsRef<Path>) -> Result<Store> {
        todo!()
    }
    pub fn open(self, dir: impl AsRef<Path>) -> Result<Store> {
        todo!()
    }
    pub fn open_read_only(self, dir: impl AsRef<Path>) -> Result<Store> {
        todo!()
    }
    pub fn temporary(self) -> Result<Store> {
        todo!()
    }
}

#[derive(Debug, Clone)]
pub struct Target {}
impl Target {
    pub fn new(type_name: &str) -> Self {
        todo!()
    }
    pub fn stream(self, stream: &str) -> Self {
        todo!()
    }
}
impl From<&str> for Target {
    fn from(type_name: &str) -> Self {
        todo!()
    }
}

/// A field without a column is null. A Vec is moved, not copied.
#[derive(Debug)]
pub struct Columns {}
impl Columns {
    pub fn new() -> Self {
        todo!()
    }
    /// For a long or double field; for a Date field it counts the field's `@unit`, or milliseconds.
    pub fn i64<'a>(self, field: &str, values: impl Into<Cow<'a, [i64]>>) -> Self {
        todo!()
    }
    pub fn f64<'a>(self, field: &str, values: impl Into<Cow<'a, [f64]>>) -> Self {
        todo!()
    }
    pub fn bool(self, field: &str, values: &[bool]) -> Self {
        todo!()
    }
    /// `vec.into_iter().map(Timestamp::from_nanos)` reuses the Vec.
    pub fn timestamps(self, field: &str, values: impl IntoIterator<Item = Timestamp>) -> Self {
        todo!()
    }
    pub fn strings(self, field: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        todo!()
    }
    /// For any field, and the only way for a list.
    pub fn values(self, field: &str, values: impl IntoIterator<Item = Value>) -> Self {
        todo!()
    }
    /// Marks the rows that are null in the column added last.
    pub fn nulls(self, nulls: &[bool]) -> Self {
        todo!()
    }
    /// The number of rows, needed only when there is no column.
    pub fn rows(self, count: usize) -> Self {
        todo!()
    }
}

/// Send + 'static. A call that fails adds nothing, and its error has `row()`, `field()` and `reason()`.
#[derive(Debug)]
pub struct Write {}
impl Write {
    pub fn rows<T: Serialize>(&mut self, target: impl Into<Target>, rows: impl IntoIterator<Item = T>) -> Result<()> {
        todo!()
    }
    pub fn columns(&mut self, target: impl Into<Target>, columns: Columns) -> Result<()> {
        todo!()
    }
    /// Each successful `rows` or `columns` call so far is a part, numbered from 0. `order` names, for each row in turn,
    /// the part that it comes from.
    pub fn interleave(&mut self, order: &[u32]) -> Result<()> {
        todo!()
    }
    /// The commit fails with `InvalidArgument` if this is past the machine clock.
    pub fn advance(&mut self, to: Timestamp) {
        todo!()
    }
    pub fn force_advance(&mut self, to: Timestamp) {
        todo!()
    }
    /// The commit fails with `Conflict` unless the position is `expected`.
    pub fn position(&mut self, name: &str, expected: Option<&[u8]>, next: &[u8]) {
        todo!()
    }
    pub fn commit(self) -> Result<Receipt> {
        todo!()
    }
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Receipt {
    /// The sequence numbers that the rows were given.
    pub seqs: std::ops::Range<u64>,
}

/// A replay or a query, not yet started.
#[derive(Debug)]
pub struct Run {}
impl Run {
    /// Takes `(Bound, Bound)` too.
    pub fn range(self, range: impl RangeBounds<Timestamp>) -> Self {
        todo!()
    }
    pub fn drain(self, drain: bool) -> Self {
        todo!()
    }
    /// A query's parameter or a global. Text is parsed if the parameter has another type (a list as `a,b` or JSON).
    pub fn param(self, name: &str, value: impl Into<Value>) -> Self {
        todo!()
    }
    pub fn limit(self, matches: u64) -> Self {
        todo!()
    }
    pub fn max_memory(self, bytes: usize) -> Self {
        todo!()
    }
    /// Called after each piece of work with the rows read, and about how many there are to read.
    pub fn on_progress(self, report: impl FnMut(u64, u64) + Send + 'static) -> Self {
        todo!()
    }
    /// Replay only: with a monitor's clock, and without its late events.
    pub fn as_seen_by(self, monitor: &str) -> Self {
        todo!()
    }
    pub fn run(self) -> Result<Matches> {
        todo!()
    }
    pub fn count(self) -> Result<Summary> {
        todo!()
    }
}

#[derive(Debug)]
pub struct Matches {}
impl Matches {
    /// Whole once the iterator has ended.
    pub fn summary(&mut self) -> Summary {
        todo!()
    }
    /// Once the iterator has ended.
    pub fn pending(&mut self) -> Vec<Match> {
        todo!()
    }
}
impl Iterator for Matches {
    type Item = Result<Match>;
    fn next(&mut self) -> Option<Self::Item> {
        todo!()
    }
}

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Summary {
    pub read: u64,
    pub matched: u64,
    pub pending: u64,
    /// Only a monitor has any.
    pub late: u64,
    pub peak_state_bytes: usize,
    pub warnings: Vec<String>,
}

#[derive(Debug)]
pub struct EventsBuilder {}
impl EventsBuilder {
    /// May be given several times. Without it: all event types, and no facts.
    pub fn of_type(self, type_name: &str) -> Self {
        todo!()
    }
    /// Keeps the events whose interval meets the range.
    pub fn range(self, range: impl RangeBounds<Timestamp>) -> Self {
        todo!()
    }
    pub fn run(self) -> Result<Events> {
        todo!()
    }
    pub fn count(self) -> Result<u64> {
        todo!()
    }
}
#[derive(Debug)]
pub struct Events {}
impl Iterator for Events {
    type Item = Result<Record>;
    fn next(&mut self) -> Option<Self::Item> {
        todo!()
    }
}

/// No disk. Rows wait, in any order, until `advance` reaches them; one that enters before the clock is refused.
#[derive(Debug)]
pub struct Session {}
impl Session {
    pub fn new(rules: &Rules) -> Result<Session> {
        todo!()
    }
    pub fn builder(rules: &Rules) -> SessionBuilder {
        todo!()
    }
    pub fn rows<T: Serialize>(&mut self, target: impl Into<Target>, rows: impl IntoIterator<Item = T>) -> Result<()> {
        todo!()
    }
    pub fn columns(&mut self, target: impl Into<Target>, columns: Columns) -> Result<()> {
        todo!()
    }
    /// Rows up to and including `to` enter, and every instant before it closes.
    pub fn advance(&mut self, to: Timestamp) -> Result<()> {
        todo!()
    }
    /// Takes the matches so far.
    pub fn matches(&mut self) -> Vec<Match> {
        todo!()
    }
    pub fn pending(&mut self) -> Vec<Match> {
        todo!()
    }
    /// Ends as a replay does, and gives the matches not yet taken.
    pub fn finish(self) -> Result<Vec<Match>> {
        todo!()
    }
    /// Ends as a replay with `drain` does.
    pub fn drain(self) -> Result<Vec<Match>> {
        todo!()
    }
}
#[derive(Debug)]
pub struct SessionBuilder {}
impl SessionBuilder {
    pub fn param(self, name: &str, value: impl Into<Value>) -> Self {
        todo!()
    }
    pub fn max_memory(self, bytes: usize) -> Self {
        todo!()
    }
    pub fn time_source(self, source: impl TimeSource) -> Self {
        todo!()
    }
    pub fn open(self) -> Result<Session> {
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
