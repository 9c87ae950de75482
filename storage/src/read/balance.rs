//! Finding the times that divide some scans' rows into equal parts.
//!
//! The index has each block's count and span, which bound the places that its rows can have in the order of time. Only
//! a block in which a part may end is opened, and its times are sampled. In a log that is in order those are few.

use std::ops::{Range, RangeInclusive};

use super::Scan;
use crate::Result;
use crate::block::{Block, Span};
use crate::model::{Arrives, Timestamp};

/// How many times are taken from a block that is opened, and about how many from all together.
const SAMPLES_EACH: RangeInclusive<usize> = 8..=512;
const SAMPLES: usize = 1 << 20;

/// The rows of a block that count.
struct Stretch<'a> {
    block: &'a Block,
    arrives: Arrives,
    rows: Range<usize>,
    span: Span<i64>,
}

/// Rising entry times, each of which begins a part of the rows that enter in `within`. Rows of one instant are never
/// parted, so there may be fewer parts than were asked for. The scans must be of dated rows, and not yet read.
pub fn balanced_boundaries(scans: &[&Scan], within: RangeInclusive<Timestamp>, parts: u64) -> Result<Vec<Timestamp>> {
    let within = Span { first: within.start().as_nanos(), last: within.end().as_nanos() };
    let mut stretches = Vec::new();
    for (filter, block) in scans.iter().flat_map(|scan| scan.unread()) {
        let wanted = Span { first: within.first.max(filter.entry.first), last: within.last.min(filter.entry.last) };
        stretches.extend(Stretch::of(block, filter.def.arrives, wanted)?);
    }
    let (begun, ended) = (Totals::by(&stretches, |span| span.first), Totals::by(&stretches, |span| span.last));
    let total = u128::from(begun.up_to(i64::MAX)).max(1);
    let part_of = |place: u64| u128::from(place) * u128::from(parts) / total;
    let may_hold_boundary = |Stretch { span, .. }: &Stretch<'_>| {
        part_of(ended.up_to(span.first - 1).saturating_sub(1)) < part_of(begun.up_to(span.last) - 1)
    };
    let (opened, whole): (Vec<_>, Vec<_>) = stretches.into_iter().partition(may_hold_boundary);

    let mut points: Vec<(i64, usize)> = whole.iter().map(|stretch| (stretch.span.first, stretch.rows.len())).collect();
    let samples = (SAMPLES / opened.len().max(1)).clamp(*SAMPLES_EACH.start(), *SAMPLES_EACH.end());
    for Stretch { block, arrives, rows, .. } in opened {
        let (entries, step) = (block.open()?.entries(arrives)?, rows.len().div_ceil(samples));
        points.extend(rows.clone().step_by(step).map(|row| (entries.get(row), step.min(rows.end - row))));
    }
    points.sort_unstable();

    let (mut boundaries, mut place, mut part) = (Vec::new(), 0, 0);
    for instant in points.chunk_by(|one, other| one.0 == other.0) {
        if std::mem::replace(&mut part, part_of(place)) < part {
            boundaries.push(Timestamp::from_nanos(instant[0].0));
        }
        place += instant.iter().map(|&(_, rows)| rows as u64).sum::<u64>();
    }
    Ok(boundaries)
}

impl<'a> Stretch<'a> {
    fn of(block: &'a Block, arrives: Arrives, wanted: Span<i64>) -> Result<Option<Self>> {
        let (mut rows, mut span) = (block.all_rows(), block.summary.entry(arrives));
        if !wanted.meets(span) {
            return Ok(None);
        }
        if !wanted.holds(span) {
            let entries = block.open()?.entries(arrives)?;
            rows = entries.partition_point(|at| at < wanted.first)..entries.partition_point(|at| at <= wanted.last);
            if rows.is_empty() {
                return Ok(None);
            }
            span = Span { first: entries.get(rows.start), last: entries.get(rows.end - 1) };
        }
        Ok(Some(Stretch { block, arrives, rows, span }))
    }
}

/// Rising times, each with the rows of all the stretches that have begun, or ended, by then.
struct Totals(Vec<(i64, u64)>);

impl Totals {
    fn by(stretches: &[Stretch<'_>], time: fn(Span<i64>) -> i64) -> Totals {
        let mut totals: Vec<_> = stretches.iter().map(|one| (time(one.span), one.rows.len() as u64)).collect();
        totals.sort_unstable();
        (1..totals.len()).for_each(|index| totals[index].1 += totals[index - 1].1);
        Totals(totals)
    }

    fn up_to(&self, time: i64) -> u64 {
        self.0[..self.0.partition_point(|&(at, _)| at <= time)].last().map_or(0, |&(_, rows)| rows)
    }
}
