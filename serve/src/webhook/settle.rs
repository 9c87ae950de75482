//! Looking ahead for the retractions of matches that have not been sent.

use std::collections::BTreeSet;

use super::outbox::Outbox;
use crate::error::Result;

/// Beyond so many retractions or so many lines, a match is sent and then its retraction, as it would be without settling.
pub const MOST_WITHHELD: usize = 10_000;
const REACH: u64 = 100_000;
const STEP: usize = 256;

#[derive(Default)]
pub struct Lookahead {
    scanned: u64,
    retracted: BTreeSet<u64>,
}

impl Lookahead {
    /// Ask in order of id.
    pub fn is_retracted(&mut self, id: u64, outbox: &mut impl Outbox) -> Result<bool> {
        (self.scanned, self.retracted) = (self.scanned.max(id), self.retracted.split_off(&id));
        while self.scanned < outbox.last().min(id + REACH) && self.retracted.len() < MOST_WITHHELD {
            let lines = outbox.lines(self.scanned, STEP)?;
            let Some(last) = lines.last() else { break };
            self.scanned = last.id;
            self.retracted.extend(lines.iter().filter_map(|line| line.retracts).filter(|&earlier| earlier >= id));
        }
        Ok(self.retracted.contains(&id))
    }
}
