//! What tells one match from another, and puts them in order.

use super::code::{Code, Word};
use super::layout::SERIAL;
use super::planner::Planner;
use crate::analysis::{LevelId, NestedId, TOP};
use crate::program::{LocalId, Part, Slot, Type, Window};

/// Whether a match is made anew when the members of its aggregates change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Known {
    ByMembers,
    WithoutMembers,
}

impl<'p> Planner<'p> {
    pub(super) fn identity(&mut self, level: LevelId, known: Known) -> Vec<Code> {
        let level = &self.outline.levels[level];
        let mut identity: Vec<Code> =
            level.plain.iter().map(|slot| Code::Read(self.row(slot), Word::never_null(SERIAL))).collect();
        for aggregate in
            level.nested.iter().filter_map(|&id| self.ids[id].aggregate).map(|id| &self.plan.aggregates[id])
        {
            identity.extend((known == Known::ByMembers).then_some(Code::Local(aggregate.fingerprint)));
            identity.extend(
                aggregate.keys().iter().flat_map(|&key| [Code::IsNull(Box::new(Code::Local(key))), Code::Local(key)]),
            );
        }
        identity.extend(level.lists.iter().map(|(item, _)| Code::Local(self.position_of(*item))));
        identity
    }

    /// Only the key of a group is more than a number.
    pub(super) fn type_in_identity(&self, code: &Code) -> Type {
        let Code::Local(local) = code else { return Type::Long };
        self.outline.branch.locals.get(*local).cloned().unwrap_or(Type::Long)
    }

    /// The places in a branch's identity of the events that it binds from a hopping window, and of aggregates over such.
    pub(super) fn hopping(&self, identity: &[Code]) -> Vec<usize> {
        let outline = self.outline;
        let hops = |slot: Slot| outline.windows(slot).filter_map(Window::hops).any(|hops| !hops.is_batch());
        let is_over_hops = |id: NestedId, fingerprint: LocalId| {
            self.ids[id].aggregate.is_some_and(|it| self.plan.aggregates[it].fingerprint == fingerprint)
                && outline.nested[id].alternatives.iter().all(|&level| outline.events(level).any(hops))
        };
        let is_hopping = |&place: &usize| match identity[place] {
            Code::Read(row, _) => hops(row - self.first_table),
            Code::Local(local) => outline.levels[TOP].nested.iter().any(|&id| is_over_hops(id, local)),
            _ => false,
        };
        let has_hops = outline.rule.tumbling_windows().next().is_some();
        (0..identity.len()).filter(|_| has_hops).filter(is_hopping).collect()
    }

    pub(super) fn subject(&mut self) -> Vec<Code> {
        let mut subject = self.identity(TOP, Known::WithoutMembers);
        for (version, slot) in subject.iter_mut().zip(self.outline.levels[TOP].plain.iter()) {
            *version = self.read(slot, Part::Identity);
        }
        subject
    }

    /// The ages of a match's events, of its groups' oldest members and of its facts, then its places in lists.
    pub(super) fn order(&mut self, level: LevelId) -> Vec<Code> {
        let outline = self.outline;
        let level = &outline.levels[level];
        let (events, facts): (Vec<_>, Vec<_>) = level.plain.iter().partition(|&slot| outline.is_event(slot));
        let mut order: Vec<Code> = events.into_iter().map(|slot| self.read(slot, Part::Identity)).collect();
        let aggregates = level.nested.iter().filter_map(|&id| self.ids[id].aggregate);
        order.extend(aggregates.flat_map(|id| self.plan.aggregates[id].oldest.clone()).map(Code::Local));
        order.extend(facts.into_iter().map(|slot| self.read(slot, Part::Identity)));
        order.extend(level.lists.iter().map(|(item, _)| Code::Local(self.position_of(*item))));
        order
    }
}
