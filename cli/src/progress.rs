//! The progress bar on standard error.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// Quick work shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(400);

/// The bar on the screen, which other output must step around.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Runs `write` with the bar off the screen.
pub fn around_bar<T>(write: impl FnOnce() -> T) -> T {
    let bar = BAR.lock().unwrap_or_else(PoisonError::into_inner).clone();
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// A bar that appears on a terminal when work goes on for long, and is gone when this is dropped.
#[derive(Debug)]
pub struct Progress {
    doing: &'static str,
    started: Instant,
}

impl Progress {
    pub fn new(doing: &'static str) -> Self {
        Progress { doing, started: Instant::now() }
    }

    pub fn show(&self, done: u64, total: u64) {
        if self.started.elapsed() < BAR_DELAY {
            return;
        }
        let mut bar = BAR.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
            ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        });
        bar.set_message(self.doing);
        bar.set_length(total.max(done));
        bar.set_position(done);
    }

    pub fn clear() {
        if let Some(bar) = BAR.lock().unwrap_or_else(PoisonError::into_inner).take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        Progress::clear();
    }
}
