//! What an expression depends on.

use std::collections::BTreeSet;

use super::{Condition, Expr, ExprKind, LocalId, Part, Slot};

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
        expr.visit(&mut |expr| match expr.kind {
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

    /// Whether there is nothing in it but, perhaps, the row of this pattern.
    pub fn is_only(&self, slot: Slot) -> bool {
        self.is_within(&Reads::from_slots(Slots::of(slot)))
    }

    pub fn is_within(&self, other: &Reads) -> bool {
        self.slots.without(other.slots).is_empty() && self.locals.is_subset(&other.locals)
    }

    pub fn meets(&self, other: &Reads) -> bool {
        self.slots.meets(other.slots) || !self.locals.is_disjoint(&other.locals)
    }
}

impl Expr {
    /// The parts of rows that it reads. A whole row counts as its identity.
    pub fn parts(&self) -> Vec<(Slot, Part)> {
        let mut parts = Vec::new();
        self.visit(&mut |expr| match expr.kind {
            ExprKind::Read(slot, part) => parts.push((slot, part)),
            ExprKind::Row(slot) => parts.push((slot, Part::Identity)),
            _ => {}
        });
        parts
    }

    pub fn reads_local(&self, local: LocalId) -> bool {
        Reads::of(self).locals.contains(&local)
    }

    /// Whether it reads nothing but what these conditions bind for the ones after them.
    pub fn can_follow(&self, conditions: &[Condition]) -> bool {
        let mut bound = Reads::from_slots(conditions.iter().filter_map(Condition::slot).collect());
        for condition in conditions {
            match condition {
                Condition::Each { item, .. } => bound.locals.extend([*item]),
                Condition::Aggregate(aggregate) => bound.locals.extend(aggregate.results()),
                _ => {}
            }
        }
        Reads::of(self).is_within(&bound)
    }
}
