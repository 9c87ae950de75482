//! The way of a member through its group, whatever the window is.

use super::groups::{Groups, UNREAD};
use super::queue::Queue;
use crate::expr::Scope;
use crate::operators::common::position;
use crate::plan::AggregatePlan;

/// Queues the rows that were written to the members' table, which need not keep them.
pub fn queue(own: &AggregatePlan, members: &mut Queue, groups: &mut Groups, scope: &mut Scope) {
    let has_keys = !own.keys.is_empty() || own.aggregate.key.is_some();
    members.compact();
    for number in scope.ring(own.members).head()..scope.ring(own.members).written() {
        scope.ring_mut(own.members).bind(number);
        let found = if has_keys { groups.of_key(&own.aggregate, &own.keys, scope) } else { None };
        let group = groups.get(found.unwrap_or(UNREAD));
        if let Some(shown) = own.shown.as_ref().filter(|_| group.holders == 0) {
            group.shown = scope.cell(shown);
        }
        group.holders += 1;
        members.push(position(scope.ring(own.members), number), found.unwrap_or(UNREAD));
        for function in &own.aggregate.functions {
            members.push_input(if let Some(input) = own.inputs.get(function.input) { scope.cell(input) } else { None });
        }
    }
    let ring = scope.ring_mut(own.members);
    ring.advance_all();
    ring.forget_before(ring.head());
}

/// Adds the next row to its group, which is this one.
#[inline(always)]
pub fn enter(own: &AggregatePlan, members: &mut Queue, groups: &mut Groups, number: usize) {
    let (entered, inputs) = members.enter();
    groups.add(&own.aggregate, number, inputs, 1);
    if !own.has_window() {
        members.forget_entered();
    } else if own.aggregate.key.is_some() {
        let group = groups.get(number);
        match group.members {
            1 => group.oldest = entered,
            _ => members.link(group.newest, entered),
        }
        group.newest = entered;
    }
}

/// Takes the oldest member out of its group, and gives that.
#[inline(always)]
pub fn leave(own: &AggregatePlan, members: &mut Queue, groups: &mut Groups) -> usize {
    let (number, next, inputs) = members.leave();
    groups.add(&own.aggregate, number, inputs, -1);
    let group = groups.get(number);
    (group.oldest, group.holders) = (next, group.holders - 1);
    number
}

/// Binds the match of a group, if it has one.
#[inline(always)]
pub fn holds(own: &AggregatePlan, groups: &Groups, number: usize, scope: &mut Scope) -> bool {
    if !groups.bind(&own.aggregate, number, scope) {
        return false;
    }
    for test in &own.tests {
        if !scope.holds(test) {
            return false;
        }
    }
    true
}
