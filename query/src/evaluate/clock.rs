//! The flow of time: instants open, take their events, and close. One heap of alarms says which instants have work.
//!
//! ```text
//! opening    members leave their time windows, batches end
//! entering   each event in turn, with the firings that it makes
//! closing    deadlines and timers, then what expires
//! ```
//!
//! Invariant: whatever waits for a time has an alarm set for then or earlier. Alarms follow from the rest of the state,
//! so no checkpoint holds them.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::ops::Range;

use super::engine::Engine;
use super::persist::persist;
use crate::plan::{BlockId, Departure, MemoryId, Plan};

/// The parts of an instant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Opening,
    Entering,
    Closing,
}

/// A step's two lowest bits are its phase.
pub const STEP_STRIDE: u64 = 4;

impl Phase {
    pub fn of(step: u64) -> Phase {
        match step % STEP_STRIDE {
            0 => Phase::Opening,
            1 => Phase::Entering,
            _ => Phase::Closing,
        }
    }
}

/// In the order in which they are taken at one instant. One that finds nothing to do does no harm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alarm {
    Silence,
    Window(MemoryId),
    WarmUp(usize),
    BatchEnd(usize),
    Future,
    Deadline(BlockId),
    BatchLook(usize),
    Timer,
    Expiry(MemoryId),
}

#[derive(Debug, Default)]
pub struct Clock {
    /// Where the log began, or where it begins anew after a silence.
    pub origin: i64,
    pub now: i64,
    /// Rows that can make no match may have entered up to this later time.
    pub passed: i64,
    /// Whether the deadlines of `now` have been met.
    pub closed: bool,
    /// The number of the latest change, and of the last one before this instant.
    pub step: u64,
    pub opened_at: u64,
    /// The end of the log, once that is known.
    pub horizon: i64,
    /// The latest deadline that is ever decided.
    pub decided: i64,
    /// The years in which the log has nothing. The caller gives them, so no checkpoint holds them.
    silences: Vec<Range<i64>>,
    alarms: BinaryHeap<Reverse<(i64, Alarm)>>,
}

persist!(Clock { origin, now, passed, closed, step, opened_at, horizon, decided, ..Clock::default() });

impl Clock {
    pub fn new(plan: &Plan, origin: i64) -> Clock {
        // A deadline so late that it overflowed never comes.
        let decided = plan.query.map_or(i64::MAX, |query| query.decided).min(i64::MAX - 1);
        Clock {
            origin,
            now: origin,
            passed: origin,
            step: STEP_STRIDE,
            opened_at: STEP_STRIDE,
            horizon: decided,
            decided,
            ..Clock::default()
        }
    }

    pub fn set_silences(&mut self, silences: &[Range<i64>]) {
        self.silences = silences.to_vec();
        for silence in silences {
            if silence.end > self.origin.max(self.now) {
                self.set(&mut None, silence.start.max(self.now), Alarm::Silence);
            }
        }
    }

    /// Whether this is the first instant of the whole log.
    pub fn is_first(&self) -> bool {
        self.now == self.origin && self.silences.iter().all(|silence| silence.end != self.now)
    }

    /// Numbers a new change.
    #[inline]
    pub fn next_step(&mut self, phase: Phase) -> u64 {
        self.step = (self.step | (STEP_STRIDE - 1)) + 1 + phase as u64;
        self.step
    }

    pub fn steps_ahead(&self, count: u64) -> u64 {
        self.step.saturating_add(count.saturating_mul(STEP_STRIDE))
    }

    /// Sets an alarm, unless `set_for` says that the same one is set for then or earlier.
    #[inline]
    pub fn set(&mut self, set_for: &mut Option<i64>, time: i64, alarm: Alarm) {
        if time < set_for.unwrap_or(i64::MAX) {
            *set_for = Some(time);
            self.alarms.push(Reverse((time, alarm)));
        }
    }

    #[inline]
    pub fn next_alarm(&self) -> Option<i64> {
        self.alarms.peek().map(|Reverse((time, _))| *time)
    }

    /// One of the two that follow the first in the heap.
    #[inline]
    fn second_alarm(&self) -> i64 {
        let time = |place: usize| self.alarms.as_slice().get(place).map_or(i64::MAX, |Reverse((time, _))| *time);
        time(1).min(time(2))
    }

    #[inline]
    fn has_due_alarm(&self) -> bool {
        self.next_alarm().is_some_and(|alarm| alarm <= self.now)
    }

    /// The next alarm of the present instant, if it comes no later in it than `last`.
    #[inline]
    fn take(&mut self, last: Alarm) -> Option<Alarm> {
        let Reverse((time, alarm)) = *self.alarms.peek()?;
        (time <= self.now && alarm <= last).then(|| self.alarms.pop()).map(|_| alarm)
    }
}

impl Engine {
    /// Sets the alarms that the state calls for.
    pub fn set_alarms(&mut self, plan: &Plan) {
        self.set_warm_up_alarms(plan);
        (0..plan.blocks.len()).for_each(|block| self.set_deadline_alarms(plan, block));
        (0..plan.memories.len()).for_each(|memory| self.set_window_alarms(plan, memory));
        (0..plan.rules.len()).for_each(|rule| self.set_batch_alarms(rule));
        self.set_timer_alarm();
        self.set_future_alarm();
    }

    fn set_warm_up_alarms(&mut self, plan: &Plan) {
        for (id, warm_up) in plan.warm_ups.iter().enumerate().filter(|(id, _)| !self.scope.warm[*id]) {
            self.clock.set(&mut None, self.clock.origin.saturating_add(warm_up.length), Alarm::WarmUp(id));
        }
    }

    /// Repeating timers, and the first windows that are not yet full, start again where the silence ends.
    #[cold]
    fn fall_silent(&mut self, plan: &Plan) {
        let Clock { silences, now, origin, .. } = &mut self.clock;
        let Some(silence) = silences.iter().find(|silence| silence.contains(now) && silence.end > *origin) else {
            return;
        };
        *origin = silence.end;
        self.set_warm_up_alarms(plan);
        self.restart_repeating_timers(plan);
    }

    /// Gives the next instant up to `limit` that has an alarm. Until then, rows that nothing reads leave their time windows
    /// without an instant of their own.
    #[inline(always)]
    pub fn drift(&mut self, plan: &Plan, limit: i64) -> Option<i64> {
        match *self.clock.alarms.peek()? {
            Reverse((time, _)) if time > limit => None,
            Reverse((_, Alarm::Window(_))) => self.drift_windows(plan, limit),
            Reverse((time, _)) => Some(time),
        }
    }

    #[inline(never)]
    fn drift_windows(&mut self, plan: &Plan, limit: i64) -> Option<i64> {
        loop {
            let &Reverse((time, alarm)) = self.clock.alarms.peek().filter(|first| first.0.0 <= limit)?;
            let Alarm::Window(id) = alarm else { return Some(time) };
            let memory = &plan.memories[id];
            if matches!(memory.departure, Departure::Followed) {
                return Some(time);
            }
            let second = self.clock.second_alarm();
            let until = second.min(limit);
            let next = self.slide_unnoticed(memory, id, until);
            match (self.clock.alarms.peek_mut(), next) {
                (Some(mut first), Some(next)) => first.0.0 = next,
                (first, _) => drop(first.map(PeekMut::pop)),
            }
            let noticed = next.filter(|&next| next <= until);
            if noticed.is_some() || second > limit {
                return noticed;
            }
        }
    }

    /// Opens a later instant, with no alarm before it.
    #[inline(always)]
    pub fn open(&mut self, plan: &Plan, next: i64) {
        self.open_idle(plan, next);
        if self.clock.alarms.peek().is_some_and(|Reverse(first)| *first < (next, Alarm::Future)) {
            self.clock.next_step(Phase::Opening);
            self.take_alarms(plan, Alarm::BatchEnd(usize::MAX));
            self.set_aside(plan);
        }
    }

    /// Opens one that has no alarm either.
    #[inline(always)]
    pub fn open_idle(&mut self, plan: &Plan, next: i64) {
        let clock = &mut self.clock;
        (clock.now, clock.closed, clock.opened_at) = (next, false, clock.step);
        self.runaway.next_instant();
        // Forgetting may be put off. Tests do not put it off, so that forgetting too soon always shows.
        if cfg!(debug_assertions) {
            self.forget(plan);
        }
    }

    #[inline(always)]
    pub fn close(&mut self, plan: &Plan) {
        if self.clock.has_due_alarm() || self.agenda.has_unlooked() {
            self.close_busy(plan);
        }
        self.clock.closed = true;
    }

    #[inline(always)]
    fn close_busy(&mut self, plan: &Plan) {
        self.take_alarms(plan, Alarm::Deadline(usize::MAX));
        if !self.fire_plainly(plan) {
            self.set_aside(plan);
        }
        self.clock.closed = true;
        if self.agenda.is_busy() || self.clock.has_due_alarm() {
            self.look_and_expire(plan);
        }
    }

    #[inline(never)]
    fn look_and_expire(&mut self, plan: &Plan) {
        loop {
            self.look_at_all(plan);
            self.take_alarms(plan, Alarm::Timer);
            self.fire_all(plan);
            if self.failure.is_some() || !self.clock.has_due_alarm() {
                return;
            }
            self.count_caused(plan);
            self.clock.next_step(Phase::Closing);
            self.take_alarms(plan, Alarm::Expiry(usize::MAX));
            self.set_aside(plan);
        }
    }

    fn take_alarms(&mut self, plan: &Plan, last: Alarm) {
        while let Some(alarm) = self.clock.take(last) {
            match alarm {
                Alarm::Silence => self.fall_silent(plan),
                Alarm::Window(memory) => self.slide_window(plan, memory),
                Alarm::WarmUp(warm_up) => self.end_warm_up(plan, warm_up),
                Alarm::BatchEnd(rule) => self.end_batch(plan, rule),
                Alarm::Future => self.enter_futures(plan),
                Alarm::Deadline(block) => self.meet_deadlines(plan, block),
                Alarm::BatchLook(rule) => self.look_at_batch(plan, rule),
                Alarm::Timer => self.ring_timers(plan),
                Alarm::Expiry(memory) => self.expire(plan, memory),
            }
        }
    }

    #[cold]
    fn end_warm_up(&mut self, plan: &Plan, warm_up: usize) {
        // A silence has put it off.
        if self.clock.now < self.clock.origin.saturating_add(plan.warm_ups[warm_up].length) {
            return;
        }
        let block = plan.warm_ups[warm_up].block;
        let whole = plan.blocks[block].whole.as_deref().unwrap_or_default();
        self.follow(plan, block, whole, -1);
        self.scope.warm[warm_up] = true;
        self.follow(plan, block, whole, 1);
        self.update_tallies(plan);
    }
}
