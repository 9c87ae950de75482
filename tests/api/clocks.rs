//! What moves a monitor's clock.

use std::time::Duration;

use serde_json::json;
use whilst::{Clock, ErrorKind, Rules, Store, Target};

use crate::support::*;

const TWO_STREAMS: &str = r#"rule Unpaid when
    $o : Order( $id : id )  not Paid( id == $id, this after[0s,30s] $o ) from entry-point "bank" then end"#;

fn stamped() -> Rules {
    let text = "declare Ping @role(event) id : long end
                rule Last when $p : Ping( $id : id ) not Ping( this after[1ms,30s] $p ) then end";
    Rules::compile(text).unwrap()
}

#[test]
fn the_slowest_stream_holds_the_clock_until_it_is_idle() {
    let machine = Machine::default();
    let store = machine.store();
    let mut monitor = store.monitor("m", &shop(TWO_STREAMS)).idle(Some(seconds(10))).open().unwrap();
    put(&store, "Order", &[(0, 1), (40, 2)]);
    assert_eq!((settle(&mut monitor), monitor.clock()), (vec![], None));
    put(&store, Target::new("Paid").stream("bank"), &[(20, 9)]);
    machine.set(9);
    put(&store, "Tick", &[(45, 0)]);
    assert_eq!((settle(&mut monitor), monitor.clock()), (vec![], Some(at(20))));
    machine.set(10);
    assert_eq!((monitor.catch_up().unwrap(), monitor.clock()), (None, Some(at(20))));
    assert_eq!((brief(&settle(&mut monitor)), monitor.clock()), (vec![(30, 1)], Some(at(45))));
}

#[test]
fn a_timeout_fires_on_a_stream_that_has_gone_quiet() {
    let (rules, machine) = (shop(UNPAID), Machine::default());
    let store = machine.store();
    let mut monitor = store.monitor("m", &rules).idle(Some(seconds(10))).open().unwrap();
    put(&store, "Order", &[(100, 1)]);
    machine.set(40);
    assert_eq!((settle(&mut monitor), monitor.clock()), (vec![], Some(at(130))));
    drop(monitor);
    // After a restart it waits out the idle time again, in case its sources restarted too.
    let mut monitor = store.monitor("m", &rules).open().unwrap();
    machine.set(49);
    assert_eq!((settle(&mut monitor), monitor.clock()), (vec![], Some(at(130))));
    machine.set(50);
    assert_eq!((brief(&settle(&mut monitor)), monitor.clock()), (vec![(130, 1)], Some(at(140))));
    assert_eq!(brief(&all(store.replay(&rules).as_seen_by("m"))), [(130, 1)]);
}

#[test]
fn only_heartbeats_or_advances_move_their_clocks() {
    let (rules, store) = (shop(UNPAID), Store::temporary().unwrap());
    let open = |name, clock| store.monitor(name, &rules).clock(clock).idle(Some(Duration::ZERO)).open();
    let mut beat = open("beat", Clock::Heartbeat("Tick".into())).unwrap();
    let mut manual = open("manual", Clock::Manual).unwrap();
    put(&store, "Order", &[(100, 3), (10, 2), (0, 1)]);
    put(&store, "Tick", &[(31, 0)]);
    assert_eq!((brief(&settle(&mut beat)), settle(&mut manual)), (vec![(30, 1)], vec![]));
    advance(&store, 41);
    assert_eq!((brief(&settle(&mut beat)), brief(&settle(&mut manual))), (vec![(40, 2)], vec![(30, 1), (40, 2)]));
    assert_eq!(kind(open("other", Clock::Heartbeat("Tock".into()))), Some(ErrorKind::InvalidArgument));
}

#[test]
fn the_system_clock_is_the_default_for_stamped_events() {
    let machine = Machine::default();
    let store = machine.store();
    let mut monitor = store.monitor("m", &stamped()).open().unwrap();
    store.append("Ping", [json!({"id": 1})]).unwrap();
    machine.set(30);
    assert_eq!(settle(&mut monitor), []);
    machine.set(31);
    assert_eq!(brief(&settle(&mut monitor)), [(30, 1)]);
}

#[test]
fn a_stamped_event_is_not_late_when_the_machine_clock_is_set_back() {
    let machine = Machine::default();
    let store = machine.store();
    let mut monitor = store.monitor("m", &stamped()).open().unwrap();
    for (id, (ahead, back)) in [(5, 2), (100, 50)].into_iter().enumerate() {
        machine.set(ahead);
        settle(&mut monitor);
        machine.set(back);
        store.append("Ping", [json!({"id": id})]).unwrap();
        settle(&mut monitor);
    }
    machine.set(200);
    settle(&mut monitor);
    assert_eq!((brief(&stored(&store, "m")), monitor.summary().late), (vec![(32, 0), (130, 1)], 0));
}

#[test]
fn an_event_from_the_far_future_waits() {
    let store = Machine::default().store();
    let mut monitor = store.monitor("m", &shop(EVERY_ORDER)).max_ahead(seconds(60)).open().unwrap();
    put(&store, "Order", &[(1, 1), (61, 2), (2, 3)]);
    assert_eq!(brief(&settle(&mut monitor)), [(1, 1), (2, 3)]);
    assert!(monitor.notices()[0].contains("far ahead"));
    advance(&store, 61);
    assert_eq!(brief(&settle(&mut monitor)), [(61, 2)]);
}
