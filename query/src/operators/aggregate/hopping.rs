//! Totals over a batch or a hopping window, which are looked at only as a step closes.
//!
//! ```text
//! groupby( Login( $u : user ) over window:hop( 2m, 1m ); $user : $u; $n : count(); $n >= 2 )
//!
//! ann@10   ann@70     each waits in the queue for the next step
//! 60 s                the first is added. Her group does not hold, and is not looked at again until it changes
//! 120 s               the second is added. It fires, and would at each step for as long as it holds
//! 180 s               the first is taken out
//! ```
//!
//! A row is added once and taken out once, however many windows it is in. A step with nothing to do is not visited.

use super::groups::{Groups, UNREAD};
use super::members;
use super::queue::Queue;
use crate::operators::common::{Frame, Until, Work};
use crate::operators::contract::{Pick, Slice};
use crate::operators::firing::Occasion;
use crate::plan::{AggregatePlan, GroupPlan, Tumbling};
use crate::state::{Needed, held};

#[derive(Debug)]
pub struct Hopping {
    own: AggregatePlan,
    window: Tumbling,
    members: Queue,
    groups: Groups,
    /// The groups that have changed since the last look, or that fire again at the next.
    unlooked: Vec<usize>,
    /// The step at which they are looked at, even if no row comes or goes.
    look: i64,
    /// Whether the window had no members at the last look. Empty windows in a row are one match.
    was_empty: bool,
}

held!(Hopping { members, groups, unlooked });

impl Hopping {
    pub fn new(own: &AggregatePlan, window: &Tumbling, origin: i64) -> Hopping {
        let mut hopping = Hopping {
            own: own.clone(),
            window: window.clone(),
            members: Queue::new(own.aggregate.functions.len()),
            groups: Groups::new(&own.aggregate),
            unlooked: Vec::new(),
            look: i64::MAX,
            was_empty: false,
        };
        if own.aggregate.key.is_none() {
            hopping.put_off(UNREAD);
            hopping.look = window.multiples().after(origin);
        }
        hopping
    }

    fn next_step(&self) -> i64 {
        let hops = self.window.hops();
        let enters = self.members.waiting().first().map(|row| hops.steps.after(row.time));
        let leaves = self.members.oldest().map(|row| hops.leaves_at(row.time));
        enters.into_iter().chain(leaves).fold(self.look, i64::min)
    }

    #[inline(always)]
    fn put_off(&mut self, number: usize) {
        if !std::mem::replace(&mut self.groups.get(number).is_unlooked, true) {
            self.unlooked.push(number);
        }
    }

    /// Makes members of the rows that the window holds which ends at this step. Gives how many came or went.
    fn move_to(&mut self, end: i64) -> usize {
        let (start, mut moved) = (self.window.hops().start(end), 0);
        loop {
            let number = if self.members.oldest().is_some_and(|row| row.time < start) {
                members::leave(&self.own, &mut self.members, &mut self.groups)
            } else if self.members.next_position().0 < end {
                let number = self.members.next_group();
                members::enter(&self.own, &mut self.members, &mut self.groups, number);
                number
            } else {
                return moved;
            };
            self.put_off(number);
            moved += 1;
        }
    }

    fn look_at(&mut self, plan: &GroupPlan, end: i64, frame: &mut Frame) {
        let Hopping { own, groups, unlooked, .. } = self;
        let is_empty = self.members.members() == 0;
        let is_same = std::mem::replace(&mut self.was_empty, is_empty) && is_empty;
        frame.scope.visit(unlooked.len());
        // Few groups hold as a rule, and only those need be put in order.
        unlooked.retain(|&number| {
            let holds = members::holds(own, groups, number, &mut frame.scope);
            groups.get(number).has_passed &= holds;
            keep(groups, number, holds && !is_same)
        });
        unlooked.sort_unstable_by_key(|&number| groups.get(number).oldest);
        unlooked.retain(|&number| {
            if !groups.get(number).has_passed && groups.bind(&own.aggregate, number, &mut frame.scope) {
                let has_fired = frame.fire(plan, &plan.branches[0], end, Occasion::Closing(0));
                groups.get(number).has_passed = has_fired && own.is_once;
            }
            let fires_again = !is_empty && !groups.get(number).has_passed;
            keep(groups, number, fires_again)
        });
        if !unlooked.is_empty() {
            self.look = self.window.multiples().after(end);
        }
    }
}

/// Says whether a group stays to be looked at, and lets go of it if not.
fn keep(groups: &mut Groups, number: usize, stays: bool) -> bool {
    groups.get(number).is_unlooked = stays;
    groups.release(number);
    stays
}

impl Work for Hopping {
    fn take(&mut self, plan: &GroupPlan, slice: Slice<'_>, picks: &mut [Pick], frame: &mut Frame) {
        for pick in picks {
            frame.write(plan, slice, pick, Needed::ALL);
            members::queue(&self.own, &mut self.members, &mut self.groups, &mut frame.scope);
        }
    }

    fn run(&mut self, plan: &GroupPlan, until: Until, frame: &mut Frame) -> bool {
        while let Some(end) = Some(self.next_step()).filter(|&end| end <= until.closed) {
            self.look = i64::MAX;
            frame.scope.visit(self.move_to(end));
            if end <= frame.horizon() || self.members.members() > 0 {
                self.look_at(plan, end, frame);
            }
            if frame.must_break() {
                return false;
            }
        }
        true
    }

    fn next_deadline(&self, _: &Frame) -> i64 {
        self.next_step()
    }
}
