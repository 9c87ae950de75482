//! A file on disk, read to its end or followed.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Source;

/// How many bytes are compared to tell that a followed file was emptied and written again.
const WITNESS: usize = 256;

pub struct DiskFile {
    file: File,
    offset: u64,
    followed: Option<PathBuf>,
    /// The bytes just before `offset`.
    witness: Vec<u8>,
    progress: Arc<AtomicU64>,
}

impl DiskFile {
    /// `progress` counts the bytes that have been passed.
    pub fn open(path: &Path, follow: bool, progress: Arc<AtomicU64>) -> io::Result<Self> {
        let followed = follow.then(|| path.to_owned());
        Ok(DiskFile { file: File::open(path)?, offset: 0, followed, witness: Vec::new(), progress })
    }

    fn read_followed(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Asked before reading, so that what was written just before a rename is not missed.
        let replaced = self.has_successor()?;
        let count = self.file.read(buffer)?;
        if !self.still_holds_witness(count)? {
            return Ok(0);
        }
        if count == 0 && !replaced {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.witness.extend_from_slice(&buffer[count.saturating_sub(WITNESS)..count]);
        self.witness.drain(..self.witness.len().saturating_sub(WITNESS));
        Ok(count)
    }

    /// Whether the path names another file now. Until that has content, the writer may still be using this one.
    fn has_successor(&self) -> io::Result<bool> {
        let Some(Ok(named)) = self.followed.as_ref().map(fs::metadata) else { return Ok(false) };
        Ok(named.len() > 0 && !same_file(&named, &self.file.metadata()?))
    }

    fn still_holds_witness(&mut self, just_read: usize) -> io::Result<bool> {
        let mut found = Vec::with_capacity(WITNESS);
        self.file.seek(SeekFrom::Start(self.offset - self.witness.len() as u64))?;
        (&self.file).take(self.witness.len() as u64).read_to_end(&mut found)?;
        self.file.seek(SeekFrom::Start(self.offset + just_read as u64))?;
        Ok(found == self.witness)
    }
}

impl Source for DiskFile {
    fn jump(&mut self, offset: u64) -> io::Result<bool> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.progress.fetch_add(offset.saturating_sub(self.offset), Ordering::Relaxed);
        self.offset = offset;
        self.witness.clear();
        Ok(true)
    }
}

impl Read for DiskFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = if self.followed.is_some() { self.read_followed(buffer)? } else { self.file.read(buffer)? };
        self.offset += count as u64;
        self.progress.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

#[cfg(unix)]
fn same_file(a: &Metadata, b: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

#[cfg(not(unix))]
fn same_file(a: &Metadata, b: &Metadata) -> bool {
    a.created().ok() == b.created().ok() && a.len() >= b.len()
}
