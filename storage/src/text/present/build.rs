//! Making a shard's index, from blocks or from smaller shards.

use tantivy::directory::RamDirectory;
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::store::Compressor;
use tantivy::{Index, IndexSettings, TantivyDocument};

use super::file::{Draft, ShardFile, failed};
use super::shard::Shard;
use super::terms::{DICTIONARIES, LONGEST_TERM, dictionary, shortened};
use crate::block::Block;
use crate::disk::Folder;
use crate::model::{ColumnData, TypeDef, words};
use crate::{Error, Result};

/// tantivy's fields are the dictionaries of each of `fields` in turn.
pub(super) fn from_blocks(def: &TypeDef, fields: &[usize], blocks: &[Block]) -> Result<Draft> {
    let indexing = TextFieldIndexing::default().set_tokenizer("whitespace").set_fieldnorms(false);
    let options = TextOptions::default().set_indexing_options(indexing.set_index_option(IndexRecordOption::Basic));
    let mut schema = Schema::builder();
    for id in 0..fields.len() * DICTIONARIES {
        schema.add_text_field(&format!("f{id}"), options.clone());
    }
    let settings = IndexSettings {
        docstore_compression: Compressor::None,
        // A merge takes its settings from the shards, so it starts no thread either.
        docstore_compress_dedicated_thread: false,
        ..IndexSettings::default()
    };
    // This only sizes the first table of terms.
    let memory = blocks.iter().map(|block| block.summary.len as usize).sum::<usize>().max(1 << 18);
    let (files, mut seqs) = (RamDirectory::create(), Vec::new());
    let builder = Index::builder().schema(schema.build()).settings(settings);
    let mut writer = builder.single_segment_index_writer(files.clone(), memory).map_err(failed)?;
    let mut terms: [String; DICTIONARIES] = Default::default();
    for block in blocks {
        let batch = block.open()?.batch(def, fields, block.all_rows())?;
        for row in block.all_rows() {
            let mut document = TantivyDocument::with_capacity(256);
            for (&field, first_id) in fields.iter().zip((0..).step_by(DICTIONARIES)) {
                let column = batch.column(field).filter(|column| !column.is_null(row));
                if let Some(ColumnData::String { codes, dictionary }) = column.map(|column| &column.data) {
                    words::split(dictionary.get(codes.get(row) as usize)).for_each(|word| file_word(word, &mut terms));
                }
                for (terms, id) in terms.iter_mut().zip(first_id..).filter(|(terms, _)| !terms.is_empty()) {
                    document.add_text(Field::from_field_id(id), &*terms);
                    terms.clear();
                }
            }
            writer.add_document(document).map_err(failed)?;
        }
        batch.seq.append_to(&mut seqs);
    }
    Ok(Draft { index: writer.finalize().map_err(failed)?, files, seqs })
}

/// The documents keep their order, one shard's after another's.
pub(super) fn from_shards(folder: &Folder, shards: &[Shard]) -> Result<Draft> {
    let (files, mut indexes, mut seqs) = (RamDirectory::create(), Vec::new(), Vec::new());
    for shard in shards {
        let file = ShardFile::open(folder, shard)?;
        file.verify()?;
        indexes.push(file.index()?);
        for document in 0..shard.rows as u32 {
            seqs.push(file.seq(document)?);
        }
    }
    // All of this is in memory, so only a shard that tantivy cannot read makes it fail.
    let index = tantivy::indexer::merge_indices(&indexes, files.clone());
    Ok(Draft { index: index.map_err(|error| Error::corrupt(&folder.path, error))?, files, seqs })
}

/// Adds a word, as the index spells it, to the terms for its dictionary.
pub(super) fn file_word(word: &str, terms: &mut [String; DICTIONARIES]) {
    if let Some(first) = word.bytes().next().filter(|_| word.is_ascii()) {
        let terms = &mut terms[dictionary(first.to_ascii_lowercase().into())];
        let start = terms.len();
        terms.push_str(shortened(word));
        terms[start..].make_ascii_lowercase();
        terms.push(' ');
    } else if let Some(first) = words::fold(word).next() {
        terms[dictionary(first)].extend(words::fold(word).take(LONGEST_TERM).chain([' ']));
    }
}
