//! Finding the rows of a column that are in a range, on the values as they are packed.

use std::ops::{Range, RangeInclusive};

use super::{Ints, Packed};

/// Appends the numbers, counted from `first`, of the values that pass.
#[inline]
pub fn select<T: Copy>(values: &[T], first: usize, rows: &mut Vec<u32>, passes: impl Fn(T) -> bool) {
    for (start, group) in (first as u32..).step_by(64).zip(values.chunks(64)) {
        // Tests without branches, which the compiler vectorises, and then one turn for each row that passed.
        let mut verdicts = [0u8; 64];
        verdicts.iter_mut().zip(group).for_each(|(verdict, &value)| *verdict = passes(value).into());
        let to_bits = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let mut passed = verdicts.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | to_bits(eight));
        let next = || {
            let row = start + passed.trailing_zeros();
            passed &= passed - 1;
            row
        };
        let count = verdicts.iter().sum::<u8>();
        rows.extend(std::iter::repeat_with(next).take(count.into()));
    }
}

impl Ints {
    /// Appends those of a run of rows whose values are in a range.
    pub fn select(&self, run: Range<usize>, wanted: RangeInclusive<i64>, rows: &mut Vec<u32>) {
        let is_wanted = |packed: i64| wanted.contains(&self.base.wrapping_add(self.scale.wrapping_mul(packed)));
        macro_rules! narrow {
            ($buffer:ident, $width:ty) => {{
                let values = &$buffer.as_slice()[run.clone()];
                match self.as_packed(&wanted, <$width>::MAX.into()) {
                    Some((least, most)) if least > most => {}
                    Some((least, most)) => {
                        let (least, span) = (least as $width, (most - least) as $width);
                        select(values, run.start, rows, |packed| packed.wrapping_sub(least) <= span);
                    }
                    None => select(values, run.start, rows, |packed| is_wanted(packed.into())),
                }
            }};
        }
        match &self.packed {
            Packed::U8(buffer) => narrow!(buffer, u8),
            Packed::U16(buffer) => narrow!(buffer, u16),
            Packed::U32(buffer) => narrow!(buffer, u32),
            Packed::I64(buffer) => select(&buffer.as_slice()[run.clone()], run.start, rows, is_wanted),
            Packed::Counting(_) => match self.as_packed(&wanted, run.end as i64 - 1) {
                Some((least, most)) => rows.extend((least.max(run.start as i64)..=most).map(|row| row as u32)),
                None => rows.extend(run.filter(|&row| is_wanted(row as i64)).map(|row| row as u32)),
            },
        }
    }

    /// The least and the greatest packed value, up to `top`, that stand for a wanted one. `None` if values do not rise.
    fn as_packed(&self, wanted: &RangeInclusive<i64>, top: i64) -> Option<(i64, i64)> {
        let last = self.scale.checked_mul(top)?.checked_add(self.base).filter(|_| self.scale >= 0)?;
        let (least, most) = (self.base.max(*wanted.start()), last.min(*wanted.end()));
        Some(match self.scale as u64 {
            _ if least > most => (1, 0),
            0 => (0, top),
            scale => (least.abs_diff(self.base).div_ceil(scale) as i64, (most.abs_diff(self.base) / scale) as i64),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_testing_each_row_finds() {
        let numbers = || (0..150u32).map(|row| row.wrapping_mul(0x9e37_79b9) >> (row % 3 * 14));
        let widths = [
            Packed::Counting(150),
            Packed::U8(Vec::from_iter(numbers().map(|number| number as u8)).into()),
            Packed::U16(Vec::from_iter(numbers().map(|number| number as u16)).into()),
            Packed::U32(Vec::from_iter(numbers()).into()),
            Packed::I64(Vec::from_iter(numbers().map(|number| (number as i32).into())).into()),
        ];
        let limits = [i64::MIN, -7, 0, 5, 6, 200, 70_000, i64::MAX];
        for packed in widths {
            for (base, scale) in [(0, 1), (-7, 3), (5, 0), (200, -1), (i64::MAX - 9, 1), (i64::MIN, 1 << 55)] {
                let ints = Ints { base, scale, packed: packed.clone() };
                for (min, max) in limits.into_iter().flat_map(|min| limits.map(|max| (min, max))) {
                    for run in [0..150, 3..67, 9..9, 0..0] {
                        let mut rows = Vec::new();
                        ints.select(run.clone(), min..=max, &mut rows);
                        let wanted = run.filter(|&row| (min..=max).contains(&ints.get(row)));
                        assert_eq!(rows, Vec::from_iter(wanted.map(|row| row as u32)), "{base} {scale} {min} {max}");
                    }
                }
            }
        }
    }
}
