//! Bringing running aggregates up to date. The matches that read a key are reported just before its total changes and
//! just after, as they are for a row.

use super::matcher::{Matcher, Parts};
use super::running::{Update, may_be_read};
use crate::cell::Cell;
use crate::plan::{BlockId, GroupPlan, Outlet, RunningId, Table, TableId, Trigger};

/// For the bound row of a table, which is a member all by itself.
#[inline(always)]
pub fn count_row(plan: &GroupPlan, table: &Table, trigger: &Trigger, id: TableId, sign: i64, matcher: &mut Matcher) {
    let Parts { scope, running, .. } = matcher.parts();
    if running.is_held() {
        return matcher.follow(plan, trigger.block, &[], sign);
    }
    if let Some(input) = &table.direct
        && running.add_unnoticed(input, scope.ring(id).current(), scope.rings(), sign)
    {
        return;
    }
    count_match(plan, trigger.block, sign, matcher);
}

#[inline(never)]
fn count_match(plan: &GroupPlan, block: BlockId, sign: i64, matcher: &mut Matcher) {
    let (Outlet::Running(id, contribution), Parts { scope, running, .. }) =
        (&plan.blocks[block].outlet, matcher.parts())
    else {
        return;
    };
    if let Some(update) = running.update(*id, sign, contribution, scope) {
        apply_and_follow(plan, update, matcher);
    }
    apply_queued(plan, matcher);
}

/// Applies what the last search has found, and follows what that changes.
#[inline(always)]
pub fn apply_queued(plan: &GroupPlan, matcher: &mut Matcher) {
    if matcher.running().has_queued() && !matcher.running().is_held() {
        apply_each(plan, matcher);
    }
}

#[inline(never)]
fn apply_each(plan: &GroupPlan, matcher: &mut Matcher) {
    while let Some(update) = matcher.parts().running.next_queued() {
        apply_and_follow(plan, update, matcher);
    }
}

/// The same before anything has read the totals.
pub fn apply_unread(plan: &GroupPlan, matcher: &mut Matcher) {
    while let Some(update) = matcher.parts().running.next_queued() {
        apply(plan, &update, matcher);
    }
}

/// Makes many changes as one, so that each group is read once before them all and once after, and not for each member.
pub fn together(plan: &GroupPlan, matcher: &mut Matcher, change: impl FnOnce(&mut Matcher)) {
    matcher.parts().running.hold(true);
    change(matcher);
    matcher.parts().running.hold(false);
    while matcher.running().has_queued() {
        let mut updates = Vec::from_iter(std::iter::from_fn(|| matcher.parts().running.next_queued()));
        updates.sort_by_key(|update| update.place());
        for updates in updates.chunk_by(|one, other| one.place() == other.place()) {
            follow_readers(plan, updates[0].place(), -1, matcher);
            updates.iter().for_each(|update| apply(plan, update, matcher));
            follow_readers(plan, updates[0].place(), 1, matcher);
        }
    }
}

#[inline(always)]
fn apply(plan: &GroupPlan, update: &Update, matcher: &mut Matcher) {
    let Parts { scope, running, clock, .. } = matcher.parts();
    running.apply(plan, update, scope, clock);
}

#[inline(always)]
fn apply_and_follow(plan: &GroupPlan, update: Box<Update>, matcher: &mut Matcher) {
    let (id, key, _) = update.place();
    if may_be_read(plan.running[id].readers, key, matcher.scope().rings()) {
        apply_noticed(plan, &update, matcher)
    } else {
        apply(plan, &update, matcher)
    }
    matcher.parts().running.recycle(update);
}

#[inline(never)]
fn apply_noticed(plan: &GroupPlan, update: &Update, matcher: &mut Matcher) {
    let own = &plan.running[update.place().0];
    // A `not` or an `exists` only minds its first member and its last.
    if own.aggregate.is_none() && matcher.running().keeps_verdict(update) {
        return apply(plan, update, matcher);
    }
    if !own.irreversible || matcher.minds_breaks(plan, own.block) {
        follow_readers(plan, update.place(), -1, matcher);
    }
    apply(plan, update, matcher);
    follow_readers(plan, update.place(), 1, matcher);
}

/// Reports the matches that read one group, of one key of a running aggregate.
#[inline]
pub fn follow_readers(plan: &GroupPlan, (id, key, group): (RunningId, u64, Cell), sign: i64, matcher: &mut Matcher) {
    let (own, scope) = (&plan.running[id], matcher.parts().scope);
    let Some(steps) = &own.steps else { return };
    match &own.key_locals[..] {
        [only] => scope.set_local(*only, Some(key)),
        locals => scope.unpack(key, locals),
    }
    own.group_local.into_iter().for_each(|local| scope.set_local(local, group));
    matcher.follow(plan, own.block, steps, sign);
}
