//! Matches as they are stored: by value, so that they outlive their events, and with the names left to the edition.

use std::collections::HashMap;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use whilst_query::program::Metadata;
use whilst_query::{Firing, Output};
use whilst_storage::model::{Arrives, Extent, Field, FieldType, Record, Role, Timestamp, TypeDef, Value};
use whilst_storage::{Entries, List, Snapshot};

use super::edition::Edition;
use super::state::unreadable;
use crate::{Match, Result};

/// Its mark is its `at`.
#[derive(Serialize, Deserialize)]
struct StoredMatch<'a> {
    edition: u64,
    rule: usize,
    late: bool,
    #[serde(borrow)]
    values: Vec<StoredValue<'a>>,
    outputs: Vec<(Option<&'a str>, StoredValue<'a>)>,
    inserted: Vec<StoredRecord<'a>>,
}

/// The edition of a stored match, and its rule's place in that.
pub(super) fn maker_of(entry: &whilst_storage::Entry) -> Option<(u64, usize)> {
    postcard::take_from_bytes(&entry.bytes).ok().map(|(maker, _)| maker)
}

/// A time is held as its distance from the match's, which is short.
#[derive(Serialize, Deserialize)]
enum StoredValue<'a> {
    Null,
    Boolean(bool),
    Long(i64),
    Double(f64),
    Date(i64),
    String(&'a str),
    List(Vec<StoredValue<'a>>),
    Record(StoredRecord<'a>),
}

#[derive(Serialize, Deserialize)]
struct StoredRecord<'a> {
    of_type: usize,
    seq: Option<u64>,
    interval: Option<(i64, i64)>,
    #[serde(borrow)]
    fields: Vec<StoredValue<'a>>,
}

/// The names in an edition's matches.
pub(super) struct Names {
    pub monitor: Arc<str>,
    edition: u64,
    rules: Vec<(Arc<str>, Arc<[String]>, Metadata)>,
    places: HashMap<String, usize>,
    /// Only the names in these mean anything.
    types: Vec<Arc<TypeDef>>,
}

impl Names {
    pub fn new(monitor: &str, id: u64, edition: &Edition) -> Names {
        let types = edition.types.iter().map(|shape| TypeDef {
            name: shape.name.clone(),
            role: Role::Event,
            fields: shape.fields.iter().map(|(name, _)| Field::new(name, FieldType::String)).collect(),
            timestamp: None,
            extent: Extent::Point,
            arrives: Arrives::Start,
            longest: None,
        });
        let rules = edition.rules.iter().map(|(name, variables)| {
            (name.as_str().into(), variables.as_slice().into(), edition.metadata.get(name).cloned().unwrap_or_default())
        });
        Names {
            monitor: monitor.into(),
            edition: id,
            rules: rules.collect(),
            places: edition.rules.iter().enumerate().rev().map(|(place, (name, _))| (name.clone(), place)).collect(),
            types: types.map(Arc::new).collect(),
        }
    }

    /// Of a rule in the edition.
    pub fn place(&self, rule: &str) -> usize {
        self.places.get(rule).copied().unwrap_or(usize::MAX)
    }

    /// An entry for the list of matches. `rule` is the [place](Self::place) of its rule.
    pub fn encode(&self, found: &Match, rule: usize) -> (i64, Vec<u8>) {
        let Firing { at, values, outputs, inserted, .. } = &found.firing;
        let coder = Coder { names: self, at: at.as_nanos() };
        let stored = StoredMatch {
            edition: self.edition,
            rule,
            late: found.late,
            values: coder.pack_all(values),
            outputs: outputs.iter().map(|output| (output.target.as_deref(), coder.pack(&output.value))).collect(),
            inserted: inserted.iter().map(|record| coder.pack_record(record)).collect(),
        };
        (coder.at, postcard::to_extend(&stored, Vec::with_capacity(96)).unwrap_or_default())
    }

    fn decode(&self, id: u64, at: i64, stored: &StoredMatch<'_>) -> Option<Match> {
        let (coder, (rule, names, metadata)) = (Coder { names: self, at }, self.rules.get(stored.rule)?.clone());
        let output = |(target, value): &(Option<&str>, _)| {
            Some(Output { target: target.map(Arc::from), value: coder.unpack(value)? })
        };
        let firing = Firing {
            rule,
            at: Timestamp::from_nanos(at),
            metadata,
            names,
            values: coder.unpack_all(&stored.values)?,
            outputs: stored.outputs.iter().map(output).collect::<Option<_>>()?,
            inserted: stored.inserted.iter().map(|record| coder.unpack_record(record)).collect::<Option<_>>()?,
        };
        Some(Match { monitor: Some(Arc::clone(&self.monitor)), id: Some(id), late: stored.late, firing })
    }
}

struct Coder<'a> {
    names: &'a Names,
    at: i64,
}

impl Coder<'_> {
    fn distance(&self, time: Timestamp) -> i64 {
        time.as_nanos().wrapping_sub(self.at)
    }

    fn time(&self, distance: i64) -> Timestamp {
        Timestamp::from_nanos(distance.wrapping_add(self.at))
    }

    fn pack_all<'v>(&self, values: &'v [Value]) -> Vec<StoredValue<'v>> {
        values.iter().map(|value| self.pack(value)).collect()
    }

    fn pack<'v>(&self, value: &'v Value) -> StoredValue<'v> {
        match value {
            Value::Null => StoredValue::Null,
            Value::Boolean(value) => StoredValue::Boolean(*value),
            Value::Long(value) => StoredValue::Long(*value),
            Value::Double(value) => StoredValue::Double(*value),
            Value::Date(time) => StoredValue::Date(self.distance(*time)),
            Value::String(text) => StoredValue::String(text),
            Value::List(items) => StoredValue::List(self.pack_all(items)),
            Value::Record(record) => StoredValue::Record(self.pack_record(record)),
        }
    }

    fn pack_record<'v>(&self, record: &'v Record) -> StoredRecord<'v> {
        StoredRecord {
            of_type: self.names.types.iter().position(|def| def.name == record.def.name).unwrap_or(usize::MAX),
            seq: record.seq,
            interval: record.interval.map(|(start, end)| (self.distance(start), self.distance(end))),
            fields: self.pack_all(&record.fields),
        }
    }

    fn unpack_all(&self, values: &[StoredValue<'_>]) -> Option<Vec<Value>> {
        values.iter().map(|value| self.unpack(value)).collect()
    }

    fn unpack(&self, value: &StoredValue<'_>) -> Option<Value> {
        Some(match value {
            StoredValue::Null => Value::Null,
            StoredValue::Boolean(value) => Value::Boolean(*value),
            StoredValue::Long(value) => Value::Long(*value),
            StoredValue::Double(value) => Value::Double(*value),
            StoredValue::Date(distance) => Value::Date(self.time(*distance)),
            StoredValue::String(text) => Value::String(Arc::from(*text)),
            StoredValue::List(items) => Value::List(self.unpack_all(items)?),
            StoredValue::Record(record) => Value::Record(Box::new(self.unpack_record(record)?)),
        })
    }

    fn unpack_record(&self, record: &StoredRecord<'_>) -> Option<Record> {
        Some(Record {
            def: Arc::clone(self.names.types.get(record.of_type)?),
            seq: record.seq,
            interval: record.interval.map(|(start, end)| (self.time(start), self.time(end))),
            fields: self.unpack_all(&record.fields)?,
        })
    }
}

/// A monitor's stored matches, in order of their ids.
pub(super) struct StoredMatches {
    snapshot: Snapshot,
    monitor: String,
    entries: Entries,
    editions: BTreeMap<u64, Names>,
    /// That of the match which was read last.
    pub edition: u64,
}

impl StoredMatches {
    pub fn after(snapshot: Snapshot, monitor: &str, id: u64) -> Result<StoredMatches> {
        let entries = snapshot.entries(monitor, List::Matches, id)?;
        Ok(StoredMatches { snapshot, monitor: monitor.to_owned(), entries, editions: BTreeMap::new(), edition: 0 })
    }

    fn decode(&mut self, entry: &whilst_storage::Entry) -> Result<Match> {
        let damaged = || unreadable(&format!("match {}", entry.id), &self.monitor);
        let stored: StoredMatch<'_> = postcard::from_bytes(&entry.bytes).map_err(|_| damaged())?;
        self.edition = stored.edition;
        let names = match self.editions.entry(stored.edition) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let edition = Edition::read(&self.snapshot, &self.monitor, stored.edition)?;
                unknown.insert(Names::new(&self.monitor, stored.edition, &edition))
            }
        };
        names.decode(entry.id, entry.mark, &stored).ok_or_else(damaged)
    }
}

impl Iterator for StoredMatches {
    type Item = Result<Match>;

    fn next(&mut self) -> Option<Result<Match>> {
        Some(self.entries.next()?.map_err(Into::into).and_then(|entry| self.decode(&entry)))
    }
}
