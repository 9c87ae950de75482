//! TEMPORARY outline of the evaluator's API. The names and signatures stay; they are all exported from the crate root
//! once the bodies land.
#![allow(unused_variables, missing_debug_implementations, clippy::todo)]

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;

use whilst_storage::model::{Batch, Record, Timestamp, TypeDef, Value};

use crate::diagnostic::Diagnostic;
use crate::program::{Program, TypeId};
use crate::search::Search;

/// What the time analysis finds. Call it on every checked program: it has the errors and the warnings of section 11
/// (beside `Program::warnings`), and what `explain` shows.
pub fn analyse(program: &Program) -> Result<Analysis, Vec<Diagnostic>> {
    todo!()
}
pub struct Analysis {
    pub warnings: Vec<Diagnostic>,
    pub rules: Vec<RuleReport>,
}
/// Times are nanoseconds; `None` is unbounded.
pub struct RuleReport {
    pub name: Arc<str>,
    pub patterns: Vec<PatternReport>,
    /// Row i, column j bounds (start of pattern j - start of pattern i).
    pub distances: Vec<Vec<(Option<i64>, Option<i64>)>>,
    /// The longest wait between a match's last event and its firing.
    pub delay: Option<i64>,
    pub lookback: Option<i64>,
    /// Why the lookback is unbounded.
    pub unbounded_because: Option<String>,
    /// The steps of each trigger, as lines of text.
    pub plan: Vec<String>,
}
pub struct PatternReport {
    pub type_name: String,
    pub stream: Arc<str>,
    pub span: crate::diagnostic::Span,
    pub kept: String,
    pub because: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Detail {
    #[default]
    Bindings,
    /** Firings carry no bindings, so fewer columns are read. */
    Count,
}

#[derive(Debug, Clone, Default)]
pub struct PlanOptions {
    /// By index in `Program::parameters`, already of the right type. One that is missing is null.
    pub parameters: Vec<Value>,
    /// By `TypeId`: the longest duration stored, for a run over a fixed snapshot. Empty for a live run.
    pub longest_stored: Vec<Option<i64>>,
    pub detail: Detail,
}

/// The ends of the log, and the part of it that a run reports on.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// For a log without a dated row, give the epoch for both.
    pub origin: Timestamp,
    pub horizon: Timestamp,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub drain: bool,
}

pub struct Plan {}
/// One type on one stream that a plan reads.
pub struct Source {
    pub type_id: TypeId,
    pub def: Arc<TypeDef>,
    pub stream: Arc<str>,
    /// The columns that its batches must have.
    pub fields: Vec<usize>,
    /// If not empty, a row matters only if it passes one of these searches of a field, so an index may skip others.
    pub searches: Vec<(usize, Arc<Search>)>,
    /// Whether some action inserts this type on this stream.
    pub inserted: bool,
}
/// The rows of a source that a run needs. More do no harm.
pub struct Need {
    pub entry: RangeInclusive<Timestamp>,
    pub end_from: Timestamp,
}
impl Plan {
    /// Stream mode, for all the rules (not the queries).
    pub fn stream(program: &Program, options: &PlanOptions) -> Result<Plan, Vec<Diagnostic>> {
        todo!()
    }
    /// Stream mode for only the plain filters, which also fire for late events. Use a new evaluator for each sorted run.
    pub fn plain_filters(program: &Program, options: &PlanOptions) -> Result<Plan, Vec<Diagnostic>> {
        todo!()
    }
    /// Cloud mode, for the query or rule at this index of `Program::rules`.
    pub fn query(
        program: &Program,
        rule: usize,
        bounds: &Bounds,
        options: &PlanOptions,
    ) -> Result<Plan, Vec<Diagnostic>> {
        todo!()
    }
    pub fn sources(&self) -> &[Source] {
        todo!()
    }
    /// Nanoseconds. A run that is given every fact, and the events from `t - lookback` on, is exact from `t` on.
    pub fn lookback(&self) -> Option<i64> {
        todo!()
    }
    /// Undated facts are always needed whole, whatever this says.
    pub fn need(&self, source: usize, bounds: &Bounds) -> Need {
        todo!()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Firing {
    pub rule: Arc<str>,
    pub at: Timestamp,
    pub names: Arc<[String]>,
    /// One for each name; empty under `Detail::Count`.
    pub values: Vec<Value>,
    pub outputs: Vec<Output>,
    pub inserted: Vec<Record>,
}
#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    pub target: Option<Arc<str>>,
    /** The one argument, or a list of none or several. */
    pub value: Value,
}

/// A rule error found at run time: runaway rules, too much state, an inserted event with a bad time, a bad checkpoint.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct RunError {
    pub message: String,
}

/// A replay or a query over stored batches.
pub struct Run<F>(PhantomData<F>);
impl<F, E> Run<F>
where
    F: Iterator<Item = Result<Batch, E>>,
    E: From<RunError>,
{
    /// One feed for each source, sorted by (entry time, sequence number); undated facts by sequence number.
    pub fn new(plan: Arc<Plan>, bounds: Bounds, feeds: Vec<F>) -> Self {
        todo!()
    }
    pub fn evaluator(&mut self) -> &mut Evaluator {
        todo!()
    }
    /// Does a bounded piece of work. False once the run is over. Take the firings from the evaluator in between.
    pub fn step(&mut self) -> Result<bool, E> {
        todo!()
    }
    /// Rows taken from the feeds so far.
    pub fn rows_read(&self) -> u64 {
        todo!()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Done,
    /** Many firings are waiting: take them, and make the same call again. */
    Paused,
}

/// The push interface, for sessions and monitors.
pub struct Evaluator {}
impl Evaluator {
    pub fn new(plan: Arc<Plan>, origin: Timestamp) -> Self {
        todo!()
    }
    /// Firings with an earlier `at` run their actions but are not reported.
    pub fn report_from(&mut self, from: Timestamp) {
        todo!()
    }
    pub fn set_memory_limit(&mut self, bytes: usize) {
        todo!()
    }
    /// Queues rows. They are sorted, and come after all that was pushed for this source; none enters before `now`.
    pub fn push(&mut self, source: usize, batch: Batch) {
        todo!()
    }
    /// Enters undated facts together, at the present instant.
    pub fn enter_undated(&mut self, facts: &[(usize, Batch)]) -> Result<(), RunError> {
        todo!()
    }
    /// Enters the queued rows with an entry time up to and including `to`, and closes every instant before it.
    pub fn advance(&mut self, to: Timestamp) -> Result<Progress, RunError> {
        todo!()
    }
    /// Enters all that is queued and closes every instant up to the horizon, or all of them if `drain`. Nothing may follow.
    pub fn finish(&mut self, horizon: Timestamp, drain: bool) -> Result<Progress, RunError> {
        todo!()
    }
    pub fn now(&self) -> Timestamp {
        todo!()
    }
    /// Under `Detail::Count` there are none: read `fired`.
    pub fn take_firings(&mut self) -> Vec<Firing> {
        todo!()
    }
    /// How many firings have been reported.
    pub fn fired(&self) -> u64 {
        todo!()
    }
    /// The matches that wait for a deadline, which is their `at`.
    pub fn pending(&mut self) -> Vec<Firing> {
        todo!()
    }
    /// For each source of which an absence was decided in a reported firing, the latest such deadline.
    pub fn absences(&self) -> Vec<(usize, Timestamp)> {
        todo!()
    }
    pub fn state_bytes(&self) -> usize {
        todo!()
    }
    /// The whole state, as rkyv bytes. Take it after `advance` is `Done`; rows that are still queued are not in it.
    pub fn checkpoint(&mut self) -> Result<Vec<u8>, RunError> {
        todo!()
    }
    /// With a plan made from the same text, types and options.
    pub fn restore(plan: Arc<Plan>, checkpoint: &[u8]) -> Result<Evaluator, RunError> {
        todo!()
    }
}
