//! Changing a monitor's rules costs only the rules that change.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use whilst::{Clock, EditOutcome, ErrorKind, Monitor, Retention, Store};

use crate::support::*;

const TOTAL: &str = "rule Total when accumulate( Order( $n : id ); $id : sum( $n ); $id > 0 ) then end\n";

fn open(store: &Store, rules: &str) -> Monitor {
    frugal(store, &shop(rules)).open().unwrap()
}

/// Opens the monitor, appends these orders, and gives what the rule with this name then tells.
fn run(store: &Store, rules: &str, name: &str, orders: &[(i64, i64)]) -> Vec<(i64, i64)> {
    let mut monitor = open(store, rules);
    put(store, "Order", orders);
    let mut found = settle(&mut monitor);
    monitor.close().unwrap();
    found.retain(|found| found.rule() == name);
    brief(&found)
}

/// A store from which retention has removed the orders at 0 and 100, with ids 1 and 2.
fn trimmed(rules: &str) -> Store {
    let store = store_for(&shop(rules));
    for order in [(0, 1), (100, 2), (200, 0), (300, 0)] {
        run(&store, rules, "", &[order]);
    }
    store.set_retention("Order", Retention::Needed).unwrap();
    assert!(store.compact().unwrap().removed_rows >= 2);
    store
}

fn burst(least: i64) -> String {
    format!(
        "rule Burst @once( $id ) when
         groupby( Order( $of : id ) over window:time( 10s ); $id : $of; $n : count(); $n >= {least} ) then end\n"
    )
}

#[test]
fn a_rule_keeps_its_state_whatever_happens_around_it() {
    let store = trimmed(&format!("{TOTAL}{EVERY_ORDER}"));
    let edits = [
        format!("// Why.\n{}{EVERY_ORDER}", TOTAL.replace("$n", "$each").replace(" when", "\n  salience 3\nwhen")),
        format!("{}{TOTAL}", EVERY_ORDER.replace("$id : id", "$id : id > 5")),
        format!("{TOTAL}{ONCE_A_DAY}{}", burst(2)),
        TOTAL.to_owned(),
    ];
    for (round, rules) in (1..).zip(edits) {
        assert_eq!(run(&store, &rules, "Total", &[(300 + round, 10)]), [(300 + round, 3 + 10 * round)], "{rules}");
    }
}

#[test]
fn a_comment_is_no_change_to_speak_of() {
    let store = trimmed(TOTAL);
    assert_eq!(open(&store, &format!("/* Why. */ {TOTAL}")).notices(), [""; 0]);
}

#[test]
fn accepting_a_gap_costs_only_the_rule_that_has_it() {
    let store = trimmed(TOTAL);
    let rules = format!("{TOTAL}{}", TOTAL.replace("Total", "Again"));
    let refusal = store.monitor("m", &shop(&rules)).open().unwrap_err();
    assert!(refusal.kind() == ErrorKind::Conflict && refusal.to_string().contains("\"Again\""), "{refusal}");
    store.monitor("m", &shop(&rules)).accept_gap(true).open().unwrap();
    assert_eq!(run(&store, &rules, "Total", &[(400, 10)]), [(400, 13)]);
    assert_eq!(run(&store, &rules, "Again", &[(500, 10)]), [(500, 20)]);
}

#[test]
fn a_cooldown_outlasts_a_change_of_its_own_rule() {
    let store = trimmed(ONCE_A_DAY);
    let changed = ONCE_A_DAY.replace("$id : id", "$id : id < 9").replace("1d", "10m");
    assert_eq!(run(&store, &changed, "Daily", &[(599, 1), (600, 1), (600, 2), (601, 3)]), [(600, 1), (601, 3)]);
}

#[test]
fn only_an_alert_that_was_told_starts_a_cooldown() {
    let (store, narrow) = (store_for(&shop("")), ONCE_A_DAY.replace("$id : id", "$id : id == 1"));
    assert_eq!(run(&store, &narrow, "Daily", &[(0, 1), (1, 2)]), [(0, 1)]);
    assert_eq!(run(&store, ONCE_A_DAY, "Daily", &[(2, 1), (3, 2)]), [(3, 2)]);
    let other = ONCE_A_DAY.replace("Daily", "New");
    assert_eq!(run(&store, &other, "New", &[(4, 1), (5, 1)]), [(4, 1)]);
}

#[test]
fn a_rule_that_gains_a_cooldown_does_not_repeat_what_it_has_just_told() {
    let store = store_for(&shop(""));
    run(&store, &ONCE_A_DAY.replace("@cooldown( 1d, $id )", ""), "Daily", &[(0, 1), (100, 3)]);
    assert_eq!(run(&store, ONCE_A_DAY, "Daily", &[(200, 1), (201, 2)]), [(201, 2)]);
}

#[test]
fn an_episode_that_holds_at_a_change_is_told_once() {
    let store = store_for(&shop(""));
    let orders = [(0, 3), (1, 3), (100, 1), (101, 1), (102, 1), (103, 2), (104, 2)];
    assert_eq!(run(&store, &burst(3), "Burst", &orders), [(102, 1)]);
    // The episode of 1 has been told, and that of 3 is over.
    assert_eq!(run(&store, &burst(2), "Burst", &[(105, 1), (105, 2)]), [(104, 2)]);
    assert_eq!(run(&store, &burst(2), "Burst", &[(106, 1), (106, 2), (200, 2), (201, 2)]), [(201, 2)]);
}

#[test]
fn an_old_episode_is_told_with_values_that_are_right() {
    let store = store_for(&shop(""));
    run(&store, "", "", &Vec::from_iter((0..100).map(|second| (second, 1))));
    let found = settle(&mut open(&store, &burst(2)));
    assert_eq!(Vec::from_iter(found.iter().map(|found| found.get("n").unwrap().as_i64())), [Some(10)]);
}

#[test]
fn a_preview_says_what_an_edit_would_do_and_does_nothing() {
    let before = format!("{TOTAL}{EVERY_ORDER}");
    let store = trimmed(&before);
    let rules = shop(&format!("{TOTAL}{}{}", TOTAL.replace("Total", "Again"), burst(2)));
    let edits = store.monitor("m", &rules).preview().unwrap();
    assert_eq!(Vec::from_iter(edits.iter().map(|edit| edit.rule())), ["Total", "Again", "Burst", "Ordered"]);
    assert_eq!(edits[0].outcome(), &EditOutcome::Keeps);
    assert!(matches!(edits[1].outcome(), EditOutcome::LacksHistory(gap) if gap.contains("Order")));
    assert_eq!([edits[2].outcome(), edits[3].outcome()], [&EditOutcome::WarmsUp(Some(at(290))), &EditOutcome::Removed]);
    assert_eq!(open(&store, &before).notices(), [""; 0]);
}

#[test]
fn a_reload_keeps_the_claim_and_what_is_unacknowledged() {
    let store = store_for(&shop(""));
    let mut monitor = open(&store, TOTAL);
    put(&store, "Order", &[(0, 1), (1, 1), (2, 0)]);
    let first = monitor.catch_up().unwrap().unwrap();
    monitor.ack(&first[0]).unwrap();
    let edits = monitor.reload(&shop(&format!("{TOTAL}{}", burst(2)))).unwrap();
    assert_eq!([edits[0].outcome(), edits[1].outcome()], [&EditOutcome::Keeps, &EditOutcome::WarmsUp(Some(at(-8)))]);
    assert_eq!(kind(store.monitor("m", &shop(TOTAL)).open()), Some(ErrorKind::Busy));
    let told = monitor.catch_up().unwrap().unwrap();
    assert_eq!(Vec::from_iter(told.iter().map(|found| found.rule())), ["Burst"]);
    drop(monitor);
    assert_eq!(settle(&mut open(&store, &format!("{TOTAL}{}", burst(2)))), stored(&store, "m")[1..]);
}

#[test]
fn a_reload_that_fails_leaves_the_old_rules_running() {
    let store = trimmed(TOTAL);
    let mut monitor = open(&store, TOTAL);
    let again = shop(&format!("declare New n : long end {TOTAL}{}", TOTAL.replace("Total", "Again")));
    assert_eq!(kind(monitor.reload(&again)), Some(ErrorKind::Conflict));
    let retyped = whilst::Rules::compile("declare Order @role(event) @timestamp(ts) ts : Date  id : String end");
    assert_eq!(kind(monitor.reload(&retyped.unwrap())), Some(ErrorKind::InvalidRule));
    assert!(store.types().unwrap().iter().all(|info| info.name() != "New"));
    // This one fails only as it warms up.
    let endless = "rule Endless when $o : Order() then insert( new Order( $o.ts, 1 ) ); end";
    assert!(monitor.reload_with(&shop(endless), |it| it.accept_gap(true).max_memory(1 << 16)).is_err());
    put(&store, "Order", &[(400, 10), (401, 0)]);
    assert_eq!(brief(&settle(&mut monitor)).last().map(|(_, total)| *total), Some(13));
    monitor.reload_with(&again, |it| it.accept_gap(true)).unwrap();
}

#[test]
fn a_reload_keeps_the_parameters_that_the_rules_still_have() {
    let rules = |rule: &str| shop(&format!("global long least\n{}", rule.replace("$id : id", "$id : id >= least")));
    let store = store_for(&shop(""));
    let mut monitor = store.monitor("m", &rules(EVERY_ORDER)).param("least", 2).open().unwrap();
    monitor.reload(&rules(ONCE_A_DAY)).unwrap();
    put(&store, "Order", &[(0, 1), (1, 2)]);
    assert_eq!(brief(&settle(&mut monitor)), [(1, 2)]);
    monitor.reload_with(&rules(ONCE_A_DAY), |it| it.param("least", 1)).unwrap();
    put(&store, "Order", &[(2, 1), (3, 2)]);
    assert_eq!(brief(&settle(&mut monitor)), [(2, 1)]);
    monitor.reload(&shop(EVERY_ORDER)).unwrap();
}

#[test]
fn each_rule_counts_its_matches_through_edits() {
    let store = store_for(&shop(""));
    let counts = || Vec::from_iter(store.journal("m").unwrap().rules().unwrap().into_iter().map(|it| it.matches));
    run(&store, &format!("{EVERY_ORDER}{ONCE_A_DAY}"), "", &[(0, 1), (1, 1), (2, 2)]);
    assert_eq!(counts(), [3, 2]);
    run(&store, &format!("query Orders Order() end {ONCE_A_DAY}"), "", &[(3, 3)]);
    assert_eq!(counts(), [3]);
    run(&store, &format!("{UNPAID}{ONCE_A_DAY}{EVERY_ORDER}"), "", &[(4, 3)]);
    assert_eq!(counts(), [0, 3, 4]);
    let rules = store.journal("m").unwrap().rules().unwrap();
    assert_eq!(Vec::from_iter(rules.iter().map(|it| it.lookback)), [Some(seconds(30)), None, Some(seconds(0))]);
    let status = serde_json::json!(store.status().unwrap());
    assert!(rules[0].state_bytes > Some(0));
    assert_eq!(status["monitors"][0]["state_bytes"], rules.iter().filter_map(|it| it.state_bytes).sum::<u64>());
}

fn unpaid(attributes: &str, within: i64) -> String {
    UNPAID.replace("30s", &format!("{within}s")).replace(" when", &format!(" {attributes} when"))
}

/// Opens the monitor, lets it catch up, and gives its current matches in order of time.
fn current(store: &Store, rules: &str) -> Vec<(i64, i64)> {
    let mut monitor = store.monitor("m", &shop(rules)).clock(Clock::Manual).open().unwrap();
    settle(&mut monitor);
    let mut found = brief(&stored(store, "m"));
    found.sort_unstable();
    found
}

#[test]
fn a_shorter_deadline_reports_what_is_overdue_once() {
    let store = store_for(&shop(""));
    put(&store, "Order", &[(0, 1), (10, 2), (90, 3)]);
    put(&store, "Paid", &[(70, 2)]);
    advance(&store, 100);
    assert_eq!(current(&store, &unpaid("", 3600)), []);
    let notices = store.monitor("m", &shop(&unpaid("", 30))).open().unwrap().notices().join("\n");
    assert!(!notices.contains("dropped"), "{notices}");
    assert!(stored(&store, "m")[0].to_string().contains(r#""late":true"#));
    for within in [30, 3600, 20] {
        assert_eq!(current(&store, &unpaid("", within)), [(30, 1)]);
    }
}

#[test]
fn a_shorter_timer_or_session_reports_what_is_overdue() {
    let timer = "rule R duration( 99s ) when Order( $id : id ) not Paid( id == $id ) then end";
    let session =
        "rule R when groupby( Order( $of : id ) over window:session( 99s ); $id : $of; $n : count() ) then end";
    for rules in [timer, session] {
        let store = store_for(&shop(""));
        put(&store, "Order", &[(0, 1), (200, 2), (240, 3)]);
        advance(&store, 250);
        assert_eq!(current(&store, rules), [(99, 1)]);
        assert_eq!(current(&store, &rules.replace("99s", "20s")), [(99, 1), (220, 2)]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each order has its second, how much later it is paid, and whether each of the two comes only after the edit.
    #[test]
    fn late_rows_correct_what_a_shorter_deadline_made_overdue(
        orders in vec((0..150_i64, option::of(0..80_i64), any::<[bool; 2]>()), 1..12),
        attributes in select(&["", "@cooldown( 1d, $id )"][..]),
    ) {
        const EDIT: i64 = 100;
        let (store, mut expected) = (store_for(&shop("")), Vec::new());
        let append = |late: bool| for (id, &(second, delay, lates)) in (0..).zip(&orders) {
            put(&store, "Order", &Vec::from_iter((lates[0] == late).then_some((second, id))));
            put(&store, "Paid", &Vec::from_iter(delay.filter(|_| lates[1] == late).map(|delay| (second + delay, id))));
        };
        put(&store, "Tick", &[(0, 0)]);
        append(false);
        advance(&store, EDIT);
        current(&store, &unpaid(attributes, 60));
        current(&store, &unpaid(attributes, 20));
        append(true);
        advance(&store, 300);
        for (id, &(second, delay, _)) in (0..).zip(&orders) {
            let within = if second + 60 < EDIT { 60 } else { 20 };
            // The old rule had let it go if it was paid before the edit.
            let is_paid = |delay: i64| delay <= within || (delay <= 60 && second + delay < EDIT);
            expected.extend((!delay.is_some_and(is_paid)).then_some((second + within, id)));
        }
        expected.sort_unstable();
        prop_assume!(orders.iter().all(|it| it.1 != Some(EDIT - it.0)));
        prop_assert_eq!(current(&store, &unpaid(attributes, 20)), expected);
    }
}

#[test]
fn what_is_overdue_is_found_however_the_wait_is_written() {
    let edited = |rules: &str| {
        let store = store_for(&shop(""));
        put(&store, "Order", &[(100, 1), (120, 1), (135, 1)]);
        advance(&store, 150);
        assert_eq!(current(&store, &rules.replace("WAIT", "100000")), []);
        let notices = store.monitor("m", &shop(&rules.replace("WAIT", "10000"))).open().unwrap().notices().join("\n");
        // A late row that changes nothing must retract nothing.
        put(&store, "Order", &[(101, 0)]);
        (current(&store, &rules.replace("WAIT", "10000")), notices)
    };
    let (found, notices) =
        edited("rule R when $o : Order( $id : id > 0, $due : ts + WAIT ) not Paid( this before $due ) then end");
    assert_eq!((found, notices.contains("dropped")), (vec![(110, 1), (130, 1), (145, 1)], false));
    let totals = |window| {
        edited(&format!(
            "rule R when groupby( Order( $of : id > 0 ) over window:{window}( WAIT ); $id : $of; $n : count() ) then end"
        ))
    };
    assert_eq!(totals("session").0, [(110, 1), (130, 1), (145, 1)]);
    assert_eq!(totals("batch").0, [(110, 1), (130, 1), (140, 1)]);
}

#[test]
fn a_longer_deadline_does_not_report_an_event_again() {
    let store = store_for(&shop(""));
    put(&store, "Order", &[(0, 1), (40, 2)]);
    advance(&store, 50);
    assert_eq!(current(&store, &unpaid("", 30)), [(30, 1)]);
    for within in [70, 40, 100] {
        assert_eq!(current(&store, &unpaid("", within)), [(30, 1)]);
    }
    assert_eq!(brief(&store.journal("m").unwrap().pending().unwrap()), [(140, 2)]);
    // It outlasts the edit of another rule, and a correction.
    let rules = unpaid("", 100) + &EVERY_ORDER.replace("id )", "id > 9 )");
    current(&store, &rules);
    advance(&store, 200);
    assert_eq!(current(&store, &rules), [(30, 1), (140, 2)]);
    put(&store, "Order", &[(60, 3)]);
    assert_eq!(current(&store, &rules), [(30, 1), (140, 2), (160, 3)]);
}

#[test]
fn an_edit_keeps_the_second_deadline_of_an_event() {
    let rules = "rule R when $o : Order( $id : id ) $wait : Long() from [ 10000, 90000 ]
        not Paid( this before ( $o.ts + $wait ) ) then end";
    let store = store_for(&shop(""));
    put(&store, "Order", &[(0, 1)]);
    advance(&store, 50);
    current(&store, rules);
    current(&store, &rules.replace("90000", "80000"));
    advance(&store, 200);
    assert_eq!(current(&store, &rules.replace("90000", "80000")), [(10, 1), (80, 1)]);
}

#[test]
fn a_rule_with_a_duration_can_be_edited_after_retention() {
    let held = |least: i64| burst(least).replace(" when", " duration( 3s ) when");
    let store = trimmed(&held(9));
    run(&store, &held(9), "", &[(400, 7), (401, 7), (406, 0)]);
    assert_eq!(run(&store, &held(2), "Burst", &[(407, 8), (408, 8), (412, 0)]), [(404, 7), (411, 8)]);
}

#[test]
fn a_late_event_that_has_missed_the_old_deadline_is_reported_once() {
    for clock in [50, 150] {
        let store = store_for(&shop(""));
        put(&store, "Order", &[(0, 1)]);
        advance(&store, 50);
        current(&store, &unpaid("", 30));
        current(&store, &unpaid("", 100));
        advance(&store, clock);
        current(&store, &unpaid("", 100));
        put(&store, "Order", &[(5, 2)]);
        current(&store, &unpaid("", 100));
        advance(&store, 200);
        assert_eq!(current(&store, &unpaid("", 100)), [(30, 1), (35, 2)]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each order has its second, and whether it comes only after the edit.
    #[test]
    fn each_event_is_in_one_session_across_a_shorter_gap(orders in vec((0..200_i64, any::<bool>()), 1..9)) {
        let sessions = |gap: i64| format!("rule R when accumulate( Order() over window:session( {gap}s ); $id : count() ) then end");
        let store = store_for(&shop(""));
        put(&store, "Tick", &[(0, 0)]);
        for (is_late, gap, clock) in [(false, 40, 140), (true, 15, 400)] {
            put(&store, "Order", &Vec::from_iter(orders.iter().filter(|it| it.1 == is_late).map(|it| (it.0, 0))));
            advance(&store, clock);
            current(&store, &sessions(gap));
            current(&store, &sessions(15));
        }
        prop_assert_eq!(current(&store, &sessions(15)).iter().map(|it| it.1 as usize).sum::<usize>(), orders.len());
    }
}

#[test]
fn a_shorter_first_step_keeps_the_escalation_that_was_pending() {
    let rules = |within: i64| {
        unpaid("", within).replace("then", "then insert( new Alarm( $id ) );")
            + "declare Alarm @role(event)  id : long  end
               rule Escalate when $a : Alarm( $id : id ) not Paid( id == $id, this after[0s,100s] $a ) then end"
    };
    let store = store_for(&shop(""));
    put(&store, "Order", &[(0, 1)]);
    advance(&store, 150);
    assert_eq!(current(&store, &rules(90)), [(90, 1)]);
    assert_eq!(current(&store, &rules(30)), [(90, 1), (130, 1)]);
}
