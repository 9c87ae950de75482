//! Printing rows as JSON Lines, CSV or a table.
//!
//! In CSV and tables, rows are held back until a flush, so that one header can cover them all. A header is written again
//! only when a later flush brings new columns.

use std::io::{self, IsTerminal, Write};

use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::Value;
use whilst::TypeInfo;

use super::columns::Columns;
use super::csv::Csv;
use super::outlet::Outlet;
use super::table::Table;
use crate::failure::{Failure, Result};
use crate::messages;
use crate::progress::{Progress, around_bar};
use crate::text::harmless_json;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[value(alias = "text")]
    Table,
    #[value(alias = "json")]
    Jsonl,
    Csv,
}

#[derive(Debug, Clone, Args)]
pub struct Printing {
    /// How rows are printed [default: a table on a terminal, and JSON Lines otherwise]
    #[arg(long, value_name = "FORMAT")]
    pub(super) format: Option<Format>,
}

pub(super) enum Sink {
    Lines,
    Csv(Csv),
    Table(Table),
}

pub struct Printer {
    pub(super) out: Outlet,
    pub(super) sink: Sink,
    on_terminal: bool,
    columns: Columns,
}

impl Printer {
    pub fn new(printing: &Printing) -> Self {
        let on_terminal = io::stdout().is_terminal();
        let into_csv =
            || std::fs::read_link("/dev/fd/1").is_ok_and(|path| path.extension().is_some_and(|it| it == "csv"));
        if printing.format.is_none() && into_csv() {
            messages::warn("this writes JSON Lines to a .csv file; for CSV, add --format csv");
        }
        let sink = match printing.format.unwrap_or(if on_terminal { Format::Table } else { Format::Jsonl }) {
            Format::Jsonl => Sink::Lines,
            Format::Csv => Sink::Csv(Csv::new(on_terminal)),
            Format::Table => Sink::Table(Table::default()),
        };
        let columns = Columns::new(matches!(sink, Sink::Table(_)));
        Printer { out: Outlet::default(), sink, on_terminal, columns }
    }

    pub fn writes_json(&self) -> bool {
        matches!(self.sink, Sink::Lines)
    }

    /// For rows that `ingest` may read back.
    pub fn exporting(mut self) -> Self {
        if let Sink::Csv(csv) = &mut self.sink {
            csv.marks_text = true;
        }
        self
    }

    pub fn print(&mut self, row: &impl Serialize) -> Result<()> {
        if self.on_terminal {
            // Rows that scroll by show progress well enough.
            Progress::clear();
        }
        self.write(row).map_err(Failure::output)
    }

    /// Makes sure that every row so far has left the process.
    pub fn flush(&mut self) -> Result<()> {
        let mut flush = || {
            match &mut self.sink {
                Sink::Lines => {}
                Sink::Csv(csv) => csv.flush(self.columns.names(), &mut self.out)?,
                Sink::Table(table) => table.flush(self.columns.names(), &mut self.out)?,
            }
            self.out.flush()
        };
        around_bar(&mut flush).map_err(Failure::output)
    }

    /// Prints all the rows. If there are none, CSV still gets a header, which is that of the `blank` row.
    pub fn print_all<T: Serialize>(
        mut self,
        rows: impl IntoIterator<Item = whilst::Result<T>>,
        blank: Value,
    ) -> Result<()> {
        let printed = rows.into_iter().try_for_each(|row| self.print(&row?));
        if self.columns.names().is_empty() && matches!(self.sink, Sink::Csv(_)) && printed.is_ok() {
            self.columns.flatten(blank);
        }
        // The rows before a failure are still right.
        printed.and(self.flush())
    }

    fn write(&mut self, row: &impl Serialize) -> io::Result<()> {
        if let Sink::Lines = self.sink {
            if self.on_terminal {
                return writeln!(self.out, "{}", harmless_json(&serde_json::to_string(row)?));
            }
            serde_json::to_writer(&mut self.out, row)?;
            return self.out.write_all(b"\n");
        }
        let cells = self.columns.flatten(serde_json::to_value(row)?);
        match &mut self.sink {
            Sink::Csv(csv) => csv.add(&cells),
            Sink::Table(table) => table.add(&cells, self.columns.names(), &mut self.out),
            Sink::Lines => Ok(()),
        }
    }
}

/// A row that has these keys, and no values.
pub fn blank_row<'a>(keys: impl IntoIterator<Item = &'a str>) -> Value {
    keys.into_iter().map(|key| (key, Value::Null)).collect()
}

/// The same for an event of any of these types.
pub fn blank_event<'a>(types: impl IntoIterator<Item = &'a TypeInfo>) -> Value {
    let fields = types.into_iter().flat_map(TypeInfo::members).map(|member| member.name);
    blank_row(["@type", "@seq"].into_iter().chain(fields))
}
