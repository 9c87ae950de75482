//! The ticks of timed rules, which count from when a match began to hold.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::agenda::{Change, MatchId};
use super::clock::Alarm;
use super::engine::Engine;
use super::persist::persist;
use crate::calendar::next_tick;
use crate::plan::Plan;
use crate::program::Timer;

#[derive(Debug, Default)]
pub struct Timers {
    running: HashMap<MatchId, Timed>,
    queue: BTreeSet<(i64, MatchId)>,
    alarm: Option<i64>,
}

persist!(Timers { running, queue, ..Timers::default() });

#[derive(Debug)]
struct Timed {
    found: Change,
    next: Option<i64>,
    /// Whether a tick is on the agenda.
    rung: bool,
}

persist!(Timed { found, next, rung });

impl Timers {
    pub fn stop(&mut self, id: &MatchId) {
        if let Some(Timed { found, next: Some(next), .. }) = self.running.remove(id) {
            self.queue.remove(&(next, found.id));
        }
    }

    pub fn match_mut(&mut self, id: &MatchId) -> Option<&mut Change> {
        self.running.get_mut(id).map(|timed| &mut timed.found)
    }

    /// The match as it is now, unless it ended after its tick was put on the agenda.
    pub fn answer(&mut self, id: &MatchId) -> Option<Change> {
        let timed = self.running.get_mut(id).filter(|timed| timed.rung)?;
        timed.rung = false;
        if timed.next.is_some() { Some(timed.found.clone()) } else { self.running.remove(id).map(|timed| timed.found) }
    }
}

impl Engine {
    pub fn start_timer(&mut self, timer: &Timer, found: Change) {
        // In a silence, the origin is where that ends.
        let first =
            first_tick(timer, if repeats(timer) { self.clock.now.max(self.clock.origin) } else { self.clock.now });
        self.timers.stop(&found.id);
        if let Some(first) = first {
            self.timers.queue.insert((first, found.id.clone()));
            self.timers.running.insert(found.id.clone(), Timed { found, next: Some(first), rung: false });
            self.set_timer_alarm();
        }
    }

    pub fn restart_repeating_timers(&mut self, plan: &Plan) {
        let Timers { running, queue, .. } = &mut self.timers;
        for (id, timed) in running {
            if let Some(timer) = plan.rule_of_branch(id.0).timer.as_ref().filter(|timer| repeats(timer)) {
                timed.next.into_iter().for_each(|next| _ = queue.remove(&(next, id.clone())));
                timed.next = first_tick(timer, self.clock.origin);
                queue.extend(timed.next.map(|next| (next, id.clone())));
            }
        }
        self.set_timer_alarm();
    }

    pub fn set_timer_alarm(&mut self) {
        if let Some((time, _)) = self.timers.queue.first() {
            self.clock.set(&mut self.timers.alarm, *time, Alarm::Timer);
        }
    }

    /// Puts the ticks that are due on the agenda.
    #[inline(never)]
    pub fn ring_timers(&mut self, plan: &Plan) {
        let (timers, now) = (&mut self.timers, self.clock.now);
        timers.alarm.take_if(|alarm| *alarm <= now);
        while timers.queue.first().is_some_and(|(time, _)| *time <= now) {
            let Some((_, id)) = timers.queue.pop_first() else { break };
            let next = match &plan.rule_of_branch(id.0).timer {
                Some(Timer::Interval { period: None, .. }) | None => None,
                _ if now > self.clock.horizon => {
                    timers.running.remove(&id);
                    continue;
                }
                Some(Timer::Interval { period: Some(period), .. }) => now.checked_add(*period),
                Some(Timer::Cron { schedule, zone }) => next_tick(schedule, zone, now),
            };
            let Some(timed) = timers.running.get_mut(&id) else { continue };
            (timed.next, timed.rung) = (next, true);
            self.agenda.add(timed.found.clone());
            // Only the first tick can be part of a chain of actions.
            timed.found.by_action = false;
            timers.queue.extend(next.map(|next| (next, id)));
        }
        self.set_timer_alarm();
    }
}

fn repeats(timer: &Timer) -> bool {
    !matches!(timer, Timer::Interval { period: None, .. })
}

fn first_tick(timer: &Timer, began: i64) -> Option<i64> {
    match timer {
        Timer::Interval { delay, .. } => began.checked_add(*delay),
        Timer::Cron { schedule, zone } => next_tick(schedule, zone, began),
    }
}
