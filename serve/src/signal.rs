//! What threads share, and how they wake each other.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A value that threads change in turn, and can wait for. Clones share it.
#[derive(Debug, Default)]
pub struct Shared<T>(Arc<(Mutex<T>, Condvar)>);

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Shared(Arc::new((Mutex::new(value), Condvar::new())))
    }

    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.lock())
    }

    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.read(T::clone)
    }

    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.lock());
        self.0.1.notify_all();
        result
    }

    /// Gives whether it came to hold in time.
    pub fn wait_until(&self, timeout: Duration, holds: impl Fn(&T) -> bool) -> bool {
        let waited = self.0.1.wait_timeout_while(self.lock(), timeout, |value| !holds(value));
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    fn lock(&self) -> MutexGuard<'_, T> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Shared(Arc::clone(&self.0))
    }
}

/// Counts events, so that one which comes just before a wait is not missed.
#[derive(Debug, Clone, Default)]
pub struct Signal(Shared<u64>);

impl Signal {
    pub fn count(&self) -> u64 {
        self.0.get()
    }

    pub fn notify(&self) {
        self.0.update(|count| *count += 1);
    }

    pub fn wait_beyond(&self, seen: u64, timeout: Duration) {
        self.0.wait_until(timeout, |&count| count > seen);
    }
}

/// Asks a worker to end.
#[derive(Debug, Clone, Default)]
pub struct Stop(Shared<bool>);

impl Stop {
    pub fn set(&self) {
        self.0.update(|is_set| *is_set = true);
    }

    pub fn is_set(&self) -> bool {
        self.0.get()
    }

    /// Gives whether it is set, as soon as it is.
    pub fn sleep(&self, length: Duration) -> bool {
        self.0.wait_until(length, |&is_set| is_set)
    }
}
