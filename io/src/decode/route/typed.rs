//! Filling a route's columns from those of a table.
//!
//! Values that a field takes as they are, are cast ahead, a column at a time. Any other value waits for the turn of its
//! row and is then parsed as its text would be, so that a parser sees each row once, and in order.

use std::ops::Range;

use whilst::{Value, ValueType};

use super::Route;
use crate::datum::Datum;
use crate::decode::cells::{Cast, Miscast, Reason, exact};
use crate::decode::fault::Fault;
use crate::decode::field::FieldReader;
use crate::decode::nested::has_members;
use crate::frame::{Cells, Row, Table, are_alike};

/// What is looked at beyond the end of a load is looked at again.
const LOOK_AHEAD: usize = 1024;

/// Why a row was not taken. It becomes a [`Fault`] once the row has been spelled.
pub enum Refusal {
    /// It has a value that an inferred type has no field for.
    Unread,
    Field(usize, Reason),
}

/// How the fields of one route take the columns of one table.
#[derive(Default)]
pub struct Casts {
    fields: Vec<FieldCast>,
    /// For how many rows every field has been cast ahead.
    ahead: usize,
}

struct FieldCast {
    cast: Cast,
    /// False if the value is cut out of its column's text, or joined from several.
    is_whole: bool,
    nulls: Vec<String>,
    /// Whether it is a map, or a list of objects.
    is_collection: bool,
    /// Whether its times can depend on the rows before.
    has_memory: bool,
}

impl Casts {
    /// The fields that took a decimal with more digits than they hold.
    pub fn rounded(&self) -> impl Iterator<Item = usize> {
        self.fields.iter().enumerate().filter(|(_, field)| field.cast.has_rounded).map(|(index, _)| index)
    }

    pub fn has_memory(&self) -> bool {
        self.fields.iter().any(|field| field.has_memory)
    }
}

impl Route {
    /// Brings the casts up to date with its fields, which an inferred type can gain.
    pub fn prepare(&self, casts: &mut Casts) {
        let as_declared = !self.dialect.exported;
        let new = self.info.fields().zip(&self.fields).skip(casts.fields.len());
        casts.fields.extend(new.map(|(field, reader)| FieldCast {
            cast: Cast::of_file(&self.info, field),
            is_whole: reader.sources.len() == 1 && !(as_declared && field.extract().is_some()),
            nulls: if as_declared { field.nulls().to_vec() } else { Vec::new() },
            is_collection: has_members(&field.value_type()) && field.value_type() != ValueType::Object,
            has_memory: field.value_type() == ValueType::Date
                && (field.zone().is_some() || reader.parser.dates.leans_on_order()),
        }));
    }

    /// As [`read`](Route::read), for the first of some rows of a table that are all this route's.
    #[inline]
    pub fn read_typed(
        &mut self,
        casts: &mut Casts,
        table: &Table,
        rows: Range<u64>,
        cells: &mut Cells,
    ) -> Result<i64, Refusal> {
        let row = rows.start;
        if casts.ahead == 0 {
            self.fill(casts, table, rows, cells)?;
        }
        let entry = self.complete().map_err(|(at, why)| Refusal::Field(at, why))?;
        if let Some((column, marks)) = &mut self.deleted {
            marks.push(&Value::Boolean(table.at(*column, row).text().eq_ignore_ascii_case("true")));
        }
        (self.read, casts.ahead) = (self.read + 1, casts.ahead - 1);
        Ok(entry)
    }

    #[inline(never)]
    fn fill(&mut self, casts: &mut Casts, table: &Table, rows: Range<u64>, cells: &mut Cells) -> Result<(), Refusal> {
        self.prepare(casts);
        let is_unread = |row| {
            self.spare.iter().any(|spare| match table.at(spare.column, row) {
                _ if spare.list.is_some_and(|list| matches!(table.at(list, row), Datum::Struct(..))) => false,
                Datum::Struct(..) => !spare.is_spread,
                own if spare.is_type && are_alike(&own.text(), self.info.name()) => false,
                other => !matches!(other, Datum::Null),
            })
        };
        // A struct's members are columns. Lists and maps are taken apart as JSON, a row at a time.
        let sources = self.nests.fields().into_iter().flat_map(|field| &self.fields[field].sources);
        let columns = Vec::from_iter(sources.flat_map(|source| &source.columns).copied());
        let is_opened = casts.fields.iter().any(|field| field.is_collection)
            || columns.iter().any(|&column| !table.is_struct(column));
        let rows = if is_opened { rows.start..rows.start + 1 } else { rows };
        let rows = rows.start..rows.clone().find(|&row| is_unread(row)).unwrap_or(rows.end);
        if rows.is_empty() {
            return Err(Refusal::Unread);
        }
        if is_opened {
            self.fill_nested(casts, table, rows.start, cells)?;
        }
        let mut ahead = (rows.end - rows.start) as usize;
        let sourced = self.fields.iter_mut().zip(&mut casts.fields).enumerate();
        for (index, (reader, field)) in sourced.filter(|(_, (reader, _))| !reader.sources.is_empty()) {
            if reader.column.len() == self.read {
                field.cast_ahead(reader, table, rows.clone());
            }
            if reader.column.len() == self.read {
                field.read_one(reader, table, rows.start, cells).map_err(|reason| Refusal::Field(index, reason))?;
            }
            ahead = ahead.min(reader.column.len() - self.read);
        }
        casts.ahead = ahead;
        Ok(())
    }

    fn fill_nested(&mut self, casts: &Casts, table: &Table, row: u64, cells: &mut Cells) -> Result<(), Refusal> {
        let mut columns = Vec::new();
        for field in self.nests.fields() {
            let own = self.fields[field].sources.iter().flat_map(|source| &source.columns);
            columns.extend(own.filter(|&&column| casts.fields[field].is_collection || !table.is_struct(column)));
        }
        cells.clear();
        table.spell(row, columns.into_iter(), cells);
        self.nests.open(Row { bytes: b"", cells }, &self.fields).map_err(|(at, why)| Refusal::Field(at, why))?;
        if !self.nests.outgrown().is_empty() {
            return Err(Refusal::Unread);
        }
        self.fields.iter_mut().enumerate().try_for_each(|(at, field)| {
            self.nests.give(at, field).unwrap_or(Ok(())).map_err(|why| Refusal::Field(at, why))
        })
    }

    /// Adds the entry times of the next rows, as far as they are cast and need nothing more.
    pub fn look_ahead(&self, casts: &Casts, entries: &mut Vec<i64>) {
        if self.formulas.is_empty() && self.deleted.is_none() {
            let rows = self.read..self.read + casts.ahead.min(LOOK_AHEAD);
            match (self.start, self.end.or(self.duration)) {
                (Some(time), None) => self.fields[time.index].column.add_times(rows, time.unit, entries),
                (Some(time), Some(last)) if self.has_plain_intervals => {
                    let (before, mut ends) = (entries.len(), Vec::new());
                    self.fields[time.index].column.add_times(rows.clone(), time.unit, entries);
                    self.fields[last.index].column.add_times(rows, last.unit, &mut ends);
                    let is_sound = |&(&start, &last): &(&i64, &i64)| self.is_interval(start, last);
                    let sound = entries[before..].iter().zip(&ends).take_while(is_sound).count();
                    entries.truncate(before + sound);
                }
                _ => entries.extend(rows.map_while(|row| self.entry_time(row).ok())),
            }
        }
    }

    /// Takes the row that waits and those after it, which have these entry times. The next that was looked at then waits.
    pub fn take_ahead(&mut self, casts: &mut Casts, entries: &[i64]) {
        self.read += entries.len() - 1;
        entries.iter().for_each(|&entry| self.take(entry));
        (self.read, casts.ahead) = (self.read + 1, casts.ahead - entries.len());
    }

    /// Gives up the refused row, and all that was cast ahead.
    #[cold]
    pub fn refuse_typed(&mut self, casts: &mut Casts, refusal: Refusal, row: Row<'_>) -> Box<Fault> {
        casts.ahead = 0;
        match refusal {
            Refusal::Field(index, reason) => self.refuse(row, index, &reason),
            Refusal::Unread => {
                self.truncate();
                self.refuse_unread()
            }
        }
    }

    /// Shows a row that is stored already to the fields whose times depend on it.
    pub fn recall_typed(&mut self, casts: &mut Casts, table: &Table, row: u64, cells: &mut Cells) {
        for (reader, field) in self.fields.iter_mut().zip(&mut casts.fields).filter(|(_, field)| field.has_memory) {
            field.read_one(reader, table, row, cells).ok();
            reader.column.truncate(self.read);
        }
    }
}

impl FieldCast {
    /// Stops before the first value that needs more than a cast.
    fn cast_ahead(&mut self, reader: &mut FieldReader, table: &Table, rows: Range<u64>) {
        let (FieldReader { sources, column, parser, .. }, cast) = (reader, &mut self.cast);
        let may_widen = parser.is_exact && !parser.stays_long;
        match sources[0].columns[..] {
            [] => rows.for_each(|_| column.push_null()),
            [at] if self.is_whole && self.nulls.is_empty() => {
                let takes = |number| !(may_widen && exact::is_large(number));
                if table.array(at, rows.clone()).is_some_and(|array| cast.copy(&array, column, takes)) {
                    return;
                }
                _ = table.each(
                    at,
                    rows,
                    #[inline(always)]
                    |datum| match datum {
                        Datum::Whole(number) if !takes(number) => Err(()),
                        Datum::Decimal(..) if parser.is_exact && !crate::datum::is_held(datum) => Err(()),
                        datum => cast.push(datum, column).map_err(drop),
                    },
                );
            }
            _ => {}
        }
    }

    fn read_one(&mut self, reader: &mut FieldReader, table: &Table, row: u64, cells: &mut Cells) -> Result<(), Reason> {
        let columns = || reader.sources.iter().flat_map(|source| &source.columns).copied();
        // An inferred field has its own rules for what it cannot hold, which may make its type grow.
        if self.is_whole && !reader.parser.is_exact {
            let datum = columns().map(|at| table.at(at, row)).find(|datum| !matches!(datum, Datum::Null));
            let is_null = |datum: &Datum<'_>| self.nulls.iter().any(|null| *null == datum.text());
            let datum = datum.filter(|datum| !is_null(datum)).unwrap_or(Datum::Null);
            match (self.cast.push(datum, &mut reader.column), datum) {
                (Ok(()), _) => return Ok(()),
                (Err(Miscast::Value(reason)), _) => return Err(reason),
                (Err(Miscast::Local), Datum::Time(nanos, _)) if reader.column.holds_dates() => {
                    let nanos = reader.parser.dates.local(nanos)?;
                    reader.column.push(&whilst::Timestamp::from_nanos(nanos).into());
                    return Ok(());
                }
                (Err(Miscast::Local | Miscast::Kind), _) => {}
            }
        }
        table.spell(row, reader.sources.iter().flat_map(|source| &source.columns).copied(), cells);
        reader.read(Row { bytes: b"", cells })
    }
}
