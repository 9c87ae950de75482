//! SIGINT and SIGTERM. The first asks for an orderly end. The second ends the process at once, which is safe too.
//! SIGHUP asks a monitor to reload its rules.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::failure::{Failure, Result};

/// For how long after an interrupt a reader of the output is still waited for.
const GRACE: Duration = Duration::from_secs(1);

/// The number of the signal that has come, or 0.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Whether an interrupt has come, and nothing may be waited for any longer.
pub fn is_overdue() -> bool {
    static NOTICED: OnceLock<Instant> = OnceLock::new();
    CAUGHT.load(Ordering::Relaxed) != 0 && NOTICED.get_or_init(Instant::now).elapsed() > GRACE
}

#[derive(Debug, Clone)]
pub struct Interrupt(Arc<AtomicUsize>);

impl Interrupt {
    pub fn catch() -> Result<Self> {
        let (caught, is_second) = (Arc::clone(&CAUGHT), Arc::new(AtomicBool::new(false)));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&is_second))
                .and_then(|_| flag::register(signal, Arc::clone(&is_second)))
                .and_then(|_| flag::register_usize(signal, Arc::clone(&caught), signal as usize))
                .map_err(|error| Failure::usage(format!("cannot catch signals: {error}")))?;
        }
        Ok(Interrupt(caught))
    }

    pub fn came(&self) -> bool {
        self.0.load(Ordering::Relaxed) != 0
    }

    /// Ends the process as the signal would have, so that a script does not take unfinished work for done.
    pub fn obey(&self) {
        if self.came() {
            signal_hook::low_level::emulate_default_handler(self.0.load(Ordering::Relaxed) as i32).ok();
        }
    }
}

#[derive(Debug, Default)]
pub struct Hangup(Arc<AtomicBool>);

impl Hangup {
    pub fn catch() -> Result<Self> {
        let hangup = Hangup::default();
        #[cfg(unix)]
        flag::register(signal_hook::consts::SIGHUP, Arc::clone(&hangup.0))
            .map_err(|error| Failure::usage(format!("cannot catch signals: {error}")))?;
        Ok(hangup)
    }

    /// Whether one has come since the last call.
    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

/// Removes a temporary store's folder when an interrupt comes, and then obeys that.
pub fn remove_on(interrupt: Interrupt, path: PathBuf) {
    thread::spawn(move || {
        while !interrupt.came() {
            thread::sleep(Duration::from_millis(50));
        }
        // The store may be adding a file just now.
        (0..3).find_map(|_| std::fs::remove_dir_all(&path).ok());
        interrupt.obey();
    });
}
