//! Running steps that only probe and test, over tables whose rows never leave.

use super::walk::Walk;
use crate::expr::Scope;
use crate::plan::layout::{SERIAL, TIME};
use crate::plan::{GroupPlan, Probe, Step, TableId};

/// Which rows a search sees, of all that have been written.
#[derive(Debug, Clone, Copy)]
pub struct Sight {
    /// Those with a lesser entry time, sequence number and table.
    pub before: (i64, u64, TableId),
    /// No later search of the first table that it probes is for an earlier instant. So the rows that are over by then are
    /// taken out of their chains.
    pub now: i64,
}

/// Calls `found` at the end of the steps, for each way to get there. True if that has stopped the search.
pub fn follow<F: FnMut(&mut Scope) -> bool>(
    plan: &GroupPlan,
    mut steps: &[Step],
    sight: Sight,
    scope: &mut Scope,
    found: &mut F,
) -> bool {
    loop {
        steps = match steps {
            [] => return found(scope),
            [Step::Test(test), rest @ ..] if scope.holds(test) => rest,
            [Step::Probe(probe), rest @ ..] => return walk(plan, (probe, rest), sight, scope, found),
            _ => return false,
        };
    }
}

#[inline(never)]
fn walk<F: FnMut(&mut Scope) -> bool>(
    plan: &GroupPlan,
    (probe, rest): (&Probe, &[Step]),
    sight: Sight,
    scope: &mut Scope,
    found: &mut F,
) -> bool {
    let Some(mut walk) = Walk::begin_by(plan, probe, sight.before.0, scope) else { return false };
    let sheds = probe.narrowing.as_ref().map(|_| plan.tables[probe.row].forget.needed_from(i64::MIN, sight.now));
    let mut newer = None;
    while let Some(number) = walk.next(scope.ring(probe.row)) {
        let ring = scope.ring_mut(probe.row);
        let row = ring.row(number);
        if sheds.is_some_and(|(at, needed_from)| (row[at] as i64) < needed_from) {
            if let (Some(chain), Some(newer)) = (walk.chain(), newer) {
                ring.unlink(chain, newer, number);
                continue;
            }
        } else if (row[TIME] as i64, row[SERIAL], probe.row) < sight.before
            && walk.bind_if_keyed(probe, number, scope)
            && follow(plan, rest, sight, scope, found)
        {
            return true;
        }
        newer = Some(number);
    }
    false
}
