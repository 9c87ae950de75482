//! Rules that are valid, but unlikely to do what their author meant.

use std::collections::BTreeSet;

use super::Mode;
use super::bound::{Bound, Point};
use super::deadline::same_event;
use super::outline::{Nested, NestedKind, TOP};
use super::retention::Timing;
use crate::diagnostic::{Diagnostic, Severity};
use crate::program::{Comparison, Expr, ExprKind, Part, Reads, Slot, TypeId, as_read};

/// Of the branches of one rule. `swept` is what [`swept`](super::swept) gives.
pub fn warnings(branches: &[Timing<'_>], swept: &BTreeSet<(TypeId, &str)>) -> Vec<Diagnostic> {
    let found: Vec<_> = branches.iter().map(|timing| of_branch(timing, swept)).collect();
    // Spelling out an `or` can give a branch that nobody meant, beside those that they did.
    let is_sure = found.iter().all(|found| found.iter().any(|one| one.severity == Severity::Mistake));
    found.into_iter().flatten().map(|one| one.sure_if(is_sure)).collect()
}

fn of_branch(timing: &Timing<'_>, swept: &BTreeSet<(TypeId, &str)>) -> Vec<Diagnostic> {
    let outline = &timing.outline;
    if let Some(pattern) = &outline.rule.row_pattern {
        return pattern.warning().filter(|_| outline.setting.mode == Mode::Stream).into_iter().collect();
    }
    if timing.distances[TOP].is_contradictory() {
        let message = format!("\"{}\" can never match: its time constraints contradict each other", outline.rule.name);
        return vec![
            Diagnostic::mistake(outline.rule.span, message).with_help("compare their bounds; a point has no duration"),
        ];
    }
    let mut found: Vec<_> = outline.events(TOP).filter_map(|slot| pairs_with_itself(timing, slot)).collect();
    for nested in &outline.nested {
        found.extend(empty_condition(timing, nested));
        found.extend(blocks_itself(timing, nested).or_else(|| ties_block_each_other(timing, nested)));
        if outline.setting.mode == Mode::Stream {
            found.extend(never_waits(timing, nested));
            found.extend(expires_too_soon(timing, nested));
            found.extend(outlasts_session(timing, nested));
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
        Diagnostic::mistake(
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
    let keys = outline.around(outline.places[slot].level).find_map(|nested| nested.running_keys.as_ref());
    let message = match keys {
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
    let events = || nested.alternatives.iter().flat_map(|&level| outline.events(level).map(move |slot| (level, slot)));
    // It can still be of use while something else delays the match, or to pick the latest event of a type.
    let follows_all = |(level, slot): (usize, Slot)| {
        let follows =
            |earlier| timing.distances[level].at_most(outline.entry(slot), outline.entry(earlier)) <= Bound::ZERO;
        outline.events(TOP).all(|earlier| follows(earlier) && !outline.may_be_same(slot, earlier))
    };
    let is_idle = outline.nested.len() == 1
        && timing.wait() == Bound::ZERO
        && !outline.rule.awaits_focus()
        && outline.branch.once.is_none()
        && outline.levels[TOP].plain.iter().all(|slot| !outline.changes(slot))
        && events().all(follows_all);
    events().any(|(level, slot)| looks_forward(level, slot)).then(|| {
        Diagnostic::mistake(nested.span, "this `not` has no upper bound in time, so it does not wait: it holds at once")
            .with_help("say how long to wait, as in `this after[0s,30s] $e`")
            .sure_if(is_idle)
    })
}

/// A `not` of one event pattern: that pattern, and all the tests of it.
fn lone_pattern<'p>(timing: &Timing<'p>, nested: &Nested<'_>) -> Option<(Slot, Vec<&'p Expr>)> {
    let outline = &timing.outline;
    let (NestedKind::Not, &[level]) = (nested.kind, &nested.alternatives[..]) else { return None };
    let inner = outline.events(level).next().filter(|_| nested.inside.slots.iter().count() == 1)?;
    Some((inner, outline.places[inner].filter.iter().chain(&outline.levels[level].tests).copied().collect()))
}

fn blocks_itself(timing: &Timing<'_>, nested: &Nested<'_>) -> Option<Diagnostic> {
    let outline = &timing.outline;
    let (inner, tests) = lone_pattern(timing, nested)?;
    let pattern = &outline.branch.patterns[inner];
    // An event that leaves the `not`'s window blocks only for a while. A running aggregate has taken its equalities out of the tests.
    let is_for_good = pattern.windows.is_empty() && nested.running_keys.is_none() && nested.level == TOP;
    nested.prefix.iter().any(|outer| passes_as(timing, tests.iter().copied(), inner, outer)).then(|| {
        let message = format!(
            "the `{}` that is bound earlier matches this pattern too, so it blocks its own `not`",
            outline.def(inner).name
        );
        Diagnostic::mistake(pattern.span, message)
            .with_help("bind that event, as in `$e : …`, and add `start( this ) > start( $e ) || seq( this ) > seq( $e )` for a later one, or `this != $e` for any other")
            .sure_if(is_for_good)
    })
}

/// `not Beat( this != $last, this after[0s,1m] $last )`, where each of two beats at one instant is the other's successor.
fn ties_block_each_other(timing: &Timing<'_>, nested: &Nested<'_>) -> Option<Diagnostic> {
    let (inner, tests) = lone_pattern(timing, nested)?;
    let is_other = |test: &&Expr| matches!(&test.kind, ExprKind::Not(same) if same_event(same).is_some());
    let (apart, rest): (Vec<_>, Vec<_>) = tests.into_iter().partition(is_other);
    let is_one_way =
        |test: &&Expr| matches!(&test.kind, ExprKind::Within(gap) if gap.min.is_some_and(|min| min.nanos == 0));
    let is_ordered = rest.iter().any(|test| test.parts().contains(&(inner, Part::Seq)));
    let blocks = rest.iter().any(is_one_way)
        && !is_ordered
        && nested.prefix.iter().any(|outer| passes_as(timing, rest.iter().copied(), inner, outer));
    let help = match timing.outline.effect(inner).inserted {
        true => "begin the range at `1ns`",
        false => {
            "let their place in the log break the tie: `start( this ) > start( $e ) || seq( this ) > seq( $e )` for a later one, `<` for an earlier"
        }
    };
    let message = "two events with one timestamp block each other here, so neither is reported";
    apart.first().filter(|_| blocks).map(|test| Diagnostic::warning(test.span, message).with_help(help))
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

/// `not Order( this after[0s,1h] $end )`, after a session with a gap of 30 minutes.
fn outlasts_session(timing: &Timing<'_>, nested: &Nested<'_>) -> Option<Diagnostic> {
    let is_later = |limit: &super::TimeLimit<'_>| {
        let is_short = |other: &&Nested<'_>| other.session().is_some_and(|session| session.gap < limit.offset);
        timing.outline.nested.iter().filter(is_short).any(|other| Reads::of(limit.anchor).meets(&other.results()))
    };
    nested.deadline.as_ref()?.iter().any(|limits| limits.iter().all(is_later)).then(|| {
        Diagnostic::warning(nested.span, "a session that ends before this deadline is gone by then, and does not fire")
            .with_help("`insert` an event for each session, and wait for the deadline in a second rule")
    })
}
