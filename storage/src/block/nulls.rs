//! Nulls that take next to no room: a bit each, or nothing in a column that lists the few rows which have a value.

use std::ops::Range;

use crate::model::{Column, ColumnData};

/// In a shorter column, a byte for each row is hardly more than the padding.
pub(super) const LEAST_ROWS: usize = 64;

/// The rows that have a value, if they are at most half and can be numbered in two bytes.
pub(super) fn few_present(nulls: &[u8]) -> Option<Vec<u32>> {
    let present = nulls.iter().filter(|&&null| null == 0).count();
    ((1..=nulls.len() / 2).contains(&present) && (LEAST_ROWS..=1 << u16::BITS).contains(&nulls.len())).then(|| {
        let mut rows = Vec::with_capacity(present);
        crate::model::select(nulls, 0, &mut rows, |null| null == 0);
        rows
    })
}

pub(super) fn to_bits(nulls: &[u8]) -> Vec<u8> {
    nulls.chunks(8).map(|eight| eight.iter().rev().fold(0, |bits, &null| bits << 1 | u8::from(null != 0))).collect()
}

/// A byte for each bit.
pub(super) fn from_bits(bits: &[u8]) -> Vec<u8> {
    const ONES: u64 = 0x0101_0101_0101_0101;
    // Each byte of the word keeps one bit of its own, which then carries into its top.
    let spread = |&bits: &u8| ((((ONES * u64::from(bits)) & 0x8040_2010_0804_0201) + ONES * 0x7f) >> 7) & ONES;
    Vec::from_iter(bits.iter().map(|bits| spread(bits).to_le_bytes())).into_flattened()
}

/// The column of some rows, of which those that are `present` have the `values` in turn. There is at least one value.
/// None if they are not in order and among those rows.
pub(super) fn spread(values: Column, present: &[u16], rows: Range<usize>) -> Option<Column> {
    let places = || present.iter().map(|&row| usize::from(row));
    if !(present.is_sorted_by(|one, next| one < next) && places().all(|row| rows.contains(&row))) {
        return None;
    }
    let mut nulls = vec![1; rows.len()];
    places().for_each(|row| nulls[row - rows.start] = 0);
    let data = if let ColumnData::List { offsets, items } = values.data {
        let (ends, mut taken) = (offsets.as_slice(), 0);
        let end = |&null: &u8| {
            taken += usize::from(null == 0);
            ends[taken]
        };
        ColumnData::List { offsets: Vec::from_iter([ends[0]].into_iter().chain(nulls.iter().map(end))).into(), items }
    } else {
        let mut sources = vec![0; rows.len()];
        places().zip(0..).for_each(|(row, source)| sources[row - rows.start] = source);
        values.take(&sources).data
    };
    Some(Column { data, nulls: Some(nulls.into()) })
}
