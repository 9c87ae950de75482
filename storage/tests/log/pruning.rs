//! A scan touches only what it needs. Where it should not look, these tests put damage.

use std::fs;
use std::sync::Arc;

use whilst_storage::model::*;
use whilst_storage::*;

use crate::support::*;

#[test]
fn one_long_interval_costs_only_its_own_block() {
    let (_dir, log) = create(options(16));
    let def = Arc::new(TypeDef { extent: Extent::Duration(1), ..event("Call", &[("ms", FieldType::Long)]) });
    let call = |n: i64| vec![Value::Date(at(n * SECOND)), Value::Long(if n == 20 { 10_000_000 } else { 500 })];
    append(&log, &def, &Vec::from_iter((0..1600).map(call)));
    let (snapshot, time) = (log.snapshot().unwrap(), at(1000 * SECOND));
    let spec = ScanSpec { entry: Timestamp::MIN..=time, end_from: time, ..ScanSpec::new(source(&def, DEFAULT_STREAM)) };
    assert_eq!(seqs(&scan(&snapshot, &spec).unwrap()), [21, 1001]);
    assert_eq!(snapshot.scan(&spec).unwrap().rows(), 2 * 16);
}

#[test]
fn blocks_outside_the_range_of_a_field_are_left_out() {
    let (_dir, log) = create(options(16));
    append(&log, &tick(), &ticks(0..160));
    let spec = ScanSpec { within: vec![(1, 47.0..=48.0)], ..ScanSpec::new(source(&tick(), DEFAULT_STREAM)) };
    assert_eq!(seqs(&scan(&log.snapshot().unwrap(), &spec).unwrap()), Vec::from_iter(33..=64));
}

#[test]
fn other_columns_and_other_rows_are_not_read() {
    let (dir, log) = create(options(4096));
    let row = |n: i64| vec![Value::Date(at(n * SECOND)), Value::String(format!("this is line {n:04}").into())];
    append(&log, &line(), &Vec::from_iter((0..4096).map(row)));
    let path = dir.path().join("segments/00000001.seg");
    let mut bytes = fs::read(&path).unwrap();
    let place = bytes.windows(9).position(|text| text == b"line 2000").unwrap();
    bytes[place] ^= 1;
    fs::write(path, bytes).unwrap();

    let (snapshot, whole) = (log.snapshot().unwrap(), ScanSpec::new(source(&line(), DEFAULT_STREAM)));
    let error = scan(&snapshot, &whole).unwrap_err().to_string();
    assert!(error.ends_with("the block of rows 1 to 4096 fails the check of field text"), "{error}");
    let times = ScanSpec::new(Source { fields: vec![0], ..whole.source.clone() });
    assert_eq!(scan(&snapshot, &times).unwrap().len(), 4096);
    let later = scan(&snapshot, &ScanSpec { entry: at(3000 * SECOND)..=at(3099 * SECOND), ..whole }).unwrap();
    assert!(later.into_iter().map(|found| found.fields).eq((3000..3100).map(row)));
}

#[test]
fn shuffled_blocks_are_merged_a_bounded_piece_at_a_time() {
    let (_dir, log) = create(options(2048));
    append(&log, &tick(), &ticks((0..60_000).map(|n| n * 7919 % 60_000)));
    let batches = log.snapshot().unwrap().scan(&ScanSpec::new(source(&tick(), DEFAULT_STREAM))).unwrap();
    let starts = Vec::from_iter(batches.map(|batch| batch.unwrap().start.to_vec()));
    assert!(starts.iter().all(|batch| batch.len() < 20_000) && starts.len() < 10);
    assert!(starts.into_iter().flatten().eq((0..60_000).map(|n| n * SECOND)));
}
