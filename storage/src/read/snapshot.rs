//! The log as of one commit.

use std::sync::Arc;

use crate::Result;
use crate::block::Span;
use crate::catalog::{Catalog, LogPosition, Monitor, Owner, Removed, Retention, Series};
use crate::index::blocks::Search;
use crate::log::Log;
use crate::model::{Arrives, Timestamp, TypeDef};

/// It holds no transaction and no lock, so it can be kept for any time. What it reads never has later rows.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub(crate) log: Log,
    pub(crate) catalog: Arc<Catalog>,
    now: Timestamp,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StreamInfo {
    pub def: Arc<TypeDef>,
    pub stream: Arc<str>,
    pub rows: u64,
    pub bytes: u64,
    pub last_seq: u64,
    /// The earliest and the latest entry time. `None` for undated facts, and without rows.
    pub entries: Option<(Timestamp, Timestamp)>,
    pub removed: Option<Removed>,
}

impl Log {
    /// It takes microseconds when nothing was committed since the last one, so it can be used to poll.
    pub fn snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot::new(self.clone(), self.latest_catalog()?))
    }
}

impl Snapshot {
    pub(super) fn new(log: Log, catalog: Arc<Catalog>) -> Self {
        Snapshot { now: log.now(), log, catalog }
    }

    pub fn end(&self) -> LogPosition {
        self.catalog.end()
    }

    /// In order of name.
    pub fn types(&self) -> Vec<Arc<TypeDef>> {
        self.catalog.types.values().map(|stored| Arc::clone(&stored.def)).collect()
    }

    pub fn type_def(&self, name: &str) -> Option<Arc<TypeDef>> {
        self.catalog.type_def(name)
    }

    pub fn retention(&self, type_name: &str) -> Retention {
        self.catalog.types.get(type_name).map_or(Retention::Forever, |stored| stored.retention)
    }

    /// Each type and stream that ever had a row, in order of their names.
    pub fn streams(&self) -> Vec<StreamInfo> {
        let info = |(owner, series): (&Owner, &Series)| {
            let Owner::Stream(name, stream) = owner else { return None };
            let (def, Series { rows, bytes, last_seq, removed, .. }) = (self.type_def(name)?, *series);
            let times = |span: Span<i64>| (Timestamp::from_nanos(span.first), Timestamp::from_nanos(span.last));
            let entries = series.entries.filter(|_| !def.is_undated()).map(times);
            Some(StreamInfo { def, stream: Arc::clone(stream), rows, bytes, last_seq, entries, removed })
        };
        self.catalog.series.iter().filter_map(info).collect()
    }

    /// The earliest entry time. Retention does not move it.
    pub fn origin(&self) -> Option<Timestamp> {
        self.catalog.series.values().filter_map(|series| series.origin).min().map(Timestamp::from_nanos)
    }

    /// The latest entry time, or the instant before a later advance. A row that was far ahead of the machine clock when
    /// it was appended counts only if the clock had reached it when this snapshot was taken.
    pub fn horizon(&self) -> Result<Option<Timestamp>> {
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

    fn last_entry(
        &self,
        (owner, series): (&Owner, &Series),
        arrives: Arrives,
        within: Span<i64>,
    ) -> Result<Option<i64>> {
        match series.entries {
            Some(entries) if within.first > within.last.min(entries.last) => return Ok(None),
            Some(entries) if entries.last <= within.last => return Ok(Some(entries.last)),
            _ => {}
        }
        let (mut latest, through) = (None, self.catalog.head.seq);
        let search = Search::entering(arrives, within);
        for block in self.log.blocks((owner, series.id), search, |block| block.seq.first <= through)?.0.iter().rev() {
            if latest < Some(block.summary.entry(arrives).last.min(within.last)) {
                let open = block.open()?;
                let (seq, entries) = (open.seq()?, open.entries(arrives)?);
                let mut reached = (0..entries.partition_point(|entry| entry <= within.last)).rev();
                latest = latest.max(reached.find(|&row| seq.get(row) as u64 <= through).map(|row| entries.get(row)));
            }
        }
        Ok(latest)
    }

    pub fn advanced_to(&self) -> Option<Timestamp> {
        self.catalog.advanced_to().map(Timestamp::from_nanos)
    }

    /// The longest duration ever stored, in nanoseconds, or 0 without rows.
    pub fn longest(&self, type_name: &str) -> i64 {
        self.catalog.streams_of(type_name).map(|(_, series)| series.longest).max().unwrap_or(0)
    }

    /// In order of name.
    pub fn monitors(&self) -> Vec<(&str, &Monitor)> {
        self.catalog.monitors.iter().map(|(name, monitor)| (&**name, monitor)).collect()
    }

    pub fn monitor(&self, name: &str) -> Option<&Monitor> {
        self.catalog.monitors.get(name)
    }
}
