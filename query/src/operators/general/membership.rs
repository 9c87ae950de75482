//! A row becoming a member of its table and leaving it, and the matches on which that bears.

use super::matcher::{Matcher, Parts};
use super::updating;
use crate::plan::layout::{LEFT, LEFT_TIME, NEVER, PRESENT, WAITING};
use crate::plan::{GroupPlan, Table, TableId, Trigger};
use crate::state::{Needed, RowNumber};

/// Which event or fact a row is a version of, and when that first entered.
#[derive(Debug, Clone, Copy)]
pub struct Origin {
    pub identity: u64,
    pub time: i64,
}

impl Origin {
    /// Of an event or fact that enters with the present change.
    #[inline]
    pub fn of_newcomer(matcher: &Matcher) -> Origin {
        Origin { identity: matcher.clock().serial(), time: matcher.clock().now() }
    }
}

#[inline]
pub fn needed(table: &Table, matcher: &Matcher) -> Needed {
    let (clock, forget) = (matcher.clock(), &table.forget);
    let from = forget.needed_from(clock.origin(), clock.forgets_at());
    let oldest = |&other: &TableId| matcher.scope().ring(other).oldest_serial().unwrap_or(PRESENT - 1);
    let left_after = match &forget.remembered_for {
        _ if !table.layout.tracked => 0,
        Some(prefix) => prefix.iter().map(oldest).fold(NEVER, u64::max),
        None if forget.lingers => clock.opened_at(),
        None => PRESENT - 1,
    };
    Needed { from, left_after }
}

pub fn forget(plan: &GroupPlan, matcher: &mut Matcher) {
    for (id, table) in plan.tables.iter().enumerate() {
        let needed = needed(table, matcher);
        matcher.parts().scope.ring_mut(id).forget(needed);
    }
}

/// Moves the head of a simple table past its row, which is bound.
#[inline(always)]
pub fn admit_simply(plan: &GroupPlan, table: &Table, id: TableId, matcher: &mut Matcher) {
    let trigger = table.trigger.as_ref().filter(|trigger| trigger.on_enter && can_match(trigger, matcher));
    matcher.parts().scope.ring_mut(id).advance();
    if let Some(trigger) = trigger {
        follow_arrival(plan, table, trigger, id, matcher);
    }
}

/// The same for any table. The mark says whether the row is a member.
pub fn admit(plan: &GroupPlan, id: TableId, mark: u64, matcher: &mut Matcher) {
    let (table, Parts { scope, clock, agenda, .. }) = (&plan.tables[id], matcher.parts());
    if let Some(tumbling) = plan.tumbling_of(table) {
        agenda.looks(table.place.rule).await_end(tumbling, table.place.rule, clock);
    }
    if mark != PRESENT {
        let ring = scope.ring_mut(id);
        ring.set(ring.head(), LEFT, mark);
    }
    let trigger = table.trigger.as_ref().filter(|it| it.on_enter && mark == PRESENT && can_match(it, matcher));
    follow_entry(plan, id, trigger, matcher, |matcher| matcher.parts().scope.ring_mut(id).advance());
}

/// Makes a member of a row whose tumbling window has ended.
pub fn reveal(plan: &GroupPlan, id: TableId, number: RowNumber, matcher: &mut Matcher) {
    matcher.parts().scope.ring_mut(id).bind(number);
    let trigger = plan.tables[id].trigger.as_ref().filter(|trigger| trigger.on_enter);
    follow_entry(plan, id, trigger, matcher, |matcher| matcher.parts().scope.ring_mut(id).set(number, LEFT, PRESENT));
}

#[inline(always)]
fn can_match(trigger: &Trigger, matcher: &Matcher) -> bool {
    trigger.only_with.is_none_or(|other| matcher.scope().ring(other).has_row_of(matcher.clock().now()))
}

#[inline(always)]
fn follow_entry(
    plan: &GroupPlan,
    id: TableId,
    trigger: Option<&Trigger>,
    matcher: &mut Matcher,
    enter: impl FnOnce(&mut Matcher),
) {
    if let Some(trigger) = trigger.filter(|trigger| !trigger.plain) {
        matcher.follow(plan, trigger.block, &trigger.steps, -1);
    }
    enter(matcher);
    if let Some(trigger) = trigger {
        follow_arrival(plan, &plan.tables[id], trigger, id, matcher);
    }
}

#[inline(always)]
fn follow_arrival(plan: &GroupPlan, table: &Table, trigger: &Trigger, id: TableId, matcher: &mut Matcher) {
    if trigger.counts {
        updating::count_row(plan, table, trigger, id, 1, matcher);
    } else {
        matcher.follow(plan, trigger.block, &trigger.steps, 1);
        updating::apply_queued(plan, matcher);
    }
}

/// Takes an event or fact out of a table, if it is there.
#[inline(always)]
pub fn remove(plan: &GroupPlan, id: TableId, identity: u64, matcher: &mut Matcher) {
    if let Some(number) = matcher.scope().ring(id).locate(&plan.tables[id].layout, identity) {
        leave(plan, id, number, matcher);
    }
}

#[inline(never)]
pub fn leave(plan: &GroupPlan, id: TableId, number: RowNumber, matcher: &mut Matcher) {
    let (table, ring) = (&plan.tables[id], matcher.parts().scope.ring_mut(id));
    ring.bind(number);
    if table.tumbles && ring.read(LEFT) == WAITING {
        return ring.set(number, LEFT, NEVER);
    }
    match table.trigger.as_ref().filter(|trigger| trigger.on_leave) {
        Some(trigger) if trigger.counts => {
            mark_as_left(table, id, number, matcher);
            updating::count_row(plan, table, trigger, id, -1, matcher);
        }
        Some(trigger) if !trigger.plain || matcher.minds_breaks(plan, trigger.block) => {
            follow_departure(plan, trigger, id, number, matcher)
        }
        _ => mark_as_left(table, id, number, matcher),
    }
}

#[inline(never)]
fn follow_departure(plan: &GroupPlan, trigger: &Trigger, id: TableId, number: RowNumber, matcher: &mut Matcher) {
    matcher.follow(plan, trigger.block, &trigger.steps, -1);
    mark_as_left(&plan.tables[id], id, number, matcher);
    if !trigger.plain {
        matcher.follow(plan, trigger.block, &trigger.steps, 1);
    }
    updating::apply_queued(plan, matcher);
}

/// The row stays bound, and its words stay as they are until another is written.
#[inline(always)]
fn mark_as_left(table: &Table, id: TableId, number: RowNumber, matcher: &mut Matcher) {
    let Parts { scope, clock, .. } = matcher.parts();
    let ring = scope.ring_mut(id);
    ring.current_mut()[LEFT..=LEFT_TIME].copy_from_slice(&[clock.serial(), clock.now() as u64]);
    let is_needless = number == ring.tail() && table.forget.remembered_for.is_none() && !table.forget.lingers;
    ring.forget_before(ring.tail() + u64::from(is_needless));
}
