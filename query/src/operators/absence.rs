//! The absence operator: an order with no acknowledgement in the next 30 s.
//!
//! ```text
//! $o : Order( $id : id )  not Ack( id == $id, this after[0s,30s] $o )
//!
//! orders   7@0   8@1   9@20  |          the slice ends at 40 s, so the deadlines of 7 and 8 are in it
//! acks              8@5      |          one loop probes for both: 7 fires at 30 s, and 9 waits on
//! ```
//!
//! Every order waits equally long, so its table is the queue, and an order is forgotten as it is judged.

use super::common::{BLOCK, Frame, Sieve, Sight, Until, Work, follow, position, shown};
use super::contract::{Pending, Pick, Slice};
use super::firing::Occasion;
use crate::expr::Scope;
use crate::plan::layout::TIME;
use crate::plan::{AbsencePlan, GroupPlan, Step, TableId};
use crate::state::{Held, Inspector, Needed, RowNumber, Words};

#[derive(Debug)]
pub struct Absence {
    own: AbsencePlan,
    /// With the table of the blockers.
    sieve: Option<(Sieve, TableId)>,
    /// The last instant that has closed.
    closed: i64,
    /// The rows that are being judged, and then those that nothing blocks.
    rows: Vec<RowNumber>,
    /// Those that may be blocked, and whether each is sure to be.
    suspects: Vec<(RowNumber, bool)>,
}

impl Absence {
    pub fn new(own: &AbsencePlan) -> Absence {
        let sieve = match &own.steps[..] {
            [Step::Probe(probe), rest @ ..] => Sieve::new(own.table, probe, rest).map(|sieve| (sieve, probe.row)),
            _ => None,
        };
        Absence { own: own.clone(), sieve, closed: i64::MIN, rows: Vec::new(), suspects: Vec::new() }
    }

    fn deadline(&self, entry: i64) -> i64 {
        entry.saturating_add(self.own.lag)
    }

    /// Lists the rows, from `first` to before `end`, that no row up to the time `seen` blocks. Gives where it stopped.
    fn judge(
        &mut self,
        plan: &GroupPlan,
        (first, end): (RowNumber, RowNumber),
        seen: i64,
        scope: &mut Scope,
    ) -> RowNumber {
        let (table, end) = (self.own.table, end.min(first + BLOCK as u64));
        self.rows.clear();
        self.rows.extend(first..end);
        self.suspects.clear();
        scope.visit(self.rows.len());
        match &self.sieve {
            Some((sieve, blockers)) => {
                sieve.sift((scope.ring(table), scope.ring(*blockers)), &self.rows, |_| seen, &mut self.suspects)
            }
            None => self.suspects.extend(self.rows.iter().map(|&number| (number, false))),
        }
        for &(number, is_sure) in &self.suspects {
            if is_sure || self.is_blocked(plan, number, seen, scope) {
                self.rows[(number - first) as usize] = 0;
            }
        }
        self.rows.retain(|&number| number != 0);
        end
    }

    #[inline(never)]
    fn is_blocked(&self, plan: &GroupPlan, number: RowNumber, seen: i64, scope: &mut Scope) -> bool {
        let ring = scope.ring_mut(self.own.table);
        ring.bind(number);
        let sight = Sight { before: (seen, u64::MAX, 0), now: self.deadline(ring.read(TIME) as i64).min(seen) };
        follow(plan, &self.own.steps, sight, scope, &mut |_| true)
    }
}

impl Work for Absence {
    fn take(&mut self, plan: &GroupPlan, slice: Slice<'_>, picks: &mut [Pick], frame: &mut Frame) {
        for pick in picks {
            let needed =
                if pick.table == self.own.table { Needed::ALL } else { Frame::needed(plan, pick.table, slice) };
            frame.write(plan, slice, pick, needed);
            frame.scope.ring_mut(pick.table).advance_all();
        }
    }

    fn run(&mut self, plan: &GroupPlan, until: Until, frame: &mut Frame) -> bool {
        let table = self.own.table;
        self.closed = until.closed;
        let Some(latest) = until.closed.checked_sub(self.own.lag) else { return true };
        let end = frame.scope.ring(table).after(latest);
        while frame.scope.ring(table).tail() < end {
            let judged = self.judge(plan, (frame.scope.ring(table).tail(), end), i64::MAX, &mut frame.scope);
            for &number in &self.rows {
                let ring = frame.scope.ring_mut(table);
                ring.bind(number);
                let at = self.deadline(ring.read(TIME) as i64);
                frame.fire(plan, &plan.branches[0], at, Occasion::Closing(0));
            }
            frame.scope.ring_mut(table).forget_before(judged);
            if frame.must_break() {
                return false;
            }
        }
        true
    }

    fn next_deadline(&self, frame: &Frame) -> i64 {
        let ring = frame.scope.ring(self.own.table);
        self.deadline(position(ring, ring.tail()).0)
    }

    fn pending(&mut self, plan: &GroupPlan, mut list: Option<&mut Vec<Pending>>, frame: &mut Frame) -> u64 {
        let (table, scope, mut count) = (self.own.table, &mut frame.scope, 0);
        let (mut next, end) = (scope.ring(table).tail(), scope.ring(table).after(self.closed));
        while next < end {
            next = self.judge(plan, (next, end), self.closed, scope);
            count += self.rows.len() as u64;
            let Some(list) = &mut list else { continue };
            for &number in &self.rows {
                scope.ring_mut(table).bind(number);
                let at = self.deadline(scope.ring(table).read(TIME) as i64);
                let order = (plan.rules[0].rank, 0, Words::from(&[number][..]));
                list.push(Pending { order, firing: shown::firing(plan, &plan.branches[0], at, scope) });
            }
        }
        count
    }
}

/// All its state is in its tables.
impl Held for Absence {
    fn show(&self, _: &mut impl Inspector) {}
}
