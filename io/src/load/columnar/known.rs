//! Telling by its values whether a columnar file was read before, and how far.
//!
//! Saving the same rows again changes every byte of such a file, so its position is a count of rows and the hash of their
//! values. It is filed under the hash of the first row, in a slot for each path.

use std::io;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::frame::{Rows, Supply};
use crate::load::position::Positions;

/// Files that have more rows than this in common do not merely begin alike.
pub const HEAD_ROWS: u64 = 16;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Position {
    pub rows: u64,
    pub digest: u64,
    /// Of its first rows, once there are so many.
    pub head: Option<u64>,
    pub path: String,
}

/// How a file stands to one that was read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Likeness {
    Holds,
    Shorter,
    Differs,
}

/// The files that began with one row.
pub struct Slots {
    positions: Vec<Position>,
    /// The slot of the path that is being read, which may be a new one.
    pub own: String,
}

impl Slots {
    pub fn find(name: &str, path: &str, stored: &mut Positions) -> Result<Slots> {
        let (mut positions, mut own) = (Vec::new(), None);
        loop {
            let slot = format!("{name}#{}", positions.len());
            let Some(position) = stored.get::<Position>(&slot)? else {
                positions.sort_by_key(|position: &Position| position.rows);
                return Ok(Slots { positions, own: own.unwrap_or(slot) });
            };
            own = own.or((position.path == path).then_some(slot));
            positions.push(position);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    /// How many rows of the file are stored. None if it is a changed copy of one that was read. This reads on in `rows`.
    pub fn stored_rows(&self, path: &str, rows: &mut Rows) -> io::Result<Option<u64>> {
        let (mut head, mut likenesses) = (None, Vec::new());
        let mut digest_of = |count: u64| {
            if count >= HEAD_ROWS && head.is_none() {
                head = digest(rows, HEAD_ROWS)?;
            }
            digest(rows, count)
        };
        for position in &self.positions {
            likenesses.push(match digest_of(position.rows)? {
                Some(digest) if digest == position.digest => Likeness::Holds,
                Some(_) => Likeness::Differs,
                None => Likeness::Shorter,
            });
        }
        let all = || self.positions.iter().zip(likenesses.iter().copied());
        let held = || all().filter(|(_, likeness)| *likeness == Likeness::Holds).map(|(position, _)| position);
        let stored = held().map(|position| position.rows).max().unwrap_or(0);
        let holds_own = held().any(|position| position.path == path);
        let is_changed = all().any(|(position, likeness)| {
            let is_same_file = position.path == path || (head.is_some() && position.head == head);
            is_same_file && (likeness == Likeness::Shorter || (likeness == Likeness::Differs && !holds_own))
        });
        // A file that has nothing to add can do no harm.
        let adds_nothing = || rows.table().is_some_and(|table| table.at_hand().end == stored);
        Ok(Some(stored).filter(|_| !is_changed || (likenesses.contains(&Likeness::Shorter) && adds_nothing())))
    }
}

/// Reads on until the batch holds the end of so many rows. False if the file is shorter.
fn reach(rows: &mut Rows, count: u64) -> io::Result<bool> {
    while rows.table().is_some_and(|table| table.at_hand().end < count) {
        if rows.next_batch()? != Supply::Rows {
            return Ok(false);
        }
    }
    Ok(true)
}

fn digest(rows: &mut Rows, count: u64) -> io::Result<Option<u64>> {
    Ok(reach(rows, count)?.then(|| rows.table().map(|table| table.digest(count))).flatten())
}
