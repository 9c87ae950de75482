//! A file on disk, read to its end or followed.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::{Origin, Source};

/// How many bytes are compared to tell that a followed file was emptied and written again.
const WITNESS: usize = 256;
/// How many files a process keeps open. Any others are opened anew for each read.
const MOST_KEPT: usize = 128;

static KEPT: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
struct Kept(File);

impl Kept {
    fn new(file: File) -> Option<Arc<Kept>> {
        let (count, kept) = (KEPT.fetch_add(1, Ordering::Relaxed), Kept(file));
        (count < MOST_KEPT).then(|| Arc::new(kept))
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        KEPT.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Tells a file from others through a rename. Inodes are used again at once, so the time of birth is part of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    inode: u64,
    /// Zero where the file system keeps none.
    pub born: u64,
}

/// What the file system says of a file. Times are nanoseconds since 1970.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub id: FileId,
    pub size: u64,
    pub modified: u64,
}

pub fn nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

impl Stamp {
    pub fn new(metadata: &Metadata) -> Stamp {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        let id = FileId { inode, born: metadata.created().map_or(0, nanos) };
        Stamp { id, size: metadata.len(), modified: metadata.modified().map_or(0, nanos) }
    }

    /// None unless the path names a file.
    pub fn of(path: &Path) -> Option<Stamp> {
        fs::metadata(path).ok().filter(Metadata::is_file).map(|metadata| Stamp::new(&metadata))
    }

    /// No later than its first byte was written. A compressed file is born after the time of change that it is given.
    pub fn begun(&self) -> u64 {
        if self.id.born == 0 { self.modified } else { self.id.born.min(self.modified) }
    }

    /// How long it has been left alone.
    pub fn age(&self) -> Duration {
        Duration::from_nanos(nanos(SystemTime::now()).abs_diff(self.modified))
    }
}

/// How the reading of a file stands.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reading {
    pub offset: u64,
    /// When it was last read with the bytes before in place.
    pub stamp: Stamp,
    /// The size that it was found to have, once those bytes were gone.
    pub cut_to: Option<u64>,
}

/// An open file, shared between its reader and whoever watches over it.
#[derive(Debug)]
pub struct Handle {
    file: Option<Arc<Kept>>,
    pub path: PathBuf,
    reading: Mutex<Reading>,
}

impl Handle {
    pub fn open(path: &Path) -> io::Result<Handle> {
        let file = File::open(path)?;
        let reading = Mutex::new(Reading { stamp: Stamp::new(&file.metadata()?), ..Reading::default() });
        Ok(Handle { file: Kept::new(file), path: path.to_owned(), reading })
    }

    /// The same file from its start, whatever its path names by now.
    pub fn anew(&self) -> Handle {
        let reading = Mutex::new(Reading { stamp: self.reading().stamp, ..Reading::default() });
        Handle { file: self.file.clone(), path: self.path.clone(), reading }
    }

    pub fn reading(&self) -> Reading {
        *self.lock()
    }

    /// Whether it was truncated, or its path names another file. Until that has content, the writer may use this one.
    pub fn is_superseded(&self) -> bool {
        let Reading { stamp, cut_to, .. } = self.reading();
        cut_to.is_some() || Stamp::of(&self.path).is_some_and(|named| named.size > 0 && named.id != stamp.id)
    }

    pub fn ends_a_line(&self) -> io::Result<bool> {
        let Some(last) = self.reading().stamp.size.checked_sub(1) else { return Ok(true) };
        let mut byte = [0];
        self.read_at(last, &mut byte).map(|_| byte == *b"\n")
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.with_file(|mut file| file.seek(SeekFrom::Start(offset)).and_then(|_| file.read(buffer)))
    }

    /// Fails with `NotFound` if the file was not kept open, and has left its path.
    fn with_file<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        if let Some(kept) = &self.file {
            return work(&kept.0);
        }
        let file = File::open(&self.path)?;
        if Stamp::new(&file.metadata()?).id != self.reading().stamp.id {
            return Err(io::Error::new(ErrorKind::NotFound, "it was replaced while it was being read; try again"));
        }
        work(&file)
    }

    fn lock(&self) -> MutexGuard<'_, Reading> {
        self.reading.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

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
