//! A run in progress.

use std::fmt;
use std::sync::Arc;
use std::vec;

use whilst_query::{Firing, Plan};
use whilst_storage::StreamInfo;
use whilst_storage::model::Timestamp;

use super::producer::{Outcome, Piece, Producer};
use crate::feed::is_source;
use crate::gaps::Known;
use crate::summary::{Joining, Summary};
use crate::{Error, Match, Result, Store};

pub(super) type Progress = Box<dyn FnMut(u64, u64) + Send>;
pub(super) type Stop = Box<dyn FnMut() -> bool + Send>;

/// A run that is ready for its first step.
pub(super) struct Prepared {
    pub producer: Box<dyn Producer>,
    pub plan: Arc<Plan>,
    /// About how many rows there are to read.
    pub rows: u64,
    pub known: Known,
    pub warnings: Vec<String>,
}

/// The matches of a replay or a query, found as they are asked for. After an error it ends.
pub struct Matches {
    run: Prepared,
    streams: Vec<StreamInfo>,
    ready: vec::IntoIter<Firing>,
    /// What stopped the run. It is given after the matches that came before it.
    failure: Option<Error>,
    state: State,
    matched: u64,
    limit: u64,
    read: u64,
    progress: Option<Progress>,
    stop: Option<Stop>,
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
        run: Prepared,
        streams: Vec<StreamInfo>,
        store: Store,
        limit: u64,
        progress: Option<Progress>,
        stop: Option<Stop>,
    ) -> Self {
        Matches {
            run,
            streams,
            ready: Vec::new().into_iter(),
            failure: None,
            state: State::Running,
            matched: 0,
            limit,
            read: 0,
            progress,
            stop,
            _store: store,
        }
    }

    /// The counts and warnings. They are whole once the iterator has ended.
    pub fn summary(&mut self) -> Summary {
        let Outcome { pending, absences, peak_state_bytes } = self.outcome();
        let doubts =
            absences.into_iter().filter_map(|(source, at)| Some((source, (at.as_nanos(), self.doubt(source, at)?))));
        let joining = Joining { limit: Some(self.limit), common: self.run.warnings.clone(), doubts: doubts.collect() };
        Summary {
            read: self.read,
            matched: self.matched,
            pending: pending.len() as u64,
            peak_state_bytes,
            warnings: joining.warnings(),
            joining,
            ..Summary::default()
        }
    }

    /// The matches that wait for a deadline past the end of the log, each with that deadline as its `at`. There are
    /// none before the run has reached its end.
    pub fn pending(&mut self) -> Vec<Match> {
        self.outcome().pending.into_iter().map(Match::new).collect()
    }

    pub(super) fn count_all(mut self) -> Result<Summary> {
        while self.state == State::Running {
            self.step();
        }
        self.failure.take().map_or_else(|| Ok(self.summary()), Err)
    }

    fn outcome(&mut self) -> Outcome {
        let mut outcome = self.run.producer.outcome(self.state == State::Finished);
        outcome.pending.retain(|firing| self.run.known.has(firing));
        outcome
    }

    fn step(&mut self) {
        let mut piece = Piece::default();
        (self.state, self.failure) = match self.run.producer.step(&mut piece) {
            Ok(true) => (State::Running, None),
            Ok(false) => (State::Finished, None),
            Err(error) => (State::Stopped, Some(error)),
        };
        if !self.run.known.is_all() {
            piece.firings.retain(|firing| self.run.known.has(firing));
            piece.found = piece.firings.len() as u64;
        }
        let allowed = self.limit - self.matched;
        if piece.found >= allowed {
            piece.firings.truncate(allowed as usize);
            (self.state, self.failure) = (State::Stopped, None);
        }
        self.matched += piece.found.min(allowed);
        self.read += piece.read;
        self.ready = piece.firings.into_iter();
        if let Some(report) = &mut self.progress {
            report(self.read, self.run.rows);
        }
        if self.state == State::Running && self.stop.as_mut().is_some_and(|stop| stop()) {
            self.state = State::Stopped;
        }
    }

    /// An absence after the last event of its type may only mean that this input was cut off earlier than the others.
    fn doubt(&self, source: usize, deadline: Timestamp) -> Option<String> {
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
    }
}

impl Iterator for Matches {
    type Item = Result<Match>;

    fn next(&mut self) -> Option<Result<Match>> {
        while self.ready.len() == 0 && self.state == State::Running {
            self.step();
        }
        self.ready.next().map(|firing| Ok(Match::new(firing))).or_else(|| self.failure.take().map(Err))
    }
}

impl fmt::Debug for Matches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matches").field("matched", &self.matched).finish_non_exhaustive()
    }
}
