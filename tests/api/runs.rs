//! Replays, queries and explanations.

use serde::Deserialize;
use serde_json::json;
use whilst::{ErrorKind, Rules, Run, Store, Timestamp};

use crate::support::*;

/// Order 1 is paid, 2 and 3 are not, and the deadline of 4 is past the end of the log.
fn orders(rules: &Rules) -> Store {
    let store = store_for(rules);
    put(&store, "Order", &[(0, 1), (5, 2), (50, 3), (90, 4)]);
    put(&store, "Paid", &[(30, 1), (100, 9)]);
    store
}

#[test]
fn a_replay_fires_what_is_decided_and_lists_the_rest() {
    let rules = shop(UNPAID);
    let store = orders(&rules);
    let mut run = store.replay(&rules).run().unwrap();
    let found: Vec<_> = run.by_ref().map(Result::unwrap).collect();
    assert_eq!((brief(&found), brief(&run.pending())), (vec![(35, 2), (80, 3)], vec![(120, 4)]));
    let (summary, counted) = (run.summary(), store.replay(&rules).count().unwrap());
    assert_eq!((summary.read, summary.matched, summary.pending), (6, 2, 1));
    assert_eq!((counted.read, counted.matched, counted.pending), (6, 2, 1));
    assert_eq!(brief(&all(store.replay(&rules).drain(true))), [(35, 2), (80, 3), (120, 4)]);
}

#[test]
fn a_range_or_a_limit_keeps_some_firings() {
    let rules = shop(UNPAID);
    let store = orders(&rules);
    assert_eq!(brief(&all(store.replay(&rules).range(at(35)..at(80)))), [(35, 2)]);
    assert_eq!(brief(&all(store.replay(&rules).range(at(36)..=at(80)))), [(80, 3)]);
    assert_eq!(brief(&all(store.replay(&rules).limit(1))), [(35, 2)]);
    assert_eq!(store.replay(&rules).limit(1).count().unwrap().matched, 1);
    assert_eq!(kind(store.replay(&rules).range(at(2)..at(1)).run()), Some(ErrorKind::InvalidArgument));
}

#[test]
fn a_match_reads_into_a_struct() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Order {
        ts: Timestamp,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Alert {
        id: u8,
        o: Order,
    }
    let rules = shop(UNPAID);
    let found = all(orders(&rules).replay(&rules));
    assert_eq!(found[0].deserialize::<Alert>().unwrap(), Alert { id: 2, o: Order { ts: at(5) } });
    assert_eq!(kind(found[0].deserialize::<Order>()), Some(ErrorKind::InvalidArgument));
}

#[test]
fn parameters_are_typed_by_the_query() {
    let rules = shop("query since( long $least, Date $t ) Order( $id : id >= $least, ts >= $t ) end");
    let store = orders(&rules);
    let query = || store.query(&rules, "since");
    assert_eq!(brief(&all(query().param("least", 2).param("t", at(50)))), [(50, 3), (90, 4)]);
    assert_eq!(brief(&all(query().param("least", "4").param("t", "1970-01-01"))), [(90, 4)]);
    let wrong = [query().param("least", 1), query().param("least", "x").param("t", 0), query().param("most", 1)];
    assert_eq!(wrong.map(|run| kind(run.run())), [Some(ErrorKind::InvalidArgument); 3]);
    assert_eq!(kind(store.query(&rules, "until").run()), Some(ErrorKind::InvalidArgument));
}

#[test]
fn a_parameter_that_is_a_regular_expression_is_checked_as_one() {
    let rules = shop(r#"query like( String $p ) Order( $id : id, ( "" + id ) matches $p ) end"#);
    let store = orders(&rules);
    let like = |pattern| store.query(&rules, "like").param("p", pattern);
    assert_eq!(brief(&all(like("[34]+"))), [(50, 3), (90, 4)]);
    let error = like("[34]++").run().err().unwrap().to_string();
    assert!(error.contains("`p`") && error.contains("possessive"), "{error}");
}

#[test]
fn conditions_can_use_the_stored_types() {
    let store = orders(&shop(""));
    let rules =
        Rules::builder().types(store.types().unwrap()).compile_conditions("Order( $id : id ) Paid( id == $id )");
    assert_eq!(brief(&all(store.query(&rules.unwrap(), "query"))), [(30, 1)]);
}

#[test]
fn an_error_points_into_the_text() {
    let text = "declare A @role(event) x : long end rule r when A( y > 1 ) then end";
    let error = Rules::builder().file_name("a.drl").compile(text).unwrap_err();
    assert_eq!((error.kind(), &text[error.diagnostics()[0].span()]), (ErrorKind::InvalidRule, "y"));
    assert!(error.to_string().contains("a.drl"));
}

#[test]
fn an_absence_past_the_end_of_its_input_is_doubted() {
    let rules = shop(UNPAID);
    let store = orders(&rules);
    assert_eq!(store.replay(&rules).count().unwrap().warnings, [""; 0]);
    advance(&store, 200);
    assert!(store.replay(&rules).count().unwrap().warnings[0].contains("the last Paid is at"));
}

#[test]
fn an_explanation_has_the_distances() {
    let explanation = serde_json::to_value(shop(UNPAID).explain()).unwrap();
    assert_eq!(explanation["rules"][0]["distances"][0][1], json!([0, 30_000]));
}

#[test]
fn state_beyond_the_limit_names_the_rule() {
    let rules = shop("rule Hoard when Order( $id : id ) Paid( id == $id ) then end");
    let store = store_for(&rules);
    put_many(&store, "Order", 0..40_000, Some);
    let error = store.replay(&rules).max_memory(10_000).count().unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidRule && error.to_string().contains("Hoard"), "{error}");
}

#[test]
fn threads_change_nothing() {
    let rules = shop(&format!(
        "{UNPAID} rule Quick when $o : Order( $id : id % 1000 == 0 ) Paid( this after[0s,5s] $o ) then end"
    ));
    let store = store_for(&rules);
    put_many(&store, "Order", 0..70_000, Some);
    put_many(&store, "Paid", 0..70_000, |second| (second % 97 != 0).then_some(second - 20));
    let outcome = |run: Run| {
        let mut run = run.run().unwrap();
        let found: Vec<_> = run.by_ref().map(Result::unwrap).collect();
        let summary = run.summary();
        (found, run.pending(), summary.read, summary.warnings)
    };
    let replay = || store.replay(&rules);
    let query = || store.query(&rules, "Unpaid").range(at(1_000)..).drain(true);
    let alone = outcome(replay());
    assert!(alone.0.len() > 1000 && !alone.1.is_empty());
    assert!(outcome(replay().threads(2)) == alone);
    assert!(outcome(query().threads(3)) == outcome(query()));
    assert_eq!(all(replay().threads(2).limit(3)), alone.0[..3]);
}
