//! When a pattern's events stop being members: time windows, length windows and `@expires`.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::Words;
use super::clock::Alarm;
use super::engine::Engine;
use super::member::Origin;
use super::persist::persist;
use super::ticks::Ticks;
use crate::plan::layout::{LEFT, NEVER, PRESENT, TIME, WAITING};
use crate::plan::{Departure, Memory, MemoryId, Plan};

/// Events are named by their identity, which lasts through changes.
#[derive(Debug)]
pub struct Windows {
    /// Only where events can change. Other rows leave their time window in the order of their ring.
    departures: Ticks,
    expiries: Ticks,
    /// By length window.
    places: Vec<Places>,
    /// Where events can change: those that still have their place in every length window.
    placed: HashSet<u64>,
}

persist!(Windows { departures, expiries, places, placed });

/// Oldest first.
#[derive(Debug, Default)]
struct Places {
    all: VecDeque<u64>,
    by_key: HashMap<Words, VecDeque<u64>>,
}

persist!(Places { all, by_key });

impl Places {
    #[inline(never)]
    fn of_key(&mut self, key: Words) -> &mut VecDeque<u64> {
        self.by_key.entry(key).or_default()
    }
}

impl Windows {
    pub fn new(memory: &Memory) -> Windows {
        let places = memory.length_windows.iter().map(|_| Places::default()).collect();
        Windows { departures: Ticks::new(1), expiries: Ticks::new(1), places, placed: HashSet::default() }
    }
}

impl Engine {
    /// Gives the event at a memory's head its places, and pushes others out. Gives the mark that it enters with.
    #[inline(always)]
    pub fn join_windows(&mut self, plan: &Plan, id: MemoryId) -> u64 {
        let memory = &plan.memories[id];
        if let Some(count) = memory.last_rows {
            self.push_out(plan, memory, id, count);
            let ring = &mut self.scope.rings[id];
            ring.bind(ring.head);
        } else if !memory.length_windows.is_empty() {
            self.take_places(plan, id);
        }
        if memory.layout.versioned || memory.expires.is_some() {
            self.plan_departure(memory, id, self.newcomer());
        }
        if let Some(length) = memory.time_window {
            self.await_departure(id, length);
        }
        match memory.batched {
            _ if self.clock.now > memory.members_until => NEVER,
            true => WAITING,
            false => PRESENT,
        }
    }

    /// Makes room for one more among a memory's last rows.
    #[inline(always)]
    pub fn push_out(&mut self, plan: &Plan, memory: &Memory, id: MemoryId, count: u64) {
        let ring = &mut self.scope.rings[id];
        let oldest = ring.head.saturating_sub(count);
        if oldest < ring.tail {
            return;
        }
        if matches!(memory.departure, Departure::Unminded) && !self.agenda.is_busy() {
            ring.tail = oldest + 1;
        } else if ring.word(oldest, LEFT) == PRESENT {
            self.leave(plan, id, oldest);
        }
    }

    /// Makes sure that a row which enters now leaves its time window.
    #[inline(always)]
    pub fn await_departure(&mut self, id: MemoryId, length: i64) {
        if let alarm @ None = &mut self.windows[id].departures.alarm {
            self.clock.set(alarm, self.clock.now.saturating_add(length), Alarm::Window(id));
        }
    }

    #[inline(never)]
    fn take_places(&mut self, plan: &Plan, id: MemoryId) {
        let (memory, identity) = (&plan.memories[id], self.clock.step);
        for (index, window) in memory.length_windows.iter().enumerate() {
            let places = &mut self.windows[id].places[index];
            let queue = if window.by.is_empty() { &mut places.all } else { places.of_key(self.scope.key(&window.by)) };
            let pushed_out = if queue.len() >= window.count { queue.pop_front() } else { None };
            queue.push_back(identity);
            if let Some(identity) = pushed_out {
                if memory.layout.versioned {
                    self.windows[id].placed.remove(&identity);
                }
                self.remove(plan, id, identity);
                let ring = &mut self.scope.rings[id];
                ring.bind(ring.head);
            }
        }
        if memory.layout.versioned {
            self.windows[id].placed.insert(identity);
        }
    }

    /// For an event at the head that was modified, and now passes the pattern's constraints again.
    pub fn rejoin_windows(&mut self, memory: &Memory, id: MemoryId, origin: Origin) -> bool {
        let in_time = memory.time_window.is_none_or(|length| origin.time.saturating_add(length) > self.clock.now);
        let is_member =
            in_time && (memory.length_windows.is_empty() || self.windows[id].placed.contains(&origin.identity));
        if is_member {
            self.plan_departure(memory, id, origin);
        }
        is_member
    }

    #[inline(never)]
    fn plan_departure(&mut self, memory: &Memory, id: MemoryId, origin: Origin) {
        let windows = &mut self.windows[id];
        if let Some(length) = memory.time_window.filter(|_| memory.layout.versioned) {
            let time = origin.time.saturating_add(length);
            windows.departures.push(time, std::iter::once(origin.identity));
            self.clock.set(&mut windows.departures.alarm, time, Alarm::Window(id));
        }
        if let Some((end, life)) = memory.expires {
            let time = (self.scope.rings[id].read(end) as i64).saturating_add(life).max(self.clock.now);
            windows.expiries.push(time, std::iter::once(origin.identity));
            self.clock.set(&mut windows.expiries.alarm, time, Alarm::Expiry(id));
        }
    }

    pub fn set_window_alarms(&mut self, plan: &Plan, id: MemoryId) {
        let (memory, ring) = (&plan.memories[id], &self.scope.rings[id]);
        let Windows { departures, expiries, .. } = &mut self.windows[id];
        if let Some(length) = memory.time_window.filter(|_| !memory.layout.versioned && departures.alarm.is_none()) {
            let oldest = Some(ring.after(self.clock.now.saturating_sub(length))).filter(|&oldest| oldest < ring.head);
            let time = oldest.map_or(i64::MAX, |oldest| (ring.word(oldest, TIME) as i64).saturating_add(length));
            self.clock.set(&mut departures.alarm, time, Alarm::Window(id));
        }
        for (ticks, alarm) in [(departures, Alarm::Window(id)), (expiries, Alarm::Expiry(id))] {
            ticks.next_time().into_iter().for_each(|time| self.clock.set(&mut ticks.alarm, time, alarm));
        }
    }

    #[inline(always)]
    pub fn slide_window(&mut self, plan: &Plan, id: MemoryId) {
        let Some(length) = plan.memories[id].time_window.filter(|_| !plan.memories[id].layout.versioned) else {
            return self.remove_due(plan, id, |windows| &mut windows.departures);
        };
        self.windows[id].departures.alarm = None;
        loop {
            let ring = &mut self.scope.rings[id];
            let position = ring.slid.max(ring.tail);
            if position == ring.head {
                return;
            }
            let time = (ring.word(position, TIME) as i64).saturating_add(length);
            if time > self.clock.now {
                return self.clock.set(&mut self.windows[id].departures.alarm, time, Alarm::Window(id));
            }
            ring.slid = position + 1;
            if matches!(ring.word(position, LEFT), PRESENT | WAITING) {
                self.leave(plan, id, position);
            }
        }
    }

    /// Lets those rows of a simple memory leave whose time is up by `until`, as far as the first that a match may read.
    /// Gives when the next leaves, which the caller must set the alarm for.
    #[inline(always)]
    pub fn slide_unnoticed(&mut self, memory: &Memory, id: MemoryId, until: i64) -> Option<i64> {
        let (length, rings) = (memory.time_window?, &mut self.scope.rings[..]);
        let (ring, latest) = (&rings[id], until.min(i64::MAX - 1).saturating_sub(length));
        let (mut position, mut next) = (ring.tail, None);
        debug_assert_eq!(memory.addend.is_some(), memory.departure == Departure::Counted);
        while position < ring.head {
            let entered = ring.word(position, TIME) as i64;
            debug_assert_eq!(ring.word(position, LEFT), PRESENT, "they leave in order, and are forgotten at once");
            let stays = match &memory.addend {
                _ if entered > latest => true,
                Some(addend) => !self.tallies[addend.tally].add_unnoticed(addend, ring.row(position), rings, -1),
                None => false,
            };
            if stays {
                next = entered.checked_add(length).filter(|&time| time < i64::MAX);
                break;
            }
            position += 1;
        }
        rings[id].tail = position;
        self.windows[id].departures.alarm = next;
        next
    }

    #[inline(never)]
    pub fn expire(&mut self, plan: &Plan, id: MemoryId) {
        self.remove_due(plan, id, |windows| &mut windows.expiries);
    }

    #[inline(never)]
    fn remove_due(&mut self, plan: &Plan, id: MemoryId, which: impl Fn(&mut Windows) -> &mut Ticks) {
        let (ticks, mut due) = (which(&mut self.windows[id]), std::mem::take(&mut self.due));
        ticks.alarm = None;
        ticks.take_due(self.clock.now, &mut due);
        due.drain(..).for_each(|identity| self.remove(plan, id, identity));
        self.due = due;
        self.set_window_alarms(plan, id);
    }

    /// Drops the oldest places of each key while their events are gone, so that a key which falls silent costs nothing.
    pub fn prune_places(&mut self, memory: &Memory, id: MemoryId) {
        let ring = &self.scope.rings[id];
        for places in self.windows[id].places.iter_mut().filter(|_| !memory.layout.versioned) {
            places.by_key.retain(|_, queue| {
                queue.drain(
                    ..queue.iter().take_while(|&&identity| ring.locate(&memory.layout, identity).is_none()).count(),
                );
                !queue.is_empty()
            });
        }
    }
}
