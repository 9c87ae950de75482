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
        let zeros = Times::constant(0, len);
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
            Extent::End(field) => {
                let end = rows.times(field, column(field));
                // Without `@timestamp`, the start is not known until the rows are stamped.
                if def.timestamp.is_some() {
                    rows.check_intervals(field, &start.nanos, &end.nanos);
                }
                end
            }
            Extent::Duration(field) => {
                let lengths = rows.nanos(field, column(field));
                let end = start.plus(&lengths);
                rows.check_range(field, &end);
                if lengths.least < 0 || def.longest.is_some_and(|longest| lengths.greatest > longest) {
                    rows.check_intervals(field, &start.nanos, &end.nanos);
                }
                end
            }
        };
        let (start, end) = (start.nanos, end.nanos);
        rows.bad.map_or(Ok(Batch { seq: Ints::counting(0, len), start, end, columns, deleted: None }), Err)
    }

    /// Gives rows of a type without `@timestamp` their start.
    pub fn stamp(&mut self, def: &TypeDef, stamp: Timestamp) -> Result<(), BadRow> {
        let mut rows = Rows { def, good: self.len(), bad: None };
        self.start = Ints::constant(stamp.as_nanos(), self.len());
        match def.extent {
            Extent::Point => self.end = self.start.clone(),
            Extent::Duration(field) => {
                let end = Times::of(self.end.clone()).plus(&Times::constant(stamp.as_nanos(), self.len()));
                rows.check_range(field, &end);
                self.end = end.nanos;
            }
            Extent::End(field) => rows.check_intervals(field, &self.start, &self.end),
        }
        rows.bad.map_or(Ok(()), Err)
    }
}

/// Times or durations, and bounds that none is outside. What overflows saturates, which puts it out of range.
#[derive(Clone)]
struct Times {
    nanos: Ints,
    least: i64,
    greatest: i64,
}

impl Times {
    fn of(nanos: Ints) -> Times {
        let (least, greatest) = nanos.wide().extremes();
        Times { nanos, least, greatest }
    }

    fn constant(nanos: i64, len: usize) -> Times {
        Times { nanos: Ints::constant(nanos, len), least: nanos, greatest: nanos }
    }

    /// Unless one overflows, they are a view of the counts.
    fn of_counts(counts: &Ints, unit: i64) -> Times {
        let (least, greatest) = counts.wide().extremes();
        match least.checked_mul(unit).zip(greatest.checked_mul(unit)) {
            Some((least, greatest)) => Times { nanos: counts.affine(unit, 0), least, greatest },
            None => Times::of(Vec::from_iter(counts.wide().iter().map(|count| count.saturating_mul(unit))).into()),
        }
    }

    fn plus(&self, other: &Times) -> Times {
        let (own, theirs) = (self.nanos.wide(), other.nanos.wide());
        match self.least.checked_add(other.least).zip(self.greatest.checked_add(other.greatest)) {
            Some((least, greatest)) if own.scale == theirs.scale => {
                let sums = own.packed.iter().zip(&*theirs.packed).map(|(own, theirs)| own.wrapping_add(*theirs));
                let nanos = Ints::from(Vec::from_iter(sums)).affine(own.scale, own.base.wrapping_add(theirs.base));
                Times { nanos, least, greatest }
            }
            _ => Times::of(Vec::from_iter(own.iter().zip(theirs.iter()).map(|(a, b)| a.saturating_add(b))).into()),
        }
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

    fn times(&mut self, field: usize, column: Option<&Column>) -> Times {
        let times = self.nanos(field, column);
        self.check_range(field, &times);
        times
    }

    fn nanos(&mut self, field: usize, column: Option<&Column>) -> Times {
        let unit = self.def.fields.get(field).and_then(|field| field.unit).unwrap_or(TimeUnit::Millis);
        let null = column.map_or(Some(0), |column| column.nulls.as_ref()?.as_slice().iter().position(|&n| n != 0));
        self.reject(null, field, "a time cannot be null");
        match column.map(|column| &column.data) {
            Some(ColumnData::Date(values)) => Times::of(values.clone()),
            Some(ColumnData::Long(counts)) => Times::of_counts(counts, unit.nanos()),
            Some(ColumnData::Double(values)) => {
                let nanos = (0..values.len()).map(|row| unit.of_double(values.get(row)).unwrap_or(i64::MAX));
                Times::of(Vec::from_iter(nanos).into())
            }
            _ => {
                self.reject(Some(0), field, "a time must be a date or a number");
                Times::constant(0, 0)
            }
        }
    }

    fn check_range(&mut self, field: usize, times: &Times) {
        let allowed = Timestamp::MIN.as_nanos()..=Timestamp::MAX.as_nanos();
        if !(allowed.contains(&times.least) && allowed.contains(&times.greatest)) {
            let outside = times.nanos.wide().iter().position(|time| !allowed.contains(&time));
            self.reject(outside, field, "the time is outside the years 1678 to 2261");
        }
    }

    fn check_intervals(&mut self, field: usize, start: &Ints, end: &Ints) {
        let (start, end) = (start.wide(), end.wide());
        let lengths = || start.iter().zip(end.iter()).map(|(start, end)| end.saturating_sub(start));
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
