//! A rule with a tumbling window is looked at only when one ends, so its changes are put by until then.

use super::change::{Change, Changes, MatchId};
use super::clock::{Alarm, Clock};
use crate::cell::Heap;
use crate::checkpoint::{Values, saved};
use crate::plan::{GroupPlan, Tumbling};
use crate::state::held;

/// Of one rule.
#[derive(Debug, Default)]
pub struct Looks {
    changes: Changes,
    /// When the alarms are set for.
    end: Option<i64>,
    look: Option<i64>,
    /// The last end at which the window had members.
    filled: Option<i64>,
}

held!(Looks { changes });

impl Looks {
    /// Makes sure that the present window ends.
    #[inline(never)]
    pub fn await_end(&mut self, tumbling: &Tumbling, rule: usize, clock: &mut Clock) {
        if self.end.is_none() {
            clock.set(&mut self.end, tumbling.multiples().after(clock.now()), Alarm::TumblingEnd(rule));
        }
    }

    pub fn end(&mut self) {
        self.end = None;
    }

    /// The window that has just ended has members.
    pub fn fill(&mut self, now: i64) {
        self.filled = Some(now);
    }

    /// Keeps a change, and makes sure that the rule is looked at when it next can be.
    pub fn put_by(&mut self, change: Change, tumbling: &Tumbling, rule: usize, clock: &mut Clock) {
        change.merge_into(&mut self.changes);
        if self.look.is_none() {
            let passed = clock.is_closed() || clock.is_first();
            let time = tumbling.multiples().after(clock.now() - i64::from(!passed));
            clock.set(&mut self.look, time, Alarm::TumblingLook(rule));
        }
    }

    pub fn match_mut(&mut self, id: &MatchId) -> Option<&mut Change> {
        self.changes.get_mut(id)
    }

    /// The changes to look at now. Past the horizon, only a window with members is looked at.
    pub fn look(&mut self, clock: &Clock) -> Changes {
        self.look = None;
        let counts = !clock.is_past_horizon() || self.filled == Some(clock.now());
        if counts { std::mem::take(&mut self.changes) } else { Changes::new() }
    }

    pub fn save(&self, plan: &GroupPlan, values: Values<'_>) -> saved::Tumbling {
        let changes = self.changes.values().map(|change| change.save(plan, values)).collect();
        saved::Tumbling { end: self.end, look: self.look, filled: self.filled, changes }
    }

    pub fn restore(
        plan: &GroupPlan,
        rule: usize,
        saved: &saved::Tumbling,
        clock: &mut Clock,
        heap: &mut Heap,
    ) -> Option<Looks> {
        let mut looks = Looks { filled: saved.filled, ..Looks::default() };
        for change in &saved.changes {
            Change::restore(plan, rule, change, heap)?.merge_into(&mut looks.changes);
        }
        saved.end.into_iter().for_each(|time| clock.set(&mut looks.end, time, Alarm::TumblingEnd(rule)));
        saved.look.into_iter().for_each(|time| clock.set(&mut looks.look, time, Alarm::TumblingLook(rule)));
        Some(looks)
    }
}
