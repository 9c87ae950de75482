//! The episode that a match begins or ends.

use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::value::json::{self, ListOf, Shown};
use crate::{Timestamp, Value};

/// A stretch of time in which an `@once` rule holds for one key. See [`Match::episode`](crate::Match::episode).
///
/// A start and its end have the same rule, [`key`](Episode::key) and [`began`](Episode::began). It serializes and prints as:
///
/// ```json
/// {"state":"ended","key":["ann"],"began":"2026-01-01T00:00:30Z"}
/// ```
///
/// ```
/// # use serde_json::json;
/// # use whilst::{Rules, Session};
/// let rules = Rules::compile(
///     "declare Fault @role(event) @timestamp(ts)  ts : long  host : String  end
///      rule Sick @once( $host ) @resolve when Fault( $host : host ) over window:time( 5s ) then end",
/// )?;
/// let mut session = Session::new(&rules)?;
/// session.rows("Fault", [1000, 3000].map(|ts| json!({"ts": ts, "host": "oak"})))?;
/// let [start, end] = &session.drain()?[..] else { panic!() };
/// let episode = end.episode().unwrap();
/// assert!(episode.has_ended() && episode.key() == ["oak".into()]);
/// assert_eq!((episode.began(), end.at().as_millis()), (Some(start.at()), 8000));
/// # Ok::<(), whilst::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Episode<'a>(pub(crate) &'a whilst_query::Episode);

impl Episode<'_> {
    /// Whether the match is its end. If not, it is its start, or stands for it in a list of open episodes.
    pub fn has_ended(self) -> bool {
        self.0.has_ended
    }

    /// The values of the key of `@once`. An event or a fact among them, which `@resolve` does not allow, is null.
    pub fn key(self) -> Vec<Value> {
        self.0.key.iter().map(Value::from_model).collect()
    }

    /// The `at` of its start. A rule without `@resolve` does not remember that.
    pub fn began(self) -> Option<Timestamp> {
        self.0.began.map(Timestamp)
    }
}

impl PartialEq for Episode<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.has_ended(), self.began(), self.key()) == (other.has_ended(), other.began(), other.key())
    }
}

impl Serialize for Episode<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(3))?;
        map.serialize_entry("state", if self.has_ended() { "ended" } else { "open" })?;
        map.serialize_entry("key", &ListOf(|| self.0.key.iter().map(Shown)))?;
        map.serialize_entry("began", &self.began())?;
        map.end()
    }
}

impl fmt::Debug for Episode<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        json::display(self, f)
    }
}
