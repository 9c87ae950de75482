//! What a monitor reports, and how it hands its matches over.

use std::time::Duration;

use serde_json::json;
use whilst::{ErrorKind, Match, Start, Store};

use crate::support::*;

#[test]
fn a_match_is_given_again_until_it_is_acknowledged() {
    let (rules, store) = (shop(EVERY_ORDER), Store::temporary().unwrap());
    let open = || store.monitor("m", &rules).open().unwrap();
    let ids = |matches: &[Match]| matches.iter().map(|found| found.id().unwrap()).collect::<Vec<_>>();
    let mut monitor = open();
    put(&store, "Order", &[(1, 1), (2, 2), (3, 3)]);
    let found = monitor.poll(Duration::ZERO).unwrap();
    assert_eq!(ids(&found), [1, 2, 3]);
    assert_eq!(monitor.poll(Duration::ZERO).unwrap(), []);
    monitor.ack(&found[0]).unwrap();
    assert_eq!(kind(monitor.ack(&all(store.replay(&rules))[0])), Some(ErrorKind::InvalidArgument));
    drop(monitor);
    put(&store, "Order", &[(4, 4)]);
    assert_eq!(ids(&settle(&mut open())), [2, 3, 4]);
    assert_eq!(settle(&mut open()), []);
}

#[test]
fn a_stored_match_is_the_one_that_was_given() {
    let rules = shop(
        r#"declare Note @role(event)  text : String  weight : double  end
           rule All when
               $o : Order( $id : id, $ts : ts )
               accumulate( $p : Paid( this before[0s,1m] $o ); $paid : collectList( $p ) )
           then
               insert( new Note( "seen", 0.5 ) );
               System.out.println( "order " + $id );
               channels["out"].send( $id > 0 );
           end"#,
    );
    let store = store_for(&rules);
    store.append("Paid", [json!({"ts": 1})]).unwrap();
    put(&store, "Order", &[(1, 1), (2, -1)]);
    advance(&store, 3);
    let given = settle(&mut store.monitor("m", &rules).open().unwrap());
    assert_eq!((given.len(), given[0].outputs().len(), given[0].inserted().len()), (2, 2, 1));
    assert_eq!(stored(&store, "m"), given);
    assert_eq!(stored(&store, "m")[1].to_string(), given[1].to_string());
}

#[test]
fn a_waiting_poll_sees_another_thread_append() {
    let store = Store::temporary().unwrap();
    let mut monitor = store.monitor("m", &shop(EVERY_ORDER)).open().unwrap();
    let waiting = std::thread::spawn(move || monitor.poll(Duration::MAX).unwrap());
    put(&store, "Order", &[(1, 7)]);
    assert_eq!(brief(&waiting.join().unwrap()), [(1, 7)]);
}

#[test]
fn one_holder_at_a_time() {
    let (rules, store) = (shop(EVERY_ORDER), Store::temporary().unwrap());
    let monitor = store.monitor("m", &rules).open().unwrap();
    assert_eq!(kind(store.monitor("m", &rules).open()), Some(ErrorKind::Busy));
    assert_eq!(kind(store.drop_monitor("m")), Some(ErrorKind::Busy));
    drop(monitor);
    store.drop_monitor("m").unwrap();
    assert_eq!([kind(store.journal("m")), kind(store.drop_monitor("m"))], [Some(ErrorKind::NotFound); 2]);
}

#[test]
fn what_lies_before_the_start_only_warms_up() {
    let rules = shop(&format!("{UNPAID}{EVERY_ORDER}"));
    let store = store_for(&rules);
    put(&store, "Order", &[(0, 1), (10, 2), (20, 3)]);
    let mut from_now = store.monitor("now", &rules).start(Start::Now).open().unwrap();
    let mut from_ten = store.monitor("ten", &rules).start(Start::At(at(10))).open().unwrap();
    put(&store, "Order", &[(20, 4), (5, 5), (31, 6)]);
    assert_eq!(brief(&settle(&mut from_now)), [(20, 4), (30, 1), (31, 6)]);
    assert_eq!(brief(&settle(&mut from_ten)), [(10, 2), (20, 3), (20, 4), (30, 1), (31, 6)]);
}

#[test]
fn a_long_backlog_is_worked_off_in_steps_across_restarts() {
    let rules = shop(EVERY_ORDER);
    let store = store_for(&rules);
    put_many(&store, "Order", 0..40_000, Some);
    let mut steps = 0;
    loop {
        let mut monitor = store.monitor("m", &rules).open().unwrap();
        let Some(found) = monitor.catch_up().unwrap() else { break };
        found.last().into_iter().for_each(|last| monitor.ack(last).unwrap());
        steps += 1;
    }
    assert!(steps > 1 && brief(&stored(&store, "m")).into_iter().eq((0..40_000).map(|second| (second, second))));
}
