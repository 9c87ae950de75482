//! Cutting a run into slices for other processes.

use serde_json::json;
use whilst::{Columns, ErrorKind, Match, Retention, Rules, Run, Slice, Store};

use crate::support::*;

fn joined(run: impl Fn() -> Run, slices: &[Slice]) -> Vec<Match> {
    slices.iter().flat_map(|slice| all(run().slice(slice))).collect()
}

#[test]
fn slices_have_equal_counts_however_the_events_bunch_and_arrive() {
    let rules = shop(EVERY_ORDER);
    // Nine in ten fall in one hour of a year.
    let second = |index: i64| if index % 10 == 0 { index * 600 } else { 9_000_000 + index / 14 };
    for is_sorted in [true, false] {
        let mut seconds: Vec<i64> = (0..50_000).map(|index| second(index * 7_919 % 50_000)).collect();
        if is_sorted {
            seconds.sort_unstable();
        }
        let store = store_for(&rules);
        let mut write = store.write();
        write.columns("Order", Columns::new().timestamps("ts", seconds.into_iter().map(at))).unwrap();
        write.commit().unwrap();
        for from in [0, 9_002_000] {
            let run = || store.replay(&rules).range(at(from)..);
            let share = run().count().unwrap().matched / 7;
            let slices = run().slices(7).unwrap();
            let counts: Vec<u64> = slices.iter().map(|slice| run().slice(slice).count().unwrap().matched).collect();
            assert!(counts.len() == 7 && counts.iter().all(|count| count.abs_diff(share) < share / 20), "{counts:?}");
        }
    }
}

#[test]
fn workers_get_no_slices_that_would_only_read_each_other_again() {
    let rules = shop(UNPAID);
    let store = store_for(&rules);
    put(&store, "Order", &[(0, 0), (9_000_000, 0)]);
    assert_eq!(store.replay(&rules).slices_for(4).unwrap().len(), 1);
    let mut write = store.write();
    let burst = (0..270_000).map(|index| at(5_000 + index / 13_500));
    write.columns("Order", Columns::new().timestamps("ts", burst)).unwrap();
    write.commit().unwrap();
    assert_eq!(store.replay(&rules).slices(4).unwrap().len(), 4);
    assert_eq!(store.replay(&rules).slices_for(4).unwrap().len(), 2);
}

#[test]
fn a_length_window_is_cut_if_every_event_enters_it() {
    let cases = [
        ("accumulate( Order( $n : id ) over window:length( 70 ); $id : sum( $n ) )", 9),
        ("Paid( $id : id ) over window:time( 9s ) Order( id == $id ) over window:length( 30 )", 9),
        ("Paid( $id : id ) not Order( id == $id ) over window:length( 5 )", 1),
        (
            "Paid( $id : id ) over window:length( 1 ) accumulate( Order( id == $id ) over window:time( 1m ); count() )",
            9,
        ),
        ("accumulate( Order( $n : id == 3 ) over window:length( 70 ); $id : sum( $n ) )", 1),
        ("accumulate( Order( $n : id ) over window:length( 70 ) by id; $id : sum( $n ) )", 1),
    ];
    let store = store_for(&shop(""));
    // Each commit is a block. They overlap in time, and the orders pause.
    for block in 0..28 {
        let rows = Vec::from_iter((0..25).map(|row| (block * 100 + row * 7 % 25 * 5, (block + row * row) % 11)));
        put(&store, "Paid", &rows);
        if !(12..15).contains(&block) {
            put(&store, "Order", &rows);
        }
    }
    for (conditions, count) in cases {
        let rules = shop(&format!("rule R when {conditions} then end"));
        let run = || store.replay(&rules).drain(true);
        let slices = run().slices(9).unwrap();
        assert_eq!((slices.len(), joined(run, &slices)), (count, all(run())), "{conditions}");
    }
}

#[test]
fn an_unbounded_lookback_is_one_slice_with_its_reason() {
    let rules = shop(&format!("{UNPAID}{ONCE_A_DAY}"));
    let store = store_for(&rules);
    put_many(&store, "Order", 0..100, Some);
    let slices = store.replay(&rules).slices(4).unwrap();
    let reason = "the lookback of \"Daily\" has no bound: `@once` and `@cooldown` remember earlier firings";
    assert_eq!((slices.len(), slices[0].unsplit_because()), (1, Some(reason)));
    assert_eq!(store.replay(&shop(UNPAID)).slices(4).unwrap()[0].unsplit_because(), None);
    assert_eq!(kind(store.replay(&rules).slices(0)), Some(ErrorKind::InvalidArgument));
}

#[test]
fn a_slice_keeps_the_types_that_it_was_cut_with() {
    let rules = shop("rule Whole when $o : Order( $twice : id * 2 ) then end");
    let store = store_for(&rules);
    put_many(&store, "Order", 0..20, Some);
    let (before, slices) = (all(store.replay(&rules)), store.replay(&rules).slices(3).unwrap());
    let wider = "declare Order @role(event) @timestamp(ts)  ts : Date  id : double  note : String  end";
    store.declare(&Rules::compile(wider).unwrap()).unwrap();
    // So many small commits are folded into one block with the old rows, which are then stored as doubles.
    for second in 0..40 {
        store.append("Order", [json!({"ts": at(second), "id": 0.5, "note": "late"})]).unwrap();
    }
    assert_eq!(joined(|| store.replay(&rules), &slices), before);
    assert_eq!(slices[0].types()[0].fields().len(), 2);
}

#[test]
fn a_slice_fails_once_retention_has_taken_its_rows() {
    let rules = shop(EVERY_ORDER);
    let store = store_for(&rules);
    put_many(&store, "Order", 0..100, Some);
    let run = || store.replay(&rules);
    let slices = run().slices(2).unwrap();
    store.set_retention("Order", Retention::For(seconds(80))).unwrap();
    assert_eq!(store.compact().unwrap().removed_rows, 19);
    let error = run().slice(&slices[0]).run().unwrap_err();
    assert!(error.kind() == ErrorKind::Conflict && error.to_string().contains("retention"), "{error}");
    assert_eq!(all(run().slice(&slices[1])).len(), 50);

    // What was gone before the cut is a warning, as it is for a whole run.
    let (warnings, slices) = (run().count().unwrap().warnings, run().slices(2).unwrap());
    put(&store, "Order", &[(100, 100)]);
    assert_eq!((warnings.len(), run().slice(&slices[0]).count().unwrap().warnings), (1, warnings));
}

#[test]
fn a_slice_runs_only_as_it_was_cut_and_on_its_store_or_a_later_copy() {
    let (rules, machine, dir) = (shop(UNPAID), Machine::default(), tempfile::tempdir().unwrap());
    let [store, other] = [1_000, 2_000].map(|now| {
        machine.set(now);
        let store = machine.store();
        store.declare(&rules).unwrap();
        put_many(&store, "Order", 0..100, Some);
        store
    });
    let on_copy = |name: &str| {
        store.backup(dir.path().join(name)).unwrap();
        Store::open_read_only(dir.path().join(name)).unwrap()
    };
    let earlier = on_copy("earlier");
    [&store, &other].into_iter().zip([3_000, 4_000]).for_each(|(store, now)| {
        machine.set(now);
        put(store, "Order", &[(100, 100)]);
    });
    let (slices, later) = (store.replay(&rules).slices(3).unwrap(), on_copy("later"));
    assert_eq!(joined(|| later.replay(&rules), &slices), all(store.replay(&rules)));
    for wrong in [earlier, other, Store::temporary().unwrap()] {
        assert_eq!(kind(wrong.replay(&rules).slice(&slices[0]).run()), Some(ErrorKind::Conflict));
    }
    for wrong in [store.replay(&shop(EVERY_ORDER)), store.replay(&rules).drain(true), store.query(&rules, "Unpaid")] {
        assert_eq!(kind(wrong.slice(&slices[0]).run()), Some(ErrorKind::InvalidArgument));
    }
    let mut bytes: Vec<u8> = serde_json::from_value(json!(slices[0])).unwrap();
    bytes[3] ^= 1;
    assert!(serde_json::from_value::<Slice>(json!(bytes)).unwrap_err().to_string().contains("damaged"));
}

#[test]
fn a_run_that_finds_nothing_can_be_stopped() {
    let rules = shop("rule Never when $o : Order() Paid( this after[0s,1s] $o ) then end");
    let store = store_for(&rules);
    put_many(&store, "Order", 0..40_000, Some);
    assert!(store.replay(&rules).stop_when(|| true).count().unwrap().read < 40_000);
}
