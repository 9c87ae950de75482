//! A small shop, and a machine clock that the test moves.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use serde_json::json;
use whilst::{
    Columns, ErrorKind, Match, Monitor, MonitorBuilder, Result, Rules, Run, Store, Target, TimeSource, Timestamp,
};

const TYPES: &str = "
    declare Order @role(event) @timestamp(ts)  ts : Date  id : long  end
    declare Paid  @role(event) @timestamp(ts)  ts : Date  id : long  end
    declare Tick  @role(event) @timestamp(ts)  ts : Date  id : long  end
";

pub const UNPAID: &str =
    "rule Unpaid when $o : Order( $id : id ) not Paid( id == $id, this after[0s,30s] $o ) then end\n";
pub const EVERY_ORDER: &str = "rule Ordered when Order( $id : id ) then end\n";
/// Its lookback has no bound, so its monitor keeps checkpoints.
pub const ONCE_A_DAY: &str = "rule Daily @cooldown( 1d, $id ) when Order( $id : id ) then end\n";

pub fn shop(rules: &str) -> Rules {
    Rules::compile(&format!("{TYPES}{rules}")).unwrap()
}

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_millis(second * 1000)
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn store_for(rules: &Rules) -> Store {
    let store = Store::temporary().unwrap();
    store.declare(rules).unwrap();
    store
}

/// Appends a row for each (second, id), in one commit.
pub fn put(store: &Store, target: impl Into<Target>, rows: &[(i64, i64)]) {
    store.append(target, rows.iter().map(|&(second, id)| json!({"ts": at(second), "id": id}))).unwrap();
}

/// Appends a row for each of these seconds, with the id that `id` gives it if it gives one.
pub fn put_many(store: &Store, type_name: &str, range: std::ops::Range<i64>, id: impl Fn(i64) -> Option<i64>) {
    let (times, ids): (Vec<_>, Vec<_>) = range.filter_map(|second| Some((at(second), id(second)?))).unzip();
    let mut write = store.write();
    write.columns(type_name, Columns::new().timestamps("ts", times).i64("id", ids)).unwrap();
    write.commit().unwrap();
}

pub fn advance(store: &Store, second: i64) {
    let mut write = store.write();
    write.force_advance(at(second));
    write.commit().unwrap();
}

pub fn all(run: Run) -> Vec<Match> {
    run.run().unwrap().collect::<Result<_>>().unwrap()
}

/// Each match as the second at which it fired, and its `$id`.
pub fn brief(matches: &[Match]) -> Vec<(i64, i64)> {
    matches.iter().map(|found| (found.at().as_millis() / 1000, found.get("id").unwrap().as_i64().unwrap())).collect()
}

/// Lets a monitor do all that it can, and acknowledges what it gives.
pub fn settle(monitor: &mut Monitor) -> Vec<Match> {
    let mut matches = Vec::new();
    while let Some(found) = monitor.catch_up().unwrap() {
        matches.extend(found);
    }
    matches.extend(monitor.poll(Duration::ZERO).unwrap());
    matches.last().into_iter().for_each(|last| monitor.ack(last).unwrap());
    matches
}

/// A monitor for which `needed` retention keeps nothing but what it needs to recover.
pub fn frugal(store: &Store, rules: &Rules) -> MonitorBuilder {
    store.monitor("m", rules).final_after(Some(Duration::ZERO))
}

pub fn stored(store: &Store, monitor: &str) -> Vec<Match> {
    store.journal(monitor).unwrap().matches(0).collect::<Result<_>>().unwrap()
}

pub fn kind<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

#[derive(Clone, Default)]
pub struct Machine(Arc<AtomicI64>);

impl Machine {
    pub fn set(&self, second: i64) {
        self.0.store(second, Ordering::Relaxed);
    }

    pub fn store(&self) -> Store {
        Store::builder().time_source(self.clone()).temporary().unwrap()
    }
}

impl TimeSource for Machine {
    fn now(&self) -> Timestamp {
        at(self.0.load(Ordering::Relaxed))
    }
}
