//! Late events: what a monitor tells of them, how far it goes back, and how it avoids them. The laws check the net result.

use std::time::Duration;

use serde_json::json;
use whilst::{Change, Clock, Monitor, Retention, Rules, Store, Target, Timestamp, Watermark};

use crate::support::*;

const TOTAL: &str = "rule Total when accumulate( Order( $n : id ); $id : sum( $n ); $id > 0 ) then end\n";

/// What the monitor tells next: each line as `+` or `-`, its second and its `$id`.
fn tell(monitor: &mut Monitor) -> Vec<(char, i64, i64)> {
    let brief = |change: &Change| match change {
        Change::Gained(found) => ('+', brief(std::slice::from_ref(found))[0]),
        Change::Lost(retraction) => ('-', brief(std::slice::from_ref(retraction.was()))[0]),
    };
    let changes: Vec<_> = std::iter::from_fn(|| monitor.catch_up_changes().unwrap()).flatten().collect();
    changes.last().into_iter().for_each(|last| monitor.ack_change(last).unwrap());
    changes.iter().map(brief).map(|(sign, (second, id))| (sign, second, id)).collect()
}

fn watching(rules: &str) -> (Store, Monitor) {
    let store = Store::temporary().unwrap();
    let monitor = store.monitor("m", &shop(rules)).open().unwrap();
    (store, monitor)
}

fn lines(store: &Store) -> Vec<String> {
    store.journal("m").unwrap().changes(0).map(|change| change.unwrap().to_string()).collect()
}

fn agrees_with_a_replay(store: &Store, rules: &Rules) {
    let [mut standing, mut replayed] = [stored(store, "m"), all(store.replay(rules))].map(|matches| brief(&matches));
    [&mut standing, &mut replayed].into_iter().for_each(|matches| matches.sort_unstable());
    assert_eq!(standing, replayed);
}

#[test]
fn a_late_event_retracts_what_it_undoes_and_adds_what_was_missed() {
    let (store, mut monitor) = watching(&UNPAID.replace("$o : Order( $id : id )", "Order( $id : id, $o : ts )"));
    put(&store, "Order", &[(0, 1), (100, 2)]);
    assert_eq!(tell(&mut monitor), [('+', 30, 1)]);
    put(&store, "Order", &[(5, 3)]);
    put(&store, "Paid", &[(10, 1)]);
    assert_eq!(tell(&mut monitor), [('-', 30, 1), ('+', 35, 3)]);
    let expected = [
        r#"{"id":2,"change":"lost","retracts":1,"rule":"Unpaid","at":"1970-01-01T00:00:30Z","was":{"bindings":{"id":1,"o":"1970-01-01T00:00:00Z"}}}"#,
        r#"{"id":3,"change":"gained","rule":"Unpaid","at":"1970-01-01T00:00:35Z","late":true,"bindings":{"id":3,"o":"1970-01-01T00:00:05Z"}}"#,
    ];
    assert_eq!(lines(&store)[1..], expected);
    assert_eq!(brief(&stored(&store, "m")), [(35, 3)]);
    let late: Vec<_> = store.journal("m").unwrap().late().map(Result::unwrap).collect();
    let late: Vec<_> = late.iter().map(|it| (it.seq(), it.clock(), it.lateness_needed())).collect();
    assert_eq!(late, [(3, at(100), seconds(95)), (4, at(100), seconds(90))]);
    let summary = monitor.summary();
    assert_eq!((summary.late, summary.retracted, summary.uncorrected, monitor.notices()), (2, 1, 0, vec![]));
}

#[test]
fn poll_gives_no_retraction() {
    let (store, mut monitor) = watching(UNPAID);
    put(&store, "Order", &[(0, 1), (100, 2)]);
    settle(&mut monitor);
    put(&store, "Paid", &[(10, 1), (200, 0)]);
    assert_eq!(Vec::from_iter(settle(&mut monitor).iter().map(|found| found.id())), [Some(3)]);
}

#[test]
fn what_is_known_in_time_costs_no_retraction() {
    let (store, mut monitor) = watching(UNPAID);
    put(&store, "Order", &[(0, 1), (20, 2)]);
    tell(&mut monitor);
    // The first payment is behind the clock, and the second only behind a row that is read with it.
    put(&store, "Order", &[(90, 3)]);
    put(&store, "Paid", &[(10, 1), (25, 2)]);
    assert_eq!((tell(&mut monitor), monitor.summary().late), (vec![], 1));
}

#[test]
fn a_changed_total_replaces_that_of_its_own_group() {
    let rule =
        "rule Batch when groupby( Order( $of : id ) over window:batch( 10s ); $id : $of; $n : count() ) then end";
    let (store, mut monitor) = watching(rule);
    put(&store, "Order", &[(1, 1), (2, 2), (15, 9)]);
    tell(&mut monitor);
    put(&store, "Order", &[(3, 3), (4, 2)]);
    assert_eq!(tell(&mut monitor), [('-', 10, 2), ('+', 10, 2), ('+', 10, 3)]);
    assert_eq!(Vec::from_iter(stored(&store, "m").iter().map(|found| found.replaces())), [None, Some(2), None]);
}

#[test]
fn the_rows_read_again_do_not_grow_with_the_log() {
    let reread = |rules: &str, length: i64| {
        let store = Store::temporary().unwrap();
        let mut monitor = store.monitor("m", &shop(rules)).small_steps(Some(200)).open().unwrap();
        for first in (0..length).step_by(250) {
            put_many(&store, "Order", first..first + 250, |_| Some(0));
            put_many(&store, "Paid", first..first + 250, |_| Some(0));
            tell(&mut monitor);
        }
        put(&store, "Order", &[(length - 600, 0)]);
        tell(&mut monitor);
        monitor.summary().reread
    };
    assert_eq!([1_000, 8_000].map(|length| reread(UNPAID, length)), [123, 123]);
    assert!((600..1_800).contains(&reread(TOTAL, 8_000)));
    assert_eq!(reread(&format!("{} {}", TOTAL.replace("$n : id", "$n : id > 0"), UNPAID), 1_000), 123);
}

#[test]
fn a_large_correction_takes_several_commits_and_survives_a_stop_between_them() {
    let (rules, store) = (shop(TOTAL), Store::temporary().unwrap());
    let open = || store.monitor("m", &rules).small_steps(Some(10)).open().unwrap();
    let mut monitor = open();
    put_many(&store, "Order", 10..100, |_| Some(1));
    tell(&mut monitor);
    put(&store, "Order", &[(20, 1000)]);
    let mut steps = 0;
    while let Some(changes) = monitor.catch_up_changes().unwrap() {
        changes.last().into_iter().for_each(|last| monitor.ack_change(last).unwrap());
        drop(monitor);
        (monitor, steps) = (open(), steps + 1);
    }
    assert!(steps > 10 && lines(&store).len() == 90 + 79 + 80 && store.journal("m").unwrap().late().count() == 1);
    agrees_with_a_replay(&store, &rules);
}

#[test]
fn final_time_and_removed_time_are_not_corrected() {
    for is_removed in [false, true] {
        let (rules, store) = (shop(UNPAID), Store::temporary().unwrap());
        let final_after = (!is_removed).then_some(seconds(100));
        let mut monitor = store.monitor("m", &rules).final_after(final_after).open().unwrap();
        put(&store, "Order", &[(0, 1), (40, 2), (420, 3), (500, 4)]);
        put(&store, "Paid", &[(41, 2)]);
        tell(&mut monitor);
        if is_removed {
            store.set_retention("Paid", Retention::For(seconds(200))).unwrap();
            assert_eq!(store.compact().unwrap().removed_rows, 1);
        }
        // To run this again would make up an absence for order 2.
        put(&store, "Paid", &[(25, 1), (421, 3)]);
        assert_eq!((tell(&mut monitor), monitor.summary().uncorrected), (vec![('-', 450, 3)], 1));
        assert!(monitor.notices()[0].contains("too late to be corrected"));
        let why = store.why().monitor("m").matches(stored(&store, "m")).accept_gap(true).run().unwrap().to_string();
        assert!(is_removed || why.contains("too late to be corrected:\n  Paid @seq 6"), "{why}");
    }
}

#[test]
fn needed_keeps_an_hour_for_corrections() {
    for text in [UNPAID, TOTAL] {
        let (rules, store) = (shop(text), Store::temporary().unwrap());
        for hour in 0..8 {
            let mut monitor = store.monitor("m", &rules).open().unwrap();
            put_many(&store, "Order", hour * 3600..(hour + 1) * 3600, |second| (second % 600 == 0).then_some(1));
            tell(&mut monitor);
            monitor.close().unwrap();
        }
        store.set_retention("Order", Retention::Needed).unwrap();
        assert!(store.compact().unwrap().removed_rows >= 24);
        let mut monitor = store.monitor("m", &rules).open().unwrap();
        put(&store, "Order", &[(8 * 3600 - 600 - 3599, 7)]);
        assert!(!tell(&mut monitor).is_empty() && monitor.summary().uncorrected == 0, "{text}");
    }
}

#[test]
fn each_time_is_corrected_by_the_rules_that_were_in_force() {
    let (store, mut monitor) = watching(UNPAID);
    put(&store, "Order", &[(0, 0), (100, 0)]);
    tell(&mut monitor);
    monitor.reload(&shop(&UNPAID.replace("30s", "10s"))).unwrap();
    put(&store, "Order", &[(200, 0)]);
    tell(&mut monitor);
    put(&store, "Order", &[(50, 1), (85, 2), (95, 3)]);
    assert_eq!(tell(&mut monitor), [('+', 80, 1), ('+', 95, 2), ('+', 105, 3)]);
}

#[test]
fn a_changed_gate_takes_over_again_from_the_corrected_one() {
    let paged = |least: i64| format!("rule Page @cooldown( 100s, $id ) when Order( $id : id > {least} ) then end");
    let (store, mut monitor) = watching(&paged(0));
    put(&store, "Order", &[(0, 1), (50, 0)]);
    tell(&mut monitor);
    monitor.reload(&shop(&paged(1))).unwrap();
    put(&store, "Order", &[(60, 2), (130, 2), (150, 2)]);
    assert_eq!(tell(&mut monitor), [('+', 60, 2)]);
    put(&store, "Order", &[(40, 2)]);
    assert_eq!(tell(&mut monitor), [('-', 60, 2), ('+', 40, 2), ('+', 150, 2)]);

    // An episode that held when its rule was added was told then.
    let open = "rule Open @once( $id ) when $o : Order( $id : id ) over window:time( 1h ) not Paid( id == $id ) over window:time( 1h ) then end";
    let (store, mut monitor) = watching(EVERY_ORDER);
    put(&store, "Order", &[(0, 0), (5000, 1), (5001, 2)]);
    tell(&mut monitor);
    monitor.reload(&shop(open)).unwrap();
    assert_eq!(tell(&mut monitor), [('+', 5000, 1), ('+', 5001, 2)]);
    put(&store, "Paid", &[(4999, 1)]);
    assert_eq!(tell(&mut monitor), [('-', 5000, 1)]);
}

#[test]
fn why_names_the_row_that_undid_a_match() {
    let (store, mut monitor) = watching(UNPAID);
    put(&store, "Order", &[(0, 1), (100, 2)]);
    let found = settle(&mut monitor);
    put(&store, "Paid", &[(3, 7), (4, 8), (5, 1), (6, 1), (7, 9)]);
    tell(&mut monitor);
    let why = store.why().monitor("m").matches(found).run().unwrap().to_string();
    assert!(
        why.contains("absent: Paid") && why.contains("retracted by 2, since this came late:\n  Paid @seq 5 "),
        "{why}"
    );
}

#[test]
fn a_table_holds_from_the_beginning_until_a_monitor_has_begun() {
    let rules = shop(
        "declare Limit  name : String @key  most : long  end
         rule Over when Order( $id : id ) Limit( most < $id ) then end
         query Limits Limit( $id : most ) end",
    );
    let store = store_for(&rules);
    let limit = |most: i64| _ = store.append("Limit", [json!({"name": "n", "most": most})]).unwrap();
    limit(100);
    put(&store, "Order", &[(0, 5), (10, 0)]);
    let mut monitor = store.monitor("m", &rules).open().unwrap();
    limit(1);
    assert_eq!(tell(&mut monitor), [('+', 0, 5)]);
    // A date in the future must not put the change off.
    store.append("Tick", [json!({"ts": Timestamp::from_millis(Timestamp::now().as_millis() + 600_000)})]).unwrap();
    limit(6);
    put(&store, "Order", &[(5, 3)]);
    assert_eq!(tell(&mut monitor), [('+', 5, 3)]);
    agrees_with_a_replay(&store, &rules);
    assert_eq!(all(store.query(&rules, "Limits"))[0].get("id"), Some(6.into()));
}

#[test]
fn a_change_of_a_table_is_dated_whenever_the_monitor_polls_and_after_its_rule_is_gone() {
    let types = "declare Limit  name : String @key  most : long  end  declare Plan @timestamp(ts)  ts : Date  end ";
    let rules = shop(&format!("{types} rule Over when Order( $id : id ) Limit( most < $id ) then end"));
    for polls_at_once in [false, true] {
        let store = store_for(&rules);
        let limit = |most: i64| _ = store.append("Limit", [json!({"name": "n", "most": most})]).unwrap();
        limit(1);
        let mut monitor = store.monitor("m", &rules).open().unwrap();
        put(&store, "Order", &[(0, 5)]);
        if polls_at_once {
            tell(&mut monitor);
        } else {
            let later = Timestamp::from_millis(Timestamp::now().as_millis() + 600_000);
            store.append(whilst::Target::new("Plan").stream("plans"), [json!({"ts": later})]).unwrap();
            limit(6);
        }
        put(&store, "Order", &[(10, 4), (11, 7)]);
        tell(&mut monitor);
        monitor.reload(&shop(&format!("{types} {EVERY_ORDER}"))).unwrap();
        limit(100);
        put(&store, "Order", &[(0, 2)]);
        tell(&mut monitor);
        let mut found = brief(&stored(&store, "m"));
        found.sort_unstable();
        let kept: &[_] = if polls_at_once { &[(0, 2), (0, 5), (10, 4), (11, 7)] } else { &[(0, 5), (11, 7)] };
        assert_eq!(found, kept);
    }
}

#[test]
fn a_fact_among_the_events_of_one_commit_takes_effect_in_its_place() {
    let rules = shop(
        "declare Limit  name : String @key  most : long  end rule Over when Order( $id : id ) Limit( most < $id ) then end",
    );
    let store = Store::temporary().unwrap();
    let (mut monitor, mut write) = (store.monitor("m", &rules).open().unwrap(), store.write());
    for (second, most) in [(10, 1), (20, 9), (30, 1)] {
        write.rows("Limit", [json!({"name": "n", "most": most})]).unwrap();
        write.rows("Order", [(second, 5), (second + 1, 0)].map(|(ts, id)| json!({"ts": at(ts), "id": id}))).unwrap();
    }
    write.commit().unwrap();
    assert_eq!(tell(&mut monitor), [('+', 10, 5), ('+', 30, 5)]);
    agrees_with_a_replay(&store, &rules);
}

#[test]
fn the_clock_waits_for_the_slowest_input_until_that_is_idle() {
    let (store, mut monitor) = watching(UNPAID);
    let input = |name: &str, second, silent| Watermark::new(vec![name.to_owned()], Some(at(second)), seconds(silent));
    put(&store, "Order", &[(0, 1), (1, 2), (50, 3)]);
    monitor.hold_for(vec![input("Order", 50, 0), input("Paid", 20, 9), input("Tick", 0, 0)]);
    assert_eq!((tell(&mut monitor), monitor.clock()), (vec![], Some(at(20))));
    put(&store, "Paid", &[(25, 1)]);
    monitor.hold_for(vec![input("Order", 50, 0), input("Paid", 25, 10)]);
    assert_eq!((tell(&mut monitor), monitor.summary().late), (vec![('+', 31, 2)], 0));
}

#[test]
fn following_overwrites_no_setting() {
    for (idle, expected) in [(None, 130), (Some(None), 100), (Some(Some(seconds(30))), 110)] {
        let (rules, machine) = (shop(UNPAID), Machine::default());
        let store = machine.store();
        machine.set(100);
        idle.into_iter().fold(store.monitor("m", &rules), |it, idle| it.idle(idle)).open().unwrap();
        let mut monitor = store.monitor("m", &rules).open().unwrap();
        monitor.follow();
        put(&store, "Order", &[(100, 1)]);
        machine.set(140);
        monitor.poll(Duration::ZERO).unwrap();
        assert_eq!(monitor.clock(), Some(at(expected)));
        drop(monitor);
        machine.set(1000);
        let mut monitor = store.monitor("m", &rules).open().unwrap();
        machine.set(2000);
        monitor.poll(Duration::ZERO).unwrap();
        assert_eq!(monitor.clock() == Some(at(expected)), idle != Some(Some(seconds(30))));
    }
}

#[test]
fn a_fast_clock_times_nothing_out_unless_the_whole_stream_has_it() {
    let (rules, machine) = (shop(UNPAID), Machine::default());
    let store = machine.store();
    let mut monitor = store.monitor("m", &rules).open().unwrap();
    machine.set(100);
    put(&store, "Order", &[(98, 1), (99, 2), (1900, 3)]);
    assert_eq!((tell(&mut monitor), monitor.clock()), (vec![], Some(at(99))));
    put(&store, "Order", &[(1901, 4), (1902, 5)]);
    assert_eq!((tell(&mut monitor), monitor.clock()), (vec![('+', 128, 1), ('+', 129, 2)], Some(at(1902))));

    // They were strays after all, and the clock falls back.
    put(&store, "Paid", &[(100, 1), (101, 9)]);
    assert_eq!((tell(&mut monitor), monitor.clock()), (vec![('-', 128, 1), ('-', 129, 2)], Some(at(101))));
    machine.set(200);
    put(&store, "Paid", &[(200, 0)]);
    assert_eq!(tell(&mut monitor), [('+', 129, 2)]);
}

#[test]
fn a_late_row_may_be_on_any_stream_and_of_any_type() {
    let rules =
        shop("rule Quiet when not Paid() over window:time( 1m ) Order( $id : id ) over window:time( 1h ) then end");
    let store = Store::temporary().unwrap();
    let mut monitor = store.monitor("m", &rules).clock(Clock::Manual).open().unwrap();
    put(&store, "Order", &[(100, 1)]);
    advance(&store, 200);
    assert_eq!(tell(&mut monitor), [('+', 160, 1)]);
    // The log now begins earlier, and so does the first window.
    put(&store, Target::new("Tick").stream("other"), &[(70, 0)]);
    assert_eq!(tell(&mut monitor), [('-', 160, 1), ('+', 130, 1)]);
    let retracted = store.journal("m").unwrap().changes(0).next().unwrap().unwrap().into_match();
    let why = store.why().monitor("m").matches(retracted).run().unwrap().to_string();
    assert!(why.contains("begin earlier, with this:\n  Tick @seq 2 "), "{why}");
}

#[test]
fn a_live_clock_falls_back_from_a_jump_but_not_for_a_file_that_is_filled_in() {
    for (pause, clock) in [(1, 28), (0, 90_000)] {
        let (rules, machine) = (shop(UNPAID), Machine::default());
        let store = machine.store();
        let mut monitor = store.monitor("m", &rules).open().unwrap();
        monitor.follow();
        machine.set(1_000_000);
        put(&store, "Order", &[(10, 1), (90_000, 2)]);
        assert_eq!(tell(&mut monitor), [('+', 40, 1)]);
        for second in 20..29 {
            machine.set(1_000_000 + pause * second);
            put(&store, "Paid", &[(second, 0)]);
        }
        tell(&mut monitor);
        assert_eq!((monitor.clock(), stored(&store, "m").len()), (Some(at(clock)), usize::from(pause == 0)));
    }
}

#[test]
fn an_input_that_has_had_no_row_is_where_the_log_ended_at_the_start() {
    let rules = shop(UNPAID);
    let store = store_for(&rules);
    put(&store, "Order", &[(10, 1)]);
    let mut monitor = store.monitor("m", &rules).open().unwrap();
    put(&store, "Order", &[(100, 2)]);
    monitor.hold_for(vec![Watermark::new(Vec::new(), None, Duration::ZERO)]);
    assert_eq!((tell(&mut monitor), monitor.clock()), (vec![], Some(at(10))));
}

#[test]
fn a_table_that_comes_after_its_events_is_warned_of() {
    let (store, mut monitor) =
        watching("declare Vip id : long @key end rule R when Order( $id : id ) Vip( id == $id ) then end");
    put(&store, "Order", &[(10, 1), (20, 2)]);
    tell(&mut monitor);
    for id in [1, 3] {
        store.append("Vip", [json!({"id": id})]).unwrap();
        assert_eq!(tell(&mut monitor), []);
    }
    assert!(matches!(&monitor.notices()[..], [notice] if notice.contains("hold only from 1970-01-01T00:00:20Z")));
}

#[test]
fn a_late_row_that_makes_a_rule_fail_stops_the_monitor_only_until_that_is_mended() {
    let rules = |skip: &str| {
        let select = format!(
            "SELECT * FROM Order MATCH_RECOGNIZE ( MEASURES LAST(id) AS id {skip} PATTERN (A B?) DEFINE A AS id = 1, B AS id = 2 )"
        );
        let types = "declare Order @role(event) @timestamp(ts)  ts : Date  id : long  end";
        Rules::builder().compile_files([("types.drl", types), ("pair.sql", &select)]).unwrap()
    };
    let store = Store::temporary().unwrap();
    let mut monitor = store.monitor("m", &rules("AFTER MATCH SKIP TO B")).open().unwrap();
    put(&store, "Order", &[(0, 1), (2, 2), (9, 0)]);
    assert_eq!(tell(&mut monitor), [('+', 2, 2)]);
    put(&store, "Order", &[(1, 0)]);
    assert_eq!(kind(monitor.catch_up_changes()), Some(whilst::ErrorKind::InvalidRule));
    drop(monitor);

    let mut monitor = store.monitor("m", &rules("")).open().unwrap();
    put(&store, "Order", &[(10, 1), (11, 2)]);
    assert_eq!(tell(&mut monitor), [('+', 11, 2)]);
    assert_eq!(serde_json::to_value(store.status().unwrap()).unwrap()["monitors"][0]["uncorrected"], 1);
}

#[test]
fn a_long_that_has_become_a_double_retracts_no_true_match() {
    let rules = |ty: &str, more: &str| {
        shop(&format!(
            "declare Order kg : {ty} end {UNPAID} rule Heavy when Order( $id : id, $kg : kg > 0, id > 7 ) then end {more}"
        ))
    };
    let (store, order) = (Store::temporary().unwrap(), |second, id| json!({"ts": at(second), "id": id, "kg": 404}));
    let halved = "rule Hundreds when Order( $id : id, id == 2, kg / 100 == 4 ) then end";
    let mut monitor = store.monitor("m", &rules("long", halved)).open().unwrap();
    store.append("Order", [order(0, 1), order(0, 2), order(0, 8), order(100, 3)]).unwrap();
    assert_eq!(tell(&mut monitor).len(), 5);
    monitor.reload(&rules("double", "")).unwrap();
    put(&store, "Paid", &[(5, 1)]);
    assert_eq!(tell(&mut monitor), [('-', 30, 1)]);
    store.append("Order", [order(0, 9)]).unwrap();
    assert_eq!((tell(&mut monitor), monitor.summary().uncorrected), (vec![('+', 0, 9), ('+', 30, 9)], 1));
}
