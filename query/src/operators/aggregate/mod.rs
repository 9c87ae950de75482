//! The aggregate operator: totals over a window, for each key, for the key of the latest event, or of all events.
//!
//! ```text
//! groupby( Login( $u : user ) over window:time( 1m ); $user : $u; $n : count(); $n >= 2 )
//!
//! ann@0   ann@10   ann@20     ann's group is number 2. Each login adds to it: the second and the third fire
//! 60 s                        the first leaves. The group is looked at when that instant closes, and fires with 2
//! ```
//!
//! A match is made anew whenever its members change. If an event changes them, it fires at once. If they only leave, it
//! fires as the instant closes, unless an event has changed it again by then. [`Hopping`] windows and [`Sessions`] look at such
//! groups at other times.

mod groups;
mod hopping;
mod members;
mod queue;
mod sessions;
mod totals;

use groups::{READS_NOTHING, UNREAD};
pub use hopping::Hopping;
pub use sessions::Sessions;
use totals::Totals;

use super::common::{Frame, Until, Work, position};
use super::contract::{Pick, Slice};
use crate::expr::Scope;
use crate::plan::{AggregatePlan, GroupPlan, Latest};
use crate::state::{Needed, held};

#[derive(Debug)]
pub struct Aggregate {
    own: AggregatePlan,
    totals: Totals,
}

held!(Aggregate { totals });

impl Aggregate {
    pub fn new(own: &AggregatePlan, origin: i64) -> Aggregate {
        Aggregate { own: own.clone(), totals: Totals::new(own, origin) }
    }

    /// Queues the rows that were written to the table of the latest event. They enter there one by one.
    fn queue_latest(&mut self, scope: &mut Scope) {
        let (own, (members, latest, groups)) = (&self.own, self.totals.parts());
        let Some(Latest { table, keys, has_same_key }) = &own.latest else { return };
        let mut members = if *has_same_key { members.waiting() } else { &[] };
        latest.forget_entered();
        latest.compact();
        for number in scope.ring(*table).head()..scope.ring(*table).written() {
            let at = position(scope.ring(*table), number);
            while let [first, rest @ ..] = members
                && (first.time, first.seq) < at
            {
                members = rest;
            }
            let group = match members {
                _ if keys.is_empty() => UNREAD,
                [same, ..] if same.seq == at.1 && same.group as usize != UNREAD => same.group as usize,
                _ => {
                    scope.ring_mut(*table).bind(number);
                    groups.of_key(&own.aggregate, keys, scope).unwrap_or(READS_NOTHING)
                }
            };
            groups.get(group).holders += 1;
            latest.push(at, group);
        }
        // The row that was the latest is still, and may have moved.
        let ring = scope.ring_mut(*table);
        ring.bind(ring.head() - 1);
    }
}

impl Work for Aggregate {
    fn take(&mut self, plan: &GroupPlan, slice: Slice<'_>, picks: &mut [Pick], frame: &mut Frame) {
        for pick in picks {
            if pick.table == self.own.members {
                let (queue, _, groups) = self.totals.parts();
                frame.write(plan, slice, pick, Needed::ALL);
                members::queue(&self.own, queue, groups, &mut frame.scope);
            } else {
                let ring = frame.scope.ring_mut(pick.table);
                ring.forget_before(ring.tail().max(ring.head() - 1));
                frame.write(plan, slice, pick, Needed::ALL);
                self.queue_latest(&mut frame.scope);
            }
        }
    }

    fn run(&mut self, plan: &GroupPlan, until: Until, frame: &mut Frame) -> bool {
        self.totals.run(plan, &self.own, until, frame)
    }

    fn next_deadline(&self, _: &Frame) -> i64 {
        self.totals.next_deadline()
    }
}
