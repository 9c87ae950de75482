//! What a monitor stores is part of the file format. These are its bytes in format 1, which must stay readable.

use whilst_storage::{List, Monitor};

use crate::{Result, Rules, Store, Timestamp};

const RULES: &str = r#"
declare Order @role(event) @timestamp(ts) ts : Date id : long end
declare Vip id : long @key end
rule R when $o : Order( $id : id ) Vip( id == $id ) then System.out.println("hi"); end"#;

const STATE: &str = r#"{"settings":{"label":"a.drl","clock":null,"lateness":0,"idle":null,"max_ahead":9,"max_memory":null},
    "edition":1,"start":{"time":0,"seq":0},"seq":0,"advances":0,"done":{"time":5,"seq":0},"delivered":0,
    "marks":{"kind":"event","now":5,"origin":{"time":1,"seq":0},
        "streams":[{"name":"DEFAULT","holds_clock":true,"latest":[5,0],"heard":0}]},
    "checkpoints":[{"id":1,"at":{"time":5,"seq":0},"bytes":9}],"pending":0,"state_bytes":0}"#;

const EDITION: &str = r#"{"source":{"file_name":"a.drl","text":TEXT,"bare_conditions":false,"skip_actions":false},
    "params":{},"numbered":[],"rules":[["R",["o","id"]]],"types":[
        {"name":"Order","fields":[["ts","Date"],["id","long"]],"longest":null},
        {"name":"Vip","fields":[["id","long"]],"longest":null}]}"#;

const MATCH: &[u8] = b"\x01\x00\x01\
    \x02\x07\x00\x01\x03\x01\x01\x01\x02\x04\x01\x02\x0e\
    \x06\x04\x00\x01\x01\x02\x0e\x03\0\0\0\0\0\0\xf8\x3f\
    \x01\x01\x01c\x05\x02hi\x00";
const LATE: &[u8] = b"\x03\x05Order\x07DEFAULT\x06\x02";
const MEETING: &[u8] = b"\x01\x09";

fn stored_by_format_1(text: &str) -> Result<(Rules, Store)> {
    let (rules, store) = (Rules::compile(text)?, Store::temporary()?);
    store.declare(&rules)?;
    let edition = EDITION.replace("TEXT", &serde_json::to_string(text).unwrap());
    let length = [edition.len() as u8 | 0x80, (edition.len() >> 7) as u8];
    store.log.write(|txn| {
        txn.push_entries("m", List::Journal, &[(0, &*[&[0], &length[..], edition.as_bytes()].concat()), (5, MEETING)])?;
        txn.push_entries("m", List::Matches, &[(3, MATCH)])?;
        txn.push_entries("m", List::Late, &[(2, LATE)])?;
        txn.put_monitor("m", Monitor { state: STATE.into(), ..Monitor::default() })
    })?;
    Ok((rules, store))
}

#[test]
fn an_annotation_that_format_1_ignored_is_in_new_matches_only() -> Result<()> {
    let (rules, store) = stored_by_format_1(&RULES.replace("rule R", "rule R @severity( high )"))?;
    let mut monitor = store.monitor("m", &rules).open()?;
    store.append("Vip", [serde_json::json!({"id": 7})])?;
    store.append("Order", [1000, 2000].map(|ts| serde_json::json!({"ts": ts, "id": ts / 1000 + 6})))?;
    while monitor.catch_up()?.is_some() {}
    let stored = store.journal("m")?.matches(0).map(|found| Ok(found?.metadata().len()));
    assert_eq!(stored.collect::<Result<Vec<_>>>()?, [0, 1]);
    Ok(())
}

#[test]
fn a_monitor_of_format_1_is_read_and_resumed() -> Result<()> {
    let (rules, store) = stored_by_format_1(RULES)?;
    let mut monitor = store.monitor("m", &rules).open()?;
    let expected = concat!(
        r#"{"id":1,"rule":"R","at":"1970-01-01T00:00:00.000000003Z","late":true,"bindings":{"#,
        r#""o":{"@type":"Order","@seq":3,"ts":"1970-01-01T00:00:00.000000002Z","id":7},"id":[null,true,7,1.5]},"#,
        r#""outputs":[{"to":"c","value":"hi"}]}"#
    );
    assert_eq!(monitor.catch_up()?.unwrap()[0].to_string(), expected);
    let snapshot = store.log.snapshot()?;
    assert_eq!(snapshot.list("m", List::Journal).last, 2, "its rules were taken for new ones");
    assert_eq!(super::edition::meetings(&snapshot, "m")?, [(9, 5)]);
    let late = store.journal("m")?.late().next().unwrap()?;
    assert_eq!((late.seq(), late.clock(), late.lateness_needed().as_nanos()), (3, Timestamp::from_nanos(5), 4));
    Ok(())
}
