//! The log as of one commit.

use std::sync::Arc;

use crate::Result;
use crate::block::Span;
use crate::catalog::{Catalog, LogPosition, Monitor, Owner, Removed, Retention, Series};
use crate::log::Log;
use crate::model::{ColumnData, Timestamp, TypeDef};

/// It holds no transaction and no lock, so it can be kept for any time. What it reads never has later rows.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub(crate) log: Log,
    pub(crate) catalog: Arc<Catalog>,
    pub(super) now: Timestamp,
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

    pub fn advanced_to(&self) -> Option<Timestamp> {
        self.catalog.advanced_to().map(Timestamp::from_nanos)
    }

    /// Whether some of a type's undated facts took effect later than the beginning.
    pub fn has_dates(&self, type_name: &str) -> bool {
        self.catalog.series.contains_key(&Owner::Dates(type_name.into()))
    }

    /// When those did: each time, after the first sequence number that has it. Both rise.
    pub fn dates(&self, type_name: &str) -> Result<Vec<(u64, i64)>> {
        let mut dates = Vec::new();
        for batch in self.in_order(&Owner::Dates(type_name.into()), &[0], 0)? {
            let batch = batch?;
            if let Some(ColumnData::Long(seqs)) = batch.column(0).map(|column| &column.data) {
                seqs.for_each(0..batch.len(), |row, seq| dates.push((seq as u64, batch.start.get(row))));
            }
        }
        Ok(dates)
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
