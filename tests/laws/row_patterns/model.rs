//! A `MATCH_RECOGNIZE` query as plain data.

use std::rc::Rc;

use crate::model::{Field, Time, Type, Value};

/// The name of a pattern variable, or of a subset.
pub type Label = char;

#[derive(Clone, Debug)]
pub struct Query {
    pub of: Rc<Type>,
    pub partition: Vec<Field>,
    /// Each with its number, which names it: `m1`.
    pub measures: Vec<(usize, Term)>,
    pub rows: PerMatch,
    pub skip: Skip,
    pub pattern: Part,
    pub within: Option<Time>,
    pub subsets: Vec<(Label, Vec<Label>)>,
    pub defines: Vec<(Label, Term)>,
    /// The outer `WHERE`.
    pub filter: Option<Term>,
    /// Whether `SELECT` names only the measures, and not `*`.
    pub selects_measures: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PerMatch {
    One,
    All,
    AllButEmpty,
    AllWithUnmatched,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Skip {
    PastLast,
    ToNext,
    To(End, Label),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    First,
    Last,
}

#[derive(Clone, Debug)]
pub enum Part {
    Row(Label),
    /// `^` or `$`.
    Anchor(End),
    Sequence(Vec<Part>),
    Either(Vec<Part>),
    Permute(Vec<Part>),
    Repeat(Box<Part>, Turns),
    /// `{- … -}`.
    Excluded(Box<Part>),
}

#[derive(Clone, Copy, Debug)]
pub struct Turns {
    pub least: usize,
    pub most: Option<usize>,
    pub is_greedy: bool,
}

#[derive(Clone, Debug)]
pub enum Term {
    Literal(Value),
    Interval(Time),
    Read(Place, Field),
    /// A field of the row in hand, inside an aggregate.
    Field(Field),
    /// A measure, in the outer `WHERE`.
    Measure(usize),
    /// Without a term, `COUNT(*)`.
    Aggregate(&'static str, Rows, Option<Box<Term>>),
    Classifier(Option<Label>),
    MatchNumber,
    /// An operator or a function, with its operands.
    Apply(&'static str, Vec<Term>),
}

/// The rows of one variable or subset, or of the whole match.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rows {
    pub of: Option<Label>,
    pub is_final: bool,
}

/// So many of these rows in from one end, and from there so many rows on in the partition.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub rows: Rows,
    pub end: End,
    pub inward: usize,
    pub onward: isize,
}

impl Part {
    pub fn inner(&self) -> &[Part] {
        match self {
            Part::Row(_) | Part::Anchor(_) => &[],
            Part::Sequence(parts) | Part::Either(parts) | Part::Permute(parts) => parts,
            Part::Repeat(part, _) | Part::Excluded(part) => std::slice::from_ref(part),
        }
    }

    /// In order, and each as often as it is written.
    pub fn labels(&self) -> Vec<Label> {
        if let Part::Row(label) = self { vec![*label] } else { self.inner().iter().flat_map(Part::labels).collect() }
    }

    /// Whether every way through it takes a row as one of these.
    pub fn always_takes(&self, labels: &[Label]) -> bool {
        match self {
            Part::Row(label) => labels.contains(label),
            Part::Repeat(_, Turns { least: 0, .. }) => false,
            Part::Either(parts) => parts.iter().all(|part| part.always_takes(labels)),
            _ => self.inner().iter().any(|part| part.always_takes(labels)),
        }
    }

    pub fn can_be_empty(&self) -> bool {
        !self.always_takes(&self.labels())
    }
}

impl Query {
    /// The variables that a name stands for.
    pub fn members(&self, name: Label) -> Vec<Label> {
        self.subsets.iter().find(|subset| subset.0 == name).map_or(vec![name], |subset| subset.1.clone())
    }
}
