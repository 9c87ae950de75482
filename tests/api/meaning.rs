//! Rules whose plain reading is easy to get wrong, each with the answer that its author expects.

use serde_json::{Value, json};
use whilst::{ErrorKind, Match, Rules, Session, Timestamp};

use crate::support::{all, brief, put, shop, store_for};

const TYPES: &str = "
    declare Beat @role(event) @timestamp(ts)  ts : long @unit(s)  n : long  host : String  was : String  end
    declare Other @role(event) @timestamp(ts)  ts : long @unit(s)  end
    declare Paged @role(event)  n : long  end
    declare Blocked @timestamp(ts)  host : String @key  ts : Date  since : Date  end
";

fn rules(text: &str) -> whilst::Result<Rules> {
    Rules::compile(&format!("{TYPES}{text}"))
}

/// The matches of a log that begins at second 0 and ends at `end`.
fn matches(text: &str, rows: &[(&str, Value)], end: i64) -> Vec<Match> {
    let mut session = Session::builder(&rules(text).unwrap()).open().unwrap();
    let edge = |second: i64| ("Other", json!({"ts": second}));
    for (target, row) in [edge(0)].iter().chain(rows).chain([&edge(end)]) {
        session.rows(*target, [row]).unwrap();
    }
    session.advance(Timestamp::from_millis(end * 1000)).unwrap();
    session.matches()
}

fn beats(seconds: &[i64]) -> Vec<(&'static str, Value)> {
    seconds.iter().map(|second| ("Beat", json!({"ts": second, "n": second}))).collect()
}

fn seconds(text: &str, rows: &[(&str, Value)], end: i64) -> Vec<i64> {
    matches(text, rows, end).iter().map(|found| found.at().as_millis() / 1000).collect()
}

fn when(conditions: &str, rows: &[(&str, Value)], end: i64) -> Vec<i64> {
    seconds(&format!("rule r when {conditions} then end"), rows, end)
}

#[test]
fn a_marker_needs_no_first_window() {
    for quiet in [
        "not Paged() over window:time( 1h )",
        "accumulate( Paged() over window:time( 1h ); $pages : count(); $pages == 0 )",
    ] {
        let rule = format!("rule r when Beat() over window:time( 1s ) {quiet} then insert( new Paged() ); end");
        assert_eq!(seconds(&rule, &beats(&[10, 20, 3_700]), 4_000), [10, 3_700], "{quiet}");
    }
}

#[test]
fn silence_of_what_another_rule_inserts_waits() {
    let text = "rule relay when Beat( n < 0 ) then insert( new Paged() ); end
                rule r when not Paged() over window:time( 1m ) then end";
    assert_eq!(seconds(text, &[], 100), [60]);
}

#[test]
fn an_upper_limit_waits_for_a_full_window() {
    let total = |call, test| format!("accumulate( Beat( $v : n ) over window:time( 1m ); $n : {call}; {test} )");
    for conditions in [
        total("count()", "$n == 0"),
        total("count()", "$n < 3"),
        total("count()", "3 >= $n"),
        total("count()", "!( $n > 2 )"),
        total("count()", "$n != 5"),
        total("countDistinct( $v )", "$n * 2 + 1 <= 5"),
        total("sum( $v )", "$n < 10"),
        total("collectList( $v )", "$n.isEmpty()"),
        format!("{} eval( $n < 1 )", total("count()", "true")),
        format!("not {}", total("count()", "$n > 0")),
        "Number( intValue == 0 ) from accumulate( Beat() over window:time( 1m ), count() )".to_owned(),
        "List( size < 2 ) from collect( Beat() over window:time( 1m ) )".to_owned(),
    ] {
        assert_eq!(when(&conditions, &[], 100), [60], "{conditions}");
    }
    assert_eq!(when(&total("count()", "$n >= 2"), &beats(&[1, 2]), 30), [2]);
    assert_eq!(when(&total("count()", "$n < 1 || $n > 1"), &beats(&[1, 2]), 30), [2]);
    assert_eq!(when(&total("count()", "$n == 2"), &beats(&[1, 2]), 30), [2]);
}

#[test]
fn a_new_fact_meets_the_events_in_the_range_that_it_names() {
    let date = |second: i64| Timestamp::from_millis(second * 1000);
    let mut rows = Vec::from([10, 50, 70].map(|second| ("Beat", json!({"ts": second, "host": "a"}))));
    rows.push(("Blocked", json!({"host": "a", "ts": date(100), "since": date(100)})));
    for (range, found) in [
        ("this before[0s,1m] $since", 2),
        ("this before[0s,1m] $ts", 2),
        ("start( this ) >= $since - 40000, start( this ) <= $since", 1),
        ("n == null", 0),
    ] {
        let conditions = format!("Blocked( $host : host, $since : since, $ts : ts ) Beat( host == $host, {range} )");
        assert_eq!(when(&conditions, &rows, 200), vec![100; found], "{range}");
    }
}

#[test]
fn two_nulls_neither_join_nor_differ() {
    let pairs = [(None, None), (None, Some("a")), (Some("a"), Some("a")), (Some("a"), Some("b"))];
    let rows =
        Vec::from_iter((1..).zip(pairs).map(|(ts, (host, was))| ("Beat", json!({"ts": ts, "host": host, "was": was}))));
    assert_eq!(when("Beat( host == was )", &rows, 9), [3]);
    for differs in ["host != was", "!( host == was )", "host not in ( was )"] {
        assert_eq!(when(&format!("Beat( {differs} )"), &rows, 9), [2, 4], "{differs}");
    }
}

#[test]
fn a_batch_rule_does_not_fire_for_what_it_has_deleted() {
    let rule = "rule r when $a : Beat() over window:batch( 10s ) $b : Beat( n > $a.n ) over window:batch( 10s )
                then delete( $b ); end";
    assert_eq!(seconds(rule, &beats(&[1, 2, 3]), 30), [10, 10]);
}

#[test]
fn what_is_inserted_as_a_batch_closes_is_in_the_next() {
    let text = "rule first salience 1 when Beat() over window:batch( 10s ) then insert( new Paged() ); end
                rule second when Paged() over window:batch( 10s ) then end";
    assert_eq!(seconds(text, &beats(&[1]), 30), [10, 20]);
}

#[test]
fn a_quotient_is_whole_where_a_rule_asks_which_whole_number_it_is() {
    let rows = beats(&[399, 400, 404, 500]);
    for (test, found) in [
        ("n / 100 == 4", &[400, 404][..]),
        ("n / 100 != 4", &[399, 500]),
        ("n / 100 in ( 4, 5 )", &[400, 404, 500]),
        ("n / 100 >= 4", &[400, 404, 500]),
        ("n / 100 > 4.0", &[404, 500]),
        ("n / 100.0 == 4", &[400]),
        ("Math.floorDiv( n, 100 ) <= 4", &[399, 400, 404]),
    ] {
        assert_eq!(when(&format!("Beat( {test} )"), &rows, 600), found, "{test}");
    }
}

#[test]
fn a_rule_that_joins_its_own_inserts_is_a_runaway() {
    let text = "rule start when Beat() then insert( new Paged() ); end
                rule grow when Paged() Paged() then insert( new Paged() ); end";
    let mut session = Session::builder(&rules(text).unwrap()).open().unwrap();
    let error = session.rows("Beat", [json!({"ts": 1})]).and_then(|_| session.drain()).unwrap_err();
    assert!(error.to_string().contains("runaway rules") && error.to_string().contains("\"grow\""), "{error}");
}

#[test]
fn a_mistake_is_refused_and_its_mend_is_not() {
    let rule = |conditions: &str| rules(&format!("rule r when {conditions} then end"));
    let error = rule("$a : Beat() Beat( start( this ) > start( $a ) + 1d )").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidRule);
    assert!(error.diagnostics()[0].help().unwrap().contains("86400000"), "{error}");
    rule("$a : Beat() Beat( start( this ) > start( $a ) + 86400000 )").unwrap();
}

#[test]
fn a_band_needs_no_first_window() {
    let fired = |limits: &str| {
        let rules = shop(&format!(
            "rule R when accumulate( Order() over window:time( 1m ); $id : count(); {limits} ) then end"
        ));
        let store = store_for(&rules);
        put(&store, "Order", &[(0, 0), (1, 0), (2, 0), (3, 0)]);
        brief(&all(store.replay(&rules)))
    };
    assert_eq!(fired("$id >= 2, $id < 4"), [(1, 2), (2, 3)]);
    assert_eq!(fired("$id <= 3 && 2 < $id"), [(2, 3)]);
    assert_eq!(fired("$id > 0, $id < 4"), []);
    assert_eq!(fired("$id > 9 || $id < 4"), []);
}
