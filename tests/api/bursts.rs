//! Rows that make far more matches than a step holds, and the memory limit.

use serde_json::json;
use whilst::{Clock, Match, Monitor, Rules, Store};

use crate::support::*;

/// A step holds an eighth of this, which is some dozens of matches.
const LIMIT: usize = 100_000;
const MOST_GIVEN: usize = 400;

const PAIRS: &str = "rule Pair when $o : Order( $id : id ) Order( $other : id, this after[0s,1h] $o ) then end\n";

fn open(store: &Store, rules: &Rules) -> Monitor {
    store.monitor("m", rules).max_memory(LIMIT).open().unwrap()
}

fn contents(matches: &[Match]) -> Vec<String> {
    let content = |found: &Match| format!("{} {} {:?}", found.rule(), found.at(), Vec::from_iter(found.bindings()));
    matches.iter().map(content).collect()
}

/// Stops the monitor after every so many steps, by a crash and a clean exit in turn. Gives what is stored.
fn in_small_steps(store: &Store, rules: &Rules, restart_every: usize) -> Vec<Match> {
    let (mut monitor, mut given, mut steps) = (open(store, rules), Vec::new(), 0);
    while let Some(found) = monitor.catch_up().unwrap() {
        assert!(found.len() <= MOST_GIVEN, "{} matches in one step", found.len());
        found.last().into_iter().for_each(|last| monitor.ack(last).unwrap());
        given.extend(found);
        steps += 1;
        if steps % restart_every == 0 {
            let pending = monitor.pending();
            assert_eq!(monitor.summary().pending, pending.len() as u64);
            if steps % 2 == 0 {
                monitor.close().unwrap()
            } else {
                drop(monitor)
            }
            monitor = open(store, rules);
            assert_eq!(monitor.pending(), pending);
        }
    }
    assert!(steps > 5, "{steps} steps");
    assert_eq!(given, stored(store, "m"));
    assert!(given.iter().zip(1..).all(|(found, id)| found.id() == Some(id)));
    given
}

#[test]
fn a_burst_is_stored_in_small_steps_and_once_wherever_it_is_cut() {
    let late_pairs = "rule Late when $o : Order( $id : id ) $p : Order( this after[0s,1h] $o )
                      not Paid( id == $id, this after[0s,9s] $p ) then end\n";
    let ticks = "rule Ticking timer( int: 1s 1s ) when Order( $id : id < 4 ) then end\n";
    let shapes = [(PAIRS, 1), (PAIRS, 7), (PAIRS, 100), (late_pairs, 1), (ticks, 1)];
    for ((rule, a_second), extra) in shapes.into_iter().flat_map(|shape| [(shape, ""), (shape, ONCE_A_DAY)]) {
        for (is_history, restart_every) in [(true, 1), (false, 3)] {
            let rules = shop(&format!("{rule}{extra}"));
            let store = store_for(&rules);
            if !is_history {
                open(&store, &rules);
            }
            put(&store, "Order", &Vec::from_iter((0..40).map(|id| (id / a_second, id))));
            advance(&store, 300);
            let expected = all(store.replay(&rules).range(..at(300)));
            assert_eq!(contents(&in_small_steps(&store, &rules, restart_every)), contents(&expected), "{rule}{extra}");
        }
    }
}

#[test]
fn an_edit_in_the_middle_of_a_burst_takes_over_exactly_there() {
    for a_second in [1, 100] {
        let store = store_for(&shop(PAIRS));
        put(&store, "Order", &Vec::from_iter((0..40).map(|id| (id / a_second, id))));
        let (expected, mut edits) = (all(store.replay(&shop(PAIRS))), 0);
        loop {
            let mut monitor = open(&store, &shop(&format!("{PAIRS} // edit {edits}")));
            let Some(found) = monitor.catch_up().unwrap() else { break };
            found.last().into_iter().for_each(|last| monitor.ack(last).unwrap());
            edits += 1;
        }
        assert!(edits > 5);
        assert_eq!(contents(&stored(&store, "m")), contents(&expected));
    }
}

#[test]
fn an_edit_only_counts_very_many_pending_matches() {
    let unpaid = |least| {
        shop(&format!(
            "rule Unpaid when $o : Order( id >= {least} ) Order( this after[0s,1h] $o )
             not Paid( this after[0s,2h] $o ) then end"
        ))
    };
    let store = store_for(&unpaid(0));
    put_many(&store, "Order", 0..300, Some);
    settle(&mut store.monitor("m", &unpaid(0)).open().unwrap());
    let notices = store.monitor("m", &unpaid(298)).open().unwrap().notices().join("\n");
    assert!(
        notices.contains("45150 matches of the changed rules were pending, and 3 of all rules are now"),
        "{notices}"
    );
}

#[test]
fn facts_that_fire_much_at_the_origin_fire_once() {
    let rules = shop(&format!("declare Vip id : long end  rule Known when Vip( $id : id ) then end {PAIRS}"));
    let store = store_for(&rules);
    store.append("Vip", (0..150).map(|id| json!({"id": id}))).unwrap();
    put(&store, "Order", &Vec::from_iter((0..40).map(|id| (0, id))));
    assert_eq!(contents(&in_small_steps(&store, &rules, 1)), contents(&all(store.replay(&rules))));
}

#[test]
fn late_rows_are_filtered_a_few_at_a_time() {
    let filters: String = (0..100).map(|n| format!("rule F{n} when Order( $id : id ) then end\n")).collect();
    let store = Store::temporary().unwrap();
    let mut monitor = store.monitor("m", &shop(&filters)).open().unwrap();
    advance(&store, 1000);
    put_many(&store, "Order", 0..400, Some);
    let first = monitor.catch_up().unwrap().unwrap();
    monitor.ack(first.last().unwrap()).unwrap();
    drop(monitor);
    assert!(stored(&store, "m").len() < 35_000);
    settle(&mut store.monitor("m", &shop(&filters)).open().unwrap());
    let expected: Vec<_> = (0..400).flat_map(|id| [(id, id); 100]).collect();
    assert_eq!(brief(&stored(&store, "m")), expected);
}

#[test]
fn large_matches_are_given_a_few_at_a_time_and_again_so() {
    let rules = Rules::compile(
        "declare Note @role(event) @timestamp(ts) ts : Date text : String end  rule All when Note( $t : text ) then end",
    )
    .unwrap();
    let store = store_for(&rules);
    store.append("Note", (0..100).map(|second| json!({"ts": at(second), "text": "x".repeat(20_000)}))).unwrap();
    for _unacknowledged in 0..2 {
        let mut monitor = store.monitor("m", &rules).max_memory(3_000_000).open().unwrap();
        let steps: Vec<usize> = std::iter::from_fn(|| monitor.catch_up().unwrap()).map(|found| found.len()).collect();
        assert!(steps.iter().sum::<usize>() == 100 && steps.iter().all(|&count| count < 45), "{steps:?}");
    }
}

#[test]
fn the_limit_counts_events_that_wait_for_the_clock() {
    let (rules, store) = (shop(EVERY_ORDER), Store::temporary().unwrap());
    let mut monitor = store.monitor("m", &rules).clock(Clock::Manual).max_memory(LIMIT).open().unwrap();
    put_many(&store, "Order", 0..100, Some);
    assert!(settle(&mut monitor).is_empty());
    put_many(&store, "Order", 100..5000, Some);
    let error = monitor.catch_up().unwrap_err().to_string();
    assert!(error.contains("events wait for the clock") && error.contains("manual"), "{error}");
    drop(monitor);
    advance(&store, 5000);
    assert_eq!(settle(&mut store.monitor("m", &rules).max_memory(100 * LIMIT).open().unwrap()).len(), 5000);
}

#[test]
fn events_that_only_pass_through_are_not_counted() {
    let (rules, store) = (shop("rule Rare when Order( $id : id == 7 ) then end"), Store::temporary().unwrap());
    let mut monitor = open(&store, &rules);
    put_many(&store, "Order", 0..20_000, Some);
    assert_eq!(brief(&settle(&mut monitor)), [(7, 7)]);
}

#[test]
fn the_limit_counts_the_matches_of_one_moment() {
    let rules = shop(
        "rule Wide when Paid() $all : List() from collect( Order() over window:time(1h) )
                        Order( $id : id ) over window:time(1h) then end",
    );
    let store = store_for(&rules);
    put_many(&store, "Order", 0..100, Some);
    put(&store, "Paid", &[(100, 0)]);
    let error = open(&store, &rules).catch_up().unwrap_err().to_string();
    assert!(error.contains("\"Wide\" has more matches at one moment"), "{error}");
}
