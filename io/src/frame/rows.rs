//! Cutting an input into rows of cells, whatever its format.

use std::io;

use encoding_rs::{Encoding, UTF_8};

use super::csv::{self, MAX_COLUMNS};
use super::json::{Framing, Json};
use super::layout::{self, Head, Layout};
use super::names::{LINE, Wanted, are_alike};
use super::row::{self, Cell, Cells, Extent, Row, Split};
use super::window::Window;
use crate::options::{InputFormat, Options};

pub const MAX_ROW: usize = 16 << 20;
/// How many bytes before the last row taken stay at hand, to be hashed into its position.
pub const TAIL: u64 = 1 << 16;

/// A place between two rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Mark {
    pub offset: u64,
    /// How many lines lie before it.
    pub lines: u64,
}

impl Mark {
    #[inline]
    fn after(self, extent: Extent) -> Mark {
        Mark { offset: self.offset + extent.bytes as u64, lines: self.lines + u64::from(extent.lines) }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    Row,
    Malformed(String),
    /// There is no whole row for now.
    Pending,
    End,
}

enum Format {
    Csv { delimiter: u8, columns: Vec<String>, named: usize },
    Json(Box<Json>),
    Text([String; 1]),
}

pub struct Rows {
    window: Window,
    format: Format,
    cells: Cells,
    /// The end of the row before the present one. Blank lines after it are left out, since they may yet be replaced.
    taken: Mark,
    start: Mark,
    end: Mark,
    /// What the rest of a line that was cut short is: a bad row for this reason, or else passed over.
    cut: Option<Option<&'static str>>,
    /// Whether a JSON object was given up before its end. What follows would pass the objects inside it off as rows.
    is_lost: bool,
    /// The line of the header, if other rows stand above it.
    pub header_below_title: Option<u32>,
}

impl Rows {
    /// Gives the window back if too little of the input has come to tell its layout.
    pub fn open(mut window: Window, options: &Options, wanted: &Wanted) -> io::Result<Result<Rows, Window>> {
        let layout = loop {
            let more = window.extend(0)?;
            let bytes = window.from(0);
            let head = Head { bytes, at_end: window.ended() || bytes.len() > MAX_ROW, encoding: window.encoding() };
            match layout::find(head, options.format, wanted) {
                Some(layout) => break layout,
                None if more => {}
                None => return Ok(Err(window)),
            }
        };
        let (mut end, mut header_below_title) = (Mark::default(), None);
        let format = match layout {
            Layout::Csv(header) if header.names.len() > MAX_COLUMNS => {
                return Err(io::Error::other(format!("its header has more than {MAX_COLUMNS} columns")));
            }
            Layout::Csv(header) => {
                end = end.after(header.extent);
                header_below_title = (header.titles > 0).then_some(header.extent.lines);
                let named = header.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
                Format::Csv { delimiter: header.delimiter, columns: header.names, named }
            }
            Layout::Json(framing) => Format::Json(Box::new(Json::new(framing, wanted.clone(), options.names))),
            Layout::Text => Format::Text([LINE.to_owned()]),
        };
        let cells = Cells::default();
        Ok(Ok(Rows {
            window,
            format,
            cells,
            taken: end,
            start: end,
            end,
            cut: None,
            is_lost: false,
            header_below_title,
        }))
    }

    /// The window, whole if only `next_at_hand` was used.
    pub fn into_window(self) -> Window {
        self.window
    }

    pub fn format(&self) -> InputFormat {
        match self.format {
            Format::Csv { .. } => InputFormat::Csv,
            Format::Json(_) => InputFormat::Json,
            Format::Text(_) => InputFormat::Text,
        }
    }

    /// For JSON, the keys met so far.
    #[inline]
    pub fn columns(&self) -> &[String] {
        match &self.format {
            Format::Csv { columns, .. } => columns,
            Format::Json(json) => &json.columns,
            Format::Text(columns) => columns,
        }
    }

    /// How deep in a JSON row a column lies.
    pub fn depth(&self, column: usize) -> usize {
        if let Format::Json(json) = &self.format { json.depth(column) } else { 0 }
    }

    /// Whether JSON has had more keys than are remembered.
    pub fn has_more_columns(&self) -> bool {
        matches!(&self.format, Format::Json(json) if json.has_more_columns)
    }

    /// The encoding that was guessed, unless that is UTF-8.
    #[inline]
    pub fn guessed_encoding(&self) -> Option<&'static Encoding> {
        Some(self.window.encoding()).filter(|&encoding| !std::ptr::eq(encoding, UTF_8))
    }

    #[inline]
    pub fn row(&self) -> Row<'_> {
        Row { bytes: self.bytes(self.start.offset, self.end.offset), cells: &self.cells }
    }

    #[inline]
    pub fn bytes(&self, from: u64, to: u64) -> &[u8] {
        self.window.from(from).get(..(to - from) as usize).unwrap_or_default()
    }

    /// Where the present row begins.
    pub fn start(&self) -> Mark {
        self.start
    }

    /// Everything before this has been dealt with.
    #[inline]
    pub fn taken(&self) -> Mark {
        self.taken
    }

    /// Goes back to a mark that was passed with `next_at_hand`.
    pub fn rewind(&mut self, mark: Mark) {
        (self.taken, self.start, self.end, self.cut, self.is_lost) = (mark, mark, mark, None, false);
    }

    /// Goes on from where an earlier reading stopped. False if the input is shorter than that.
    pub fn resume(&mut self, mark: Mark) -> io::Result<bool> {
        self.rewind(mark);
        if !self.window.jump(mark.offset.saturating_sub(TAIL), mark.offset)? {
            return Ok(false);
        }
        if self.is_by_lines() && !matches!(self.window.from(mark.offset.saturating_sub(1)), [b'\n' | b'\r', ..]) {
            self.cut = Some(Some("the start of this line was stored while it was still being written"));
        }
        Ok(true)
    }

    fn is_by_lines(&self) -> bool {
        !matches!(&self.format, Format::Json(json) if json.framing == Framing::Braces)
    }

    /// Takes the present row, and moves to the next.
    #[inline]
    pub fn next(&mut self) -> io::Result<Next> {
        if let (Format::Csv { delimiter, columns, .. }, None, None) = (&self.format, self.cut, self.guessed_encoding())
            && let Some(bytes @ ..=MAX_ROW) =
                csv::split_plain(self.window.from(self.end.offset), *delimiter, &mut self.cells)
            && self.cells.spans.len() == columns.len()
            && self.start.offset != self.end.offset
        {
            (self.taken, self.start, self.end) = (self.end, self.end, self.end.after(Extent { bytes, lines: 1 }));
            return Ok(Next::Row);
        }
        self.next_of_any_kind()
    }

    #[inline(never)]
    fn next_of_any_kind(&mut self) -> io::Result<Next> {
        if self.is_lost {
            let line = self.start.lines + 1;
            return Err(io::Error::other(format!("the end of the object on line {line} was not found")));
        }
        loop {
            let next = self.next_at_hand();
            if next != Next::Pending
                || self.window.pauses()
                || !self.window.extend(self.taken.offset.saturating_sub(TAIL))?
            {
                return Ok(next);
            }
        }
    }

    /// The same, without reading more of the input.
    #[inline]
    pub fn next_at_hand(&mut self) -> Next {
        if self.is_lost {
            return Next::Pending;
        }
        if self.start != self.end {
            (self.taken, self.start) = (self.end, self.end);
        }
        loop {
            let split = self.split();
            let (Split::Row(extent) | Split::Blank(extent) | Split::Malformed(extent, _)) = split else {
                return if self.window.ended() { Next::End } else { Next::Pending };
            };
            self.end = self.start.after(extent);
            match split {
                Split::Malformed(_, reason) => return Next::Malformed(reason),
                Split::Row(_) if extent.bytes > MAX_ROW => return Next::Malformed(too_long()),
                Split::Row(_) => return self.check_width(),
                _ => self.start = self.end,
            }
            if self.end.offset - self.taken.offset > TAIL {
                self.taken = self.end;
            }
        }
    }

    #[inline]
    fn split(&mut self) -> Split {
        let (bytes, at_end) = (self.window.from(self.start.offset), self.window.ended());
        if bytes.is_empty() {
            return Split::Incomplete;
        }
        let split = match &mut self.format {
            _ if self.cut.is_some() => return split_rest(bytes, at_end, &mut self.cut),
            Format::Csv { delimiter, .. } => csv::split(bytes, *delimiter, at_end, &mut self.cells),
            Format::Json(json) => json.split(bytes, at_end, self.window.encoding(), &mut self.cells),
            Format::Text(_) => row::split_text(bytes, at_end, &mut self.cells),
        };
        if let (Some(encoding), Split::Row(_), Format::Csv { .. } | Format::Text(_)) =
            (self.guessed_encoding(), &split, &self.format)
        {
            self.cells.decode(bytes, encoding);
        }
        if matches!(split, Split::Incomplete) && bytes.len() > MAX_ROW {
            let extent = row::line(bytes, 0, false).map(|(_, extent)| extent);
            (self.cut, self.is_lost) = (extent.is_none().then_some(None), !self.is_by_lines());
            return Split::Malformed(extent.unwrap_or(Extent { bytes: MAX_ROW, lines: 0 }), too_long());
        }
        split
    }

    /// A row with more or fewer cells than its header has probably slipped against it.
    #[inline]
    fn check_width(&self) -> Next {
        let Format::Csv { columns, named, delimiter } = &self.format else { return Next::Row };
        let spans = &self.cells.spans;
        if spans.len() > MAX_COLUMNS {
            return Next::Malformed(format!("the row has more than {MAX_COLUMNS} columns"));
        }
        let surplus = spans.get(columns.len()..).unwrap_or_default();
        if spans.len() >= *named && surplus.iter().all(|span| span.is_absent()) {
            return Next::Row;
        }
        let mend = match surplus {
            [] => String::new(),
            _ => format!("; a cell that holds {:?} needs quotes around it", char::from(*delimiter)),
        };
        Next::Malformed(format!("the header has {named} columns, but this row has {}{mend}", spans.len()))
    }

    /// Whether the present row repeats the header, as where files were joined.
    pub fn repeats_header(&self) -> bool {
        let same = |(cell, name): (Cell<'_>, &String)| are_alike(&String::from_utf8_lossy(cell.bytes), name);
        self.format() == InputFormat::Csv && self.row().iter().zip(self.columns()).all(same)
    }
}

#[cold]
fn split_rest(bytes: &[u8], at_end: bool, cut: &mut Option<Option<&'static str>>) -> Split {
    let Some((length, extent)) = row::line(bytes, 0, at_end) else {
        let passed = Extent { bytes: MAX_ROW, lines: 0 };
        return if bytes.len() > MAX_ROW { Split::Blank(passed) } else { Split::Incomplete };
    };
    match cut.take().flatten() {
        Some(reason) if !bytes[..length].trim_ascii().is_empty() => Split::Malformed(extent, reason.to_owned()),
        _ => Split::Blank(extent),
    }
}

fn too_long() -> String {
    format!("the row is longer than {} MiB, or a quote or bracket in it is never closed", MAX_ROW >> 20)
}
