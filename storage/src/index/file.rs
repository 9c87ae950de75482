//! Opening the redb file, taking turns to write it, and making sense of its failures.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use redb::{
    CompactionMode, ConcurrencyMode, Database, ReadOnlyDatabase, ReadTransaction, ReadableDatabase, TransactionError,
    WriteTransaction,
};

use crate::disk::{Access, Folder, no_locks};
use crate::lock::{Lock, Waiting};
use crate::options::Options;
use crate::{Error, ErrorKind, Result};

pub(crate) const FILE: &str = "index.redb";
const CACHE_BYTES: usize = 4 << 20;
/// How long to wait for a process that is opening or repairing the file.
const OPEN_PATIENCE: Duration = Duration::from_secs(30);
/// A waiting writer that was suspended holds up the others for no longer than this.
const QUEUE_PATIENCE: Duration = Duration::from_millis(50);
/// Locked during a write transaction, by the protocol in redb's design notes. Only the report of a wait depends on it.
const WRITER_BYTE: u64 = 1 << 62;

pub(super) enum Handle {
    Reader(ReadOnlyDatabase),
    Writer(Database),
}

pub(crate) struct Index {
    pub(super) store: Folder,
    name: String,
    path: PathBuf,
    /// Of the file that was opened.
    identity: Option<u128>,
    access: Access,
    options: Options,
    /// `None` after a failure, since redb must then be opened again.
    handle: Mutex<Option<Arc<Handle>>>,
    /// Opening waits for the write lock, so it must not hold `handle`, which a writer that fails needs.
    opening: Mutex<()>,
}

impl Index {
    fn new(store: &Folder, name: String, access: Access, options: &Options) -> Index {
        let path = store.path.join(&name);
        let (handle, opening) = Default::default();
        Index { store: store.clone(), name, path, identity: None, access, options: options.clone(), handle, opening }
    }

    pub fn open(store: &Folder, access: Access, options: &Options) -> Result<Index> {
        let access = if access == Access::Read { Access::Read } else { Access::Write };
        let index = Index::new(store, FILE.into(), access, options);
        index.handle()?;
        Ok(Index { identity: store.identity(FILE)?, ..index })
    }

    /// The file is built under another name, so that one which exists is whole.
    pub(super) fn build(store: &Folder, options: &Options, fill: impl FnOnce(&Index) -> Result<()>) -> Result<()> {
        let draft = Index::new(store, format!("{FILE}.new"), Access::Create, options);
        store.remove(&draft.name)?;
        fill(&draft)?;
        if let Some(Handle::Writer(database)) = draft.slot().take().and_then(Arc::into_inner) {
            database.close().map_err(|error| draft.explain(error.into()))?;
        }
        store.rename(&draft.name, FILE)
    }

    fn slot(&self) -> MutexGuard<'_, Option<Arc<Handle>>> {
        self.handle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn handle(&self) -> Result<Arc<Handle>> {
        if let Some(handle) = self.slot().clone() {
            return Ok(handle);
        }
        let _alone = self.opening.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(handle) = self.slot().clone() {
            return Ok(handle);
        }
        let handle = Arc::new(self.connect_patiently()?);
        Ok(Arc::clone(self.slot().insert(handle)))
    }

    fn connect_patiently(&self) -> Result<Handle> {
        let (mut waiting, mut access) = (Waiting::new(), self.access);
        loop {
            let patient = waiting.so_far() < OPEN_PATIENCE;
            match self.connect(access) {
                Ok(Ok(handle)) if access == self.access => return Ok(handle),
                Ok(Ok(_repaired)) => {}
                // A writer was killed, and only opening the file for writing repairs it.
                Ok(Err(redb::Error::RepairAborted)) if patient => {
                    access = Access::Write;
                    continue;
                }
                Ok(Err(redb::Error::DatabaseAlreadyOpen)) if patient => waiting.pause(),
                Ok(Err(error)) => return Err(self.explain(error)),
                // A writer that is opening the file looks the same for a moment.
                Err(error) if error.is_forbidden() && access != self.access => {
                    if waiting.so_far() >= Duration::from_secs(1) {
                        let message = format!("a writer crashed, and recovery needs write access: {error}");
                        return Err(Error::new(ErrorKind::Io, message));
                    }
                    waiting.pause();
                }
                Err(error) => return Err(error),
            }
            access = self.access;
        }
    }

    fn connect(&self, access: Access) -> Result<Result<Handle, redb::Error>> {
        let file = match self.store.open(&self.name, access) {
            Err(error) if error.is_missing_file() => return Err(self.damaged("it is missing")),
            file => file?,
        };
        // redb would start an empty file afresh.
        if access != Access::Create && file.size()? == 0 {
            return Err(self.damaged("it is empty"));
        }
        // redb would wait for another writer in silence, and for ever.
        if access == Access::Write && file.is_locked(WRITER_BYTE)? {
            self.in_turn(|| Ok((!file.is_locked(WRITER_BYTE)?).then_some(())))?;
        }
        let mut builder = Database::builder();
        builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(CACHE_BYTES);
        builder.set_check_integrity_on_open(true);
        Ok(unwound(|| match access {
            Access::Read => Ok(Handle::Reader(builder.open_read_only_with_backend(file)?)),
            Access::Write | Access::Create => Ok(Handle::Writer(builder.create_with_backend(file)?)),
        }))
    }

    pub(super) fn begin_read(&self) -> Result<(Arc<Handle>, ReadTransaction)> {
        let handle = self.handle()?;
        let inner = self.attempt(|| match &*handle {
            Handle::Reader(database) => Ok(database.begin_read()?),
            Handle::Writer(database) => Ok(database.begin_read()?),
        })?;
        Ok((handle, inner))
    }

    pub(super) fn check_identity(&self) -> Result<()> {
        // Segments are found by name, so these would be another store's, and a write would damage it.
        if self.store.identity(&self.name)? != self.identity {
            let message = format!("{} has been removed, moved or replaced: open it again", self.store.path.display());
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        Ok(())
    }

    pub(super) fn begin_write(&self) -> Result<(Arc<Handle>, WriteTransaction)> {
        let handle = self.handle()?;
        let Handle::Writer(database) = &*handle else { return Err(self.read_only()) };
        let inner = self.in_turn(|| {
            self.attempt(|| match database.try_begin_write() {
                Err(TransactionError::WouldBlock) => Ok(None),
                begun => Ok(Some(begun?)),
            })
        })?;
        Ok((handle, inner))
    }

    /// Calls `ask` until no other writer is in its way, with the patience and the reports that the options ask for.
    fn in_turn<T>(&self, ask: impl Fn() -> Result<Option<T>>) -> Result<T> {
        let (mut waiting, mut reported) = (Waiting::new(), 0);
        let _place = Lock::Queue.take(&self.store, QUEUE_PATIENCE)?;
        loop {
            if let Some(answer) = ask()? {
                return Ok(answer);
            }
            let waited = waiting.so_far();
            if self.options.patience.is_some_and(|patience| waited >= patience) {
                let message = format!("another writer has held {} for {waited:.1?}", self.store.path.display());
                return Err(Error::new(ErrorKind::Busy, message));
            }
            if let Some(report) = self.options.on_wait.as_ref().filter(|_| waited.as_secs() > reported) {
                reported = waited.as_secs();
                report(waited);
            }
            waiting.pause();
        }
    }

    /// Gives the file's free pages back, if a moment comes when no transaction is open in any process.
    pub fn shrink(&self) -> Result<()> {
        let mut waiting = Waiting::new();
        while waiting.so_far() < Duration::from_secs(1) {
            self.handle()?;
            let mut slot = self.slot();
            if let Some(Handle::Writer(database)) = slot.as_mut().and_then(Arc::get_mut) {
                match unwound(|| Ok(database.compact(CompactionMode::Maximum)?)) {
                    Ok(_) => break,
                    Err(redb::Error::TransactionInProgress) => {}
                    Err(error) => {
                        *slot = None;
                        return Err(self.explain(error));
                    }
                }
            }
            drop(slot);
            waiting.pause();
        }
        Ok(())
    }

    pub(super) fn attempt<T>(&self, call: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
        unwound(call).map_err(|error| {
            let failed = self.slot().take();
            // Closing it may write, so the slot is let go first.
            drop(failed);
            self.explain(error)
        })
    }

    fn explain(&self, error: redb::Error) -> Error {
        use redb::Error::*;
        match error {
            Io(error) if matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof) => {
                self.damaged(error)
            }
            Io(error) => Error::io("use", &self.path, error),
            Unsupported => Error::io("lock", &self.path, no_locks()),
            // The last two follow a failure or a panic in this process, and say nothing of the file.
            PreviousIo | Backend(_) | DatabaseClosed | ValueTooLarge(_) | TransactionPoisoned | LockPoisoned(_) => {
                Error::io("use", &self.path, io::Error::other(error.to_string()))
            }
            DatabaseAlreadyOpen | LockProtocolMismatch | RepairAborted => {
                Error::new(ErrorKind::Busy, format!("cannot open {}: {error}", self.path.display()))
            }
            Corrupted(damage) => self.damaged(damage),
            other => self.damaged(other),
        }
    }

    pub fn damaged(&self, damage: impl std::fmt::Display) -> Error {
        Error::corrupt(&self.path, damage)
    }

    pub(super) fn read_only(&self) -> Error {
        Error::new(ErrorKind::Unsupported, format!("{} is open only for reading", self.store.path.display()))
    }
}

fn unwound<T>(call: impl FnOnce() -> Result<T, redb::Error>) -> Result<T, redb::Error> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err(redb::Error::Corrupted("a page is malformed".into())))
}
