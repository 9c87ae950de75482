//! A block: up to [`ROWS`] rows of one type, sorted by (entry time, sequence number), as columns.
//!
//! `| array | array | ... | header |`
//!
//! The header is an rkyv archive that says where each array is, and has a checksum for each page of them. The index
//! holds a [`Summary`] with the header's own checksum. So a reader verifies just the rows and columns that it uses, and
//! views them in place.

mod decode;
mod encode;
pub(crate) mod pack;

use std::ops::Range;

use rkyv::{Archive, Deserialize, Serialize};

pub(crate) use decode::{Block, conform};
pub(crate) use encode::encode;

use crate::index::record;
use crate::model::{Arrives, Batch, Ints, TypeDef, WrongType};
use crate::{Error, ErrorKind, Result};

pub(crate) const ROWS: usize = 16_384;

/// The least and the greatest of some numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span<T> {
    pub first: T,
    pub last: T,
}
record!(Span<i64> { first, last });
record!(Span<u64> { first, last });

impl<T: Ord> Span<T> {
    pub fn meets(self, other: Self) -> bool {
        self.first.max(other.first) <= self.last.min(other.last)
    }

    pub fn holds(self, other: Self) -> bool {
        self.first <= other.first && other.last <= self.last
    }
}

impl Span<i64> {
    pub fn of(values: &[i64]) -> Self {
        let empty = Span { first: i64::MAX, last: i64::MIN };
        values.iter().fold(empty, |span, &value| span.with(Span { first: value, last: value }))
    }

    pub fn with(self, other: Self) -> Self {
        Span { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Summary {
    pub rows: u64,
    pub seq: Span<u64>,
    pub start: Span<i64>,
    pub end: Span<i64>,
    /// In bytes, a multiple of 8.
    pub len: u64,
    pub header_offset: u64,
    pub header_sum: u32,
}
record!(Summary { rows, seq, start, end, len, header_offset, header_sum });

impl Summary {
    pub fn entry(&self, arrives: Arrives) -> Span<i64> {
        match arrives {
            Arrives::Start => self.start,
            Arrives::End => self.end,
        }
    }
}

/// A batch, and the machine time at which each of its rows was committed.
#[derive(Debug, Clone)]
pub(crate) struct Rows {
    pub batch: Batch,
    pub appended: Ints,
}

impl Rows {
    pub fn slice(&self, rows: Range<usize>) -> Rows {
        Rows { batch: self.batch.slice(rows.clone()), appended: self.appended.slice(rows) }
    }

    pub fn take(&self, rows: &[u32]) -> Rows {
        Rows { batch: self.batch.take(rows), appended: self.appended.take(rows) }
    }

    pub fn concat(def: &TypeDef, parts: Vec<Rows>) -> Result<Rows> {
        if let [only] = parts.as_slice() {
            return Ok(only.clone());
        }
        let mut appended = Vec::new();
        parts.iter().for_each(|part| part.appended.append_to(&mut appended));
        let batches: Vec<Batch> = parts.into_iter().map(|part| part.batch).collect();
        Ok(Rows { batch: concat(def, &batches)?, appended: appended.into() })
    }

    pub fn sorted_by_seq(self) -> Rows {
        match sorting(&self.batch.seq.to_vec()) {
            Some(order) => self.take(&order),
            None => self,
        }
    }
}

/// Joins batches whose columns are known to be of the right types.
pub(crate) fn concat(def: &TypeDef, parts: &[Batch]) -> Result<Batch> {
    Batch::concat(def, parts).map_err(|WrongType| {
        Error::new(ErrorKind::InvalidEvent, format!("some rows of {} hold over 4 GiB in one field", def.name))
    })
}

/// The order of rows that sorts `keys` and leaves ties as they are, unless they are sorted already.
pub(crate) fn sorting(keys: &[i64]) -> Option<Vec<u32>> {
    if keys.is_sorted() {
        return None;
    }
    let mut rows: Vec<(i64, u32)> = keys.iter().copied().zip(0..).collect();
    rows.sort_by_key(|&(key, _)| key);
    Some(rows.into_iter().map(|(_, row)| row).collect())
}

#[derive(Debug, Archive, Serialize, Deserialize)]
struct Header {
    seq: StoredInts,
    start: StoredInts,
    end: StoredInts,
    appended: StoredInts,
    /// By field index. One that is `None` or missing is all null.
    columns: Vec<Option<StoredColumn>>,
    /// Of each page before the header.
    sums: Vec<u32>,
}

/// Where some bytes are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Archive, Serialize, Deserialize)]
pub(crate) struct Array {
    /// In a block it counts from the block's start, and is a multiple of 8.
    pub offset: u64,
    pub len: u64,
}

impl Array {
    pub fn range(self) -> Option<Range<usize>> {
        Some(self.offset.try_into().ok()?..self.offset.checked_add(self.len)?.try_into().ok()?)
    }
}

#[derive(Debug, Archive, Serialize, Deserialize)]
struct StoredInts {
    base: i64,
    scale: i64,
    /// Bytes for each row. With none, the packed values count from 0.
    width: u8,
    packed: Array,
}

#[derive(Debug, Archive, Serialize, Deserialize)]
struct StoredColumn {
    /// If the rows are lists, the rest describes their items.
    list: Option<StoredList>,
    nulls: Option<Array>,
    values: StoredValues,
    /// Of the numbers, leaving out NaN.
    least: f64,
    greatest: f64,
}

#[derive(Debug, Archive, Serialize, Deserialize)]
struct StoredList {
    nulls: Option<Array>,
    offsets: Array,
}

#[derive(Debug, Archive, Serialize, Deserialize)]
enum StoredValues {
    Boolean(StoredInts),
    Long(StoredInts),
    Double(Array),
    Date(StoredInts),
    String { codes: StoredInts, offsets: Array, bytes: Array },
    Decimal { digits: StoredInts, places: u8 },
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::model::{Column, ColumnBuilder, ColumnData, Extent, Field, FieldType, Role, Value};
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
        let counted =
            [1.25, 0.001, 1e-6, 1e13, -0.0, 0.1 + 0.2, f64::NAN, f64::INFINITY].map(Value::Double).map(stored);
        assert_eq!(counted, [2, 2, 4, 8, 8, 8, 8, 8]);
        assert_eq!(stored(Value::Null), 3);
    }

    fn counting(len: usize) -> Column {
        Column { data: ColumnData::Long(Ints::counting(0, len)), nulls: None }
    }

    #[test]
    fn wrong_bytes_with_right_checksums_are_refused_or_safe_to_read() {
        let (def, rows) = sample();
        let (def, block) = (std::sync::Arc::new(def), encode(&rows, Arrives::Start).unwrap());
        let (arrays, mut refused) = (block.summary.header_offset as usize, 0);
        let sum = pages::sums(&block.bytes[..arrays])[0].to_le_bytes();
        let sum_at = block.bytes.windows(4).rposition(|bytes| bytes == sum).unwrap();
        for bit in (0..block.bytes.len() * 8).step_by(3) {
            let mut bytes = block.bytes.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            let sum = pages::sums(&bytes[..arrays])[0];
            bytes[sum_at..][..4].copy_from_slice(&sum.to_le_bytes());
            let summary = Summary { header_sum: crc32fast::hash(&bytes[arrays..]), ..block.summary };
            let block = Block { summary, file: disk::aligned(&bytes), offset: 0, path: Path::new("block").into() };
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
