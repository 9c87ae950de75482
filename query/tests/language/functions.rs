//! The values of built-in functions, durations and searches.

use whilst_query::check::{parse_duration, show_duration};
use whilst_query::functions::display;
use whilst_query::program::{Expr, ExprKind};
use whilst_query::search::Search;
use whilst_storage::model::Value;

fn value(expr: &Expr) -> Value {
    match &expr.kind {
        ExprKind::Literal(value) => value.clone(),
        ExprKind::List(items) => Value::List(items.iter().map(value).collect()),
        ExprKind::Call(function, arguments) => function.apply(&arguments.iter().map(value).collect::<Vec<_>>()),
        ExprKind::Matches(text, regex) => Value::Boolean(regex.is_match(&display(&value(text)))),
        other => panic!("{other:?} is not a constant"),
    }
}

#[test]
fn functions_give_what_java_gives() {
    for (expression, wanted) in [
        ("Math.round( 2.5 )", "3"),
        ("Math.round( -2.5 )", "-2"),
        ("Math.round( 0.49999999999999994 )", "0"),
        ("Math.abs( -3 )", "3"),
        ("Math.abs( Long.MIN_VALUE )", "null"),
        ("Math.max( 1, 2.5 )", "2.5"),
        ("Math.min( Double.NaN, 1 )", "NaN"),
        ("Math.floorMod( -7, 3 )", "2"),
        ("Math.floorDiv( -7, 0 )", "null"),
        ("sqrt( 16 )", "4.0"),
        ("(int) -2.7", "-2"),
        ("Integer.parseInt( \"x\" )", "null"),
        ("\"a\" + 1 + 1.0e7 + null + true", "a11.0E7nulltrue"),
        ("\"naïve\".substring( 2, 4 )", "ïv"),
        ("\"naïve\".indexOf( \"v\" )", "3"),
        ("\"abc\".substring( 2, 9 )", "null"),
        ("\"a,b,,\".split( \",\" )", "[a, b]"),
        ("\"a,b\".split( \",\" )[1]", "b"),
        (r#""abc".replaceAll( "b*", "-" )"#, "-a--c-"),
        (r#""a \n".replaceAll( " $", "!" )"#, "a!\n"),
        (r#""é".matches( "(?U)\\w" )"#, "true"),
        (r#""é".matches( "(?i)" + "É" )"#, "false"),
        ("\"user=ann\".replaceAll( \"(\\w+)=(\\w+)\", \"$2is$1\" )", "annisuser"),
        ("\"abc\".matches( \"b|abc\" )", "true"),
        ("\"abc\".matches( \"b\" )", "false"),
        ("\"é\".matches( \"\\\\w\" )", "false"),
        ("String.format( \"%s is %.2f%% (%d)\", \"a\", 1.005, 7 )", "a is 1.01% (7)"),
        ("[ 1, 2.5 ]", "[1.0, 2.5]"),
        ("Level.HIGH.ordinal()", "2"),
        ("Level.LOW.compareTo( Level.HIGH )", "-1"),
        ("hour( \"2026-03-29T01:30:00Z\", \"Europe/Berlin\" )", "3"),
        ("dayOfWeek( \"2026-03-29\" )", "7"),
        ("startOfDay( \"2026-03-29T12:00:00Z\", \"+02:00\" )", "2026-03-28T22:00:00Z"),
        ("new Date( 1500 ) - new Date( 0 )", "1500.0"),
        ("new Date( 0 ) + 1500 - 1000", "1970-01-01T00:00:00.5Z"),
    ] {
        let program = crate::check(&format!("query q Order( $x : ( {expression} ) ) end"));
        let program = program.unwrap_or_else(|errors| panic!("{expression}: {errors:?}"));
        assert_eq!(display(&value(&program.rules[0].branches[0].bindings[0])), wanted, "{expression}");
    }
}

#[test]
fn durations_read_as_in_drools() {
    for (text, shown) in
        [("90m", "1h30m"), ("60500", "1m500ms"), ("-1m30s", "-1m30s"), ("1D2us3ns", "1d2us3ns"), ("0", "0s")]
    {
        assert_eq!(parse_duration(text).map(show_duration).as_deref(), Ok(shown));
    }
    for text in ["", "-", "1 s", "1.5s", "30m1h", "1w", "1sec", "1s1s", "1h30", "106000d", "99999999999999999999"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}

#[test]
fn a_search_tests_whole_words_in_any_case() {
    for (terms, holds) in [
        ("disk full", true),
        ("dis", false),
        ("dis*", true),
        ("\"is full\"", true),
        ("\"full disk\"", false),
        ("10.0.0.1", true),
        ("10.0.1", false),
        ("cpu OR disk full", true),
        ("disk NOT full", false),
        ("NOT (cpu OR memory)", true),
    ] {
        let search = Search::parse(terms).unwrap();
        // ASCII text takes a path of its own.
        for text in ["DISK is full: 10.0.0.1", "DISK is full: 10.0.0.1 größe"] {
            assert_eq!(search.matches(text), holds, "{terms} in {text}");
        }
    }
}
