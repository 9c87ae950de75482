//! Rule text as it was written.

use std::collections::HashSet;
use std::rc::Rc;

use super::metadata::Constant;
use crate::diagnostic::{Diagnostic, Span};

#[derive(Debug, Clone)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

/// Without its package. `T[]` is a `List` of `T`.
#[derive(Debug, Clone)]
pub struct TypeName {
    pub name: Name,
    /// Of a list, or the values of a map.
    pub item: Option<Box<TypeName>>,
    /// The type of a map's keys.
    pub key: Option<Name>,
    /// Of an object that is declared in braces.
    pub fields: Option<Rc<[FieldDeclaration]>>,
}

impl TypeName {
    pub fn plain(name: Name) -> TypeName {
        TypeName { name, item: None, key: None, fields: None }
    }
}

/// One file, or several as one.
#[derive(Debug, Default)]
pub struct File {
    /// Where each file after the first begins.
    pub starts: Vec<usize>,
    /// The classes and functions that it imports, other than Java's own. `*` stands for a whole package.
    pub imports: HashSet<String>,
    pub types: Vec<TypeDeclaration>,
    pub enums: Vec<EnumDeclaration>,
    pub windows: Vec<NamedWindow>,
    pub globals: Vec<(TypeName, Name)>,
    pub functions: Vec<Function>,
    /// Defaults for every rule, until they are handed to those of their file.
    pub attributes: Vec<Attribute>,
    pub rules: Vec<Rule>,
    pub warnings: Vec<Diagnostic>,
    /// Whether a declaration could not be read, so that checking the rules would only give false errors.
    pub incomplete: bool,
}

#[derive(Debug)]
pub struct TypeDeclaration {
    pub name: Name,
    /// What it `extends`.
    pub parent: Option<Name>,
    pub annotations: Vec<Annotation>,
    pub fields: Vec<FieldDeclaration>,
    pub span: Span,
}

#[derive(Debug)]
pub struct FieldDeclaration {
    pub name: Name,
    pub ty: TypeName,
    pub initial: Option<Expr>,
    pub annotations: Vec<Annotation>,
}

#[derive(Debug)]
pub struct EnumDeclaration {
    pub name: Name,
    pub values: Vec<Name>,
    /// For each value, what it gives the fields.
    pub arguments: Vec<Vec<Expr>>,
    pub fields: Vec<FieldDeclaration>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Function {
    /// With its class, as in `Order.isLarge`, if it is a method, a constructor or a constant.
    pub name: Name,
    /// Java that cannot be read is an error only where it is called.
    pub definition: Result<Definition, Diagnostic>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Definition {
    /// `void` has none.
    pub result: Option<TypeName>,
    pub parameters: Vec<(TypeName, Name)>,
    pub body: Vec<Statement>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Debug)]
pub struct Annotation {
    pub name: Name,
    pub arguments: Vec<Argument>,
    pub span: Span,
}

/// `key = value`, or just a value: its text as written, or what is between its quotes.
#[derive(Debug)]
pub struct Argument {
    pub key: Option<String>,
    pub is_quoted: bool,
    pub value: Name,
}

#[derive(Debug)]
pub struct Rule {
    pub name: Name,
    pub kind: RuleKind,
    /// The rule that it `extends`.
    pub parent: Option<Name>,
    pub parameters: Vec<(TypeName, Name)>,
    /// The attributes of its file.
    pub defaults: Rc<[Attribute]>,
    pub attributes: Vec<Attribute>,
    pub metadata: Vec<(String, Constant)>,
    pub conditions: Vec<Condition>,
    pub action: Vec<Statement>,
    /// Every variable that its conditions bind, visible or not.
    pub bound: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuleKind {
    Rule,
    Query,
}

#[derive(Debug)]
pub enum Attribute {
    Salience(i64),
    NoLoop(bool),
    AgendaGroup(Name),
    RuleflowGroup(Name),
    AutoFocus(bool),
    LockOnActive(bool),
    ActivationGroup(Name),
    Enabled(bool),
    Dialect { is_mvel: bool },
    Interval { delay: Duration, period: Option<Duration> },
    Cron { schedule: Name, zone: Option<Name> },
    Once(Vec<Expr>),
    Resolve(Span),
    Cooldown(Duration, Vec<Expr>),
}

/// `*` is `i64::MAX` and `-*` is `i64::MIN`; only a temporal operator takes those.
#[derive(Debug, Clone, Copy)]
pub struct Duration {
    pub nanos: i64,
    pub has_unit: bool,
    pub span: Span,
}

#[derive(Debug)]
pub struct Condition {
    pub kind: ConditionKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ConditionKind {
    And(Vec<Condition>),
    Or(Vec<Condition>),
    Not(Box<Condition>),
    Exists(Box<Condition>),
    Forall(Vec<Condition>),
    Eval(Expr),
    Pattern(Box<Pattern>),
    Aggregate(Box<Aggregate>),
}

#[derive(Debug)]
pub struct Pattern {
    pub binding: Option<Binding>,
    pub ty: Name,
    /// What stands before a `;`, as in the call of a query.
    pub positional: Vec<Expr>,
    pub constraints: Vec<Expr>,
    pub windows: Vec<(Window, Span)>,
    pub source: Option<Source>,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub struct Binding {
    pub name: Name,
    /// `:=`, which compares if the variable is already bound.
    pub unifies: bool,
}

#[derive(Debug)]
pub enum Window {
    Time(Duration),
    Batch(Duration, Option<Name>),
    /// Its length, its step and its zone.
    Hop(Duration, Duration, Option<Name>),
    /// With its gap.
    Session(Duration),
    Length(usize, Vec<Expr>),
    Distinct(Vec<Expr>),
}

#[derive(Debug)]
pub enum Source {
    Stream(Name),
    Window(Name),
    Aggregate(Box<Aggregate>),
    Value(Expr),
}

#[derive(Debug)]
pub struct Aggregate {
    pub members: Vec<Condition>,
    pub keys: Vec<(Option<Name>, Expr)>,
    pub summary: Summary,
    pub constraints: Vec<Expr>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Summary {
    Calls(Vec<AggregateCall>),
    Collect,
    Fold { init: Vec<Statement>, step: Vec<Statement>, result: Expr },
}

#[derive(Debug)]
pub struct AggregateCall {
    pub binding: Option<Binding>,
    pub function: Name,
    pub arguments: Vec<Expr>,
}

#[derive(Debug, Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum ExprKind {
    Null,
    Boolean(bool),
    Long(i64),
    Double(f64),
    /// A `double` that is spelled as a number of days is: `1d`.
    LikeDays(f64),
    Text(String),
    Name(String),
    /// `$x : value`. The value is shared with the relations that test it.
    Bind(Binding, Rc<Expr>),
    Member(Box<Expr>, Name),
    /// What stands before `!.`: the test that it is in fails if it is null.
    Guarded(Box<Expr>),
    Call(Box<Call>),
    Index(Box<Expr>, Box<Expr>),
    New(Name, Vec<Expr>),
    List(Vec<Expr>),
    Cast(Name, Box<Expr>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Expr>, Vec<(Arithmetic, Expr)>),
    Relation(Box<Relation>),
    Choose(Box<[Expr; 3]>),
    /// `x > 1 && < 5` names its subject once. If it binds that subject, the binding comes first.
    Then(Box<Expr>, Box<Expr>),
}

#[derive(Debug, Clone)]
pub struct Call {
    pub receiver: Option<Expr>,
    pub name: Name,
    pub arguments: Vec<Expr>,
}

#[derive(Debug, Clone)]
pub struct Relation {
    pub left: Rc<Expr>,
    pub operator: Operator,
    /// The operator as it was spelled.
    pub word: Name,
    pub parameters: Vec<Duration>,
    pub negated: bool,
    pub right: Expr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Compare(Comparison),
    In,
    MemberOf,
    Contains,
    Matches,
    Search,
    StartsWith,
    EndsWith,
    HasLength,
    /// With whether the operands are swapped: `a before b` is `b after a`.
    Temporal(Temporal, bool),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// The same comparison with its sides swapped.
    #[must_use]
    pub fn mirrored(self) -> Comparison {
        match self {
            Comparison::Equal => Comparison::Equal,
            Comparison::Less => Comparison::Greater,
            Comparison::LessOrEqual => Comparison::GreaterOrEqual,
            Comparison::Greater => Comparison::Less,
            Comparison::GreaterOrEqual => Comparison::LessOrEqual,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Temporal {
    After,
    Coincides,
    During,
    Finishes,
    Meets,
    Overlaps,
    Starts,
}

#[derive(Debug)]
pub enum Statement {
    /// `var` has no type.
    Declare {
        ty: Option<TypeName>,
        name: Name,
        value: Option<Expr>,
    },
    /// `+=` and `++` have an operator.
    Assign {
        target: Expr,
        operator: Option<Arithmetic>,
        value: Expr,
    },
    If {
        condition: Expr,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// `for ( T name : list )`.
    For {
        ty: Option<TypeName>,
        name: Name,
        list: Expr,
        body: Vec<Statement>,
    },
    /// `for ( int name = first; name < limit; name++ )`, or with `<=`.
    Count {
        name: Name,
        first: Expr,
        limit: Expr,
        reaches_limit: bool,
        body: Vec<Statement>,
    },
    Return(Span, Option<Expr>),
    Block(Vec<Statement>),
    Modify {
        target: Expr,
        changes: Vec<Statement>,
    },
    Expr(Expr),
}

/// What a variable of an action stands for, if it holds no value of ours.
pub enum Alias {
    /// A `StringBuilder`, which is kept as the text so far.
    Builder,
    /// A way from `drools` to an entry point, a channel or the like.
    Handle(Expr),
}

/// `declare window Name … end`.
#[derive(Debug)]
pub struct NamedWindow {
    pub name: Name,
    pub pattern: Pattern,
    pub span: Span,
}
