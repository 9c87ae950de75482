//! A rule with a tumbling or hopping window is looked at only when one ends, so its changes are put by until then.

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
    /// Of a hopping window: when its oldest member leaves, and the matches that each step makes anew.
    leaves: Option<i64>,
    holding: Changes,
}

held!(Looks { changes, holding });

impl Looks {
    /// Makes sure that the present window ends.
    #[inline(never)]
    pub fn await_end(&mut self, tumbling: &Tumbling, rule: usize, clock: &mut Clock) {
        if self.end.is_none() {
            clock.set(&mut self.end, tumbling.multiples().after(clock.now()), Alarm::TumblingEnd(rule));
        }
    }

    pub fn await_departure(&mut self, time: i64, rule: usize, clock: &mut Clock) {
        clock.set(&mut self.leaves, time, Alarm::TumblingEnd(rule));
    }

    pub fn end(&mut self, now: i64) {
        [&mut self.end, &mut self.leaves].into_iter().for_each(|alarm| _ = alarm.take_if(|time| *time <= now));
    }

    /// The window that has just ended has members.
    pub fn fill(&mut self, now: i64) {
        self.filled = Some(now);
    }

    /// Keeps a change, and makes sure that the rule is looked at when it next can be.
    pub fn put_by(&mut self, change: Change, tumbling: &Tumbling, rule: usize, clock: &mut Clock) {
        change.merge_into(&mut self.changes);
        self.await_look(tumbling, rule, clock.is_closed() || clock.is_first(), clock);
    }

    /// `passed` says whether it is too late for a look at the present instant.
    fn await_look(&mut self, tumbling: &Tumbling, rule: usize, passed: bool, clock: &mut Clock) {
        if self.look.is_none() {
            let time = tumbling.multiples().after(clock.now() - i64::from(!passed));
            clock.set(&mut self.look, time, Alarm::TumblingLook(rule));
        }
    }

    pub fn match_mut(&mut self, id: &MatchId) -> Option<&mut Change> {
        self.changes.get_mut(id)
    }

    /// The changes to look at now. Past the horizon, only a window with members is looked at.
    pub fn look(&mut self, clock: &Clock) -> Option<Changes> {
        self.look = None;
        (!clock.is_past_horizon() || self.filled == Some(clock.now())).then(|| std::mem::take(&mut self.changes))
    }

    /// For a change that is looked at, to a match with events of a hopping window.
    pub fn hold(&mut self, change: &Change) {
        if change.sign > 0 {
            self.holding.insert(change.id.clone(), Change { by_action: false, ..change.clone() })
        } else {
            self.holding.remove(&change.id)
        };
    }

    /// For a match that cannot pass its gate again.
    pub fn let_go(&mut self, id: &MatchId) {
        self.holding.remove(id);
    }

    /// The matches that are due at this look, and at the next.
    pub fn renew(&mut self, tumbling: &Tumbling, rule: usize, clock: &mut Clock) -> impl Iterator<Item = &Change> {
        if !self.holding.is_empty() {
            self.await_look(tumbling, rule, true, clock);
        }
        self.holding.values()
    }

    pub fn save(&self, plan: &GroupPlan, values: Values<'_>) -> saved::Tumbling {
        let changes = self.changes.values().map(|change| change.save(plan, values)).collect();
        saved::Tumbling { end: self.end, look: self.look, filled: self.filled, changes }
    }

    pub fn save_hops(&self, plan: &GroupPlan, values: Values<'_>) -> saved::Hopping {
        saved::Hopping { leaves: self.leaves, holding: self.holding.values().map(|it| it.save(plan, values)).collect() }
    }

    pub fn restore_hops(
        &mut self,
        plan: &GroupPlan,
        rule: usize,
        saved: &saved::Hopping,
        clock: &mut Clock,
        heap: &mut Heap,
    ) -> Option<()> {
        saved.leaves.into_iter().for_each(|time| self.await_departure(time, rule, clock));
        saved.holding.iter().try_for_each(|found| Change::restore(plan, rule, found, heap).map(|it| self.hold(&it)))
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
