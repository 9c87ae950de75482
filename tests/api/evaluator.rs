//! Corners of the evaluator that generated rules seldom reach.

use serde_json::{Value, json};
use whilst::{ErrorKind, Result, Rules, Session};

const TYPES: &str = "declare Tick @role(event) @timestamp(ts) ts : long  key : long  due : long end
                     declare Note id : long @key  text : String  size : long end";

fn session(rule: &str) -> whilst::SessionBuilder {
    Session::builder(&Rules::compile(&format!("{TYPES} {rule}")).unwrap())
}

/// The `at` of each match, in milliseconds.
fn times(builder: whilst::SessionBuilder, target: &str, rows: impl IntoIterator<Item = Value>) -> Result<Vec<i64>> {
    let mut session = builder.open()?;
    session.rows(target, rows)?;
    Ok(session.drain()?.iter().map(|found| found.at().as_millis()).collect())
}

#[test]
fn an_event_joins_itself_and_no_other_of_its_instant() {
    let rule = session("rule Same when $t : Tick() Tick( this == $t ) then end");
    assert_eq!(times(rule, "Tick", [1, 1, 2].map(|ts| json!({"ts": ts}))).unwrap(), [1, 1, 2]);
}

#[test]
fn two_variables_bound_to_one_fact_share_their_changes() {
    let rules = session(
        r#"rule Change when $a : Note( size == 0 ) $b : Note( text == "old" )
           then modify( $a ) { setSize( 1 ) } modify( $b ) { setText( "new" ) } end
           rule Both when Note( size == 1, text == "new" ) then end"#,
    );
    assert_eq!(times(rules, "Note", [json!({"id": 1, "text": "old", "size": 0})]).unwrap().len(), 2);
}

#[test]
fn a_loop_that_appends_text_stops_before_memory_runs_out() {
    let rule =
        session(r#"rule Grow when $n : Note( $text : text ) then modify( $n ) { setText( $text + $text ) } end"#);
    let error = times(rule.max_memory(1 << 20), "Note", [json!({"id": 1, "text": "x"})]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidRule);
    assert!(error.to_string().contains(r#"runaway rules: "Grow""#), "{error}");
}

#[test]
fn a_hot_key_finds_partners_that_lie_far_back() {
    let rule = session("rule Far when $a : Tick() Tick( key == $a.key, this after[2s,2s] $a ) then end");
    let ticks = (0..5_000).map(|ts| json!({"ts": ts, "key": if ts % 4 == 0 { 0 } else { ts }}));
    assert_eq!(times(rule, "Tick", ticks).unwrap(), (2_000..5_000).step_by(4).collect::<Vec<_>>());
}

#[test]
fn a_range_slides_forward_and_is_searched_when_it_goes_back() {
    let rule = session(
        "rule Range when Tick( $due : due, $expected : key )
         accumulate( Tick( $ts : ts, this before[0ms,99ms] $due ); $sum : sum( $ts ); $sum != $expected ) then end
         rule Each when Tick( ts == 2999 ) then end",
    );
    let ticks = (0..3_000).map(|ts: i64| {
        let due = if ts % 7 == 0 { ts / 2 } else { ts };
        json!({"ts": ts, "due": due, "key": ((due - 99).max(0)..=due).sum::<i64>()})
    });
    assert_eq!(times(rule, "Tick", ticks).unwrap(), [2_999]);
}

#[test]
fn a_list_of_many_facts_is_made_once() {
    // A list for each fact as it enters would take gigabytes.
    let rule = session("rule All when List( size == 20000 ) from collect( Note() ) then end").max_memory(64 << 20);
    let mut session = rule.open().unwrap();
    session.rows("Note", (0..20_000).map(|id| json!({"id": id}))).unwrap();
    assert_eq!(session.drain().unwrap().len(), 1);
}

#[test]
fn an_aggregate_changes_with_a_member_that_binds_nothing() {
    let rule =
        session("rule Quiet when accumulate( not Tick( key == 1 ) over window:length(1); $n : count() ) then end");
    let ticks = [json!({"ts": 0, "key": 0}), json!({"ts": 5, "key": 1})];
    assert_eq!(times(rule, "Tick", ticks).unwrap(), [0, 5]);
}

#[test]
fn pending_matches_come_in_the_order_in_which_they_would_fire() {
    let rule = session(
        "rule Waits when $t : Tick( key == 0 ) not Tick( this after[1s,9s] $t )
         groupby( Tick( $k : key ); $key : $k; $n : count() ) then end",
    );
    let mut session = rule.open().unwrap();
    session.rows("Tick", (0..20).rev().map(|key| json!({"ts": 20 - key, "key": key}))).unwrap();
    session.advance(whilst::Timestamp::from_millis(21)).unwrap();
    let pending = session.pending();
    assert_eq!((pending.len(), &pending), (20, &session.drain().unwrap()));
}
