//! Rows whose file lacks something: its header, or the end of a quote.

use std::io;

use super::{Format, Mark, Next, Rows};
use crate::frame::names::{Wanted, are_alike};
use crate::frame::row;
use crate::frame::window::Window;
use crate::options::Options;

/// How far down a file's own header may be.
const HEAD_ROWS: usize = 50;

impl Rows {
    /// As `open`, but a file that has no header is read under this one. A writer does not repeat it after a truncation.
    pub fn open_under(
        header: Option<Vec<u8>>,
        mut window: Window,
        options: &Options,
        wanted: &Wanted,
    ) -> io::Result<Result<Rows, Window>> {
        let lent = header.map(|header| Rows::open(Window::on(header), options, wanted)).transpose()?;
        if let Some(mut rows) = lent.and_then(Result::ok).filter(|rows| rows.delimiter().is_some()) {
            window.extend(0)?;
            rows.go_on_in(window, 0);
            (rows.has_own_header, rows.header_below_title) = (false, None);
            if rows.lacks_header() {
                rows.rewind(Mark::default());
                return Ok(Ok(rows));
            }
            window = rows.window;
        }
        Rows::open(window, options, wanted)
    }

    fn lacks_header(&mut self) -> bool {
        let (mut good, mut bad) = (0, 0);
        while good + bad < HEAD_ROWS
            && let next @ (Next::Row | Next::Malformed(_)) = self.next_at_hand()
        {
            let cells = self.row().iter().map(|cell| String::from_utf8_lossy(cell.bytes));
            let names =
                cells.filter(|cell| !cell.is_empty() && self.columns().iter().any(|name| are_alike(cell, name)));
            // A new header may have gained or lost a column.
            let (found, all) = (names.count(), self.columns().iter().filter(|name| !name.is_empty()).count());
            if found >= all || (good == 0 && 2 * found > all) {
                return false;
            }
            *(if next == Next::Row { &mut good } else { &mut bad }) += 1;
        }
        good > 0 || (bad < 2 && !self.window.from(0).starts_with(b"{"))
    }

    /// Reads other bytes in the same format, as if so many lines stood above them.
    pub fn go_on_in(&mut self, window: Window, lines: u64) {
        self.window = window;
        self.rewind(Mark { offset: 0, lines });
    }

    /// Makes a bad row of a line that waits for its quote to be closed, if the lines behind it are rows of their own.
    pub fn give_up_quote(&mut self) -> Next {
        let bytes = self.window.from(self.start.offset);
        let (Format::Csv { delimiter, named, .. }, Some((_, extent))) = (&self.format, row::line(bytes, 0, false))
        else {
            return Next::Pending;
        };
        let is_row = |line: &[u8]| line.ends_with(b"\n") && memchr::memchr_iter(*delimiter, line).count() + 1 >= *named;
        if !bytes[extent.bytes..].split_inclusive(|&byte| byte == b'\n').any(is_row) {
            return Next::Pending;
        }
        self.end = self.start.after(extent);
        Next::Malformed("a quote is never closed".to_owned())
    }
}
