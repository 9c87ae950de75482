//! How far a topic has been read, as a position of the store.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use whilst::{Store, Timestamp, Write};

use crate::config::Reading;
use crate::error::{Error, Result};
use crate::kafka::topic::Topic;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The offset of the next record.
    pub next: i64,
    /// The time that its rows have reached, and the latest that any has had, strays included.
    pub reached: Option<Timestamp>,
    pub latest: Option<Timestamp>,
}

/// It is kept under the topic's id, so that a source can be renamed.
pub struct Bookmark {
    name: String,
    stored: Option<Vec<u8>>,
    /// By partition.
    pub places: BTreeMap<i32, Place>,
}

impl Bookmark {
    pub fn load(store: &Store, topic: &Topic, reading: &Reading) -> Result<Bookmark> {
        let [type_name, stream] = [&reading.type_name, &reading.stream].map(|it| it.as_deref().unwrap_or_default());
        let name = format!("kafka:{}:{}:{type_name}:{stream}", topic.name, topic.id);
        let stored = store.position(&name)?;
        let places = stored.as_deref().map(serde_json::from_slice).transpose();
        let places = places.map_err(|_| Error::store(format!("the position {name} cannot be read")).fatal())?;
        Ok(Bookmark { name, stored, places: places.unwrap_or_default() })
    }

    /// Commits the write together with the places, unless neither has anything new.
    pub fn commit(&mut self, mut write: Write) -> Result<()> {
        let next = serde_json::to_vec(&self.places).unwrap_or_default();
        if self.stored.as_ref() != Some(&next) {
            write.position(&self.name, self.stored.as_deref(), &next);
            write.commit()?;
            self.stored = Some(next);
        }
        Ok(())
    }

    /// Whether this source has read another topic of that name into the store.
    pub fn is_of_another(store: &Store, source: &str, topic: &Topic) -> Result<bool> {
        Ok(store.position(&identity(source, topic))?.is_some_and(|id| id != topic.id.as_bytes()))
    }

    pub fn adopt(store: &Store, source: &str, topic: &Topic) -> Result<()> {
        let (name, mut write) = (identity(source, topic), store.write());
        let stored = store.position(&name)?;
        if stored.as_deref() != Some(topic.id.as_bytes()) {
            write.position(&name, stored.as_deref(), topic.id.as_bytes());
            write.commit()?;
        }
        Ok(())
    }
}

fn identity(source: &str, topic: &Topic) -> String {
    format!("kafka-topic:{source}:{}", topic.name)
}
