//! Planning one branch of a rule.

use whilst_storage::model::Value;

use super::code::Code;
use super::join::Seed;
use super::nested::Known;
use super::parts::{Block, Branch, Outlet, Readers, Tally, WarmUp};
use super::steps::{AggregateId, BlockId, Key, Step, TallyId};
use super::{Detail, Plan, PlanOptions};
use crate::analysis::{LevelId, Mode, NestedId, NestedKind, Outline, TOP, Timing};
use crate::program::{LocalId, Reads, Slot};

/// Where the state of a nested condition is in the plan.
#[derive(Debug, Clone, Copy, Default)]
pub struct NestedIds {
    pub tally: Option<TallyId>,
    pub aggregate: Option<AggregateId>,
    pub warm_up: Option<usize>,
}

#[derive(Debug)]
pub struct Planner<'p> {
    pub plan: &'p mut Plan,
    pub timing: &'p Timing<'p>,
    pub outline: &'p Outline<'p>,
    pub parameters: &'p [Value],
    /// Whether it is a query that is answered once all its rows are in.
    pub at_end: bool,
    pub first_memory: usize,
    /// By level, for those that are the top of a block.
    pub blocks: Vec<BlockId>,
    pub ids: Vec<NestedIds>,
    /// How many locals are in use. After the branch's own come as many again, for positions in lists.
    pub locals: usize,
    /// While an action is lowered, the locals that hold its copies of rows.
    pub copies: Vec<(Slot, LocalId)>,
}

impl Plan {
    pub(super) fn add_branch(&mut self, timing: &Timing<'_>, rule: usize, options: &PlanOptions) {
        let outline = &timing.outline;
        let planner = Planner {
            timing,
            outline,
            parameters: &options.parameters,
            at_end: self.is_answered_at_end(),
            first_memory: self.memories.len(),
            blocks: vec![0; outline.levels.len()],
            ids: vec![NestedIds::default(); outline.nested.len()],
            locals: 2 * outline.branch.locals.len(),
            copies: Vec::new(),
            plan: self,
        };
        planner.finish(rule);
    }
}

impl Planner<'_> {
    fn finish(mut self, rule: usize) {
        let outline = self.outline;
        let slots = 0..outline.places.len();
        slots.clone().for_each(|slot| self.add_memory(slot, rule));
        // Inner blocks come first, which is the order in which the evaluator must start them.
        let tops: Vec<LevelId> =
            (0..outline.levels.len()).rev().filter(|&level| outline.block_of(level) == level).collect();
        for (index, &level) in tops.iter().enumerate() {
            self.blocks[level] = self.plan.blocks.len() + index;
        }
        (0..outline.nested.len()).rev().for_each(|id| self.add_nested(id));
        slots.for_each(|slot| self.fill_memory(slot));
        (0..outline.nested.len()).for_each(|id| self.fill_tally(id));
        for level in tops {
            let block = self.block(level);
            self.plan.blocks.push(block);
        }
        (0..outline.places.len()).for_each(|slot| self.ease_entry(slot));
        let branch = self.branch(rule);
        self.plan.branches.push(branch);
        self.plan.locals = self.plan.locals.max(self.locals);
    }

    pub(super) fn new_local(&mut self) -> LocalId {
        self.locals += 1;
        self.locals - 1
    }

    /// The local that holds where in its list an item is.
    pub(super) fn position_of(&self, item: LocalId) -> LocalId {
        self.outline.branch.locals.len() + item
    }

    fn add_nested(&mut self, id: NestedId) {
        let outline = self.outline;
        let nested = &outline.nested[id];
        let block = self.blocks[outline.block_of(nested.level)];
        let mut grouped = false;
        if let NestedKind::Aggregate(aggregate) = nested.kind {
            grouped = aggregate.key.is_some();
            let aggregate = self.aggregate(nested, aggregate);
            self.ids[id].aggregate = Some(self.plan.aggregates.len());
            self.plan.aggregates.push(aggregate);
        }
        if let Some(length) = nested.warm_up {
            self.ids[id].warm_up = Some(self.plan.warm_ups.len());
            self.plan.warm_ups.push(WarmUp { length, block });
        }
        if let Some(keys) = &nested.tally {
            let is_simple = |&level: &LevelId| {
                outline.levels[level].nested.is_empty() && outline.levels[level].plain.iter().count() == 1
            };
            let tally = Tally {
                aggregate: self.ids[id].aggregate,
                block,
                steps: None,
                readers: Readers::None,
                key_locals: keys.iter().map(|_| self.new_local()).collect(),
                group_local: grouped.then(|| self.new_local()),
                irreversible: self.ids[id].aggregate.is_some()
                    && !self.plan.has_effects
                    && nested.alternatives.iter().all(is_simple),
            };
            self.ids[id].tally = Some(self.plan.tallies.len());
            self.plan.tallies.push(tally);
        }
    }

    fn fill_tally(&mut self, id: NestedId) {
        let nested = &self.outline.nested[id];
        let (Some(tally), Some(keys)) = (self.ids[id].tally, &nested.tally) else { return };
        if !(self.at_end && nested.level == TOP) {
            let own = &self.plan.tallies[tally];
            let keys = keys.iter().copied().zip(own.key_locals.iter().copied()).collect();
            let seed = Seed { keys, group: own.group_local.map(|local| (id, local)), ..Seed::default() };
            let steps = self.join(nested.level, seed);
            let own = &mut self.plan.tallies[tally];
            own.readers = Readers::Any;
            if let ([Step::Probe(probe), ..], [local]) = (&steps[..], &own.key_locals[..])
                && let [Key { word, value: Code::Local(key), exact: true }] = probe.keys[..]
                && key == *local
                && probe.index.is_none()
                && !probe.by_step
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
        let reacts = |slot: Slot| self.plan.memories[self.first_memory + slot].trigger.is_some();
        let monotone = own.lists.is_empty()
            && own.nested.iter().map(|&id| &outline.nested[id]).all(|nested| {
                let grouped = matches!(nested.kind, NestedKind::Aggregate(aggregate) if aggregate.key.is_some());
                nested.deadline.is_some() && !grouped && !nested.inside.slots.iter().any(reacts)
            });
        let waits = searched().any(|nested| nested.deadline.is_some());
        let seed = Seed { bound: Reads::from_slots(own.plain), tested: true, ..Seed::default() };
        let looks_at_all =
            own.plain.is_empty() || (self.at_end && level == TOP) || searched().any(|nested| nested.warm_up.is_some());
        let outlet = match own.parent.and_then(|parent| self.ids[parent].tally) {
            Some(tally) => Outlet::Tally(tally, self.contribution(level)),
            None => Outlet::Branch(self.plan.branches.len()),
        };
        let remembers = outline.rule.timer.is_some() || outline.branch.once.is_some() || self.timing.batch().is_some();
        Block {
            outlet,
            rows: own.plain.iter().map(|slot| self.row(slot)).collect(),
            exact: level != TOP || (remembers && outline.setting.mode == Mode::Stream),
            monotone,
            resume: if waits { self.join(level, seed) } else { Vec::new() },
            whole: looks_at_all.then(|| self.join(level, Seed::default())),
        }
    }

    fn branch(&mut self, rule: usize) -> Branch {
        let outline = self.outline;
        let (source, top) = (outline.branch, &outline.levels[TOP]);
        let streams = outline.setting.mode == Mode::Stream;
        let shown = self.plan.detail == Detail::Bindings;
        let nested = || top.nested.iter().map(|&id| &outline.nested[id]);
        let deadlines: Vec<_> =
            nested().filter_map(|nested| nested.deadline.as_ref()).map(|deadline| self.deadline(deadline)).collect();
        let seed = Seed { bound: Reads::from_slots(top.plain), tested: true, pending: true, ..Seed::default() };
        let dated = top.plain.iter().filter(|&slot| !streams && !outline.def(slot).is_undated());
        let times: Vec<Code> = dated.map(|slot| self.read(slot, outline.entry(slot).part())).collect();
        let always_current = outline.rule.timer.is_some()
            || self.timing.batch().is_some()
            || outline.events(TOP).any(|slot| self.timing.is_held(slot));
        let absent = nested().filter(|nested| nested.deadline.is_some() && matches!(nested.kind, NestedKind::Not));
        let absent = absent.flat_map(|nested| &nested.alternatives).flat_map(|&level| outline.events(level));
        Branch {
            rule,
            block: self.blocks[TOP],
            absences: absent.map(|slot| self.plan.memories[self.first_memory + slot].source).collect(),
            identity: self.identity(
                TOP,
                if streams && outline.rule.timer.is_some() { Known::WithoutMembers } else { Known::ByMembers },
            ),
            order: self.order(TOP),
            saved: nested()
                .flat_map(|nested| nested.results().locals)
                .chain(top.lists.iter().map(|(item, _)| *item))
                .collect(),
            ageing: outline.events(TOP).filter(|_| !always_current).map(|slot| self.row(slot)).collect(),
            naming: top.plain.iter().filter(|&slot| outline.names_range(slot)).map(|slot| self.row(slot)).collect(),
            subject: if self.timing.batch().is_some() { self.subject() } else { Vec::new() },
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
