//! Rows that come from no file, and the limit on the file of bad rows.

use std::fs;

use whilst::{Rules, Store, Timestamp, Value};
use whilst_io::{Decoded, Decoder, ErrorKind, Input, InputFormat, Inputs, Options};

const TYPES: &str = "declare Order @role(event) @timestamp(ts)  ts : Date  id : long  end
                     declare Ack @role(event) @timestamp(ts)  ts : Date  id : long  end";

fn store(types: &str) -> Store {
    let store = Store::temporary().unwrap();
    store.declare(&Rules::compile(types).unwrap()).unwrap();
    store
}

fn ids_by_seq(store: &Store) -> Vec<i64> {
    let mut events: Vec<_> = store.events().run().unwrap().map(Result::unwrap).collect();
    events.sort_by_key(|event| event.seq());
    events.iter().map(|event| event.get("id").unwrap().as_i64().unwrap()).collect()
}

#[test]
fn bodies_of_mixed_types_share_a_write_and_keep_their_order() {
    let store = store(TYPES);
    let decoder = Decoder::new(&store, None, Input::file("request"), Options::new()).unwrap();
    let body = |rows: &str| decoder.body(format!("@type,ts,id\n{rows}").into_bytes(), 1000).unwrap();
    let all = [body("Ack,2026-01-02,1\n"), body("Order,2026-01-03,2\nAck,2026-01-01,3\nOrder,2026-01-02,4\n")];
    assert_eq!(all[1].type_names(), ["Order", "Ack"]);
    assert_eq!(all[1].times(), Some(("2026-01-01".parse().unwrap(), "2026-01-03".parse().unwrap())));
    Decoded::write(&store, &all).unwrap().commit().unwrap();
    assert_eq!(ids_by_seq(&store), [1, 2, 3, 4]);
}

#[test]
fn a_small_body_of_many_nulls_is_too_large() {
    let fields: String = (0..100).map(|field| format!("f{field} : long ")).collect();
    let store = store(&format!("declare Wide @role(event) {fields} end"));
    let decoder = Decoder::new(&store, None, Input::file("request"), Options::new()).unwrap();
    assert_eq!(decoder.body("{}\n".repeat(5).into_bytes(), 1000).unwrap().rows(), 5);
    assert_eq!(decoder.body("{}\n".repeat(50).into_bytes(), 1000).unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn no_message_spoils_those_after_it() {
    let (store, folder) = (store(TYPES), tempfile::tempdir().unwrap());
    let decoder = Decoder::new(&store, None, Input::file("queue").type_name("Order"), Options::new()).unwrap();
    let mut messages = decoder.messages(folder.path().join("rejects.jsonl"), 1 << 20).unwrap();
    let all: [(&[u8], bool); 9] = [
        (b"{\"ts\":5,\"id\":1}", true),
        (b"{\n \"ts\": 1772442000000,\n \"id\": 2\n}\n", true),
        (b"{\"ts\":1772442000,\"id\":3}", true),
        (b"", false),
        (b"\xff\xfe", false),
        (b"{\"ts\":\"02/03/2026\",\"id\":0}", false),
        (b"{\"ts\":1772442000,\"id\":\"x\"}", false),
        (b"{\"ts\":1772442000,\"id\":0} {}", false),
        (b"{\"id\":4,\"ts\":\"2026-03-02T09:00:00Z\"}", true),
    ];
    for (number, (message, is_good)) in (1..).zip(all) {
        assert_eq!(messages.push(number, message).unwrap(), is_good, "{number}");
        assert_eq!(messages.last_time() == Some(Timestamp::from_millis(1_772_442_000_000)), is_good && number > 1);
    }
    assert_eq!(messages.last_value("id"), Some(Value::Long(4)));
    let rows = messages.take().unwrap();
    Decoded::write(&store, [&rows]).unwrap().commit().unwrap();
    assert_eq!((ids_by_seq(&store), rows.rejected(), messages.take().unwrap().rows()), (vec![1, 2, 3, 4], 5, 0));
    assert!(fs::read_to_string(folder.path().join("rejects.jsonl")).unwrap().contains(r#""line":7,"field":"id""#));
}

#[test]
fn the_file_of_bad_rows_keeps_to_its_limit_within_one_load() {
    let (store, folder) = (store(TYPES), tempfile::tempdir().unwrap());
    let path = |name: &str| folder.path().join(name);
    fs::write(path("order.csv"), format!("ts,id\n{}2026-01-01,last\n", "2026-01-01,bad\n".repeat(500))).unwrap();
    let inputs = Inputs::open([Input::file(path("order.csv"))], Options::new()).unwrap();
    let mut feed = inputs.skip_bad_rows(path("rejects.jsonl")).limit_rejects(10_000).feed(&store, None).unwrap();
    feed.finish().unwrap();
    let [old, new] = ["rejects.old.jsonl", "rejects.jsonl"].map(|name| fs::read_to_string(path(name)).unwrap());
    assert!((10_000..11_000).contains(&old.len()) && new.len() < 11_000 && (old + &new).contains("last"));
    assert_eq!(feed.summary().rejected, 501);
}

#[test]
fn a_message_without_a_year_is_within_half_a_year_of_now() {
    let (store, folder) =
        (store("declare Line @role(event) @timestamp(ts)  ts : Date  end"), tempfile::tempdir().unwrap());
    let decoder = Decoder::new(&store, None, Input::file("port"), Options::new().format(InputFormat::Syslog)).unwrap();
    let mut messages = decoder.messages(folder.path().join("rejects.jsonl"), 1 << 20).unwrap();
    for month in ["Nov", "Feb", "Aug", "May"] {
        assert!(messages.push(1, format!("<13>{month} 15 09:00:00 oak cron: hello").as_bytes()).unwrap());
        let (time, days) = (messages.last_time().unwrap(), 86_400_000);
        assert!(
            time.to_string().contains("-15T09") && time.as_millis().abs_diff(Timestamp::now().as_millis()) < 190 * days
        );
    }
}
