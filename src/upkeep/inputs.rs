//! What the readers of files have noted of each input, for the status.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::Path;

use serde::{Deserialize, Serialize};
use whilst_storage::Log;

use crate::Result;

const PREFIX: &str = "input:";

#[derive(Deserialize)]
struct Trail {
    path: String,
    followed: bool,
    rejected: u64,
    file: Option<File>,
    read: u64,
}

#[derive(Deserialize)]
struct File {
    inode: u64,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct InputStatus {
    pub path: String,
    pub followed: bool,
    pub rejected: u64,
    pub unread_bytes: u64,
}

impl InputStatus {
    /// The inputs that have been followed, or have rejected rows or unread bytes.
    pub fn all(log: &Log) -> Result<Vec<InputStatus>> {
        let mut inputs = BTreeMap::<String, InputStatus>::new();
        // A program's own positions may have any name.
        for trail in log.positions_under(PREFIX)?.iter().flat_map(|(_, bytes)| serde_json::from_slice::<Trail>(bytes)) {
            let input = inputs.entry(trail.path.clone()).or_default();
            input.followed |= trail.followed;
            input.rejected = input.rejected.saturating_add(trail.rejected);
            input.unread_bytes = input.unread_bytes.max(trail.unread());
            input.path = trail.path;
        }
        Ok(inputs.into_values().filter(|it| it.followed || it.rejected > 0 || it.unread_bytes > 0).collect())
    }
}

impl Trail {
    /// From the file as it is now, so that it grows while nothing reads.
    fn unread(&self) -> u64 {
        let path = Path::new(&self.path);
        let is_read = |found: &Metadata| self.file.as_ref().is_some_and(|file| file.inode == inode(found));
        let live = fs::metadata(path).ok().filter(|found| found.is_file() && path.is_absolute());
        if let Some(live) = live.as_ref().filter(|live| is_read(live)) {
            return live.len().checked_sub(self.read).unwrap_or(live.len());
        }
        if !self.followed {
            return 0;
        }
        let beside = path.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let renamed = beside.flat_map(|entry| entry.metadata()).find(is_read);
        live.map_or(0, |live| live.len()) + renamed.map_or(0, |old| old.len().saturating_sub(self.read))
    }
}

#[cfg(unix)]
fn inode(file: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(file)
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> u64 {
    0
}
