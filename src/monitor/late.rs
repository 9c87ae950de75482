//! Events that enter before a monitor's clock.

use std::sync::Arc;
use std::time::Duration;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use whilst_query::{Firing, Plan, Position};
use whilst_storage::Entry;
use whilst_storage::model::Batch;

use super::state::unreadable;
use crate::live::Driver;
use crate::{Result, Timestamp};
use whilst_query::check::show_duration;

/// An event that came too late for a monitor. It is in the log, and replays and queries see it.
///
/// It serializes as `{"seq":3,"type":"Paid","stream":"DEFAULT","at":…,"clock":…,"lateness_needed":"20s"}`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LateEvent {
    pub(super) place: Position,
    pub(super) type_name: Arc<str>,
    pub(super) stream: Arc<str>,
    pub(super) clock: i64,
    /// The lateness in force when it came.
    pub(super) allowed: i64,
}

/// Its mark is its entry time.
#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    seq: u64,
    type_name: &'a str,
    stream: &'a str,
    behind: i64,
    allowed: i64,
}

impl LateEvent {
    /// Its place in the log.
    pub fn seq(&self) -> u64 {
        self.place.seq
    }

    /// The name of its type.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// Its stream.
    pub fn stream(&self) -> &str {
        &self.stream
    }

    /// Its entry time.
    pub fn at(&self) -> Timestamp {
        Timestamp::from_nanos(self.place.time)
    }

    /// The monitor's clock when it came.
    pub fn clock(&self) -> Timestamp {
        Timestamp::from_nanos(self.clock)
    }

    /// The lateness with which it would have been in time, unless an advance had moved the clock.
    pub fn lateness_needed(&self) -> Duration {
        Duration::from_nanos(self.needed().unsigned_abs())
    }

    pub(super) fn needed(&self) -> i64 {
        self.clock.saturating_sub(self.place.time).saturating_add(self.allowed)
    }

    pub(super) fn encode(&self) -> (i64, Vec<u8>) {
        let LateEvent { place, type_name, stream, clock, allowed } = self;
        let stored =
            Stored { seq: place.seq, type_name, stream, behind: clock.wrapping_sub(place.time), allowed: *allowed };
        (place.time, postcard::to_allocvec(&stored).unwrap_or_default())
    }

    pub(super) fn decode(monitor: &str, entry: &Entry) -> Result<LateEvent> {
        let stored: Stored<'_> = postcard::from_bytes(&entry.bytes).map_err(|_| unreadable("a late event", monitor))?;
        Ok(LateEvent {
            place: Position { time: entry.mark, seq: stored.seq },
            type_name: stored.type_name.into(),
            stream: stored.stream.into(),
            clock: stored.behind.wrapping_add(entry.mark),
            allowed: stored.allowed,
        })
    }
}

impl Serialize for LateEvent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("LateEvent", 6)?;
        fields.serialize_field("seq", &self.seq())?;
        fields.serialize_field("type", self.type_name())?;
        fields.serialize_field("stream", self.stream())?;
        fields.serialize_field("at", &self.at())?;
        fields.serialize_field("clock", &self.clock())?;
        fields.serialize_field("lateness_needed", &show_duration(self.needed()))?;
        fields.end()
    }
}

/// The plain filters at work on late rows of one source, whose entry times do not go back.
pub(super) struct Filter {
    driver: Driver,
    last: Position,
}

impl Filter {
    pub fn new(filters: &Arc<Plan>, source: usize, rows: Batch, max_memory: Option<usize>) -> Filter {
        let arrives = filters.sources()[source].def.arrives;
        let (first, last) = (Position::of_row(&rows, arrives, 0), Position::of_row(&rows, arrives, rows.len() - 1));
        let mut driver = Driver::new(Arc::clone(filters), Position::START, max_memory);
        driver.set_origin(Some(first));
        driver.add_rows(source, rows);
        Filter { driver, last }
    }

    pub fn next_firings(&mut self) -> Result<Option<Vec<Firing>>> {
        if self.driver.has_reached(self.last) {
            return Ok(None);
        }
        let mut firings = Vec::new();
        self.driver.step(self.last, &mut firings).map(|()| Some(firings))
    }
}
