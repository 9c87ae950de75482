//! Reading some rows of a column as words.

use whilst_storage::model::{Batch, ColumnData, Dictionary, Ints};

use crate::program::Part;

/// With this many rows in a run, it pays to decode them without looking at their numbers.
const SHORTEST_RUN: usize = 32;

/// What is known of each string of a batch's dictionary, worked out when first asked for.
#[derive(Debug, Default)]
pub struct Memo {
    /// 0 if it is not known yet.
    known: Vec<u64>,
}

/// A dictionary, and how many rows share it.
pub type Strings<'a> = (&'a Dictionary, usize);

impl Memo {
    pub fn clear(&mut self) {
        self.known.clear();
    }

    /// Replaces each code by what `work`, which never gives 0, makes of its string.
    pub fn apply(&mut self, (dictionary, rows): Strings<'_>, codes: &mut [u64], mut work: impl FnMut(&str) -> u64) {
        // A few rows cut from a large block are not worth a whole table.
        self.known.resize(dictionary.len().min(4 * rows), 0);
        let known = &mut self.known[..];
        for code in codes {
            *code = match known.get(*code as usize) {
                Some(&found) if found != 0 => found,
                _ => learn(known, dictionary, *code as usize, &mut work),
            };
        }
    }
}

#[cold]
fn learn(known: &mut [u64], dictionary: &Dictionary, code: usize, work: &mut dyn FnMut(&str) -> u64) -> u64 {
    let found = work(dictionary.get(code));
    known.get_mut(code).into_iter().for_each(|known| *known = found);
    found
}

pub fn memo(memos: &mut Vec<Memo>, id: usize) -> &mut Memo {
    if memos.len() <= id {
        memos.resize_with(id + 1, Memo::default);
    }
    &mut memos[id]
}

/// The values of a part, or the codes of its strings.
pub fn ints(batch: &Batch, part: Part) -> Option<&Ints> {
    match part {
        Part::Start => Some(&batch.start),
        Part::End => Some(&batch.end),
        Part::Seq => Some(&batch.seq),
        Part::Identity => None,
        Part::Field(field) => match &batch.column(field)?.data {
            ColumnData::Boolean(values) | ColumnData::Long(values) | ColumnData::Date(values) => Some(values),
            ColumnData::String { codes, .. } => Some(codes),
            ColumnData::Double(_) | ColumnData::List { .. } => None,
        },
    }
}

pub fn strings(batch: &Batch, field: usize) -> Option<Strings<'_>> {
    let ColumnData::String { codes, dictionary } = &batch.column(field)?.data else { return None };
    Some((dictionary, codes.len()))
}

pub fn nulls(batch: &Batch, part: Part) -> Option<&[u8]> {
    let Part::Field(field) = part else { return None };
    Some(batch.column(field)?.nulls.as_ref()?.as_slice())
}

/// Reads a part of some rows, which rise. False, with nothing read, if it is all null or holds lists.
pub fn gather(batch: &Batch, part: Part, rows: &[u32], words: &mut Vec<u64>) -> bool {
    words.clear();
    let run = rows.first().zip(rows.last()).map(|(&first, &last)| first as usize..last as usize + 1);
    let run = run.filter(|run| run.len() == rows.len() && run.len() >= SHORTEST_RUN);
    match (ints(batch, part), run) {
        (Some(values), Some(run)) => values.extend_words(run, words),
        (Some(values), None) => values.extend_words_at(rows, words),
        (None, run) => {
            let Part::Field(field) = part else { return false };
            let Some(ColumnData::Double(values)) = batch.column(field).map(|column| &column.data) else { return false };
            match (values.as_slice(), run) {
                (values, Some(run)) => words.extend(values[run].iter().map(|value| value.to_bits())),
                (values, None) => words.extend(rows.iter().map(|&row| values[row as usize].to_bits())),
            }
        }
    }
    true
}
