//! Planning the conditions that hold others: `not`, `exists` and aggregates.

use super::code::{Code, Typed};
use super::identity::Known;
use super::join::Seed;
use super::planner::Planner;
use super::steps::{AggregateId, Condition, Contribution, Deadline, Keeps, Limit, Members, Screen, Verdict, Wait};
use crate::analysis::{self, LevelId, Mode, Nested, NestedId, NestedKind, TOP, TimeLimit};
use crate::program::{Expr, Reads, Slots, Type};

impl<'p> Planner<'p> {
    pub(super) fn condition(&mut self, id: NestedId, bound: Reads, group: Option<Code>) -> Condition {
        let nested = &self.outline.nested[id];
        let members = match (self.ids[id].running, &nested.running_keys) {
            (Some(running), Some(keys)) => Members::Running(running, keys.iter().map(|key| self.tie(key)).collect()),
            _ => {
                let mut search = |level| {
                    let steps = self.join(level, Seed { bound: bound.clone(), ..Seed::default() });
                    (steps, self.contribution(level))
                };
                Members::Searched(nested.alternatives.iter().map(|&level| search(level)).collect())
            }
        };
        let verdict = match (nested.kind, self.ids[id].aggregate) {
            (NestedKind::Not, _) => Verdict::Absent,
            (_, Some(aggregate)) => Verdict::Aggregate(aggregate),
            _ => Verdict::Present,
        };
        let wait = nested.deadline.as_ref().map(|deadline| self.wait(nested, deadline));
        let slide = self.slide(nested, &members);
        let first_window = self.ids[id].first_window.filter(|_| matches!(verdict, Verdict::Absent));
        let is_at_hand = matches!(members, Members::Running(..)) && wait.is_none() && first_window.is_none();
        let totals =
            self.ids[id].aggregate.filter(|&aggregate| is_at_hand && self.plan.aggregates[aggregate].key.is_none());
        Condition {
            verdict,
            members,
            wait,
            first_window,
            group,
            slide,
            totals,
            screen: Screen::default(),
            settles: None,
        }
    }

    fn wait(&mut self, nested: &Nested<'p>, deadline: &analysis::Deadline<'p>) -> Wait {
        let outline = self.outline;
        let anchors = deadline.iter().flatten().map(|limit| Reads::of(limit.anchor).slots);
        let rows = anchors.fold(outline.levels[nested.level].plain, Slots::with);
        let remembers = |slot| outline.is_event(slot) && (outline.leaves(slot) || outline.effect(slot).inserted);
        let sees_past = outline.setting.mode == Mode::Stream && nested.inside.slots.iter().any(remembers);
        let mut inside = nested.alternatives.iter().flat_map(|&level| outline.nested_in(level));
        Wait {
            deadline: self.deadline(deadline),
            rows: rows.iter().map(|slot| self.row(slot)).collect(),
            prefix: sees_past.then(|| self.prefix(nested).iter().map(|slot| self.row(slot)).collect()),
            bit: nested.inside.slots.iter().next().filter(|_| nested.level == TOP).map_or(0, |slot| 1 << slot),
            final_members: inside.all(|inner| matches!(inner.kind, NestedKind::Exists)),
        }
    }

    /// The plain patterns before a condition, within its block.
    pub(super) fn prefix(&self, nested: &Nested<'p>) -> Slots {
        let path = self.outline.path(nested.level);
        nested.prefix.iter().filter(|&slot| path.contains(&self.outline.places[slot].level)).collect()
    }

    pub(super) fn deadline(&mut self, deadline: &analysis::Deadline<'p>) -> Deadline {
        deadline.iter().map(|limits| limits.iter().map(|limit| self.limit(limit)).collect()).collect()
    }

    pub(super) fn limit(&mut self, limit: &TimeLimit<'p>) -> Limit {
        Limit { anchor: self.lower(limit.anchor), offset: limit.offset, strict: limit.strict }
    }

    pub(super) fn contribution(&mut self, level: LevelId) -> Contribution {
        let own = &self.outline.levels[level];
        let mut contribution =
            Contribution { keys: own.keys.iter().map(|key| self.tie(key)).collect(), ..Contribution::default() };
        let Some(parent) = own.parent else { return contribution };
        let nested = &self.outline.nested[parent];
        let alternative =
            Code::Constant(nested.alternatives.iter().position(|&other| other == level).map(|index| index as u64));
        if own.members.is_some() || nested.running_keys.is_some() {
            // The handle of a text is another one after a restart.
            let lasting = |code: Code, ty: Type| match ty {
                Type::String | Type::Decimal | Type::List(_) => Code::Digest(Box::new(Typed { code, ty })),
                _ => code,
            };
            let identity = self.identity(level, Known::ByMembers).into_iter();
            contribution.identity = identity.map(|code| lasting(code.clone(), self.type_in_identity(&code))).collect();
            contribution.identity.extend((nested.alternatives.len() > 1).then(|| alternative.clone()));
        }
        if let (Some(members), Some(aggregate)) = (own.members, self.ids[parent].aggregate) {
            contribution.group = self.plan.aggregates[aggregate].key.map(|_| self.group_key(aggregate, &members.keys));
            contribution.inputs = self.lower_all(&members.inputs);
            if self.plan.aggregates[aggregate].keeps != Keeps::Nothing {
                contribution.order = self.order(level);
                contribution.order.resize(self.member_order_width(nested) - 1, Code::Constant(Some(0)));
                contribution.order.push(alternative);
            }
        }
        contribution
    }

    /// The key of the group that has these values.
    pub(super) fn group_key<'e>(&mut self, aggregate: AggregateId, values: impl IntoIterator<Item = &'e Expr>) -> Code {
        let mut values: Vec<Code> = values.into_iter().map(|value| self.key(value)).collect();
        if self.plan.aggregates[aggregate].parts.is_empty() { values.swap_remove(0) } else { Code::Composite(values) }
    }
}
