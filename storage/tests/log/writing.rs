//! What a transaction promises.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use whilst_storage::model::*;
use whilst_storage::*;

use crate::support::*;

#[test]
fn an_aborted_write_leaves_nothing() {
    let (_dir, log) = create(options(16));
    append(&log, &tick(), &ticks(0..10));
    let before = log.sizes().unwrap().segments;
    let aborted = log.write(|txn| {
        txn.append(&[part(&tick(), &ticks(10..900))])?;
        txn.append(&[part(&line(), &[vec![Value::Date(at(0)), Value::Null]])])?;
        txn.set_position(b"feed", Some(b"never set"), None)
    });
    assert_eq!(kind(aborted), ErrorKind::Conflict);
    assert_eq!(log.sizes().unwrap().segments, before);
    assert_eq!(log.snapshot().unwrap().types(), [tick()]);
    assert_eq!(append(&log, &tick(), &ticks(10..30)), 11);
    assert_eq!(seqs(&all(&log, "Tick").unwrap()), Vec::from_iter(1..=30));
    assert_sound(&log);
}

#[test]
fn an_append_must_number_each_row_once() {
    let (_dir, log) = create(options(16));
    let twice = [part(&tick(), &ticks([1, 2])), part(&tick(), &ticks([3]))];
    assert_eq!(kind(log.write(|txn| txn.append(&twice))), ErrorKind::InvalidEvent);
}

#[test]
fn a_position_moves_only_from_where_it_was_expected() {
    let (_dir, log) = create(options(16));
    let set = |key: &[u8], from, to| log.write(|txn| txn.set_position(key, from, to));
    set(b"a", None, Some(b"")).unwrap();
    set(b"b", None, Some(b"1")).unwrap();
    assert_eq!(kind(set(b"b", None, Some(b"2"))), ErrorKind::Conflict);
    set(b"b", Some(b"1"), Some(b"2")).unwrap();
    assert_eq!(log.position(b"b").unwrap().unwrap(), b"2");
    set(b"b", Some(b"2"), None).unwrap();
    assert_eq!((log.position(b"a").unwrap(), log.position(b"b").unwrap()), (Some(vec![]), None));
}

#[test]
fn stamps_never_go_back() {
    let (options, clock) = with_clock(options(16));
    let (_dir, log) = create(options);
    let def = Arc::new(TypeDef { timestamp: None, ..event("Stamped", &[]) });
    for now in [NOW, NOW - HOUR, NOW + 1] {
        clock.store(now, Ordering::Relaxed);
        append(&log, &def, &[vec![Value::Null]]);
    }
    let starts = all(&log, "Stamped").unwrap().into_iter().map(|row| row.interval.unwrap().0);
    assert_eq!(Vec::from_iter(starts), [NOW, NOW, NOW + 1].map(at));
}

#[test]
fn an_event_far_ahead_moves_the_horizon_only_when_the_machine_gets_there() {
    let (options, clock) = with_clock(options(16));
    let (_dir, log) = create(options);
    let (second, horizon) = (NOW / SECOND, || log.snapshot().unwrap().horizon().unwrap());
    assert_eq!(horizon(), None);
    append(&log, &tick(), &ticks([5, second + 10_000, second + 60, second + 20_000]));
    assert_eq!((log.snapshot().unwrap().origin(), horizon()), (Some(at(5 * SECOND)), Some(at(NOW + 60 * SECOND))));
    clock.store(NOW + 15_000 * SECOND, Ordering::Relaxed);
    assert_eq!(horizon(), Some(at(NOW + 10_000 * SECOND)));
    log.write(|txn| txn.advance(at(NOW + 12_000 * SECOND))).unwrap();
    assert_eq!(horizon(), Some(at(NOW + 12_000 * SECOND - 1)));
}

#[test]
fn a_writer_that_runs_out_of_patience_is_told_so() {
    let (dir, log) = create(options(16));
    let hasty = Options { patience: Some(Duration::ZERO), ..options(16) };
    let other = Log::open(dir.path(), Access::Write, hasty).unwrap();
    let waited = log.write(|_| Ok::<_, Error>(other.write(|txn| txn.advance(at(1))))).unwrap();
    assert_eq!(kind(waited), ErrorKind::Busy);
    other.write(|txn| txn.advance(at(1))).unwrap();
    assert_eq!(log.snapshot().unwrap().advanced_to(), Some(at(1)));
}

#[test]
fn a_monitor_is_claimed_by_one_at_a_time() {
    let (_dir, log) = create(options(16));
    let claim = log.claim("a").unwrap();
    assert_eq!(kind(log.claim("a")), ErrorKind::Busy);
    assert!(log.is_claimed("a").unwrap() && !log.is_claimed("b").unwrap());
    drop(claim);
    assert!(!log.is_claimed("a").unwrap());
}

#[test]
fn a_list_is_read_by_id_or_by_mark_and_can_be_trimmed() {
    let (_dir, log) = create(options(16));
    let entry = |id: u64| Entry { id, mark: (id * 37 % 50) as i64 - 25, bytes: vec![0xff; id as usize % 4] };
    for ids in [1..2, 2..4, 4..70, 70..71, 71..73] {
        let pushed = Vec::from_iter(ids.clone().map(entry).map(|entry| (entry.mark, entry.bytes)));
        assert_eq!(log.write(|txn| txn.push_entries("m", List::Matches, &pushed)).unwrap(), ids.start);
    }
    log.write(|txn| txn.trim_entries("m", List::Matches, 30)).unwrap();
    let (snapshot, read) = (log.snapshot().unwrap(), |entries: Result<Entries>| entries.unwrap().map(Result::unwrap));
    assert!(read(snapshot.entries("m", List::Matches, 0)).eq((30..73).map(entry)));
    assert!(read(snapshot.entries("m", List::Matches, 70)).eq((71..73).map(entry)));
    let mut marked = Vec::from_iter((30..73).map(entry).filter(|entry| (-5..=9).contains(&entry.mark)));
    marked.sort_by_key(|entry| entry.mark);
    assert!(read(snapshot.entries_marked("m", List::Matches, -5..=9)).eq(marked));
    assert_eq!(read(snapshot.entries("m", List::Late, 0)).count(), 0);

    log.write(|txn| txn.put_monitor("m", Monitor::default()).and_then(|()| txn.drop_monitor("m"))).unwrap();
    assert_eq!((log.snapshot().unwrap().list("m", List::Matches).last, log.sizes().unwrap().segments), (0, 0));
}

#[test]
fn a_log_that_is_mostly_ahead_of_the_machine_has_a_horizon_of_its_own() {
    let (_dir, log) = create(options(16));
    let (now, year) = (NOW / SECOND, 365 * 86_400);
    let horizon_after = |seconds: &[i64]| {
        append(&log, &tick(), &ticks(seconds.iter().copied()));
        log.snapshot().unwrap().horizon().unwrap().unwrap().as_nanos() / SECOND
    };
    assert_eq!(horizon_after(&[now - 2, now - 1, now + year, now + year + 1]), now - 1);
    assert_eq!(horizon_after(&Vec::from_iter(now + year + 2..=now + year + 60)), now + year + 60);
    assert_eq!(horizon_after(&[now + 30 * year]), now + year + 60);
}
