//! Noticing that a followed log has moved, or that one of its old files has been written.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use foldhash::{HashMap, HashSet};

use super::old_files::{self, Old};
use super::trail::Trail;
use crate::source::{FileId, Stamp};

/// How often old files are looked at.
const SCAN: Duration = Duration::from_millis(200);
/// A file that has been left alone so long is not in the middle of a write. A log not looked at for so long is unwatched.
pub const SETTLED: Duration = Duration::from_secs(2);

pub struct Watch {
    log: PathBuf,
    /// The live file when the last plan was made.
    seen: Option<Stamp>,
    listed: Vec<Old>,
    /// When the folders had last changed at that listing, unless that was too recent to trust.
    folders: Option<Vec<SystemTime>>,
    /// The old files that have been read as they are, and whether their last line had ended.
    done: HashMap<Stamp, bool>,
    /// When one was last left without that end.
    left_unended: Instant,
    scanned: Instant,
    /// When the live file was last known to be read to its end.
    looked: Option<Instant>,
    retry: Option<Instant>,
}

impl Watch {
    pub fn new(log: &Path, is_watched: bool) -> Self {
        let now = Instant::now();
        let (listed, done, looked) = (Vec::new(), HashMap::default(), is_watched.then_some(now));
        Watch {
            log: log.to_owned(),
            seen: None,
            listed,
            folders: None,
            done,
            left_unended: now,
            scanned: now,
            looked,
            retry: Some(now),
        }
    }

    pub fn look(&mut self) {
        self.looked = Some(Instant::now());
    }

    pub fn was_watched(&self) -> bool {
        self.looked.is_some_and(|looked| looked.elapsed() < SETTLED)
    }

    pub fn retry_in(&mut self, delay: Duration) {
        self.retry = Some(Instant::now() + delay);
    }

    pub fn retry_soon(&mut self) {
        self.retry_in(SCAN);
    }

    pub fn must_retry(&self) -> bool {
        self.retry.is_some()
    }

    /// Whether a new plan is called for while no file is open.
    pub fn is_due(&mut self, trail: &Trail) -> bool {
        if let Some(retry) = self.retry {
            return retry <= Instant::now();
        }
        let is_ripe = self.seen.is_some_and(|seen| self.done.get(&seen) == Some(&false) && self.is_ripe(&seen));
        is_ripe || Stamp::of(&self.log) != self.seen || trail.followed && self.has_news(trail, None)
    }

    /// Gives the live file as it is now.
    pub fn begin_plan(&mut self) -> Option<Stamp> {
        (self.retry, self.seen) = (None, Stamp::of(&self.log));
        if self.listed.is_empty() {
            self.done.retain(|stamp, _| Some(*stamp) == self.seen);
        }
        self.seen
    }

    /// Whether the live file was replaced or has shrunk since the plan was begun.
    pub fn has_live_moved(&self) -> bool {
        match (self.seen, Stamp::of(&self.log)) {
            (Some(seen), Some(now)) => seen.id != now.id || now.size < seen.size,
            (seen, now) => seen != now,
        }
    }

    /// Whether an old file has something new, other than the one that is `held` open.
    pub fn has_news(&mut self, trail: &Trail, held: Option<FileId>) -> bool {
        if self.scanned.elapsed() < SCAN {
            return false;
        }
        self.scanned = Instant::now();
        if self.folders.is_some() && self.folders == self.settled_folders(trail) {
            self.listed = self.listed.drain(..).filter_map(|old| Old::at(old.path)).collect();
        } else {
            self.list(trail);
        }
        self.unread(trail).iter().any(|old| Some(old.stamp.id) != held)
    }

    fn settled_folders(&self, trail: &Trail) -> Option<Vec<SystemTime>> {
        let changed = |file: &PathBuf| {
            let time = old_files::folder_of(file).join(".").metadata().ok()?.modified().ok()?;
            (time.elapsed().ok()? >= SETTLED).then_some(time)
        };
        [&self.log].into_iter().chain(&trail.example).map(changed).collect()
    }

    pub fn list(&mut self, trail: &Trail) {
        self.folders = self.settled_folders(trail);
        self.listed = old_files::list(&self.log, trail.example.as_deref());
        let stamps: HashSet<Stamp> = self.listed.iter().map(|old| old.stamp).collect();
        self.done.retain(|stamp, _| stamps.contains(stamp));
    }

    pub fn listed(&self) -> &[Old] {
        &self.listed
    }

    pub fn has(&self, file: FileId) -> bool {
        self.listed.iter().any(|old| old.stamp.id == file)
    }

    /// Whether a new listing gives the same, as far as `key` tells.
    pub fn is_as_listed<K: PartialEq>(&self, trail: &Trail, key: impl Fn(&Old) -> K) -> bool {
        old_files::list(&self.log, trail.example.as_deref()).iter().map(&key).eq(self.listed.iter().map(&key))
    }

    /// The old files that may have been written since the log was last read to its end.
    pub fn fresh<'a>(&'a self, trail: &'a Trail) -> impl Iterator<Item = &'a Old> {
        self.listed.iter().filter(|old| old.stamp.modified > trail.since || Some(old.stamp.id) == trail.file)
    }

    pub fn is_unread(&self, stamp: &Stamp) -> bool {
        self.done.get(stamp).is_none_or(|&has_ended| !has_ended && self.is_ripe(stamp))
    }

    /// Whether to look again at a last line without an end. Its writer can keep the file open for long.
    fn is_ripe(&self, stamp: &Stamp) -> bool {
        stamp.age() >= SETTLED && self.left_unended.elapsed() >= SETTLED / 2
    }

    pub fn unread(&self, trail: &Trail) -> Vec<Old> {
        self.fresh(trail).filter(|old| self.is_unread(&old.stamp)).cloned().collect()
    }

    pub fn has_finished(&self, trail: &Trail) -> bool {
        self.fresh(trail).all(|old| self.done.get(&old.stamp) == Some(&true))
    }

    pub fn finish(&mut self, stamp: Stamp, has_ended: bool) {
        self.done.insert(stamp, has_ended);
        if !has_ended {
            self.left_unended = Instant::now();
        }
    }

    pub fn reopen(&mut self, stamp: &Stamp) {
        self.done.remove(stamp);
    }
}
