//! The state of a run. Each of the modules beside this one adds the methods for one part of it.

use foldhash::HashSet;

use super::RunError;
use super::agenda::Agenda;
use super::aggregate::Member;
use super::batch::Batching;
use super::clock::Clock;
use super::deadline::Deadlines;
use super::episode::Episodes;
use super::fact::Facts;
use super::fire::Report;
use super::insert::Futures;
use super::ring::Ring;
use super::runaway::Runaway;
use super::scope::Scope;
use super::search::Pass;
use super::slide::Slides;
use super::tally::{Counts, Groups, Tally};
use super::timer::Timers;
use super::window::Windows;
use crate::plan::Plan;

#[derive(Debug)]
pub struct Engine {
    pub scope: Scope,
    pub clock: Clock,
    /// By memory.
    pub windows: Vec<Windows>,
    /// By block.
    pub deadlines: Vec<Deadlines>,
    pub tallies: Vec<Tally>,
    /// By source.
    pub facts: Vec<Facts>,
    /// By rule, as is the next.
    pub episodes: Vec<Episodes>,
    pub batches: Vec<Batching>,
    pub timers: Timers,
    pub futures: Futures,
    pub agenda: Agenda,
    pub runaway: Runaway,
    pub report: Report,

    pub pass: Pass,
    pub cause: Cause,
    pub counts: Counts,
    pub slides: Slides,
    /// Room for a member of the aggregate that is being searched.
    pub member: Member,
    /// The aggregates that are being searched, the innermost last.
    pub gathering: Vec<Groups>,
    /// Room for the rows of the ticks that are due.
    pub due: Vec<u64>,
    /// The events that the firings now due have deleted.
    pub deleted: HashSet<u64>,
    pub memory_limit: usize,
    /// Why the run cannot go on.
    pub failure: Option<RunError>,
}

/// What is behind the change that is being followed.
#[derive(Debug, Default, Clone, Copy)]
pub struct Cause {
    /// The rule whose action it is.
    pub action_of: Option<usize>,
    /// Whether a fact arrives, changes or goes, or an event is modified.
    pub revises: bool,
}

impl Engine {
    /// With no rows, and no look taken yet.
    pub fn empty(plan: &Plan, origin: i64) -> Engine {
        fn defaults<T: Default>(count: usize) -> Vec<T> {
            std::iter::repeat_with(T::default).take(count).collect()
        }
        Engine {
            scope: Scope {
                rings: plan.memories.iter().map(|memory| Ring::new(&memory.layout)).collect(),
                locals: vec![None; plan.locals],
                warm: plan.warm_ups.iter().map(|warm_up| warm_up.length == 0).collect(),
                heap: plan.constants.clone(),
                types: plan.types.clone(),
            },
            clock: Clock::new(plan, origin),
            windows: plan.memories.iter().map(Windows::new).collect(),
            deadlines: plan.blocks.iter().map(Deadlines::new).collect(),
            tallies: defaults(plan.tallies.len()),
            facts: defaults(plan.sources.len()),
            episodes: defaults(plan.rules.len()),
            batches: defaults(plan.rules.len()),
            timers: Timers::default(),
            futures: Futures::default(),
            agenda: Agenda::default(),
            runaway: Runaway::default(),
            report: Report::new(plan),
            pass: Pass::default(),
            cause: Cause::default(),
            counts: Counts::default(),
            slides: Slides::default(),
            member: Member::default(),
            gathering: Vec::new(),
            due: Vec::new(),
            deleted: HashSet::default(),
            memory_limit: usize::MAX,
            failure: None,
        }
    }

    /// Finds the matches that need no row. They are first looked at when the origin closes.
    pub fn start(&mut self, plan: &Plan) {
        for (id, block) in plan.blocks.iter().enumerate() {
            let at_end = plan.is_answered_at_end() && block.is_top();
            if let Some(whole) = block.whole.as_ref().filter(|_| block.rows.is_empty() && !at_end) {
                self.follow(plan, id, whole, 1);
                self.fill_tallies(plan);
            }
        }
        self.set_aside(plan);
        self.set_alarms(plan);
    }

    pub fn fail(&mut self, message: String) {
        self.failure.get_or_insert(RunError { message });
    }
}
