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
        (
            r#"String.format( "%5d|%-5d|%05d|%,d|%+.1f", 42, 42, -42, -1234567, 2 )"#,
            "   42|42   |-0042|-1,234,567|+2.0",
        ),
        (r#""%2$S %1$04x %3$,.2f".formatted( 255, "é", 999.999 )"#, "É 00ff 1,000.00"),
        ("Integer.compare( 2, 7 )", "-1"),
        ("Double.max( 2, 7 )", "7.0"),
        ("Short.MIN_VALUE", "-32768"),
        ("TimeUnit.SECONDS.toMinutes( -119 )", "-1"),
        ("Duration.between( new Date( 1500 ), new Date( 0 ) ).toSeconds()", "-2"),
        ("ChronoUnit.SECONDS.between( new Date( 1500 ), new Date( 0 ) )", "-1"),
        ("Instant.parse( \"2026-03-29T01:30:00Z\" ).getEpochSecond()", "1774747800"),
        (r#"inNetwork( "192.168.255.255", "10.0.0.0/8", "192.168.7.7/16" )"#, "true"),
        (r#"inNetwork( "192.169.0.0", [ "192.168.0.0/16", "192.168.0.0/24" ] )"#, "false"),
        (r#"inNetwork( "10.9.0.0", "10.0.0.0/8", "10.1.0.0/16" )"#, "true"),
        (r#"inNetwork( "::ffff:10.0.0.1", "10.0.0.0/8" )"#, "true"),
        (r#"inNetwork( "10.0.0.1", "::/0" )"#, "false"),
        (r#"inNetwork( "1.2.3.4", "0.0.0.0/0" )"#, "true"),
        (r#"inNetwork( "FE80::1%eth0", "fe80::/10" )"#, "true"),
        (r#"inNetwork( "2001:db8::2", "2001:db8::1" )"#, "false"),
        (r#"inNetwork( "2001:db8::1", "x,2001:db8::/127".split( "," ) )"#, "true"),
        (r#"inNetwork( "host", "10.0.0.0/8" )"#, "null"),
        (r#""ΟΔΟΣΑ".startsWithIgnoreCase( "οδος" )"#, "true"),
        (r#""Cmd.EXE".endsWithIgnoreCase( ".exe" )"#, "true"),
        (r#""C:\\Temp\\a(1).exe".like( "C:\\*\\?(1).exe" )"#, "true"),
        (r#""abexe".like( "a*.exe" )"#, "false"),
        (r#""ÉA\nb".likeIgnoreCase( "é" + "*B" )"#, "true"),
        (r#"encodeBase64( "é?>" )"#, "w6k/Pg=="),
        (r#"decodeBase64( "w6k_Pg" )"#, "é?>"),
        (r#"decodeBase64( "!" )"#, "null"),
        (r#"decodeBase64Utf16( "aQBlAHgA" )"#, "iex"),
        ("Math.round( distanceKm( 51.5074, -0.1278, 48.8566, 2.3522 ) )", "344"),
        ("Math.round( distanceKm( 0, 179.5, 0, -179.5 ) )", "111"),
        ("distanceKm( 139.7, 35.7, 0, 0 )", "null"),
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
