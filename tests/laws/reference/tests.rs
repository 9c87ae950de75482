//! Small cases whose answers are worked out from the definition of the language, to pin the reference itself.

use std::rc::Rc;

use serde_json::{Value as Json, json};

use super::{query, replay, temporal};
use crate::model::*;

const FIRST: Var = Var(0, "$a");
const RESULT: Var = Var(1, "$r");
const VALUE: Var = Var(2, "$v");

fn of(name: &'static str) -> Rc<Type> {
    let event = Role::Event { extent: Extent::Point, arrives_at_end: false, longest: None, expires: None };
    let role = if name == "F" { Role::Fact { key: vec![Field::K] } } else { event };
    Rc::new(Type { name, fields: vec![Field::K, Field::X, Field::Ts], role })
}

/// The first pattern of a rule binds `$a`. Each binds `$v` to its `x`.
fn pattern(id: usize, name: &'static str, tests: Vec<Expr>, windows: Vec<Window>) -> Condition {
    let shape = Shape { bind: (id == 0).then_some(FIRST), class: name, tests, binds: vec![(VALUE, Expr::Field(Field::X))] };
    Condition::Pattern(Pattern { id, of: of(name), shape, stream: None, windows, named: None })
}

fn operator(name: &'static str, parameters: &[Time]) -> Operator {
    Operator { name, parameters: parameters.to_vec(), negated: false }
}

fn this(name: &'static str, parameters: &[Time]) -> Vec<Expr> {
    vec![Expr::Temporal(Box::new(Expr::This), operator(name, parameters), Box::new(Expr::Var(FIRST)))]
}

fn sum(body: Condition) -> Condition {
    let results = vec![(RESULT, Function::SumOfDoubles(Expr::Var(VALUE)))];
    Condition::Aggregate(Aggregate { body: vec![body], form: Form::Results { key: None, results, tests: Vec::new() } })
}

fn case(rule: Rule, rows: &[(&'static str, Time, f64)], drain: bool) -> Case {
    let row = |&(name, time, x): &(&'static str, Time, f64)| {
        let mut row = Record::new(&of(name));
        row.set(Field::Ts, Value::Date(time));
        row.set(Field::X, Value::Double(x));
        Entry::Row(row)
    };
    Case { file: File { rules: vec![rule], ..File::default() }, log: rows.iter().map(row).collect(), drain, tick: 1 }
}

fn when(when: Vec<Condition>) -> Rule {
    Rule { when, ..Rule::default() }
}

/// Each firing's instant, and its value of one variable.
fn firings(case: &Case, var: Var) -> Json {
    let matches = replay(case).unwrap().matches;
    matches.iter().map(|found| json!([crate::properties::at(found), found["bindings"][var.name()]])).collect()
}

#[test]
fn two_proper_intervals_stand_in_exactly_one_of_allens_relations() {
    let table = [
        ("before", (0, 1)),
        ("meets", (0, 3)),
        ("overlaps", (0, 4)),
        ("finishedby", (0, 6)),
        ("includes", (0, 9)),
        ("starts", (3, 4)),
        ("coincides", (3, 6)),
        ("startedby", (3, 9)),
        ("during", (4, 5)),
        ("finishes", (4, 6)),
        ("overlappedby", (4, 9)),
        ("metby", (6, 9)),
        ("after", (7, 9)),
    ];
    for (name, _) in table {
        for (relation, interval) in table {
            assert_eq!(temporal::holds(&operator(name, &[]), interval, (3, 6)), name == relation, "{name} {interval:?}");
        }
    }
}

#[test]
fn an_absence_waits_for_its_deadline_and_an_event_on_it_blocks() {
    let rule = when(vec![pattern(0, "A", vec![], vec![]), Condition::Not(vec![pattern(1, "B", this("after", &[0, 3]), vec![])])]);
    let rows = [("A", 0, 1.0), ("A", 1, 2.0), ("B", 4, 0.0), ("A", 5, 3.0)];
    let open = case(rule.clone(), &rows, false);
    assert_eq!(firings(&open, VALUE), json!([[3, 1.0]]));
    assert_eq!(replay(&open).unwrap().pending, Some(1));
    assert_eq!(query(&open, &rule, (None, Some(2))).unwrap().matches, replay(&open).unwrap().matches);
    assert_eq!(firings(&case(rule, &rows, true), VALUE), json!([[3, 1.0], [8, 3.0]]));
}

#[test]
fn an_eviction_and_an_arrival_are_one_change_and_sums_are_exact() {
    let rule = when(vec![sum(pattern(0, "A", vec![], vec![Window::Time(2)]))]);
    let rows = [("A", 0, 1e17), ("A", 1, 1.0), ("A", 2, 2.0)];
    assert_eq!(firings(&case(rule, &rows, true), RESULT), json!([[0, 1e17], [1, 1e17], [2, 3.0], [3, 2.0], [4, 0.0]]));
}

#[test]
fn empty_batches_in_a_row_are_one_match() {
    let rule = when(vec![sum(pattern(0, "A", vec![], vec![Window::Batch(5, None)]))]);
    let rows = [("A", 0, 1.0), ("A", 4, 2.0), ("A", 5, 4.0), ("A", 27, 8.0)];
    assert_eq!(firings(&case(rule, &rows, true), RESULT), json!([[5, 3.0], [10, 4.0], [15, 0.0], [30, 8.0]]));
}

#[test]
fn a_changed_fact_revives_only_events_of_its_instant_or_in_a_window() {
    let rule = |windows| when(vec![pattern(0, "A", vec![], windows), pattern(1, "F", vec![], vec![])]);
    let rows = [("F", 0, 1.0), ("A", 1, 0.0), ("F", 2, 1.0), ("F", 3, 2.0), ("A", 9, 0.0), ("F", 9, 3.0)];
    assert_eq!(firings(&case(rule(vec![]), &rows, false), VALUE), json!([[1, 1.0], [9, 2.0], [9, 3.0]]));
    let windowed = case(rule(vec![Window::Time(3)]), &rows, false);
    assert_eq!(firings(&windowed, VALUE), json!([[1, 1.0], [3, 2.0], [9, 2.0], [9, 3.0]]));
}

#[test]
fn a_repeating_timer_ticks_while_its_match_holds_and_up_to_the_horizon() {
    let timer = Some(Timer::Interval(1, Some(3)));
    let rule = Rule { timer, ..when(vec![pattern(0, "A", vec![], vec![Window::Time(7)])]) };
    let rows = [("A", 0, 1.0), ("A", 8, 2.0), ("B", 11, 0.0)];
    assert_eq!(firings(&case(rule, &rows, true), VALUE), json!([[1, 1.0], [4, 1.0], [9, 2.0]]));
}
