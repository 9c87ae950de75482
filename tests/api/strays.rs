//! Rows that are dated far from the rest, or from the machine.

use serde_json::json;
use whilst::{Match, Session, Store};

use crate::support::*;

const TODAY: i64 = 1_772_442_000;

fn seconds_of(matches: &[Match]) -> Vec<i64> {
    matches
        .iter()
        .map(|found| found.at().as_millis() / 1000)
        .map(|at| if at > TODAY / 2 { at - TODAY } else { -at })
        .collect()
}

#[test]
fn a_row_of_1970_starts_no_timer_and_no_first_window() {
    // The second row of today comes after an earlier one, within the lateness.
    let rows = [0, TODAY + 2, TODAY, TODAY + 40, TODAY + 80, TODAY + 200, TODAY + 203];
    for (text, expected) in [
        ("rule R timer( int: 1m 1m ) when then end", &[60, 120, 180][..]),
        ("rule R timer( cron: 0 * * * * ? ) when then end", &[60, 120, 180]),
        ("rule R timer( int: 50s 100s ) when Order( id == 0 ) then end", &[50, 150]),
        (
            "rule R timer( int: 5s 100s ) when $o : Order( id == 0 ) not Paid( this after[0s,9s] $o ) then end",
            &[5, 105],
        ),
        ("rule R timer( int: 50s ) when Order( id == 0 ) then end", &[-50]),
        ("rule R when not Order() over window:time(1m) then end", &[140]),
        ("rule R when accumulate( Order() over window:time(1m); $n : count(); $n == 0 ) then end", &[140]),
        ("rule R when accumulate( Order() over window:batch(1m); $n : count(); $n == 0 ) then end", &[180]),
        ("rule R when accumulate( Order() over window:batch(1m); $n : count(); $n > 0 ) then end", &[-60, 60, 120]),
    ] {
        let (rules, store) = (shop(text), Store::temporary().unwrap());
        let mut session = Session::new(&rules).unwrap();
        let open = |name| store.monitor(name, &rules).lateness(seconds(3)).open().unwrap();
        let (mut steady, _) = (open("steady"), open("restarted"));
        for (id, second) in (0..).zip(rows) {
            put(&store, "Order", &[(second, id)]);
            session.rows("Order", [json!({"ts": at(second), "id": id})]).unwrap();
            settle(&mut steady);
            let mut restarted = open("restarted");
            settle(&mut restarted);
            restarted.close().unwrap();
        }
        settle(&mut open("later"));
        let replayed = all(store.replay(&rules).limit(20));
        assert_eq!(seconds_of(&replayed), expected, "{text}");
        for name in ["steady", "restarted", "later"] {
            assert_eq!(seconds_of(&stored(&store, name)), expected, "{name}: {text}");
        }
        assert_eq!(seconds_of(&session.finish().unwrap()), expected, "{text}");
        let today = Vec::from_iter(replayed.into_iter().filter(|found| found.at() >= at(TODAY + 1)));
        assert_eq!(all(store.replay(&rules).range(at(TODAY + 1)..)), today, "{text}");
    }
}

#[test]
fn a_log_of_the_future_gives_its_matches_and_its_own_stray_proves_no_absence() {
    let (rules, store) = (shop(UNPAID), Machine::default().store());
    let mut monitor = store.monitor("m", &rules).open().unwrap();
    put(&store, "Order", &[(0, 0), (TODAY, 1), (TODAY + 20, 2), (2 * TODAY, 3), (TODAY + 40, 4)]);
    let expected = [(30, 0), (TODAY + 30, 1)];
    assert_eq!(
        (brief(&all(store.replay(&rules))), brief(&settle(&mut monitor))),
        (expected.to_vec(), expected.to_vec())
    );
}
