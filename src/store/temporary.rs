//! The folders of temporary stores, which lie among other users' files and may outlive a process that is killed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Once;

use tempfile::TempDir;

const PREFIX: &str = "whilst-";
/// Locked for as long as the folder is in use. It holds the folder's name, so that a copy is not taken for a leftover.
const MARK: &str = ".temporary";

#[derive(Debug)]
pub(super) struct Temporary {
    _mark: File,
    folder: TempDir,
}

impl Temporary {
    /// The first in a process also removes those that killed processes of the same user have left.
    pub fn new() -> io::Result<Temporary> {
        static SWEEP: Once = Once::new();
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir()?;
        let mut mark = File::create_new(folder.path().join(MARK))?;
        mark.lock()?;
        mark.write_all(name(folder.path()))?;
        SWEEP.call_once(|| _ = sweep(folder.path()));
        Ok(Temporary { _mark: mark, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn name(folder: &Path) -> &[u8] {
    folder.file_name().unwrap_or_default().as_encoded_bytes()
}

fn sweep(ours: &Path) -> io::Result<()> {
    let user = owner(&ours.metadata()?);
    for entry in fs::read_dir(ours.parent().unwrap_or(ours))?.flatten() {
        let (folder, mark) = (entry.path(), entry.path().join(MARK));
        // A folder is named in its mark only once that is locked.
        let is_left = name(&folder).starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|found| found.is_dir() && owner(&found) == user)
            && fs::read(&mark).is_ok_and(|text| text == name(&folder))
            && File::open(&mark).is_ok_and(|mark| mark.try_lock().is_ok());
        if is_left {
            fs::remove_dir_all(&folder).ok();
        }
    }
    Ok(())
}

#[cfg(unix)]
fn owner(file: &fs::Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::uid(file)
}

/// Each user has a temporary folder of their own.
#[cfg(not(unix))]
fn owner(_: &fs::Metadata) -> u32 {
    0
}
