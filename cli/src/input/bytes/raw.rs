//! Files and pipes as readers that never wait long.
//!
//! A read that has nothing for now fails with `WouldBlock`. A read of no bytes means that nothing more will ever come.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

/// The longest that a read waits for a pipe.
const PIPE_PATIENCE: Duration = Duration::from_millis(20);
const PIPE_BLOCK: usize = 1 << 16;
/// A smaller block comes from a live source, and is committed at once. After a larger one it pays to wait for more.
const BULK: usize = 1 << 12;
/// How many bytes are compared to tell that a followed file was emptied and written again.
const WITNESS: usize = 256;

pub enum Raw {
    File(DiskFile),
    Pipe(Pipe),
}

impl Raw {
    /// Opens a file, or a named pipe. `progress` counts the bytes that have been passed.
    pub fn open(path: &Path, follow: bool, progress: Arc<AtomicU64>) -> io::Result<Raw> {
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            return Err(io::Error::other("it is a folder: name the files in it"));
        }
        let path = path.to_owned();
        if !metadata.is_file() {
            return Ok(Raw::Pipe(Pipe::spawn(move || File::open(path))));
        }
        let file = File::open(&path)?;
        Ok(Raw::File(DiskFile { file, offset: 0, followed: follow.then_some(path), witness: Vec::new(), progress }))
    }

    pub fn stdin() -> Raw {
        Raw::Pipe(Pipe::spawn(|| Ok(io::stdin())))
    }
}

impl Read for Raw {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Raw::File(file) => file.read(buffer),
            Raw::Pipe(pipe) => pipe.read(buffer),
        }
    }
}

pub struct DiskFile {
    file: File,
    offset: u64,
    followed: Option<PathBuf>,
    /// The bytes just before `offset`.
    witness: Vec<u8>,
    progress: Arc<AtomicU64>,
}

impl DiskFile {
    pub fn seek(&mut self, offset: u64) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.progress.fetch_add(offset.saturating_sub(self.offset), Ordering::Relaxed);
        self.offset = offset;
        self.witness.clear();
        Ok(())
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

/// A blocking reader, moved to a thread of its own.
pub struct Pipe {
    blocks: Receiver<io::Result<Vec<u8>>>,
    block: io::Cursor<Vec<u8>>,
    waiting_since: Option<Instant>,
}

impl Pipe {
    fn spawn<R: Read>(open: impl FnOnce() -> io::Result<R> + Send + 'static) -> Pipe {
        let (sender, blocks) = mpsc::sync_channel(64);
        thread::spawn(move || {
            let pump = || {
                let mut reader = open()?;
                let mut block = vec![0; PIPE_BLOCK];
                loop {
                    match reader.read(&mut block) {
                        Ok(count) if count > 0 && sender.send(Ok(block[..count].to_vec())).is_ok() => {}
                        Ok(_) => return Ok(()),
                        Err(error) if error.kind() == ErrorKind::Interrupted => {}
                        Err(error) => return Err(error),
                    }
                }
            };
            if let Err(error) = pump() {
                sender.send(Err(error)).ok();
            }
        });
        Pipe { blocks, block: io::Cursor::default(), waiting_since: None }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            let is_live = (1..BULK).contains(&self.block.get_ref().len());
            let patience = if is_live { Duration::ZERO } else { PIPE_PATIENCE };
            match self
                .blocks
                .recv_timeout(patience.saturating_sub(self.waiting_since.get_or_insert_with(Instant::now).elapsed()))
            {
                Ok(block) => self.block = io::Cursor::new(block?),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
                Err(RecvTimeoutError::Timeout) => {
                    (self.block, self.waiting_since) = (io::Cursor::default(), None);
                    return Err(ErrorKind::WouldBlock.into());
                }
            }
        }
        self.block.read(buffer)
    }
}
