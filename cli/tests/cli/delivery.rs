//! Readers of a monitor's output that die, hang or run out of room.

use std::fs::File;
use std::io::{BufRead, Read};

use crate::sandbox::{Sandbox, column, wait_until};

const MONITOR: &str = "whilst monitor db all.drl Request=log";

/// With a log of this many rows, each of which is a match, and a named pipe.
fn sandbox(rows: usize) -> Sandbox {
    let here = Sandbox::new();
    here.write(
        "all.drl",
        "declare Request @role( event ) @timestamp( ts ) ts : Date id : long end
         rule All when Request( $id : id ) then end",
    );
    here.write("log", (0..rows).map(|id| format!("{{\"ts\":\"2026-01-01\",\"id\":{id}}}\n")).collect::<String>());
    here.ok("mkfifo pipe");
    here
}

fn ids(range: std::ops::RangeInclusive<usize>) -> String {
    range.map(|id| id.to_string()).collect::<Vec<_>>().join(" ")
}

/// Takes no more from the pipe than that line.
fn read_line(pipe: &mut File) -> String {
    let mut line = String::new();
    std::io::BufReader::with_capacity(1, pipe).read_line(&mut line).unwrap();
    line
}

#[test]
fn what_a_dead_reader_left_in_the_pipe_is_printed_by_the_next_run() {
    for (rows, options) in [(5, ""), (5, "--follow"), (3000, ""), (3000, "--follow")] {
        let here = sandbox(rows);
        // The shell's `read` takes a byte at a time.
        let run = here.ok(&format!("({MONITOR} {options}; echo status $? >&2) | (read one; read two)"));
        run.says(&["its reader has gone", "status 4"]);
        assert_eq!(here.ok(MONITOR).column("/id"), ids(3..=rows), "{options}");
        assert_eq!(here.ok(MONITOR).out, "");
    }
}

#[test]
fn rows_that_are_printed_together_are_delivered_together() {
    let here = sandbox(5);
    here.ok(&format!("({MONITOR} --format csv; echo status $? >&2) | (read header; read one)")).says(&["status 4"]);
    assert_eq!(here.ok(MONITOR).column("/id"), ids(1..=5));
}

#[test]
fn a_slow_reader_is_waited_for_and_gets_each_match_once() {
    let here = sandbox(5);
    let run = here.ok(&format!("{MONITOR} 2>&1 | (sleep 1; grep '^{{')"));
    assert_eq!(run.column("/id"), ids(1..=5));
    assert_eq!(here.ok(MONITOR).out, "");
}

#[test]
fn a_reader_that_hangs_does_not_keep_a_signal_from_ending_the_command() {
    let here = sandbox(3000);
    let commands = [format!("{MONITOR} --follow > pipe 2>&1"), "whilst matches db all --follow > pipe".to_owned()];
    for (command, is_monitor) in commands.iter().zip([true, false]) {
        let running = here.start("hung", command);
        let mut pipe = File::open(here.path("pipe")).unwrap();
        assert_eq!(column(&read_line(&mut pipe), "/id"), "1");
        assert!(running.signal("TERM").success());
        let mut rest = String::new();
        pipe.read_to_string(&mut rest).unwrap();
        assert!(rest.ends_with('\n'), "half a line");
        if is_monitor {
            assert_eq!(here.ok(MONITOR).column("/id"), ids(2..=3000));
        }
    }
}

#[test]
fn following_stored_matches_fails_without_a_reader_and_says_where_to_go_on() {
    let here = sandbox(5);
    here.ok(MONITOR);
    let run = here.ok("(whilst matches db all --follow; echo status $? >&2) | (read one; read two)");
    run.says(&["its reader has gone", "--after 2", "status 4"]);
}

#[test]
fn a_full_disk_under_the_output_leaves_whole_lines_and_loses_no_match() {
    let here = sandbox(3000);
    here.fails(4, &format!("{MONITOR} > /dev/full")).says(&["cannot write the output"]);
    // A limit on the size of files stands in for a disk that fills up. The store's files stay far below it.
    File::create(here.path("out")).unwrap().set_len((64 << 20) - 1000).unwrap();
    here.fails(4, &format!("trap '' XFSZ; ulimit -f 131072; {MONITOR} >> out")).says(&["cannot write the output"]);
    here.ok(&format!("{MONITOR} >> out"));
    let printed = column(&here.read("out")[(64 << 20) - 1000..], "/id");
    assert!(printed.starts_with("1 2 3 ") && printed.ends_with(&ids(20..=3000)));
    assert!((1..20).all(|id| printed.split(' ').any(|seen| seen == id.to_string())));
}

#[test]
fn a_closed_standard_error_stops_nothing() {
    let here = sandbox(5);
    here.append("log", "broken\n");
    for command in ["whilst ingest other --rules all.drl Request=log", MONITOR] {
        let mut running = here.start("quiet", &format!("{command} --on-error skip 2> pipe"));
        drop(File::open(here.path("pipe")).unwrap());
        wait_until(|| running.has_ended());
        assert_eq!(running.kill(), Some(0));
    }
    assert_eq!((here.count("whilst events other"), column(&here.read("quiet.out"), "/id")), (5, ids(1..=5)));
}
