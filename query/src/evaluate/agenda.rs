//! From the matches before and after each change to the firings that are due.
//!
//! The searches report matches with a sign: -1 before a change, 1 after it. What both report cancels, and what is left
//! was made or broken. That is either looked at, or set aside until the instant closes, where it can still cancel.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::Words;
use super::engine::Engine;
use super::persist::persist;
use crate::cell::Cell;
use crate::plan::Plan;
use crate::plan::layout::TIME;

/// A branch, and what tells its matches apart. That begins with the steps of the rows that it binds.
pub type MatchId = (usize, Words);

pub type Changes = BTreeMap<MatchId, Change>;

#[derive(Debug, Clone)]
pub struct Change {
    pub id: MatchId,
    pub sign: i64,
    pub order: Words,
    /// The branch's saved locals.
    pub locals: SmallVec<[Cell; 2]>,
    /// Its key for `@once`.
    pub episode: Words,
    step: u64,
    /// Whether it holds without firing: it is about past events, or under `no-loop`.
    silenced: bool,
    pub by_action: bool,
}

persist!(Change { id, sign, order, locals, episode, step, silenced, by_action });

#[derive(Debug, Default)]
pub struct Agenda {
    /// What the searches have reported since the last look.
    reported: Vec<Change>,
    unlooked: Changes,
    /// Timed matches as they were before a change, which may have given them another key for `@once`.
    former: Vec<Change>,
    /// In firing order.
    due: BTreeMap<(usize, Words, Words), Change>,
    /// The [subject](crate::plan::Branch::subject) of each match of a batch rule that the last action reported.
    subjects: HashMap<MatchId, Words>,
}

persist!(Agenda { unlooked, former, ..Agenda::default() });

impl Agenda {
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.has_reports() || self.has_unlooked() || !self.due.is_empty()
    }

    #[inline]
    pub fn has_reports(&self) -> bool {
        !self.reported.is_empty()
    }

    #[inline]
    pub fn has_unlooked(&self) -> bool {
        !self.unlooked.is_empty() || !self.former.is_empty()
    }

    /// How many matches wait to be looked at or to fire.
    pub fn len(&self) -> usize {
        self.reported.len() + self.due.len()
    }

    pub fn add(&mut self, found: Change) {
        self.due.insert(found.turn(), found);
    }

    #[inline]
    pub fn next(&mut self) -> Option<Change> {
        self.due.pop_first().map(|(_, found)| found)
    }
}

impl Change {
    fn turn(&self) -> (usize, Words, Words) {
        (self.id.0, self.order.clone(), self.id.1.clone())
    }
}

impl Engine {
    /// Reports the match that is bound. True if there are more than memory allows.
    #[inline(never)]
    pub fn note_match(&mut self, plan: &Plan, id: usize) -> bool {
        let (branch, scope) = (&plan.branches[id], &mut self.scope);
        let is_past =
            |&row: &usize| (scope.rings[row].read(plan.memories[row].layout.first_time()) as i64) < self.clock.now;
        let revived = self.cause.revises && !branch.ageing.is_empty() && branch.ageing.iter().all(is_past);
        let is_new = |&row: &usize| scope.rings[row].read(TIME) as i64 == self.clock.now;
        let revived = revived && !branch.naming.iter().any(is_new);
        // A strict deadline is decided before it closes, and until then its events are not past.
        let revived = revived
            && (self.clock.closed || branch.deadlines.iter().all(|deadline| scope.due(deadline).time < self.clock.now));
        let rule = &plan.rules[branch.rule];
        self.agenda.reported.push(Change {
            id: (id, scope.words(&branch.identity)),
            sign: self.pass.sign,
            order: scope.words(&branch.order),
            locals: branch.saved.iter().map(|&local| scope.locals[local]).collect(),
            episode: branch.once.as_ref().map(|key| scope.key(key)).unwrap_or_default(),
            step: self.clock.step,
            silenced: revived || (rule.no_loop && rule.batch.is_none() && self.cause.action_of == Some(branch.rule)),
            by_action: self.cause.action_of.is_some(),
        });
        if self.cause.action_of.is_some() {
            self.note_subject(plan, id);
            if self.count_queued(plan, branch.rule) {
                return true;
            }
        }
        let too_many = self.agenda.reported.len() * size_of::<Change>() > self.memory_limit;
        if too_many {
            self.fail(format!("rule \"{}\" has more matches at one moment than the memory limit allows", rule.name));
        }
        too_many
    }

    fn note_subject(&mut self, plan: &Plan, id: usize) {
        let branch = &plan.branches[id];
        if plan.rules[branch.rule].batch.is_some() && !self.agenda.due.is_empty() {
            let (identity, subject) = (self.scope.words(&branch.identity), self.scope.words(&branch.subject));
            self.agenda.subjects.insert((id, identity), subject);
        }
    }

    /// Takes the changes of batch rules. An action cancels a firing that is due, and what it leaves of the same subject
    /// fires instead. All else is put by for the rule's next look.
    #[inline(never)]
    fn settle_batches(&mut self, plan: &Plan, mut changes: Vec<Change>) {
        let (mut subjects, mut cancelled) = (std::mem::take(&mut self.agenda.subjects), HashSet::default());
        changes.sort_by_key(|change| change.sign);
        for change in changes {
            let subject = subjects.remove(&change.id).map(|subject| (change.id.0, subject));
            let is_due = subject.is_some_and(|subject| match change.sign > 0 {
                true => cancelled.contains(&subject),
                false => self.agenda.due.contains_key(&change.turn()) && cancelled.insert(subject),
            });
            let rule = plan.branches[change.id.0].rule;
            match &plan.rules[rule].batch {
                Some(batches) if !is_due => {
                    merge(&mut self.batches[rule].changes, change);
                    self.await_look(batches, rule);
                }
                _ => self.look_at(plan, change),
            }
        }
    }

    /// Fires what was reported, if that is nothing but new matches and no firing can bear on another.
    #[inline(always)]
    pub fn fire_plainly(&mut self, plan: &Plan) -> bool {
        let reported = &self.agenda.reported;
        let is_plain = !reported.is_empty()
            && plan.fires_plainly
            && !self.agenda.has_unlooked()
            && reported.iter().all(|change| change.sign > 0);
        if is_plain {
            self.fire_reported(plan);
        }
        is_plain
    }

    #[inline(never)]
    fn fire_reported(&mut self, plan: &Plan) {
        let mut reported = std::mem::take(&mut self.agenda.reported);
        reported.sort_unstable_by(|one, other| {
            (one.id.0, &one.order, &one.id.1).cmp(&(other.id.0, &other.order, &other.id.1))
        });
        reported.iter().filter(|found| !found.silenced).for_each(|found| self.fire(plan, found));
        reported.clear();
        self.agenda.reported = reported;
    }

    /// Looks at what the last change made and broke.
    #[inline]
    pub fn look(&mut self, plan: &Plan) {
        if self.agenda.has_reports() {
            let unlooked = self.agenda.former.len();
            self.settle(plan, |engine, change| match engine.agenda.unlooked.remove(&change.id) {
                Some(earlier) if earlier.sign != change.sign => engine.check_episode(plan, &change),
                _ => engine.look_at(plan, change),
            });
            self.check_former(plan, unlooked);
        }
    }

    /// Keeps what changed for the next look at every match.
    #[inline]
    pub fn set_aside(&mut self, plan: &Plan) {
        if self.agenda.has_reports() {
            self.settle(plan, |engine, change| merge(&mut engine.agenda.unlooked, change));
        }
    }

    #[inline]
    pub fn look_at_all(&mut self, plan: &Plan) {
        while let Some((_, change)) = self.agenda.unlooked.pop_first() {
            self.look_at(plan, change);
        }
        self.check_former(plan, 0);
    }

    fn check_former(&mut self, plan: &Plan, first: usize) {
        self.agenda.former.split_off(first).iter().for_each(|change| self.check_episode(plan, change));
    }

    pub fn look_at(&mut self, plan: &Plan, change: Change) {
        let timer = plan.rule_of_branch(change.id.0).timer.as_ref();
        match (change.sign > 0, timer) {
            (true, _) if change.silenced => {}
            (true, None) => self.agenda.add(change),
            (true, Some(timer)) => self.start_timer(timer, change),
            (false, _) => {
                self.timers.stop(&change.id);
                self.agenda.due.remove(&change.turn());
                self.check_episode(plan, &change);
            }
        }
    }

    /// Cancels the reports against each other, and hands on what is left.
    #[inline(never)]
    fn settle(&mut self, plan: &Plan, mut take: impl FnMut(&mut Engine, Change)) {
        let mut reported = std::mem::take(&mut self.agenda.reported);
        reported.iter().for_each(|change| self.count_episode(plan, change));
        let may_change_key = |change: &&Change| {
            let rule = plan.rule_of_branch(change.id.0);
            change.sign < 0 && !change.episode.is_empty() && rule.timer.is_some() && rule.batch.is_none()
        };
        self.agenda.former.extend(reported.iter().filter(may_change_key).cloned());
        reported.sort_by(|one, other| one.id.cmp(&other.id));
        let (mut reports, mut of_batches) = (reported.drain(..).peekable(), Vec::new());
        while let Some(mut last) = reports.next() {
            let (mut net, mut silenced) = (last.sign, last.silenced);
            while let Some(next) = reports.next_if(|next| next.id == last.id) {
                // A match that holds both before and after a step was not made by it.
                if next.sign > 0 && (next.step != last.step || net < 0) {
                    silenced = next.silenced;
                }
                net += next.sign;
                last = next;
            }
            let rule = plan.branches[last.id.0].rule;
            if plan.rules[rule].timer.is_some() && last.sign > 0 {
                self.refresh(rule, &last);
            }
            let change = Change { sign: net.signum(), silenced, ..last };
            match &plan.rules[rule].batch {
                _ if net == 0 => {}
                Some(_) => of_batches.push(change),
                None => take(self, change),
            }
        }
        drop(reports);
        if !of_batches.is_empty() || !self.agenda.subjects.is_empty() {
            self.settle_batches(plan, of_batches);
        }
        self.agenda.reported = reported;
    }

    /// A timed match carries on when its aggregates change, and fires with their latest values.
    fn refresh(&mut self, rule: usize, latest: &Change) {
        let waiting = [self.agenda.unlooked.get_mut(&latest.id), self.batches[rule].changes.get_mut(&latest.id)];
        for known in waiting.into_iter().chain([self.timers.match_mut(&latest.id)]).flatten() {
            known.locals.clone_from(&latest.locals);
            known.order.clone_from(&latest.order);
            known.episode.clone_from(&latest.episode);
        }
    }
}

fn merge(changes: &mut Changes, change: Change) {
    if changes.remove(&change.id).is_none_or(|earlier| earlier.sign == change.sign) {
        changes.insert(change.id.clone(), change);
    }
}
