//! The ticks of timed rules, which count from when a match began to hold.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::change::{Change, MatchId, Turn};
use super::clock::{Alarm, Clock};
use crate::calendar::next_tick;
use crate::plan::GroupPlan;
use crate::program::Timer;
use crate::state::held;

#[derive(Debug, Default)]
pub struct Timers {
    running: HashMap<MatchId, Timed>,
    queue: BTreeSet<(i64, MatchId)>,
    alarm: Option<i64>,
}

// The agenda shows the matches, since it knows whose they are.
held!(Timers { queue });

#[derive(Debug)]
struct Timed {
    found: Change,
    next: Option<i64>,
    /// Whether a tick is on the agenda.
    rung: bool,
}

impl Timers {
    pub fn start(&mut self, timer: &Timer, found: Change, clock: &mut Clock) {
        // In a silence, the origin is where that ends.
        let first = first_tick(timer, if repeats(timer) { clock.now().max(clock.origin()) } else { clock.now() });
        self.stop(&found.id);
        if first.is_some() {
            self.resume(found, first, clock);
        }
    }

    pub fn resume(&mut self, found: Change, next: Option<i64>, clock: &mut Clock) {
        self.queue.extend(next.map(|next| (next, found.id.clone())));
        self.running.insert(found.id.clone(), Timed { found, next, rung: false });
        self.set_alarm(clock);
    }

    pub fn stop(&mut self, id: &MatchId) {
        if let Some(Timed { found, next: Some(next), .. }) = self.running.remove(id) {
            self.queue.remove(&(next, found.id));
        }
    }

    /// Those that repeat count from the origin again.
    pub fn restart(&mut self, plan: &GroupPlan, clock: &mut Clock) {
        for (id, timed) in &mut self.running {
            if let Some(timer) = plan.rule_of_branch(id.0).timer.as_ref().filter(|timer| repeats(timer)) {
                timed.next.into_iter().for_each(|next| _ = self.queue.remove(&(next, id.clone())));
                timed.next = first_tick(timer, clock.origin());
                self.queue.extend(timed.next.map(|next| (next, id.clone())));
            }
        }
        self.set_alarm(clock);
    }

    /// Each match, with its next tick.
    pub fn iter(&self) -> impl Iterator<Item = (&Change, Option<i64>)> {
        self.running.values().map(|timed| (&timed.found, timed.next))
    }

    /// Those that do not repeat, in order of their ticks.
    pub fn only_ticks(&self, plan: &GroupPlan) -> impl Iterator<Item = (&Change, i64)> {
        let single = self.queue.iter().filter(|(_, id)| plan.rule_of_branch(id.0).timer.iter().all(|it| !repeats(it)));
        single.filter_map(|(tick, id)| Some((&self.running.get(id)?.found, *tick)))
    }

    pub fn match_mut(&mut self, id: &MatchId) -> Option<&mut Change> {
        self.running.get_mut(id).map(|timed| &mut timed.found)
    }

    /// Of a match's tick, if that is on the agenda.
    pub fn turn(&self, id: &MatchId) -> Option<Turn> {
        self.running.get(id).filter(|timed| timed.rung).map(|timed| timed.found.turn())
    }

    /// For a tick that is on the agenda of a checkpoint.
    pub fn set_rung(&mut self, id: &MatchId) {
        self.running.get_mut(id).into_iter().for_each(|timed| timed.rung = true);
    }

    /// The match as it is now, unless it ended after its tick was put on the agenda.
    pub fn answer(&mut self, id: &MatchId) -> Option<Change> {
        let timed = self.running.get_mut(id).filter(|timed| timed.rung)?;
        timed.rung = false;
        if timed.next.is_some() { Some(timed.found.clone()) } else { self.running.remove(id).map(|timed| timed.found) }
    }

    /// Gives the matches whose ticks are due.
    pub fn ring(&mut self, plan: &GroupPlan, clock: &mut Clock, mut due: impl FnMut(Change)) {
        let now = clock.now();
        self.alarm.take_if(|alarm| *alarm <= now);
        while self.queue.first().is_some_and(|(time, _)| *time <= now) {
            let Some((_, id)) = self.queue.pop_first() else { break };
            let next = match &plan.rule_of_branch(id.0).timer {
                Some(Timer::Interval { period: None, .. }) | None => None,
                _ if clock.is_past_horizon() => {
                    match self.running.get_mut(&id).filter(|timed| timed.rung) {
                        // An earlier tick waits for the focus.
                        Some(timed) => timed.next = None,
                        None => drop(self.running.remove(&id)),
                    }
                    continue;
                }
                Some(Timer::Interval { period: Some(period), .. }) => now.checked_add(*period),
                Some(cron) => first_tick(cron, now),
            };
            let Some(timed) = self.running.get_mut(&id) else { continue };
            (timed.next, timed.rung) = (next, true);
            due(timed.found.clone());
            // Only the first tick can be part of a chain of actions.
            timed.found.by_action = false;
            self.queue.extend(next.map(|next| (next, id)));
        }
        self.set_alarm(clock);
    }

    fn set_alarm(&mut self, clock: &mut Clock) {
        if let Some((time, _)) = self.queue.first() {
            clock.set(&mut self.alarm, *time, Alarm::Timer);
        }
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
