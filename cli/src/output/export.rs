//! Parquet and Arrow IPC on standard output.

use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};
use whilst::{Match, Record};
pub use whilst_io::Layout;
use whilst_io::TableFormat;

use super::{Format, Printing};
use crate::failure::{Failure, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum AnyFormat {
    #[value(alias = "text")]
    Table,
    #[value(alias = "json")]
    Jsonl,
    Csv,
    Parquet,
    Arrow,
    ArrowStream,
}

/// As [`Printing`], for a command whose rows come to an end, and so can make a file with typed columns.
#[derive(Debug, Clone, Args)]
pub struct Exporting {
    /// How rows are printed [default: a table on a terminal, and JSON Lines otherwise]
    #[arg(long, value_name = "FORMAT")]
    format: Option<AnyFormat>,
}

pub enum Output {
    Text(Printing),
    Typed(Export),
}

pub struct Export(TableFormat);

impl Exporting {
    pub fn output(&self) -> Result<Output> {
        let text = |format| Ok(Output::Text(Printing { format }));
        let format = match self.format {
            None => return text(None),
            Some(AnyFormat::Table) => return text(Some(Format::Table)),
            Some(AnyFormat::Jsonl) => return text(Some(Format::Jsonl)),
            Some(AnyFormat::Csv) => return text(Some(Format::Csv)),
            Some(AnyFormat::Parquet) => TableFormat::Parquet,
            Some(AnyFormat::Arrow) => TableFormat::Arrow,
            Some(AnyFormat::ArrowStream) => TableFormat::ArrowStream,
        };
        if io::stdout().is_terminal() {
            return Err(Failure::usage(
                "Parquet and Arrow are not text; send them to a file, as with `> rows.parquet`",
            ));
        }
        Ok(Output::Typed(Export(format)))
    }

    /// For rows that can only be text, because of this `flag`.
    pub fn text_only(&self, flag: &str) -> Result<Printing> {
        match self.output() {
            Ok(Output::Text(printing)) => Ok(printing),
            _ => Err(Failure::usage(format!("{flag} cannot write Parquet or Arrow; give --format jsonl or csv"))),
        }
    }
}

#[cfg(feature = "arrow")]
mod writing {
    use std::io::{self, BufWriter, Stdout};

    use whilst_io::TableWriter;

    use super::*;

    type Table = TableWriter<BufWriter<Stdout>>;

    impl Export {
        pub fn matches(self, layout: Layout, rows: impl Iterator<Item = whilst::Result<Match>>) -> Result<()> {
            self.write(layout, rows, Table::add_match)
        }

        pub fn records(self, layout: Layout, rows: impl Iterator<Item = whilst::Result<Record>>) -> Result<()> {
            self.write(layout, rows, Table::add_record)
        }

        fn write<T>(
            self,
            layout: Layout,
            mut rows: impl Iterator<Item = whilst::Result<T>>,
            add: fn(&mut Table, &T) -> io::Result<()>,
        ) -> Result<()> {
            let mut table = Table::new(BufWriter::new(io::stdout()), self.0, layout).map_err(Failure::output)?;
            let written = rows.try_for_each(|row| add(&mut table, &row?).map_err(Failure::output));
            // The rows before a failure are still right.
            written.and(table.finish().map_err(Failure::output))
        }
    }
}

#[cfg(not(feature = "arrow"))]
impl Export {
    pub fn matches(self, _: Layout, _: impl Iterator<Item = whilst::Result<Match>>) -> Result<()> {
        Err(self.refuse())
    }

    pub fn records(self, _: Layout, _: impl Iterator<Item = whilst::Result<Record>>) -> Result<()> {
        Err(self.refuse())
    }

    fn refuse(self) -> Failure {
        Failure::usage(format!("{:?} needs a build with the feature `arrow`", self.0))
    }
}
