//! Facts and their keys: one with the key of an earlier one changes it, or deletes it.

use foldhash::HashMap;
use whilst_storage::model::{FieldType, TypeDef};

use crate::cell::{Cell, Heap, as_key, record_item};
use crate::checkpoint::Values;
use crate::checkpoint::saved::{Datum, Key};
use crate::program::Part;
use crate::state::{Words, held, key_of};
use crate::types::Type;

/// The facts of one input.
#[derive(Debug, Default)]
pub struct Facts {
    by_key: HashMap<Words, u64>,
    /// By identity. A fact without `@key` fields has the empty key, and is not in `by_key`.
    keys: HashMap<u64, Words>,
}

held!(Facts { by_key, keys });

pub fn key(def: &TypeDef, record: &[Cell]) -> Words {
    let fields = def.fields.iter().enumerate().filter(|(_, field)| field.key);
    key_of(fields.map(|(index, field)| as_key(record[record_item(Part::Field(index))], field.ty == FieldType::Double)))
}

impl Facts {
    /// The identity of the fact with a key.
    pub fn get(&self, key: &Words) -> Option<u64> {
        self.by_key.get(key).copied()
    }

    pub fn add(&mut self, identity: u64, key: Words) {
        if !key.is_empty() {
            self.by_key.insert(key.clone(), identity);
        }
        self.keys.insert(identity, key);
    }

    /// Whether it was there.
    pub fn remove(&mut self, identity: u64) -> bool {
        self.keys.remove(&identity).map(|key| self.by_key.remove(&key)).is_some()
    }

    pub fn save(&self, types: &[Type], values: Values<'_>) -> Vec<(u64, Key)> {
        self.keys.iter().map(|(identity, key)| (*identity, values.key(key, types))).collect()
    }

    pub fn restore(&mut self, saved: &[(u64, Key)], heap: &mut Heap) {
        saved.iter().for_each(|(identity, key)| self.add(*identity, Datum::key(key, heap)));
    }
}
