//! A running monitor.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use whilst::{MonitorBuilder, Start, Store, Timestamp};

use crate::failure::Result;
use crate::found::Match;
use crate::handle::Handle;
use crate::signals::{self, LOOK_EVERY};
use crate::source::Source;
use crate::value::Plain;

/// A `whilst._requests.MonitorRequest`.
#[derive(Debug, FromPyObject)]
pub struct MonitorRequest {
    pub source: Source,
    name: String,
    start: Option<i64>,
    starts_now: bool,
    lateness: Option<u64>,
    clock: Option<String>,
    idle: Option<u64>,
    never_idle: bool,
    max_ahead: Option<u64>,
    params: BTreeMap<String, Plain>,
    max_memory: Option<usize>,
    accept_gap: bool,
}

impl MonitorRequest {
    pub fn open(&self, store: &Store) -> Result<Monitor> {
        let rules = self.source.against(store)?;
        let [lateness, idle, ahead] = [self.lateness, self.idle, self.max_ahead].map(|n| n.map(Duration::from_nanos));
        let start = self.start.map_or(Start::Beginning, |time| Start::At(Timestamp::from_nanos(time)));
        let mut builder = store.monitor(&self.name, &rules).accept_gap(self.accept_gap);
        builder = builder.start(if self.starts_now { Start::Now } else { start });
        builder = lateness.into_iter().fold(builder, MonitorBuilder::lateness);
        builder = ahead.into_iter().fold(builder, MonitorBuilder::max_ahead);
        builder = self.max_memory.into_iter().fold(builder, MonitorBuilder::max_memory);
        builder = self.params.iter().fold(builder, |builder, (name, value)| builder.param(name, value.0.clone()));
        if let Some(clock) = &self.clock {
            builder = builder.clock(clock.parse()?);
        }
        if idle.is_some() || self.never_idle {
            builder = builder.idle(idle);
        }
        Ok(Monitor(Handle::new("monitor", builder.open()?)))
    }
}

#[pyclass(frozen, module = "whilst._native")]
#[derive(Debug)]
pub struct Monitor(Handle<whilst::Monitor>);

#[pymethods]
impl Monitor {
    fn poll(&self, py: Python<'_>, timeout: Option<u64>) -> Result<Vec<Match>> {
        let (timeout, began) = (timeout.map_or(Duration::MAX, Duration::from_nanos), Instant::now());
        loop {
            let left = timeout.saturating_sub(began.elapsed());
            let found = self.work(py, |monitor| Ok(monitor.poll(left.min(LOOK_EVERY))?))?;
            if !found.is_empty() || left <= LOOK_EVERY {
                return Ok(wrapped(found));
            }
            py.check_signals()?;
        }
    }

    /// It stops at the first step that has matches, so that an interruption loses none.
    fn catch_up(&self, py: Python<'_>) -> Result<Vec<Match>> {
        py.detach(|| {
            loop {
                match self.0.with(|monitor| Ok(monitor.catch_up()?))? {
                    Some(found) if found.is_empty() => signals::check()?,
                    found => return Ok(wrapped(found.unwrap_or_default())),
                }
            }
        })
    }

    fn ack(&self, py: Python<'_>, found: &Match) -> Result<()> {
        self.work(py, |monitor| Ok(monitor.ack(&found.0)?))
    }

    fn clock(&self, py: Python<'_>) -> Result<Option<i64>> {
        self.work(py, |monitor| Ok(monitor.clock().map(Timestamp::as_nanos)))
    }

    fn pending(&self, py: Python<'_>) -> Result<Vec<Match>> {
        self.work(py, |monitor| Ok(wrapped(monitor.pending())))
    }

    fn notices(&self, py: Python<'_>) -> Result<Vec<String>> {
        self.work(py, |monitor| Ok(monitor.notices()))
    }

    fn summary(&self, py: Python<'_>) -> Result<String> {
        self.work(py, |monitor| Ok(serde_json::to_string(&monitor.summary())?))
    }

    fn close(&self, py: Python<'_>) -> Result<()> {
        Ok(py.detach(|| self.0.take().map_or(Ok(()), whilst::Monitor::close))?)
    }
}

impl Monitor {
    fn work<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut whilst::Monitor) -> Result<T> + Send) -> Result<T> {
        py.detach(|| self.0.with(work))
    }
}

fn wrapped(matches: Vec<whilst::Match>) -> Vec<Match> {
    matches.into_iter().map(Match).collect()
}
