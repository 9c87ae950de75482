//! Expressions under construction, with the types that only SQL has.

use whilst_storage::model::Value;

use crate::check::term::{EnumId, literal};
use crate::diagnostic::Span;
use crate::program::{Expr, ExprKind, Type};
use crate::syntax::ast::Name;

#[derive(Debug, Clone, PartialEq)]
pub enum SqlType {
    Of(Type),
    /// A `Long` of nanoseconds.
    Interval,
    /// `NULL`, or a parameter, until its use says what it is.
    Unknown,
}

pub const BOOLEAN: SqlType = SqlType::Of(Type::Boolean);
pub const LONG: SqlType = SqlType::Of(Type::Long);
pub const DOUBLE: SqlType = SqlType::Of(Type::Double);
pub const DECIMAL: SqlType = SqlType::Of(Type::Decimal);
pub const DATE: SqlType = SqlType::Of(Type::Date);
pub const TEXT: SqlType = SqlType::Of(Type::String);

impl SqlType {
    /// How it is held.
    pub fn held(&self) -> Type {
        match self {
            SqlType::Of(ty) => ty.clone(),
            SqlType::Interval => Type::Long,
            SqlType::Unknown => Type::String,
        }
    }

    pub fn is_number(&self) -> bool {
        *self == LONG || *self == DOUBLE
    }

    pub fn name(&self) -> &'static str {
        match self {
            SqlType::Of(Type::Boolean) => "BOOLEAN",
            SqlType::Of(Type::Long) => "BIGINT",
            SqlType::Of(Type::Double) => "DOUBLE",
            SqlType::Of(Type::Decimal) => "DECIMAL",
            SqlType::Of(Type::Date) => "TIMESTAMP",
            SqlType::Of(Type::String) => "VARCHAR",
            SqlType::Of(Type::List(_) | Type::Record(_)) => "ARRAY",
            SqlType::Interval => "INTERVAL",
            SqlType::Unknown => "NULL",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Operand {
    pub expr: Expr,
    pub ty: SqlType,
    pub enumeration: Option<EnumId>,
    /// The parameter that it is, while its type is unknown.
    pub parameter: Option<Box<Name>>,
}

impl From<Expr> for Operand {
    fn from(expr: Expr) -> Operand {
        Operand::new(SqlType::Of(expr.ty.clone()), expr)
    }
}

impl Operand {
    pub fn new(ty: SqlType, expr: Expr) -> Operand {
        Operand { expr, ty, enumeration: None, parameter: None }
    }

    pub fn null(span: Span) -> Operand {
        Operand::new(SqlType::Unknown, null(&SqlType::Unknown, span))
    }

    pub fn span(&self) -> Span {
        self.expr.span
    }

    pub fn constant(&self) -> Option<&Value> {
        if let (ExprKind::Literal(value), None) = (&self.expr.kind, &self.parameter) { Some(value) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Some(Value::String(text)) = self.constant() { Some(text) } else { None }
    }
}

pub fn null(ty: &SqlType, span: Span) -> Expr {
    literal(Value::Null, ty.held(), span)
}
