//! Rules over events in memory.

use serde_json::json;
use whilst::{Columns, ErrorKind, Session};

use crate::support::*;

#[test]
fn rows_wait_in_any_order_until_the_clock_reaches_them() {
    let mut session = Session::new(&shop(UNPAID)).unwrap();
    session.rows("Paid", [json!({"ts": at(30), "id": 1})]).unwrap();
    session.columns("Order", Columns::new().timestamps("ts", [at(5), at(0), at(40)]).i64("id", &[2, 1, 3])).unwrap();
    session.advance(at(35)).unwrap();
    assert_eq!((brief(&session.matches()), brief(&session.pending())), (vec![], vec![(35, 2)]));
    session.advance(at(36)).unwrap();
    assert_eq!(brief(&session.matches()), [(35, 2)]);
    assert_eq!(kind(session.rows("Paid", [json!({"ts": at(35), "id": 2})])), Some(ErrorKind::InvalidEvent));
    assert_eq!(brief(&session.drain().unwrap()), [(70, 3)]);
}

#[test]
fn an_undated_fact_holds_from_when_it_is_given() {
    let rules =
        shop("declare Blocked id : long @key end rule Refuse when Order( $id : id ) Blocked( id == $id ) then end");
    let mut session = Session::new(&rules).unwrap();
    session.rows("Order", [json!({"ts": at(1), "id": 1}), json!({"ts": at(2), "id": 2})]).unwrap();
    session.rows("Blocked", [json!({"id": 1})]).unwrap();
    session.advance(at(3)).unwrap();
    session.rows("Blocked", [json!({"id": 2}), json!({"id": 3})]).unwrap();
    session.rows("Order", [json!({"ts": at(4), "id": 2})]).unwrap();
    assert_eq!(brief(&session.finish().unwrap()), [(1, 1), (4, 2)]);
}

#[test]
fn an_event_without_a_time_is_stamped() {
    let (rules, machine) =
        (shop("declare Ping @role(event) id : long end rule P when Ping( $id : id ) then end"), Machine::default());
    let mut session = Session::builder(&rules).time_source(machine.clone()).open().unwrap();
    for (second, id) in [(10, 1), (5, 2), (20, 3)] {
        machine.set(second);
        session.rows("Ping", [json!({"id": id})]).unwrap();
    }
    assert_eq!(brief(&session.finish().unwrap()), [(10, 1), (10, 2), (20, 3)]);
}

#[test]
fn many_small_batches_wait_and_enter_in_order() {
    let mut session = Session::new(&shop(EVERY_ORDER)).unwrap();
    for id in 0..1000 {
        session.rows("Order", [json!({"ts": at(id + id * 7 % 300), "id": id})]).unwrap();
        session.advance(at(id - id % 200)).unwrap();
    }
    let mut expected: Vec<_> = (0..1000).map(|id| (id + id * 7 % 300, id)).collect();
    expected.sort_unstable();
    assert_eq!(brief(&session.finish().unwrap()), expected);
}

#[test]
fn events_from_the_far_future_enter_only_in_a_drain_unless_they_are_the_most() {
    let session = |rows: &[i64]| {
        let mut session = Session::builder(&shop(EVERY_ORDER)).time_source(Machine::default()).open().unwrap();
        session.rows("Order", rows.iter().map(|&second| json!({"ts": at(second), "id": 1}))).unwrap();
        session
    };
    assert_eq!(brief(&session(&[3601, 3600]).finish().unwrap()), [(3600, 1)]);
    assert_eq!(brief(&session(&[3601, 3600]).drain().unwrap()), [(3600, 1), (3601, 1)]);
    assert_eq!(brief(&session(&[3601]).finish().unwrap()), [(3601, 1)]);
    assert_eq!(session(&[0, 3601, 3602, 3603, 99_000_000]).finish().unwrap().len(), 4);
}

#[test]
fn a_session_window_is_pending_once_an_earlier_deadline_has_passed_and_until_it_closes() {
    let rules = shop(
        "rule R when $t : Tick( $id : id ) accumulate( Order() over window:session( 9s ); $n : count() )
         not Paid( this before $t ) not Paid( this coincides $t ) then end",
    );
    let mut session = Session::new(&rules).unwrap();
    session.rows("Order", [json!({"ts": at(0), "id": 0})]).unwrap();
    session.rows("Tick", [json!({"ts": at(1), "id": 1})]).unwrap();
    for second in [5, 9] {
        session.advance(at(second)).unwrap();
        assert_eq!(brief(&session.pending()), [(9, 1)], "{second}");
    }
}
