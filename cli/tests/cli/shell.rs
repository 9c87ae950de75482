//! `shell`, with its statements piped in. Editing and completion have unit tests.

use crate::sandbox::{Outcome, Sandbox, column, files_in, wait_until};

fn with_orders() -> Sandbox {
    let here = Sandbox::new();
    here.ok("whilst ingest db --rules timeout.drl orders.csv acks.csv");
    here
}

#[track_caller]
fn shell(here: &Sandbox, status: i32, script: &str) -> Outcome {
    here.write("script", script).fails(status, "whilst shell db < script")
}

#[test]
fn conditions_run_as_a_query_over_one_line_or_several() {
    let here = with_orders();
    let script = "Order( $id : id == 1 );\n\nOrder( $id : id,\n  id == 2 )\nOrder( $id : id ) \\\nnot Ack( id == $id )\n\
        // a comment\nOrder( $id : id > 3 ) and\nAck( id == $id, id == 4 )";
    assert_eq!(shell(&here, 0, script).says(&["matched 1", "took "]).column("/bindings/id"), "1 2 5 4");
    assert_eq!(
        shell(&here, 0, "\u{feff}.limit 1\r\nOrder(\r\n$id : id )\r\n.quit\r\nAck()").column("/bindings/id"),
        "1"
    );
}

#[test]
fn pasted_text_takes_the_place_of_its_namesake() {
    let here = with_orders();
    let script = ".load timeout.drl\n.replay\nrule \"Order timeout\"\nwhen $o : Order( id == 6 )\n\nthen\nend\n.replay
        query first $o : Order( id == 1 ) end\nquery of( long n ) $o : Order( id == n ) end\n.query of --param n=3";
    assert_eq!(shell(&here, 0, script).says(&["1 rule and 2 queries"]).column("/bindings/o/id"), "2 5 6 1 3");
    let told =
        shell(&here, 0, "declare Alert @role(event) n : long end\n.types Alert Ack\n.load timeout.drl\n.explain").out;
    assert!(told.starts_with("event Ack( ts : Date, id : long )\nevent Alert( n : long )\n"), "{told}");
    assert!(told.ends_with(&here.ok("whilst explain timeout.drl --store db").out), "{told}");
}

#[test]
fn why_asks_about_the_last_question() {
    let here = with_orders();
    for (script, command) in [
        (".format csv\n.query -e 'Order( id > 9 )' --format jsonl\n.why", "-e 'Order( id > 9 )'"),
        (
            ".load timeout.drl\nAck( id > 9 )\n.replay --to 2026-01-01\n.why --to 2026-04-01 --key id=3",
            "timeout.drl --to 2026-04-01 --key id=3",
        ),
    ] {
        let run = shell(&here, 0, script);
        assert_eq!(run.says(&[".why says why"]).out, here.ok(&format!("whilst why db {command}")).out);
    }
}

#[test]
fn settings_hold_until_they_are_unset() {
    let script = ".format csv\n.limit 1\n.range '2026-03-02 09:00:12' -\nOrder( $id : id )\n.query -e Order() --count
        .range\n.limit\n.format\nAck( $id : id == 1 )";
    let run = shell(&with_orders(), 0, script);
    run.says(&["limit 1, from 2026-03-02T09:00:12Z\n"]);
    assert!(run.out.starts_with("rule,at,id\nquery,2026-03-02T09:00:12Z,2\n5\n{\"rule\""), "{}", run.out);
}

#[test]
fn an_error_keeps_the_session_and_sets_the_last_status() {
    let script = ".replay\n.load timeout.drl\nOrder( idd > 1 )\nOrder( (\n\n.lmit\n.limit x\n.load none.drl
        .range 2026-01-02 2026-01-01\nrule \"Order timeout\" when\nNone() then end\n.replay --count";
    let run = shell(&with_orders(), 2, script);
    run.says(&["no rule yet", "idd", "no command `.lmit`", "`.limit [N]`", "none.drl", "is after", "input:2:"]);
    assert_eq!(run.out, "2\n");
    assert!(!Sandbox::new().fails(4, "whilst shell db < /dev/null || (s=$?; ls; exit $s)").out.contains("db"));
}

#[test]
fn it_sees_new_events_as_text_and_writes_nothing() {
    let here = with_orders();
    let mut running = here.start("shell", "whilst shell db");
    running.send(".format text\nOrder( id > 5, $who : customer )\n");
    wait_until(|| here.read("shell.err").contains("took"));
    here.append("orders.csv", "2026-03-02T09:03:00Z,7,\u{1b}[2J,1\n");
    here.ok("whilst ingest db orders.csv");
    let contents = || files_in(&here.path("db")).iter().map(|path| std::fs::read(path).unwrap()).collect::<Vec<_>>();
    let before = contents();
    running.send("declare New n : long end\nOrder( id > 5, $who : customer )\n.quit\n");
    wait_until(|| running.has_ended());
    assert!(here.read("shell.out").ends_with("\\u{1b}[2J\n"), "{}", here.read("shell.out"));
    assert!(contents() == before);
}

#[test]
fn a_closed_pipe_ends_even_an_endless_script() {
    let run = with_orders().ok("yes 'Ack( $id : id )' | (whilst shell db; echo status $? >&2) | head -n 1");
    assert!(run.err.ends_with("status 0\n") && !run.err.contains("error"), "{}", run.err);
}

#[test]
fn an_interrupt_stops_the_query_and_not_the_shell() {
    let here = with_orders();
    let mut running = here.start("shell", "whilst shell db");
    running.send(".load timeout.drl\n.replay --speed 0.001\nAck( $id : id == 1 )\n");
    wait_until(|| here.read("shell.out").ends_with('\n'));
    running.notify("INT");
    wait_until(|| here.read("shell.err").contains("took"));
    assert!(here.read("shell.err").contains("stopped after"));
    assert_eq!(column(&here.read("shell.out"), "/rule"), "Order timeout query");
    assert_eq!(running.signal("INT").code(), None);
}
