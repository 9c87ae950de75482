//! What the time analysis finds, for `check` and `explain`.

use std::collections::BTreeMap;
use std::sync::Arc;

use whilst_storage::model::Timestamp;

use crate::analysis::{
    Bound, Distances, Gates, Mode, Point, Setting, Strictness, TOP, TimeLimit, Timing, by_rule, lookbacks, swept,
    warnings,
};
use crate::diagnostic::{Diagnostic, Span, in_source_order};
use crate::plan::{Bounds, Plan, PlanOptions, in_firing_order};
use crate::program::{Program, Rule, RuleKind, Slot, Timer};
use crate::syntax::show_duration;

/// Times are nanoseconds; `None` is unbounded.
#[derive(Debug, Clone)]
pub struct RuleReport {
    pub name: Arc<str>,
    /// In source order.
    pub patterns: Vec<PatternReport>,
    /// Row i, column j bounds (start of pattern j − start of pattern i).
    pub distances: Vec<Vec<(Option<i64>, Option<i64>)>>,
    /// The longest wait between a match's last event and its firing.
    pub delay: Option<i64>,
    pub lookback: Option<i64>,
    /// Why the lookback is unbounded.
    pub unbounded_because: Option<String>,
    /// The steps of each trigger, and the operator that runs a rule, as lines of text.
    pub plan: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct PatternReport {
    pub type_name: String,
    pub stream: Arc<str>,
    pub span: Span,
    pub kept: String,
    pub because: String,
}

/// Finds the errors that need the time analysis, or else its mistakes and warnings.
pub fn analyse(program: &Program) -> Result<Vec<Diagnostic>, Vec<Diagnostic>> {
    let (streams, queries) = (Setting::new(program, Mode::Stream, &[]), Setting::new(program, Mode::Query, &[]));
    let (of_rules, of_queries) = (streams.timings(in_firing_order(program))?, queries.timings(queries_of(program))?);
    let swept = swept(program);
    Ok(in_source_order(
        by_rule(&of_rules).chain(by_rule(&of_queries)).flat_map(|rule| warnings(rule, &swept)).collect(),
    ))
}

fn queries_of(program: &Program) -> impl Iterator<Item = &Rule> {
    program.rules.iter().filter(|rule| rule.kind == RuleKind::Query)
}

/// Reports on the rules and queries, in source order, of a program that has passed [`analyse`].
pub fn explain(program: &Program) -> Vec<RuleReport> {
    let options = PlanOptions::default();
    let (streams, queries) = (Setting::new(program, Mode::Stream, &[]), Setting::new(program, Mode::Query, &[]));
    let of_rules = streams.timings(in_firing_order(program)).unwrap_or_default();
    let of_queries = queries.timings(queries_of(program)).unwrap_or_default();
    let mut reports = Vec::new();
    let plan = Plan::of(&streams, &of_rules, None, &options);
    let mut lookbacks = lookbacks(&of_rules, Gates::Remembered).into_iter();
    let parts = plan.groups().iter().flat_map(|group| group.parts());
    let described = parts.flat_map(|group| group.rules.iter().map(|rule| rule.rank).zip(group.describe()));
    let mut described = BTreeMap::from_iter(described);
    let replayed = Plan::of(&streams, &of_rules, None, &PlanOptions { is_never_saved: true, ..options.clone() });
    for group in replayed.groups().iter().flat_map(|group| group.parts()) {
        group.rules.iter().for_each(|rule| described.entry(rule.rank).or_default().push(group.describe_choice()));
    }
    for (branches, steps) in by_rule(&of_rules).zip(described.into_values()) {
        let own: Vec<_> = lookbacks.by_ref().take(branches.len()).collect();
        let lookback = own.into_iter().try_fold(0, |most, found| found.map(|found| found.max(most)));
        reports.push((branches[0].outline.rule.span, report(branches, lookback, steps)));
    }
    let epoch = Timestamp::from_nanos(0);
    let bounds = Bounds { origin: epoch, horizon: epoch, from: None, to: None, drain: false };
    for branches in by_rule(&of_queries) {
        let plan = Plan::of(&queries, branches, Some(&bounds), &options);
        let plan = plan.groups().iter().flat_map(|group| group.describe().concat()).collect();
        reports
            .push((branches[0].outline.rule.span, report(branches, Err("a query reads its whole range".into()), plan)));
    }
    reports.sort_by_key(|(span, _)| *span);
    reports.into_iter().map(|(_, report)| report).collect()
}

/// The first rule that leaves a replay, or the query at this index, without a bound on its lookback, and why.
pub fn why_unbounded(program: &Program, query: Option<usize>, options: &PlanOptions) -> Option<(Arc<str>, String)> {
    let setting = Setting::new(program, query.map_or(Mode::Stream, |_| Mode::Query), &options.longest_stored);
    let timings = match query {
        Some(rule) => setting.timings(program.rules.get(rule).into_iter()).ok()?,
        None => setting.timings(in_firing_order(program)).ok()?,
    };
    let mut found = timings.iter().zip(lookbacks(&timings, Gates::Remembered));
    found.find_map(|(timing, lookback)| Some((Arc::clone(&timing.outline.rule.name), lookback.err()?)))
}

fn report(branches: &[Timing<'_>], lookback: Result<i64, String>, plan: Vec<String>) -> RuleReport {
    let mut spans: Vec<Span> =
        branches.iter().flat_map(|timing| &timing.outline.branch.patterns).map(|pattern| pattern.span).collect();
    spans.sort_unstable();
    spans.dedup();
    let copies = |span: Span| branches.iter().filter_map(move |timing| Some((timing, slot_at(timing, span)?)));
    let longest_kept = |span| copies(span).max_by_key(|(timing, slot)| timing.keep(*slot).interval.map(|(_, end)| end));
    let mut distances = vec![vec![None; spans.len()]; spans.len()];
    branches.iter().for_each(|timing| widen(&mut distances, timing, &spans));
    let limits = |bounds: Option<(Bound, Bound)>| {
        bounds.map_or((None, None), |(behind, ahead)| (behind.nanos().map(|nanos| -nanos), ahead.nanos()))
    };
    RuleReport {
        name: branches[0].outline.rule.name.clone(),
        patterns: spans
            .iter()
            .filter_map(|&span| longest_kept(span))
            .map(|(timing, slot)| pattern_report(timing, slot))
            .collect(),
        distances: distances.into_iter().map(|row| row.into_iter().map(limits).collect()).collect(),
        delay: branches.iter().map(delay).max().and_then(Bound::nanos),
        lookback: lookback.as_ref().ok().copied(),
        unbounded_because: lookback.err(),
        plan,
    }
}

fn slot_at(timing: &Timing<'_>, span: Span) -> Option<Slot> {
    timing.outline.branch.patterns.iter().position(|pattern| pattern.span == span)
}

/// Widens each pair's bounds to take in one more branch.
fn widen(distances: &mut [Vec<Option<(Bound, Bound)>>], timing: &Timing<'_>, spans: &[Span]) {
    let outline = &timing.outline;
    let levels_to = |slot: Slot| {
        let level = outline.places[slot].level;
        std::iter::once(level).chain(outline.around(level).map(|nested| nested.level))
    };
    let slots = || spans.iter().enumerate().filter_map(|(index, &span)| Some((index, slot_at(timing, span)?)));
    let mut known: Vec<(Vec<usize>, Distances)> = Vec::new();
    for ((row, from), (column, to)) in slots().flat_map(|from| slots().map(move |to| (from, to))) {
        let mut levels: Vec<usize> = levels_to(from).chain(levels_to(to)).collect();
        levels.sort_unstable();
        levels.dedup();
        let index = known.iter().position(|(other, _)| *other == levels).unwrap_or_else(|| {
            known.push((levels.clone(), Distances::new(outline, &levels, Strictness::AsWritten)));
            known.len() - 1
        });
        let (closed, from, to) = (&known[index].1, Point::start(from), Point::start(to));
        if !closed.is_contradictory() {
            let found = (closed.at_most(to, from), closed.at_most(from, to));
            let (behind, ahead) = distances[row][column].unwrap_or(found);
            distances[row][column] = Some((behind.max(found.0), ahead.max(found.1)));
        }
    }
}

fn delay(timing: &Timing<'_>) -> Bound {
    let outline = &timing.outline;
    if let Some(pattern) = &outline.rule.row_pattern {
        return pattern.delay().into();
    }
    if outline.rule.awaits_focus() {
        return Bound::NONE;
    }
    let after_last_event = |limit: &TimeLimit<'_>| {
        let anchor = outline.point(limit.anchor)?;
        outline
            .events(TOP)
            .map(|slot| timing.distances[TOP].at_most(outline.entry(slot), anchor) + Bound::of(limit.offset))
            .min()
    };
    let deadlines =
        outline.nested.iter().filter(|nested| nested.level == TOP).flat_map(|nested| nested.deadline.iter().flatten());
    let waits = deadlines.map(|limits| limits.iter().filter_map(after_last_event).min().unwrap_or(Bound::NONE));
    let timer = match outline.rule.timer {
        Some(Timer::Interval { delay, .. }) => Bound::of(delay),
        Some(Timer::Cron { .. }) => Bound::NONE,
        None => Bound::ZERO,
    };
    let gaps = outline.nested.iter().filter_map(|nested| nested.session()).map(|session| Bound::of(session.gap));
    waits.chain(gaps).fold(Bound::ZERO, Bound::max) + timer + timing.tumbling().unwrap_or(Bound::ZERO)
}

fn pattern_report(timing: &Timing<'_>, slot: Slot) -> PatternReport {
    let outline = &timing.outline;
    let (pattern, keep) = (&outline.branch.patterns[slot], timing.keep(slot));
    let is_point = outline.longest(slot) == Bound::ZERO;
    let kept: String = match keep.interval.map(|(start, end)| (start.nanos(), end.nanos())) {
        _ if !outline.is_event(slot) => "until it changes".into(),
        _ if keep.is_unbounded() && (pattern.has_length_window() || timing.is_held(slot)) => {
            "while it is a member".into()
        }
        _ if keep.is_unbounded() => "for ever".into(),
        _ if !keep.deadlines.is_empty() => "until its deadline".into(),
        Some((Some(start), end)) if start > 0 && (is_point || end == Some(start)) => {
            format!("for {} after its start", show_duration(start))
        }
        Some((_, Some(end))) if end > 0 => format!("for {} after its end", show_duration(end)),
        Some((start, _)) if !is_point && start.is_none_or(|start| start > 0) => "until its end".into(),
        _ if keep.after_entry > 0 => format!("for {} after it enters", show_duration(keep.after_entry)),
        _ => "for its own instant".into(),
    };
    let waits = outline.setting.mode == Mode::Stream && outline.rule.awaits_focus() && !keep.is_unbounded();
    let kept = if waits { kept + ", or while a match waits for the focus" } else { kept };
    let (kept, because) = outline.rule.row_pattern.as_ref().map_or((kept, keep.because), |pattern| pattern.kept());
    PatternReport {
        type_name: outline.def(slot).name.clone(),
        stream: pattern.stream.clone(),
        span: pattern.span,
        kept,
        because,
    }
}
