//! Parsing on one thread while another commits.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TrySendError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use whilst::{Change, Match, Monitor, Rules, Store, TableChange, Timestamp, Watermark};

use super::batch::Load;
use super::merge::{Merge, Sequel};
use super::summary::Summary;
use super::table_watch::TableWatch;
use crate::decode::{Latest, check_annotations};
use crate::error::{Error, ErrorKind, Result};
use crate::infer::growing_types;
use crate::notice::{Notice, Notices};

/// How often files that are followed are looked at.
const REST: Duration = Duration::from_millis(20);
/// For how long it is believed that the inputs had nothing more.
const FRESH: Duration = Duration::from_secs(1);

/// How far the inputs have got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// More rows are on their way.
    Backlog,
    /// The inputs have nothing more for now.
    CaughtUp,
    /// The inputs have ended, or failed.
    Done,
}

/// Reads the inputs anew, from their stored positions.
pub type Reopen = Box<dyn Fn() -> Merge + Send>;

/// A load, as the thread that reads hands it over.
struct Read {
    load: Load,
    sequel: Sequel,
    /// When its reading began, and when it ended.
    began: SystemTime,
    as_of: Instant,
    /// Of the catalogue that it was read under.
    edition: u64,
    /// How far the inputs had got.
    watermarks: Vec<Watermark>,
}

/// Inputs on their way into a store. A thread reads ahead, and rows are committed only by the calls here.
///
/// After an error the feed has ended, and the rows before the fault are stored. Dropping it loses nothing of a file,
/// which a new feed takes up where this one stopped. For a pipe, call [`stop`](Feed::stop) and [`finish`](Feed::finish).
pub struct Feed {
    store: Store,
    loads: Receiver<Read>,
    catalogue: Latest,
    /// Of the catalogue under which the last load was read.
    edition: u64,
    /// Pipes cannot be read anew.
    reopen: Option<Reopen>,
    stop: Arc<AtomicBool>,
    flow: Flow,
    follows: bool,
    /// Of all inputs, if they have one.
    size: Option<u64>,
    bytes_read: Arc<AtomicU64>,
    /// When the last load was read.
    as_of: Instant,
    /// Of the inputs that were open then.
    watermarks: Vec<Watermark>,
    tables: TableWatch,
    summary: Summary,
    notices: Notices,
    /// Held back by `poll` until the rows before it have given their matches.
    failure: Option<Error>,
}

impl Feed {
    pub(super) fn start(
        store: Store,
        catalogue: Latest,
        merge: Merge,
        reopen: Option<Reopen>,
        bytes_read: Arc<AtomicU64>,
        size: Option<u64>,
        notices: Notices,
    ) -> Self {
        let (stop, follows) = (Arc::default(), merge.follows());
        let loads = read_ahead(merge, catalogue.clone(), Arc::clone(&stop));
        let (flow, as_of, summary) = (Flow::Backlog, Instant::now(), Summary::default());
        Feed {
            store,
            loads,
            catalogue,
            edition: 0,
            reopen,
            stop,
            flow,
            follows,
            size,
            bytes_read,
            as_of,
            watermarks: vec![Watermark::new(Vec::new(), Some(Timestamp::MIN), Duration::ZERO)],
            tables: TableWatch::default(),
            summary,
            notices,
            failure: None,
        }
    }

    /// Commits the next rows, if they come within `patience`.
    ///
    /// # Errors
    /// [`BadRow`](crate::ErrorKind::BadRow) at a row that is not skipped, [`Changed`](crate::ErrorKind::Changed) or
    /// [`Gap`](crate::ErrorKind::Gap) if a file is not as it was left, [`Unreadable`](crate::ErrorKind::Unreadable) or
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a whole input, and [`Store`](crate::ErrorKind::Store) if
    /// the commit fails. The feed has then ended.
    pub fn step(&mut self, patience: Duration) -> Result<Flow> {
        self.step_after(patience, || {})
    }

    /// As [`step`](Feed::step), but calls `wait` between reading rows and committing them, unless they are only a lookup
    /// table's. That can wait for the [tables](Feed::tables) of other feeds.
    ///
    /// # Errors
    /// As [`step`](Feed::step).
    pub fn step_after(&mut self, patience: Duration, wait: impl FnOnce()) -> Result<Flow> {
        // After a commit has failed, the loads that were read ahead would leave a gap.
        if self.flow == Flow::Done {
            return self.failure.take().map_or(Ok(Flow::Done), Err);
        }
        let Read { mut load, sequel, began, as_of, edition, watermarks } = match self.loads.recv_timeout(patience) {
            Ok(next) => next,
            Err(RecvTimeoutError::Timeout) => return Ok(self.flow),
            Err(RecvTimeoutError::Disconnected) => {
                self.flow = Flow::Done;
                return Err(Error::new(ErrorKind::Unreadable, "reading the inputs stopped before their end"));
            }
        };
        (self.flow, self.as_of, self.edition) = (Flow::Done, as_of, edition);
        if !load.parts.is_empty() {
            wait();
        }
        if !load.commit(&self.store)? {
            return self.take_up_again();
        }
        (self.watermarks, self.tables.seen) = (watermarks, Some(began));
        for table in &load.tables {
            let (TableChange { added, changed, removed, .. }, file) = (table.change, table.path.display());
            if self.follows && added + changed + removed > 0 {
                self.notices.note(format!("{file}: added {added}, changed {changed}, removed {removed}"));
            }
            self.tables.paths.extend((!self.tables.paths.contains(&table.path)).then(|| table.path.clone()));
        }
        self.summary.count(load);
        self.flow = match sequel {
            Sequel::More => Flow::Backlog,
            Sequel::CaughtUp => Flow::CaughtUp,
            Sequel::Done => Flow::Done,
            Sequel::Failed(failure) => return Err(failure),
        };
        Ok(self.flow)
    }

    /// Commits everything up to the end of the inputs. Followed files end only after [`stop`](Feed::stop).
    ///
    /// # Errors
    /// As [`step`](Feed::step).
    pub fn finish(&mut self) -> Result<()> {
        while self.step(FRESH)? != Flow::Done {}
        Ok(())
    }

    /// Commits the next rows, if they come within `patience`, and gives the next matches of a monitor on the same store.
    ///
    /// The machine moves the monitor's clock only while no row is on its way. None once the inputs have ended and all
    /// their matches were given. An error of the inputs also comes after the matches of the rows before it.
    ///
    /// # Errors
    /// Those of [`step`](Feed::step), and [`Store`](crate::ErrorKind::Store) for those of the monitor.
    pub fn poll(&mut self, monitor: &mut Monitor, patience: Duration) -> Result<Option<Vec<Match>>> {
        let changes = self.poll_changes(monitor, patience)?;
        Ok(changes.map(|changes| changes.into_iter().filter_map(Change::into_match).collect()))
    }

    /// As [`poll`](Feed::poll), with the retractions among the matches.
    ///
    /// # Errors
    /// As [`poll`](Feed::poll).
    pub fn poll_changes(&mut self, monitor: &mut Monitor, patience: Duration) -> Result<Option<Vec<Change>>> {
        self.guide(monitor);
        if let Some(changes) = monitor.catch_up_changes()? {
            return Ok(Some(changes));
        }
        if self.flow == Flow::Done {
            return self.failure.take().map_or(Ok(None), Err);
        }
        self.failure = self.step(patience).err();
        self.guide(monitor);
        Ok(Some(match monitor.catch_up_changes()? {
            Some(changes) => changes,
            None if self.has_backlog() || self.failure.is_some() => Vec::new(),
            None => monitor.poll_changes(Duration::ZERO)?,
        }))
    }

    /// Tells a monitor how far each input has got, so that its clock waits for the slowest. [`poll`](Feed::poll) does so by
    /// itself. Call it after each [`step`](Feed::step) of your own.
    pub fn guide(&self, monitor: &mut Monitor) {
        if self.follows {
            monitor.follow();
        }
        monitor.hold_for(self.watermarks().to_vec());
    }

    /// How far each open input has got, for a monitor that has other inputs too. See [`Monitor::hold_for`].
    pub fn watermarks(&self) -> &[Watermark] {
        if self.follows || self.flow != Flow::Done { &self.watermarks } else { &[] }
    }

    /// The lookup tables that it has loaded.
    pub fn tables(&self) -> &TableWatch {
        &self.tables
    }

    /// Declares the types of edited rules, and reads by them from here on. Call it after [`Monitor::reload`].
    ///
    /// The inputs stay open, so no row is lost or stored twice. What was read ahead is committed first; if that fails, the
    /// next step gives the error.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for annotations that no input could follow, and
    /// [`Store`](crate::ErrorKind::Store) if a declaration disagrees with the store. The old types then hold.
    pub fn reload(&mut self, rules: &Rules) -> Result<()> {
        rules.declared_types().into_iter().try_for_each(check_annotations)?;
        self.store.declare(rules)?;
        let types = self.store.types()?;
        let inferred = growing_types(&self.store, &types, "", Some(rules))?;
        let catalogue = self.catalogue.get().next(types, rules, inferred);
        let edition = catalogue.edition;
        self.catalogue.set(catalogue);
        while self.edition < edition && self.flow != Flow::Done {
            self.failure = self.step(FRESH).err();
        }
        Ok(())
    }

    /// Whether rows may be waiting to be committed.
    pub fn has_backlog(&self) -> bool {
        self.flow == Flow::Backlog || (self.flow == Flow::CaughtUp && self.as_of.elapsed() > FRESH)
    }

    /// Ends the inputs after the rows that have been read.
    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    /// How many bytes have been read, and how many there are. None if an input is followed, or is a pipe.
    pub fn progress(&self) -> Option<(u64, u64)> {
        self.size.map(|size| (self.bytes_read.load(Ordering::Relaxed), size))
    }

    /// Takes what there is to tell since the last call.
    pub fn notices(&mut self) -> Vec<Notice> {
        self.notices.take()
    }

    /// What has been stored, also after an error.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    fn take_up_again(&mut self) -> Result<Flow> {
        let reason = "another process is reading the same file into this store; nothing was stored twice";
        let reopen = self.reopen.as_ref().ok_or_else(|| Error::new(ErrorKind::Conflict, reason))?;
        self.bytes_read.store(0, Ordering::Relaxed);
        (self.loads, self.flow) = (read_ahead(reopen(), self.catalogue.clone(), Arc::clone(&self.stop)), Flow::Backlog);
        Ok(self.flow)
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").field("flow", &self.flow).field("summary", &self.summary).finish_non_exhaustive()
    }
}

/// The thread ends with the inputs, or when nobody takes its loads.
fn read_ahead(mut merge: Merge, latest: Latest, stop: Arc<AtomicBool>) -> Receiver<Read> {
    let (sender, loads) = mpsc::sync_channel(1);
    thread::spawn(move || {
        loop {
            let (started, began, catalogue) = (Instant::now(), SystemTime::now(), latest.get());
            let edition = catalogue.edition;
            merge.set_catalogue(catalogue);
            let (load, sequel) = match (stop.load(Ordering::Relaxed), merge.next_load()) {
                (true, (load, Sequel::More | Sequel::CaughtUp)) => (load, Sequel::Done),
                (_, next) => next,
            };
            let is_last = matches!(sequel, Sequel::Done | Sequel::Failed(_));
            let is_idle = matches!(sequel, Sequel::CaughtUp) && load.is_empty();
            let read = Read { load, sequel, began, as_of: Instant::now(), edition, watermarks: merge.watermarks() };
            let is_sent = match sender.try_send(read) {
                Err(TrySendError::Full(mut next)) => {
                    next.load.prepare();
                    sender.send(next).is_ok()
                }
                sent => sent.is_ok(),
            };
            if !is_sent || is_last {
                return;
            }
            if is_idle {
                // A pipe has done its waiting, in a way that its next row cuts short.
                thread::sleep(REST.saturating_sub(started.elapsed()));
            }
        }
    });
    loads
}
