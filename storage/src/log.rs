//! An open store.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use crate::catalog::{Catalog, Head};
use crate::disk::{Disk, Folder, Os};
use crate::index::{Index, Table, Tx};
use crate::lock::{Claim, Lock};
use crate::model::Timestamp;
use crate::{Error, ErrorKind, Result, Snapshot, Txn, format, text, witness};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Creates it if it is not there.
    Create,
    Write,
    Read,
}

#[derive(Clone)]
pub struct Options {
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// False, for a temporary store, skips every fsync and leaves text unindexed.
    pub durable: bool,
    /// Called once a second, with the time so far, while another writer keeps a write waiting.
    pub on_wait: Option<Arc<dyn Fn(Duration) + Send + Sync>>,
    /// How long a write waits before it fails as `Busy`. `None` is for ever.
    pub patience: Option<Duration>,
    pub disk: Arc<dyn Disk>,
    pub tuning: Tuning,
}

/// The sizes at which a store changes how it keeps rows. Tests make them small; no answer depends on them.
#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    /// The most rows in a block. The tail holds under half as many, and a quarter as many at once go past it.
    pub block_rows: usize,
    /// A series' unsealed blocks are folded into one when there are this many.
    pub tail_blocks: u64,
    /// A segment takes at least this much before another is begun.
    pub segment_bytes: u64,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            clock: Arc::new(system_time),
            durable: true,
            on_wait: None,
            patience: None,
            disk: Arc::new(Os),
            tuning: Tuning { block_rows: crate::block::ROWS, tail_blocks: 32, segment_bytes: 4 << 20 },
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("durable", &self.durable).finish_non_exhaustive()
    }
}

fn system_time() -> Timestamp {
    let nanos = |since: Duration| i64::try_from(since.as_nanos()).unwrap_or(i64::MAX);
    let since = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
    Timestamp::from_nanos(since.map_or_else(|before| -nanos(before.duration()), nanos))
}

/// A handle that threads can clone and share. After an I/O error it reopens its files by itself.
#[derive(Clone)]
pub struct Log(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub store: Folder,
    pub segments: Folder,
    pub index: Index,
    pub options: Options,
    latest: Mutex<Option<Arc<Catalog>>>,
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Log").field(&self.dir()).finish()
    }
}

impl Log {
    pub fn open(dir: &Path, access: Access, options: Options) -> Result<Log> {
        let store = Folder { disk: Arc::clone(&options.disk), path: dir.into(), durable: options.durable };
        match access {
            Access::Create => format::create(&store, &options)?,
            Access::Write | Access::Read => format::check(&store)?,
        }
        if access != Access::Read {
            // Its creator may have been killed just before doing this.
            store.sync()?;
        }
        let (index, segments) = (Index::open(&store, access, &options)?, store.child(format::SEGMENTS));
        witness::check(&store, &index)?;
        Ok(Log(Arc::new(Shared { store, segments, index, options, latest: Mutex::default() })))
    }

    pub fn dir(&self) -> &Path {
        &self.0.store.path
    }

    /// The machine clock.
    pub fn now(&self) -> Timestamp {
        (self.0.options.clock)().clamp(Timestamp::MIN, Timestamp::MAX)
    }

    /// It takes microseconds when nothing was committed since the last one, so it can be used to poll.
    pub fn snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot::new(self.clone(), self.catalog(&self.0.index.read()?)?))
    }

    /// One atomic and durable commit, or no I/O if `body` changes nothing. An `Err` aborts it, and `body` must pass on
    /// every error that a [`Txn`] gives it.
    pub fn write<T, E: From<Error>>(&self, body: impl FnOnce(&mut Txn<'_>) -> Result<T, E>) -> Result<T, E> {
        let (result, [before, after]) = Txn::begin(self)?.run(body)?;
        text::after_commit(self, &before, &after);
        Ok(result)
    }

    pub fn position(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.0.index.read()?.get(Table::Positions, key)
    }

    /// Holds a monitor's name until the claim is dropped or the process ends. `Busy` if another holds it.
    pub fn claim(&self, monitor: &str) -> Result<Claim> {
        // A process that was just killed may need a moment to let go.
        let claim = Lock::Monitor(monitor).take(&self.0.store, Duration::from_millis(200))?;
        claim.ok_or_else(|| Error::new(ErrorKind::Busy, format!("monitor {monitor} is already running")))
    }

    pub fn is_claimed(&self, monitor: &str) -> Result<bool> {
        Lock::Monitor(monitor).is_held(&self.0.store)
    }

    /// The catalog as a transaction that has changed nothing sees it.
    pub(crate) fn catalog(&self, tx: &Tx<'_>) -> Result<Arc<Catalog>> {
        let head: Head = tx.require(Table::Head, &[])?;
        let known = self.latest().clone().filter(|catalog| catalog.head == head);
        known.map_or_else(|| Ok(self.remember(Catalog::load(tx)?)), Ok)
    }

    pub(crate) fn remember(&self, catalog: Catalog) -> Arc<Catalog> {
        Arc::clone(self.latest().insert(Arc::new(catalog)))
    }

    fn latest(&self) -> MutexGuard<'_, Option<Arc<Catalog>>> {
        self.0.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
