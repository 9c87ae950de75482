//! When an operator next collects its garbage and measures itself, and whether it has outgrown the memory limit.

use crate::operators::contract::Settings;

/// The least work between two rounds. A round costs about as much as the state has words, so that much comes on top.
const LEAST_WORK: u64 = 16_384;
/// The garbage that all operators together may have before any is collected, and that one may have.
const LEAST_GARBAGE: (usize, usize) = (1 << 20, 1 << 15);

#[derive(Debug, Default)]
pub struct Budget {
    /// The size of the heap at which the next round is due.
    heap_bytes: usize,
    /// The state as of the last round, and that of all other operators.
    bytes: usize,
    others: usize,
    operators: usize,
}

impl Budget {
    pub fn configure(&mut self, settings: &Settings) {
        (self.others, self.operators) = (settings.measured_bytes.saturating_sub(self.bytes), settings.operators);
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline(always)]
    pub fn is_exceeded_by(&self, heap_bytes: usize) -> bool {
        heap_bytes > self.heap_bytes
    }

    /// Ends a round that found so much state. Gives how many rows may come before the next, and the state of all
    /// operators if that is over the limit.
    pub fn renew(&mut self, bytes: usize, heap_bytes: usize, limit: usize) -> (u64, Option<usize>) {
        let (all, operators) = (bytes + self.others, self.operators.max(1));
        // State that is near its limit is measured sooner.
        let room = limit.saturating_sub(all).max(limit / 8) / operators;
        let garbage = (LEAST_GARBAGE.0 / operators).max(LEAST_GARBAGE.1);
        (self.bytes, self.heap_bytes) = (bytes, heap_bytes + (garbage + bytes).min(room));
        ((LEAST_WORK + bytes as u64 / 8).min(1 + room as u64 / 64), (all > limit).then_some(all))
    }
}
