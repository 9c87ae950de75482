//! Row patterns in SQL, in every way that rules run.

use serde_json::json;
use whilst::{EditOutcome, ErrorKind, Match, Retention, Rules, Session, Store, Value};

use crate::support::*;

const TYPES: &str = "declare Tick @role(event) @timestamp(ts)  ts : Date  k : String  x : long end";

/// One for each line of the table of what is kept, and some that read earlier rows.
const PATTERNS: [&str; 8] = [
    "AFTER MATCH SKIP TO NEXT ROW PATTERN (A B+) WITHIN INTERVAL '9' SECOND DEFINE B AS x >= PREV(x)",
    "ALL ROWS PER MATCH WITH UNMATCHED ROWS AFTER MATCH SKIP TO NEXT ROW PATTERN (A B+) WITHIN INTERVAL '9' SECOND DEFINE A AS x = 0",
    "PATTERN (A A+?) WITHIN INTERVAL '7' SECOND",
    "PATTERN (A+ B) DEFINE A AS x < 4, B AS x = 4",
    "PATTERN (A+) WITHIN INTERVAL '9' SECOND DEFINE A AS x > PREV(x, 2)",
    "PATTERN (A B*) WITHIN INTERVAL '9' SECOND DEFINE B AS NEXT(x) > A.x",
    ", MATCH_NUMBER() AS number PATTERN (^ A | B C) DEFINE C AS SUM(x) > 4",
    "ALL ROWS PER MATCH AFTER MATCH SKIP TO LAST B PATTERN (A B+) DEFINE B AS x > A.x",
];
const READER: &str = "
    rule Again when $a : Found( $k : k ) Found( k == $k, this after[1s,20s] $a, $n : n ) then end
    rule Last when $a : Found( $k : k ) not Tick( k == $k, this after[1s,3s] $a ) then end";

fn select(clauses: &str) -> String {
    format!(
        "SELECT * FROM Tick MATCH_RECOGNIZE ( PARTITION BY k ORDER BY ts MEASURES COUNT(*) AS n, SUM(x) AS total {clauses} )"
    )
}

fn compile(clauses: &str, more: &str) -> Rules {
    Rules::builder()
        .compile_files([("Found.sql", &*select(clauses)), ("types.drl", TYPES), ("more.drl", more)])
        .unwrap()
}

/// Each pattern alone, and with rules that read its matches.
fn each_file() -> impl Iterator<Item = (&'static str, Rules)> {
    PATTERNS.into_iter().flat_map(|clauses| ["", READER].map(|more| (clauses, compile(clauses, more))))
}

/// Some share a second.
fn ticks() -> Vec<serde_json::Value> {
    let tick = |n: i64| {
        let key = [Some("a"), Some("b"), None][(n * n / 7 % 3) as usize];
        json!({"ts": at(n * 4 / 5), "k": key, "x": (n * n + n / 3) % 5})
    };
    (0..90).map(tick).collect()
}

fn filled(rules: &Rules) -> Store {
    let store = store_for(rules);
    store.append("Tick", ticks()).unwrap();
    store
}

fn texts(matches: &[Match]) -> Vec<String> {
    matches.iter().map(|it| format!("{} {} {:?}", it.at(), it.rule(), Vec::from_iter(it.bindings()))).collect()
}

/// What a replay gives before the last instant, which a monitor has not closed.
fn closed(matches: &[Match]) -> Vec<String> {
    texts(&matches[..matches.partition_point(|found| found.at() < at(71))])
}

#[test]
fn a_match_is_given_when_it_is_final_and_pending_until_then() {
    let types = Rules::compile(TYPES).unwrap().types();
    let rules =
        Rules::builder().types(types).compile(&select("PATTERN (A+) WITHIN INTERVAL '10' SECOND DEFINE A AS x > 0"));
    let mut session = Session::new(&rules.unwrap()).unwrap();
    let rows = [(0, "a", 1), (1, "b", 2), (2, "a", 3), (3, "b", 0)];
    session.rows("Tick", rows.map(|(second, k, x)| json!({"ts": at(second), "k": k, "x": x}))).unwrap();
    session.advance(at(9)).unwrap();
    let line = |matches: Vec<Match>| Vec::from_iter(matches.iter().map(Match::to_string)).join("\n");
    assert_eq!(
        line(session.matches()),
        r#"{"rule":"rules","at":"1970-01-01T00:00:03Z","bindings":{"k":"b","n":1,"total":2}}"#
    );
    let last = r#"{"rule":"rules","at":"1970-01-01T00:00:10Z","bindings":{"k":"a","n":2,"total":4}}"#;
    assert_eq!(line(session.pending()), last);
    session.advance(at(10)).unwrap();
    assert_eq!((line(session.matches()), line(session.pending())), (last.to_owned(), String::new()));
}

#[test]
fn what_is_pending_is_what_draining_adds() {
    for clauses in PATTERNS {
        let rules = compile(clauses, "");
        let store = filled(&rules);
        let mut run = store.replay(&rules).run().unwrap();
        let given: Vec<_> = run.by_ref().map(Result::unwrap).collect();
        assert!(given.len() > 3, "{clauses}");
        let drained = all(store.replay(&rules).drain(true));
        assert_eq!(texts(&[given, run.pending()].concat()), texts(&drained), "{clauses}");
        assert_eq!(texts(&all(store.query(&rules, "Found").drain(true))), texts(&drained), "{clauses}");
        assert_eq!(store.replay(&rules).drain(true).count().unwrap().matched, drained.len() as u64, "{clauses}");
    }
}

#[test]
fn a_stray_date_of_another_type_does_not_put_off_what_draining_gives() {
    let readers = "declare Stray @role(event) @timestamp(ts)  ts : Date end
        rule Reader when Found() then end  rule Either when Found() or Stray() then end";
    let rules = compile("PATTERN (A+)", readers);
    let store = filled(&rules);
    let before = texts(&all(store.replay(&rules).drain(true)));
    store.append("Stray", [json!({"ts": "2160-01-01T00:00:00Z"})]).unwrap();
    let mut after = texts(&all(store.replay(&rules).drain(true)));
    assert!(after.pop().unwrap().contains("2160"));
    assert_eq!(after, before);
}

#[test]
fn a_session_a_range_and_a_slice_give_the_replays_matches() {
    for (clauses, rules) in each_file() {
        let store = filled(&rules);
        let replay = || store.replay(&rules).drain(true);
        let whole = all(replay());
        let mut session = Session::new(&rules).unwrap();
        for (second, tick) in (0..).zip(ticks()) {
            session.advance(at(second * 4 / 5)).unwrap();
            session.rows("Tick", [tick]).unwrap();
        }
        assert_eq!(texts(&session.drain().unwrap()), texts(&whole), "{clauses}");
        let cuts = [-1, 17, 18, 40, 71, 72, 1000];
        let ranges: Vec<_> = cuts.windows(2).flat_map(|it| all(replay().range(at(it[0])..at(it[1])))).collect();
        assert_eq!(texts(&ranges), texts(&whole), "{clauses}");
        let slices: Vec<_> = replay().slices(4).unwrap().iter().flat_map(|slice| all(replay().slice(slice))).collect();
        assert_eq!(texts(&slices), texts(&whole), "{clauses}");
    }
}

#[test]
fn a_monitor_that_restarts_and_keeps_only_what_it_needs_is_a_replay() {
    for (clauses, rules) in each_file() {
        let store = store_for(&rules);
        store.set_retention("Tick", Retention::Needed).unwrap();
        let mut removed = 0;
        for rows in ticks().chunks(15) {
            let mut monitor = frugal(&store, &rules).open().unwrap();
            store.append("Tick", rows).unwrap();
            settle(&mut monitor);
            monitor.close().unwrap();
            removed += store.compact().unwrap().removed_rows;
        }
        assert!(removed > 0, "{clauses}");
        assert_eq!(closed(&stored(&store, "m")), closed(&all(filled(&rules).replay(&rules))), "{clauses}");
    }
}

#[test]
fn late_rows_are_corrected_for() {
    for (clauses, rules) in each_file() {
        let store = store_for(&rules);
        let mut monitor = store.monitor("m", &rules).open().unwrap();
        let (late, prompt): (Vec<_>, Vec<_>) = ticks().into_iter().enumerate().partition(|(n, _)| n % 23 == 11);
        for rows in prompt.chunks(40).chain(late.chunks(2)) {
            store.append("Tick", rows.iter().map(|(_, row)| row)).unwrap();
            while monitor.catch_up_changes().unwrap().is_some() {}
        }
        let mut standing = stored(&store, "m");
        standing.sort_by_key(Match::at);
        let [mut standing, mut replayed] = [closed(&standing), closed(&all(store.replay(&rules)))];
        [&mut standing, &mut replayed].into_iter().for_each(|lines| lines.sort());
        assert_eq!(standing, replayed, "{clauses}");
    }
}

#[test]
fn an_edit_keeps_the_state_of_a_pattern_that_means_the_same_and_warms_another_up() {
    let (first, rows) = (PATTERNS[2], ticks());
    for (second, is_same) in [("pattern (b /* Renamed. */ b+?) within interval '7' second", true), (PATTERNS[3], false)]
    {
        let (store, rules) = (Store::temporary().unwrap(), compile(second, "rule Other when Tick( x > 9 ) then end"));
        let mut monitor = frugal(&store, &compile(first, "")).open().unwrap();
        store.append("Tick", &rows[..45]).unwrap();
        let before = settle(&mut monitor).len();
        monitor.close().unwrap();
        let edits = frugal(&store, &rules).preview().unwrap();
        assert_eq!(matches!(edits[0].outcome(), EditOutcome::Keeps), is_same, "{edits:?}");
        let mut monitor = frugal(&store, &rules).open().unwrap();
        store.append("Tick", &rows[45..]).unwrap();
        settle(&mut monitor);
        let after: Vec<_> = all(store.replay(&rules)).into_iter().filter(|found| found.at() > at(35)).collect();
        assert_eq!(closed(&stored(&store, "m")[before..]), closed(&after));
    }
}

#[test]
fn a_rule_reads_a_match_as_an_event_of_its_instant() {
    let view = format!("CREATE VIEW Pair AS {};", select("PATTERN (A A)"));
    let reader = "rule Large when $pair : Pair( $total : total > 5 ) Tick( $x : x, this coincides $pair ) then end";
    let rules = Rules::builder().compile_files([("a.drl", reader), ("b.sql", &view), ("c.drl", TYPES)]).unwrap();
    let store = store_for(&rules);
    store
        .append("Tick", [(0, 1), (1, 2), (2, 3), (3, 4)].map(|(second, x)| json!({"ts": at(second), "x": x})))
        .unwrap();
    let found = all(store.replay(&rules));
    let brief = Vec::from_iter(found.iter().map(|it| (it.rule(), it.at(), it.get("total").unwrap())));
    assert_eq!(brief, [("Pair", at(1), 3.into()), ("Pair", at(3), 7.into()), ("Large", at(3), Value::Long(7))]);
    assert_eq!(store.replay(&rules).count().unwrap().matched, 3);
    assert_eq!(store.types().unwrap().len(), 1);
}

#[test]
fn a_pattern_over_what_an_action_inserts_is_refused() {
    let files = [
        ("a.sql", &*select("PATTERN (A)")),
        ("b.drl", TYPES),
        ("c.drl", "rule Echo when then insert( new Tick() ); end"),
    ];
    let error = Rules::builder().compile_files(files).unwrap_err();
    assert!(error.to_string().contains("\"Echo\" inserts"), "{error}");
}

#[test]
fn a_query_takes_parameters_and_keeps_to_its_range() {
    let store = filled(&compile(PATTERNS[0], ""));
    let text = "select n from tick match_recognize ( measures count(*) as n pattern (a+) define a as x >= :least )";
    let rules = Rules::builder().types(store.types().unwrap()).compile_conditions(text).unwrap();
    let counts = |least: &str| {
        let found = all(store.query(&rules, "query").param("least", least).range(at(8)..at(16)).drain(true));
        Vec::from_iter(found.iter().map(|found| found.get("n").unwrap()))
    };
    assert_eq!((counts("0"), counts("5")), (vec![Value::Long(10)], vec![]));
}

#[test]
fn the_memory_limit_and_a_skip_that_goes_nowhere_name_the_partition() {
    let rules = compile("PATTERN (A+ B) DEFINE B AS x < 0", "");
    let store = store_for(&rules);
    store
        .append("Tick", (0..5000).map(|n| json!({"ts": at(n), "k": if n % 10 == 0 { "rare" } else { "busy" }})))
        .unwrap();
    let error = store.replay(&rules).max_memory(50_000).count().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidRule);
    assert!(error.to_string().contains("memory limit") && error.to_string().contains("k = busy"), "{error}");
    let error =
        store.replay(&compile("AFTER MATCH SKIP TO B PATTERN (A B?) DEFINE B AS x < 0", "")).count().unwrap_err();
    assert!(error.to_string().contains("k = busy") && error.to_string().contains("no such row"), "{error}");
}

#[test]
fn why_shows_a_matchs_rows_or_the_furthest_step() {
    let rules = compile("PATTERN (A B+ C) WITHIN INTERVAL '5' SECOND DEFINE A AS x = 1, B AS x = 2, C AS x = 3", "");
    let store = store_for(&rules);
    let rows = [(0, "a", 1), (1, "a", 2), (2, "a", 3), (3, "b", 1), (4, "b", 2), (9, "b", 3)];
    store.append("Tick", rows.map(|(second, k, x)| json!({"ts": at(second), "k": k, "x": x}))).unwrap();
    let has = |why: whilst::Question, parts: &[&str]| {
        let text = why.run().unwrap().to_string();
        assert!(parts.iter().all(|part| text.contains(part)), "{text}");
    };
    let why = || store.why().rules(&rules);
    let story = ["A is Tick @seq 1", "B AS x = 2", "C is Tick @seq 3"];
    has(why().event(2), &story);
    has(why().matches(all(store.replay(&rules))), &story);
    has(
        why().key("k", "b"),
        &["did not fire", "C  <- none left", "B is Tick @seq 5", "too late for `WITHIN`", "Tick @seq 6"],
    );
    let mut monitor = store.monitor("m", &rules).open().unwrap();
    has(store.why().monitor("m").matches(settle(&mut monitor)), &story);
    has(store.why().monitor("m").key("k", "b"), &["C  <- none left"]);
}

#[test]
fn a_session_drains_an_idle_pattern_before_the_deadlines_that_a_stray_date_passes() {
    let others = "declare Stray @role(event) @timestamp(ts)  ts : Date end
        rule Quiet when $t : Tick() not Stray( this after[0s,2s] $t ) then end  rule Odd when Stray() then end";
    let mut session = Session::new(&compile("PATTERN (A+)", others)).unwrap();
    session.rows("Tick", [json!({"ts": at(5), "k": "a", "x": 1})]).unwrap();
    session.rows("Stray", [json!({"ts": "2160-01-01T00:00:00Z"})]).unwrap();
    let times = Vec::from_iter(session.drain().unwrap().iter().map(Match::at));
    assert_eq!(times[..2], [at(5), at(7)]);
}
