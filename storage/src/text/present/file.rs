//! The file of a shard.
//!
//! `| tantivy's files | each document's sequence number | contents |`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tantivy::directory::RamDirectory;
use tantivy::{Directory, Index, SegmentReader};

use super::directory::PackedFiles;
use super::shard::{Shard, recipe};
use crate::block::pack::{Packing, pack};
use crate::block::{Array, Span};
use crate::codec::Codec;
use crate::disk::Folder;
use crate::pages::{self, Pages};
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Serialize, Deserialize)]
struct Contents {
    files: Vec<(String, Array)>,
    seqs_offset: usize,
    base: i64,
    scale: i64,
    width: usize,
    /// Of each page before the contents.
    sums: Vec<u32>,
}

/// An index in memory, and the sequence number of each of its documents.
pub(super) struct Draft {
    pub index: Index,
    pub files: RamDirectory,
    pub seqs: Vec<i64>,
}

impl Shard {
    /// Other bytes have another name, so a file that a reader has mapped is never written again.
    pub(super) fn file_name(&self) -> String {
        format!("{}-{}-{:08x}.idx", self.series, self.seq.last, self.contents_sum)
    }
}

pub(super) fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot index text: {error}"))
}

impl Draft {
    /// Makes its file, durably. It is not a part of the store until the result is listed.
    pub fn write(self, folder: &Folder, series: u64, fields: &[usize]) -> Result<Shard> {
        let mut names = Vec::from_iter(self.index.directory().list_managed_files());
        names.sort();
        let (mut bytes, mut files) = (Vec::with_capacity(self.files.total_mem_usage()), Vec::new());
        for name in names {
            let file = self.files.open_read(&name).map_err(failed)?.read_bytes().map_err(failed)?;
            files.push((name.display().to_string(), Array { offset: bytes.len() as u64, len: file.len() as u64 }));
            bytes.extend_from_slice(&file);
        }
        let (seqs_offset, span) = (bytes.len(), Span::of(&self.seqs));
        let Packing { base, scale, width } = pack(&self.seqs, span, &mut bytes);
        let contents = Contents { files, seqs_offset, base, scale, width: width.into(), sums: pages::sums(&bytes) };
        let contents_offset = bytes.len();
        bytes.extend(contents.to_bytes());
        let shard = Shard {
            series,
            seq: Span { first: span.first as u64, last: span.last as u64 },
            rows: self.seqs.len() as u64,
            fields: fields.to_vec(),
            recipe: recipe(),
            len: bytes.len() as u64,
            contents_offset: contents_offset as u64,
            contents_sum: crc32fast::hash(&bytes[contents_offset..]),
        };
        folder.create()?;
        folder.replace(&shard.file_name(), &bytes)?;
        Ok(shard)
    }
}

#[derive(Debug)]
pub(super) struct ShardFile {
    path: PathBuf,
    contents: Contents,
    pages: Arc<Pages>,
}

impl ShardFile {
    pub fn open(folder: &Folder, shard: &Shard) -> Result<ShardFile> {
        let (path, file) = (folder.path.join(shard.file_name()), folder.map(&shard.file_name(), shard.len)?);
        let open = || {
            let end = usize::try_from(shard.contents_offset).ok()?;
            let contents = (*file).as_ref().get(end..).filter(|bytes| crc32fast::hash(bytes) == shard.contents_sum)?;
            let contents = Contents::from_bytes(contents)?;
            Some((Arc::new(Pages::new(Arc::clone(&file), 0..end, &contents.sums)?), contents))
        };
        let (pages, contents) = open().ok_or_else(|| damaged(&path))?;
        Ok(ShardFile { path, contents, pages })
    }

    pub fn verify(&self) -> Result<()> {
        self.pages.verify().ok_or_else(|| damaged(&self.path))
    }

    pub fn index(&self) -> Result<Index> {
        let files = PackedFiles { pages: Arc::clone(&self.pages), files: self.contents.files.as_slice().into() };
        Index::open(files).map_err(|error| Error::corrupt(&self.path, error))
    }

    pub fn segment(&self) -> Option<SegmentReader> {
        SegmentReader::open(self.index().ok()?.searchable_segments().ok()?.first()?).ok()
    }

    /// Sound bytes are not enough: another crate may have given tantivy a feature that changes its dictionaries.
    pub fn is_usable(&self) -> bool {
        let opens =
            |segment: SegmentReader| segment.schema().fields().all(|(id, _)| segment.inverted_index(id).is_ok());
        self.verify().is_ok() && self.segment().is_some_and(opens)
    }

    /// The sequence number of a document's row.
    pub fn seq(&self, document: u32) -> Result<i64> {
        let Contents { seqs_offset, base, scale, width, .. } = self.contents;
        let at = seqs_offset + document as usize * width;
        let bytes = self.pages.get(at..at + width).ok_or_else(|| damaged(&self.path))?;
        let packed = bytes.iter().rev().map(|&byte| i64::from(byte)).reduce(|high, low| high << 8 | low);
        Ok(base.wrapping_add(scale.wrapping_mul(packed.unwrap_or(document.into()))))
    }
}

fn damaged(path: &Path) -> Error {
    Error::corrupt(path, "it fails its checksum")
}
