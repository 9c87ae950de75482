//! Matches and their timelines as the pages' scripts take them: the command line's JSON, whole, with exact numbers.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use whilst::{Match, Why};
use xxhash_rust::xxh3::xxh3_64;

/// JavaScript's numbers hold whole numbers up to here.
const MOST_EXACT: u64 = (1 << 53) - 1;

/// Spells out each number that a script would round, or write in another way.
fn make_exact(value: &mut Value) {
    match value {
        Value::Number(number) if number.as_i64().is_none_or(|whole| whole.unsigned_abs() > MOST_EXACT) => {
            *value = json!({"@number": number.to_string()});
        }
        Value::Array(items) => items.iter_mut().for_each(make_exact),
        Value::Object(map) => map.values_mut().for_each(make_exact),
        _ => {}
    }
}

fn exact(value: impl Serialize) -> Value {
    let mut value = serde_json::to_value(value).unwrap_or_default();
    make_exact(&mut value);
    value
}

/// A hash of a match's rule, time and variables. It is the same in a replay and in a monitor, pending or fired.
pub fn fingerprint(found: &Match) -> u64 {
    xxh3_64(&serde_json::to_vec(&(found.rule(), found.at(), Vec::from_iter(found.bindings()))).unwrap_or_default())
}

/// Gives each match of a list the name that it has in a link: its id, or else its fingerprint.
#[derive(Debug, Default)]
pub(super) struct Keys(HashMap<u64, u64>);

impl Keys {
    pub fn next(&mut self, found: &Match) -> String {
        if let Some(id) = found.id() {
            return id.to_string();
        }
        let fingerprint = fingerprint(found);
        match *self.0.entry(fingerprint).and_modify(|twins| *twins += 1).or_insert(1) {
            1 => format!("m{fingerprint:016x}"),
            twins => format!("m{fingerprint:016x}-{twins}"),
        }
    }
}

pub(super) fn entry(found: &Match, key: &str, is_pending: bool) -> Value {
    let mut entry = exact(found);
    entry["key"] = key.into();
    if is_pending {
        entry["pending"] = true.into();
    }
    entry
}

/// The conditions of a match's rule, each with the events that met it.
#[derive(Debug, Serialize)]
pub struct Timeline(Box<RawValue>);

impl Timeline {
    /// How many bytes it adds to a page.
    pub fn size(&self) -> usize {
        self.0.get().len()
    }
}

/// What an answer of `why` has for the pages.
#[derive(Debug, Default)]
pub struct Timelines {
    /// By the match's JSON and whether it is pending.
    told: HashMap<(String, bool), VecDeque<Timeline>>,
    pub(super) notes: Vec<Value>,
}

impl Timelines {
    /// Reads an answer about known matches.
    pub fn of(why: &Why) -> Timelines {
        #[derive(Deserialize)]
        struct All<'a>(#[serde(borrow)] HashMap<&'a str, Vec<Answer<'a>>>);
        #[derive(Deserialize)]
        struct Answer<'a> {
            #[serde(borrow)]
            matches: Vec<Story<'a>>,
            notes: Vec<Value>,
        }
        // Many of these as trees would take ten times the memory.
        #[derive(Deserialize)]
        struct Story<'a> {
            #[serde(borrow)]
            r#match: &'a RawValue,
            pending: bool,
            parts: &'a RawValue,
        }
        let (text, mut timelines) = (serde_json::to_string(why).unwrap_or_default(), Timelines::default());
        for answer in serde_json::from_str(&text).into_iter().flat_map(|all: All<'_>| all.0.into_values().flatten()) {
            for story in answer.matches {
                let mut parts = serde_json::from_str(story.parts.get()).map(trimmed).unwrap_or_default();
                make_exact(&mut parts);
                let same = timelines.told.entry((story.r#match.get().to_owned(), story.pending)).or_default();
                same.extend(to_raw_value(&parts).map(Timeline));
            }
            timelines.notes.extend(answer.notes.into_iter().map(exact));
        }
        timelines
    }

    /// Matches that look the same get theirs in the order in which they were asked about.
    pub fn take(&mut self, found: &Match, is_pending: bool) -> Option<Timeline> {
        self.told.get_mut(&(found.to_string(), is_pending))?.pop_front()
    }
}

/// Without the text that `why` prints, which the script makes from the values.
fn trimmed(mut parts: Value) -> Value {
    for part in parts.as_array_mut().into_iter().flatten() {
        for (list, key) in [("events", "fields"), ("events", "variable"), ("spans", "text")] {
            let items = part[list].as_array_mut().into_iter().flatten();
            items.filter_map(Value::as_object_mut).for_each(|item| _ = item.shift_remove(key));
        }
    }
    parts
}
