//! Types, rows and a plain copy of the log to compare it with.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use whilst_storage::model::*;
use whilst_storage::*;

pub use crate::sim::Random;

pub const SECOND: i64 = 1_000_000_000;
pub const HOUR: i64 = 3600 * SECOND;
/// The start of 2026, where the machine clock begins.
pub const NOW: i64 = 1_767_225_600 * SECOND;

pub fn at(nanos: i64) -> Timestamp {
    Timestamp::from_nanos(nanos)
}

/// Small blocks, so that a few rows reach every path.
pub fn options(block_rows: usize) -> Options {
    let tuning = Tuning { block_rows, tail_blocks: 4, segment_bytes: 4096 };
    Options { clock: Arc::new(|| at(NOW)), durable: false, tuning, ..Options::default() }
}

pub fn with_clock(options: Options) -> (Options, Arc<AtomicI64>) {
    let time = Arc::new(AtomicI64::new(NOW));
    let shared = Arc::clone(&time);
    (Options { clock: Arc::new(move || at(shared.load(Ordering::Relaxed))), ..options }, time)
}

pub fn create(options: Options) -> (tempfile::TempDir, Log) {
    let dir = tempfile::tempdir().unwrap();
    let log = Log::open(dir.path(), Access::Create, options).unwrap();
    (dir, log)
}

/// A point event whose first field, `ts`, is its time in nanoseconds.
pub fn event(name: &str, fields: &[(&str, FieldType)]) -> TypeDef {
    let fields = [("ts", FieldType::Date)].into_iter().chain(fields.iter().cloned());
    TypeDef {
        name: name.into(),
        role: Role::Event,
        fields: fields.map(|(name, ty)| Field::new(name, ty)).collect(),
        timestamp: Some(0),
        extent: Extent::Point,
        arrives: Arrives::Start,
        longest: None,
    }
}

pub fn tick() -> Arc<TypeDef> {
    Arc::new(event("Tick", &[("id", FieldType::Long)]))
}

pub fn line() -> Arc<TypeDef> {
    let mut def = event("Line", &[("text", FieldType::String)]);
    def.fields[1].text = true;
    Arc::new(def)
}

pub fn columns(def: &TypeDef, rows: &[Vec<Value>]) -> Result<Batch, BadRow> {
    let column = |(index, field): (usize, &Field)| {
        let mut builder = ColumnBuilder::new(&field.ty);
        rows.iter().for_each(|row| builder.push(&row[index]).unwrap());
        Some(builder.finish())
    };
    Batch::from_columns(def, rows.len(), def.fields.iter().enumerate().map(column).collect())
}

pub fn part(def: &Arc<TypeDef>, rows: &[Vec<Value>]) -> Append {
    Append { def: Arc::clone(def), stream: DEFAULT_STREAM.into(), batch: columns(def, rows).unwrap() }
}

pub fn append(log: &Log, def: &Arc<TypeDef>, rows: &[Vec<Value>]) -> u64 {
    log.write(|txn| txn.append(&[part(def, rows)])).unwrap()
}

/// Ticks at these seconds, each with its second as its id.
pub fn ticks(seconds: impl IntoIterator<Item = i64>) -> Vec<Vec<Value>> {
    seconds.into_iter().map(|second| vec![Value::Date(at(second * SECOND)), Value::Long(second)]).collect()
}

pub fn source(def: &TypeDef, stream: &str) -> Source {
    Source { type_name: def.name.clone(), stream: stream.into(), fields: (0..def.fields.len()).collect() }
}

pub fn records(def: &Arc<TypeDef>, batch: &Batch) -> Vec<Record> {
    (0..batch.len()).map(|row| batch.record(def, row)).collect()
}

pub fn scan(snapshot: &Snapshot, spec: &ScanSpec) -> Result<Vec<Record>> {
    let mut found = Vec::new();
    for batch in snapshot.scan(spec)? {
        let batch = batch?;
        assert!(!batch.is_empty());
        found.extend(records(&snapshot.type_def(&spec.source.type_name).unwrap(), &batch));
    }
    Ok(found)
}

/// Every row of a type on the default stream, in order of time.
pub fn all(log: &Log, type_name: &str) -> Result<Vec<Record>> {
    let snapshot = log.snapshot()?;
    let Some(def) = snapshot.type_def(type_name) else { return Ok(Vec::new()) };
    scan(&snapshot, &ScanSpec::new(source(&def, DEFAULT_STREAM)))
}

pub fn seqs(records: &[Record]) -> Vec<u64> {
    records.iter().map(|record| record.seq.unwrap()).collect()
}

pub fn entries(log: &Log, monitor: &str, list: List) -> Result<Vec<Entry>> {
    log.snapshot()?.entries(monitor, list, 0)?.collect()
}

pub fn assert_sound(log: &Log) {
    assert_eq!(log.verify().unwrap().damage, Vec::<String>::new());
}

pub fn kind<T>(result: Result<T>) -> ErrorKind {
    result.map(drop).unwrap_err().kind()
}
