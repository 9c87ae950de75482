//! Stopping rules that trigger each other without end.

use std::collections::BTreeSet;

use whilst_storage::model::Timestamp;

use super::engine::Engine;
use super::persist::persist;
use crate::plan::Plan;

/// How many firings actions may cause at one instant, and how many actions may change anything past the horizon.
const LIMIT: u64 = 1_000_000;
/// How much text, and how many lists, those firings may make at one instant. A loop that appends gets there far sooner.
const MOST_BYTES: usize = 1 << 30;
/// The rules that act in the last so many firings are the ones named.
const WATCHED: u64 = 10_000;

#[derive(Debug, Default)]
pub struct Runaway {
    caused: u64,
    /// The size of the heap at the first of them.
    heap_bytes: usize,
    /// The shortest that the agenda was when an action of this instant made a match.
    fewest_queued: Option<usize>,
    past_horizon: u64,
    suspects: BTreeSet<usize>,
}

persist!(Runaway { caused, heap_bytes, ..Runaway::default() });

impl Runaway {
    #[inline]
    pub fn next_instant(&mut self) {
        (self.caused, self.fewest_queued) = (0, None);
    }
}

impl Engine {
    pub fn count_caused(&mut self, plan: &Plan) {
        if self.runaway.caused == 0 {
            self.runaway.heap_bytes = self.scope.heap.bytes();
        }
        self.runaway.caused += 1;
        if self.runaway.caused > LIMIT {
            let at = Timestamp::from_nanos(self.clock.now);
            self.stop_runaway(plan, &format!("actions caused over {LIMIT} firings at {at}"));
        }
    }

    /// For a match of this rule that an action makes. A rule that joins its own inserts queues far more than it fires,
    /// and would run out of memory long before it had fired too often. True if the run is stopped.
    pub fn count_queued(&mut self, plan: &Plan, rule: usize) -> bool {
        let is_chain = self.runaway.caused > 0 || self.cause.action_of == Some(rule);
        let fewest = self.runaway.fewest_queued.get_or_insert(usize::MAX);
        *fewest = self.agenda.len().min(*fewest);
        let is_over = is_chain && (self.agenda.len() - *fewest) as u64 > LIMIT;
        if is_over {
            self.runaway.suspects.extend(self.cause.action_of.into_iter().chain([rule]));
            let at = Timestamp::from_nanos(self.clock.now);
            self.stop_runaway(plan, &format!("actions queued over {LIMIT} firings at {at}"));
        }
        is_over
    }

    /// For an action that inserts, changes or deletes.
    pub fn count_action(&mut self, plan: &Plan, rule: usize) {
        let (runaway, most_bytes) = (&mut self.runaway, MOST_BYTES.min(self.memory_limit));
        let made = if runaway.caused > 0 { self.scope.heap.bytes().saturating_sub(runaway.heap_bytes) } else { 0 };
        runaway.past_horizon += u64::from(self.clock.now > self.clock.horizon);
        if runaway.caused.max(runaway.past_horizon) > LIMIT - WATCHED || made > most_bytes / 4 {
            runaway.suspects.insert(rule);
        }
        if made > most_bytes {
            let at = Timestamp::from_nanos(self.clock.now);
            return self.stop_runaway(plan, &format!("actions made over {most_bytes} bytes of values at {at}"));
        }
        if runaway.past_horizon > LIMIT {
            self.stop_runaway(plan, &format!("over {LIMIT} actions ran after the end of the log"));
        }
    }

    fn stop_runaway(&mut self, plan: &Plan, what: &str) {
        let names: Vec<String> =
            self.runaway.suspects.iter().map(|&rule| format!("\"{}\"", plan.rules[rule].name)).collect();
        self.fail(format!(
            "runaway rules: {} keep{} firing without end ({what}); add `no-loop`, or a constraint that the action makes false",
            names.join(" and "),
            if names.len() == 1 { "s" } else { "" }
        ));
    }
}
