//! What is behind the change that is being followed, and so whether the matches that it makes fire.

use super::clock::Clock;
use crate::expr::Scope;
use crate::plan::layout::TIME;
use crate::plan::{Branch, GroupPlan};

#[derive(Debug, Default, Clone, Copy)]
pub struct Cause {
    pub author: Author,
    /// Whether a fact arrives, changes or goes, or an event is modified.
    pub revises: bool,
    /// The events up to this serial are past, even those of this instant.
    pub past_until: u64,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// Or the clock.
    #[default]
    Log,
    /// What a match had inserted logically goes, since that match has ended.
    Withdrawal,
    Action {
        rule: usize,
        deletes: bool,
    },
}

impl Cause {
    /// Whether the match of this branch that is bound is to hold without firing.
    #[inline]
    pub fn silences(self, plan: &GroupPlan, branch: &Branch, clock: &Clock, scope: &mut Scope) -> bool {
        if self.revises && is_past(plan, branch, self.past_until, clock, scope) {
            return true;
        }
        let Author::Action { rule: actor, deletes } = self.author else { return false };
        let (rule, acting) = (&plan.rules[branch.place.rule], plan.rules[actor].turn.agenda_group);
        (rule.no_loop && rule.tumbling.is_none() && actor == branch.place.rule)
            || (rule.turn.locks && !deletes && plan.agenda.is_active(rule.turn.agenda_group, acting))
    }
}

/// Whether all the events of the match that is bound are past, so that a change to a fact does not make it fire.
fn is_past(plan: &GroupPlan, branch: &Branch, until: u64, clock: &Clock, scope: &mut Scope) -> bool {
    let now = clock.now();
    let is_older = |&row: &usize| {
        let (ring, layout) = (scope.ring(row), &plan.tables[row].layout);
        (ring.read(layout.first_time()) as i64) < now || ring.read(layout.identity()) <= until
    };
    let is_new = |&row: &usize| scope.ring(row).read(TIME) as i64 == now;
    !branch.ageing.is_empty()
        && branch.ageing.iter().all(is_older)
        && !branch.naming.iter().any(is_new)
        // A strict deadline is decided before it closes, and until then its events are not past.
        && (clock.is_closed() || branch.deadlines.iter().all(|deadline| scope.due(deadline).time < now))
}
