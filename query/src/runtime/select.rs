//! Constraints on one event, run over whole columns.

use std::ops::RangeInclusive;

use whilst_storage::model::{Batch, Doubles, Ints, select};

use crate::column::{Memo, Strings, doubles, gather, ints, memo, nulls, run_of, strings};
use crate::functions::Case;
use crate::plan::{ColumnTest, ConstantIndex, NeedleIndex, TextTest};
use crate::program::Part;

#[derive(Debug, Default)]
pub struct Selector {
    /// By text test, and the tests that have any.
    verdicts: Vec<Memo<u8>>,
    judged: Vec<usize>,
    /// By constant index.
    constants: Vec<Memo>,
    /// By needle index: where in `found` a text's needles are listed, after their count.
    needles: Vec<Memo>,
    found: Vec<u32>,
    /// By text test, once the batch's dictionary has been searched for its text.
    codes: Vec<Option<Codes>>,
    values: Vec<u64>,
}

/// Where a dictionary has a text.
#[derive(Debug, Clone, Copy)]
enum Codes {
    None,
    One(i64),
    Unknown,
}

impl Codes {
    fn of(text: &str, (dictionary, rows): Strings<'_>) -> Codes {
        // A few rows cut from a large block are not worth a search of it all.
        if dictionary.len() > 4 * rows {
            return Codes::Unknown;
        }
        let mut codes = (0..).zip(dictionary.entries()).filter(|(_, entry)| *entry == text.as_bytes());
        match (codes.next(), codes.next()) {
            (None, _) => Codes::None,
            (Some((code, _)), None) => Codes::One(code),
            _ => Codes::Unknown,
        }
    }
}

/// Keeps the rows whose values pass.
#[inline]
fn retain(rows: &mut Vec<u32>, values: &[u64], passes: impl Fn(u64) -> bool) {
    let (all, mut kept) = (&mut rows[..values.len()], 0);
    for (place, &value) in values.iter().enumerate() {
        all[kept] = all[place];
        kept += usize::from(passes(value));
    }
    rows.truncate(kept);
}

/// Both rise.
fn remove(rows: &mut Vec<u32>, some: &[u32]) {
    let mut some = some.iter().peekable();
    rows.retain(|row| some.next_if_eq(&row).is_none());
}

fn drop_nulls(batch: &Batch, part: Part, rows: &mut Vec<u32>) {
    if let Some(nulls) = nulls(batch, part) {
        rows.retain(|&row| nulls[row as usize] == 0);
    }
}

impl Selector {
    pub fn next_batch(&mut self) {
        self.judged.drain(..).for_each(|id| self.verdicts[id].clear());
        self.needles.iter_mut().chain(&mut self.constants).for_each(Memo::clear);
        self.found.clear();
        self.codes.clear();
    }

    /// Keeps those of the rows, which rise, that pass every test.
    pub fn keep(&mut self, batch: &Batch, tests: &[ColumnTest], rows: &mut Vec<u32>) {
        for test in tests {
            match *test {
                _ if rows.is_empty() => return,
                ColumnTest::All(ref tests) => self.keep(batch, tests, rows),
                ColumnTest::Not(ref test) => self.keep_failing(batch, test, rows),
                ColumnTest::Any(ref tests) => {
                    let mut failed = rows.clone();
                    tests.iter().for_each(|test| self.keep_failing(batch, test, &mut failed));
                    remove(rows, &failed);
                }
                ColumnTest::Among { field, ref values } => {
                    self.read(batch, Part::Field(field), rows);
                    retain(rows, &self.values, |value| values.binary_search(&(value as i64)).is_ok());
                }
                ColumnTest::Null(field) => match nulls(batch, Part::Field(field)) {
                    Some(nulls) => rows.retain(|&row| nulls[row as usize] != 0),
                    None if batch.column(field).is_some() => rows.clear(),
                    None => {}
                },
                ColumnTest::Longs { part, min, max } => {
                    self.keep_ints(ints(batch, part), min..=max, rows);
                    drop_nulls(batch, part, rows);
                }
                ColumnTest::Doubles { field, min, max } => self.keep_doubles(batch, field, min, max, rows),
                ColumnTest::Text { field, case, ref test, id } => self.keep_texts(batch, field, (case, test, id), rows),
            }
        }
    }

    fn keep_failing(&mut self, batch: &Batch, test: &ColumnTest, rows: &mut Vec<u32>) {
        let mut passed = rows.clone();
        self.keep(batch, std::slice::from_ref(test), &mut passed);
        remove(rows, &passed);
    }

    fn keep_ints(&mut self, values: Option<&Ints>, wanted: RangeInclusive<i64>, rows: &mut Vec<u32>) {
        match (values, run_of(rows)) {
            (None, _) => rows.clear(),
            (Some(values), Some(run)) => {
                rows.clear();
                values.select(run, wanted, rows);
            }
            (Some(values), None) => {
                let (min, max) = wanted.into_inner();
                self.values.clear();
                values.extend_words_at(rows, &mut self.values);
                retain(rows, &self.values, |value| (value as i64 >= min) & (value as i64 <= max));
            }
        }
    }

    fn keep_doubles(&mut self, batch: &Batch, field: usize, min: f64, max: f64, rows: &mut Vec<u32>) {
        let (part, passes) = (Part::Field(field), |value: f64| (value >= min) & (value <= max));
        match (doubles(batch, part), run_of(rows)) {
            (Some(Doubles::Decimal { digits, places }), _) => {
                self.keep_ints(Some(digits), places.digits_within(min, max), rows)
            }
            (Some(Doubles::Plain(values)), Some(run)) => {
                rows.clear();
                select(&values.as_slice()[run.clone()], run.start, rows, passes);
            }
            _ => {
                gather(batch, part, rows, &mut self.values);
                retain(rows, &self.values, |value| passes(f64::from_bits(value)));
            }
        }
        drop_nulls(batch, part, rows);
    }

    fn keep_texts(
        &mut self,
        batch: &Batch,
        field: usize,
        (case, test, id): (Case, &TextTest, usize),
        rows: &mut Vec<u32>,
    ) {
        let (part, Some(strings)) = (Part::Field(field), strings(batch, field)) else { return rows.clear() };
        let codes = match test {
            TextTest::Equals(text) if case == Case::AsIs && run_of(rows).is_some() => {
                self.codes.resize(self.codes.len().max(id + 1), None);
                *self.codes[id].get_or_insert_with(|| Codes::of(text, strings))
            }
            _ => Codes::Unknown,
        };
        match codes {
            Codes::None => rows.clear(),
            Codes::One(code) => {
                self.keep_ints(ints(batch, part), code..=code, rows);
                drop_nulls(batch, part, rows);
            }
            Codes::Unknown => {
                self.read(batch, part, rows);
                let verdicts = memo(&mut self.verdicts, id);
                self.judged.extend(verdicts.is_clear().then_some(id));
                verdicts.apply(strings, &mut self.values, |text| 1 + u8::from(test.holds(&case.apply(text))));
                retain(rows, &self.values, |verdict| verdict == 2);
            }
        }
    }

    /// Drops the rows in which a part is null, and reads it from the others.
    fn read(&mut self, batch: &Batch, part: Part, rows: &mut Vec<u32>) {
        drop_nulls(batch, part, rows);
        if !gather(batch, part, rows, &mut self.values) {
            rows.clear();
        }
    }

    /// Calls `propose` with each row and each needle of an index that it has.
    pub fn find_needles(
        &mut self,
        batch: &Batch,
        (index, id): (&NeedleIndex, usize),
        rows: &mut Vec<u32>,
        mut propose: impl FnMut(u32, usize),
    ) {
        const NONE: u64 = u64::MAX;
        if let Some(strings) = strings(batch, index.field) {
            self.keep(batch, &index.screen, rows);
            self.read(batch, Part::Field(index.field), rows);
            let (found, mut own) = (&mut self.found, Vec::new());
            memo(&mut self.needles, id).apply(strings, &mut self.values, |text| {
                index.find(text, &mut own);
                if own.is_empty() {
                    return NONE;
                }
                found.push(own.len() as u32);
                found.extend(&own);
                (found.len() - own.len()) as u64
            });
            for (&row, &at) in rows.iter().zip(&self.values).filter(|(_, at)| **at != NONE) {
                let needles = &found[at as usize..][..found[at as usize - 1] as usize];
                needles.iter().for_each(|&needle| propose(row, needle as usize));
            }
        }
        rows.clear();
    }

    /// Deals the rows out by the constant of an index that they equal.
    pub fn deal(
        &mut self,
        batch: &Batch,
        (index, id): (&ConstantIndex, usize),
        rows: &mut Vec<u32>,
        hands: &mut [Vec<u32>],
    ) {
        // One more than the number of a constant, or far more if there is none.
        let number = |found: Option<&u32>| found.map_or(u64::MAX, |&constant| 1 + u64::from(constant));
        self.keep(batch, &index.screen, rows);
        self.read(batch, Part::Field(index.field), rows);
        match strings(batch, index.field) {
            Some(strings) => {
                memo(&mut self.constants, id).apply(strings, &mut self.values, |text| number(index.by_text.get(text)))
            }
            None => self.values.iter_mut().for_each(|value| *value = number(index.by_long.get(&(*value as i64)))),
        }
        let (all, mut kept) = (&mut rows[..self.values.len()], 0);
        for place in 0..all.len() {
            let value = self.values[place];
            (all[kept], self.values[kept]) = (all[place], value);
            kept += usize::from(value != u64::MAX);
        }
        all[..kept].iter().zip(&self.values).for_each(|(&row, &number)| hands[number as usize - 1].push(row));
        rows.clear();
    }
}
