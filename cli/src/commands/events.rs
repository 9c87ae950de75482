//! `events`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use whilst::Record;
use whilst_io::sources_for_export;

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
        let mut sources = BTreeMap::new();
        for info in &types {
            sources.extend(sources_for_export(&store, info)?.map(|text| (info.name(), text)));
        }
        match self.exporting.output()? {
            Output::Text(printing) => {
                let printer = Printer::new(&printing).exporting();
                sources.retain(|_, _| printer.writes_json());
                let mut row = |record: Record| match sources.remove(record.type_name()) {
                    Some(sources) => Row::First { record, sources },
                    None => Row::Later(record),
                };
                printer.print_all(events.map(|record| record.map(&mut row)), blank_event(&types))
            }
            Output::Typed(export) => {
                let layout = Layout::of_records(&types);
                export.records(sources.into_iter().fold(layout, |it, (name, text)| it.with_sources(name, text)), events)
            }
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Row {
    /// Of a type whose keys an export must state.
    First {
        #[serde(flatten)]
        record: Record,
        #[serde(rename = "@sources")]
        sources: String,
    },
    Later(Record),
}
