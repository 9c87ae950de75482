//! Which files a feed has, and which of them are open.
//!
//! Among many files, each is opened only when the merge reaches the time of its first row. Under a folder or a glob that is
//! followed, new files join, and those that are left alone are closed until they change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;

use super::context::Context;
use super::cursor::Turn;
use super::finished::is_left_alone;
use super::old_files::possible_logs;
use super::position::Positions;
use super::reader::Reader;
use super::trail::{Trail, absolute};
use super::watch::SETTLED;
use crate::error::Result;
use crate::source::{Input, Stamp, nanos};

/// More files than this are not all kept open.
pub const CROWD: usize = 64;
/// The least time between two listings. Long ones are given a tenth of the time.
const SCAN: Duration = Duration::from_millis(250);
/// A reader that had nothing at so many listings in a row has read all that its file has.
const IDLE_SCANS: u32 = 4;
/// For how long a file that has left the listing is read on, since its writer may not have noticed.
const GONE: Duration = Duration::from_secs(60);

/// Makes a context in which reading has no effect.
pub type Trial = Arc<dyn Fn() -> Context + Send + Sync>;

/// When the merge is to ask a reader for its first row: at once, or on reaching an entry time.
pub type Call = (usize, Option<i64>);

struct Member {
    reader: usize,
    stamp: Stamp,
    listed: Instant,
    idle_scans: u32,
    /// Whether its last line waits for an end. None once it has been read without one.
    is_unended: Option<bool>,
}

#[derive(Default)]
pub struct Roster {
    /// Those that are followed.
    folders: Vec<Input>,
    /// The file of bad rows, which must not feed itself.
    rejects: Option<PathBuf>,
    trial: Option<Trial>,
    /// By folder and path.
    members: HashMap<(usize, PathBuf), Member>,
    /// Inputs that have no reader yet.
    unopened: Vec<Input>,
    is_closed: Vec<bool>,
    next_scan: Option<Instant>,
}

impl Roster {
    /// `inputs` are those that the first readers read, if they are to wait for their turn.
    pub fn new(inputs: Vec<Input>, folders: Vec<Input>, rejects: Option<PathBuf>, trial: Trial) -> Self {
        let rejects = rejects.as_deref().map(absolute);
        Roster { unopened: inputs, folders, rejects, trial: Some(trial), ..Roster::default() }
    }

    /// Whether more files may come.
    pub fn is_open_ended(&self) -> bool {
        !self.folders.is_empty()
    }

    pub fn is_closed(&self, reader: usize) -> bool {
        self.is_closed.get(reader) == Some(&true)
    }

    pub fn set_closed(&mut self, reader: usize, is_closed: bool) {
        self.is_closed.resize(self.is_closed.len().max(reader + 1), false);
        self.is_closed[reader] = is_closed;
    }

    /// Between loads: gives the readers that are to be asked, and takes those that it closes out of `stalled`.
    pub fn review(
        &mut self,
        readers: &mut Vec<Reader>,
        stalled: &mut Vec<usize>,
        context: &mut Context,
    ) -> Result<Vec<Call>> {
        let first = std::mem::take(&mut self.unopened).into_iter().enumerate();
        let mut new: Vec<(usize, Input)> = first.filter(|(_, input)| input.size().is_some()).collect();
        stalled.retain(|reader| new.binary_search_by_key(reader, |&(reader, _)| reader).is_err());
        let mut calls = Vec::new();
        if self.is_open_ended() && self.next_scan.is_none_or(|next| next <= Instant::now()) {
            let started = Instant::now();
            self.scan(readers, &mut new, &mut calls, &mut context.positions)?;
            self.next_scan = Some(Instant::now() + SCAN.max(10 * started.elapsed()));
            self.close_idle(readers, stalled, &mut calls, context);
        }
        let is_crowd = new.len() > CROWD;
        calls.extend(new.into_iter().map(|(reader, input)| (reader, is_crowd.then(|| self.first_entry(input)))));
        Ok(calls)
    }

    /// A file that gives no row at once is opened first, to do whatever it does instead.
    fn first_entry(&self, input: Input) -> i64 {
        match self.trial.as_ref().map(|trial| Reader::new(input, None).advance(&mut trial())) {
            Some(Ok(Turn::Ready(entry))) => entry,
            _ => i64::MIN,
        }
    }

    fn scan(
        &mut self,
        readers: &mut Vec<Reader>,
        new: &mut Vec<(usize, Input)>,
        calls: &mut Vec<Call>,
        positions: &mut Positions,
    ) -> Result<()> {
        let listed = Instant::now();
        for (index, folder) in self.folders.iter().enumerate() {
            let away = if self.next_scan.is_none() { rotated_away(folder, positions)? } else { Vec::new() };
            let listed_since = Some(first_followed(folder, positions)?);
            for (input, stamp) in folder.members()?.into_iter().chain(away) {
                let input = Input { listed_since, ..input };
                let (key, reader) = ((index, input.path.clone().unwrap_or_default()), readers.len());
                let fresh = |reader| Member { reader, stamp, listed, idle_scans: 0, is_unended: Some(false) };
                match self.members.get_mut(&key) {
                    Some(member) if member.stamp == stamp => member.listed = listed,
                    Some(member) => {
                        *member = fresh(member.reader);
                        if let Some(is_closed @ true) = self.is_closed.get_mut(member.reader) {
                            *is_closed = false;
                            readers[member.reader].wake();
                            calls.push((member.reader, None));
                        }
                    }
                    None if self
                        .rejects
                        .as_ref()
                        .is_some_and(|it| it.file_name() == key.1.file_name() && *it == absolute(&key.1)) => {}
                    None => {
                        self.members.insert(key, fresh(reader));
                        readers.push(Reader::new(input.clone(), None));
                        new.push((reader, input));
                    }
                }
            }
        }
        Ok(())
    }

    fn close_idle(
        &mut self,
        readers: &mut [Reader],
        stalled: &mut Vec<usize>,
        calls: &mut Vec<Call>,
        context: &mut Context,
    ) {
        self.is_closed.resize(readers.len(), false);
        stalled.sort_unstable();
        let is_crowd = stalled.len() > CROWD;
        for ((_, path), member) in &mut self.members {
            let (reader, is_closed) = (&mut readers[member.reader], &mut self.is_closed[member.reader]);
            let is_stalled = stalled.binary_search(&member.reader).is_ok();
            member.idle_scans = if is_stalled { member.idle_scans.saturating_add(1) } else { 0 };
            let is_idle = member.idle_scans > IDLE_SCANS && member.stamp.age() >= SETTLED;
            let resting = if is_idle { reader.is_unended() } else { is_closed.then_some(false) };
            let Some(is_unended) = resting else {
                continue;
            };
            member.is_unended = member.is_unended.map(|before| before || is_unended);
            let ends = member.is_unended == Some(true) && is_left_alone(path, &member.stamp);
            if !*is_closed && (ends || is_crowd || member.listed.elapsed() >= GONE) {
                *is_closed = true;
                reader.close(context);
            }
            if ends {
                (member.is_unended, member.idle_scans, *is_closed) = (None, 0, false);
                reader.wake();
                calls.extend((!is_stalled).then_some((member.reader, None)));
            }
        }
        stalled.retain(|&reader| !self.is_closed[reader]);
    }
}

/// The logs of a glob that were followed, and have since been rotated out of it with no new file in their place.
fn rotated_away(glob: &Input, positions: &mut Positions) -> Result<Vec<(Input, Stamp)>> {
    let pattern = glob.path.as_ref().filter(|path| !path.exists()).and_then(|path| path.to_str());
    let Some(pattern) = pattern.filter(|pattern| !pattern.ends_with('*')) else { return Ok(Vec::new()) };
    let mut logs = Vec::new();
    for (old, stamp) in (Input { path: Some(format!("{pattern}*").into()), ..glob.clone() }).members()? {
        for log in old.path.iter().flat_map(|old| possible_logs(old)).filter(|log| !log.exists()) {
            let trail = Trail::of(&old, &log, positions)?;
            if trail.followed && stamp.modified > trail.since {
                logs.push((Input { path: Some(log), ..old.clone() }, stamp));
            }
        }
    }
    Ok(logs)
}

/// A log that has come since then is new, and so are its old files.
fn first_followed(folder: &Input, positions: &mut Positions) -> Result<u64> {
    let path = std::path::absolute(folder.path.clone().unwrap_or_default()).unwrap_or_default();
    let name = format!("followed:{}", path.display());
    let since = positions.get(&name)?.unwrap_or_else(|| nanos(SystemTime::now()));
    positions.set(&name, &since);
    Ok(since)
}
