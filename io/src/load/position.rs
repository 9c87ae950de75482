//! How far each file has been read.
//!
//! A file is known by its first well-formed row and by the type and stream which that row goes to, not by its path. Its position
//! says how many bytes from the first row on were consumed, and what the last of them were. It is committed together
//! with the events, so reading the file again adds just what is missing.

use foldhash::{HashMap, HashSet};
use whilst::Store;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::error::{Error, ErrorKind, Result};
use crate::frame::{Mark, Rows, TAIL};

/// The stored form: this byte, then three little-endian `u64`.
const VERSION: u8 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    /// Counted from the first row, so that mending the header moves nothing.
    consumed: Mark,
    tail_hash: u64,
}

impl Position {
    /// The name under which the position of a file is stored.
    pub fn name(type_name: &str, stream: &str, first_row: &[u8]) -> String {
        let first_row = first_row[..first_row.len().min(TAIL as usize)].trim_ascii_end();
        format!("file:{type_name}@{stream}:{:032x}", xxh3_128(first_row))
    }

    /// How far the rows have been taken.
    pub fn of(rows: &Rows, first: Mark) -> Position {
        let taken = rows.taken();
        let tail = rows.bytes(taken.offset.saturating_sub(TAIL).max(first.offset), taken.offset);
        let consumed = Mark { offset: taken.offset - first.offset, lines: taken.lines - first.lines };
        Position { consumed, tail_hash: xxh3_64(tail) }
    }

    pub fn is_start(&self) -> bool {
        self.consumed.offset == 0
    }

    /// Moves past what was consumed. False if the file no longer holds the same bytes there.
    pub fn resume(&self, rows: &mut Rows, first: Mark) -> std::io::Result<bool> {
        let Mark { offset, lines } = self.consumed;
        let mark = Mark { offset: first.offset.saturating_add(offset), lines: first.lines.saturating_add(lines) };
        Ok(rows.resume(mark)? && Position::of(rows, first) == *self)
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let numbers = [self.consumed.offset, self.consumed.lines, self.tail_hash];
        std::iter::once(VERSION).chain(numbers.into_iter().flat_map(u64::to_le_bytes)).collect()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Position> {
        let (&[offset, lines, hash], []) = bytes.strip_prefix(&[VERSION])?.as_chunks() else { return None };
        let consumed = Mark { offset: u64::from_le_bytes(offset), lines: u64::from_le_bytes(lines) };
        Some(Position { consumed, tail_hash: u64::from_le_bytes(hash) })
    }
}

/// A change of position, for a commit to make if no other process has made one.
#[derive(Debug)]
pub struct Move {
    pub name: String,
    pub from: Option<Position>,
    pub to: Position,
}

/// The positions as they will be when every load so far is committed.
#[derive(Debug)]
pub struct Positions {
    store: Store,
    known: HashMap<String, Option<Position>>,
    /// The files that are being read. A copy of one must wait to see how far that gets.
    claimed: HashSet<String>,
    moves: Vec<Move>,
}

impl Positions {
    pub fn new(store: Store) -> Self {
        Positions { store, known: HashMap::default(), claimed: HashSet::default(), moves: Vec::new() }
    }

    pub fn claim(&mut self, name: &str) -> bool {
        self.claimed.insert(name.to_owned())
    }

    pub fn release(&mut self, name: &str) {
        self.claimed.remove(name);
    }

    pub fn get(&mut self, name: &str) -> Result<Option<Position>> {
        if let Some(known) = self.known.get(name) {
            return Ok(*known);
        }
        let unreadable =
            || Error::new(ErrorKind::Unsupported, "the position of an input was stored by a newer version");
        let stored = self.store.position(name)?.map(|bytes| Position::from_bytes(&bytes).ok_or_else(unreadable));
        Ok(*self.known.entry(name.to_owned()).or_insert(stored.transpose()?))
    }

    pub fn set(&mut self, name: &str, to: Position) {
        let from = self.known.insert(name.to_owned(), Some(to)).flatten();
        match self.moves.iter_mut().find(|earlier| earlier.name == name) {
            Some(earlier) => earlier.to = to,
            None if from == Some(to) => {}
            None => self.moves.push(Move { name: name.to_owned(), from, to }),
        }
    }

    pub fn take_moves(&mut self) -> Vec<Move> {
        std::mem::take(&mut self.moves)
    }
}
