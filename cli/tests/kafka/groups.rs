//! Several workers share the partitions, and what stands in their output is one replay's.

use std::collections::BTreeMap;
use std::fs;

use rdkafka::Offset;
use serde_json::Value;

use crate::cluster::Reader;
use crate::receiver::Receiver;
use crate::sandbox::{Running, wait_until};
use crate::shop::{EACH, Shop, TIMEOUT, disasters, pause, row, standing};

const QUICK: &str = ", properties = { 'session.timeout.ms' = '3000', 'heartbeat.interval.ms' = '300' }";
const TOOK_OVER: &str = "took over partition";

/// An episode and a total for each key, an inserted event, and a table that every partition reads.
const MORE: &str = "
declare Vip  id : long @key  end
declare Missed @role( event )  id : long  end
rule Vip when $o : Order() Vip( id == $o.id ) not Ack( id == $o.id, this after[0s,5s] $o ) then insert( new Missed( $o.id ) ); end
rule Missed @once( $id ) @resolve when Missed( $id : id ) over window:time( 20s ) then end
rule Acks when groupby( Ack( $i : id ) over window:batch( 1m ); $id : $i; $n : count(); $id % 9 == 0, $id < 1000000 ) then end
";

fn configure(shop: &Shop<'_>, lines: &str, monitor: &str) {
    shop.configure(
        &format!("group = '{}'\nkey = 'id'\n{lines}", shop.name),
        &format!(", idle = '500ms'{monitor}"),
        QUICK,
    );
}

#[track_caller]
fn await_standing(output: &mut Reader, expected: &[String]) {
    let mut found = Vec::new();
    let mut agrees = || {
        output.lines();
        found = standing(&output.partitions);
        found == expected
    };
    if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| wait_until(&mut agrees))).is_err() {
        let only = |one: &[String], other: &[String]| {
            Vec::from_iter(one.iter().filter(|it| !other.contains(it)).take(5).cloned())
        };
        panic!(
            "{} stand, of {}; wrong: {:?}; missing: {:?}",
            found.len(),
            expected.len(),
            only(&found, expected),
            only(expected, &found)
        );
    }
}

/// The partitions that a worker last said it has.
fn owned(shop: &Shop<'_>, worker: &str) -> usize {
    let log = shop.here.read(&format!("{worker}.err"));
    let last = log.lines().filter_map(|line| line.split_once("this worker's partitions: ")).next_back();
    last.map_or(0, |(_, list)| list.split(", ").filter(|it| *it != "none").count())
}

fn stop_and_lose_stores(shop: &Shop<'_>, worker: Running) {
    assert!(worker.signal("TERM").success());
    fs::remove_dir_all(shop.here.path("db")).unwrap();
}

#[test]
fn with_kills_and_a_frozen_worker_the_standing_matches_are_one_replays() {
    let (shop, (rounds, mut random)) = (Shop::new("workers", 4, &format!("{TIMEOUT}{MORE}")), disasters(3));
    let (receiver, address) = (Receiver::new(&[]), &shop.broker.address);
    shop.broker.create("workers-vips", 2);
    for id in (0..1200 * rounds).step_by(5) {
        shop.sender.send("workers-vips", (id % 2) as i32, &format!("{{\"id\":{id}}}"));
        shop.here.append("vips.jsonl", format!("{{\"id\":{id}}}\n"));
    }
    shop.sender.flush();
    shop.here.write("url", &receiver.url);
    let more = format!(
        "source.vips = {{ kind = 'kafka', brokers = '{address}', topic = 'workers-vips', type = 'Vip' }}
         sink.pager = {{ kind = 'webhook', monitor = 'm', url_file = 'url' }}"
    );
    configure(&shop, &more, "");

    let (names, mut output, mut waves) = (["a", "b"], shop.output(), 0..);
    let mut workers = names.map(|name| shop.start(name));
    for round in 0..rounds {
        let (victim, other) = if random.bool() { (0, 1) } else { (1, 0) };
        wait_until(|| names.iter().all(|name| owned(&shop, name) == 2));
        let mut flow = |random: &mut fastrand::Rng| {
            output.lines();
            let before: Vec<usize> = output.partitions.iter().map(Vec::len).collect();
            shop.wave(waves.next().unwrap(), random);
            wait_until(|| {
                !output.lines().is_empty()
                    && output.partitions.iter().zip(&before).all(|(now, before)| now.len() > *before)
            });
            shop.wave(waves.next().unwrap(), random);
            pause(random.u64(..100));
        };
        flow(&mut random);
        if round % 3 == 1 {
            workers[victim].notify("STOP");
            wait_until(|| owned(&shop, names[other]) == 4);
            flow(&mut random);
            workers[victim].notify("CONT");
        } else {
            workers[victim].notify("KILL");
            // Its successor either comes at once, or finds that the other has taken over.
            if round % 3 == 0 {
                wait_until(|| owned(&shop, names[other]) == 4);
                flow(&mut random);
            }
            workers[victim] = shop.start(names[victim]);
        }
    }
    shop.pass(100 * waves.next().unwrap() + 200);
    let expected = shop.replay("Vip=vips.jsonl");
    await_standing(&mut output, &expected);
    assert!(output.lines().iter().any(|line| line["retracts"].is_u64()));

    // The webhook gets each committed line under one key, and no other line.
    let (lines, mut got) = (output.partitions.clone(), BTreeMap::<String, Value>::new());
    wait_until(|| {
        for request in receiver.got() {
            let key = request.headers["idempotency-key"].clone();
            assert_eq!(*got.entry(key).or_insert_with(|| request.json()), request.json());
        }
        got.len() >= lines.iter().map(Vec::len).sum()
    });
    for (key, line) in &got {
        let [partition, id] = [1, 2].map(|place| key.split('-').nth(place).unwrap().parse::<usize>().unwrap());
        assert_eq!(&lines[partition][id - 1].line, line);
    }
    assert!(workers.into_iter().all(|worker| worker.signal("TERM").success()));

    // A worker with no store finds nothing to mend.
    fs::remove_dir_all(shop.here.path("db")).unwrap();
    let _worker = shop.start("c");
    shop.await_saying("c", TOOK_OVER, 4);
    assert_eq!(shop.here.read("c.err").matches("retracted 0, added 0").count(), 4);
    let orders = shop.here.read("rows.jsonl").matches("Order").count() as i64;
    wait_until(|| shop.broker.offsets_of("workers", &shop.orders, 4) == orders);
}

#[test]
fn a_hand_over_sends_the_difference_and_an_edit_leaves_the_past_alone() {
    let shop = Shop::new("edits", 1, TIMEOUT);
    configure(&shop, "", "");
    [(0, 1), (1, 2), (2, 3)].into_iter().for_each(|(second, id)| shop.send("Order", second, id));
    shop.pass(100);
    let (worker, mut output) = (shop.start("a"), shop.output());
    output.await_count(3);
    assert!(worker.signal("TERM").success());

    // A store can have rows of which the output knows nothing, as when its worker was fenced before it could send their lines.
    shop.here.write(
        "late.jsonl",
        format!("{{\"@type\":\"Ack\",{}\n{{\"@type\":\"Order\",{}\n", &row(5, 2)[1..], &row(1, 4)[1..]),
    );
    shop.here.ok("whilst ingest db/worker-1/partition-0 late.jsonl");
    let worker = shop.start("a");
    let lines = output.await_count(5);
    assert!(lines[3]["retracts"] == 2 && lines[4]["bindings"]["o"]["id"] == 4 && lines[4]["late"] == true, "{lines:?}");
    stop_and_lose_stores(&shop, worker);
    let worker = shop.start("a");
    output.await_count(7);
    await_standing(&mut output, &shop.replay(""));

    // The new rule reports from now on, here and after a hand-over, and a late row still mends what the old one told.
    shop.here.append("shop.drl", EACH);
    worker.notify("HUP");
    shop.await_saying("a", TOOK_OVER, 2);
    let told = output.lines().len();
    stop_and_lose_stores(&shop, worker);
    let _worker = shop.start("a");
    shop.await_saying("a", "retracted 0, added 0", 1);
    shop.send("Ack", 3, 1);
    shop.pass(5000);
    wait_until(|| output.lines().iter().any(|line| line["at"] == "2026-03-02T10:23:20Z"));
    let lines = output.lines();
    assert!(lines[told..].iter().any(|line| line["retracts"] == 1), "{lines:?}");
    assert!(
        lines.iter().all(|line| line["rule"] == "Timeout" || line["bindings"]["id"].as_u64() > Some(1000)),
        "{lines:?}"
    );
}

#[test]
fn a_new_owner_needs_the_whole_input_unless_old_matches_are_final() {
    let (shop, (_, mut random)) = (Shop::new("floor", 1, TIMEOUT), disasters(0));
    configure(&shop, "", ", final_after = '150s'");
    let (worker, mut output) = (shop.start("a"), shop.output());
    for wave in 0..9 {
        shop.wave(wave, &mut random);
        let late = format!("2026-03-02T09:{:02}", wave * 100 / 60);
        wait_until(|| output.lines().iter().any(|line| line["at"].as_str() > Some(&late)));
    }
    stop_and_lose_stores(&shop, worker);
    shop.broker.trim(&shop.orders, 0, Offset::Offset(100));
    shop.broker.trim(&shop.alerts, 0, Offset::Offset(3));
    let worker = shop.start("a");
    shop.wave(9, &mut random);
    shop.pass(1100);
    await_standing(&mut output, &shop.replay(""));
    assert!(
        shop.here.count("whilst events db/worker-1/partition-0") < shop.here.read("rows.jsonl").lines().count() - 200
    );
    assert!(!shop.here.read("a.err").contains("removed"));

    stop_and_lose_stores(&shop, worker);
    shop.broker.trim(&shop.orders, 0, Offset::End);
    shop.broker.trim(&shop.alerts, 0, Offset::End);
    shop.here
        .fails(3, "whilst serve serve.toml")
        .says(&["Kafka has removed the", "accept_gap = true on source.orders"]);
    shop.edit("type = 'Order'", "type = 'Order', accept_gap = true");
    let _worker = shop.start("a");
    shop.await_saying("a", "retracted 0, added 0", 1);
    shop.await_saying("a", "so their matches are final", 1);
}

#[test]
fn topics_that_do_not_keep_a_key_in_one_partition_stop_it() {
    let shop = Shop::new("keys", 2, TIMEOUT);
    configure(&shop, "", "");
    // Each worker sees each key in only one partition of its own.
    let mut workers = ["a", "b"].map(|name| shop.start(name));
    wait_until(|| owned(&shop, "a") == 1 && owned(&shop, "b") == 1);
    pause(500);
    for id in 0..50 {
        shop.sender.send(&shop.orders, id % 2, &row(0, id.into())).send(&shop.acks, 1 - id % 2, &row(1, id.into()));
    }
    shop.sender.flush();
    wait_until(|| workers.iter_mut().any(Running::has_ended));
    assert!(
        format!("{}{}", shop.here.read("a.err"), shop.here.read("b.err"))
            .contains("of both partition 0 and partition 1")
    );
    drop(workers);

    fs::remove_dir_all(shop.here.path("db")).unwrap();
    shop.edit("group = 'keys'", "group = 'keys-2'");
    shop.here.fails(3, "whilst serve serve.toml").says(&["`id`", "murmur2_random"]);
    shop.broker.grow(&shop.acks, 3);
    shop.here.fails(2, "whilst serve serve.toml").says(&["keys-acks has 3 partitions and keys-orders has 2"]);
    shop.broker.grow(&shop.orders, 3);
    shop.here.fails(2, "whilst serve serve.toml").says(&["keys-alerts has 2"]);
}

#[test]
fn more_partitions_stop_it() {
    let shop = Shop::new("grown", 1, EACH);
    configure(&shop, "", "");
    let mut worker = shop.start("a");
    shop.await_saying("a", TOOK_OVER, 1);
    [&shop.alerts, &shop.acks, &shop.orders].iter().for_each(|topic| shop.broker.grow(topic, 2));
    wait_until(|| worker.has_ended());
    shop.await_saying("a", "has 2 partitions and had 1", 1);
    shop.here.fails(3, "whilst serve serve.toml").says(&["has 2 partitions and had 1"]);
}
