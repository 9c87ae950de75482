//! Keeping a long run small: dropping what no rule can use, and holding it to its memory limit.

use super::engine::Engine;
use super::intake::Intake;
use super::persist::{Bytes, Persist};
use crate::plan::Plan;

/// The least work between two rounds. A round costs about as much as the state has words, so that much comes on top.
const LEAST_WORK: u64 = 16_384;
const LEAST_GARBAGE: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Upkeep {
    /// The step, and the size of the heap, from which the next round is due.
    step: u64,
    heap_bytes: usize,
    pub peak_bytes: usize,
}

impl Upkeep {
    #[inline(always)]
    pub fn keep_up(&mut self, plan: &Plan, engine: &mut Engine, intake: &mut Intake) {
        if self.is_due(engine) {
            self.round(plan, engine, intake);
        }
    }

    #[inline(always)]
    pub fn is_due(&self, engine: &Engine) -> bool {
        engine.clock.step >= self.step || engine.scope.heap.bytes() > self.heap_bytes
    }

    /// Only between changes, when nothing but the state holds a handle.
    #[cold]
    pub fn round(&mut self, plan: &Plan, engine: &mut Engine, intake: &mut Intake) {
        // A query that is being answered walks its rings by position.
        if engine.clock.now < i64::MAX {
            engine.prune(plan);
        }
        engine.slides.clear();
        let pinned = plan.constants.objects().len();
        if engine.scope.heap.objects().len() > pinned {
            let mut marks = engine.scope.heap.marks(pinned);
            engine.save(&mut marks);
            engine.scope.rings.iter().for_each(|ring| ring.show(ring.head..ring.written, &mut marks));
            intake.forget_handles();
            let marked = marks.marked;
            engine.scope.heap.sweep(&marked);
        }
        let bytes = engine.bytes();
        self.peak_bytes = self.peak_bytes.max(bytes);
        if bytes > engine.memory_limit {
            engine.fail_for_size(plan, bytes);
        }
        // State that is near its limit is measured sooner.
        let room = engine.memory_limit.saturating_sub(bytes).max(engine.memory_limit / 8);
        self.step = engine.clock.steps_ahead((LEAST_WORK + bytes as u64 / 8).min(1 + room as u64 / 64));
        self.heap_bytes = engine.scope.heap.bytes() + (LEAST_GARBAGE + bytes).min(room);
    }
}

impl Engine {
    pub fn forget(&mut self, plan: &Plan) {
        for (id, memory) in plan.memories.iter().enumerate() {
            let needed = self.needed(memory);
            self.scope.rings[id].forget(needed);
        }
    }

    fn prune(&mut self, plan: &Plan) {
        for (id, memory) in plan.memories.iter().enumerate() {
            let needed = self.needed(memory);
            let ring = &mut self.scope.rings[id];
            if ring.written == ring.head {
                ring.reserve(&memory.layout, needed, 0)
            } else {
                ring.forget(needed)
            }
            self.prune_places(memory, id);
        }
        self.episodes.iter_mut().for_each(|episodes| episodes.prune(self.clock.now));
    }

    pub fn bytes(&self) -> usize {
        let mut bytes = Bytes(self.scope.heap.bytes());
        self.save(&mut bytes);
        bytes.0
    }

    fn fail_for_size(&mut self, plan: &Plan, bytes: usize) {
        let mut shares: Vec<Bytes> = plan.rules.iter().map(|_| Bytes(0)).collect();
        for (id, memory) in plan.memories.iter().enumerate() {
            self.scope.rings[id].save(&mut shares[memory.rule]);
            self.windows[id].save(&mut shares[memory.rule]);
        }
        self.deadlines
            .iter()
            .enumerate()
            .for_each(|(block, deadlines)| deadlines.save(&mut shares[plan.rule_of(block)]));
        self.tallies
            .iter()
            .zip(&plan.tallies)
            .for_each(|(state, tally)| state.save(&mut shares[plan.rule_of(tally.block)]));
        self.episodes.iter().zip(&mut shares).for_each(|(episodes, share)| episodes.save(share));
        let largest =
            plan.rules.iter().zip(&shares).max_by_key(|(_, share)| share.0).map_or("", |(rule, _)| &rule.name);
        self.fail(format!(
            "the rules' state has grown to {bytes} bytes, over the memory limit of {}; rule \"{largest}\" holds the most, and `explain` says why",
            self.memory_limit
        ));
    }
}
