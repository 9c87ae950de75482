//! How long a row can stay among the last so many of its stream, as far as the index tells.

use super::Scan;
use crate::model::Timestamp;

impl Scan {
    /// No row waits longer than this until so many more have entered, or until the horizon. It must be a scan of every row, and not
    /// yet read.
    pub fn turnover(&self, rows: u64, horizon: Timestamp) -> i64 {
        let mut blocks = Vec::from_iter(self.unread().map(|(filter, block)| {
            // Some of its rows may have come after the snapshot.
            let sure = if filter.seq.holds(block.summary.seq) { block.summary.rows } else { 0 };
            (block.summary.entry(filter.def.arrives), sure)
        }));
        blocks.sort_unstable_by_key(|(span, _)| span.first);
        // The rows of each block with those before it, and the time by which all have entered.
        let totals = blocks.iter().scan((0, i64::MIN), |(total, last), (span, rows)| {
            (*total, *last) = (*total + rows, span.last.max(*last));
            Some((*total, *last))
        });
        let totals = Vec::from_iter(totals);
        let waits = blocks.iter().map(|(span, _)| {
            let begun = blocks.partition_point(|(other, _)| other.first <= span.last);
            let enough = totals.partition_point(|&(total, _)| total < totals[begun - 1].0 + rows);
            let end = totals.get(enough).map_or(i64::MAX, |&(_, last)| last);
            end.min(horizon.as_nanos()).saturating_sub(span.first)
        });
        waits.fold(0, i64::max)
    }
}
