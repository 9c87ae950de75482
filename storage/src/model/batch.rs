//! Rows of one type, as typed columns.

use std::ops::Range;
use std::sync::Arc;

use super::{Arrives, Buffer, Ints, Record, Timestamp, TypeDef, Value};

/// Rows of one type on one stream. Every column has one entry for each row.
#[derive(Debug, Clone)]
pub struct Batch {
    /// Sequence numbers, counted from 1.
    pub seq: Ints,
    /// Nanoseconds. Start and end are 0 for an undated fact.
    pub start: Ints,
    pub end: Ints,
    /// By field index. A column that is `None` or missing was not asked for, or is all null.
    pub columns: Vec<Option<Column>>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.seq.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The times at which the rows enter.
    pub fn entry(&self, arrives: Arrives) -> &Ints {
        match arrives {
            Arrives::Start => &self.start,
            Arrives::End => &self.end,
        }
    }

    pub fn column(&self, field: usize) -> Option<&Column> {
        self.columns.get(field)?.as_ref()
    }

    /// Some of the rows, without copying them.
    pub fn slice(&self, rows: Range<usize>) -> Batch {
        Batch {
            seq: self.seq.slice(rows.clone()),
            start: self.start.slice(rows.clone()),
            end: self.end.slice(rows.clone()),
            columns: self.columns.iter().map(|column| Some(column.as_ref()?.slice(rows.clone()))).collect(),
        }
    }

    pub fn record(&self, def: &Arc<TypeDef>, row: usize) -> Record {
        let time = |times: &Ints| Timestamp::from_nanos(times.get(row));
        let field = |index| self.column(index).map_or(Value::Null, |column| column.value(row));
        Record {
            def: Arc::clone(def),
            seq: Some(self.seq.get(row) as u64),
            interval: (!def.is_undated()).then(|| (time(&self.start), time(&self.end))),
            fields: (0..def.fields.len()).map(field).collect(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Column {
    pub data: ColumnData,
    /// Not zero for each row that is null. Such a row's entry in `data` is in bounds, but means nothing.
    pub nulls: Option<Buffer<u8>>,
}

#[derive(Debug, Clone)]
pub enum ColumnData {
    /// 0 or 1.
    Boolean(Ints),
    Long(Ints),
    Double(Buffer<f64>),
    /// Nanoseconds.
    Date(Ints),
    /// Text and enum values. Each code is an index into the dictionary.
    String {
        codes: Ints,
        dictionary: Dictionary,
    },
    /// Row `i` holds the items from `offsets[i]` up to `offsets[i + 1]`.
    List {
        offsets: Buffer<u32>,
        items: Box<Column>,
    },
}

impl Column {
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.as_slice()[row] != 0)
    }

    pub fn value(&self, row: usize) -> Value {
        if self.is_null(row) {
            return Value::Null;
        }
        match &self.data {
            ColumnData::Boolean(values) => Value::Boolean(values.get(row) != 0),
            ColumnData::Long(values) => Value::Long(values.get(row)),
            ColumnData::Double(values) => Value::Double(values.as_slice()[row]),
            ColumnData::Date(values) => Value::Date(Timestamp::from_nanos(values.get(row))),
            ColumnData::String { codes, dictionary } => Value::String(dictionary.get(codes.get(row) as usize).into()),
            ColumnData::List { offsets, items } => {
                let offsets = offsets.as_slice();
                Value::List((offsets[row]..offsets[row + 1]).map(|item| items.value(item as usize)).collect())
            }
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> Column {
        let nulls = self.nulls.as_ref().map(|nulls| nulls.slice(rows.clone()));
        let data = match &self.data {
            ColumnData::Boolean(values) => ColumnData::Boolean(values.slice(rows)),
            ColumnData::Long(values) => ColumnData::Long(values.slice(rows)),
            ColumnData::Double(values) => ColumnData::Double(values.slice(rows)),
            ColumnData::Date(values) => ColumnData::Date(values.slice(rows)),
            ColumnData::String { codes, dictionary } => {
                ColumnData::String { codes: codes.slice(rows), dictionary: dictionary.clone() }
            }
            ColumnData::List { offsets, items } => {
                ColumnData::List { offsets: offsets.slice(rows.start..rows.end + 1), items: items.clone() }
            }
        };
        Column { data, nulls }
    }
}

/// The strings of one column, never none. A string may be in it more than once.
#[derive(Debug, Clone)]
pub struct Dictionary {
    /// Entry `i` is the UTF-8 from `offsets[i]` up to `offsets[i + 1]`.
    pub offsets: Buffer<u32>,
    pub bytes: Buffer<u8>,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.offsets.as_slice().len().saturating_sub(1)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, code: usize) -> &str {
        let offsets = self.offsets.as_slice();
        let bytes = &self.bytes.as_slice()[offsets[code] as usize..offsets[code + 1] as usize];
        std::str::from_utf8(bytes).unwrap_or("\u{fffd}")
    }

    /// The entries in order of their codes, as UTF-8.
    pub fn entries(&self) -> impl Iterator<Item = &[u8]> {
        let bytes = self.bytes.as_slice();
        self.offsets.as_slice().windows(2).map(move |ends| &bytes[ends[0] as usize..ends[1] as usize])
    }
}
