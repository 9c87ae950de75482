//! Each recipe of the cookbook, on events that share their timestamps or are stored out of order.

use serde_json::{Value, json};
use whilst::{Rules, Session, Store, Timestamp};

const COOKBOOK: &str = include_str!("../../docs/cookbook.md");

/// The types that the cookbook leaves to inference.
const INFERRED: &str = "
    declare Quote @role( event ) @timestamp( ts )  ts : Date  symbol : String  price : long end
    declare Visit @role( event ) @timestamp( ts )  ts : Date  user : String  step : String end";

fn file(name: &str) -> (&str, &'static str) {
    let (_, rest) = COOKBOOK.split_once(&format!(" file={name}.")).unwrap();
    (name, rest.split_once("```").unwrap().0.split_once('\n').unwrap().1)
}

fn compiled(recipe: &str) -> Rules {
    Rules::builder().compile_files([file("types"), ("inferred", INFERRED), file(recipe)]).unwrap()
}

/// Each row has its type and its second. Gives the second of each match.
fn fired(recipe: &str, rows: Vec<(&str, i64, Value)>) -> Vec<i64> {
    let rules = compiled(recipe);
    assert!(rules.warnings().is_empty(), "{recipe}: {:?}", rules.warnings());
    let mut session = Session::builder(&rules).open().unwrap();
    for (target, second, mut row) in rows {
        if target != "Sensor" {
            row["ts"] = json!(Timestamp::from_millis(second * 1000));
        }
        session.rows(target, [row]).unwrap();
    }
    session.drain().unwrap().iter().map(|found| found.at().as_millis() / 1000).collect()
}

fn readings(all: &[(i64, i64)]) -> Vec<(&'static str, i64, Value)> {
    all.iter().map(|&(second, value)| ("Reading", second, json!({"sensor": "a", "value": value}))).collect()
}

fn logins(all: &[bool]) -> Vec<(&'static str, i64, Value)> {
    all.iter().map(|ok| ("Login", 0, json!({"user": "ann", "ok": ok}))).collect()
}

#[test]
fn every_recipe_is_right_on_tied_times() {
    let calls = [("Request", 1), ("Reply", 1), ("Reply", 2), ("Request", 2), ("Request", 3)];
    let table = vec![("Sensor", 0, json!({"name": "a", "limit": 50}))];
    let quotes = [5, 3, 3, 2, 4, 6, 6].map(|price| ("Quote", 0, json!({"symbol": "oak", "price": price})));
    let visits = ["cart", "view", "buy", "cart", "buy"].map(|step| ("Visit", 0, json!({"user": "ann", "step": step})));
    let recipes = [
        ("timeout", calls.map(|(target, id)| (target, 0, json!({"id": id}))).into(), &[30][..]),
        ("heartbeat", readings(&[(0, 1), (0, 2), (9_000, 1), (9_000, 1), (9_000, 1)]), &[2_700, 11_700]),
        ("burst", logins(&[false; 5]), &[0]),
        ("resolved", logins(&[false; 5]), &[0, 60]),
        ("guessed", logins(&[false, false, true, false, true]), &[0]),
        ("hot", readings(&[(0, 90), (0, 10), (5, 10), (5, 90), (9, 95), (9, 91)]), &[3_605]),
        ("jump", readings(&[(0, 0), (0, 6), (0, 12), (0, 30), (1, 41), (1, 41)]), &[0, 1]),
        ("rise", readings(&[(0, 0), (0, 6), (0, 12), (0, 30), (1, 41), (1, 41)]), &[0, 1]),
        ("limit", [table, readings(&[(0, 60), (0, 40), (0, 60)])].concat(), &[0, 0]),
        ("hourly", readings(&[(0, 1), (0, 2), (3_600, 3), (3_600, 4)]), &[3_600, 7_200]),
        ("mean", readings(&[(0, 90), (0, 90), (0, 90), (0, 0), (0, 90)]), &[0]),
        ("moving", readings(&[(0, 1), (0, 2), (1_800, 3), (1_800, 4)]), &[1_800, 3_600, 5_400]),
        ("sessions", logins(&[false; 5]), &[60]),
        ("broken_in", logins(&[false, false, true, false, false, false, true, true]), &[0]),
        ("dip", quotes.into(), &[0]),
        ("funnel", visits.into(), &[0]),
    ];
    let files = COOKBOOK.matches("```drl file=").chain(COOKBOOK.matches("```sql file="));
    assert_eq!(files.count(), recipes.len() + 1, "a recipe has no test");
    for (recipe, rows, seconds) in recipes {
        assert_eq!(fired(recipe, rows), seconds, "{recipe}");
    }
}

#[test]
fn a_recipe_that_uses_seq_is_right_on_rows_that_are_stored_in_reverse() {
    let tries = (0..).zip(logins(&[false, false, false, true])).map(|(second, (target, _, row))| (target, second, row));
    for (recipe, rows, seconds) in [
        ("heartbeat", readings(&[(0, 1), (2_000, 1), (4_000, 1)]), &[6_700][..]),
        ("guessed", tries.collect(), &[3]),
        ("jump", readings(&[(0, 0), (1, 6), (2, 12), (3, 30)]), &[3]),
    ] {
        let (rules, store) = (compiled(recipe), Store::temporary().unwrap());
        store.declare(&rules).unwrap();
        for (target, second, mut row) in rows.into_iter().rev() {
            row["ts"] = json!(Timestamp::from_millis(second * 1000));
            store.append(target, [row]).unwrap();
        }
        let found = store.replay(&rules).drain(true).run().unwrap();
        assert_eq!(Vec::from_iter(found.map(|it| it.unwrap().at().as_millis() / 1000)), seconds, "{recipe}");
    }
}
