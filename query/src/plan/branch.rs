//! Planning one branch of a rule.

use std::collections::BTreeSet;

use whilst_storage::model::Value;

use super::code::Code;
use super::group::{Detail, GroupPlan};
use super::identity::Known;
use super::join::Seed;
use super::lower::key_types;
use super::parts::{Block, Branch, BranchTypes, FirstWindow, Outlet, Place, Readers, RunningAggregate};
use super::planner::{NestedIds, Planner};
use super::steps::{Key, Step};
use crate::analysis::{LevelId, Mode, NestedId, NestedKind, TOP, Timing};
use crate::program::{LocalId, Reads, Slot};

impl<'p> Planner<'p> {
    /// The tables of the branch begin at `first_table`.
    pub(super) fn new(
        plan: &'p mut GroupPlan,
        timing: &'p Timing<'p>,
        (place, first_table): (Place, usize),
        parameters: &'p [Value],
    ) -> Planner<'p> {
        let outline = &timing.outline;
        Planner {
            timing,
            outline,
            parameters,
            at_end: plan.is_answered_at_end(),
            place,
            first_table,
            blocks: vec![0; outline.levels.len()],
            ids: vec![NestedIds::default(); outline.nested.len()],
            locals: 2 * outline.branch.locals.len(),
            copies: Vec::new(),
            answers: Vec::new(),
            read: BTreeSet::new(),
            computed: Vec::new(),
            plan,
        }
    }

    /// All that is left to add of a branch that has nothing nested, and whose tables are planned.
    pub(super) fn add_top(&mut self) {
        self.blocks[TOP] = self.plan.blocks.len();
        let block = self.block(TOP);
        self.plan.blocks.push(block);
        self.add_outlet();
    }

    pub(super) fn add_branch(mut self) {
        let outline = self.outline;
        let slots = 0..outline.places.len();
        slots.clone().for_each(|slot| self.add_table(slot));
        // Inner blocks come first, which is the order in which the evaluator must start them.
        let tops: Vec<LevelId> =
            (0..outline.levels.len()).rev().filter(|&level| outline.block_of(level) == level).collect();
        for (index, &level) in tops.iter().enumerate() {
            self.blocks[level] = self.plan.blocks.len() + index;
        }
        (0..outline.nested.len()).rev().for_each(|id| self.add_nested(id));
        slots.for_each(|slot| self.fill_table(slot));
        (0..outline.nested.len()).for_each(|id| self.fill_running(id));
        for level in tops {
            let block = self.block(level);
            self.plan.blocks.push(block);
        }
        (0..outline.places.len()).for_each(|slot| self.ease_entry(slot));
        self.add_outlet();
    }

    fn add_outlet(&mut self) {
        let branch = self.branch();
        self.plan.cools_down |= branch.cooldown.is_some();
        self.plan.branches.push(branch);
        for aggregate in self.ids.iter().filter_map(|ids| ids.aggregate) {
            let functions = self.plan.aggregates[aggregate].functions.iter_mut();
            functions.for_each(|function| function.is_read = self.read.contains(&function.result));
        }
        self.plan.locals = self.plan.locals.max(self.locals);
    }

    fn add_nested(&mut self, id: NestedId) {
        let outline = self.outline;
        let nested = &outline.nested[id];
        let block = self.blocks[outline.block_of(nested.level)];
        let mut grouped = false;
        if let NestedKind::Aggregate(aggregate) = nested.kind {
            grouped = aggregate.is_grouped();
            let aggregate = self.aggregate(nested, aggregate);
            self.ids[id].aggregate = Some(self.plan.aggregates.len());
            self.plan.aggregates.push(aggregate);
        }
        if let Some(length) = nested.first_window {
            self.ids[id].first_window = Some(self.plan.first_windows.len());
            self.plan.first_windows.push(FirstWindow {
                place: self.place(id),
                length,
                block,
                is_absence: matches!(nested.kind, NestedKind::Not),
            });
        }
        if let Some(keys) = &nested.running_keys {
            let is_simple = |&level: &LevelId| {
                outline.levels[level].nested.is_empty() && outline.levels[level].plain.iter().count() == 1
            };
            let running = RunningAggregate {
                place: self.place(id),
                key_types: keys.iter().map(|key| key.ty.clone()).collect(),
                aggregate: self.ids[id].aggregate,
                block,
                steps: None,
                readers: Readers::None,
                key_locals: keys.iter().map(|_| self.new_local()).collect(),
                group_local: grouped.then(|| self.new_local()),
                irreversible: self.ids[id].aggregate.is_some()
                    && !self.plan.has_effects
                    && nested.alternatives.iter().all(is_simple),
                session_gap: nested.session().map(|session| session.gap),
            };
            self.ids[id].running = Some(self.plan.running.len());
            self.plan.running.push(running);
        }
    }

    fn fill_running(&mut self, id: NestedId) {
        let nested = &self.outline.nested[id];
        let (Some(running), Some(keys)) = (self.ids[id].running, &nested.running_keys) else { return };
        if !(self.at_end && nested.level == TOP) || nested.session().is_some() {
            let own = &self.plan.running[running];
            let keys = keys.iter().copied().zip(own.key_locals.iter().copied()).collect();
            let seed = Seed { keys, group: own.group_local.map(|local| (id, local)), ..Seed::default() };
            let steps = self.join(nested.level, seed);
            let own = &mut self.plan.running[running];
            own.readers = if nested.session().is_some() { Readers::None } else { Readers::Any };
            if let ([Step::Probe(probe), ..], [local]) = (&steps[..], &own.key_locals[..])
                && let [Key { word, value: Code::Local(key), exact: true }] = probe.keys[..]
                && key == *local
                && probe.index.is_none()
                && !probe.by_serial
                && probe.tracked
            {
                own.readers = Readers::Rows(probe.row, word.at);
            }
            own.steps = Some(steps);
        }
    }

    fn block(&mut self, level: LevelId) -> Block {
        let outline = self.outline;
        let own = &outline.levels[level];
        let searched = || outline.nested.iter().filter(|nested| outline.block_of(nested.level) == level);
        let reacts = |slot: Slot| self.plan.tables[self.first_table + slot].trigger.is_some();
        let monotone = own.lists.is_empty()
            && own.nested.iter().map(|&id| &outline.nested[id]).all(|nested| {
                let grouped = matches!(nested.kind, NestedKind::Aggregate(aggregate) if aggregate.is_grouped());
                nested.deadline.is_some() && !grouped && !nested.inside.slots.iter().any(reacts)
            });
        let waits = searched().any(|nested| nested.deadline.is_some());
        let seed = Seed { bound: Reads::from_slots(own.plain), tested: true, ..Seed::default() };
        let looks_at_all = own.plain.is_empty()
            || (self.at_end && level == TOP)
            || searched().any(|nested| nested.first_window.is_some());
        let outlet = match own.parent.and_then(|parent| self.ids[parent].running) {
            Some(running) => Outlet::Running(running, self.contribution(level)),
            None => Outlet::Branch(self.plan.branches.len()),
        };
        let remembers = outline.rule.timer.is_some()
            || outline.branch.once.is_some()
            || self.timing.tumbling().is_some()
            || outline.rule.awaits_focus()
            || outline.supports();
        Block {
            place: self.place(level),
            outlet,
            rows: own.plain.iter().map(|slot| self.row(slot)).collect(),
            exact: level != TOP || (remembers && outline.setting.mode == Mode::Stream),
            monotone,
            resume: if waits { self.join(level, seed) } else { Vec::new() },
            whole: looks_at_all.then(|| self.join(level, Seed::default())),
        }
    }

    fn branch(&mut self) -> Branch {
        let outline = self.outline;
        let (source, top) = (outline.branch, &outline.levels[TOP]);
        let streams = outline.setting.mode == Mode::Stream;
        let shown = self.plan.detail == Detail::Bindings;
        let nested = || top.nested.iter().map(|&id| &outline.nested[id]);
        let deadlines: Vec<_> =
            nested().filter_map(|nested| nested.deadline.as_ref()).map(|deadline| self.deadline(deadline)).collect();
        let seed = Seed { bound: Reads::from_slots(top.plain), tested: true, pending: true, ..Seed::default() };
        let dated = top.plain.iter().filter(|&slot| !streams && !outline.def(slot).is_undated());
        let mut times: Vec<Code> = dated.map(|slot| self.read(slot, outline.entry(slot).part())).collect();
        times.extend(nested().filter_map(|nested| nested.session()).map(|session| Code::Local(session.end)));
        let always_current = outline.rule.timer.is_some()
            || outline.supports()
            || self.timing.tumbling().is_some()
            || outline.events(TOP).any(|slot| self.timing.is_held(slot));
        let absent = nested().filter(|nested| nested.deadline.is_some() && matches!(nested.kind, NestedKind::Not));
        let absent = absent.flat_map(|nested| &nested.alternatives).flat_map(|&level| outline.events(level));
        let known = if streams && outline.rule.timer.is_some() { Known::WithoutMembers } else { Known::ByMembers };
        let (mut identity, order) = (self.identity(TOP, known), self.order(TOP));
        let hopping = if known == Known::ByMembers { self.hopping(&identity) } else { Vec::new() };
        let (subject_at, turn) = (identity.len(), self.plan.agenda.turn(self.place.rule));
        if turn.stays_due || turn.supports {
            identity.extend(self.subject());
        }
        let results = nested().flat_map(|nested| nested.results().locals);
        let saved: Vec<LocalId> = results.chain(top.lists.iter().map(|(item, _)| *item)).collect();
        Branch {
            place: self.place,
            block: self.blocks[TOP],
            absences: absent.map(|slot| self.plan.tables[self.first_table + slot].input).collect(),
            types: BranchTypes {
                identity: identity.iter().map(|code| self.type_in_identity(code)).collect(),
                saved: saved.iter().map(|&local| source.locals[local].clone()).collect(),
                once: key_types(source.once.iter().flatten()),
                cooldown: key_types(source.cooldown.iter().flat_map(|(_, key)| key)),
            },
            hopping,
            identity,
            subject_at,
            order,
            saved,
            ageing: outline.events(TOP).filter(|_| !always_current).map(|slot| self.row(slot)).collect(),
            naming: top.plain.iter().filter(|&slot| outline.names_range(slot)).map(|slot| self.row(slot)).collect(),
            subject: if self.timing.tumbling().is_some() { self.subject() } else { Vec::new() },
            bindings: if shown { self.typed(&source.bindings) } else { Vec::new() },
            once: source.once.as_ref().filter(|_| streams).map(|key| self.keys(key)),
            cooldown: source.cooldown.as_ref().filter(|_| streams).map(|(length, key)| (*length, self.keys(key))),
            action: if streams && (shown || self.plan.has_effects) { self.action(&source.action) } else { Vec::new() },
            times,
            pending: if deadlines.is_empty() { Vec::new() } else { self.join(TOP, seed) },
            deadlines,
        }
    }
}
