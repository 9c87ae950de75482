//! Telling other feeds that a lookup table has been saved, so that their later rows can wait for it.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::source::changed_at;

/// A file's times come from a clock that may be this far behind.
const TICK: Duration = Duration::from_millis(20);

/// The files of a [`Feed`](crate::Feed)'s lookup tables, and up to when their saves are in the store.
#[derive(Debug, Clone, Default)]
pub struct TableWatch {
    pub(super) paths: Vec<PathBuf>,
    pub(super) seen: Option<SystemTime>,
}

impl TableWatch {
    /// Whether one of them has been saved since.
    pub fn is_behind(&self) -> bool {
        let is_new = |at: SystemTime| Some(at + TICK) > self.seen && at <= SystemTime::now();
        self.paths.iter().filter_map(|path| changed_at(path)).any(is_new)
    }
}
