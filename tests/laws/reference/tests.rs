//! Small cases whose answers are worked out from the definition of the language, to pin the reference itself.

use std::rc::Rc;

use serde_json::{Value as Json, json};

use super::{query, replay, temporal};
use crate::model::*;

const FIRST: Var = Var(0, "$a");
const RESULT: Var = Var(1, "$r");
const VALUE: Var = Var(2, "$v");

/// `F` is a dated fact, and all its rows have one key. A `Brief` expires after 2.
fn of(name: &'static str) -> Rc<Type> {
    let expires = (name == "Brief").then_some(2);
    let event = Role::Event { extent: Extent::Point, arrives_at_end: false, longest: None, expires };
    let role = if name == "F" { Role::Fact { key: vec![Field::K] } } else { event };
    Rc::new(Type { name, fields: vec![Field::K, Field::X, Field::Ts], role })
}

/// The first pattern of a rule binds `$a`. Each binds `$v` to its `x`.
fn pattern(id: usize, name: &'static str, tests: Vec<Expr>, windows: Vec<Window>) -> Condition {
    let shape =
        Shape { bind: (id == 0).then_some(FIRST), class: name, tests, binds: vec![(VALUE, Expr::Field(Field::X))] };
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
    Condition::Aggregate(Aggregate {
        body: vec![body],
        form: Form::Results { keys: Vec::new(), results, tests: Vec::new() },
    })
}

fn case(rule: Rule, rows: &[(&'static str, Time, f64)], drain: bool) -> Case {
    let row = |&(name, time, x): &(&'static str, Time, f64)| {
        let mut row = Record::new(&of(name));
        row.set(Field::Ts, Value::Date(time));
        row.set(Field::X, Value::Double(x));
        Entry::Row(row)
    };
    Case {
        file: File { rules: vec![rule], ..File::default() },
        log: rows.iter().map(row).collect(),
        drain,
        tick: 1,
        ..Case::default()
    }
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
            assert_eq!(
                temporal::holds(&operator(name, &[]), interval, (3, 6)),
                name == relation,
                "{name} {interval:?}"
            );
        }
    }
}

#[test]
fn an_absence_waits_for_its_deadline_and_an_event_on_it_blocks() {
    let rule = when(vec![
        pattern(0, "A", vec![], vec![]),
        Condition::Not(vec![pattern(1, "B", this("after", &[0, 3]), vec![])]),
    ]);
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
    let rule = when(vec![sum(pattern(0, "A", vec![], vec![Window::Batch(5, 5, None)]))]);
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

fn above(least: f64) -> Vec<Expr> {
    vec![Expr::binary(Expr::Field(Field::X), ">", Expr::Literal(Value::Double(least)))]
}

#[test]
fn a_bounded_aggregate_fires_once_at_its_deadline() {
    let rule = when(vec![pattern(0, "A", vec![], vec![]), sum(pattern(1, "B", this("after", &[0, 3]), vec![]))]);
    let rows = [("B", 1, 1.0), ("A", 1, 0.0), ("B", 4, 2.0), ("B", 5, 4.0)];
    assert_eq!(firings(&case(rule, &rows, false), RESULT), json!([[4, 3.0]]));
}

#[test]
fn a_strict_limit_is_decided_at_once_and_an_inclusive_one_when_the_instant_closes() {
    let first_of_its_kind = |parameters| {
        let earlier = pattern(1, "B", this("before", parameters), vec![]);
        when(vec![pattern(0, "A", vec![], vec![]), Condition::Not(vec![earlier])])
    };
    let rows = [("A", 0, 1.0), ("A", 2, 2.0), ("B", 2, 0.0), ("A", 3, 3.0)];
    assert_eq!(firings(&case(first_of_its_kind(&[]), &rows, false), VALUE), json!([[0, 1.0], [2, 2.0]]));
    assert_eq!(firings(&case(first_of_its_kind(&[0]), &rows, false), VALUE), json!([[0, 1.0]]));
}

#[test]
fn a_windowed_absence_holds_after_one_full_window_and_again_after_each_silence() {
    let rule = when(vec![Condition::Not(vec![pattern(1, "B", vec![], vec![Window::Time(3)])])]);
    let rows = [("A", 10, 0.0), ("B", 15, 0.0), ("B", 18, 0.0), ("A", 30, 0.0)];
    assert_eq!(firings(&case(rule, &rows, false), VALUE), json!([[13, null], [21, null]]));
}

#[test]
fn an_event_blocks_up_to_the_instant_at_which_it_expires() {
    let rule = when(vec![pattern(0, "A", vec![], vec![]), Condition::Not(vec![pattern(1, "Brief", vec![], vec![])])]);
    let rows = [("Brief", 0, 0.0), ("A", 1, 1.0), ("Brief", 2, 0.0), ("A", 9, 2.0)];
    assert_eq!(firings(&case(rule, &rows, false), VALUE), json!([[4, 1.0], [9, 2.0]]));
}

#[test]
fn a_length_window_counts_only_what_passes_its_own_constraints() {
    let rule = when(vec![sum(pattern(0, "A", above(0.0), vec![Window::Length(2, None)]))]);
    let rows = [("A", 0, 1.0), ("A", 1, 2.0), ("A", 2, -8.0), ("A", 3, 4.0), ("A", 4, 2.0)];
    assert_eq!(firings(&case(rule, &rows, false), RESULT), json!([[0, 1.0], [1, 3.0], [3, 6.0], [4, 6.0]]));
}

#[test]
fn forall_of_one_pattern_holds_while_every_member_passes() {
    let Condition::Pattern(positive) = pattern(1, "A", above(0.0), vec![Window::Time(3)]) else { unreachable!() };
    let rows = [("A", 0, 1.0), ("A", 4, -1.0), ("A", 5, 1.0), ("A", 9, 1.0)];
    let case = case(when(vec![Condition::Forall(vec![positive])]), &rows, false);
    assert_eq!(firings(&case, VALUE), json!([[3, null], [7, null]]));
}

#[test]
fn once_passes_the_first_firing_of_an_episode_and_a_cooldown_ends_on_its_bound() {
    let rule = when(vec![pattern(0, "A", vec![], vec![Window::Time(3)])]);
    let rows = [("A", 0, 1.0), ("A", 1, 2.0), ("A", 3, 1.0), ("A", 4, 1.0), ("A", 8, 1.0)];
    let once = Rule { once: Some(vec![VALUE]), ..rule.clone() };
    assert_eq!(firings(&case(once, &rows, false), VALUE), json!([[0, 1.0], [1, 2.0], [8, 1.0]]));
    let cooling = Rule { cooldown: Some((4, vec![VALUE])), ..rule };
    assert_eq!(firings(&case(cooling, &rows, false), VALUE), json!([[0, 1.0], [1, 2.0], [4, 1.0], [8, 1.0]]));
}

#[test]
fn an_action_is_seen_before_the_next_firing_is_chosen() {
    let report = when(vec![pattern(0, "A", vec![], vec![])]);
    let derived = when(vec![pattern(1, "B", vec![], vec![])]);
    let copy = Statement::Insert(of("B"), vec![Expr::long(0), Expr::Literal(Value::Double(7.0))]);
    let mut case = case(report.clone(), &[("A", 5, 1.0)], false);
    let Condition::Pattern(again) = &report.when[0] else { unreachable!() };
    let again = Condition::Pattern(Pattern { id: 2, ..again.clone() });
    let replace = Rule { salience: 1, then: vec![copy, Statement::Delete(FIRST)], ..when(vec![again]) };
    case.file.rules.extend([derived, replace]);
    assert_eq!(firings(&case, VALUE), json!([[5, 1.0], [5, 7.0]]));
}

#[test]
fn a_query_looks_outside_its_range_only_for_a_bounded_condition() {
    let absent =
        |tests| when(vec![pattern(0, "A", vec![], vec![]), Condition::Not(vec![pattern(1, "B", tests, vec![])])]);
    let case = case(Rule::default(), &[("A", 0, 1.0), ("B", 3, 0.0)], false);
    let rows = |rule| query(&case, &rule, (None, Some(2))).unwrap().matches.len();
    assert_eq!((rows(absent(this("after", &[0, 3]))), rows(absent(vec![]))), (0, 1));
}
