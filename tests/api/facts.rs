//! Deleting facts, and lookup tables. What a deletion means to rules is left to the laws.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::json;
use whilst::{Columns, ErrorKind, LookupTable, Record, Result, Retention, Rules, Store};

use crate::support::*;

const FACTS: &str = "
    declare Price  id : long @key  amount : long  end
    declare Limit @timestamp(ts)  ts : Date  id : long @key  amount : long  end
    declare Note  id : long  end
    query Prices Price( $id : id, $amount : amount ) end
    query Limits accumulate( Limit( $id : id ); $ids : collectList( $id ) ) end
";

fn open() -> (Rules, Store) {
    let rules = shop(FACTS);
    let store = store_for(&rules);
    (rules, store)
}

fn delete(store: &Store, type_name: &str, key: serde_json::Value) -> Result<()> {
    let mut write = store.write();
    write.delete(type_name, [key])?;
    write.commit().map(drop)
}

fn prices(store: &Store, rules: &Rules) -> BTreeMap<i64, i64> {
    let number = |found: &whilst::Match, name| found.get(name).unwrap().as_i64().unwrap();
    all(store.query(rules, "Prices")).iter().map(|found| (number(found, "id"), number(found, "amount"))).collect()
}

fn records(store: &Store, type_name: &str) -> Vec<Record> {
    store.events().of_type(type_name).run().unwrap().collect::<Result<_>>().unwrap()
}

fn table(source: &str, rows: &[(i64, i64)]) -> LookupTable {
    let (ids, amounts): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
    LookupTable::new(source, Columns::new().i64("id", ids).i64("amount", amounts))
}

/// How many facts were added, changed and removed.
fn load(store: &Store, table: LookupTable) -> [u64; 3] {
    let mut write = store.write();
    write.table("Price", table).unwrap();
    let receipt = write.commit().unwrap();
    let counts = [receipt.tables[0].added, receipt.tables[0].changed, receipt.tables[0].removed];
    assert_eq!(receipt.seqs.count() as u64, counts.iter().sum::<u64>());
    counts
}

#[test]
fn a_deletion_is_in_the_log_and_in_its_copies() {
    let (rules, store) = open();
    let count = 40_000;
    store.append("Price", (0..count).map(|id| json!({"id": id, "amount": 5}))).unwrap();
    let mut write = store.write();
    write.delete("Price", (2..count).map(|id| json!({"id": id, "amount": 5}))).unwrap();
    write.commit().unwrap();
    delete(&store, "Price", json!({"id": 0})).unwrap();
    // The marks must not pass for the new field.
    let wider = Rules::builder().types(store.types().unwrap()).compile("declare Price id : long @key on : boolean end");
    store.declare(&wider.unwrap()).unwrap();
    store.append("Price", [json!({"id": 7, "amount": 8})]).unwrap();
    store.compact().unwrap();

    let log = records(&store, "Price");
    let shown = json!({"@type": "Price", "@seq": count + 1, "@deleted": true, "id": 2, "amount": null, "on": null});
    assert_eq!(serde_json::to_value(&log[count as usize]).unwrap(), shown);
    let dir = tempfile::tempdir().unwrap();
    store.backup(dir.path().join("copy")).unwrap();
    let appended = Store::temporary().unwrap();
    appended.declare(&Rules::compile("declare Price id : long @key amount : long on : boolean end").unwrap()).unwrap();
    appended.append("Price", &log).unwrap();
    for store in [store, Store::open(dir.path().join("copy")).unwrap(), appended] {
        assert!(store.verify().unwrap().is_sound());
        assert_eq!(prices(&store, &rules), BTreeMap::from([(1, 5), (7, 8)]));
    }
}

#[test]
fn only_a_keyed_fact_is_deleted_and_by_its_whole_key() {
    let (_, store) = open();
    assert_eq!(kind(delete(&store, "Order", json!({"ts": 1, "id": 1}))), Some(ErrorKind::InvalidArgument));
    assert_eq!(kind(delete(&store, "Note", json!({"id": 1}))), Some(ErrorKind::InvalidArgument));
    assert!(store.append("Note", [json!({"id": 1, "@deleted": true})]).is_err());
    assert_eq!(kind(delete(&store, "Price", json!({"amount": 1}))), Some(ErrorKind::InvalidEvent));
    assert_eq!(kind(delete(&store, "Limit", json!({"id": 1}))), Some(ErrorKind::InvalidEvent));
    let keyless = Columns::new().i64("amount", &[1]).bool("@deleted", &[true]);
    assert_eq!(kind(store.write().columns("Price", keyless)), Some(ErrorKind::InvalidEvent));
    assert_eq!(kind(store.write().table("Limit", table("a", &[]))), Some(ErrorKind::InvalidArgument));
    delete(&store, "Price", json!({"id": null})).unwrap();
}

#[test]
fn a_table_leaves_alone_what_came_from_elsewhere() {
    let (rules, store) = open();
    store.append("Price", [json!({"id": 9, "amount": 9})]).unwrap();
    assert_eq!(load(&store, table("a", &[(1, 0), (2, 2), (3, 3), (4, 4), (1, 1)])), [4, 0, 0]);
    assert_eq!(load(&store, table("b", &[(2, 2), (3, 30), (5, 5)])), [1, 1, 0]);
    store.append("Price", [json!({"id": 4, "amount": 40})]).unwrap();
    assert_eq!(load(&store, table("a", &[(4, 4), (3, 3), (2, 2), (1, 1)])), [0, 0, 0]);
    assert_eq!(load(&store, table("b", &[]).partial(true)), [0, 0, 0]);
    assert_eq!(load(&store, table("b", &[(2, 2)])), [0, 1, 1]);
    assert_eq!(prices(&store, &rules), BTreeMap::from([(1, 1), (2, 2), (3, 3), (4, 40), (9, 9)]));
    assert_eq!(load(&store, table("a", &[])), [0, 0, 2]);
    assert_eq!(prices(&store, &rules), BTreeMap::from([(2, 2), (4, 40), (9, 9)]));

    delete(&store, "Price", json!({"id": 2})).unwrap();
    assert_eq!(load(&store, table("c", &[(2, 2)]).succeeding("b")), [0, 0, 0]);
    assert_eq!(load(&store, table("c", &[(2, 2)]).overriding(true)), [1, 0, 0]);
    assert_eq!(store.table_sources("Price").unwrap(), ["c"]);
}

#[test]
fn a_new_version_of_a_table_is_about_none_of_the_events_before_it() {
    for rules in [
        "rule Dear when Order( $id : id ) Price( id == $id, $amount : amount > 5 ) then end
         rule Unpriced when Order( $id : id ) not Price( id == $id ) then end",
        "declare Dear  id : long @key  amount : long end
         rule Mark when Price( $item : id, $amount : amount > 5 ) then insertLogical( new Dear( $item, $amount ) ); end
         rule Dear when Order( $id : id ) Dear( id == $id, $amount : amount ) then end
         rule Unpriced when Order( $id : id ) not Price( id == $id ) then end",
    ] {
        let rules = shop(&format!("declare Price  id : long @key  amount : long  end {rules}"));
        let store = store_for(&rules);
        load(&store, table("a", &[(1, 6), (2, 1), (3, 1)]));
        let mut monitor = store.monitor("m", &rules).open().unwrap();
        put(&store, "Order", &[(10, 1), (10, 2), (10, 3)]);
        let mut told = settle(&mut monitor);
        load(&store, table("a", &[(1, 7), (2, 8)]));
        told.extend(settle(&mut monitor));
        put(&store, "Order", &[(10, 2), (11, 3)]);
        told.extend(settle(&mut monitor));
        for mut matches in [told, all(store.replay(&rules))] {
            matches.retain(|found| found.rule() != "Mark");
            assert_eq!(brief(&matches), [(10, 1), (10, 2), (11, 3)]);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_facts_are_the_rows_that_some_source_has(
        commits in prop::collection::vec(
            prop::collection::vec((0..3usize, prop::collection::btree_map(0..5i64, 0..3i64, 0..5)), 1..4),
            1..8,
        ),
    ) {
        let (rules, store) = open();
        let mut sources: [BTreeMap<i64, i64>; 3] = Default::default();
        for versions in commits {
            let mut write = store.write();
            for (source, rows) in versions {
                write.table("Price", table(&source.to_string(), &Vec::from_iter(rows.clone()))).unwrap();
                sources[source] = rows;
            }
            write.commit().unwrap();
            let facts = prices(&store, &rules);
            prop_assert!(sources.iter().flat_map(BTreeMap::keys).all(|id| facts.contains_key(id)));
            prop_assert!(facts.iter().all(|(id, amount)| sources.iter().any(|rows| rows.get(id) == Some(amount))));
            for (source, rows) in sources.iter().enumerate() {
                prop_assert_eq!(load(&store, table(&source.to_string(), &Vec::from_iter(rows.clone()))), [0; 3]);
            }
        }
    }

    #[test]
    fn retention_keeps_which_facts_there_are_and_their_ages(
        rows in prop::collection::vec((0..30i64, 0..4i64, prop::bool::weighted(0.3)), 1..40),
    ) {
        let (rules, store) = open();
        let row = |&(second, id, deletes): &(i64, i64, bool)| json!({"ts": at(second), "id": id, "@deleted": deletes});
        store.append("Limit", rows.iter().map(row)).unwrap();
        put_many(&store, "Order", 0..100, Some);
        let ids = || all(store.query(&rules, "Limits"))[0].get("ids");
        let before = ids();
        store.set_retention("Limit", Retention::For(seconds(10))).unwrap();
        store.compact().unwrap();
        prop_assert!(records(&store, "Limit").len() <= 4 * 3);
        prop_assert_eq!(ids(), before);
    }
}
