//! What a monitor tells: matches, and the retractions of those that a late event has undone.

use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::Match;
use crate::value::json;

/// One line of a monitor's output. It serializes and prints as what it holds.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// A match.
    Gained(Match),
    /// An earlier match does not hold after all.
    Lost(Retraction),
}

impl Change {
    /// Its place in the monitor's one run of ids.
    pub fn id(&self) -> u64 {
        match self {
            Change::Gained(found) => found.id.unwrap_or_default(),
            Change::Lost(retraction) => retraction.id,
        }
    }

    /// The match, unless it is a retraction.
    pub fn into_match(self) -> Option<Match> {
        if let Change::Gained(found) = self { Some(found) } else { None }
    }

    /// The match that it gives or takes back.
    pub(super) fn found(&self) -> &Match {
        let (Change::Gained(found) | Change::Lost(Retraction { was: found, .. })) = self;
        found
    }
}

/// Takes back a match that a late event has undone, with all that its action printed or inserted.
///
/// It has no `bindings` of its own, so that it cannot pass for a match:
///
/// ```json
/// {"id":7,"change":"lost","retracts":2,"rule":"Order timeout","at":"2026-01-01T00:00:30Z","was":{"bindings":{"id":5}}}
/// ```
#[derive(Clone, PartialEq)]
pub struct Retraction {
    pub(super) id: u64,
    pub(super) was: Match,
    /// The monitor had read the log up to the first of these rows when the match held, and up to the second when it did not.
    pub(crate) read: (u64, u64),
}

impl Retraction {
    /// Its own id.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The id of the match that it takes back. No match is retracted twice.
    pub fn retracts(&self) -> u64 {
        self.was.id.unwrap_or_default()
    }

    /// That match.
    pub fn was(&self) -> &Match {
        &self.was
    }
}

impl Serialize for Change {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Change::Gained(found) => found.serialize(serializer),
            Change::Lost(retraction) => retraction.serialize(serializer),
        }
    }
}

impl Serialize for Retraction {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(4 + self.was.heading_keys()))?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("change", "lost")?;
        map.serialize_entry("retracts", &self.retracts())?;
        self.was.write_heading(false, &mut map)?;
        map.serialize_entry("was", &Content(&self.was))?;
        map.end()
    }
}

struct Content<'a>(&'a Match);

impl Serialize for Content<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.content_keys()))?;
        self.0.write_content(&mut map)?;
        map.end()
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        json::display(self, f)
    }
}

impl fmt::Display for Retraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        json::display(self, f)
    }
}

impl fmt::Debug for Retraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        json::display(self, f)
    }
}
