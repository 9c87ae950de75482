//! Parsing on one thread while another commits.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use whilst::{Store, Timestamp};

use super::catalogue::DEFAULT_STREAM;
use super::merge::{Load, Merge, Sequel};
use crate::failure::{Failure, Result, Status};
use crate::interrupt::Interrupt;
use crate::messages;
use crate::progress::Progress;
use crate::text::counted;

/// How often files that are followed are looked at.
const REST: Duration = Duration::from_millis(20);
/// For how long it is believed that the inputs had nothing more.
const FRESH: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// More rows are on their way.
    Backlog,
    CaughtUp,
    Done,
}

/// What was stored of one type on one stream.
#[derive(Debug, Default)]
struct Tally {
    rows: u64,
    times: Option<(Timestamp, Timestamp)>,
}

/// Reads the inputs anew, from their stored positions.
pub type Reopen = Box<dyn Fn() -> Merge>;

pub struct Feed {
    store: Store,
    loads: Receiver<(Load, Sequel, Instant)>,
    /// Pipes cannot be read anew.
    reopen: Option<Reopen>,
    stop: Arc<AtomicBool>,
    flow: Flow,
    progress: Option<(Progress, u64)>,
    bytes_read: Arc<AtomicU64>,
    /// When the last load was read.
    as_of: Instant,
    stored: BTreeMap<(String, String), Tally>,
    rejected: u64,
    rejects: Option<PathBuf>,
}

impl Feed {
    /// `size` is that of all inputs, if they have one and should show a progress bar.
    pub(super) fn start(
        store: Store,
        merge: Merge,
        reopen: Option<Reopen>,
        bytes_read: Arc<AtomicU64>,
        size: Option<u64>,
        rejects: Option<PathBuf>,
    ) -> Self {
        let stop = Arc::default();
        let loads = read_ahead(merge, Arc::clone(&stop));
        let progress = size.map(|size| (Progress::new("reading"), size));
        let (stored, as_of) = (BTreeMap::new(), Instant::now());
        Feed {
            store,
            loads,
            reopen,
            stop,
            flow: Flow::Backlog,
            progress,
            bytes_read,
            as_of,
            stored,
            rejected: 0,
            rejects,
        }
    }

    /// Commits the next load, if it comes within `patience`.
    pub fn step(&mut self, patience: Duration) -> Result<Flow> {
        let (mut load, sequel, as_of) = match self.loads.recv_timeout(patience) {
            Ok(next) => next,
            Err(RecvTimeoutError::Disconnected) if self.flow != Flow::Done => {
                return Err(Failure::input("reading the inputs stopped before their end"));
            }
            Err(_) => return Ok(self.flow),
        };
        (self.flow, self.as_of) = (Flow::Done, as_of);
        if !load.commit(&self.store)? {
            return self.take_up_again();
        }
        self.count(load);
        self.flow = match sequel {
            Sequel::More => Flow::Backlog,
            Sequel::CaughtUp => Flow::CaughtUp,
            Sequel::Done => Flow::Done,
            Sequel::Failed(failure) => return Err(failure),
        };
        if let Some((progress, size)) = &self.progress {
            progress.show(self.bytes_read.load(Ordering::Relaxed), *size);
        }
        Ok(self.flow)
    }

    fn take_up_again(&mut self) -> Result<Flow> {
        let reason = "another process is reading the same file into this store; nothing was stored twice";
        let reopen = self.reopen.as_ref().ok_or_else(|| Failure::new(Status::Store, reason))?;
        self.bytes_read.store(0, Ordering::Relaxed);
        (self.loads, self.flow) = (read_ahead(reopen(), Arc::clone(&self.stop)), Flow::Backlog);
        Ok(self.flow)
    }

    /// Whether rows may be waiting to be committed.
    pub fn has_backlog(&self) -> bool {
        self.flow == Flow::Backlog || (self.flow == Flow::CaughtUp && self.as_of.elapsed() > FRESH)
    }

    /// Ends the inputs after the rows that have been read.
    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    /// Commits everything, and says what was stored, also after a failure. An `interrupt` ends the inputs early.
    pub fn run(mut self, interrupt: Option<&Interrupt>) -> Result<()> {
        let outcome = loop {
            if interrupt.is_some_and(Interrupt::came) {
                self.stop();
            }
            match self.step(REST) {
                Ok(Flow::Backlog | Flow::CaughtUp) => {}
                ended => break ended.map(drop),
            }
        };
        self.summarise();
        outcome
    }

    pub fn summarise(mut self) {
        self.progress = None;
        for ((type_name, stream), Tally { rows, times }) in &self.stored {
            let stream = if stream == DEFAULT_STREAM { String::new() } else { format!("@{stream}") };
            let times = times.map(|(first, last)| format!(", {first} to {last}")).unwrap_or_default();
            messages::say(format_args!("{type_name}{stream}: {}{times}", counted(*rows, "row", "rows")));
        }
        let stored = counted(self.stored.values().map(|tally| tally.rows).sum(), "row", "rows");
        let place = self.rejects.filter(|_| self.rejected > 0).map(|path| format!(" (see {})", path.display()));
        messages::say(format_args!("stored {stored}, rejected {}{}", self.rejected, place.unwrap_or_default()));
    }

    fn count(&mut self, load: Load) {
        self.rejected += load.rejected;
        for part in load.parts {
            let tally = self.stored.entry((part.type_name, part.stream)).or_default();
            tally.rows += part.rows as u64;
            let widen = |a: (Timestamp, Timestamp), b: (Timestamp, Timestamp)| (a.0.min(b.0), a.1.max(b.1));
            tally.times = tally.times.into_iter().chain(part.times).reduce(widen);
        }
    }
}

/// The thread ends with the inputs, or when nobody takes its loads.
fn read_ahead(mut merge: Merge, stop: Arc<AtomicBool>) -> Receiver<(Load, Sequel, Instant)> {
    let (sender, loads) = mpsc::sync_channel(1);
    thread::spawn(move || {
        loop {
            let started = Instant::now();
            let (load, sequel) = match (stop.load(Ordering::Relaxed), merge.next_load()) {
                (true, (load, Sequel::More | Sequel::CaughtUp)) => (load, Sequel::Done),
                (_, next) => next,
            };
            let is_last = matches!(sequel, Sequel::Done | Sequel::Failed(_));
            let is_idle = matches!(sequel, Sequel::CaughtUp) && load.is_empty();
            if sender.send((load, sequel, Instant::now())).is_err() || is_last {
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
