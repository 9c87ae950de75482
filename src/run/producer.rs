//! What produces the firings of a run: one evaluator, several threads, or a monitor's past.

use std::collections::BTreeMap;

use whilst_query::{Evaluator, Firing, Position};
use whilst_storage::model::Timestamp;

use crate::Result;
use crate::live::Driver;

pub(super) trait Producer: Send {
    /// Does a bounded piece of work, and says whether there is more. What it found before a failure counts.
    fn step(&mut self, piece: &mut Piece) -> Result<bool>;

    /// Only a run that has finished has pending matches.
    fn outcome(&mut self, finished: bool) -> Outcome;
}

#[derive(Default)]
pub(super) struct Piece {
    /// A run that only counts may leave them out.
    pub firings: Vec<Firing>,
    pub found: u64,
    pub read: u64,
}

#[derive(Default, Clone)]
pub(super) struct Outcome {
    pub pending: Vec<Firing>,
    /// By source, the latest deadline up to which it was found absent.
    pub absences: BTreeMap<usize, Timestamp>,
    pub peak_state_bytes: usize,
}

impl Outcome {
    pub fn of(evaluator: &Evaluator) -> Outcome {
        let absences = evaluator.absences().into_iter().collect();
        Outcome { pending: Vec::new(), absences, peak_state_bytes: evaluator.peak_state_bytes() }
    }
}

/// A monitor's past up to a position, of which the firings before a time are kept.
pub(super) struct MonitorsPast {
    pub driver: Driver,
    pub until: Position,
    pub before: Option<Timestamp>,
}

impl Producer for MonitorsPast {
    fn step(&mut self, piece: &mut Piece) -> Result<bool> {
        let (entered, mut firings) = (self.driver.rows_entered(), Vec::new());
        let stepped = self.driver.step(self.until, &mut firings);
        firings.retain(|firing| self.before.is_none_or(|end| firing.at < end));
        piece.found += firings.len() as u64;
        piece.read += self.driver.rows_entered() - entered;
        piece.firings.append(&mut firings);
        stepped.map(|()| !self.driver.has_reached(self.until))
    }

    fn outcome(&mut self, finished: bool) -> Outcome {
        let reached_clock = finished && self.before.is_none_or(|end| self.until.time < end.as_nanos());
        let pending = if reached_clock { self.driver.pending() } else { Vec::new() };
        Outcome { pending, ..self.driver.evaluator().map(|evaluator| Outcome::of(evaluator)).unwrap_or_default() }
    }
}
