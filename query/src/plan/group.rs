//! The plan of one rule group: rules that are tied by their actions or their groups, and share nothing with any others.

use std::sync::Arc;

use whilst_storage::model::TypeDef;

use super::agenda::AgendaPlan;
use super::choice::{Choice, Family};
use super::code::TableId;
use super::parts::{Block, Branch, FirstWindow, Rule, RunningAggregate, Table, Tumbling};
use super::steps::{Aggregate, BlockId};
use crate::cell::Heap;
use crate::program::{Meaning, Tuning, Type, TypeId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Detail {
    #[default]
    Bindings,
    /// Firings are only counted, so fewer columns are read.
    Count,
}

#[derive(Debug, Clone, Copy)]
pub struct Query {
    /// Whether it is answered once all its rows are in, and not as they come.
    pub at_end: bool,
    /// The latest deadline that is decided.
    pub decided: i64,
    pub as_of: i64,
    /// The `at` of a row that has no time of its own.
    pub end: i64,
    /// The first and the last instant of its range.
    pub range: (i64, i64),
}

/// One type on one stream, as a rule group reads it.
#[derive(Debug, Clone)]
pub struct Input {
    /// Its index in the plan's sources.
    pub source: usize,
    pub type_id: TypeId,
    pub def: Arc<TypeDef>,
    pub stream: Arc<str>,
    /// Of its `@key` fields.
    pub key_types: Vec<Type>,
    /// Whether some action inserts it.
    pub inserted: bool,
    /// In the order in which one event enters them.
    pub tables: Vec<TableId>,
    /// Whether its rows come only from batches and never change, so that they can be written before they enter.
    pub written_ahead: bool,
    /// Whether all its tables are passive too.
    pub passive: bool,
}

/// How much history new or changed rules read before they take over, in nanoseconds.
#[derive(Debug, Clone, Copy)]
pub struct WarmUp {
    /// Without so much, their matches could be wrong.
    pub needed: i64,
    /// With so much, they also know what a `@cooldown` has passed, and how an `@once` episode began.
    pub wanted: i64,
}

#[derive(Debug, Clone, Default)]
pub struct GroupPlan {
    pub(crate) types: Arc<[Arc<TypeDef>]>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) tables: Vec<Table>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) running: Vec<RunningAggregate>,
    pub(crate) aggregates: Vec<Aggregate>,
    pub(crate) first_windows: Vec<FirstWindow>,
    /// In firing order.
    pub(crate) branches: Vec<Branch>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) constants: Heap,
    pub(crate) locals: usize,
    /// How many slides and spans it has.
    pub(super) caches: usize,
    pub(crate) agenda: AgendaPlan,
    /// Whether a firing can bear on another: an action inserts, changes or deletes, or the rules are in groups.
    pub(crate) has_effects: bool,
    /// Whether a match that is made simply fires: no action, timer, tumbling window or episode can come between.
    pub(crate) fires_plainly: bool,
    /// Whether any rule has a `@cooldown`.
    pub(crate) cools_down: bool,
    pub(crate) choice: Choice,
    pub(crate) family: Option<Family>,
    /// The row patterns whose matches its rules read, each with the type of those. They are part of the group.
    pub(crate) feeders: Vec<(TypeId, Arc<GroupPlan>)>,
    pub(crate) detail: Detail,
    pub(crate) query: Option<Query>,
    pub(crate) tuning: Tuning,
    pub(crate) meaning: Meaning,
    pub(super) lookback: Option<i64>,
    pub(super) warm_up: Option<WarmUp>,
    pub(super) is_filter: bool,
}

impl GroupPlan {
    /// Itself, and its feeders.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &GroupPlan> {
        [self].into_iter().chain(self.feeders.iter().map(|(_, feeder)| &**feeder))
    }

    pub fn rule_names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.parts().flat_map(|part| &part.rules).map(|rule| &rule.name)
    }

    /// Only a plan for a live run knows it.
    pub fn meaning(&self) -> Meaning {
        self.meaning
    }

    /// The indexes of those of the plan's sources that it reads.
    pub fn sources(&self) -> impl Iterator<Item = usize> {
        self.parts().flat_map(|part| &part.inputs).map(|input| input.source)
    }

    /// Nanoseconds. Given every fact, and the events from `t - lookback` on, it is exact from `t` on.
    pub fn lookback(&self) -> Option<i64> {
        self.lookback
    }

    /// `None` if it takes the whole log. Only a plan for a live run knows it.
    pub fn warm_up(&self) -> Option<WarmUp> {
        self.warm_up
    }

    /// Whether each of its matches is decided by one event alone.
    pub fn is_filter(&self) -> bool {
        self.is_filter
    }

    pub(crate) fn is_answered_at_end(&self) -> bool {
        self.query.is_some_and(|query| query.at_end)
    }

    /// The table of a block whose rows all wait equally long, and how long.
    #[inline]
    pub(crate) fn lag_of(&self, block: BlockId) -> Option<(TableId, i64)> {
        let &table = self.blocks[block].rows.first()?;
        self.tables[table].lag.map(|(_, lag)| (table, lag))
    }

    pub(crate) fn rule_of_branch(&self, branch: usize) -> &Rule {
        &self.rules[self.branches[branch].place.rule]
    }

    #[inline]
    pub(crate) fn tumbling_of(&self, table: &Table) -> Option<&Tumbling> {
        table.tumbles.then(|| self.rules[table.place.rule].tumbling.as_ref()).flatten()
    }

    /// The one that stands for an input in a checkpoint.
    pub(crate) fn first_table(&self, input: usize) -> &Table {
        &self.tables[self.inputs[input].tables[0]]
    }
}
