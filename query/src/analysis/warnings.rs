//! Rules that are valid, but unlikely to do what their author meant.

use std::collections::BTreeSet;

use super::Mode;
use super::distance::{Bound, Point};
use super::outline::{Nested, NestedKind, TOP};
use super::retention::Timing;
use crate::diagnostic::Diagnostic;
use crate::program::{Comparison, Expr, ExprKind, Part, Slot, TypeId, as_read};

/// `swept` is what [`swept`](super::swept) gives.
pub fn warnings(timing: &Timing<'_>, swept: &BTreeSet<(TypeId, &str)>) -> Vec<Diagnostic> {
    let outline = &timing.outline;
    if timing.distances[TOP].is_contradictory() {
        let message = format!("\"{}\" can never match: its time constraints contradict each other", outline.rule.name);
        return vec![
            Diagnostic::warning(outline.rule.span, message).with_help("compare their bounds; a point has no duration"),
        ];
    }
    let mut found: Vec<_> = outline.events(TOP).filter_map(|slot| pairs_with_itself(timing, slot)).collect();
    for nested in &outline.nested {
        found.extend(empty_condition(timing, nested));
        found.extend(blocks_itself(timing, nested));
        if outline.setting.mode == Mode::Stream {
            found.extend(never_waits(timing, nested));
            found.extend(expires_too_soon(timing, nested));
        }
    }
    if outline.setting.mode == Mode::Stream {
        found.extend((0..outline.places.len()).filter_map(|slot| unbounded_state(timing, slot, swept)));
    }
    found
}

fn empty_condition(timing: &Timing<'_>, nested: &Nested<'_>) -> Option<Diagnostic> {
    let contradictory = |level: usize| timing.distances[level].is_contradictory();
    (nested.alternatives.iter().all(|&level| contradictory(level)) && !contradictory(nested.level)).then(|| {
        Diagnostic::warning(
            nested.span,
            "no event can ever match inside this condition: its time constraints contradict the others",
        )
        .with_help("compare their bounds; a point has no duration")
    })
}

fn unbounded_state(timing: &Timing<'_>, slot: Slot, swept: &BTreeSet<(TypeId, &str)>) -> Option<Diagnostic> {
    let outline = &timing.outline;
    let pattern = &outline.branch.patterns[slot];
    let effect = outline.effect(slot);
    // What rules both insert and delete is their own state. Of logged events, a `delete` that has conditions misses some.
    let is_cleared = effect.deleted && (effect.inserted || swept.contains(&(pattern.type_id, &pattern.stream)));
    if !outline.is_event(slot) || pattern.has_length_window() || timing.is_held(slot) || is_cleared {
        return None;
    }
    let (keep, name) = (timing.keep(slot), &outline.def(slot).name);
    let tally = outline.around(outline.places[slot].level).find_map(|nested| nested.tally.as_ref());
    let message = match tally {
        _ if keep.is_unbounded() && effect.deleted => {
            format!("state without a bound: every `{name}` that no action deletes is kept")
        }
        _ if keep.is_unbounded() => format!("state without a bound: every `{name}` is kept, because {}", keep.because),
        Some(keys)
            if !keys.is_empty()
                && outline.events(outline.block_of(outline.places[slot].level)).all(|plain| !timing.is_held(plain)) =>
        {
            format!("state without a bound: every key of `{name}` is remembered")
        }
        _ => return None,
    };
    let help = "limit it in time on both sides, as in `this after[0s,1h] $e`, or give it a window or `@expires`";
    Some(Diagnostic::warning(pattern.span, message).with_help(help))
}

/// A `not` that looks forward without a limit speaks of now, and so holds at once.
fn never_waits(timing: &Timing<'_>, nested: &Nested<'_>) -> Option<Diagnostic> {
    let outline = &timing.outline;
    if !matches!(nested.kind, NestedKind::Not) || nested.bounded || outline.waiting_around(nested.level).is_some() {
        return None;
    }
    let looks_forward = |level: usize, slot: Slot| {
        let is_after =
            |earlier: Slot| timing.distances[level].at_most(Point::start(slot), Point::start(earlier)) != Bound::NONE;
        !timing.distances[level].is_contradictory() && nested.prefix.iter().any(is_after)
    };
    nested.alternatives.iter().any(|&level| outline.events(level).any(|slot| looks_forward(level, slot))).then(|| {
        Diagnostic::warning(nested.span, "this `not` has no upper bound in time, so it does not wait: it holds at once")
            .with_help("say how long to wait, as in `this after[0s,30s] $e`")
    })
}

fn blocks_itself(timing: &Timing<'_>, nested: &Nested<'_>) -> Option<Diagnostic> {
    let outline = &timing.outline;
    let (NestedKind::Not, &[level]) = (nested.kind, &nested.alternatives[..]) else { return None };
    let inner = outline.events(level).next().filter(|_| nested.inside.slots.iter().count() == 1)?;
    let pattern = &outline.branch.patterns[inner];
    let tests = || outline.places[inner].filter.iter().chain(&outline.levels[level].tests).copied();
    nested.prefix.iter().any(|outer| passes_as(timing, tests(), inner, outer)).then(|| {
        let message = format!(
            "the `{}` that is bound earlier matches this pattern too, so it blocks its own `not`",
            outline.def(inner).name
        );
        Diagnostic::warning(pattern.span, message)
            .with_help("bind that event, as in `$e : …`, and add `this != $e` here")
    })
}

/// Two patterns that are tied in time are meant to be two events.
fn pairs_with_itself(timing: &Timing<'_>, slot: Slot) -> Option<Diagnostic> {
    let (outline, pattern) = (&timing.outline, &timing.outline.branch.patterns[slot]);
    let is_timed = pattern.constraints.iter().any(|test| matches!(test.kind, ExprKind::Within(_)));
    let mut earlier = outline.events(TOP).filter(|&other| other < slot);
    (is_timed && earlier.any(|other| passes_as(timing, pattern.constraints.iter(), slot, other))).then(|| {
        let name = &outline.def(slot).name;
        let message =
            format!("the `{name}` that is bound earlier matches this pattern too, so one event counts as two");
        Diagnostic::warning(pattern.span, message)
            .with_help("bind that event, as in `$e : …`, and add `this != $e` here")
    })
}

/// Whether the event of the pattern `outer` is sure to pass these tests of the pattern `inner`.
fn passes_as<'e>(timing: &Timing<'_>, mut tests: impl Iterator<Item = &'e Expr>, inner: Slot, outer: Slot) -> bool {
    let [pattern, other] = [inner, outer].map(|slot| &timing.outline.branch.patterns[slot]);
    let shown = |expr: &Expr| shape(expr, inner, outer);
    let holds = |test: &Expr| {
        holds_for_one_event(timing, test, inner, outer) || other.constraints.iter().any(|own| shown(own) == shown(test))
    };
    other.type_id == pattern.type_id && other.stream == pattern.stream && tests.all(holds)
}

/// Whether a constraint is sure to hold when two patterns bind the same event.
fn holds_for_one_event(timing: &Timing<'_>, test: &Expr, inner: Slot, outer: Slot) -> bool {
    let part = |expr: &Expr| as_read(expr).filter(|(slot, _)| *slot == inner || *slot == outer).map(|(_, part)| part);
    match &test.kind {
        ExprKind::Compare(Comparison::Equal | Comparison::LessOrEqual | Comparison::GreaterOrEqual, left, right) => {
            part(left).is_some() && part(left) == part(right)
        }
        ExprKind::Within(gap) => {
            let (Some(later @ (Part::Start | Part::End)), Some(earlier @ (Part::Start | Part::End))) =
                (part(&gap.later), part(&gap.earlier))
            else {
                return false;
            };
            (later == earlier || timing.outline.longest(inner) == Bound::ZERO)
                && gap.min.is_none_or(|min| (min.nanos, min.strict) <= (0, false))
                && gap.max.is_none_or(|max| (max.nanos, !max.strict) >= (0, true))
        }
        _ => false,
    }
}

/// An expression's operators and operands, with two patterns taken as one, for telling whether two are the same.
fn shape(expr: &Expr, inner: Slot, outer: Slot) -> Vec<String> {
    let mut parts = Vec::new();
    expr.visit(&mut |expr| {
        parts.push(match &expr.kind {
            ExprKind::Read(slot, part) => format!("{} {part:?}", if *slot == inner { outer } else { *slot }),
            ExprKind::Compare(comparison, ..) => format!("{comparison:?}"),
            ExprKind::Not(_) | ExprKind::IsNull(_) | ExprKind::And(_) | ExprKind::Or(_) => {
                format!("{:?}", std::mem::discriminant(&expr.kind))
            }
            other => format!("{other:?}"),
        });
    });
    parts
}

fn expires_too_soon(timing: &Timing<'_>, nested: &Nested<'_>) -> Option<Diagnostic> {
    let outline = &timing.outline;
    let deadline = nested.deadline.as_ref()?;
    let leaves_first = |&slot: &Slot| {
        // The least that a limit can lie after the event's end.
        let least = |limit: &super::TimeLimit<'_>| {
            let behind = timing.distances[nested.level].at_most(outline.point(limit.anchor)?, Point::end(slot));
            Some(limit.offset.saturating_sub(behind.nanos()?))
        };
        let life = outline.expires(slot);
        life.is_some() && deadline.iter().any(|limits| limits.iter().all(|limit| least(limit) > life))
    };
    let slot = outline.events(nested.level).find(leaves_first)?;
    let message = format!("`{}` expires before this deadline, so the rule cannot fire", outline.def(slot).name);
    Some(
        Diagnostic::warning(nested.span, message)
            .with_help("make its `@expires` at least as long as the wait, or remove it"),
    )
}
