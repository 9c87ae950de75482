//! Where the log ends in time, and where it is silent.

use std::ops::Range;

use super::Snapshot;
use crate::Result;
use crate::block::{Block, Rows, Span, Summary};
use crate::catalog::{Owner, Series};
use crate::index::blocks::Search;
use crate::model::{Arrives, Latest, SILENCE, Timestamp, TypeDef, cover, silences};

/// How far back in sequence numbers a log shows whether it keeps time, so that one backlog does not hide that.
const RECENT_ROWS: u64 = 1 << 16;

impl Snapshot {
    /// The latest entry time, or the instant before a later advance. A row that was far ahead of the machine clock when
    /// it was appended counts only if the clock had reached it when this snapshot was taken, or most events are such.
    pub fn horizon(&self) -> Result<Option<Timestamp>> {
        Ok(self.reached()?.max(self.own_horizon(1)?))
    }

    /// The end of a log whose events are mostly, and at least so many of them, far ahead of the machine clock.
    pub fn own_horizon(&self, least: u64) -> Result<Option<Timestamp>> {
        let streams = || self.catalog.streams();
        let Some(ahead) = streams().filter_map(|(_, series, _)| series.ahead).min() else { return Ok(None) };
        let within = Span { first: ahead.max(self.now.as_nanos().saturating_add(1)), last: i64::MAX };
        let (latest, rows) = self.latest(within, TypeDef::is_event)?;
        // The events that retention has removed still count, or a few strays would come to outnumber the rest.
        let facts: u64 =
            streams().filter(|(.., stored)| !stored.def.is_event()).map(|(_, series, _)| series.rows).sum();
        let horizon = latest.own_horizon(rows, self.catalog.head.seq.saturating_sub(facts));
        Ok(horizon.filter(|_| rows >= least).map(Timestamp::from_nanos))
    }

    /// Whether one of the latest events of some stream was appended within so many nanoseconds of its entry time.
    pub fn keeps_time(&self, within: u64) -> Result<bool> {
        for (owner, series, stored) in self.catalog.streams().filter(|(.., stored)| stored.def.is_event()) {
            let from = series.last_seq.saturating_sub(RECENT_ROWS);
            for block in self.log.blocks((owner, series.id), Search::After(from), |it| it.seq.last > from)?.0 {
                let Rows { batch, appended } = block.read(&stored.def, &[])?;
                let mut times = batch.entry(stored.def.arrives).to_vec().into_iter().zip(appended.to_vec());
                if times.any(|(entry, appended)| entry.abs_diff(appended) <= within) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The years between the origin and a horizon in which no row enters, and no advance ends.
    pub fn silences(&self, horizon: Timestamp) -> Result<Vec<Range<i64>>> {
        let (first, last) = (self.origin().unwrap_or(horizon).as_nanos(), horizon.as_nanos());
        if last <= first.saturating_add_unsigned(SILENCE) {
            return Ok(Vec::new());
        }
        let mut stretches = vec![(first, first)];
        let is_timed = |owner: &Owner| matches!(owner, Owner::Advances | Owner::Stream(..));
        for (owner, series) in self.catalog.series.iter().filter(|(owner, _)| is_timed(owner)) {
            // An advance closes the instant before its own.
            let (def, shift) = (self.catalog.def(owner)?, i64::from(*owner == Owner::Advances));
            if def.is_undated() {
                continue;
            }
            let within = Span { first: first + shift, last: last + shift };
            for block in self.entering((owner, series), def.arrives, within)? {
                let span = block.summary.entry(def.arrives);
                let is_whole = within.holds(span) && block.summary.seq.last <= series.last_seq;
                let times = match is_whole && span.last.abs_diff(span.first) <= SILENCE {
                    true => vec![span.first, span.last],
                    false => entries_of(&block, series, def.arrives, within)?,
                };
                times.into_iter().for_each(|time| cover(&mut stretches, time - shift));
            }
        }
        Ok(silences(&stretches).collect())
    }

    /// The horizon as far as the machine clock bears it out.
    pub(crate) fn reached(&self) -> Result<Option<Timestamp>> {
        let sure = self.catalog.series.values().filter_map(|series| series.horizon);
        let mut horizon = sure.chain(self.catalog.advanced_to().map(|to| to.saturating_sub(1))).max();
        let now = self.now.as_nanos();
        for (owner, series, stored) in self.catalog.streams() {
            if let Some(ahead) = series.ahead {
                let reached =
                    Span { first: horizon.map_or(ahead, |known| ahead.max(known.saturating_add(1))), last: now };
                horizon = horizon.max(self.last_entry((owner, series), stored.def.arrives, reached)?);
            }
        }
        Ok(horizon.map(Timestamp::from_nanos))
    }

    /// The latest entry times in a span, and how many rows it has, of the dated types that are `wanted`.
    pub(crate) fn latest(&self, within: Span<i64>, wanted: impl Fn(&TypeDef) -> bool) -> Result<(Latest, u64)> {
        let (mut latest, mut rows) = (Latest::default(), 0);
        for (owner, series, stored) in self.catalog.streams() {
            let def = &stored.def;
            if def.is_undated() || !wanted(def) || series.entries.is_none_or(|entries| !entries.meets(within)) {
                continue;
            }
            for block in self.entering((owner, series), def.arrives, within)?.iter().rev() {
                let span = block.summary.entry(def.arrives);
                if within.holds(span) && block.summary.seq.last <= series.last_seq && !latest.has_room_for(span.last) {
                    rows += block.summary.rows;
                } else {
                    let entries = entries_of(block, series, def.arrives, within)?;
                    rows += entries.len() as u64;
                    latest.extend(entries);
                }
            }
        }
        Ok((latest, rows))
    }

    fn last_entry(&self, of: (&Owner, &Series), arrives: Arrives, within: Span<i64>) -> Result<Option<i64>> {
        match of.1.entries {
            Some(entries) if within.first > within.last.min(entries.last) => return Ok(None),
            Some(entries) if entries.last <= within.last => return Ok(Some(entries.last)),
            _ => {}
        }
        let mut latest = None;
        for block in self.entering(of, arrives, within)?.iter().rev() {
            if latest < Some(block.summary.entry(arrives).last.min(within.last)) {
                latest = latest.max(entries_of(block, of.1, arrives, within)?.pop());
            }
        }
        Ok(latest)
    }

    fn entering(&self, (owner, series): (&Owner, &Series), arrives: Arrives, within: Span<i64>) -> Result<Vec<Block>> {
        let wanted = |block: &Summary| block.seq.first <= series.last_seq && block.entry(arrives).meets(within);
        Ok(self.log.blocks((owner, series.id), Search::entering(arrives, within), wanted)?.0)
    }
}

/// In order, and without the rows that were appended since the series was as given.
fn entries_of(block: &Block, series: &Series, arrives: Arrives, within: Span<i64>) -> Result<Vec<i64>> {
    let open = block.open()?;
    let rows = open.entries(arrives)?.to_vec().into_iter().zip(open.seq()?.to_vec());
    let rows =
        rows.filter(|&(entry, seq)| (within.first..=within.last).contains(&entry) && seq as u64 <= series.last_seq);
    Ok(rows.map(|(entry, _)| entry).collect())
}
