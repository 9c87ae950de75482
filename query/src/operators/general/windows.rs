//! When a pattern's events become members and stop being members: time, length and tumbling windows, and `@expires`.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::clock::{Alarm, Clock};
use super::matcher::{Matcher, Parts};
use super::membership::{self, Origin};
use crate::cell::Heap;
use crate::checkpoint::Values;
use crate::checkpoint::saved::{self, Datum};
use crate::expr::Scope;
use crate::plan::layout::{LEFT, NEVER, PRESENT, SERIAL, TIME, WAITING};
use crate::plan::{Departure, GroupPlan, Table, TableId};
use crate::state::{Cursor, Ring, TimeQueue, Words, held};

/// Of one table. Events are named by their identity, which lasts through changes.
#[derive(Debug)]
pub struct Windows {
    id: TableId,
    /// Only where events can change. Other rows leave their time window in the order of their ring.
    departures: Leaving,
    expiries: Leaving,
    /// By length window.
    places: Vec<Places>,
    /// Where events can change: those that still have their place in every length window.
    placed: HashSet<u64>,
}

held!(Windows { departures, expiries, places, placed });

#[derive(Debug)]
struct Leaving {
    queue: TimeQueue,
    alarm: Option<i64>,
}

held!(Leaving { queue });

impl Leaving {
    fn new() -> Leaving {
        Leaving { queue: TimeQueue::new(1), alarm: None }
    }

    fn push(&mut self, time: i64, identity: u64, alarm: Alarm, clock: &mut Clock) {
        self.queue.push(time, std::iter::once(identity));
        clock.set(&mut self.alarm, time, alarm);
    }

    #[inline(never)]
    fn remove_due(&mut self, plan: &GroupPlan, id: TableId, alarm: Alarm, room: &mut Vec<u64>, matcher: &mut Matcher) {
        self.alarm = None;
        self.queue.take_due(matcher.clock().now(), room);
        room.drain(..).for_each(|identity| membership::remove(plan, id, identity, matcher));
        self.queue.next_time().into_iter().for_each(|time| matcher.parts().clock.set(&mut self.alarm, time, alarm));
    }

    fn save(&self) -> Vec<(i64, u64)> {
        self.queue.entries().into_iter().map(|(time, rows)| (time, rows[0])).collect()
    }
}

/// Oldest first.
#[derive(Debug, Default)]
struct Places {
    all: VecDeque<u64>,
    by_key: HashMap<Words, VecDeque<u64>>,
}

held!(Places { all, by_key });

impl Places {
    #[inline(never)]
    fn of_key(&mut self, key: Words) -> &mut VecDeque<u64> {
        if key.is_empty() { &mut self.all } else { self.by_key.entry(key).or_default() }
    }
}

impl Windows {
    pub fn new(plan: &GroupPlan, id: TableId) -> Windows {
        let places = plan.tables[id].length_windows.iter().map(|_| Places::default()).collect();
        Windows { id, departures: Leaving::new(), expiries: Leaving::new(), places, placed: HashSet::default() }
    }

    /// Enters the row at the table's head, a new event or fact that has passed the pattern's own constraints.
    #[inline(always)]
    pub fn enter(&mut self, plan: &GroupPlan, id: TableId, matcher: &mut Matcher) {
        let table = &plan.tables[id];
        if !table.simple {
            return self.enter_any(plan, matcher);
        }
        if let Some(count) = table.last_rows {
            push_out(plan, table, id, count, matcher);
        }
        if let Some(length) = table.time_window {
            self.await_departure(length, matcher.parts().clock);
        }
        number_head(id, matcher);
        membership::admit_simply(plan, table, id, matcher);
    }

    #[inline(never)]
    fn enter_any(&mut self, plan: &GroupPlan, matcher: &mut Matcher) {
        number_head(self.id, matcher);
        let mark = if plan.tables[self.id].layout.tracked { self.join(plan, matcher) } else { PRESENT };
        membership::admit(plan, self.id, mark, matcher);
    }

    /// Gives the event at the head its places, and pushes others out. Gives the mark that it enters with.
    #[inline(always)]
    fn join(&mut self, plan: &GroupPlan, matcher: &mut Matcher) -> u64 {
        let table = &plan.tables[self.id];
        if let Some(count) = table.last_rows {
            push_out(plan, table, self.id, count, matcher);
            matcher.parts().scope.ring_mut(self.id).bind_head();
        } else if !table.length_windows.is_empty() {
            self.take_places(plan, matcher);
        }
        if table.layout.versioned || table.expires.is_some() {
            self.plan_departure(table, Origin::of_newcomer(matcher), matcher);
        }
        if let Some(length) = table.time_window {
            self.await_departure(length, matcher.parts().clock);
        }
        match table.tumbles {
            _ if matcher.clock().now() > table.members_until => NEVER,
            true => WAITING,
            false => PRESENT,
        }
    }

    /// Makes sure that a row which enters now leaves its time window.
    #[inline(always)]
    fn await_departure(&mut self, length: i64, clock: &mut Clock) {
        if let alarm @ None = &mut self.departures.alarm {
            clock.set(alarm, clock.now().saturating_add(length), Alarm::Window(self.id));
        }
    }

    #[inline(never)]
    fn take_places(&mut self, plan: &GroupPlan, matcher: &mut Matcher) {
        let (table, identity) = (&plan.tables[self.id], matcher.clock().serial());
        for (window, places) in table.length_windows.iter().zip(&mut self.places) {
            let queue = if window.by.is_empty() {
                &mut places.all
            } else {
                places.of_key(matcher.parts().scope.key(&window.by))
            };
            let pushed_out = if queue.len() >= window.count { queue.pop_front() } else { None };
            queue.push_back(identity);
            if let Some(identity) = pushed_out {
                if table.layout.versioned {
                    self.placed.remove(&identity);
                }
                membership::remove(plan, self.id, identity, matcher);
                matcher.parts().scope.ring_mut(self.id).bind_head();
            }
        }
        if table.layout.versioned {
            self.placed.insert(identity);
        }
    }

    /// For an event at the head that was modified, and now passes the pattern's constraints again. Gives its mark, unless it
    /// is too late to be a member.
    pub fn rejoin(&mut self, plan: &GroupPlan, origin: Origin, matcher: &mut Matcher) -> Option<u64> {
        let (table, now) = (&plan.tables[self.id], matcher.clock().now());
        let mark = plan.tumbling_of(table).map_or(Some(PRESENT), |tumbling| {
            let end = tumbling.multiples().after(origin.time);
            (end > now).then_some(WAITING).or((tumbling.hops().leaves_at(origin.time) > now).then_some(PRESENT))
        })?;
        let in_time = table.time_window.is_none_or(|length| origin.time.saturating_add(length) > now);
        let is_member = in_time && (table.length_windows.is_empty() || self.placed.contains(&origin.identity));
        is_member.then(|| self.plan_departure(table, origin, matcher)).map(|()| mark)
    }

    #[inline(never)]
    fn plan_departure(&mut self, table: &Table, origin: Origin, matcher: &mut Matcher) {
        let Parts { scope, clock, .. } = matcher.parts();
        if let Some(length) = table.time_window.filter(|_| table.layout.versioned) {
            self.departures.push(origin.time.saturating_add(length), origin.identity, Alarm::Window(self.id), clock);
        }
        if let Some((end, life)) = table.expires {
            let time = (scope.ring(self.id).read(end) as i64).saturating_add(life).max(clock.now());
            self.expiries.push(time, origin.identity, Alarm::Expiry(self.id), clock);
        }
    }

    /// Lets the rows leave whose time is up. `room` is an empty list to work in.
    #[inline(always)]
    pub fn slide(&mut self, plan: &GroupPlan, room: &mut Vec<u64>, matcher: &mut Matcher) {
        let (id, table) = (self.id, &plan.tables[self.id]);
        let Some(length) = table.time_window.filter(|_| !table.layout.versioned) else {
            return self.departures.remove_due(plan, id, Alarm::Window(id), room, matcher);
        };
        self.departures.alarm = None;
        loop {
            let Parts { scope, clock, .. } = matcher.parts();
            let ring = scope.ring_mut(id);
            let number = ring.cursor(Cursor::Slid);
            if number == ring.head() {
                return;
            }
            let time = (ring.word(number, TIME) as i64).saturating_add(length);
            if time > clock.now() {
                return clock.set(&mut self.departures.alarm, time, Alarm::Window(id));
            }
            ring.move_cursor(Cursor::Slid, number + 1);
            if matches!(ring.word(number, LEFT), PRESENT | WAITING) {
                membership::leave(plan, id, number, matcher);
            }
        }
    }

    /// Lets those rows of a simple table leave whose time is up by `until`, as far as the first that a match may read.
    /// Gives when the next leaves, which the caller must set the alarm for.
    #[inline(always)]
    pub fn slide_unnoticed(&mut self, table: &Table, until: i64, matcher: &mut Matcher) -> Option<i64> {
        let (length, Parts { scope, running, .. }) = (table.time_window?, matcher.parts());
        let (ring, latest) = (scope.ring(self.id), until.min(i64::MAX - 1).saturating_sub(length));
        let (mut number, mut next) = (ring.tail(), None);
        debug_assert_eq!(table.direct.is_some(), table.departure == Departure::Counted);
        while number < ring.head() {
            let entered = ring.word(number, TIME) as i64;
            debug_assert_eq!(ring.word(number, LEFT), PRESENT, "they leave in order, and are forgotten at once");
            let stays = match &table.direct {
                _ if entered > latest => true,
                Some(input) => !running.add_unnoticed(input, ring.row(number), scope.rings(), -1),
                None => false,
            };
            if stays {
                next = entered.checked_add(length).filter(|&time| time < i64::MAX);
                break;
            }
            number += 1;
        }
        scope.ring_mut(self.id).forget_before(number);
        self.departures.alarm = next;
        next
    }

    pub fn expire(&mut self, plan: &GroupPlan, room: &mut Vec<u64>, matcher: &mut Matcher) {
        self.expiries.remove_due(plan, self.id, Alarm::Expiry(self.id), room, matcher);
    }

    /// Drops the oldest places of each key while their events are gone, so that a key which falls silent costs nothing.
    pub fn prune(&mut self, table: &Table, ring: &Ring) {
        let is_gone = |identity: &&u64| ring.locate(&table.layout, **identity).is_none();
        for places in self.places.iter_mut().filter(|_| !table.layout.versioned) {
            places.by_key.retain(|_, queue| {
                queue.drain(..queue.iter().take_while(is_gone).count());
                !queue.is_empty()
            });
        }
    }

    pub fn save(&self, table: &Table, values: Values<'_>) -> saved::Windows {
        let places = self.places.iter().zip(&table.length_windows).map(|(places, window)| {
            let keyed = places.by_key.iter().map(|(key, queue)| (values.key(key, &window.types), queue));
            let all = window.by.is_empty().then(|| (Vec::new(), &places.all));
            keyed.chain(all).map(|(key, queue)| (key, queue.iter().copied().collect())).collect()
        });
        saved::Windows {
            departures: self.departures.save(),
            expiries: self.expiries.save(),
            places: places.collect(),
            placed: self.placed.iter().copied().collect(),
        }
    }

    pub fn restore(&mut self, saved: &saved::Windows, clock: &mut Clock, heap: &mut Heap) {
        saved.departures.iter().for_each(|&(time, of)| self.departures.push(time, of, Alarm::Window(self.id), clock));
        saved.expiries.iter().for_each(|&(time, of)| self.expiries.push(time, of, Alarm::Expiry(self.id), clock));
        for (places, saved) in self.places.iter_mut().zip(&saved.places) {
            saved.iter().for_each(|(key, queue)| places.of_key(Datum::key(key, heap)).extend(queue));
        }
        self.placed.extend(&saved.placed);
    }

    /// For rows that were restored, and that leave in the order of their ring.
    pub fn set_alarm(&mut self, table: &Table, scope: &Scope, clock: &mut Clock) {
        let Some(length) = table.time_window.filter(|_| !table.layout.versioned) else { return };
        let ring = scope.ring(self.id);
        let oldest = Some(ring.after(clock.now().saturating_sub(length))).filter(|&oldest| oldest < ring.head());
        let time = oldest.map_or(i64::MAX, |oldest| (ring.word(oldest, TIME) as i64).saturating_add(length));
        clock.set(&mut self.departures.alarm, time, Alarm::Window(self.id));
    }
}

/// Binds the row at the head, and gives it the serial of the present change.
#[inline(always)]
fn number_head(id: TableId, matcher: &mut Matcher) {
    let Parts { scope, clock, .. } = matcher.parts();
    let ring = scope.ring_mut(id);
    ring.bind_head();
    ring.set(ring.head(), SERIAL, clock.serial());
}

/// Makes room for one more among a table's last rows.
#[inline(always)]
fn push_out(plan: &GroupPlan, table: &Table, id: TableId, count: u64, matcher: &mut Matcher) {
    let Parts { scope, agenda, .. } = matcher.parts();
    let ring = scope.ring_mut(id);
    let oldest = ring.head().saturating_sub(count);
    if oldest < ring.tail() {
        return;
    }
    if matches!(table.departure, Departure::Unminded) && !agenda.is_busy() {
        ring.forget_before(oldest + 1);
    } else if ring.word(oldest, LEFT) == PRESENT {
        membership::leave(plan, id, oldest, matcher);
    }
}
