//! Following a log through rotation.
//!
//! One plan serves whether the follower was running, held up or down: find the file that was read last, read every old
//! file that has been written since, and then go on with the live one. Files are known by their content, so looking at one
//! twice costs only time.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashSet;

use super::bookmark::Start;
use super::carry::{self, Joined};
use super::context::Context;
use super::cursor::Cursor;
use super::family::{Family, Found, Whereabouts};
use super::identity::{BANNER_LINES, Likeness, Opened, Pair};
use super::old_files::{self, Old};
use super::position::{Position, Slot};
use super::start::{self, Done};
use super::trail::{Trail, absolute};
use super::watch::{SETTLED, Watch};
use crate::error::{Error, ErrorKind, Result};
use crate::frame::{Rows, Window};
use crate::source::{FileId, Handle, Input, Reading, Stamp, Until, nanos};

/// How many rotations back a file is looked for that was read before the log was followed.
const MOST_ROTATIONS: usize = 32;
/// How long logrotate's `renamecopy` is given to put its temporary file away.
const COPY_PATIENCE: Duration = Duration::from_secs(30);

pub struct Rotation {
    family: Family,
    watch: Watch,
    /// The log of which this input is itself an old file. It then has no old files of its own.
    parent: Option<PathBuf>,
    /// The old file that is being read.
    old: Option<Stamp>,
    /// The old files that were read since the live one last had its turn.
    round: HashSet<FileId>,
    /// How the live file stood when it was left.
    left: Option<Reading>,
    is_leaving: bool,
    again: bool,
    /// Whether the store knows no file of this log, so that the live one may be any that it has read.
    is_new: bool,
    copying_since: Option<Instant>,
    /// The live file, if nothing more is expected of it as it is.
    finished: Option<Stamp>,
}

impl Rotation {
    pub fn new(input: &Input, log: &Path, context: &Context) -> Self {
        Rotation {
            family: Family { input: input.clone(), log: log.to_owned(), header: String::new() },
            watch: Watch::new(log, context.is_reopened),
            parent: old_files::log_of(log),
            old: None,
            round: HashSet::default(),
            left: None,
            is_leaving: false,
            again: context.again,
            is_new: false,
            copying_since: None,
            finished: None,
        }
    }

    /// Whether a file that has nothing more for now must make way for another.
    pub fn must_leave(&mut self, window: &Window, trail: &Trail) -> bool {
        let is_over = |file: &Handle| file.is_superseded() || self.watch.has_news(trail, Some(file.reading().stamp.id));
        self.is_leaving =
            self.is_leaving || self.old.is_some() || window.file().map(|file| &**file).is_some_and(is_over);
        if !self.is_leaving {
            self.watch.look();
        }
        self.is_leaving
    }

    pub fn leave(&mut self, window: &Window) {
        self.is_leaving = false;
        self.watch.retry_in(Duration::ZERO);
        match self.old.take() {
            Some(stamp) => self.watch.finish(stamp, window.ended()),
            None => self.left = window.file().map(|file| file.reading()),
        }
    }

    pub fn wake(&mut self, finished: Option<Stamp>) {
        self.finished = finished;
        self.watch.look();
    }

    /// The next file that may have unread rows.
    pub fn next(&mut self, trail: &mut Trail, context: &mut Context) -> Result<Option<Cursor>> {
        if !self.watch.is_due(trail) || self.is_being_copied() {
            return Ok(None);
        }
        let seen = self.watch.begin_plan();
        if let Some(parent) = &self.parent {
            self.family.header = Trail::of(&self.family.input, parent, &mut context.positions)?.header_name();
            trail.file = seen.map(|stamp| stamp.id);
            let old = Old::at(self.family.log.clone()).filter(|old| self.watch.is_unread(&old.stamp));
            return old.map_or(Ok(None), |old| self.read_old(&old, None, trail, context));
        }
        self.family.header = trail.header_name();
        // It is opened first, so that whatever was rotated out of it before is in the list.
        let finished = self.finished.take();
        let until = |file: &Handle| if Some(file.reading().stamp) == finished { Until::Opened } else { Until::Never };
        let live = self.family.open(&self.family.log, until, context)?;
        self.watch.list(trail);
        if !trail.followed {
            self.begin(live.opened(), trail, context)?;
        }
        if !self.find_current(live.opened(), trail, context)? {
            return Ok(None);
        }
        for old in self.watch.unread(trail) {
            if self.round.insert(old.stamp.id) {
                let cursor = self.read_old(&old, live.opened(), trail, context)?;
                if cursor.is_some() || self.watch.must_retry() {
                    return Ok(cursor);
                }
            }
        }
        self.round.clear();
        if !self.watch.is_as_listed(trail, |old| old.stamp.id)
            || Stamp::of(&self.family.log).map(|it| it.id) != seen.map(|it| it.id)
        {
            self.watch.retry_in(Duration::ZERO);
            return Ok(None);
        }
        if let Some(seen) = seen.filter(|_| self.watch.has_finished(trail)) {
            trail.since = trail.since.max(seen.modified.min(nanos(SystemTime::now())).saturating_sub(1));
        }
        self.read_live(live, seen, trail, context)
    }

    fn is_being_copied(&mut self) -> bool {
        let is_there = self.family.log.with_added_extension("tmp").is_file();
        self.copying_since = is_there.then(|| self.copying_since.unwrap_or_else(Instant::now));
        self.copying_since.is_some_and(|since| since.elapsed() < COPY_PATIENCE)
    }

    /// Old files from before a log is first followed are left alone, unless one of them has been read.
    fn begin(&mut self, live: Option<&Opened>, trail: &mut Trail, context: &mut Context) -> Result<()> {
        let is_known = |opened: &Opened, context: &mut Context| {
            opened.compare(context).is_ok_and(|all| start::longest(&all, |slot| slot.position.bytes > 0).is_some())
        };
        let mut known = None;
        if !self.again && !live.is_some_and(|live| is_known(live, context)) {
            let mut newest = self.watch.listed().iter().rev().take(MOST_ROTATIONS);
            known = newest.find(|old| self.family.probe(old, context).is_some_and(|old| is_known(&old, context)));
            if let (None, Some(live)) = (known, live) {
                let compared = start::unclaimed(live, context, |_| false)?.unwrap_or_default();
                start::recognise(live, &compared, trail, context)?;
            }
        }
        let newest = self.watch.listed().iter().map(|old| old.stamp.modified).max().unwrap_or_default();
        trail.since = known.map_or(newest.min(nanos(SystemTime::now())), |old| old.stamp.modified.saturating_sub(1));
        (trail.followed, trail.current, trail.file, self.is_new) = (true, None, None, known.is_none());
        Ok(())
    }

    /// Moves the position of the file that was read last to wherever that file is now. False if it is too early to tell.
    fn find_current(&mut self, live: Option<&Opened>, trail: &mut Trail, context: &mut Context) -> Result<bool> {
        let Some(slot) = trail.current.as_ref().map(|name| context.positions.slot(name)).transpose()?.flatten() else {
            return Ok(true);
        };
        if context.positions.claim_on(&slot.name).is_some() {
            return Ok(true);
        }
        let original = live.filter(|_| self.left.is_none_or(|left| left.cut_to.is_none()));
        let fresh = self.watch.fresh(trail).cloned().collect();
        match self.family.find(&slot, fresh, live, original, context)? {
            Whereabouts::Live => {
                let file = live.map(|live| live.stamp().id).unwrap_or_default();
                context.positions.set(&slot.name, &Position { file, ..slot.position.clone() });
            }
            Whereabouts::Old(old, position) => {
                trail.truncates = Stamp::of(&self.family.log).is_some_and(|live| live.id == slot.position.file);
                context.positions.set(&slot.name, &Position { file: old.stamp.id, ..*position });
                (trail.current, trail.file, trail.since) =
                    (None, Some(old.stamp.id), trail.since.min(old.stamp.modified));
                if !self.watch.listed().iter().any(|listed| listed.stamp.id == old.stamp.id) {
                    let is_usual = |trail: &Trail| {
                        old_files::list(&self.family.log, trail.example.as_deref())
                            .iter()
                            .any(|it| it.stamp.id == old.stamp.id)
                    };
                    if !is_usual(trail) {
                        trail.example = Some(absolute(&old.path));
                    }
                    self.watch.list(trail);
                }
                self.watch.reopen(&old.stamp);
                self.round.remove(&old.stamp.id);
            }
            // Files that move during the search may slip through it.
            Whereabouts::Lost if !self.watch.is_as_listed(trail, Old::clone) || self.watch.has_live_moved() => {
                self.watch.retry_in(Duration::ZERO);
                return Ok(false);
            }
            Whereabouts::Lost => return self.give_up(&slot, live, trail, context),
        }
        Ok(true)
    }

    fn give_up(
        &mut self,
        slot: &Slot,
        live: Option<&Opened>,
        trail: &mut Trail,
        context: &mut Context,
    ) -> Result<bool> {
        let (log, was_watched) = (self.family.input.label(), self.watch.was_watched());
        if let Some(live) = live.filter(|_| !self.again && self.watch.unread(trail).is_empty()) {
            let likeness = live.compare(context)?.into_iter().find(|(held, _)| held.name == slot.name).map(|it| it.1);
            let has_shrunk = self.left.and_then(|left| left.cut_to).unwrap_or(live.stamp().size) < trail.read;
            match likeness {
                // It may be being written anew, with the same rows.
                Some(Likeness::Shorter(_)) if was_watched && live.stamp().age() < SETTLED => {
                    self.watch.look();
                    self.watch.retry_soon();
                    return Ok(false);
                }
                Some(_) if !was_watched || !has_shrunk && slot.position.lines > BANNER_LINES => {
                    let how = "was read before, and now differs in the rows that were read, or is shorter";
                    return Err(start::changed(&log, how, context));
                }
                Some(_) => {}
                None => start::check_first_row(live, trail, context)?,
            }
        }
        (trail.current, trail.read) = (None, 0);
        let was_behind = self.left.is_some_and(|left| left.offset < left.stamp.size);
        if self.again || slot.position.bytes == 0 {
            return Ok(true);
        }
        if was_watched && !was_behind {
            context.notices.warn(format!(
                "{log} was emptied or replaced, and no copy of it is beside it; reading it from its start"
            ));
            return Ok(true);
        }
        Err(Error::new(
            ErrorKind::Gap,
            format!(
                "rows of {log} may be lost: the file that was read last is gone, and was not seen to its end.\n\
                 If it lies elsewhere, load it and any later ones. Then follow {log} again, to go on with what is there."
            ),
        ))
    }

    fn read_old(
        &mut self,
        old: &Old,
        live: Option<&Opened>,
        trail: &mut Trail,
        context: &mut Context,
    ) -> Result<Option<Cursor>> {
        let is_compressed = old_files::is_compressed(&old.path);
        // A line without an end is given time, since a writer may still be on this file.
        let truncates = trail.truncates;
        let until = |file: &Handle| match is_compressed {
            true => Until::End,
            false if truncates => Until::Opened,
            false if file.reading().stamp.age() >= SETTLED || file.ends_a_line().unwrap_or(true) => Until::Opened,
            false => Until::Never,
        };
        let found = match self.family.open(&old.path, until, context) {
            // It is the file that was just read to its end, in a form that cannot be unpacked here.
            Err(_) if is_compressed && self.left.is_some_and(|left| left.stamp.modified == old.stamp.modified) => {
                Found::Nothing
            }
            found => found?,
        };
        if Stamp::of(&old.path).is_none_or(|now| now.id != old.stamp.id) {
            self.round.remove(&old.stamp.id);
            self.watch.retry_in(Duration::ZERO);
            return Ok(None);
        }
        if !trail.carried.is_empty() && self.is_next(&found, live, context)? {
            self.round.remove(&old.stamp.id);
            return self.join(found, &old.path, trail, context);
        }
        let done = done(trail, old.stamp.id, &found);
        let Some(opened) = self.settle(found, done, trail, context)?.0 else {
            self.watch.finish(old.stamp, old.stamp.size == 0 || is_compressed || old.stamp.age() >= SETTLED);
            return Ok(None);
        };
        let Some(start) = self.start_of_old(&opened, live, context)? else {
            if self.watch.must_retry() {
                self.round.remove(&old.stamp.id);
            } else {
                self.watch.finish(old.stamp, true);
            }
            return Ok(None);
        };
        let read = if let Start::Resume(slot, _) = &start { slot.position.bytes } else { 0 };
        if self.parent.is_none() && !self.watch.was_watched() && opened.rows.window().end() > opened.first.offset + read
        {
            context
                .notices
                .note(format!("{} was rotated before it was read to its end; reading it too", old.path.display()));
        }
        self.old = Some(opened.stamp());
        let is_new = matches!(start, Start::New);
        let Some(mut cursor) = start::cursor(*opened, Some(start), done, context)? else {
            self.old = None;
            self.round.remove(&old.stamp.id);
            self.watch.retry_soon();
            return Ok(None);
        };
        cursor.carries = truncates;
        if is_new {
            trail.joined.clear();
        }
        Ok(Some(cursor))
    }

    /// Whether an old file has rows, and none of them has been read.
    fn is_next(&mut self, found: &Found, live: Option<&Opened>, context: &mut Context) -> Result<bool> {
        Ok(match found {
            Found::Nothing => false,
            Found::Bare(_, bad) => *bad > 0,
            Found::Rows(opened) => matches!(self.start_of_old(opened, live, context)?, Some(Start::New)),
        })
    }

    fn join(&mut self, next: Found, path: &Path, trail: &mut Trail, context: &mut Context) -> Result<Option<Cursor>> {
        Ok(match carry::join(next, self.family.input_at(path), trail, context)? {
            Joined::Waits => None,
            Joined::Line(cursor) => Some(*cursor),
        })
    }

    /// None if it has nothing to be read here, or must wait.
    fn start_of_old(&mut self, opened: &Opened, live: Option<&Opened>, context: &mut Context) -> Result<Option<Start>> {
        let (stamp, is_input) = (opened.stamp(), self.parent.is_some());
        let is_copy = |pair| match pair {
            Pair::Within { lines } | Pair::Beyond { lines } => is_input || lines > BANNER_LINES,
            Pair::Different => false,
        };
        let compared = match start::unclaimed(opened, context, is_copy)? {
            Ok(compared) => compared,
            Err(name) => {
                // Another input that has this very file open reads all of it.
                if is_input || context.positions.slot(&name)?.is_none_or(|slot| slot.position.file != stamp.id) {
                    self.watch.retry_soon();
                }
                return Ok(None);
            }
        };
        let own = start::longest(&compared, |slot| slot.position.file == stamp.id);
        if own.is_none() && Family::is_copy(opened, live, context)? {
            return Ok(None);
        }
        let is_compressed = opened.input.path.as_deref().is_some_and(old_files::is_compressed);
        let is_there = |id| self.watch.has(id) || live.is_some_and(|live| live.stamp().id == id);
        let may_be = |Slot { position, .. }: &Slot| {
            is_input
                || position.lines > BANNER_LINES
                || (is_compressed || !position.followed) && !is_there(position.file)
        };
        Ok(match own.or_else(|| start::longest(&compared, may_be)) {
            Some(Start::Resume(slot, _)) if is_input && std::mem::take(&mut self.again) => Some(Start::Again(slot)),
            Some(start) => Some(start),
            None => {
                for (slot, _) in compared.iter().filter(|(_, likeness)| matches!(likeness, Likeness::Shorter(_))) {
                    let path = Path::new(&slot.position.path);
                    if stamp.begun() <= slot.position.modified
                        && Stamp::of(path).is_some_and(|found| found.id != stamp.id)
                        && matches!(opened.beside_path(path, &context.options)?, Some(Pair::Within { .. }))
                    {
                        return Ok(None);
                    }
                }
                Some(Start::New)
            }
        })
    }

    fn read_live(
        &mut self,
        live: Found,
        seen: Option<Stamp>,
        trail: &mut Trail,
        context: &mut Context,
    ) -> Result<Option<Cursor>> {
        let id = seen.map(|stamp| stamp.id);
        let done = done(trail, id.unwrap_or_default(), &live);
        self.watch.look();
        self.left = None;
        if !trail.carried.is_empty() {
            return self.join(live, &self.family.log.clone(), trail, context);
        }
        let opened = match self.settle(live, done, trail, context)? {
            (Some(opened), _) => opened,
            (None, read) => {
                (trail.file, trail.read, trail.current) = (id.or(trail.file), read, None);
                return Ok(None);
            }
        };
        let Some(start) = self.start_of_live(&opened, context)? else {
            self.watch.retry_soon();
            return Ok(None);
        };
        let id = opened.stamp().id;
        let cursor = start::cursor(*opened, Some(start), done, context)?;
        match cursor.as_ref().and_then(|cursor| cursor.bookmark.as_ref()) {
            Some(bookmark) => {
                (trail.current, trail.file) = (Some(bookmark.name.clone()), Some(id));
                (self.again, self.is_new) = (false, false);
                trail.joined.clear();
            }
            None => self.watch.retry_soon(),
        }
        Ok(cursor)
    }

    /// None if it must wait.
    fn start_of_live(&self, opened: &Opened, context: &mut Context) -> Result<Option<Start>> {
        let is_copy = |pair| match pair {
            Pair::Within { .. } => true,
            Pair::Beyond { lines } => lines > BANNER_LINES,
            Pair::Different => false,
        };
        let compared = match start::unclaimed(opened, context, is_copy)? {
            Ok(compared) => compared,
            Err(_) => {
                let message = "it has the same rows as another input so far, and is read once they differ".to_owned();
                context.notices.warn_once(&opened.input.label(), message);
                return Ok(None);
            }
        };
        let (id, log) = (opened.stamp().id, absolute(&self.family.log));
        // Another log of the same program, which has had no more than its banner.
        let is_neighbour = |position: &Position| {
            let path = Path::new(&position.path);
            let is_there = Stamp::of(path).is_some_and(|found| found.id == position.file && found.size > 0);
            is_there && path.parent() == log.parent()
        };
        let may_be = |Slot { position, .. }: &Slot| {
            let is_banner = position.followed && position.lines <= BANNER_LINES;
            !self.watch.has(position.file) && (!is_banner || self.is_new && !is_neighbour(position))
        };
        let own = start::longest(&compared, |slot| slot.position.file == id);
        Ok(Some(match own.or_else(|| start::longest(&compared, may_be)) {
            Some(Start::Resume(slot, _)) if self.again => Start::Again(slot),
            start => start.unwrap_or(Start::New),
        }))
    }

    /// Keeps a file's header for later ones. Of a file with no good row it rejects the others, and gives where they end.
    fn settle(
        &self,
        found: Found,
        done: Done,
        trail: &mut Trail,
        context: &mut Context,
    ) -> Result<(Option<Box<Opened>>, u64)> {
        let header = found.rows().map(Rows::header).unwrap_or_default();
        if !header.is_empty() && self.parent.is_none() {
            context.positions.set_bytes(&self.family.header, header.to_vec());
        }
        Ok(match found {
            Found::Nothing => (None, 0),
            Found::Rows(opened) => (Some(opened), 0),
            Found::Bare(mut rows, bad) => {
                let (top, path) = (rows.start(), rows.window().file().map_or(&self.family.log, |file| &file.path));
                let input = self.family.input_at(path);
                trail.rejected += context.reject_banner(&input, &mut rows, top, bad, done.bad.max(done.all))?;
                (None, rows.start().offset + rows.row().bytes.len() as u64)
            }
        })
    }
}

/// The bad rows that were rejected while a file had no good one, and the rest of a line that was joined.
fn done(trail: &Trail, file: FileId, found: &Found) -> Done {
    let is_joined = found.rows().is_some_and(|rows| rows.window().from(0).starts_with(&trail.joined));
    Done {
        bad: if trail.current.is_none() && trail.file == Some(file) { trail.read } else { 0 },
        all: if is_joined { trail.joined.len() as u64 } else { 0 },
    }
}
