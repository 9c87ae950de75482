//! A small seeded generator (SplitMix64), so that a seed means the same case on every machine and for good.

use std::cell::Cell;

pub struct Random(Cell<u64>);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(Cell::new(seed))
    }

    pub fn below(&self, bound: usize) -> usize {
        self.0.set(self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mixed = (self.0.get() ^ (self.0.get() >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    /// Both ends are included.
    pub fn between(&self, least: i64, most: i64) -> i64 {
        least + self.below((most - least + 1) as usize) as i64
    }

    pub fn percent(&self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn any<T>(&self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices: Vec<T> = choices.into_iter().collect();
        (!choices.is_empty()).then(|| choices.swap_remove(self.below(choices.len())))
    }

    /// Cuts a list into runs: one, a few, or many short ones.
    pub fn cut<'a, T>(&self, mut items: &'a [T]) -> Vec<&'a [T]> {
        let longest = self.pick(&[items.len() * 4, items.len(), items.len() / 3, items.len() / 12]) + 1;
        let mut runs = Vec::new();
        while !items.is_empty() {
            let (run, rest) = items.split_at(items.len().min(1 + self.below(longest)));
            runs.push(run);
            items = rest;
        }
        runs
    }
}
