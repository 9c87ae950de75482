//! The one instant at which a session can be matched.
//!
//! ```text
//! groupby( Click( $u : user ) over window:session( 30s ); $user : $u; $n : count() )
//!
//! ann@0   ann@20     her session is open, and ends at 50 s unless she clicks before then
//! 50 s opens         it becomes a group of the running aggregate. A click at 50 s opens the next
//! 50 s closes        its match is looked at and fires. Then it is gone, as an event that expires is
//! ```
//!
//! A query keeps each session that ends in its range, and is answered over them all.

use smallvec::SmallVec;

use super::clock::Alarm;
use super::matcher::{Matcher, Parts};
use super::sessions::Session;
use super::updating::follow_readers;
use crate::cell::{Cell, Heap};
use crate::plan::{GroupPlan, RunningId};

/// The key of its group.
fn group_key(session: &Session, heap: &mut Heap) -> Cell {
    let items: SmallVec<[Cell; 4]> =
        heap.items(session.key).iter().copied().chain([Some(session.end as u64)]).collect();
    Some(heap.add_items(&items))
}

fn is_asked(plan: &GroupPlan, session: &Session) -> bool {
    plan.query.is_none_or(|query| (query.range.0..=query.range.1).contains(&session.end))
}

/// Makes groups of the sessions that end now.
pub fn end(plan: &GroupPlan, id: RunningId, matcher: &mut Matcher) {
    let mut over = None;
    loop {
        let Parts { scope, clock, running, .. } = matcher.parts();
        let Some(session) = running.sessions(id).next_ended(clock.now()) else {
            return running.sessions(id).await_end(id, clock);
        };
        scope.visit(1);
        if is_asked(plan, &session) {
            let key = group_key(&session, scope.heap_mut());
            running.put_group(id, key, session.group);
            if plan.query.is_none() {
                clock.set(&mut over, clock.now(), Alarm::SessionOver(id));
                follow_readers(plan, (id, 0, key), 1, matcher);
            }
        }
    }
}

/// Takes them away again.
pub fn clear(plan: &GroupPlan, id: RunningId, matcher: &mut Matcher) {
    let keys = matcher.parts().running.groups(id, 0).map(|groups| groups.keys()).unwrap_or_default();
    for key in keys {
        if matcher.minds_breaks(plan, plan.running[id].block) {
            follow_readers(plan, (id, 0, key), -1, matcher);
        }
        matcher.parts().running.take_group(id, key);
    }
}

/// Reports the matches that each open session would make if it ended now, and calls `found` with its end.
pub fn follow_pending(plan: &GroupPlan, matcher: &mut Matcher, mut found: impl FnMut(&mut Matcher, i64)) {
    for id in (0..plan.running.len()).filter(|&id| plan.running[id].session_gap.is_some()) {
        // Those that end at this instant wait for it to close.
        let Parts { running, clock, .. } = matcher.parts();
        let (ended, now) = (running.groups(id, 0).filter(|_| plan.query.is_none() && !clock.is_closed()), clock.now());
        for key in ended.map(|groups| groups.keys()).unwrap_or_default() {
            follow_readers(plan, (id, 0, key), -1, matcher);
            found(matcher, now);
        }
        for session in matcher.parts().running.sessions(id).take_all() {
            let (Parts { scope, running, .. }, is_asked) = (matcher.parts(), is_asked(plan, &session));
            let key = group_key(&session, scope.heap_mut());
            running.put_group(id, key, session.group);
            if is_asked {
                // With this sign, a search leaves nothing waiting.
                follow_readers(plan, (id, 0, key), -1, matcher);
                found(matcher, session.end);
            }
            let running = matcher.parts().running;
            if let Some(group) = running.take_group(id, key) {
                running.sessions(id).put(Session { group, ..session });
            }
        }
    }
}
