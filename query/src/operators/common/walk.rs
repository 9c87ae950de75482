//! Finding the rows of a table that have the right keys and can be in time.

use crate::expr::Scope;
use crate::plan::layout::{Layout, TIME};
use crate::plan::{GroupPlan, Offset, Probe};
use crate::state::{Chain, Ring, RowNumber, mix};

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
    next: RowNumber,
    earliest: i64,
}

impl Walk {
    /// `times` are the entry times that can match, if those are not the probe's own.
    #[inline(always)]
    pub fn begin(plan: &GroupPlan, probe: &Probe, times: Option<(i64, i64)>, scope: &mut Scope) -> Option<Walk> {
        let (mut key, mut hash) = (0, 0);
        if let Some((first, others)) = probe.keys.split_first() {
            key = scope.cell(&first.value)?;
            hash = mix(0, key);
            for other in others {
                hash = mix(hash, scope.cell(&other.value)?);
            }
        }
        let ring = scope.ring(probe.row);
        let Some(chain) = probe.index.map(|index| ring.chain(index, hash)) else {
            let (earliest, latest) = if let Some(times) = times { times } else { limits(probe, scope) };
            let newest = ring.after(latest) - 1;
            let next = if probe.by_serial { ring.find(key, newest).filter(|&found| found <= newest)? } else { newest };
            return Some(Walk { chain: None, stride: if probe.by_serial { next } else { 1 }, key, next, earliest });
        };
        let next = ring.newest(chain);
        if next < ring.tail() {
            return None;
        }
        let (earliest, latest) = if let Some(times) = times { times } else { limits(probe, scope) };
        let next = pass_newer(&plan.tables[probe.row].layout, ring, chain, next, (earliest, latest))?;
        Some(Walk { chain: Some(chain), stride: 0, key, next, earliest })
    }

    /// The same among the rows that entered by a time.
    #[inline(always)]
    pub fn begin_by(plan: &GroupPlan, probe: &Probe, time: i64, scope: &mut Scope) -> Option<Walk> {
        let (earliest, latest) = limits(probe, scope);
        Walk::begin(plan, probe, Some((earliest, latest.min(time))), scope)
    }

    /// No row that it gives entered earlier.
    pub fn earliest(&self) -> i64 {
        self.earliest
    }

    /// Gives no row that entered before this time.
    pub fn end_at(&mut self, time: i64) {
        self.earliest = self.earliest.max(time);
    }

    #[inline(always)]
    pub fn chain(&self) -> Option<Chain> {
        self.chain
    }

    /// The next row that entered in time, whatever its keys.
    #[inline(always)]
    pub fn next(&mut self, ring: &Ring) -> Option<RowNumber> {
        let number = self.next;
        if number < ring.tail() || (ring.word(number, TIME) as i64) < self.earliest {
            return None;
        }
        self.next = self.chain.map_or(number - self.stride, |chain| ring.older(chain, number));
        Some(number)
    }

    #[inline(always)]
    pub fn bind_if_keyed(&self, probe: &Probe, number: RowNumber, scope: &mut Scope) -> bool {
        scope.visit(1);
        scope.ring_mut(probe.row).bind(number);
        let Some((first, others)) = probe.keys.split_first() else { return true };
        (!first.exact || scope.read(probe.row, first.word) == Some(self.key))
            && others.iter().all(|key| !key.exact || scope.cell(&key.value) == scope.read(probe.row, key.word))
    }
}

/// The first row of a chain, from `next` on, that has entered and is not too new.
#[inline(always)]
fn pass_newer(layout: &Layout, ring: &Ring, chain: Chain, mut next: RowNumber, times: (i64, i64)) -> Option<RowNumber> {
    let mut passed = 0;
    while next >= ring.head() || ring.word(next, TIME) as i64 > times.1 {
        passed += 1;
        next = if passed == PATIENCE { ring.seek(layout, chain, next, times) } else { ring.older(chain, next) };
        if next < ring.tail() {
            return None;
        }
    }
    Some(next)
}

/// The entry times that the bound rows allow.
#[inline(always)]
pub fn limits(probe: &Probe, scope: &Scope) -> (i64, i64) {
    let time = |offset: &Offset| (scope.ring(offset.row).read(offset.at) as i64).saturating_add(offset.nanos);
    let mut earliest = probe.earliest.iter().fold(i64::MIN, |earliest, offset| earliest.max(time(offset)));
    for offset in &probe.earliest_end {
        earliest = earliest.max(time(offset).saturating_sub(scope.ring(probe.row).longest()));
    }
    (earliest, probe.latest.iter().fold(i64::MAX, |latest, offset| latest.min(time(offset))))
}
