//! The steps that join outward from a change. Each step calls the next once for each way in which it holds.

use std::ops::Range;
use std::sync::Arc;

use super::code::{Code, Instruction, TableId, Word};
use super::layout::TIME;
use crate::functions::AggregatePlugin;
use crate::program::{LocalId, Type};

/// Indexes into the plan's blocks, running aggregates and aggregates.
pub type BlockId = usize;
pub type RunningId = usize;
pub type AggregateId = usize;

#[derive(Debug, Clone)]
pub enum Step {
    Probe(Box<Probe>),
    /// Of one table, each by another key. No two bind the same row.
    Either(Vec<Probe>),
    Test(Code),
    Each {
        item: LocalId,
        position: LocalId,
        list: Code,
    },
    Condition(Box<Condition>),
    /// When listing what is pending: passes over the next step if one of these waits is undecided.
    Unless(u64),
}

/// Binds each row of a table that has the right keys and can be in time.
#[derive(Debug, Clone)]
pub struct Probe {
    pub row: TableId,
    pub keys: Vec<Key>,
    /// The index, and the word of its links.
    pub index: Option<(usize, usize)>,
    /// The row's entry time is no earlier than any of these.
    pub earliest: Vec<Offset>,
    /// Nor is its end, which bounds its start by the longest row held.
    pub earliest_end: Vec<Offset>,
    pub latest: Vec<Offset>,
    /// Whether it is an event inside a condition that waits, and so sees the past.
    pub remembers: bool,
    /// Whether its rows can leave.
    pub tracked: bool,
    /// Whether its first key is the serial that names one row.
    pub by_serial: bool,
    pub narrowing: Option<Box<Narrowing>>,
}

/// Ways to pass over rows that keys and times let through, and that cannot lead to a match.
#[derive(Debug, Clone, Default)]
pub struct Narrowing {
    /// Whether its rows are intervals, of which those that are over can lie behind one that is not.
    pub sheds: bool,
    /// The word that is set in a row for which the condition that has changed was [settled](Condition::settles) before.
    pub settled: Option<usize>,
    /// Holds of a row that an earlier probe of its `Either` has bound.
    pub repeats: Option<Code>,
    pub span: Option<Span>,
    pub fence: Option<Fence>,
}

/// One word of a row is at most a value, and one is at least a value.
#[derive(Debug, Clone)]
pub struct Span {
    pub id: usize,
    pub low: End,
    pub high: End,
}

#[derive(Debug, Clone)]
pub struct End {
    pub word: Word,
    pub value: Code,
    pub is_double: bool,
}

/// The newest blocker of a `not` that comes later in the steps. It blocks every row that is old enough.
#[derive(Debug, Clone)]
pub struct Fence {
    /// They bind the blockers that pass each test but those against the row.
    pub steps: Vec<Step>,
    pub blocker: TableId,
    /// The tests that remain: a word of the blocker is at least so much more than the row's, of which this is the peak.
    pub gaps: Vec<(Word, usize, i128)>,
    /// And it is at most so much more than the row's entry time.
    pub reaches: Vec<(Word, i128)>,
}

impl Probe {
    /// Whether its limits in time let through only rows that pass a test.
    pub fn ensures(&self, test: &Code) -> bool {
        let Code::Within { times, min, max } = test else { return false };
        let own = (self.row, Word::never_null(TIME));
        let (other, word, min, max) = match **times {
            [Code::Read(row, entry), Code::Read(other, word)] if (row, entry) == own => (other, word, *min, *max),
            [Code::Read(other, word), Code::Read(row, entry)] if (row, entry) == own => {
                (other, word, max.saturating_neg(), min.saturating_neg())
            }
            _ => return false,
        };
        let from_other = |offset: &&Offset| offset.row == other && Word::never_null(offset.at) == word;
        let is_open = |limit: i128| limit.unsigned_abs() > u64::MAX.into();
        (is_open(min) || self.earliest.iter().filter(from_other).any(|offset| i128::from(offset.nanos) >= min))
            && (is_open(max) || self.latest.iter().filter(from_other).any(|offset| i128::from(offset.nanos) <= max))
            && word.mask == 0
    }
}

#[derive(Debug, Clone)]
pub struct Key {
    pub word: Word,
    pub value: Code,
    /// Whether equal values have equal words. If not, a test follows.
    pub exact: bool,
}

/// A time in a bound row, plus some nanoseconds.
#[derive(Debug, Clone, Copy)]
pub struct Offset {
    pub row: TableId,
    pub at: usize,
    pub nanos: i64,
}

/// A `not`, an `exists` or an aggregate.
#[derive(Debug, Clone)]
pub struct Condition {
    pub verdict: Verdict,
    pub members: Members,
    pub wait: Option<Wait>,
    /// The first window that must be over before it can hold.
    pub first_window: Option<usize>,
    /// For `groupby`, the only group that can match.
    pub group: Option<Code>,
    pub slide: Option<Slide>,
    /// Set if it is this aggregate, without groups, and is read from a running aggregate with nothing to wait for. The other
    /// fields say so too, but this is asked for each event of a window.
    pub totals: Option<AggregateId>,
    pub screen: Screen,
    /// A table and a word. Once it has a member for that table's row it always has, and the word is set.
    pub settles: Option<(TableId, usize)>,
}

/// The tests on an aggregate that come before its lists are built, which takes as long as they are.
#[derive(Debug, Clone, Default)]
pub struct Screen {
    pub questions: Vec<Question>,
    pub tests: Vec<Code>,
}

/// What a test wants to know of the list of a function.
#[derive(Debug, Clone)]
pub struct Question {
    pub function: usize,
    pub about: About,
    pub answer: LocalId,
}

#[derive(Debug, Clone)]
pub enum About {
    Size,
    IsEmpty,
    Has(Code),
}

/// The members of an aggregate that are just the rows with some keys in a range of entry times, or in a window.
#[derive(Debug, Clone)]
pub struct Slide {
    pub id: usize,
    pub probe: Probe,
    /// Beside the probe's own: the entry time less each of these is from the one number to the other.
    pub limits: Vec<(Code, i128, i128)>,
    /// The serials of rows that are no members, as in `this != $a`.
    pub excluded: Vec<Code>,
    pub contribution: Contribution,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Absent,
    Present,
    Aggregate(AggregateId),
}

#[derive(Debug, Clone)]
pub enum Members {
    Running(RunningId, Vec<Code>),
    Searched(Vec<(Vec<Step>, Contribution)>),
}

#[derive(Debug, Clone)]
pub struct Wait {
    pub deadline: Deadline,
    /// A strict limit is decided at once if one of these rows entered on it.
    pub rows: Vec<TableId>,
    /// The plain patterns before the condition, if what it sees depends on when they were matched.
    pub prefix: Option<Vec<TableId>>,
    /// Its bit for [`Step::Unless`]; 0 if it is not at the top of a branch.
    pub bit: u64,
    /// Whether a member that is found before the deadline settles it.
    pub final_members: bool,
}

/// The latest of the earliest of each list.
pub type Deadline = Vec<Vec<Limit>>;

#[derive(Debug, Clone)]
pub struct Limit {
    pub anchor: Code,
    pub offset: i64,
    pub strict: bool,
}

/// What a match inside a nested condition gives to it. Empty for a searched `not` or `exists`.
#[derive(Debug, Clone, Default)]
pub struct Contribution {
    pub keys: Vec<Code>,
    pub group: Option<Code>,
    pub inputs: Vec<Code>,
    pub identity: Vec<Code>,
    pub order: Vec<Code>,
}

#[derive(Debug, Clone)]
pub struct Aggregate {
    pub functions: Vec<Function>,
    /// Takes the key of a group. A key of several values is a list, whose items go to `parts`. That of a session
    /// is always one, and ends with the session's end.
    pub key: Option<LocalId>,
    pub parts: Vec<LocalId>,
    pub key_types: Vec<Type>,
    /// Of what each member gives.
    pub input_types: Vec<Type>,
    /// Takes a hash of the members, since a match is made anew when they change.
    pub fingerprint: LocalId,
    /// For `groupby`, take the order of the oldest member.
    pub oldest: Range<LocalId>,
    pub keeps: Keeps,
    /// Whether members can leave.
    pub shrinks: bool,
}

impl Aggregate {
    /// The locals that hold the values of a group's key.
    pub fn keys(&self) -> &[LocalId] {
        if self.parts.is_empty() { self.key.as_slice() } else { &self.parts }
    }
}

/// Which of its members a group holds on to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keeps {
    Nothing,
    Oldest,
    All,
}

#[derive(Debug, Clone)]
pub struct Function {
    pub kind: FunctionKind,
    pub input: usize,
    pub input_type: Type,
    pub result: LocalId,
    /// A list that nothing reads is not built.
    pub is_read: bool,
    /// Whether it is of a series whose members come in order, and leave in order if at all.
    pub is_in_order: bool,
}

#[derive(Debug, Clone)]
pub enum FunctionKind {
    CountMembers,
    Count,
    Sum,
    Average,
    Min,
    Max,
    Variance,
    StandardDeviation,
    Percentile(f64),
    CountDistinct,
    First,
    Last,
    Previous,
    Changes,
    Increase,
    Ewma(f64),
    CollectList,
    CollectSet,
    Fold(Box<Fold>),
    Plugin(Arc<AggregatePlugin>),
}

#[derive(Debug, Clone)]
pub struct Fold {
    pub inputs: Vec<(LocalId, usize)>,
    pub init: Vec<Instruction>,
    pub step: Vec<Instruction>,
    pub result: Code,
}
