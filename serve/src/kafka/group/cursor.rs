//! What one owner of a shard leaves in Kafka for the next.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use whilst::Timestamp;

/// An offset for each topic of events, by its name.
pub type Offsets = BTreeMap<String, i64>;

/// A point in a shard's input and output.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub offsets: Offsets,
    /// The id of the last line before it, and an offset in the output that is not after the next line.
    pub last: u64,
    pub output: i64,
    /// No event and no line before it is dated later.
    pub latest: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// Random. It stands for the monitor's id in a webhook's idempotency keys.
    pub origin: String,
    pub partitions: i32,
    /// By name, the id of each topic of events.
    pub topics: BTreeMap<String, String>,
    /// Of the rules, their parameters and their sources.
    pub digest: u64,
    /// The id of the last line that was sent.
    pub last: u64,
    /// No line rests on a record from these offsets on, or on a later clock.
    pub offsets: Offsets,
    pub clock: Option<Timestamp>,
    /// All lines of earlier instants have been sent.
    pub complete: Option<Timestamp>,
    /// A hand-over changes no line of an earlier instant: that was told by other rules, or from records that are gone.
    pub since: Option<Timestamp>,
    /// Where a new store begins, and the instant from which it is then exact.
    pub floor: Mark,
    pub exact_from: Option<Timestamp>,
    /// It becomes the floor once all that rests on what is before it is final.
    pub next_floor: Option<Mark>,
    /// Whether the rules have changed since the floor was laid, so that they may look further back.
    pub reads_all: bool,
    /// The least hashes of its keys.
    pub keys: BTreeSet<u64>,
}

impl Cursor {
    /// The instant from which a hand-over compares matches.
    pub fn compares_from(&self, final_after: Option<Duration>) -> Option<Timestamp> {
        self.since.max(self.exact_from).max(self.complete.zip(final_after).map(|(complete, age)| complete - age))
    }

    /// Leaves what has been told as it is, that of the last instant included.
    pub fn close_past(&mut self) {
        self.since = self.since.max(self.complete.map(|instant| instant + Duration::from_nanos(1)));
    }

    pub fn raise_floor(&mut self, now: Mark, lookback: Duration, final_after: Duration) {
        let exact_from = |mark: &Mark| mark.latest.map(|latest| latest + lookback + Duration::from_nanos(1));
        let final_before = self.complete.map(|complete| complete - final_after);
        if let Some(ripe) = self.next_floor.take_if(|mark| exact_from(mark) <= final_before) {
            (self.exact_from, self.reads_all) = (self.exact_from.max(exact_from(&ripe)), false);
            self.floor = ripe;
        }
        if now.latest.is_some() {
            self.next_floor.get_or_insert(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_floor_stays_a_lookback_before_what_is_final() {
        let (mut cursor, second) = (Cursor::default(), |count: i64| Some(Timestamp::from_millis(1000 * count)));
        for now in 0..100 {
            cursor.complete = second(now);
            let mark = Mark { last: now as u64, latest: second(now), ..Mark::default() };
            cursor.raise_floor(mark, Duration::from_secs(5), Duration::from_secs(10));
            let behind = now - cursor.floor.last as i64;
            assert!(cursor.exact_from.is_none() || (16..32).contains(&behind), "{now}: {cursor:?}");
            assert!(cursor.exact_from <= second(now - 10) && (cursor.exact_from.is_some() || now < 16));
        }
    }
}
