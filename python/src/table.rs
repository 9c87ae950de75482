//! Matches as an Arrow table.

use std::sync::Arc;

use arrow_array::builder::{
    BooleanBuilder, Float64Builder, Int64Builder, LargeStringBuilder, TimestampNanosecondBuilder,
};
use arrow_array::{ArrayRef, LargeListArray, RecordBatch, StructArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_pyarrow::Table;
use arrow_schema::Field;
use whilst::{BindingType, Match, Value, ValueType};

use crate::failure::Result;
use crate::layout::{Layout, cells, parts};

const BATCH_ROWS: usize = 1 << 16;

pub fn build(layout: &Layout, mut matches: impl Iterator<Item = whilst::Result<Match>>) -> Result<Table> {
    let (mut batches, mut row) = (Vec::new(), vec![Value::Null; layout.columns.len()]);
    loop {
        let mut builders: Vec<Builder> = layout.columns.iter().map(|(_, ty)| Builder::new(ty)).collect();
        for found in matches.by_ref().take(BATCH_ROWS) {
            layout.fill(&found?, &mut row)?;
            builders.iter_mut().zip(&mut row).for_each(|(to, cell)| to.push(std::mem::replace(cell, Value::Null)));
        }
        let named = |((name, _), builder): (&(String, _), Builder)| Ok((name.clone(), builder.finish()?, true));
        let columns = layout.columns.iter().zip(builders).map(named).collect::<Result<Vec<_>>>()?;
        let batch = RecordBatch::try_from_iter_with_nullable(columns)?;
        let (schema, is_last) = (batch.schema(), batch.num_rows() < BATCH_ROWS);
        batches.push(batch);
        if is_last {
            return Ok(Table::try_new(batches, schema)?);
        }
    }
}

enum Builder {
    Boolean(BooleanBuilder),
    Long(Int64Builder),
    Double(Float64Builder),
    Date(TimestampNanosecondBuilder),
    Text(LargeStringBuilder),
    List { lengths: Vec<usize>, nulls: NullBufferBuilder, items: Box<Builder> },
    Record { parts: Vec<(String, Builder)>, nulls: NullBufferBuilder },
}

impl Builder {
    fn new(ty: &BindingType) -> Builder {
        let nulls = NullBufferBuilder::new(0);
        match ty {
            BindingType::Scalar(ValueType::Boolean) => Builder::Boolean(BooleanBuilder::with_capacity(0)),
            BindingType::Scalar(ValueType::Long) => Builder::Long(Int64Builder::with_capacity(0)),
            BindingType::Scalar(ValueType::Double) => Builder::Double(Float64Builder::with_capacity(0)),
            BindingType::Scalar(ValueType::Date) => {
                Builder::Date(TimestampNanosecondBuilder::with_capacity(0).with_timezone("UTC"))
            }
            BindingType::List(item) => {
                Builder::List { lengths: Vec::new(), nulls, items: Box::new(Builder::new(item)) }
            }
            BindingType::Record(info) => {
                let parts = parts(info).map(|(name, ty)| (name.to_owned(), Builder::new(&ty))).collect();
                Builder::Record { parts, nulls }
            }
            _ => Builder::Text(LargeStringBuilder::with_capacity(0, 0)),
        }
    }

    /// The layout has seen to it that the value is null or of the column's type.
    fn push(&mut self, value: Value) {
        match self {
            Builder::Boolean(to) => to.append_option(if let Value::Boolean(yes) = value { Some(yes) } else { None }),
            Builder::Long(to) => to.append_option(value.as_i64()),
            Builder::Double(to) => to.append_option(value.as_f64()),
            Builder::Date(to) => to.append_option(if let Value::Date(at) = value { Some(at.as_nanos()) } else { None }),
            Builder::Text(to) => to.append_option(value.as_str()),
            Builder::List { lengths, nulls, items } => {
                let list = if let Value::List(list) = value { Some(list) } else { None };
                nulls.append(list.is_some());
                lengths.push(list.as_ref().map_or(0, Vec::len));
                list.into_iter().flatten().for_each(|item| items.push(item));
            }
            Builder::Record { parts, nulls } => {
                let record = if let Value::Record(record) = &value { Some(record) } else { None };
                nulls.append(record.is_some());
                let mut cells = record.into_iter().flat_map(cells);
                parts.iter_mut().for_each(|(_, part)| part.push(cells.next().unwrap_or(Value::Null)));
            }
        }
    }

    fn finish(self) -> Result<ArrayRef> {
        Ok(match self {
            Builder::Boolean(mut values) => Arc::new(values.finish()),
            Builder::Long(mut values) => Arc::new(values.finish()),
            Builder::Double(mut values) => Arc::new(values.finish()),
            Builder::Date(mut values) => Arc::new(values.finish()),
            Builder::Text(mut values) => Arc::new(values.finish()),
            Builder::List { lengths, mut nulls, items } => {
                let items = items.finish()?;
                let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
                Arc::new(LargeListArray::try_new(item, OffsetBuffer::from_lengths(lengths), items, nulls.finish())?)
            }
            Builder::Record { parts, mut nulls } => {
                let (mut fields, mut arrays) = (Vec::new(), Vec::new());
                for (name, part) in parts {
                    let array = part.finish()?;
                    fields.push(Field::new(name, array.data_type().clone(), true));
                    arrays.push(array);
                }
                Arc::new(StructArray::try_new(fields.into(), arrays, nulls.finish())?)
            }
        })
    }
}
