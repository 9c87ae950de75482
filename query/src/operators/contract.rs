//! What the runtime asks of an operator, and what it gives it.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use whilst_storage::model::Batch;

use super::firing::{Failure, Firing, Item};
use crate::checkpoint::Section;
use crate::plan::TableId;
use crate::state::Words;

/// Runs one rule group. It is called once for a slice of rows, and only if it has work there.
pub trait Operator: Debug + Send {
    /// Takes the rows of a slice that its tables accept. All the rows of the input's last slice have entered.
    fn take(&mut self, input: usize, slice: Slice<'_>, picks: &mut [Pick]);

    /// Enters rows and meets deadlines, and writes what fires in order. If it pauses, it is called again in the same way.
    fn process(&mut self, task: &Task<'_>, settings: &Settings, out: &mut VecDeque<Item>) -> Progress;

    /// The earliest instant at which it has work, or `i64::MAX`.
    fn next_deadline(&self) -> i64;

    /// Counts the matches that wait for a deadline, and lists them if there is a list.
    fn pending(&mut self, list: Option<&mut Vec<Pending>>) -> u64;

    /// The matches whose timer has yet to give its only tick, which is their `at`.
    fn timed(&mut self) -> Vec<Firing> {
        Vec::new()
    }

    fn save(&mut self) -> Result<Section, Failure>;

    fn stats(&self) -> Stats<'_>;

    /// The bytes that each of its rules holds. It takes as long as the state is large.
    fn measure(&self) -> Vec<usize>;

    /// For rules that are new or changed, before they read their history. They know all that matters from `exact_from` on.
    fn begin_warm_up(&mut self, exact_from: i64);

    /// Ends that, at an instant. `before` gives the state of the rule that had a name, which is empty if it had none to speak of. Gives
    /// the firings of the `@once` episodes that hold, and that nobody has been told of, and the ends of those that no longer do.
    fn take_over(&mut self, now: i64, before: &dyn Fn(&str) -> Option<Predecessor>) -> Vec<Firing>;

    /// The `@once` episodes that have fired and are not over, as of an instant. Only a monitor asks.
    fn open_episodes(&self, _now: i64) -> Vec<Firing> {
        Vec::new()
    }
}

/// The state of a rule as it was before a change.
pub type Predecessor = Vec<crate::checkpoint::saved::State>;

#[derive(Debug, Clone, Copy)]
pub struct Slice<'a> {
    pub batch: &'a Arc<Batch>,
    /// Tells the batches of a source apart.
    pub number: u64,
    /// The first of its rows in the batch, and how many it has.
    pub first: usize,
    pub rows: usize,
}

/// The rows of a slice that pass the column tests of one table. They come in the order in which a row enters its tables.
#[derive(Debug, Default)]
pub struct Pick {
    pub route: usize,
    pub table: TableId,
    /// Which rule of a family asks for them.
    pub member: usize,
    pub rows: Vec<u32>,
}

#[derive(Debug, Clone)]
pub enum Task<'a> {
    /// Closes the instants before this one, and enters its rows whose sequence numbers are below `before`.
    Open { instant: i64, before: u64 },
    /// Closes the instants up to this one and itself, and answers a query.
    Finish { instant: i64 },
    /// Enters undated facts together, at an instant that is open. Each batch has its source.
    Facts { instant: i64, facts: &'a [(usize, Batch)] },
}

impl Task<'_> {
    pub fn is_like(&self, other: &Task<'_>) -> bool {
        match (self, other) {
            (Task::Open { instant, before }, Task::Open { instant: other, before: seq }) => {
                (instant, before) == (other, seq)
            }
            (Task::Finish { instant }, Task::Finish { instant: other }) => instant == other,
            _ => false,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Settings {
    /// Earlier firings run their actions, but are not reported.
    pub report_from: i64,
    /// The end of the log, once that is known.
    pub horizon: Option<i64>,
    /// Whether no row comes after those that are given, so that a partition ends with them.
    pub is_complete: bool,
    /// Once a complete run has passed the horizon, the sources that have given all their rows.
    pub ended: Vec<usize>,
    /// The years in which the log has nothing.
    pub silences: Arc<[Range<i64>]>,
    /// For the state of all operators together, and how much that was when each was last measured.
    pub memory_limit: usize,
    pub measured_bytes: usize,
    pub operators: usize,
    /// With this many bytes of firings waiting in all, the run pauses for them to be taken.
    pub pause_at: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// Many firings are waiting: take them, and make the same call again.
    Paused,
}

#[derive(Debug)]
pub struct Pending {
    /// The rank of its rule, its branch, and its order there.
    pub order: (usize, usize, Words),
    pub firing: Firing,
}

#[derive(Debug, Clone, Copy)]
pub struct Stats<'a> {
    /// How many firings it has reported.
    pub fired: u64,
    /// How many rows and members it has looked at.
    pub visits: u64,
    /// Its state, when that was last measured.
    pub bytes: usize,
    /// By input: the latest deadline at which its absence made a rule fire.
    pub absences: &'a [Option<i64>],
}
