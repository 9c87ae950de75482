//! Cutting a branch down to some of its conditions, for `why` to run.

use super::{AggregateFunction, Branch, Condition, Expr, ExprKind, Part, Slot, Statement, Window};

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
                        self.exprs(members.keys.iter_mut().chain(&mut members.inputs));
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

    /// Those of a fold, which only assign, branch and loop.
    fn statements(&mut self, statements: &mut [Statement]) {
        for statement in statements {
            match statement {
                Statement::Assign { value, .. } | Statement::Set { value, .. } => self.expr(value),
                Statement::If { condition, then, otherwise } => {
                    self.expr(condition);
                    self.statements(then);
                    self.statements(otherwise);
                }
                Statement::Each { list, body, .. } => {
                    self.expr(list);
                    self.statements(body);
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
            Member(one, _) | Not(one) | IsNull(one) | Quotient(one) | ToDouble(one) | ToDate(one, _) => self.expr(one),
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
