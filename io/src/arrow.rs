//! Arrow tables in memory, for the Python package. This is not public API: it changes with the `arrow` crates.

use arrow_array::{Array, ArrayRef};
use whilst::{Columns, FieldInfo, TypeInfo};

use crate::datum::Datum;
pub use crate::datum::field_type;
use crate::decode::cells::{Cast, Column, Miscast};
pub use crate::export::Batches;

/// Why a column cannot be stored.
#[derive(Debug)]
pub struct BadColumn {
    /// None if the column's type is wrong, whatever its values are.
    pub row: Option<usize>,
    /// What is wrong.
    pub reason: String,
}

/// Adds the column of one field, given in chunks. It fails if that would change a value.
pub fn add_column(
    columns: Columns,
    info: &TypeInfo,
    field: FieldInfo<'_>,
    chunks: &[&ArrayRef],
) -> Result<Columns, BadColumn> {
    let (mut cast, mut column) = (Cast::of_table(info, field), Column::new(&field.value_type()));
    for chunk in chunks {
        // Nothing that crosses the C interface has been checked, not even that text is UTF-8.
        chunk.to_data().validate_full().map_err(|why| BadColumn { row: None, reason: why.to_string() })?;
        Datum::each(chunk, 0..chunk.len(), |_, datum| cast.push(datum, &mut column)).map_err(|miscast| {
            let row = Some(column.len()).filter(|_| !matches!(miscast, Miscast::Kind));
            let reason = match miscast {
                Miscast::Kind => {
                    format!("a column of {} cannot be stored as {}", chunk.data_type(), field.value_type())
                }
                Miscast::Local => {
                    format!("it has @zone({:?}), so its times must come with a zone", field.zone().unwrap_or_default())
                }
                Miscast::Value(reason) => reason.to_string(),
            };
            BadColumn { row, reason }
        })?;
    }
    Ok(column.add_to(columns, field.name()))
}
