//! Which conditions are bounded in time, and by what deadline.
//!
//! `$o : Order()  not Ack( this after[0s,30s] $o )` limits the start of an `Ack` to `end($o) + 30s`. Once that instant
//! has closed, no event yet to enter can change the verdict.

use whilst_storage::model::{Arrives, Extent};

use super::outline::{Deadline, Nested, NestedKind, Outline, TimeLimit};
use crate::diagnostic::Diagnostic;
use crate::program::{Comparison, Expr, ExprKind, Part, Reads, Slot, as_read};

/// Keeps chains of inner patterns with several limits each from multiplying without end.
const MOST_LIMITS: usize = 256;

#[derive(Debug, Clone, Default)]
struct Limits<'p> {
    start: Vec<TimeLimit<'p>>,
    end: Vec<TimeLimit<'p>>,
}

/// The two patterns of `this == $p`.
pub fn same_event(test: &Expr) -> Option<(Slot, Slot)> {
    let ExprKind::Compare(Comparison::Equal, left, right) = &test.kind else { return None };
    match (as_read(left)?, as_read(right)?) {
        ((left, Part::Identity), (right, Part::Identity)) => Some((left, right)),
        _ => None,
    }
}

/// The deadline of a bounded condition, or `None` for one that speaks of now.
pub fn deadline_of<'p>(outline: &Outline<'p>, nested: &Nested<'p>) -> Result<Option<Deadline<'p>>, Diagnostic> {
    let events = || nested.inside.slots.iter().filter(|&slot| outline.is_event(slot));
    let has_window = events().any(|slot| !outline.branch.patterns[slot].windows.is_empty() || outline.in_session(slot));
    if events().next().is_none() || (has_window && matches!(nested.kind, NestedKind::Aggregate(_))) {
        return Ok(None);
    }
    let mut known = vec![Limits::default(); outline.branch.patterns.len()];
    for slot in events() {
        known[slot] = limits_of(outline, slot, &nested.inside, &known);
    }
    if events().any(|slot| known[slot].start.is_empty()) {
        return Ok(None);
    }
    let mut deadline = Vec::new();
    for slot in events() {
        let Limits { start, end } = std::mem::take(&mut known[slot]);
        match outline.def(slot).arrives {
            Arrives::Start => deadline.push(start),
            Arrives::End if !end.is_empty() => deadline.push(end),
            // An `exists` never waits, so all that it loses is its view outside a query's range.
            Arrives::End if matches!(nested.kind, NestedKind::Exists) => deadline.push(start),
            Arrives::End => return Err(needs_longest(outline, slot)),
        }
    }
    Ok(Some(deadline))
}

fn needs_longest(outline: &Outline<'_>, slot: Slot) -> Diagnostic {
    let name = &outline.def(slot).name;
    let message =
        format!("`{name}` enters at its end, but only its start is limited here, so the wait would never end");
    Diagnostic::error(outline.branch.patterns[slot].span, message)
        .with_help(format!("give `{name}` a longest duration, such as `@longest( 1h )`, or limit its end"))
}

fn limits_of<'p>(outline: &Outline<'p>, slot: Slot, inside: &Reads, known: &[Limits<'p>]) -> Limits<'p> {
    let mut limits = Limits::default();
    // The constraints at the use of a named window are tests of its level.
    let place = &outline.places[slot];
    for constraint in place.filter.iter().chain(&outline.levels[place.level].tests) {
        if let Some((one, other)) = same_event(constraint).filter(|(one, other)| *one == slot || *other == slot) {
            let shared = &known[one.min(other)];
            limits.start.extend(&shared.start);
            limits.end.extend(&shared.end);
        }
        let ExprKind::Within(gap) = &constraint.kind else { continue };
        let above = gap.max.map(|max| (&gap.later, &gap.earlier, max.nanos, max.strict));
        let below = gap.min.map(|min| (&gap.earlier, &gap.later, min.nanos.saturating_neg(), min.strict));
        for (limited, anchor, offset, strict) in above.into_iter().chain(below) {
            let found = match as_read(limited) {
                Some((own, Part::Start)) if own == slot => &mut limits.start,
                Some((own, Part::End)) if own == slot => &mut limits.end,
                _ => continue,
            };
            match as_read(anchor) {
                _ if !Reads::of(anchor).meets(inside) => found.push(TimeLimit { anchor, offset, strict }),
                Some((earlier, Part::Start)) => found.extend(shifted(&known[earlier].start, offset, strict)),
                Some((earlier, Part::End)) => found.extend(shifted(&known[earlier].end, offset, strict)),
                _ => {}
            }
        }
    }
    let def = outline.def(slot);
    let longest = if def.extent == Extent::Point { Some(0) } else { def.longest };
    let from_start: Vec<_> = longest.into_iter().flat_map(|longest| shifted(&limits.start, longest, false)).collect();
    limits.start.extend(&limits.end);
    limits.end.extend(from_start);
    Limits { start: tightest(limits.start), end: tightest(limits.end) }
}

fn shifted<'a, 'p>(limits: &'a [TimeLimit<'p>], by: i64, strict: bool) -> impl Iterator<Item = TimeLimit<'p>> + 'a {
    limits.iter().map(move |limit| TimeLimit {
        offset: limit.offset.saturating_add(by),
        strict: limit.strict || strict,
        ..*limit
    })
}

/// One limit for each anchor.
fn tightest(mut limits: Vec<TimeLimit<'_>>) -> Vec<TimeLimit<'_>> {
    limits.sort_by_key(|limit| (limit.offset, !limit.strict));
    let mut kept: Vec<TimeLimit<'_>> = Vec::new();
    for limit in limits {
        let read = as_read(limit.anchor);
        let same = |other: &TimeLimit<'_>| {
            std::ptr::eq(other.anchor, limit.anchor) || (read.is_some() && as_read(other.anchor) == read)
        };
        if kept.len() < MOST_LIMITS && !kept.iter().any(same) {
            kept.push(limit);
        }
    }
    kept
}
