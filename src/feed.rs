//! Reading a plan's sources from the log.

use std::ops::RangeInclusive;
use std::sync::Arc;

use whilst_query::{Need, Plan, Source};
use whilst_storage::model::{Batch, Ints, Timestamp, TypeDef};
use whilst_storage::{Removed, Scan, ScanSpec, Snapshot, StreamInfo};

use crate::{Error, Result};

/// One source's rows in order of (entry time, sequence number).
#[derive(Debug)]
pub(crate) struct Feed {
    scan: Scan,
    def: Arc<TypeDef>,
    /// No row that ends before this is wanted.
    wanted_from: Timestamp,
    dates: Option<Dates>,
}

/// When a type's undated facts take effect: each time, after the first sequence number that has it. Both rise. The facts
/// before the first hold from the beginning.
#[derive(Debug, Clone)]
pub(crate) struct Dates(Arc<[(u64, i64)]>);

impl Dates {
    pub fn new(mut dates: Vec<(u64, i64)>) -> Dates {
        dates.sort_by_key(|&(seq, _)| seq);
        dates.iter_mut().fold(i64::MIN, |latest, (_, time)| {
            *time = latest.max(*time);
            *time
        });
        Dates(dates.into())
    }

    /// The first fact that takes effect at or after a time, and not from the beginning.
    pub fn first_seq(&self, time: i64) -> u64 {
        self.0.get(self.0.partition_point(|&(_, date)| date < time)).map_or(u64::MAX, |&(seq, _)| seq)
    }

    /// The facts, each with its date as its time.
    pub fn give(&self, facts: Batch) -> Batch {
        let date = |seq: i64| self.0[..self.0.partition_point(|&(first, _)| first <= seq as u64)].last();
        let times =
            Ints::from(Vec::from_iter(facts.seq.to_vec().into_iter().map(|it| date(it).map_or(i64::MIN, |it| it.1))));
        Batch { start: times.clone(), end: times, ..facts }
    }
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
        let (scan, def) = (snapshot.scan(&spec)?, Arc::clone(&source.def));
        Ok(Feed { scan, def, wanted_from: wanted_from(need), dates: None })
    }

    /// The rows that enter at or after a time, of those with these sequence numbers.
    pub fn since(snapshot: &Snapshot, source: &Source, from: i64, seq: RangeInclusive<u64>) -> Result<Feed> {
        let from = Timestamp::from_nanos(from).max(Timestamp::MIN);
        Feed::open(snapshot, source, &Need { entry: from..=Timestamp::MAX, end_from: from }, seq)
    }

    /// Of some undated facts, those that hold from the beginning.
    pub fn first_facts(snapshot: &Snapshot, source: &Source, dates: &Dates, seq: RangeInclusive<u64>) -> Result<Feed> {
        let last = dates.first_seq(i64::MIN).saturating_sub(1).min(*seq.end());
        Feed::since(snapshot, source, i64::MIN, *seq.start()..=last)
    }

    /// Of the others, those that take effect at or after a time. They come with their dates.
    pub fn changed_facts(
        snapshot: &Snapshot,
        source: &Source,
        dates: &Dates,
        from: i64,
        seq: RangeInclusive<u64>,
    ) -> Result<Feed> {
        let feed = Feed::since(snapshot, source, i64::MIN, dates.first_seq(from).max(*seq.start())..=*seq.end())?;
        Ok(Feed { dates: Some(dates.clone()), ..feed })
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
        Some(self.scan.next()?.map_err(Error::from).map(|rows| self.dates.iter().fold(rows, |rows, it| it.give(rows))))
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
