//! A rule group in which DRL rules read the matches of row patterns.
//!
//! The patterns read only the log, so they run first. Each match is then an event that the general operator takes after the
//! stored rows of its instant, as it takes one that an action has inserted for that time.

use std::collections::VecDeque;
use std::sync::Arc;

use super::contract::{Operator, Pending, Pick, Predecessor, Progress, Settings, Slice, Stats, Task};
use super::firing::{Content, Failure, Firing, Item};
use super::general::General;
use crate::checkpoint::Section;
use crate::plan::{Detail, GroupPlan};

#[derive(Debug)]
pub struct Chain {
    plan: Arc<GroupPlan>,
    /// One for each of the plan's feeders.
    patterns: Vec<Box<dyn Operator>>,
    rules: General,
    /// What the patterns have given, in order, until the rules have got as far.
    held: VecDeque<Item>,
    fired: u64,
}

impl Chain {
    pub fn new(plan: Arc<GroupPlan>, patterns: Vec<Box<dyn Operator>>, rules: General) -> Chain {
        Chain { plan, patterns, rules, held: VecDeque::new(), fired: 0 }
    }

    fn all(&self) -> impl Iterator<Item = &dyn Operator> {
        [&self.rules as &dyn Operator].into_iter().chain(self.patterns.iter().map(|pattern| &**pattern))
    }

    /// Runs the patterns to the end of a task, and hands their matches to the rules.
    fn feed(&mut self, task: &Task<'_>, settings: &Settings) {
        let (whole, mut found) =
            (Settings { report_from: i64::MIN, pause_at: usize::MAX - 1, ..settings.clone() }, Vec::new());
        for (pattern, (type_id, _)) in self.patterns.iter_mut().zip(&self.plan.feeders) {
            let mut items = VecDeque::new();
            pattern.process(task, &whole, &mut items);
            found.extend(items.into_iter().map(|item| (*type_id, item)));
        }
        found.sort_by_key(|(_, item)| item.key.order());
        for (type_id, Item { key, content }) in found {
            let Content::Fired(firing, _) = &content else {
                self.held.push_back(Item { key, content });
                continue;
            };
            let ticket = self.rules.schedule(type_id, key.instant, &firing.values);
            self.held.extend(ticket.map(|ticket| Item { key: key.clone(), content: Content::Scheduled(ticket) }));
            if key.instant >= settings.report_from {
                self.fired += 1;
                self.held.extend((self.plan.detail == Detail::Bindings).then_some(Item { key, content }));
            }
        }
    }
}

impl Operator for Chain {
    /// A pattern's picks have one more than its number as their member.
    fn take(&mut self, _input: usize, slice: Slice<'_>, picks: &mut [Pick]) {
        for picks in picks.chunk_by_mut(|one, other| one.member == other.member) {
            match picks[0].member.checked_sub(1) {
                Some(pattern) => self.patterns[pattern].take(0, slice, picks),
                None => self.rules.take(self.plan.tables[picks[0].table].input, slice, picks),
            }
        }
    }

    fn process(&mut self, task: &Task<'_>, settings: &Settings, out: &mut VecDeque<Item>) -> Progress {
        self.feed(task, settings);
        let mut given = VecDeque::new();
        let progress = self.rules.process(task, settings, &mut given);
        for item in given {
            while self.held.front().is_some_and(|held| held.key.order() <= item.key.order()) {
                out.extend(self.held.pop_front());
            }
            out.push_back(item);
        }
        if progress == Progress::Done {
            out.append(&mut self.held);
        }
        progress
    }

    fn next_deadline(&self) -> i64 {
        self.all().map(Operator::next_deadline).min().unwrap_or(i64::MAX)
    }

    fn pending(&mut self, mut list: Option<&mut Vec<Pending>>) -> u64 {
        self.patterns.iter_mut().map(|pattern| pattern.pending(list.as_deref_mut())).sum::<u64>()
            + self.rules.pending(list)
    }

    fn timed(&mut self) -> Vec<Firing> {
        self.rules.timed()
    }

    fn save(&mut self) -> Result<Section, Failure> {
        let mut section = self.rules.save()?;
        for pattern in &mut self.patterns {
            section.entries.extend(pattern.save()?.entries);
        }
        Ok(section)
    }

    fn stats(&self) -> Stats<'_> {
        let own = self.rules.stats();
        let (visits, bytes) =
            (self.all().map(|it| it.stats().visits).sum(), self.all().map(|it| it.stats().bytes).sum());
        Stats { fired: own.fired + self.fired, visits, bytes, ..own }
    }

    fn measure(&self) -> Vec<usize> {
        self.all().flat_map(Operator::measure).collect()
    }

    fn begin_warm_up(&mut self, exact_from: i64) {
        self.rules.begin_warm_up(exact_from);
    }

    fn take_over(&mut self, now: i64, before: &dyn Fn(&str) -> Option<Predecessor>) -> Vec<Firing> {
        self.rules.take_over(now, before)
    }

    fn open_episodes(&self, now: i64) -> Vec<Firing> {
        self.rules.open_episodes(now)
    }
}
