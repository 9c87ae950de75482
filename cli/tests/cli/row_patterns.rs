//! Rules in SQL, in every command.

use crate::sandbox::Sandbox;

/// `due` looks as much like a timestamp as `seen` does.
const TICKS: &str = "due,seen,symbol,price
2026-04-09T00:00:00Z,2026-03-02T09:00:00Z,oak,12
2026-04-08T00:00:00Z,2026-03-02T09:00:01Z,elm,7
2026-04-07T00:00:00Z,2026-03-02T09:00:02Z,oak,9
2026-04-06T00:00:00Z,2026-03-02T09:00:03Z,elm,6
2026-04-05T00:00:00Z,2026-03-02T09:00:04Z,oak,11
2026-04-04T00:00:00Z,2026-03-02T09:00:05Z,elm,8
";

fn dip(depth: &str) -> String {
    format!(
        "SELECT * FROM Tick MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY seen MEASURES LAST(DOWN.price) AS bottom
  PATTERN (TOP DOWN+ UP)
  DEFINE DOWN AS price <= PREV(price) - {depth}, UP AS price > PREV(price)
)"
    )
}

fn ticks() -> Sandbox {
    let here = Sandbox::new();
    here.write("ticks.csv", TICKS).write("dip.sql", dip("1")).write("deep.sql", dip(":depth"));
    here
}

#[test]
fn every_command_takes_sql() {
    let here = ticks();
    here.ok("whilst run dip.sql Tick=ticks.csv --store db");
    for command in [
        "run dip.sql Tick=ticks.csv",
        "run -e \"$(cat dip.sql)\" Tick=ticks.csv",
        "replay db dip.sql",
        "replay db deep.sql --param depth=1",
        "query db dip.sql",
        "query db -e \"$(cat dip.sql)\"",
        "monitor db dip.sql",
        "monitor new dip.sql Tick=ticks.csv",
    ] {
        assert_eq!(here.ok(&format!("whilst {command}")).column("/bindings/bottom"), "9 6", "{command}");
    }
    assert_eq!(here.ok("whilst replay db deep.sql --param depth=2").column("/bindings/symbol"), "oak");
    here.ok("mkdir new-rules");
    here.write("new-rules/dip.sql", dip("2"));
    assert_eq!(here.ok("whilst replay db new-rules --diff dip.sql").column("/bindings/symbol"), "elm");
    let csv = "rule,at,symbol,bottom\ndip,2026-03-02T09:00:04Z,oak,9\ndip,2026-03-02T09:00:05Z,elm,6\n";
    assert_eq!(here.ok("whilst replay db dip.sql --format csv").out, csv);
    assert!(here.ok("whilst replay db dip.sql --format table").out.contains("bottom"));
    here.ok("whilst check dip.sql Tick=ticks.csv").says(&["WITHIN", "1 warning"]);
    assert!(here.ok("whilst explain dip.sql --store db").out.contains("row pattern"));
    assert!(here.ok("whilst why db dip.sql --key symbol=elm").out.contains("DOWN is Tick @seq 4"));
    here.ok("whilst report db dip.sql -o page.html").says(&["matched 2"]);
    here.write("script", ".load dip.sql\nrule Low when Tick( price == 6 ) then end\n.replay\n");
    assert_eq!(here.ok("whilst shell db < script").column("/rule"), "Low dip dip");
}

#[cfg(feature = "arrow")]
#[test]
fn matches_are_written_as_parquet() {
    let here = ticks();
    here.ok("whilst run dip.sql Tick=ticks.csv --format parquet > dips.parquet");
    let read = here.ok("whilst run -e 'Dip( $b : bottom )' Dip=dips.parquet");
    assert_eq!(read.column("/bindings/b"), "9 6");
}

#[test]
fn a_test_file_takes_its_types_from_its_rows() {
    let here = ticks();
    let row = |second: u8, price: u8| {
        format!("Tick {{\"seen\": \"2026-03-02T09:00:0{second}Z\", \"symbol\": \"oak\", \"price\": {price}}}\n")
    };
    let rows = [row(0, 5), row(1, 3), row(2, 4)].concat();
    here.write("dip.test", format!("test one\n{rows}expect {{\"rule\": \"dip\"}}\n"));
    here.ok("whilst test dip.test").says(&["passed 1, failed 0"]);
}

#[test]
fn a_test_takes_its_rows_as_their_type_was_inferred_from_them() {
    let here = Sandbox::new();
    here.write(
        "two.sql",
        "SELECT * FROM logins MATCH_RECOGNIZE (PARTITION BY user_name ORDER BY ts MEASURES B.n AS n PATTERN (A B) DEFINE B AS B.n > A.n)",
    );
    let row =
        |time: &str, n: u32| format!("logins {{\"ts\": \"25/03/2026 {time}\", \"User Name\": \"a\", \"n\": {n}}}\n");
    let case = |name: &str, hour: u32, n: u32| {
        let rows = row(&format!("{hour}:00:00"), 1) + &row(&format!("{hour}:00:05"), n);
        format!("test {name}\n{rows}expect {{\"at\": \"2026-03-25T{hour}:00:05Z\", \"bindings\": {{\"n\": {n}}}}}\n")
    };
    here.write("two.test", case("later", 11, 2) + &case("earlier", 10, 3));
    here.ok("whilst test two.test").says(&["passed 2, failed 0"]);
}

#[test]
fn a_monitor_goes_on_with_open_starts_while_the_type_grows() {
    let here = Sandbox::new();
    here.write(
        "run.sql",
        "SELECT * FROM Hit MATCH_RECOGNIZE (ALL ROWS PER MATCH PATTERN (A+ B) DEFINE A AS n = 1, B AS n = 2)",
    );
    let monitor = "whilst monitor db run.sql Hit=hits.jsonl";
    here.write("hits.jsonl", "{\"ts\": \"2026-03-02T09:00:00Z\", \"n\": 1}\n");
    assert_eq!(here.ok(monitor).out, "");
    here.append("hits.jsonl", "{\"ts\": \"2026-03-02T09:00:01Z\", \"n\": 1, \"by\": \"ann\"}\n");
    here.append("hits.jsonl", "{\"ts\": \"2026-03-02T09:00:02Z\", \"n\": 2, \"by\": \"bob\"}\n");
    assert_eq!(here.ok(monitor).column("/bindings/n"), "1 1 2");
}

#[test]
fn renaming_the_file_renames_a_monitors_rule() {
    let here = ticks();
    here.ok("whilst monitor db dip.sql Tick=ticks.csv --name m && mv dip.sql vee.sql");
    here.append("ticks.csv", ",2026-03-02T09:01:00Z,ash,3\n,2026-03-02T09:01:01Z,ash,1\n,2026-03-02T09:01:02Z,ash,2\n");
    assert_eq!(here.ok("whilst monitor db vee.sql Tick=ticks.csv --name m").column("/rule"), "vee");
}
