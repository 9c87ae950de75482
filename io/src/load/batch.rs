//! A load: the rows of one commit.

use whilst::{Columns, ErrorKind, Store, Target};

use super::position::Move;
use super::table::{self, Table};
use crate::decode::Part;
use crate::error::Result;

/// Rows, and the positions that they bring their inputs to.
#[derive(Debug, Default)]
pub struct Load {
    /// They are stored first, so that the rows meet them.
    pub tables: Vec<Table>,
    pub parts: Vec<Part>,
    /// Of each part, once they are [prepared](Load::prepare).
    pub columns: Vec<Columns>,
    /// For each row in turn, its part.
    pub order: Vec<u32>,
    pub moves: Vec<Move>,
    /// The parts whose last row had no line end, each with the name under which that row's number is kept.
    pub unended: Vec<(usize, String)>,
    pub rejected: u64,
}

impl Load {
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty() && self.parts.is_empty() && self.moves.is_empty() && self.rejected == 0
    }

    /// Turns the parts' columns into the store's. Whichever thread has time for it may do so.
    pub fn prepare(&mut self) {
        if self.columns.is_empty() {
            self.columns = self.parts.iter_mut().map(Part::take_columns).collect();
        }
    }

    /// Stores the rows and the positions together. The parts are left without their columns. False if another
    /// process has stored rows of the same files meanwhile, and so nothing was.
    pub fn commit(&mut self, store: &Store) -> Result<bool> {
        if !table::commit(&mut self.tables, store)? {
            return Ok(false);
        }
        if self.parts.is_empty() && self.moves.is_empty() {
            return Ok(true);
        }
        let mut write = store.write();
        self.prepare();
        for (part, columns) in self.parts.iter().zip(self.columns.drain(..)) {
            write.columns(Target::new(&part.type_name).stream(&part.stream), columns)?;
        }
        if self.parts.len() > 1 {
            write.interleave(&self.order)?;
        }
        for Move { name, from, to } in &self.moves {
            write.position(name, from.as_deref(), to);
        }
        let receipt = match write.commit() {
            Err(error) if error.kind() == ErrorKind::Conflict => return Ok(false),
            other => other?,
        };
        if !self.unended.is_empty() {
            self.note_unended(store, receipt.seqs.start)?;
        }
        Ok(true)
    }

    /// Keeps what is needed to take such a row back, should its line turn out longer.
    fn note_unended(&self, store: &Store, first_seq: u64) -> Result<()> {
        let mut write = store.write();
        for (part, name) in &self.unended {
            if let Some(row) = self.order.iter().rposition(|of_row| *of_row as usize == *part) {
                write.position(name, store.position(name)?.as_deref(), &(first_seq + row as u64).to_le_bytes());
            }
        }
        Ok(write.commit().map(drop)?)
    }
}

impl Part {
    pub(super) fn take_columns(&mut self) -> Columns {
        let empty = Columns::new().row_count(self.rows).widening();
        self.columns.drain(..).fold(empty, |columns, (field, column)| column.add_to(columns, &field))
    }
}
