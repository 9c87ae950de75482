//! Binding each row of a memory that has the right keys and can be in time.

use super::engine::Engine;
use super::ring::{Chain, Position, Ring, mix};
use super::search::Goal;
use super::view::View;
use crate::plan::layout::{LEFT, PRESENT, TIME, WAITING};
use crate::plan::{Offset, Plan, Probe, Step};

/// After passing this many rows that are too new, a walk along a chain looks for a short cut.
const PATIENCE: u32 = 6;

/// The rows that a probe may bind, from the newest to the oldest.
#[derive(Debug)]
pub struct Walk {
    chain: Option<Chain>,
    /// Without a chain, how far back the next row is.
    stride: u64,
    /// The value of the first key. Any others are compared by evaluating them again.
    key: u64,
    pub position: Position,
    pub earliest: i64,
}

impl Walk {
    /// The next row that entered in time, whatever its keys.
    #[inline(always)]
    pub fn next(&mut self, ring: &Ring) -> Option<Position> {
        let position = self.position;
        if position < ring.tail || (ring.word(position, TIME) as i64) < self.earliest {
            return None;
        }
        self.position = self.chain.map_or(position - self.stride, |chain| ring.older(chain, position));
        Some(position)
    }
}

impl Engine {
    #[inline(never)]
    pub fn probe(&mut self, plan: &Plan, probe: &Probe, rest: &[Step], goal: Goal<'_>) -> bool {
        let Some(mut walk) = self.walk(plan, probe, None) else { return false };
        let (seed, mut newer, mut stop) = (self.scope.rings[probe.row].bound, None, false);
        while !stop && let Some(position) = walk.next(&self.scope.rings[probe.row]) {
            let ring = &mut self.scope.rings[probe.row];
            let view = if probe.remembers { &self.pass.view } else { &View::Now };
            if probe.tracked && !view.shows(ring.row(position)) {
                // What has left for good need not be walked past again.
                let is_gone = !probe.remembers && !matches!(ring.word(position, LEFT), PRESENT | WAITING);
                if let (Some(chain), Some(newer), true) = (walk.chain, newer, is_gone) {
                    ring.unlink(chain, newer, position);
                    continue;
                }
            } else if self.bind_if_keyed(probe, &walk, position) {
                stop = self.search(plan, rest, goal);
            }
            newer = Some(position);
        }
        // The row that changed may be of this very pattern.
        self.scope.rings[probe.row].bound = seed;
        stop
    }

    /// `times` are the entry times that can match, if those are not the probe's own.
    #[inline(always)]
    pub fn walk(&mut self, plan: &Plan, probe: &Probe, times: Option<(i64, i64)>) -> Option<Walk> {
        let (mut key, mut hash) = (0, 0);
        if let Some((first, others)) = probe.keys.split_first() {
            key = self.scope.cell(&first.value)?;
            hash = mix(0, key);
            for other in others {
                hash = mix(hash, self.scope.cell(&other.value)?);
            }
        }
        let ring = &self.scope.rings[probe.row];
        let Some(chain) = probe.index.map(|index| ring.chain(index, hash)) else {
            let (earliest, latest) = if let Some(times) = times { times } else { self.limits(probe) };
            let newest = ring.after(latest) - 1;
            let position =
                if probe.by_step { ring.find(key, newest).filter(|&found| found <= newest)? } else { newest };
            return Some(Walk {
                chain: None,
                stride: if probe.by_step { position } else { 1 },
                key,
                position,
                earliest,
            });
        };
        let mut position = ring.newest(chain);
        if position < ring.tail {
            return None;
        }
        let ((earliest, latest), mut passed) = (if let Some(times) = times { times } else { self.limits(probe) }, 0);
        while position >= ring.head || ring.word(position, TIME) as i64 > latest {
            passed += 1;
            position = match passed {
                PATIENCE => ring.seek(&plan.memories[probe.row].layout, chain, position, (earliest, latest)),
                _ => ring.older(chain, position),
            };
            if position < ring.tail {
                return None;
            }
        }
        Some(Walk { chain: Some(chain), stride: 0, key, position, earliest })
    }

    #[inline(always)]
    pub fn bind_if_keyed(&mut self, probe: &Probe, walk: &Walk, position: Position) -> bool {
        self.scope.rings[probe.row].bind(position);
        let Some((first, others)) = probe.keys.split_first() else { return true };
        (!first.exact || self.scope.read(probe.row, first.word) == Some(walk.key))
            && others
                .iter()
                .all(|key| !key.exact || self.scope.cell(&key.value) == self.scope.read(probe.row, key.word))
    }

    #[inline(always)]
    pub fn limits(&self, probe: &Probe) -> (i64, i64) {
        let time = |offset: &Offset| (self.scope.rings[offset.row].read(offset.at) as i64).saturating_add(offset.nanos);
        let mut earliest = probe.earliest.iter().fold(i64::MIN, |earliest, offset| earliest.max(time(offset)));
        for offset in &probe.earliest_end {
            earliest = earliest.max(time(offset).saturating_sub(self.scope.rings[probe.row].longest));
        }
        (earliest, probe.latest.iter().fold(i64::MAX, |latest, offset| latest.min(time(offset))))
    }
}
