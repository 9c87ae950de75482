//! Constraints on one event, run over whole columns.

use whilst_storage::model::{Batch, Column, ColumnData, Dictionary, Ints};

use crate::plan::{ColumnTest, ConstantIndex, TextTest};
use crate::program::Part;

/// What is known of each string of a batch's dictionary, worked out when first asked for.
#[derive(Debug, Default)]
pub struct Memo {
    /// 0 if it is not known yet.
    known: Vec<u64>,
}

impl Memo {
    pub fn clear(&mut self) {
        self.known.clear();
    }

    /// Calls `visit` with each row and what `work`, which never gives 0, makes of its string.
    #[inline]
    pub fn for_each(
        &mut self,
        (codes, dictionary): (&Ints, &Dictionary),
        rows: impl Iterator<Item = usize>,
        mut work: impl FnMut(&str) -> u64,
        mut visit: impl FnMut(usize, u64),
    ) {
        // A few rows cut from a large block are not worth a table.
        self.known.resize(dictionary.len().min(4 * codes.len()), 0);
        codes.for_each(rows, |row, code| match self.known.get_mut(code as usize) {
            Some(known @ 0) => {
                *known = work(dictionary.get(code as usize));
                visit(row, *known);
            }
            Some(known) => visit(row, *known),
            None => visit(row, work(dictionary.get(code as usize))),
        });
    }
}

/// The values of a part, unless they are all null or no integers.
pub fn ints(batch: &Batch, part: Part) -> Option<&Ints> {
    match part {
        Part::Start => Some(&batch.start),
        Part::End => Some(&batch.end),
        Part::Seq | Part::Identity => Some(&batch.seq),
        Part::Field(field) => match &batch.column(field)?.data {
            ColumnData::Boolean(values) | ColumnData::Long(values) | ColumnData::Date(values) => Some(values),
            _ => None,
        },
    }
}

pub fn column(batch: &Batch, part: Part) -> Option<&Column> {
    if let Part::Field(field) = part { batch.column(field) } else { None }
}

pub fn nulls(batch: &Batch, part: Part) -> Option<&[u8]> {
    Some(column(batch, part)?.nulls.as_ref()?.as_slice())
}

/// Collects the rows that pass, without a branch for the processor to guess.
struct Passed<'a> {
    rows: &'a mut [u32],
    count: usize,
}

impl Passed<'_> {
    #[inline]
    fn add(&mut self, row: usize, passes: bool) {
        self.rows[self.count] = row as u32;
        self.count += usize::from(passes);
    }
}

#[derive(Debug, Default)]
pub struct Selector {
    /// By text test, and by constant index.
    verdicts: Vec<Memo>,
    constants: Vec<Memo>,
    spare: Vec<u32>,
}

impl Selector {
    pub fn next_batch(&mut self) {
        self.verdicts.iter_mut().chain(&mut self.constants).for_each(Memo::clear);
    }

    /// Keeps those of the rows, which rise, that pass every test.
    pub fn keep(&mut self, batch: &Batch, tests: &[ColumnTest], rows: &mut Vec<u32>) {
        for test in tests {
            match test {
                _ if rows.is_empty() => return,
                ColumnTest::All(tests) => self.keep(batch, tests, rows),
                ColumnTest::Not(test) => {
                    let mut passed = rows.clone();
                    self.keep(batch, std::slice::from_ref(test), &mut passed);
                    let mut passed = passed.iter().peekable();
                    rows.retain(|row| passed.next_if_eq(&row).is_none());
                }
                ColumnTest::Null(field) => match nulls(batch, Part::Field(*field)) {
                    Some(nulls) => rows.retain(|&row| nulls[row as usize] != 0),
                    None if batch.column(*field).is_some() => rows.clear(),
                    None => {}
                },
                ColumnTest::Longs { part, min, max } => self.keep_values(batch, *part, rows, |_, rows, passed| {
                    let (span, rows) = (max.wrapping_sub(*min) as u64, rows.iter().map(|&row| row as usize));
                    if let Some(values) = ints(batch, *part).filter(|_| min <= max) {
                        values.for_each(rows, |row, value| passed.add(row, value.wrapping_sub(*min) as u64 <= span));
                    }
                }),
                ColumnTest::Doubles { field, min, max } => {
                    self.keep_values(batch, Part::Field(*field), rows, |_, rows, passed| {
                        if let Some(ColumnData::Double(values)) = batch.column(*field).map(|column| &column.data) {
                            let values = values.as_slice();
                            rows.iter()
                                .map(|&row| row as usize)
                                .for_each(|row| passed.add(row, (values[row] >= *min) & (values[row] <= *max)));
                        }
                    })
                }
                ColumnTest::Text { field, test, id } => self.keep_text(batch, *field, (test, *id), rows),
            }
        }
    }

    fn keep_text(&mut self, batch: &Batch, field: usize, (test, id): (&TextTest, usize), rows: &mut Vec<u32>) {
        self.keep_values(batch, Part::Field(field), rows, |verdicts, rows, passed| {
            if let Some(ColumnData::String { codes, dictionary }) = batch.column(field).map(|column| &column.data) {
                let (rows, verdict) =
                    (rows.iter().map(|&row| row as usize), |text: &str| 1 + u64::from(test.holds(text)));
                memo(verdicts, id)
                    .for_each((codes, dictionary), rows, verdict, |row, verdict| passed.add(row, verdict == 2));
            }
        });
    }

    /// For a test that no null passes.
    #[inline]
    fn keep_values(
        &mut self,
        batch: &Batch,
        part: Part,
        rows: &mut Vec<u32>,
        test: impl FnOnce(&mut Vec<Memo>, &[u32], &mut Passed<'_>),
    ) {
        if self.spare.len() < rows.len() {
            self.spare.resize(rows.len(), 0);
        }
        let mut passed = Passed { rows: &mut self.spare, count: 0 };
        test(&mut self.verdicts, rows, &mut passed);
        rows.clear();
        rows.extend_from_slice(&passed.rows[..passed.count]);
        if let Some(nulls) = nulls(batch, part) {
            rows.retain(|&row| nulls[row as usize] == 0);
        }
    }

    /// Deals the rows out by the constant of an index that they equal.
    pub fn deal(
        &mut self,
        batch: &Batch,
        (index, id): (&ConstantIndex, usize),
        rows: std::ops::Range<usize>,
        hands: &mut [Vec<u32>],
    ) {
        let (part, none) = (Part::Field(index.field), u32::MAX);
        let nulls = nulls(batch, part);
        let mut give = |row: usize, constant: u32| {
            if let Some(hand) = hands.get_mut(constant as usize).filter(|_| nulls.is_none_or(|nulls| nulls[row] == 0)) {
                hand.push(row as u32);
            }
        };
        if let Some(ColumnData::String { codes, dictionary }) = batch.column(index.field).map(|column| &column.data) {
            let constant = |text: &str| 1 + u64::from(index.by_text.get(text).copied().unwrap_or(none));
            memo(&mut self.constants, id)
                .for_each((codes, dictionary), rows, constant, |row, known| give(row, (known - 1) as u32));
        } else if let Some(values) = ints(batch, part) {
            values.for_each(rows, |row, value| give(row, index.by_long.get(&value).copied().unwrap_or(none)));
        }
    }
}

pub fn memo(memos: &mut Vec<Memo>, id: usize) -> &mut Memo {
    if memos.len() <= id {
        memos.resize_with(id + 1, Memo::default);
    }
    &mut memos[id]
}
