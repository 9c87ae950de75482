//! `events`.

use std::path::PathBuf;

use clap::Args;

use crate::failure::Result;
use crate::messages;
use crate::options::{Range, stores};
use crate::output::{Exporting, Layout, Output, Printer, blank_event, print_text};

/// Print the stored events, in a form that `ingest` reads back
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  whilst events db --type Order --from 2026-01-05 --format csv
  whilst events db --count")]
pub struct Events {
    /// The store's folder
    store: PathBuf,
    /// Only these types, with commas between them or one by one. Facts are printed only when named
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
    #[command(flatten)]
    range: Range,
    /// Print only their number
    #[arg(long)]
    count: bool,
    #[command(flatten)]
    exporting: Exporting,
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
        events.warnings().iter().for_each(messages::warn);
        let mut types = store.types()?;
        types.retain(|info| match &self.types[..] {
            [] => info.is_event(),
            named => named.iter().any(|name| name == info.name()),
        });
        for info in types.iter().filter(|info| info.is_event() && info.timestamp().is_none()) {
            let name = info.name();
            messages::warn(format_args!(
                "{name} has no @timestamp, so its times are not exported and `ingest` stamps it anew; `backup` keeps them"
            ));
        }
        match self.exporting.output()? {
            Output::Text(printing) => Printer::new(&printing).exporting().print_all(events, blank_event(&types)),
            Output::Typed(export) => export.records(Layout::of_records(&types), events),
        }
    }
}
