//! Every file of a store is reached through [`Disk`], so that tests can lose, tear and fail its writes.

mod os;

use std::fmt::Debug;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use redb::{BackendError, StorageBackend};

pub(crate) use os::Os;

use crate::model::SharedBytes;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Creates it if it is not there.
    Create,
    Write,
    Read,
}

pub trait Disk: Debug + Send + Sync {
    /// Its parent must exist.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    /// Makes durable the files created, renamed and removed in a directory.
    fn sync_dir(&self, path: &Path) -> io::Result<()>;
    /// The name and length of everything in a directory.
    fn list(&self, path: &Path) -> io::Result<Vec<(String, u64)>>;
    /// redb's interface to a file has all that segments and locks need, too.
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn StorageBackend>>;
    /// The first `len` bytes of a file, aligned to 8, which must never change again. `UnexpectedEof` if it is shorter.
    fn map(&self, path: &Path, len: u64) -> io::Result<SharedBytes>;
    /// Begins to write a file out, so that a sync has less to wait for. It promises nothing.
    fn write_back(&self, _path: &Path) {}
    /// What tells a file from any other that takes its name while it is open.
    fn identity(&self, path: &Path) -> io::Result<u128>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
}

/// A directory on a disk, with errors that name the file.
#[derive(Debug, Clone)]
pub(crate) struct Folder {
    disk: Arc<dyn Disk>,
    /// As the caller named it.
    pub path: PathBuf,
    /// What a relative `path` started from, since a process may change its directory while it has a store open.
    base: Arc<Path>,
    pub durable: bool,
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, path: &Path, durable: bool) -> Folder {
        // A process may be allowed in its directory, and not in those above it.
        let base = path.is_relative().then(std::env::current_dir).and_then(Result::ok).filter(|base| base.exists());
        Folder { disk, path: path.into(), base: base.unwrap_or_default().into(), durable }
    }

    pub fn child(&self, name: &str) -> Folder {
        Folder { path: self.path.join(name), ..self.clone() }
    }

    /// Creates it durably, with its parents, unless it is there.
    pub fn create(&self) -> Result<()> {
        let parent = self.path.parent().map(|path| {
            let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
            Folder { path: path.into(), ..self.clone() }
        });
        let Some(parent) = parent.filter(|parent| parent.path != self.path) else { return Ok(()) };
        let mut created = self.disk.create_dir(&self.base.join(&self.path));
        if created.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            parent.create()?;
            created = self.disk.create_dir(&self.base.join(&self.path));
        }
        match created {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(Error::io("create", &self.path, error)),
            // A user may own a directory in one that they cannot read, and so cannot sync.
            _ => parent.sync().or_else(|error| if error.is_forbidden() { Ok(()) } else { Err(error) }),
        }
    }

    pub fn sync(&self) -> Result<()> {
        if !self.durable {
            return Ok(());
        }
        self.disk.sync_dir(&self.base.join(&self.path)).map_err(|error| Error::io("sync", &self.path, error))
    }

    /// Nothing, if the directory is missing.
    pub fn list(&self) -> Result<Vec<(String, u64)>> {
        match self.disk.list(&self.base.join(&self.path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            listed => listed.map_err(|error| Error::io("list", &self.path, error)),
        }
    }

    pub fn size(&self) -> Result<u64> {
        Ok(self.list()?.iter().map(|(_, len)| len).sum())
    }

    pub fn open(&self, name: &str, access: Access) -> Result<File> {
        let path = self.path.join(name);
        let inner = self.disk.open(&self.base.join(&path), access).map_err(|error| Error::io("open", &path, error))?;
        Ok(File { inner, path, durable: self.durable })
    }

    pub fn map(&self, name: &str, len: u64) -> Result<SharedBytes> {
        let path = self.path.join(name);
        self.disk.map(&self.base.join(&path), len).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Error::corrupt(&path, format_args!("it is shorter than {len} bytes")),
            _ => Error::io("map", &path, error),
        })
    }

    pub fn write_back(&self, name: &str) {
        if self.durable {
            self.disk.write_back(&self.base.join(&self.path).join(name));
        }
    }

    /// `None` if the file is missing.
    pub fn identity(&self, name: &str) -> Result<Option<u128>> {
        let path = self.path.join(name);
        match self.disk.identity(&self.base.join(&path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => found.map(Some).map_err(|error| Error::io("find", &path, error)),
        }
    }

    /// Gives a file these contents, durably and all at once.
    pub fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let draft = format!("{name}.new");
        let file = self.open(&draft, Access::Create)?;
        file.resize(0)?;
        file.write_at(0, bytes)?;
        file.sync()?;
        drop(file);
        self.rename(&draft, name)
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        let from = self.path.join(from);
        let renamed = self.disk.rename(&self.base.join(&from), &self.base.join(&self.path).join(to));
        renamed.map_err(|error| Error::io("rename", &from, error))?;
        self.sync()
    }

    /// A file that is already gone is no error.
    pub fn remove(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        match self.disk.remove(&self.base.join(&path)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io("remove", &path, error)),
            _ => Ok(()),
        }
    }
}

#[derive(Debug)]
pub(crate) struct File {
    inner: Box<dyn StorageBackend>,
    path: PathBuf,
    durable: bool,
}

impl File {
    fn named<T>(&self, verb: &str, result: Result<T, BackendError>) -> Result<T> {
        result.map_err(|error| match error {
            BackendError::Io(error) => Error::io(verb, &self.path, error),
            BackendError::Unsupported => Error::io(verb, &self.path, no_locks()),
            other => Error::io(verb, &self.path, io::Error::other(other.to_string())),
        })
    }

    pub fn size(&self) -> Result<u64> {
        self.named("measure", self.len())
    }

    pub fn read_at(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.named("read", self.read(offset, &mut bytes))?;
        Ok(bytes)
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.named("write", self.write(offset, bytes))
    }

    pub fn resize(&self, len: u64) -> Result<()> {
        self.named("resize", self.set_len(len))
    }

    pub fn sync(&self) -> Result<()> {
        self.named("sync", self.sync_data())
    }

    /// Locks one byte until the file is dropped, unless another holds it.
    pub fn try_lock(&self, byte: u64) -> Result<bool> {
        self.named("lock", self.try_lock_range(Bound::Included(byte), Bound::Included(byte)))
    }

    pub fn is_locked(&self, byte: u64) -> Result<bool> {
        self.named("lock", self.query_lock_range(Bound::Included(byte), Bound::Included(byte)))
    }
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $ty:ty),*) -> $output:ty;)*) => {$(
        fn $name(&self, $($argument: $ty),*) -> Result<$output, BackendError> {
            self.inner.$name($($argument),*)
        }
    )*};
}

impl StorageBackend for File {
    fn sync_data(&self) -> Result<(), BackendError> {
        if self.durable { self.inner.sync_data() } else { Ok(()) }
    }

    forward! {
        len() -> u64;
        read(offset: u64, out: &mut [u8]) -> ();
        write(offset: u64, data: &[u8]) -> ();
        set_len(len: u64) -> ();
        close() -> ();
        try_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        try_lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        lock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> ();
        unlock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        query_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
    }
}

/// Locks are all that a backend may lack.
pub(crate) fn no_locks() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "a store needs a system and a file system with byte-range locks")
}

/// Bytes in memory, aligned as a mapped file's are.
pub(crate) fn aligned(bytes: &[u8]) -> SharedBytes {
    let mut copy = rkyv::util::AlignedVec::<16>::with_capacity(bytes.len());
    copy.extend_from_slice(bytes);
    Arc::new(copy)
}
