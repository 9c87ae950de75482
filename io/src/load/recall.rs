//! A time in a repeated hour, or without a year, is placed by the rows above it. Where reading resumes at such a time,
//! those rows are looked at again, so that a file is read the same way however often that was broken off.

use std::sync::Arc;

use whilst::ValueType;

use super::context::Context;
use super::cursor::Cursor;
use crate::decode::{Route, Router};
use crate::error::Result;
use crate::frame::{Next, Row, Rows, Window};
use crate::source::{DiskFile, Until};

/// For a cursor at the first row that it reads.
#[cold]
pub fn recall(cursor: &mut Cursor, context: &Context) -> Result<()> {
    let here = cursor.rows.start().offset;
    let Some(file) = cursor.rows.window().file().filter(|_| here > cursor.first.offset) else { return Ok(()) };
    let Ok(route) = cursor.router.route(&cursor.rows)? else { return Ok(()) };
    rehearse(&mut cursor.router.routes[route], cursor.rows.row());
    if !cursor.router.routes[route].fields.iter().any(|field| field.parser.dates.leans_on_order()) {
        return Ok(());
    }
    let (input, options) = (&cursor.input, &context.options);
    let unreadable = |error| input.unreadable(error);
    let window = Window::new(Box::new(DiskFile::new(file.anew(), Until::End, Arc::default())), options);
    let header = Some(cursor.rows.header().to_vec()).filter(|header| !header.is_empty());
    let opened = Rows::open_under(header, window, options, &context.catalogue.wanted(input, options));
    let Ok(mut rows) = opened.map_err(unreadable)? else { return Ok(()) };
    let top = rows.start();
    rows.next_at_hand();
    let router = Router::new(Arc::clone(&context.catalogue), input, options, &context.notices, &rows);
    let Cursor { mut rows, mut router, .. } = Cursor::new(input.clone(), rows, router, top)?;
    loop {
        match rows.next().map_err(unreadable)? {
            Next::End => break,
            _ if rows.start().offset >= here => break,
            Next::Row => {
                router.route(&rows)?.into_iter().for_each(|route| rehearse(&mut router.routes[route], rows.row()))
            }
            Next::Malformed(_) | Next::Pending => {}
        }
    }
    for past in router.routes {
        let is_same = |route: &&mut Route| (route.info.name(), &route.stream) == (past.info.name(), &past.stream);
        let fields = cursor.router.routes.iter_mut().find(is_same).into_iter().flat_map(|route| &mut route.fields);
        fields.zip(past.fields).for_each(|(field, past)| field.parser.dates = past.parser.dates);
    }
    Ok(())
}

/// Reads the dates of a row, and keeps none.
fn rehearse(route: &mut Route, row: Row<'_>) {
    let is_date = route.info.fields().map(|field| field.value_type() == ValueType::Date);
    for (field, _) in route.fields.iter_mut().zip(is_date).filter(|(_, is_date)| *is_date) {
        let rows = field.column.len();
        field.read(row).ok();
        field.column.split_off(rows, 0);
    }
}
