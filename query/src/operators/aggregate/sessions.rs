//! Totals over the sessions of each key, which are looked at once, as they end.
//!
//! ```text
//! groupby( Click( $u : user ) over window:session( 30s ); $user : $u; $n : count() )
//!
//! ann@0   ann@20     each is added to her group and forgotten. Only the first sets an alarm, for 30 s
//! 30 s               her session now lasts until 50 s, so the alarm is put off
//! 50 s               it fires with 2, and the group is emptied
//! ```
//!
//! No row makes a match as it enters. So rows wait until their instant closes, and are added after its sessions have ended.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

use super::groups::Groups;
use super::members;
use super::queue::Queue;
use crate::operators::common::{Frame, Until, Work, shown};
use crate::operators::contract::{Pending, Pick, Slice};
use crate::operators::firing::Occasion;
use crate::plan::{AggregatePlan, GroupPlan};
use crate::state::{Held, Inspector, Needed, Words};

#[derive(Debug)]
pub struct Sessions {
    own: AggregatePlan,
    gap: i64,
    members: Queue,
    groups: Groups,
    /// The group of each open session, at its end or earlier.
    alarms: BinaryHeap<Reverse<(i64, usize)>>,
    /// How many sessions have begun.
    begun: u64,
    /// An empty list, whose room is used again.
    ended: Vec<usize>,
}

impl Sessions {
    pub fn new(own: &AggregatePlan, gap: i64) -> Sessions {
        let (members, groups) = (Queue::new(own.aggregate.functions.len()), Groups::new(&own.aggregate));
        Sessions { own: own.clone(), gap, members, groups, alarms: BinaryHeap::new(), begun: 0, ended: Vec::new() }
    }

    #[inline(always)]
    fn first_alarm(&self) -> i64 {
        self.alarms.peek().map_or(i64::MAX, |first| first.0.0)
    }

    /// Adds the next row, which is of this time. An open session holds its group as one row does.
    #[inline(always)]
    fn extend(&mut self, time: i64) {
        let (number, end) = (self.members.next_group(), time.saturating_add(self.gap));
        members::enter(&self.own, &mut self.members, &mut self.groups, number);
        let group = self.groups.get(number);
        group.newest = end as u64;
        if group.members > 1 {
            group.holders -= 1;
        } else {
            self.begun += 1;
            group.oldest = self.begun;
            self.alarms.push(Reverse((end, number)));
        }
    }

    fn close(&mut self, plan: &GroupPlan, now: i64, frame: &mut Frame) {
        while let Some(mut first) = self.alarms.peek_mut().filter(|first| first.0.0 == now) {
            frame.scope.visit(1);
            match self.groups.get(first.0.1).newest as i64 {
                end if end > now => first.0.0 = end,
                _ => self.ended.push(PeekMut::pop(first).0.1),
            }
        }
        self.ended.sort_unstable_by_key(|&number| self.groups.get(number).oldest);
        for number in self.ended.drain(..) {
            if members::holds(&self.own, &self.groups, number, &mut frame.scope) {
                frame.fire(plan, &plan.branches[0], now, Occasion::Closing(0));
            }
            self.groups.clear(&self.own.aggregate, number);
            self.groups.get(number).holders -= 1;
            self.groups.release(number);
        }
    }
}

impl Work for Sessions {
    fn take(&mut self, plan: &GroupPlan, slice: Slice<'_>, picks: &mut [Pick], frame: &mut Frame) {
        for pick in picks {
            frame.write(plan, slice, pick, Needed::ALL);
            members::queue(&self.own, &mut self.members, &mut self.groups, &mut frame.scope);
        }
    }

    fn run(&mut self, plan: &GroupPlan, until: Until, frame: &mut Frame) -> bool {
        loop {
            let (row, alarm) = (self.members.next_position().0, self.first_alarm());
            if row.min(alarm) > until.closed {
                return true;
            } else if row < alarm {
                self.extend(row);
            } else {
                self.close(plan, alarm, frame);
                if frame.must_break() {
                    return false;
                }
            }
        }
    }

    fn next_deadline(&self, _: &Frame) -> i64 {
        self.members.next_position().0.min(self.first_alarm())
    }

    fn pending(&mut self, plan: &GroupPlan, mut list: Option<&mut Vec<Pending>>, frame: &mut Frame) -> u64 {
        let mut count = 0;
        for &Reverse((_, number)) in &self.alarms {
            if members::holds(&self.own, &self.groups, number, &mut frame.scope) {
                count += 1;
                let group = self.groups.get(number);
                list.iter_mut().for_each(|list| {
                    let firing = shown::firing(plan, &plan.branches[0], group.newest as i64, &mut frame.scope);
                    list.push(Pending { order: (plan.rules[0].rank, 0, Words::from(&[group.oldest][..])), firing });
                });
            }
        }
        count
    }
}

impl Held for Sessions {
    fn show(&self, to: &mut impl Inspector) {
        self.members.show(to);
        self.groups.show(to);
        to.spare(self.alarms.capacity() * size_of::<(i64, usize)>());
    }
}
