//! The rows of a table. Its marks count rows.

use std::io;

use super::{Mark, Next, Rows};
use crate::frame::format::Format;
use crate::frame::row::Cells;
use crate::frame::table::{Supply, Table};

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
