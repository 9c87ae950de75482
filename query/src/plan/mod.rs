//! From a checked program to the data that the evaluator runs.
//!
//! Each pattern gets a *memory* of the rows that pass its own constraints. Each way in which a memory or a tally can
//! change gets one list of *steps*, which joins outward from that change to the matches on which it bears.

mod branch;
mod code;
mod describe;
mod ease;
mod filter;
mod join;
pub(crate) mod layout;
mod lower;
mod memory;
mod nested;
mod parts;
mod range;
mod reliance;
mod routes;
mod slide;
mod source;
mod steps;

use std::sync::Arc;

pub(crate) use code::{Call, Code, Instruction, MemoryId, Order, TextTest, Typed, Word};
pub(crate) use filter::ColumnTest;
pub(crate) use lower::lower_alone;
pub(crate) use parts::{
    Addend, Batches, Block, Branch, Departure, Memory, Outlet, Readers, Rule, Tally, Trigger, WarmUp,
};
pub use range::{Bounds, Need};
pub use reliance::{Reliance, reliances};
pub(crate) use routes::{ConstantIndex, Routes};
pub use source::Source;
pub(crate) use steps::{
    Aggregate, AggregateId, BlockId, Condition, Contribution, Deadline, Fold, Function, FunctionKind, Keeps, Limit,
    Members, Offset, Probe, Slide, Step, TallyId, Verdict, Wait,
};
use whilst_storage::model::{TypeDef, Value};

use crate::analysis::{Effect, Mode, Setting, Timing, by_rule, lookbacks};
use crate::cell::Heap;
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{self, Program, RuleKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Detail {
    #[default]
    Bindings,
    /// Firings are only counted, so fewer columns are read.
    Count,
}

#[derive(Debug, Clone, Default)]
pub struct PlanOptions {
    /// By index in [`Program::parameters`], already of the right type. One that is missing is null.
    pub parameters: Vec<Value>,
    /// By type: the longest duration stored, for a run over a fixed snapshot. Empty for a live run.
    pub longest_stored: Vec<Option<i64>>,
    pub detail: Detail,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Query {
    /// Whether it is answered once all its rows are in, and not as they come.
    pub at_end: bool,
    /// The latest deadline that is decided.
    pub decided: i64,
    pub as_of: i64,
    /// The `at` of a row that has no time of its own.
    pub end: i64,
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub(crate) types: Vec<Arc<TypeDef>>,
    pub(crate) sources: Vec<Source>,
    /// By source.
    pub(crate) routes: Vec<Routes>,
    reaches: Vec<range::Reach>,
    pub(crate) memories: Vec<Memory>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) tallies: Vec<Tally>,
    pub(crate) aggregates: Vec<Aggregate>,
    pub(crate) warm_ups: Vec<WarmUp>,
    /// In firing order.
    pub(crate) branches: Vec<Branch>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) constants: Heap,
    pub(crate) locals: usize,
    text_tests: usize,
    slides: usize,
    /// Whether any action inserts, changes or deletes.
    pub(crate) has_effects: bool,
    /// Whether a match that is made simply fires: no action, timer, batch or episode can come between.
    pub(crate) fires_plainly: bool,
    pub(crate) detail: Detail,
    pub(crate) query: Option<Query>,
    lookback: Option<i64>,
}

impl Plan {
    /// Stream mode, for all the rules and none of the queries.
    pub fn stream(program: &Program, options: &PlanOptions) -> Result<Plan, Vec<Diagnostic>> {
        let setting = Setting::new(program, Mode::Stream, &options.longest_stored);
        let timings = setting.timings(in_firing_order(program))?;
        Ok(Plan::of(&setting, &timings, None, options))
    }

    /// Stream mode for only the plain filters, which also fire for late events.
    pub fn plain_filters(program: &Program, options: &PlanOptions) -> Result<Plan, Vec<Diagnostic>> {
        let mut setting = Setting::new(program, Mode::Stream, &options.longest_stored);
        setting.effects.fill(Effect::NONE);
        let timings = setting.timings(in_firing_order(program).filter(|rule| is_plain_filter(rule)))?;
        Ok(Plan::of(&setting, &timings, None, options))
    }

    /// Cloud mode, for the query or rule at this index of [`Program::rules`].
    pub fn query(
        program: &Program,
        rule: usize,
        bounds: &Bounds,
        options: &PlanOptions,
    ) -> Result<Plan, Vec<Diagnostic>> {
        let rule = program
            .rules
            .get(rule)
            .ok_or_else(|| vec![Diagnostic::error(Span::default(), "there is no such query")])?;
        let setting = Setting::new(program, Mode::Query, &options.longest_stored);
        let timings = setting.timings(std::iter::once(rule))?;
        Ok(Plan::of(&setting, &timings, Some(bounds), options))
    }

    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// Nanoseconds. A run that is given every fact, and the events from `t - lookback` on, is exact from `t` on.
    pub fn lookback(&self) -> Option<i64> {
        self.lookback
    }

    pub fn is_answered_at_end(&self) -> bool {
        self.query.is_some_and(|query| query.at_end)
    }

    /// The memory of a block whose rows all wait equally long, and how long.
    #[inline]
    pub(crate) fn lag_of(&self, block: BlockId) -> Option<(MemoryId, i64)> {
        let &memory = self.blocks[block].rows.first()?;
        self.memories[memory].lag.map(|(_, lag)| (memory, lag))
    }

    pub(crate) fn rule_of_branch(&self, branch: usize) -> &Rule {
        &self.rules[self.branches[branch].rule]
    }

    /// The branches of one rule must be next to each other.
    pub(crate) fn of(
        setting: &Setting<'_>,
        timings: &[Timing<'_>],
        query: Option<&Bounds>,
        options: &PlanOptions,
    ) -> Plan {
        let mut plan = Plan {
            types: setting.program.types.iter().map(|view| Arc::clone(&view.def)).collect(),
            has_effects: setting.effects.iter().any(Effect::is_any),
            detail: options.detail,
            query: query.map(|bounds| Query {
                at_end: timings.iter().any(|timing| range::is_answered_at_end(&timing.outline)),
                decided: bounds.decided(),
                as_of: bounds.as_of(),
                end: bounds.to.unwrap_or(bounds.horizon).as_nanos(),
            }),
            lookback: lookbacks(timings).into_iter().try_fold(0, |most, found| Some(found.ok()?.max(most))),
            ..Plan::default()
        };
        let mut turns = Vec::new();
        for branches in by_rule(timings) {
            let first_memory = plan.memories.len();
            for timing in branches {
                plan.add_branch(timing, plan.rules.len(), options);
                query.into_iter().for_each(|bounds| plan.keep_to_range(timing, bounds));
                turns.extend((0..timing.outline.places.len()).map(|slot| source::turn(timing, slot)));
            }
            plan.add_rule(branches[0].outline.rule, first_memory);
        }
        plan.route(&turns);
        plan.fires_plainly = !plan.has_effects && plan.branches.iter().all(|branch| !plan.blocks[branch.block].exact);
        plan
    }

    fn add_rule(&mut self, rule: &program::Rule, first_memory: MemoryId) {
        let streams = self.query.is_none();
        let batch = rule.batches().next().filter(|_| streams).map(|((length, zone), _)| Batches {
            length,
            zone: zone.cloned(),
            memories: (first_memory..self.memories.len()).filter(|&memory| self.memories[memory].batched).collect(),
        });
        let timer = rule.timer.clone().filter(|_| streams);
        self.rules.push(Rule {
            name: rule.name.clone(),
            names: rule.bindings.clone(),
            no_loop: rule.no_loop,
            timer,
            batch,
        });
    }
}

pub(crate) fn in_firing_order(program: &Program) -> impl Iterator<Item = &program::Rule> {
    let mut rules: Vec<_> = program.rules.iter().filter(|rule| rule.kind == RuleKind::Rule).collect();
    rules.sort_by_key(|rule| std::cmp::Reverse(rule.salience));
    rules.into_iter()
}

/// One pattern, with no window, timer, annotation, insert, modify or delete.
fn is_plain_filter(rule: &program::Rule) -> bool {
    let [branch] = &rule.branches[..] else { return false };
    let [pattern] = &branch.patterns[..] else { return false };
    let is_plain = |condition: &program::Condition| {
        matches!(
            condition,
            program::Condition::Pattern(_) | program::Condition::Test(_) | program::Condition::Each { .. }
        )
    };
    pattern.windows.is_empty()
        && branch.conditions.iter().all(is_plain)
        && rule.timer.is_none()
        && branch.once.is_none()
        && branch.cooldown.is_none()
        && branch.touches().next().is_none()
}
