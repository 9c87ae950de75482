//! Runs and new monitors over time that retention has removed.

use serde_json::json;
use whilst::{ErrorKind, Match, Retention, Rules, Store};

use crate::support::*;

/// An order each 10 s, paid after 5 s, but for every seventh.
fn history(rules: &Rules) -> Store {
    let store = store_for(rules);
    put_many(&store, "Order", 0..1000, |second| (second % 10 == 0).then_some(second / 10));
    put_many(&store, "Paid", 0..1000, |second| (second % 10 == 5 && second / 10 % 7 != 0).then_some(second / 10));
    store
}

fn remove_half(store: &Store, type_name: &str) {
    store.set_retention(type_name, Retention::For(seconds(500))).unwrap();
    assert!(store.compact().unwrap().removed_rows > 0);
}

fn texts(matches: &[Match], from: i64) -> Vec<String> {
    let later = matches.iter().filter(|found| found.at() >= at(from));
    later.map(|found| format!("{} {} {:?}", found.rule(), found.at(), found.get("id"))).collect()
}

#[track_caller]
fn assert_true_and_whole_later(found: &[Match], before: &[Match]) {
    let truth = texts(before, 0);
    assert_eq!(texts(found, 0).iter().find(|text| !truth.contains(text)), None);
    assert_eq!(texts(found, 700), texts(before, 700));
    assert!(!texts(found, 700).is_empty());
}

#[test]
fn nothing_is_invented_and_nothing_is_missed_once_the_lookback_has_passed() {
    for text in [
        UNPAID,
        "rule R when $o : Order( $id : id ) not Paid( this before[0s,12s] $o ) then end",
        "rule R when Order( $id : id ) not Paid() over window:time(12s) then end",
        "rule R when accumulate( Paid() over window:time(40s); $id : count(); $id < 4 ) then end",
        "rule R when accumulate( Paid() over window:batch(40s); $id : count() ) then end",
        "rule R when $o : Order( $id : id ) accumulate( Paid( this after[0s,20s] $o ); $n : count(); $n < 2 ) then end",
        "rule R timer( int: 20s ) when $o : Order( $id : id ) not Paid( id == $id, this after[0s,9s] $o ) then end",
        "declare Late @role(event) id : long end
         rule A when $o : Order( $id : id ) not Paid( id == $id, this after[0s,9s] $o ) then insert( new Late( $id ) ); end
         rule B when accumulate( Late() over window:time(100s); $id : count() ) then end",
    ] {
        let rules = shop(text);
        let store = history(&rules);
        let before = all(store.replay(&rules));
        remove_half(&store, "Paid");
        let after = all(store.replay(&rules));
        assert_true_and_whole_later(&after, &before);
        let summary = store.replay(&rules).count().unwrap();
        assert!(summary.matched == after.len() as u64 && summary.warnings[0].contains("exact from"), "{summary:?}");
        let slices = store.replay(&rules).slices(3).unwrap();
        assert_eq!(Vec::from_iter(slices.iter().flat_map(|slice| all(store.replay(&rules).slice(slice)))), after);
        assert_true_and_whole_later(&settle(&mut store.monitor("m", &rules).open().unwrap()), &all(store.replay(&rules).as_seen_by("m")));
        assert_true_and_whole_later(&all(store.replay(&rules).as_seen_by("m")), &Vec::from_iter(before.into_iter().filter(|it| it.at() <= at(995))));
    }
}

#[test]
fn a_query_leaves_out_what_it_cannot_know_and_other_rules_lose_nothing() {
    let rules = shop(&format!("{UNPAID}{EVERY_ORDER}"));
    let store = history(&rules);
    let before = all(store.query(&rules, "Unpaid"));
    remove_half(&store, "Paid");
    assert_true_and_whole_later(&all(store.query(&rules, "Unpaid")), &before);
    assert_eq!(all(store.replay(&rules)).iter().filter(|found| found.rule() == "Ordered").count(), 100);
}

#[test]
fn what_is_exact_at_no_time_is_refused_until_the_gap_is_accepted() {
    for text in [
        "rule R when Order( $id : id ) not Paid( id == $id - 60 ) then end",
        "rule R when accumulate( Paid(); $id : count() ) then end",
    ] {
        let rules = shop(text);
        let store = history(&rules);
        remove_half(&store, "Paid");
        assert_eq!(
            [store.replay(&rules), store.query(&rules, "R")].map(|run| kind(run.count())),
            [Some(ErrorKind::Conflict); 2]
        );
        assert_eq!(kind(store.monitor("m", &rules).open()), Some(ErrorKind::Conflict));
        assert!(all(store.replay(&rules).accept_gap(true))[0].at() > at(485));
        assert!(!all(store.query(&rules, "R").range(at(500)..)).is_empty());
    }
}

#[test]
fn no_event_is_joined_with_a_fact_that_had_been_replaced() {
    let rules = shop(
        "declare Price @timestamp(ts)  ts : Date  item : String @key  id : long  end
         rule Priced when Order() Price( $id : id ) then end",
    );
    let store = history(&rules);
    store.append("Price", [0, 101, 401, 801].map(|id| json!({"ts": at(id), "item": "tea", "id": id}))).unwrap();
    let before = all(store.replay(&rules));
    remove_half(&store, "Price");
    assert_true_and_whole_later(&all(store.replay(&rules)), &before);
}
