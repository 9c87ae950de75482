//! Integer columns, kept as narrow as they were stored.

use std::borrow::Cow;
use std::ops::Range;

use super::Buffer;

/// Row `i` is `base + scale * packed[i]`, in wrapping arithmetic.
#[derive(Debug, Clone)]
pub struct Ints {
    pub base: i64,
    pub scale: i64,
    pub packed: Packed,
}

#[derive(Debug, Clone)]
pub enum Packed {
    /// `packed[i]` is `i`, for this many rows. With a scale of 0 the column is constant.
    Counting(usize),
    U8(Buffer<u8>),
    U16(Buffer<u16>),
    U32(Buffer<u32>),
    I64(Buffer<i64>),
}

/// A column whose packed values are 64 bits wide, as those are that come in to be stored.
pub(crate) struct Wide<'a> {
    pub base: i64,
    pub scale: i64,
    pub packed: Cow<'a, [i64]>,
}

impl Wide<'_> {
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = i64> {
        let (base, scale) = (self.base, self.scale);
        self.packed.iter().map(move |packed| base.wrapping_add(scale.wrapping_mul(*packed)))
    }

    /// What a packed value stands for, if that keeps their order.
    pub fn rising(&self, packed: i64) -> Option<i64> {
        self.scale.checked_mul(packed)?.checked_add(self.base).filter(|_| self.scale > 0)
    }

    /// The least and the greatest value.
    pub fn extremes(&self) -> (i64, i64) {
        let (least, greatest) = extremes(&self.packed);
        self.rising(least).zip(self.rising(greatest)).unwrap_or_else(|| extremes(&Vec::from_iter(self.iter())))
    }
}

/// The least and the greatest. Of no values, the greatest and the least that there are.
pub(crate) fn extremes(values: &[i64]) -> (i64, i64) {
    if let (Some(&first), Some(&last), true) = (values.first(), values.last(), rise(values)) {
        return (first, last);
    }
    let widen = |(least, greatest): (i64, i64), value: &i64| (least.min(*value), greatest.max(*value));
    // In two halves, so that a comparison need not wait for the one before.
    let (pairs, rest) = values.as_chunks();
    let rest = rest.iter().fold((i64::MAX, i64::MIN), widen);
    let (even, odd) =
        pairs.iter().fold((rest, rest), |(even, odd), [one, other]| (widen(even, one), widen(odd, other)));
    (even.0.min(odd.0), even.1.max(odd.1))
}

/// Whether none is less than the one before. It compares by the signs of differences, which any processor vectorises.
fn rise(values: &[i64]) -> bool {
    let falls = |(&before, &after): (&i64, &i64)| {
        let step = after.wrapping_sub(before);
        step ^ ((before ^ after) & (step ^ after))
    };
    let mut stretches = values.chunks(256).zip(values.get(1..).unwrap_or_default().chunks(256));
    stretches.all(|(befores, afters)| befores.iter().zip(afters).fold(0, |signs, pair| signs | falls(pair)) >= 0)
}

/// Runs `$body` with `$at` bound to a function from a row to its packed value, compiled once for each width.
macro_rules! with_packed {
    ($packed:expr, |$at:ident| $body:expr) => {
        match $packed {
            Packed::Counting(_) => {
                let $at = |row: usize| row as i64;
                $body
            }
            Packed::U8(buffer) => with_packed!(@buffer buffer, $at, $body),
            Packed::U16(buffer) => with_packed!(@buffer buffer, $at, $body),
            Packed::U32(buffer) => with_packed!(@buffer buffer, $at, $body),
            Packed::I64(buffer) => with_packed!(@buffer buffer, $at, $body),
        }
    };
    (@buffer $buffer:ident, $at:ident, $body:expr) => {{
        let values = $buffer.as_slice();
        let $at = |row: usize| -> i64 { values[row].into() };
        $body
    }};
}

impl Ints {
    pub fn constant(value: i64, len: usize) -> Self {
        Ints { base: value, scale: 0, packed: Packed::Counting(len) }
    }

    /// `first`, `first + 1`, and so on.
    pub fn counting(first: i64, len: usize) -> Self {
        Ints { base: first, scale: 1, packed: Packed::Counting(len) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.packed {
            Packed::Counting(len) => *len,
            Packed::U8(buffer) => buffer.as_slice().len(),
            Packed::U16(buffer) => buffer.as_slice().len(),
            Packed::U32(buffer) => buffer.as_slice().len(),
            Packed::I64(buffer) => buffer.as_slice().len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One row. Use [`Ints::for_each`] for many.
    #[inline]
    pub fn get(&self, row: usize) -> i64 {
        with_packed!(&self.packed, |at| self.base.wrapping_add(self.scale.wrapping_mul(at(row))))
    }

    /// Calls `visit` with each of `rows` and its value.
    #[inline]
    pub fn for_each(&self, rows: impl Iterator<Item = usize>, mut visit: impl FnMut(usize, i64)) {
        let (base, scale) = (self.base, self.scale);
        with_packed!(&self.packed, |at| rows.for_each(|row| visit(row, base.wrapping_add(scale.wrapping_mul(at(row))))))
    }

    /// Appends a run of rows, in a loop that the compiler can vectorise.
    #[inline]
    pub(super) fn extend<V>(&self, rows: Range<usize>, values: &mut Vec<V>, cast: impl Fn(i64) -> V) {
        fn widened<T: Copy + Into<i64>, V>(packed: &[T], ints: &Ints, values: &mut Vec<V>, cast: impl Fn(i64) -> V) {
            let (packed, base) = (packed.iter().map(|&packed| packed.into()), ints.base);
            match ints.scale {
                1 => values.extend(packed.map(|packed| cast(base.wrapping_add(packed)))),
                scale => values.extend(packed.map(|packed| cast(base.wrapping_add(scale.wrapping_mul(packed))))),
            }
        }
        let (base, scale) = (self.base, self.scale);
        match &self.packed {
            Packed::Counting(_) => {
                values.extend(rows.map(|row| cast(base.wrapping_add(scale.wrapping_mul(row as i64)))))
            }
            Packed::U8(buffer) => widened(&buffer.as_slice()[rows], self, values, cast),
            Packed::U16(buffer) => widened(&buffer.as_slice()[rows], self, values, cast),
            Packed::U32(buffer) => widened(&buffer.as_slice()[rows], self, values, cast),
            Packed::I64(buffer) => widened(&buffer.as_slice()[rows], self, values, cast),
        }
    }

    /// Appends the bits of a run of rows.
    pub fn extend_words(&self, rows: Range<usize>, words: &mut Vec<u64>) {
        self.extend(rows, words, i64::cast_unsigned);
    }

    /// Appends the bits of these rows.
    pub fn extend_words_at(&self, rows: &[u32], words: &mut Vec<u64>) {
        let (base, scale) = (self.base, self.scale);
        with_packed!(&self.packed, |at| words
            .extend(rows.iter().map(|&row| base.wrapping_add(scale.wrapping_mul(at(row as usize))) as u64)))
    }

    pub fn to_vec(&self) -> Vec<i64> {
        let mut values = Vec::new();
        self.append_to(&mut values);
        values
    }

    /// It is copied only if it is narrower.
    pub(crate) fn wide(&self) -> Wide<'_> {
        match &self.packed {
            Packed::I64(buffer) => Wide { base: self.base, scale: self.scale, packed: buffer.as_slice().into() },
            _ => Wide { base: 0, scale: 1, packed: self.to_vec().into() },
        }
    }

    pub(crate) fn is_sorted(&self) -> bool {
        if let Some((first, _, last)) = self.progression() {
            return first <= last;
        }
        if let (Packed::U32(buffer), 1, Some(_)) = (&self.packed, self.scale, self.base.checked_add(u32::MAX.into())) {
            return buffer.as_slice().is_sorted();
        }
        let wide = self.wide();
        let keeps_order = |end: Option<&i64>| end.is_some_and(|&packed| wide.rising(packed).is_some());
        (keeps_order(wide.packed.first()) && keeps_order(wide.packed.last()) && rise(&wide.packed))
            || wide.iter().is_sorted()
    }

    /// The first value, the step and the last value, if it is held as no more than that.
    pub(crate) fn progression(&self) -> Option<(i64, i64, i64)> {
        let Packed::Counting(len @ 2..) = self.packed else { return None };
        Some((self.base, self.scale, self.base.checked_add(self.scale.checked_mul(len as i64 - 1)?)?))
    }

    pub fn append_to(&self, values: &mut Vec<i64>) {
        self.extend(0..self.len(), values, |value| value);
    }

    /// A copy of these rows, in this order.
    pub fn take(&self, rows: &[u32]) -> Self {
        let packed = match &self.packed {
            Packed::Counting(_) if self.scale == 0 => Packed::Counting(rows.len()),
            Packed::Counting(_) => Packed::U32(rows.to_vec().into()),
            Packed::U8(buffer) => Packed::U8(buffer.take(rows)),
            Packed::U16(buffer) => Packed::U16(buffer.take(rows)),
            Packed::U32(buffer) => Packed::U32(buffer.take(rows)),
            Packed::I64(buffer) => Packed::I64(buffer.take(rows)),
        };
        Ints { base: self.base, scale: self.scale, packed }
    }

    /// `factor * value + offset` of each value, in wrapping arithmetic and without a copy.
    pub fn affine(&self, factor: i64, offset: i64) -> Self {
        let base = self.base.wrapping_mul(factor).wrapping_add(offset);
        Ints { base, scale: self.scale.wrapping_mul(factor), packed: self.packed.clone() }
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let mut base = self.base;
        let packed = match &self.packed {
            Packed::Counting(_) => {
                base = base.wrapping_add(self.scale.wrapping_mul(rows.start as i64));
                Packed::Counting(rows.len())
            }
            Packed::U8(buffer) => Packed::U8(buffer.slice(rows)),
            Packed::U16(buffer) => Packed::U16(buffer.slice(rows)),
            Packed::U32(buffer) => Packed::U32(buffer.slice(rows)),
            Packed::I64(buffer) => Packed::I64(buffer.slice(rows)),
        };
        Ints { base, scale: self.scale, packed }
    }

    /// In a sorted column, the number of leading rows for which `before` holds.
    pub fn partition_point(&self, before: impl Fn(i64) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low + (high - low) / 2;
            if before(self.get(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }
}

impl From<Vec<i64>> for Ints {
    fn from(values: Vec<i64>) -> Self {
        Ints { base: 0, scale: 1, packed: Packed::I64(values.into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_and_extremes_are_those_of_the_values() {
        let ends = [i64::MIN, -3, 0, 7, i64::MAX];
        for (place, odd) in [0, 1, 255, 256, 257, 599].into_iter().flat_map(|place| ends.map(|odd| (place, odd))) {
            for (factor, offset) in [(1, 0), (1000, -5), (-1, 0), (0, 9), (1, i64::MAX - 9)] {
                let mut packed = Vec::from_iter(0..600);
                packed[place] = odd;
                let ints = Ints::from(packed).affine(factor, offset);
                let values = ints.to_vec();
                assert_eq!(ints.is_sorted(), values.is_sorted());
                assert_eq!(
                    Some(ints.wide().extremes()),
                    values.iter().copied().min().zip(values.iter().copied().max())
                );
            }
        }
    }
}
