//! Rows of one type, as typed columns.

use std::ops::Range;
use std::sync::Arc;

use super::{Arrives, Column, ColumnBuilder, Ints, Record, Timestamp, TypeDef, Value, WrongType};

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
