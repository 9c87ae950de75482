//! Constraints on one event, run over whole columns.

use whilst_storage::model::Batch;

use super::column::{Memo, gather, memo, nulls, strings};
use crate::plan::{ColumnTest, ConstantIndex};
use crate::program::Part;

#[derive(Debug, Default)]
pub struct Selector {
    /// By text test, and by constant index.
    verdicts: Vec<Memo>,
    constants: Vec<Memo>,
    values: Vec<u64>,
}

/// So many values are tested together, so that a rare constant costs one branch for all of them.
const GROUP: usize = 8;

/// Keeps the rows whose values pass.
#[inline]
fn retain(rows: &mut Vec<u32>, values: &[u64], passes: impl Fn(u64) -> bool) {
    let (all, mut kept) = (&mut rows[..values.len()], 0);
    for (first, group) in (0..).step_by(GROUP).zip(values.chunks(GROUP)) {
        if <&[u64; GROUP]>::try_from(group)
            .is_ok_and(|group| !group.iter().fold(false, |any, &value| any | passes(value)))
        {
            continue;
        }
        for (place, &value) in (first..).zip(group) {
            all[kept] = all[place];
            kept += usize::from(passes(value));
        }
    }
    rows.truncate(kept);
}

impl Selector {
    pub fn next_batch(&mut self) {
        self.verdicts.iter_mut().chain(&mut self.constants).for_each(Memo::clear);
    }

    /// Keeps those of the rows, which rise, that pass every test.
    pub fn keep(&mut self, batch: &Batch, tests: &[ColumnTest], rows: &mut Vec<u32>) {
        for test in tests {
            match *test {
                _ if rows.is_empty() => return,
                ColumnTest::All(ref tests) => self.keep(batch, tests, rows),
                ColumnTest::Not(ref test) => {
                    let mut passed = rows.clone();
                    self.keep(batch, std::slice::from_ref(test), &mut passed);
                    let mut passed = passed.iter().peekable();
                    rows.retain(|row| passed.next_if_eq(&row).is_none());
                }
                ColumnTest::Null(field) => match nulls(batch, Part::Field(field)) {
                    Some(nulls) => rows.retain(|&row| nulls[row as usize] != 0),
                    None if batch.column(field).is_some() => rows.clear(),
                    None => {}
                },
                ColumnTest::Longs { part, min, max } => {
                    self.read(batch, part, rows);
                    retain(rows, &self.values, |value| (value as i64 >= min) & (value as i64 <= max));
                }
                ColumnTest::Doubles { field, min, max } => {
                    self.read(batch, Part::Field(field), rows);
                    retain(rows, &self.values, |value| (f64::from_bits(value) >= min) & (f64::from_bits(value) <= max));
                }
                ColumnTest::Text { field, ref test, id } => {
                    self.read(batch, Part::Field(field), rows);
                    if let Some(strings) = strings(batch, field) {
                        memo(&mut self.verdicts, id)
                            .apply(strings, &mut self.values, |text| 1 + u64::from(test.holds(text)));
                    }
                    retain(rows, &self.values, |verdict| verdict == 2);
                }
            }
        }
    }

    /// Drops the rows in which a part is null, and reads it from the others.
    fn read(&mut self, batch: &Batch, part: Part, rows: &mut Vec<u32>) {
        if let Some(nulls) = nulls(batch, part) {
            rows.retain(|&row| nulls[row as usize] == 0);
        }
        if !gather(batch, part, rows, &mut self.values) {
            rows.clear();
        }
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
