//! The rows that one input gives to one type on one stream.

mod binding;
#[cfg(feature = "arrow")]
mod typed;

#[cfg(feature = "arrow")]
pub use typed::Casts;
use whilst::{FieldInfo, Timestamp, TypeInfo, Value, ValueType};

use super::catalogue::{DELETED_KEY, Sources};
use super::cells::{Column, Dates, Numbers, Outgrown, Reason, in_range};
use super::compute::{Computed, unit_of};
use super::fault::Fault;
use super::field::{Dialect, FieldReader};
use super::nested::{Nests, listed_fields, outer_paths};
use crate::error::{Error, Result};
use crate::frame::Row;
use crate::options::{DecimalMark, InputFormat, Options, SettingNames};

/// When a row without a time is merged with other inputs. An undated fact holds from the beginning, and an event that
/// the machine stamps is newer than any that is dated.
const UNDATED: i64 = i64::MIN;
const STAMPED: i64 = i64::MAX;

/// How many rows at the start of a file show its date order, decimal mark and epoch unit before any is stored. They
/// are looked at even when reading resumes further on, so that a file is always read the same way.
pub const SURVEYED_ROWS: usize = 1000;

/// What a type that was inferred lacks to take a row.
#[derive(Debug, Clone, Copy)]
pub enum Need {
    /// Fields for columns that none reads.
    Columns,
    Field(usize, Outgrown),
}

/// Rows for a commit.
#[derive(Debug)]
pub struct Part {
    pub type_name: String,
    pub stream: String,
    pub rows: usize,
    pub columns: Vec<(String, Column)>,
    /// The first and the last entry time, if the type has them.
    pub times: Option<(Timestamp, Timestamp)>,
}

/// A column that no field reads.
#[derive(Debug, Clone, Copy)]
struct Spare {
    column: usize,
    /// Whether an object in it is read by its members alone, which are then fields of the type around it.
    is_spread: bool,
    /// The column of a list around it, which reads it where that holds a single object.
    list: Option<usize>,
    /// Whether it is `@type`, which says nothing new where it names this type.
    is_type: bool,
}

/// A field that holds a time or a duration, with its unit in nanoseconds.
#[derive(Debug, Clone, Copy)]
struct TimeField {
    index: usize,
    unit: i64,
}

#[derive(Debug)]
pub struct Route {
    pub info: TypeInfo,
    pub stream: String,
    pub fields: Vec<FieldReader>,
    pub nests: Nests,
    formulas: Vec<Computed>,
    /// Its number among the parts of the load that is being filled.
    pub part: Option<u32>,
    pub ever_took: bool,
    /// Whether its type was inferred, and so must keep every value of a row.
    pub is_inferred: bool,
    /// Why such a type refused the last row, if it can grow to take it.
    pub need: Option<Need>,
    /// What the first row of an export says of the keys of such a type.
    pub sources: Sources,
    /// The columns that no field of such a type reads.
    spare: Vec<Spare>,
    /// Its fields that have several columns of one name, as a key with dots has beside a nested one.
    twins: Vec<usize>,
    /// For a fact with a key, the column that marks deletions, and the mark of each row.
    pub deleted: Option<(usize, Column)>,
    /// How many of the fields have had their survey.
    surveyed: usize,
    dialect: Dialect,
    type_field: String,
    /// How many rows in the columns are whole. The last may be waiting for its turn, and not taken yet.
    read: usize,
    taken: usize,
    earliest: i64,
    latest: i64,
    start: Option<TimeField>,
    end: Option<TimeField>,
    duration: Option<TimeField>,
    /// Whether they enter at their start, and may be of any length.
    has_plain_intervals: bool,
    names: SettingNames,
}

/// Refuses a type whose annotations no input could follow.
///
/// # Errors
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), which names the field.
pub fn check_annotations(info: TypeInfo) -> Result<()> {
    let numbers = Numbers::default();
    let dialect =
        Dialect { format: InputFormat::Csv, numbers, has_commas: true, dates: None, exported: false, is_typed: false };
    Route::new(info, "", dialect, false, &Options::new()).map(drop)
}

impl Route {
    pub fn new(info: TypeInfo, stream: &str, dialect: Dialect, is_inferred: bool, options: &Options) -> Result<Self> {
        let refuse = |field: FieldInfo<'_>, reason| {
            Error::argument(format!("field `{}` of `{}`: {reason}", field.name(), info.name()))
        };
        // A row has no place without its times, so a bad one is never null.
        let is_exact = |field| is_inferred && ![info.timestamp(), info.end(), info.duration()].contains(&Some(field));
        let reader = |(field, is_listed)| {
            FieldReader::new(field, dialect, is_exact(field), is_listed).map_err(|reason| refuse(field, reason))
        };
        let formulas = info.fields().enumerate().filter_map(|(index, field)| {
            field.compute().filter(|_| !dialect.exported)?;
            Some(Computed::new(&info, index, field).map_err(|reason| refuse(field, reason)))
        });
        let time_field = |field: Option<FieldInfo<'_>>| {
            let index = info.fields().position(|other| Some(other) == field)?;
            Some(TimeField { index, unit: unit_of(field?) })
        };
        let mut route = Route {
            stream: stream.to_owned(),
            fields: info.fields().zip(listed_fields(&info)).map(reader).collect::<Result<_>>()?,
            nests: Nests::new(&info, dialect.exported, is_inferred),
            formulas: formulas.collect::<Result<_>>()?,
            part: None,
            ever_took: false,
            is_inferred,
            need: None,
            sources: Sources::new(),
            spare: Vec::new(),
            twins: Vec::new(),
            deleted: None,
            surveyed: 0,
            dialect,
            type_field: options.type_field.clone(),
            read: 0,
            taken: 0,
            earliest: i64::MAX,
            latest: i64::MIN,
            start: time_field(info.timestamp()),
            end: time_field(info.end()),
            duration: time_field(info.duration()),
            has_plain_intervals: info.longest().is_none() && !info.arrives_at_end(),
            names: options.names,
            info,
        };
        route.share_keys(0);
        Ok(route)
    }

    /// A name that a field reads, and that no column has. An object around the field may be one cell, though.
    pub fn missing_source<'f>(&self, field: &'f FieldReader) -> Option<&'f str> {
        let is_cell = |path| self.fields.iter().any(|outer| outer.name == path && outer.missing_source().is_none());
        field.missing_source().filter(|_| !outer_paths(&field.name).any(is_cell))
    }

    /// The fields without which no row can be stored.
    pub fn time_fields(&self) -> impl Iterator<Item = &FieldReader> {
        [self.start, self.end, self.duration].into_iter().flatten().map(|time| &self.fields[time.index])
    }

    /// Adds a row to the columns, and gives the time by which it is merged. A bad row adds nothing.
    #[inline]
    pub fn read(&mut self, row: Row<'_>) -> Result<i64, Box<Fault>> {
        if self.has_unread(row) {
            return Err(self.refuse_unread());
        }
        if let Some(&field) = self.twins.iter().find(|&&field| self.fields[field].has_two_values(row)) {
            let reason =
                "the row has it twice, under a key with dots and inside an object; remove one, or declare the type";
            return Err(self.refuse(row, field, &reason.into()));
        }
        if self.nests.is_empty() {
            for (index, field) in self.fields.iter_mut().enumerate() {
                if let Err(reason) = field.read(row) {
                    return Err(self.refuse(row, index, &reason));
                }
            }
        } else {
            self.read_nested(row)?;
        }
        match self.complete() {
            Ok(entry) => {
                self.read += 1;
                if let Some((column, marks)) = &mut self.deleted {
                    marks.push(&Value::Boolean(row.cell(*column).bytes.eq_ignore_ascii_case(b"true")));
                }
                Ok(entry)
            }
            Err((index, reason)) => Err(self.refuse(row, index, &reason)),
        }
    }

    #[inline(never)]
    fn read_nested(&mut self, row: Row<'_>) -> Result<(), Box<Fault>> {
        let mut read = self.nests.open(row, &self.fields);
        if read.is_ok() && !self.nests.outgrown().is_empty() {
            return Err(self.refuse_unread());
        }
        read = read.and_then(|()| {
            self.fields.iter_mut().enumerate().try_for_each(|(index, field)| {
                self.nests.give(index, field).unwrap_or_else(|| field.read(row)).map_err(|reason| (index, reason))
            })
        });
        read.map_err(|(index, reason)| self.refuse(row, index, &reason))
    }

    /// How many rows it has read that are not in a load yet.
    pub fn rows_read(&self) -> usize {
        self.read
    }

    /// The time by which a row would be merged, unless it is bad. The row is not kept.
    pub fn time_of(&mut self, row: Row<'_>) -> Option<i64> {
        let entry = self.read(row).ok()?;
        self.read -= 1;
        self.truncate();
        self.deleted.iter_mut().for_each(|(_, marks)| marks.truncate(self.read));
        Some(entry)
    }

    /// Learns from a row how its cells are written, without keeping it.
    pub fn survey(&mut self, row: Row<'_>) {
        self.nests.open(row, &self.fields).ok();
        for (index, field) in self.fields.iter_mut().enumerate().skip(self.surveyed) {
            field.parser.dates.is_surveying = true;
            // A point is only assumed for rows that are stored.
            self.nests.give(index, field).unwrap_or_else(|| field.read(row)).ok();
            field.parser.numbers.assumed_point = false;
            field.column.truncate(self.read);
        }
    }

    /// Settles what the survey has shown. Columns that have not shown their decimal mark learn what the others use.
    pub fn end_survey(&mut self) {
        let marks: Vec<DecimalMark> = self.fields.iter().filter_map(|field| field.parser.numbers.mark).collect();
        let hint = marks.iter().find(|&&mark| mark == DecimalMark::Comma).or(marks.first()).copied();
        let is_dotted = !self.dialect.has_commas && self.fields.iter().any(|it| it.parser.dates.calendar.is_dotted);
        let first = std::mem::replace(&mut self.surveyed, self.fields.len());
        for FieldReader { parser, .. } in &mut self.fields[first..] {
            parser.numbers.hint = hint;
            parser.numbers.doubts_point |= is_dotted;
            parser.dates.end_survey();
        }
    }

    /// Counts the row that was read last into the next commit.
    #[inline]
    pub fn take(&mut self, entry: i64) {
        self.taken = self.read;
        self.earliest = self.earliest.min(entry);
        self.latest = self.latest.max(entry);
    }

    /// Hands over the rows that were taken.
    pub fn cut(&mut self) -> Part {
        let rows = std::mem::take(&mut self.taken);
        let columns = self.fields.iter_mut().filter_map(|field| {
            let rest = field.column.split_off(rows, rows + rows / 8);
            let column = std::mem::replace(&mut field.column, rest);
            field.filled |= !if field.sources.is_empty() { column.is_blank() } else { column.is_all_null() };
            (!column.is_all_null()).then(|| (field.name.clone(), column))
        });
        let marks = self.deleted.as_mut().map(|(_, marks)| {
            let rest = marks.split_off(rows, 0);
            (DELETED_KEY.to_owned(), std::mem::replace(marks, rest))
        });
        let columns = columns.chain(marks).collect();
        let times = self.start.map(|_| (Timestamp::from_nanos(self.earliest), Timestamp::from_nanos(self.latest)));
        (self.read, self.earliest, self.latest, self.ever_took) = (self.read - rows, i64::MAX, i64::MIN, true);
        Part { type_name: self.info.name().to_owned(), stream: self.stream.clone(), rows, columns, times }
    }

    /// Adds the computed fields to the row that is being read, and gives its entry time.
    #[inline(always)]
    fn complete(&mut self) -> Result<i64, (usize, Reason)> {
        if !self.formulas.is_empty() {
            self.compute()?;
        }
        self.entry_time(self.read)
    }

    #[inline(never)]
    fn compute(&mut self) -> Result<(), (usize, Reason)> {
        for formula in &mut self.formulas {
            let value = formula.value(|field| self.fields[field].column.value(self.read));
            self.fields[formula.field].column.push(&value.map_err(|reason| (formula.field, reason))?);
        }
        Ok(())
    }

    #[inline(always)]
    fn entry_time(&self, row: usize) -> Result<i64, (usize, Reason)> {
        if let Some(time) = self.start
            && let Ok(start) = in_range(self.fields[time.index].column.nanos(row, time.unit))
        {
            let Some(last) = self.end.or(self.duration) else { return Ok(start) };
            if self.has_plain_intervals
                && let Some(end) = self.fields[last.index].column.nanos(row, last.unit)
                && self.is_interval(start, end)
            {
                return Ok(start);
            }
        }
        self.check_interval(row)
    }

    /// `last` is the end or the duration, whichever the type has.
    #[inline(always)]
    fn end_of(&self, start: i64, last: i64) -> i64 {
        if self.end.is_some() { last } else { start.saturating_add(last) }
    }

    #[inline(always)]
    fn is_interval(&self, start: i64, last: i64) -> bool {
        (start..=Timestamp::MAX.as_nanos()).contains(&self.end_of(start, last))
    }

    /// The store would refuse a whole commit for one bad interval, so each is checked here, where its line is known.
    #[inline(never)]
    fn check_interval(&self, row: usize) -> Result<i64, (usize, Reason)> {
        let nanos = |time: TimeField, what: &str| {
            let nanos = self.fields[time.index].column.nanos(row, time.unit);
            nanos.ok_or_else(|| (time.index, Reason::from(format!("every {} needs {what}", self.info.name()))))
        };
        let checked = |time: TimeField, nanos| in_range(Some(nanos)).map_err(|reason| (time.index, reason));
        let start = self.start.map(|time| checked(time, nanos(time, "a time")?)).transpose()?;
        let untimed = || if self.info.is_event() { STAMPED } else { UNDATED };
        let Some(last) = self.end.or(self.duration) else { return Ok(start.unwrap_or_else(untimed)) };
        let from = start.unwrap_or_else(|| Timestamp::now().as_nanos());
        let value = nanos(last, if self.end.is_some() { "an end" } else { "a duration" })?;
        let end = checked(last, self.end_of(from, value))?;
        if !self.is_interval(from, value) {
            return Err((last.index, format!("it ends before it starts, at {}", Timestamp::from_nanos(from)).into()));
        }
        if let Some(longest) = self.info.longest().filter(|longest| u128::from(end.abs_diff(from)) > longest.as_nanos())
        {
            return Err((last.index, format!("it lasts longer than the {longest:?} of @longest").into()));
        }
        Ok(start.map_or(STAMPED, |start| if self.info.arrives_at_end() { end } else { start }))
    }

    #[cold]
    fn refuse_unread(&mut self) -> Box<Fault> {
        self.need = Some(Need::Columns);
        Fault::of_row("it has a value for which no field could be added".to_owned())
    }

    #[cold]
    fn refuse(&mut self, row: Row<'_>, index: usize, reason: &Reason) -> Box<Fault> {
        self.truncate();
        self.need = reason.outgrown().map(|how| Need::Field(index, how));
        let field = &self.fields[index];
        let value = field.text(row);
        let is_long = self.info.field(&field.name).is_some_and(|field| field.value_type() == ValueType::Long);
        let is_date = |text: &String| {
            text.contains(':') && Dates::default().read(text.as_bytes(), &mut Numbers::default()).is_ok()
        };
        let can_skip = !reason.is_of_whole_column();
        let reason = reason.describe(self.names);
        let reason = match field.missing_source() {
            Some(name) => format!("{reason}, and the row has no `{name}`"),
            None if is_long && value.as_ref().is_some_and(is_date) => format!("{reason}; declare the field as a Date"),
            None => reason,
        };
        Box::new(Fault { field: Some(field.name.clone()), value, reason, can_skip })
    }

    fn truncate(&mut self) {
        for field in &mut self.fields {
            field.column.truncate(self.read);
        }
    }
}
