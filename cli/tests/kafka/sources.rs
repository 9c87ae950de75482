//! Each record is stored once, no partition is overtaken, and what Kafka has lost is told.

use rdkafka::Offset;

use crate::cluster::Broker;
use crate::sandbox::wait_until;
use crate::shop::{EACH, Shop, TIMEOUT, disasters, pause, row, standing};

const EVENTS: &str = "whilst events db";

/// Every row that was sent is stored once, and the output has each stored line once.
#[track_caller]
fn check_all(shop: &Shop<'_>) {
    let (mut output, expected) = (shop.output(), shop.replay(""));
    shop.here.await_count(EVENTS, shop.here.read("rows.jsonl").lines().count());
    wait_until(|| {
        let stored = shop.here.ok("whilst matches db m --changes").out;
        let sent = output.lines().len();
        let mut all = output.partitions.concat();
        all.sort_by_key(|sent| sent.line["id"].as_u64());
        assert!(all.windows(2).all(|pair| pair[0].line["id"] != pair[1].line["id"]), "a line was sent twice");
        let is_same = sent == stored.lines().count() && all.iter().map(|sent| sent.line.to_string()).eq(stored.lines());
        is_same && standing([&all]) == expected
    });
    assert!(output.lines().len() >= expected.len() && !expected.is_empty());
}

#[test]
fn kills_during_ingest_and_delivery_lose_nothing_and_repeat_nothing() {
    let (shop, (rounds, mut random)) = (Shop::new("kills", 3, &format!("{EACH}{TIMEOUT}")), disasters(8));
    shop.configure("", ", idle = '1s'", "");
    let mut output = shop.output();
    for round in 0..rounds {
        let (server, before) = (shop.start("serve"), output.lines().len());
        shop.wave(3 * round, &mut random);
        // Some die as they start, and the others once rows and lines are flowing.
        if round % 4 != 1 {
            wait_until(|| output.lines().len() > before);
        }
        shop.wave(3 * round + 1, &mut random);
        std::thread::scope(|scope| {
            let delay = random.u64(..150);
            scope.spawn(move || {
                pause(delay);
                assert_eq!(server.kill(), None);
            });
            shop.wave(3 * round + 2, &mut random);
        });
    }
    shop.pass(300 * rounds + 100);
    let server = shop.start("serve");
    check_all(&shop);
    assert!(server.signal("TERM").success());
}

#[test]
fn a_partition_that_is_behind_or_in_a_transaction_holds_the_clock() {
    let shop = Shop::new("holds", 2, TIMEOUT);
    shop.configure("", ", idle = '200ms'", "");
    // Partition 1 of the acknowledgements is empty, and partition 0 seems to end before its last one.
    (0..20_000).for_each(|number| shop.send("Order", number, 2 * number));
    (0..20_000)
        .filter(|number| ![7, 19_000].contains(number))
        .for_each(|number| shop.send("Ack", number + 1, 2 * number));
    shop.send("Order", 30_000, 60_000);
    shop.send("Order", 40_000, 80_000);
    shop.sender.flush();
    let open = shop.broker.transaction("holds");
    open.send(&shop.acks, 0, &row(30_001, 60_000)).send(&shop.acks, 0, &row(40_001, 80_000)).flush();

    let (_server, mut output) = (shop.start("serve"), shop.output());
    output.await_count(2);
    pause(1500);
    open.commit();
    shop.send("Order", 50_000, 1);
    shop.pass(60_000);
    output.await_count(3);
    assert_eq!(shop.here.ok("whilst matches db m --changes").column("/bindings/o/id"), "14 38000 1");
}

#[test]
fn bad_records_are_set_aside_and_what_was_aborted_or_deleted_is_skipped() {
    let shop = Shop::new("records", 1, EACH);
    for (codec, id) in ["gzip", "snappy", "lz4", "zstd"].into_iter().zip(1..) {
        let row = row(id, id).replace(',', &format!(",\n{}", " ".repeat(500)));
        shop.broker.sender(&[("compression.type", codec)]).send(&shop.orders, 0, &row).flush();
    }
    shop.sender.send(&shop.orders, 0, "{\"ts\":").send(&shop.orders, 0, "").tombstone(&shop.orders, 0).flush();
    let (aborted, committed) = (shop.broker.transaction("records-1"), shop.broker.transaction("records-2"));
    aborted.send(&shop.orders, 0, &row(5, 5));
    aborted.abort();
    committed.send(&shop.orders, 0, &row(6, 6));
    committed.commit();

    let server = shop.start("serve");
    shop.output().await_count(5);
    assert_eq!(shop.here.ok(EVENTS).column("/id"), "1 2 3 4 6");
    assert_eq!(crate::sandbox::column(&shop.here.read("db/rejects.jsonl"), "/line"), "5 6");
    // The marker at the end counts as read, so removing it is no loss.
    wait_until(|| shop.broker.offsets_of("whilst-orders", &shop.orders, 1) == 11);
    assert!(server.signal("TERM").success());
    shop.broker.trim(&shop.orders, 0, Offset::End);
    shop.edit("source.orders", "source.renamed");
    let _server = shop.start("serve");
    shop.sender.send(&shop.orders, 0, &row(7, 7)).flush();
    shop.here.await_count(EVENTS, 6);
}

#[test]
fn a_gap_or_a_topic_that_was_made_anew_stops_it_unless_that_is_accepted() {
    let shop = Shop::new("gaps", 1, EACH);
    let send = |ids: std::ops::Range<i64>| {
        ids.for_each(|id| shop.send("Order", id, id));
        shop.sender.flush();
    };
    // A new source begins wherever the topic does.
    send(0..4);
    shop.broker.trim(&shop.orders, 0, Offset::Offset(2));
    let server = shop.start("serve");
    shop.here.await_count(EVENTS, 2);
    assert!(server.signal("TERM").success());

    send(4..9);
    shop.broker.trim(&shop.orders, 0, Offset::Offset(7));
    shop.here.fails(3, "whilst serve serve.toml").says(&["removed 3 unread offsets", "4 to 6", "accept_gap = true"]);
    shop.configure("", "", ", accept_gap = true");
    let server = shop.start("serve");
    shop.here.await_count(EVENTS, 4);
    assert!(server.signal("TERM").success());

    shop.configure("", "", "");
    let mut server = shop.start("serve");
    shop.broker.grow(&shop.orders, 2);
    shop.broker.sender(&[]).send(&shop.orders, 1, &row(9, 9)).flush();
    shop.here.await_count(EVENTS, 5);
    shop.broker.delete(&shop.orders);
    shop.await_saying("serve", "waiting for that", 1);
    shop.broker.create(&shop.orders, 1);
    shop.broker.sender(&[]).send(&shop.orders, 0, &row(10, 10)).flush();
    wait_until(|| server.has_ended());
    assert_eq!((server.kill(), shop.here.read("serve.err").contains("made anew")), (Some(3), true));
    shop.configure("", "", ", accept_gap = true");
    let _server = shop.start("serve");
    shop.here.await_count(EVENTS, 6);
    assert_eq!(shop.here.ok(EVENTS).column("/id"), "2 3 7 8 9 10");
}

#[test]
fn a_lookup_table_is_read_before_the_events() {
    let shop = Shop::new(
        "table",
        1,
        "declare Vip  id : long @key  end  rule Vip when $o : Order() Vip( id == $o.id ) then end",
    );
    let source = format!(
        "source.vips = {{ kind = 'kafka', brokers = '{}', topic = 'table-vips', type = 'Vip' }}",
        shop.broker.address
    );
    shop.configure(&source, "", "");
    (0..5).for_each(|id| shop.send("Order", id, id));
    shop.sender.flush();
    shop.broker.create("table-vips", 1);
    for id in (3..30_000).rev() {
        shop.sender.send("table-vips", 0, &format!("{{\"id\":{id}}}"));
    }
    shop.sender.tombstone("table-vips", 0).flush();
    shop.edit("'shop.drl'", "'shop.drl', idle = '200ms'");
    let _server = shop.start("serve");
    shop.output().await_count(2);
    shop.await_saying("serve", "deletes no Vip", 1);
}

#[test]
#[ignore = "it starts a broker twice"]
fn an_outage_is_told_and_ridden_out() {
    let broker = Broker::start().unwrap();
    let (shop, (_, mut random)) = (Shop::on(&broker, "outage", 2, TIMEOUT), disasters(0));
    shop.wave(0, &mut random);
    let (server, mut output) = (shop.start("serve"), shop.output());
    wait_until(|| !output.lines().is_empty());
    broker.while_down(|| {
        shop.await_saying("serve", "waiting for that", 2);
        assert!(server.signal("TERM").success());
        let early = shop.start("early");
        shop.await_saying("early", "waiting for that", 3);
        assert!(shop.here.read("early.err").contains("Connection refused"));
        assert!(early.signal("TERM").success());
    });
    let _server = shop.start("serve");
    shop.wave(1, &mut random);
    shop.here.await_count(EVENTS, shop.here.read("rows.jsonl").lines().count());
    broker.while_down(|| shop.await_saying("serve", "waiting for that", 2));
    shop.wave(2, &mut random);
    shop.pass(500);
    check_all(&shop);
    shop.await_saying("serve", "goes on", 2);
}
