//! Killing the server at random, while rows are posted and lines are delivered. `WHILST_DISASTERS` says how often.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, thread};

use crate::receiver::Receiver;
use crate::sandbox::{Sandbox, wait_until};
use crate::server::{SHOP, Server, is_a_replay, row};
use crate::wire::Connection;

const SENDERS: u64 = 3;
const ROWS: u64 = 2;
const FOR_EACH_LIFE: u64 = 6;

/// Sends numbered bodies until the server is gone, and begins again with the one that had no answer.
struct Sender {
    number: u64,
    acknowledged: u64,
}

impl Sender {
    /// One sends orders, and the others acknowledge half of them. They drift apart, so many rows are late.
    fn send(&mut self, mut connection: Connection, headers: &str, until: u64, count: &AtomicU64) {
        while self.acknowledged < until {
            let (Sender { number, acknowledged: seq }, mut body) = (&*self, String::new());
            for order in seq * ROWS..(seq + 1) * ROWS {
                body += &row(
                    10 * order + number,
                    if *number == 0 || order % 4 == *number { order } else { order + (1 << 40) },
                );
            }
            let path =
                format!("POST /ingest/{}?sender=s{number}&seq={seq}", if *number == 0 { "orders" } else { "acks" });
            let Ok(answer) = connection.ask(&path, headers, body) else { return };
            answer.is(200, "stored");
            self.acknowledged += 1;
            count.fetch_add(1, Ordering::Relaxed);
        }
    }
}

#[test]
fn each_row_is_stored_once_and_each_line_is_delivered_in_order_under_one_key() {
    let (here, receiver, seed) = (Sandbox::new(), Receiver::new(&[]), fastrand::u64(..));
    let (kills, mut random) =
        (env::var("WHILST_DISASTERS").map_or(6, |count| count.parse().unwrap()), fastrand::Rng::with_seed(seed));
    let sink = "sink.s = { kind = 'webhook', monitor = 'm', url_file = 'url' }";
    here.write("url", &receiver.url)
        .write("serve.toml", format!("{SHOP}monitor.m = {{ rules = 'timeout.drl', idle = '0s' }}\n{sink}"));
    let mut senders = Vec::from_iter((0..SENDERS).map(|number| Sender { number, acknowledged: 0 }));
    for life in 1..=kills {
        let (server, count) = (Server::start(&here), AtomicU64::new(0));
        let (headers, delivered) = (server.headers(), receiver.got().len());
        thread::scope(|scope| {
            for sender in &mut senders {
                let (connection, headers, count) = (server.connect(), &headers, &count);
                scope.spawn(move || sender.send(connection, headers, life * FOR_EACH_LIFE, count));
            }
            // Every other kill is aimed at a delivery.
            let (answers, deliveries) =
                (random.u64(1..SENDERS * FOR_EACH_LIFE), if life % 2 == 0 { random.usize(1..4) } else { 0 });
            let is_due = || count.load(Ordering::Relaxed) >= answers && receiver.got().len() >= delivered + deliveries;
            (0..2000).take_while(|_| !is_due()).for_each(|_| thread::sleep(Duration::from_millis(1)));
            thread::sleep(Duration::from_micros(random.u64(..3000)));
            server.process.kill();
        });
        assert!(here.count("whilst events db") as u64 >= ROWS * senders.iter().map(|it| it.acknowledged).sum::<u64>());
    }

    let (server, bodies) = (Server::start(&here), kills * FOR_EACH_LIFE);
    senders.iter_mut().for_each(|sender| sender.send(server.connect(), &server.headers(), bodies, &AtomicU64::new(0)));
    server.store("acks", row(10 * bodies * ROWS + 99, u64::from(u32::MAX)));
    let is_settled = || {
        let metric = |name: &str| server.metric(&format!("monitor_{name}{{monitor=\"m\"}}")).unwrap() as u64;
        let (unread, stored, retracted) = (metric("unread_rows"), metric("matches_total"), metric("retractions_total"));
        let is_over = metric("clock_timestamp_seconds") > 1_772_442_090 + 10 * bodies * ROWS;
        let delivered = server.metric("sink_delivered_total{sink=\"s\"}") == Some((stored + retracted) as f64);
        unread == 0 && is_over && stored - retracted == bodies * ROWS / 2 && delivered
    };
    wait_until(is_settled);
    server.stop();

    // No two rows have the same time.
    let times = here.ok("whilst events db").column("/ts");
    let mut times = Vec::from_iter(times.split(' '));
    let stored = times.len();
    times.sort_unstable();
    times.dedup();
    assert_eq!([stored, times.len()], [(SENDERS * bodies * ROWS + 1) as usize; 2], "seed {seed}");
    assert_eq!(is_a_replay(&here, "timeout.drl", "--drain") as u64, bodies * ROWS / 2);

    let (lines, mut ids, mut keys) = (here.ok("whilst matches db m --changes").out, receiver.ids(), BTreeMap::new());
    let lines = Vec::from_iter(lines.lines());
    for (request, &id) in receiver.got().iter().zip(&ids) {
        let key = &request.headers["idempotency-key"];
        assert!(
            *keys.entry(id).or_insert(key.clone()) == *key && request.body == lines[id as usize - 1],
            "seed {seed}"
        );
    }
    let repeats = ids.len() - lines.len();
    ids.dedup();
    assert!(ids == Vec::from_iter(1..=lines.len() as u64) && repeats as u64 <= kills, "seed {seed}: {ids:?}");
}
