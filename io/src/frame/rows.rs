//! Cutting an input into rows of cells, whatever its format.

#[cfg(feature = "arrow")]
mod columnar;
mod mending;
mod message;

use std::borrow::Cow;
use std::io;
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8};

use super::csv::{self, MAX_COLUMNS};
use super::digest::TAIL;
use super::format::{self, Format, Found};
use super::json::Framing;
use super::layout::Head;
use super::log::Kind;
use super::names::{Wanted, are_alike, unnamed};
use super::row::{self, Cell, Cells, Extent, MAX_ROW, Row, Split};
use super::style::Style;
use super::window::Window;
use crate::options::{InputFormat, Options};

/// How long the last entry of a growing log waits for a line that continues it.
const ENTRY_PATIENCE: Duration = Duration::from_millis(250);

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
    /// Whether the last entry of a log is held back, since the next line may continue it.
    waits: bool,
    /// Where the input has stood still, and since when.
    still: Option<(u64, Instant)>,
    /// What names the columns, as it was written.
    header: Vec<u8>,
    /// False if it is that of another file.
    pub has_own_header: bool,
    /// The line of the header, if other rows stand above it.
    pub header_below_title: Option<u32>,
}

impl Rows {
    /// Gives the window back if too little of the input has come to tell its layout.
    pub fn open(window: Window, options: &Options, wanted: &Wanted) -> io::Result<Result<Rows, Window>> {
        Rows::open_after(None, window, options, wanted)
    }

    fn open_after(
        before: Option<Style>,
        mut window: Window,
        options: &Options,
        wanted: &Wanted,
    ) -> io::Result<Result<Rows, Window>> {
        let Found { format, top, has_title } = loop {
            let more = window.extend(0)?;
            if let Some(kind) = window.columnar() {
                #[cfg(not(feature = "arrow"))]
                return Err(io::Error::other(format!("{kind:?} needs a build with the feature `arrow`")));
                #[cfg(feature = "arrow")]
                match format::find_table(kind, &mut window, options.follow, wanted)? {
                    Some(format) => break Found { format, top: Extent::default(), has_title: false },
                    None => return Ok(Err(window)),
                }
            }
            let bytes = window.from(0);
            let head = Head { bytes, at_end: window.ended() || bytes.len() > MAX_ROW, encoding: window.encoding() };
            match format::find(head, before, options, wanted)? {
                Some(found) => break found,
                None if more => {}
                None => return Ok(Err(window)),
            }
        };
        let (end, header_below_title) = (Mark::default().after(top), has_title.then_some(top.lines));
        let cells = Cells::default();
        let top = window.from(0);
        let header = match format {
            Format::Csv { .. } => top.get(..end.offset as usize).unwrap_or_default().to_vec(),
            Format::Zeek(_) => {
                let lines = top.split_inclusive(|&byte| byte == b'\n');
                lines.take_while(|line| line.starts_with(b"#")).flatten().copied().collect()
            }
            _ => Vec::new(),
        };
        Ok(Ok(Rows {
            has_own_header: !header.is_empty(),
            header,
            window,
            format,
            cells,
            taken: end,
            start: end,
            end,
            cut: None,
            is_lost: false,
            waits: true,
            still: None,
            header_below_title,
        }))
    }

    /// For the rows to come, in a format that passes over the columns which no field reads.
    pub fn want(&mut self, wanted: Wanted) {
        match &mut self.format {
            Format::Json(json) => json.want(wanted),
            Format::Log(log) => log.want(wanted),
            _ => {}
        }
    }

    pub fn window(&self) -> &Window {
        &self.window
    }

    pub fn window_mut(&mut self) -> &mut Window {
        &mut self.window
    }

    pub fn header(&self) -> &[u8] {
        &self.header
    }

    /// The window, whole if only `next_at_hand` was used.
    pub fn into_window(self) -> Window {
        self.window
    }

    /// Zeek's logs count as CSV, a table as JSON, and every kind of log that has the column `line` as text.
    pub fn format(&self) -> InputFormat {
        match self.format {
            Format::Csv { .. } | Format::Zeek(_) => InputFormat::Csv,
            Format::Json(_) => InputFormat::Json,
            Format::Log(_) => InputFormat::Text,
            #[cfg(feature = "arrow")]
            Format::Table(_) => InputFormat::Json,
        }
    }

    /// The kind of log, if an option can name it.
    pub fn log_format(&self) -> Option<InputFormat> {
        if let Format::Log(log) = &self.format { log.kind.format() } else { None }
    }

    /// Whether a later row may bring a column that none has had so far.
    pub fn has_own_keys(&self) -> bool {
        self.format() == InputFormat::Json
            || matches!(&self.format, Format::Log(log) if matches!(log.kind, Kind::Logfmt | Kind::Syslog))
    }

    /// For JSON, the keys met so far.
    #[inline]
    pub fn columns(&self) -> &[String] {
        match &self.format {
            Format::Csv { columns, .. } => columns,
            Format::Json(json) => &json.columns,
            Format::Log(log) => log.columns(),
            Format::Zeek(zeek) => &zeek.columns,
            #[cfg(feature = "arrow")]
            Format::Table(table) => &table.columns,
        }
    }

    /// The name by which a field asks for a column. One of a table that has no name goes by its number.
    pub fn name_of(&self, column: usize) -> Cow<'_, str> {
        match self.columns()[column].as_str() {
            "" if self.delimiter().is_some() => unnamed(column).into(),
            name => name.into(),
        }
    }

    pub fn delimiter(&self) -> Option<u8> {
        if let Format::Csv { delimiter, .. } = self.format { Some(delimiter) } else { None }
    }

    /// The type that the format itself gives a column.
    pub fn stated_type(&self, column: usize) -> Option<&'static str> {
        match &self.format {
            Format::Log(log) => log.stated_type(column),
            Format::Zeek(zeek) => zeek.stated_type(column),
            #[cfg(feature = "arrow")]
            Format::Table(table) => table.stated_type(column),
            Format::Csv { .. } | Format::Json(_) => None,
        }
    }

    /// How deep in a JSON row a column lies.
    pub fn depth(&self, column: usize) -> usize {
        match &self.format {
            Format::Json(json) => json.depth(column),
            #[cfg(feature = "arrow")]
            Format::Table(table) => table.depth(column),
            _ => 0,
        }
    }

    /// Whether the rows have had more keys than are remembered.
    pub fn has_more_columns(&self) -> bool {
        matches!(&self.format, Format::Json(json) if json.has_more_columns)
            || matches!(&self.format, Format::Log(log) if log.has_more_columns())
    }

    /// The encoding that was guessed, unless that is UTF-8.
    #[inline]
    pub fn guessed_encoding(&self) -> Option<&'static Encoding> {
        Some(self.window.encoding()).filter(|&encoding| !std::ptr::eq(encoding, UTF_8))
    }

    #[inline]
    pub fn row(&self) -> Row<'_> {
        #[cfg(feature = "arrow")]
        if let Format::Table(table) = &self.format {
            return Row { bytes: if self.start == self.end { b"" } else { table.json() }, cells: &self.cells };
        }
        Row { bytes: self.bytes(self.start.offset, self.end.offset), cells: &self.cells }
    }

    /// The present row without the lines that continue it, which may not have been written when it was first read.
    pub fn opening(&self) -> &[u8] {
        let bytes = self.row().bytes;
        let first = row::line(bytes, 0, true).filter(|_| matches!(self.format, Format::Log(_)));
        first.map_or(bytes, |(_, extent)| &bytes[..extent.bytes])
    }

    #[inline]
    pub fn bytes(&self, from: u64, to: u64) -> &[u8] {
        self.window.from(from).get(..(to - from) as usize).unwrap_or_default()
    }

    /// Where the present row begins.
    pub fn start(&self) -> Mark {
        self.start
    }

    /// Where the present row ends.
    pub fn end(&self) -> Mark {
        self.end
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
        if self.is_by_lines() && !matches!(self.window.from(mark.offset.saturating_sub(1)), [b'\n' | b'\r' | 0, ..]) {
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
        #[cfg(feature = "arrow")]
        if self.table().is_some() {
            return self.next_of_table();
        }
        if self.is_lost {
            let line = self.start.lines + 1;
            return Err(io::Error::other(format!("the end of the object on line {line} was not found")));
        }
        loop {
            let next = self.cut_next(self.waits);
            if self.has_other_header() {
                let line = self.start.lines + 1;
                return Err(io::Error::other(format!("line {line} names other columns; split the file there")));
            }
            if next != Next::Pending || self.window.pauses() {
                return Ok(next);
            }
            if !self.window.extend(self.taken.offset.saturating_sub(TAIL))? {
                return Ok(if self.has_stood_still() { self.next_at_hand() } else { Next::Pending });
            }
        }
    }

    /// No more lines will come, so the last entry of a log is whole.
    pub fn stop_waiting(&mut self) {
        self.waits = false;
    }

    fn has_other_header(&self) -> bool {
        matches!(&self.format, Format::Zeek(zeek) if zeek.has_changed)
    }

    fn has_stood_still(&mut self) -> bool {
        let end = self.start.offset + self.window.from(self.start.offset).len() as u64;
        let (_, since) = *self.still.insert(self.still.filter(|still| still.0 == end).unwrap_or((end, Instant::now())));
        matches!(self.format, Format::Log(_)) && since.elapsed() >= ENTRY_PATIENCE
    }

    /// The same, without reading more of the input.
    #[inline]
    pub fn next_at_hand(&mut self) -> Next {
        self.cut_next(false)
    }

    #[inline]
    fn cut_next(&mut self, waits: bool) -> Next {
        #[cfg(feature = "arrow")]
        if self.table().is_some() {
            return self.spell_row(self.end.offset);
        }
        if self.is_lost {
            return Next::Pending;
        }
        if self.start != self.end {
            (self.taken, self.start) = (self.end, self.end);
        }
        loop {
            let split = self.split(waits);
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
    fn split(&mut self, waits: bool) -> Split {
        let (bytes, at_end) = (self.window.from(self.start.offset), self.window.ended());
        if bytes.is_empty() {
            return Split::Incomplete;
        }
        let split = match &mut self.format {
            _ if self.cut.is_some() => return split_rest(bytes, at_end, &mut self.cut),
            Format::Csv { delimiter, .. } => csv::split(bytes, *delimiter, at_end, &mut self.cells),
            Format::Json(json) => json.split(bytes, at_end, self.window.encoding(), &mut self.cells),
            Format::Log(log) => log.split(bytes, at_end, waits, &mut self.cells),
            Format::Zeek(zeek) => zeek.split(bytes, at_end, &mut self.cells),
            #[cfg(feature = "arrow")]
            Format::Table(_) => Split::Incomplete,
        };
        if let (Some(encoding), Split::Row(_), Format::Csv { .. } | Format::Log(_) | Format::Zeek(_)) =
            (self.guessed_encoding(), &split, &self.format)
        {
            self.cells.decode(bytes, encoding);
        }
        if matches!(split, Split::Incomplete) && bytes.len() > MAX_ROW && !self.has_other_header() {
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
