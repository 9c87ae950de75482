//! Small cases beside the laws, which the fixed seeds may not reach.

use serde_json::{Value as Json, json};
use whilst::Store;

use crate::product;

const NAME: &str = "watch";

/// Such a field is not in the rule's meaning, so the saved rows are kept, and must be converted.
#[test]
fn a_field_that_is_only_shown_can_become_a_double() {
    let text = "declare A @role( event ) @timestamp( ts )  ts : Date  x : long end
                declare B @role( event ) @timestamp( ts )  ts : Date end
                rule R when $a : A() over window:length( 1 )  B() then end
                rule S when accumulate( $each : A(); $a : first( $each ) )  B() then end";
    let store = Store::builder().temporary().unwrap();
    for (class, of, row) in [("long", "A", json!({"ts": 1_000, "x": 5})), ("double", "B", json!({"ts": 2_000}))] {
        let rules = whilst::Rules::builder().compile(&text.replace("long", class)).unwrap();
        store.declare(&rules).unwrap();
        let mut write = store.write();
        write.rows(of, [row]).unwrap();
        write.commit().unwrap();
        let mut monitor = store.monitor(NAME, &rules).open().unwrap();
        while monitor.catch_up().unwrap().is_some() {}
        monitor.close().unwrap();
    }
    let found = product::all(store.journal(NAME).unwrap().matches(0)).unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|it| &it["bindings"]["a"]["x"])), [&json!(5.0); 2]);
}

#[test]
fn a_monitor_that_is_opened_before_its_clock_reaches_the_first_event_takes_earlier_ones() {
    let rules = whilst::Rules::builder();
    let rules =
        rules.compile("declare A @role( event ) @timestamp( ts )  ts : Date end  rule R when A() then end").unwrap();
    let store = Store::builder().temporary().unwrap();
    store.declare(&rules).unwrap();
    let append = |ts: i64| {
        let mut write = store.write();
        write.rows("A", [json!({"ts": ts})]).unwrap();
        write.commit().unwrap();
    };
    append(5_000);
    let mut monitor = store.monitor(NAME, &rules).lateness(std::time::Duration::from_secs(3)).open().unwrap();
    [4_000, 9_000].into_iter().for_each(append);
    while monitor.catch_up().unwrap().is_some() {}
    let found = product::all(store.journal(NAME).unwrap().matches(0)).unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(crate::properties::at)), [4_000_000_000, 5_000_000_000]);
}

#[test]
fn a_pending_match_does_not_show_the_values_of_an_earlier_one() {
    let text = "declare A @role( event ) @timestamp( ts )  ts : Date  x : long end
                rule R when $a : A()  accumulate( A( this after[1s,2s] $a ); $n : count() )
                    accumulate( A( x == $n ); $like : count() ) then end";
    let rules = whilst::Rules::builder().compile(text).unwrap();
    let store = Store::builder().temporary().unwrap();
    store.declare(&rules).unwrap();
    let mut write = store.write();
    write.rows("A", [json!({"ts": 1_000, "x": 0}), json!({"ts": 9_000, "x": 1})]).unwrap();
    write.commit().unwrap();
    let mut found = store.replay(&rules).run().unwrap();
    assert_eq!(product::all(found.by_ref()).unwrap()[0]["bindings"]["like"], 1);
    let pending: Vec<_> = found.pending().iter().map(product::json).collect();
    assert_eq!(Vec::from_iter(pending.iter().map(|it| &it["bindings"]["like"])), [&Json::Null]);
}
