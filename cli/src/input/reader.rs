//! Reading one input, a row ahead of the merge.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use whilst::TypeInfo;

use super::bytes::Window;
use super::catalogue::Catalogue;
use super::options::Reading;
use super::position::{Position, Positions};
use super::rejects::{BadRow, Fault, Rejects};
use super::route::Route;
use super::router::Router;
use super::rows::{Mark, Next, Rows};
use super::spec::Spec;
use crate::failure::{Failure, Result};
use crate::messages;

/// How many rows at the start of a file show its date order, decimal mark and epoch unit before any is stored. They
/// are looked at even when reading resumes further on, so that a file is always read the same way.
const SURVEYED_ROWS: usize = 1000;
/// The least that a field counts towards the size of a load.
const NULL_BYTES: usize = 4;

/// What all the inputs of a command share.
pub struct Context {
    pub catalogue: Arc<Catalogue>,
    pub reading: Reading,
    pub follow: bool,
    pub again: bool,
    /// Whether the inputs were opened anew, because another process reads them too.
    pub is_reopened: bool,
    pub positions: Positions,
    pub rejects: Rejects,
    pub progress: Arc<AtomicU64>,
    /// How many bytes of rows were read since the last load.
    pub bytes: usize,
}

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

enum Stage {
    /// The file is not open yet. A followed path may name none.
    Absent,
    Opened(Window),
    /// The layout is known, but the first row has not been dealt with.
    Laid(Box<Rows>),
    Reading(Box<Cursor>),
    Ended,
}

pub struct Reader {
    spec: Spec,
    stage: Stage,
    /// A pipe has no position, and is not followed past its end.
    is_file: bool,
    /// `--again` is not for the files that later take a followed file's place.
    is_first_file: bool,
}

struct Cursor {
    rows: Rows,
    router: Router,
    /// The route of the row that waits.
    route: usize,
    first: Mark,
    position_name: Option<String>,
}

impl Reader {
    /// Without a window, it waits for the file to appear.
    pub fn new(spec: Spec, window: Option<Window>) -> Self {
        let is_file = window.is_none() || spec.size().is_some();
        Reader { spec, stage: window.map_or(Stage::Absent, Stage::Opened), is_file, is_first_file: true }
    }

    pub fn is_file(&self) -> bool {
        self.is_file
    }

    /// Reads the next row, once the one before has been taken.
    #[inline]
    pub fn advance(&mut self, context: &mut Context) -> Result<Turn> {
        match &mut self.stage {
            Stage::Reading(cursor) => cursor.advance(&self.spec, context),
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
        let goes_on = context.follow && self.is_file;
        (self.stage, self.is_first_file) = (if goes_on { Stage::Absent } else { Stage::Ended }, false);
        goes_on
    }

    #[cold]
    fn begin(&mut self, context: &mut Context) -> Result<Turn> {
        loop {
            let (stage, turn) = match std::mem::replace(&mut self.stage, Stage::Ended) {
                Stage::Absent => match self.spec.open(&context.reading, context.follow, &context.progress) {
                    Ok(window) => (Stage::Opened(window), None),
                    Err(error) if context.follow && error.kind() == ErrorKind::NotFound => {
                        (Stage::Absent, Some(Turn::Pending))
                    }
                    Err(error) => return Err(self.spec.unreadable(&error)),
                },
                Stage::Opened(window) => {
                    let wanted = context.catalogue.wanted(&self.spec, &context.reading);
                    match Rows::open(window, context.reading.input_format, &wanted) {
                        Ok(Ok(rows)) => (Stage::Laid(Box::new(rows)), None),
                        Ok(Err(window)) => (Stage::Opened(window), Some(Turn::Pending)),
                        Err(error) => return Err(self.spec.unreadable(&error)),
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
        let file = self.spec.label();
        let mut next = rows.next().map_err(|error| self.spec.unreadable(&error))?;
        match next {
            Next::Pending => return Ok((Stage::Laid(rows), Some(Turn::Pending))),
            Next::End if self.is_file && !context.follow => messages::warn(format_args!("{file} has no rows")),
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
        let mut router = Router::new(Arc::clone(&context.catalogue), &self.spec, &context.reading, &rows);
        let route = router.route(&rows)?.ok().map(|route| &router.routes[route]);
        let position_name = self.is_file.then(|| self.position_name(route, rows.row().bytes, context)).transpose()?;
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
            messages::note_once(
                &file,
                format!("the header is on line {line}, and what stands above it is passed over"),
            );
        }
        let mut cursor = Cursor { rows: *rows, router, route: 0, first, position_name };
        cursor.survey()?;
        cursor.resume(&self.spec, context.again && self.is_first_file, context)?;
        Ok((Stage::Reading(Box::new(cursor)), None))
    }

    fn reject_banner(&self, rows: &mut Rows, top: Mark, count: usize, context: &mut Context) -> Result<()> {
        rows.rewind(top);
        for _ in 0..count {
            if let Next::Malformed(reason) = rows.next().map_err(|error| self.spec.unreadable(&error))? {
                reject(&self.spec, rows, *Fault::of_row(reason), context)?;
            }
        }
        Ok(())
    }

    /// Declaring another type can give the first row a route, or take its route away. The file stays the same one.
    fn position_name(&self, route: Option<&Route>, first_row: &[u8], context: &mut Context) -> Result<String> {
        let stream = self.spec.stream.as_deref();
        let unrouted = Position::name(&format!("?{}", context.reading.type_field), stream.unwrap_or(""), first_row);
        let mut names = match route {
            Some(route) => vec![Position::name(route.info.name(), &route.stream, first_row)],
            None => vec![unrouted.clone()],
        };
        if route.is_none() {
            let catalogue = &context.catalogue;
            let name =
                |info: &TypeInfo| Position::name(info.name(), stream.unwrap_or(catalogue.stream_of(info)), first_row);
            names.extend(catalogue.types.iter().map(name));
        } else if self.spec.type_name.is_none() {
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

impl Cursor {
    fn survey(&mut self) -> Result<()> {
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

    fn resume(&mut self, spec: &Spec, again: bool, context: &mut Context) -> Result<()> {
        let Some(name) = &self.position_name else { return Ok(()) };
        let Some(position) = context.positions.get(name)?.filter(|_| !again) else { return Ok(()) };
        let file = spec.label();
        if !position.resume(&mut self.rows, self.first).map_err(|error| spec.unreadable(&error))? {
            return Err(Failure::input(format!(
                "{file} has the same first row as a file that was read before, but differs further on or is shorter.\n\
                 Give --again to add all of its rows, including any that are stored already."
            )));
        }
        if !context.is_reopened {
            messages::note(format_args!("{file}: read before, up to line {}", self.rows.taken().lines.max(1)));
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self, spec: &Spec, context: &mut Context) -> Result<Turn> {
        loop {
            let fault = match self.rows.next().map_err(|error| spec.unreadable(&error))? {
                Next::Row => match self.read_row(context)? {
                    Ok(entry) => return Ok(Turn::Ready(entry)),
                    Err(_) if self.rows.repeats_header() => continue,
                    Err(fault) => fault,
                },
                Next::Malformed(reason) => Fault::of_row(reason),
                Next::Pending => return Ok(Turn::Pending),
                Next::End => return Ok(Turn::Ended),
            };
            reject(spec, &self.rows, *fault, context)?;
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

fn reject(spec: &Spec, rows: &Rows, fault: Fault, context: &mut Context) -> Result<()> {
    context.rejects.add(&BadRow::new(&spec.label(), rows.start().lines + 1, fault, rows.row().bytes))
}
