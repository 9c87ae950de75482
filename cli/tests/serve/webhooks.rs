//! The webhook sink.

use crate::receiver::Receiver;
use crate::sandbox::{Sandbox, column, wait_until};
use crate::server::{SHOP, Server, row, shop};

fn sink(here: &Sandbox, name: &str, receiver: &Receiver, keys: &str) {
    here.write(name, &receiver.url);
    here.append(
        "serve.toml",
        format!("\nsink.{name} = {{ kind = 'webhook', monitor = 'm', url_file = '{name}', {keys} }}"),
    );
}

fn delivered(name: &str) -> String {
    format!("sink_delivered_total{{sink=\"{name}\"}}")
}

#[test]
fn lines_come_in_order_signed_and_are_tried_again_or_set_aside() {
    let (here, elsewhere) = (shop(""), Receiver::new(&[]));
    let moved = format!("307 Moved\r\nLocation: {}", elsewhere.url);
    let receiver = Receiver::new(&["404 Gone", "200 OK", "422 No", &moved, "204 OK", "429 Slow\r\nRetry-After: 1"]);
    here.append("serve.toml", "sink.pager = { kind = 'webhook', monitor = 'm', url_env = 'URL', secret_env = 'KEY' }");
    let proxy = elsewhere.url.replace("/hush-path", "");
    let command =
        format!("env URL={} KEY=hush-key ALL_PROXY={proxy} NO_PROXY= no_proxy= whilst serve serve.toml", receiver.url);
    let server = Server::start_as(&here, &command);
    server.store("orders", String::from_iter((1..=4).map(|id| row(id, id))));
    server.await_metric(&delivered("pager"), 4);
    assert_eq!((receiver.ids(), elsewhere.got().len()), (vec![1, 1, 2, 3, 3, 4, 4], 0));
    let (got, lines) = (receiver.got(), here.ok("whilst matches db m").out);
    let key = got[0].headers["idempotency-key"].strip_suffix("-0-1").unwrap();
    for (request, id) in got.iter().zip(receiver.ids()) {
        assert_eq!(Some(&*request.body), lines.lines().nth(id as usize - 1));
        assert_eq!(
            [&request.headers["idempotency-key"], &request.headers["webhook-id"]],
            [&format!("{key}-0-{id}"); 2]
        );
        assert!(
            request.headers["webhook-signature"].starts_with("v1,") && request.first_line == "POST /hush-path HTTP/1.1"
        );
    }
    assert_eq!(column(&here.read("db/set-aside.jsonl"), "/line/bindings/id"), "2");
    server.await_metric("sink_set_aside_total{sink=\"pager\"}", 1);
    let shown = server.get("/metrics").body + &here.read("db/set-aside.jsonl") + &server.stop();
    assert!(shown.contains("answered 404") && !shown.contains("hush"), "{shown}");
}

#[test]
fn a_receiver_that_hangs_stops_nothing_else() {
    let (here, stuck, well) = (shop(""), Receiver::new(&["hang"; 99]), Receiver::new(&[]));
    sink(&here, "stuck", &stuck, "from = 'start'");
    sink(&here, "well", &well, "format = 'chat'");
    let server = Server::start(&here);
    (1..=20).for_each(|id| server.store("orders", row(id, id)));
    assert!(
        well.await_count(20)[19].json()["text"]
            .as_str()
            .unwrap()
            .starts_with("Alert: Each at 2026-03-02T09:00:20Z (m #20)")
    );
    server.await_metric("sink_backlog_lines{sink=\"stuck\"}", 20);
    wait_until(|| server.metric("sink_backlog_age_seconds{sink=\"stuck\"}") > Some(0.0));
    server.get("/healthz").is(200, "ok");
}

#[test]
fn a_retraction_resolves_its_alert_unless_that_was_still_settling() {
    let (here, at_once, settled) = (Sandbox::new(), Receiver::new(&[]), Receiver::new(&[]));
    here.write("serve.toml", format!("{SHOP}monitor.m = {{ rules = 'timeout.drl', idle = '0s' }}"));
    sink(&here, "now", &at_once, "format = 'alertmanager'");
    sink(&here, "later", &settled, "settle = '1h'");
    let server = Server::start(&here);
    server.store("orders", row(0, 1) + &row(1, 2) + &row(99, 3));
    server.store("acks", row(100, 3));
    server.await_metric(&delivered("now"), 2);
    server.stop();

    let server = Server::start(&here);
    server.store("acks", row(5, 1));
    let alerts = Vec::from_iter(at_once.await_count(3).iter().map(|request| request.json()[0].take()));
    assert_eq!((&alerts[0]["labels"], alerts[0]["endsAt"].as_str()), (&alerts[2]["labels"], None));
    assert_eq!(alerts[2]["endsAt"], "2026-03-02T09:00:30Z");
    server.await_metric(&delivered("later"), 1);
    server.process.kill();

    // It remembers which match it has withheld.
    here.write("serve.toml", here.read("serve.toml").replace("'1h'", "'10ms'"));
    let server = Server::start(&here);
    wait_until(|| server.metric(&delivered("later")) >= Some(3.0));
    assert_eq!(Vec::from_iter(settled.ids().into_iter().filter(|&id| id <= 3)), [2]);
}

#[test]
fn ids_that_are_given_again_never_have_the_same_key() {
    let (here, receiver) = (shop(""), Receiver::new(&[]));
    sink(&here, "pager", &receiver, "from = 'start'");
    let send = |id, line| {
        let server = Server::start(&here);
        server.store("orders", row(id, id));
        server.await_metric(&delivered("pager"), line);
        server.stop();
    };
    send(1, 1);
    here.ok("whilst backup db copy");
    send(2, 2);
    here.ok("rm -r db && mv copy db");
    send(3, 2);
    let keys = Vec::from_iter(receiver.got().iter().map(|request| request.headers["idempotency-key"].clone()));
    assert!(receiver.ids() == [1, 2, 2] && keys[0][..32] == keys[1][..32] && keys[1] != keys[2], "{keys:?}");

    here.ok("whilst drop db m");
    here.fails(2, "whilst serve serve.toml").says(&["sink.pager", "dropped", "a new name"]);
    here.write("serve.toml", here.read("serve.toml").replace("sink.pager", "sink.anew").replace("'start'", "'now'"));
    here.ok("whilst monitor db each.drl --name m");
    let server = Server::start(&here);
    server.await_metric(&delivered("anew"), 2);
    server.store("orders", row(4, 4));
    assert_eq!(receiver.await_count(4)[3].json()["bindings"]["id"], 4);
}

#[test]
fn retention_keeps_the_matches_that_a_sink_has_not_delivered() {
    let (here, receiver) = (shop(""), Receiver::new(&["200 OK", "200 OK", "503 Down\r\nRetry-After: 60"]));
    sink(&here, "pager", &receiver, "from = 'start'");
    let server = Server::start(&here);
    server.store("orders", String::from_iter((1..=4).map(|id| row(id, id))));
    server.await_metric(&delivered("pager"), 2);
    server.store("orders", row(5, 5));
    server.await_metric("sink_backlog_lines{sink=\"pager\"}", 3);
    server.stop();
    here.ok(
        "whilst advance db 2026-03-09 && whilst monitor db each.drl --name m && whilst retain db --matches m=needed",
    );
    assert_eq!(here.ok("whilst matches db m").column("/id"), "3 4 5");
    Server::start(&here).await_metric(&delivered("pager"), 5);
    assert_eq!(receiver.ids(), [1, 2, 3, 3, 4, 5]);
}

#[test]
fn the_status_has_the_backlog_of_each_sink() {
    let (here, up, down) = (shop(""), Receiver::new(&[]), Receiver::new(&["503 Busy"; 50]));
    sink(&here, "up", &up, "from = 'start'");
    sink(&here, "down", &down, "from = 'start'");
    let server = Server::start(&here);
    server.store("orders", row(0, 1) + &row(1, 2));
    server.await_metric(&delivered("up"), 2);
    down.await_count(1);
    server.stop();
    assert!(here.ok("whilst status db").out.contains("down: 2 lines to send"));
    assert!(here.ok("whilst status db --format json").out.contains(r#""sink_backlogs":{"down":2,"up":0}"#));
}

#[test]
fn a_late_event_that_only_moves_an_episode_pages_nobody_again() {
    let (here, receiver) = (Sandbox::new(), Receiver::new(&[]));
    let rules = "declare Order @role(event) @timestamp(ts)  ts : Date  id : long end
        declare Ack @role(event) @timestamp(ts)  ts : Date  id : long end
        rule Busy @once @resolve when accumulate( Order() over window:time( 20s ); $n : count(); $n > 1 ) then end";
    here.write("busy.drl", rules).write("serve.toml", format!("{SHOP}monitor.m = {{ rules = 'busy.drl' }}"));
    sink(&here, "pager", &receiver, "format = 'alertmanager'");
    for (orders, lines) in [(row(1, 1) + &row(9, 2) + &row(10, 3), 1), (row(2, 4), 3), (row(59, 5), 4)] {
        let server = Server::start(&here);
        server.store("orders", orders);
        server.await_metric(&delivered("pager"), lines);
        server.stop();
    }
    let alerts = Vec::from_iter(receiver.got().iter().map(|request| request.json()[0].take()));
    assert_eq!((alerts.len(), &alerts[0]["labels"]), (2, &alerts[1]["labels"]));
    assert_eq!(alerts[1]["endsAt"], "2026-03-02T09:00:29Z");
}
