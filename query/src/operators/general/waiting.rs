//! Meeting deadlines: an order with no acknowledgement in the next 30 s.
//!
//! `order@0 ........ deadline@30 closes => judged, and a match at 30`
//!
//! No event announces that nothing happened, so a set of rows that meets an undecided condition waits in a queue. When its
//! instant closes, the block is judged again for those rows. Where every row waits equally long, its table is the queue.

use super::matcher::{Matcher, Parts};
use super::updating;
use crate::plan::layout::{LEFT, PRESENT, SERIAL, TIME};
use crate::plan::{Block, BlockId, GroupPlan, TableId};
use crate::state::{Cursor, Words};

/// Closes the present instant for one block. `room` is an empty list to work in.
#[inline(always)]
pub fn meet_deadlines(plan: &GroupPlan, id: BlockId, room: &mut Vec<u64>, matcher: &mut Matcher) {
    matcher.parts().deadlines[id].clear_alarm();
    if matcher.deadlines()[id].queue().next_time().is_some() {
        judge_queued(plan, id, room, matcher);
    }
    if let Some((table, lag)) = plan.lag_of(id) {
        let Parts { deadlines, clock, .. } = matcher.parts();
        deadlines[id].close(clock.now());
        judge_lagging(plan, id, table, lag, matcher);
    }
    updating::apply_queued(plan, matcher);
}

#[inline(never)]
fn judge_queued(plan: &GroupPlan, id: BlockId, rows: &mut Vec<u64>, matcher: &mut Matcher) {
    let (block, Parts { deadlines, clock, .. }) = (&plan.blocks[id], matcher.parts());
    let (count, now) = (deadlines[id].take_due(rows, clock), clock.now());
    let judge = |matcher: &mut Matcher, sign| {
        for set in 0..count {
            if bind_present(plan, block, &rows[set * block.rows.len()..], matcher) {
                matcher.follow(plan, id, &block.resume, sign);
            }
        }
    };
    if !block.monotone {
        judge(matcher, -1);
    }
    matcher.parts().deadlines[id].close(now);
    judge(matcher, 1);
    rows.clear();
}

/// Judges the rows that entered one lag ago.
#[inline(always)]
fn judge_lagging(plan: &GroupPlan, id: BlockId, table: TableId, lag: i64, matcher: &mut Matcher) {
    loop {
        let Parts { scope, clock, deadlines, .. } = matcher.parts();
        let ring = scope.ring_mut(table);
        let number = ring.cursor(Cursor::Judged);
        if number == ring.written() {
            return;
        }
        ring.bind(number);
        let due = (ring.read(TIME) as i64).saturating_add(lag);
        if due > clock.now() {
            return deadlines[id].set_alarm(due, clock);
        }
        ring.move_cursor(Cursor::Judged, number + 1);
        if due == clock.now() && (!plan.tables[table].layout.tracked || ring.read(LEFT) == PRESENT) {
            matcher.follow(plan, id, &plan.blocks[id].resume, 1);
        }
    }
}

/// The serials of the rows whose lag is not over, with their deadlines.
fn lagging(plan: &GroupPlan, block: BlockId, matcher: &Matcher) -> impl Iterator<Item = (i64, u64)> {
    plan.lag_of(block).into_iter().flat_map(|(table, lag)| {
        let (ring, clock) = (matcher.scope().ring(table), matcher.clock());
        let judged = clock.decided().min(clock.now().saturating_sub(i64::from(!clock.is_closed())));
        let row = move |number| ((ring.word(number, TIME) as i64).saturating_add(lag), ring.word(number, SERIAL));
        (ring.after(judged.saturating_sub(lag))..ring.head()).map(row)
    })
}

/// For rows that were restored.
pub fn set_lag_alarm(plan: &GroupPlan, block: BlockId, matcher: &mut Matcher) {
    let first = lagging(plan, block, matcher).next();
    let Parts { deadlines, clock, .. } = matcher.parts();
    first.into_iter().for_each(|(due, _)| deadlines[block].set_alarm(due, clock));
}

/// Binds the rows that entered at these serials, unless one has gone.
#[inline]
fn bind_present(plan: &GroupPlan, block: &Block, serials: &[u64], matcher: &mut Matcher) -> bool {
    block.rows.iter().zip(serials).all(|(&table, &serial)| {
        let ring = matcher.parts().scope.ring_mut(table);
        let Some(number) = ring.find(serial, ring.cursor(Cursor::Judged)) else { return false };
        if plan.tables[table].lag.is_none() {
            ring.move_cursor(Cursor::Judged, number + 1);
        }
        ring.bind(number);
        !plan.tables[table].layout.tracked || ring.read(LEFT) == PRESENT
    })
}

/// Reports the matches that wait for a deadline, and calls `found` after each set of rows.
pub fn follow_pending(plan: &GroupPlan, matcher: &mut Matcher, mut found: impl FnMut(&mut Matcher)) {
    for branch in plan.branches.iter().filter(|branch| !branch.deadlines.is_empty()) {
        let mut waiting = matcher.deadlines()[branch.block].queue().waiting();
        waiting.extend(lagging(plan, branch.block, matcher).map(|(_, serial)| Words::from(&[serial][..])));
        for rows in waiting {
            if bind_present(plan, &plan.blocks[branch.block], &rows, matcher) {
                matcher.follow(plan, branch.block, &branch.pending, 0);
                found(matcher);
            }
        }
    }
}
