//! Cutting a branch down to some of its conditions, and what that needs to know of them.

use super::{AggregateFunction, Branch, Condition, Expr, ExprKind, Part, Rule, Slot, Statement, Type, TypeId, Window};
use crate::analysis::{Reads, all_statements, visit};

/// What an action can do to the rows of a type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Inserts,
    Changes,
    Deletes,
}

impl Rule {
    pub fn touches(&self) -> Vec<(Touch, TypeId)> {
        let of_branch = |branch: &Branch| -> Vec<_> {
            let touch = |statement: &Statement| match *statement {
                Statement::Insert(Expr { ty: Type::Record(type_id), .. }) => Some((Touch::Inserts, type_id)),
                Statement::Update(slot) => Some((Touch::Changes, branch.patterns[slot].type_id)),
                Statement::Delete(slot) => Some((Touch::Deletes, branch.patterns[slot].type_id)),
                _ => None,
            };
            all_statements(&branch.action).into_iter().filter_map(touch).collect()
        };
        self.branches.iter().flat_map(of_branch).collect()
    }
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

impl Expr {
    /// The parts of rows that it reads. A whole row counts as its identity.
    pub fn parts(&self) -> Vec<(Slot, Part)> {
        let mut parts = Vec::new();
        visit(self, &mut |expr| match expr.kind {
            ExprKind::Read(slot, part) => parts.push((slot, part)),
            ExprKind::Row(slot) => parts.push((slot, Part::Identity)),
            _ => {}
        });
        parts
    }

    /// Whether it reads nothing but what these conditions bind for the ones after them.
    pub fn can_follow(&self, conditions: &[Condition]) -> bool {
        let mut bound = Reads::from_slots(conditions.iter().filter_map(Condition::slot).collect());
        for condition in conditions {
            match condition {
                Condition::Each { item, .. } => bound.locals.extend([*item]),
                Condition::Aggregate(aggregate) => {
                    bound.locals.extend(aggregate.calls.iter().map(|call| call.result).chain(aggregate.key));
                }
                _ => {}
            }
        }
        Reads::of(self).is_within(&bound)
    }
}

impl Branch {
    /// These conditions and bindings in place of its own, with no annotation and no action. The patterns that the
    /// conditions do not name are dropped, and the rest numbered anew.
    #[must_use]
    pub fn excerpt(&self, mut conditions: Vec<Condition>, mut bindings: Vec<Expr>) -> Branch {
        let mut kept = Vec::new();
        named(&conditions, &mut kept);
        let mut patterns: Vec<_> = kept.iter().map(|&slot| self.patterns[slot].clone()).collect();
        let mut renumbering = Renumbering { kept, fields: Vec::new() };
        renumbering.conditions(&mut conditions);
        for pattern in &mut patterns {
            renumbering.exprs(&mut pattern.constraints);
            for window in &mut pattern.windows {
                if let Window::Length { by, .. } = window {
                    renumbering.exprs(by);
                }
            }
        }
        for (slot, field) in std::mem::take(&mut renumbering.fields) {
            let read = &mut patterns[slot].fields_read;
            read.binary_search(&field).err().into_iter().for_each(|place| read.insert(place, field));
        }
        renumbering.exprs(&mut bindings);
        let locals = self.locals.clone();
        Branch { patterns, locals, conditions, bindings, once: None, cooldown: None, action: Vec::new() }
    }
}

fn named(conditions: &[Condition], slots: &mut Vec<Slot>) {
    for condition in conditions {
        slots.extend(condition.slot());
        condition.alternatives().into_iter().for_each(|inner| named(inner, slots));
    }
}

struct Renumbering {
    /// The old slots, by their new ones.
    kept: Vec<Slot>,
    /// The fields that were met, by new slot.
    fields: Vec<(Slot, usize)>,
}

impl Renumbering {
    fn slot(&self, slot: &mut Slot) {
        let new = self.kept.iter().position(|kept| kept == slot);
        debug_assert!(new.is_some(), "an excerpt reads a pattern that it has dropped");
        *slot = new.unwrap_or_default();
    }

    fn conditions(&mut self, conditions: &mut [Condition]) {
        for condition in conditions {
            match condition {
                Condition::Pattern(slot) => self.slot(slot),
                Condition::Test(expr) | Condition::Each { list: expr, .. } => self.expr(expr),
                Condition::Not(group) | Condition::Exists(group) => {
                    group.alternatives.iter_mut().for_each(|inner| self.conditions(inner));
                }
                Condition::Aggregate(aggregate) => {
                    for members in &mut aggregate.alternatives {
                        self.conditions(&mut members.conditions);
                        self.exprs(members.key.iter_mut().chain(&mut members.inputs));
                    }
                    for call in &mut aggregate.calls {
                        if let AggregateFunction::Fold(fold) = &mut call.function {
                            self.statements(&mut fold.init);
                            self.statements(&mut fold.step);
                            self.expr(&mut fold.result);
                        }
                    }
                }
            }
        }
    }

    /// Those of a fold, which only assign and branch.
    fn statements(&mut self, statements: &mut [Statement]) {
        for statement in statements {
            match statement {
                Statement::Assign { value, .. } | Statement::Set { value, .. } => self.expr(value),
                Statement::If { condition, then, otherwise } => {
                    self.expr(condition);
                    self.statements(then);
                    self.statements(otherwise);
                }
                _ => {}
            }
        }
    }

    fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e mut Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &mut Expr) {
        use ExprKind::*;
        match &mut expr.kind {
            Literal(_) | Parameter(_) | Local(_) => {}
            Row(slot) => self.slot(slot),
            Read(slot, part) => {
                self.slot(slot);
                if let Part::Field(field) = part {
                    self.fields.push((*slot, *field));
                }
            }
            Member(one, _) | Not(one) | IsNull(one) | ToDouble(one) | ToDate(one, _) => self.expr(one),
            Matches(text, _) | Search(text, _) => self.expr(text),
            Compare(_, one, other) | Arithmetic(_, one, other) | MemberOf(one, other) => {
                self.exprs([&mut **one, &mut **other]);
            }
            Within(gap) => self.exprs([&mut gap.later, &mut gap.earlier]),
            New(_, items) | List(items) | And(items) | Or(items) | Call(_, items) => self.exprs(items),
            Choose(parts) => self.exprs(parts.iter_mut()),
        }
    }
}
