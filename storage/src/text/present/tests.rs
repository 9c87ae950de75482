//! Shards that another build wrote.

use std::path::Path;
use std::sync::Arc;

use tantivy::Directory;

use super::shard::RECIPE;
use super::terms::DICTIONARIES;
use super::*;
use crate::block::Span;
use crate::codec::Codec;
use crate::disk::Access;
use crate::index::blocks::key;
use crate::model::{Arrives, Batch, ColumnBuilder, Extent, Field, FieldType, Role, TypeDef, words};
use crate::options::{Options, Tuning};
use crate::write::Append;

#[test]
fn words_are_filed_as_this_recipe_always_has() {
    let mut terms: [String; DICTIONARIES] = Default::default();
    let text = format!("Disk_FULL: /dev/sda1 7f3a-ΟΔΟΣ οδος Größe {}", "Z".repeat(49));
    words::split(&text).for_each(|word| build::file_word(word, &mut terms));
    let filed = format!("größe |||{} ||||7f3a |||||sda1 |disk dev ||full οδοσ οδοσ ", "z".repeat(48));
    assert_eq!((RECIPE, terms.join("|")), (1, filed), "old shards would miss rows: raise RECIPE");
}

#[test]
fn a_shard_is_listed_as_format_1_says() {
    let (seq, fields, recipe) = (Span { first: 2, last: 3 }, vec![5], "r".into());
    let shard = Shard { series: 1, seq, rows: 4, fields, recipe, len: 6, contents_offset: 7, contents_sum: 8 };
    assert_eq!(shard.to_bytes(), [1, 2, 3, 4, 1, 5, 1, b'r', 6, 7, 8]);
    assert_eq!((shard.key(), shard.file_name()), (key(&[1, 3]), "1-3-00000008.idx".into()));
}

fn line() -> Arc<TypeDef> {
    Arc::new(TypeDef {
        name: "Line".into(),
        role: Role::Event,
        fields: vec![Field { text: true, ..Field::new("text", FieldType::String) }],
        timestamp: None,
        extent: Extent::Point,
        arrives: Arrives::Start,
        longest: None,
    })
}

/// Each call seals a block, which gets a shard.
fn append(log: &Log) {
    let mut column = ColumnBuilder::new(&FieldType::String);
    (0..4).for_each(|row| column.push_str(&format!("word{row}")).unwrap());
    let batch = Batch::from_columns(&line(), 4, vec![Some(column.finish())]).unwrap();
    log.write(|txn| txn.append(&[Append { def: line(), stream: "s".into(), batch }])).unwrap();
}

fn shards(log: &Log) -> Vec<Shard> {
    log.0.index.read().unwrap().shards(1).unwrap()
}

fn are_usable(log: &Log) -> bool {
    shards(log).iter().all(|shard| file::ShardFile::open(&folder(log), shard).unwrap().is_usable())
}

/// A store whose one shard has sound checksums, and a dictionary of the kind that tantivy's feature `quickwit` writes.
fn with_foreign_shard(dir: &Path) -> Log {
    let tuning = Tuning { block_rows: 16, ..Options::default().tuning };
    let log = Log::open(dir, Access::Create, Options { tuning, ..Options::default() }).unwrap();
    append(&log);
    let draft = build::from_shards(&folder(&log), &shards(&log)).unwrap();
    assert!(!draft.index.settings().docstore_compress_dedicated_thread);
    let names = draft.index.directory().list_managed_files();
    let name = names.iter().find(|name| name.extension().is_some_and(|end| end == "term")).unwrap();
    let mut bytes = draft.files.atomic_read(name).unwrap();
    // Each dictionary ends with two little-endian numbers: its version and its kind.
    let kind = bytes.windows(8).position(|end| end == [1, 0, 0, 0, 1, 0, 0, 0]).unwrap() + 4;
    bytes[kind] = 2;
    draft.files.atomic_write(name, &bytes).unwrap();
    let shard = draft.write(&folder(&log), 1, &[0]).unwrap();
    log.write(|txn| txn.tx.put(Table::Text, &shard.key(), &shard)).unwrap();
    assert!(!are_usable(&log));
    log
}

#[test]
fn compacting_rebuilds_a_shard_that_tantivy_cannot_read() {
    let dir = tempfile::tempdir().unwrap();
    let log = with_foreign_shard(dir.path());
    log.compact().unwrap();
    assert!(shards(&log).len() == 1 && are_usable(&log));
}

#[test]
fn a_shard_that_tantivy_cannot_read_does_not_stop_merges() {
    let dir = tempfile::tempdir().unwrap();
    let log = with_foreign_shard(dir.path());
    (0..8).for_each(|_| append(&log));
    assert!(are_usable(&log));
    assert_eq!(Vec::from_iter(shards(&log).iter().map(|shard| shard.rows)), [36]);
}
