//! Which episodes a receiver has been told are open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

/// The episodes whose starts and ends do not cancel out, by a hash of their rule, key and beginning.
pub type Episodes = BTreeMap<u64, Open>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Open {
    /// A correction can take back a start, an end or both, in any order. So they are counted.
    starts: i32,
    /// As it began. An edit of the rule may change it, and the end must have the same labels.
    pub metadata: Value,
    /// As the receiver knows it, if a correction has moved it since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub began: Option<Value>,
}

impl Open {
    pub fn fires(&self) -> bool {
        self.starts > 0
    }
}

/// Counts a line, and gives its episode as it then stands, if it has one.
pub fn count(line: &Value, episodes: &mut Episodes) -> Option<Open> {
    let hash = Some(hash(line)).filter(|_| line["episode"].is_object())?;
    let mut open =
        episodes.remove(&hash).unwrap_or(Open { starts: 0, metadata: line["metadata"].clone(), began: None });
    open.starts += if is_start(line) == line["retracts"].is_u64() { -1 } else { 1 };
    episodes.extend((open.starts != 0).then(|| (hash, open.clone())));
    Some(open)
}

pub fn is_start(line: &Value) -> bool {
    line["episode"]["state"] != "ended"
}

pub fn hash(line: &Value) -> u64 {
    xxh3_64(json!([line["rule"], line["episode"]["key"], line["episode"]["began"]]).to_string().as_bytes())
}
