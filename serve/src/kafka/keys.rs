//! Seeing that each key stays in one partition, whatever hash its producers use.
//!
//! A worker remembers where it has lately seen each key, which covers its own partitions. For the others, each partition's cursor
//! has the least hashes of its keys: if many keys are in two partitions, some of those are.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use whilst::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};
use crate::signal::Shared;

/// The low bits of a hash choose a slot. That holds its other bits, and in place of these a partition.
const SLOTS: u64 = 1 << 18;
const SAMPLE: usize = 16;

pub struct Seen(Vec<AtomicU64>);

impl Default for Seen {
    fn default() -> Seen {
        Seen((0..SLOTS).map(|_| AtomicU64::new(0)).collect())
    }
}

/// The check of one partition's keys. Clones share the sample.
#[derive(Clone)]
pub struct Keys {
    pub field: String,
    partition: i32,
    seen: Arc<Seen>,
    sample: Shared<BTreeSet<u64>>,
    /// No greater hash can enter the sample.
    greatest: u64,
}

impl Keys {
    pub fn new(field: &str, partition: i32, seen: &Arc<Seen>, sample: BTreeSet<u64>) -> Keys {
        let (field, seen) = (field.to_owned(), Arc::clone(seen));
        Keys { field, partition, seen, sample: Shared::new(sample), greatest: u64::MAX }
    }

    pub fn sample(&self) -> BTreeSet<u64> {
        self.sample.get()
    }

    /// A null joins nothing, so it may be anywhere.
    pub fn check(&mut self, key: &Value) -> Result<()> {
        let hash = match key {
            Value::Null => return Ok(()),
            Value::Long(number) => xxh3_64(&number.to_le_bytes()),
            Value::String(text) => xxh3_64(text.as_bytes()),
            other => xxh3_64(other.to_string().as_bytes()),
        };
        let (slot, own) = (hash % SLOTS, hash - hash % SLOTS + self.partition as u64 % SLOTS);
        let before = self.seen.0[slot as usize].swap(own, Ordering::Relaxed);
        if before != own && before / SLOTS == own / SLOTS {
            let which = format!("`{}` is {key} in rows", self.field);
            return Err(scattered(&which, [(before % SLOTS) as i32, self.partition]));
        }
        if hash < self.greatest {
            self.greatest = self.sample.update(|sample| {
                if sample.insert(hash) && sample.len() > SAMPLE {
                    sample.pop_last();
                }
                sample.last().copied().filter(|_| sample.len() == SAMPLE).unwrap_or(u64::MAX)
            });
        }
        Ok(())
    }
}

pub fn scattered(which: &str, [one, other]: [i32; 2]) -> Error {
    Error::input(format!(
        "{which} of both partition {} and partition {}, so the rules would miss rows that belong together. Have all \
         producers use that field as the record's key, with one partitioner (Java's default is librdkafka's murmur2_random), \
         and begin with new topics and a new `group`",
        one.min(other),
        one.max(other)
    ))
    .fatal()
}
