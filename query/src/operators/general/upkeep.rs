//! Keeping a long run small: dropping what no rule can use, and holding it to its memory limit.

use super::engine::Engine;
use super::matcher::{Matcher, Parts};
use crate::operators::contract::Settings;
use crate::plan::GroupPlan;
use crate::state::Bytes;

/// The least work between two rounds. A round costs about as much as the state has words, so that much comes on top.
const LEAST_WORK: u64 = 16_384;
/// The garbage that all operators together may have before any is collected, and that one may have.
const LEAST_GARBAGE: (usize, usize) = (1 << 20, 1 << 15);

#[derive(Debug, Default)]
pub struct Upkeep {
    /// The serial and the size of the heap at which the next round is due.
    serial: u64,
    heap_bytes: usize,
    /// The state as of the last round, and that of all other operators.
    bytes: usize,
    others: usize,
    operators: usize,
}

impl Upkeep {
    pub fn configure(&mut self, settings: &Settings) {
        (self.others, self.operators) = (settings.measured_bytes.saturating_sub(self.bytes), settings.operators);
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline(always)]
    pub fn is_due(&self, matcher: &Matcher) -> bool {
        matcher.clock().serial() >= self.serial || matcher.scope().heap().bytes() > self.heap_bytes
    }

    /// Only between changes, when nothing but the state holds a handle. Any other handle is void afterwards.
    #[cold]
    pub fn round(&mut self, plan: &GroupPlan, engine: &mut Engine) {
        let (tables, matcher) = engine.tables();
        // A query that is being answered walks its rings by row number.
        if matcher.clock().now() < i64::MAX {
            tables.prune(plan, matcher);
            let Parts { agenda, clock, .. } = matcher.parts();
            agenda.prune(clock.now());
        }
        matcher.drop_short_cuts();
        collect_garbage(plan, engine);
        self.bytes = measure(plan, engine).into_iter().sum();
        let (all, operators) = (self.bytes + self.others, self.operators.max(1));
        let Parts { scope, clock, guard, .. } = engine.matcher_mut().parts();
        if all > guard.memory_limit() {
            guard.outgrow(all);
        }
        // State that is near its limit is measured sooner.
        let room = guard.memory_limit().saturating_sub(all).max(guard.memory_limit() / 8) / operators;
        let garbage = (LEAST_GARBAGE.0 / operators).max(LEAST_GARBAGE.1);
        self.serial = clock.serials_ahead((LEAST_WORK + self.bytes as u64 / 8).min(1 + room as u64 / 64));
        self.heap_bytes = scope.heap().bytes() + (garbage + self.bytes).min(room);
    }
}

fn collect_garbage(plan: &GroupPlan, engine: &mut Engine) {
    let (scope, pinned) = (engine.matcher().scope(), plan.constants.objects().len());
    if scope.heap().objects().len() > pinned {
        let mut marks = scope.heap().marks(pinned);
        engine.show(plan, &mut marks);
        scope.rings().iter().for_each(|ring| ring.show_written_ahead(&mut marks));
        let marked = marks.marked;
        engine.matcher_mut().parts().scope.heap_mut().sweep(&marked);
    }
}

/// The bytes of each rule. The group's text counts for the rule that holds the most.
pub fn measure(plan: &GroupPlan, engine: &Engine) -> Vec<usize> {
    let mut bytes = Bytes::new(plan.rules.len());
    engine.show(plan, &mut bytes);
    let mut by_rule = bytes.by_owner();
    by_rule.iter_mut().max().into_iter().for_each(|most| *most += engine.matcher().scope().heap().bytes());
    by_rule
}
