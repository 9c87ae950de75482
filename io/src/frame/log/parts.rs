//! The columns of a log, and filling them with the parts of one line.

use std::ops::Range;

use foldhash::HashMap;

use crate::frame::names::{LINE, Wanted};
use crate::frame::row::{Cells, Row, Span, Spelling};

/// Beyond this many keys, those that fill no field are not remembered.
const MAX_COLUMNS: usize = 4096;

/// The end of an entry's first line, to which further lines are added.
pub struct Message {
    pub column: usize,
    pub text: Range<usize>,
}

/// A column that a kind of log defines: its name and its type.
pub type Stated = (&'static str, &'static str);

pub struct Columns {
    pub names: Vec<String>,
    pub types: Vec<Option<&'static str>>,
    pub has_more: bool,
    places: HashMap<Box<[u8]>, usize>,
    pub wanted: Wanted,
}

impl Columns {
    /// `line` is column 0, and the others follow from 1 on.
    pub fn new(stated: &[Stated], wanted: Wanted) -> Self {
        let all = std::iter::once(&(LINE, "String")).chain(stated);
        let (names, types) = all.map(|&(name, type_name)| (name.to_owned(), Some(type_name))).unzip();
        Columns { names, types, has_more: false, places: HashMap::default(), wanted }
    }

    #[cold]
    fn add(&mut self, key: &[u8], type_name: Option<&'static str>) -> Option<usize> {
        let name = String::from_utf8_lossy(key).into_owned();
        if self.names.len() >= MAX_COLUMNS && (self.wanted.keeps_all() || !self.wanted.reads(&name)) {
            self.has_more = true;
            return None;
        }
        self.places.insert(key.into(), self.names.len());
        self.names.push(name);
        self.types.push(type_name);
        Some(self.names.len() - 1)
    }
}

pub struct Parts<'a> {
    line: &'a [u8],
    columns: &'a mut Columns,
    pub cells: &'a mut Cells,
}

impl<'a> Parts<'a> {
    #[inline]
    pub fn new(line: &'a [u8], columns: &'a mut Columns, cells: &'a mut Cells) -> Self {
        cells.clear();
        cells.spans.push(Span::in_row(0, line.len(), Spelling::Text));
        cells.spans.resize(columns.names.len(), Span::default());
        Parts { line, columns, cells }
    }

    /// The column of a key, which is added if it is new.
    #[inline]
    pub fn column(&mut self, key: &[u8], type_name: Option<&'static str>) -> Option<usize> {
        let column = self.columns.places.get(key).copied().or_else(|| self.columns.add(key, type_name))?;
        self.cells.spans.resize(self.columns.names.len(), Span::default());
        Some(column)
    }

    #[inline]
    pub fn put(&mut self, column: usize, text: Range<usize>) {
        self.cells.spans[column] = Span::in_row(text.start, text.end, Spelling::Text);
    }

    /// A part that is `-` where there is none.
    #[inline]
    pub fn put_unless_nil(&mut self, column: usize, text: Range<usize>) {
        if self.line[text.clone()] != *b"-" {
            self.put(column, text);
        }
    }

    /// Text that only some logs of the kind have.
    pub fn put_named(&mut self, name: &str, span: Span) {
        if let Some(column) = self.column(name.as_bytes(), Some("String")) {
            self.cells.spans[column] = span;
        }
    }

    /// A part that stood in quotes. `escape` says what the text after a backslash stands for, and how long that text is.
    pub fn unescaped(&mut self, text: Range<usize>, escape: fn(&[u8]) -> Option<(char, usize)>) -> Span {
        let mut rest = &self.line[text.clone()];
        if !rest.contains(&b'\\') {
            return Span::in_row(text.start, text.end, Spelling::JsonString);
        }
        self.cells.copy(Spelling::JsonString, |out| {
            while let Some(at) = memchr::memchr(b'\\', rest) {
                let (letter, length) = escape(&rest[at + 1..]).unwrap_or(('\\', 0));
                out.extend(rest[..at].iter().chain(letter.encode_utf8(&mut [0; 4]).as_bytes()));
                rest = &rest[at + 1 + length..];
            }
            out.extend(rest);
        })
    }

    /// False if the column has another value already, which it keeps.
    pub fn put_once(&mut self, column: usize, span: Span) -> bool {
        let earlier = self.cells.spans[column];
        if earlier.is_absent() {
            self.cells.spans[column] = span;
            return true;
        }
        let mut text = |span| {
            self.cells.spans[column] = span;
            Row { bytes: self.line, cells: self.cells }.cell(column).bytes.to_vec()
        };
        text(span) == text(earlier)
    }

    pub fn is_read(&self, column: usize) -> bool {
        self.columns.wanted.keeps_all() || self.columns.wanted.reads(&self.columns.names[column])
    }
}
