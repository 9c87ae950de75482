//! What a webhook remembers through a crash.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::episodes::Episodes;
use super::outbox::Outbox;
use crate::error::{Error, Result};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// The random id of the monitor whose lines it counts.
    monitor: String,
    /// The last line that it is done with.
    pub done: u64,
    /// A line that the receiver may have got, which can therefore no longer be withheld.
    pub tried: u64,
    pub set_aside: u64,
    /// The matches that were never sent, until their retractions have been passed too.
    pub withheld: BTreeSet<u64>,
    pub episodes: Episodes,
    /// The last line of the corrections that it has looked through, and the coming ones among those that are not sent.
    pub examined: u64,
    pub absorbed: BTreeSet<u64>,
}

impl Cursor {
    pub fn load(outbox: &mut impl Outbox, from_now: bool) -> Result<Cursor> {
        let (stored, monitor) = (outbox.load()?, outbox.origin().0.to_owned());
        let cursor = match stored {
            Some(bytes) => {
                serde_json::from_slice(&bytes).map_err(|_| Error::store("its cursor cannot be read").fatal())?
            }
            None => {
                Cursor { monitor: monitor.clone(), done: if from_now { outbox.last() } else { 0 }, ..Cursor::default() }
            }
        };
        // A restored backup has the cursor that goes with its lines, so only the half of the id that a drop changes counts.
        let half = ..monitor.len() / 2;
        if cursor.done > 0 && cursor.monitor.get(half) != monitor.get(half) {
            return Err(Error::usage(format!(
                "its cursor is at line {} of a monitor that has been dropped since, and the new one gives those ids again. \
                 Give the sink a new name: it then sends every line, or with from = \"now\" only new ones",
                cursor.done
            ))
            .fatal());
        }
        let cursor = Cursor { monitor, ..cursor };
        cursor.save(outbox).map(|()| cursor)
    }

    pub fn save(&self, outbox: &mut impl Outbox) -> Result<()> {
        outbox.save(&serde_json::to_vec(self).unwrap_or_default())
    }
}
