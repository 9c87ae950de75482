//! Rows of one type, as typed columns.

use std::ops::Range;
use std::sync::Arc;

use super::{Arrives, Buffer, ColumnBuilder, Doubles, Ints, Record, Timestamp, TypeDef, Value, WrongType};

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
    #[inline]
    pub fn len(&self) -> usize {
        self.seq.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The times at which the rows enter.
    #[inline]
    pub fn entry(&self, arrives: Arrives) -> &Ints {
        match arrives {
            Arrives::Start => &self.start,
            Arrives::End => &self.end,
        }
    }

    #[inline]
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

    /// A copy of these rows, in this order.
    pub fn take(&self, rows: &[u32]) -> Batch {
        Batch {
            seq: self.seq.take(rows),
            start: self.start.take(rows),
            end: self.end.take(rows),
            columns: self.columns.iter().map(|column| Some(column.as_ref()?.take(rows))).collect(),
        }
    }

    /// A copy of batches of type `def`, one after another. It has each column that any of them has.
    pub fn concat(def: &TypeDef, parts: &[Batch]) -> Result<Batch, WrongType> {
        let ints = |of: fn(&Batch) -> &Ints| {
            let mut values = Vec::with_capacity(parts.iter().map(Batch::len).sum());
            parts.iter().for_each(|part| of(part).append_to(&mut values));
            Ints::from(values)
        };
        let mut columns = vec![None; def.fields.len()];
        for (index, field) in def.fields.iter().enumerate() {
            if parts.iter().all(|part| part.column(index).is_none()) {
                continue;
            }
            let mut builder = ColumnBuilder::new(&field.ty);
            for part in parts {
                match part.column(index) {
                    Some(column) => builder.extend(column)?,
                    None => (0..part.len()).for_each(|_| builder.push_null()),
                }
            }
            columns[index] = Some(builder.finish());
        }
        Ok(Batch { seq: ints(|part| &part.seq), start: ints(|part| &part.start), end: ints(|part| &part.end), columns })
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
    Double(Doubles),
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
    #[inline]
    pub fn len(&self) -> usize {
        match &self.data {
            ColumnData::Boolean(values) | ColumnData::Long(values) | ColumnData::Date(values) => values.len(),
            ColumnData::Double(values) => values.len(),
            ColumnData::String { codes, .. } => codes.len(),
            ColumnData::List { offsets, .. } => offsets.as_slice().len().saturating_sub(1),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A copy of these rows, in this order. The dictionary is shared.
    pub fn take(&self, rows: &[u32]) -> Column {
        let data = match &self.data {
            ColumnData::Boolean(values) => ColumnData::Boolean(values.take(rows)),
            ColumnData::Long(values) => ColumnData::Long(values.take(rows)),
            ColumnData::Double(values) => ColumnData::Double(values.take(rows)),
            ColumnData::Date(values) => ColumnData::Date(values.take(rows)),
            ColumnData::String { codes, dictionary } => {
                ColumnData::String { codes: codes.take(rows), dictionary: dictionary.clone() }
            }
            ColumnData::List { offsets, items } => {
                let (from, mut offsets, mut taken) = (offsets.as_slice(), vec![0], Vec::new());
                for &row in rows {
                    taken.extend(from[row as usize]..from[row as usize + 1]);
                    offsets.push(taken.len() as u32);
                }
                ColumnData::List { offsets: offsets.into(), items: Box::new(items.take(&taken)) }
            }
        };
        Column { data, nulls: self.nulls.as_ref().map(|nulls| nulls.take(rows)) }
    }

    #[inline]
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
            ColumnData::Double(values) => Value::Double(values.get(row)),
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
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.as_slice().len().saturating_sub(1)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, code: usize) -> &str {
        std::str::from_utf8(self.bytes_of(code)).unwrap_or("\u{fffd}")
    }

    #[inline]
    pub fn bytes_of(&self, code: usize) -> &[u8] {
        let offsets = self.offsets.as_slice();
        &self.bytes.as_slice()[offsets[code] as usize..offsets[code + 1] as usize]
    }

    /// The entries in order of their codes, as UTF-8.
    pub fn entries(&self) -> impl Iterator<Item = &[u8]> {
        let bytes = self.bytes.as_slice();
        self.offsets.as_slice().windows(2).map(move |ends| &bytes[ends[0] as usize..ends[1] as usize])
    }
}
