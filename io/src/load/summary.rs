//! What a feed has stored.

use whilst::Timestamp;

use super::batch::Load;
use super::table::Table;
use crate::decode::Part;

/// What a [`Feed`](crate::Feed) has committed so far.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// In the order of type, and then of stream.
    pub stored: Vec<Stored>,
    /// How many bad rows were skipped.
    pub rejected: u64,
}

/// What was stored of one type on one stream.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stored {
    /// The type.
    pub type_name: String,
    /// The stream.
    pub stream: String,
    /// How many rows.
    pub rows: u64,
    /// How many of them delete a fact that has left a lookup table.
    pub removed: u64,
    /// The earliest and the latest time at which one enters, if the type has a `@timestamp`.
    pub times: Option<(Timestamp, Timestamp)>,
}

impl Summary {
    /// How many rows were stored in all.
    pub fn rows(&self) -> u64 {
        self.stored.iter().map(|stored| stored.rows).sum()
    }

    pub(super) fn count(&mut self, load: Load) {
        self.rejected += load.rejected;
        let tables = load.tables.into_iter().map(|Table { part, change, .. }| {
            (Part { rows: (change.added + change.changed + change.removed) as usize, ..part }, change.removed)
        });
        for (part, removed) in tables.filter(|(part, _)| part.rows > 0).chain(load.parts.into_iter().map(|it| (it, 0)))
        {
            let key = (&part.type_name, &part.stream);
            let place = self.stored.binary_search_by(|stored| (&stored.type_name, &stored.stream).cmp(&key));
            let place = place.unwrap_or_else(|place| {
                self.stored.insert(
                    place,
                    Stored { type_name: part.type_name, stream: part.stream, rows: 0, removed: 0, times: None },
                );
                place
            });
            let stored = &mut self.stored[place];
            stored.rows += part.rows as u64;
            stored.removed += removed;
            let widen = |a: (Timestamp, Timestamp), b: (Timestamp, Timestamp)| (a.0.min(b.0), a.1.max(b.1));
            stored.times = stored.times.into_iter().chain(part.times).reduce(widen);
        }
    }
}
