//! A file on disk, read to its end or followed.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::handle::{Handle, Reading, Stamp};
use super::{Origin, Source};

/// How many bytes are compared to tell that a followed file was emptied and written again.
const WITNESS: usize = 256;

/// Where the reading of a file ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Until {
    End,
    /// At the size that it had when it was opened.
    Opened,
    /// It has nothing for now at its end, and for ever once it is truncated.
    Never,
}

pub struct DiskFile {
    handle: Arc<Handle>,
    until: Until,
    /// The bytes just before the offset.
    witness: Vec<u8>,
    progress: Arc<AtomicU64>,
}

impl DiskFile {
    /// `progress` counts the bytes that have been passed.
    pub fn open(path: &Path, follow: bool, progress: Arc<AtomicU64>) -> io::Result<Self> {
        Ok(DiskFile::new(Handle::open(path)?, if follow { Until::Never } else { Until::End }, progress))
    }

    pub fn new(handle: Handle, until: Until, progress: Arc<AtomicU64>) -> Self {
        DiskFile { handle: Arc::new(handle), until, witness: Vec::new(), progress }
    }

    fn read_followed(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.handle.read_at(offset, buffer)?;
        // Both are asked after the read, so that what it gave is known to belong with what came before.
        let stamp = Stamp::new(&self.handle.with_file(File::metadata)?);
        let found = &mut [0; WITNESS][..self.witness.len()];
        let is_intact =
            self.handle.read_at(offset - found.len() as u64, found)? == found.len() && *found == self.witness;
        let mut reading = self.handle.lock();
        match reading.cut_to {
            None if is_intact => reading.stamp = stamp,
            None => reading.cut_to = Some(stamp.size),
            Some(_) => {}
        }
        if count == 0 || reading.cut_to.is_some() {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.witness.extend_from_slice(&buffer[count.saturating_sub(WITNESS)..count]);
        self.witness.drain(..self.witness.len().saturating_sub(WITNESS));
        Ok(count)
    }
}

impl Source for DiskFile {
    fn origin(&self) -> Origin {
        Origin::File(Arc::clone(&self.handle))
    }

    fn jump(&mut self, offset: u64) -> io::Result<bool> {
        let before = std::mem::replace(&mut self.handle.lock().offset, offset);
        self.progress.fetch_add(offset.saturating_sub(before), Ordering::Relaxed);
        self.witness.clear();
        Ok(true)
    }
}

impl Read for DiskFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Reading { offset, stamp, .. } = self.handle.reading();
        let count = match self.until {
            Until::End => self.handle.read_at(offset, buffer)?,
            Until::Opened => {
                let left = stamp.size.saturating_sub(offset).min(buffer.len() as u64);
                self.handle.read_at(offset, &mut buffer[..left as usize])?
            }
            Until::Never => match self.read_followed(offset, buffer) {
                // As after a truncation, the rest of it is looked for among the log's old files.
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    self.handle.lock().cut_to.get_or_insert(0);
                    return Err(ErrorKind::WouldBlock.into());
                }
                read => read?,
            },
        };
        self.handle.lock().offset += count as u64;
        self.progress.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
