//! Which part of the log a run reads, and what a query's range means for each of its patterns.

use std::ops::RangeInclusive;

use whilst_storage::model::{Arrives, Timestamp};

use super::filter::ColumnTest;
use super::parts::Table;
use crate::analysis::{Bound, Nested, NestedKind, Outline, Point, Timing};
use crate::program::{Part, Slot, Window};

/// The ends of the log, and the part of it that a run reports on.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// For a log without a dated row, the epoch, as is the horizon.
    pub origin: Timestamp,
    pub horizon: Timestamp,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub drain: bool,
}

impl Bounds {
    /// The last instant before `to`.
    pub(super) fn last(&self) -> Option<i64> {
        self.to.map(|to| to.as_nanos().saturating_sub(1))
    }

    /// The latest deadline that is decided.
    pub(super) fn decided(&self) -> i64 {
        if self.drain { i64::MAX } else { self.horizon.as_nanos() }
    }

    /// The last instant that a replay closes.
    pub(crate) fn last_replayed(&self) -> i64 {
        self.decided().min(self.last().unwrap_or(i64::MAX))
    }

    /// The instant as of which a query takes its windows and facts.
    pub(super) fn as_of(&self) -> i64 {
        self.last().unwrap_or(self.horizon.as_nanos())
    }
}

/// The rows of a source that a run needs. More do no harm.
#[derive(Debug, Clone)]
pub struct Need {
    pub entry: RangeInclusive<Timestamp>,
    /// The earliest end.
    pub end_from: Timestamp,
}

/// A [`Need`] in nanoseconds.
#[derive(Debug, Clone, Copy)]
pub struct Reach {
    first: i64,
    last: i64,
    end_from: i64,
}

impl Reach {
    const ALL: Reach = Reach { first: i64::MIN, last: i64::MAX, end_from: i64::MIN };
    pub(super) const NOTHING: Reach = Reach { first: i64::MAX, last: i64::MIN, end_from: i64::MAX };

    pub(super) fn need(self) -> Need {
        let [first, last, end_from] = [self.first, self.last, self.end_from].map(Timestamp::from_nanos);
        Need { entry: first..=last, end_from }
    }

    pub(super) fn union(self, other: Reach) -> Reach {
        Reach {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            end_from: self.end_from.min(other.end_from),
        }
    }
}

/// Narrows the table of a pattern to a query's range, and says what it can then use.
pub fn keep_to(bounds: &Bounds, timing: &Timing<'_>, slot: Slot, table: &mut Table) -> Reach {
    if timing.outline.is_event(slot) {
        narrow(timing, slot, bounds, table)
    } else {
        Reach { last: bounds.as_of(), ..Reach::ALL }
    }
}

/// The same for a row pattern, which reads just the events of the range.
pub fn rows_in(bounds: &Bounds) -> (Reach, Vec<ColumnTest>) {
    let (from, last) = (bounds.from.map(Timestamp::as_nanos), bounds.last());
    let starts = last.map(|max| ColumnTest::Longs { part: Part::Start, min: i64::MIN, max });
    let ends = from.map(|min| ColumnTest::Longs { part: Part::End, min, max: i64::MAX });
    (Reach { end_from: from.unwrap_or(i64::MIN), ..Reach::ALL }, starts.into_iter().chain(ends).collect())
}

/// Whether a query must see all its rows before it can give any: it has windows, facts or conditions that speak of now.
pub fn is_answered_at_end(outline: &Outline<'_>) -> bool {
    let is_open = |nested: &Nested<'_>| match nested.kind {
        _ if outline.waiting_around(nested.level).is_some() => false,
        NestedKind::Exists => false,
        _ => nested.deadline.is_none() || outline.around(nested.level).next().is_some(),
    };
    let is_as_of = |slot: Slot| !outline.is_event(slot) || !outline.branch.patterns[slot].windows.is_empty();
    outline.nested.iter().any(is_open) || (0..outline.places.len()).any(is_as_of)
}

fn is_ranged(outline: &Outline<'_>, slot: Slot) -> bool {
    !outline.around(outline.places[slot].level).any(|nested| nested.bounded)
}

/// Adds the range and the windows to an event pattern's filter, and says what it can then use.
fn narrow(timing: &Timing<'_>, slot: Slot, bounds: &Bounds, table: &mut Table) -> Reach {
    let filter = &mut table.filter;
    let outline = &timing.outline;
    if outline.in_session(slot) {
        // A session that ends in the range may have begun at any time.
        let last = bounds.last_replayed();
        filter.push(ColumnTest::Longs { part: outline.entry(slot).part(), min: i64::MIN, max: last });
        return Reach { last, ..Reach::ALL };
    }
    let (from, last) = (bounds.from.map(Timestamp::as_nanos), bounds.last());
    let level = outline.places[slot].level;
    let distances = &timing.distances[level];
    let mut reach = Reach::ALL;
    // Every event in the range starts by its last instant, and ends at its first or later.
    let ranged = outline
        .path(level)
        .into_iter()
        .flat_map(|level| outline.events(level))
        .filter(|&other| is_ranged(outline, other));
    for other in ranged {
        let ahead = distances.at_most(Point::start(other), outline.entry(slot)).nanos();
        reach.last = last.zip(ahead).map_or(reach.last, |(last, ahead)| reach.last.min(last.saturating_add(ahead)));
        let behind = distances.at_most(Point::end(slot), Point::end(other)).nanos();
        reach.end_from =
            from.zip(behind).map_or(reach.end_from, |(from, behind)| reach.end_from.max(from.saturating_sub(behind)));
    }
    if outline.def(slot).arrives == Arrives::End || outline.longest(slot) == Bound::ZERO {
        reach.first = reach.end_from;
    }
    let windows = &outline.branch.patterns[slot].windows;
    if !windows.is_empty() {
        let (min, max) = windows
            .iter()
            .map(|window| held_by(window, bounds))
            .fold((i64::MIN, i64::MAX), |all, one| (all.0.max(one.0), all.1.min(one.1)));
        // Each window sees the same events, so a length window also counts those that came after the last batch.
        let counts = outline.branch.patterns[slot].has_length_window();
        table.members_until = max;
        let max = if counts { bounds.as_of() } else { max };
        reach = Reach { first: min, last: max, end_from: min };
        filter.push(ColumnTest::Longs { part: outline.entry(slot).part(), min, max });
    }
    if is_ranged(outline, slot) {
        filter.extend(last.map(|max| ColumnTest::Longs { part: Part::Start, min: i64::MIN, max }));
        filter.extend(from.map(|min| ColumnTest::Longs { part: Part::End, min, max: i64::MAX }));
    }
    reach
}

/// The entry times that a window of a query can hold.
fn held_by(window: &Window, bounds: &Bounds) -> (i64, i64) {
    let now = bounds.as_of();
    match (window, window.hops()) {
        (Window::Time(length), _) => (now.saturating_sub(length - 1), now),
        (_, None) => (i64::MIN, now),
        (_, Some(hops)) => {
            let end = hops.steps.floor(bounds.to.unwrap_or(bounds.horizon).as_nanos());
            (hops.start(end), end.saturating_sub(1))
        }
    }
}
