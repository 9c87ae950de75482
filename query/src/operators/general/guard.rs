//! Stopping a run that cannot go on: rules that trigger each other without end, or that outgrow the memory limit.

use std::collections::BTreeSet;

use whilst_storage::model::Timestamp;

use super::clock::Clock;
use crate::operators::firing::{Failure, RunError};
use crate::plan::GroupPlan;

/// How many firings actions may cause at one instant, and how many actions may change anything past the horizon.
const LIMIT: u64 = 1_000_000;
/// How much text, and how many lists, those firings may make at one instant. A loop that appends gets there far sooner.
const MOST_BYTES: usize = 1 << 30;
/// The rules that act in the last so many firings are the ones named.
const WATCHED: u64 = 10_000;

#[derive(Debug)]
pub struct Guard {
    memory_limit: usize,
    failure: Option<Failure>,
    caused: u64,
    /// The size of the heap at the first of them.
    heap_bytes: usize,
    /// The shortest that the agenda was when an action of this instant made a match.
    fewest_queued: Option<usize>,
    past_horizon: u64,
    suspects: BTreeSet<usize>,
}

impl Guard {
    pub fn new() -> Guard {
        let (memory_limit, suspects) = (usize::MAX, BTreeSet::new());
        Guard { memory_limit, failure: None, caused: 0, heap_bytes: 0, fewest_queued: None, past_horizon: 0, suspects }
    }

    #[inline]
    pub fn memory_limit(&self) -> usize {
        self.memory_limit
    }

    pub fn set_memory_limit(&mut self, bytes: usize) {
        self.memory_limit = bytes;
    }

    #[inline(always)]
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    #[cold]
    pub fn fail(&mut self, error: RunError) {
        self.failure.get_or_insert(Failure::Error(error));
    }

    #[cold]
    pub fn outgrow(&mut self, bytes: usize) {
        self.failure.get_or_insert(Failure::Outgrown(bytes));
    }

    #[inline]
    pub fn next_instant(&mut self) {
        (self.caused, self.fewest_queued) = (0, None);
    }

    /// For a firing that an action has caused.
    pub fn count_caused(&mut self, plan: &GroupPlan, clock: &Clock, heap_bytes: usize) {
        if self.caused == 0 {
            self.heap_bytes = heap_bytes;
        }
        self.caused += 1;
        if self.caused > LIMIT {
            self.stop(plan, &format!("actions caused over {LIMIT} firings at {}", now(clock)));
        }
    }

    /// For a match of a rule that the action of `actor` makes, with so many on the agenda. A rule that joins its own inserts
    /// queues far more than it fires, and would run out of memory long before it had fired too often.
    pub fn count_queued(&mut self, plan: &GroupPlan, clock: &Clock, [actor, rule]: [usize; 2], queued: usize) {
        let fewest = self.fewest_queued.get_or_insert(queued);
        *fewest = queued.min(*fewest);
        if (self.caused > 0 || actor == rule) && (queued - *fewest) as u64 > LIMIT {
            self.suspects.extend([actor, rule]);
            self.stop(plan, &format!("actions queued over {LIMIT} firings at {}", now(clock)));
        }
    }

    /// For an action that inserts, changes or deletes.
    pub fn count_action(&mut self, plan: &GroupPlan, clock: &Clock, rule: usize, heap_bytes: usize) {
        let most_bytes = MOST_BYTES.min(self.memory_limit);
        let made = if self.caused > 0 { heap_bytes.saturating_sub(self.heap_bytes) } else { 0 };
        self.past_horizon += u64::from(clock.is_past_horizon());
        if self.caused.max(self.past_horizon) > LIMIT - WATCHED || made > most_bytes / 4 {
            self.suspects.insert(rule);
        }
        if made > most_bytes {
            self.stop(plan, &format!("actions made over {most_bytes} bytes of values at {}", now(clock)));
        } else if self.past_horizon > LIMIT {
            self.stop(plan, &format!("over {LIMIT} actions ran after the end of the log"));
        }
    }

    fn stop(&mut self, plan: &GroupPlan, what: &str) {
        let names: Vec<String> = self.suspects.iter().map(|&rule| format!("\"{}\"", plan.rules[rule].name)).collect();
        let message = format!(
            "runaway rules: {} keep{} firing without end ({what}); add `no-loop`, or a constraint that the action makes false",
            names.join(" and "),
            if names.len() == 1 { "s" } else { "" }
        );
        self.fail(RunError { message });
    }
}

fn now(clock: &Clock) -> Timestamp {
    Timestamp::from_nanos(clock.now())
}
