//! The directory of a store: its `FORMAT` file, and how it comes to be.

use std::path::Path;
use std::time::Duration;

use crate::catalog::{FORMAT, Head, READABLE, other_format};
use crate::disk::{Access, Folder};
use crate::index::{self, Index, Tx};
use crate::lock::{self, Lock};
use crate::options::Options;
use crate::{Error, ErrorKind, Result};

const FILE: &str = "FORMAT";
pub(crate) const SEGMENTS: &str = "segments";
pub(crate) const TEXT: &str = "text";

#[cfg(target_endian = "big")]
compile_error!("columns are read in place, so a store needs a little-endian machine");

/// The checksum tells a damaged file from a newer one.
fn line(version: u32) -> String {
    let text = format!("whilst store {version}");
    format!("{text} {:08x}\n", crc32fast::hash(text.as_bytes()))
}

/// Succeeds if the directory is a store that this version can read.
pub(crate) fn check(store: &Folder) -> Result<()> {
    let path = store.path.join(FILE);
    let file = match store.open(FILE, Access::Read) {
        Err(error) if error.is_missing_file() || error.io_kind() == Some(std::io::ErrorKind::NotADirectory) => {
            if error.is_missing_file() && !store.child(SEGMENTS).list()?.is_empty() && holds_index(store)? {
                return Err(Error::corrupt(&store.path, "its FORMAT file is missing"));
            }
            return Err(Error::new(ErrorKind::NotFound, format!("there is no store at {}", store.path.display())));
        }
        file => file?,
    };
    let bytes = file.read_at(0, file.size()?.min(64) as usize)?;
    let text = String::from_utf8_lossy(&bytes);
    match text.split(' ').nth(2).and_then(|version| version.parse().ok()).filter(|&version| text == line(version)) {
        Some(version) if READABLE.contains(&version) => Ok(()),
        Some(version) => Err(other_format(&store.path, version)),
        None => Err(Error::corrupt(&path, "it does not name a format")),
    }
}

/// Whether a directory of the operating system holds a store, of any format and in any state.
pub fn is_store(dir: &Path) -> bool {
    dir.join(SEGMENTS).is_dir() && [FILE, index::FILE].iter().any(|name| dir.join(name).is_file())
}

fn holds_index(store: &Folder) -> Result<bool> {
    Ok(store.list()?.iter().any(|(name, _)| name == index::FILE))
}

/// Makes an empty store, unless one is there. It finishes what a crash, or another process, has begun.
pub(crate) fn create(store: &Folder, options: &Options) -> Result<()> {
    let absent = || match check(store) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
        checked => checked.map(|()| false),
    };
    if !absent()? {
        return Ok(());
    }
    let ours = [FILE, index::FILE, lock::FILE, SEGMENTS, TEXT];
    let names = store.list()?;
    // A hidden file, or the root of a file system, does not make a directory someone else's.
    let foreign = |name: &str| !name.starts_with('.') && name != "lost+found" && !ours.contains(&name);
    if names.iter().any(|(name, _)| foreign(name.strip_suffix(".new").unwrap_or(name))) && absent()? {
        let message = format!("{} is not a store, and is not empty", store.path.display());
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    store.create()?;
    let _alone = Lock::Creation.take(store, Duration::MAX)?;
    if !absent()? {
        return Ok(());
    }
    if !store.child(SEGMENTS).list()?.is_empty() {
        return Err(Error::corrupt(&store.path, format_args!("{FILE} and {} are missing", index::FILE)));
    }
    store.child(SEGMENTS).create()?;
    finish(store, options, FORMAT, |tx| tx.put_head(Head::EMPTY))
}

/// Writes the index, with what `fill` puts in it, and then the file that makes the directory a store.
pub(crate) fn finish(
    store: &Folder,
    options: &Options,
    format: u32,
    fill: impl FnOnce(&mut Tx<'_>) -> Result<()>,
) -> Result<()> {
    if !holds_index(store)? {
        Index::create(store, options, fill)?;
    }
    // A process that was killed may have renamed the index and no more.
    store.sync()?;
    store.replace(FILE, line(format).as_bytes())
}

/// For the writer that is about to make an older store's first commit, which raises the number in the index too.
pub(crate) fn raise(store: &Folder) -> Result<()> {
    store.replace(FILE, line(FORMAT).as_bytes())
}
