//! Each command's main job, and its exit status when it cannot do it.

use crate::sandbox::Sandbox;

const LOAD: &str = "whilst ingest db --rules timeout.drl Order=orders.csv Ack=acks.csv";
const MONITOR: &str = "whilst monitor db timeout.drl Order=orders.csv Ack=acks.csv";

#[test]
fn the_example_runs_from_files_to_matches_and_leaves_nothing_behind() {
    let here = Sandbox::new();
    let run = here.ok("mkdir tmp; TMPDIR=$PWD/tmp whilst run timeout.drl Order=orders.csv Ack=acks.csv; rmdir tmp");
    assert_eq!(run.column("/bindings/o/id"), "2 5");
    assert_eq!(run.column("/at"), "2026-03-02T09:00:42Z 2026-03-02T09:02:00Z");
    run.says(&["stored 11 rows, rejected 0", "matched 2"]);
}

#[test]
fn conditions_need_no_declare() {
    let run = Sandbox::new().ok("whilst run -e '$o : Order() not Ack( id == $o.id )' Order=orders.csv Ack=acks.csv");
    assert_eq!(run.says(&["@timestamp( ts )", "amount : double"]).column("/bindings/o/id"), "5");
}

#[test]
fn an_empty_answer_that_is_probably_a_slip_is_explained() {
    let here = Sandbox::new();
    here.ok("whilst run timeout.drl Ordr=orders.csv acks.csv").says(&["do not read `Ordr`"]);
    here.ok("whilst run -e 'Order( id == 1 )' Order=orders.csv").says(&["only variables are printed"]);
}

#[test]
fn a_replay_takes_a_range_and_a_query_has_hindsight() {
    let here = Sandbox::new();
    here.ok(LOAD);
    assert_eq!(here.ok("whilst replay db timeout.drl --from '2026-03-02 09:01'").column("/bindings/o/id"), "5");
    assert_eq!(here.ok("whilst replay db timeout.drl --to 2026-03-02T09:02:00Z").column("/bindings/o/id"), "2");
    assert_eq!(here.count("whilst query db timeout.drl --rule 'Order timeout'"), 2);
    assert_eq!(here.ok("whilst replay db timeout.drl --stats 2>&1 > out").column("/matched"), "2");
    assert_eq!(here.count("whilst query db -e 'Order()' --limit 4"), 4);
    assert_eq!(["--to now", "--from now"].map(|range| here.count(&format!("whilst events db {range}"))), [11, 0]);
    here.write("shop.drl", "query \"Of\" ( String $who ) Order( customer == $who, $id : id ) end");
    assert_eq!(here.ok("whilst query db shop.drl --param who=Amara").column("/bindings/id"), "1 5");
}

#[test]
fn any_speed_or_thread_count_gives_the_same_output() {
    let here = Sandbox::new();
    here.ok(LOAD);
    let plain = here.ok("whilst replay db timeout.drl").out;
    for option in ["--speed 400", "--speed 1e9", "--threads 3"] {
        assert_eq!(here.ok(&format!("whilst replay db timeout.drl {option}")).out, plain);
    }
}

#[test]
fn a_mistake_has_its_status_and_creates_no_store() {
    let here = Sandbox::new();
    here.write("typo.drl", here.read("timeout.drl").replace("$o.id", "$o.idd"));
    here.fails(2, "whilst ingest db --rules typo.drl orders.csv").says(&["typo.drl", "idd"]);
    here.fails(2, "whilst ingest db timeout.drl orders.csv").says(&["--rules"]);
    here.fails(2, "whilst check missing.drl").says(&["missing.drl"]);
    here.fails(2, "whilst replay db timeout.drl --from yesterday");
    here.fails(3, "whilst ingest db missing.csv").says(&["missing.csv"]);
    for command in [
        "replay db timeout.drl",
        "events db",
        "status db",
        "verify db",
        "matches db m",
        "advance db now",
        "why db timeout.drl",
    ] {
        here.fails(4, &format!("whilst {command}"));
    }
    assert!(!here.path("db").exists());
}

#[test]
fn explain_gives_the_distances() {
    let explained = Sandbox::new().ok("whilst explain timeout.drl --format json");
    assert_eq!(explained.column("/rules/0/distances/0/1"), "[0,30000]");
}

#[test]
fn a_monitor_prints_each_match_once_and_keeps_it() {
    let here = Sandbox::new();
    assert_eq!(here.ok(MONITOR).column("/id"), "1 2");
    here.append("orders.csv", "2026-03-02T09:03:00Z,7,Fen,1\n");
    assert_eq!(here.ok(MONITOR).out, "");
    assert_eq!(here.ok("whilst matches db timeout --pending").column("/at"), "2026-03-02T09:03:30Z");
    here.ok("whilst advance db 2026-03-02T09:10:00Z");
    assert_eq!(here.ok(MONITOR).column("/id"), "3");
    assert_eq!(here.ok("whilst matches db timeout --after 1").column("/bindings/o/id"), "5 7");
}

#[test]
fn a_match_that_could_not_be_printed_is_printed_next_time() {
    let here = Sandbox::new();
    if std::path::Path::new("/dev/full").exists() {
        here.fails(4, &format!("{MONITOR} > /dev/full")).says(&["cannot write the output"]);
    }
    assert_eq!(here.ok(MONITOR).column("/id"), "1 2");
}

#[test]
fn another_rule_file_needs_a_name_to_take_a_monitor_over() {
    let here = Sandbox::new();
    here.ok(&format!("{MONITOR}; mkdir other; cp timeout.drl other"));
    here.fails(2, "whilst monitor db other/timeout.drl").says(&["--name timeout"]);
    here.ok("cd other; whilst monitor ../db ../timeout.drl");
    here.ok("whilst monitor db other/timeout.drl --name timeout");
}

#[test]
fn a_monitor_says_when_its_rules_have_changed() {
    let here = Sandbox::new();
    let says_so = || here.ok(MONITOR).err.contains("have changed");
    assert_eq!([says_so(), says_so()], [false; 2]);
    here.write("timeout.drl", here.read("timeout.drl").replace("30s", "20s"));
    assert_eq!([says_so(), says_so()], [true, false]);
}

#[test]
fn a_file_of_queries_is_pointed_out_where_only_rules_run() {
    let here = Sandbox::new();
    here.write("shop.drl", "query all $o : Order() end").ok(LOAD);
    for command in ["replay", "monitor"] {
        here.ok(&format!("whilst {command} db shop.drl")).says(&["shop.drl has no enabled rule"]);
    }
}

#[test]
fn upkeep_changes_only_what_it_is_told_to() {
    let here = Sandbox::new();
    here.ok(MONITOR);
    let everything = |store: &str| here.ok(&format!("whilst events {store} && whilst matches {store} timeout")).out;
    let before = everything("db");
    here.ok("whilst backup db copy && whilst compact db && whilst retain db && whilst verify db && whilst verify copy");
    assert_eq!([everything("db"), everything("copy")], [before.as_str(); 2]);
    for format in ["text", "json", "prometheus"] {
        assert!(here.ok(&format!("whilst status db --format {format}")).out.contains("timeout"));
    }
    here.fails(2, "whilst retain db Odrer=1d");
    here.ok("whilst drop db timeout && whilst advance db 2026-03-09 && whilst retain db Order=1d")
        .says(&["removed 6 rows"]);
    here.ok("whilst compact db").says(&["removed 0 rows"]);
    here.fails(4, "whilst matches db timeout");
    assert_eq!(["Order", "Ack"].map(|name| here.count(&format!("whilst events db --type {name}"))), [0, 5]);
}

#[test]
fn completions_and_manual_pages_know_the_flags() {
    let here = Sandbox::new();
    assert!(here.ok("whilst completions bash").out.contains("--as-seen-by"));
    here.ok("whilst man pages");
    assert!(here.read("pages/whilst-monitor.1").contains("lateness"));
}

#[test]
fn an_input_is_not_taken_for_the_store_that_was_left_out() {
    let here = Sandbox::new();
    for line in ["ingest Order=orders.csv Ack=acks.csv", "ingest orders.csv acks.csv", "monitor timeout.drl acks.csv"] {
        here.fails(2, &format!("whilst {line}")).says(&["the store's folder"]);
    }
    assert!(!here.path("Order=orders.csv").exists());
}

#[test]
fn what_a_reader_would_miss_is_said() {
    let here = Sandbox::new();
    here.ok(MONITOR);
    assert_eq!(here.ok("whilst matches db timeout --after 2 2>&1").out, "");
    here.ok("whilst matches db timeout --after 3").says(&["no match 3"]);
    assert!(!here.ok("whilst events db 2>&1").out.contains("@timestamp"));
    here.write("beat.drl", "declare Beat @role(event) n : long end");
    here.ok(r#"echo '{"n":1}' | whilst ingest db --rules beat.drl - && whilst events db"#)
        .says(&["Beat has no @timestamp"]);
}
