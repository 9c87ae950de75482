//! Rows on their way into a block or out of one: joined, sorted, and typed as their type is now.

use std::ops::Range;

use crate::model::{Batch, ColumnBuilder, FieldType, Ints, TypeDef, Value, WrongType};
use crate::{Error, ErrorKind, Result};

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
        match self.batch.seq.sorting() {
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

/// Turns the values of a field that has become text into text, and the longs of one that has become `double` into
/// doubles, and those back for a snapshot from before that.
pub(crate) fn conform(def: &TypeDef, mut batch: Batch) -> Result<Batch> {
    for (column, field) in batch.columns.iter_mut().zip(&def.fields) {
        if let Some(column) = column.as_mut().filter(|column| !column.holds(&field.ty)) {
            let mut conformed = ColumnBuilder::new(&field.ty);
            let value = |row| match field.ty.item() {
                FieldType::String => Ok(column.value(row).widened(&field.ty)),
                // A list that has had no item may have been the text `[]`.
                _ if column.holds(&FieldType::String.in_lists(field.ty.lists().saturating_sub(1))) => {
                    Ok(column.value(row).widened(&FieldType::String.in_lists(field.ty.lists())))
                }
                _ => as_long(column.value(row)).ok_or(WrongType),
            };
            let done = conformed.extend(column);
            done.or_else(|_| (0..column.len()).try_for_each(|row| conformed.push(&value(row)?))).map_err(|_| {
                Error::new(ErrorKind::Conflict, format!("field {} of {} has changed its type", field.name, def.name))
            })?;
            *column = conformed.finish();
        }
    }
    Ok(batch)
}

/// The long that a double was made from, unless it is so large that it may have been rounded.
fn as_long(value: Value) -> Option<Value> {
    match value {
        Value::Double(number) => {
            (number.fract() == 0.0 && number.abs() < (1u64 << 53) as f64).then_some(Value::Long(number as i64))
        }
        Value::List(items) => items.into_iter().map(as_long).collect::<Option<_>>().map(Value::List),
        other => Some(other),
    }
}
