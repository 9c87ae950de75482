//! One store, with the sources, monitors and sinks that work on it. Only scale-out has more than one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use whilst::{Rules, Store, Timestamp, Watermark};

use crate::signal::{Shared, Signal};
use crate::stats::{SinkStats, SourceStats};
use crate::tap::Tap;

/// The longest that rows wait for a lookup table that is being saved.
const TABLE_WAIT: Duration = Duration::from_millis(2500);
/// How often a source that waits for others looks at them.
pub const LOOK_EVERY: Duration = Duration::from_millis(5);

pub struct Unit {
    pub store: Store,
    pub partition: Option<u32>,
    /// Wakes its monitors, once rows are committed and their source has said how far it has got.
    pub changed: Signal,
    pub taps: Shared<BTreeMap<String, Arc<Tap>>>,
    pub sources: Shared<BTreeMap<String, Shared<SourceStats>>>,
    pub sinks: Shared<BTreeMap<String, Shared<SinkStats>>>,
}

/// What a monitor's sources have yet to bring.
#[derive(Default)]
pub struct Outlook {
    pub watermarks: Vec<Watermark>,
    pub has_backlog: bool,
}

impl Unit {
    pub fn new(store: Store, partition: Option<u32>) -> Arc<Unit> {
        let (changed, taps, sources, sinks) = Default::default();
        Arc::new(Unit { store, partition, changed, taps, sources, sinks })
    }

    /// What a worker is called in messages, such as `source.orders`.
    pub fn label(&self, table: &str, name: &str) -> String {
        self.partition.map_or_else(|| format!("{table}.{name}"), |partition| format!("{table}.{name}/{partition}"))
    }

    /// It holds every clock until it first says how far it has got.
    pub fn add_source(&self, name: &str, kind: &'static str, type_name: Option<&str>) -> Shared<SourceStats> {
        let stats = Shared::new(SourceStats {
            kind,
            type_name: type_name.map(str::to_owned),
            watermarks: vec![Watermark::new(Vec::new(), Some(Timestamp::MIN), Duration::ZERO)],
            has_backlog: true,
            ..SourceStats::default()
        });
        self.sources.update(|sources| sources.insert(name.to_owned(), stats.clone()));
        stats
    }

    pub fn add_sink(&self, name: &str, kind: &'static str, monitor: &str) -> Shared<SinkStats> {
        let stats = Shared::new(SinkStats { kind, monitor: monitor.to_owned(), ..SinkStats::default() });
        self.sinks.update(|sinks| sinks.insert(name.to_owned(), stats.clone()));
        stats
    }

    /// Call it before committing rows, which may have been written after a lookup table was saved.
    pub fn wait_for_tables(&self, except: Option<&str>) {
        let (sources, began) = (self.sources.get(), Instant::now());
        let is_behind = |(name, stats): (&String, &Shared<SourceStats>)| {
            except != Some(name) && stats.read(|stats| stats.tables.clone()).is_behind()
        };
        while sources.iter().any(is_behind) && began.elapsed() < TABLE_WAIT {
            std::thread::sleep(LOOK_EVERY);
        }
    }

    pub fn tap(&self, monitor: &str) -> Option<Arc<Tap>> {
        self.taps.read(|taps| taps.get(monitor).cloned())
    }

    /// Of the sources whose type these rules read. Ask before the log is read, so that it is never ahead of the rows.
    pub fn outlook(&self, rules: &Rules) -> Outlook {
        let (sources, mut outlook) = (self.sources.get(), Outlook::default());
        let begins_backlog = |stats: &SourceStats| stats.arrivals.as_ref().is_some_and(|it| it.begins_backlog());
        let is_awaited = sources.values().any(|stats| stats.read(begins_backlog));
        for stats in sources.values() {
            stats.read(|stats| {
                if stats.type_name.as_ref().is_none_or(|name| !rules.streams(name).is_empty()) {
                    outlook.has_backlog |= stats.has_backlog;
                    outlook.watermarks.extend(stats.watermarks.iter().cloned());
                    outlook.watermarks.extend(stats.arrivals.iter().flat_map(|it| it.watermarks(is_awaited)));
                }
            });
        }
        outlook
    }
}
