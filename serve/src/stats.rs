//! What sources and sinks say of themselves. Counts are since the server started, and no text holds a secret.

use serde::Serialize;
use whilst::{Timestamp, Watermark};
use whilst_io::TableWatch;

use crate::arrivals::Arrivals;

#[derive(Debug, Clone, Default, Serialize)]
pub struct SourceStats {
    pub kind: &'static str,
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    pub rows: u64,
    /// Bad rows, and for HTTP the requests that had one.
    pub rejected: u64,
    /// What was passed over on purpose: a retry, a tombstone, a sender that is not allowed.
    pub skipped: u64,
    /// How many records it has yet to read, if it can tell.
    pub lag: Option<u64>,
    /// The latest event time of the rows that it stored last.
    pub latest: Option<Timestamp>,
    /// A trouble that it is riding out.
    pub error: Option<String>,
    /// How far its inputs have got, once their rows are committed.
    #[serde(skip)]
    pub watermarks: Vec<Watermark>,
    /// In their place, if its rows are pushed to it.
    #[serde(skip)]
    pub arrivals: Option<Arrivals>,
    /// Whether rows are on their way, so that the machine must not move a clock.
    #[serde(skip)]
    pub has_backlog: bool,
    /// Whether it has yet to find its files, so that a rotation could take one away unseen.
    #[serde(skip)]
    pub is_opening: bool,
    /// How far it has got in its files' backlog.
    #[serde(skip)]
    pub reading_at: Option<Timestamp>,
    #[serde(skip)]
    pub tables: TableWatch,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct SinkStats {
    pub kind: &'static str,
    pub monitor: String,
    /// The id of the last line that it is done with.
    pub delivered: u64,
    /// How many lines wait, and for how long the first has. Unless the sink says, the monitor's tap tells.
    pub backlog: Option<u64>,
    pub age_seconds: Option<f64>,
    pub set_aside: u64,
    pub retries: u64,
    /// Why its last try failed.
    pub error: Option<String>,
}
