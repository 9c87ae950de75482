//! A log through its files: opening each, knowing it again, resuming, and letting go of it.

use std::io;
use std::sync::Arc;

use whilst::TypeInfo;

use super::context::Context;
use super::cursor::{Cursor, Turn};
use super::position::{Position, Positions};
use crate::decode::{Fault, Route, Router};
use crate::error::{Error, ErrorKind, Result};
use crate::frame::{Mark, Next, Rows, Window};
use crate::options::Setting;
use crate::source::Input;

enum Stage {
    /// The file is not open yet. A followed path may name none.
    Absent,
    Opened(Window),
    /// The layout is known, but the first row has not been dealt with.
    Laid(Box<Rows>),
    Reading(Box<Cursor>),
    Ended,
}

pub struct Log {
    input: Input,
    stage: Stage,
    /// A pipe has no position, and is not followed past its end.
    is_file: bool,
    /// Reading again is not for the files that later take a followed file's place.
    is_first_file: bool,
}

impl Log {
    /// Without a window, it waits for the file to appear.
    pub fn new(input: Input, window: Option<Window>) -> Self {
        let is_file = window.is_none() || input.size().is_some();
        Log { input, stage: window.map_or(Stage::Absent, Stage::Opened), is_file, is_first_file: true }
    }

    pub fn is_file(&self) -> bool {
        self.is_file
    }

    /// Reads the next row, once the one before has been taken.
    #[inline]
    pub fn advance(&mut self, context: &mut Context) -> Result<Turn> {
        match &mut self.stage {
            Stage::Reading(cursor) => cursor.advance(&self.input, context),
            _ => self.begin(context),
        }
    }

    /// The route of the row that waits, and its index.
    #[inline]
    pub fn waiting_route(&mut self) -> Option<(usize, &mut Route)> {
        let Stage::Reading(cursor) = &mut self.stage else { return None };
        Some((cursor.route, cursor.router.routes.get_mut(cursor.route)?))
    }

    pub fn route(&mut self, index: usize) -> Option<&mut Route> {
        let Stage::Reading(cursor) = &mut self.stage else { return None };
        cursor.router.routes.get_mut(index)
    }

    /// Whether the file that it has begun was read before.
    pub fn has_position(&self, positions: &mut Positions) -> bool {
        let Stage::Reading(cursor) = &self.stage else { return false };
        cursor.position_name.as_ref().is_some_and(|name| matches!(positions.get(name), Ok(Some(_))))
    }

    /// Notes how far its rows have been taken, for the load that holds them.
    pub fn record_position(&self, positions: &mut Positions) {
        if let Stage::Reading(cursor) = &self.stage
            && let Some(name) = &cursor.position_name
            && let position = Position::of(&cursor.rows, cursor.first)
            && !position.is_start()
        {
            positions.set(name, position);
        }
    }

    pub fn report(&self, caught_up: bool) {
        if let Stage::Reading(cursor) = &self.stage {
            cursor.router.report_guesses(&cursor.rows);
            if caught_up {
                cursor.router.report_leftovers(&cursor.rows);
            }
        }
    }

    /// Lets go of a file that has ended, once its rows are in a load. True if another may take its place.
    pub fn close(&mut self, context: &mut Context) -> bool {
        self.report(true);
        if let Stage::Reading(cursor) = &self.stage
            && let Some(name) = &cursor.position_name
        {
            context.positions.release(name);
        }
        let goes_on = context.options.follow && self.is_file;
        (self.stage, self.is_first_file) = (if goes_on { Stage::Absent } else { Stage::Ended }, false);
        goes_on
    }

    #[cold]
    fn begin(&mut self, context: &mut Context) -> Result<Turn> {
        loop {
            let (stage, turn) = match std::mem::replace(&mut self.stage, Stage::Ended) {
                Stage::Absent => match Window::open(&self.input, &context.options, &context.progress) {
                    Ok(window) => (Stage::Opened(window), None),
                    Err(error) if context.options.follow && error.kind() == io::ErrorKind::NotFound => {
                        (Stage::Absent, Some(Turn::Pending))
                    }
                    Err(error) => return Err(self.input.unreadable(error)),
                },
                Stage::Opened(window) => {
                    let wanted = context.catalogue.wanted(&self.input, &context.options);
                    match Rows::open(window, &context.options, &wanted) {
                        Ok(Ok(rows)) => (Stage::Laid(Box::new(rows)), None),
                        Ok(Err(window)) => (Stage::Opened(window), Some(Turn::Pending)),
                        Err(error) => return Err(self.input.unreadable(error)),
                    }
                }
                Stage::Laid(rows) => self.start(rows, context)?,
                Stage::Reading(cursor) => {
                    self.stage = Stage::Reading(cursor);
                    return self.advance(context);
                }
                Stage::Ended => (Stage::Ended, Some(Turn::Ended)),
            };
            self.stage = stage;
            if let Some(turn) = turn {
                return Ok(turn);
            }
        }
    }

    /// Knows the file by its first well-formed row, and moves to where reading it stopped.
    fn start(&self, mut rows: Box<Rows>, context: &mut Context) -> Result<(Stage, Option<Turn>)> {
        let file = self.input.label();
        let mut next = rows.next().map_err(|error| self.input.unreadable(error))?;
        match next {
            Next::Pending => return Ok((Stage::Laid(rows), Some(Turn::Pending))),
            Next::End if self.is_file && !context.options.follow => context.notices.warn(format!("{file} has no rows")),
            _ => {}
        }
        if next == Next::End {
            return Ok((Stage::Ended, Some(Turn::Ended)));
        }
        // A program's banner tops each of its logs, so it cannot tell them apart.
        let (top, mut banner_rows) = (rows.start(), 0);
        while let Next::Malformed(_) = next {
            (next, banner_rows) = (rows.next_at_hand(), banner_rows + 1);
        }
        if next != Next::Row {
            self.reject_banner(&mut rows, top, banner_rows, context)?;
            return Ok((Stage::Laid(rows), None));
        }
        let mut router =
            Router::new(Arc::clone(&context.catalogue), &self.input, &context.options, &context.notices, &rows);
        let route = router.route(&rows)?.ok().map(|route| &router.routes[route]);
        let position_name = self.is_file.then(|| self.position_name(route, rows.opening(), context)).transpose()?;
        let first = rows.start();
        if position_name.as_ref().is_some_and(|name| !context.positions.claim(name)) {
            rows.rewind(top);
            return Ok((Stage::Laid(rows), Some(Turn::Queued)));
        }
        if position_name.as_ref().map(|name| context.positions.get(name)).transpose()?.flatten().is_none() {
            self.reject_banner(&mut rows, top, banner_rows, context)?;
        }
        rows.rewind(first);
        if let Some(line) = rows.header_below_title {
            context
                .notices
                .note_once(&file, format!("the header is on line {line}, and what stands above it is passed over"));
        }
        let mut cursor = Cursor { rows: *rows, router, route: 0, first, position_name };
        cursor.survey()?;
        self.resume(&mut cursor, context)?;
        Ok((Stage::Reading(Box::new(cursor)), None))
    }

    fn resume(&self, cursor: &mut Cursor, context: &mut Context) -> Result<()> {
        let Some(name) = &cursor.position_name else { return Ok(()) };
        let again = context.again && self.is_first_file;
        let Some(position) = context.positions.get(name)?.filter(|_| !again) else { return Ok(()) };
        let file = self.input.label();
        if !position.resume(&mut cursor.rows, cursor.first).map_err(|error| self.input.unreadable(error))? {
            return Err(Error::new(
                ErrorKind::Changed,
                format!(
                    "{file} has the same first row as a file that was read before, but differs further on or is shorter.\n\
                 Give {} to add all of its rows, including any that are stored already.",
                    context.options.name_of(Setting::Again)
                ),
            ));
        }
        if !context.is_reopened {
            context.notices.note(format!("{file}: read before, up to line {}", cursor.rows.taken().lines.max(1)));
        }
        Ok(())
    }

    fn reject_banner(&self, rows: &mut Rows, top: Mark, count: usize, context: &mut Context) -> Result<()> {
        rows.rewind(top);
        for _ in 0..count {
            if let Next::Malformed(reason) = rows.next().map_err(|error| self.input.unreadable(error))? {
                context.reject(&self.input, rows, *Fault::of_row(reason))?;
            }
        }
        Ok(())
    }

    /// Declaring another type can give the first row a route, or take its route away. The file stays the same one.
    fn position_name(&self, route: Option<&Route>, first_row: &[u8], context: &mut Context) -> Result<String> {
        let stream = self.input.stream.as_deref();
        let unrouted = Position::name(&format!("?{}", context.options.type_field), stream.unwrap_or(""), first_row);
        let mut names = match route {
            Some(route) => vec![Position::name(route.info.name(), &route.stream, first_row)],
            None => vec![unrouted.clone()],
        };
        if route.is_none() {
            let catalogue = &context.catalogue;
            let name =
                |info: &TypeInfo| Position::name(info.name(), stream.unwrap_or(catalogue.stream_of(info)), first_row);
            names.extend(catalogue.types.iter().map(name));
        } else if self.input.type_name.is_none() {
            names.push(unrouted);
        }
        for name in &names {
            if context.positions.get(name)?.is_some() {
                return Ok(name.clone());
            }
        }
        Ok(names.swap_remove(0))
    }
}
