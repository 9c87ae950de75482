//! What the server says to its operator.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex, PoisonError};

use whilst_io::Notice;

use crate::error::Error;

/// Senders can make up keys, and so notices, without end.
const MOST_NOTICES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// A line that needs no label, or has its own.
    Plain,
    Note,
    Warning,
    Error,
}

type Writer = dyn Fn(Level, &str) + Send + Sync;

/// No secret may be given to it.
#[derive(Clone)]
pub struct Log {
    write: Arc<Writer>,
    told: Arc<Mutex<HashSet<String>>>,
}

impl Log {
    /// A text may quote input, control characters included.
    pub fn new(write: impl Fn(Level, &str) + Send + Sync + 'static) -> Log {
        Log { write: Arc::new(write), told: Arc::default() }
    }

    pub(crate) fn say(&self, text: impl Display) {
        (self.write)(Level::Plain, &text.to_string());
    }

    pub(crate) fn note(&self, text: impl Display) {
        (self.write)(Level::Note, &text.to_string());
    }

    pub(crate) fn warn(&self, text: impl Display) {
        (self.write)(Level::Warning, &text.to_string());
    }

    pub(crate) fn error(&self, error: &Error) {
        (self.write)(if error.is_rendered() { Level::Plain } else { Level::Error }, &error.to_string());
    }

    pub(crate) fn tell(&self, notice: &Notice) {
        let level = if notice.level == whilst_io::Level::Note { Level::Note } else { Level::Warning };
        (self.write)(level, &notice.message);
    }

    /// For what each of many requests would say.
    pub(crate) fn tell_once(&self, notice: &Notice) {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        if told.len() < MOST_NOTICES && told.insert(notice.message.clone()) {
            drop(told);
            self.tell(notice);
        }
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Log")
    }
}
