//! A match of the patterns inside an aggregate.

use crate::cell::Cell;
use crate::expr::Scope;
use crate::plan::Contribution;
use crate::state::{Words, mix};

#[derive(Debug, Default)]
pub struct Member {
    /// A hash of what tells it from the others.
    fingerprint: u64,
    order: Words,
    inputs: Vec<Cell>,
}

/// Adds a word to a member's fingerprint. Twice, since `mix` drops a bit, and neighbours must not cancel in a sum.
///
/// Checkpoints hold sums of these, so the function is part of the stored format.
#[inline(always)]
pub fn fingerprint(so_far: u64, word: u64) -> u64 {
    mix(mix(so_far, word), word.rotate_left(32))
}

impl Member {
    #[inline(always)]
    pub fn read(&mut self, contribution: &Contribution, scope: &mut Scope) {
        // A member that binds nothing, such as a lone `not`, must change the sum too.
        self.fingerprint = contribution.identity.is_empty().into();
        for code in &contribution.identity {
            self.fingerprint = fingerprint(self.fingerprint, scope.cell(code).unwrap_or(0));
        }
        if !contribution.order.is_empty() || !self.order.is_empty() {
            self.order = scope.words(&contribution.order);
        }
        self.inputs.clear();
        for input in &contribution.inputs {
            self.inputs.push(scope.cell(input));
        }
    }

    #[inline(always)]
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    pub fn order(&self) -> &Words {
        &self.order
    }

    #[inline(always)]
    pub fn inputs(&self) -> &[Cell] {
        &self.inputs
    }
}

#[test]
fn the_fingerprint_is_that_of_stored_checkpoints() {
    assert_eq!(fingerprint(0, 1), 15_396_465_982_417_517_581);
}
