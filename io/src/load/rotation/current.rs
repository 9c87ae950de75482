//! Finding the file of a log that was read last, or telling that it is lost.

use std::time::{Duration, Instant, SystemTime};

use whilst::Timestamp;

use super::Rotation;
use crate::error::{Error, ErrorKind, Result};
use crate::load::context::Context;
use crate::load::edit::Edit;
use crate::load::family::Whereabouts;
use crate::load::identity::{BANNER_LINES, Likeness, Opened};
use crate::load::old_files::{self, Old};
use crate::load::position::{Position, Slot};
use crate::load::start;
use crate::load::trail::{Trail, absolute};
use crate::load::watch::SETTLED;
use crate::source::{Stamp, nanos};

/// How many rotations back a file is looked for that was read before the log was followed.
const MOST_ROTATIONS: usize = 32;

impl Rotation {
    /// Old files from before a log is first followed are left alone, unless one of them has been read.
    pub(super) fn begin(&mut self, live: Option<&Opened>, trail: &mut Trail, context: &mut Context) -> Result<()> {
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
        let first = known.or_else(|| self.rotated_since_opening());
        let followed = self.family.input.listed_since.unwrap_or_else(|| nanos(SystemTime::now()));
        trail.since = first.map_or(newest.min(followed), |old| old.stamp.modified.saturating_sub(1));
        (trail.followed, trail.current, trail.file, self.is_new) = (true, None, None, known.is_none());
        Ok(())
    }

    /// The old file that was the live one when the input was opened. If it was copied or compressed, only its time tells.
    fn rotated_since_opening(&self) -> Option<&Old> {
        let (opened, listed) = (self.opened?, self.watch.listed());
        let is_there = Stamp::of(&self.family.log).is_some_and(|live| live.id == opened.id && live.size >= opened.size);
        let later = listed.iter().filter(|old| !is_there && old.stamp.modified >= opened.modified);
        listed.iter().find(|old| old.stamp.id == opened.id).or(later.min_by_key(|old| old.stamp.modified))
    }

    /// Moves the position of the file that was read last to wherever that file is now. False if it is too early to tell.
    pub(super) fn find_current(
        &mut self,
        live: Option<&Opened>,
        trail: &mut Trail,
        context: &mut Context,
    ) -> Result<bool> {
        let Some(slot) = trail.current.as_ref().map(|name| context.positions.slot(name)).transpose()?.flatten() else {
            self.find_empty(trail)?;
            let empty = self.watch.listed().iter().find(|old| trail.is_bare && Some(old.stamp.id) == trail.file);
            let Some(empty) = empty.cloned() else { return Ok(true) };
            let Some(series) = self.check_series(&empty, trail) else { return Ok(false) };
            trail.is_bare &= series.is_ok();
            return series.map(|()| true);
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
                self.adopt(&old, trail);
                let Some(series) = self.check_series(&old, trail) else { return Ok(false) };
                // An editor has kept the file as its backup, on which the writer may still be.
                if let Some(live) = live
                    && let Some(edit) = self.edit_of(live, &slot, context)?
                    && edit.has_last_line
                    && (edit.has_first_row || edit.position.lines > BANNER_LINES)
                {
                    let (own, line) = (context.positions.slots(&live.name)?.1, edit.position.mark(live.first).lines);
                    context.positions.set(&own, &edit.position);
                    let log = live.input.label();
                    context
                        .notices
                        .warn(format!("{log} was edited in rows that were read before; going on after line {line}"));
                }
                trail.truncates = Stamp::of(&self.family.log).is_some_and(|live| live.id == slot.position.file);
                context.positions.set(&slot.name, &Position { file: old.stamp.id, ..*position });
                (trail.current, trail.file, trail.since) =
                    (None, Some(old.stamp.id), trail.since.min(old.stamp.modified));
                self.watch.reopen(&old.stamp);
                self.round.remove(&old.stamp.id);
                series?;
            }
            // Files that move during the search may slip through it.
            Whereabouts::Lost if !self.watch.is_as_listed(trail, Old::clone) || self.watch.has_live_moved() => {
                self.watch.retry_in(Duration::ZERO);
                return Ok(false);
            }
            Whereabouts::Lost => {
                self.pass_edit(&slot, live, trail, context)?;
                return self.give_up(&slot, live, trail, context);
            }
        }
        Ok(true)
    }

    fn edit_of(&self, file: &Opened, slot: &Slot, context: &mut Context) -> Result<Option<Edit>> {
        let old = file.input.path.clone().and_then(Old::at).filter(|_| !self.again);
        let anew = old.and_then(|old| self.family.probe(&old, context));
        let anew = anew.filter(|it| it.stamp().id == file.stamp().id && it.name == file.name);
        anew.map_or(Ok(None), |anew| Edit::find(*anew, slot, &context.options))
    }

    /// If the file that was read last is there with some lines edited, that is an error once, and its position moves.
    fn pass_edit(&self, slot: &Slot, live: Option<&Opened>, trail: &mut Trail, context: &mut Context) -> Result<()> {
        let unread = self.watch.unread(trail);
        let mut pass = |file: &Opened, context: &mut Context| {
            let Some(Edit { position, has_first_row, has_last_line }) = self.edit_of(file, slot, context)? else {
                return Ok(());
            };
            let name = if has_first_row { slot.name.clone() } else { context.positions.slots(&file.name)?.1 };
            context.positions.set(&name, &position);
            trail.current = Some(name);
            let (file, log, line) = (file.input.label(), self.family.input.label(), position.mark(file.first).lines);
            let (kind, doubt) = match position.reached.filter(|_| !has_last_line).map(Timestamp::from_nanos) {
                Some(time) => {
                    (ErrorKind::Gap, format!(" The last of them has changed, so unread rows up to {time} may be lost."))
                }
                None => (ErrorKind::Changed, String::new()),
            };
            let message = format!(
                "{file} was edited in rows that were read before. The store keeps them as they were.{doubt}\n\
                 Follow {log} again, to go on after line {line}."
            );
            Err(Error::new(kind, message))
        };
        for old in unread {
            self.family.probe(&old, context).map_or(Ok(()), |old| pass(&old, context))?;
        }
        live.map_or(Ok(()), |live| pass(live, context))
    }

    /// The numbers of the old files, oldest first.
    pub(super) fn counts(&self) -> impl Iterator<Item = u32> {
        self.watch.listed().iter().filter_map(|old| old_files::count_of(&old.path, &self.family.log))
    }

    /// An error if a numbered file is missing between the one that was read last and the log. None if it is too early
    /// to tell, since a rotation leaves such a hole for a moment.
    fn check_series(&mut self, last: &Old, trail: &mut Trail) -> Option<Result<()>> {
        let Some(count) = self.missing_count(last, trail).filter(|_| !self.again && !self.watch.was_watched()) else {
            self.missing_since = None;
            return Some(Ok(()));
        };
        if self.missing_since.get_or_insert_with(Instant::now).elapsed() < SETTLED {
            self.watch.retry_soon();
            return None;
        }
        let log = self.family.input.label();
        let message = format!(
            "rows of {log} may be lost: its old file number {count} is gone, and was never read.\n\
             If it lies elsewhere, put it back. Then follow {log} again, to go on with what is there."
        );
        Some(Err(Error::new(ErrorKind::Gap, message)))
    }

    /// Most programs count back from the log, and some count up towards it.
    fn missing_count(&self, last: &Old, trail: &Trail) -> Option<u32> {
        let own = old_files::count_of(&last.path, &self.family.log)?;
        let later: Vec<u32> = self.counts().skip_while(|&count| count != own).collect();
        let counts_up = later.last() > Some(&own) || self.counts().take_while(|&it| it != own).any(|it| it < own);
        let (least, greatest) = (*later.iter().min()?, *later.iter().max()?);
        let first = if counts_up || trail.counts_late { least } else { least.min(1) };
        (first..greatest).find(|&count| !self.counts().any(|there| there == count))
    }

    fn give_up(
        &mut self,
        slot: &Slot,
        live: Option<&Opened>,
        trail: &mut Trail,
        context: &mut Context,
    ) -> Result<bool> {
        // It is the same file, whose rows now go to another type or stream.
        let is_rerouted = |live: &Opened| {
            live.stamp().id == slot.position.file
                && Position::is_named_for(&slot.name, &live.opening)
                && !slot.name.starts_with(&live.name)
        };
        if live.is_some_and(is_rerouted) {
            let log = self.family.input.label();
            context.notices.warn(format!("{log} now feeds another type or stream, which gets all of its rows anew"));
            (trail.current, trail.read) = (None, 0);
            return Ok(true);
        }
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
                Some(_) if !was_watched || live.is_dated() || !has_shrunk && slot.position.lines > BANNER_LINES => {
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
        Err(self.gap())
    }

    /// Takes files like this one for old files, if it is not among them yet.
    fn adopt(&mut self, old: &Old, trail: &mut Trail) {
        if !self.watch.has(old.stamp.id) {
            self.watch.list(trail);
        }
        if !self.watch.has(old.stamp.id) {
            trail.example = Some(absolute(&old.path));
            self.watch.list(trail);
        }
    }

    /// A log that had no row has no content to be known by, but its file or a copy may be found all the same.
    fn find_empty(&mut self, trail: &mut Trail) -> Result<()> {
        let Some(file) = trail.file.filter(|&file| trail.is_bare && !self.watch.has(file)) else { return Ok(()) };
        let (log, is_live) = (&self.family.log, Stamp::of(&self.family.log).is_some_and(|live| live.id == file));
        let is_moved = |old: &Old| match is_live || old_files::is_compressed(&old.path) {
            true => old.stamp.modified > trail.since && old_files::is_set_aside(&old.path, log),
            false => old.stamp.id == file,
        };
        if let Some(old) = old_files::around(log).into_iter().find(is_moved) {
            self.adopt(&old, trail);
        }
        let later = self.watch.unread(trail);
        let may_be_packed = self.watch.fresh(trail).any(|old| old_files::is_compressed(&old.path));
        let is_gone = !is_live && !self.watch.has(file) && !may_be_packed;
        if is_gone
            && !later.is_empty()
            && !self.watch.was_watched()
            && !self.again
            && self.watch.is_as_listed(trail, Old::clone)
        {
            trail.file = None;
            return Err(self.gap());
        }
        Ok(())
    }

    fn gap(&self) -> Error {
        let log = self.family.input.label();
        let message = format!(
            "rows of {log} may be lost: the file that was read last is gone, and was not seen to its end.\n\
             If it lies elsewhere, load it and any later ones. Then follow {log} again, to go on with what is there."
        );
        Error::new(ErrorKind::Gap, message)
    }
}
