//! Judging a `not`, an `exists` or an aggregate for the rows that are bound.

use super::aggregate::{Group, Member};
use super::engine::Engine;
use super::search::Goal;
use super::tally::Groups;
use super::view::View;
use crate::cell::Cell;
use crate::plan::{Aggregate, Condition, Contribution, Members, Plan, Step, Verdict};

impl Engine {
    #[inline(never)]
    pub fn judge(&mut self, plan: &Plan, condition: &Condition, rest: &[Step], goal: Goal<'_>) -> bool {
        if condition.warm_up.is_some_and(|warm_up| !self.warm[warm_up]) {
            return false;
        }
        let mut view = self.pass.view;
        if let Some(wait) = &condition.wait {
            let due = self.scope.due(&wait.deadline);
            let decided = self.is_decided(wait, due);
            if !decided && (self.pass.sign != 0 || wait.bit == 0) {
                self.wait_until(plan, due.time);
                return false;
            }
            view = View::of(wait, condition.verdict, due, &self.scope);
            if !decided {
                return self.pass_undecided(plan, condition, view, rest, goal);
            }
        }
        match condition.verdict {
            Verdict::Absent => !self.has_members(plan, condition, view) && self.search(plan, rest, goal),
            Verdict::Present => self.has_members(plan, condition, view) && self.search(plan, rest, goal),
            Verdict::Aggregate(aggregate) => {
                self.aggregate(plan, &plan.aggregates[aggregate], condition, view, rest, goal)
            }
        }
    }

    /// A match is pending unless it is blocked already. An aggregate shows its values so far.
    #[cold]
    fn pass_undecided(
        &mut self,
        plan: &Plan,
        condition: &Condition,
        view: View,
        rest: &[Step],
        goal: Goal<'_>,
    ) -> bool {
        let Some(wait) = &condition.wait else { return false };
        if let Verdict::Aggregate(aggregate) = condition.verdict {
            let aggregate = &plan.aggregates[aggregate];
            aggregate.key.into_iter().for_each(|key| self.scope.locals[key] = None);
            match self.searched_groups(plan, aggregate, condition, view) {
                Groups::One(mut group) => drop(group.bind(aggregate, &mut self.scope)),
                Groups::ByKey(_) => {
                    aggregate.functions.iter().for_each(|function| self.scope.locals[function.result] = None)
                }
            }
        } else if wait.final_members && self.has_members(plan, condition, view) {
            return false;
        }
        self.pass.undecided |= wait.bit;
        let stop = self.search(plan, rest, goal);
        self.pass.undecided &= !wait.bit;
        stop
    }

    #[inline]
    fn has_members(&mut self, plan: &Plan, condition: &Condition, view: View) -> bool {
        match &condition.members {
            Members::Tallied(tally, keys) => {
                self.scope.tie(keys).is_some_and(|key| self.tallies[*tally].counts.contains_key(&key))
            }
            Members::Searched(ways) => {
                let outer = std::mem::replace(&mut self.pass.view, view);
                let found = ways.iter().any(|(steps, _)| self.search(plan, steps, Goal::Witness));
                self.pass.view = outer;
                found
            }
        }
    }

    fn searched_groups(&mut self, plan: &Plan, aggregate: &Aggregate, condition: &Condition, view: View) -> Groups {
        self.gathering.push(Groups::new(aggregate));
        let outer = std::mem::replace(&mut self.pass.view, view);
        if let Members::Searched(ways) = &condition.members {
            for (steps, contribution) in ways {
                self.search(plan, steps, Goal::Member(aggregate, contribution));
            }
        }
        self.pass.view = outer;
        self.gathering.pop().unwrap_or_else(|| Groups::new(aggregate))
    }

    pub fn gather(&mut self, aggregate: &Aggregate, contribution: &Contribution) {
        let group = contribution.group.as_ref().and_then(|key| self.scope.cell(key));
        let member = Member::of(contribution, &mut self.scope);
        if let Some(groups) = self.gathering.last_mut() {
            groups.add(aggregate, group, &member, 1, &self.scope);
        }
    }

    fn aggregate(
        &mut self,
        plan: &Plan,
        aggregate: &Aggregate,
        condition: &Condition,
        view: View,
        rest: &[Step],
        goal: Goal<'_>,
    ) -> bool {
        let (tally, mut searched) = match &condition.members {
            Members::Tallied(tally, keys) => (self.scope.tie(keys).map(|key| (*tally, key)), None),
            Members::Searched(_) => (None, Some(self.searched_groups(plan, aggregate, condition, view))),
        };
        let mut bind = |engine: &mut Engine, key: Cell| {
            let tallied = tally.as_ref().and_then(|(tally, key)| engine.tallies[*tally].groups.get_mut(key));
            match tallied.or(searched.as_mut()) {
                Some(groups) => groups.bind(aggregate, key, &mut engine.scope),
                None => aggregate.key.is_none() && Group::new(aggregate).bind(aggregate, &mut engine.scope),
            }
        };
        if aggregate.key.is_none() || condition.group.is_some() {
            let key = condition.group.as_ref().and_then(|key| self.scope.cell(key));
            return bind(self, key) && self.search(plan, rest, goal);
        }
        let tallied = tally.as_ref().and_then(|(tally, key)| self.tallies[*tally].groups.get(key));
        let keys = tallied.or(searched.as_ref()).map(Groups::keys).unwrap_or_default();
        keys.into_iter().any(|key| {
            let tallied = tally.as_ref().and_then(|(tally, key)| self.tallies[*tally].groups.get_mut(key));
            tallied.or(searched.as_mut()).is_some_and(|groups| groups.bind(aggregate, key, &mut self.scope))
                && self.search(plan, rest, goal)
        })
    }
}
