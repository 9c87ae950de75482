//! What moves a monitor's clock.
//!
//! The clock decides only how soon a match is told. It moves once all that the log holds has been read, so that nothing is
//! told which is known to be false.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use whilst_query::{Plan, Position};
use whilst_storage::Snapshot;
use whilst_storage::model::{self, Arrives, TypeDef};

use super::settings::Settings;
use super::stream::Stream;
use crate::time::FAR_AHEAD;
use crate::{Error, Result, Rules, Timestamp};

/// How long a live source may be silent before the clock goes on without it, unless the operator has said.
const IDLE: i64 = 10_000_000_000;

/// What moves a monitor's clock. [`Write::advance`](crate::Write::advance) moves any of them.
///
/// It prints and parses as `event`, `system`, `manual` or `heartbeat:Type`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// The events' own times. It is the latest entry time of the slowest stream that the rules read, less the lateness.
    Event,
    /// The machine clock, less the lateness.
    System,
    /// Nothing but an advance.
    Manual,
    /// The latest entry time of the events of this type, less the lateness.
    Heartbeat(String),
}

impl Clock {
    pub(super) fn check(&self, rules: &Rules) -> Result<()> {
        let Clock::Heartbeat(type_name) = self else { return Ok(()) };
        let types: Vec<_> = rules.types().into_iter().map(|info| info.0).collect();
        match types.iter().find(|def| def.name == *type_name) {
            Some(def) if def.is_undated() => {
                Err(Error::argument(format!("`{type_name}` has no time, so it is no heartbeat")))
            }
            Some(_) => Ok(()),
            None => Err(Error::unknown_type(type_name, &types)),
        }
    }
}

impl FromStr for Clock {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.strip_prefix("heartbeat:")) {
            ("event", _) => Ok(Clock::Event),
            ("system", _) => Ok(Clock::System),
            ("manual", _) => Ok(Clock::Manual),
            (_, Some(type_name)) if !type_name.is_empty() => Ok(Clock::Heartbeat(type_name.to_owned())),
            _ => Err(Error::argument(format!("{text:?} is not a clock: give event, system, manual or heartbeat:Type"))),
        }
    }
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Clock::Event => f.write_str("event"),
            Clock::System => f.write_str("system"),
            Clock::Manual => f.write_str("manual"),
            Clock::Heartbeat(type_name) => write!(f, "heartbeat:{type_name}"),
        }
    }
}

/// The settings that bear on the clock, as they apply to some rules.
#[derive(Debug, Clone)]
pub(super) struct Timing {
    pub clock: Clock,
    pub lateness: i64,
    pub max_ahead: i64,
    /// The end of the log, if it keeps a time of its own ahead of the machine.
    own_horizon: i64,
    idle: Option<i64>,
    /// Whether the monitor's sources are live, and the time from which one of its inputs may still bring rows.
    pub follows: bool,
    pub hold: i64,
    /// The streams that can hold the event clock back.
    holders: Vec<String>,
    /// Whether the rules read some type that the machine stamps, and whether they read no other dated type.
    pub reads_stamps: bool,
    reads_only_stamps: bool,
}

impl Timing {
    pub fn new(settings: &Settings, rules: &Rules, plan: &Plan) -> Result<Timing> {
        let dated = || plan.sources().iter().filter(|source| !source.def.is_undated());
        let reads_only_stamps = dated().all(|source| source.def.timestamp.is_none());
        // Rules that read no event say nothing of time, so then the store's types decide.
        let types = if dated().next().is_some() { rules.declared_types() } else { rules.types() };
        let has_timestamp = types.iter().any(|it| it.timestamp().is_some());
        let clock = match &settings.clock {
            Some(clock) => clock.parse()?,
            None if reads_only_stamps && rules.has_rule() && !has_timestamp => Clock::System,
            None => Clock::Event,
        };
        let holding = dated().filter(|source| clock == Clock::Event && source.def.is_event() && !source.inserted);
        Ok(Timing {
            holders: holding.map(|source| source.stream.to_string()).collect(),
            lateness: settings.lateness,
            max_ahead: settings.max_ahead,
            own_horizon: i64::MIN,
            idle: settings.idle,
            follows: false,
            hold: i64::MAX,
            reads_stamps: dated().any(|source| source.def.timestamp.is_none()),
            reads_only_stamps,
            clock,
        })
    }

    pub fn is_moved_by_machine(&self) -> bool {
        self.clock == Clock::System || self.idle().is_some()
    }

    /// After how much silence the machine moves the event clock.
    fn idle(&self) -> Option<i64> {
        self.idle.or(self.follows.then_some(IDLE)).filter(|&idle| idle < i64::MAX && self.clock == Clock::Event)
    }

    /// For how long a silent input holds the clock.
    pub fn patience(&self) -> i64 {
        self.idle.unwrap_or(IDLE)
    }

    /// Follows a log that is mostly dated in the future, as a replay does, unless the monitor goes by the machine or has
    /// a limit of its own. A log's only event is not enough to tell.
    pub fn look_at(&mut self, snapshot: &Snapshot) -> Result<()> {
        if self.max_ahead == FAR_AHEAD && !self.is_moved_by_machine() {
            self.own_horizon = snapshot.own_horizon(2)?.map_or(i64::MIN, model::Timestamp::as_nanos);
        }
        Ok(())
    }

    pub fn is_far_ahead(&self, entry: i64, appended: i64) -> bool {
        entry > appended.saturating_add(self.max_ahead).max(self.own_horizon)
    }

    /// Whether rows of this type move the clock by themselves, whatever the other streams do.
    fn leads(&self, def: &TypeDef) -> bool {
        match &self.clock {
            // Stamps never go back, so one is as good as a look at the machine clock.
            Clock::System => self.reads_only_stamps && def.timestamp.is_none() && def.arrives == Arrives::Start,
            Clock::Event | Clock::Manual => false,
            Clock::Heartbeat(type_name) => def.name == *type_name,
        }
    }
}

/// The clock and the streams' watermarks. Times are nanoseconds, and `i64::MIN` is never.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Marks {
    /// The [`Clock`] in force, as text.
    pub kind: String,
    pub now: i64,
    /// The earliest dated row.
    pub origin: Option<Position>,
    /// The first and the last time of each stretch between the log's silences, without what was far ahead.
    #[serde(default)]
    pub stretches: Vec<(i64, i64)>,
    streams: Vec<Stream>,
}

/// How the rows of one type on one stream bear on the clock.
#[derive(Debug, Clone, Copy)]
pub(super) struct Bearing {
    stream: usize,
    leads: bool,
}

impl Marks {
    pub(super) fn new() -> Marks {
        Marks { kind: String::new(), now: i64::MIN, origin: None, stretches: Vec::new(), streams: Vec::new() }
    }

    pub fn clock(&self) -> Option<Timestamp> {
        (self.now >= model::Timestamp::MIN.as_nanos()).then(|| Timestamp::from_nanos(self.now))
    }

    /// The stream that holds the clock back, and whether it has had a row.
    pub fn slowest(&self) -> Option<(&str, bool)> {
        let slowest = self.streams.iter().filter(|stream| stream.holds_clock).min_by_key(|stream| stream.latest.0)?;
        Some((&slowest.name, slowest.latest.0 > i64::MIN))
    }

    /// The end of the log, but for rows that are dated far ahead.
    pub(super) fn latest(&self) -> i64 {
        self.streams.iter().map(|stream| stream.latest.0).fold(self.now, i64::max)
    }

    /// Takes on new rules or settings.
    pub(super) fn adopt(&mut self, timing: &Timing) {
        self.kind = timing.clock.to_string();
        for name in &timing.holders {
            self.stream(name);
        }
        self.streams.iter_mut().for_each(|stream| stream.holds_clock = timing.holders.contains(&stream.name));
    }

    pub(super) fn bearing(&mut self, timing: &Timing, def: &TypeDef, stream: &str) -> Bearing {
        Bearing { stream: self.stream(stream), leads: timing.leads(def) }
    }

    fn stream(&mut self, name: &str) -> usize {
        self.streams.iter().position(|stream| stream.name == name).unwrap_or_else(|| {
            self.streams.push(Stream::new(name));
            self.streams.len() - 1
        })
    }

    #[inline]
    pub(super) fn admit(&mut self, row: Position) {
        if self.origin.is_none_or(|origin| row < origin) {
            self.origin = Some(row);
        }
    }

    /// Moves an origin that the clock has reached back to that of the log, which has these silences.
    pub(super) fn begin_at(&mut self, time: i64, silences: &[std::ops::Range<i64>]) {
        let Some(origin) = self.origin.filter(|origin| time < origin.time && origin.time <= self.now) else { return };
        let silences = silences.iter().filter(|silence| silence.end <= self.now.max(origin.time));
        let firsts = [time].into_iter().chain(silences.clone().map(|silence| silence.end));
        self.stretches = firsts.zip(silences.map(|silence| silence.start - 1).chain([self.latest()])).collect();
        self.origin = Some(Position { time, seq: 0 });
    }

    /// Takes note of a row that is not dated far ahead.
    #[inline]
    pub(super) fn observe(&mut self, timing: &Timing, bearing: Bearing, entry: i64, appended: i64) {
        let time = self.streams[bearing.stream].observe(entry, appended, timing.follows);
        if bearing.leads {
            self.advance(time.saturating_sub(timing.lateness));
        }
    }

    fn advance(&mut self, to: i64) {
        self.now = self.now.max(to);
    }

    /// Moves the clock where no row has led it, which ends a silence as a row would.
    pub(super) fn advance_on_trust(&mut self, to: i64) {
        model::cover(&mut self.stretches, to - 1);
        self.advance(to);
    }

    /// The time up to which the streams that hold the event clock are whole. If none does, any row moves it.
    pub(super) fn watermark(&self, timing: &Timing) -> i64 {
        let slowest = self.streams.iter().filter(|stream| stream.holds_clock).map(|stream| stream.latest.0).min();
        let newest =
            || self.streams.iter().map(|stream| stream.latest.0).max().filter(|_| timing.clock == Clock::Event);
        slowest.or_else(newest).map_or(i64::MIN, |latest| latest.min(timing.hold).saturating_sub(timing.lateness))
    }

    pub(super) fn follow_streams(&mut self, timing: &Timing) {
        self.advance(self.watermark(timing));
    }

    /// Whether a stream that holds the clock has turned out, since this was last asked, to have followed stray dates.
    pub(super) fn take_doubt(&mut self) -> bool {
        self.streams.iter_mut().filter_map(|stream| stream.take_doubt().then_some(stream.holds_clock)).max()
            == Some(true)
    }

    /// Lets the machine move the clock. No stream counts as silent until the monitor has itself watched it be so.
    pub(super) fn follow_machine(&mut self, timing: &Timing, machine: i64, opened: i64) {
        if timing.clock == Clock::System {
            let to = machine.saturating_sub(timing.lateness);
            return if to > self.now {
                self.advance_on_trust(to)
            };
        }
        let Some(idle) = timing.idle() else { return };
        let watched = || self.streams.iter().filter(|stream| stream.holds_clock || timing.holders.is_empty());
        let live = watched().filter(|stream| machine.saturating_sub(stream.heard.max(opened)) < idle);
        let to = match (live.map(|stream| stream.latest.0).min(), watched().map(|stream| stream.latest).max()) {
            (Some(slowest), _) => slowest.saturating_sub(timing.lateness),
            // It counts on from where the silence was noticed, so an event that is merely slow to arrive is not late.
            (None, Some((newest, appended))) if newest > i64::MIN => {
                newest.saturating_add(machine.saturating_sub(appended)).saturating_sub(idle.max(timing.lateness))
            }
            (None, _) => return,
        };
        self.advance(to.min(timing.hold.saturating_sub(timing.lateness)).min(model::Timestamp::MAX.as_nanos()));
    }
}
