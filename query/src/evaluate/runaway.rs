//! Stopping rules that trigger each other without end.

use std::collections::BTreeSet;

use whilst_storage::model::Timestamp;

use super::engine::Engine;
use super::persist::persist;
use crate::plan::Plan;

/// How many firings actions may cause at one instant, and how many actions may change anything past the horizon.
const LIMIT: u64 = 1_000_000;
/// The rules that act in the last so many firings are the ones named.
const WATCHED: u64 = 10_000;

#[derive(Debug, Default)]
pub struct Runaway {
    caused: u64,
    past_horizon: u64,
    suspects: BTreeSet<usize>,
}

persist!(Runaway { caused, ..Runaway::default() });

impl Runaway {
    #[inline]
    pub fn next_instant(&mut self) {
        self.caused = 0;
    }
}

impl Engine {
    pub fn count_caused(&mut self, plan: &Plan) {
        self.runaway.caused += 1;
        if self.runaway.caused > LIMIT {
            let at = Timestamp::from_nanos(self.clock.now);
            self.stop_runaway(plan, &format!("actions caused over {LIMIT} firings at {at}"));
        }
    }

    /// For an action that inserts, changes or deletes.
    pub fn count_action(&mut self, plan: &Plan, rule: usize) {
        let runaway = &mut self.runaway;
        runaway.past_horizon += u64::from(self.clock.now > self.clock.horizon);
        if runaway.caused.max(runaway.past_horizon) > LIMIT - WATCHED {
            runaway.suspects.insert(rule);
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
