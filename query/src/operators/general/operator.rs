//! The general operator's answers to the runtime.

use std::collections::VecDeque;
use std::sync::Arc;

use whilst_storage::model::{Batch, Value};

use super::answer::Answer;
use super::change::Change;
use super::clock::Clock;
use super::engine::Engine;
use super::intake::Intake;
use super::matcher::Parts;
use super::tables::Logged;
use super::upkeep::{self, Upkeep};
use super::{action, instants, section, updating};
use crate::checkpoint::Section;
use crate::operators::common::shown;
use crate::operators::contract::{Operator, Pending, Pick, Predecessor, Progress, Settings, Slice, Stats, Task};
use crate::operators::firing::{Content, Failure, Firing, Item, Occasion, Ticket};
use crate::plan::GroupPlan;
use crate::program::TypeId;

#[derive(Debug)]
pub struct General {
    plan: Arc<GroupPlan>,
    engine: Engine,
    intake: Intake,
    upkeep: Upkeep,
    answer: Option<Answer>,
    /// An empty list, whose room is used again.
    room: Vec<u64>,
}

impl General {
    pub fn new(plan: Arc<GroupPlan>, origin: i64) -> General {
        let mut engine = Engine::new(&plan, Clock::new(&plan, origin));
        instants::start(&plan, engine.matcher_mut());
        General::of(plan, engine)
    }

    pub fn restore(plan: Arc<GroupPlan>, section: &Section) -> Option<General> {
        section::restore(&plan, section).map(|engine| General::of(plan, engine))
    }

    /// Takes the match of a row pattern as an event of an instant that has not closed. None if no pattern reads its type.
    pub fn schedule(&mut self, type_id: TypeId, time: i64, fields: &[Value]) -> Option<Ticket> {
        let (scheduled, matcher) = self.engine.scheduled();
        let Parts { scope, clock, .. } = matcher.parts();
        scheduled.add_match(&self.plan, (type_id, time, fields), clock, scope.heap_mut())
    }

    fn of(plan: Arc<GroupPlan>, engine: Engine) -> General {
        General { intake: Intake::new(&plan), plan, engine, upkeep: Upkeep::default(), answer: None, room: Vec::new() }
    }

    fn configure(&mut self, settings: &Settings) {
        let Parts { clock, guard, .. } = self.engine.matcher_mut().parts();
        settings.horizon.into_iter().for_each(|horizon| clock.set_horizon(horizon));
        clock.set_silences(&settings.silences);
        guard.set_memory_limit(settings.memory_limit);
        self.engine.report_mut().configure(settings);
        self.upkeep.configure(settings);
    }

    fn now(&self) -> i64 {
        self.engine.matcher().clock().now()
    }

    #[inline(always)]
    fn keep_up(&mut self) {
        if self.upkeep.is_due(self.engine.matcher()) {
            self.tidy();
        }
    }

    #[cold]
    fn tidy(&mut self) {
        self.upkeep.round(&self.plan, &mut self.engine);
        self.intake.forget_handles();
    }

    /// Enters the rows before an instant and sequence number, and leaves that instant open. `i64::MAX` is never reached.
    /// False if it has to stop on the way.
    fn run_to(&mut self, last: i64, before: u64) -> bool {
        self.intake.allow((last, before));
        while self.now() <= last {
            self.keep_up();
            if self.engine.must_stop() {
                return false;
            }
            let (now, General { plan, engine, intake, upkeep, room, .. }) = (self.now(), &mut *self);
            let mut due = intake.due(now);
            if due.is_none() {
                if now == last {
                    break;
                }
                instants::close(plan, room, engine);
                let work = intake.next_work(last);
                let next = instants::drift(plan, work, engine).unwrap_or(work);
                due = intake.pass_to(next, engine.matcher_mut());
                if next == i64::MAX {
                    break;
                }
                instants::open(plan, next, room, engine);
            }
            if let Some(input) = due {
                intake.enter(plan, input, upkeep, engine);
            }
        }
        true
    }

    fn finish(&mut self, last: i64) -> bool {
        if self.answer.is_none() && self.now() <= last {
            if !self.run_to(last, u64::MAX) {
                return false;
            }
            instants::close(&self.plan, &mut self.room, &mut self.engine);
            if self.plan.query.is_some() {
                self.engine.matcher_mut().parts().clock.pass_all();
            }
            self.answer = self.plan.is_answered_at_end().then(|| Answer::begin(&self.plan, &mut self.engine));
        }
        while self.answer.is_some() {
            self.keep_up();
            if self.engine.must_stop() {
                return false;
            }
            if !self.answer.as_mut().is_some_and(|answer| answer.go_on(&self.plan, &mut self.engine)) {
                break;
            }
        }
        true
    }

    fn enter_undated(&mut self, facts: &[(usize, Batch)]) {
        let (plan, (tables, matcher)) = (&*self.plan, self.engine.tables());
        let input_of = |source: usize| plan.inputs.iter().position(|input| input.source == source);
        let batches = facts.iter().filter_map(|(source, batch)| Some((input_of(*source)?, batch)));
        let mut rows: Vec<_> =
            batches.flat_map(|(input, batch)| (0..batch.len()).map(move |row| (input, batch, row))).collect();
        rows.sort_unstable_by_key(|&(_, batch, row)| batch.seq.get(row));
        matcher.set_all_past(true);
        updating::together(plan, matcher, |matcher| {
            for (input, batch, row) in rows {
                let row = Logged::new(&plan.inputs[input].def, batch, row, matcher.parts().scope.heap_mut());
                tables.enter_logged(plan, input, &row, matcher);
            }
            matcher.set_revising(true);
        });
        matcher.set_revising(false);
        self.engine.react(plan, || Occasion::Row(0));
        self.engine.matcher_mut().set_all_past(false);
    }
}

impl Operator for General {
    fn take(&mut self, input: usize, slice: Slice<'_>, picks: &mut [Pick]) {
        self.intake.stage(&self.plan, input, slice, picks, self.engine.matcher_mut());
    }

    fn process(&mut self, task: &Task<'_>, settings: &Settings, out: &mut VecDeque<Item>) -> Progress {
        self.configure(settings);
        let is_done = match *task {
            Task::Open { instant, before } => self.run_to(instant, before),
            Task::Finish { instant } => self.finish(instant),
            // All its rows have entered, so this only moves the clock.
            Task::Facts { instant, facts } => self.run_to(instant, 0).then(|| self.enter_undated(facts)).is_some(),
        };
        self.intake.release();
        if let Some(failure) = self.engine.matcher().guard().failure().cloned() {
            let now = self.now();
            self.engine.report_mut().fail(now, Content::Failed(failure));
        }
        self.engine.report_mut().hand_over(out);
        if is_done { Progress::Done } else { Progress::Paused }
    }

    fn next_deadline(&self) -> i64 {
        let matcher = self.engine.matcher();
        let alarm = matcher.clock().first_alarm().map_or(i64::MAX, |(time, _)| time);
        if matcher.agenda().has_unlooked() { self.now() } else { alarm.min(self.intake.first_time()) }
    }

    fn pending(&mut self, list: Option<&mut Vec<Pending>>) -> u64 {
        self.engine.pending(&self.plan, list)
    }

    fn timed(&mut self) -> Vec<Firing> {
        let Parts { scope, agenda, .. } = self.engine.matcher_mut().parts();
        let firing = |(found, tick): (&Change, i64)| {
            let branch = &self.plan.branches[found.id.0];
            action::bind(&self.plan, branch, found, scope).then(|| shown::firing(&self.plan, branch, tick, scope))
        };
        agenda.timers().only_ticks(&self.plan).filter_map(firing).collect()
    }

    fn save(&mut self) -> Result<Section, Failure> {
        self.tidy();
        let failure = self.engine.matcher().guard().failure().cloned();
        failure.map_or_else(|| Ok(section::save(&self.plan, &mut self.engine)), Err)
    }

    fn stats(&self) -> Stats<'_> {
        let report = self.engine.report();
        let visits = self.engine.matcher().scope().visits();
        Stats { fired: report.fired(), visits, bytes: self.upkeep.bytes(), absences: report.absences() }
    }

    fn measure(&self) -> Vec<usize> {
        upkeep::measure(&self.plan, &self.engine)
    }

    fn begin_warm_up(&mut self, exact_from: i64) {
        self.engine.set_warming_up(Some(exact_from));
    }

    fn take_over(&mut self, now: i64, before: &dyn Fn(&str) -> Option<Predecessor>) -> Vec<Firing> {
        self.engine.set_warming_up(None);
        let (Parts { scope, agenda, .. }, mut untold) = (self.engine.matcher_mut().parts(), Vec::new());
        for (index, rule) in self.plan.rules.iter().enumerate() {
            untold.extend(agenda.gate(index).take_over((&self.plan, index), before(&rule.name), now, scope.heap_mut()));
        }
        untold
    }

    fn open_episodes(&self, now: i64) -> Vec<Firing> {
        let matcher = self.engine.matcher();
        matcher.agenda().open_episodes(&self.plan, matcher.scope().heap(), now)
    }
}
