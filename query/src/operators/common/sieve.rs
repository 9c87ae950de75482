//! A first look for the partners of many rows at once, in a loop that reads nothing but two tables.
//!
//! Most orders have no acknowledgement that passes, or one that plainly does. Only the others need the whole search.

use crate::expr::orders;
use crate::plan::layout::TIME;
use crate::plan::{Code, Key, Offset, Order, Probe, Step, TableId, Word};
use crate::program::Comparison;
use crate::state::{Ring, RowNumber, mix};

/// The most rows that are sifted together.
pub const BLOCK: usize = 256;
/// After so many rows of a chain it gives up. The search has ways to pass over many.
const PATIENCE: usize = 8;

/// For a probe by one field, from the rows of one table.
#[derive(Debug)]
pub struct Sieve {
    index: (usize, usize),
    /// In the row that probes, and in its partner.
    key: (Word, Word),
    earliest: Offset,
    latest: Offset,
    tests: Vec<Test>,
    /// Whether a partner that passes those has passed all the steps.
    is_whole: bool,
}

/// A word of the row that probes, against one of its partner.
#[derive(Debug)]
struct Test {
    words: (Word, Word),
    comparison: Comparison,
    is_double: bool,
}

impl Test {
    fn of(step: &Step, from: TableId, to: TableId) -> Option<Test> {
        let Step::Test(Code::Compare(comparison, order @ (Order::Long | Order::Double), sides)) = step else {
            return None;
        };
        let (words, comparison) = match **sides {
            [Code::Read(one, own), Code::Read(other, theirs)] if (one, other) == (from, to) => {
                ((own, theirs), *comparison)
            }
            [Code::Read(other, theirs), Code::Read(one, own)] if (one, other) == (from, to) => {
                ((own, theirs), comparison.mirrored())
            }
            _ => return None,
        };
        Some(Test { words, comparison, is_double: *order == Order::Double })
    }

    #[inline(always)]
    fn holds(&self, row: &[u64], partner: &[u64]) -> bool {
        let (Some(own), Some(theirs)) = (self.words.0.read(row), self.words.1.read(partner)) else { return false };
        let ordering = match self.is_double {
            true => f64::from_bits(own).partial_cmp(&f64::from_bits(theirs)),
            false => Some((own as i64).cmp(&(theirs as i64))),
        };
        orders(self.comparison, ordering)
    }
}

impl Sieve {
    pub fn new(from: TableId, probe: &Probe, rest: &[Step]) -> Option<Sieve> {
        let [Key { word, value: Code::Read(_, own), exact: true }] = probe.keys[..] else { return None };
        let tests: Vec<Test> = rest.iter().filter_map(|step| Test::of(step, from, probe.row)).collect();
        let is_whole = tests.len() == rest.len() && (probe.earliest.len(), probe.latest.len()) == (1, 1);
        Some(Sieve {
            index: probe.index?,
            key: (own, word),
            earliest: *probe.earliest.first()?,
            latest: *probe.latest.first()?,
            tests,
            is_whole,
        })
        .filter(|_| probe.earliest_end.is_empty())
    }

    /// Gives each of some rows that may have a partner, and whether it is sure to. `latest` makes of a row's entry time
    /// the latest that a partner may have.
    #[inline(never)]
    pub fn sift(
        &self,
        (from, ring): (&Ring, &Ring),
        rows: &[RowNumber],
        latest: impl Fn(i64) -> i64,
        found: &mut Vec<(RowNumber, bool)>,
    ) {
        // Nothing here branches on what it loads, so that the processor waits for many buckets at once.
        let (mut starts, mut count) = ([(0, 0); BLOCK], 0);
        for &number in rows {
            let Some(key) = self.key.0.read(from.row(number)) else { continue };
            let newest = ring.newest(ring.chain(self.index, mix(0, key)));
            starts[count % BLOCK] = (number, newest);
            count += usize::from(newest >= ring.tail());
        }
        for &(number, mut next) in &starts[..count] {
            let row = from.row(number);
            let time = |offset: Offset| (row[offset.at] as i64).saturating_add(offset.nanos);
            let (key, earliest, latest) =
                (row[self.key.0.at], time(self.earliest), time(self.latest).min(latest(row[TIME] as i64)));
            for step in 1.. {
                let partner = ring.row(next);
                if (partner[TIME] as i64) < earliest {
                    break;
                }
                // A row with a null key is in no chain.
                let is_partner =
                    partner[self.key.1.at] == key && partner[TIME] as i64 <= latest && self.passes(row, partner);
                if is_partner || step == PATIENCE {
                    found.push((number, is_partner && self.is_whole));
                    break;
                }
                next = Ring::older_than(partner, self.index.1);
                if next < ring.tail() {
                    break;
                }
            }
        }
    }

    #[inline(always)]
    fn passes(&self, row: &[u64], partner: &[u64]) -> bool {
        for test in &self.tests {
            if !test.holds(row, partner) {
                return false;
            }
        }
        true
    }
}
