//! What the readers of one feed share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::position::Positions;
use super::rejects::Rejects;
use crate::decode::{Catalogue, Fault, Router};
use crate::error::{Error, Result};
use crate::frame::{Mark, Next, Rows};
use crate::infer::Growth;
use crate::notice::Notices;
use crate::options::{Options, Setting};
use crate::source::{Input, Origin};

pub struct Context {
    pub catalogue: Arc<Catalogue>,
    pub growth: Arc<Growth>,
    pub options: Options,
    pub notices: Notices,
    pub again: bool,
    /// Whether the inputs were opened anew, because another process reads them too.
    pub is_reopened: bool,
    pub positions: Positions,
    pub rejects: Rejects,
    pub progress: Arc<AtomicU64>,
    /// How many bytes of rows were read since the last load.
    pub bytes: usize,
}

impl Context {
    pub fn reject(&mut self, input: &Input, rows: &Rows, fault: Fault) -> Result<()> {
        self.rejects.add(input, rows, fault, &self.options, &self.notices)
    }

    /// See [`Growth::make_room`].
    #[cold]
    pub fn make_room(&mut self, input: &Input, rows: &mut Rows, router: &mut Router, route: usize) -> Result<bool> {
        self.growth.make_room(&input.label(), rows, router, route, &mut self.catalogue)
    }

    /// After a failure, sets aside the rows that have been taken out of a pipe. Gives how many.
    pub fn salvage(&mut self, input: &Input, rows: &mut Rows, failure: &Error) -> Result<u64> {
        let Origin::Pipe(is_closing) = &rows.window().origin else { return Ok(0) };
        is_closing.store(true, Ordering::Relaxed);
        let Some((count @ 1.., path)) = self.rejects.salvage(input, rows, failure)? else { return Ok(0) };
        let (pipe, path, setting) = (input.label(), path.display(), self.options.name_of(Setting::Rejected));
        self.notices.warn(format!(
            "what was taken from {pipe} and not stored is set aside in {path} (rows: {count}); {setting} loads it"
        ));
        Ok(count)
    }

    /// Rejects the malformed rows from `top` on, except those before `done`. Gives how many.
    pub fn reject_banner(&mut self, input: &Input, rows: &mut Rows, top: Mark, count: usize, done: u64) -> Result<u64> {
        rows.rewind(top);
        let mut rejected = 0;
        for _ in 0..count {
            let next = Some(rows.next_at_hand()).filter(|next| *next != Next::Pending);
            if let Next::Malformed(reason) = next.unwrap_or_else(|| rows.give_up_quote())
                && rows.start().offset >= done
            {
                self.reject(input, rows, *Fault::of_row(reason))?;
                rejected += 1;
            }
        }
        Ok(rejected)
    }
}
