//! Taking a branch apart into its outline.

use super::Setting;
use super::deadline::deadline_of;
use super::outline::{Level, LevelId, Nested, NestedId, NestedKind, Outline, Place};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{
    AggregateFunction, Body, Branch, Condition, Expr, ExprKind, Members, Reads, Rule, Slot, Slots, Statement, Window,
    all_statements,
};

impl<'p> Outline<'p> {
    pub fn new(setting: &'p Setting<'p>, rule: &'p Rule, branch: &'p Branch) -> Result<Self, Diagnostic> {
        let places = vec![Place::default(); branch.patterns.len()];
        let mut outline = Outline { setting, rule, branch, levels: Vec::new(), nested: Vec::new(), places };
        outline.add_level(None, &branch.conditions, None, Slots::default());
        for id in 0..outline.nested.len() {
            outline.find_deadline(id)?;
        }
        outline.find_first_windows();
        for id in 0..outline.nested.len() {
            outline.try_running(id);
        }
        Ok(outline)
    }

    /// Returns the level, what it binds, and what it reads.
    fn add_level(
        &mut self,
        parent: Option<NestedId>,
        conditions: &'p [Condition],
        members: Option<&'p Members>,
        mut prefix: Slots,
    ) -> (LevelId, Reads, Reads) {
        let id = self.levels.len();
        self.levels.push(Level { parent, members, ..Level::default() });
        let (mut bound, mut reads) = (Reads::default(), Reads::default());
        for condition in conditions {
            match condition {
                Condition::Pattern(slot) => {
                    prefix = prefix.with(Slots::of(*slot));
                    self.add_pattern(id, *slot);
                }
                Condition::Test(test) => self.add_test(id, test),
                Condition::Each { item, list } => {
                    self.levels[id].lists.push((*item, list));
                    bound.locals.insert(*item);
                    reads.add_expr(list);
                }
                Condition::Not(_) | Condition::Exists(_) | Condition::Aggregate(_) => {
                    let nested = self.add_nested(id, condition, prefix);
                    bound.add(&self.nested[nested].inside);
                    bound.add(&self.nested[nested].results());
                    reads.add(&self.nested[nested].needs);
                }
            }
        }
        let level = &self.levels[id];
        bound.slots = bound.slots.with(level.plain);
        let given = members.into_iter().flat_map(|members| members.given());
        level.tests.iter().copied().chain(given).for_each(|expr| reads.add_expr(expr));
        (id, bound, reads)
    }

    fn add_pattern(&mut self, level: LevelId, slot: Slot) {
        self.levels[level].plain = self.levels[level].plain.with(Slots::of(slot));
        self.places[slot].level = level;
        for constraint in &self.branch.patterns[slot].constraints {
            if Reads::of(constraint).is_only(slot) {
                self.places[slot].filter.push(constraint);
            } else {
                self.add_test(level, constraint);
            }
        }
    }

    fn add_test(&mut self, level: LevelId, test: &'p Expr) {
        if let ExprKind::And(parts) = &test.kind {
            return parts.iter().for_each(|part| self.add_test(level, part));
        }
        // A test of one row can be a filter, unless that would change what a window counts.
        let reads = Reads::of(test);
        let alone = |&slot: &Slot| reads.is_only(slot) && reads.slots.has(slot);
        match self.levels[level].plain.iter().find(alone) {
            Some(slot) if self.branch.patterns[slot].windows.iter().all(|window| matches!(window, Window::Time(_))) => {
                self.places[slot].filter.push(test);
            }
            _ => self.levels[level].tests.push(test),
        }
    }

    fn add_nested(&mut self, level: LevelId, condition: &'p Condition, prefix: Slots) -> NestedId {
        let plainly = |body: &'p Body| body.alternatives.iter().map(|inner| (&inner[..], None)).collect();
        let (kind, span, alternatives): (_, _, Vec<_>) = match condition {
            Condition::Not(group) => (NestedKind::Not, group.span, plainly(group)),
            Condition::Exists(group) => (NestedKind::Exists, group.span, plainly(group)),
            Condition::Aggregate(aggregate) => {
                let members = aggregate.alternatives.iter().map(|members| (&members.conditions[..], Some(members)));
                (NestedKind::Aggregate(aggregate), aggregate.span, members.collect())
            }
            _ => (NestedKind::Exists, Span::default(), vec![(std::slice::from_ref(condition), None)]),
        };
        let id = self.nested.len();
        self.levels[level].nested.push(id);
        self.nested.push(Nested {
            kind,
            span,
            level,
            alternatives: Vec::new(),
            prefix,
            inside: Reads::default(),
            needs: fold_reads(kind),
            deadline: None,
            bounded: false,
            first_window: None,
            unsure: Vec::new(),
            running_keys: None,
        });
        for (conditions, members) in alternatives {
            let (inner, bound, reads) = self.add_level(Some(id), conditions, members, prefix);
            let nested = &mut self.nested[id];
            nested.alternatives.push(inner);
            nested.needs.add(&reads.without(&bound));
            nested.inside.add(&bound);
        }
        id
    }

    fn find_deadline(&mut self, id: NestedId) -> Result<(), Diagnostic> {
        let nested = &self.nested[id];
        if self.waiting_around(nested.level).is_some() {
            return Ok(());
        }
        let deadline = deadline_of(self, nested)?;
        let nested = &mut self.nested[id];
        nested.bounded = deadline.is_some();
        nested.deadline = deadline.filter(|_| !matches!(nested.kind, NestedKind::Exists));
        Ok(())
    }
}

/// What the inline `init/action/result` parts of an aggregate read from outside it.
fn fold_reads(kind: NestedKind<'_>) -> Reads {
    let (mut reads, mut own) = (Reads::default(), Reads::default());
    let NestedKind::Aggregate(aggregate) = kind else { return reads };
    for call in &aggregate.calls {
        let AggregateFunction::Fold(fold) = &call.function else { continue };
        own.locals.extend(fold.inputs.iter().map(|(local, _)| local));
        reads.add_expr(&fold.result);
        for statement in all_statements(&fold.init).into_iter().chain(all_statements(&fold.step)) {
            statement.operands().iter().for_each(|operand| reads.add_expr(operand));
            if let Statement::Assign { local, .. } | Statement::Each { item: local, .. } = statement {
                own.locals.insert(*local);
            }
        }
    }
    reads.without(&own)
}
