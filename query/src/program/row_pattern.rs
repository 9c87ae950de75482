//! A checked `MATCH_RECOGNIZE`.
//!
//! Its branch has one pattern, which takes every row. An expression reads *the row at hand* as that pattern's row, and all
//! else that it knows of a match from locals, which [lookups](Lookup) fill.

use super::automaton::Step;
use super::{Expr, LocalId};
use crate::diagnostic::Span;
use crate::syntax::sql::ast;
pub use crate::syntax::sql::ast::{Count, RowsPerMatch, TermKind};

/// An index into [`RowPattern::variables`].
pub type VariableId = usize;
pub type Term = ast::Term<VariableId>;
pub type Skip = ast::Skip<Variables>;

#[derive(Debug, Clone)]
pub struct RowPattern {
    /// The fields of `PARTITION BY`.
    pub partition: Vec<usize>,
    pub variables: Vec<Variable>,
    pub term: Term,
    /// The term, spelled out.
    pub steps: Vec<Step>,
    /// Nanoseconds, above zero.
    pub within: Option<i64>,
    pub skip: Skip,
    pub rows: RowsPerMatch,
    pub lookups: Vec<Lookup>,
    /// Each fills a local, which `filter` and the branch's bindings read. For those, the row at hand is the one that is shown,
    /// and under `ONE ROW PER MATCH` the first.
    pub measures: Vec<(LocalId, Expr)>,
    /// The outer `WHERE`.
    pub filter: Option<Expr>,
}

#[derive(Debug, Clone)]
pub struct Variable {
    pub name: String,
    /// Of its definition, or else of where it first stands.
    pub span: Span,
    /// All must hold of the row on trial.
    pub tests: Vec<Expr>,
}

/// One variable, a `SUBSET`, or all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variables {
    pub name: String,
    /// Sorted.
    pub members: Vec<VariableId>,
}

/// One thing that an expression asks of a match.
#[derive(Debug, Clone)]
pub struct Lookup {
    pub local: LocalId,
    pub function: LookupFunction,
    /// The variables whose rows count, sorted.
    pub among: Vec<VariableId>,
    /// Of one row. `None` is the name of the row's variable.
    pub argument: Option<Expr>,
    /// By how many rows `NEXT`, or below zero `PREV`, moves from the row that was found.
    pub shift: i64,
    /// Whether it sees the whole match, and not only the rows so far.
    pub is_final: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LookupFunction {
    /// In a `DEFINE`, the row on trial.
    Trial,
    /// Each passes over so many rows.
    First(usize),
    Last(usize),
    /// These leave nulls out.
    Count,
    CountDistinct,
    Sum,
    Average,
    Min,
    Max,
    /// With 1 for that of a sample, and 0 for that of all.
    Variance(u8),
    /// With its nulls.
    List,
    MatchNumber,
}

impl RowPattern {
    /// How many rows after a match it can take to decide and to show it. `$` needs to know of one.
    pub fn rows_ahead(&self) -> u64 {
        let shifts = self.lookups.iter().map(|lookup| lookup.shift.max(0).unsigned_abs());
        shifts.fold(self.steps.contains(&Step::End).into(), u64::max)
    }

    /// How many rows before a match a `PREV` can reach.
    pub fn rows_behind(&self) -> u64 {
        let distances = Step::distances(&self.steps);
        let mut earliest = vec![usize::MAX; self.variables.len()];
        for (step, &distance) in self.steps.iter().zip(&distances) {
            if let Step::Take { variable, .. } = *step {
                earliest[variable] = earliest[variable].min(distance);
            }
        }
        let reach = |lookup: &Lookup| {
            let first = lookup.among.iter().map(|&variable| earliest[variable]).min().unwrap_or(usize::MAX);
            let found = match lookup.function {
                LookupFunction::First(passed) => first.saturating_add(passed),
                LookupFunction::Last(passed) if lookup.is_final && lookup.among.len() == earliest.len() => {
                    distances[distances.len() - 1].saturating_sub(1 + passed)
                }
                _ => first,
            };
            lookup.shift.min(0).unsigned_abs().saturating_sub(found as u64)
        };
        self.lookups.iter().filter(|lookup| lookup.argument.is_some()).map(reach).max().unwrap_or(0)
    }

    pub fn is_numbered(&self) -> bool {
        self.lookups.iter().any(|lookup| lookup.function == LookupFunction::MatchNumber)
    }

    pub fn is_anchored(&self) -> bool {
        self.steps.contains(&Step::Start)
    }
}
