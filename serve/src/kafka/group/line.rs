//! Lines as JSON, since the output has no other form of them, and their ids there are not the store's.

use serde_json::{Map, Value};
use whilst::Timestamp;
use xxhash_rust::xxh3::xxh3_128;

use crate::kafka::sink::Record;

/// What a retraction repeats of its match beside `was`.
const HEADING: [&str; 5] = ["rule", "at", "episode", "metadata", "too_large"];

#[derive(Debug, Clone)]
pub struct Line {
    pub id: u64,
    pub retracts: Option<u64>,
    pub at: Timestamp,
    /// Whether it is a match that came in the order of its instant.
    pub is_in_time: bool,
    /// Without what says how it was told.
    rest: Map<String, Value>,
}

impl Line {
    pub fn parse(text: &[u8]) -> Option<Line> {
        let mut rest: Map<String, Value> = serde_json::from_slice(text).ok()?;
        let (id, retracts) = (rest.get("id")?.as_u64()?, rest.get("retracts").and_then(Value::as_u64));
        let is_in_time = !rest.contains_key("change");
        rest.retain(|name, _| !["id", "change", "retracts", "replaces", "late"].contains(&name.as_str()));
        Some(Line { id, retracts, at: rest.get("at")?.as_str()?.parse().ok()?, is_in_time, rest })
    }

    /// Equal for the same match from any store.
    pub fn digest(&self) -> u128 {
        let mut text = Vec::new();
        self.rest.iter().filter(|(name, _)| *name != "too_large").for_each(|entry| spell(entry, &mut text));
        xxh3_128(&text)
    }

    /// As a match. One that is late comes after lines of later instants.
    pub fn gained(self, id: u64, is_late: bool, scope: &str, largest: usize) -> Record {
        let mut line = Map::from_iter([("id".to_owned(), id.into())]);
        line.extend(is_late.then(|| ("change".to_owned(), "gained".into())));
        let key = self.key(scope, id);
        for (name, value) in self.rest {
            let is_time = name == "at";
            line.insert(name, value);
            line.extend((is_late && is_time).then(|| ("late".to_owned(), true.into())));
        }
        Record::new(id, key, Value::Object(line).to_string(), largest)
    }

    /// As the retraction of the match that it is.
    pub fn lost(self, id: u64, scope: &str, largest: usize) -> Record {
        let key = self.key(scope, self.id);
        let (heading, was): (Vec<_>, Vec<_>) =
            self.rest.into_iter().partition(|(name, _)| HEADING.contains(&name.as_str()));
        let mut line = Map::from_iter(
            [("id", id.into()), ("change", "lost".into()), ("retracts", self.id.into())]
                .map(|(name, value)| (name.to_owned(), value)),
        );
        line.extend(heading);
        line.extend((!was.is_empty()).then(|| ("was".to_owned(), Value::Object(was.into_iter().collect()))));
        Record::new(id, key, Value::Object(line).to_string(), largest)
    }

    fn key(&self, scope: &str, about: u64) -> String {
        let rule = self.rest.get("rule").and_then(Value::as_str).unwrap_or_default();
        Record::key(scope, about, self.rest.get("episode").map(|episode| (rule, episode["key"].clone())))
    }
}

/// Leaves out `@seq`, which differs between stores, and the fields that are null, since a type may have gained them in only one.
fn spell((name, value): (&String, &Value), text: &mut Vec<u8>) {
    if name == "@seq" || value.is_null() {
        return;
    }
    text.extend(name.as_bytes().iter().chain(b"\0("));
    match value {
        Value::Object(entries) => entries.iter().for_each(|entry| spell(entry, text)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(place, item)| spell((&place.to_string(), item), text))
        }
        scalar => text.extend(scalar.to_string().as_bytes()),
    }
    text.push(b')');
}
