//! How a stored type changes, and which rows it refuses.

use std::sync::Arc;

use whilst_storage::model::*;
use whilst_storage::*;

use crate::support::*;

fn fields(rows: Vec<Record>) -> Vec<Vec<Value>> {
    rows.into_iter().map(|row| row.fields[1..].to_vec()).collect()
}

#[test]
fn a_type_gains_fields_and_widens_while_older_snapshots_keep_their_view() {
    let (_dir, log) = create(options(16));
    append(&log, &tick(), &ticks(0..8));
    append(&log, &tick(), &ticks([8]));
    let before = log.snapshot().unwrap();
    let wider = Arc::new(event("Tick", &[("note", FieldType::String), ("id", FieldType::Double)]));
    append(&log, &wider, &[vec![Value::Date(at(9 * SECOND)), Value::String("new".into()), Value::Double(9.5)]]);
    append(&log, &tick(), &ticks(10..20));

    let mut expected = Vec::from_iter((0..20).map(|id| vec![Value::Double(id.into()), Value::Null]));
    expected[9] = vec![Value::Double(9.5), Value::String("new".into())];
    assert_eq!(fields(all(&log, "Tick").unwrap()), expected);
    let old = scan(&before, &ScanSpec::new(source(&tick(), DEFAULT_STREAM))).unwrap();
    assert_eq!(fields(old), Vec::from_iter((0..9).map(|id| vec![Value::Long(id)])));
    assert_sound(&log);
}

#[test]
fn an_enum_gains_values() {
    let with = |values: &[&str]| {
        let values = values.iter().map(|&value| value.into()).collect();
        event("Order", &[("side", FieldType::Enum(EnumDef { name: "Side".into(), values }))])
    };
    assert_eq!(with(&["BUY", "SELL"]).evolve(&with(&["HOLD", "BUY"])), Ok(with(&["HOLD", "BUY", "SELL"])));
    assert_eq!(with(&["BUY", "SELL"]).evolve(&with(&["BUY", "HOLD"])), Ok(with(&["BUY", "SELL", "HOLD"])));
    assert!(with(&["BUY", "SELL"]).evolve(&with(&["SELL", "BUY"])).is_err());
    let rows = ["BUY", "HOLD"].map(|side| vec![Value::Date(at(0)), Value::String(side.into())]);
    let bad = columns(&with(&["BUY"]), &rows).unwrap_err();
    assert_eq!((bad.row, bad.field, &*bad.reason), (1, 1, "\"HOLD\" is not a value of Side"));
}

#[test]
fn any_other_change_is_a_conflict_that_shows_both_sides() {
    let (_dir, log) = create(options(16));
    append(&log, &tick(), &ticks([1]));
    let mut keyed = TypeDef::clone(&tick());
    keyed.fields[1].key = true;
    let changes = [
        (
            event("Tick", &[("id", FieldType::String)]),
            "field id of Tick is long in the store, but is declared as String",
        ),
        (
            TypeDef { role: Role::Fact, ..event("Tick", &[]) },
            "@role of Tick is event in the store, but is declared as fact",
        ),
        (
            TypeDef { timestamp: None, ..event("Tick", &[]) },
            "@timestamp of Tick is ts in the store, but is declared as none",
        ),
        (keyed, "@key of Tick is none in the store, but is declared as id"),
    ];
    for (def, message) in changes {
        let error = log.write(|txn| txn.declare(&def)).unwrap_err();
        assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::Conflict, message));
    }
}

#[test]
fn a_row_with_a_bad_time_is_named() {
    let def = TypeDef { extent: Extent::Duration(1), longest: Some(HOUR), ..event("Call", &[("ms", FieldType::Long)]) };
    let bad = [
        ([Value::Null, Value::Long(1)], 0, "a time cannot be null"),
        ([Value::Date(at(0)), Value::Null], 1, "a time cannot be null"),
        ([Value::Date(at(i64::MIN)), Value::Long(1)], 0, "the time is outside the years 1678 to 2261"),
        ([Value::Date(Timestamp::MAX), Value::Long(i64::MAX)], 1, "the time is outside the years 1678 to 2261"),
        ([Value::Date(at(0)), Value::Long(-1)], 1, "the event ends before it starts"),
        ([Value::Date(at(0)), Value::Long(3_600_001)], 1, "the event is longer than its @longest"),
    ];
    for (row, field, reason) in bad {
        let rows = [vec![Value::Date(Timestamp::MIN), Value::Long(3_600_000)], row.to_vec()];
        assert_eq!(columns(&def, &rows).unwrap_err(), BadRow { row: 1, field, reason: reason.into() });
    }
}
