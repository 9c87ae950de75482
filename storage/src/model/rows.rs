//! From a type's columns to a batch: the times are derived from the time fields, and bad rows are found.

use super::{Batch, Column, ColumnData, EnumDef, Extent, FieldType, Ints, TimeUnit, Timestamp, TypeDef};

/// A row that cannot be stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadRow {
    pub row: usize,
    pub field: usize,
    pub reason: String,
}

impl Batch {
    /// Makes `len` rows of type `def` from its columns, or names the first bad row. A column that is `None` is all null.
    /// Sequence numbers count from 0, and the times are 0 for a type without `@timestamp`.
    pub fn from_columns(def: &TypeDef, len: usize, columns: Vec<Option<Column>>) -> Result<Batch, BadRow> {
        let zeros = Ints::constant(0, len);
        let mut rows = Rows { def, good: len, bad: None };
        for (field, column) in columns.iter().enumerate() {
            let Some(column) = column else { continue };
            match def.fields.get(field) {
                Some(declared) if column.len() == len && column.holds(&declared.ty) => {
                    rows.check_names(field, column, &declared.ty);
                }
                _ => return Err(BadRow { row: 0, field, reason: "the column has the wrong type or length".into() }),
            }
        }
        let column = |field: usize| columns.get(field).and_then(Option::as_ref);
        let start = def.timestamp.map_or(zeros, |field| rows.times(field, column(field)));
        let end = match def.extent {
            Extent::Point => start.clone(),
            Extent::End(field) => rows.times(field, column(field)),
            Extent::Duration(field) => {
                let (mut ends, starts) = (rows.nanos(field, column(field)), start.to_vec());
                ends.iter_mut().zip(starts).for_each(|(end, start)| *end = end.saturating_add(start));
                rows.in_range(field, ends)
            }
        };
        // Under `@end` without `@timestamp`, the start is not known until the rows are stamped.
        match def.extent {
            Extent::Duration(field) => rows.check_intervals(field, &start, &end),
            Extent::End(field) if def.timestamp.is_some() => rows.check_intervals(field, &start, &end),
            _ => {}
        }
        rows.bad.map_or(Ok(Batch { seq: Ints::counting(0, len), start, end, columns, deleted: None }), Err)
    }

    /// Gives rows of a type without `@timestamp` their start.
    pub fn stamp(&mut self, def: &TypeDef, stamp: Timestamp) -> Result<(), BadRow> {
        let mut rows = Rows { def, good: self.len(), bad: None };
        self.start = Ints::constant(stamp.as_nanos(), self.len());
        match def.extent {
            Extent::Point => self.end = self.start.clone(),
            Extent::Duration(field) => {
                let ends = self.end.to_vec().into_iter().map(|length| length.saturating_add(stamp.as_nanos()));
                self.end = rows.in_range(field, ends.collect());
            }
            Extent::End(field) => rows.check_intervals(field, &self.start, &self.end),
        }
        rows.bad.map_or(Ok(()), Err)
    }
}

/// Keeps the earliest bad row of all that the checks find.
struct Rows<'a> {
    def: &'a TypeDef,
    good: usize,
    bad: Option<BadRow>,
}

impl Rows<'_> {
    fn reject(&mut self, row: Option<usize>, field: usize, reason: impl Into<String>) {
        if let Some(row) = row.filter(|&row| row < self.good) {
            self.good = row;
            self.bad = Some(BadRow { row, field, reason: reason.into() });
        }
    }

    fn times(&mut self, field: usize, column: Option<&Column>) -> Ints {
        let nanos = self.nanos(field, column);
        self.in_range(field, nanos)
    }

    /// What overflows saturates, which puts it out of range.
    fn nanos(&mut self, field: usize, column: Option<&Column>) -> Vec<i64> {
        let unit = self.def.fields.get(field).and_then(|field| field.unit).unwrap_or(TimeUnit::Millis);
        let null = column.map_or(Some(0), |column| column.nulls.as_ref()?.as_slice().iter().position(|&n| n != 0));
        self.reject(null, field, "a time cannot be null");
        match column.map(|column| &column.data) {
            Some(ColumnData::Date(values)) => values.to_vec(),
            Some(ColumnData::Long(values)) => {
                values.to_vec().into_iter().map(|count| count.saturating_mul(unit.nanos())).collect()
            }
            Some(ColumnData::Double(values)) => {
                (0..values.len()).map(|row| unit.of_double(values.get(row)).unwrap_or(i64::MAX)).collect()
            }
            _ => {
                self.reject(Some(0), field, "a time must be a date or a number");
                Vec::new()
            }
        }
    }

    fn in_range(&mut self, field: usize, times: Vec<i64>) -> Ints {
        let allowed = Timestamp::MIN.as_nanos()..=Timestamp::MAX.as_nanos();
        let outside = times.iter().position(|time| !allowed.contains(time));
        self.reject(outside, field, "the time is outside the years 1678 to 2261");
        times.into()
    }

    fn check_intervals(&mut self, field: usize, start: &Ints, end: &Ints) {
        let (start, end) = (start.to_vec(), end.to_vec());
        let lengths = || start.iter().zip(&end).map(|(start, end)| end.saturating_sub(*start));
        self.reject(lengths().position(|length| length < 0), field, "the event ends before it starts");
        if let Some(longest) = self.def.longest {
            self.reject(lengths().position(|length| length > longest), field, "the event is longer than its @longest");
        }
    }

    fn check_names(&mut self, field: usize, column: &Column, ty: &FieldType) {
        if let Some((row, reason)) = unknown_name(column, ty) {
            self.reject(Some(row), field, reason);
        }
    }
}

/// The first row with a value that its enum does not have.
fn unknown_name(column: &Column, ty: &FieldType) -> Option<(usize, String)> {
    match (&column.data, ty) {
        (ColumnData::String { codes, dictionary }, FieldType::Enum(EnumDef { name, values })) => {
            let is_value = |entry: &[u8]| values.iter().any(|value| value.as_bytes() == entry);
            let (known, codes) = (dictionary.entries().map(is_value).collect::<Vec<_>>(), codes.to_vec());
            let row = (0..codes.len()).find(|&row| !known[codes[row] as usize] && !column.is_null(row))?;
            Some((row, format!("{:?} is not a value of {name}", dictionary.get(codes[row] as usize))))
        }
        (ColumnData::List { offsets, items }, FieldType::List(item)) => {
            let (&first, ends) = offsets.as_slice().split_first()?;
            let (at, reason) = unknown_name(&items.slice(first as usize..*ends.last()? as usize), item)?;
            Some((ends.partition_point(|&end| (end - first) as usize <= at), reason))
        }
        _ => None,
    }
}
