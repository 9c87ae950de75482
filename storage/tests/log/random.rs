//! Random appends, read back in every way and compared with a plain list of the rows.

use std::sync::Arc;

use whilst_storage::model::*;
use whilst_storage::*;

use crate::support::*;

const STREAMS: [&str; 2] = [DEFAULT_STREAM, "other"];

fn types() -> [Arc<TypeDef>; 2] {
    let fields = [
        ("finish", FieldType::Date),
        ("count", FieldType::Long),
        ("price", FieldType::Double),
        ("name", FieldType::String),
        ("open", FieldType::Boolean),
        ("tags", FieldType::List(Box::new(FieldType::String))),
    ];
    let interval = |name, arrives| Arc::new(TypeDef { extent: Extent::End(1), arrives, ..event(name, &fields) });
    [interval("Early", Arrives::Start), interval("Late", Arrives::End)]
}

fn row(random: &mut Random, start: i64) -> Vec<Value> {
    let length = if random.below(100) == 0 { random.below(5000) } else { random.below(3) } as i64;
    let text = |random: &mut Random| Value::String(random.pick(&["", "a", "é", "a longer name"]).into());
    let mut values = vec![
        Value::Long(random.pick(&[0, 1, -300, 70_000, i64::MIN, i64::MAX])),
        Value::Double(random.below(100) as f64 / 4.0),
        text(random),
        Value::Boolean(random.below(2) == 0),
        Value::List((0..random.below(3)).map(|item| if item == 1 { Value::Null } else { text(random) }).collect()),
    ];
    values.iter_mut().filter(|_| random.below(5) == 0).for_each(|value| *value = Value::Null);
    [start, start + length].map(|second| Value::Date(at(second * SECOND))).into_iter().chain(values).collect()
}

#[derive(Debug, Clone, PartialEq)]
enum Logged {
    Row(&'static str, Record),
    Advance(Timestamp),
}

/// One commit of up to three interleaved parts, some of which may have the same type and stream.
fn commit(log: &Log, random: &mut Random, disorder: usize, most: usize, model: &mut Vec<Logged>) {
    let (first, types) = (log.snapshot().unwrap().end().seq + 1, types());
    let mut parts: Vec<_> =
        (0..=random.below(3)).map(|_| (random.pick(&types), random.pick(&STREAMS), vec![], vec![])).collect();
    let most = random.pick(&[1, 3, most / 8, most]);
    for place in 0..=random.below(most) as u64 {
        let (chosen, start) = (random.below(parts.len()), (first + place) as usize / 3 + random.below(disorder));
        let (fields, (def, stream, rows, places)) = (row(random, start as i64), &mut parts[chosen]);
        let [Value::Date(start), Value::Date(end), ..] = fields[..] else { unreachable!() };
        rows.push(fields.clone());
        places.push(place as i64);
        let record = Record { def: Arc::clone(def), seq: Some(first + place), interval: Some((start, end)), fields };
        model.push(Logged::Row(stream, record));
    }
    let parts = parts.into_iter().map(|(def, stream, rows, places)| Append {
        stream: stream.into(),
        batch: Batch { seq: places.into(), ..columns(&def, &rows).unwrap() },
        def,
    });
    let (parts, advance) = (parts.collect::<Vec<_>>(), (random.below(4) == 0).then(|| at(first as i64)));
    log.write(|txn| {
        assert_eq!(txn.append(&parts)?, first);
        advance.map_or(Ok(()), |to| txn.advance(to))
    })
    .unwrap();
    model.extend(advance.map(Logged::Advance));
}

fn check_scan(snapshot: &Snapshot, random: &mut Random, model: &[Logged]) {
    let (def, stream, rows) = (random.pick(&types()), random.pick(&STREAMS), snapshot.end().seq as usize);
    let mut spec = ScanSpec::new(source(&def, stream));
    let time = |random: &mut Random| at(random.below(rows / 3 + 2) as i64 * SECOND);
    if random.below(2) == 0 {
        spec.entry = time(random)..=time(random).max(time(random));
    }
    if random.below(3) == 0 {
        spec.end_from = time(random);
    }
    if random.below(3) == 0 {
        spec.seq = random.below(rows / 2 + 1) as u64..=random.below(rows + 1) as u64;
    }
    let entry =
        |record: &Record| record.interval.map(|(start, end)| if def.arrives == Arrives::End { end } else { start });
    let mut expected: Vec<Record> = (model.iter())
        .filter_map(|logged| match logged {
            Logged::Row(on, record) if *on == stream && record.def == def => Some(record.clone()),
            _ => None,
        })
        .filter(|record| spec.entry.contains(&entry(record).unwrap()) && spec.seq.contains(&record.seq.unwrap()))
        .filter(|record| record.interval.unwrap().1 >= spec.end_from)
        .collect();
    expected.sort_by_key(entry);
    let found = scan(snapshot, &spec).unwrap();
    assert_eq!(seqs(&found), seqs(&expected), "{spec:?}");
    assert_eq!(found, expected);
}

fn check_changes(snapshot: &Snapshot, random: &mut Random, model: &[Logged]) {
    let (before, after) = model.split_at(random.below(model.len() + 1));
    let advances = before.iter().filter(|logged| matches!(logged, Logged::Advance(_))).count() as u64;
    let mut position = LogPosition { seq: before.len() as u64 - advances, advances };
    let mut wanted: Vec<_> = types().into_iter().flat_map(|def| STREAMS.map(|on| (Arc::clone(&def), on))).collect();
    wanted.retain(|_| random.below(4) > 0);
    let (sources, mut found) = (wanted.iter().map(|(def, on)| source(def, on)).collect::<Vec<_>>(), Vec::new());
    for chunk in snapshot.changes(position, &sources).unwrap().map(Result::unwrap) {
        for (part, row) in chunk.order() {
            let Part { source, batch, appended } = &chunk.parts[part as usize];
            let record = batch.record(&wanted[*source].0, row as usize);
            assert!((position.seq + 1..=chunk.end.seq).contains(&record.seq.unwrap()));
            assert_eq!(appended.get(row as usize), NOW);
            found.push(Logged::Row(wanted[*source].1, record));
        }
        found.extend(chunk.advance.map(Logged::Advance));
        position = chunk.end;
    }
    let is_wanted = |logged: &&Logged| match logged {
        Logged::Row(on, record) => wanted.contains(&(Arc::clone(&record.def), on)),
        Logged::Advance(_) => true,
    };
    assert_eq!(found, after.iter().filter(is_wanted).cloned().collect::<Vec<_>>());
    assert_eq!(position, snapshot.end());
}

fn run(seed: u64, block_rows: usize, commits: usize) {
    let (mut random, (_dir, log)) = (Random(seed), create(options(block_rows)));
    let (disorder, mut model, mut earlier) = ([1, 4, 50, 100_000][seed as usize % 4], Vec::new(), Vec::new());
    for round in 0..commits {
        commit(&log, &mut random, disorder, 3 * block_rows, &mut model);
        if round % 10 == 4 || round + 1 == commits {
            earlier.push((log.snapshot().unwrap(), model.len()));
        }
    }
    // Older snapshots are read after later commits have folded and sealed their rows.
    for (snapshot, len) in &earlier {
        (0..5).for_each(|_| check_scan(snapshot, &mut random, &model[..*len]));
        check_changes(snapshot, &mut random, &model[..*len]);
    }
    assert_sound(&log);
}

#[test]
fn small_blocks_read_back_in_every_order() {
    (0..8).for_each(|seed| run(seed, 32, 40));
}

#[test]
fn large_blocks_read_back_in_every_order() {
    (8..12).for_each(|seed| run(seed, 2048, 10));
}
