//! What a Kafka sink refuses, and what `--check` does.

use crate::sandbox::Sandbox;
use crate::shop::{EACH, Shop, TIMEOUT, TYPES, row};

#[test]
fn a_line_that_is_too_large_keeps_its_place_and_a_new_monitor_needs_a_new_sink() {
    let shop = Shop::new("large", 1, "rule Each when Order( $a : customer, $b : customer ) then end");
    let large = row(2, 2).replace('}', &format!(",\"customer\":\"{}\"}}", "x".repeat(600_000)));
    shop.sender
        .send(&shop.orders, 0, &row(1, 1))
        .send(&shop.orders, 0, &large)
        .send(&shop.orders, 0, &row(3, 3))
        .flush();
    let (server, mut output) = (shop.start("serve"), shop.output());
    let lines = output.await_count(3);
    assert!(
        lines[1]["id"] == 2 && lines[1]["too_large"].as_u64() > Some(1_200_000) && lines[2]["id"] == 3,
        "{lines:?}"
    );
    assert!(server.signal("TERM").success());

    shop.here.ok("whilst drop db m");
    shop.here.fails(2, "whilst serve serve.toml").says(&["at line 3 of another monitor", "new name"]);
    shop.edit("sink.alerts", "sink.again");
    let server = shop.start("serve");
    assert_eq!(output.await_count(6)[3..], lines);
    assert!(server.signal("TERM").success());

    shop.edit("monitor = 'm'", &format!("monitor = 'm', cursor_topic = '{}'", shop.acks));
    shop.here.fails(2, "whilst serve serve.toml").says(&["cleanup.policy=delete", "make that compact"]);
}

/// `--check` asks no broker, so there is none.
#[test]
fn a_file_that_cannot_work_is_refused_with_the_reason() {
    let here = Sandbox::new();
    here.write("shop.drl", format!("{TYPES}{TIMEOUT}{EACH}"))
        .write("client.properties", "# Ours\nsasl.password = hush\nacks = hush");
    here.write(
        "all.drl",
        format!("{TYPES}rule Flood when accumulate( Order() over window:time( 1m ); $n : count(); $n > 9 ) then end"),
    );
    let sound = "store = 'db'\ngroup = 'g'\nkey = 'id'
        monitor.m = { rules = 'shop.drl' }
        source.orders = { kind = 'kafka', brokers = '127.0.0.1:0', topic = 'orders', type = 'Order' }
        sink.alerts = { kind = 'kafka', brokers = '127.0.0.1:0', topic = 'alerts', monitor = 'm' }\n";
    here.write("serve.toml", sound).ok("whilst serve serve.toml --check");
    for (from, to, phrase) in [
        ("'shop.drl'", "'all.drl'", "the rule \"Flood\" cannot be split by `id`: no event or group says"),
        ("key = 'id'", "key = 'customer'", "the rule \"Timeout\" cannot be split by `customer`: Ack has no field"),
        ("'shop.drl'", "'shop.drl', from = 'now'", "another time for each worker"),
        ("monitor.m", "monitor.n.rules = 'shop.drl'\nmonitor.m", "there is one monitor"),
        (
            "monitor.m",
            "source.acks = { kind = 'file', path = 'acks.csv', type = 'Ack' }\nmonitor.m",
            "source.acks: with `group`",
        ),
        ("sink.alerts", "# sink.alerts", "there is one sink"),
        ("'orders'", "'new orders'", "is no topic"),
        ("'alerts'", "'alerts', cursor_topic = 'alerts'", "must differ"),
        ("'Order'", "'Order', properties = { 'isolation.level' = 'read_uncommitted' }", "whilst sets"),
        ("'Order'", "'Order', properties = { 'sasl.pasword' = 'hush' }", "`sasl.pasword` is refused"),
        ("'Order'", "'Order', properties_file = 'client.properties'", "`acks` is refused"),
        #[cfg(not(feature = "kafka-tls"))]
        ("'Order'", "'Order', properties = { 'security.protocol' = 'sasl_ssl' }", "--features kafka-tls"),
    ] {
        here.write("serve.toml", sound.replace(from, to));
        assert!(!here.fails(2, "whilst serve serve.toml --check").says(&[phrase]).err.contains("hush"));
    }
    assert!(!here.path("db").exists());
}

#[test]
fn the_files_of_the_manual_are_sound() {
    let (here, page) = (Sandbox::new(), include_str!("../../../docs/kafka.md"));
    let files = Vec::from_iter(page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()));
    assert_eq!(files.len(), 2);
    for file in files {
        here.write("serve.toml", file.replace("localhost:9092", "127.0.0.1:0")).ok("whilst serve serve.toml --check");
    }
}
