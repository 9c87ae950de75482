//! The operators that take a slice at a time give what the general one does, over logs too long for the laws' reference:
//! with text that is collected, tables that are rebuilt, and so many matches that the run pauses.

use std::sync::Arc;

use whilst_query::check::{Environment, check_file};
use whilst_query::program::Tuning;
use whilst_query::{Bounds, Firing, Plan, PlanOptions, Run, RunError, explain};
use whilst_storage::model::{Batch, ColumnBuilder, Timestamp, TypeDef, Value};

const TYPES: &str = "
    declare A @role( event ) @timestamp( ts )  ts : long  k : long  v : long  s : String end
    declare B @role( event ) @timestamp( ts )  ts : long  k : long  v : long  s : String end";
const ROWS: i64 = 6000;

/// About two rows of each type for each millisecond. The texts are long, and come and go.
fn batches(def: &TypeDef) -> Vec<Result<Batch, RunError>> {
    let (is_b, mut random) = (i64::from(def.name == "B"), fastrand::Rng::with_seed(def.name.as_bytes()[0].into()));
    let mut value = |field: &str, n: i64| match field {
        "ts" => Value::Long(n / 2),
        _ if random.u8(..50) == 0 => Value::Null,
        "s" => Value::String(format!("{:0200}", (n + random.i64(0..20)) / 4).into()),
        _ => Value::Long(random.i64(0..8)),
    };
    let mut batch = |rows: std::ops::Range<i64>| {
        let columns = def.fields.iter().map(|field| {
            let mut column = ColumnBuilder::new(&field.ty);
            rows.clone().for_each(|n| column.push(&value(&field.name, n)).unwrap());
            Some(column.finish())
        });
        let batch = Batch::from_columns(def, rows.clone().count(), columns.collect()).unwrap();
        Ok(Batch { seq: Vec::from_iter(rows.map(|n| 1 + 2 * n + is_b)).into(), ..batch })
    };
    (0..ROWS).step_by(1500).map(|first| batch(first..first + 1500)).collect()
}

/// The firings, and what is pending.
fn run(rules: &str, operator: &str, only_general: bool) -> [Vec<Firing>; 2] {
    let environment = Environment { tuning: Tuning { only_general, ..Tuning::default() }, ..Environment::default() };
    let program = check_file(&format!("{TYPES} {rules}"), &environment).unwrap();
    let plans = explain(&program).into_iter().map(|rule| rule.plan.concat());
    plans.filter(|_| !only_general).for_each(|plan| assert!(plan.contains(operator), "{rules}: {plan}"));
    let plan = Plan::stream(&program, &PlanOptions { is_never_saved: true, ..PlanOptions::default() }).unwrap();
    let [origin, horizon] = [0, (ROWS / 2 - 1) * 1_000_000].map(Timestamp::from_nanos);
    let feeds = plan.sources().iter().map(|source| batches(&source.def).into_iter()).collect();
    let mut run = Run::new(Arc::new(plan), Bounds { origin, horizon, from: None, to: None, drain: false }, feeds);
    run.evaluator().set_memory_limit(4 << 20);
    let (mut firings, mut goes_on) = (Vec::new(), true);
    while goes_on {
        goes_on = run.step().unwrap();
        firings.extend(run.evaluator().take_firings());
    }
    [firings, run.evaluator().pending()]
}

#[track_caller]
fn agree(operator: &str, rules: &str) {
    let [general, other] = [true, false].map(|only| run(rules, &format!("replay: {operator}"), only));
    assert!(general[0].len() > 50, "{rules} fires only {} times", general[0].len());
    assert!(general == other, "{rules}");
}

fn rule(conditions: &str) -> String {
    format!("rule r when {conditions} then end")
}

#[test]
fn joins_agree() {
    agree("join", &rule("$a : A() $b : B( s == $a.s, this after[-2ms,5ms] $a )"));
    agree(
        "join",
        &rule("$a : A( v > 5 ) $b : B( k == $a.k, this after[0s,9ms] $a ) A( k == $b.v, this after[0s,9ms] $b )"),
    );
    agree("join", "rule r @cooldown( 3ms, $s ) when A( $s : s ) or B( $s : s ) then System.out.println( $s + 1 ); end");
}

#[test]
fn like_joins_agree() {
    let join = |n| {
        format!(
            "rule r{n} when $a : A( v == {} ) B( v > {}, s == $a.s, this after[0s,{n}ms] $a ) then end ",
            n % 8,
            n % 7
        )
    };
    agree("join, with one probe for 24", &String::from_iter((1..=24).map(join)));
}

#[test]
fn absences_agree() {
    agree("absence", &rule("$a : A() not B( s == $a.s, v > $a.v, this after[0s,20ms] $a )"));
    agree("absence", &rule("$a : A() not A( k == $a.k, v == $a.v, this after[1ms,30ms] $a )"));
}

#[test]
fn hopping_windows_and_sessions_agree() {
    for window in ["hop( 9ms, 2ms )", "hop( 2ms, 5ms )", "batch( 5ms )", "session( 3ms )"] {
        let (members, functions) =
            (format!("A( $k : k, $v : v, $s : s ) over window:{window}"), "$n : count(), $l : last( $s )");
        let groups = format!("groupby( {members}; $text : $s, $low : $k < 4; {functions}; $n > 1 )");
        agree("aggregate", &rule(&groups));
        agree("aggregate", &rule(&format!("groupby( {members}; $key : $k; {functions}, $c : changes( $v ) )")));
        let once = if window.starts_with("session") { "" } else { "@once( $low, $text )" };
        agree("aggregate", &format!("rule r {once} @cooldown( 30ms, $low ) when {groups} then end"));
    }
}

#[test]
fn aggregates_agree() {
    let latest = "A( $k : k, $s : s, $own : v ) over window:length( 1 )";
    let members = "( s == $s, k == $k, $v : v ) over window:time( 7ms ); $mean : average( $v * 1.5 ); $own <= $mean )";
    agree("aggregate", &rule(&format!("{latest} accumulate( A{members}")));
    agree("aggregate", &rule(&format!("{latest} accumulate( B{members}")));
    let groups = "groupby( A( $k : k, $v : v, $s : s ) over window:time( 9ms ); $key : [ $k, $v ]; $n : countDistinct( $s ); $n > 1 )";
    agree("aggregate", &rule(groups));
    agree("aggregate", &format!("rule r @once( $key ) @cooldown( 30ms, $key ) when {groups} then end"));
    agree("aggregate", &rule("groupby( A( $s : s, $v : v ) over window:length( 9 ); $key : $s; $most : max( $v ) )"));
    let series = "$p : previous( $s ), $l : last( $s ), $c : changes( $s ), $r : rate( $v ), $m : ewma( $v, 0.5 )";
    for window in ["", "over window:time( 200ms )"] {
        let members = format!("A( $k : k, $v : v, $s : s ) {window}");
        agree("aggregate", &rule(&format!("groupby( {members}; $key : $k, $low : $v < 4; {series} )")));
    }
}
