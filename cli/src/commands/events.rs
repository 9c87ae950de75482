//! `events` and `advance`.

use std::path::PathBuf;

use clap::Args;
use whilst::{ErrorKind, Timestamp};

use super::options::{Range, stores};
use crate::failure::{Failure, Result};
use crate::input::parse_time;
use crate::output::{Printer, Printing, print_text, report};

/// Print the stored events, in a form that `ingest` reads back
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  whilst events db --type Order --from 2026-01-05 --format csv
  whilst events db --count")]
pub struct Events {
    /// The store's folder
    store: PathBuf,
    /// Only this type; may be repeated. Facts are printed only when named
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
    #[command(flatten)]
    range: Range,
    /// Print only their number
    #[arg(long)]
    count: bool,
    #[command(flatten)]
    printing: Printing,
}

impl Events {
    pub fn run(self) -> Result<()> {
        let store = stores().open_read_only(&self.store)?;
        let events = self.types.iter().fold(store.events(), |events, name| events.of_type(name));
        let events = events.range(self.range.bounds()?);
        if self.count {
            return print_text(events.count()?);
        }
        let events = events.run()?;
        events.warnings().iter().for_each(report::warn);
        Printer::new(&self.printing).print_all(events, vec!["@type".to_owned(), "@seq".to_owned()])
    }
}

/// Record that every event before a time has been appended
///
/// Deadlines before it are then decided. A monitor prints what follows when it next runs.
#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  whilst advance db 2026-01-06T00:00:00Z\n  whilst advance db now")]
pub struct Advance {
    /// The store's folder
    store: PathBuf,
    /// A time, or `now`
    #[arg(value_parser = time_or_now)]
    time: Timestamp,
    /// Allow a time past the machine clock. It cannot be taken back
    #[arg(long)]
    force: bool,
}

fn time_or_now(text: &str) -> Result<Timestamp, String> {
    if text == "now" { Ok(Timestamp::now()) } else { parse_time(text) }
}

impl Advance {
    pub fn run(self) -> Result<()> {
        let mut write = stores().open(&self.store)?.write();
        if self.force {
            write.force_advance(self.time)
        } else {
            write.advance(self.time)
        }
        match write.commit() {
            Err(error) if error.kind() == ErrorKind::InvalidArgument => Err(Failure::usage(format!(
                "{} is past the machine clock, and every event before it would be late; give --force if that is meant",
                self.time
            ))),
            done => Ok(done.map(|_| report::say(format_args!("advanced to {}", self.time)))?),
        }
    }
}
