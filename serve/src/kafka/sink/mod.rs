//! The Kafka sink: each line is in the topic exactly once, for readers that see only what is committed.
//!
//! An `outlet` sends some lines and the cursor after them in one transaction. The cursor is in Kafka, among the `cursors` of a
//! compacted topic, since one in the store would repeat lines after a crash between the two commits. After any doubt the sink
//! begins anew: that fences its former self, settles the last transaction, and reads the cursor again.

mod cursors;
mod outlet;
mod record;

use std::time::Duration;

pub use cursors::{Cursors, read_committed};
pub use outlet::{HEADER, Outlet, flush};
pub use record::{Batch, Record};
use serde::{Deserialize, Serialize};

use super::outage::Outage;
use crate::config::KafkaSink;
use crate::error::{Error, Result};
use crate::signal::Shared;
use crate::stats::SinkStats;
use crate::tap::Tap;
use crate::worker::{Context, TURN};

/// A transaction costs the broker some writes, so lines that trickle in wait for so long after the last one.
pub const SPACING: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize)]
struct Cursor {
    /// The monitor's random id.
    monitor: String,
    last: u64,
}

pub fn send(context: &Context, name: &str, config: &KafkaSink, tap: &Tap, stats: &Shared<SinkStats>) -> Result<()> {
    let (Context { hub, unit, stop }, id) = (context, format!("whilst-{}-{name}", config.topic));
    let label = unit.label("sink", name);
    let open = || Outlet::open(config, &id, None, stop);
    let Some(Some(outlet)) = Outage::new(hub, &label).outlast(stop, open)? else { return Ok(()) };
    let Some(stored) = outlet.cursor::<Cursor>(stop)? else { return Ok(()) };
    let mut cursor = stored.unwrap_or_else(|| Cursor { monitor: tap.id.clone(), last: 0 });
    if cursor.monitor != tap.id {
        return Err(Error::usage(format!(
            "its cursor in Kafka is at line {} of another monitor than this one, which was dropped and made anew, restored from a \
             backup, or is in another store. Give the sink a new name: it then sends every line of this monitor",
            cursor.last
        ))
        .fatal());
    }
    stats.update(|stats| stats.error = None);
    while !stop.is_set() {
        stats.update(|stats| stats.delivered = cursor.last);
        if !tap.wait_beyond(cursor.last, TURN) {
            outlet.idle();
            continue;
        }
        let mut batch = Batch::default();
        for line in unit.store.journal(&tap.name)?.changes(cursor.last) {
            batch.push(Record::of(&line?, &tap.name, outlet.largest));
            if batch.is_full() {
                break;
            }
        }
        cursor.last = batch.records.last().map_or(cursor.last, |record| record.id);
        count(context, &label, &batch, stats, outlet.send(&batch.records, &cursor, stop))?;
        stop.sleep(if batch.is_full() { Duration::ZERO } else { SPACING });
    }
    Ok(())
}

/// Takes note of how the sending of a batch went.
pub fn count(
    context: &Context,
    label: &str,
    batch: &Batch,
    stats: &Shared<SinkStats>,
    outcome: Result<()>,
) -> Result<()> {
    let error = outcome.as_ref().err().map(Error::to_string);
    stats.update(|stats| (stats.retries, stats.error) = (stats.retries + u64::from(error.is_some()), error));
    for Record { id, .. } in batch.records.iter().filter(|record| record.is_shortened && outcome.is_ok()) {
        context.hub.log.warn(format_args!("{label}: line {id} is too large for Kafka, so only its heading was sent"));
        stats.update(|stats| stats.set_aside += 1);
    }
    outcome
}
