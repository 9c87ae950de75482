//! What sources have in common: the readers of the command line, and one file of bad rows.

use std::path::PathBuf;

use whilst::Store;
use whilst_io::{Decoded, Decoder, Messages};

use crate::error::{Error, Result};
use crate::hub::Hub;
use crate::signal::Shared;
use crate::stats::SourceStats;
use crate::worker::Context;

/// Of the file of bad rows. The one before it is kept too.
pub const REJECTS_LIMIT: u64 = 64 << 20;

pub fn rejects(store: &Store) -> PathBuf {
    store.path().join("rejects.jsonl")
}

/// For the present plan. `label` names the rows in messages, and up to its first dot may name their type.
pub fn decoder(context: &Context, source: &str, label: &str) -> Result<Decoder> {
    let plan = context.hub.plan();
    let reading = &plan.config.sources.get(source).ok_or_else(|| Error::usage("it has left the file"))?.reading;
    Ok(Decoder::new(&context.unit.store, plan.rules_for(reading), reading.input(label), reading.options())?)
}

pub fn messages(context: &Context, decoder: &Decoder) -> Result<Messages> {
    Ok(decoder.messages(rejects(&context.unit.store), REJECTS_LIMIT)?)
}

/// Once the rows are committed.
pub fn count(context: &Context, stats: &Shared<SourceStats>, rows: &Decoded) {
    rows.notices().iter().for_each(|notice| context.hub.log.tell_once(notice));
    stats.update(|stats| {
        (stats.rows, stats.rejected) = (stats.rows + rows.rows(), stats.rejected + rows.rejected());
        stats.latest = rows.times().map(|(_, latest)| latest).or(stats.latest);
    });
}

/// Stores the rows that were set aside, if their types have since been mended. A monitor that lacked them would be wrong.
pub fn store_mended(hub: &Hub, store: &Store) {
    let (plan, path) = (hub.plan(), rejects(store));
    // The file does not say which source a row came from, so it is read only if all would read it alike.
    let mut all = plan.config.sources.values().map(|source| source.reading.spelling());
    let Some(reading) = all.next().filter(|first| all.all(|other| other == *first)) else { return };
    match whilst_io::store_mended(store, plan.rules_for(&reading), &path, reading.options()) {
        Ok(0) => {}
        Ok(rows) => hub.log.note(format_args!("stored the rows of {} that are good by now: {rows}", path.display())),
        Err(error) => hub.log.warn(format_args!("the rows that were set aside could not be tried again: {error}")),
    }
}
