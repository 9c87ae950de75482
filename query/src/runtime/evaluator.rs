//! Takes sorted batches and clock advances, and gives firings.

use std::ops::Range;
use std::sync::Arc;

use whilst_storage::model::{Batch, Timestamp};

use super::lane::Lane;
use super::merge::Merge;
use super::position::Position;
use crate::checkpoint::saved::State;
use crate::checkpoint::{Checkpoint, Section};
use crate::operators::{
    Content, Failure, Firing, Operator, Predecessor, Progress, RunError, Settings, Task, restore, start,
};
use crate::plan::{Detail, Plan};

/// With this many bytes of firings waiting, the evaluator pauses for them to be taken.
const HELD_BYTES: usize = 1 << 20;

/// How one rule group begins.
#[derive(Debug, Clone, Copy)]
pub enum Beginning<'a> {
    /// Knowing nothing. It is given every fact, and the events from this time on.
    Fresh { events_from: i64 },
    /// The same for rules that are new or changed, which then [take over](Evaluator::take_over). They are exact from a time on.
    WarmUp { events_from: i64, exact_from: i64 },
    /// From what it knew at a position.
    Saved(&'a Section, Position),
    /// It is not run.
    Off,
}

#[derive(Debug)]
struct RuleGroup {
    operator: Box<dyn Operator>,
    /// It is given no row up to here, and no event before that time.
    after: Position,
    events_from: i64,
    is_warming_up: bool,
    is_paused: bool,
}

#[derive(Debug)]
pub struct Evaluator {
    plan: Arc<Plan>,
    /// By rule group, as is the next, which is the earliest instant at which each has work.
    groups: Vec<Option<RuleGroup>>,
    wake: Vec<i64>,
    /// By source.
    lanes: Vec<Lane>,
    merge: Merge,
    settings: Settings,
    /// What the groups that have paused are doing.
    task: Option<Task<'static>>,
    /// The instant that is open.
    now: i64,
    has_first_facts: bool,
    firings: Vec<Firing>,
    /// Their bytes, and what caused the last of them.
    held: usize,
    last_cause: Option<(i64, Option<u64>)>,
    fired: u64,
    peak_bytes: usize,
    failure: Option<RunError>,
    /// Whether it was finished before the horizon, where nothing counts as pending.
    cut_short: bool,
}

impl Evaluator {
    pub fn new(plan: Arc<Plan>, origin: Timestamp) -> Self {
        let beginnings = vec![Beginning::Fresh { events_from: i64::MIN }; plan.groups.len()];
        Evaluator::resume(plan, origin, &beginnings).0
    }

    /// With a beginning for each rule group. Also gives the groups whose sections cannot be read, which are off.
    pub fn resume(plan: Arc<Plan>, origin: Timestamp, beginnings: &[Beginning<'_>]) -> (Self, Vec<usize>) {
        let group = |(own, beginning): (&Arc<_>, &Beginning<'_>)| {
            let (mut operator, after, events_from) = match *beginning {
                Beginning::Fresh { events_from } | Beginning::WarmUp { events_from, .. } => {
                    (start(own, origin.as_nanos()), Position::START, events_from)
                }
                Beginning::Saved(section, at) => (restore(own, section)?, at, i64::MIN),
                Beginning::Off => return None,
            };
            if let Beginning::WarmUp { exact_from, .. } = *beginning {
                operator.begin_warm_up(exact_from);
            }
            let is_warming_up = matches!(beginning, Beginning::WarmUp { .. });
            Some(RuleGroup { operator, after, events_from, is_warming_up, is_paused: false })
        };
        let groups: Vec<_> = plan.groups.iter().zip(beginnings).map(group).collect();
        let is_unreadable = |&at: &usize| groups[at].is_none() && !matches!(beginnings[at], Beginning::Off);
        let unreadable = (0..groups.len()).filter(is_unreadable).collect();
        let evaluator = Evaluator {
            wake: groups.iter().map(|it| it.as_ref().map_or(i64::MAX, |it| it.operator.next_deadline())).collect(),
            lanes: plan.sources().iter().map(|source| Lane::new(source.def.arrives)).collect(),
            merge: Merge::new(groups.len(), beginnings.iter().map(next_ticket).max().unwrap_or(0)),
            settings: Settings {
                report_from: i64::MIN,
                horizon: None,
                is_complete: false,
                ended: Vec::new(),
                silences: Arc::new([]),
                memory_limit: usize::MAX,
                measured_bytes: 0,
                operators: groups.iter().flatten().count().max(1),
                pause_at: HELD_BYTES,
            },
            groups,
            plan,
            task: None,
            now: origin.as_nanos(),
            has_first_facts: false,
            firings: Vec::new(),
            held: 0,
            last_cause: None,
            fired: 0,
            peak_bytes: 0,
            failure: None,
            cut_short: false,
        };
        (evaluator, unreadable)
    }

    /// Firings with an earlier `at` run their actions but are not reported.
    pub fn report_from(&mut self, from: Timestamp) {
        self.settings.report_from = from.as_nanos();
    }

    /// The years in which the log has nothing. Each must be given, as it will stay, before the clock goes into it.
    pub fn set_silences(&mut self, silences: &[Range<i64>]) {
        self.settings.silences = silences.into();
    }

    pub fn set_memory_limit(&mut self, bytes: usize) {
        (self.settings.memory_limit, self.settings.pause_at) = (bytes, HELD_BYTES.min(1 + bytes / 8));
    }

    pub(crate) fn set_horizon(&mut self, horizon: Timestamp, drain: bool) {
        (self.settings.horizon, self.settings.is_complete) = (Some(horizon.as_nanos()), drain);
    }

    /// Queues rows. They are sorted, and come after all that was pushed for this source; none enters before the clock.
    pub fn push(&mut self, source: usize, batch: Batch) {
        self.lanes[source].push(batch);
    }

    /// Enters undated facts together, at the present instant. The first call, at the origin, is for all that came before it.
    pub fn enter_undated(&mut self, facts: &[(usize, Batch)]) -> Result<(), RunError> {
        let is_first = !std::mem::replace(&mut self.has_first_facts, true);
        let Some(seq) = facts.iter().find_map(|(_, batch)| (!batch.is_empty()).then(|| batch.seq.get(0) as u64)) else {
            return Ok(());
        };
        let (task, at) = (Task::Facts { instant: self.now, facts }, Position { time: self.now, seq });
        let plan = Arc::clone(&self.plan);
        let mut readers: Vec<_> =
            facts.iter().flat_map(|(source, _)| &plan.routes[*source].all).map(|it| it.group).collect();
        readers.sort_unstable();
        readers.dedup();
        for index in readers {
            let has_them = |group: &RuleGroup| group.after >= at || (is_first && group.after > Position::START);
            if self.groups[index].as_ref().is_some_and(|group| !has_them(group)) {
                self.process(index, &task);
            }
        }
        self.drain(usize::MAX).map(drop)
    }

    /// Enters the queued rows with an entry time up to and including `to`, and closes every instant before it.
    pub fn advance(&mut self, to: Timestamp) -> Result<Progress, RunError> {
        let instant = to.as_nanos().min(i64::MAX - 1);
        self.run(instant, Task::Open { instant, before: u64::MAX })
    }

    /// Enters all that is queued and closes every instant up to the horizon, or all of them if `drain`. Nothing may follow.
    pub fn finish(&mut self, horizon: Timestamp, drain: bool) -> Result<Progress, RunError> {
        self.set_horizon(horizon, drain);
        self.finish_at(if drain || self.plan.query.is_some() { i64::MAX } else { horizon.as_nanos() })
    }

    /// Closes every instant up to and including `last`.
    pub(crate) fn finish_at(&mut self, last: i64) -> Result<Progress, RunError> {
        self.cut_short = self.settings.horizon.is_some_and(|horizon| last < horizon);
        self.run(last, Task::Finish { instant: last })
    }

    /// Goes slice by slice through the rows up to an instant, and ends with a task.
    fn run(&mut self, last: i64, end: Task<'static>) -> Result<Progress, RunError> {
        loop {
            if self.drain(self.settings.pause_at)? == Progress::Paused {
                return Ok(Progress::Paused);
            }
            let lanes = self.lanes.iter().enumerate().filter_map(|(source, lane)| Some((lane.next()?, source)));
            let next = lanes.min().filter(|(next, _)| next.time <= last);
            let task = next.map_or(end.clone(), |(next, _)| Task::Open { instant: next.time, before: next.seq });
            match (self.task.take(), next) {
                (Some(done), Some((_, source))) if done.is_like(&task) => self.select(source),
                (Some(done), None) if done.is_like(&task) => return Ok(Progress::Done),
                _ => self.begin(task),
            }
        }
    }

    /// Wakes the groups that have work for it.
    fn begin(&mut self, task: Task<'static>) {
        let (Task::Open { instant, .. } | Task::Finish { instant } | Task::Facts { instant, .. }) = task;
        let mut latest = if matches!(task, Task::Finish { .. }) { i64::MAX } else { instant };
        if self.settings.is_complete && Some(instant) > self.settings.horizon {
            let ended = Vec::from_iter((0..self.lanes.len()).filter(|&source| self.lanes[source].next().is_none()));
            // A row pattern that only waits for its next row has no deadline, and must hear that none will come.
            if ended != self.settings.ended {
                (self.settings.ended, latest) = (ended, i64::MAX);
            }
        }
        for index in 0..self.groups.len() {
            if self.wake[index] <= latest {
                self.process(index, &task);
            }
        }
        (self.now, self.task) = (self.now.max(instant), Some(task));
    }

    fn process(&mut self, index: usize, task: &Task<'_>) {
        let Some(RuleGroup { operator, is_paused, .. }) = &mut self.groups[index] else { return };
        let before = operator.stats();
        let (fired, bytes) = (before.fired, before.bytes);
        *is_paused = self.merge.fill(index, |out| operator.process(task, &self.settings, out)) == Progress::Paused;
        self.wake[index] = operator.next_deadline();
        let after = operator.stats();
        self.fired += if self.plan.detail == Detail::Count { after.fired - fired } else { 0 };
        self.settings.measured_bytes = (self.settings.measured_bytes + after.bytes).saturating_sub(bytes);
        self.peak_bytes = self.peak_bytes.max(self.settings.measured_bytes);
    }

    /// Hands the next slice of a source to the groups that accept any of it.
    fn select(&mut self, source: usize) {
        let (routes, def) = (&self.plan.routes[source], &self.plan.sources()[source].def);
        self.lanes[source].select(routes, |slice, picks| {
            let route = &routes.all[picks[0].route];
            let Some(group) = &mut self.groups[route.group] else { return };
            let known =
                group.after.max(if def.is_event() { Position::before(group.events_from) } else { Position::START });
            let is_new = |row: usize| Position::of_row(slice.batch, def.arrives, row) > known;
            if known.time > i64::MIN && !is_new(slice.first) {
                picks
                    .iter_mut()
                    .for_each(|pick| drop(pick.rows.drain(..pick.rows.partition_point(|&row| !is_new(row as usize)))));
            }
            group.operator.take(route.input, slice, picks);
            self.wake[route.group] = group.operator.next_deadline();
        });
    }

    /// Takes the groups' firings in order. It pauses with so many bytes waiting, but only between two causes.
    fn drain(&mut self, pause_at: usize) -> Result<Progress, RunError> {
        while let (Some(cause), None) = (self.merge.next_cause(), &self.failure) {
            if self.last_cause.replace(cause) != Some(cause) && self.held >= pause_at {
                return Ok(Progress::Paused);
            }
            let Some((content, emptied)) = self.merge.pop() else { break };
            match content {
                Content::Fired(firing, bytes) if self.held + bytes > self.settings.memory_limit => {
                    self.failure = Some(RunError::too_many_matches(&firing.rule));
                }
                Content::Fired(firing, bytes) => {
                    (self.held, self.fired) = (self.held + bytes, self.fired + 1);
                    self.firings.push(firing);
                }
                Content::Scheduled(_) => {}
                Content::Failed(failure) => self.failure = Some(self.error(failure)),
            }
            let is_paused = |index: &usize| self.groups[*index].as_ref().is_some_and(|group| group.is_paused);
            if let Some((index, task)) = emptied.filter(is_paused).zip(self.task.clone()) {
                self.process(index, &task);
            }
        }
        self.failure.clone().map_or(Ok(Progress::Done), Err)
    }

    fn error(&self, failure: Failure) -> RunError {
        let bytes = match failure {
            Failure::Error(error) => return error,
            Failure::Outgrown(bytes) => bytes,
        };
        let (largest, _) = self.bytes_by_rule().into_iter().max_by_key(|(_, bytes)| *bytes).unwrap_or_default();
        let message = format!(
            "the rules' state has grown to {bytes} bytes, over the memory limit of {}; rule \"{largest}\" holds the most, and `explain` says why",
            self.settings.memory_limit
        );
        RunError { message }
    }

    /// Where `advance` has paused: the first instant of which not all has been given, and the sequence number of the next row
    /// there that fires anything, if one does. That is 0 if nothing of the instant has been given. Rule groups may have got further.
    pub fn place(&self) -> (Timestamp, Option<u64>) {
        let (instant, seq) = self.merge.next_cause().unwrap_or((self.now, None));
        (Timestamp::from_nanos(instant), seq)
    }

    /// Under `Detail::Count` there are none: read `fired`.
    pub fn take_firings(&mut self) -> Vec<Firing> {
        self.held = 0;
        std::mem::take(&mut self.firings)
    }

    /// How many firings have been reported.
    pub fn fired(&self) -> u64 {
        self.fired
    }

    /// How many rows and members the rules have looked at. Unlike time, that is the same in every run.
    pub fn visits(&self) -> u64 {
        self.groups.iter().flatten().map(|group| group.operator.stats().visits).sum()
    }

    fn operators(&mut self) -> impl Iterator<Item = &mut Box<dyn Operator>> {
        self.groups.iter_mut().flatten().map(|group| &mut group.operator)
    }

    /// The matches that wait for a deadline, which is their `at`.
    pub fn pending(&mut self) -> Vec<Firing> {
        let mut pending = Vec::new();
        self.wake_sessions();
        if !self.cut_short {
            self.operators().for_each(|operator| _ = operator.pending(Some(&mut pending)));
        }
        pending.sort_by(|one, other| (one.firing.at, &one.order).cmp(&(other.firing.at, &other.order)));
        pending.into_iter().map(|pending| pending.firing).collect()
    }

    /// How many those are, which takes no memory.
    pub fn count_pending(&mut self) -> u64 {
        self.wake_sessions();
        if self.cut_short { 0 } else { self.operators().map(|operator| operator.pending(None)).sum() }
    }

    /// What an open session would match depends on the deadlines that have passed, and an idle group's clock lags.
    fn wake_sessions(&mut self) {
        for index in 0..self.groups.len() {
            let has_sessions = self.plan.groups[index].running.iter().any(|it| it.session_gap.is_some());
            let Some(group) = self.groups[index].as_ref().filter(|_| has_sessions) else { continue };
            let instant = self.now.max(group.after.time);
            if self.settings.horizon.is_none() && self.wake[index] > instant {
                self.process(index, &Task::Open { instant, before: 0 });
            }
        }
    }

    /// The matches whose timer has yet to give its only tick, which is their `at`. They do not count as pending.
    pub fn timed(&mut self) -> Vec<Firing> {
        self.operators().flat_map(|operator| operator.timed()).collect()
    }

    /// For each source of which an absence was decided in a reported firing, the latest such deadline.
    pub fn absences(&self) -> Vec<(usize, Timestamp)> {
        let mut latest = vec![None; self.lanes.len()];
        for (group, own) in self.groups.iter().zip(&self.plan.groups) {
            let absences = group.iter().flat_map(|group| group.operator.stats().absences);
            absences.zip(&own.inputs).for_each(|(at, input)| latest[input.source] = latest[input.source].max(*at));
        }
        (0..).zip(latest).filter_map(|(source, at)| Some((source, Timestamp::from_nanos(at?)))).collect()
    }

    /// The state of each rule. It takes as long as that is large.
    pub fn bytes_by_rule(&self) -> Vec<(Arc<str>, usize)> {
        let groups = self.groups.iter().zip(&self.plan.groups).filter_map(|(group, own)| Some((group.as_ref()?, own)));
        groups.flat_map(|(group, own)| own.rule_names().cloned().zip(group.operator.measure())).collect()
    }

    pub fn state_bytes(&self) -> usize {
        self.groups.iter().flatten().flat_map(|group| group.operator.measure()).sum()
    }

    /// The most that the state was found to be, over the times that it was tidied and now.
    pub fn peak_state_bytes(&self) -> usize {
        self.peak_bytes.max(self.state_bytes())
    }

    /// The state of the rule groups that are wanted. Take it after `advance` is `Done`; rows that are still queued are not in it.
    pub fn checkpoint(&mut self, mut is_wanted: impl FnMut(usize) -> bool) -> Result<Checkpoint, RunError> {
        let mut sections = Vec::new();
        for index in (0..self.groups.len()).filter(|&index| is_wanted(index)) {
            let Some(group) = &mut self.groups[index] else { continue };
            let before = group.operator.stats().bytes;
            let saved = group.operator.save();
            self.settings.measured_bytes =
                (self.settings.measured_bytes + group.operator.stats().bytes).saturating_sub(before);
            sections.push(saved.map_err(|failure| self.error(failure))?);
        }
        Ok(Checkpoint::new(sections))
    }

    /// Takes the rule groups that another evaluator of the same plan runs, in place of its own. Both have advanced to the
    /// same position, and hold no rows.
    pub fn graft(&mut self, other: Evaluator) {
        let bytes = |group: &Option<RuleGroup>| group.as_ref().map_or(0, |it| it.operator.stats().bytes);
        for (index, group) in other.groups.into_iter().enumerate().filter(|(_, group)| group.is_some()) {
            self.settings.measured_bytes =
                (self.settings.measured_bytes + bytes(&group)).saturating_sub(bytes(&self.groups[index]));
            (self.groups[index], self.wake[index]) = (group, other.wake[index]);
        }
        self.lanes.iter_mut().zip(&other.lanes).for_each(|(lane, other)| lane.number_after(other));
        self.merge.number_after(&other.merge);
    }

    /// Tells `found` which rows of a source each rule group may have a use for, in any order and perhaps more than once.
    pub fn accepted(plan: &Plan, source: usize, rows: Batch, mut found: impl FnMut(usize, &[u32])) {
        let (mut lane, routes) = (Lane::new(plan.sources()[source].def.arrives), &plan.routes[source]);
        lane.push(rows);
        while lane.next().is_some() {
            lane.select(routes, |_, picks| picks.iter().for_each(|it| found(routes.all[it.route].group, &it.rows)));
        }
    }

    /// Ends the warm-up of new and changed rules. What was told under the same rule names stays told: `before` has the state
    /// of those rules, and `names` the names of all that there were. Gives the firings of the `@once` episodes that hold and
    /// were never told, and the ends of those that no longer hold. The rules in `ended` have [ended](Self::ends_of) their own.
    pub fn take_over(&mut self, before: &Checkpoint, names: &[&str], ended: &[String]) -> Vec<Firing> {
        let predecessor = |name: &str| -> Option<Predecessor> {
            let entries = before.sections().iter().flat_map(|section| &section.entries).filter(|it| &*it.rule == name);
            let gates = entries.map(|it| &it.state).filter(|state| match state {
                State::Begun(_) => !ended.iter().any(|it| it == name),
                _ => matches!(state, State::Episodes(_) | State::Cooldowns(_)),
            });
            names.contains(&name).then(|| gates.cloned().collect())
        };
        let mut untold = Vec::new();
        for group in self.groups.iter_mut().flatten().filter(|group| group.is_warming_up) {
            group.is_warming_up = false;
            untold.extend(group.operator.take_over(self.now, &predecessor));
        }
        untold.sort_by_key(|firing| firing.at);
        untold
    }

    /// The `@once` episodes that have fired and are not over, oldest first. Each is a firing at the present instant.
    pub fn open_episodes(&self) -> Vec<Firing> {
        let groups = self.groups.iter().flatten();
        let mut open = Vec::from_iter(groups.flat_map(|group| group.operator.open_episodes(self.now)));
        open.sort_by_key(|firing| firing.episode.as_ref().map(|episode| episode.began));
        open
    }

    /// The ends of the open episodes of these rules, which stop here.
    pub fn ends_of(&self, rules: &[String]) -> Vec<Firing> {
        let open = self.open_episodes().into_iter().filter(|firing| rules.iter().any(|name| **name == *firing.rule));
        open.map(Firing::into_end).collect()
    }
}

/// Above the ticket of each event that waits in a section.
fn next_ticket(beginning: &Beginning<'_>) -> u64 {
    let Beginning::Saved(section, _) = beginning else { return 0 };
    let events =
        section.entries.iter().flat_map(|it| if let State::Scheduled(all) = &it.state { &all[..] } else { &[] });
    events.map(|event| event.ticket.saturating_add(1)).max().unwrap_or(0)
}
