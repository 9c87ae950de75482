//! What a number in a column of dates stands for.

use std::ops::Range;

use super::calendar::{SECOND, day_number, time_of_day};
use super::reason::Reason;

/// From 2001 to 2100, in seconds. The ranges that this gives in the four units are far apart.
const RECENT: Range<i64> = 1_000_000_000..4_102_444_800;
/// 1973, in seconds.
const LEAST: i64 = 100_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    /// Units of so many nanoseconds since 1970.
    Epoch(i64),
    SpreadsheetDays,
    /// 20260131, with or without a time.
    Digits,
}

impl Scale {
    pub fn of(number: i64) -> Scale {
        match number.unsigned_abs() {
            _ if (20_000..80_000).contains(&number) => Scale::SpreadsheetDays,
            _ if from_digits(number).is_some() => Scale::Digits,
            ..100_000_000_000 => Scale::Epoch(SECOND),
            100_000_000_000..100_000_000_000_000 => Scale::Epoch(1_000_000),
            100_000_000_000_000..100_000_000_000_000_000 => Scale::Epoch(1_000),
            _ => Scale::Epoch(1),
        }
    }

    /// Whether a number, taken by itself, is a day in digits or a time from 1973 to 2100.
    pub fn is_likely(number: i64) -> bool {
        match Scale::of(number) {
            Scale::Epoch(unit) => (LEAST..RECENT.end).contains(&(number / (SECOND / unit))),
            Scale::SpreadsheetDays => false,
            Scale::Digits => true,
        }
    }

    /// Whether it is a day in digits, or a time from 2001 on.
    pub fn is_recent(number: i64) -> bool {
        match Scale::of(number) {
            Scale::Epoch(unit) => RECENT.contains(&(number / (SECOND / unit))),
            scale => scale == Scale::Digits,
        }
    }
}

/// The scale of one column: its `@unit`, or else the one that most of its first numbers have.
#[derive(Debug, Default)]
pub struct Scales {
    chosen: Option<Scale>,
    is_given: bool,
    votes: Vec<(Scale, usize)>,
    /// Whether a number was read as a time before 1973, in a unit that was not given.
    has_small: bool,
}

impl Scales {
    pub fn new(unit: Option<i64>) -> Self {
        Scales { chosen: unit.map(Scale::Epoch), is_given: unit.is_some(), ..Scales::default() }
    }

    /// A likely time counts double, so that it wins over a single odd number. Zero is the same in every unit.
    pub fn vote(&mut self, number: i64) {
        let (scale, weight) = (Scale::of(number), 1 + usize::from(Scale::is_likely(number)));
        match self.votes.iter_mut().find(|(known, _)| *known == scale) {
            Some((_, votes)) => *votes += weight,
            None if number != 0 => self.votes.push((scale, weight)),
            None => {}
        }
    }

    pub fn count_votes(&mut self) {
        let most = self.votes.iter().rev().max_by_key(|(_, votes)| *votes).map(|(scale, _)| *scale);
        self.chosen = self.chosen.or(most);
    }

    #[inline]
    pub fn of(&mut self, number: i64) -> Result<Scale, Reason> {
        match self.chosen {
            Some(Scale::Epoch(unit)) if self.is_given || number.saturating_mul(unit) >= LEAST * SECOND => {
                Ok(Scale::Epoch(unit))
            }
            _ => self.of_unusual(number),
        }
    }

    fn of_unusual(&mut self, number: i64) -> Result<Scale, Reason> {
        if number == 0 {
            return Ok(Scale::Epoch(SECOND));
        }
        let scale = *self.chosen.get_or_insert(Scale::of(number));
        if let Scale::Epoch(unit) = scale
            && number.saturating_mul(unit).unsigned_abs() < (LEAST * SECOND) as u64
        {
            if Scale::is_recent(number) {
                return Err(Reason::doubt("its unit is not that of the others in its column; if it is, add @unit"));
            }
            self.has_small = true;
        }
        Ok(scale)
    }

    pub fn guess(&self) -> Option<&'static str> {
        match self.chosen? {
            Scale::SpreadsheetDays => {
                Some("numbers are read as a spreadsheet's days since 1900; if they count from 1970, add @unit")
            }
            Scale::Epoch(SECOND) if self.has_small => {
                Some("small numbers are read as seconds since 1970; if they are not, add @unit")
            }
            _ => self.has_small.then_some("numbers differ greatly in size, and all are read in the unit of most"),
        }
    }
}

/// The seconds since 1970 of 20260131, 202601312359 or 20260131235959.
pub fn from_digits(number: i64) -> Option<i64> {
    let full = match number {
        19_000_000..22_000_000 => number * 1_000_000,
        199_000_000_000..210_000_000_000 => number * 100,
        19_000_000_000_000..22_000_000_000_000 => number,
        _ => return None,
    };
    let pair = |place: u32| full / 100_i64.pow(place) % 100;
    Some(day_number(full / 10_000_000_000, pair(4), pair(3))? * 86_400 + time_of_day(pair(2), pair(1), pair(0))?)
}
