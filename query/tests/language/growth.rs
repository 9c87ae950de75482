//! Everyday rules whose work must grow in step with their events. Work is counted in rows looked at, not timed.

use std::iter::Once;
use std::sync::Arc;

use whilst_query::check::{Environment, check_file};
use whilst_query::{Bounds, Plan, PlanOptions, Run, RunError};
use whilst_storage::model::{Batch, ColumnBuilder, Timestamp, TypeDef, Value};

const TYPES: &str = "
    declare A @role( event ) @timestamp( ts )  ts : Date  id : long  real : double  g : long  s : String end
    declare B @role( event ) @timestamp( ts )  ts : Date  id : long  real : double  g : long  s : String end
    declare L @role( event ) @timestamp( ms )  ms : long  id : long end
    declare Call @role( event ) @timestamp( ts ) @duration( length )  ts : Date  length : long  g : long end
    declare Net  id : long @key  low : long  high : long  g : long end";

/// Row n is at 10n ms, and 5 ms later for a `B`. The first call lasts for ever, and each other for 7 ms.
fn value(def: &TypeDef, field: &str, n: i64) -> Value {
    match field {
        "ts" => Value::Date(Timestamp::from_nanos((10 * n + if def.name == "B" { 5 } else { 0 }) * 1_000_000)),
        "ms" => Value::Long(10 * n),
        "length" => Value::Long(if n == 0 { 1 << 30 } else { 7 }),
        "real" => Value::Double(n as f64),
        "g" => Value::Long(n % 3),
        "s" => Value::String(format!("{}{n}", if def.name == "B" { "U" } else { "u" }).into()),
        "high" => Value::Long(n + 1),
        _ => Value::Long(n),
    }
}

fn rows(def: &TypeDef, count: i64) -> Batch {
    let columns = def.fields.iter().map(|field| {
        let mut column = ColumnBuilder::new(&field.ty);
        (0..count).for_each(|n| column.push(&value(def, &field.name, n)).unwrap());
        Some(column.finish())
    });
    let batch = Batch::from_columns(def, count as usize, columns.collect()).unwrap();
    let first = i64::from(def.name.as_bytes()[0]) * count;
    Batch { seq: Vec::from_iter(first..first + count).into(), ..batch }
}

/// Of a rule without its name and its action.
fn finished(rule: &str, count: i64, is_never_saved: bool) -> Run<Once<Result<Batch, RunError>>> {
    let program = check_file(&format!("{TYPES} rule r {rule} then end"), &Environment::default()).unwrap();
    let plan = Plan::stream(&program, &PlanOptions { is_never_saved, ..PlanOptions::default() }).unwrap();
    let [origin, horizon] = [0, count * 10_000_000].map(Timestamp::from_nanos);
    let feeds = plan.sources().iter().map(|it| std::iter::once(Ok::<_, RunError>(rows(&it.def, count)))).collect();
    let mut run = Run::new(Arc::new(plan), Bounds { origin, horizon, from: None, to: None, drain: false }, feeds);
    while run.step().unwrap() {
        run.evaluator().take_firings();
    }
    run
}

/// How many matches there are, and how many rows were looked at.
fn run(rule: &str, count: i64, is_never_saved: bool) -> (i64, u64) {
    let mut run = finished(rule, count, is_never_saved);
    (run.evaluator().fired() as i64, run.evaluator().visits())
}

#[track_caller]
fn is_linear(conditions: &str, matches: fn(i64) -> i64) {
    is_linear_with("", conditions, matches);
}

#[track_caller]
fn is_linear_with(attributes: &str, conditions: &str, matches: fn(i64) -> i64) {
    const ROWS: i64 = 1500;
    for is_replay in [false, true] {
        let (found, visits) = run(&format!("{attributes} when {conditions}"), ROWS, is_replay);
        assert_eq!(found, matches(ROWS), "{conditions}");
        assert!(visits < 20 * ROWS as u64, "{conditions}: {visits} rows are looked at for {ROWS} of each type");
    }
}

#[test]
fn the_count_tells_a_rule_that_is_not_linear() {
    assert!(run("when $a : A() B( real * $a.real < 0, this after[0s,1h] $a )", 300, false).1 > 40_000);
}

#[test]
fn a_later_witness_passes_over_what_has_one() {
    is_linear("$a : A() exists B( g == $a.g, this after[0s,1h] $a )", |n| n);
    is_linear("$a : A() exists B( this after[0s,1h] $a )", |n| n);
    is_linear("$a : A() not B( g == $a.g, this after $a )", |n| n);
}

#[test]
fn any_equality_is_a_key() {
    is_linear("$a : A() B( real == $a.id, this after[0s,1h] $a )", |n| n);
    is_linear("$a : A() B( s.toLowerCase() == $a.s.toLowerCase(), this after[0s,1h] $a )", |n| n);
    is_linear("$a : A() B( s.equalsIgnoreCase( $a.s ), this after[0s,1h] $a )", |n| n);
    is_linear("$a : A() A( id == $a.id + 1, this after[0s,1h] $a )", |n| n - 1);
    is_linear("$a : A() B( id in ( $a.id, $a.id + 1 ), this after[0s,1h] $a )", |n| 2 * n - 1);
    is_linear("$a : A() B( id == $a.id || real == $a.real, this after[0s,1h] $a )", |n| n);
    is_linear("$a : A() not B( id == $a.id || s == $a.s, this after[0s,1h] $a )", |_| 0);
    is_linear("$a : A() exists B( id == $a.id + 1 )", |n| n - 1);
}

#[test]
fn comparisons_of_times_limit_a_probe() {
    is_linear("$a : A() B( ts >= $a.ts, ts <= $a.ts + 12 )", |n| n);
    is_linear("$a : A() B( ts > $a.ts, ts - $a.ts < 2 * 6 )", |n| n);
    is_linear("$a : A() B( Math.abs( ts.getTime() - $a.ts.getTime() ) <= 5 )", |n| 2 * n - 1);
    is_linear("$a : L() L( ms > $a.ms, ms - 10 <= $a.ms )", |n| n - 1);
}

#[test]
fn a_range_is_looked_up_among_facts() {
    is_linear("A( $id : id ) Net( low <= $id, high > $id )", |n| n);
    is_linear("A( $x : real, $g : g ) Net( g == $g, low <= $x, high >= $x )", |n| n);
    is_linear("A( $id : id ) not Net( low >= $id, low <= $id + 1 )", |_| 0);
}

#[test]
fn the_next_event_and_the_latest_are_found_at_once() {
    let next = "$a : A() $b : A( g == $a.g, this after[1ms,1h] $a )";
    is_linear(&format!("{next} not A( g == $a.g, this after $a, this before $b )"), |n| n - 3);
    is_linear(&format!("{next} not A( g == $b.g, this after[1ms,1h] $a, this before $b )"), |n| n - 3);
    is_linear(
        "$a : A() $b : A( this after[0s,1h] $a, seq( this ) > seq( $a ) )
         not A( this after[0s] $a, this before[0s] $b, seq( this ) > seq( $a ), seq( this ) < seq( $b ) )",
        |n| n - 1,
    );
    let before = "$b : B() $a : A( g == $b.g, this before $b )";
    is_linear(&format!("{before} not A( g == $b.g, this after $a, this before $b )"), |n| n);
    is_linear(&format!("{before} not A( g == $a.g, ts > $a.ts )"), |n| n);
    is_linear(&format!("{before} not A( g == $b.g, this after $a )"), |n| n);
}

#[test]
fn a_list_is_built_only_for_a_match_that_reads_it() {
    let window = "A( $s : s, $g : g ) over window:time( 1h )";
    is_linear("$all : List( size > 1000000 ) from collect( A() over window:time( 1h ) )", |_| 0);
    is_linear("List( size > 0 ) from collect( A() over window:time( 1h ) )", |n| n);
    is_linear(&format!("accumulate( {window}; $set : collectSet( $g ); $set.size > 2 )"), |n| n - 2);
    is_linear(&format!("accumulate( {window}; $n : count(), $all : collectList( $s ); $n > 1000000 )"), |_| 0);
    is_linear(&format!("accumulate( {window}; $least : min( $s ), $most : max( $s ); $most == \"z\" )"), |_| 0);
    let seen = format!("accumulate( {window}; $seen : collectSet( $s ); $seen contains $new )");
    is_linear(&format!("B( $new : s ) over window:length( 1 ) {seen}"), |_| 0);
}

#[test]
fn a_count_of_the_others_slides() {
    let count = "$n : count(); $n >= 10";
    is_linear(&format!("$a : A() accumulate( A( g == $a.g, this != $a, this before[0s,1h] $a ); {count} )"), |n| {
        n - 30
    });
    let others = "A( g == $a.g, this != $a ) over window:time( 5s )";
    is_linear(&format!("$a : A() over window:length( 1 ) accumulate( {others}; {count} )"), |n| n - 30);
}

#[test]
fn a_series_follows_its_window() {
    let functions = "$p : previous( $x ), $c : changes( $x ), $r : rate( $x ), $m : ewma( $x, 0.5 ); $x0 >= 0";
    let members = "$x : real ) over window:time( 5s )";
    let latest = "$a : A( $x0 : real ) over window:length( 1 )";
    is_linear(&format!("{latest} accumulate( A( {members}; {functions} )"), |n| n);
    is_linear(&format!("{latest} accumulate( A( this != $a, {members}; {functions} )"), |n| n - 1);
    is_linear(&format!("$a : A( $x0 : real ) accumulate( A( $x : real, this before[0s,5s] $a ); {functions} )"), |n| {
        n - 1
    });
    let functions = functions.replace("$x0 >= 0", "$c < 0");
    is_linear(&format!("groupby( A( $i : id, {members}; $one : $i % 100, $other : $i % 2; {functions} )"), |_| 0);
}

#[test]
fn a_row_is_counted_once_however_many_hopping_windows_it_is_in() {
    // Each row is in 500 windows. There is one busy key, and then a key for each row.
    for key in ["0", "$i"] {
        let groups = format!(
            "groupby( A( $i : id ) over window:hop( 5s, 10ms ); $key : {key}; $n : count(), $most : max( $i );"
        );
        is_linear(&format!("{groups} $n > 500 )"), |_| 0);
        is_linear(&format!("{groups} $most == 7 )"), if key == "0" { |_| 1 } else { |_| 500 });
    }
    is_linear("accumulate( A( $x : real ) over window:hop( 5s, 10ms ); $c : changes( $x ), $r : rate( $x ) )", |n| {
        n - 1
    });
    // Nor is a match looked at again whose episode has had its firing.
    is_linear_with(
        "@once( $key )",
        "groupby( A( $i : id ) over window:hop( 5s, 10ms ); $key : $i; $n : count() )",
        |n| n,
    );
    // Nor is a step visited at which nothing happens.
    is_linear("accumulate( A() over window:hop( 5s, 50us ); $n : count(); $n > 1000 )", |_| 0);
}

#[test]
fn a_session_is_looked_at_as_it_ends() {
    let sessions = |key: &str| {
        format!("groupby( A( $i : id ) over window:session( 25ms ); $key : {key}; $n : count(), $p : last( $i ) )")
    };
    is_linear(&sessions("0"), |_| 0);
    is_linear(&sessions("$i"), |n| n - 2);
    is_linear(&sessions("$i - $i % 10"), |n| n / 10 - 1);
    is_linear(&format!("{} Net( id == $key )", sessions("$i")), |n| n - 2);
}

#[test]
fn state_stays_level() {
    for conditions in [
        "groupby( A( $g : g, $x : real ) over window:session( 1h ); $key : $g; $n : count(), $f : first( $x ), $most : max( $x ) )",
        "groupby( A( $s : s ) over window:session( 50ms ); $key : $s; $n : count() )",
        "groupby( A( $g : g, $x : real ); $key : $g; $f : first( $x ), $l : last( $x ) )",
        "groupby( A( $s : s, $g : g ) over window:hop( 1s, 100ms ); $one : $s, $other : $g; $n : count(); $n > 1 )",
        "groupby( A( $g : g, $x : real ); $key : $g; $p : previous( $x ), $c : changes( $x ), $r : rate( $x ), $m : ewma( $x, 0.5 ); $c < 0 )",
    ] {
        for is_replay in [false, true] {
            let [short, long] = [10_000, 40_000]
                .map(|rows| finished(&format!("when {conditions}"), rows, is_replay).evaluator().peak_state_bytes());
            assert!(long < short + short / 2, "{conditions}: {short} bytes, and {long} for four times the rows");
        }
    }
}

#[test]
fn a_group_is_found_by_all_its_keys() {
    let groups = "groupby( A( $i : id, $g : g ) over window:time( 1h ); $id : $i, $third : $g; $n : count(); $id == $b.id, $third == $b.g )";
    is_linear(&format!("$b : B() over window:length( 1 ) {groups}"), |n| n);
}

#[test]
fn one_long_interval_does_not_keep_the_short_ones_in_the_way() {
    is_linear("$c : Call() B( this during $c )", |n| 2 * n - 1);
    is_linear("$c : Call() B( g == $c.g, this during $c )", |n| n + n / 3 - 1);
}
