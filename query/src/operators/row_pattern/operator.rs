//! The row pattern operator's answers to the runtime: rows and deadlines in the order of time.
//!
//! No row of a deadline's own instant can join its start, so a deadline is met as its instant opens, before any row.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use whilst_storage::model::{Timestamp, Value};

use super::intake::Intake;
use super::lists::Lists;
use super::matcher::{Found, Matcher, Moment};
use super::partition::Partition;
use super::partitions::{PartitionId, Partitions};
use super::section;
use super::threads::Fault;
use crate::checkpoint::Section;
use crate::checkpoint::saved::{self, Entry, State};
use crate::functions::display;
use crate::limits;
use crate::operators::common::{Budget, Report};
use crate::operators::contract::{Operator, Pending, Pick, Predecessor, Progress, Settings, Slice, Stats, Task};
use crate::operators::firing::{Content, Failure, Firing, Item, Occasion, RunError};
use crate::plan::layout::{SERIAL, TIME};
use crate::plan::{Detail, GroupPlan, RowPatternPlan};
use crate::program::{Part, Skip, Type};
use crate::state::Words;
use crate::types::type_of;

/// The occasions that are no row: before all the rows of an instant, and after them.
const OPENING: Occasion = Occasion::Row(0);
const ENDING: Occasion = Occasion::Row(u64::MAX - 1);
/// Text and lists are measured at least once in so many rows.
const UNMEASURED_ROWS: u64 = 128;
/// Cached moves are kept until they take so many bytes.
const CACHED_BYTES: usize = 1 << 18;

type Outcome = Result<(), (Fault, PartitionId)>;

#[derive(Debug)]
pub struct RowPatterns {
    group: Arc<GroupPlan>,
    plan: Arc<RowPatternPlan>,
    intake: Intake,
    partitions: Partitions,
    matcher: Matcher,
    report: Report,
    budget: Budget,
    memory_limit: usize,
    /// How many rows may enter before it next tidies.
    allowance: u64,
    /// The latest instant at which a row entered or a match fired, and the horizon once that is known.
    now: i64,
    horizon: i64,
    is_drained: bool,
    failure: Option<Failure>,
}

impl RowPatterns {
    pub fn new(group: Arc<GroupPlan>, plan: Arc<RowPatternPlan>) -> RowPatterns {
        RowPatterns {
            intake: Intake::default(),
            partitions: Partitions::default(),
            matcher: Matcher::new(&plan, &group.types),
            report: Report::new(&group),
            budget: Budget::default(),
            memory_limit: usize::MAX,
            allowance: 0,
            now: i64::MIN,
            horizon: i64::MIN,
            is_drained: false,
            failure: None,
            group,
            plan,
        }
    }

    /// From the entry of its rule.
    pub fn restore(group: Arc<GroupPlan>, plan: Arc<RowPatternPlan>, section: &Section) -> Option<RowPatterns> {
        let entry = section.entries.iter().find(|entry| entry.rule == group.rules[0].name)?;
        let State::Partitions(saved) = &entry.state else { return None };
        let mut own = RowPatterns { now: saved.now, ..RowPatterns::new(group, plan) };
        section::restore(&own.group, &own.plan, saved, &mut own.partitions, &mut own.matcher).map(|()| own)
    }

    /// Enters the rows before a position, and meets the deadlines up to `last`. False if it has to stop on the way.
    fn run(&mut self, before: (i64, u64), last: i64) -> bool {
        let plan = Arc::clone(&self.plan);
        loop {
            if self.allowance == 0 || self.budget.is_exceeded_by(self.garbage()) {
                self.tidy();
            }
            if self.failure.is_some() || self.report.is_full() {
                return false;
            }
            let at = self.intake.next * plan.layout.width;
            let next = self.intake.words.get(at..at + plan.layout.width).map(|row| (row[TIME] as i64, row[SERIAL]));
            let next = next.filter(|&next| next < before);
            match (self.partitions.first_alarm(), next) {
                (Some(alarm), _) if alarm <= next.map_or(last, |(time, _)| time) => self.meet(&plan, alarm),
                (alarm, Some(_)) => self.enter(&plan, alarm.map_or(before, |alarm| before.min((alarm, 0)))),
                _ => return true,
            }
        }
    }

    /// Enters some of the rows before a position, up to the first that does more than move a search.
    #[inline(always)]
    fn enter(&mut self, plan: &RowPatternPlan, before: (i64, u64)) {
        let (Intake { words, partitions: ids, .. }, width) = (&self.intake, plan.layout.width);
        let first = self.intake.next;
        let (mut next, mut reacts) = (first, false);
        let end = ids.len().min(first + self.allowance.min(UNMEASURED_ROWS) as usize);
        while next < end && !reacts {
            let row = &words[next * width..][..width];
            if (row[TIME] as i64, row[SERIAL]) >= before {
                break;
            }
            self.partitions.prefetch(&ids[next..]);
            reacts = self.matcher.enter(plan, &mut self.partitions.all[ids[next] as usize], row);
            next += 1;
        }
        let (id, last) = (ids[next - 1], &words[(next - 1) * width..]);
        let (time, seq) = (last[TIME] as i64, last[SERIAL]);
        (self.intake.next, self.allowance, self.now) = (next, self.allowance - (next - first) as u64, time);
        self.matcher.count(next - first);
        if reacts {
            self.begin(time);
            let outcome = self.matcher.react(plan, &mut self.partitions.all[id as usize], time);
            self.partitions.set_alarm(plan, id, &self.matcher.judge.lists, time);
            self.end(time, Occasion::Row(seq), outcome.map_err(|fault| (fault, id)));
        }
    }

    fn meet(&mut self, plan: &RowPatternPlan, now: i64) {
        let mut outcome = Ok(());
        self.begin(now);
        while let Some(id) = self.partitions.take_alarm(now) {
            let Partition { rows, cursor, .. } = &self.partitions.all[id as usize];
            if cursor.start < rows.end() && plan.deadline(rows.time(cursor.start)) <= Some(now) {
                outcome = outcome.and(self.wake(plan, id, now));
            } else {
                self.partitions.set_alarm(plan, id, &self.matcher.judge.lists, now);
            }
        }
        self.end(now, OPENING, outcome);
    }

    /// No more rows come. The starts that have a deadline ahead wait for it.
    fn drain(&mut self, now: i64) {
        let plan = Arc::clone(&self.plan);
        (self.is_drained, self.now) = (true, now);
        self.begin(now);
        let outcome = self.ids().map(|id| self.wake(&plan, id, now)).fold(Ok(()), Result::and);
        self.end(now, ENDING, outcome);
    }

    fn ids(&self) -> Range<PartitionId> {
        0..self.partitions.all.len() as PartitionId
    }

    fn wake(&mut self, plan: &RowPatternPlan, id: PartitionId, now: i64) -> Outcome {
        let moment = Moment { now, is_drained: self.is_drained };
        let outcome = self.matcher.wake(plan, &mut self.partitions.all[id as usize], moment);
        self.partitions.set_alarm(plan, id, &self.matcher.judge.lists, now);
        outcome.map_err(|fault| (fault, id))
    }

    /// An occasion on which matches may be found.
    #[inline(always)]
    fn begin(&mut self, at: i64) {
        self.matcher.found.is_listed = self.group.detail == Detail::Bindings && self.report.covers(at);
    }

    #[inline(always)]
    fn end(&mut self, at: i64, occasion: Occasion, outcome: Outcome) {
        if self.matcher.found.count > 0 {
            self.fire(at, occasion);
        }
        outcome.unwrap_or_else(|(fault, id)| self.fail(fault, id as usize, at));
    }

    fn firing(&self, at: i64, values: Vec<Value>) -> Firing {
        let rule = &self.group.rules[0];
        Firing {
            rule: Arc::clone(&rule.name),
            at: Timestamp::from_nanos(at),
            metadata: rule.metadata.clone(),
            names: Arc::clone(&rule.names),
            values,
            outputs: Vec::new(),
            inserted: Vec::new(),
            episode: None,
        }
    }

    /// Reports what has been found on one occasion.
    #[inline(never)]
    fn fire(&mut self, at: i64, occasion: Occasion) {
        let Found { rows, count, values, most_values, .. } = &mut self.matcher.found;
        let (count, is_too_many) = (std::mem::take(count), std::mem::take(values) > *most_values);
        self.now = self.now.max(at);
        if !self.report.covers(at) {
            return rows.clear();
        }
        self.report.count(count);
        if rows.is_empty() && !is_too_many {
            return;
        }
        let mut rows = std::mem::take(rows);
        self.report.begin(at, occasion);
        self.report.reach(self.group.rules[0].rank);
        if is_too_many {
            return self.stop(at, Failure::Error(RunError::too_many_matches(&self.group.rules[0].name)));
        }
        rows.sort_by_key(|(start, _)| *start);
        for (_, values) in rows.drain(..) {
            let firing = self.firing(at, values);
            let bytes = firing.bytes();
            self.report.push(Content::Fired(firing, bytes));
        }
        self.matcher.found.rows = rows;
    }

    fn stop(&mut self, at: i64, failure: Failure) {
        self.now = self.now.max(at);
        self.failure.get_or_insert(failure);
    }

    #[cold]
    fn fail(&mut self, fault: Fault, id: usize, at: i64) {
        let target = match &self.plan.pattern.skip {
            Skip::ToFirst(set) | Skip::ToLast(set) => set.name.as_str(),
            _ => "",
        };
        let (what, mend) = match fault {
            Fault::TooManyThreads => (
                format!("one start can go on in over {} ways", limits::THREADS),
                "let fewer variables fit the same rows, or let the `DEFINE`s read less of earlier rows",
            ),
            Fault::SkipToNoRow => (
                format!("`AFTER MATCH SKIP` goes to `{target}`, and a match has no such row"),
                "skip to a variable that every match has, or `PAST LAST ROW`",
            ),
            Fault::SkipToFirstRow => (
                format!(
                    "`AFTER MATCH SKIP` goes to `{target}`, which is the first row of a match, and would find it again"
                ),
                "skip to a later variable, or `TO NEXT ROW`",
            ),
        };
        let (rule, time) = (&self.group.rules[0].name, Timestamp::from_nanos(at));
        let message = format!("rule \"{rule}\", at {time} in {}: {what}; {mend}", self.name_of(id));
        self.stop(at, Failure::Error(RunError { message }));
    }

    fn name_of(&self, id: usize) -> String {
        let (fields, keys) = (&self.group.inputs[0].def.fields, &self.plan.keys);
        let (words, nulls) = self.partitions.key(id).split_at(keys.len());
        let part = |(place, &field): (usize, &usize)| {
            let cell = Some(words[place]).filter(|_| !nulls.contains(&(place as u64)));
            format!("{} = {}", fields[field].name, display(&self.matcher.scope.value_of(cell, &keys[place].1)))
        };
        let parts: Vec<_> = self.plan.pattern.partition.iter().enumerate().map(part).collect();
        if parts.is_empty() { "its one partition".to_owned() } else { format!("the partition {}", parts.join(", ")) }
    }

    /// What grows by more than rows.
    #[inline(always)]
    fn garbage(&self) -> usize {
        self.matcher.scope.heap().bytes() + self.matcher.judge.lists.bytes()
    }

    fn bytes(&self) -> usize {
        self.partitions.bytes() + self.garbage()
    }

    /// Forgets the partitions, the lists and the text that nothing needs, and measures the rest.
    #[cold]
    fn tidy(&mut self) {
        if self.failure.is_some() {
            return;
        }
        let (plan, lists) = (&*Arc::clone(&self.plan), &mut self.matcher.judge.lists);
        let is_forgotten = !lists.is_cached() || lists.bytes() > CACHED_BYTES.min(self.memory_limit / 4);
        // A search can have far more lists than its groups, and is slower if they do not stay cached.
        if is_forgotten {
            lists.forbid_searches();
        }
        for id in self.ids() {
            let outcome = self.matcher.review(plan, &mut self.partitions.all[id as usize], self.now);
            self.partitions.set_alarm(plan, id, &self.matcher.judge.lists, self.now);
            outcome.unwrap_or_else(|fault| self.fail(fault, id as usize, self.now));
        }
        self.partitions.tidy(plan, &mut self.intake.partitions[self.intake.next..]);
        if is_forgotten {
            let lists = &mut self.matcher.judge.lists;
            let old = std::mem::replace(lists, Lists::new(plan));
            lists.forbid_searches();
            let groups = self.partitions.all.iter_mut().flat_map(|partition| &mut partition.groups);
            groups.for_each(|group| group.list = lists.add(Arc::clone(old.threads(group.list))));
        }
        self.collect_text();
        let (allowance, outgrown) = self.budget.renew(self.bytes(), self.garbage(), self.memory_limit);
        self.allowance = allowance.max(1);
        outgrown.into_iter().for_each(|bytes| self.outgrow(bytes));
    }

    fn collect_text(&mut self) {
        let (plan, pinned) = (&*self.plan, self.plan.constants.objects().len());
        if self.matcher.scope.heap().objects().len() == pinned {
            return;
        }
        let fields = &self.group.inputs[0].def.fields;
        let is_held = |part| matches!(part, Part::Field(field) if matches!(type_of(&fields[field].ty), Type::String | Type::Decimal | Type::List(_)));
        let held: Vec<usize> = plan.layout.columns.iter().filter(|it| is_held(it.0)).map(|(_, word)| word.at).collect();
        let waiting = self.intake.words.chunks_exact(plan.layout.width).skip(self.intake.next);
        let rows = self.partitions.all.iter().flat_map(|partition| partition.rows.all()).chain(waiting);
        let keys = (0..self.partitions.all.len()).flat_map(|id| self.partitions.key(id).iter().copied());
        let mut marks = self.matcher.scope.heap().marks(pinned);
        rows.for_each(|row| held.iter().for_each(|&at| marks.mark(row[at])));
        keys.chain(self.matcher.judge.lists.words()).for_each(|word| marks.mark(word));
        let marked = marks.marked;
        self.matcher.scope.heap_mut().sweep(&marked);
        self.intake.forget_handles();
    }

    fn outgrow(&mut self, all: usize) {
        let largest = self.partitions.all.iter().enumerate().max_by_key(|(_, partition)| partition.bytes());
        let failure = match largest.filter(|_| self.budget.bytes() > all / 2) {
            None => Failure::Outgrown(all),
            Some((id, partition)) => Failure::Error(RunError {
                message: format!(
                    "the rules' state has grown to {all} bytes, over the memory limit of {}; rule \"{}\" holds the most, \
                     in {} partitions, of which the largest has {} rows and is {}; `explain` says why",
                    self.memory_limit,
                    self.group.rules[0].name,
                    self.partitions.all.len(),
                    partition.rows.end() - partition.rows.first(),
                    self.name_of(id),
                ),
            }),
        };
        self.stop(self.now, failure);
    }

    /// A stray row of another type takes the clock past the horizon, but the partitions end there all the same.
    fn drain_before(&mut self, before: (i64, u64)) -> bool {
        let is_done = self.is_drained || self.run(before, self.horizon);
        if is_done && !self.is_drained && self.intake.next_time(&self.plan) == i64::MAX && self.now < before.0 {
            self.drain(self.horizon.max(self.now));
        }
        is_done
    }

    fn finish(&mut self, instant: i64, is_complete: bool) -> bool {
        let last = instant.min(self.group.query.map_or(i64::MAX, |query| query.decided)).min(i64::MAX - 1);
        if is_complete && !self.is_drained && last >= self.horizon {
            if !self.run((instant, u64::MAX), self.horizon) {
                return false;
            }
            self.drain(self.horizon.max(self.now));
        }
        self.run((instant, u64::MAX), last)
    }
}

impl Operator for RowPatterns {
    fn take(&mut self, _input: usize, slice: Slice<'_>, picks: &mut [Pick]) {
        let own = (&*self.plan, &*self.group.inputs[0].def);
        self.intake.take(own, slice, picks, &mut self.partitions, self.matcher.scope.heap_mut());
    }

    fn process(&mut self, task: &Task<'_>, settings: &Settings, out: &mut VecDeque<Item>) -> Progress {
        self.report.configure(settings);
        self.budget.configure(settings);
        (self.memory_limit, self.horizon) = (settings.memory_limit, settings.horizon.unwrap_or(i64::MIN));
        self.matcher.found.most_values = self.memory_limit / size_of::<Value>();
        let is_done = match *task {
            Task::Open { instant, before } => {
                let has_ended = settings.ended.contains(&self.group.inputs[0].source);
                (!has_ended || self.drain_before((instant, before))) && self.run((instant, before), instant)
            }
            Task::Finish { instant } => self.finish(instant, settings.is_complete),
            Task::Facts { .. } => true,
        };
        if let Some(failure) = self.failure.clone() {
            self.report.fail(self.now, Content::Failed(failure));
        }
        self.report.hand_over(out);
        if is_done { Progress::Done } else { Progress::Paused }
    }

    fn next_deadline(&self) -> i64 {
        self.partitions.first_alarm().unwrap_or(i64::MAX).min(self.intake.next_time(&self.plan))
    }

    /// They are what draining the log would give.
    fn pending(&mut self, mut list: Option<&mut Vec<Pending>>) -> u64 {
        let found = Found { is_listed: list.is_some(), most_values: usize::MAX, ..Found::default() };
        let (plan, former) = (Arc::clone(&self.plan), std::mem::replace(&mut self.matcher.found, found));
        for id in 0..self.partitions.all.len() {
            // That gives nothing, but leaves a search only where there is no match.
            let is_searched = |all: &Partitions| all.all[id].is_searched();
            if is_searched(&self.partitions)
                && (self.wake(&plan, id as PartitionId, self.now).is_err() || is_searched(&self.partitions))
            {
                continue;
            }
            let (mut cursor, mut now) = (self.partitions.all[id].cursor, self.horizon.max(self.now));
            loop {
                let partition = &mut self.partitions.all[id];
                let outcome = self.matcher.follow(&plan, partition, cursor, Moment { now, is_drained: true });
                for ((time, seq), values) in std::mem::take(&mut self.matcher.found.rows) {
                    let order = (self.group.rules[0].rank, 0, Words::from(&[time as u64 ^ 1 << 63, seq][..]));
                    if let Some(list) = &mut list {
                        list.push(Pending { order, firing: self.firing(now, values) });
                    }
                }
                let rows = &self.partitions.all[id].rows;
                let open = outcome.ok().filter(|next| next.start < rows.end());
                let Some(next) = open.and_then(|it| Some((it, plan.deadline(rows.time(it.start))?))) else { break };
                (cursor, now) = next;
            }
        }
        std::mem::replace(&mut self.matcher.found, former).count
    }

    fn save(&mut self) -> Result<Section, Failure> {
        self.tidy();
        self.failure.clone().map_or(Ok(()), Err)?;
        let state =
            State::Partitions(section::save(&self.group, &self.plan, &self.partitions, &self.matcher, self.now));
        let entry = Entry { rule: Arc::clone(&self.group.rules[0].name), branch: 0, place: 0, state };
        let clock = saved::Clock { origin: 0, now: self.now, passed: 0, closed: false, serial: 0, opened_at: 0 };
        Ok(Section { meaning: self.group.meaning, clock, entries: vec![entry] })
    }

    fn stats(&self) -> Stats<'_> {
        let (fired, visits) = (self.report.fired(), self.matcher.scope.visits());
        Stats { fired, visits, bytes: self.budget.bytes(), absences: &[] }
    }

    fn measure(&self) -> Vec<usize> {
        vec![self.bytes()]
    }

    fn begin_warm_up(&mut self, _exact_from: i64) {}

    fn take_over(&mut self, _now: i64, _before: &dyn Fn(&str) -> Option<Predecessor>) -> Vec<Firing> {
        Vec::new()
    }
}
