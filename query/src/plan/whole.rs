//! The plan of a whole rule file, or of one query: its rule groups, and what they read.

use std::ops::Range;
use std::sync::Arc;

use whilst_storage::model::{Timestamp, Value};

use super::agenda::AgendaPlan;
use super::choice::Choice;
use super::family::likeness;
use super::filter::ColumnTest;
use super::group::{Detail, GroupPlan, Input, Query, WarmUp};
use super::grouping::{filtered_source, join_alike, rule_groups};
use super::parts::{Place, Rule, Tumbling};
use super::planner::Planner;
use super::range::{self, Bounds, Need, Reach};
use super::rewrite::choose;
use super::routes::{Route, Routes};
use super::row_pattern::RowPatternPlan;
use super::source::{Source, turn};
use crate::analysis::{Gates, Lookback, Mode, Setting, Timing, by_rule, lookbacks};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{self, Meaning, Part, Program, RowPattern, RuleKind, describe};

#[derive(Debug, Clone, Default)]
pub struct PlanOptions {
    /// By index in [`Program::parameters`], already of the right type. One that is missing is null.
    pub parameters: Vec<Value>,
    /// By type: the longest duration stored, for a run over a fixed snapshot. Empty for a live run.
    pub longest_stored: Vec<Option<i64>>,
    pub detail: Detail,
    /// Whether it is for a replay or a query, whose state is never saved. The plain filters of each source are then one rule
    /// group, as are like joins, and faster operators run them. A monitor keeps its rules apart, to edit them one by one.
    pub is_never_saved: bool,
}

#[derive(Debug, Clone)]
pub struct Plan {
    sources: Vec<Source>,
    /// By source, as is the next.
    reaches: Vec<Reach>,
    pub(crate) routes: Vec<Routes>,
    /// In the order of their first rules.
    pub(crate) groups: Vec<Arc<GroupPlan>>,
    pub(crate) detail: Detail,
    pub(crate) query: Option<Query>,
}

impl Plan {
    /// Stream mode, for all the rules and none of the queries.
    pub fn stream(program: &Program, options: &PlanOptions) -> Result<Plan, Vec<Diagnostic>> {
        let setting = Setting::new(program, Mode::Stream, &options.longest_stored);
        let timings = setting.timings(in_firing_order(program))?;
        Ok(Plan::of(&setting, &timings, None, options))
    }

    /// Query mode, for the query or rule at this index of [`Program::rules`].
    pub fn query(
        program: &Program,
        rule: usize,
        bounds: &Bounds,
        options: &PlanOptions,
    ) -> Result<Plan, Vec<Diagnostic>> {
        let missing = || vec![Diagnostic::error(Span::default(), "there is no such query")];
        let setting = Setting::new(program, Mode::Query, &options.longest_stored);
        let timings = setting.timings(std::iter::once(program.rules.get(rule).ok_or_else(missing)?))?;
        Ok(Plan::of(&setting, &timings, Some(bounds), options))
    }

    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    pub fn groups(&self) -> &[Arc<GroupPlan>] {
        &self.groups
    }

    /// The longest [lookback](GroupPlan::lookback) of its rule groups.
    pub fn lookback(&self) -> Option<i64> {
        self.groups.iter().try_fold(0, |most, group| Some(group.lookback?.max(most)))
    }

    pub fn is_answered_at_end(&self) -> bool {
        self.query.is_some_and(|query| query.at_end)
    }

    /// Undated facts are always needed whole, whatever this says.
    pub fn need(&self, source: usize, bounds: &Bounds) -> Need {
        if self.query.is_some() {
            return self.reaches[source].need();
        }
        let back = bounds.from.zip(self.lookback()).filter(|_| self.sources[source].def.is_event());
        // What is pending at the horizon must be right too.
        let first = back.map_or(i64::MIN, |(from, back)| from.min(bounds.horizon).as_nanos().saturating_sub(back));
        let [first, last] = [first, bounds.last_replayed()].map(Timestamp::from_nanos);
        Need { entry: first..=last, end_from: first }
    }

    /// The branches of one rule must be next to each other.
    pub(crate) fn of(
        setting: &Setting<'_>,
        timings: &[Timing<'_>],
        bounds: Option<&Bounds>,
        options: &PlanOptions,
    ) -> Plan {
        let query = bounds.map(|bounds| Query {
            at_end: timings.iter().any(|timing| range::is_answered_at_end(&timing.outline)),
            decided: bounds.decided(),
            as_of: bounds.as_of(),
            end: bounds.to.unwrap_or(bounds.horizon).as_nanos(),
            range: (bounds.from.map_or(i64::MIN, Timestamp::as_nanos), bounds.last().unwrap_or(i64::MAX)),
        });
        let (program, detail) = (setting.program, options.detail);
        let types = program.types.iter().map(|view| Arc::clone(&view.def)).collect();
        let blank = GroupPlan { types, detail, query, tuning: program.tuning, ..GroupPlan::default() };
        let rules: Vec<&program::Rule> = by_rule(timings).map(|branches| branches[0].outline.rule).collect();
        let next = |end: &mut usize, own: &[Timing<'_>]| Some(std::mem::replace(end, *end + own.len())..*end);
        let branches: Vec<Range<usize>> = by_rule(timings).scan(0, next).collect();
        let is_live = query.is_none() && options.longest_stored.is_empty();
        let exact = lookbacks(timings, Gates::Remembered);
        let ungated = if is_live { lookbacks(timings, Gates::TakenOver) } else { Vec::new() };
        let (sources, reaches, routes, groups) = Default::default();
        let mut plan = Plan { sources, reaches, routes, groups, detail, query };
        let mut groups = rule_groups(&rules);
        if options.is_never_saved {
            groups = join_alike(groups, |rank| filtered_source(program, rules[rank]));
        }
        let is_rewritten = options.is_never_saved && query.is_none() && !program.tuning.only_general;
        let like = |rank: usize, dealt| match &timings[branches[rank].clone()] {
            [timing] if is_rewritten => likeness(timing, dealt, &options.parameters),
            _ => None,
        };
        groups = (0..2).fold(groups, |groups, dealt| join_alike(groups, |rank| like(rank, dealt)));
        for ranks in groups {
            let own = || ranks.iter().flat_map(|&rank| branches[rank].clone());
            let longest =
                |all: &[Lookback]| own().try_fold(0, |most, at| Some(*all.get(at)?.as_ref().ok()?.max(&most)));
            let bears_on_others = |&rank: &usize| !rules[rank].touches().is_empty() || rules[rank].is_grouped();
            let has_effects = query.is_none() && ranks.iter().any(bears_on_others);
            let mut group = GroupPlan { has_effects, lookback: longest(&exact), ..blank.clone() };
            group.is_filter = ranks.iter().all(|&rank| filtered_source(program, rules[rank]).is_some());
            if is_live {
                group.meaning =
                    Meaning::of(&describe(program, ranks.iter().map(|&rank| rules[rank]), &options.parameters));
                group.warm_up = longest(&ungated).map(|needed| warm_up(needed, own().map(|at| &timings[at])));
            }
            let (ranks, patterns): (Vec<usize>, Vec<usize>) =
                ranks.iter().partition(|&&rank| rules[rank].row_pattern.is_none());
            let (own, mut feeders) = (|| ranks.iter().flat_map(|&rank| branches[rank].clone()), Vec::new());
            for (rank, pattern) in patterns.into_iter().filter_map(|at| Some((at, rules[at].row_pattern.as_ref()?))) {
                let (mut part, member) = (group.clone(), if ranks.is_empty() { 0 } else { 1 + feeders.len() });
                part.detail = if ranks.is_empty() { detail } else { Detail::Bindings };
                add_rule(&mut part, rank, &timings[branches[rank].clone()], |_, _, _| {});
                plan.add_row_pattern((&mut part, member), (pattern, &rules[rank].branches[0]), bounds, options);
                feeders.push((rules[rank].touches().first().map_or(0, |(_, made)| *made), Arc::new(part)));
            }
            if ranks.is_empty() {
                plan.groups.extend(feeders.into_iter().map(|(_, alone)| alone));
                continue;
            }
            group.feeders = feeders;
            if query.is_none() {
                group.agenda = AgendaPlan::new(&Vec::from_iter(ranks.iter().map(|&rank| rules[rank])), has_effects);
            }
            let is_family = |dealt: &usize| {
                let first = like(ranks[0], *dealt);
                first.is_some() && ranks[1..].iter().all(|&rank| like(rank, *dealt) == first)
            };
            let (dealt, all) =
                ((0..2).filter(|_| ranks.len() > 1).find(is_family), Vec::from_iter(own().map(|at| &timings[at])));
            let mut dealt_filters = Vec::new();
            for &rank in &ranks {
                add_rule(&mut group, rank, &timings[branches[rank].clone()], |group, timing, place| {
                    let first_table = if dealt.is_some() { 0 } else { group.tables.len() };
                    let mut planner = Planner::new(group, timing, (place, first_table), &options.parameters);
                    match dealt {
                        Some(dealt) => dealt_filters.push(planner.add_member(dealt, &all)),
                        None => planner.add_branch(),
                    }
                });
            }
            if is_rewritten {
                group.choice = if dealt.is_some() { Choice::Join } else { choose(&group) };
            }
            group.fires_plainly = !has_effects && group.branches.iter().all(|it| !group.blocks[it.block].exact);
            plan.add_group(group, &all, dealt_filters, bounds);
        }
        for (source, routes) in plan.sources.iter_mut().zip(&mut plan.routes) {
            source.narrow(routes);
            routes.index(program.tuning);
        }
        plan
    }

    fn source_of(&mut self, input: &Input) -> usize {
        let known = self.sources.iter().position(|it| it.type_id == input.type_id && it.stream == input.stream);
        known.unwrap_or_else(|| {
            self.sources.push(Source::of(input));
            self.reaches.push(Reach::NOTHING);
            self.routes.push(Routes::default());
            self.sources.len() - 1
        })
    }

    /// Plans a row pattern as a part of the next group. It has no tables: a route brings it every row, and one more for
    /// each variable brings those that pass its column tests.
    fn add_row_pattern(
        &mut self,
        (part, member): (&mut GroupPlan, usize),
        (pattern, branch): (&Arc<RowPattern>, &program::Branch),
        bounds: Option<&Bounds>,
        options: &PlanOptions,
    ) {
        let program::Pattern { type_id, stream, .. } = branch.patterns[0].clone();
        let (def, (key_types, tables)) = (Arc::clone(&part.types[type_id]), Default::default());
        let needs = (!options.is_never_saved, part.detail == Detail::Bindings);
        let own = RowPatternPlan::new((pattern, branch), &def, &options.parameters, needs);
        let (inserted, written_ahead, passive) = Default::default();
        let input = Input { source: 0, type_id, def, stream, key_types, inserted, tables, written_ahead, passive };
        let (source, group) = (self.source_of(&input), self.groups.len());
        let (reach, range) = bounds.map_or((Reach::NOTHING, Vec::new()), range::rows_in);
        self.reaches[source] = self.reaches[source].union(reach);
        let fields = &mut self.sources[source].fields;
        fields.extend(
            own.layout.columns.iter().filter_map(|it| if let Part::Field(field) = it.0 { Some(field) } else { None }),
        );
        let selected = (1..).zip(&own.tests).filter(|(_, test)| !test.selected.is_empty());
        for (table, filter) in [(0, range)].into_iter().chain(selected.map(|(table, it)| (table, it.selected.clone())))
        {
            filter.iter().for_each(|test| test.add_fields(fields));
            self.routes[source].all.push(Route { group, input: 0, table, member, filter });
        }
        (part.inputs, part.choice) = (vec![Input { source, ..input }], Choice::RowPattern(Arc::new(own)));
    }

    /// Works out what each source must supply to a group, and how its rows reach the group's tables.
    fn add_group(
        &mut self,
        mut group: GroupPlan,
        timings: &[&Timing<'_>],
        mut dealt_filters: Vec<Vec<ColumnTest>>,
        bounds: Option<&Bounds>,
    ) {
        let patterns: Vec<_> = timings
            .iter()
            .flat_map(|&timing| (0..timing.outline.places.len()).map(move |slot| (timing, slot)))
            .collect();
        for (index, input) in group.inputs.iter_mut().enumerate() {
            input.source = self.source_of(input);
            input.tables.sort_by_key(|&id| turn(patterns[id].0, patterns[id].1));
            input.written_ahead = !input.inserted && input.tables.iter().all(|&id| !group.tables[id].layout.versioned);
            input.passive = input.written_ahead && input.tables.iter().all(|&id| group.tables[id].passive);
            let (source, routes) = (input.source, &mut self.routes[input.source].all);
            let route = |table, filter| Route { group: self.groups.len(), input: index, table, member: 0, filter };
            for &id in &input.tables {
                let (table, (timing, slot)) = (&mut group.tables[id], patterns[id]);
                let reach = bounds.map_or(Reach::NOTHING, |bounds| range::keep_to(bounds, timing, slot, table));
                self.reaches[source] = self.reaches[source].union(reach);
                self.sources[source].supply(table);
                if group.family.as_ref().is_some_and(|family| family.dealt == id) {
                    dealt_filters.iter().flatten().for_each(|test| test.add_fields(&mut self.sources[source].fields));
                    routes
                        .extend(dealt_filters.drain(..).zip(0..).map(|(it, member)| Route { member, ..route(id, it) }));
                } else if input.def.is_event() {
                    routes.push(route(id, std::mem::take(&mut table.filter)));
                }
            }
            if !input.def.is_event() {
                // A fact goes to every table, since it may replace one there.
                let as_of = self.query.map(|it| ColumnTest::Longs { part: Part::Start, min: i64::MIN, max: it.as_of });
                routes.push(route(input.tables[0], as_of.into_iter().collect()));
            }
        }
        self.groups.push(Arc::new(group));
    }
}

fn add_rule<'t>(
    group: &mut GroupPlan,
    rank: usize,
    branches: &'t [Timing<'t>],
    mut add_branch: impl FnMut(&mut GroupPlan, &'t Timing<'t>, Place),
) {
    let (rule, first_table, first_branch) = (branches[0].outline.rule, group.tables.len(), group.branches.len());
    for (branch, timing) in branches.iter().enumerate() {
        add_branch(group, timing, Place { rule: group.rules.len(), branch, number: 0 });
    }
    let streams = group.query.is_none();
    let tumbling = rule.tumbling_windows().next().filter(|_| streams).map(|(hops, _)| Tumbling {
        length: hops.length,
        step: hops.steps.length,
        zone: hops.steps.zone.cloned(),
        tables: (first_table..group.tables.len()).filter(|&table| group.tables[table].tumbles).collect(),
    });
    group.rules.push(Rule {
        name: rule.name.clone(),
        names: rule.bindings.clone(),
        metadata: rule.metadata.clone(),
        rank,
        branches: first_branch..group.branches.len(),
        no_loop: rule.no_loop,
        turn: group.agenda.turn(group.rules.len()),
        episodes: if streams { rule.episodes.clone() } else { Default::default() },
        timer: rule.timer.clone().filter(|_| streams),
        tumbling,
    });
}

fn warm_up<'t>(needed: i64, timings: impl Iterator<Item = &'t Timing<'t>>) -> WarmUp {
    let more = |timing: &Timing<'_>| {
        // Only the whole log tells when a timer's match began.
        if timing.outline.rule.timer.is_some() {
            return i64::MAX;
        }
        let branch = timing.outline.branch;
        branch.cooldown.as_ref().map_or(0, |(length, _)| *length).max(if branch.once.is_some() { needed } else { 0 })
    };
    WarmUp { needed, wanted: needed.saturating_add(timings.map(more).max().unwrap_or(0)) }
}

pub(crate) fn in_firing_order(program: &Program) -> impl Iterator<Item = &program::Rule> {
    let mut rules: Vec<_> = program.rules.iter().filter(|rule| rule.kind == RuleKind::Rule).collect();
    rules.sort_by_key(|rule| std::cmp::Reverse(rule.salience));
    rules.into_iter()
}
