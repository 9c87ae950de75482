//! The end of a tumbling window, and each step of a hopping one.
//!
//! A row waits in its table until the next step. It then becomes a member, once, and stays one for as many steps as its
//! window is long. So a step costs only the rows that come and go with it.

use std::ops::Range;

use super::matcher::{Matcher, Parts};
use super::{membership, updating};
use crate::calendar::Hops;
use crate::plan::layout::{LEFT, PRESENT, TIME, WAITING};
use crate::plan::{GroupPlan, Table, Tumbling};
use crate::state::{Ring, RowNumber};

/// Members leave, and the rows that waited take their place.
#[inline(never)]
pub fn step(plan: &GroupPlan, rule: usize, matcher: &mut Matcher) {
    let Some(tumbling) = &plan.rules[rule].tumbling else { return };
    let now = matcher.clock().now();
    matcher.parts().agenda.looks(rule).end(now);
    let mut is_filled = false;
    updating::together(plan, matcher, |matcher| {
        let_leave(plan, tumbling, rule, matcher);
        for &id in &tumbling.tables {
            let ring = matcher.scope().ring(id);
            for number in ring.after(tumbling.multiples().floor(now - 1).saturating_sub(1))..ring.head() {
                if matcher.scope().ring(id).word(number, LEFT) == WAITING {
                    membership::reveal(plan, id, number, matcher);
                    is_filled = true;
                }
            }
        }
    });
    let Parts { agenda, clock, .. } = matcher.parts();
    if is_filled && tumbling.hops().is_batch() {
        agenda.looks(rule).fill(now);
        agenda.looks(rule).await_end(tumbling, rule, clock);
    }
}

fn let_leave(plan: &GroupPlan, tumbling: &Tumbling, rule: usize, matcher: &mut Matcher) {
    let (hops, now) = (tumbling.hops(), matcher.clock().now());
    let (start, mut oldest) = (hops.start(now), None::<i64>);
    for &id in &tumbling.tables {
        let table = &plan.tables[id];
        for number in may_leave(table, matcher.scope().ring(id), hops, now) {
            matcher.parts().scope.visit(1);
            let row = matcher.scope().ring(id).row(number);
            let entered = row[table.layout.first_time()] as i64;
            match row[LEFT] {
                PRESENT | WAITING if entered < start => membership::leave(plan, id, number, matcher),
                _ if entered < start => {}
                _ => oldest = Some(oldest.map_or(entered, |oldest| oldest.min(entered))),
            }
        }
    }
    if let Some(oldest) = oldest.filter(|_| !hops.is_batch()) {
        let Parts { agenda, clock, .. } = matcher.parts();
        agenda.looks(rule).await_departure(hops.leaves_at(oldest), rule, clock);
    }
}

/// Those that leave at this step, and the oldest that stays. The versions of events that change are in no such order.
fn may_leave(table: &Table, ring: &Ring, hops: Hops<'_>, now: i64) -> Range<RowNumber> {
    if table.layout.versioned {
        return ring.held();
    }
    let first_in = |end: i64| {
        let start = hops.start(end);
        ring.partition_point(ring.tail(), ring.head(), |number| (ring.word(number, TIME) as i64) < start)
    };
    first_in(hops.steps.floor(now - 1))..ring.head().min(first_in(now) + 1)
}

/// Looks at the rule as a step closes. Past the horizon, that takes a window with members.
pub fn look(plan: &GroupPlan, rule: usize, matcher: &mut Matcher) {
    let Parts { scope, agenda, clock, .. } = matcher.parts();
    let hopping = plan.rules[rule].tumbling.iter().filter(|it| clock.is_past_horizon() && !it.hops().is_batch());
    let has_members = |ring: &Ring| ring.held().rev().any(|number| ring.word(number, LEFT) == PRESENT);
    if hopping.flat_map(|it| &it.tables).any(|&id| has_members(scope.ring(id))) {
        agenda.looks(rule).fill(clock.now());
    }
    agenda.look_at_tumbling(plan, rule, clock);
    scope.visit(1 + agenda.lengths().1);
}
