//! Decoding the rows of one open file, a row ahead of the merge.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::bookmark::{self, Bookmark};
use super::context::Context;
use super::recall::recall;
use super::survey::survey;
use crate::decode::{Fault, Router, SURVEYED_ROWS};
use crate::error::Result;
use crate::frame::{Mark, Next, Rows};
use crate::options::InputFormat;
use crate::source::Input;

/// The least that a field counts towards the size of a load.
const NULL_BYTES: usize = 4;
/// How long a quote may stay open while rows come in behind it.
const QUOTE_PATIENCE: Duration = Duration::from_secs(2);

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
    /// With the path of the file that is being read, which may be an old file of the input's.
    pub input: Input,
    pub rows: Rows,
    pub router: Router,
    /// The route of the row that waits.
    pub route: usize,
    pub first: Mark,
    /// A pipe has none.
    pub bookmark: Option<Bookmark>,
    /// Where the latest row begins, and whether it was good.
    pub latest: (Mark, bool),
    /// How many rows were rejected since this was last asked.
    pub rejected: u64,
    /// Whether the next row was read before, when it had no line end yet.
    pub rereads: bool,
    /// Whether a last row without a line end is only the start of one, and that start once it has come.
    pub carries: bool,
    pub carried: Vec<u8>,
    /// The row at which reading stands, and since when.
    stuck: Option<(Mark, Instant)>,
    has_begun: bool,
    /// Of the catalogue that it follows.
    edition: u64,
}

impl Cursor {
    /// For rows whose first is at `first`.
    pub fn new(input: Input, mut rows: Rows, mut router: Router, first: Mark) -> Result<Cursor> {
        survey(&mut rows, &mut router, first)?;
        let (latest, rejected, rereads) = ((first, false), 0, false);
        Ok(Cursor {
            input,
            rows,
            router,
            route: 0,
            first,
            bookmark: None,
            latest,
            rejected,
            rereads,
            carries: false,
            carried: Vec::new(),
            stuck: None,
            has_begun: false,
            edition: 0,
        })
    }

    /// Takes up reloaded rules from the present row on, and goes back to before it.
    #[cold]
    fn reload(&mut self, context: &Context) -> Result<()> {
        let start = self.rows.start();
        self.edition = context.catalogue.edition;
        self.rows.want(context.catalogue.wanted(&self.input, &context.options));
        self.rows.rewind(start);
        let successions = self.router.reload(Arc::clone(&context.catalogue), &self.rows)?;
        for _ in 0..if successions.is_empty() { 0 } else { SURVEYED_ROWS } {
            match self.rows.next_at_hand() {
                Next::Row => {
                    let is_new = |route: &usize| successions.iter().any(|(_, new)| new == route);
                    if let Some(route) = self.router.route(&self.rows)?.ok().filter(is_new) {
                        self.router.routes[route].survey(self.rows.row());
                    }
                }
                Next::Malformed(_) => {}
                Next::Pending | Next::End => break,
            }
        }
        for (old, new) in successions {
            self.router.routes[new].end_survey();
            self.router.hand_over(old, new);
        }
        self.rows.rewind(start);
        Ok(())
    }

    #[inline]
    pub fn advance(&mut self, context: &mut Context) -> Result<Turn> {
        loop {
            let next = match self.rows.next().map_err(|error| self.input.unreadable(error))? {
                Next::Pending => self.give_up_waiting(),
                next => next,
            };
            if self.edition != context.catalogue.edition && next == Next::Row {
                self.reload(context)?;
                continue;
            }
            if self.rereads && matches!(next, Next::Row | Next::Malformed(_)) && !self.has_grown(context)? {
                continue;
            }
            if self.carries && self.is_cut_off(&next) {
                self.carried = self.rows.row().bytes.to_vec();
                self.latest.0.offset = u64::MAX;
                continue;
            }
            let fault = match next {
                Next::Row => match self.read_row(context)? {
                    Ok(entry) => {
                        self.latest = (self.rows.start(), true);
                        return Ok(Turn::Ready(entry));
                    }
                    Err(_) if self.rows.repeats_header() => continue,
                    Err(_) if self.makes_room(context)? => continue,
                    Err(fault) => fault,
                },
                Next::Malformed(reason) => Fault::of_row(reason),
                Next::Pending => return Ok(Turn::Pending),
                Next::End => return Ok(Turn::Ended),
            };
            context.reject(&self.input, &self.rows, *fault)?;
            (self.latest, self.rejected) = ((self.rows.start(), false), self.rejected + 1);
        }
    }

    /// Whether the type of the row that was refused has grown, so that the row comes again.
    #[cold]
    fn makes_room(&mut self, context: &mut Context) -> Result<bool> {
        let Ok(route) = self.router.route(&self.rows)? else { return Ok(false) };
        context.make_room(&self.input, &mut self.rows, &mut self.router, route)
    }

    fn is_cut_off(&self, next: &Next) -> bool {
        // A JSON object shows its own end.
        let is_whole = *next == Next::Row && self.rows.format() == InputFormat::Json;
        !is_whole && self.rows.window().ended() && !matches!(self.rows.row().bytes, [] | [.., b'\n' | b'\r'])
    }

    /// Whether the row that had no line end has gained text. If so, what was stored of it is taken back.
    #[cold]
    fn has_grown(&mut self, context: &mut Context) -> Result<bool> {
        self.rereads = false;
        let Some(Bookmark { name, position, .. }) = &self.bookmark else { return Ok(true) };
        let Some(unended) = position.unended else { return Ok(true) };
        let known = position.mark(self.first).offset.saturating_sub(self.rows.start().offset);
        if self.rows.row().bytes.get(known as usize..).unwrap_or_default().trim_ascii().is_empty() {
            self.latest = (self.rows.start(), unended.is_stored);
            return Ok(false);
        }
        bookmark::withdraw(name, position, &self.input, self.rows.start().lines + 1, context).map(|()| true)
    }

    #[cold]
    fn give_up_waiting(&mut self) -> Next {
        let here = self.rows.start();
        if self.rows.window().from(here.offset).is_empty() {
            return Next::Pending;
        }
        let (_, since) =
            *self.stuck.insert(self.stuck.filter(|stuck| stuck.0 == here).unwrap_or((here, Instant::now())));
        if since.elapsed() < QUOTE_PATIENCE {
            return Next::Pending;
        }
        self.stuck = None;
        self.rows.give_up_quote()
    }

    #[inline]
    fn read_row(&mut self, context: &mut Context) -> Result<Result<i64, Box<Fault>>> {
        if !self.has_begun {
            self.has_begun = true;
            recall(&self.input, &self.rows, self.first, &mut self.router, context)?;
        }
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
