//! The stores of shards. Each is only a cache of its partitions, and is made anew when it cannot serve.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use whilst::{EditOutcome, ErrorKind, Store};

use super::check::{Input, Layout};
use crate::error::{Error, Result};
use crate::kafka::source::Bookmark;
use crate::kafka::topic::Topic;
use crate::plan::Plan;

/// One worker's own folder. Workers that share a file must share no store, or a frozen one would hold its monitor.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn claim(within: &Path) -> Result<Folder> {
        let claim = |number: u32| -> io::Result<Option<Folder>> {
            let path = within.join(format!("worker-{number}"));
            fs::create_dir_all(&path)?;
            let lock = File::create(path.join("lock"))?;
            match lock.try_lock() {
                Ok(()) => Ok(Some(Folder { path, _lock: lock })),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        let claimed =
            (1..).find_map(|number| claim(number).transpose()).unwrap_or(Err(io::ErrorKind::WouldBlock.into()));
        claimed.map_err(|error| Error::store(format!("cannot use the folder {}: {error}", within.display())).fatal())
    }

    pub fn of(&self, partition: i32) -> PathBuf {
        self.path.join(format!("partition-{partition}"))
    }
}

/// An input as a shard finds it.
pub struct Found<'a> {
    pub input: &'a Input,
    pub topic: Topic,
    /// Each partition that the shard reads, and the offset at which it begins.
    pub firsts: Vec<(i32, i64)>,
}

impl Found<'_> {
    /// How far the store has it, in each partition that it has begun.
    pub fn bookmark(&self, store: &Store) -> Result<Bookmark> {
        Bookmark::load(store, &self.topic, &self.input.reading)
    }
}

/// `floor` gives the offset of an input before which the shard needs nothing.
pub fn open(
    path: &Path,
    plan: &Plan,
    layout: &Layout,
    inputs: &[Found<'_>],
    floor: impl Fn(&Found<'_>) -> i64,
) -> Result<Store> {
    let serves = |store: &Store| -> Result<bool> {
        for found in inputs {
            let places = found.bookmark(store)?.places;
            let is_behind = |(partition, first): &(i32, i64)| {
                places.get(partition).is_some_and(|it| it.next < floor(found).max(*first))
            };
            if Bookmark::is_of_another(store, &found.input.name, &found.topic)? || found.firsts.iter().any(is_behind) {
                return Ok(false);
            }
        }
        let monitor = plan.config.monitors[&layout.monitor]
            .configure(store.monitor(&layout.monitor, &plan.rules[&layout.monitor]));
        // Rules that contradict its types, or need rows that its retention has removed.
        let fits = match monitor.preview() {
            Ok(edits) => !edits.iter().any(|edit| matches!(edit.outcome(), EditOutcome::LacksHistory(_))),
            Err(error) => error.diagnostics().is_empty(),
        };
        // One that was left with another name would hold retention back.
        for other in store.monitors()?.iter().filter(|name| **name != layout.monitor) {
            store.drop_monitor(other)?;
        }
        Ok(fits)
    };
    let store = match Store::open(path) {
        Ok(store) if serves(&store)? => Some(store),
        Err(error) if ![ErrorKind::NotFound, ErrorKind::Corrupt].contains(&error.kind()) => return Err(error.into()),
        _ => None,
    };
    let store = match store {
        Some(store) => store,
        None => {
            let removed = fs::remove_dir_all(path)
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) });
            removed.map_err(|error| Error::store(format!("cannot remove {}: {error}", path.display())))?;
            Store::create(path)?
        }
    };
    plan.declare(&store).map(|()| store)
}
