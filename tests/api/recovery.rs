//! Restarts, and changes of rules and types.

use serde_json::json;
use whilst::{Clock, ErrorKind, Retention, Rules, Store};

use crate::support::*;

#[test]
fn a_restart_remembers_when_facts_took_effect() {
    let limits = "declare Limit  name : String @key  most : long  end
                  rule Over when Order( $id : id ) over window:time(10s)  Limit( most < $id ) then end\n";
    for (extra, closes) in [("", false), (ONCE_A_DAY, false), (ONCE_A_DAY, true)] {
        let (rules, store) = (shop(&format!("{limits}{extra}")), Store::temporary().unwrap());
        let limit = |most: i64| _ = store.append("Limit", [json!({"name": "n", "most": most})]).unwrap();
        let steps: [&dyn Fn(); 6] = [
            &|| limit(50),
            &|| put(&store, "Order", &[(0, 60), (20, 40), (25, 20), (21, 45)]),
            &|| limit(30),
            &|| put(&store, "Order", &[(32, 35)]),
            &|| limit(10),
            &|| advance(&store, 99),
        ];
        for step in steps {
            let mut monitor = store.monitor("m", &rules).open().unwrap();
            step();
            settle(&mut monitor);
            closes.then(|| monitor.close().unwrap());
        }
        let over: Vec<_> = stored(&store, "m").into_iter().filter(|found| found.rule() == "Over").collect();
        assert_eq!(brief(&over), [(0, 60), (25, 40), (25, 45), (32, 35), (32, 20), (32, 35)]);
        assert_eq!(brief(&all(store.replay(&shop(limits)))), brief(&over));
    }
}

#[test]
fn new_rules_take_over_in_silence_and_say_what_they_drop() {
    let store = Store::temporary().unwrap();
    let mut monitor = store.monitor("m", &shop(UNPAID)).open().unwrap();
    put(&store, "Order", &[(0, 1), (35, 2), (40, 3)]);
    assert_eq!(brief(&settle(&mut monitor)), [(30, 1)]);
    drop(monitor);
    assert_eq!(brief(&store.journal("m").unwrap().pending().unwrap()), [(65, 2), (70, 3)]);
    let mut monitor = store.monitor("m", &shop(&UNPAID.replace("$id : id", "$id : id != 2"))).open().unwrap();
    let notices = monitor.notices();
    assert!(notices.len() == 2 && notices[0].contains("have changed"), "{notices:?}");
    assert!(notices[1].contains("dropped") && notices[1].contains(r#""id":2"#), "{notices:?}");
    advance(&store, 99);
    settle(&mut monitor);
    assert_eq!(brief(&stored(&store, "m")), [(30, 1), (70, 3)]);
}

#[test]
fn options_and_globals_that_are_left_out_are_kept() {
    let rules = shop("global Long least; rule Big when Order( $id : id >= least ) then end");
    let store = Store::temporary().unwrap();
    store.monitor("m", &rules).lateness(seconds(5)).param("least", 2).label("big.drl").open().unwrap();
    put(&store, "Order", &[(3, 2), (1, 1), (2, 3), (8, 4)]);
    assert_eq!(brief(&settle(&mut store.monitor("m", &rules).open().unwrap())), [(2, 3), (3, 2)]);
    assert_eq!(store.journal("m").unwrap().label(), Some("big.drl"));
}

#[test]
fn types_may_grow_under_a_running_monitor() {
    let store = Store::temporary().unwrap();
    let mut monitor = store.monitor("m", &shop(ONCE_A_DAY)).open().unwrap();
    let declare = |text: &str| store.declare(&Rules::compile(text).unwrap()).unwrap();
    put(&store, "Order", &[(1, 1)]);
    settle(&mut monitor);
    monitor.close().unwrap();
    declare("declare Aaa x : long end declare Order @role(event) @timestamp(ts) ts : Date note : String end");
    put(&store, "Order", &[(2, 1), (3, 2)]);
    let mut monitor = store.monitor("m", &shop(ONCE_A_DAY)).open().unwrap();
    assert_eq!((brief(&settle(&mut monitor)), monitor.notices()), (vec![(3, 2)], vec![]));
    declare("declare Order @role(event) @timestamp(ts) ts : Date id : double end");
    store.append("Order", [json!({"ts": at(4), "id": 2.0}), json!({"ts": at(5), "id": 2.5})]).unwrap();
    let found: Vec<_> = settle(&mut monitor).iter().map(|found| (found.id(), found.get("id"))).collect();
    assert_eq!(found, [(Some(3), Some(2.5.into()))]);
}

#[test]
fn rules_that_fail_lose_nothing_once_they_are_mended() {
    let store = Store::temporary().unwrap();
    let hoard = shop(&format!("{EVERY_ORDER} rule Hoard when Tick( $id : id ) Paid( id == $id ) then end"));
    let mut monitor = store.monitor("m", &hoard).max_memory(100_000).open().unwrap();
    put(&store, "Order", &[(0, 1)]);
    settle(&mut monitor);
    put(&store, "Order", &[(0, 2)]);
    put_many(&store, "Tick", 0..40_000, Some);
    assert_eq!([kind(monitor.catch_up()), kind(monitor.catch_up())], [Some(ErrorKind::InvalidRule); 2]);
    drop(monitor);
    assert_eq!(brief(&settle(&mut store.monitor("m", &shop(EVERY_ORDER)).open().unwrap())), [(0, 2)]);
}

#[test]
fn a_new_enum_value_counts_at_once_and_costs_no_state() {
    let types = |values| {
        format!(
            "declare enum Level {values}; end  declare Log @role(event) @timestamp(ts) ts : Date  level : Level end"
        )
    };
    let rule = " rule Bad when accumulate( Log( level >= Level.HIGH ); $id : count(); $id > 0 ) then end";
    let rules = Rules::compile(&(types("LOW, HIGH") + rule)).unwrap();
    for restarts in [false, true] {
        let store = Store::temporary().unwrap();
        let mut monitor = frugal(&store, &rules).open().unwrap();
        store.set_retention("Log", Retention::Needed).unwrap();
        for second in 0..4 {
            store.append("Log", [json!({"ts": at(second), "level": "HIGH"})]).unwrap();
            settle(&mut monitor);
            monitor.close().unwrap();
            monitor = store.monitor("m", &rules).open().unwrap();
        }
        assert!(store.compact().unwrap().removed_rows > 0);
        store.declare(&Rules::compile(&types("LOW, HIGH, FATAL")).unwrap()).unwrap();
        store.append("Log", [json!({"ts": at(9), "level": "FATAL"})]).unwrap();
        if restarts {
            drop(monitor);
            monitor = store.monitor("m", &rules).open().unwrap();
        }
        assert_eq!((brief(&settle(&mut monitor)), monitor.notices()), (vec![(9, 5)], vec![]));
    }
}

#[test]
fn an_edit_of_the_rules_does_not_choose_another_clock() {
    let stamped = "declare Beat @role(event) end  rule Heard when Beat() then end";
    for (first, edited) in [(shop(EVERY_ORDER), stamped), (Rules::compile("").unwrap(), "")] {
        let store = Store::temporary().unwrap();
        settle(&mut store.monitor("m", &first).open().unwrap());
        settle(&mut store.monitor("m", &Rules::compile(edited).unwrap()).open().unwrap());
        assert_eq!(store.journal("m").unwrap().clock(), None);
    }
}

#[test]
fn the_first_rule_chooses_the_clock() {
    let store = Store::temporary().unwrap();
    for rule in ["", "rule Heard when Beat() then end"] {
        let rules = Rules::compile(&format!("declare Beat @role(event) end {rule}")).unwrap();
        let mut monitor = store.monitor("m", &rules).open().unwrap();
        settle(&mut monitor);
        assert_eq!(monitor.clock().is_some(), !rule.is_empty());
    }
}

#[test]
fn rules_that_read_only_facts_take_the_clock_of_the_store() {
    let store = store_for(&shop(""));
    let rules = Rules::compile("declare Vip id : long end  rule Known when Vip() then end").unwrap();
    settle(&mut store.monitor("m", &rules).open().unwrap());
    assert_eq!(store.journal("m").unwrap().clock(), None);
}

#[test]
fn a_monitor_that_is_refused_declares_nothing() {
    let store = Store::temporary().unwrap();
    let _open = store.monitor("m", &shop(EVERY_ORDER)).open().unwrap();
    let (types, wider) = (store.types().unwrap(), shop("declare Refund id : long end"));
    assert_eq!(kind(store.monitor("m", &wider).open()), Some(ErrorKind::Busy));
    assert_eq!(kind(store.monitor("other", &wider).param("none", 1).open()), Some(ErrorKind::InvalidArgument));
    let beat = store.monitor("other", &wider).clock(Clock::Heartbeat("Nothing".into()));
    assert_eq!(kind(beat.open()), Some(ErrorKind::InvalidArgument));
    assert_eq!(store.types().unwrap(), types);
}

#[test]
fn only_its_own_matches_are_acknowledged() {
    let (rules, store) = (shop(EVERY_ORDER), Store::temporary().unwrap());
    let [mut one, mut other] = ["one", "other"].map(|name| store.monitor(name, &rules).open().unwrap());
    put(&store, "Order", &[(0, 1)]);
    let (_, of_other) = (settle(&mut one), settle(&mut other));
    assert_eq!(kind(one.ack(&of_other[0])), Some(ErrorKind::InvalidArgument));
    assert_eq!(kind(one.ack(&stored(&store, "one")[0])), None);
}

#[test]
fn a_rule_and_a_query_cannot_share_the_name_that_stored_matches_go_by() {
    let text = "declare A x : long end  query Big A( $y : x ) end  rule Big when A( $x : x ) then end";
    assert_eq!(kind(Rules::compile(text)), Some(ErrorKind::InvalidRule));
}

#[test]
fn new_rules_see_facts_that_came_late_for_the_old_ones() {
    let price = "declare Price @timestamp(ts)  ts : Date  id : long  end\n";
    let store = Store::temporary().unwrap();
    let mut monitor = store.monitor("m", &shop(&format!("{price}{EVERY_ORDER}"))).open().unwrap();
    put(&store, "Order", &[(20, 1)]);
    settle(&mut monitor);
    put(&store, "Price", &[(10, 1)]);
    settle(&mut monitor);
    drop(monitor);
    let edited = shop(&format!("{price} rule Priced when Order( $id : id ) Price( id == $id ) then end"));
    put(&store, "Order", &[(30, 1)]);
    assert_eq!(brief(&settle(&mut store.monitor("m", &edited).open().unwrap())), [(30, 1)]);
}
