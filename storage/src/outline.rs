//! TEMPORARY outline of the log's API. The names and signatures stay, and are all exported from the crate root.
#![allow(unused_variables, missing_debug_implementations, clippy::todo)]

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::model::words::Terms;
use crate::model::{Batch, Ints, Timestamp, TypeDef};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access { /** Creates the store if there is none. */ Create, Write, Read }

/// Build it with `..Options::default()`: it gains a `disk` field for the simulation.
#[derive(Clone)]
pub struct Options {
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// False skips every fsync, for a temporary store.
    pub durable: bool,
    /// Called once a second, with the time so far, while another process keeps a write waiting.
    pub on_wait: Option<Arc<dyn Fn(Duration) + Send + Sync>>,
    /// How long a write waits before it fails as `Busy`. `None` is for ever.
    pub patience: Option<Duration>,
}
impl Default for Options { fn default() -> Self { todo!() } }

/// Clone + Send + Sync. It reopens itself after an I/O error.
#[derive(Debug, Clone)]
pub struct Log {}
impl Log {
    pub fn open(dir: &Path, access: Access, options: Options) -> Result<Log> { todo!() }
    pub fn dir(&self) -> &Path { todo!() }
    /// The machine clock.
    pub fn now(&self) -> Timestamp { todo!() }
    /// Cheap (microseconds) when nothing was committed since the last one, so poll with it.
    pub fn snapshot(&self) -> Result<Snapshot> { todo!() }
    /// One atomic, durable commit. An `Err` aborts it; pass on every error of a `Txn` method. No change, no I/O.
    pub fn write<T, E: From<Error>>(&self, body: impl FnOnce(&mut Txn<'_>) -> Result<T, E>) -> Result<T, E> { todo!() }
    pub fn position(&self, key: &[u8]) -> Result<Option<Vec<u8>>> { todo!() }
    pub fn positions(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> { todo!() }
    /// Holds a monitor's name until the claim is dropped or the process dies. `Busy` if another holds it.
    pub fn claim(&self, monitor: &str) -> Result<Claim> { todo!() }
    pub fn is_claimed(&self, monitor: &str) -> Result<bool> { todo!() }
    /// Removes the whole blocks that the policies and the monitors' holds let go. Cheap when there are none: call it every so often.
    pub fn apply_retention(&self) -> Result<Freed> { todo!() }
    /// Retention to the exact row; rewrites segments that have dead space; shrinks the redb file.
    pub fn compact(&self) -> Result<Freed> { todo!() }
    pub fn verify(&self) -> Result<Verified> { todo!() }
    pub fn backup(&self, to: &Path) -> Result<()> { todo!() }
    pub fn sizes(&self) -> Result<Sizes> { todo!() }
    /// Brings the text index fully up to date (large writes do so themselves). Call it at the end of an ingest. A no-op without the `text` feature or `@text` fields.
    pub fn index_text(&self) -> Result<()> { todo!() }
}
#[derive(Debug)]
pub struct Claim {}
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Freed { pub rows: u64, pub bytes: u64 }
/// The store is sound if `damage` is empty.
#[derive(Debug, Default)]
pub struct Verified { pub blocks: u64, pub rows: u64, pub bytes: u64, pub damage: Vec<String> }
#[derive(Debug, Clone, Copy, Default)]
pub struct Sizes { pub index: u64, pub segments: u64, pub text: u64 }

/// A place in the log: after this many rows and this many advances. An advance takes no sequence number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogPosition { pub seq: u64, pub advances: u64 }

/// Rows to append, from `Batch::from_columns(def, ..)`. `batch.seq` holds each row's place in the append, counted from 0
/// and rising; the parts' places together are 0..n. Columns are matched to the stored type's fields by name.
#[derive(Debug, Clone)]
pub struct Append { pub def: Arc<TypeDef>, pub stream: Arc<str>, pub batch: Batch }

pub struct Txn<'a>(PhantomData<&'a ()>);
impl Txn<'_> {
    /// The end of the log, with what this transaction has added.
    pub fn end(&self) -> LogPosition { todo!() }
    /// The machine clock, but never before an earlier stamp. No later event is stamped before it.
    pub fn stamp(&mut self) -> Timestamp { todo!() }
    pub fn type_def(&self, name: &str) -> Option<Arc<TypeDef>> { todo!() }
    /// Stores a type, or merges it into the stored one by field name (`TypeDef::evolve`). Returns the stored type.
    pub fn declare(&mut self, def: &TypeDef) -> Result<Arc<TypeDef>> { todo!() }
    /// Declares what is missing. Returns the sequence number of place 0.
    pub fn append(&mut self, parts: &[Append]) -> Result<u64> { todo!() }
    /// Does nothing unless `to` is later than every earlier advance.
    pub fn advance(&mut self, to: Timestamp) -> Result<()> { todo!() }
    /// Compare-and-set: `Conflict` unless the stored value is `expected`. A `next` of `None` removes it.
    pub fn set_position(&mut self, key: &[u8], expected: Option<&[u8]>, next: Option<&[u8]>) -> Result<()> { todo!() }
    pub fn set_retention(&mut self, type_name: &str, retention: Retention) -> Result<()> { todo!() }
    /// `Conflict` if a monitor reads it. Remove its input positions yourself.
    pub fn drop_type(&mut self, name: &str) -> Result<()> { todo!() }
    pub fn monitor(&self, name: &str) -> Option<&Monitor> { todo!() }
    /// Creates or replaces a monitor's record; its lists stay.
    pub fn put_monitor(&mut self, name: &str, monitor: Monitor) -> Result<()> { todo!() }
    /// Appends (mark, bytes) to a monitor's list. Ids count from 1 without gaps; returns the first new one.
    pub fn push_entries<B: AsRef<[u8]>>(&mut self, monitor: &str, list: List, entries: &[(i64, B)]) -> Result<u64> { todo!() }
    /// Lets the entries with an id below `keep_from` go. They are never read again.
    pub fn trim_entries(&mut self, monitor: &str, list: List, keep_from: u64) -> Result<()> { todo!() }
    /// With its lists.
    pub fn drop_monitor(&mut self, name: &str) -> Result<()> { todo!() }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Retention { #[default] Forever, /** Nanoseconds from an event's end to the horizon. */ For(i64), Needed }

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Monitor {
    /// Opaque, and rewritten at each commit: keep it small (rule texts go in the journal).
    pub state: Vec<u8>,
    /// Retention keeps, of the types in `needs`, every row with a greater sequence number...
    pub keeps_after: u64,
    /// ...and every row that ends at or after the time given. One pair for each type that the monitor reads.
    pub needs: Vec<(String, Timestamp)>,
}
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum List { Matches, Journal, Late, Checkpoints }
/// `mark` is any number that you want to look entries up by: a time, or a sequence number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry { pub id: u64, pub mark: i64, pub bytes: Vec<u8> }
#[derive(Debug)]
pub struct Entries {}
impl Iterator for Entries { type Item = Result<Entry>; fn next(&mut self) -> Option<Self::Item> { todo!() } }
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ListInfo { /** The first id that is not trimmed. */ pub first: u64, /** 0 if none was ever pushed. */ pub last: u64, pub bytes: u64 }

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
/// The greatest sequence number, and the latest end, of all the rows that retention removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Removed { pub seq: u64, pub end: Timestamp }

/// The log as of one commit. It holds no transaction or lock: keep it as long as you like. Its scans never see later rows.
#[derive(Debug, Clone)]
pub struct Snapshot {}
impl Snapshot {
    pub fn end(&self) -> LogPosition { todo!() }
    pub fn types(&self) -> Vec<Arc<TypeDef>> { todo!() }
    pub fn type_def(&self, name: &str) -> Option<Arc<TypeDef>> { todo!() }
    pub fn retention(&self, type_name: &str) -> Retention { todo!() }
    /// Each (type, stream) that ever had a row.
    pub fn streams(&self) -> Vec<StreamInfo> { todo!() }
    pub fn origin(&self) -> Option<Timestamp> { todo!() }
    /// By the machine clock when the snapshot was taken. `None` if nothing counts yet; it can be before the origin.
    pub fn horizon(&self) -> Result<Option<Timestamp>> { todo!() }
    pub fn advanced_to(&self) -> Option<Timestamp> { todo!() }
    /// The longest duration ever stored, in nanoseconds; 0 without rows.
    pub fn longest(&self, type_name: &str) -> i64 { todo!() }
    /// Sorted by (entry time, seq), typed as this snapshot's `type_def`. An unknown type or stream has no rows.
    pub fn scan(&self, spec: &ScanSpec) -> Result<Scan> { todo!() }
    /// What follows `after`, up to this snapshot's end, in log order.
    pub fn changes(&self, after: LogPosition, sources: &[Source]) -> Result<Changes> { todo!() }
    pub fn monitors(&self) -> Vec<(&str, &Monitor)> { todo!() }
    pub fn monitor(&self, name: &str) -> Option<&Monitor> { todo!() }
    pub fn list(&self, monitor: &str, list: List) -> ListInfo { todo!() }
    /// In order of id. For the last one, pass `list(..).last - 1`.
    pub fn entries(&self, monitor: &str, list: List, after_id: u64) -> Result<Entries> { todo!() }
    /// In order of (mark, id); found through the index.
    pub fn entries_marked(&self, monitor: &str, list: List, marks: RangeInclusive<i64>) -> Result<Entries> { todo!() }
}

/// Some columns of one type on one stream.
#[derive(Debug, Clone)]
pub struct Source { pub type_name: String, pub stream: Arc<str>, pub fields: Vec<usize> }

/// `entry`, `end_from` and `seq` are exact. The times do not apply to undated facts.
#[derive(Debug, Clone)]
pub struct ScanSpec {
    pub source: Source,
    pub entry: RangeInclusive<Timestamp>,
    pub end_from: Timestamp,
    pub seq: RangeInclusive<u64>,
    /// If not empty, rows that pass none of these may be left out.
    pub searches: Vec<(usize, Terms)>,
    /// Rows whose numeric field is null or outside one of these may be left out.
    pub within: Vec<(usize, RangeInclusive<f64>)>,
}
impl ScanSpec { /** Every row. */ pub fn new(source: Source) -> Self { todo!() } }

/// Owned and Send. No batch is empty.
#[derive(Debug)]
pub struct Scan {}
impl Scan {
    /// No fewer than it yields, for a progress bar.
    pub fn rows(&self) -> u64 { todo!() }
    /// What retention had removed when the scan began.
    pub fn removed(&self) -> Option<Removed> { todo!() }
}
impl Iterator for Scan { type Item = Result<Batch>; fn next(&mut self) -> Option<Self::Item> { todo!() } }

/// Owned and Send. The last chunk ends at the snapshot's end, even if it has no rows.
#[derive(Debug)]
pub struct Changes {}
impl Iterator for Changes { type Item = Result<Chunk>; fn next(&mut self) -> Option<Self::Item> { todo!() } }
/// A bounded stretch of the log: rows, and then perhaps one advance.
#[derive(Debug, Clone)]
pub struct Chunk { pub parts: Vec<Part>, pub advance: Option<Timestamp>, pub end: LogPosition }
impl Chunk { /** (index in `parts`, row) in sequence order. */ pub fn order(&self) -> Vec<(u32, u32)> { todo!() } }
/// One source's rows, sorted by sequence number. `appended` is each row's commit's machine time (ns, rounded up to ms).
#[derive(Debug, Clone)]
pub struct Part { pub source: usize, pub batch: Batch, pub appended: Ints }
