//! The work of row patterns, counted in starts, threads and rows looked at, and their limits.

use std::sync::Arc;

use whilst_query::check::{Environment, check_file, check_files};
use whilst_query::{Beginning, Bounds, Evaluator, Plan, PlanOptions, Position, Run, RunError, explain};
use whilst_storage::model::{Batch, ColumnBuilder, Timestamp, TypeDef, Value};

const TYPE: &str =
    "declare T @role( event ) @timestamp( ts )  ts : Date  n : long  x : long  y : long  k : long  s : String end";
const ROWS: i64 = 4000;

fn environment() -> Environment {
    Environment { stored: check_file(TYPE, &Environment::default()).unwrap().declared, ..Environment::default() }
}

/// Row n is at n ms. Its `x` is 0, but for the last, whose `x` is 1. `y` and `k` jump about.
fn rows(def: &TypeDef, count: i64) -> Batch {
    let value = |field: &str, n: i64| match field {
        "ts" => Value::Date(Timestamp::from_nanos(n * 1_000_000)),
        "x" => Value::Long((n == count - 1).into()),
        "y" => Value::Long(n * n % 991 % 4),
        "k" => Value::Long(n * n % 983 % 3),
        "s" => Value::String(format!("text {n}").into()),
        _ => Value::Long(n),
    };
    let columns = def.fields.iter().map(|field| {
        let mut column = ColumnBuilder::new(&field.ty);
        (0..count).for_each(|n| column.push(&value(&field.name, n)).unwrap());
        Some(column.finish())
    });
    Batch {
        seq: Vec::from_iter(1..=count).into(),
        ..Batch::from_columns(def, count as usize, columns.collect()).unwrap()
    }
}

/// The first column of each match, how much was looked at, and the most bytes that were held.
fn run(clauses: &str, count: i64, is_never_saved: bool) -> Result<(Vec<Value>, u64, usize), RunError> {
    let program = check_file(&format!("SELECT m FROM T MATCH_RECOGNIZE ( {clauses} )"), &environment()).unwrap();
    let plan = Plan::stream(&program, &PlanOptions { is_never_saved, ..PlanOptions::default() }).unwrap();
    let [origin, horizon] = [0, count * 1_000_000].map(Timestamp::from_nanos);
    let feeds = plan.sources().iter().map(|it| std::iter::once(Ok::<_, RunError>(rows(&it.def, count)))).collect();
    let mut run = Run::new(Arc::new(plan), Bounds { origin, horizon, from: None, to: None, drain: true }, feeds);
    let (mut found, mut goes_on) = (Vec::new(), true);
    while goes_on {
        goes_on = run.step()?;
        found.extend(run.evaluator().take_firings().into_iter().map(|mut firing| firing.values.remove(0)));
    }
    Ok((found, run.evaluator().visits(), run.evaluator().peak_state_bytes()))
}

#[track_caller]
fn is_linear(pattern: &str, lengths: &[i64]) {
    for is_replay in [false, true] {
        let (found, visits, _) = run(&format!("MEASURES COUNT(*) AS m PATTERN {pattern}"), ROWS, is_replay).unwrap();
        assert_eq!(found, Vec::from_iter(lengths.iter().copied().map(Value::Long)), "{pattern}");
        assert!(visits < 20 * ROWS as u64, "{pattern}: {visits} are looked at for {ROWS} rows");
    }
}

#[test]
fn the_count_tells_a_pattern_that_is_not_linear() {
    let (_, visits, _) = run("MEASURES 1 AS m PATTERN (A X* B) DEFINE B AS n < A.n", 300, true).unwrap();
    assert!(visits > 40_000);
}

#[test]
fn starts_that_wait_for_the_same_are_moved_as_one() {
    is_linear("(A+ B) DEFINE A AS x = 0, B AS x = 2", &[]);
    is_linear("(A+ B) DEFINE A AS x = 0, B AS x = 1", &[ROWS]);
    is_linear("(A X*? A X*? B) DEFINE B AS x = 1", &[ROWS]);
    is_linear("(A+ B) DEFINE A AS NEXT(n) > n, B AS x = 2", &[]);
}

#[test]
fn so_are_those_that_run_out_one_by_one() {
    is_linear("((A | C)+ B) WITHIN INTERVAL '1' SECOND DEFINE A AS x = 0, C AS x < 1, B AS x = 2", &[]);
    is_linear("((A | C)+ B) WITHIN INTERVAL '1' SECOND DEFINE A AS x = 0, C AS x < 1, B AS x = 1", &[1000]);
}

#[test]
fn so_are_those_that_remember_the_same() {
    is_linear("(A+ B) DEFINE B AS n < A.n", &[]);
    is_linear("((A | C)+ B) DEFINE B AS x > A.x + 1", &[]);
    is_linear("(A B C+ D) DEFINE B AS n > A.n, D AS x = 2", &[]);
}

#[test]
fn starts_that_a_match_is_sure_to_skip_are_not_moved() {
    is_linear("(A B+) DEFINE B AS n > A.n", &[ROWS]);
}

#[test]
fn rows_are_not_run_again_for_each_match_that_waits_long_for_a_better() {
    is_linear("(A+ B | A) DEFINE A AS x = 0, B AS x = 2", &[1; ROWS as usize - 1]);
    is_linear("(A+ B | A) WITHIN INTERVAL '1' SECOND DEFINE A AS x = 0, B AS x = 2", &[1; ROWS as usize - 1]);
}

#[test]
fn a_match_that_is_always_too_late_is_not_sought_for_each_row() {
    is_linear("(A X* B) WITHIN INTERVAL '1' SECOND DEFINE A AS n % 2000 = 0, B AS n % 2000 >= 1000", &[]);
}

#[test]
fn rows_are_forgotten_though_some_start_is_always_open() {
    for pattern in ["(A{5} B)", "(A+ B) WITHIN INTERVAL '0.005' SECOND"] {
        let (found, _, bytes) =
            run(&format!("MEASURES COUNT(*) AS m PATTERN {pattern} DEFINE B AS x = 2"), 60_000, true).unwrap();
        assert!(found.is_empty() && bytes < 20_000, "{pattern}: {bytes} bytes are held");
    }
}

/// A test that reads a register keeps a pattern from being searched, and one that is computed is no contrast.
#[test]
fn a_search_gives_the_matches_that_groups_give() {
    let patterns = [
        "PATTERN (A X*? B X*? C) WITHIN INTERVAL '0.04' SECOND",
        "PATTERN ((A | C)+ B*) WITHIN INTERVAL '0.02' SECOND",
        "AFTER MATCH SKIP TO NEXT ROW PATTERN (X{9,30} C A B)",
        "AFTER MATCH SKIP TO LAST B PATTERN (^ A B | (A | X)+? C B+)",
        // Its lists are too many to stay cached.
        "PATTERN (A X{22} C C B)",
    ];
    for pattern in patterns {
        let found = |[b, c]: [&str; 2]| {
            let define = format!("DEFINE A AS n * n % 1009 % 2 = 0, B AS {b}, C AS n * n % 997 % 5 = 0 {c}");
            run(
                &format!(
                    "PARTITION BY k MEASURES FIRST(n) * 1000 + COUNT(A.*) * 50 + COUNT(*) AS m {pattern} {define}"
                ),
                3 * ROWS,
                true,
            )
            .unwrap()
            .0
        };
        let searched = found(["PREV(y, 2) <= y", ""]);
        assert!(searched.len() > 20, "{pattern}");
        assert_eq!(searched, found(["y + 0 >= PREV(y, 2)", "AND COUNT(C.*) > 0"]), "{pattern}");
    }
}

#[test]
fn all_rows_are_shown_of_a_match_whose_variables_nothing_reads() {
    let (found, ..) =
        run("MEASURES n AS unread, 7 AS m ALL ROWS PER MATCH PATTERN (A* B C) DEFINE C AS x = 1", 9, true).unwrap();
    assert_eq!(found, vec![Value::Long(7); 9]);
}

#[test]
fn what_is_pending_after_a_checkpoint_does_not_take_the_clock_of_a_rule_that_reads_it() {
    let view = "CREATE VIEW Streak AS SELECT * FROM T MATCH_RECOGNIZE ( MEASURES COUNT(*) AS m PATTERN (A+) );\n";
    let text = format!("{view}rule Reader when Streak() not T( x == 9 ) over window:time( 1s ) then end");
    let program = check_files(&text, &[view.len()], &["a.sql".into(), "b.drl".into()], &environment()).unwrap();
    let (plan, origin) = (Arc::new(Plan::stream(&program, &PlanOptions::default()).unwrap()), Timestamp::from_nanos(0));
    let (mut evaluator, at) = (Evaluator::new(Arc::clone(&plan), origin), Position { time: 9_000_000, seq: 3 });
    evaluator.push(0, rows(&plan.sources()[0].def, 3));
    evaluator.advance(Timestamp::from_nanos(at.time)).unwrap();
    let saved = evaluator.checkpoint(|_| true).unwrap();
    let (loaded, _) = Evaluator::resume(plan, origin, &[Beginning::Saved(&saved.sections()[0], at)]);
    for mut evaluator in [evaluator, loaded] {
        assert_eq!(Vec::from_iter(evaluator.pending().iter().map(|firing| firing.at.as_nanos())), [2_000_000]);
    }
}

#[test]
fn partitions_and_text_are_forgotten_once_their_starts_run_out() {
    let clauses = "PARTITION BY s MEASURES A.s AS m PATTERN (A B?) WITHIN INTERVAL '0.01' SECOND";
    let (found, _, bytes) = run(clauses, 60_000, true).unwrap();
    assert!((0..60_000).map(|n| Value::String(format!("text {n}").into())).eq(found));
    assert!(bytes < 8 << 20, "{bytes} bytes are held, where all partitions would take 25 MB");
}

#[test]
fn too_many_ways_stop_the_run_and_name_the_partition() {
    let clauses = "PARTITION BY x MEASURES 1 AS m PATTERN (^ (A | B)+ C) DEFINE C AS SUM(POWER(2, A.n)) < 0";
    let message = run(clauses, 30, true).unwrap_err().message;
    assert!(message.contains("the partition x = 0") && message.contains("65536 ways"), "{message}");
}

#[test]
fn deep_and_long_texts_are_refused_or_taken_on_a_small_stack() {
    let nested = |open: &str, middle: &str, close: &str, depth| open.repeat(depth) + middle + &close.repeat(depth);
    let values = [
        ("(", "x", ")"),
        ("- ", "x", ""),
        ("NOT ", "TRUE", ""),
        ("x + ", "x", ""),
        ("s || ", "s", ""),
        ("ABS(1 + ", "x", ")"),
        ("COALESCE(", "x", ", 1)"),
        ("(", "TRUE", " = TRUE)"),
        ("CASE WHEN x = 1 THEN ", "x", " END"),
        ("POSITION(s || ", "s", " IN s)"),
    ];
    let all = move || {
        for depth in [8, 60, 250, 20_000] {
            let values = values.map(|(open, middle, close)| nested(open, middle, close, depth));
            let wide = [nested("WHEN x = 1 THEN 1 ", "", "", depth), nested("x, ", "x", "", depth)];
            let wide =
                [format!("CASE {} END", wide[0]), format!("GREATEST({})", wide[1]), format!("x IN ({})", wide[1])];
            let patterns = [("(", "A", ")+"), ("{- ", "A", " -}"), ("(", "()", "){1000}"), ("A | ", "A", "")];
            let patterns =
                patterns.map(|(open, middle, close)| format!("PATTERN ({})", nested(open, middle, close, depth)));
            let measures = values.into_iter().chain(wide).map(|value| format!("MEASURES {value} AS m PATTERN (A)"));
            for clauses in measures.chain(patterns) {
                let text = format!("SELECT * FROM T MATCH_RECOGNIZE ( {clauses} )");
                match check_files(&text, &[], &["q.sql".to_owned()], &environment()) {
                    Ok(program) => {
                        assert_eq!((explain(&program).len(), crate::evaluate::firings(&program).is_empty()), (1, false))
                    }
                    Err(errors) => assert!(depth > 8 || clauses.contains("1000"), "{clauses}: {errors:?}"),
                }
            }
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(all).unwrap().join().unwrap();
}
