//! The `when` part of a checked rule.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::{Expr, LocalId, Slot, Statement, TypeId};
use crate::calendar::{Hops, Multiples};
use crate::diagnostic::Span;
use crate::functions::AggregatePlugin;

/// A condition reads only what the conditions before it, at its own depth or further out, have bound.
#[derive(Debug, Clone)]
pub enum Condition {
    Pattern(Slot),
    /// `eval`, the constraints on an aggregate's results or on a list item, and those at the use of a named window.
    Test(Expr),
    /// `forall(P Q)` is `not(P and not Q)`. `forall(P)` is `not(P' and Test(!c))`, where `P'` is `P` without its
    /// constraints `c`; and `forall($p : T(…) T(this == $p, c))` is `not($p : T(…) and Test(!c))`.
    Not(Body),
    Exists(Body),
    Aggregate(Box<Aggregate>),
    /// `from` a list: one match for each item that is not null.
    Each {
        item: LocalId,
        list: Expr,
    },
}

/// The inside of a `not` or an `exists`.
#[derive(Debug, Clone)]
pub struct Body {
    /// One conjunction for each way through its `or`s. No two share a slot.
    pub alternatives: Vec<Vec<Condition>>,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub struct Pattern {
    pub type_id: TypeId,
    pub stream: Arc<str>,
    /// All must hold. Split at `,` and at the outermost `&&`, so none is an `And`.
    pub constraints: Vec<Expr>,
    /// Only on event types.
    pub windows: Vec<Window>,
    /// The fields that the rule's conditions test or bind from this pattern, sorted.
    pub fields_read: Vec<usize>,
    /// Copies of one pattern in several branches have the same span.
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum Window {
    /// Nanoseconds, above zero.
    Time(i64),
    /// At least one event for each value of `by`, which reads only this pattern. `distinct` is a length of 1.
    Length { count: usize, by: Vec<Expr> },
    /// Nanoseconds, above zero. It hops if the step is not its length. All such windows of one rule are alike.
    Tumbling { length: i64, step: i64, zone: Option<TimeZone> },
}

/// `accumulate`, `collect` or `groupby`. The constraints on its results follow it as tests.
#[derive(Debug, Clone)]
pub struct Aggregate {
    /// One for each way through the `or`s inside. No two share a slot.
    pub alternatives: Vec<Members>,
    /// For `groupby`, where the group's keys go.
    pub keys: Vec<LocalId>,
    pub calls: Vec<AggregateCall>,
    pub session: Option<Session>,
    pub span: Span,
}

/// The members of each key fall into sessions, and each of those is a group for the one instant at which it ends. Such an
/// aggregate is at the top of its branch. Each alternative is one pattern without windows, which reads nothing outside.
#[derive(Debug, Clone, Copy)]
pub struct Session {
    /// Nanoseconds, above zero. A session ends this long after its last member entered.
    pub gap: i64,
    /// Takes that instant.
    pub end: LocalId,
}

#[derive(Debug, Clone)]
pub struct Members {
    pub conditions: Vec<Condition>,
    pub keys: Vec<Expr>,
    /// What each member gives to the functions. The types are the same in every alternative.
    pub inputs: Vec<Expr>,
}

#[derive(Debug, Clone)]
pub struct AggregateCall {
    pub function: AggregateFunction,
    /// An index into [`Members::inputs`]; `None` for `count()` and a fold.
    pub input: Option<usize>,
    pub result: LocalId,
}

#[derive(Debug, Clone)]
pub enum AggregateFunction {
    /// A `Long`.
    Count,
    /// Of `Long`s or `Double`s, giving the same.
    Sum,
    /// Of `Long`s or `Double`s, giving a `Double`.
    Average,
    /// Of numbers, dates or strings, giving the same.
    Min,
    Max,
    /// Of `Double`s, as are the next two.
    Variance,
    StandardDeviation,
    /// A fraction from 0 to 1, interpolated between neighbours. The median is 0.5.
    Percentile(f64),
    CountDistinct,
    First,
    Last,
    /// The value before the last.
    Previous,
    /// A `Long`: how many values differ from the one before.
    Changes,
    /// Of `Double`s, as is the next: how much a counter has grown. One that falls has begun again from zero.
    Increase,
    /// With the weight of the newest value.
    Ewma(f64),
    CollectList,
    /// A list without repeats, in order of first appearance.
    CollectSet,
    Fold(Box<Fold>),
    Plugin(Arc<AggregatePlugin>),
}

/// An inline `init/action/result`. Its statements only assign and branch, and read no pattern inside the aggregate.
#[derive(Debug, Clone)]
pub struct Fold {
    /// Before `step` runs for a member, each of these locals is set to that index of [`Members::inputs`].
    pub inputs: Vec<(LocalId, usize)>,
    pub init: Vec<Statement>,
    pub step: Vec<Statement>,
    pub result: Expr,
}

impl Condition {
    /// The ways through the inside of a `not`, an `exists` or an aggregate.
    pub fn alternatives(&self) -> Vec<&[Condition]> {
        match self {
            Condition::Not(group) | Condition::Exists(group) => group.alternatives.iter().map(Vec::as_slice).collect(),
            Condition::Aggregate(aggregate) => aggregate.alternatives.iter().map(|way| &way.conditions[..]).collect(),
            _ => Vec::new(),
        }
    }

    pub fn slot(&self) -> Option<Slot> {
        if let Condition::Pattern(slot) = self { Some(*slot) } else { None }
    }
}

impl Pattern {
    pub(crate) fn has_length_window(&self) -> bool {
        self.windows.iter().any(|window| matches!(window, Window::Length { .. }))
    }
}

impl Window {
    pub(crate) fn hops(&self) -> Option<Hops<'_>> {
        let Window::Tumbling { length, step, zone } = self else { return None };
        Some(Hops { length: *length, steps: Multiples { length: *step, zone: zone.as_ref() } })
    }

    /// How much time it spans, unless it counts events.
    pub(crate) fn duration(&self) -> Option<i64> {
        match self {
            Window::Time(length) | Window::Tumbling { length, .. } => Some(*length),
            Window::Length { .. } => None,
        }
    }
}

impl Aggregate {
    /// Whether it has a match for each of its groups, and none without members.
    pub(crate) fn is_grouped(&self) -> bool {
        self.group_locals().next().is_some()
    }

    /// The locals that tell its groups apart.
    pub(crate) fn group_locals(&self) -> impl Iterator<Item = LocalId> {
        self.keys.iter().copied().chain(self.session.map(|session| session.end))
    }

    /// The locals that it gives to the conditions after it.
    pub(crate) fn results(&self) -> impl Iterator<Item = LocalId> {
        self.calls.iter().map(|call| call.result).chain(self.group_locals())
    }
}

impl Members {
    /// All that a member gives to its aggregate.
    pub(crate) fn given(&self) -> impl Iterator<Item = &Expr> {
        self.inputs.iter().chain(&self.keys)
    }
}
