//! A load: the rows of one commit.

use whilst::{Columns, ErrorKind, Store, Target};

use super::position::{Move, Position};
use crate::decode::Part;
use crate::error::Result;

/// Rows, and the positions that they bring their inputs to.
#[derive(Debug, Default)]
pub struct Load {
    pub parts: Vec<Part>,
    /// For each row in turn, its part.
    pub order: Vec<u32>,
    pub moves: Vec<Move>,
    pub rejected: u64,
}

impl Load {
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty() && self.moves.is_empty() && self.rejected == 0
    }

    /// Stores the rows and the positions together. The parts are left without their columns. False if another
    /// process has stored rows of the same files meanwhile, and so nothing was.
    pub fn commit(&mut self, store: &Store) -> Result<bool> {
        if self.parts.is_empty() && self.moves.is_empty() {
            return Ok(true);
        }
        let mut write = store.write();
        for part in &mut self.parts {
            let empty = Columns::new().row_count(part.rows);
            let columns = part.columns.drain(..).fold(empty, |columns, (field, column)| column.add_to(columns, &field));
            write.columns(Target::new(&part.type_name).stream(&part.stream), columns)?;
        }
        if self.parts.len() > 1 {
            write.interleave(&self.order)?;
        }
        for Move { name, from, to } in &self.moves {
            write.position(name, from.map(Position::to_bytes).as_deref(), &to.to_bytes());
        }
        match write.commit() {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(false),
            other => Ok(other.map(|_| true)?),
        }
    }
}
