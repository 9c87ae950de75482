//! A monitor's line as a Kafka record.

use serde_json::{Map, Value, json};
use whilst::{Change, Match};
use xxhash_rust::xxh3::xxh3_64;

/// What a line keeps when it is too large.
const HEADING: [&str; 7] = ["id", "change", "retracts", "replaces", "rule", "at", "late"];

/// About the most that one transaction has.
const BATCH_LINES: usize = 8192;
const BATCH_BYTES: usize = 16 << 20;

/// The records of one transaction.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Record>,
    bytes: usize,
}

impl Batch {
    pub fn push(&mut self, record: Record) {
        self.bytes += record.value.len();
        self.records.push(record);
    }

    pub fn is_full(&self) -> bool {
        self.records.len() >= BATCH_LINES || self.bytes >= BATCH_BYTES
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub id: u64,
    /// The same for a match and its retraction, and for all lines of an episode's key, so that they stay in order.
    pub key: String,
    pub value: String,
    pub is_shortened: bool,
}

impl Record {
    /// `scope` sets its key apart from those of other monitors.
    pub fn of(line: &Change, scope: &str, largest: usize) -> Record {
        let (found, about) = match line {
            Change::Gained(found) => (found, line.id()),
            Change::Lost(retraction) => (retraction.was(), retraction.retracts()),
        };
        Record::new(line.id(), Record::key_of(found, about, scope), line.to_string(), largest)
    }

    pub fn key_of(found: &Match, about: u64, scope: &str) -> String {
        Record::key(scope, about, found.episode().map(|episode| (found.rule(), json!(episode.key()))))
    }

    /// `about` is the id of the match, and `episode` its rule and the key of its episode.
    pub fn key(scope: &str, about: u64, episode: Option<(&str, Value)>) -> String {
        match episode {
            Some((rule, key)) => format!("{scope}/episode-{:016x}", xxh3_64(format!("{rule}\n{key}").as_bytes())),
            None => format!("{scope}/{about}"),
        }
    }

    /// A line that Kafka would refuse keeps only its heading and its size, so that the ids have no gap.
    pub fn new(id: u64, key: String, value: String, largest: usize) -> Record {
        if value.len() <= largest {
            return Record { id, key, value, is_shortened: false };
        }
        let mut line: Map<String, Value> = serde_json::from_str(&value).unwrap_or_default();
        line.retain(|name, _| HEADING.contains(&name.as_str()));
        line.insert("too_large".to_owned(), value.len().into());
        Record { id, key, value: Value::Object(line).to_string(), is_shortened: true }
    }
}
