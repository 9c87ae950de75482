//! Riding out a time in which Kafka does not answer, or lacks a topic.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::hub::{Failure, Hub};
use crate::signal::Stop;

const AGAIN_AFTER: Duration = Duration::from_millis(500);

/// It is logged as it begins and as it ends, and counts as a failure of its worker in between.
pub struct Outage<'a> {
    hub: &'a Hub,
    label: String,
    is_on: bool,
}

impl<'a> Outage<'a> {
    pub fn new(hub: &'a Hub, label: &str) -> Self {
        Outage { hub, label: label.to_owned(), is_on: false }
    }

    pub fn report(&mut self, trouble: Option<&Error>) {
        let Outage { hub, label, is_on } = self;
        match (trouble, std::mem::replace(is_on, trouble.is_some())) {
            (Some(error), was_on) => {
                if !was_on {
                    hub.log.warn(format_args!("{label}: {error}; waiting for that"));
                }
                let failure = Failure { message: error.to_string(), retried: None };
                hub.failures.update(|failures| failures.insert(label.clone(), failure));
            }
            (None, true) => {
                hub.log.note(format_args!("{label} goes on"));
                hub.failures.update(|failures| failures.remove(label));
            }
            (None, false) => {}
        }
    }

    /// Tries until it works or fails for good. None if it is stopped first.
    pub fn outlast<T>(&mut self, stop: &Stop, mut attempt: impl FnMut() -> Result<T>) -> Result<Option<T>> {
        loop {
            match attempt() {
                Err(error) if !error.is_fatal => self.report(Some(&error)),
                outcome => return outcome.inspect(|_| self.report(None)).map(Some),
            }
            if stop.sleep(AGAIN_AFTER) {
                return Ok(None);
            }
        }
    }
}

impl Drop for Outage<'_> {
    fn drop(&mut self) {
        if self.is_on {
            self.hub.failures.update(|failures| failures.remove(&self.label));
        }
    }
}
