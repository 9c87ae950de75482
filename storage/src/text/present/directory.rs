//! tantivy's read-only view of the files that are packed into a shard.

use std::io;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use tantivy::directory::error::{DeleteError, OpenReadError, OpenWriteError};
use tantivy::directory::{FileHandle, OwnedBytes, WatchCallback, WatchHandle, WritePtr};
use tantivy::{Directory, HasLen};

use crate::block::Array;
use crate::pages::Pages;

#[derive(Debug, Clone)]
pub(super) struct PackedFiles {
    pub pages: Arc<Pages>,
    pub files: Arc<[(String, Array)]>,
}

impl PackedFiles {
    fn find(&self, path: &Path) -> Option<Range<usize>> {
        self.files.iter().find(|(name, _)| Path::new(name) == path)?.1.range()
    }
}

fn read_only() -> io::Error {
    io::ErrorKind::ReadOnlyFilesystem.into()
}

impl Directory for PackedFiles {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        let range = self.find(path).ok_or_else(|| OpenReadError::FileDoesNotExist(path.into()))?;
        Ok(Arc::new(PackedFile { pages: Arc::clone(&self.pages), range }))
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        Ok(self.find(path).is_some())
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        let bytes = self.open_read(path)?.read_bytes();
        Ok(bytes.map_err(|error| OpenReadError::wrap_io_error(error, path.into()))?.to_vec())
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        Err(OpenWriteError::wrap_io_error(read_only(), path.into()))
    }

    fn atomic_write(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(read_only())
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        Err(DeleteError::IoError { io_error: Arc::new(read_only()), filepath: path.into() })
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

#[derive(Debug)]
struct PackedFile {
    pages: Arc<Pages>,
    range: Range<usize>,
}

impl HasLen for PackedFile {
    fn len(&self) -> usize {
        self.range.len()
    }
}

impl FileHandle for PackedFile {
    fn read_bytes(&self, part: Range<usize>) -> io::Result<OwnedBytes> {
        let range = self.range.start + part.start..self.range.start + part.end;
        self.pages.get(range.clone()).ok_or(io::ErrorKind::InvalidData)?;
        Ok(OwnedBytes::new(Verified(PackedFile { pages: Arc::clone(&self.pages), range })))
    }
}

/// Mapped bytes that have passed their checksums.
struct Verified(PackedFile);

impl Deref for Verified {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.pages.get(self.0.range.clone()).unwrap_or_default()
    }
}

// SAFETY: the bytes are in a map that an `Arc` keeps alive, so they stay where they are when this is moved.
#[allow(unsafe_code)]
unsafe impl stable_deref_trait::StableDeref for Verified {}
