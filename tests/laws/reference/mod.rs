//! The meaning of rules, made runnable. It keeps everything, rescans at every look, and shares no code with the engine.

mod action;
mod aggregate;
mod calendar;
mod deadline;
mod decimal;
mod expr;
mod first_window;
mod focus;
mod groups;
mod logical;
mod monitor;
mod named_range;
mod solve;
mod steps;
mod stream;
mod temporal;
mod tests;
mod world;

use std::cell::Cell;

use serde_json::{Map, Value as Json, json};

use self::expr::Scope;
pub use self::expr::{REGEXES, SEARCHES};
pub use self::first_window::length;
pub use self::groups::untouched;
pub use self::monitor::{Monitor, Pace};
use self::solve::{Mode, Row, Solver};
use self::steps::{Level, Step};
use self::stream::Run;
use self::world::{Moment, World};
use crate::model::{Case, Condition, Entry, Expr, Form, HOUR, Record, Rule, Time, Window, date, visible};
use crate::row_patterns::{self, Cause};

/// Rows from this time on (the year 2160) are taken to be far ahead of the machine that appends them.
pub const FAR_FUTURE: Time = 1_666_000 * HOUR;

/// What a replay or a query gives.
#[derive(Debug, Default)]
pub struct Answer {
    pub matches: Vec<Json>,
    /// None where the number is not defined.
    pub pending: Option<usize>,
}

/// From the first time, and before the second.
pub type Range = (Option<Time>, Option<Time>);

/// Bounds the work on one case, so that rules which run away or match too much are given up.
pub struct Budget(Cell<usize>);

impl Budget {
    const WORK: usize = 20_000_000;
    const FIRINGS: usize = 2_000;

    fn new() -> Budget {
        Budget(Cell::new(Budget::WORK))
    }

    /// Says whether any is left.
    fn spend(&self, work: usize) -> bool {
        self.0.set(self.0.get().saturating_sub(work));
        !self.is_spent()
    }

    fn spend_on_firing(&self) {
        self.spend(Budget::WORK / Budget::FIRINGS);
    }

    fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

/// Whether the language refuses the conditions, or may, for want of a `@longest`.
pub fn needs_longest(conditions: &[Condition]) -> bool {
    deadline::cannot_be_judged(&Level::new(conditions))
}

/// The origin and the horizon. None if the log has times but no row to begin from.
pub fn ends(case: &Case) -> Option<(Time, Time)> {
    let entries: Vec<Time> = case.rows().iter().filter_map(Record::entry).collect();
    let advances =
        case.log.iter().filter_map(|entry| if let Entry::Advance(time) = entry { Some(time - 1) } else { None });
    match (entries.iter().min(), entries.iter().copied().filter(|time| *time < FAR_FUTURE).chain(advances).max()) {
        (None, None) => Some((0, 0)),
        (Some(origin), Some(horizon)) if *origin < FAR_FUTURE => Some((*origin, horizon)),
        _ => None,
    }
}

/// The instants between two neighbouring times of the log that are over five years apart.
pub fn silences(case: &Case) -> Vec<std::ops::Range<Time>> {
    let (origin, horizon) = ends(case).unwrap_or_default();
    let mut advanced = Time::MIN;
    let time = |entry: &Entry| match *entry {
        // One that says nothing new is not stored.
        Entry::Advance(time) if time <= advanced => None,
        Entry::Advance(time) => {
            advanced = time;
            Some(time - 1)
        }
        Entry::Row(_) => entry.time(),
    };
    let mut times: Vec<Time> =
        case.log.iter().filter_map(time).filter(|time| (origin..=horizon).contains(time)).collect();
    times.sort_unstable();
    times.windows(2).filter(|pair| pair[1] - pair[0] > 1826 * 24 * HOUR).map(|pair| pair[0] + 1..pair[1]).collect()
}

/// The latest version of each undated fact that is left, in the order of their first versions since they were last
/// deleted; and the other rows, as they enter.
fn in_order(rows: Vec<Record>) -> (Vec<Record>, Vec<Record>) {
    let (mut dated, versions): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.entry().is_some());
    dated.sort_by_key(Record::entry);
    let mut facts: Vec<Record> = Vec::new();
    for version in versions {
        let key = version.of.key();
        let same =
            |fact: &Record| fact.of.name == version.of.name && !key.is_empty() && fact.key(key) == version.key(key);
        match facts.iter().position(same) {
            Some(at) if version.deletes => drop(facts.remove(at)),
            None if version.deletes => {}
            Some(at) => facts[at] = version,
            None => facts.push(version),
        }
    }
    (facts, dated)
}

/// None if the case is given up.
pub fn replay(case: &Case) -> Option<Answer> {
    let (origin, horizon) = ends(case)?;
    let last = if case.drain { Time::MAX } else { horizon };
    let (facts, dated) = in_order(case.rows());
    let mut run = Run::new(&case.file, origin, horizon);
    run.silences = silences(case);
    let mut of_sql = row_patterns::firings(&case.file, &dated, horizon)?;
    of_sql.iter().for_each(|_| run.budget.spend_on_firing());
    let open =
        of_sql.extract_if(.., |(at, _)| !case.drain && *at >= row_patterns::Moment(horizon, Cause::Drain)).count();
    run.enter(facts);
    for row in dated.into_iter().filter(|row| row.entry() <= Some(last)) {
        run.advance(row.entry()?);
        run.enter([row]);
    }
    run.finish(last);
    let mut rules = case.file.rules.iter().filter(|rule| rule.parameters.is_none());
    let pending = rules.all(pending_is_defined).then(|| run.pending() + open);
    run.firings.extend(of_sql.into_iter().map(|(_, firing)| firing));
    (!run.budget.is_spent()).then_some(Answer { matches: run.firings, pending })
}

/// A query, or a rule's conditions asked as one. None if the case is given up.
pub fn query(case: &Case, rule: &Rule, (from, to): Range) -> Option<Answer> {
    let (_, horizon) = ends(case)?;
    let level = Level::new(&rule.when);
    let (as_of, end) = (to.map_or(horizon, |to| to - 1), to.unwrap_or(horizon));
    let (facts, mut dated) = in_order(case.rows());
    dated.retain(|row| row.of.is_event() || row.entry() <= Some(as_of));
    let world = |(from, to): Range| {
        let constants = case.file.globals.iter().chain(rule.parameters.iter().flatten()).cloned().collect();
        let mut world = World::new([&level].into_iter(), constants);
        let meets = |(start, end)| from.is_none_or(|from| end >= from) && to.is_none_or(|to| start < to);
        for row in facts.iter().chain(&dated).filter(|row| !row.of.is_event() || row.interval().is_some_and(meets)) {
            world.now = world.now.max(row.entry().map_or(Moment::BEGINNING, Moment::opening));
            match (row.deletes, world.holder_of_key(row, None)) {
                (true, held) => held.into_iter().for_each(|age| world.delete(age)),
                (false, _) => world.enter(row.clone()),
            }
        }
        world
    };
    let (ranged, whole, budget) = (world((from, to)), world((None, None)), Budget::new());
    let decided_to = if case.drain { Time::MAX } else { horizon };
    let ends = from.unwrap_or(Time::MIN)..to.unwrap_or(Time::MAX);
    let solver = Solver::new(&ranged, Mode::Cloud { whole: &whole, as_of, batches_to: end, decided_to, ends }, &budget);
    let rows = solver.matches(&level);
    rows.iter().for_each(|_| budget.spend_on_firing());
    let pending = pending_is_defined(rule).then(|| solver.pending(&level));
    let at = |row: &Row| row.seats().filter_map(|(seat, _)| seat.record.entry()).chain(row.deadline).max();
    let matches = || rows.iter().map(|row| firing(rule, row, at(row).unwrap_or(end))).collect();
    (!budget.is_spent()).then(|| Answer { matches: matches(), pending })
}

/// Whether every `not`, `forall` and aggregate is bounded.
pub fn is_bounded(rule: &Rule) -> bool {
    fn within(level: &Level) -> bool {
        level.direct().all(|step| match step {
            Step::Exists(level) => level.steps().iter().all(|step| step.inner().is_none()),
            Step::Not(_) | Step::Aggregate(..) => {
                deadline::deadline(step, Scope::of(&[])) != deadline::Limit::Unlimited
            }
            _ => true,
        })
    }
    within(&Level::new(&rule.when))
}

/// The count is left open for batch rules; for sessions beside a deadline; where a bounded aggregate has groups or results that are used later; and for
/// `forall( $p : T() T( this == $p, … ) )`, which an engine may or may not see to be lost before its deadline.
fn pending_is_defined(rule: &Rule) -> bool {
    let level = Level::new(&rule.when);
    let is_open = |step: &Step| {
        let Step::Aggregate(_, form) = step else {
            let inner = step.inner().map(Level::steps).unwrap_or_default();
            let is_twin = |test: &Expr| matches!(test, Expr::Binary(left, "==", _) if matches!(**left, Expr::This));
            return matches!(inner[..], [Step::Pattern(_), Step::Not(_), twin] if twin.exprs().into_iter().any(is_twin));
        };
        let results = form.vars();
        let others = level.steps().into_iter().filter(|other| !std::ptr::eq(*other, step));
        let used = others.flat_map(Step::exprs).any(|expr| expr.uses(|var| results.contains(&var)));
        deadline::deadline(step, Scope::of(&[])) != deadline::Limit::Unlimited
            && (used || matches!(form, Form::Results { keys, .. } if !keys.is_empty()))
    };
    let mut windows = level.patterns().flat_map(|pattern| &pattern.windows);
    let waits =
        |step: &&Step| step.inner().is_some() && deadline::deadline(step, Scope::of(&[])) != deadline::Limit::Unlimited;
    let is_mixed = level.direct().any(|step| step.gap().is_some()) && level.steps().iter().any(waits);
    !windows.any(|window| matches!(window, Window::Batch(..))) && !level.direct().any(is_open) && !is_mixed
}

fn firing(rule: &Rule, row: &Row, at: Time) -> Json {
    let binding = |var: &crate::model::Var| (var.name(), Scope::of(&row.vars).var(*var).json());
    let bindings: Map<_, _> = visible(&rule.when).iter().map(binding).collect();
    json!({ "rule": rule.name, "at": date(at), "bindings": bindings })
}
