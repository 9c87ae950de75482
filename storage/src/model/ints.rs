//! Integer columns, kept as narrow as they were stored.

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

    /// The first value, the step and the last value, if it is held as no more than that.
    pub(crate) fn progression(&self) -> Option<(i64, i64, i64)> {
        let Packed::Counting(len @ 2..) = self.packed else { return None };
        Some((self.base, self.scale, self.base.checked_add(self.scale.checked_mul(len as i64 - 1)?)?))
    }

    /// Whether both are one view of one buffer, as the starts and the ends of point events are.
    pub(crate) fn is_view_of_same(&self, other: &Ints) -> bool {
        let (Packed::I64(own), Packed::I64(theirs)) = (&self.packed, &other.packed) else { return false };
        (self.base, self.scale) == (other.base, other.scale) && std::ptr::eq(own.as_slice(), theirs.as_slice())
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
