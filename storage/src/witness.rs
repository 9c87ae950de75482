//! A note of the latest commit, outside the index.
//!
//! One bit of redb's header, which no checksum covers, chooses between its last two commits. Flipped after a crash, it
//! would silently undo the last. So each commit, once durable, writes its number to the lock file. The note is never
//! synced and can only be behind: one that is ahead of the index proves a loss.

use crate::disk::{Access, Folder};
use crate::index::Index;
use crate::{Result, lock};

fn note(commit: u64) -> Vec<u8> {
    let number = commit.to_le_bytes();
    [&number[..], &crc32fast::hash(&number).to_le_bytes()].concat()
}

pub(crate) fn record(store: &Folder, commit: u64) {
    if store.durable {
        // The commit stands without it.
        let _ = store.open(lock::FILE, Access::Create).and_then(|file| file.write_at(0, &note(commit)));
    }
}

pub(crate) fn check(store: &Folder, index: &Index) -> Result<()> {
    let bytes =
        store.open(lock::FILE, Access::Read).and_then(|file| file.read_at(0, note(0).len())).unwrap_or_default();
    let noted = bytes.first_chunk().map(|number| u64::from_le_bytes(*number)).filter(|&commit| bytes == note(commit));
    let head = index.read()?.head;
    match noted {
        Some(noted) if noted > head.commit => Err(index.damaged(format_args!(
            "it ends at commit {}, but commit {noted} was made (to go on without what is lost, remove {})",
            head.commit,
            store.path.join(lock::FILE).display()
        ))),
        _ => Ok(()),
    }
}
