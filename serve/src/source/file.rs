//! Following files, folders and globs. `whilst-io` commits each file's position with its rows.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use whilst::{Store, Timestamp, TypeInfo};
use whilst_io::{Feed, Flow, Input, Inputs, TableWatch};

use super::decoding::{REJECTS_LIMIT, rejects};
use crate::config::{Reading, Source, SourceKind};
use crate::error::Result;
use crate::log::Log;
use crate::plan::Plan;
use crate::signal::Shared;
use crate::stats::SourceStats;
use crate::unit::LOOK_EVERY;
use crate::worker::{Context, TURN};

/// The longest that one load waits for other sources.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub fn follow(
    context: &Context,
    name: &str,
    paths: &[PathBuf],
    reading: &Reading,
    stats: &Shared<SourceStats>,
) -> Result<()> {
    let outcome = open(context, &context.hub.plan(), name, paths, reading).and_then(|(feed, edition)| {
        Following { context, stats, feed, flow: Flow::Backlog, counted: (0, 0) }.run(name, reading, edition)
    });
    // A source that has failed or ended holds no clock. Its rows are corrected for when they come.
    stats.update(|stats| {
        (stats.watermarks, stats.has_backlog, stats.reading_at, stats.is_opening) = (Vec::new(), false, None, false);
        stats.tables = TableWatch::default();
    });
    outcome
}

/// Before the monitors take a plan up. Each source meets any fault again, and tells it.
pub fn store_first_tables(plan: &Plan, store: &Store, log: &Log) {
    for (name, Source { kind, reading }) in &plan.config.sources {
        let SourceKind::File(paths) = kind else { continue };
        let (rules, inputs) = (plan.rules_for(reading), inputs(name, paths, reading));
        if let Ok(rows @ 1..) = whilst_io::store_first_tables(store, rules, inputs, reading.options()) {
            log.note(format_args!("stored the first rows of source.{name}: {rows}"));
        }
    }
}

fn inputs(name: &str, paths: &[PathBuf], reading: &Reading) -> Vec<Input> {
    let named = |input: Input| if paths.len() == 1 { input.table_name(name) } else { input };
    paths.iter().map(|path| named(reading.input(path))).collect()
}

fn open(context: &Context, plan: &Plan, name: &str, paths: &[PathBuf], reading: &Reading) -> Result<(Feed, u64)> {
    let store = &context.unit.store;
    let mut inputs = Inputs::open(inputs(name, paths, reading), reading.options().follow(true))?;
    let lacks_type = || {
        let is_own = |info: &TypeInfo| reading.type_name.as_ref().is_none_or(|own| own == info.name());
        store.types().map(|types| !types.iter().any(is_own))
    };
    // A type that was dropped under the server comes back as it would at a start.
    if lacks_type()? {
        plan.declare_from_rules(store)?;
    }
    if lacks_type()? {
        let text = inputs.declare(store)?;
        if !text.is_empty() {
            context.hub.log.note(format_args!("inferred anew from source.{name}:\n{text}"));
        }
    } else if let Some(known) = plan.inferred.get(name) {
        // So that a type which was inferred from these files grows with them.
        inputs.infer(known)?;
    }
    let inputs = inputs.skip_bad_rows(rejects(store)).limit_rejects(REJECTS_LIMIT);
    Ok((inputs.feed(store, plan.rules_for(reading))?, plan.edition))
}

struct Following<'a> {
    context: &'a Context,
    stats: &'a Shared<SourceStats>,
    feed: Feed,
    flow: Flow,
    /// The rows that were stored, and those that were rejected.
    counted: (u64, u64),
}

impl Following<'_> {
    fn run(mut self, name: &str, reading: &Reading, mut edition: u64) -> Result<()> {
        let Context { hub, stop, unit, .. } = self.context;
        self.publish();
        while self.flow != Flow::Done {
            let plan = hub.plan();
            if stop.is_set() {
                self.feed.stop();
            } else if std::mem::replace(&mut edition, plan.edition) != plan.edition {
                plan.rules_for(reading).map(|rules| self.feed.reload(rules)).transpose()?;
            } else {
                self.wait_for_others();
            }
            let (before, flow) =
                ((self.flow, self.counted), self.feed.step_after(TURN, || unit.wait_for_tables(Some(name))));
            self.flow = *flow.as_ref().unwrap_or(&Flow::Done);
            self.publish();
            if before != (flow?, self.counted) {
                unit.changed.notify();
            }
        }
        Ok(())
    }

    /// Rows that run ahead of another source's backlog would only wait in a monitor's memory.
    fn wait_for_others(&self) {
        let (own, began) = (self.stats.read(|stats| stats.reading_at), Instant::now());
        let is_behind = |other: &Shared<SourceStats>| other.read(|it| it.reading_at.is_some() && it.reading_at < own);
        while self.context.unit.sources.get().values().any(is_behind) && began.elapsed() < LONGEST_WAIT {
            std::thread::sleep(LOOK_EVERY);
        }
    }

    fn publish(&mut self) {
        self.feed.notices().iter().for_each(|notice| self.context.hub.log.tell(notice));
        let (feed, summary) = (&self.feed, self.feed.summary());
        let (rows, rejected) = std::mem::replace(&mut self.counted, (summary.rows(), summary.rejected));
        let latest = summary.stored.iter().filter_map(|stored| Some(stored.times?.1)).max();
        let reading_at = if summary.rows() == 0 { Some(Timestamp::MIN) } else { latest };
        self.stats.update(|stats| {
            (stats.rows, stats.rejected) =
                (stats.rows + summary.rows() - rows, stats.rejected + summary.rejected - rejected);
            stats.is_opening &= self.flow == Flow::Backlog && self.counted == (0, 0);
            stats.tables = feed.tables().clone();
            (stats.watermarks, stats.has_backlog) = (feed.watermarks().to_vec(), feed.has_backlog());
            (stats.latest, stats.reading_at) =
                (latest.or(stats.latest), reading_at.filter(|_| self.flow == Flow::Backlog));
        });
    }
}
