//! Keeping a long run small: dropping what no rule can use, and holding it to its memory limit.

use super::engine::Engine;
use super::matcher::{Matcher, Parts};
use crate::operators::common::Budget;
use crate::operators::contract::Settings;
use crate::plan::GroupPlan;
use crate::state::Bytes;

#[derive(Debug, Default)]
pub struct Upkeep {
    /// The serial at which the next round is due.
    serial: u64,
    budget: Budget,
}

impl Upkeep {
    pub fn configure(&mut self, settings: &Settings) {
        self.budget.configure(settings);
    }

    pub fn bytes(&self) -> usize {
        self.budget.bytes()
    }

    #[inline(always)]
    pub fn is_due(&self, matcher: &Matcher) -> bool {
        matcher.clock().serial() >= self.serial || self.budget.is_exceeded_by(matcher.scope().heap().bytes())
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
        let bytes = measure(plan, engine).into_iter().sum();
        let Parts { scope, clock, guard, .. } = engine.matcher_mut().parts();
        let (work, outgrown) = self.budget.renew(bytes, scope.heap().bytes(), guard.memory_limit());
        outgrown.into_iter().for_each(|all| guard.outgrow(all));
        self.serial = clock.serials_ahead(work);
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
