//! `@resolve` and open episodes, through edits and corrections. The laws check when an episode ends.

use whilst::{Change, Match, Monitor, Store, Value};

use crate::support::*;

fn burst(annotations: &str, least: i64) -> String {
    format!(
        "rule Burst {annotations} when
         groupby( Order( $of : id ) over window:time( 10s ); $id : $of; $n : count(); $n >= {least} ) then
         System.out.println( $n ); end {EVERY_TICK}"
    )
}

const RESOLVED: &str = "@once( $id ) @resolve";
const EVERY_TICK: &str = "rule Ticked when Tick( $id : id ) then end";

/// Such as `1 open 2..2`: the key, the state, when the episode began, and the `at`.
fn line(found: &Match) -> String {
    let (episode, second) = (found.episode().unwrap(), |time: whilst::Timestamp| time.as_millis() / 1000);
    let (state, began) = (if episode.has_ended() { "ended" } else { "open" }, episode.began().map(second));
    format!("{} {state} {}..{}", episode.key()[0], began.map_or("?".into(), |it| it.to_string()), second(found.at()))
}

fn lines(matches: &[Match]) -> Vec<String> {
    matches.iter().map(line).collect()
}

fn tell(monitor: &mut Monitor) -> Vec<String> {
    let changes: Vec<_> = std::iter::from_fn(|| monitor.catch_up_changes().unwrap()).flatten().collect();
    changes.last().into_iter().for_each(|last| monitor.ack_change(last).unwrap());
    let told = |change: &Change| match change {
        Change::Gained(found) => found.episode().map(|_| line(found)),
        Change::Lost(retraction) => Some(format!("not {}", line(retraction.was()))),
    };
    changes.iter().filter_map(told).collect()
}

/// At 5 s, the id 1 has had three orders and the id 2 has had two.
fn in_two_bursts(annotations: &str) -> (Store, Monitor) {
    let store = Store::temporary().unwrap();
    let mut monitor = store.monitor("m", &shop(&burst(annotations, 2))).open().unwrap();
    put(&store, "Order", &[(0, 1), (1, 1), (2, 2), (3, 2), (4, 1), (5, 0)]);
    tell(&mut monitor);
    (store, monitor)
}

#[test]
fn an_end_names_its_episode_and_runs_no_action() {
    let (store, mut monitor) = in_two_bursts(RESOLVED);
    advance(&store, 20);
    assert_eq!(tell(&mut monitor), ["1 ended 1..11", "2 ended 3..12"]);
    let told = stored(&store, "m");
    assert_eq!(
        [&told[0], &told[2]].map(|found| found.to_string().replace("1970-01-01T00:00:", "")),
        [
            r#"{"id":1,"rule":"Burst","at":"01Z","episode":{"state":"open","key":[1],"began":"01Z"},"bindings":{"id":1,"n":2},"outputs":[2]}"#,
            r#"{"id":3,"rule":"Burst","at":"11Z","episode":{"state":"ended","key":[1],"began":"01Z"},"bindings":{"id":1,"n":null}}"#,
        ]
    );
    let why = store.why().monitor("m").matches([told[2].clone()]).run().unwrap().to_string();
    assert!(why.contains("is the end of an episode"), "{why}");
}

#[test]
fn a_start_that_a_cooldown_held_back_has_no_end() {
    let rules = shop(&burst(&format!("{RESOLVED} @cooldown( 1m, $id )"), 2));
    let store = store_for(&rules);
    put(&store, "Order", &[(0, 1), (1, 1), (30, 1), (31, 1), (70, 1), (71, 1)]);
    let expected = ["1 open 1..1", "1 ended 1..10", "1 open 71..71", "1 ended 71..80"];
    assert_eq!(lines(&all(store.replay(&rules).drain(true))), expected);
}

#[test]
fn open_episodes_are_listed_beside_the_monitor_and_without_it() {
    let (store, mut monitor) = in_two_bursts(RESOLVED);
    let open = || store.journal("m").unwrap().open_episodes().unwrap();
    assert_eq!(lines(&open()), ["1 open 1..5", "2 open 3..5"]);
    assert_eq!(monitor.open_episodes(), open());
    advance(&store, 12);
    tell(&mut monitor);
    monitor.close().unwrap();
    assert_eq!((lines(&open()), open()[0].get("id")), (vec!["2 open 3..12".to_owned()], Some(Value::Long(2))));

    let (_store, mut plain) = in_two_bursts("@once( $id )");
    assert_eq!(lines(&plain.open_episodes()), ["1 open ?..5", "2 open ?..5"]);
}

#[test]
fn a_changed_rule_goes_on_with_the_episodes_that_still_hold() {
    let (store, mut monitor) = in_two_bursts(RESOLVED);
    monitor.reload(&shop(&burst(RESOLVED, 3))).unwrap();
    assert_eq!(tell(&mut monitor), ["2 ended 3..5"]);
    advance(&store, 20);
    assert_eq!(tell(&mut monitor), ["1 ended 1..10"]);
}

#[test]
fn episodes_end_with_a_rule_that_cannot_go_on_with_them() {
    for (rules, more) in [
        (EVERY_TICK.to_owned(), &[][..]),
        (burst("@once( $id )", 2), &[]),
        (burst("@once( $id == 1 ) @resolve", 3), &["true open 4..4"]),
    ] {
        let (_store, mut monitor) = in_two_bursts(RESOLVED);
        monitor.reload(&shop(&rules)).unwrap();
        assert_eq!(tell(&mut monitor), [&["1 ended 1..5", "2 ended 3..5"], more].concat(), "{rules}");
    }
}

#[test]
fn a_rule_that_gains_resolve_tells_its_open_episodes_again() {
    let (_store, mut monitor) = in_two_bursts("@once( $id )");
    monitor.reload(&shop(&burst(RESOLVED, 2))).unwrap();
    assert_eq!(tell(&mut monitor), ["1 open 1..1", "2 open 3..3"]);
}

#[test]
fn a_late_event_moves_an_end() {
    let (store, mut monitor) = in_two_bursts(RESOLVED);
    advance(&store, 20);
    tell(&mut monitor);
    put(&store, "Order", &[(6, 2)]);
    assert_eq!(tell(&mut monitor), ["not 2 ended 3..12", "2 ended 3..13"]);
}

#[test]
fn a_late_event_is_corrected_in_a_rule_that_is_gone() {
    let (store, mut monitor) = in_two_bursts(RESOLVED);
    monitor.reload(&shop(EVERY_ORDER)).unwrap();
    tell(&mut monitor);
    put(&store, "Order", &[(1, 2)]);
    assert_eq!(tell(&mut monitor), ["not 2 open 3..3", "not 2 ended 3..5", "2 open 2..2", "2 ended 2..5"]);
}
