//! Typed expressions. Any of them may be null; a null `Boolean` does not hold.

use std::sync::Arc;

use whilst_storage::model::{TimeUnit, Value};

use super::{LocalId, Slot, TypeId};
use crate::diagnostic::Span;
use crate::functions::Scalar;
use crate::search::Search;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Type {
    Boolean,
    Long,
    Double,
    Date,
    /// Text and enum values.
    String,
    List(Box<Type>),
    /// A whole event or fact.
    Record(TypeId),
}

#[derive(Debug, Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum ExprKind {
    /// Of the expression's type, or null.
    Literal(Value),
    /// An index into [`super::Program::parameters`].
    Parameter(usize),
    Local(LocalId),
    /// A part of the row that a pattern has bound.
    Read(Slot, Part),
    /// That row as a whole record.
    Row(Slot),
    /// A part of a record.
    Member(Box<Expr>, Part),
    /// `new T(…)`: one value for each field of the type.
    New(TypeId, Vec<Expr>),
    List(Vec<Expr>),
    /// True unless its operand is true, so `a != b` is `Not(a == b)`.
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    IsNull(Box<Expr>),
    /// False if either side is null or NaN. Both sides have one type, or one is a `Long` and the other a `Double`.
    /// Lists are only tested for equality, and records through [`Part::Identity`].
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// One bound of a temporal operator; an operator is an `And` of these.
    Within(Box<Gap>),
    /// Both sides have the type of the result: `Long` or `Double`, and `Double` for `Divide`.
    Arithmetic(Arithmetic, Box<Expr>, Box<Expr>),
    /// From a `Long`.
    ToDouble(Box<Expr>),
    /// From a `Long` or a `Double`, counted in this unit since the epoch.
    ToDate(Box<Expr>, TimeUnit),
    /// Whether the second, a list, has an item equal to the first, which has the type of its items.
    MemberOf(Box<Expr>, Box<Expr>),
    /// Against a pattern that is already anchored at both ends.
    Matches(Box<Expr>, regex::Regex),
    Search(Box<Expr>, Arc<Search>),
    /// `condition ? then : otherwise`.
    Choose(Box<[Expr; 3]>),
    /// Everything else: joining strings, date arithmetic, casts, methods and functions.
    Call(Scalar, Vec<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Field(usize),
    /// A `Date`, as is `End`.
    Start,
    End,
    /// A `Long`, null for what an action inserted.
    Seq,
    /// A `Long` that tells events and facts apart: `this == $a` compares these.
    Identity,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Holds if `later − earlier`, two `Date`s, is within the limits. False if either is null.
#[derive(Debug, Clone)]
pub struct Gap {
    pub later: Expr,
    pub earlier: Expr,
    pub min: Option<Limit>,
    pub max: Option<Limit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    pub nanos: i64,
    /// Whether the limit itself is ruled out.
    pub strict: bool,
}
