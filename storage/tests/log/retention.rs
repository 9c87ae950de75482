//! What retention removes, what it keeps, and the room that a store takes.

use std::sync::Arc;

use whilst_storage::model::*;
use whilst_storage::*;

use crate::sim::scale;
use crate::support::*;

fn retaining(retention: Retention, options: Options) -> (tempfile::TempDir, Log) {
    let (dir, log) = create(options);
    log.write(|txn| txn.declare(&tick()).and_then(|_| txn.set_retention("Tick", retention))).unwrap();
    (dir, log)
}

fn hold(log: &Log, keeps_after: u64, from_second: i64) {
    let monitor = Monitor { keeps_after, needs: vec![("Tick".into(), at(from_second * SECOND))], ..Monitor::default() };
    log.write(|txn| txn.put_monitor("m", monitor)).unwrap();
}

fn first_kept(log: &Log) -> u64 {
    all(log, "Tick").unwrap()[0].seq.unwrap()
}

#[test]
fn routine_retention_removes_whole_blocks_and_compacting_the_rest() {
    let (_dir, log) = retaining(Retention::For(100 * SECOND), options(16));
    append(&log, &tick(), &ticks(1..=320));
    assert_eq!((log.apply_retention().unwrap().rows, first_kept(&log)), (208, 209));
    assert_eq!((log.compact().unwrap().rows, first_kept(&log)), (11, 220));
    let snapshot = log.snapshot().unwrap();
    let stream = &snapshot.streams()[0];
    assert_eq!(stream.removed, Some(Removed { seq: 219, end: at(219 * SECOND) }));
    assert_eq!((stream.rows, stream.entries), (101, Some((at(220 * SECOND), at(320 * SECOND)))));
    assert_eq!((snapshot.origin(), log.sizes().unwrap().segments), (Some(at(SECOND)), stream.bytes));
    assert_sound(&log);
}

#[test]
fn a_monitor_holds_what_it_has_not_read_and_what_it_looks_back_at() {
    let (_dir, log) = retaining(Retention::Needed, options(16));
    append(&log, &tick(), &ticks(1..=100));
    assert_eq!(log.compact().unwrap().rows, 0);
    for (keeps_after, from_second, first) in [(10, 50, 11), (90, 50, 50), (100, 1000, 100)] {
        hold(&log, keeps_after, from_second);
        log.compact().unwrap();
        assert_eq!(first_kept(&log), first);
    }
}

#[test]
fn one_event_far_ahead_removes_nothing() {
    let (_dir, log) = retaining(Retention::For(100 * SECOND), options(16));
    append(&log, &tick(), &ticks((1..=50).chain([NOW / SECOND + 7200])));
    assert_eq!(log.compact().unwrap().rows, 0);
}

#[test]
fn each_fact_keeps_its_first_version_and_the_one_in_force() {
    let (_dir, log) = create(options(16));
    let mut def = TypeDef { role: Role::Fact, ..event("Limit", &[("account", FieldType::Long)]) };
    def.fields[1].key = true;
    let version = |n: i64| vec![Value::Date(at(n * SECOND)), Value::Long(if n < 4 { 7 } else { 8 })];
    append(&log, &Arc::new(def), &Vec::from_iter((1..=40).map(version)));
    log.write(|txn| txn.set_retention("Limit", Retention::For(2 * SECOND))).unwrap();
    log.compact().unwrap();
    assert_eq!(seqs(&all(&log, "Limit").unwrap()), [1, 3, 4, 37, 38, 39, 40]);
    assert_sound(&log);
}

#[test]
fn a_scan_that_has_begun_outlives_its_rows() {
    let (_dir, log) = retaining(Retention::For(0), options(16));
    append(&log, &tick(), &ticks(1..=500));
    let (snapshot, spec) = (log.snapshot().unwrap(), ScanSpec::new(source(&tick(), DEFAULT_STREAM)));
    let begun = snapshot.scan(&spec).unwrap();
    assert_eq!((log.compact().unwrap().rows, begun.removed()), (499, None));
    assert_eq!(begun.map(|batch| batch.unwrap().len()).sum::<usize>(), 500);
    assert_eq!(snapshot.scan(&spec).unwrap().removed().map(|removed| removed.seq), Some(499));
}

#[test]
fn the_disk_levels_off_while_a_monitor_reads_on() {
    let (_dir, log) = retaining(Retention::Needed, options(64));
    let (_claim, mut sizes) = (log.claim("m").unwrap(), Vec::new());
    for round in 0..40 {
        // Now and then a row lasts long after the others of its segment have gone.
        append(
            &log,
            &tick(),
            &ticks((round * 500..(round + 1) * 500).map(|n| if n % 2000 == 0 { n + 9000 } else { n })),
        );
        hold(&log, log.snapshot().unwrap().end().seq, round * 500);
        log.apply_retention().unwrap();
        sizes.push(log.sizes().unwrap().segments);
    }
    assert!(sizes[30..].iter().max() <= sizes[..30].iter().max(), "{sizes:?}");
    assert!(sizes[39] < 8 * sizes[0], "{sizes:?}");
    assert_sound(&log);
}

#[test]
fn commits_of_one_event_take_little_more_room_than_a_bulk_load() {
    let (count, block_rows) = scale((600, 128), (1_000_000, Options::default().tuning.block_rows));
    let def = Arc::new(event("Trade", &[("symbol", FieldType::String), ("price", FieldType::Double)]));
    let mut random = Random(0);
    let mut trade = |n: i64| {
        let (time, symbol) = (NOW + n * 1_000_000 + random.below(1000) as i64 * 1000, random.below(500));
        vec![Value::Date(at(time)), Value::String(format!("S{symbol}").into()), Value::Double(n as f64 / 8.0)]
    };
    let rows = Vec::from_iter((0..count).map(&mut trade));
    let [single, bulk] = [1, 1 << 16].map(|per_commit| {
        let tuning = Tuning { block_rows, ..Options::default().tuning };
        let (_dir, log) = create(Options { durable: false, tuning, ..Options::default() });
        for rows in rows.chunks(per_commit) {
            append(&log, &def, rows);
        }
        assert_eq!(log.verify().unwrap().rows, count as u64);
        let dir = log.dir().to_owned();
        drop(log);
        Log::open(&dir, Access::Read, Options::default()).unwrap().sizes().unwrap()
    });
    println!("{count} commits of one event: {single:?}; in bulk: {bulk:?}");
    assert!(single.segments <= 2 * bulk.segments);
    // A few hundred rows are lost in the size of an empty index.
    assert!(single.index + single.segments <= 2 * (bulk.index + bulk.segments) + scale(1 << 20, 0));
}
