//! Filling one field from the cells of a row.

use foldhash::HashMap;
use regex::bytes::{Regex, RegexBuilder};
use whilst::{FieldInfo, ValueType};

use super::cells::{Column, Numbers, Parser, Reason, with_cell};
use super::guard::unguard;
use crate::frame::{Cell, LINE, Row, Rows, Spelling, simplify};
use crate::options::{DateOrder, InputFormat, Options};

/// How the cells of an input are written.
#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    pub format: InputFormat,
    pub numbers: Numbers,
    /// Whether commas part its cells, so that they are hardly its decimal mark.
    pub has_commas: bool,
    pub dates: Option<DateOrder>,
    /// Written by `whilst events`: columns are named after fields, and hold their values as they are.
    pub exported: bool,
    /// Whether the input says which type its rows have, so that a `@type` which names another is a value.
    pub is_typed: bool,
}

impl Dialect {
    /// The names of the columns that fill a field. A computed one has none.
    pub fn sources_of(self, field: FieldInfo<'_>) -> Vec<&str> {
        match (self.exported, field.compute()) {
            (true, _) => vec![field.name()],
            (false, Some(_)) => Vec::new(),
            (false, None) => sources_of(field, self.format),
        }
    }
}

/// What is known of the numbers of an input before any is read.
pub fn numbers_of(rows: &Rows, options: &Options) -> Numbers {
    Numbers { mark: options.decimal, doubts_point: rows.delimiter() == Some(b';'), ..Numbers::default() }
}

/// The names of the columns that a field is read from.
pub fn sources_of<'a>(field: FieldInfo<'a>, format: InputFormat) -> Vec<&'a str> {
    match field.source() {
        [] if format == InputFormat::Text && field.extract().is_some() => vec![LINE],
        [] => vec![field.name()],
        sources => sources.iter().map(String::as_str).collect(),
    }
}

/// The columns that have yet to be bound, by their simplified names.
pub struct NewColumns(HashMap<String, Vec<usize>>);

impl NewColumns {
    pub fn from(rows: &Rows, first: usize) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
        (first..rows.columns().len()).for_each(|at| by_name.entry(simplify(&rows.name_of(at))).or_default().push(at));
        NewColumns(by_name)
    }
}

/// Whether a name may take a column whose name is only like it.
pub type IsFree<'a> = &'a dyn Fn(&str, &str) -> bool;

/// A name, and the columns that come closest to it. If JSON has several, the first that a row has counts.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    simple: String,
    /// A name that counts while no column is like its own.
    other: Option<String>,
    pub columns: Vec<usize>,
}

impl Source {
    pub fn new(name: &str) -> Self {
        Source { name: name.to_owned(), simple: simplify(name), other: None, columns: Vec::new() }
    }

    /// It is an error if two columns of a header fit equally well.
    ///
    /// A name that is only like its own counts if it `is_free`, and only while the input shows no closer one. So a row
    /// without `id` never gives the value of `_id` for it.
    pub fn bind(&mut self, rows: &Rows, new: &NewColumns, is_free: IsFree<'_>) -> Result<(), String> {
        let Some(alike) = new.0.get(&self.simple) else {
            let others =
                self.other.iter().filter(|_| self.columns.is_empty()).filter_map(|it| new.0.get(&simplify(it)));
            let other = others.flatten().find(|&&column| Some(&*rows.name_of(column)) == self.other.as_deref());
            self.columns.extend(other);
            return Ok(());
        };
        let fits = |name: &str| name == self.name || is_free(&self.name, name);
        self.columns.extend(alike.iter().filter(|&&column| fits(&rows.name_of(column))));
        let rank = |&column: &usize| {
            let name = rows.name_of(column);
            ((name != self.name, name.starts_with('_') != self.name.starts_with('_')), rows.depth(column))
        };
        self.columns.sort_by_key(rank);
        let closest = self.columns.first().map(|column| rank(column).0);
        self.columns.retain(|column| Some(rank(column).0) == closest);
        if rows.format() == InputFormat::Csv {
            if let [a, b, ..] = self.columns[..]
                && rank(&a) == rank(&b)
            {
                return Err(format!("columns {} and {} are both named like `{}`; rename one", a + 1, b + 1, self.name));
            }
            self.columns.truncate(1);
        }
        Ok(())
    }

    #[inline]
    pub fn cell<'a>(&self, row: Row<'a>) -> Cell<'a> {
        self.columns.iter().map(|&column| row.cell(column)).find(|cell| !cell.is_absent()).unwrap_or(Cell::ABSENT)
    }
}

#[derive(Debug)]
pub struct FieldReader {
    pub name: String,
    /// A computed field has none, nor has one inside a list or a map.
    pub sources: Vec<Source>,
    pub parser: Parser,
    pub column: Column,
    /// Whether a row that was stored had a value for it.
    pub filled: bool,
    /// Whether it is a list of objects, for which a single object is a list of one.
    pub takes_lone_object: bool,
    /// The column whose cell is the value as it stands, which is the usual case.
    direct: Option<usize>,
    extract: Option<Regex>,
    nulls: Vec<String>,
    is_text: bool,
    guarded: bool,
    joined: Vec<u8>,
}

impl FieldReader {
    pub fn new(field: FieldInfo<'_>, dialect: Dialect, is_inferred: bool, is_listed: bool) -> Result<Self, String> {
        let as_declared = !dialect.exported;
        let names = dialect.sources_of(field);
        // Lines that continue an entry must not hide the end of its first.
        let compile = |pattern| RegexBuilder::new(pattern).multi_line(dialect.format == InputFormat::Text).build();
        let extract = field.extract().filter(|_| as_declared).map(compile).transpose();
        let is_text = field.value_type() == ValueType::String;
        let mut parser = Parser::new(field, dialect.numbers, dialect.exported)?;
        let is_described =
            field.extract().or(field.format()).is_some() || !field.nulls().is_empty() || names.len() != 1;
        let is_number = |kind| [ValueType::Long, ValueType::Double].contains(&kind) && field.unit().is_some();
        parser.is_exact = is_inferred && !(is_text || is_described || is_number(field.value_type()));
        parser.dates.calendar.order = dialect.dates;
        let mut sources = Vec::from_iter(names.into_iter().filter(|_| !is_listed).map(Source::new));
        // An export can have keys that are no names, such as those of a map, and the type is then inferred from them.
        if let ([source], [key], true) = (&mut sources[..], field.source(), dialect.exported && is_inferred) {
            source.other = Some(key.clone());
        }
        Ok(FieldReader {
            name: field.name().to_owned(),
            sources,
            parser,
            column: Column::new(&field.value_type()),
            filled: false,
            takes_lone_object: false,
            direct: None,
            extract: extract.map_err(|error| format!("@extract: {error}"))?,
            nulls: if as_declared { field.nulls().to_vec() } else { Vec::new() },
            is_text,
            guarded: is_text && dialect.exported && dialect.format == InputFormat::Csv,
            joined: Vec::new(),
        })
    }

    pub fn bind(&mut self, rows: &Rows, new: &NewColumns, is_free: IsFree<'_>) -> Result<(), String> {
        self.sources.iter_mut().try_for_each(|source| source.bind(rows, new, is_free))?;
        let is_plain = self.extract.is_none() && self.nulls.is_empty() && !self.guarded;
        self.direct = match &self.sources[..] {
            [Source { columns, .. }] if is_plain && columns.len() == 1 => Some(columns[0]),
            _ => None,
        };
        Ok(())
    }

    /// Takes on the wider type that its field has gained.
    pub fn widen(&mut self, to: &ValueType) {
        self.column.widen(to);
        self.is_text = *to == ValueType::String;
        self.parser.is_exact = !self.is_text && (self.parser.is_exact || self.parser.refuses_arrays);
        self.parser.refuses_arrays = *to.item() == ValueType::String;
    }

    pub fn has_two_values(&self, row: Row<'_>) -> bool {
        self.sources.iter().any(|source| {
            let (first, cells) = (source.cell(row), source.columns.iter().map(|&column| row.cell(column)));
            cells.filter(|cell| !cell.is_absent()).any(|cell| cell.bytes != first.bytes)
        })
    }

    /// A name that it reads, and that no column has.
    pub fn missing_source(&self) -> Option<&str> {
        self.sources.iter().find(|source| source.columns.is_empty()).map(|source| source.name.as_str())
    }

    /// Adds one value to the column, or else nothing. A computed field is left for its formula.
    #[inline(always)]
    pub fn read(&mut self, row: Row<'_>) -> Result<(), Reason> {
        match self.direct {
            Some(column) if self.parser.is_exact => self.read_exactly(row.cell(column)),
            Some(column) => self.parser.read(row.cell(column), &mut self.column),
            None if self.sources.is_empty() => Ok(()),
            None => self.read_indirectly(row),
        }
    }

    #[inline(never)]
    fn read_exactly(&mut self, cell: Cell<'_>) -> Result<(), Reason> {
        self.parser.read_exactly(cell, &mut self.column)
    }

    #[inline(never)]
    fn read_indirectly(&mut self, row: Row<'_>) -> Result<(), Reason> {
        let mut joined = std::mem::take(&mut self.joined);
        let cell = self.cell(row, &mut joined);
        let result = self.take(cell);
        self.joined = joined;
        result
    }

    /// As [`read`](Self::read), for a cell that is its value as it stands.
    pub fn take(&mut self, cell: Cell<'_>) -> Result<(), Reason> {
        if self.parser.is_exact { self.read_exactly(cell) } else { self.parser.read(cell, &mut self.column) }
    }

    /// Adds a JSON value to `out`, as `@extract` and `@null` leave it.
    pub fn refine_json(&self, json: &[u8], out: &mut Vec<u8>) {
        if self.extract.is_none() && self.nulls.is_empty() {
            return out.extend_from_slice(json);
        }
        with_cell(json, |cell| match self.refined(cell) {
            cell if cell.is_absent() => out.extend_from_slice(b"null"),
            cell if cell.spelling == Spelling::Json => out.extend_from_slice(cell.bytes),
            cell => drop(serde_json::to_writer(out, &String::from_utf8_lossy(cell.bytes))),
        });
    }

    /// The text from which its value is read, for a message.
    pub fn text(&self, row: Row<'_>) -> Option<String> {
        let mut joined = Vec::new();
        let cell = self.cell(row, &mut joined);
        (!cell.is_absent()).then(|| String::from_utf8_lossy(cell.bytes).into_owned())
    }

    pub fn cell<'a>(&self, row: Row<'a>, joined: &'a mut Vec<u8>) -> Cell<'a> {
        let mut cell = self.refined(match &self.sources[..] {
            [source] => source.cell(row),
            _ => self.join(row, joined),
        });
        if self.guarded {
            cell.bytes = unguard(cell.bytes);
        }
        cell
    }

    fn refined<'a>(&self, mut cell: Cell<'a>) -> Cell<'a> {
        if let Some(pattern) = self.extract.as_ref().filter(|_| !cell.is_absent()) {
            let found = pattern.captures(cell.bytes).and_then(|groups| groups.get(1));
            let found = found.filter(|found| !found.is_empty());
            cell = found.map_or(Cell::ABSENT, |found| Cell { bytes: found.as_bytes(), spelling: Spelling::Text });
        }
        if self.nulls.iter().any(|null| null.as_bytes() == cell.bytes) { Cell::ABSENT } else { cell }
    }

    /// A date without its time would pass for midnight, so only text may lack a part.
    fn join<'a>(&self, row: Row<'_>, joined: &'a mut Vec<u8>) -> Cell<'a> {
        joined.clear();
        for cell in self.sources.iter().map(|source| source.cell(row)) {
            match cell.is_absent() {
                true if self.is_text => {}
                true => return Cell::ABSENT,
                false => joined.extend(cell.bytes.iter().chain(b" ")),
            }
        }
        joined.split_last().map_or(Cell::ABSENT, |(_, bytes)| Cell { bytes, spelling: Spelling::Text })
    }
}
