//! How often each value is among a group's members: all that the size of a list, or the least of some texts, depends on.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use whilst_storage::model::Value;

use crate::cell::{Cell, as_key};
use crate::expr::Scope;
use crate::plan::{Function, FunctionKind};
use crate::program::Type;
use crate::state::{Held, Inspector};

#[derive(Debug, Default)]
pub struct Tally {
    len: i64,
    counts: HashMap<Cell, i64>,
    /// For the least and the greatest: each text, and its handle.
    texts: BTreeMap<Arc<str>, u64>,
}

impl Tally {
    /// Adds a value if `sign` is 1, and takes it out again if it is -1.
    pub fn add(&mut self, function: &Function, word: u64, sign: i64, scope: &Scope) {
        let key = key(function, word);
        let count = self.counts.entry(key).or_default();
        (*count, self.len) = (*count + sign, self.len + sign);
        let (is_new, is_gone) = (*count == sign, *count == 0);
        if is_gone {
            self.counts.remove(&key);
        }
        if (is_new || is_gone)
            && !function.is_list()
            && let Value::String(text) = scope.value_of(Some(word), &Type::String)
        {
            if is_new {
                self.texts.insert(text, word)
            } else {
                self.texts.remove(&text)
            };
        }
    }

    /// Of the function's list.
    pub fn size(&self, function: &Function) -> usize {
        if matches!(function.kind, FunctionKind::CollectSet) { self.counts.len() } else { self.len as usize }
    }

    pub fn has(&self, function: &Function, word: u64) -> bool {
        let is_nan = function.input_type == Type::Double && f64::from_bits(word).is_nan();
        !is_nan && self.counts.contains_key(&key(function, word))
    }

    pub fn texts(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.texts.values().copied()
    }
}

pub fn key(function: &Function, word: u64) -> Cell {
    as_key(Some(word), function.input_type == Type::Double)
}

/// The members hold its values.
impl Held for Tally {
    fn show(&self, to: &mut impl Inspector) {
        to.spare(
            self.counts.capacity() * size_of::<(Cell, i64)>() + self.texts.len() * 2 * size_of::<(Arc<str>, u64)>(),
        );
    }
}
