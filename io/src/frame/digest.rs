//! A hash of all the bytes that were read, which can be stored and taken up again.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Up to this length every block leaves a milestone, and beyond it each doubling does.
const DENSE: u64 = 4 * TAIL;

/// How many bytes before the last row taken stay at hand, to be hashed into its position.
pub const TAIL: u64 = 1 << 16;

/// Blocks are hashed in a chain. They grow from 4 bytes to `TAIL`, so that short files are told apart too.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    /// Of the whole blocks so far.
    pub length: u64,
    chain: u64,
    /// Bits of the chain on its way.
    milestones: Vec<u16>,
}

impl Digest {
    /// Takes the whole blocks of the bytes that come next.
    pub fn add(&mut self, mut bytes: &[u8]) {
        let next = |length: u64| ((1_u64 << length.max(1).ilog2()) / 4).clamp(4, TAIL) as usize;
        while let Some((block, rest)) = bytes.split_at_checked(next(self.length)) {
            (self.chain, bytes) = (xxh3_64_with_seed(block, self.chain), rest);
            self.length += block.len() as u64;
            if self.length <= DENSE || self.length.is_power_of_two() {
                self.milestones.push(self.chain as u16);
            }
        }
    }

    /// Whether these bytes may be the first of the other's.
    pub fn may_begin(&self, other: &Digest) -> bool {
        other.milestones.starts_with(&self.milestones)
    }
}
