//! An open store.

mod blocks;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::catalog::Catalog;
use crate::codec::Codec;
use crate::disk::{Access, Folder};
use crate::index::{Index, Table, Tx};
use crate::lock::{Claim, Lock};
use crate::model::Timestamp;
use crate::options::Options;
use crate::{Error, ErrorKind, Result, format, witness};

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
        let store = Folder::new(Arc::clone(&options.disk), dir, options.durable);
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

    pub fn position(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.0.index.read()?.get(Table::Positions, key)
    }

    /// The positions whose keys begin with a text, each with the rest of its key.
    pub fn positions_under(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        // No text holds this byte.
        let keys = prefix.as_bytes().to_vec()..[prefix.as_bytes(), &[0xff]].concat();
        let mut found = Vec::new();
        self.0.index.read()?.each(Table::Positions, keys, |key, value| {
            found.push((String::from_utf8_lossy(key.get(prefix.len()..)?).into_owned(), Vec::from_bytes(value)?));
            Some(())
        })?;
        Ok(found)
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

    pub(crate) fn latest_catalog(&self) -> Result<Arc<Catalog>> {
        self.catalog(&self.0.index.read()?)
    }

    /// The catalog as a transaction that has changed nothing sees it.
    pub(crate) fn catalog(&self, tx: &Tx<'_>) -> Result<Arc<Catalog>> {
        let known = self.latest().clone().filter(|catalog| catalog.head == tx.head);
        known.map_or_else(|| Ok(self.remember(Catalog::load(tx)?)), Ok)
    }

    pub(crate) fn remember(&self, catalog: Catalog) -> Arc<Catalog> {
        Arc::clone(self.latest().insert(Arc::new(catalog)))
    }

    fn latest(&self) -> MutexGuard<'_, Option<Arc<Catalog>>> {
        self.0.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
