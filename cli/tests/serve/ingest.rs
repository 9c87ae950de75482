//! `POST /ingest/NAME`.

use std::io::Write;
use std::thread;

use serde_json::json;

use crate::server::{Server, row, shop};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

#[test]
fn a_body_is_read_as_a_file_would_be() {
    let here = shop("source.any = { kind = 'http' }");
    let server = Server::start(&here);
    server.post("orders", "{\n \"ts\": \"2026-03-02T09:00:00Z\",\n \"id\": 1\n}").is(200, r#"{"stored":1}"#);
    server.post("orders", row(1, 2) + &row(2, 3)).is(200, r#"{"stored":2}"#);
    server.store("orders", format!("[{},{}]", row(3, 4).trim(), row(4, 5).trim()));
    server.store("orders", "\u{feff}Orders of today\r\nTS;Id;Customer\r\n\r\n2026-03-02 09:00:05;6;Åsa\r\n");
    server.store("orders", gzip(row(6, 7).as_bytes()));
    server.store(
        "any",
        "@type,ts,id\nAck,2026-03-02T09:00:07Z,8\nOrder,2026-03-02T09:00:07Z,9\nAck,2026-03-02T09:00:07Z,10\n",
    );
    server.post("orders", "[]").is(200, r#"{"stored":0}"#);
    server.await_metric("source_rows_total{source=\"orders\"}", 7);
    server.process.kill();
    let events = here.ok("whilst events db");
    assert_eq!([events.column("/id"), events.column("/@seq")], ["1 2 3 4 5 6 7 8 9 10"; 2]);
    assert_eq!(events.column("/customer").matches("Åsa").count(), 1);
}

#[test]
fn a_bad_body_is_refused_with_its_row_and_stores_nothing() {
    let here = shop("");
    let server = Server::start(&here);
    let refusal = server.post("orders", row(0, 1) + "\n{\"ts\":1772442001,\"id\":\"two\"}\n" + &row(2, 3));
    assert_eq!([&refusal.is(400, "two").json()["line"], &refusal.json()["field"]], [&json!(3), &json!("id")]);
    server.post("orders", format!("[{}, {{\"id\":2}}]", row(0, 1).trim())).is(400, "(row 2)");
    server.post("orders", row(0, 1) + "{\"ts\":17").is(400, "line 2");
    server.post("orders", "ts,id\n2026-03-02,1\n2026-03-02,2,3\n").is(400, "line 3");
    server.post("orders", "when,id\n2026-03-02,1\n").is(400, "no column `ts`");
    let packed = gzip(row(0, 1).repeat(99).as_bytes());
    for body in [&b""[..], b"hello", b"[1,2]", b"null", b"\xff\x00\x01", b"PAR1....PAR1", &packed[..packed.len() - 9]] {
        server.post("orders", body).is(400, "error");
    }
    server.post("orders", gzip(&[b' '; 1 << 20]).repeat(17)).is(413, "unpacked");
    server.post("orders", vec![b' '; 17 << 20]).is(413, "16 MiB");
    server.post("order", row(0, 1)).is(404, "acks, orders");
    server.get("/ingest/orders").is(405, "POST");
    for query in
        ["sender=a", "seq=1", "sender=a&seq=-1", "sender=&seq=1", "sender=a&sequence=1", "sender=a&seq=1&seq=2"]
    {
        server.post(&format!("orders?{query}"), row(0, 1)).is(400, "seq");
    }
    let mut cut = server.connect();
    cut.send(format!("POST /ingest/orders HTTP/1.1\r\n{}Content-Length: 999\r\n\r\n{}", server.headers(), row(0, 1)))
        .unwrap();
    drop(cut);
    server.await_metric("source_rejected_total{source=\"orders\"}", 13);
    server.stop();
    assert_eq!(here.count("whilst events db"), 0);
}

#[test]
fn a_numbered_body_is_stored_once_in_whatever_order_and_however_often_it_comes() {
    let here = shop("");
    let server = Server::start(&here);
    server.post("orders?sender=a&seq=2", row(2, 2)).is(200, r#"{"stored":1}"#);
    server.post("orders?sender=a&seq=1", row(1, 1)).is(200, r#"{"stored":1}"#);
    server.post("orders?sender=b&seq=1", row(3, 3)).is(200, r#"{"stored":1}"#);
    server.post("orders?sender=b&seq=2", "{\"id\":4}").is(400, "needs a time");
    server.process.kill();

    let server = Server::start(&here);
    server.post("orders?sender=a&seq=1", gzip(row(1, 1).as_bytes())).is(200, "duplicate");
    server.post("orders?sender=a&seq=2", row(9, 9)).is(409, "another body");
    let stored = thread::scope(|scope| {
        let tries =
            [(); 8].map(|()| scope.spawn(|| server.post("orders?sender=b&seq=2", row(4, 4)).json()["stored"].as_u64()));
        tries.into_iter().map(|one| one.join().unwrap().unwrap()).sum::<u64>()
    });
    assert_eq!((stored, here.ok("whilst events db").column("/id")), (1, "2 1 3 4".to_owned()));
}
