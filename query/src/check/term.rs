//! Expressions under construction, and small tools for building them.

use whilst_storage::model::{TimeUnit, Value};

use crate::diagnostic::Span;
use crate::program::{Comparison, Expr, ExprKind, Part, Type};

/// The function that stands for `new HashMap()` until something says what it holds.
pub const EMPTY_MAP: &str = "#map";

/// An index into the catalog's enums.
pub type EnumId = usize;

/// An expression, with what only the checker needs to know of it.
#[derive(Debug, Clone)]
pub struct Term {
    pub expr: Expr,
    /// The enum that its value, or each of its items, belongs to.
    pub enumeration: Option<EnumId>,
    /// The `@unit` of the field that it reads.
    pub unit: Option<TimeUnit>,
}

impl From<Expr> for Term {
    fn from(expr: Expr) -> Self {
        Term { expr, enumeration: None, unit: None }
    }
}

impl Term {
    pub fn ty(&self) -> &Type {
        &self.expr.ty
    }

    pub fn span(&self) -> Span {
        self.expr.span
    }

    /// Another expression for values of the same kind.
    pub fn like(&self, expr: Expr) -> Term {
        Term { expr, enumeration: self.enumeration, unit: self.unit }
    }

    pub fn constant(&self) -> Option<&Value> {
        if let ExprKind::Literal(value) = &self.expr.kind { Some(value) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Some(Value::String(text)) = self.constant() { Some(text) } else { None }
    }

    /// `null` and `[]` are typed as strings until something says what they are.
    pub fn is_untyped(&self) -> bool {
        self.is_null() || self.is_empty_map() || matches!(&self.expr.kind, ExprKind::List(items) if items.is_empty())
    }

    pub fn is_empty_map(&self) -> bool {
        self.expr.call_of(EMPTY_MAP).is_some()
    }

    pub fn is_null(&self) -> bool {
        self.constant() == Some(&Value::Null)
    }

    pub fn is_number(&self) -> bool {
        matches!(self.ty(), Type::Long | Type::Double)
    }

    /// Whether it is a number or a decimal.
    pub fn is_amount(&self) -> bool {
        self.is_number() || *self.ty() == Type::Decimal
    }
}

pub fn node(kind: ExprKind, ty: Type, span: Span) -> Expr {
    Expr { kind, ty, span }
}

pub fn test(kind: ExprKind, span: Span) -> Expr {
    node(kind, Type::Boolean, span)
}

pub fn literal(value: Value, ty: Type, span: Span) -> Expr {
    node(ExprKind::Literal(value), ty, span)
}

pub fn long(value: i64, span: Span) -> Expr {
    literal(Value::Long(value), Type::Long, span)
}

pub fn double(value: f64, span: Span) -> Expr {
    literal(Value::Double(value), Type::Double, span)
}

pub fn text(value: &str, span: Span) -> Expr {
    literal(Value::String(value.into()), Type::String, span)
}

pub fn boolean(value: bool, span: Span) -> Expr {
    literal(Value::Boolean(value), Type::Boolean, span)
}

pub fn not(operand: Expr) -> Expr {
    let span = operand.span;
    test(ExprKind::Not(Box::new(operand)), span)
}

/// `!test` as a rule writes it. Two nulls do not join, but they do not differ either, so `a != b` is false for them.
pub fn opposite(test: Expr) -> Expr {
    not(or_both_null(test))
}

fn or_both_null(test: Expr) -> Expr {
    let span = test.span;
    let (one, others) = match test.kind {
        ExprKind::And(parts) => return all(parts.into_iter().map(or_both_null).collect(), span),
        ExprKind::Or(parts) => return any(parts.into_iter().map(or_both_null).collect(), span),
        ExprKind::Compare(Comparison::Equal, ref one, ref other) => (one, std::slice::from_ref(&**other)),
        ExprKind::MemberOf(ref one, ref list) => match &list.kind {
            ExprKind::List(items) => (one, &items[..]),
            _ => return test,
        },
        _ => return test,
    };
    let nulls: Vec<_> = others.iter().filter(|it| may_be_null(it)).map(|other| is_null(other.clone(), span)).collect();
    if nulls.is_empty() || !may_be_null(one) {
        return test;
    }
    let both = all(vec![is_null(Expr::clone(one), span), any(nulls, span)], span);
    any(vec![test, both], span)
}

fn may_be_null(expr: &Expr) -> bool {
    use ExprKind::{Literal, Parameter, Read};
    !matches!(expr.kind, Literal(_) | Parameter(_) | Read(_, Part::Start | Part::End | Part::Identity))
}

pub fn is_null(operand: Expr, span: Span) -> Expr {
    test(ExprKind::IsNull(Box::new(operand)), span)
}

pub fn comparison(comparison: Comparison, left: Expr, right: Expr, span: Span) -> Expr {
    let side = |side: Expr| Box::new(if comparison == Comparison::Equal { side.by_value() } else { side });
    test(ExprKind::Compare(comparison, side(left), side(right)), span)
}

pub fn choose(test: Expr, then: Expr, otherwise: Expr) -> Expr {
    let (ty, span) = (then.ty.clone(), test.span);
    node(ExprKind::Choose(Box::new([test, then, otherwise])), ty, span)
}

pub fn membership(item: Expr, list: Expr, span: Span) -> Expr {
    test(ExprKind::MemberOf(Box::new(item.by_value()), Box::new(list.by_value())), span)
}

/// The parts of a conjunction, none of them an `And`.
pub fn conjuncts(expr: Expr) -> Vec<Expr> {
    match expr.kind {
        ExprKind::And(parts) => parts,
        _ => vec![expr],
    }
}

pub fn all(parts: Vec<Expr>, span: Span) -> Expr {
    connect(parts.into_iter().flat_map(conjuncts).collect(), ExprKind::And, true, span)
}

pub fn any(parts: Vec<Expr>, span: Span) -> Expr {
    connect(parts, ExprKind::Or, false, span)
}

fn connect(mut parts: Vec<Expr>, kind: fn(Vec<Expr>) -> ExprKind, of_none: bool, span: Span) -> Expr {
    match parts.len() {
        0 => boolean(of_none, span),
        1 => parts.swap_remove(0),
        _ => test(kind(parts), span),
    }
}
