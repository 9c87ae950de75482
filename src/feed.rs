//! Reading a plan's sources from the log.

use std::ops::RangeInclusive;
use std::sync::Arc;

use whilst_query::{Need, Plan, Source};
use whilst_storage::model::{Batch, Timestamp, TypeDef};
use whilst_storage::{Removed, Scan, ScanSpec, Snapshot, StreamInfo};

use crate::{Error, Result};

/// One source's rows in order of (entry time, sequence number).
#[derive(Debug)]
pub(crate) struct Feed {
    scan: Scan,
    def: Arc<TypeDef>,
    /// No row that ends before this is wanted.
    wanted_from: Timestamp,
}

impl Feed {
    /// The rows that are needed, of those with these sequence numbers.
    pub fn open(snapshot: &Snapshot, source: &Source, need: &Need, seq: RangeInclusive<u64>) -> Result<Feed> {
        let spec = ScanSpec {
            entry: need.entry.clone(),
            end_from: need.end_from,
            seq,
            searches: source.searches.iter().map(|(field, search)| (*field, search.terms().clone())).collect(),
            within: source.within.clone(),
            ..ScanSpec::new(stored_source(snapshot, source))
        };
        Ok(Feed { scan: snapshot.scan(&spec)?, def: Arc::clone(&source.def), wanted_from: wanted_from(need) })
    }

    pub fn scan(&self) -> &Scan {
        &self.scan
    }

    /// No fewer than it gives.
    pub fn rows(&self) -> u64 {
        self.scan.rows()
    }

    /// The latest end of the rows that retention removed, if some of them would have been in this feed.
    pub fn gap(&self) -> Option<i64> {
        // Of a fact, the versions that are removed are those that were replaced; they matter only before their time.
        let removed = self.scan.removed().filter(|_| !self.def.is_undated());
        removed.map(|Removed { end, .. }| end).filter(|&end| end >= self.wanted_from).map(Timestamp::as_nanos)
    }
}

impl Iterator for Feed {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        Some(self.scan.next()?.map_err(Error::from))
    }
}

fn wanted_from(need: &Need) -> Timestamp {
    need.end_from.max(*need.entry.start())
}

/// The columns of a source that the log has. Those that only the rules declare are null.
pub(crate) fn stored_source(snapshot: &Snapshot, source: &Source) -> whilst_storage::Source {
    let stored = snapshot.type_def(&source.def.name).map_or(0, |def| def.fields.len());
    let fields = source.fields.iter().copied().filter(|&field| field < stored).collect();
    whilst_storage::Source { type_name: source.def.name.clone(), stream: Arc::clone(&source.stream), fields }
}

/// A stream's rows, with only their times and sequence numbers.
pub(crate) fn bare_source(info: &StreamInfo) -> whilst_storage::Source {
    whilst_storage::Source { type_name: info.def.name.clone(), stream: Arc::clone(&info.stream), fields: Vec::new() }
}

pub(crate) fn is_source(info: &StreamInfo, source: &Source) -> bool {
    info.def.name == source.def.name && info.stream == source.stream
}

/// Names each pattern's stream that is empty though its type has events on another.
pub(crate) fn empty_stream_warnings(plan: &Plan, streams: &[StreamInfo]) -> Vec<String> {
    let empty = |source: &&Source| !source.inserted && !streams.iter().any(|info| is_source(info, source));
    let warn = |source: &Source| {
        let (name, stream) = (&source.def.name, &source.stream);
        let other = &streams.iter().find(|info| info.def.name == *name && info.rows > 0)?.stream;
        Some(format!("the rules read {name} from the stream {stream:?}, which has none; there are some on {other:?}"))
    };
    plan.sources().iter().filter(empty).filter_map(warn).collect()
}
