//! Time in a monitor: which events are late, and how far the clock has got. Its matches are then those of a replay.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::stream::Run;
use super::{FAR_FUTURE, in_order};
use crate::model::{Condition, Entry, File, Record, Rule, Statement, Time, patterns, statements};

/// Which events move the clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    Events,
    Heartbeat(&'static str),
    /// None do. Only an advance does.
    Advances,
}

enum Step {
    /// An event or a dated fact whose time has come, or an undated fact.
    Enter(Record),
    Late(Record),
    Advance(Time),
}

pub struct Monitor {
    pace: Pace,
    lateness: Time,
    /// Each rule file, with the number of steps that came before it took over.
    files: Vec<(usize, File)>,
    latest: BTreeMap<Option<&'static str>, Time>,
    waiting: Vec<Record>,
    steps: Vec<Step>,
    rows: i64,
    pub clock: Option<Time>,
    /// The sequence number of each late row that the rules read, and the clock as it came.
    pub late: Vec<(i64, Time)>,
}

impl Monitor {
    pub fn new(file: &File, pace: Pace, lateness: Time) -> Monitor {
        let (files, latest) = (vec![(0, file.clone())], BTreeMap::new());
        let (waiting, steps, late) = (Vec::new(), Vec::new(), Vec::new());
        Monitor { pace, lateness, files, latest, waiting, steps, rows: 0, clock: None, late }
    }

    /// Takes entries that are there together: what the log held at the start, or else just one.
    pub fn take(&mut self, entries: &[Entry]) {
        let mut advance = None;
        for entry in entries {
            match entry {
                Entry::Advance(time) => advance = advance.max(Some(*time)),
                Entry::Row(row) => {
                    self.rows += 1;
                    self.arrive(Record { seq: Some(self.rows), ..row.clone() });
                }
            }
        }
        self.clock = self.clock.max(advance).max(self.watermark());
        let Some(clock) = self.clock else { return };
        self.waiting.sort_by_key(Record::entry);
        let due = self.waiting.partition_point(|row| row.entry() <= Some(clock));
        self.steps.extend(self.waiting.drain(..due).map(Step::Enter).chain([Step::Advance(clock)]));
    }

    pub fn change_rules(&mut self, file: &File) {
        self.files.push((self.steps.len(), file.clone()));
        self.take(&[]);
    }

    fn rules(&self) -> &[Rule] {
        &self.files.last().unwrap().1.rules
    }

    fn arrive(&mut self, row: Record) {
        let Some(entry) = row.entry() else { return self.steps.push(Step::Enter(row)) };
        if let Some(clock) = self.clock.filter(|clock| entry < *clock) {
            let mut read = self.rules().iter().flat_map(|rule| patterns(&rule.when));
            if read.any(|pattern| pattern.of.name == row.of.name && pattern.stream == row.stream) {
                self.late.push((self.rows, clock));
            }
            return self.steps.push(Step::Late(row));
        }
        let counts = match self.pace {
            Pace::Events => true,
            Pace::Heartbeat(name) => row.of.name == name,
            Pace::Advances => false,
        };
        if counts && entry < FAR_FUTURE {
            let latest = self.latest.entry(row.stream).or_insert(entry);
            *latest = entry.max(*latest);
        }
        self.waiting.push(row);
    }

    fn watermark(&self) -> Option<Time> {
        let actions = || self.rules().iter().flat_map(|rule| statements(&rule.then));
        let is_inserted = |name| {
            actions().any(|one| matches!(one, Statement::Insert(of, _) | Statement::Build(_, of, _) if of.name == name))
        };
        let read = self.rules().iter().flat_map(|rule| patterns(&rule.when));
        let read =
            read.filter(|pattern| pattern.of.is_event() && (pattern.stream.is_some() || !is_inserted(pattern.of.name)));
        let slowest = read.map(|pattern| self.latest.get(&pattern.stream)).min().filter(|_| self.pace == Pace::Events);
        Some(slowest.unwrap_or(self.latest.values().max())? - self.lateness)
    }

    /// None if the case is given up.
    pub fn matches(&self) -> Option<Vec<Json>> {
        let ends = self.files.iter().skip(1).map(|next| next.0).chain([self.steps.len()]);
        let reigns = self.files.iter().zip(ends).map(|((first, file), end)| replay(file, &self.steps[..end], *first));
        Some(reigns.collect::<Option<Vec<_>>>()?.concat())
    }
}

/// What fires in all but the first so many steps.
fn replay(file: &File, steps: &[Step], silent: usize) -> Option<Vec<Json>> {
    let (mut run, mut facts, mut found) = (None, Vec::new(), Vec::new());
    let filters = File { rules: file.rules.iter().filter(|rule| is_plain(rule)).cloned().collect(), ..file.clone() };
    for (number, step) in steps.iter().enumerate() {
        if let (None, Step::Enter(row)) = (&run, step)
            && let Some(origin) = row.entry()
        {
            run.insert(Run::new(file, origin, Time::MAX)).enter(in_order(std::mem::take(&mut facts)).0);
        }
        match (step, &mut run) {
            (Step::Enter(fact), None) => facts.push(fact.clone()),
            (Step::Enter(row), Some(run)) => {
                run.advance(row.entry().unwrap_or(Time::MIN));
                run.enter([row.clone()]);
            }
            (Step::Advance(time), run) => run.iter_mut().for_each(|run| run.advance(*time)),
            (Step::Late(row), _) => {
                let mut alone = Run::new(&filters, row.entry()?, Time::MAX);
                alone.enter([row.clone()]);
                alone.firings.iter_mut().for_each(|firing| firing["late"] = true.into());
                found.append(&mut alone.firings);
            }
        }
        run.iter_mut().for_each(|run| found.append(&mut run.firings));
        if number < silent {
            found.clear();
        }
    }
    run.is_none_or(|run| !run.budget.is_spent()).then_some(found)
}

fn is_plain(rule: &Rule) -> bool {
    use Statement::{Build, Delete, Insert, Modify};
    let is_local = |condition: &&Condition| matches!(condition, Condition::Eval(_) | Condition::From(..));
    let others: Vec<_> = rule.when.iter().filter(|condition| !is_local(condition)).collect();
    matches!(others[..], [Condition::Pattern(pattern)] if pattern.windows.is_empty())
        && (rule.timer.is_none() && rule.once.is_none() && rule.cooldown.is_none())
        && !statements(&rule.then).iter().any(|one| matches!(one, Insert(..) | Build(..) | Delete(_) | Modify(..)))
}
