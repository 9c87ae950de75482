//! What the readers have to say, short of an error.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashSet;

/// How many files are named of which the same is to be said.
const NAMED: usize = 3;

/// How much a [`Notice`] matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// All is well, but it may be a surprise.
    Note,
    /// Something was guessed, skipped or missing.
    Warning,
}

/// Something that whoever gave the inputs should be told.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// How much it matters.
    pub level: Level,
    /// A sentence for people. It may quote the input, control characters included.
    pub message: String,
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Gathers notices on any thread, until the caller takes them. Clones share them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Notices(Arc<Mutex<Gathered>>);

#[derive(Debug, Default)]
struct Gathered {
    waiting: Vec<Notice>,
    said: HashSet<String>,
    alike: Vec<Alike>,
}

#[derive(Debug)]
struct Alike {
    level: Level,
    what: &'static str,
    files: usize,
    told: usize,
}

impl Notices {
    /// For what may hold for each of many files. After the first few they are counted, as "N more files `what`".
    pub fn of_each(&self, level: Level, what: &'static str, message: String) {
        let Gathered { waiting, alike, .. } = &mut *self.lock();
        let known = alike.iter().position(|alike| alike.what == what).unwrap_or_else(|| {
            alike.push(Alike { level, what, files: 0, told: NAMED });
            alike.len() - 1
        });
        alike[known].files += 1;
        waiting.extend((alike[known].files <= NAMED).then_some(Notice { level, message }));
    }

    /// Tells of the files that were only counted.
    pub fn sum_up(&self) {
        let Gathered { waiting, alike, .. } = &mut *self.lock();
        for alike in alike.iter_mut().filter(|alike| alike.files > alike.told) {
            let more = alike.files - std::mem::replace(&mut alike.told, alike.files);
            let message = format!("{more} more {} {}", if more == 1 { "file" } else { "files" }, alike.what);
            waiting.push(Notice { level: alike.level, message });
        }
    }

    pub fn note(&self, message: String) {
        self.lock().waiting.push(Notice { level: Level::Note, message });
    }

    pub fn warn(&self, message: String) {
        self.lock().waiting.push(Notice { level: Level::Warning, message });
    }

    /// For what would be the same for many files or loads: only the first file is named.
    pub fn note_once(&self, file: &str, message: String) {
        if self.is_new(&message) {
            self.note(format!("{file}: {message}"));
        }
    }

    pub fn warn_once(&self, file: &str, message: String) {
        if self.is_new(&message) {
            self.warn(format!("{file}: {message}"));
        }
    }

    pub fn take(&self) -> Vec<Notice> {
        std::mem::take(&mut self.lock().waiting)
    }

    fn is_new(&self, message: &str) -> bool {
        self.lock().said.insert(message.to_owned())
    }

    fn lock(&self) -> MutexGuard<'_, Gathered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
