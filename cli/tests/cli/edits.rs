//! Editing the rules of a monitor as an operator does: `check --store`, SIGHUP, restarts and `status`.

use std::fs;

use crate::sandbox::{Running, Sandbox, column, wait_until};

const TYPES: &str = "declare Hit @role(event) @timestamp(ts)  ts : long  id : long  end\n";
const EVERY: &str = "rule Every when Hit( $id : id ) then end\n";
const TOTAL: &str = "rule Total when accumulate( Hit( $n : id ); $id : sum( $n ); $id > 0 ) then end\n";
const DAILY: &str = "rule Daily @cooldown( 1h, $id ) when Hit( $id : id > 0 ) then end\n";

fn burst(least: u32) -> String {
    format!(
        "rule Burst @once( $id ) when
         groupby( Hit( $of : id ) over window:time( 10s ); $id : $of; $n : count(); $n >= {least} ) then end\n"
    )
}

fn save(here: &Sandbox, rules: &str) {
    here.write("r.drl", format!("{TYPES}{rules}"));
}

/// Each (second, id) as a line of JSON.
fn hits(rows: &[(i64, i64)]) -> String {
    rows.iter().map(|(second, id)| format!("{{\"ts\":{},\"id\":{id}}}\n", 1_700_000_000_000 + second * 1000)).collect()
}

/// Runs the monitor over more rows.
fn run(here: &Sandbox, rules: &str, options: &str, rows: &[(i64, i64)]) {
    save(here, rules);
    here.append("hits.jsonl", hits(rows));
    here.ok(&format!("whilst monitor db r.drl Hit=hits.jsonl --final-after 0s {options}"));
}

/// The `$id`s of a rule's stored matches.
fn told(here: &Sandbox, rule: &str) -> String {
    let all = here.ok("whilst matches db r").out;
    let own: Vec<_> = all.lines().filter(|line| column(line, "/rule") == rule).collect();
    column(&own.join("\n"), "/bindings/id")
}

/// Gives what the monitor says to it.
fn hang_up(here: &Sandbox, monitor: &Running) -> String {
    let before = here.read("m.err").len();
    monitor.notify("HUP");
    wait_until(|| here.read("m.err")[before..].contains("reloaded"));
    here.read("m.err")[before..].to_owned()
}

#[test]
fn a_reload_loses_no_row_of_a_pipe_or_a_file_and_reads_new_fields_and_types() {
    for input in ["-", "log"] {
        let here = Sandbox::new();
        save(&here, EVERY);
        let mut monitor = here.start("m", &format!("whilst monitor db r.drl {input} --follow --idle never"));
        let send = |monitor: &mut Running, text: &str| match input {
            "-" => monitor.send(text),
            _ => here.append("log", text),
        };
        let row = |id: i64| format!("{{\"ts\":{id},\"id\":{id},\"from\":{{\"host\":\"h{id}\"}}}}\n");
        let second = row(2);
        send(&mut monitor, &(row(1) + &second[..9]));
        here.await_count("whilst matches db r", 1);

        let types = TYPES.replace("end", "host : String @source( \"from.host\" ) end")
            + "declare Ban @role(event) @timestamp(ts)  ts : long  id : long @source( \"who\" ) end\n";
        let rules = "rule Host when Hit( $id : host ) then end  rule Banned when Ban( $id : id ) then end";
        here.write("r.drl", format!("{types}{EVERY}{rules}"));
        assert!(hang_up(&here, &monitor).contains("reloaded r.drl: 1 rule keeps its state"));
        send(&mut monitor, &format!("{}{}{{\"@type\":\"Ban\",\"ts\":4,\"who\":9}}\n", &second[9..], row(3)));
        here.await_count("whilst matches db r", 6);
        assert!(monitor.signal("TERM").success());
        assert_eq!(["Every", "Host", "Banned"].map(|rule| told(&here, rule)), ["1 2 3", "h2 h3", "9"], "{input}");
        assert_eq!(column(&here.read("m.out"), "/id"), "1 2 3 4 5 6");
        if input == "log" {
            here.ok("whilst monitor db r.drl Hit=log").says(&["stored 0 rows"]);
        }
    }
}

#[test]
fn reloads_amid_a_stream_of_rows_store_each_once() {
    let here = Sandbox::new();
    save(&here, EVERY);
    let mut monitor = here.start("m", "whilst monitor db r.drl Hit=-");
    monitor.send("ts,id,a0,a1,a2,a3,a4\n0,0,0,0,0,0,0\n");
    here.await_count("whilst matches db r", 1);
    for round in 0..5 {
        let fields: String = (0..=round).map(|n| format!("a{n} : long ")).collect();
        here.write("r.drl", TYPES.replace("end", &format!("{fields}end")) + EVERY);
        monitor.send(&(1..=500).map(|n| format!("{0},{0},1,1,1,1,1\n", round * 500 + n)).collect::<String>());
        hang_up(&here, &monitor);
    }
    monitor.send("2501,2501,1,1,1,1,7\n");
    here.await_count("whilst matches db r", 2502);
    assert_eq!(told(&here, "Every"), Vec::from_iter((0..2502).map(|id| id.to_string())).join(" "));
    assert!(here.ok("whilst events db").column("/a4").ends_with(" 7"));
}

#[test]
fn a_reload_reads_a_new_column_of_a_lookup_table() {
    let here = Sandbox::new();
    here.write("users.csv", "id,name\n1,Ann\n").write("log", hits(&[(0, 1)]));
    save(&here, &format!("declare User id : long @key end\n{EVERY}"));
    let monitor = here.start("m", "whilst monitor db r.drl Hit=log User=users.csv --follow --idle never");
    here.await_count("whilst matches db r", 1);
    let named = "rule Named when Hit( $n : id == 1, ts > 1700000000000 ) User( id == $n, $id : name ) then end";
    save(&here, &format!("declare User id : long @key  name : String end\n{named}"));
    hang_up(&here, &monitor);
    here.append("log", hits(&[(1, 1)]));
    wait_until(|| told(&here, "Named") == "Ann");
}

#[test]
fn an_edit_that_is_broken_or_refused_leaves_the_old_rules_running() {
    let here = Sandbox::new();
    for row in [(0, 1), (100, 2), (200, 0), (300, 0)] {
        run(&here, TOTAL, "", &[row]);
    }
    here.ok("whilst retain db Hit=needed");
    let monitor = here.start("m", "whilst monitor db r.drl Hit=hits.jsonl --follow --idle never");
    wait_until(|| here.ok("whilst status db").out.contains("(running)"));
    let again = format!("{TYPES}{TOTAL}{}", TOTAL.replace("Total", "Again"));
    let edits = [
        (None, "r.drl"),
        (Some(format!("{TYPES}rule Broken when Hit( di > 1 ) then end")), "di"),
        (Some(TYPES.replace("id : long", "id : String") + EVERY), "String"),
        (Some(String::new()), "no enabled rule"),
        (Some(again), "--accept-gap"),
    ];
    for (round, (text, cause)) in (1..).zip(edits) {
        text.map_or_else(|| fs::remove_file(here.path("r.drl")), |text| fs::write(here.path("r.drl"), text)).unwrap();
        let said = hang_up(&here, &monitor);
        wait_until(|| here.read("m.err").ends_with("the old rules go on running\n"));
        assert!(said.contains(cause), "{said}");
        here.append("hits.jsonl", hits(&[(300 + 2 * round, 10), (301 + 2 * round, 0)]));
        wait_until(|| told(&here, "Total").ends_with(&format!(" {round}3")));
    }
    let check = here.ok("whilst check r.drl --store db --format json");
    assert_eq!(check.says(&["--accept-gap"]).column("/rules/1/outcome"), "lacks_history");
    here.fails(4, "whilst check r.drl --store db --monitor r");
}

#[test]
fn an_edit_costs_only_the_rule_that_changes() {
    for retains in [false, true] {
        let here = Sandbox::new();
        let big = "global long least\nrule Big when Hit( $id : id >= least ) then end\n";
        let mut rules = format!("{TOTAL}{DAILY}{big}");
        for row in [(0, 1), (5000, 2), (5100, 0), (5200, 0)] {
            run(&here, &rules, "--param least=3", &[row]);
        }
        if retains {
            assert!(!here.ok("whilst retain db Hit=needed").err.contains("removed 0 rows"));
        }
        let edits = [
            ("rule Total", "// Why.\nrule Total", "", "keeps keeps keeps"),
            ("$n", "$each", "", "keeps keeps keeps"),
            (">= least", "> least", "", "keeps keeps warms_up"),
            ("id > 0 ) then end\nglobal", "id > 1 ) then end\nglobal", "", "keeps warms_up keeps"),
            ("", "", "--param least=1", "keeps keeps warms_up"),
            ("rule Big when Hit( $id : id > least ) then end", "", "", "keeps keeps removed"),
        ];
        for (round, (old, new, options, outcomes)) in (1..).zip(edits) {
            rules = rules.replace(old, new);
            save(&here, &rules);
            let check = here.ok(&format!("whilst check r.drl --store db --format json {options}"));
            assert_eq!([0, 1, 2].map(|rule| check.column(&format!("/rules/{rule}/outcome"))).join(" "), outcomes);
            run(&here, &rules, options, &[(5200 + round * 10, 2), (5201 + round * 10, 0)]);
        }
        assert!(told(&here, "Total").ends_with(" 15"), "{}", told(&here, "Total"));
        assert_eq!([told(&here, "Daily"), told(&here, "Big")], ["1 2", "2"]);
    }
}

#[test]
fn an_episode_that_holds_at_a_reload_is_told_once_even_after_a_kill() {
    for (before, retains) in [(burst(9), false), (EVERY.to_owned(), false), (burst(9), true)] {
        let here = Sandbox::new();
        for rows in [&[(0, 5)][..], &[(50, 6)], &[(70, 7)], &[(100, 1), (101, 1), (102, 2)]] {
            run(&here, &before, "", rows);
        }
        if retains {
            assert!(!here.ok("whilst retain db Hit=needed").err.contains("removed 0 rows"));
        }
        let monitor = here.start("m", "whilst monitor db r.drl --follow --idle never");
        wait_until(|| here.ok("whilst status db").out.contains("(running)"));
        save(&here, &burst(2));
        hang_up(&here, &monitor);
        monitor.kill();
        run(&here, &burst(2), "", &[(103, 1), (104, 1), (105, 3)]);
        run(&here, &burst(3), "", &[(106, 1), (107, 4)]);
        assert_eq!(told(&here, "Burst"), "1");
    }
}

#[test]
fn check_status_and_explain_tell_of_each_rule() {
    let here = Sandbox::new();
    run(&here, &format!("{EVERY}{DAILY}"), "", &[(0, 1), (1, 1)]);
    let status = here.ok("whilst status db --format json");
    let of_rule = |rule| {
        ["name", "matches", "lookback_seconds"].map(|key| status.column(&format!("/monitors/0/rules/{rule}/{key}")))
    };
    assert_eq!([of_rule(0), of_rule(1)], [["Every", "2", "0.0"], ["Daily", "1", "null"]]);
    let metrics = here.ok("whilst status db --format prometheus").out;
    assert!(metrics.contains("whilst_rule_matches_total{monitor=\"r\",rule=\"Every\"} 2\n"), "{metrics}");
    assert_eq!(here.ok("whilst explain r.drl --store db --format json").column("/rules/1/matches"), "1");

    here.write("other.drl", format!("{TYPES}declare New n : long end {DAILY}{TOTAL}"));
    let expected = "in the monitor r:\n  \"Daily\" keeps its state\n  \"Total\" warms up from the whole log\n  \
                    \"Every\" is removed, and loses its state\n";
    assert_eq!(here.ok("whilst check other.drl --store db").out, expected);
    assert_eq!(here.ok("whilst status db --format json").out, status.out);
    here.ok("whilst monitor db r.drl --name second");
    assert_eq!(here.ok("whilst check other.drl --store db").says(&["--monitor", "r, second"]).out, "");
    assert_eq!(here.ok("whilst check r.drl --store db --format json").column("/monitor"), "r");
    here.fails(4, "whilst check r.drl --store db --monitor third").says(&["no monitor `third`"]);
}

#[test]
fn an_open_file_that_cannot_follow_an_edit_is_read_as_before() {
    let here = Sandbox::new();
    save(&here, EVERY);
    here.write("log.csv", "ts,id\n1,1\n");
    let monitor = here.start("m", "whilst monitor db r.drl Hit=log.csv --follow --idle never");
    here.await_count("whilst matches db r", 1);
    let moved = EVERY.replace(") then", ") from entry-point \"side\" then");
    here.write("r.drl", TYPES.replace("ts : long", "ts : long @source( \"when\" )") + &moved);
    hang_up(&here, &monitor);
    here.append("log.csv", "2,2\n");
    here.await_count("whilst events db", 2);
    assert!(monitor.signal("TERM").success());
    assert!(["not side, until a restart", "read as before"].iter().all(|it| here.read("m.err").contains(it)));
    assert_eq!(here.ok("whilst events db").column("/@stream"), "- -");
}

#[test]
fn a_table_that_comes_with_an_edit_covers_the_warm_up_and_the_backlog() {
    const TABLE: &str = "declare Allowed  id : long @key  end\n";
    let rules = format!(
        "{TABLE}rule Stranger @once( $id ) when Hit( $id : id ) over window:time( 1h ) not Allowed( id == $id ) then end"
    );
    for is_ingested in [false, true] {
        let here = Sandbox::new();
        run(&here, EVERY, "", &[(0, 1), (1, 2)]);
        here.write("allowed.csv", "id\n1\n3\n").write("table.drl", TABLE);
        if is_ingested {
            here.ok("whilst ingest db --rules table.drl allowed.csv");
        }
        save(&here, &rules);
        here.append("hits.jsonl", hits(&[(2, 3), (3, 4)]));
        let outcome = here.ok("whilst monitor db r.drl Hit=hits.jsonl allowed.csv");
        assert_eq!(outcome.column("/bindings/id"), "2 4");
        assert!(!outcome.err.contains("first Allowed facts"), "{}", outcome.err);
    }
}
