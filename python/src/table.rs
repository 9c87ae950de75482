//! Arrow tables, out of matches and into columns.

use arrow_array::ArrayRef;
use arrow_pyarrow::{PyArrowType, Table};
use arrow_schema::DataType;
use pyo3::prelude::*;
use whilst::{Columns, Match, TypeInfo};
use whilst_io::Layout;
use whilst_io::arrow::{self, Batches};

use crate::failure::{Failure, Result};

pub fn of_matches(layout: &Layout, matches: impl Iterator<Item = whilst::Result<Match>>) -> Result<Table> {
    let (mut rows, mut batches) = (Batches::new(layout.clone()), Vec::new());
    for found in matches {
        rows.add_match(&found?)?;
        if rows.is_full() {
            batches.push(rows.take()?);
        }
    }
    let last = rows.take()?;
    let schema = last.schema();
    batches.push(last);
    Ok(Table::try_new(batches, schema)?)
}

pub fn add_to(mut columns: Columns, info: &TypeInfo, table: &Table) -> Result<Columns> {
    for (index, given) in table.schema().fields().iter().enumerate() {
        let bad = |reason, row| Failure::Column(given.name().clone(), reason, row);
        let field = info.field(given.name()).ok_or_else(|| bad(format!("{} has no such field", info.name()), None))?;
        let chunks: Vec<&ArrayRef> = table.record_batches().iter().map(|batch| batch.column(index)).collect();
        columns = arrow::add_column(columns, info, field, &chunks).map_err(|it| bad(it.reason, it.row))?;
    }
    Ok(columns)
}

#[pyfunction]
pub fn field_type(given: PyArrowType<DataType>) -> Option<&'static str> {
    arrow::field_type(&given.0)
}
