//! Files and syslog.

use std::io::Write;
use std::net::{TcpStream, UdpSocket};

use regex::Regex;

use crate::sandbox::{Sandbox, wait_until};
use crate::server::{Server, is_a_replay, row, shop};

fn with(lines: &str) -> Sandbox {
    let here = Sandbox::new();
    here.write("serve.toml", format!("store = 'db'\nhttp.listen = '127.0.0.1:0'\n{lines}"));
    here
}

#[test]
fn files_and_globs_are_followed_through_a_kill_and_bad_rows_are_set_aside() {
    let here = with(
        "source.orders = { kind = 'file', path = 'order*', type = 'Order' }
         source.acks = { kind = 'file', path = ['acks.csv'], type = 'ack' }
         monitor.m = { rules = 'timeout.drl', idle = '1h' }",
    );
    let server = Server::start(&here);
    server.await_metric("monitor_matches_total{monitor=\"m\"}", 2);
    let before = here.count("whilst events db");
    here.write("orders-2.jsonl", row(600, 7) + "{\"ts\":1772442601,\"id\":\"eight\"}\n");
    server.await_metric("source_rejected_total{source=\"orders\"}", 1);
    server.process.kill();
    here.append("orders-2.jsonl", row(602, 9));
    let server = Server::start(&here);
    here.await_count("whilst events db", before + 2);
    server.stop();
    assert!(here.read("db/rejects.jsonl").contains("eight"));
    assert_eq!(is_a_replay(&here, "timeout.drl", "--to 2026-03-02T09:02:01Z"), 2);
}

#[test]
fn a_type_is_inferred_from_a_file_and_a_source_that_fails_stops_no_other() {
    let here = with(
        "source.orders = { kind = 'file', path = 'orders.csv', type = 'Order' }
         source.more = { kind = 'file', path = 'more.csv', type = 'Order' }
         monitor.m.rules = 'large.drl'",
    );
    here.write("large.drl", "rule Large when Order( amount > 1000 ) then end")
        .write("more.csv", "when,amount\nnow,1\n");
    here.write("serve.toml", here.read("serve.toml").replace("source.more", "source.rest"));
    let server = Server::start(&here);
    server.await_metric("monitor_matches_total{monitor=\"m\"}", 1);
    wait_until(|| server.get("/healthz").status() == 503 && server.metric("source_up{source=\"rest\"}") == Some(0.0));
    here.write("more.csv", "ts,amount\n2026-03-02T10:00:00Z,2000\n");
    server.await_metric("monitor_matches_total{monitor=\"m\"}", 2);
    assert!(server.stop().contains("error: source.rest: more.csv"));
}

#[test]
fn rows_that_come_just_after_a_table_is_saved_are_judged_by_it() {
    let here = with(
        "source.vips = { kind = 'file', path = 'vips.csv', type = 'Vip' }
         source.log = { kind = 'file', path = 'log.jsonl', type = 'Order' }
         source.posted = { kind = 'http', type = 'Order' }
         monitor.m = { rules = 'vip.drl', idle = '100ms' }",
    );
    let rules = "declare Vip  id : long @key end  declare Order @role(event) @timestamp(ts)  ts : Date  id : long end
        rule Vip when Order( $id : id ) Vip( id == $id ) then end";
    here.write("vip.drl", rules).write("vips.csv", "id\n1\n").write("log.jsonl", "");
    let server = Server::start(&here);
    here.append("log.jsonl", row(0, 1));
    server.await_metric("monitor_matches_total{monitor=\"m\"}", 1);
    here.write("vips.csv", "id\n2\n").append("log.jsonl", row(100, 2));
    server.await_metric("monitor_matches_total{monitor=\"m\"}", 2);
    here.write("vips.csv", "id\n3\n");
    server.store("posted", row(200, 3));
    server.await_metric("monitor_matches_total{monitor=\"m\"}", 3);
    server.stop();
    assert_eq!(is_a_replay(&here, "vip.drl", ""), 3);
}

#[test]
fn a_table_whose_path_is_changed_is_replaced_unless_another_source_reads_it() {
    let config = |sources: &str| {
        format!(
            "store = 'db'\nhttp.listen = '127.0.0.1:0'\n{sources}
             source.posted = {{ kind = 'http', type = 'Order' }}
             monitor.m = {{ rules = 'vip.drl', idle = '100ms' }}"
        )
    };
    let source =
        |name: &str, file: &str| format!("source.{name} = {{ kind = 'file', path = '{file}.csv', type = 'Vip' }}\n");
    let rules = "declare Vip  id : long @key end  declare Order @role(event) @timestamp(ts)  ts : Date  id : long end
        rule Vip when Order( $id : id ) Vip( id == $id ) then end";
    let here = Sandbox::new();
    here.write("vip.drl", rules).write("a.csv", "id\n1\n2\n3\n").write("b.csv", "id\n3\n").write("c.csv", "id\n4\n");
    let steps = [
        (source("vips", "a"), vec![1, 2, 3]),
        (source("vips", "b"), vec![3]),
        (source("vips", "a"), vec![1, 2, 3]),
        (source("vips", "c") + &source("more", "a"), vec![1, 2, 3, 4]),
        (source("vips", "a") + &source("more", "c"), vec![1, 2, 3, 4]),
    ];
    let mut matches = 0;
    for (step, (sources, vips)) in steps.into_iter().enumerate() {
        here.write("serve.toml", config(&sources));
        let server = Server::start(&here);
        (1..=4).for_each(|id| server.store("posted", row(step as u64 * 100 + id, id)));
        matches += vips.len();
        server.await_metric("monitor_matches_total{monitor=\"m\"}", matches as u64);
        server.stop();
        assert_eq!(is_a_replay(&here, "vip.drl", ""), matches, "{sources}");
    }
}

fn syslog_address(server: &Server<'_>) -> String {
    Regex::new(r"takes syslog on (\S+)").unwrap().captures(&server.log()).unwrap()[1].to_owned()
}

#[test]
fn syslog_comes_by_udp_and_tcp_and_no_message_is_lost_or_split() {
    let here = with("source.hosts = { kind = 'syslog', listen = '127.0.0.1:0' }\nmonitor.m.rules = 'failed.drl'");
    here.write("failed.drl", "rule Failed when Syslog( app == 'sshd', severity == 'info', $host : host ) then end");
    let server = Server::start(&here);
    let (address, udp) = (syslog_address(&server), UdpSocket::bind("127.0.0.1:0").unwrap());
    udp.send_to(b"<38>2026-03-02T09:00:00Z oak sshd[1]: a\n<38>Mar  2 09:00:00 forged sshd[1]: b\n", &address).unwrap();
    here.await_count("whilst events db", 1);
    let counted = "<38>1 2026-03-02T09:00:01Z elm sshd 2 - - two\nlines";
    let mut tcp = TcpStream::connect(&address).unwrap();
    write!(
        tcp,
        "{} {counted}<38>1 - ash sshd - - - no time\n<38>1 2026-13-45T09:00:01Z fir app - - - bad time\n",
        counted.len()
    )
    .unwrap();
    tcp.write_all(b"<11>no \xff syslog\n<38>1 2026-03-02T09:00:02Z yew app - - - ").unwrap();
    tcp.write_all(&[b'x'; 100_000]).unwrap();
    drop(tcp);
    server.await_metric("source_rows_total{source=\"hosts\"}", 6);
    server.await_metric("monitor_matches_total{monitor=\"m\"}", 3);
    assert!(server.stop().contains("cut to its first 64 KiB"));
    let events = here.ok("whilst events db").out;
    for part in [
        r#""oak""#,
        r"a\n<38>Mar",
        r"two\nlines",
        r#""ash""#,
        r#""fir""#,
        "\"err\",\"msgid\":null,\"message\":\"no \u{fffd} syslog",
    ] {
        assert_eq!(events.matches(part).count(), 1, "{part} in {events:.2000}");
    }
    assert!((65_000..67_000).contains(&events.matches('x').count()));
}

#[test]
fn syslog_from_a_sender_that_is_not_allowed_is_dropped() {
    let here = with("source.hosts = { kind = 'syslog', listen = '127.0.0.1:0', allow = ['192.0.2.0/24'] }");
    let server = Server::start(&here);
    let address = syslog_address(&server);
    UdpSocket::bind("127.0.0.1:0").unwrap().send_to(b"<13>hello", &address).unwrap();
    TcpStream::connect(&address).unwrap().write_all(b"<13>hello\n").ok();
    server.await_metric("source_skipped_total{source=\"hosts\"}", 2);
    assert!(server.stop().contains("127.0.0.1 is not in `allow`"));
    assert_eq!(here.count("whilst events db"), 0);
}

#[test]
fn rows_go_to_the_stream_that_the_rules_read_unless_monitors_disagree() {
    let here = shop("monitor.side.rules = 'side.drl'");
    here.write("side.drl", "rule Acked when Ack() from entry-point \"side\" then end");
    let server = Server::start(&here);
    server.store("acks", row(0, 1));
    server.await_metric("monitor_matches_total{monitor=\"side\"}", 1);
    here.append("each.drl", "rule Other when Ack() then end");
    here.fails(2, "whilst serve serve.toml --check").says(&["source.acks", "monitor.m reads them from DEFAULT"]);
    here.write("serve.toml", here.read("serve.toml").replace("\"Ack\"", "\"Ack\", stream = \"side\""));
    here.ok("whilst serve serve.toml --check");
}

#[test]
fn a_log_that_is_replaced_as_soon_as_the_server_is_up_loses_no_row() {
    let here = shop("source.log = { kind = 'file', path = 'app.log', type = 'Order' }");
    here.write("app.log", row(0, 1) + &row(1, 2));
    let server = Server::start(&here);
    std::fs::remove_file(here.path("app.log")).unwrap();
    here.write("app.log", row(2, 3));
    here.await_count("whilst events db", 3);
    server.stop();
}

#[test]
fn a_gap_is_counted_through_a_restart() {
    let here = shop("source.log = { kind = 'file', path = 'app.log', type = 'Order' }");
    here.write("app.log", row(0, 1));
    Server::start(&here).stop();
    here.write("new", row(2, 3));
    std::fs::rename(here.path("new"), here.path("app.log")).unwrap();
    let server = Server::start(&here);
    here.await_count("whilst events db", 2);
    assert!(server.stop().contains("may be lost"));
    let metrics = Server::start(&here).get("/metrics").body;
    assert!(metrics.lines().any(|line| line.starts_with("whilst_input_gaps_total{") && line.ends_with("} 1")));
}

#[test]
fn an_inferred_type_that_is_dropped_under_the_server_is_inferred_anew() {
    let here = shop("source.log = { kind = 'file', path = 'app.log', type = 'Other' }");
    here.write("app.log", row(0, 1));
    let server = Server::start(&here);
    here.ok("whilst drop db --type Other");
    here.append("app.log", row(1, 2));
    here.await_count("whilst events db", 2);
    wait_until(|| server.get("/healthz").status() == 200);
    assert!(server.stop().contains("inferred anew from source.log"));
}
