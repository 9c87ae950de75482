//! Something open, which Python's threads share and any of them can close.

use std::process;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::failure::{Failure, Result};

/// A forked child shares its parent's open files and their locks, so it must neither use nor close them.
#[derive(Debug)]
pub struct Handle<T> {
    what: &'static str,
    process: u32,
    /// Held while waiting for `open`, or a thread that polls would take that again and again before a waiter woke.
    next: Mutex<()>,
    open: Mutex<Option<T>>,
}

impl<T> Handle<T> {
    pub fn new(what: &'static str, open: T) -> Self {
        Handle { what, process: process::id(), next: Mutex::new(()), open: Mutex::new(Some(open)) }
    }

    /// It may wait for another thread, so the GIL must not be held.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        work(self.lock()?.as_mut().ok_or_else(|| Failure::argument(format!("the {} is closed", self.what)))?)
    }

    pub fn take(&self) -> Option<T> {
        self.lock().ok()?.take()
    }

    fn lock(&self) -> Result<MutexGuard<'_, Option<T>>> {
        if self.process != process::id() {
            return Err(Failure::argument(format!("the {} was opened before a fork: open it again", self.what)));
        }
        let _next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(self.open.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        if self.process != process::id() {
            std::mem::forget(self.open.get_mut().unwrap_or_else(PoisonError::into_inner).take());
        }
    }
}
