//! The flow of time over the groups: members enter and leave in order, and each change is looked at.

use super::groups::{Groups, UNREAD};
use super::members;
use super::queue::Queue;
use crate::expr::Scope;
use crate::operators::common::{Frame, Until};
use crate::operators::firing::Occasion;
use crate::plan::{AggregatePlan, GroupPlan};
use crate::state::held;

#[derive(Debug)]
pub struct Totals {
    members: Queue,
    latest: Queue,
    groups: Groups,
    now: i64,
    /// When the oldest member leaves its time window.
    leaves_at: i64,
    /// Without `groupby`, the one group that a match reads, if there is a match.
    watched: Option<usize>,
    unlooked: Vec<usize>,
}

held!(Totals { members, latest, groups, unlooked });

/// A group that an event changes, and whether that can end an `@once` episode of it.
type Changed = (usize, bool);

impl Totals {
    pub fn new(own: &AggregatePlan, origin: i64) -> Totals {
        let mut totals = Totals {
            members: Queue::new(own.aggregate.functions.len()),
            latest: Queue::new(0),
            groups: Groups::new(&own.aggregate),
            now: origin,
            leaves_at: i64::MAX,
            watched: None,
            unlooked: Vec::new(),
        };
        if own.latest.is_none() && own.aggregate.key.is_none() {
            // Its match needs no event, so it is first looked at when the origin closes.
            totals.watched = Some(UNREAD);
            totals.put_off(UNREAD);
        }
        totals
    }

    /// The queues of the members and of the latest events, and the groups.
    pub fn parts(&mut self) -> (&mut Queue, &mut Queue, &mut Groups) {
        (&mut self.members, &mut self.latest, &mut self.groups)
    }

    pub fn next_deadline(&self) -> i64 {
        let next = self.members.next_position().min(self.latest.next_position()).0;
        if self.unlooked.is_empty() { next.min(self.leaves_at) } else { self.now }
    }

    /// False if it has to stop on the way.
    #[inline(never)]
    pub fn run(&mut self, plan: &GroupPlan, own: &AggregatePlan, until: Until, frame: &mut Frame) -> bool {
        loop {
            let (member, latest) = (self.members.next_position(), self.latest.next_position());
            let next = if member <= latest { member } else { latest };
            let is_over = next >= until.position;
            if !self.open(plan, own, if is_over { until.position.0 } else { next.0 }, frame) {
                return false;
            }
            if is_over {
                if until.closed >= self.now {
                    self.close(plan, own, frame);
                }
                return true;
            }
            self.enter(plan, own, (member.1 == next.1, latest.1 == next.1), next.1, frame);
            if frame.must_break() {
                return false;
            }
        }
    }

    #[inline(always)]
    fn is_read(&self, own: &AggregatePlan, group: usize) -> bool {
        self.watched == Some(group) || own.aggregate.key.is_some()
    }

    #[inline(always)]
    fn holds(&self, own: &AggregatePlan, group: usize, scope: &mut Scope) -> bool {
        members::holds(own, &self.groups, group, scope)
    }

    #[inline(always)]
    fn put_off(&mut self, number: usize) {
        let group = self.groups.get(number);
        group.is_unfired = true;
        if !std::mem::replace(&mut group.is_unlooked, true) {
            self.unlooked.push(number);
        }
    }

    /// Goes on to a later instant, whose members leave. False if it has to stop on the way.
    #[inline(always)]
    fn open(&mut self, plan: &GroupPlan, own: &AggregatePlan, instant: i64, frame: &mut Frame) -> bool {
        loop {
            let next = self.leaves_at.min(instant);
            if !self.unlooked.is_empty() && next > self.now {
                self.close(plan, own, frame);
                if frame.must_break() {
                    return false;
                }
            }
            self.now = self.now.max(next);
            if self.leaves_at > instant {
                return true;
            }
            let group = self.remove_oldest(own);
            if self.is_read(own, group) { self.put_off(group) } else { self.groups.release(group) }
        }
    }

    #[inline(never)]
    fn close(&mut self, plan: &GroupPlan, own: &AggregatePlan, frame: &mut Frame) {
        if self.unlooked.len() > 1 {
            self.unlooked.sort_unstable_by_key(|&group| self.groups.get(group).oldest);
        }
        for place in 0..self.unlooked.len() {
            let number = self.unlooked[place];
            let group = self.groups.get(number);
            let (is_unfired, has_passed) = (std::mem::take(&mut group.is_unfired), group.has_passed);
            group.is_unlooked = false;
            if (is_unfired || has_passed) && self.is_read(own, number) {
                match self.holds(own, number, &mut frame.scope) {
                    true if is_unfired => self.fire(plan, own, number, Occasion::Closing(0), frame),
                    true => {}
                    false => self.groups.get(number).has_passed = false,
                }
            }
            self.groups.release(number);
        }
        self.unlooked.clear();
    }

    /// For a group whose match is bound.
    #[inline(never)]
    fn fire(&mut self, plan: &GroupPlan, own: &AggregatePlan, number: usize, occasion: Occasion, frame: &mut Frame) {
        let group = self.groups.get(number);
        if !group.has_passed {
            group.has_passed = frame.fire(plan, &plan.branches[0], self.now, occasion) && own.is_once;
        }
    }

    /// Gives the group that it was in.
    #[inline(always)]
    fn remove_oldest(&mut self, own: &AggregatePlan) -> usize {
        let number = members::leave(own, &mut self.members, &mut self.groups);
        self.leaves_at = self.members.oldest().map_or(i64::MAX, |row| own.leaves_at(row.time));
        number
    }

    #[inline(always)]
    fn add_next(&mut self, own: &AggregatePlan, number: usize) {
        if self.members.members() == 0 {
            self.leaves_at = own.leaves_at(self.now);
        }
        members::enter(own, &mut self.members, &mut self.groups, number);
    }

    /// For a group that an event is about to change. Only the end of a match that holds can end an episode.
    #[inline(always)]
    fn changed(&mut self, own: &AggregatePlan, number: usize, scope: &mut Scope) -> Changed {
        (number, own.is_once && self.is_held(own, number, scope))
    }

    #[inline(never)]
    fn is_held(&mut self, own: &AggregatePlan, number: usize, scope: &mut Scope) -> bool {
        let group = self.groups.get(number);
        group.has_passed && (!group.is_unlooked || self.holds(own, number, scope))
    }

    /// Looks at a group that the event with this sequence number has changed.
    #[inline(always)]
    fn look(
        &mut self,
        plan: &GroupPlan,
        own: &AggregatePlan,
        (number, was_held): Changed,
        seq: u64,
        frame: &mut Frame,
    ) {
        if !self.is_read(own, number) {
            return;
        }
        self.groups.get(number).is_unfired = false;
        if self.holds(own, number, &mut frame.scope) {
            self.fire(plan, own, number, Occasion::Row(seq), frame);
        } else if was_held {
            self.groups.get(number).has_passed = false;
        }
    }

    /// Enters an event as a member, as the latest, or as both.
    #[inline(always)]
    fn enter(
        &mut self,
        plan: &GroupPlan,
        own: &AggregatePlan,
        (is_member, is_latest): (bool, bool),
        seq: u64,
        frame: &mut Frame,
    ) {
        let (mut changed, mut pushed_out) = ((UNREAD, false), None);
        if is_member {
            changed = self.changed(own, self.members.next_group(), &mut frame.scope);
            if self.members.members() as u64 >= own.most_members {
                pushed_out = self.push_out(own, &mut frame.scope);
            }
            self.add_next(own, changed.0);
        }
        if let Some(latest) = own.latest.as_ref().filter(|_| is_latest) {
            let ring = frame.scope.ring_mut(latest.table);
            ring.bind_head();
            ring.advance();
            changed = (self.latest.next_group(), false);
            self.latest.enter();
            if let Some(earlier) = self.watched.replace(changed.0) {
                self.groups.get(earlier).holders -= 1;
                self.groups.release(earlier);
            }
        }
        match pushed_out {
            None => self.look(plan, own, changed, seq, frame),
            Some(pushed_out) => self.look_at_both(plan, own, [changed, pushed_out], seq, frame),
        }
    }

    /// Makes room in a length window. The group that loses a member is held until it has been looked at.
    #[inline(never)]
    fn push_out(&mut self, own: &AggregatePlan, scope: &mut Scope) -> Option<Changed> {
        let changed = self.changed(own, self.members.oldest()?.group as usize, scope);
        self.groups.get(changed.0).holders += 1;
        self.remove_oldest(own);
        Some(changed)
    }

    /// The second group has lost a member to the event that changed the first. They may be the same.
    #[inline(never)]
    fn look_at_both(
        &mut self,
        plan: &GroupPlan,
        own: &AggregatePlan,
        mut both: [Changed; 2],
        seq: u64,
        frame: &mut Frame,
    ) {
        let (pushed_out, count) = (both[1].0, if both[0].0 == both[1].0 { 1 } else { 2 });
        both.sort_by_key(|&(group, _)| self.groups.get(group).oldest);
        both[..count].iter().for_each(|&changed| self.look(plan, own, changed, seq, frame));
        self.groups.get(pushed_out).holders -= 1;
        self.groups.release(pushed_out);
    }
}
