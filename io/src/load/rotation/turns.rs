//! Giving an old file or the live one its turn: which slot is its own, and where its reading begins.

use std::path::Path;
use std::time::Duration;

use super::Rotation;
use crate::error::{Error, ErrorKind, Result};
use crate::frame::Rows;
use crate::load::bookmark::Start;
use crate::load::carry::{self, Joined};
use crate::load::context::Context;
use crate::load::cursor::Cursor;
use crate::load::family::{Family, Found};
use crate::load::identity::{BANNER_LINES, Likeness, Opened, Pair};
use crate::load::old_files::{self, Old};
use crate::load::position::{Position, Slot};
use crate::load::start::{self, Done};
use crate::load::trail::{Trail, absolute};
use crate::load::watch::SETTLED;
use crate::source::{FileId, Handle, Stamp, Until, has_writer};

impl Rotation {
    pub(super) fn read_old(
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
            false if file.ends_a_line().unwrap_or(true) => Until::Opened,
            false if file.reading().stamp.age() >= SETTLED && !has_writer(&file.path) => Until::Opened,
            false => Until::Never,
        };
        let found = match self.family.open(&old.path, until, context) {
            // It is the file that was just read to its end, in a form that cannot be unpacked here.
            Err(_) if is_compressed && self.left.is_some_and(|left| left.stamp.modified == old.stamp.modified) => {
                Found::Nothing
            }
            Err(_) if old_files::is_foreign(&old.path) && self.parent.is_none() => {
                trail.since = trail.since.max(old.stamp.modified);
                let (log, old) = (self.family.input.label(), old.path.display());
                let message = format!(
                    "rows of {log} may be lost: its old file {old} cannot be unpacked here.\n\
                     Unpack it and load it, which adds only what is missing. Follow {log} again, to go on without it."
                );
                return Err(Error::new(ErrorKind::Gap, message));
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
        if self.was_truncated(live, context)? {
            self.round.remove(&old.stamp.id);
            return Ok(None);
        }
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

    /// If the live file has lost its rows since the plan opened it, those at hand and those of its copy would pass for new ones.
    fn was_truncated(&mut self, live: Option<&Opened>, context: &Context) -> Result<bool> {
        let was_truncated = live.map(|live| live.is_intact(&context.options)).transpose()? == Some(false);
        if was_truncated {
            self.watch.retry_in(Duration::ZERO);
        }
        Ok(was_truncated)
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
            self.copies.push(stamp);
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

    pub(super) fn read_live(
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
                trail.is_bare = id.is_some();
                return Ok(None);
            }
        };
        let Some(start) = self.start_of_live(&opened, context)? else {
            self.watch.retry_soon();
            return Ok(None);
        };
        if self.was_truncated(Some(&opened), context)? {
            return Ok(None);
        }
        let id = opened.stamp().id;
        let cursor = start::cursor(*opened, Some(start), done, context)?;
        match cursor.as_ref().and_then(|cursor| cursor.bookmark.as_ref()) {
            Some(bookmark) => {
                (trail.current, trail.file) = (Some(bookmark.name.clone()), Some(id));
                (self.again, self.is_new) = (false, false);
                trail.joined.clear();
                trail.is_bare = false;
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

    /// Keeps a file's header or style for later ones. Of a file with no good row it rejects the others, and gives where they end.
    fn settle(
        &self,
        found: Found,
        done: Done,
        trail: &mut Trail,
        context: &mut Context,
    ) -> Result<(Option<Box<Opened>>, u64)> {
        // It takes a good row to show a style.
        let header = found.opened().map(|opened| opened.rows.precedent()).or(found.rows().map(Rows::header));
        let header = header.unwrap_or_default();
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
