//! SQL as it was written.

use crate::diagnostic::Span;
use crate::syntax::ast::{Arithmetic, Comparison};

#[derive(Debug, Clone)]
pub struct Identifier {
    pub text: String,
    pub is_quoted: bool,
    pub span: Span,
}

impl Identifier {
    /// As SQL compares it.
    pub fn folded(&self) -> String {
        if self.is_quoted { self.text.clone() } else { self.text.to_uppercase() }
    }
}

#[derive(Debug)]
pub struct Select {
    /// Of `CREATE VIEW`.
    pub name: Option<Identifier>,
    /// Of the word `SELECT`.
    pub span: Span,
    pub items: Vec<Item>,
    pub table: Identifier,
    pub stream: Option<Identifier>,
    pub partition: Vec<Identifier>,
    pub order: Option<Identifier>,
    pub measures: Vec<(Expr, Identifier)>,
    pub rows: RowsPerMatch,
    pub skip: Skip<Identifier>,
    pub pattern: Term<Identifier>,
    pub within: Option<(i64, Span)>,
    pub subsets: Vec<(Identifier, Vec<Identifier>)>,
    pub definitions: Vec<(Identifier, Expr)>,
    pub alias: Option<Identifier>,
    pub filter: Option<Expr>,
}

#[derive(Debug)]
pub enum Item {
    /// `*`, perhaps after a name.
    All(Option<Identifier>, Span),
    One(Expr, Option<Identifier>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowsPerMatch {
    One,
    All,
    AllButEmpty,
    AllAndUnmatched,
}

/// Where the next match may begin. `V` names variables.
#[derive(Debug, Clone)]
pub enum Skip<V> {
    PastLastRow,
    ToNextRow,
    ToFirst(V),
    ToLast(V),
}

/// A pattern, or a part of one. `V` names a variable.
#[derive(Debug, Clone)]
pub struct Term<V> {
    pub kind: TermKind<V>,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum TermKind<V> {
    Variable(V),
    /// `^` and `$`.
    Start,
    End,
    Sequence(Vec<Term<V>>),
    Either(Vec<Term<V>>),
    Permute(Vec<Term<V>>),
    /// `{- … -}`.
    Hidden(Box<Term<V>>),
    Repeat(Box<Term<V>>, Count),
}

#[derive(Debug, Clone, Copy)]
pub struct Count {
    pub min: usize,
    pub max: Option<usize>,
    pub is_greedy: bool,
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExprKind {
    Null,
    Boolean(bool),
    Long(i64),
    Double(f64),
    Text(String),
    /// Nanoseconds.
    Interval(i64),
    /// `:name`.
    Parameter(Identifier),
    /// Each perhaps after a variable, as in `A.x` and `COUNT(A.*)`.
    Column(Option<Box<Identifier>>, Identifier),
    Star(Option<Identifier>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Compare(Comparison, Box<[Expr; 2]>),
    /// `IS TRUE`, `IS FALSE`, and with none, `IS NULL`.
    Is(Box<Expr>, Option<bool>),
    /// `IS NOT DISTINCT FROM`.
    Same(Box<[Expr; 2]>),
    Between(Box<[Expr; 3]>),
    In(Box<Expr>, Vec<Expr>),
    Negate(Box<Expr>),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Expr>, Vec<(Arithmetic, Expr)>),
    Case(Box<Case>),
    Cast(Box<Expr>, Box<Identifier>),
    /// Also `LIKE`, `||`, and the functions that have words between their arguments.
    Call(Box<Call>),
}

#[derive(Debug)]
pub struct Case {
    pub subject: Option<Expr>,
    pub arms: Vec<(Expr, Expr)>,
    pub otherwise: Option<Expr>,
}

#[derive(Debug)]
pub struct Call {
    pub name: Identifier,
    pub arguments: Vec<Expr>,
    pub is_distinct: bool,
    /// Set if it says `FINAL` or `RUNNING`.
    pub is_final: Option<bool>,
}
