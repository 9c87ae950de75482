//! Telling by its content whether a file was read before, and how far.

use std::io;
use std::path::Path;
use std::sync::Arc;

use whilst::TypeInfo;

use super::context::Context;
use super::position::{Claim, Position, Slot};
use crate::decode::{Route, Router};
use crate::error::Result;
use crate::frame::{Digest, Mark, Next, Rows, TAIL, Window};
use crate::options::Options;
use crate::source::{DiskFile, Handle, Input, Stamp, Until};

/// Files that have no more lines than this in common may share a banner, and so need not be copies.
pub const BANNER_LINES: u64 = 16;
const HEAD: usize = 1 << 12;

/// How a file stands to one that was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Likeness {
    /// It has all that was read, which has this hash.
    Holds(Digest),
    /// It ends sooner, at this position, and is not seen to differ.
    Shorter(Box<Position>),
    Differs,
}

/// An input at its first well-formed row.
pub struct Opened {
    pub input: Input,
    pub rows: Rows,
    pub router: Router,
    /// Where the rows begin, and how many lines there are no rows at all. A program's banner tops each of its logs.
    pub top: Mark,
    pub banner_rows: usize,
    pub first: Mark,
    pub opening: Vec<u8>,
    /// That of the first slot for files that begin so.
    pub name: String,
}

impl Opened {
    /// Gives the rows back at their top if none is well-formed so far, with how many are malformed.
    pub fn new(input: &Input, mut rows: Rows, context: &mut Context) -> Result<Result<Opened, (Box<Rows>, usize)>> {
        if rows.window().columnar().is_some() {
            return Err(input.unreadable(io::Error::other("it has become Parquet or Arrow IPC: start reading it anew")));
        }
        let mut next = rows.next().map_err(|error| input.unreadable(error))?;
        // The first entry of a log is known by its first line, so more lines need not be waited for.
        if next == Next::Pending {
            next = rows.next_at_hand();
        }
        let (top, mut banner_rows) = (rows.start(), 0);
        let or_open_quote = |next, rows: &mut Rows| if next == Next::Pending { rows.give_up_quote() } else { next };
        next = or_open_quote(next, &mut rows);
        while let Next::Malformed(_) = next {
            (next, banner_rows) = (or_open_quote(rows.next_at_hand(), &mut rows), banner_rows + 1);
        }
        if next != Next::Row {
            if banner_rows > 0 {
                rows.rewind(top);
            }
            return Ok(Err((Box::new(rows), banner_rows)));
        }
        let mut router = Router::new(Arc::clone(&context.catalogue), input, &context.options, &context.notices, &rows);
        let route = router.route(&rows)?.ok().map(|route| &router.routes[route]);
        let (first, opening) = (rows.start(), Position::opening(rows.opening()).to_vec());
        let name = name(input, route, &opening, context)?;
        Ok(Ok(Opened { input: input.clone(), rows, router, top, banner_rows, first, opening, name }))
    }

    pub fn file(&self) -> Option<&Arc<Handle>> {
        self.rows.window().file()
    }

    pub fn stamp(&self) -> Stamp {
        self.file().map(|file| file.reading().stamp).unwrap_or_default()
    }

    pub fn claim(&self) -> Option<Claim> {
        Some(Claim { file: Arc::clone(self.file()?), first: self.first.offset, head: self.head().to_vec() })
    }

    fn head(&self) -> &[u8] {
        let at_hand = self.rows.window().from(self.first.offset);
        &at_hand[..at_hand.len().min(HEAD)]
    }

    /// Whether the file still begins with what was read when it was opened.
    pub fn is_intact(&self, options: &Options) -> Result<bool> {
        let (Some(mut window), from) = (self.reread(options), self.first.offset) else { return Ok(true) };
        let is_reached = window.read_to(from, from + self.head().len() as u64);
        Ok(is_reached.map_err(|error| self.input.unreadable(error))? && window.from(from).starts_with(self.head()))
    }

    /// The slots of the files that begin like it, each with its likeness. The file is read once for all of them.
    pub fn compare(&self, context: &mut Context) -> Result<Vec<(Arc<Slot>, Likeness)>> {
        let mut slots = context.positions.slots(&self.name)?.0;
        // A feed that goes back to a file of its own need not read it all again.
        let is_own = |slot: &&Arc<Slot>| {
            slot.position.file == self.stamp().id && (context.is_reopened || context.positions.is_checked(&slot.name))
        };
        for slot in slots.iter().rev().filter(is_own) {
            if let Some(digest) = self.ends_alike(&slot.position, &context.options)? {
                return Ok(vec![(Arc::clone(slot), Likeness::Holds(digest))]);
            }
        }
        slots.sort_by_key(|slot| slot.position.bytes);
        let likenesses = self.likenesses(slots.iter().map(|slot| &slot.position), &context.options)?;
        Ok(slots.into_iter().zip(likenesses).collect())
    }

    /// For positions in the order of their length.
    fn likenesses<'a>(&self, all: impl Iterator<Item = &'a Position>, options: &Options) -> Result<Vec<Likeness>> {
        let (mut all, origin) = (all.peekable(), self.first.offset + self.opening.len() as u64);
        let Some(mut window) = all.peek().and_then(|_| self.reread(options)) else { return Ok(Vec::new()) };
        window.hash_from(origin, Digest::default());
        let likeness = |position: &Position| {
            let wanted = position.mark(self.first).offset;
            let is_reached = window.read_to(wanted.saturating_sub(TAIL), wanted)?;
            let end = wanted.min(window.end());
            let digest = window.digest_to(end);
            let (tail_from, agrees) = match &position.digest {
                Some(stored) => (origin, if is_reached { digest == *stored } else { digest.may_begin(stored) }),
                None => (self.first.offset, true),
            };
            Ok(match (agrees, is_reached) {
                (true, true) if Position::tail(&window, tail_from, end) == position.tail => Likeness::Holds(digest),
                (true, false) => Likeness::Shorter(Box::new(Position {
                    bytes: end.saturating_sub(self.first.offset),
                    opening: self.opening.len() as u64,
                    tail: Position::tail(&window, origin, end),
                    digest: Some(digest),
                    last_line: None,
                    unended: None,
                    ..position.clone()
                })),
                _ => Likeness::Differs,
            })
        };
        all.map(likeness).collect::<io::Result<_>>().map_err(|error| self.input.unreadable(error))
    }

    fn ends_alike(&self, position: &Position, options: &Options) -> Result<Option<Digest>> {
        let (Some(mut window), end) = (self.reread(options), position.mark(self.first).offset) else { return Ok(None) };
        let is_reached = window.extend(0).and_then(|_| window.jump(end.saturating_sub(TAIL), end));
        let is_alike = is_reached.map_err(|error| self.input.unreadable(error))?
            && Position::tail(&window, self.first.offset + position.opening, end) == position.tail;
        Ok(position.digest.clone().filter(|_| is_alike))
    }

    /// Whether it has what was read of a file with another first row, after its own.
    pub fn differs_only_in_first_row(&self, position: &Position, options: &Options) -> Result<bool> {
        let Some(rest) = position.bytes.checked_sub(position.opening).filter(|_| position.lines > 1) else {
            return Ok(false);
        };
        let moved = Position { bytes: rest + self.opening.len() as u64, ..position.clone() };
        Ok(matches!(self.likenesses([&moved].into_iter(), options)?[..], [Likeness::Holds(_)]))
    }

    /// Whether its first row has a time, and so is no banner that another file may well repeat.
    pub fn is_dated(&self) -> bool {
        self.router.routes.iter().any(|route| route.info.timestamp().is_some())
    }

    /// How its rows stand to those of another open file.
    pub fn beside(&self, other: &Claim, options: &Options) -> Result<Pair> {
        let may_agree = self.head().iter().zip(&other.head).all(|(mine, theirs)| mine == theirs);
        let Some(mine) = may_agree.then(|| self.reread(options)).flatten() else { return Ok(Pair::Different) };
        pair([(mine, self.first.offset), (reread(&other.file, options), other.first)])
            .map_err(|error| self.input.unreadable(error))
    }

    /// The same for a file that is not open, and is taken to have as long a header. None if it is not there.
    pub fn beside_path(&self, path: &Path, options: &Options) -> Result<Option<Pair>> {
        let Ok(file) = Handle::open(path) else { return Ok(None) };
        self.beside(&Claim { file: Arc::new(file), first: self.first.offset, head: Vec::new() }, options).map(Some)
    }

    pub fn reread(&self, options: &Options) -> Option<Window> {
        Some(reread(self.file()?, options))
    }
}

fn reread(file: &Handle, options: &Options) -> Window {
    Window::new(Box::new(DiskFile::new(file.anew(), Until::End, Arc::default())), options)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pair {
    Different,
    /// The other file has all that this one has.
    Within {
        lines: u64,
    },
    /// This one has all the lines of the other, and more.
    Beyond {
        lines: u64,
    },
}

fn pair(mut files: [(Window, u64); 2]) -> io::Result<Pair> {
    let mut lines = 0;
    loop {
        for (window, at) in &mut files {
            window.read_to(*at, *at + 1)?;
        }
        let [mine, theirs] = files.each_ref().map(|(window, at)| window.from(*at));
        let shared = mine.len().min(theirs.len());
        match shared {
            0 if mine.is_empty() => return Ok(Pair::Within { lines }),
            0 => return Ok(Pair::Beyond { lines }),
            _ if mine[..shared] != theirs[..shared] => return Ok(Pair::Different),
            _ => lines += memchr::memchr_iter(b'\n', &mine[..shared]).count() as u64,
        }
        files.iter_mut().for_each(|(_, at)| *at += shared as u64);
    }
}

/// Declaring another type can give the first row a route, or take its route away. The file stays the same one.
fn name(input: &Input, route: Option<&Route>, opening: &[u8], context: &mut Context) -> Result<String> {
    let stream = input.stream.as_deref();
    let unrouted = Position::name(&format!("?{}", context.options.type_field), stream.unwrap_or(""), opening);
    let mut names = match route {
        Some(route) => vec![Position::name(route.info.name(), &route.stream, opening)],
        None => vec![unrouted.clone()],
    };
    if route.is_none() {
        let catalogue = &context.catalogue;
        let name = |info: &TypeInfo| Position::name(info.name(), stream.unwrap_or(catalogue.stream_of(info)), opening);
        names.extend(catalogue.types.iter().map(name));
    } else if input.type_name.is_none() {
        names.push(unrouted);
    }
    for name in &names {
        if context.positions.bytes(name)?.is_some() {
            return Ok(name.clone());
        }
    }
    Ok(names.swap_remove(0))
}
