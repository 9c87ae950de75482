//! Finding matches: running the steps of a plan outward from a change, and reporting where they lead.
//!
//! For `$o : Order( $id : id )  not Ack( id == $id, this after[0s,30s] $o )`, an order's steps are one condition. Before
//! its deadline that leaves the order waiting. After it, it probes the acknowledgements, and reports a match if there is none.
//!
//! No partial match is stored. Each step calls the next once for each way in which it holds, so this file is one recursion.

use smallvec::{SmallVec, smallvec};

use super::agenda::Agenda;
use super::aggregate::{Group, Groups, Member};
use super::cause::{Author, Cause};
use super::change::Change;
use super::clock::Clock;
use super::deadlines::Deadlines;
use super::guard::Guard;
use super::running::RunningAggregates;
use super::slides::Slides;
use super::spans::Spans;
use super::view::View;
use crate::expr::{Due, Scope};
use crate::operators::common::Walk;
use crate::operators::firing::RunError;
use crate::plan::layout::{LEFT, PRESENT, SERIAL, TIME, WAITING};
use crate::plan::{
    Aggregate, AggregateId, BlockId, Code, Condition, Contribution, Fence, GroupPlan, Members, Narrowing, Outlet,
    Probe, RunningId, Screen, Step, Verdict, Wait,
};
use crate::program::LocalId;

#[derive(Debug)]
pub struct Matcher {
    scope: Scope,
    clock: Clock,
    agenda: Agenda,
    guard: Guard,
    /// By block.
    deadlines: Vec<Deadlines>,
    running: RunningAggregates,
    slides: Slides,
    spans: Spans,
    /// Of the blocker that was found last: for each gap of its fence, the greatest peak that it blocks.
    blocked: SmallVec<[i128; 2]>,
    pass: Pass,
    cause: Cause,
    /// Room for a member of the aggregate that is being searched.
    member: Member,
    /// The aggregates that are being searched, the innermost last.
    gathering: Vec<Groups>,
}

/// What a matcher lends between searches. Each part keeps its own fields to itself.
#[derive(Debug)]
pub struct Parts<'m> {
    pub scope: &'m mut Scope,
    pub clock: &'m mut Clock,
    pub agenda: &'m mut Agenda,
    pub guard: &'m mut Guard,
    pub deadlines: &'m mut [Deadlines],
    pub running: &'m mut RunningAggregates,
}

/// One run through a block's steps. Whatever changes the view or the waits puts them back.
#[derive(Debug, Default, Clone, Copy)]
struct Pass {
    block: BlockId,
    /// As that of a [`Change`].
    sign: i64,
    view: View,
    /// The bits of the waits that were passed over undecided.
    undecided: u64,
}

/// What to do at the end of the steps.
#[derive(Debug, Clone, Copy)]
enum Goal<'p> {
    Match,
    Witness,
    Member(&'p Aggregate, &'p Contribution),
    /// With the earliest entry time of the rows that it is to block.
    Blocker(&'p Fence, i64),
}

impl Matcher {
    pub fn new(plan: &GroupPlan, clock: Clock) -> Matcher {
        Matcher {
            scope: Scope::new(plan),
            clock,
            agenda: Agenda::new(plan),
            guard: Guard::new(),
            deadlines: (0..plan.blocks.len()).map(|block| Deadlines::new(plan, block)).collect(),
            running: RunningAggregates::new(plan),
            slides: Slides::default(),
            spans: Spans::default(),
            blocked: SmallVec::new(),
            pass: Pass::default(),
            cause: Cause::default(),
            member: Member::default(),
            gathering: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn parts(&mut self) -> Parts<'_> {
        let Matcher { scope, clock, agenda, guard, deadlines, running, .. } = self;
        Parts { scope, clock, agenda, guard, deadlines, running }
    }

    #[inline(always)]
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    #[inline(always)]
    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    #[inline(always)]
    pub fn agenda(&self) -> &Agenda {
        &self.agenda
    }

    #[inline(always)]
    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    #[inline(always)]
    pub fn deadlines(&self) -> &[Deadlines] {
        &self.deadlines
    }

    #[inline(always)]
    pub fn running(&self) -> &RunningAggregates {
        &self.running
    }

    pub fn drop_short_cuts(&mut self) {
        self.slides.clear();
        self.spans.clear();
    }

    /// Of the changes that follow.
    pub fn set_author(&mut self, author: Author) {
        self.cause = Cause { author, revises: false, ..self.cause };
    }

    /// Whether the events that have entered so far are past for the changes that follow, whatever their time.
    pub fn set_all_past(&mut self, are_past: bool) {
        self.cause.past_until = if are_past { self.clock.serial() } else { 0 };
    }

    /// Whether the change that follows is one that revives no past event.
    #[inline]
    pub fn set_revising(&mut self, revises: bool) {
        self.cause.revises = revises;
    }

    /// Whether it matters that a match ends which can never begin again.
    #[inline]
    pub fn minds_breaks(&self, plan: &GroupPlan, block: BlockId) -> bool {
        plan.blocks[block].exact || self.agenda.is_busy()
    }

    /// Reports each match that the steps lead to, with a sign.
    #[inline(always)]
    pub fn follow(&mut self, plan: &GroupPlan, block: BlockId, steps: &[Step], sign: i64) {
        (self.pass.block, self.pass.sign) = (block, sign);
        self.search(plan, steps, Goal::Match);
    }

    /// True if the search should go no further.
    #[inline(always)]
    fn search(&mut self, plan: &GroupPlan, steps: &[Step], goal: Goal<'_>) -> bool {
        match steps {
            [] => matches!(goal, Goal::Witness) || self.arrive(plan, goal),
            [Step::Probe(probe), rest @ ..] => self.probe(plan, probe, rest, goal),
            [Step::Condition(condition), rest @ ..] => match condition.totals {
                Some(totals) => self.read_totals(plan, condition, totals, rest, goal),
                None => self.judge(plan, condition, rest, goal),
            },
            _ => self.test(plan, steps, goal),
        }
    }

    #[inline(never)]
    fn test(&mut self, plan: &GroupPlan, mut steps: &[Step], goal: Goal<'_>) -> bool {
        loop {
            steps = match steps {
                [Step::Test(test), rest @ ..] if self.scope.holds(test) => rest,
                [Step::Test(_), ..] => return false,
                [Step::Either(probes), rest @ ..] => return probes.iter().any(|it| self.probe(plan, it, rest, goal)),
                [Step::Each { item, position, list }, rest @ ..] => {
                    return self.each(plan, (*item, *position), list, rest, goal);
                }
                [Step::Unless(waits), skipped, rest @ ..] if waits & self.pass.undecided != 0 => {
                    self.unbind(plan, skipped);
                    rest
                }
                [Step::Unless(_), rest @ ..] => rest,
                _ => return self.search(plan, steps, goal),
            };
        }
    }

    /// A pending match shows null for what a step that was passed over would bind, and not what another match left there.
    #[cold]
    fn unbind(&mut self, plan: &GroupPlan, step: &Step) {
        let mut clear = |local| self.scope.set_local(local, None);
        match step {
            Step::Each { item, position, .. } => [*item, *position].into_iter().for_each(clear),
            Step::Condition(condition) => {
                let Verdict::Aggregate(aggregate) = condition.verdict else { return };
                let aggregate = &plan.aggregates[aggregate];
                aggregate.functions.iter().for_each(|function| clear(function.result));
                aggregate.keys().iter().copied().chain(aggregate.oldest.clone()).for_each(clear);
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn each(
        &mut self,
        plan: &GroupPlan,
        (item, place): (LocalId, LocalId),
        list: &Code,
        rest: &[Step],
        goal: Goal<'_>,
    ) -> bool {
        let Some(list) = self.scope.cell(list) else { return false };
        (0..self.scope.heap().items(list).len()).any(|index| {
            let cell = self.scope.heap().items(list)[index];
            self.scope.set_local(item, cell);
            self.scope.set_local(place, Some(index as u64));
            cell.is_some() && self.search(plan, rest, goal)
        })
    }

    #[inline(never)]
    fn probe(&mut self, plan: &GroupPlan, probe: &Probe, rest: &[Step], goal: Goal<'_>) -> bool {
        let Some(mut walk) = Walk::begin(plan, probe, None, &mut self.scope) else { return false };
        if probe.earliest.is_empty() {
            // Rows are only forgotten once for each slice, and no limit ends this walk before them.
            let (at, from) = plan.tables[probe.row].forget.needed_from(self.clock.origin(), self.clock.forgets_at());
            walk.end_at(if at == TIME { from } else { i64::MIN });
        }
        if let Some(narrowing) = &probe.narrowing {
            return self.probe_narrowly(plan, (probe, narrowing), walk, rest, goal);
        }
        let (seed, mut newer, mut stop) = (self.scope.ring(probe.row).bound(), None, false);
        while !stop && let Some(number) = walk.next(self.scope.ring(probe.row)) {
            let ring = self.scope.ring_mut(probe.row);
            let view = if probe.remembers { &self.pass.view } else { &View::Now };
            if probe.tracked && !view.shows(ring.row(number)) {
                // What has left for good need not be walked past again.
                let is_gone = !probe.remembers && !matches!(ring.word(number, LEFT), PRESENT | WAITING);
                if let (Some(chain), Some(newer), true) = (walk.chain(), newer, is_gone) {
                    ring.unlink(chain, newer, number);
                    continue;
                }
            } else if walk.bind_if_keyed(probe, number, &mut self.scope) {
                stop = self.search(plan, rest, goal);
            }
            newer = Some(number);
        }
        // The row that changed may be of this very pattern.
        self.scope.ring_mut(probe.row).bind_again(seed);
        stop
    }

    #[inline(never)]
    fn probe_narrowly(
        &mut self,
        plan: &GroupPlan,
        (probe, narrowing): (&Probe, &Narrowing),
        mut walk: Walk,
        rest: &[Step],
        goal: Goal<'_>,
    ) -> bool {
        let mut spanned = narrowing.span.as_ref().and_then(|span| self.spans.find(probe, span, &mut self.scope));
        let (chain, seed) = (walk.chain().filter(|_| spanned.is_none()), self.scope.ring(probe.row).bound());
        let (end, needed_from) =
            plan.tables[probe.row].forget.needed_from(self.clock.origin(), self.clock.forgets_at());
        let (mut newer, mut stop, mut seen, mut blocked) = (None, false, 0, SmallVec::new());
        while !stop
            && let Some(number) = spanned.as_mut().map_or_else(|| walk.next(self.scope.ring(probe.row)), Vec::pop)
        {
            seen += 1;
            // One row is as quick to judge as a blocker is to find.
            if let Some(fence) = narrowing.fence.as_ref().filter(|_| seen > 1 && spanned.is_none()) {
                if seen == 2 && self.search(plan, &fence.steps, Goal::Blocker(fence, walk.earliest())) {
                    blocked = std::mem::take(&mut self.blocked);
                }
                let peaks = fence.gaps.iter().map(|(_, at, _)| self.scope.ring(probe.row).word(number, *at) as i64);
                if !blocked.is_empty()
                    && peaks.zip(&blocked).all(|(peak, most)| peak < i64::MAX && i128::from(peak) <= *most)
                {
                    break;
                }
            }
            let ring = self.scope.ring_mut(probe.row);
            let (row, view) = (ring.row(number), if probe.remembers { &self.pass.view } else { &View::Now });
            let is_gone = (probe.tracked && !probe.remembers && !matches!(row[LEFT], PRESENT | WAITING))
                || (narrowing.sheds && (row[end] as i64) < needed_from)
                || narrowing.settled.is_some_and(|at| row[at] != 0);
            if is_gone {
                if let (Some(chain), Some(newer)) = (chain, newer) {
                    ring.unlink(chain, newer, number);
                    continue;
                }
                self.scope.visit(1);
            } else if (!probe.tracked || view.shows(row))
                && walk.bind_if_keyed(probe, number, &mut self.scope)
                && !narrowing.repeats.as_ref().is_some_and(|repeats| self.scope.holds(repeats))
            {
                stop = self.search(plan, rest, goal);
            }
            newer = Some(number);
        }
        narrowing.span.iter().filter(|_| seen >= plan.tuning.fewest_sliding).for_each(|span| self.spans.keep(span));
        self.scope.ring_mut(probe.row).bind_again(seed);
        stop
    }

    /// Notes what the blocker that is bound blocks, which is nothing unless it reaches back to every row. That ends the search.
    fn note_blocker(&mut self, fence: &Fence, earliest: i64) -> bool {
        let value = |word| self.scope.read(fence.blocker, word).map(|value| i128::from(value as i64));
        let reaches =
            fence.reaches.iter().all(|&(word, most)| value(word).is_some_and(|it| it - i128::from(earliest) <= most));
        let blocked = fence.gaps.iter().map(|&(word, _, least)| Some(value(word)?.saturating_sub(least)));
        self.blocked = blocked.collect::<Option<_>>().filter(|_| reaches).unwrap_or_default();
        true
    }

    /// Of a `not`, an `exists` or an aggregate.
    #[inline(never)]
    fn judge(&mut self, plan: &GroupPlan, condition: &Condition, rest: &[Step], goal: Goal<'_>) -> bool {
        if condition.first_window.is_some_and(|window| !self.scope.is_full(window)) {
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
        if let Some((table, at)) = condition.settles.filter(|_| self.pass.sign < 0) {
            // It holds after the change as it did before, so neither pass need report it.
            let is_settled = self.has_members(plan, condition, view);
            self.scope.ring_mut(table).current_mut()[at] = is_settled.into();
            return !is_settled && condition.verdict == Verdict::Absent && self.search(plan, rest, goal);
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

    /// Whether no event that is yet to enter could change the verdict.
    #[inline]
    fn is_decided(&self, wait: &Wait, due: Due) -> bool {
        let now = self.clock.now();
        if due.time != now {
            return due.time < now && due.time <= self.clock.decided();
        }
        let is_new = |&table: &usize| self.scope.ring(table).read(TIME) as i64 == now;
        let closed = self.clock.is_closed() || self.deadlines[self.pass.block].has_closed(now);
        now <= self.clock.decided() && (closed || (!due.inclusive && wait.rows.iter().any(is_new)))
    }

    /// Has the rows that the block has bound judged again at a time.
    #[inline]
    fn wait_until(&mut self, plan: &GroupPlan, time: i64) {
        if self.pass.sign > 0 {
            let rows = plan.blocks[self.pass.block].rows.iter().map(|&table| self.scope.ring(table).read(SERIAL));
            self.deadlines[self.pass.block].wait(plan, time, rows, &mut self.clock);
        }
    }

    /// All of [`Matcher::judge`] for a running aggregate without groups, with the tests that follow it.
    #[inline(never)]
    fn read_totals(
        &mut self,
        plan: &GroupPlan,
        condition: &Condition,
        aggregate: AggregateId,
        mut rest: &[Step],
        goal: Goal<'_>,
    ) -> bool {
        let Members::Running(id, keys) = &condition.members else { return false };
        let defined = self.bind_running(&plan.aggregates[aggregate], &condition.screen, *id, keys);
        while let (true, [Step::Test(test), later @ ..]) = (defined, rest) {
            if !self.scope.holds(test) {
                return false;
            }
            rest = later;
        }
        defined && self.search(plan, rest, goal)
    }

    #[inline(always)]
    fn bind_running(&mut self, aggregate: &Aggregate, screen: &Screen, id: RunningId, keys: &[Code]) -> bool {
        match self.scope.tie(keys).and_then(|key| self.running.groups(id, key)) {
            Some(Groups::One(group)) => group.bind(aggregate, screen, &mut self.scope),
            _ => bind_empty(aggregate, screen, &mut self.scope),
        }
    }

    /// A match is pending unless it is blocked already. An aggregate shows its values so far.
    #[cold]
    fn pass_undecided(
        &mut self,
        plan: &GroupPlan,
        condition: &Condition,
        view: View,
        rest: &[Step],
        goal: Goal<'_>,
    ) -> bool {
        let Some(wait) = &condition.wait else { return false };
        if let Verdict::Aggregate(aggregate) = condition.verdict {
            let aggregate = &plan.aggregates[aggregate];
            self.scope.set_group(aggregate, None);
            aggregate.oldest.clone().for_each(|local| self.scope.set_local(local, None));
            match self.searched_groups(plan, aggregate, condition, view) {
                Groups::One(mut group) => drop(group.bind(aggregate, &condition.screen, &mut self.scope)),
                Groups::ByKey(_) => aggregate.functions.iter().for_each(|it| self.scope.set_local(it.result, None)),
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
    fn has_members(&mut self, plan: &GroupPlan, condition: &Condition, view: View) -> bool {
        match &condition.members {
            Members::Running(id, keys) => self.scope.tie(keys).is_some_and(|key| self.running.has_members(*id, key)),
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

    fn searched_groups(
        &mut self,
        plan: &GroupPlan,
        aggregate: &Aggregate,
        condition: &Condition,
        view: View,
    ) -> Groups {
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

    /// Sets the locals of an aggregate without groups, and gives whether they are all defined.
    #[inline(never)]
    fn aggregate(&mut self, plan: &GroupPlan, aggregate: &Aggregate, condition: &Condition, view: View) -> bool {
        if let Members::Running(id, keys) = &condition.members {
            return self.bind_running(aggregate, &condition.screen, *id, keys);
        }
        let slide = condition.slide.as_ref().map(|slide| (slide, &condition.screen));
        if let Some(defined) = slide.and_then(|it| self.slides.slide(plan, aggregate, it, false, &mut self.scope)) {
            return defined;
        }
        let mut searched = self.searched_groups(plan, aggregate, condition, view);
        if let (Some(slide), Groups::One(group)) = (slide, &searched)
            && group.members() >= plan.tuning.fewest_sliding
        {
            self.slides.slide(plan, aggregate, slide, true, &mut self.scope);
        }
        searched.bind(aggregate, &condition.screen, None, &mut self.scope)
    }

    #[inline(never)]
    fn each_group(
        &mut self,
        plan: &GroupPlan,
        aggregate: &Aggregate,
        condition: &Condition,
        view: View,
        rest: &[Step],
        goal: Goal<'_>,
    ) -> bool {
        let (kept, mut searched) = match &condition.members {
            Members::Running(id, keys) => (self.scope.tie(keys).map(|tie| (*id, tie)), None),
            Members::Searched(_) => (None, Some(self.searched_groups(plan, aggregate, condition, view))),
        };
        let keys = match &condition.group {
            Some(only) => smallvec![self.scope.cell(only)],
            None => {
                let groups = kept.and_then(|(id, tie)| self.running.groups(id, tie)).or(searched.as_mut());
                groups.map(|groups| groups.keys()).unwrap_or_default()
            }
        };
        keys.into_iter().any(|key| {
            let groups = kept.and_then(|(id, tie)| self.running.groups(id, tie)).or(searched.as_mut());
            groups.is_some_and(|groups| groups.bind(aggregate, &condition.screen, key, &mut self.scope))
                && self.search(plan, rest, goal)
        })
    }

    #[inline(never)]
    fn arrive(&mut self, plan: &GroupPlan, goal: Goal<'_>) -> bool {
        match (goal, &plan.blocks[self.pass.block].outlet) {
            (Goal::Blocker(fence, earliest), _) => return self.note_blocker(fence, earliest),
            (Goal::Member(aggregate, contribution), _) => {
                let group = contribution.group.as_ref().and_then(|key| self.scope.cell(key));
                self.member.read(contribution, &mut self.scope);
                self.gathering.last_mut().map(|groups| groups.add(aggregate, group, &self.member, 1, &self.scope));
            }
            (_, Outlet::Running(id, contribution)) => {
                let update = self.running.update(*id, self.pass.sign, contribution, &mut self.scope);
                update.into_iter().for_each(|update| self.running.queue(update));
            }
            (_, Outlet::Branch(_)) if self.pass.sign == 0 && self.pass.undecided == 0 => {}
            (_, Outlet::Branch(branch)) => return self.report(plan, *branch),
        }
        false
    }

    /// Reports the match that is bound. True if the run cannot go on.
    #[inline(never)]
    fn report(&mut self, plan: &GroupPlan, id: usize) -> bool {
        let (branch, author) = (&plan.branches[id], self.cause.author);
        let (own, rule) = (branch.place.rule, plan.rule_of_branch(id));
        let silenced = self.cause.silences(plan, branch, &self.clock, &mut self.scope);
        let scope = &mut self.scope;
        self.agenda.report(Change {
            id: (id, scope.words(&branch.identity)),
            sign: self.pass.sign,
            order: scope.words(&branch.order),
            locals: branch.saved.iter().map(|&local| scope.local(local)).collect(),
            episode: branch.once.as_ref().map(|key| scope.key(key)).unwrap_or_default(),
            serial: self.clock.serial(),
            silenced,
            by_action: author != Author::Log,
        });
        let (reported, due) = self.agenda.lengths();
        if author != Author::Log && rule.tumbling.is_some() && due > 0 {
            self.agenda.note_subject((id, scope.words(&branch.identity)), scope.words(&branch.subject));
        }
        if let Author::Action { rule: actor, .. } = author {
            self.guard.count_queued(plan, &self.clock, [actor, own], reported + due);
        }
        if reported * size_of::<Change>() > self.guard.memory_limit() {
            self.guard.fail(RunError::too_many_matches(&rule.name));
        }
        self.guard.failure().is_some()
    }
}

#[inline(never)]
fn bind_empty(aggregate: &Aggregate, screen: &Screen, scope: &mut Scope) -> bool {
    Group::new(aggregate, false).bind(aggregate, screen, scope)
}
