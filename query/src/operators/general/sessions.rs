//! The open sessions of one aggregate. Each is a group that no match can read yet, and holds totals, not rows.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

use foldhash::HashMap;

use super::aggregate::{Group, Member};
use super::clock::{Alarm, Clock};
use crate::cell::Heap;
use crate::checkpoint::{Values, saved};
use crate::expr::Scope;
use crate::plan::{Aggregate, RunningId};
use crate::state::{Held, Inspector};

#[derive(Debug)]
pub struct Session {
    /// A list of the values of its keys.
    pub key: u64,
    pub end: i64,
    pub group: Group,
}

#[derive(Debug, Default)]
pub struct Sessions {
    /// By key, each with its end.
    open: HashMap<u64, (i64, Group)>,
    /// Each key once, at its end or earlier. An entry is put off when its time comes, and not for each member.
    ends: BinaryHeap<Reverse<(i64, u64)>>,
    alarm: Option<i64>,
}

impl Sessions {
    /// Adds a member to the session of a key, which then lasts until `end`.
    pub fn extend(&mut self, aggregate: &Aggregate, (key, end): (u64, i64), member: &Member, scope: &Scope) {
        let session = self.open.entry(key).or_insert_with(|| {
            self.ends.push(Reverse((end, key)));
            (end, Group::new(aggregate, false))
        });
        session.0 = end;
        session.1.add(aggregate, member, 1, scope);
    }

    /// Makes sure that the first ends, unless that is past what is ever decided.
    pub fn await_end(&mut self, id: RunningId, clock: &mut Clock) {
        if let Some(&Reverse((end, _))) = self.ends.peek().filter(|first| first.0.0 <= clock.decided()) {
            clock.set(&mut self.alarm, end, Alarm::SessionEnd(id));
        }
    }

    /// Takes out one that has ended by now.
    pub fn next_ended(&mut self, now: i64) -> Option<Session> {
        self.alarm.take_if(|alarm| *alarm <= now);
        loop {
            let mut first = self.ends.peek_mut().filter(|first| first.0.0 <= now)?;
            let (key, end) = (first.0.1, self.open.get(&first.0.1)?.0);
            if end <= now {
                PeekMut::pop(first);
                return self.open.remove(&key).map(|(end, group)| Session { key, end, group });
            }
            first.0.0 = end;
        }
    }

    pub fn take_all(&mut self) -> Vec<Session> {
        self.ends.clear();
        self.open.drain().map(|(key, (end, group))| Session { key, end, group }).collect()
    }

    pub fn put(&mut self, Session { key, end, group }: Session) {
        self.ends.push(Reverse((end, key)));
        self.open.insert(key, (end, group));
    }

    pub fn save(&self, aggregate: &Aggregate, values: Values<'_>) -> Vec<(i64, saved::Totals)> {
        self.open
            .iter()
            .map(|(key, (end, group))| (*end, group.save(aggregate, Vec::new(), Some(*key), values)))
            .collect()
    }

    pub fn restore(&mut self, aggregate: &Aggregate, end: i64, saved: &saved::Totals, heap: &mut Heap) -> Option<()> {
        self.put(Session { key: saved.group.cell(heap)?, end, group: Group::restore(aggregate, saved, heap)? });
        Some(())
    }
}

impl Held for Sessions {
    fn show(&self, to: &mut impl Inspector) {
        self.open.show(to);
        to.spare(self.ends.capacity() * size_of::<(i64, u64)>());
    }
}
