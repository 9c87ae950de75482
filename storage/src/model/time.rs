//! Event time.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An instant, as nanoseconds since the Unix epoch in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The earliest instant that an event can have: the start of the year 1678.
    pub const MIN: Timestamp = Timestamp(-9_214_560_000_000_000_000);
    /// The latest instant that an event can have: the end of the year 2261.
    pub const MAX: Timestamp = Timestamp(9_214_646_399_999_999_999);

    /// The instant this many nanoseconds after the epoch.
    pub const fn from_nanos(nanos: i64) -> Self {
        Timestamp(nanos)
    }

    /// Nanoseconds since the epoch.
    pub const fn as_nanos(self) -> i64 {
        self.0
    }
}

/// RFC 3339 in UTC, with only as many fraction digits as it needs.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_nanosecond(i128::from(self.0)) {
            Ok(instant) => write!(f, "{instant}"),
            Err(_) => write!(f, "{}ns", self.0),
        }
    }
}

/// The unit of a number that is used as a time or a duration.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TimeUnit {
    Nanos,
    Micros,
    Millis,
    Seconds,
    Minutes,
    Hours,
    Days,
}

impl TimeUnit {
    /// The length of one unit in nanoseconds.
    #[inline]
    pub const fn nanos(self) -> i64 {
        match self {
            TimeUnit::Nanos => 1,
            TimeUnit::Micros => 1_000,
            TimeUnit::Millis => 1_000_000,
            TimeUnit::Seconds => 1_000_000_000,
            TimeUnit::Minutes => 60_000_000_000,
            TimeUnit::Hours => 3_600_000_000_000,
            TimeUnit::Days => 86_400_000_000_000,
        }
    }

    /// A whole number of units in nanoseconds, unless that overflows.
    #[inline]
    pub fn of_long(self, count: i64) -> Option<i64> {
        count.checked_mul(self.nanos())
    }

    /// A fractional number of units in nanoseconds, unless that overflows or is not a number.
    #[inline]
    pub fn of_double(self, count: f64) -> Option<i64> {
        // Scaling the parts separately keeps the whole part exact.
        let whole = count.trunc();
        let fraction = ((count - whole) * self.nanos() as f64).round() as i64;
        (whole.abs() < i64::MAX as f64).then(|| self.of_long(whole as i64)?.checked_add(fraction))?
    }
}
