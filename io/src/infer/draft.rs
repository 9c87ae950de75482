//! A type that is being worked out, and its text.

use foldhash::{HashMap, HashSet};
use whilst::{TypeInfo, ValueType};

use super::guess::Guess;
use super::shape;
use super::time_name::TimeName;
use crate::decode::cells::is_null;
use crate::decode::nested::listed_fields;
use crate::decode::{Sources, is_export, numbers_of, sources_in};
use crate::frame::{Cell, Row, Rows, Spelling, are_alike, simplify};
use crate::notice::Notices;
use crate::options::{DecimalMark, InputFormat, Options, Setting};

/// As many as a type can have.
pub const MAX_FIELDS: usize = 4096;

pub const FROM_EXPORT: &str =
    "    // An export does not say which keys filled its fields, so @source may be missing.\n";

#[derive(Default)]
pub struct Draft {
    pub name: String,
    /// What an export says of its fields' keys.
    pub sources: Sources,
    /// By the name of the column.
    columns: Vec<(String, Guess)>,
    places: HashMap<String, usize>,
    /// Where each column of the present input is among them.
    places_of_input: Vec<Option<usize>>,
    /// The columns of earlier inputs that the present one may spell in another way, by their simplified names.
    respelled: HashMap<String, usize>,
    rows: usize,
    is_text: bool,
    has_json: bool,
    /// Whether its rows come from a store, where each had its time.
    is_export: bool,
}

impl Draft {
    pub fn new(name: &str) -> Self {
        Draft { name: name.to_owned(), ..Draft::default() }
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// Looks at these columns of the present row.
    pub fn see(&mut self, rows: &Rows, columns: impl Iterator<Item = usize>, options: &Options) {
        self.rows += 1;
        self.has_json |= rows.format() == InputFormat::Json;
        self.is_text = rows.format() == InputFormat::Text;
        if self.places_of_input.is_empty() {
            (self.is_export, self.respelled) = (is_export(rows.columns()), self.respelled(rows));
        }
        self.places_of_input.resize(rows.columns().len(), None);
        let row = rows.row();
        if self.is_export && self.sources.is_empty() {
            self.sources = sources_in(rows);
        }
        // Where every cell has quotes, they say nothing.
        let quotes_tell = row.bytes.contains(&b'"') && row.iter().any(|cell| is_bare(row, cell));
        for column in columns {
            let place = match self.places_of_input[column] {
                Some(place) => place,
                None => self.add_column(rows, column, options),
            };
            let cell = row.cell(column);
            // A comma may be the reason for them.
            let is_quoted = quotes_tell && before(row, cell) == Some(b'"') && !cell.bytes.contains(&b',');
            self.columns[place].1.see_on_line(cell, is_quoted, rows.start().lines + 1);
        }
    }

    /// As in reading, JSON has other spellings only if its time has one.
    fn respelled(&self, rows: &Rows) -> HashMap<String, usize> {
        let shown = HashSet::from_iter(rows.columns());
        let time = self.columns.iter().find(|(_, guess)| guess.rank_as_timestamp(self.rows - 1, false).is_some());
        let is_respelled =
            |(name, _): &(String, Guess)| !shown.contains(name) && shown.iter().any(|column| are_alike(column, name));
        let is_loose = rows.format() != InputFormat::Json || time.or(self.columns.first()).is_some_and(is_respelled);
        let missing = self.columns.iter().enumerate().filter(|(_, (name, _))| is_loose && !shown.contains(name));
        missing
            .filter(|(_, (name, _))| !name.starts_with('_'))
            .map(|(place, (name, _))| (simplify(name), place))
            .collect()
    }

    fn add_column(&mut self, rows: &Rows, column: usize, options: &Options) -> usize {
        let name = rows.name_of(column);
        let alike = || self.respelled.remove(&simplify(&name)).filter(|_| !name.starts_with('_'));
        let place = self.places.get(&*name).copied().or_else(alike).unwrap_or_else(|| {
            let mut guess = Guess::new(if is_order(options, &self.name, &name) { "timestamp" } else { &name });
            (guess.stated, guess.is_exported) = (rows.stated_type(column), self.is_export);
            self.places.insert(name.to_string(), self.columns.len());
            self.columns.push((name.to_string(), guess));
            self.columns.len() - 1
        });
        self.columns[place].1.begin_input(numbers_of(rows, options), options.dates);
        *self.places_of_input[column].insert(place)
    }

    /// Tells the columns that have not shown their decimal mark which one the others use, as reading them will.
    pub fn end_input(&mut self) {
        let places = || self.places_of_input.iter().flatten();
        let marks: Vec<DecimalMark> = places().filter_map(|&place| self.columns[place].1.mark()).collect();
        let mark = marks.iter().find(|&&mark| mark == DecimalMark::Comma).or(marks.first()).copied();
        self.places_of_input.drain(..).flatten().for_each(|place| self.columns[place].1.settle(mark));
    }

    /// The fields that a stored type lacks, as the lines of a `declare`, and how many those are.
    ///
    /// For a type that came from an export, `shown` has all the columns of the input.
    pub fn more_fields(mut self, info: &TypeInfo, shown: Option<&[String]>) -> (String, usize) {
        for (field, is_listed) in info.fields().zip(listed_fields(info)) {
            let column = field.source().first().map_or(field.name(), String::as_str);
            match self.places.get(column) {
                _ if is_listed || field.value_type() != ValueType::Object => {}
                Some(&place) => self.columns[place].1.add_object(),
                None if shown.is_some_and(|shown| shown.iter().all(|it| !it.starts_with(column))) => {}
                None => {
                    let mut guess = Guess::new(column);
                    guess.add_object();
                    self.columns.push((column.to_owned(), guess));
                }
            }
        }
        let mut fields = shape::propose(&self.columns, &info.members(), shown);
        shape::restore_sources(&mut fields, "", &self.sources);
        (shape::lines(&fields, 0, None), shape::count(&fields))
    }

    pub fn declaration(&self, options: &Options, notices: &Notices) -> String {
        let mut fields = shape::propose(&self.columns, &[], None);
        if !self.has_json {
            shape::drop_needless_sources(&mut fields);
        }
        shape::restore_sources(&mut fields, "", &self.sources);
        let columns: HashMap<*const Guess, &str> =
            self.columns.iter().map(|(it, guess)| (&raw const *guess, &**it)).collect();
        let plain = shape::plain_fields(&fields, "").into_iter();
        let plain = Vec::from_iter(plain.map(|(name, guess)| (name, columns[&&raw const *guess], guess)));
        let ranked =
            plain.iter().filter_map(|field| Some((field.2.rank_as_timestamp(self.rows, self.is_export)?, field)));
        // What a row pattern orders by comes first if it holds times, and last if it holds other numbers.
        let turn = |(_, column, guess): &(String, &str, &Guess)| match is_order(options, &self.name, column) {
            true if guess.type_name(true) == "Date" => 0,
            true => 2,
            false => 1,
        };
        // `file.time` says less of the row than `eventTime` does.
        let order = |(rank, field): &(usize, &(String, &str, &Guess))| {
            (turn(field), *rank >= TimeName::VAGUE, field.0.contains('.'), *rank)
        };
        let timestamp = ranked.min_by_key(order).map(|(_, field)| field);
        let mut text = format!(
            "declare {}\n{}",
            self.name,
            if self.is_export && self.sources.is_empty() { FROM_EXPORT } else { "" }
        );
        text += &match timestamp {
            Some((name, ..)) => format!("    @role( event )\n    @timestamp( {name} )\n"),
            None if self.is_text => "    @role( event )\n".to_owned(),
            None => "    // No column holds a time in every row, so these are facts.\n".to_owned(),
        };
        if !self.is_export {
            self.warn_of_timeless_row(timestamp.map(|field| field.1), options, notices);
        }
        for (name, (line, cell)) in plain.iter().filter_map(|(name, _, guess)| Some((name, guess.spoilt_as_numbers()?)))
        {
            notices.warn(format!(
                "`{name}` of {} is text, since {cell:?} on line {line} is no number; to read it as one, declare it \
                 with @null or @extract",
                self.name
            ));
        }
        for (name, ..) in plain.iter().filter(|(.., guess)| guess.lists_texts()) {
            notices.warn(format!(
                "`{name}` of {} has texts among its arrays, and each is a list of one. So `contains` looks for a whole \
                 item; to look inside the text, declare it as a String",
                self.name
            ));
        }
        text + &shape::lines(&fields, 1, timestamp.map(|field| field.2)) + "end\n"
    }

    fn warn_of_timeless_row(&self, timestamp: Option<&str>, options: &Options, notices: &Notices) {
        let mut columns = self.columns.iter().filter(|(column, _)| timestamp.is_none_or(|it| it == column));
        let Some((column, line)) = columns.find_map(|(it, guess)| Some((it, guess.timeless_line(self.rows)?))) else {
            return;
        };
        let (name, skip) = (&self.name, options.name_of(Setting::SkipBadRows));
        notices.warn(match timestamp {
            Some(_) => format!(
                "line {line} has no time in `{column}`, so it is a bad row of {name}; remove it, or give {skip}"
            ),
            None => format!(
                "the rows of {name} are taken for facts, since line {line} has no time in `{column}`; \
                 remove that row, or declare the type and give {skip}"
            ),
        });
    }
}

fn is_order(options: &Options, type_name: &str, column: &str) -> bool {
    // The name of a table may come first.
    let names = |by: &str| [by, by.split_once('.').map_or(by, |it| it.1)].iter().any(|by| are_alike(by, column));
    options.orders.iter().any(|(of, by)| are_alike(of, type_name) && names(by))
}

/// The byte before a cell of text, or a line end for the first. None if the cell does not lie in the row as written.
fn before(row: Row<'_>, cell: Cell<'_>) -> Option<u8> {
    let start = cell.bytes.as_ptr().addr().checked_sub(row.bytes.as_ptr().addr());
    let head = row.bytes.get(..start.filter(|_| cell.spelling == Spelling::Text)?)?;
    Some(head.last().copied().unwrap_or(b'\n'))
}

fn is_bare(row: Row<'_>, cell: Cell<'_>) -> bool {
    before(row, cell).is_some_and(|byte| byte != b'"') && !is_null(cell.bytes)
}
