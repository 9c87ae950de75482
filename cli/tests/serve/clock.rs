//! What holds a monitor's clock, and what moves it when nothing comes.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;

use crate::sandbox::{Sandbox, wait_until};
use crate::server::{SHOP, Server, is_a_replay, row};

const MATCHES: &str = "monitor_matches_total{monitor=\"m\"}";

fn timeouts(options: &str) -> Sandbox {
    let here = Sandbox::new();
    here.write("serve.toml", format!("{SHOP}monitor.m = {{ rules = 'timeout.drl', {options} }}"));
    here
}

#[test]
fn the_clock_waits_for_the_slowest_source_and_sender() {
    let here = timeouts("idle = '1h'");
    let server = Server::start(&here);
    server.store("orders", row(0, 1) + &row(10, 2) + &row(100, 3) + &row(500, 4));
    server.store("acks?sender=slow&seq=1", row(5, 1));
    server.store("acks?sender=fast&seq=1", row(501, 4));
    server.await_metric("monitor_clock_timestamp_seconds{monitor=\"m\"}", 1_772_442_005);
    server.store("acks?sender=slow&seq=2", row(110, 3) + &row(502, 0));
    server.await_metric(MATCHES, 1);
    server.stop();
    assert_eq!((is_a_replay(&here, "timeout.drl", ""), here.count("whilst matches db m --changes")), (1, 1));
}

#[test]
fn a_deadline_fires_when_nothing_comes_and_a_late_row_takes_it_back() {
    let here = timeouts("idle = '200ms'");
    here.write("timeout.drl", here.read("timeout.drl").replace("30s", "100ms"));
    let server = Server::start(&here);
    server.store("orders", row(0, 1) + &row(0, 2));
    server.await_metric(MATCHES, 2);
    server.store("acks", "ts,id\n2026-03-02T09:00:00.05Z,1\n");
    server.await_metric("monitor_retractions_total{monitor=\"m\"}", 1);
    server.stop();
    assert_eq!(is_a_replay(&here, "timeout.drl", "--drain"), 1);
}

#[test]
fn a_stream_that_is_never_written_is_passed_over_while_another_never_rests() {
    let here = timeouts("idle = '200ms'");
    here.write("timeout.drl", here.read("timeout.drl").replace("$o )", "$o ) from entry-point \"acks\""));
    let (server, sent, has_fired) = (Server::start(&here), AtomicU64::new(0), AtomicBool::new(false));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let (id @ ..20_000, false) = (sent.fetch_add(1, Relaxed), has_fired.load(Relaxed)) {
                    server.store("orders", row(10 * id, id));
                }
            });
        }
        wait_until(|| server.metric(MATCHES) > Some(0.0));
        has_fired.store(true, Relaxed);
    });
    assert!(sent.into_inner() < 20_000);
}
