//! Telling when a file that is saved whole has been saved.
//!
//! Nothing says so for sure. A save counts as over once the file has been left alone for a while, and no program has
//! it open for writing.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

const GLANCE: Duration = Duration::from_millis(20);
/// How long a changed file must be left alone: usually; if it has shrunk in place, as half of it would have; and if it
/// has also lost the end of its last line.
const QUIET: Duration = Duration::from_millis(250);
const QUIET_IF_SHRUNK: Duration = Duration::from_millis(1500);
const QUIET_IF_CUT: Duration = Duration::from_secs(5);
/// For how long a save may hold up the other inputs, whose rows should meet the new table.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// How often a save that goes on is looked at.
const PAUSE: Duration = Duration::from_millis(500);
/// A file that has been left alone for so long is not worth a search for its writer.
const FORGOTTEN: Duration = Duration::from_secs(600);
/// The most bytes of a file that are kept, to tell whether its next version is cut off.
const KEPT_BYTES: u64 = 64 << 20;

/// Whether a file is all there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Save {
    Over,
    GoesOn,
    /// Nothing writes it, but it ends within a line that it had before.
    Cut,
}

/// Differs after any change to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Version {
    inode: u64,
    size: u64,
    modified: SystemTime,
    /// A copy can keep the size and the time of what it overwrites, but not this.
    touched: (i64, i64),
}

/// When a file was last written or put in its place, which swapping a link on the way to it does too.
pub fn changed_at(path: &Path) -> Option<SystemTime> {
    fn swapped(path: &Path, links_left: u8) -> Option<SystemTime> {
        let of_link = |link: &Path| {
            let target = link.parent()?.join(fs::read_link(link).ok()?);
            fs::symlink_metadata(link).ok()?.modified().ok().max(swapped(&target, links_left.checked_sub(1)?))
        };
        path.ancestors().filter_map(of_link).max()
    }
    touched_at(path).max(swapped(path, 4))
}

/// A copy can keep the time at which its original was written.
fn touched_at(path: &Path) -> Option<SystemTime> {
    let Version { modified, touched: (seconds, nanos), .. } = Version::of(path).ok()?;
    let touched = Duration::new(seconds.try_into().ok()?, nanos.try_into().ok()?);
    Some(if touched.is_zero() { modified } else { SystemTime::UNIX_EPOCH.checked_add(touched)? })
}

impl Version {
    fn of(path: &Path) -> io::Result<Version> {
        let found = fs::metadata(path)?;
        #[cfg(unix)]
        let (inode, touched) = {
            use std::os::unix::fs::MetadataExt;
            (found.ino(), (found.ctime(), found.ctime_nsec()))
        };
        #[cfg(not(unix))]
        let (inode, touched) = (0, (0, 0));
        Ok(Version { inode, size: found.len(), modified: found.modified()?, touched })
    }
}

/// Watches the saves of one file.
#[derive(Debug)]
pub struct Saves {
    path: PathBuf,
    /// The version at the last look, and since when it has been there.
    seen: Option<(Version, Instant)>,
    /// The last version that was handed out, and the last whole one with whether it ended a line.
    given: Option<(Version, Save)>,
    whole: Option<(Version, bool)>,
    /// The bytes of that one, unless they are too many.
    content: Vec<u8>,
    /// While a save goes on, when it is looked at next.
    next_look: Option<Instant>,
    is_first_look: bool,
}

impl Saves {
    pub fn new(path: PathBuf) -> Saves {
        Saves { path, seen: None, given: None, whole: None, content: Vec::new(), next_look: None, is_first_look: true }
    }

    /// Some if there is something new to read. It waits a little for a save to end.
    pub fn next(&mut self) -> io::Result<Option<Save>> {
        let is_first = std::mem::take(&mut self.is_first_look);
        let (mut version, mut since) = self.look()?;
        let is_settled = self.given.is_some_and(|(given, save)| given == version && save != Save::GoesOn);
        if is_settled || self.next_look.is_some_and(|next| Instant::now() < next) {
            return Ok(None);
        }
        let age = version.modified.elapsed().unwrap_or_default();
        // A second change in the same tick of the file system's clock would not show.
        thread::sleep(GLANCE.saturating_sub(age));
        let (started, may_wait) = (Instant::now(), !is_first && self.next_look.is_none());
        while may_wait && since.elapsed() < self.quiet_for(version) && started.elapsed() < LONGEST_WAIT {
            thread::sleep(GLANCE);
            (version, since) = self.look()?;
        }
        let is_quiet = is_first || since.elapsed() >= self.quiet_for(version);
        let is_over = is_quiet && !((age < FORGOTTEN || !is_first) && has_writer(&self.path));
        self.next_look = (!is_over).then(|| Instant::now() + PAUSE);
        let save = if is_over { self.settle(version) } else { Save::GoesOn };
        Ok((self.given.replace((version, save)) != self.given).then_some(save))
    }

    /// For a version that has been left alone.
    fn settle(&mut self, version: Version) -> Save {
        let content = (version.size <= KEPT_BYTES).then(|| fs::read(&self.path).ok()).flatten().unwrap_or_default();
        if is_cut(&content, &self.content) {
            return Save::Cut;
        }
        (self.whole, self.content) = (Some((version, ends_a_line(&self.path))), content);
        Save::Over
    }

    /// Whether the file is still as [`next`](Saves::next) found it.
    pub fn is_unchanged(&self) -> bool {
        Version::of(&self.path).ok() == self.given.map(|(version, _)| version)
    }

    fn look(&mut self) -> io::Result<(Version, Instant)> {
        let version = Version::of(&self.path)?;
        Ok(*self.seen.insert(self.seen.filter(|seen| seen.0 == version).unwrap_or((version, Instant::now()))))
    }

    fn quiet_for(&self, version: Version) -> Duration {
        match self.whole.filter(|(whole, _)| whole.inode == version.inode && version.size < whole.size) {
            Some((_, true)) if !ends_a_line(&self.path) => QUIET_IF_CUT,
            Some(_) => QUIET_IF_SHRUNK,
            None => QUIET,
        }
    }
}

/// Whether a file has lost lines, and its last is only the start of one that it had. Dropping a line end is not that.
fn is_cut(now: &[u8], before: &[u8]) -> bool {
    let lines = |bytes| <[u8]>::split(bytes, |&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let Some(last) = lines(now).next_back().filter(|last| !last.is_empty()) else { return false };
    let filled = |bytes| lines(bytes).filter(|line| !line.is_empty()).count();
    filled(now) < filled(before)
        && lines(before).all(|line| line != last)
        && lines(before).any(|line| line.starts_with(last))
}

fn ends_a_line(path: &Path) -> bool {
    let mut last = [0];
    let read =
        File::open(path).and_then(|mut file| file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last)));
    read.is_ok() && last == *b"\n"
}

/// Whether a program has the file open for writing, as far as `/proc` shows. A link there has the mode of its opening.
pub fn has_writer(path: &Path) -> bool {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let Ok(path) = fs::canonicalize(path) else { return false };
    entries("/proc".into()).flat_map(|process| entries(process.join("fd"))).any(|link| {
        fs::read_link(&link).is_ok_and(|target| target == path)
            && fs::symlink_metadata(&link).is_ok_and(|found| !found.permissions().readonly())
    })
}

#[cfg(test)]
mod tests {
    use super::is_cut;

    #[test]
    fn a_file_is_cut_only_within_a_line_that_it_had() {
        let before = b"ip\r\n10.0.0.12\r\n10.0.0.13\r\n";
        assert!(is_cut(b"ip\r\n10.0.0.1", before) && is_cut(b"i", before));
        for edited in ["ip\r\n10.0.0.12", "ip\r\n10.0.0.1\r\n", "ip\r\n10.0.0.9", "ip\r\n10.0.0.12\r\n10.0.0.1", ""] {
            assert!(!is_cut(edited.as_bytes(), before), "{edited}");
        }
    }
}
