//! Upper bounds on lengths of time, and the points that they lie between.

use std::ops::Add;

use crate::program::{Part, Slot};

/// An upper bound in nanoseconds, or none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bound(pub(super) i128);

impl Bound {
    pub const NONE: Bound = Bound(i128::MAX);
    pub const ZERO: Bound = Bound(0);

    pub fn of(nanos: i64) -> Bound {
        Bound(nanos.into())
    }

    /// A bound too large for an `i64` is as good as none, and one too small is loosened.
    pub fn nanos(self) -> Option<i64> {
        i64::try_from(self.0.max(-i128::from(i64::MAX))).ok()
    }
}

impl From<Option<i64>> for Bound {
    fn from(nanos: Option<i64>) -> Self {
        nanos.map_or(Bound::NONE, Bound::of)
    }
}

impl Add for Bound {
    type Output = Bound;

    fn add(self, other: Bound) -> Bound {
        if self == Bound::NONE || other == Bound::NONE { Bound::NONE } else { Bound(self.0.saturating_add(other.0)) }
    }
}

/// The start or the end of a pattern's event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Point(pub(super) usize);

impl Point {
    pub fn start(slot: Slot) -> Point {
        Point(2 * slot)
    }

    pub fn end(slot: Slot) -> Point {
        Point(2 * slot + 1)
    }

    pub fn slot(self) -> Slot {
        self.0 / 2
    }

    pub fn part(self) -> Part {
        if self == Point::start(self.slot()) { Part::Start } else { Part::End }
    }
}
