//! Making a shard's index, from blocks or from smaller shards.

use tantivy::directory::RamDirectory;
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::store::Compressor;
use tantivy::tokenizer::{Token, TokenStream, Tokenizer, TokenizerManager};
use tantivy::{Index, IndexSettings, TantivyDocument};

use super::file::{Draft, ShardFile, failed};
use super::{Shard, spell};
use crate::Result;
use crate::block::Block;
use crate::disk::Folder;
use crate::model::{ColumnData, TypeDef, words};

const TOKENIZER: &str = "words";

/// tantivy's field `i` is `fields[i]`.
pub(super) fn from_blocks(def: &TypeDef, fields: &[usize], blocks: &[Block]) -> Result<Draft> {
    let indexing = TextFieldIndexing::default().set_tokenizer(TOKENIZER).set_fieldnorms(false);
    let options = TextOptions::default().set_indexing_options(indexing.set_index_option(IndexRecordOption::Basic));
    let mut schema = Schema::builder();
    for field in fields {
        schema.add_text_field(&format!("field{field}"), options.clone());
    }
    let tokenizers = TokenizerManager::new();
    tokenizers.register(TOKENIZER, Words::default());
    let settings = IndexSettings {
        docstore_compression: Compressor::None,
        docstore_compress_dedicated_thread: false,
        ..IndexSettings::default()
    };
    // This only sizes the first table of terms.
    let memory = blocks.iter().map(|block| block.summary.len as usize).sum::<usize>().max(1 << 18);
    let (files, mut seqs) = (RamDirectory::create(), Vec::new());
    let builder = Index::builder().schema(schema.build()).settings(settings).tokenizers(tokenizers);
    let mut writer = builder.single_segment_index_writer(files.clone(), memory).map_err(failed)?;
    for block in blocks {
        let batch = block.open()?.batch(def, fields, block.all_rows())?;
        for row in block.all_rows() {
            let mut document = TantivyDocument::with_capacity(256);
            for (&field, id) in fields.iter().zip(0..) {
                let column = batch.column(field).filter(|column| !column.is_null(row));
                if let Some(ColumnData::String { codes, dictionary }) = column.map(|column| &column.data) {
                    document.add_text(Field::from_field_id(id), dictionary.get(codes.get(row) as usize));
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
        indexes.push(file.index().map_err(failed)?);
        for document in 0..shard.rows as u32 {
            seqs.push(file.seq(document)?);
        }
    }
    Ok(Draft { index: tantivy::indexer::merge_indices(&indexes, files.clone()).map_err(failed)?, files, seqs })
}

#[derive(Clone, Default)]
struct Words(Token);

struct WordStream<'a> {
    rest: &'a str,
    token: &'a mut Token,
}

impl Tokenizer for Words {
    type TokenStream<'a> = WordStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordStream<'a> {
        self.0.position = 0;
        WordStream { rest: text, token: &mut self.0 }
    }
}

impl TokenStream for WordStream<'_> {
    fn advance(&mut self) -> bool {
        let Some(word) = words::split(self.rest).next() else { return false };
        self.rest = &self.rest[word.as_ptr().addr() - self.rest.as_ptr().addr() + word.len()..];
        spell(word, &mut self.token.text);
        true
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}
