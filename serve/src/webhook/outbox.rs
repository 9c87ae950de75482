//! Where a webhook gets its lines, and keeps its cursor.

use std::time::Duration;

use whilst::{Change, Store};

use crate::error::Result;
use crate::tap::Tap;

#[derive(Debug, Clone)]
pub struct Line {
    pub id: u64,
    /// As `whilst monitor` prints it.
    pub json: String,
    pub retracts: Option<u64>,
}

pub trait Outbox {
    /// The [random id](Tap::id) of what numbers the lines, and its partition.
    fn origin(&self) -> (&str, u32);

    /// The id of the last line that there is.
    fn last(&self) -> u64;

    fn lines(&mut self, after: u64, most: usize) -> Result<Vec<Line>>;

    /// Gives whether there is a line after this one by then.
    fn wait_beyond(&mut self, id: u64, timeout: Duration) -> bool;

    /// For how long a line has been there at least.
    fn age_of(&self, id: u64) -> Duration;

    /// The cursor that was saved last.
    fn load(&mut self) -> Result<Option<Vec<u8>>>;

    fn save(&mut self, cursor: &[u8]) -> Result<()>;
}

/// A monitor's stored lines, with the cursor as a position in the same store.
pub struct Stored<'a> {
    store: &'a Store,
    tap: &'a Tap,
    position: String,
    saved: Option<Vec<u8>>,
}

impl<'a> Stored<'a> {
    pub fn new(store: &'a Store, tap: &'a Tap, sink: &str) -> Self {
        Stored { store, tap, position: format!("sink:{sink}:{}", tap.name), saved: None }
    }
}

impl Outbox for Stored<'_> {
    fn origin(&self) -> (&str, u32) {
        (&self.tap.id, 0)
    }

    fn last(&self) -> u64 {
        self.tap.last()
    }

    fn lines(&mut self, after: u64, most: usize) -> Result<Vec<Line>> {
        let line = |change: Change| {
            let retracts = if let Change::Lost(lost) = &change { Some(lost.retracts()) } else { None };
            Line { id: change.id(), json: change.to_string(), retracts }
        };
        Ok(self.tap.lines(after, most)?.into_iter().map(line).collect())
    }

    fn wait_beyond(&mut self, id: u64, timeout: Duration) -> bool {
        self.tap.wait_beyond(id, timeout)
    }

    fn age_of(&self, id: u64) -> Duration {
        self.tap.age_of(id)
    }

    fn load(&mut self) -> Result<Option<Vec<u8>>> {
        self.saved = self.store.position(&self.position)?;
        Ok(self.saved.clone())
    }

    fn save(&mut self, cursor: &[u8]) -> Result<()> {
        if self.saved.as_deref() != Some(cursor) {
            let mut write = self.store.write();
            write.position(&self.position, self.saved.as_deref(), cursor);
            write.commit()?;
            self.saved = Some(cursor.to_vec());
        }
        Ok(())
    }
}
