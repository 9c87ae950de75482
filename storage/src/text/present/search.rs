//! Asking shards which rows may pass a search.
//!
//! An answer may hold rows that do not pass, so a phrase asks only for its words, and `NOT` rules nothing out.
//! Throughout, `None` stands for every row.

use std::sync::Arc;

use tantivy::postings::TermInfo;
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{InvertedIndexReader, SegmentReader};

use super::file::ShardFile;
use super::shard::{Shard, folder, recipe};
use super::terms::{DICTIONARIES, dictionary, shortened};
use crate::Result;
use crate::block::Block;
use crate::log::Log;
use crate::model::words::Terms;
use crate::text::Proposals;

/// Sorted, and each once.
type Documents = Vec<u32>;

/// Asks only the shards that hold some of `blocks`, which are in order of sequence number.
pub(crate) fn propose(log: &Log, series: u64, blocks: &[Block], searches: &[(usize, Terms)]) -> Result<Proposals> {
    if searches.is_empty() {
        return Ok(Proposals::default());
    }
    let (mut shards, recipe) = (log.0.index.read()?.shards(series)?, recipe());
    shards.retain(|shard| {
        let first = blocks.get(blocks.partition_point(|block| block.summary.seq.first < shard.seq.first));
        shard.recipe == recipe && first.is_some_and(|block| shard.seq.holds(block.summary.seq))
    });
    Ok(Proposals(shards.iter().filter_map(|shard| Some((shard.seq, ask(log, shard, searches)?))).collect()))
}

/// A shard that cannot be read has no answer.
fn ask(log: &Log, shard: &Shard, searches: &[(usize, Terms)]) -> Option<Vec<u64>> {
    let file = ShardFile::open(&folder(log), shard).ok()?;
    let segment = file.segment()?;
    let most = (shard.rows as usize / 4).max(64);
    let found = searches.iter().map(|(field, terms)| {
        let first_id = shard.fields.iter().position(|indexed| indexed == field)? * DICTIONARIES;
        Lookup { segment: &segment, first_id, most }.terms(terms)
    });
    let seqs = any(found, most)?.into_iter().map(|document| file.seq(document).ok().map(|seq| seq as u64));
    let mut seqs = seqs.collect::<Option<Vec<u64>>>()?;
    seqs.sort_unstable();
    Some(seqs)
}

struct Lookup<'a> {
    segment: &'a SegmentReader,
    /// The first of tantivy's fields for the field that is searched.
    first_id: usize,
    /// Listing more documents than this saves little, and takes memory.
    most: usize,
}

impl Lookup<'_> {
    fn terms(&self, terms: &Terms) -> Option<Documents> {
        match terms {
            Terms::Word(word) => self.word(word),
            Terms::Prefix(prefix) => self.prefix(shortened(prefix)),
            Terms::Phrase(words) => all(words.iter().map(|word| self.word(word))),
            Terms::All(parts) => all(parts.iter().map(|part| self.terms(part))),
            Terms::Any(parts) => any(parts.iter().map(|part| self.terms(part)), self.most),
            Terms::Not(_) => None,
        }
    }

    fn index(&self, word: &str) -> Option<Arc<InvertedIndexReader>> {
        let id = self.first_id + dictionary(word.chars().next()?);
        self.segment.inverted_index(Field::from_field_id(id as u32)).ok()
    }

    fn word(&self, word: &str) -> Option<Documents> {
        let index = self.index(word)?;
        index.terms().get(shortened(word)).ok()?.map_or(Some(Vec::new()), |term| self.postings(&index, &term))
    }

    fn prefix(&self, prefix: &str) -> Option<Documents> {
        let index = self.index(prefix)?;
        let mut stream = index.terms().range().ge(prefix).into_stream().ok()?;
        let next = || {
            let (_, term) = stream.next().filter(|(word, _)| word.starts_with(prefix.as_bytes()))?;
            Some(self.postings(&index, term))
        };
        any(std::iter::from_fn(next), self.most)
    }

    fn postings(&self, index: &InvertedIndexReader, term: &TermInfo) -> Option<Documents> {
        if term.doc_freq as usize > self.most {
            return None;
        }
        let mut postings = index.read_block_postings_from_terminfo(term, IndexRecordOption::Basic).ok()?;
        let mut documents = Vec::with_capacity(term.doc_freq as usize);
        while !postings.docs().is_empty() {
            documents.extend_from_slice(postings.docs());
            postings.advance();
        }
        Some(documents)
    }
}

fn all(parts: impl Iterator<Item = Option<Documents>>) -> Option<Documents> {
    parts.flatten().reduce(|mut kept, other| {
        kept.retain(|document| other.binary_search(document).is_ok());
        kept
    })
}

fn any(parts: impl Iterator<Item = Option<Documents>>, most: usize) -> Option<Documents> {
    let mut documents = Vec::new();
    for part in parts {
        documents.extend(part?);
        if documents.len() > most {
            return None;
        }
    }
    documents.sort_unstable();
    documents.dedup();
    Some(documents)
}
