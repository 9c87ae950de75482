//! From the matches before and after each change to the firings that are due.
//!
//! The searches report matches with a sign: -1 before a change, 1 after it. What both report cancels, and what is left
//! was made or broken. That is either looked at, or set aside until the instant closes, where it can still cancel.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::change::{Change, Changes, MatchId};
use super::clock::Clock;
use super::due::DueMatches;
use super::episodes::Teller;
use super::gate::Gate;
use super::looks::Looks;
use super::supports::Supports;
use super::timers::Timers;
use crate::cell::Heap;
use crate::checkpoint::Values;
use crate::checkpoint::saved::{self, State};
use crate::expr::Scope;
use crate::operators::common::Report;
use crate::operators::firing::Firing;
use crate::plan::GroupPlan;
use crate::state::{Held, Inspector, Words};

#[derive(Debug, Default)]
pub struct Agenda {
    /// What the searches have reported since the last look.
    reported: Vec<Change>,
    unlooked: Changes,
    /// Timed matches as they were before a change, which may have given them another key for `@once`.
    former: Vec<Change>,
    due: DueMatches,
    supports: Supports,
    /// The episodes that a look has ended, by rule and then in the order of their starts: each one's key, and when it began.
    ended: BTreeMap<(usize, usize), (Words, i64)>,
    /// The [subject](crate::plan::Branch::subject) of each match of a tumbling rule that the last action reported.
    subjects: HashMap<MatchId, Words>,
    timers: Timers,
    /// By rule, as is the next.
    gates: Vec<Gate>,
    looks: Vec<Looks>,
}

/// What a rule has to tell.
pub enum Due {
    Match(Change),
    End { rule: usize, key: Words, began: i64 },
}

impl Agenda {
    pub fn new(plan: &GroupPlan) -> Agenda {
        let (gates, looks) = plan.rules.iter().map(|_| Default::default()).unzip();
        Agenda { due: DueMatches::new(plan), gates, looks, ..Agenda::default() }
    }

    #[inline]
    pub fn is_busy(&self) -> bool {
        self.has_reports() || self.has_unlooked() || self.has_due()
    }

    #[inline]
    pub fn has_reports(&self) -> bool {
        !self.reported.is_empty()
    }

    #[inline]
    pub fn has_unlooked(&self) -> bool {
        !self.unlooked.is_empty() || !self.former.is_empty()
    }

    #[inline]
    pub fn has_due(&self) -> bool {
        self.due.len() > 0 || !self.ended.is_empty()
    }

    /// How many matches wait to be looked at, and how many to fire.
    pub fn lengths(&self) -> (usize, usize) {
        (self.reported.len(), self.due.len())
    }

    #[inline]
    pub fn gate(&mut self, rule: usize) -> &mut Gate {
        &mut self.gates[rule]
    }

    pub fn looks(&mut self, rule: usize) -> &mut Looks {
        &mut self.looks[rule]
    }

    pub fn supports(&mut self) -> &mut Supports {
        &mut self.supports
    }

    /// Takes the supports of the matches that have lost an event or a fact since the last look.
    pub fn take_lost_supports(&mut self, plan: &GroupPlan, scope: &Scope) -> Vec<u64> {
        self.supports.take_lost(plan, &self.unlooked, scope)
    }

    pub fn set_focus(&mut self, group: usize) {
        self.due.set_focus(group);
    }

    /// A rule of an activation group fires, so nothing else of that group is due.
    #[inline(never)]
    pub fn cancel_rivals(&mut self, plan: &GroupPlan, activation_group: usize) {
        for &rule in &plan.agenda.activation_groups[activation_group] {
            self.due.cancel_rule(plan, rule).for_each(|id| drop(self.timers.answer(&id)));
        }
    }

    #[inline]
    pub fn report(&mut self, found: Change) {
        self.reported.push(found);
    }

    pub fn note_subject(&mut self, id: MatchId, subject: Words) {
        self.subjects.insert(id, subject);
    }

    /// Whether nothing but new matches were reported, and nothing waits that they could cancel.
    #[inline(always)]
    pub fn has_only_new_matches(&self) -> bool {
        self.has_reports() && !self.has_unlooked() && self.reported.iter().all(|change| change.sign > 0)
    }

    /// Trades what was reported for an empty list, whose room is used next.
    #[inline]
    pub fn swap_reports(&mut self, list: &mut Vec<Change>) {
        std::mem::swap(&mut self.reported, list);
    }

    /// A rule's ends go before its matches. They need no focus, and otherwise go as if their rules were in `MAIN`.
    #[inline]
    pub fn next(&mut self, plan: &GroupPlan, report: &mut Report, clock: &mut Clock) -> Option<Due> {
        loop {
            let group = self.due.choose(plan, &self.unlooked, !self.ended.is_empty());
            if self.due.take_main_has_left() {
                report.reach(usize::MAX);
            }
            if !self.ended.is_empty() {
                let (is_main, first) = (group == plan.agenda.main, self.due.first(group));
                let last = first.map_or(usize::MAX, |found| plan.branches[found.id.0].place.rule);
                let rules = (if is_main { 0 } else { last }, 0)..=(last, usize::MAX);
                let place = self.ended.range(rules).next().map(|(place, _)| *place);
                if let Some(((rule, _), (key, began))) = place.and_then(|place| self.ended.remove_entry(&place)) {
                    is_main.then(|| report.reach(plan.rules[rule].rank));
                    return Some(Due::End { rule, key, began });
                }
            }
            let Some(found) = self.due.pop(group) else {
                plan.agenda.is_grouped.then(|| clock.keep_from(self.due.leave_waiting(plan, clock.now())));
                return None;
            };
            let is_timed = plan.rule_of_branch(found.id.0).timer.is_some();
            if let Some(found) = if is_timed { self.timers.answer(&found.id) } else { Some(found) } {
                return Some(Due::Match(found));
            }
        }
    }

    /// Looks at what the last change made and broke.
    #[inline]
    pub fn look(&mut self, plan: &GroupPlan, clock: &mut Clock) {
        if self.has_reports() {
            let unlooked = self.former.len();
            self.settle(plan, clock, |agenda, change, clock| match agenda.unlooked.remove(&change.id) {
                Some(earlier) if earlier.sign != change.sign => {
                    agenda.due.revive(plan, &change.id);
                    agenda.look_at_episode(plan, &change);
                }
                _ => agenda.look_at(plan, change, clock),
            });
            self.due.hand_down(plan);
            self.look_at_former(plan, unlooked);
        }
    }

    /// Keeps what changed for the next look at every match.
    #[inline]
    pub fn set_aside(&mut self, plan: &GroupPlan, clock: &mut Clock) {
        if self.has_reports() {
            self.settle(plan, clock, |agenda, change, _| change.merge_into(&mut agenda.unlooked));
        }
    }

    #[inline]
    pub fn look_at_all(&mut self, plan: &GroupPlan, clock: &mut Clock) {
        self.due.revive_all(plan);
        while let Some((_, change)) = self.unlooked.pop_first() {
            self.look_at(plan, change, clock);
        }
        self.due.hand_down(plan);
        self.look_at_former(plan, 0);
    }

    #[inline(never)]
    pub fn look_at_tumbling(&mut self, plan: &GroupPlan, rule: usize, clock: &mut Clock) {
        let (Some(changes), Some(tumbling)) = (self.looks[rule].look(clock), &plan.rules[rule].tumbling) else {
            return;
        };
        changes.into_values().for_each(|change| self.look_at_step(plan, change, clock));
        self.looks[rule].renew(tumbling, rule, clock).for_each(|found| self.due.add(plan, found.clone()));
    }

    pub fn timers(&self) -> &Timers {
        &self.timers
    }

    /// Makes the ticks due that have come.
    #[inline(never)]
    pub fn ring_timers(&mut self, plan: &GroupPlan, clock: &mut Clock) {
        self.timers.ring(plan, clock, |found| self.due.add(plan, found));
    }

    pub fn restart_timers(&mut self, plan: &GroupPlan, clock: &mut Clock) {
        self.timers.restart(plan, clock);
    }

    fn look_at_former(&mut self, plan: &GroupPlan, first: usize) {
        self.former.split_off(first).iter().for_each(|change| self.look_at_episode(plan, change));
    }

    fn gate_of(&mut self, plan: &GroupPlan, change: &Change) -> Option<&mut Gate> {
        let branch = &plan.branches[change.id.0];
        branch.once.as_ref().map(|_| &mut self.gates[branch.place.rule])
    }

    fn look_at_episode(&mut self, plan: &GroupPlan, change: &Change) {
        if let Some(start) = self.gate_of(plan, change).and_then(|gate| gate.look_at(change)) {
            self.ended
                .insert((plan.branches[change.id.0].place.rule, start.number), (change.episode.clone(), start.at));
        }
    }

    fn look_at(&mut self, plan: &GroupPlan, change: Change, clock: &mut Clock) {
        match (change.sign > 0, &plan.rule_of_branch(change.id.0).timer) {
            (true, _) if change.silenced => self.due.note_silent(plan, change),
            (true, None) => self.due.add(plan, change),
            (true, Some(timer)) => self.timers.start(timer, change, clock),
            (false, timer) => {
                if timer.is_some() {
                    self.timers.turn(&change.id).map(|tick| self.due.remove(plan, &tick));
                    self.timers.stop(&change.id);
                } else {
                    self.due.cancel(plan, &change);
                }
                self.supports.doubt(plan, &change);
                self.look_at_episode(plan, &change);
            }
        }
    }

    /// The same for a rule with a tumbling or hopping window.
    fn look_at_step(&mut self, plan: &GroupPlan, change: Change, clock: &mut Clock) {
        let branch = &plan.branches[change.id.0];
        if branch.hopping.iter().any(|&place| change.id.1[place] != 0) {
            self.looks[branch.place.rule].hold(&change);
        }
        self.look_at(plan, change, clock);
    }

    /// Cancels the reports against each other, and hands on what is left.
    #[inline(never)]
    fn settle(&mut self, plan: &GroupPlan, clock: &mut Clock, mut take: impl FnMut(&mut Agenda, Change, &mut Clock)) {
        let mut reported = std::mem::take(&mut self.reported);
        reported.iter().for_each(|change| self.gate_of(plan, change).into_iter().for_each(|gate| gate.count(change)));
        if plan.agenda.supports {
            reported.iter().for_each(|change| self.supports.count(plan, change));
        }
        let may_change_key = |change: &&Change| {
            let rule = plan.rule_of_branch(change.id.0);
            change.sign < 0 && !change.episode.is_empty() && rule.timer.is_some() && rule.tumbling.is_none()
        };
        self.former.extend(reported.iter().filter(may_change_key).cloned());
        reported.sort_by(|one, other| one.id.cmp(&other.id));
        let (mut reports, mut tumbling) = (reported.drain(..).peekable(), Vec::new());
        while let Some(mut last) = reports.next() {
            let (mut net, mut silenced) = (last.sign, last.silenced);
            while let Some(next) = reports.next_if(|next| next.id == last.id) {
                // A match that holds both before and after a change was not made by it.
                if next.sign > 0 && (next.serial != last.serial || net < 0) {
                    silenced = next.silenced;
                }
                net += next.sign;
                last = next;
            }
            let rule = plan.branches[last.id.0].place.rule;
            if plan.rules[rule].timer.is_some() && last.sign > 0 {
                self.refresh(plan, rule, &last);
            }
            let change = Change { sign: net.signum(), silenced, ..last };
            match &plan.rules[rule].tumbling {
                _ if net == 0 => {}
                Some(_) => tumbling.push(change),
                None => take(self, change, clock),
            }
        }
        drop(reports);
        if !tumbling.is_empty() || !self.subjects.is_empty() {
            self.settle_tumbling(plan, tumbling, clock);
        }
        self.reported = reported;
    }

    /// An action cancels a firing that is due, and what it leaves of the same subject fires instead. All else is put by for
    /// the rule's next look.
    #[inline(never)]
    fn settle_tumbling(&mut self, plan: &GroupPlan, mut changes: Vec<Change>, clock: &mut Clock) {
        let (mut subjects, mut cancelled) = (std::mem::take(&mut self.subjects), HashSet::default());
        changes.sort_by_key(|change| change.sign);
        for change in changes {
            let subject = subjects.remove(&change.id).map(|subject| (change.id.0, subject));
            let is_due = subject.is_some_and(|subject| match change.sign > 0 {
                true => cancelled.contains(&subject),
                false => self.due.contains(plan, &change.turn()) && cancelled.insert(subject),
            });
            let rule = plan.branches[change.id.0].place.rule;
            match &plan.rules[rule].tumbling {
                Some(tumbling) if !is_due => self.looks[rule].put_by(change, tumbling, rule, clock),
                _ => self.look_at_step(plan, change, clock),
            }
        }
    }

    /// A timed match carries on when its aggregates change, and fires with their latest values.
    fn refresh(&mut self, plan: &GroupPlan, rule: usize, latest: &Change) {
        let id = &latest.id;
        if self.timers.turn(id).is_some_and(|tick| self.due.remove(plan, &tick)) {
            self.due.put(plan, latest.clone());
        }
        let waiting = [
            self.unlooked.get_mut(id),
            self.looks[rule].match_mut(id),
            self.timers.match_mut(id),
            self.due.lapsed_mut(id),
        ];
        for known in waiting.into_iter().flatten() {
            known.locals.clone_from(&latest.locals);
            known.order.clone_from(&latest.order);
            known.episode.clone_from(&latest.episode);
        }
    }

    pub fn open_episodes(&self, plan: &GroupPlan, heap: &Heap, now: i64) -> Vec<Firing> {
        (0..).zip(&self.gates).flat_map(|(rule, gate)| gate.open_episodes(Teller { plan, rule, heap }, now)).collect()
    }

    pub fn prune(&mut self, now: i64) {
        self.gates.iter_mut().for_each(|gate| gate.prune(now));
    }

    pub fn show(&self, plan: &GroupPlan, to: &mut impl Inspector) {
        for (rule, (gate, looks)) in self.gates.iter().zip(&self.looks).enumerate() {
            gate.show(to.of(rule));
            looks.show(to);
        }
        let timed = self.timers.iter().map(|(found, _)| found);
        for change in self.unlooked.values().chain(&self.former).chain(self.due.iter()).chain(timed) {
            change.show(to.of(plan.branches[change.id.0].place.rule));
        }
        self.timers.show(to);
        self.supports.show(plan, to);
    }

    pub fn save(&self, plan: &GroupPlan, rule: usize, values: Values<'_>) -> Vec<State> {
        let own = &plan.rules[rule];
        let is_own = |change: &&Change| own.branches.contains(&change.id.0);
        let save = |change: &Change| change.save(plan, values);
        let mut states: Vec<_> = self.gates[rule].save(&plan.branches[own.branches.start], values).collect();
        if own.timer.is_some() {
            let timers = self.timers.iter().filter(|(found, _)| is_own(found));
            states.push(State::Timers(timers.map(|(found, next)| saved::Timer { of: save(found), next }).collect()));
        }
        states.extend(own.tumbling.as_ref().map(|_| State::Tumbling(self.looks[rule].save(plan, values))));
        if own.tumbling.as_ref().is_some_and(|tumbling| !tumbling.hops().is_batch()) {
            states.push(State::Hopping(self.looks[rule].save_hops(plan, values)));
        }
        let waiting = |since| State::Waiting(since, self.due.of_rule(plan, rule).map(save).collect());
        states.extend(self.due.since(own.turn.agenda_group).map(waiting));
        states.extend(own.turn.supports.then(|| State::Supports(self.supports.save(plan, rule, values))));
        if self.has_unlooked() {
            let unlooked = self.unlooked.values().filter(is_own).map(save).collect();
            let former = self.former.iter().filter(is_own).map(save).collect();
            states.push(State::Unfired(saved::Unfired { unlooked, former }));
        }
        states
    }

    /// `None` if it is no state of this rule.
    pub fn restore(
        &mut self,
        plan: &GroupPlan,
        rule: usize,
        state: &State,
        clock: &mut Clock,
        heap: &mut Heap,
    ) -> Option<()> {
        let branch = &plan.branches[plan.rules[rule].branches.start];
        match state {
            State::Episodes(episodes) => self.gates[rule].restore_episodes(episodes, heap),
            State::Begun(starts) => self.gates[rule].restore_starts(starts, heap),
            State::Cooldowns(cooldowns) => self.gates[rule].restore_cooldowns(branch, cooldowns, heap),
            State::Tumbling(tumbling) => self.looks[rule] = Looks::restore(plan, rule, tumbling, clock, heap)?,
            State::Hopping(hopping) => self.looks[rule].restore_hops(plan, rule, hopping, clock, heap)?,
            State::Timers(timers) => {
                for timer in timers {
                    self.timers.resume(Change::restore(plan, rule, &timer.of, heap)?, timer.next, clock);
                }
            }
            State::Waiting(since, matches) => {
                clock.keep_from(self.due.restore_since(plan.rules[rule].turn.agenda_group, *since));
                for found in matches {
                    let found = Change::restore(plan, rule, found, heap)?;
                    self.timers.set_rung(&found.id);
                    self.due.put(plan, found);
                }
            }
            State::Supports(all) => all.iter().try_for_each(|it| self.supports.restore(plan, rule, it, heap))?,
            State::Unfired(saved::Unfired { unlooked, former }) => {
                for found in unlooked {
                    Change::restore(plan, rule, found, heap)?.merge_into(&mut self.unlooked);
                }
                for found in former {
                    self.former.push(Change::restore(plan, rule, found, heap)?);
                }
            }
            _ => return None,
        }
        Some(())
    }
}
