//! Finding where reading had got to, in a followed file whose lines have been edited, deleted or trimmed off since.

use super::identity::Opened;
use super::position::{Position, Slot};
use super::survey::survey;
use crate::error::Result;
use crate::frame::{Digest, Mark, Next, TAIL};
use crate::options::Options;

/// The place of a slot in an edited file.
pub struct Edit {
    pub position: Position,
    pub has_first_row: bool,
    /// False if only the times of its rows show the place.
    pub has_last_line: bool,
}

/// What the rows of a file show of a position.
#[derive(Default)]
struct Signs {
    /// The end of the line that was read last. Of several like it, the one whose number is most likely.
    last_line: Option<Mark>,
    /// The end of the rows that can have been read, by their times and their number, and the latest of those times.
    earlier: Option<(Mark, Option<i64>)>,
    has_later: bool,
}

impl Edit {
    /// None unless the file is that of the slot, and differs in what was read.
    pub fn find(mut file: Opened, slot: &Slot, options: &Options) -> Result<Option<Edit>> {
        let Slot { name, position: read } = slot;
        let has_first_row = Position::is_named_for(name, &file.opening);
        let Some(reached) = read.reached.filter(|_| file.is_dated() && read.last_line.is_some()) else {
            return Ok(None);
        };
        let Signs { last_line, earlier, has_later } = signs(&mut file, read, reached, has_first_row)?;
        // A file that is being written anew must not pass for one that has lost its last lines.
        let earlier = earlier.filter(|&(end, latest)| {
            has_first_row && has_later || end.lines == read.mark(file.first).lines && latest == Some(reached)
        });
        let Some(end) = last_line.or(earlier.map(|(end, _)| end)) else { return Ok(None) };
        let position = position_at(&file, end, read, options)?
            .filter(|it| !has_first_row || (&it.digest, it.tail) != (&read.digest, read.tail));
        Ok(position.map(|position| Edit { position, has_first_row, has_last_line: last_line.is_some() }))
    }
}

fn signs(file: &mut Opened, read: &Position, reached: i64, has_first_row: bool) -> Result<Signs> {
    let Opened { input, rows, router, first, .. } = file;
    let (mut signs, mut latest, most_lines) = (Signs::default(), None, read.mark(*first).lines);
    survey(rows, router, *first)?;
    loop {
        let time = match rows.next().map_err(|error| input.unreadable(error))? {
            Next::Pending | Next::End => return Ok(signs),
            Next::Malformed(_) => None,
            Next::Row => router.route(rows)?.ok().and_then(|route| router.routes[route].time_of(rows.row())),
        };
        // A file that begins where the other had got to is the next one.
        if rows.start() == *first && !has_first_row && time.is_none_or(|time| time >= reached) {
            return Ok(signs);
        }
        let (start, end) = (rows.start().offset, rows.end());
        signs.has_later |= time > Some(reached);
        if read.last_line == Some(Position::last_line(rows.window(), start, end.offset))
            && (signs.last_line.is_none() || end.lines <= most_lines && !signs.has_later)
        {
            signs.last_line = Some(end);
        }
        if end.lines <= most_lines && !signs.has_later {
            latest = latest.max(time);
            signs.earlier = Some((end, latest));
        }
    }
}

fn position_at(file: &Opened, end: Mark, read: &Position, options: &Options) -> Result<Option<Position>> {
    let (Some(mut window), first, opening) = (file.reread(options), file.first, file.opening.len() as u64) else {
        return Ok(None);
    };
    window.hash_from(first.offset + opening, Digest::default());
    let is_there = window.read_to(end.offset.saturating_sub(TAIL), end.offset);
    Ok(is_there.map_err(|error| file.input.unreadable(error))?.then(|| Position {
        bytes: end.offset - first.offset,
        lines: end.lines - first.lines,
        opening,
        tail: Position::tail(&window, first.offset + opening, end.offset),
        digest: Some(window.digest_to(end.offset)),
        last_line: Some(Position::last_line(&window, first.offset, end.offset)),
        unended: None,
        file: file.stamp().id,
        ..read.clone()
    }))
}
