//! What an expression depends on.

use std::collections::BTreeSet;

use crate::program::{Expr, ExprKind, LocalId, Part, Slot, Statement};

/// A set of the patterns of one branch, of which there are at most 64.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Slots(u64);

impl Slots {
    pub fn of(slot: Slot) -> Slots {
        Slots(1 << slot)
    }

    pub fn has(self, slot: Slot) -> bool {
        self.0 >> slot & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn with(self, other: Slots) -> Slots {
        Slots(self.0 | other.0)
    }

    pub fn without(self, other: Slots) -> Slots {
        Slots(self.0 & !other.0)
    }

    pub fn meets(self, other: Slots) -> bool {
        self.0 & other.0 != 0
    }

    /// In source order.
    pub fn iter(self) -> impl Iterator<Item = Slot> + Clone {
        (0..64 - self.0.leading_zeros() as usize).filter(move |&slot| self.has(slot))
    }
}

impl FromIterator<Slot> for Slots {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        slots.into_iter().fold(Slots::default(), |all, slot| all.with(Slots::of(slot)))
    }
}

/// Patterns and locals: those that something reads, or those that have a value.
#[derive(Debug, Clone, Default)]
pub struct Reads {
    pub slots: Slots,
    pub locals: BTreeSet<LocalId>,
}

impl Reads {
    pub fn of(expr: &Expr) -> Reads {
        let mut reads = Reads::default();
        reads.add_expr(expr);
        reads
    }

    pub fn from_slots(slots: Slots) -> Reads {
        Reads { slots, locals: BTreeSet::new() }
    }

    pub fn add_expr(&mut self, expr: &Expr) {
        visit(expr, &mut |expr| match expr.kind {
            ExprKind::Read(slot, _) | ExprKind::Row(slot) => self.slots = self.slots.with(Slots::of(slot)),
            ExprKind::Local(local) => drop(self.locals.insert(local)),
            _ => {}
        });
    }

    pub fn add(&mut self, other: &Reads) {
        self.slots = self.slots.with(other.slots);
        self.locals.extend(&other.locals);
    }

    pub fn without(&self, other: &Reads) -> Reads {
        Reads { slots: self.slots.without(other.slots), locals: &self.locals - &other.locals }
    }

    pub fn is_within(&self, other: &Reads) -> bool {
        self.slots.without(other.slots).is_empty() && self.locals.is_subset(&other.locals)
    }

    pub fn meets(&self, other: &Reads) -> bool {
        self.slots.meets(other.slots) || !self.locals.is_disjoint(&other.locals)
    }
}

/// The pattern and part, if the expression is nothing but a read.
pub fn as_read(expr: &Expr) -> Option<(Slot, Part)> {
    match expr.kind {
        ExprKind::Read(slot, part) => Some((slot, part)),
        _ => None,
    }
}

/// Calls `found` with an expression and everything inside it.
pub fn visit<'p>(expr: &'p Expr, found: &mut dyn FnMut(&'p Expr)) {
    found(expr);
    match &expr.kind {
        ExprKind::Literal(_) | ExprKind::Parameter(_) | ExprKind::Local(_) | ExprKind::Read(..) | ExprKind::Row(_) => {}
        ExprKind::Member(inner, _)
        | ExprKind::Not(inner)
        | ExprKind::IsNull(inner)
        | ExprKind::ToDouble(inner)
        | ExprKind::ToDate(inner, _)
        | ExprKind::Matches(inner, _)
        | ExprKind::Search(inner, _) => visit(inner, found),
        ExprKind::Compare(_, left, right) | ExprKind::Arithmetic(_, left, right) | ExprKind::MemberOf(left, right) => {
            visit(left, found);
            visit(right, found);
        }
        ExprKind::Within(gap) => {
            visit(&gap.later, found);
            visit(&gap.earlier, found);
        }
        ExprKind::New(_, items)
        | ExprKind::List(items)
        | ExprKind::And(items)
        | ExprKind::Or(items)
        | ExprKind::Call(_, items) => items.iter().for_each(|item| visit(item, found)),
        ExprKind::Choose(parts) => parts.iter().for_each(|part| visit(part, found)),
    }
}

/// The statements, with those inside each `if`.
pub fn all_statements(statements: &[Statement]) -> Vec<&Statement> {
    let mut all = Vec::new();
    for statement in statements {
        all.push(statement);
        if let Statement::If { then, otherwise, .. } = statement {
            all.extend(all_statements(then));
            all.extend(all_statements(otherwise));
        }
    }
    all
}

/// The expressions that one statement evaluates itself.
pub fn operands(statement: &Statement) -> &[Expr] {
    match statement {
        Statement::Assign { value, .. }
        | Statement::Set { value, .. }
        | Statement::If { condition: value, .. }
        | Statement::Insert(value) => std::slice::from_ref(value),
        Statement::Output { arguments, .. } => arguments,
        Statement::Delete(_) | Statement::Update(_) => &[],
    }
}
