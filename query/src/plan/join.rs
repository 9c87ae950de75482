//! Ordering the steps of one level, given what is already bound.
//!
//! Tests come as early as they can. The next pattern is one that can be found by key, if there is one, through any
//! chain of equalities. Conditions that wait come after every pattern, so that a deadline names whole sets of rows.

use std::borrow::Cow;

use super::code::{Code, Order};
use super::planner::Planner;
use super::steps::Step;
use crate::analysis::{Distances, LevelId, NestedId, NestedKind};
use crate::program::{Comparison, Expr, ExprKind, LocalId, Part, Reads, Slot, Slots, as_read};

/// What a join starts from.
#[derive(Debug, Clone, Default)]
pub struct Seed<'p> {
    pub bound: Reads,
    /// The level of a row that changed inside a nested condition. Its constraints narrow the search.
    pub inner: Option<LevelId>,
    /// The keys of a running aggregate that changed, and the locals that hold their values.
    pub keys: Vec<(&'p Expr, LocalId)>,
    pub group: Option<(NestedId, LocalId)>,
    /// Whether the tests on the bound rows are known to hold.
    pub tested: bool,
    /// Whether to plan for listing what is pending.
    pub pending: bool,
    pub settles: Option<Settles>,
}

/// A condition that is settled for a row of one pattern by its first member, and the word of that row which says so.
#[derive(Debug, Clone, Copy)]
pub struct Settles {
    pub nested: NestedId,
    pub slot: Slot,
    pub at: usize,
}

/// A value that a part of a row must equal.
#[derive(Debug, Clone, Copy)]
pub(super) enum Equal<'p> {
    Expr(&'p Expr),
    Local(LocalId),
}

pub(super) type Term = (Slot, Part);

pub(super) struct Join<'a, 'p> {
    pub planner: &'a mut Planner<'p>,
    pub seed: Seed<'p>,
    pub distances: Cow<'p, Distances>,
    pub level: LevelId,
    /// Every equality that holds of a match, with a read on its left.
    pub equalities: Vec<(&'p Expr, Equal<'p>)>,
    /// Pairs of reads that the steps so far have made equal.
    pub enforced: Vec<(Term, Term)>,
    /// What is still to be placed, as are the next three.
    pub tests: Vec<&'p Expr>,
    pub slots: Slots,
    lists: Vec<(LocalId, &'p Expr)>,
    pub nested: Vec<NestedId>,
    /// Locals that hang on an undecided aggregate, with the bits of those waits.
    doubtful: Vec<(LocalId, u64)>,
    steps: Vec<Step>,
}

impl<'p> Planner<'p> {
    pub(super) fn join(&mut self, level: LevelId, seed: Seed<'p>) -> Vec<Step> {
        let outline = self.outline;
        let own = &outline.levels[level];
        let deepest = seed.inner.unwrap_or(level);
        let known = outline.path(deepest).into_iter().flat_map(|level| &outline.levels[level].tests).copied();
        let mut equalities: Vec<_> = known.flat_map(equalities_in).collect();
        equalities.extend(
            seed.keys.iter().filter(|(key, _)| as_read(key).is_some()).map(|&(key, local)| (key, Equal::Local(local))),
        );
        let mut tests = own.tests.clone();
        tests.retain(|test| !(seed.tested && Reads::of(test).is_within(&seed.bound)));
        if let Some(inner) = seed.inner {
            let reachable = Reads::from_slots(own.plain.with(seed.bound.slots));
            tests.extend(outline.levels[inner].tests.iter().filter(|test| Reads::of(test).is_within(&reachable)));
        }
        let join = Join {
            distances: self.timing.distances[deepest].with_comparisons(
                outline,
                &outline.path(deepest),
                self.parameters,
            ),
            level,
            equalities,
            enforced: Vec::new(),
            tests,
            slots: own.plain.without(seed.bound.slots),
            lists: own.lists.clone(),
            nested: own.nested.clone(),
            doubtful: Vec::new(),
            steps: Vec::new(),
            seed,
            planner: self,
        };
        join.finish()
    }
}

fn equalities_in(test: &Expr) -> Vec<(&Expr, Equal<'_>)> {
    let ExprKind::Compare(Comparison::Equal, left, right) = &test.kind else { return Vec::new() };
    let usable = |(read, other): &(&Expr, &Expr)| as_read(read).is_some() && read.ty == other.ty;
    [(&**left, &**right), (&**right, &**left)]
        .into_iter()
        .filter(usable)
        .map(|(read, other)| (read, Equal::Expr(other)))
        .collect()
}

impl<'p> Join<'_, 'p> {
    fn finish(mut self) -> Vec<Step> {
        loop {
            self.place_tests();
            let advanced = self.place_nested(|join, nested| {
                !join.waits(nested) && !join.multiplies(nested) && !join.lacks_sought_item(nested)
            }) || self.place_probe(true)
                || self.place_feeder()
                || self.place_probe(false)
                || self.place_nested(|join, nested| !join.waits(nested))
                || self.place_list(|_, _| true)
                || self.place_nested(|join, nested| {
                    !matches!(join.planner.outline.nested[nested].kind, NestedKind::Aggregate(_))
                })
                || self.place_nested(|_, _| true);
            if !advanced {
                return self.steps;
            }
        }
    }

    pub(super) fn is_ready(&self, expr: &Expr) -> bool {
        Reads::of(expr).is_within(&self.seed.bound)
    }

    /// Adds a step, which reads and binds these.
    pub(super) fn push(&mut self, step: Step, reads: &Reads, binds: &Reads, own_bit: u64) {
        let doubts =
            self.doubtful.iter().filter(|(local, _)| reads.locals.contains(local)).fold(0, |all, (_, bit)| all | bit);
        if self.seed.pending && doubts != 0 {
            self.steps.push(Step::Unless(doubts));
        }
        self.doubtful.extend(binds.locals.iter().map(|&local| (local, doubts | own_bit)));
        self.seed.bound.add(binds);
        self.steps.push(step);
    }

    fn place_tests(&mut self) {
        let (ready, later): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.seed.keys).into_iter().partition(|(key, _)| self.is_ready(key));
        self.seed.keys = later;
        for (key, local) in ready {
            let pair = Box::new([self.planner.key(key), Code::Local(local)]);
            self.steps.push(Step::Test(Code::Compare(Comparison::Equal, Order::Long, pair)));
        }
        let (ready, later): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.tests).into_iter().partition(|test| self.is_ready(test));
        self.tests = later;
        for test in ready {
            if !self.is_enforced(test) {
                let code = self.planner.lower(test);
                if !self.steps.iter().any(|step| matches!(step, Step::Probe(probe) if probe.ensures(&code))) {
                    self.push(Step::Test(code), &Reads::of(test), &Reads::default(), 0);
                }
            }
        }
    }

    fn is_enforced(&self, test: &Expr) -> bool {
        let ExprKind::Compare(Comparison::Equal, left, right) = &test.kind else { return false };
        let (Some(left), Some(right)) = (as_read(left), as_read(right)) else { return false };
        let mut reached = vec![left];
        let mut next = 0;
        while let Some(&term) = reached.get(next) {
            let others =
                self.enforced.iter().filter_map(|&(a, b)| (a == term).then_some(b).or((b == term).then_some(a)));
            let new: Vec<Term> = others.filter(|other| !reached.contains(other)).collect();
            reached.extend(new);
            next += 1;
        }
        left != right && reached.contains(&right)
    }

    /// Whether it, or something that is searched inside it, has a deadline.
    fn waits(&self, id: NestedId) -> bool {
        let outline = self.planner.outline;
        let nested = &outline.nested[id];
        let mut inside = nested.alternatives.iter().flat_map(|&level| outline.nested_in(level));
        nested.deadline.is_some() || (nested.running_keys.is_none() && inside.any(|inner| inner.deadline.is_some()))
    }

    /// Whether it is a `groupby` that gives every group.
    fn multiplies(&self, id: NestedId) -> bool {
        let is_grouped = matches!(self.planner.outline.nested[id].kind, NestedKind::Aggregate(it) if it.is_grouped());
        is_grouped && self.changed_group(id).is_none() && self.tested_group(id).is_none()
    }

    fn changed_group(&self, id: NestedId) -> Option<LocalId> {
        self.seed.group.filter(|(changed, _)| *changed == id).map(|(_, local)| local)
    }

    /// The values that the tests require of a group's keys, if they leave only one group.
    fn tested_group(&self, id: NestedId) -> Option<Vec<&'p Expr>> {
        let tested = |&key: &LocalId| {
            let is_key = |expr: &Expr| matches!(expr.kind, ExprKind::Local(local) if local == key);
            self.tests.iter().find_map(|test| match &test.kind {
                ExprKind::Compare(Comparison::Equal, left, right) if left.ty == right.ty => {
                    [(left, right), (right, left)]
                        .into_iter()
                        .find(|(one, other)| is_key(one) && self.is_ready(other))
                        .map(|(_, other)| &**other)
                }
                _ => None,
            })
        };
        let nested = &self.planner.outline.nested[id];
        let keys = Some(group_keys(nested.kind)).filter(|keys| !keys.is_empty() && nested.session().is_none())?;
        keys.iter().map(tested).collect()
    }

    fn place_nested(&mut self, wanted: impl Fn(&Self, NestedId) -> bool) -> bool {
        let outline = self.planner.outline;
        // A seed from inside it is no part of what it may assume.
        let ready = |&id: &NestedId| outline.nested[id].needs.is_within(&self.seed.bound) && wanted(self, id);
        let Some(found) = self.nested.iter().position(ready) else { return false };
        let id = self.nested.remove(found);
        let nested = &outline.nested[id];
        let group = self.changed_group(id).map(Code::Local).or_else(|| {
            let (aggregate, values) = self.planner.ids[id].aggregate.zip(self.tested_group(id))?;
            Some(self.planner.group_key(aggregate, values))
        });
        let mut condition = self.planner.condition(id, self.seed.bound.without(&nested.inside), group);
        condition.screen = self.screen(id);
        condition.settles = self.seed.settles.filter(|it| it.nested == id).map(|it| (self.planner.row(it.slot), it.at));
        let bit = condition.wait.as_ref().map_or(0, |wait| wait.bit);
        self.push(Step::Condition(Box::new(condition)), &nested.needs, &nested.results(), bit);
        true
    }

    fn place_list(&mut self, wanted: impl Fn(&Self, LocalId) -> bool) -> bool {
        let Some(found) = self.lists.iter().position(|(item, list)| self.is_ready(list) && wanted(self, *item)) else {
            return false;
        };
        let (item, list) = self.lists.remove(found);
        let step = Step::Each { item, position: self.planner.position_of(item), list: self.planner.lower(list) };
        self.push(step, &Reads::of(list), &Reads { slots: Slots::default(), locals: [item].into() }, 0);
        true
    }

    /// Places a list or a `groupby` whose value is the key of a pattern that is still to come.
    fn place_feeder(&mut self) -> bool {
        let feeds = |join: &Self, local: LocalId| {
            join.equalities.iter().any(|(read, value)| {
                as_read(read).is_some_and(|(slot, _)| join.slots.has(slot))
                    && matches!(value, Equal::Expr(value) if Reads::of(value).locals.contains(&local))
            })
        };
        self.place_list(feeds)
            || self.place_nested(|join, id| {
                !join.waits(id) && group_keys(join.planner.outline.nested[id].kind).iter().any(|&key| feeds(join, key))
            })
    }
}

fn group_keys(kind: NestedKind<'_>) -> &[LocalId] {
    match kind {
        NestedKind::Aggregate(aggregate) => &aggregate.keys,
        _ => &[],
    }
}
