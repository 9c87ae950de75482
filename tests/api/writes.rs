//! Stores, types and appends.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use whilst::{Columns, ErrorKind, Record, Result, Rules, Store, Target, Timestamp, Value, ValueType};

use crate::support::*;

const SALE: &str = "
    declare enum Size SMALL, LARGE; end
    declare Sale @role(event) @timestamp(ts)
        ts : Date  item : String  count : long  price : double  gift : boolean  size : Size  tags : List<String>
    end";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Size {
    Small,
    Large,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Sale {
    ts: Timestamp,
    item: Option<String>,
    count: u32,
    price: f64,
    gift: bool,
    size: Size,
    tags: Vec<String>,
}

fn sales() -> [Sale; 2] {
    let (ts, tags) = (Timestamp::from_nanos(1_500_000_001), vec!["new".to_owned(), "blå".to_owned()]);
    [
        Sale { ts, item: Some("tea".into()), count: 2, price: 1.5, gift: true, size: Size::Small, tags },
        Sale { ts: at(1), item: None, count: 0, price: -0.25, gift: false, size: Size::Large, tags: vec![] },
    ]
}

fn records(store: &Store) -> Vec<Record> {
    store.events().run().unwrap().collect::<Result<_>>().unwrap()
}

fn read_back(store: &Store) -> Vec<Sale> {
    records(store).iter().map(|record| record.deserialize().unwrap()).collect()
}

#[test]
fn rows_come_back_as_they_went_in_after_reopening() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::create(dir.path()).unwrap();
    store.declare(&Rules::compile(SALE).unwrap()).unwrap();
    assert_eq!(store.append("Sale", sales()).unwrap().seqs, 1..3);
    drop(store);
    let store = Store::open_read_only(dir.path()).unwrap();
    assert_eq!(read_back(&store), sales());
    assert_eq!(kind(store.append("Sale", sales())), Some(ErrorKind::Unsupported));
}

#[test]
fn columns_store_the_same_as_rows() {
    let store = store_for(&Rules::compile(SALE).unwrap());
    let columns = Columns::new()
        .timestamps("ts", sales().map(|sale| sale.ts))
        .strings("item", ["tea", ""])
        .nulls(&[false, true])
        .i64("count", &[2, 0])
        .f64("price", vec![1.5, -0.25])
        .bool("gift", &[true, false])
        .strings("size", ["SMALL", "LARGE"])
        .values("tags", [vec!["new", "blå"].into(), Value::List(vec![])]);
    let mut write = store.write();
    write.columns("Sale", columns).unwrap();
    let uneven = Columns::new().i64("ts", &[1, 2]).i64("count", &[1]);
    assert_eq!(kind(write.columns("Sale", uneven)), Some(ErrorKind::InvalidArgument));
    write.commit().unwrap();
    assert_eq!(read_back(&store), sales());
}

#[test]
fn a_dictionary_gives_each_row_its_entry() {
    let store = Store::temporary().unwrap();
    store.declare(&Rules::compile("declare Word @role(event)  text : String  end").unwrap()).unwrap();
    let words = |entries: &[&str], codes: &[u32]| Columns::new().dictionary("text", entries, codes.to_vec());
    let mut write = store.write();
    let error = write.columns("Word", words(&["a"], &[0, 1])).unwrap_err();
    assert!(error.to_string().contains("there is no entry 1"), "{error}");
    write.columns("Word", words(&["a", "b", "a"], &[2, 9, 1, 0]).nulls(&[false, true, false, false])).unwrap();
    write.columns("Word", words(&[], &[3]).nulls(&[true])).unwrap();
    write.commit().unwrap();
    let texts: Vec<_> = records(&store).iter().map(|word| word.get("text").unwrap()).collect();
    assert_eq!(texts, [Some("a"), None, Some("b"), Some("a"), None].map(Value::from));
}

#[test]
fn an_integer_is_not_rounded_into_a_double() {
    let store = store_for(&Rules::compile("declare N @role(event)  x : double  xs : List<Double>  end").unwrap());
    let odd = (1_i64 << 53) + 1;
    for row in [json!({"x": odd}), json!({"x": i64::MAX}), json!({"xs": [1, -odd]})] {
        assert!(store.append("N", [row]).unwrap_err().to_string().contains("a double would round"));
    }
    assert_eq!(kind(store.write().columns("N", Columns::new().i64("x", &[odd]))), Some(ErrorKind::InvalidEvent));
    store.append("N", [json!({"x": 1_i64 << 60})]).unwrap();
    assert_eq!(records(&store)[0].get("x"), Some(Value::Double((1_i64 << 60) as f64)));
}

#[test]
fn a_bad_row_is_named_and_nothing_is_stored() {
    let store = store_for(&Rules::compile(SALE).unwrap());
    for (bad, field) in [
        (json!({"ts": 2, "count": "two"}), "count"),
        (json!({"ts": 2, "count": u64::MAX}), "count"),
        (json!({"ts": 2, "size": "HUGE"}), "size"),
        (json!({"ts": 2, "colour": "red"}), "colour"),
        (json!({"ts": 2, "tags": [["deep"]]}), "tags"),
        (json!({"ts": "soon"}), "ts"),
        (json!({"ts": i64::MAX}), "ts"),
        (json!({"count": 1}), "ts"),
    ] {
        let error = store.append("Sale", [json!({"ts": 1}), bad]).unwrap_err();
        assert_eq!((error.kind(), error.row(), error.field()), (ErrorKind::InvalidEvent, Some(1), Some(field)));
    }
    assert_eq!(kind(store.append("Sale", [7])), Some(ErrorKind::InvalidEvent));
    assert_eq!(kind(store.append("Sail", sales())), Some(ErrorKind::InvalidArgument));
    assert_eq!(store.events().count().unwrap(), 0);
}

#[test]
fn a_position_lets_a_batch_in_once() {
    let store = store_for(&shop(""));
    let attempt = || {
        let mut write = store.write();
        write.rows("Order", [json!({"ts": 1, "id": 1})]).unwrap();
        write.position("queue", None, b"1");
        write.commit()
    };
    attempt().unwrap();
    assert_eq!(kind(attempt()), Some(ErrorKind::Conflict));
    assert_eq!((store.events().count().unwrap(), store.position("queue").unwrap()), (1, Some(b"1".to_vec())));
}

#[test]
fn parts_are_interleaved_and_keep_their_streams() {
    let store = store_for(&shop(""));
    let mut write = store.write();
    write.rows("Order", [json!({"ts": 3}), json!({"ts": 1})]).unwrap();
    write.rows(Target::new("Paid").stream("bank"), [json!({"ts": 2})]).unwrap();
    assert_eq!(kind(write.interleave(&[0, 1, 1])), Some(ErrorKind::InvalidArgument));
    write.interleave(&[0, 1, 0]).unwrap();
    write.commit().unwrap();
    let records = records(&store);
    let order: Vec<_> = records.iter().map(|it| (it.type_name(), it.start().unwrap().as_millis())).collect();
    assert_eq!(order, [("Order", 3), ("Paid", 2), ("Order", 1)]);
    let exported = json!({"@type": "Paid", "@seq": 2, "@stream": "bank", "ts": "1970-01-01T00:00:00.002Z", "id": null});
    assert_eq!(serde_json::to_value(&records[1]).unwrap(), exported);
}

#[test]
fn events_are_chosen_by_type_and_time() {
    let store = store_for(&shop(""));
    put(&store, "Order", &[(30, 1), (10, 2), (20, 3)]);
    put(&store, "Paid", &[(20, 4)]);
    let chosen = || store.events().of_type("Order").range(at(10)..at(30));
    let seqs: Vec<_> = chosen().run().unwrap().map(|record| record.unwrap().seq().unwrap()).collect();
    assert_eq!((seqs, chosen().count().unwrap()), (vec![2, 3], 2));
    assert_eq!(store.events().range(at(40)..).run().unwrap().count(), 0);
}

#[test]
fn a_type_may_grow_but_not_change() {
    let declared =
        |fields: &str| Rules::compile(&format!("declare R @role(event) @timestamp(ts) {fields} end")).unwrap();
    let store = store_for(&declared("ts : Date  v : long"));
    store.append("R", [json!({"ts": 1, "v": 2})]).unwrap();
    store.declare(&declared("ts : Date  v : double  note : String")).unwrap();
    store.append("R", [json!({"ts": 2, "v": 2.5, "note": "new"})]).unwrap();
    assert_eq!(store.types().unwrap()[0].field("v").unwrap().value_type(), ValueType::Double);
    let rows: Vec<_> = records(&store).iter().map(|it| (it.get("v").unwrap(), it.get("note").unwrap())).collect();
    assert_eq!(rows, [(2.0.into(), Value::Null), (2.5.into(), "new".into())]);
    assert_eq!(kind(store.declare(&declared("ts : Date  v : String"))), Some(ErrorKind::InvalidRule));
}

#[test]
fn an_advance_past_the_machine_must_be_forced() {
    let mut write = Machine::default().store().write();
    write.advance(at(1));
    assert_eq!(kind(write.commit()), Some(ErrorKind::InvalidArgument));
}

#[test]
fn opening_creates_nothing() {
    let dir = tempfile::tempdir().unwrap();
    assert_eq!(kind(Store::open(dir.path().join("db"))), Some(ErrorKind::NotFound));
    assert!(!dir.path().join("db").exists());
}

#[test]
fn threads_share_a_store() {
    let store = store_for(&shop(""));
    std::thread::scope(|scope| {
        for id in 0..4 {
            let store = store.clone();
            scope.spawn(move || (0..10).for_each(|second| put(&store, "Order", &[(second, id)])));
        }
    });
    assert!(records(&store).iter().map(|record| record.seq().unwrap()).eq(1..=40));
}

#[test]
fn what_would_be_lost_in_silence_is_refused() {
    let store = store_for(&shop(""));
    let (mut write, row) = (store.write(), json!({"ts": 1}));
    assert_eq!(kind(write.rows("Order", [json!({"ts": 1, "@timestamp": 2})])), Some(ErrorKind::InvalidEvent));
    assert_eq!(kind(write.rows(Target::new("Order").stream(""), [&row])), Some(ErrorKind::InvalidArgument));
    let nulls_first = Columns::new().nulls(&[true]).i64("ts", vec![1]);
    assert_eq!(kind(write.columns("Order", nulls_first)), Some(ErrorKind::InvalidArgument));
    store.append("Order", [row]).unwrap();
    store.append("Paid", records(&store)).unwrap();
}

#[test]
fn a_time_keeps_its_zone_and_moves_by_any_duration() {
    let time = |text: &str| text.parse::<Timestamp>().ok();
    assert_eq!(time("2026-01-01T00:00:00[America/New_York]"), Some(time("2026-01-01 05:00:00").unwrap()));
    assert_eq!(time("2026-01-01T00:00:00[Nowhere/Land]"), None);
    assert!(at(1_800_000_000) - Duration::MAX < Timestamp::MIN);
    assert_eq!(Some(Timestamp::MIN + seconds(146_097 * 86_400)), time("2078-01-01"));
}
