//! Facts and their keys: one with the key of an earlier one changes it, or deletes it.

use foldhash::HashMap;
use whilst_storage::model::{FieldType, TypeDef};

use super::Words;
use super::engine::Engine;
use super::member::Origin;
use super::persist::persist;
use super::scope::key_of;
use crate::cell::{Cell, as_key, record_item};
use crate::plan::Plan;
use crate::program::Part;

/// The facts of one source.
#[derive(Debug, Default)]
pub struct Facts {
    by_key: HashMap<Words, u64>,
    /// By identity. A fact without `@key` fields has the empty key, and is not in `by_key`.
    keys: HashMap<u64, Words>,
}

persist!(Facts { by_key, keys });

impl Facts {
    fn add(&mut self, identity: u64, key: Words) {
        if !key.is_empty() {
            self.by_key.insert(key.clone(), identity);
        }
        self.keys.insert(identity, key);
    }

    /// Whether it was there.
    pub fn remove(&mut self, identity: u64) -> bool {
        self.keys.remove(&identity).map(|key| self.by_key.remove(&key)).is_some()
    }
}

fn key(def: &TypeDef, record: &[Cell]) -> Words {
    let fields = def.fields.iter().enumerate().filter(|(_, field)| field.key);
    key_of(fields.map(|(index, field)| as_key(record[record_item(Part::Field(index))], field.ty == FieldType::Double)))
}

impl Engine {
    pub fn put_fact(&mut self, plan: &Plan, source: usize, record: &[Cell]) {
        let key = key(&plan.sources[source].def, record);
        if let Some(&identity) = self.facts[source].by_key.get(&key) {
            return self.revise(plan, source, Origin { identity, time: self.clock.now }, record);
        }
        self.facts[source].add(self.clock.step, key);
        self.cause.revises = true;
        self.enter_record(plan, source, record);
    }

    /// Deletes the fact that has the record's key, if there is one.
    pub fn delete_fact(&mut self, plan: &Plan, source: usize, record: &[Cell]) {
        if let Some(&identity) = self.facts[source].by_key.get(&key(&plan.sources[source].def, record)) {
            self.delete(plan, source, identity);
        }
    }

    /// Files a modified fact under its key, and removes any other that had it. False if the fact is gone.
    pub fn rekey_fact(&mut self, plan: &Plan, source: usize, origin: Origin, record: &[Cell]) -> bool {
        if !self.facts[source].remove(origin.identity) {
            return false;
        }
        let key = key(&plan.sources[source].def, record);
        if let Some(&other) = self.facts[source].by_key.get(&key) {
            self.delete(plan, source, other);
        }
        self.facts[source].add(origin.identity, key);
        true
    }
}
