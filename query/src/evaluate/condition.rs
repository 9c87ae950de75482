//! Judging a `not`, an `exists` or an aggregate for the rows that are bound.

use smallvec::smallvec;

use super::aggregate::Group;
use super::engine::Engine;
use super::scope::Scope;
use super::search::Goal;
use super::slide::FEWEST_MEMBERS;
use super::tally::Groups;
use super::view::View;
use crate::plan::{Aggregate, AggregateId, Code, Condition, Contribution, Members, Plan, Step, TallyId, Verdict};

#[inline(never)]
fn bind_empty(aggregate: &Aggregate, scope: &mut Scope) -> bool {
    Group::new(aggregate, false).bind(aggregate, scope)
}

impl Engine {
    #[inline(never)]
    pub fn judge(&mut self, plan: &Plan, condition: &Condition, rest: &[Step], goal: Goal<'_>) -> bool {
        if condition.warm_up.is_some_and(|warm_up| !self.scope.warm[warm_up]) {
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
            Verdict::Aggregate(aggregate) => match &plan.aggregates[aggregate] {
                aggregate if aggregate.key.is_some() => self.each_group(plan, aggregate, condition, view, rest, goal),
                aggregate => self.aggregate(plan, aggregate, condition, view) && self.search(plan, rest, goal),
            },
        }
    }

    /// All of [`Engine::judge`] for an aggregate that a tally keeps up to date, with the tests that follow it.
    #[inline(never)]
    pub fn read_totals(
        &mut self,
        plan: &Plan,
        condition: &Condition,
        aggregate: AggregateId,
        mut rest: &[Step],
        goal: Goal<'_>,
    ) -> bool {
        let Members::Tallied(tally, keys) = &condition.members else { return false };
        let defined = self.bind_tallied(&plan.aggregates[aggregate], *tally, keys);
        while let (true, [Step::Test(test), later @ ..]) = (defined, rest) {
            if !self.scope.holds(test) {
                return false;
            }
            rest = later;
        }
        defined && self.search(plan, rest, goal)
    }

    /// [`Engine::aggregate`] for one that is tallied.
    #[inline(always)]
    fn bind_tallied(&mut self, aggregate: &Aggregate, tally: TallyId, keys: &[Code]) -> bool {
        match self.scope.tie(keys).and_then(|key| self.tallies[tally].groups.get_mut(&key)) {
            Some(Groups::One(group)) => group.bind(aggregate, &mut self.scope),
            _ => bind_empty(aggregate, &mut self.scope),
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
            aggregate.key.into_iter().chain(aggregate.oldest.clone()).for_each(|local| self.scope.locals[local] = None);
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

    #[inline(always)]
    fn has_members(&mut self, plan: &Plan, condition: &Condition, view: View) -> bool {
        match &condition.members {
            Members::Tallied(tally, keys) => {
                self.scope.tie(keys).is_some_and(|key| self.tallies[*tally].counts.contains_key(&key))
            }
            Members::Searched(ways) => {
                let outer = std::mem::replace(&mut self.pass.view, view);
                let mut found = false;
                for (steps, _) in ways {
                    found = found || self.search(plan, steps, Goal::Witness);
                }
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
        self.member.read(contribution, &mut self.scope);
        if let Some(groups) = self.gathering.last_mut() {
            groups.add(aggregate, group, &self.member, 1, &self.scope);
        }
    }

    /// Sets the locals of an aggregate without groups, and gives whether they are all defined.
    #[inline(never)]
    fn aggregate(&mut self, plan: &Plan, aggregate: &Aggregate, condition: &Condition, view: View) -> bool {
        if let Members::Tallied(tally, keys) = &condition.members {
            return self.bind_tallied(aggregate, *tally, keys);
        }
        if let Some(defined) = condition.slide.as_ref().and_then(|slide| self.slide(plan, aggregate, slide, false)) {
            return defined;
        }
        let mut searched = self.searched_groups(plan, aggregate, condition, view);
        if let (Some(slide), Groups::One(Group { members: FEWEST_MEMBERS.., .. })) = (&condition.slide, &searched) {
            self.slide(plan, aggregate, slide, true);
        }
        searched.bind(aggregate, None, &mut self.scope)
    }

    #[inline(never)]
    fn each_group(
        &mut self,
        plan: &Plan,
        aggregate: &Aggregate,
        condition: &Condition,
        view: View,
        rest: &[Step],
        goal: Goal<'_>,
    ) -> bool {
        let (tally, mut searched) = match &condition.members {
            Members::Tallied(tally, keys) => (self.scope.tie(keys).map(|tie| (*tally, tie)), None),
            Members::Searched(_) => (None, Some(self.searched_groups(plan, aggregate, condition, view))),
        };
        let keys = match &condition.group {
            Some(only) => smallvec![self.scope.cell(only)],
            None => tally
                .and_then(|(tally, tie)| self.tallies[tally].groups.get(&tie))
                .or(searched.as_ref())
                .map(Groups::keys)
                .unwrap_or_default(),
        };
        keys.into_iter().any(|key| {
            let groups = tally.and_then(|(tally, tie)| self.tallies[tally].groups.get_mut(&tie)).or(searched.as_mut());
            groups.is_some_and(|groups| groups.bind(aggregate, key, &mut self.scope)) && self.search(plan, rest, goal)
        })
    }
}
