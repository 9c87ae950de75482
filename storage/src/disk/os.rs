//! The operating system's files.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::Path;
use std::sync::Arc;

use redb::StorageBackend;
use redb::backends::FileBackend;

use super::{Access, Disk};
use crate::model::SharedBytes;

#[derive(Debug)]
pub(crate) struct Os;

impl Disk for Os {
    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        // Windows cannot open a directory as a file, and journals its entries itself.
        if cfg!(windows) {
            return Ok(());
        }
        match File::open(path)?.sync_all() {
            // Some file systems, such as the shared folders of virtual machines, have no such call for a directory.
            Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
            synced => synced,
        }
    }

    fn list(&self, path: &Path) -> io::Result<Vec<(String, u64)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            match entry.metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                metadata => files.push((entry.file_name().to_string_lossy().into_owned(), metadata?.len())),
            }
        }
        Ok(files)
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn StorageBackend>> {
        let mut options = OpenOptions::new();
        options.read(true).write(access != Access::Read).create(access == Access::Create);
        Ok(Box::new(FileBackend::new(options.open(path)?)))
    }

    #[allow(unsafe_code)]
    fn map(&self, path: &Path, len: u64) -> io::Result<SharedBytes> {
        let file = File::open(path)?;
        if file.metadata()?.len() < len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let len = usize::try_from(len).map_err(io::Error::other)?;
        // SAFETY: only committed bytes are mapped. No writer changes or truncates those: it appends, or unlinks the file.
        Ok(Arc::new(unsafe { memmap2::MmapOptions::new().len(len).map(&file)? }))
    }

    #[cfg(target_os = "linux")]
    #[allow(unsafe_code)]
    fn write_back(&self, path: &Path) {
        if let Ok(file) = File::open(path) {
            // SAFETY: it takes no pointer, and the file is open.
            unsafe { libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(&file), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
        }
    }

    #[cfg(unix)]
    fn identity(&self, path: &Path) -> io::Result<u128> {
        use std::os::unix::fs::MetadataExt;
        fs::metadata(path).map(|file| u128::from(file.dev()) << 64 | u128::from(file.ino()))
    }

    /// The standard library has no number for a file here, so only a missing one is noticed.
    #[cfg(not(unix))]
    fn identity(&self, path: &Path) -> io::Result<u128> {
        fs::metadata(path).map(|_| 0)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }
}
