//! The rows of a table. Its marks count rows.

use std::io;
use std::time::Duration;

use super::{Mark, Next, Rows};
use crate::frame::format::Format;
use crate::frame::names::Wanted;
use crate::frame::row::Cells;
use crate::frame::signature::Columnar;
use crate::frame::table::{Supply, Table};
use crate::frame::window::Window;

/// None if too little of the input has come. Inference waits for it, as it does for a first line.
pub(super) fn find(kind: Columnar, window: &mut Window, follow: bool, wanted: &Wanted) -> io::Result<Option<Format>> {
    loop {
        match Table::open(kind, window, follow, wanted)? {
            None if wanted.is_everything() => std::thread::sleep(Duration::from_millis(10)),
            table => return Ok(table.map(|table| Format::Table(Box::new(table)))),
        }
    }
}

impl Rows {
    #[inline]
    pub fn table(&self) -> Option<&Table> {
        if let Format::Table(table) = &self.format { Some(table) } else { None }
    }

    #[inline]
    pub fn table_and_cells(&mut self) -> Option<(&Table, &mut Cells)> {
        if let Format::Table(table) = &self.format { Some((table, &mut self.cells)) } else { None }
    }

    pub fn next_batch(&mut self) -> io::Result<Supply> {
        if let Format::Table(table) = &mut self.format { table.advance(&mut self.window) } else { Ok(Supply::End) }
    }

    /// Makes a row of the batch the present one. After the batch there is none.
    pub fn spell_row(&mut self, row: u64) -> Next {
        let mark = |rows| Mark { offset: rows, lines: rows };
        self.rewind(mark(row));
        match &mut self.format {
            Format::Table(table) if table.at_hand().contains(&row) => table.spell_row(row, &mut self.cells),
            _ => return Next::Pending,
        }
        self.end = mark(row + 1);
        Next::Row
    }

    pub(super) fn next_of_table(&mut self) -> io::Result<Next> {
        if self.next_at_hand() == Next::Row {
            return Ok(Next::Row);
        }
        Ok(match self.next_batch()? {
            Supply::Rows => self.next_at_hand(),
            Supply::Pending => Next::Pending,
            Supply::End => Next::End,
        })
    }
}
