//! A dictionary that is compressed a piece at a time, so that a few rows cost only their own pieces.
//!
//! A piece has the lengths of some entries and then their bytes. A table gives two numbers for each piece: how many
//! entries and how many compressed bytes there are up to its end.

use std::ops::Range;

use foldhash::HashMap;

use super::Array;
use super::squeeze::{expand, squeeze};
use crate::codec::Codec;
use crate::model::Dictionary;
use crate::pages::Pages;

/// A piece ends with the entry that brings it to this size. Larger ones compress better, and make one row dearer.
const PIECE_BYTES: usize = 16 << 10;
/// A smaller dictionary is read in place.
const LEAST_BYTES: usize = 1 << 10;

/// The table and the pieces. None if they would not be worth it.
pub(super) fn compress(offsets: &[u32], bytes: &[u8]) -> Option<(Vec<[u32; 2]>, Vec<u8>)> {
    // What is not text is a monitor's list, which must be written as fast as its matches come.
    if bytes.len() < LEAST_BYTES || str::from_utf8(bytes).is_err() {
        return None;
    }
    let (mut table, mut pieces, mut first) = (Vec::new(), Vec::new(), 0);
    while first + 1 < offsets.len() {
        let (start, ends) = (offsets[first] as usize, &offsets[first + 1..]);
        let last = first + ends.len().min(ends.partition_point(|&end| (end as usize) < start + PIECE_BYTES) + 1);
        let mut piece = Vec::from_iter(offsets[first..=last].windows(2).map(|ends| ends[1] - ends[0])).to_bytes();
        piece.extend_from_slice(&bytes[start..offsets[last] as usize]);
        squeeze(&piece, &mut pieces)?;
        table.push([last as u32, pieces.len().try_into().ok()?]);
        first = last;
    }
    (pieces.len() < (bytes.len() + size_of_val(offsets)) / 8 * 7).then_some((table, pieces))
}

/// Reads the dictionaries of one block.
#[derive(Default)]
pub(super) struct Texts {
    /// The pieces that were wanted alone, by their bytes. The text index has rows read one by one.
    kept: HashMap<Range<usize>, Dictionary>,
}

impl Texts {
    /// A dictionary with at least these entries, and the number of its first. None if it is damaged.
    pub fn read(
        &mut self,
        pages: &Pages,
        table: Array,
        pieces: Array,
        entries: Range<usize>,
    ) -> Option<(Dictionary, usize)> {
        let table: &[[u32; 2]] = bytemuck::try_cast_slice(pages.get(table.range()?)?).ok()?;
        let piece_of = |entry: usize| table.partition_point(|[end, _]| *end as usize <= entry);
        let (first, last) = (piece_of(entries.start), piece_of(entries.end - 1));
        let start = first.checked_sub(1).map_or([0, 0], |before| table[before]);
        let ends =
            table.get(first..=last).filter(|ends| ends.last().is_some_and(|end| entries.end <= end[0] as usize))?;
        let all = pieces.range()?;
        let place = |from: u32, to: u32| {
            Some(all.start + from as usize..all.start + to as usize).filter(|it| from <= to && it.end <= all.end)
        };
        let alone = (first == last).then(|| place(start[1], ends[0][1])).flatten();
        let dictionary = match alone.as_ref().and_then(|place| self.kept.get(place)) {
            Some(kept) => kept.clone(),
            None => {
                let (mut offsets, mut bytes, mut before) = (vec![0_u32], Vec::new(), start);
                for end in ends {
                    let piece = expand(pages.get(place(before[1], end[1])?)?)?;
                    let (lengths, text) = Vec::<u32>::from_front(&piece)?;
                    for length in lengths {
                        offsets.push(offsets.last()?.checked_add(length)?);
                    }
                    bytes.extend_from_slice(text);
                    before = (bytes.len() == *offsets.last()? as usize).then_some(*end)?;
                }
                Dictionary { offsets: offsets.into(), bytes: bytes.into() }
            }
        };
        self.kept.extend(alone.map(|place| (place, dictionary.clone())));
        let first_entry = start[0] as usize;
        let is_whole = first_entry <= entries.start && first_entry + dictionary.len() == ends.last()?[0] as usize;
        is_whole.then_some((dictionary, first_entry))
    }
}
