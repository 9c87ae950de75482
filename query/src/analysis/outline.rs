//! The structure of one branch, as the time analysis and the planner need it.
//!
//! A *level* is one conjunction: the branch itself, or one alternative inside a `not`, an `exists` or an aggregate. A
//! nested condition is a *running aggregate* if it is unbounded and tied to the outside only by equalities: its members are then
//! counted by key as they come and go. Any other is searched each time that it is asked. A *block* is a level whose
//! matches are followed as they change, with the searched conditions inside it: the branch, or an alternative of a
//! running aggregate.

use whilst_storage::model::{Arrives, DEFAULT_STREAM, Extent, TypeDef};

use super::deadline::{Deadline, deadline_of};
use super::distance::{Bound, Point};
use super::effects::Effect;
use super::first_window::Unsure;
use super::{Mode, Setting};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{
    Aggregate, AggregateFunction, Body, Branch, Condition, Expr, ExprKind, LocalId, Members, Reads, Rule, Slot, Slots,
    Statement, Window, all_statements,
};

pub type LevelId = usize;
pub type NestedId = usize;

/// The level of the branch itself.
pub const TOP: LevelId = 0;

#[derive(Debug)]
pub struct Outline<'p> {
    pub setting: &'p Setting<'p>,
    pub rule: &'p Rule,
    pub branch: &'p Branch,
    pub levels: Vec<Level<'p>>,
    /// A condition comes before those inside it.
    pub nested: Vec<Nested<'p>>,
    /// By slot.
    pub places: Vec<Place<'p>>,
}

#[derive(Debug, Default)]
pub struct Level<'p> {
    pub parent: Option<NestedId>,
    /// The patterns that are directly in it.
    pub plain: Slots,
    /// Its constraints, other than filters and the keys of a running aggregate. None is an `And`.
    pub tests: Vec<&'p Expr>,
    pub lists: Vec<(LocalId, &'p Expr)>,
    pub nested: Vec<NestedId>,
    /// Inside an aggregate, what each match contributes.
    pub members: Option<&'p Members>,
    /// Inside a running aggregate, the inner sides of the equalities.
    pub keys: Vec<&'p Expr>,
}

#[derive(Debug, Clone, Copy)]
pub enum NestedKind<'p> {
    Not,
    Exists,
    Aggregate(&'p Aggregate),
}

#[derive(Debug)]
pub struct Nested<'p> {
    pub kind: NestedKind<'p>,
    pub span: Span,
    pub level: LevelId,
    pub alternatives: Vec<LevelId>,
    /// The plain patterns before it, at its own level and outside.
    pub prefix: Slots,
    /// What is bound inside it, at any depth.
    pub inside: Reads,
    /// What it reads from outside.
    pub needs: Reads,
    /// Set if it waits. Inside a condition that waits, nothing waits separately.
    pub deadline: Option<Deadline<'p>>,
    /// Whether it is limited in time, as an `exists` can be without waiting.
    pub bounded: bool,
    /// How long after the origin a `not` can first hold, or the `unsure` tests of an aggregate are first made.
    pub first_window: Option<i64>,
    pub unsure: Vec<Unsure<'p>>,
    /// If it is a running aggregate, the outer sides of the equalities.
    pub running_keys: Option<Vec<&'p Expr>>,
}

#[derive(Debug, Default, Clone)]
pub struct Place<'p> {
    pub level: LevelId,
    /// The constraints on its row alone, which come before its windows.
    pub filter: Vec<&'p Expr>,
}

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

    /// The conditions around a level, from the inside out.
    pub fn around(&self, level: LevelId) -> impl Iterator<Item = &Nested<'p>> {
        let parent = |level: LevelId| self.levels[level].parent.map(|nested| &self.nested[nested]);
        std::iter::successors(parent(level), move |nested| parent(nested.level))
    }

    /// The condition with a deadline that a level is inside.
    pub fn waiting_around(&self, level: LevelId) -> Option<&Nested<'p>> {
        self.around(level).find(|nested| nested.deadline.is_some())
    }

    /// A level and those around it, as far as the top of its block.
    pub fn path(&self, level: LevelId) -> Vec<LevelId> {
        let outer = self.around(level).take_while(|nested| nested.running_keys.is_none()).map(|nested| nested.level);
        std::iter::once(level).chain(outer).collect()
    }

    pub fn block_of(&self, level: LevelId) -> LevelId {
        self.path(level).pop().unwrap_or(level)
    }

    /// The conditions in a level, at any depth.
    pub fn nested_in(&self, level: LevelId) -> impl Iterator<Item = &Nested<'p>> {
        self.nested.iter().filter(move |nested| self.is_within(nested.level, level))
    }

    pub fn is_within(&self, inner: LevelId, outer: LevelId) -> bool {
        inner == outer || self.around(inner).any(|nested| nested.level == outer)
    }

    pub fn def(&self, slot: Slot) -> &'p TypeDef {
        &self.setting.program.types[self.branch.patterns[slot].type_id].def
    }

    /// Whether two patterns can bind one event or fact.
    pub fn may_be_same(&self, one: Slot, other: Slot) -> bool {
        let (one, other) = (&self.branch.patterns[one], &self.branch.patterns[other]);
        one.type_id == other.type_id && one.stream == other.stream
    }

    pub fn is_event(&self, slot: Slot) -> bool {
        self.def(slot).is_event()
    }

    pub fn events(&self, level: LevelId) -> impl Iterator<Item = Slot> + Clone {
        self.levels[level].plain.iter().filter(|&slot| self.is_event(slot))
    }

    pub fn effect(&self, slot: Slot) -> Effect {
        let pattern = &self.branch.patterns[slot];
        let effect = self.setting.effects[pattern.type_id];
        // Inserted events are on the default stream only.
        if &*pattern.stream == DEFAULT_STREAM {
            effect
        } else {
            Effect { modified: effect.modified, deleted: effect.deleted, ..Effect::NONE }
        }
    }

    /// Whether a row can be replaced by another version of itself.
    pub fn changes(&self, slot: Slot) -> bool {
        !self.is_event(slot) || self.effect(slot).modified
    }

    /// Whether each row really enters at its entry time, and only then.
    pub fn is_punctual(&self, slot: Slot) -> bool {
        !self.changes(slot) && !self.effect(slot).dated
    }

    /// Whether a row can stop being a member, other than by being forgotten.
    pub fn leaves(&self, slot: Slot) -> bool {
        let windowed = self.windows(slot).next().is_some();
        windowed || self.expires(slot).is_some() || self.changes(slot) || self.effect(slot).deleted
    }

    pub fn expires(&self, slot: Slot) -> Option<i64> {
        let declared = self.setting.program.types[self.branch.patterns[slot].type_id].expires;
        declared.filter(|_| self.setting.mode == Mode::Stream && self.is_event(slot))
    }

    /// The windows that move. A query has no flow of time, so its time and tumbling windows are mere filters.
    pub fn windows(&self, slot: Slot) -> impl Iterator<Item = &'p Window> {
        let moves = |window: &&Window| self.setting.mode == Mode::Stream || matches!(window, Window::Length { .. });
        self.branch.patterns[slot].windows.iter().filter(moves)
    }

    pub fn tumbles(&self, slot: Slot) -> bool {
        self.windows(slot).any(|window| matches!(window, Window::Tumbling { .. }))
    }

    pub fn time_window(&self, slot: Slot) -> Option<i64> {
        let lengths = self.windows(slot).filter_map(|window| match window {
            Window::Time(length) => Some(*length),
            _ => None,
        });
        lengths.min()
    }

    pub fn entry(&self, slot: Slot) -> Point {
        match self.def(slot).arrives {
            Arrives::Start => Point::start(slot),
            Arrives::End => Point::end(slot),
        }
    }

    /// A bound on the duration of a pattern's events.
    pub fn longest(&self, slot: Slot) -> Bound {
        let def = self.def(slot);
        if def.extent == Extent::Point {
            return Bound::ZERO;
        }
        let stored = self.setting.longest_stored.get(self.branch.patterns[slot].type_id).copied().flatten();
        Bound::from(def.longest.or(stored.filter(|_| !self.effect(slot).inserted)))
    }
}

impl Nested<'_> {
    /// The locals that it gives to the conditions after it.
    pub fn results(&self) -> Reads {
        let NestedKind::Aggregate(aggregate) = self.kind else { return Reads::default() };
        Reads { slots: Slots::default(), locals: aggregate.results().collect() }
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
            if let Statement::Assign { local, .. } = statement {
                own.locals.insert(*local);
            }
        }
    }
    reads.without(&own)
}
