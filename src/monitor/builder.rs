//! A monitor's options.

use std::time::Duration;

use super::clock::Clock;
use crate::params::Params;
use crate::{Rules, Store, Timestamp, Value};

/// Where a new monitor begins to report. What lies before it only warms the rules up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Start {
    /// With the first event in the log.
    #[default]
    Beginning,
    /// After the latest event in the log or, under [`Clock::System`], at the machine's present.
    Now,
    /// With the matches of this instant.
    At(Timestamp),
}

/// Options for a monitor. Those that are left out keep their stored values. See [`Store::monitor`].
#[derive(Debug, Clone)]
#[must_use = "nothing happens until `open`"]
pub struct MonitorBuilder {
    pub(super) store: Store,
    pub(super) name: String,
    pub(super) rules: Rules,
    pub(super) start: Start,
    pub(super) lateness: Option<Duration>,
    pub(super) clock: Option<Clock>,
    pub(super) idle: Option<Option<Duration>>,
    pub(super) final_after: Option<Option<Duration>>,
    pub(super) max_ahead: Option<Duration>,
    pub(super) params: Params,
    pub(super) max_memory: Option<usize>,
    pub(super) accept_gap: bool,
    pub(super) label: Option<String>,
    pub(super) small_steps: Option<u64>,
}

impl Store {
    /// Creates or resumes a monitor, which runs the rules on events as they are appended.
    pub fn monitor(&self, name: &str, rules: &Rules) -> MonitorBuilder {
        MonitorBuilder {
            store: self.clone(),
            name: name.to_owned(),
            rules: rules.clone(),
            start: Start::default(),
            lateness: None,
            clock: None,
            idle: None,
            final_after: None,
            max_ahead: None,
            params: Params::default(),
            max_memory: None,
            accept_gap: false,
            label: None,
            small_steps: None,
        }
    }
}

impl MonitorBuilder {
    /// Where it begins to report. This counts only when the monitor is created.
    pub fn start(self, start: Start) -> Self {
        MonitorBuilder { start, ..self }
    }

    /// How long the clock waits for events that are out of order. Every match is delayed by as much, and fewer are
    /// retracted. The default is not at all.
    pub fn lateness(self, lateness: Duration) -> Self {
        MonitorBuilder { lateness: Some(lateness), ..self }
    }

    /// What moves the clock. The default is [`Clock::Event`], or [`Clock::System`] if no type has a `@timestamp`
    /// when the monitor is created.
    pub fn clock(self, clock: Clock) -> Self {
        MonitorBuilder { clock: Some(clock), ..self }
    }

    /// Under [`Clock::Event`], a stream that is silent for this long stops holding the clock back, and once all are
    /// silent the clock counts on at the machine's pace. `None` is never. That is the default too, unless the monitor
    /// [follows](crate::Monitor::follow) live sources: then it is ten seconds.
    pub fn idle(self, idle: Option<Duration>) -> Self {
        MonitorBuilder { idle: Some(idle), ..self }
    }

    /// No correction changes a match that is further behind the clock than this. `None` is never, as is the default.
    ///
    /// [`Retention::Needed`](crate::Retention::Needed) keeps what corrections of so long read, and by default of an hour.
    pub fn final_after(self, age: Option<Duration>) -> Self {
        MonitorBuilder { final_after: Some(age), ..self }
    }

    /// An event that is dated further ahead of the machine clock than this moves no watermark. The default is an hour.
    pub fn max_ahead(self, ahead: Duration) -> Self {
        MonitorBuilder { max_ahead: Some(ahead), ..self }
    }

    /// Gives a value to a global, as [`Run::param`](crate::Run::param) does. A new value is a change of rules.
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.params.set(name, value.into());
        self
    }

    /// Stops the monitor with an error that names the cause if the rules' state and the events that wait for the clock
    /// outgrow this, or the matches of one moment do.
    pub fn max_memory(self, bytes: usize) -> Self {
        MonitorBuilder { max_memory: Some(bytes), ..self }
    }

    /// Goes on although retention has removed events that the rules need in order to warm up. This is not stored.
    pub fn accept_gap(self, accept: bool) -> Self {
        MonitorBuilder { accept_gap: accept, ..self }
    }

    /// Any text to keep with the monitor, such as the path of its rule file. See [`Journal::label`](crate::Journal::label).
    pub fn label(self, label: &str) -> Self {
        MonitorBuilder { label: Some(label.to_owned()), ..self }
    }

    /// For the project's tests: commits, takes a checkpoint and so on after this many rows or matches.
    #[doc(hidden)]
    pub fn small_steps(self, size: Option<u64>) -> Self {
        MonitorBuilder { small_steps: size, ..self }
    }
}
