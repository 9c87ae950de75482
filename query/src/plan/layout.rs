//! The words of a kept row. A row holds only what its rule reads, in the order in which that was first asked for.

use whilst_storage::model::{Extent, FieldType, TypeDef};

use super::code::Word;
use crate::program::Part;

/// When the row, or this version of it, really entered.
pub const TIME: usize = 0;
/// The number of the change that made it enter. These rise along a table, and name its rows.
pub const SERIAL: usize = 1;
/// In a row that can leave: the serial at which it did, or one of the marks below.
pub const LEFT: usize = 2;
pub const LEFT_TIME: usize = 3;
/// In a row that can change: its first version's `SERIAL` and `TIME`.
pub const FIRST_SERIAL: usize = 4;
pub const FIRST_TIME: usize = 5;

pub const PRESENT: u64 = u64::MAX;
/// Not a member until its tumbling window ends. Below every serial.
pub const WAITING: u64 = 1;
/// It left while it was waiting.
pub const NEVER: u64 = 2;

/// A link takes the low half of its word, so the high half can say which columns are null.
pub const LINK_BITS: u64 = u32::MAX as u64;

#[derive(Debug, Clone, Default)]
pub struct Layout {
    pub width: usize,
    /// Whether it has the `LEFT` words.
    pub tracked: bool,
    /// Whether it has the `FIRST` words.
    pub versioned: bool,
    pub columns: Vec<(Part, Word)>,
    pub indexes: Vec<Index>,
    /// The index that finds the versions of one event or fact.
    pub by_identity: Option<usize>,
    /// The words of its start and end, if a probe needs its longest row.
    pub interval: Option<(usize, usize)>,
    /// Each with the word that holds its greatest value up to this row, which is `i64::MAX` after a null.
    pub peaks: Vec<(Word, usize)>,
    null_words: Vec<usize>,
    /// The parts that always equal `TIME`.
    aliases: Vec<Part>,
    /// The word and bit that the next nullable column takes.
    next_null: (usize, u64),
}

/// A hash chain through the rows, from the newest to the oldest.
#[derive(Debug, Clone)]
pub struct Index {
    pub keys: Vec<Word>,
    /// The word that holds the position of the previous row in the chain.
    pub link: usize,
    /// Whether one probe has it to itself, and may take out the rows that it is done with.
    is_private: bool,
}

impl Layout {
    /// `entry` is the part that `TIME` is sure to equal, if there is one.
    pub fn new(def: &TypeDef, tracked: bool, versioned: bool, entry: Option<Part>) -> Layout {
        let mut aliases: Vec<Part> = entry.into_iter().collect();
        if entry.is_some() && def.extent == Extent::Point {
            aliases = vec![Part::Start, Part::End];
        }
        if aliases.contains(&Part::Start) {
            aliases.extend(def.timestamp.filter(|&field| def.fields[field].ty == FieldType::Date).map(Part::Field));
        }
        let width = if versioned {
            FIRST_TIME + 1
        } else if tracked {
            LEFT_TIME + 1
        } else {
            SERIAL + 1
        };
        let mut layout = Layout { width, tracked, versioned, aliases, ..Layout::default() };
        layout.by_identity = versioned.then(|| layout.index(vec![Word::never_null(FIRST_SERIAL)]));
        layout
    }

    /// The word that tells events and facts apart, and orders them by age.
    pub fn identity(&self) -> usize {
        if self.versioned { FIRST_SERIAL } else { SERIAL }
    }

    pub fn first_time(&self) -> usize {
        if self.versioned { FIRST_TIME } else { TIME }
    }

    pub fn add_word(&mut self) -> usize {
        self.width += 1;
        self.width - 1
    }

    /// Where a part is, making room for it if need be.
    pub fn word(&mut self, part: Part) -> Word {
        if part == Part::Identity {
            return Word::never_null(self.identity());
        }
        if self.aliases.contains(&part) {
            return Word::never_null(TIME);
        }
        if let Some((_, word)) = self.columns.iter().find(|(known, _)| *known == part) {
            return *word;
        }
        let is_never_null = !self.versioned && matches!(part, Part::Start | Part::End);
        let word = if is_never_null { Word::never_null(self.add_word()) } else { self.add_nullable() };
        self.columns.push((part, word));
        word
    }

    pub fn add_nullable(&mut self) -> Word {
        let at = self.add_word();
        if self.next_null.1 == 0 {
            self.add_null_word();
        }
        let (nulls, mask) = self.next_null;
        self.next_null.1 <<= 1;
        Word { at, nulls, mask }
    }

    /// A word whose high half the next nullable columns take.
    pub fn add_null_word(&mut self) -> usize {
        self.next_null = (self.add_word(), LINK_BITS + 1);
        self.null_words.push(self.next_null.0);
        self.next_null.0
    }

    pub fn null_words(&self) -> impl Iterator<Item = usize> {
        self.null_words.iter().copied()
    }

    /// The word that no older row's value of this one exceeds.
    pub fn peak(&mut self, word: Word) -> usize {
        if word.at == TIME || word.at == SERIAL {
            return word.at;
        }
        self.peaks.iter().find(|(known, _)| *known == word).map(|(_, at)| *at).unwrap_or_else(|| {
            let at = self.add_word();
            self.peaks.push((word, at));
            at
        })
    }

    pub fn index(&mut self, keys: Vec<Word>) -> usize {
        let known = self.indexes.iter().position(|index| index.keys == keys && !index.is_private);
        known.unwrap_or_else(|| self.add_index(keys, false))
    }

    pub fn add_index(&mut self, keys: Vec<Word>, is_private: bool) -> usize {
        let is_free = |at: &usize| self.indexes.iter().all(|index| index.link != *at);
        let shared = self.null_words().find(is_free);
        let link = shared.unwrap_or_else(|| self.add_word());
        self.indexes.push(Index { keys, link, is_private });
        self.indexes.len() - 1
    }
}
