//! Decoding the rows of one open file, a row ahead of the merge.

use super::context::Context;
use crate::decode::{Fault, Route, Router};
use crate::error::Result;
use crate::frame::{Mark, Next, Rows};
use crate::source::Input;

/// How many rows at the start of a file show its date order, decimal mark and epoch unit before any is stored. They
/// are looked at even when reading resumes further on, so that a file is always read the same way.
const SURVEYED_ROWS: usize = 1000;
/// The least that a field counts towards the size of a load.
const NULL_BYTES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// A row with this entry time waits to be taken.
    Ready(i64),
    /// There is no whole row for now.
    Pending,
    /// Another input is reading a copy of the same file.
    Queued,
    Ended,
}

pub struct Cursor {
    pub rows: Rows,
    pub router: Router,
    /// The route of the row that waits.
    pub route: usize,
    pub first: Mark,
    pub position_name: Option<String>,
}

impl Cursor {
    pub fn survey(&mut self) -> Result<()> {
        for _ in 0..SURVEYED_ROWS {
            match self.rows.next_at_hand() {
                Next::Row => {
                    if let Ok(route) = self.router.route(&self.rows)? {
                        self.router.routes[route].survey(self.rows.row());
                    }
                }
                Next::Malformed(_) => {}
                Next::Pending | Next::End => break,
            }
        }
        self.router.routes.iter_mut().for_each(Route::share_decimal_mark);
        self.rows.rewind(self.first);
        Ok(())
    }

    #[inline]
    pub fn advance(&mut self, input: &Input, context: &mut Context) -> Result<Turn> {
        loop {
            let fault = match self.rows.next().map_err(|error| input.unreadable(error))? {
                Next::Row => match self.read_row(context)? {
                    Ok(entry) => return Ok(Turn::Ready(entry)),
                    Err(_) if self.rows.repeats_header() => continue,
                    Err(fault) => fault,
                },
                Next::Malformed(reason) => Fault::of_row(reason),
                Next::Pending => return Ok(Turn::Pending),
                Next::End => return Ok(Turn::Ended),
            };
            context.reject(input, &self.rows, *fault)?;
        }
    }

    #[inline]
    fn read_row(&mut self, context: &mut Context) -> Result<Result<i64, Box<Fault>>> {
        let row = self.rows.row();
        context.bytes += row.bytes.len();
        Ok(self.router.route(&self.rows)?.and_then(|route| {
            self.route = route;
            // A null takes room too, and a short row can have thousands.
            context.bytes += (NULL_BYTES * self.router.routes[route].fields.len()).saturating_sub(row.bytes.len());
            self.router.routes[route].read(row)
        }))
    }
}
