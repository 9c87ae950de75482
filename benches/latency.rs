//! From one append to its durable match, in process, taking turns with a raw write and sync.
//!
//! `cargo bench --bench latency -- FOLDER COUNT` prints both times of each turn, in seconds. `run.py latency` sums them up.

use std::error::Error;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::json;
use whilst::{Rules, Store};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let parent = arguments.next().map_or_else(|| env!("CARGO_TARGET_TMPDIR").into(), PathBuf::from);
    let count: i64 = arguments.next().map_or(Ok(10), |count| count.parse())?;
    let folder = tempfile::tempdir_in(parent)?;

    let rules = Rules::compile(include_str!("workloads/filter.drl"))?;
    let store = Store::create(folder.path().join("store"))?;
    store.declare(&rules)?;
    let mut monitor = store.monitor("latency", &rules).open()?;
    let mut file = File::create(folder.path().join("raw"))?;
    for ts in 0..count {
        let began = Instant::now();
        store.append("Tick", [json!({"ts": ts, "symbol": "S042", "price": 101.5, "volume": 1})])?;
        let found = monitor.poll(Duration::from_secs(10))?;
        let matched = began.elapsed();
        if !found.iter().map(|found| found.get("ts")).eq([Some(ts.into())]) {
            return Err(format!("the tick at {ts} gave {found:?}").into());
        }

        // It overwrites, so that the sync has no new size to record: the cheapest that there is.
        file.rewind()?;
        let began = Instant::now();
        file.write_all(&[ts as u8; 64])?;
        file.sync_data()?;
        println!("{} {}", matched.as_secs_f64(), began.elapsed().as_secs_f64());
    }
    Ok(())
}
