//! The text index leaves out rows that cannot pass a search, and never one that can.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use whilst_storage::model::words::{self, Terms};
use whilst_storage::model::*;
use whilst_storage::*;

use crate::support::*;

fn indexing(block_rows: usize) -> (tempfile::TempDir, Log) {
    create(Options { durable: true, ..options(block_rows) })
}

fn folded(text: &str) -> Vec<String> {
    words::split(text).map(|word| words::fold(word).collect()).collect()
}

fn passes(terms: &Terms, words: &[String]) -> bool {
    match terms {
        Terms::Word(word) => words.contains(word),
        Terms::Prefix(prefix) => words.iter().any(|word| word.starts_with(prefix)),
        Terms::Phrase(phrase) => words.windows(phrase.len()).any(|run| run == phrase),
        Terms::All(parts) => parts.iter().all(|part| passes(part, words)),
        Terms::Any(parts) => parts.iter().any(|part| passes(part, words)),
        Terms::Not(part) => !passes(part, words),
    }
}

fn word(random: &mut Random) -> String {
    let (long, greek) = ("x".repeat(47), "Ω".repeat(47));
    let stem =
        random.pick(&["disk", "Disk", "ERR", "error", "Größe", "ΟΔΟΣ", "οδος", "İ", "\u{212a}", "k", &long, &greek]);
    match random.below(3) {
        0 => stem.into(),
        _ => format!("{stem}{}", random.below(300)),
    }
}

fn terms(random: &mut Random, depth: usize) -> Terms {
    let word = |random: &mut Random| folded(&word(random)).swap_remove(0);
    match random.below(if depth == 0 { 4 } else { 7 }) {
        0 | 1 => Terms::Word(word(random)),
        2 => Terms::Prefix(word(random).chars().take(random.pick(&[1, 5, 6, 48, 49])).collect()),
        3 => Terms::Phrase(vec![word(random), word(random)]),
        4 => Terms::All(vec![terms(random, depth - 1), terms(random, depth - 1)]),
        5 => Terms::Any(vec![terms(random, depth - 1), terms(random, depth - 1)]),
        _ => Terms::Not(Box::new(terms(random, depth - 1))),
    }
}

#[test]
fn a_search_finds_the_same_with_and_without_the_index() {
    let (mut random, (_dir, log)) = (Random(1), indexing(256));
    let others = [("tags", FieldType::List(Box::new(FieldType::Long))), ("title", FieldType::String)];
    let mut def = event("Line", &[&[("text", FieldType::String)][..], &others].concat());
    (def.fields[1].text, def.fields[3].text) = (true, true);
    let (def, mut seq) = (Arc::new(def), 0);
    for round in 0..24 {
        let text = |random: &mut Random| match random.below(5) {
            0 => Value::Null,
            words => Value::String(Vec::from_iter((1..words).map(|_| word(random))).join("_").into()),
        };
        let rows = (0..random.pick(&[3, 70, 70, 256])).map(|_| {
            seq += 1;
            let time = Value::Date(at((seq + if round < 12 { 0 } else { random.below(400) as i64 }) * SECOND));
            vec![time, text(&mut random), Value::List(vec![Value::Long(seq); seq as usize % 3]), text(&mut random)]
        });
        append(&log, &def, &Vec::from_iter(rows));
        append(&log, &tick(), &ticks(0..round % 3));
    }
    let (snapshot, mut proposed, mut whole) = (log.snapshot().unwrap(), 0, 0);
    let with_words = |row: Record| {
        let words = row.fields.iter().map(|value| if let Value::String(text) = value { folded(text) } else { vec![] });
        (Vec::from_iter(words), row)
    };
    let rows = Vec::from_iter(all(&log, "Line").unwrap().into_iter().map(with_words));
    for _ in 0..80 {
        let searches = Vec::from_iter((0..=random.below(3) / 2).map(|_| (random.pick(&[1, 3]), terms(&mut random, 2))));
        let entry = at(random.pick(&[0, 0, 777]) * SECOND)..=Timestamp::MAX;
        let spec = ScanSpec { searches, entry, ..ScanSpec::new(source(&def, DEFAULT_STREAM)) };
        let found = scan(&snapshot, &spec).unwrap();
        (proposed, whole) = (proposed + found.len(), whole + rows.len());
        let mut found = found.iter().peekable();
        for (words, row) in rows.iter().filter(|(_, row)| spec.entry.contains(&row.interval.unwrap().0)) {
            let needed = spec.searches.iter().any(|(field, terms)| passes(terms, &words[*field]));
            assert!(found.next_if_eq(&row).is_some() || !needed, "{row:?} is missing from {spec:?}");
        }
        assert_eq!(found.next(), None);
    }
    assert!(proposed < whole / 2, "{proposed} of {whole}");
    assert_sound(&log);
}

fn numbered(log: &Log, def: &Arc<TypeDef>, numbers: std::ops::Range<i64>) {
    let row = |n: i64| vec![Value::Date(at(n * SECOND)), Value::String(format!("word{n} common").into())];
    append(log, def, &Vec::from_iter(numbers.map(row)));
}

/// How many rows a search for the line with this number yields, that line among them.
fn read_to_find(log: &Log, number: i64) -> usize {
    let searches = vec![(1, Terms::Word(format!("word{number}")))];
    let spec = ScanSpec { searches, ..ScanSpec::new(source(&line(), DEFAULT_STREAM)) };
    let found = scan(&log.snapshot().unwrap(), &spec).unwrap();
    assert!(found.iter().any(|row| row.fields[0] == Value::Date(at(number * SECOND))));
    found.len()
}

fn shards(log: &Log) -> Vec<PathBuf> {
    fs::read_dir(log.dir().join("text")).unwrap().map(|file| file.unwrap().path()).collect()
}

#[test]
fn shards_are_merged_as_the_log_grows() {
    let (_dir, log) = indexing(16);
    (0..20).for_each(|round| numbered(&log, &line(), round * 16..(round + 1) * 16));
    assert_eq!(shards(&log).len(), 2 + 4);
    assert!((0..320).step_by(7).all(|number| read_to_find(&log, number) == 1));
}

#[test]
fn a_deleted_or_damaged_index_loses_nothing_and_comes_back() {
    let (dir, log) = indexing(16);
    numbered(&log, &line(), 0..100);
    fs::remove_dir_all(dir.path().join("text")).unwrap();
    assert_eq!(read_to_find(&log, 50), 100);
    assert_sound(&log);
    numbered(&log, &line(), 100..110);
    assert_eq!(read_to_find(&log, 50), 1);

    let [shard] = &shards(&log)[..] else { panic!("there is not one shard") };
    let mut bytes = fs::read(shard).unwrap();
    *bytes.last_mut().unwrap() ^= 4;
    fs::write(shard, bytes).unwrap();
    assert_eq!(read_to_find(&log, 50), 110);
    assert!(log.verify().unwrap().damage[0].contains("nothing is lost"));
    log.compact().unwrap();
    assert_eq!(read_to_find(&log, 50), 1);
    assert_sound(&log);
}

#[test]
fn a_field_that_becomes_text_is_indexed_back_to_its_first_row() {
    let (_dir, log) = indexing(16);
    numbered(&log, &Arc::new(event("Line", &[("text", FieldType::String)])), 0..100);
    assert_eq!(read_to_find(&log, 50), 100);
    numbered(&log, &line(), 100..110);
    assert_eq!(read_to_find(&log, 50), 1);
}

#[test]
fn the_index_goes_with_its_rows() {
    let (_dir, log) = indexing(16);
    (0..3).for_each(|round| numbered(&log, &line(), round * 64..(round + 1) * 64));
    log.write(|txn| txn.set_retention("Line", Retention::For(100 * SECOND))).unwrap();
    log.apply_retention().unwrap();
    assert_eq!((shards(&log).len(), read_to_find(&log, 100)), (2, 1));
    let before = log.sizes().unwrap().text;
    log.compact().unwrap();
    assert!(log.sizes().unwrap().text < before && read_to_find(&log, 100) == 1);
}
