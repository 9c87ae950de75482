//! Finding the header of a table with no names to look for.
//!
//! A row that is taken for a header, or for a title above one, is not stored. So a row is the header only if it differs
//! in kind from the rows below it, as `ts` does from a time, or if all of the table is words and it reads as names.
//! Whatever else has delimiters in it is plain text, of which no line is lost.

use super::names::LINE;
use super::row::Extent;

/// How far below a title its header may be, in rows as wide as the table.
const PADDED_TITLES: usize = 10;
const YEARS: std::ops::Range<u32> = 1900..2100;

#[derive(Debug, Clone)]
pub struct Header {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// Up to the end of the header.
    pub extent: Extent,
    /// How many rows stand above it, blank ones apart.
    pub titles: usize,
    /// Whether it reads like a sentence with commas in it.
    pub is_prose: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Empty,
    Word,
    Number,
    /// A date or a time of day, or anything that begins with one.
    Time,
}

impl Kind {
    fn of(cell: &str) -> Kind {
        let bytes = cell.as_bytes();
        let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
        let leads = bytes.first().is_some_and(u8::is_ascii_digit);
        let has_clock = bytes.windows(4).any(|four| matches!(four, [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']));
        let is_date = || b"-/.".iter().any(|mark| bytes.iter().filter(|byte| *byte == mark).count() == 2);
        match cell {
            "" | "NA" | "N/A" | "#N/A" | "NaN" | "nan" | "null" | "NULL" | "\\N" | "-" => Kind::Empty,
            _ if has_clock && (leads || digits >= 6) || leads && digits >= 6 && is_date() => Kind::Time,
            _ if digits > 0 && !cell.starts_with(['e', 'E']) && cell.chars().all(is_numeric) => Kind::Number,
            _ => Kind::Word,
        }
    }

    fn is_value(self) -> bool {
        matches!(self, Kind::Number | Kind::Time)
    }
}

fn is_numeric(c: char) -> bool {
    c.is_ascii_digit() || c.is_whitespace() || ".,'+-\u{2212}eE%$€£".contains(c)
}

/// What a row is to the rows below it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It has a word above numbers or times.
    Header,
    Data,
    /// It has only words above words.
    Unknown,
}

/// The first rows of an input, as one delimiter cuts them.
struct Table<'a> {
    rows: &'a [Header],
    kinds: Vec<Vec<Kind>>,
}

/// The header among the first rows, as each delimiter cuts them. With `is_table`, there is one unless there is no row.
pub fn find(cuts: &[Vec<Header>], is_table: bool) -> Option<Header> {
    let tables = cuts.iter().map(|rows| Table::new(rows));
    let found = tables.filter_map(|table| {
        let top = table.top()?;
        let header = table.header(top);
        let cells = (table.below(top).count() + 1) * table.rows[top].names.len();
        Some(((header.is_some(), cells), header.or_else(|| is_table.then(|| table.forced_header(top)))))
    });
    // Of equals the last is taken, since a comma is the likeliest to be in the text by chance.
    let best = found.max_by_key(|(rank, _)| *rank).and_then(|(_, header)| header);
    let is_lone = is_table || cuts.iter().all(|rows| rows.first().is_none_or(|row| row.names.len() == 1));
    best.or_else(|| cuts.iter().filter(|_| is_lone).find_map(|rows| Table::new(rows).lone_header(is_table)))
}

impl<'a> Table<'a> {
    fn new(rows: &'a [Header]) -> Self {
        Table { rows, kinds: rows.iter().map(|row| row.names.iter().map(|cell| Kind::of(cell)).collect()).collect() }
    }

    /// How many cells a row has, up to its last that is not empty.
    fn width(&self, row: usize) -> usize {
        self.rows[row].names.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// The later rows that could be read under this one.
    fn below(&self, row: usize) -> impl Iterator<Item = usize> {
        let (least, most) = (self.width(row), self.rows[row].names.len());
        (row + 1..self.rows.len()).filter(move |&it| self.rows[it].names.len() >= least && self.width(it) <= most)
    }

    /// The first row of the table: most of the later ones fit it, and it is no title.
    fn top(&self) -> Option<usize> {
        let is_wide = |row: &usize| self.rows[*row].names.len() > 1;
        let leads = |&row: &usize| 2 * self.below(row).count() >= (row + 1..self.rows.len()).filter(is_wide).count();
        // Any last row has nothing below it that does not fit.
        let has_rows = |&row: &usize| row + 1 < self.rows.len() || (0..row).all(|it| !is_wide(&it));
        let mut rows = (0..self.rows.len()).filter(is_wide);
        rows.clone().filter(leads).filter(has_rows).find(|&row| !self.is_title(row)).or_else(|| rows.next())
    }

    /// A spreadsheet pads its titles, and notes such as `Exported,2026-01-31`, to the width of the table.
    fn is_title(&self, row: usize) -> bool {
        let has_values = |row: usize| self.kinds[row].iter().any(|kind| kind.is_value());
        let width = self.width(row);
        self.below(row).take(PADDED_TITLES).any(|later| {
            let is_header = || !has_values(later) && self.role(later) == Role::Header;
            match self.width(later) > width {
                true => width == 1 || (self.kinds[row][0] == Kind::Word && is_header()),
                false => self.kinds[row][0] == Kind::Word && width == 2 && has_values(row) && is_header(),
            }
        })
    }

    /// What most of the cells below one are, empty ones apart.
    fn kind_below(&self, rows: &[usize], column: usize) -> Kind {
        let count = |kind: &Kind| rows.iter().filter(|&&row| self.kinds[row].get(column) == Some(kind)).count();
        [Kind::Word, Kind::Number, Kind::Time]
            .into_iter()
            .filter(|it| count(it) > 0)
            .max_by_key(count)
            .unwrap_or(Kind::Empty)
    }

    fn role(&self, row: usize) -> Role {
        let (kinds, below) = (&self.kinds[row], self.below(row).collect::<Vec<_>>());
        let pairs: Vec<_> = kinds.iter().enumerate().map(|(at, &kind)| (kind, self.kind_below(&below, at))).collect();
        let names_values =
            |pair: &(Kind, Kind)| matches!(pair, (Kind::Word, Kind::Number | Kind::Time) | (Kind::Time, Kind::Number));
        // pandas gives its index no name.
        let names_index = self.rows[row].names[0].is_empty() && pairs[0].1.is_value();
        match () {
            () if pairs.contains(&(Kind::Time, Kind::Time)) => Role::Data,
            () if pairs.iter().any(names_values) || names_index || self.names_years(row) => Role::Header,
            () if kinds.iter().any(|kind| kind.is_value()) => Role::Data,
            () => Role::Unknown,
        }
    }

    /// As in `country,2024,2025`.
    fn names_years(&self, row: usize) -> bool {
        let values = self.rows[row].names.iter().zip(&self.kinds[row]).filter(|(_, kind)| kind.is_value());
        let years: Option<Vec<u32>> =
            values.map(|(cell, _)| cell.parse().ok().filter(|it| YEARS.contains(it))).collect();
        years.is_some_and(|years| years.len() > 1 && years.is_sorted_by(|one, next| one < next))
    }

    fn header(&self, top: usize) -> Option<Header> {
        let is_header = |row: usize| match self.role(row) {
            Role::Header => true,
            Role::Data => false,
            Role::Unknown => self.reads_as_names(row),
        };
        // Rows that are all wider or narrower than their header are bad, and are then called so.
        let misfit = || top.checked_sub(1).filter(|&above| self.width(above) > 1 && self.reads_as_names(above));
        Some(top).filter(|&top| is_header(top)).or_else(misfit).map(|row| self.rows[row].clone())
    }

    fn reads_as_names(&self, row: usize) -> bool {
        let Header { names, is_prose, .. } = &self.rows[row];
        let is_name = |name: &&String| {
            name.len() <= 64 && name.split(' ').count() <= 3 && name.bytes().filter(u8::is_ascii_digit).count() < 6
        };
        // Files that were joined repeat the whole header, but no column holds its own name.
        let recurs = |other: &[String]| other != names && other.iter().zip(names).any(|(a, b)| a == b && !a.is_empty());
        let recurring = self.below(row).filter(|&later| recurs(&self.rows[later].names)).count();
        !is_prose
            && !self.kinds[row].iter().any(|kind| kind.is_value())
            && 2 * names.iter().filter(is_name).count() >= names.len()
            && recurring == 0
    }

    /// For an input that is said to be a table. A first row with a time above times is still no header.
    fn forced_header(&self, top: usize) -> Header {
        let row = self.rows[top].clone();
        if !self.kinds[top].contains(&Kind::Time) {
            return row;
        }
        let extent = top.checked_sub(1).map_or(Extent::default(), |above| self.rows[above].extent);
        Header { names: (0..row.names.len()).map(super::names::unnamed).collect(), extent, ..row }
    }

    /// The header of a table with one column.
    fn lone_header(&self, is_table: bool) -> Option<Header> {
        let row = self.rows.first()?;
        let [name] = &row.names[..] else { return None };
        let is_sentence = |later: &Header| later.names[0].split(' ').count() > 3;
        let is_log = 2 * self.rows.iter().filter(|later| is_sentence(later)).count() >= self.rows.len();
        let is_header = match self.role(0) {
            _ if is_table || name == LINE => true,
            Role::Header => self.reads_as_names(0) && !is_log,
            Role::Unknown => self.reads_as_names(0) && !is_log && !name.contains(' '),
            Role::Data => false,
        };
        is_header.then(|| row.clone())
    }
}
