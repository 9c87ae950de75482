//! Blocks that are written and read back.

use std::path::Path;
use std::sync::Arc;

use super::*;
use crate::model::{Batch, Column, ColumnBuilder, ColumnData, Extent, Field, FieldType, Ints, Role, TypeDef, Value};
use crate::{disk, pages};

fn sample() -> (TypeDef, Rows) {
    let text = |n: i64| if n % 4 == 0 { Value::Null } else { Value::String("ab".repeat(n as usize % 3).into()) };
    let fields: [(FieldType, &dyn Fn(i64) -> Value); 6] = [
        (FieldType::Long, &|n| Value::Long(n.pow(5))),
        (FieldType::Double, &|n| Value::Double(n as f64 / 7.0)),
        (FieldType::Double, &|n| Value::Double((n * n) as f64 / 10.0)),
        (FieldType::Boolean, &|n| Value::Boolean(n % 3 == 0)),
        (FieldType::String, &text),
        (FieldType::List(Box::new(FieldType::String)), &|n| Value::List((0..n % 3).map(text).collect())),
    ];
    let columns = fields.iter().map(|(ty, value)| {
        let mut column = ColumnBuilder::new(ty);
        (0..9).for_each(|n| column.push(&value(n)).unwrap());
        Some(column.finish())
    });
    let def = TypeDef {
        name: "Sample".into(),
        role: Role::Event,
        fields: fields.iter().map(|(ty, _)| Field::new("field", ty.clone())).collect(),
        timestamp: Some(0),
        extent: Extent::Point,
        arrives: Arrives::Start,
        longest: None,
    };
    let batch = Batch::from_columns(&def, 9, columns.collect()).unwrap();
    (def, Rows { batch, appended: Ints::constant(0, 9) })
}

#[test]
fn doubles_keep_their_bits_and_decimals_take_fewer_bytes() {
    let stored = |odd: Value| {
        let (mut def, mut rows) = sample();
        let mut values = Vec::from_iter((0..999).map(|n| Value::Double(f64::from(n * 7 % 500 - 50) / 100.0)));
        values.push(odd);
        let mut column = ColumnBuilder::new(&FieldType::Double);
        values.iter().for_each(|value| column.push(value).unwrap());
        def.fields.truncate(2);
        rows.batch = Batch::from_columns(&def, 1000, vec![Some(counting(1000)), Some(column.finish())]).unwrap();
        rows.appended = Ints::constant(0, 1000);
        let block = encode(&rows, Arrives::Start).unwrap();
        let (summary, path) = (block.summary, Path::new("block").into());
        let read = Block { summary, file: disk::aligned(&block.bytes), offset: 0, path }.read_whole(&def).unwrap();
        let column = read.batch.column(1).unwrap();
        // The debug form tells the zeros apart, and shows one NaN as another.
        assert_eq!(format!("{:?}", Vec::from_iter((0..1000).map(|row| column.value(row)))), format!("{values:?}"));
        summary.header_offset / 1000
    };
    let counted = [1.25, 0.001, 1e-6, 1e13, -0.0, 0.1 + 0.2, f64::NAN, f64::INFINITY].map(Value::Double).map(stored);
    assert_eq!(counted, [2, 2, 4, 8, 8, 8, 8, 8]);
    assert_eq!(stored(Value::Null), 2);
}

fn counting(len: usize) -> Column {
    Column { data: ColumnData::Long(Ints::counting(0, len)), nulls: None }
}

/// Text, lists and numbers, of which one row in `every` has a value, or if that is negative lacks one.
fn log(count: i64, every: i64) -> (Arc<TypeDef>, Rows) {
    let line = |n: i64| Value::String(format!("GET /orders/{} was answered in {} ms", n * n % 1500, n % 7).into());
    let fields: [(FieldType, &dyn Fn(i64) -> Value); 4] = [
        (FieldType::String, &line),
        (FieldType::Double, &|n| Value::Double(n as f64 / 7.0)),
        (FieldType::Boolean, &|n| Value::Boolean(n % 5 < 2)),
        (FieldType::List(Box::new(FieldType::String)), &|n| {
            Value::List((0..n % 4).map(|item| if item > 0 { Value::Null } else { line(n) }).collect())
        }),
    ];
    let columns = fields.iter().map(|(ty, value)| {
        let (mut column, is_null) = (ColumnBuilder::new(ty), |n: i64| ((n + 3) % every == 0) == (every < 0));
        (0..count).for_each(|n| column.push(&if is_null(n) { Value::Null } else { value(n) }).unwrap());
        Some(column.finish())
    });
    let fields = fields.iter().map(|(ty, _)| Field::new("field", ty.clone())).collect();
    let def = TypeDef { fields, timestamp: None, ..sample().0 };
    let batch = Batch::from_columns(&def, count as usize, columns.collect()).unwrap();
    (Arc::new(def), Rows { batch, appended: Ints::constant(0, count as usize) })
}

fn stored(block: &Unsealed) -> Block {
    Block { summary: block.summary, file: disk::aligned(&block.bytes), offset: 0, path: Path::new("block").into() }
}

#[test]
fn any_rows_of_compressed_and_sparse_columns_read_as_they_were_written() {
    for every in [1, 2, 3, 97, -3, -97] {
        let (def, written) = log(3000, every);
        let block = stored(&encode(&written, Arrives::Start).unwrap());
        let open = block.open().unwrap();
        let single = (0..3000).step_by(47).map(|row| row..row + 1);
        for rows in [0..3000, 5..5, 0..9, 13..1777, 2990..3000].into_iter().chain(single) {
            let read = open.batch(&def, &[0, 1, 2, 3], rows.clone()).unwrap();
            for (place, row) in rows.enumerate() {
                assert_eq!(read.record(&def, place), written.batch.record(&def, row), "one in {every}");
            }
        }
    }
}

#[test]
fn text_is_compressed_and_what_is_absent_takes_next_to_no_room() {
    let size = |rows: &Rows| encode(rows, Arrives::Start).unwrap().summary.len;
    let (dense, mut sparse) = (log(3000, 1).1, log(3000, 100).1);
    assert!(size(&dense) * 2 < encode_uncompressed(&dense, Arrives::Start).unwrap().summary.len);
    assert!(size(&log(3000, -100).1) < size(&dense) + 3000);
    let narrow = size(&sparse);
    assert!(narrow < 30 * 100, "{narrow}");
    sparse.batch.columns.splice(..0, vec![None; 4000]);
    let wide = encode(&sparse, Arrives::Start).unwrap();
    assert!(wide.summary.len < narrow + 4000 && stored(&wide).bytes().is_ok());
}

#[test]
fn wrong_bytes_with_right_checksums_are_refused_or_safe_to_read() {
    let (def, rows) = sample();
    for (def, rows) in [(Arc::new(def), rows), log(70, 2), log(70, -9)] {
        let block = encode(&rows, Arrives::Start).unwrap();
        let (arrays, mut refused) = (block.summary.header_offset as usize, 0);
        let sum = pages::sums(&block.bytes[..arrays])[0].to_le_bytes();
        let sum_at = block.bytes.windows(4).rposition(|bytes| bytes == sum).unwrap();
        for bit in (0..block.bytes.len() * 8).step_by(3) {
            let mut bytes = block.bytes.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            let sum = pages::sums(&bytes[..arrays])[0];
            bytes[sum_at..][..4].copy_from_slice(&sum.to_le_bytes());
            let summary = Summary { header_sum: crc32fast::hash(&bytes[arrays..]), ..block.summary };
            let block = stored(&Unsealed { summary, bytes });
            for rows in [0..9, 5..7] {
                match block.open().and_then(|open| conform(&def, open.batch(&def, &[0, 1, 2, 3, 4, 5], rows)?)) {
                    Ok(batch) => (0..batch.len()).for_each(|row| drop(batch.record(&def, row))),
                    Err(_) => refused += 1,
                }
            }
        }
        assert!((100..block.bytes.len() * 4).contains(&refused), "{refused}");
    }
}
