//! The parts of a plan that hold state when it runs: memories, blocks, tallies and branches.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::code::{Code, Instruction, MemoryId, Typed, Word};
use super::filter::ColumnTest;
use super::layout::Layout;
use super::steps::{Aggregate, AggregateId, BlockId, Contribution, Deadline, Step, TallyId};
use crate::calendar::Multiples;
use crate::program::{LocalId, Slot, Timer};

/// The rows that one pattern holds.
#[derive(Debug, Clone)]
pub struct Memory {
    /// Its pattern's place in the branch.
    pub slot: Slot,
    pub source: usize,
    /// Its rule's index in the plan.
    pub rule: usize,
    pub layout: Layout,
    /// The constraints on one row that run over whole columns.
    pub filter: Vec<ColumnTest>,
    /// Those that run on each row that passes them.
    pub residual: Option<Code>,
    /// All of them, for a row that does not come in a batch.
    pub row_filter: Option<Code>,
    pub forget: Forget,
    pub time_window: Option<i64>,
    pub length_windows: Vec<LengthWindow>,
    /// If set, it has one length window, and the event that loses its place is this many rows back in the ring.
    pub last_rows: Option<u64>,
    pub batched: bool,
    /// In a query, a later event takes a place in the length windows without being a member.
    pub members_until: i64,
    /// The word of its end, and how long after that it leaves.
    pub expires: Option<(usize, i64)>,
    /// In a versioned row, the words whose change makes a match anew, and whether each is a double.
    pub read: Vec<(Word, bool)>,
    pub trigger: Option<Trigger>,
    /// Set if its trigger `counts`, and a row holds all that its tally takes.
    pub addend: Option<Addend>,
    /// Whether a row can enter unnoticed, at an instant that has no other work.
    pub passive: bool,
    /// Whether a row is a member as soon as it enters, only ever leaves by growing old, and is forgotten as it does.
    pub simple: bool,
    /// For a simple memory, what it takes for a row to leave.
    pub departure: Departure,
    /// Its place among the memories of its source.
    pub turn: usize,
    /// Set if each row does nothing but wait this long, and is then judged by this block. The rows are their own queue.
    pub lag: Option<(BlockId, i64)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    /// A search for the matches that end.
    Followed,
    /// Nothing, unless a match is waiting to fire.
    Unminded,
    /// No more than taking its addend out of a tally, unless a match reads its group.
    Counted,
}

#[derive(Debug, Clone)]
pub struct LengthWindow {
    pub count: usize,
    pub by: Vec<Code>,
}

#[derive(Debug, Clone, Default)]
pub struct Forget {
    /// A row is needed through the time in this word, plus this many nanoseconds. `None` is for ever.
    pub until: Option<(usize, i64)>,
    /// If not empty, that word is worked out as the row enters.
    pub computed: Deadline,
    /// Nothing is forgotten until this long after the origin.
    pub after_origin: Option<i64>,
    /// If set, a row that has left is still needed while each of these memories holds an older one.
    pub remembered_for: Option<Vec<MemoryId>>,
    /// Whether a row that has left is needed until the instant is over: a batch's firings are never cancelled.
    pub lingers: bool,
}

/// What to do when a row enters or leaves a memory.
#[derive(Debug, Clone)]
pub struct Trigger {
    pub block: BlockId,
    /// Finds the block's matches on which the row can bear.
    pub steps: Vec<Step>,
    /// Whether the pattern is at the top of its block, so that those matches begin and end with the row.
    pub plain: bool,
    /// Whether each row is a member of a tally all by itself.
    pub counts: bool,
    pub on_enter: bool,
    pub on_leave: bool,
    /// If set, an entering row makes no match unless this memory has a row of the same instant.
    pub only_with: Option<MemoryId>,
}

/// Where a row has all that an aggregate without groups takes from it, so that no expression need be evaluated.
#[derive(Debug, Clone)]
pub struct Addend {
    pub tally: TallyId,
    pub aggregate: Aggregate,
    pub readers: Readers,
    pub key: Option<Word>,
    /// By function.
    pub inputs: Vec<Option<Word>>,
}

/// A conjunction whose matches are followed as they begin and end.
#[derive(Debug, Clone)]
pub struct Block {
    pub outlet: Outlet,
    pub rows: Vec<MemoryId>,
    /// Whether every match that ends must be reported, and not only those that something is waiting on.
    pub exact: bool,
    /// Whether each set of rows waits for one deadline at a time, and can only begin to match by it.
    pub monotone: bool,
    /// Judges a set of rows whose deadline has come.
    pub resume: Vec<Step>,
    /// Finds every match. Only where that is needed.
    pub whole: Option<Vec<Step>>,
}

impl Block {
    pub fn is_top(&self) -> bool {
        matches!(self.outlet, Outlet::Branch(_))
    }
}

#[derive(Debug, Clone)]
pub enum Outlet {
    Branch(usize),
    Tally(TallyId, Contribution),
}

/// The members of a nested condition, by key.
#[derive(Debug, Clone)]
pub struct Tally {
    /// `None` for `not` and `exists`, which only ask whether there are any.
    pub aggregate: Option<AggregateId>,
    pub block: BlockId,
    /// Finds the matches that read the group named by the locals below.
    pub steps: Option<Vec<Step>>,
    pub readers: Readers,
    pub key_locals: Vec<LocalId>,
    pub group_local: Option<LocalId>,
    /// Whether a group never gets back a set of members that it had, so that a match that it breaks stays broken.
    pub irreversible: bool,
}

/// Which matches can read the members of a key while they change.
#[derive(Debug, Clone, Copy)]
pub enum Readers {
    None,
    /// Those of the rows of this memory, a short window, that have the key in this word.
    Rows(MemoryId, usize),
    Any,
}

#[derive(Debug, Clone)]
pub struct Branch {
    pub rule: usize,
    pub block: BlockId,
    /// Tells its matches apart. It begins with the step of each row of its block.
    pub identity: Vec<Code>,
    pub order: Vec<Code>,
    /// The locals that a firing reads.
    pub saved: Vec<LocalId>,
    /// The events that it binds, unless a window or `@expires` keeps one of them from being past.
    pub ageing: Vec<MemoryId>,
    /// The facts that name a range of time. While one is new, no event is past.
    pub naming: Vec<MemoryId>,
    /// For a batch rule, what a match is about: its events, facts, groups and list items, whatever their values are.
    pub subject: Vec<Code>,
    pub bindings: Vec<Typed>,
    pub once: Option<Vec<Code>>,
    pub cooldown: Option<(i64, Vec<Code>)>,
    pub action: Vec<Instruction>,
    /// A query row's `at` is the latest of these.
    pub times: Vec<Code>,
    pub deadlines: Vec<Deadline>,
    /// Judges a set of rows before its deadline.
    pub pending: Vec<Step>,
    /// The sources in which it waits for nothing to happen.
    pub absences: Vec<usize>,
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub name: Arc<str>,
    pub names: Arc<[String]>,
    pub no_loop: bool,
    pub timer: Option<Timer>,
    pub batch: Option<Batches>,
}

/// The jumping window of a rule.
#[derive(Debug, Clone)]
pub struct Batches {
    pub length: i64,
    pub zone: Option<TimeZone>,
    pub memories: Vec<MemoryId>,
}

impl Batches {
    pub fn multiples(&self) -> Multiples<'_> {
        Multiples { length: self.length, zone: self.zone.as_ref() }
    }
}

/// The time after the origin during which a window may lack events.
#[derive(Debug, Clone, Copy)]
pub struct WarmUp {
    pub length: i64,
    pub block: BlockId,
}
