//! From Arrow arrays to the library's columns.
//!
//! `whilst._arrow` has already cast each column to one of the few types that are read here.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampNanosecondType};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_schema::{ArrowError, DataType, Schema, TimeUnit};
use whilst::{Columns, Timestamp, Value};

use crate::failure::{Failure, Result};

pub fn add_table(mut columns: Columns, schema: &Schema, batches: &[RecordBatch]) -> Result<Columns> {
    for (index, field) in schema.fields().iter().enumerate() {
        let chunks: Vec<&ArrayRef> = batches.iter().map(|batch| batch.column(index)).collect();
        // Nothing that crosses the C interface has been checked, not even that text is UTF-8.
        let broken = |why: ArrowError| Failure::Column(field.name().clone(), why.to_string());
        chunks.iter().try_for_each(|chunk| chunk.to_data().validate_full()).map_err(broken)?;
        columns = add(columns, field.name(), field.data_type(), &chunks)?;
        if chunks.iter().any(|chunk| chunk.null_count() > 0) {
            let nulls = chunks.iter().flat_map(|chunk| (0..chunk.len()).map(|row| chunk.is_null(row)));
            columns = columns.nulls(&Vec::from_iter(nulls));
        }
    }
    Ok(columns)
}

fn add(columns: Columns, name: &str, ty: &DataType, chunks: &[&ArrayRef]) -> Result<Columns> {
    let each = chunks.iter();
    Ok(match ty {
        DataType::Int64 => columns.i64(name, joined::<Int64Type>(chunks)),
        DataType::Float64 => columns.f64(name, joined::<Float64Type>(chunks)),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            columns.timestamps(name, joined::<TimestampNanosecondType>(chunks).into_iter().map(Timestamp::from_nanos))
        }
        DataType::Boolean => columns.bool(name, &Vec::from_iter(each.flat_map(|chunk| chunk.as_boolean().values()))),
        DataType::Utf8 => columns.strings(name, each.flat_map(|chunk| chunk.as_string::<i32>()).map(or_empty)),
        DataType::LargeUtf8 => columns.strings(name, each.flat_map(|chunk| chunk.as_string::<i64>()).map(or_empty)),
        DataType::Utf8View => columns.strings(name, each.flat_map(|chunk| chunk.as_string_view()).map(or_empty)),
        _ => {
            let values = each.flat_map(|chunk| (0..chunk.len()).map(|row| value(chunk, row)));
            columns.values(name, values.collect::<Result<Vec<_>>>()?)
        }
    })
}

fn or_empty(text: Option<&str>) -> &str {
    text.unwrap_or_default()
}

fn joined<T: ArrowPrimitiveType>(chunks: &[&ArrayRef]) -> Vec<T::Native> {
    chunks.iter().map(|chunk| &chunk.as_primitive::<T>().values()[..]).collect::<Vec<_>>().concat()
}

fn value(array: &ArrayRef, row: usize) -> Result<Value> {
    Ok(match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into(),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            Timestamp::from_nanos(array.as_primitive::<TimestampNanosecondType>().value(row)).into()
        }
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).into(),
        DataType::Utf8View => array.as_string_view().value(row).into(),
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            let items = list.value_offsets()[row]..list.value_offsets()[row + 1];
            Value::List(items.map(|item| value(list.values(), item as usize)).collect::<Result<_>>()?)
        }
        other => return Err(Failure::argument(format!("no field holds an Arrow {other}"))),
    })
}
