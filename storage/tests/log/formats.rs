//! A store of each format is kept in `tests/stores`, and must stay readable and writable.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use whilst_storage::model::*;
use whilst_storage::*;

use crate::support::*;

fn def() -> Arc<TypeDef> {
    let side = FieldType::Enum(EnumDef { name: "Side".into(), values: vec!["BUY".into(), "SELL".into()] });
    let names = ["seconds", "id", "price", "open", "side", "tags"];
    let tags = FieldType::List(Box::new(FieldType::String));
    let types = [FieldType::Long, FieldType::Long, FieldType::Double, FieldType::Boolean, side, tags];
    let mut def = event("Order", &Vec::from_iter(names.into_iter().zip(types)));
    (def.extent, def.arrives, def.longest) = (Extent::Duration(1), Arrives::End, Some(HOUR));
    (def.fields[1].unit, def.fields[2].key) = (Some(TimeUnit::Seconds), true);
    def.fields[0].reading = Reading { source: vec!["when".into()], zone: Some("UTC".into()), ..Reading::default() };
    Arc::new(def)
}

fn order(n: i64) -> Vec<Value> {
    let tags = [Value::String("é".into()), Value::Null].into_iter().take(n as usize % 3).collect();
    vec![
        Value::Date(at(n * 10 * SECOND)),
        Value::Long(n % 5),
        Value::Long(n.pow(9) - 7),
        // The first block has decimals, and the next has not.
        if n == 3 { Value::Null } else { Value::Double(n as f64 / if n < 16 { 4.0 } else { 7.0 }) },
        Value::Boolean(n % 2 == 0),
        Value::String(["BUY", "SELL"][n as usize % 2].into()),
        Value::List(tags),
    ]
}

fn monitor() -> Monitor {
    Monitor { state: b"state".to_vec(), keeps_after: 4, needs: vec![("Order".into(), at(-1))], wants: Vec::new() }
}

fn fill(log: &Log) {
    append(log, &def(), &Vec::from_iter((0..20).map(order)));
    log.write(|txn| {
        txn.append(&[part(&def(), &[order(20)])])?;
        txn.advance(at(HOUR))?;
        txn.set_retention("Order", Retention::For(HOUR))?;
        txn.set_position(b"feed", None, Some(b"21"))?;
        txn.put_monitor("m", monitor())?;
        txn.push_entries("m", List::Matches, &[(5, b"match")])
    })
    .unwrap();
}

fn check(log: &Log) {
    let snapshot = log.snapshot().unwrap();
    assert!(all(log, "Order").unwrap().into_iter().map(|row| row.fields).eq((0..21).map(order)));
    assert_eq!((snapshot.types(), snapshot.retention("Order")), (vec![def()], Retention::For(HOUR)));
    assert_eq!((snapshot.advanced_to(), snapshot.monitor("m")), (Some(at(HOUR)), Some(&monitor())));
    assert_eq!(log.position(b"feed").unwrap().unwrap(), b"21");
    assert_eq!(entries(log, "m", List::Matches).unwrap(), [Entry { id: 1, mark: 5, bytes: b"match".to_vec() }]);
    assert_sound(log);
}

#[test]
fn format_1_is_read_as_it_was_and_raised_by_its_first_commit() {
    let (fresh, log) = create(options(16));
    fill(&log);
    check(&log);
    let (kept, copy) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/1"), tempfile::tempdir().unwrap());
    if std::env::var_os("WHILST_KEEP_STORE").is_some() {
        // This refuses to replace a store, since one that is kept must never be written again.
        log.backup(&kept).unwrap();
    }
    fs::create_dir(copy.path().join("segments")).unwrap();
    for name in ["FORMAT", "index.redb", "segments/00000001.seg"] {
        let bytes = fs::read(kept.join(name)).unwrap();
        assert!(!name.ends_with(".seg") || bytes == fs::read(fresh.path().join(name)).unwrap(), "{name} has changed");
        fs::write(copy.path().join(name), bytes).unwrap();
    }
    let log = Log::open(copy.path(), Access::Write, options(16)).unwrap();
    check(&log);
    // Until something is written, the release that made it can still open it, and its backups.
    let format = |dir: &Path| fs::read_to_string(dir.join("FORMAT")).unwrap()[..14].to_owned();
    let backup = tempfile::tempdir().unwrap();
    log.write(|txn| txn.advance(at(HOUR))).unwrap();
    log.backup(backup.path()).unwrap();
    assert_eq!([format(copy.path()), format(backup.path())], ["whilst store 1"; 2]);
    assert_eq!(append(&log, &def(), &Vec::from_iter((21..40).map(order))), 22);
    assert_eq!([format(copy.path()), format(fresh.path())], ["whilst store 2"; 2]);
    assert_sound(&log);
}
