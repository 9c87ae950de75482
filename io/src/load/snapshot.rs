//! A file that is all of a lookup table. It is read whole each time it is saved, and the store finds what has changed.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use whilst::{FieldInfo, Timestamp, TypeInfo};

use super::context::Context;
use super::cursor::{Cursor, Turn};
use super::table::Table;
use crate::decode::nested::{has_members, outer_paths};
use crate::decode::{Part, Route, Router};
use crate::error::{Error, ErrorKind, Result};
use crate::frame::{Next, Rows, Window, simplify};
use crate::options::InputFormat;
use crate::source::{Input, Save, Saves, changed_at, nanos};

pub struct Snapshot {
    input: Input,
    path: PathBuf,
    info: TypeInfo,
    saves: Saves,
    was_read: bool,
    /// What waits for the next load.
    pub tables: Vec<Table>,
}

/// What one reading of the file has given.
#[derive(Default)]
struct Reading {
    parts: Vec<Part>,
    /// Why rows may be missing.
    doubt: Option<&'static str>,
}

pub fn is_lookup_table(info: &TypeInfo) -> bool {
    !info.is_event() && info.timestamp().is_none() && info.fields().any(FieldInfo::is_key)
}

/// None if the file has too little to tell its layout. While a save goes on, a last line without an end is left out.
fn open(input: &Input, save: Save, context: &Context, progress: bool) -> io::Result<Option<Rows>> {
    let options = context.options.clone().follow(save == Save::GoesOn);
    let progress = if progress { Arc::clone(&context.progress) } else { Arc::default() };
    let window = Window::open(input, &options, &progress)?;
    Ok(Rows::open(window, &options, &context.catalogue.wanted(input, &options))?.ok())
}

impl Snapshot {
    /// None for a pipe, for any other type, and for a file whose rows name their own types, which is a log of them.
    pub fn of(input: &Input, context: &Context) -> Option<Snapshot> {
        let info = context.catalogue.type_of(input).filter(is_lookup_table)?;
        let path = input.path.clone().filter(|path| input.size().is_some() || !path.exists())?;
        if input.type_name.is_none()
            && let Ok(Some(mut rows)) = open(input, Save::Over, context, false)
            && rows.next().is_ok()
            && rows.columns().contains(&context.options.type_field)
        {
            return None;
        }
        let saves = Saves::new(path.clone());
        Some(Snapshot { input: input.clone(), path, info, saves, was_read: false, tables: Vec::new() })
    }

    /// Its rows never wait for their turn, since they hold from the beginning.
    pub fn advance(&mut self, context: &mut Context) -> Result<Turn> {
        let follows = context.options.follow;
        // Reloaded rules may read more of the file.
        if let Some(info) = context.catalogue.find(self.info.name()).filter(|info| **info != self.info) {
            (self.info, self.saves) = (info.clone(), Saves::new(self.path.clone()));
        }
        match self.saves.next() {
            Ok(Some(Save::Cut)) => context.notices.warn(format!(
                "{} ends within a line that it had before, so the table stays as it was. If it is whole, end its last line",
                self.input.label()
            )),
            Ok(Some(save)) => self.load(save, context)?,
            Ok(None) => {}
            Err(error) if follows && error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(self.input.unreadable(error)),
        }
        Ok(if follows { Turn::Pending } else { Turn::Ended })
    }

    fn load(&mut self, save: Save, context: &mut Context) -> Result<()> {
        let (mut reading, follows, file) = (Reading::default(), context.options.follow, self.input.label());
        let outcome = self.read(save, context, &mut reading);
        if save == Save::Over && !self.saves.is_unchanged() {
            // It may be part one version and part the next.
            return if follows { Ok(()) } else { self.load(Save::GoesOn, context) };
        }
        match outcome {
            Err(error) if error.kind() == ErrorKind::Rejects => return Err(error),
            Err(_) if follows && save == Save::GoesOn => return Ok(()),
            // A slip in an editor must not stop a monitor, which has a good table.
            Err(error) if self.was_read => {
                context.notices.warn(format!("{error}\nThe table stays as it was until {file} is saved again."));
                return Ok(());
            }
            _ => {}
        }
        let doubt = if save == Save::GoesOn { Some("is still being written") } else { reading.doubt };
        if let Some(doubt) = doubt.filter(|_| outcome.is_ok() && !(follows && save == Save::GoesOn)) {
            context.notices.warn(format!("{file} {doubt}, so no {} is removed", self.info.name()));
        }
        let (is_partial, again) = (doubt.is_some() || outcome.is_err(), context.again && !self.was_read);
        let saved = changed_at(&self.path).and_then(|at| nanos(at).try_into().ok()).map(Timestamp::from_nanos);
        let (path, name) = (&self.path, self.input.table_name.as_ref().filter(|_| !self.input.is_listed));
        let table = |part| Table {
            part,
            path: path.clone(),
            name: name.cloned(),
            is_partial,
            again,
            saved,
            change: Default::default(),
        };
        self.tables.extend(reading.parts.into_iter().map(table));
        self.was_read = true;
        outcome
    }

    /// After an error, the reading has the rows before it.
    fn read(&self, save: Save, context: &mut Context, reading: &mut Reading) -> Result<()> {
        let unreadable = |error| self.input.unreadable(error);
        let Some(mut rows) = open(&self.input, save, context, true).map_err(unreadable)? else { return Ok(()) };
        let (mut next, top) = (rows.next().map_err(unreadable)?, rows.start());
        // JSON shows its columns only with its first good row.
        while let Next::Malformed(_) = next {
            next = rows.next_at_hand();
        }
        let is_empty = next == Next::End && rows.start() == top;
        if is_empty && !self.can_be_empty(&rows) {
            reading.doubt = Some("has no rows, and no header with the @key");
            return Ok(());
        }
        let in_array = !is_empty && rows.format() == InputFormat::Json && rows.bytes(0, top.offset).contains(&b'[');
        let router =
            Router::new(Arc::clone(&context.catalogue), &self.input, &context.options, &context.notices, &rows);
        let mut cursor = Cursor::new(self.input.clone(), rows, router, top)?;
        let outcome = take_all(&mut cursor, context);
        cursor.router.routes.iter().try_for_each(|route| self.check(route))?;
        reading.parts.extend(cursor.router.routes.iter_mut().map(Route::cut));
        let is_open = in_array && !cursor.rows.window().from(cursor.rows.taken().offset).contains(&b']');
        reading.doubt = (cursor.rejected > 0).then_some("has bad rows").or(is_open.then_some("lacks its closing `]`"));
        let stream = self.input.stream.as_deref().unwrap_or_else(|| context.catalogue.stream_of(&self.info));
        if reading.parts.iter().all(|part| part.stream != stream) {
            let (type_name, stream) = (self.info.name().to_owned(), stream.to_owned());
            reading.parts.push(Part { type_name, stream, rows: 0, columns: Vec::new(), times: None });
        }
        cursor.router.report_guesses(&cursor.rows);
        cursor.router.report_leftovers(&cursor.rows);
        outcome
    }

    /// A table with no rows says so by its header, or as `[]`. A file that has nothing may be a download that failed.
    fn can_be_empty(&self, rows: &Rows) -> bool {
        let has_column = |name: &str| rows.columns().iter().any(|column| simplify(column) == simplify(name));
        let is_named = |field: FieldInfo<'_>| {
            let column = field.source().first().map_or(field.name(), String::as_str);
            outer_paths(column).chain([column]).any(has_column)
        };
        match rows.format() {
            InputFormat::Text => false,
            _ if rows.columns().is_empty() => rows.window().from(0).contains(&b']'),
            _ => self.info.fields().filter(|it| is_plain_key(*it) && it.compute().is_none()).all(is_named),
        }
    }

    /// Without its key, every row would be one fact, and all the others would be removed.
    fn check(&self, route: &Route) -> Result<()> {
        let (file, name) = (self.input.label(), self.info.name());
        if route.info.name() != name {
            let other = route.info.name();
            return Err(Error::input(format!(
                "{file} is a table of {name}, and also has a {other}: name each row's type"
            )));
        }
        let mut keys = route.info.fields().zip(&route.fields).filter(|(field, _)| is_plain_key(*field));
        match keys.find_map(|(_, reader)| route.missing_source(reader)) {
            Some(column) => Err(Error::input(format!("{file} has no column `{column}`, which is a @key of {name}"))),
            None => Ok(()),
        }
    }
}

fn take_all(cursor: &mut Cursor, context: &mut Context) -> Result<()> {
    while let Turn::Ready(entry) = cursor.advance(context)? {
        cursor.router.routes[cursor.route].take(entry);
    }
    Ok(())
}

/// An object in a key needs no column of its own.
fn is_plain_key(field: FieldInfo<'_>) -> bool {
    field.is_key() && !has_members(&field.value_type()) && !field.name().contains('@')
}
