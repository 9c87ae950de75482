//! `test` and `replay --diff`.

use crate::sandbox::Sandbox;

#[test]
fn a_rule_test_shows_what_is_missing_and_what_is_unexpected() {
    let here = Sandbox::new();
    here.ok("whilst test timeout.test").says(&["passed 2, failed 0"]);
    here.write("timeout.drl", here.read("timeout.drl").replace("30s", "29s"));
    let failed = here.fails(1, "whilst test timeout.test");
    assert!(failed.says(&["failed 2"]).out.contains("after line 5:\n    unexpected  {\"rule\":\"Order timeout\""));
    here.write(
        "timeout.test",
        "test soon\nOrder {\"ts\": \"2026-01-01T00:00:00Z\"}\nexpect {\"rule\": \"Order timeout\"}",
    );
    assert!(here.fails(1, "whilst test timeout.test").out.contains("missing     {\"rule\":\"Order timeout\"}"));
}

#[test]
fn a_faulty_test_file_is_not_a_pass() {
    let here = Sandbox::new();
    for (text, place) in
        [("# nothing", "no `test`"), ("test a\nOdrer {}", "line 2"), ("test a\ndrain\nAck {}", "line 3")]
    {
        here.write("timeout.test", text).fails(2, "whilst test timeout.test").says(&[place]);
    }
}

#[test]
fn a_diff_leaves_out_the_alerts_that_only_move() {
    let here = Sandbox::new();
    here.ok("whilst ingest db --rules timeout.drl orders.csv acks.csv");
    here.write("new.drl", here.read("timeout.drl").replace("30s", "20s").replace("Order()", "Order( $id : id < 5 )"));
    let diff = here.ok("whilst replay db new.drl --diff timeout.drl");
    assert_eq!([diff.column("/change"), diff.column("/bindings/o/id")], ["gained lost", "3 5"]);
    diff.says(&["gained 1, lost 1, unchanged 0, at another time 1"]);
    assert_eq!(here.ok("whilst replay db new.drl --diff new.drl").says(&["unchanged 2"]).out, "");
}
