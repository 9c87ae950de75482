//! A run in progress.

use std::collections::VecDeque;
use std::fmt;

use whilst_query::{Evaluator, Firing};
use whilst_storage::StreamInfo;
use whilst_storage::model::Timestamp;

use super::{Prepared, Progress};
use crate::feed::{Feed, is_source};
use crate::live::{Cut, Driver};
use crate::{Error, Match, Result, Store};

/// How a run or a monitor has gone so far.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The events and facts that were read for the rules.
    pub read: u64,
    /// The matches that were found.
    pub matched: u64,
    /// The matches that wait for a deadline which the clock has not passed.
    pub pending: u64,
    /// The events that came too late for a monitor.
    pub late: u64,
    /// The most memory that the rules' state took between two pieces of work.
    pub peak_state_bytes: usize,
    /// Reasons to doubt the result, such as an absence decided after the last event of the absent type.
    pub warnings: Vec<String>,
}

pub(super) enum Engine {
    Log(Box<whilst_query::Run<Feed>>),
    /// A monitor's past, up to a cut, keeping the firings before a time.
    Monitor {
        driver: Box<Driver>,
        until: Cut,
        before: Option<Timestamp>,
    },
}

impl Engine {
    /// Does a bounded piece of work, and gives how many matches it found, and whether there is more to do.
    fn step(&mut self, found: &mut VecDeque<Firing>) -> Result<(u64, bool)> {
        match self {
            Engine::Log(run) => {
                let earlier = run.evaluator().fired();
                let more = run.step()?;
                found.extend(run.evaluator().take_firings());
                Ok((run.evaluator().fired() - earlier, more))
            }
            Engine::Monitor { driver, until, before } => {
                let mut firings = Vec::new();
                driver.step(*until, &mut firings)?;
                firings.retain(|firing| before.is_none_or(|end| firing.at < end));
                let count = firings.len() as u64;
                found.extend(firings);
                Ok((count, !driver.has_reached(*until)))
            }
        }
    }

    fn evaluator(&mut self) -> Option<&mut Evaluator> {
        match self {
            Engine::Log(run) => Some(run.evaluator()),
            Engine::Monitor { driver, .. } => driver.evaluator(),
        }
    }

    fn rows_read(&self) -> u64 {
        match self {
            Engine::Log(run) => run.rows_read(),
            Engine::Monitor { driver, .. } => driver.rows_entered(),
        }
    }
}

/// The matches of a replay or a query, found as they are asked for. After an error it ends.
pub struct Matches {
    run: Prepared,
    streams: Vec<StreamInfo>,
    ready: VecDeque<Firing>,
    /// What stopped the run. It is given after the matches that came before it.
    failure: Option<Error>,
    state: State,
    matched: u64,
    limit: u64,
    peak_state_bytes: usize,
    progress: Option<Progress>,
    /// Keeps a temporary store's files.
    _store: Store,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    Finished,
    Stopped,
}

impl Matches {
    pub(super) fn new(
        store: Store,
        run: Prepared,
        streams: Vec<StreamInfo>,
        limit: u64,
        progress: Option<Progress>,
    ) -> Self {
        Matches {
            run,
            streams,
            ready: VecDeque::new(),
            failure: None,
            state: State::Running,
            matched: 0,
            limit,
            peak_state_bytes: 0,
            progress,
            _store: store,
        }
    }

    /// The counts and warnings. They are whole once the iterator has ended.
    pub fn summary(&mut self) -> Summary {
        let mut warnings = self.run.warnings.clone();
        warnings.extend(self.absence_warnings());
        Summary {
            read: self.run.engine.rows_read(),
            matched: self.matched,
            pending: self.pending().len() as u64,
            late: 0,
            peak_state_bytes: self.peak_state_bytes,
            warnings,
        }
    }

    /// The matches that wait for a deadline past the end of the log, each with that deadline as its `at`. There are
    /// none before the run has reached its end.
    pub fn pending(&mut self) -> Vec<Match> {
        let evaluator = self.run.engine.evaluator().filter(|_| self.state == State::Finished);
        evaluator.map(Evaluator::pending).unwrap_or_default().into_iter().map(Match::new).collect()
    }

    pub(super) fn count_all(mut self) -> Result<Summary> {
        while self.state == State::Running {
            self.step();
            self.ready.clear();
        }
        self.failure.take().map_or_else(|| Ok(self.summary()), Err)
    }

    fn step(&mut self) {
        let engine = &mut self.run.engine;
        let found = match engine.step(&mut self.ready) {
            Ok((found, more)) => {
                self.state = if more { State::Running } else { State::Finished };
                found
            }
            Err(error) => {
                self.ready.extend(engine.evaluator().map(Evaluator::take_firings).unwrap_or_default());
                (self.state, self.failure) = (State::Stopped, Some(error));
                self.ready.len() as u64
            }
        };
        let allowed = self.limit - self.matched;
        self.matched += found.min(allowed);
        if found > allowed || (found == allowed && self.state == State::Running) {
            self.ready.truncate(allowed as usize);
            (self.state, self.failure) = (State::Stopped, None);
        }
        self.peak_state_bytes = self.peak_state_bytes.max(engine.evaluator().map_or(0, |it| it.state_bytes()));
        if let Some(report) = &mut self.progress {
            report(engine.rows_read(), self.run.rows);
        }
    }

    /// An absence after the last event of its type may only mean that this input was cut off earlier than the others.
    fn absence_warnings(&mut self) -> Vec<String> {
        let absences = self.run.engine.evaluator().map(|evaluator| evaluator.absences()).unwrap_or_default();
        let warn = |(source, deadline): (usize, Timestamp)| {
            let source = self.run.plan.sources().get(source).filter(|source| !source.inserted)?;
            let name = &source.def.name;
            match self.streams.iter().find(|info| is_source(info, source)).and_then(|info| info.entries) {
                Some((_, last)) if last >= deadline => None,
                Some((_, last)) => Some(format!(
                    "{name} was found absent until {deadline}, but the last {name} is at {last}: \
                     if its input ends there, the later matches are false"
                )),
                None => Some(format!("{name} was found absent, but there is no {name} on its stream at all")),
            }
        };
        absences.into_iter().filter_map(warn).collect()
    }
}

impl Iterator for Matches {
    type Item = Result<Match>;

    fn next(&mut self) -> Option<Result<Match>> {
        while self.ready.is_empty() && self.state == State::Running {
            self.step();
        }
        self.ready.pop_front().map(|firing| Ok(Match::new(firing))).or_else(|| self.failure.take().map(Err))
    }
}

impl fmt::Debug for Matches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matches").field("matched", &self.matched).finish_non_exhaustive()
    }
}
