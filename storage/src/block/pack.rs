//! Packing integers as `base + scale * packed`, in as few bytes as they need.

use super::Span;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Packing {
    pub base: i64,
    pub scale: i64,
    pub width: u8,
}

/// Appends the packed values to `out`. `span` is their least and greatest.
pub(crate) fn pack(values: &[i64], span: Span<i64>, out: &mut Vec<u8>) -> Packing {
    let first = values.first().copied().unwrap_or(0);
    let step = values.get(1).map_or(0, |second| second.wrapping_sub(first));
    if values.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step) {
        return Packing { base: first, scale: step, width: 0 };
    }
    let base = span.first;
    let scale = common_divisor(values.iter().map(|value| value.wrapping_sub(base) as u64));
    let (offsets, greatest) = (values.iter().map(|value| value.wrapping_sub(base) as u64), span.last.abs_diff(base));
    let width = match scale.value {
        // Without a product, the loop is vectorised.
        1 => narrow(out, offsets, greatest),
        _ => narrow(out, offsets.map(|offset| scale.quotient(offset)), greatest / scale.value),
    };
    Packing { base, scale: scale.value as i64, width }
}

fn narrow(out: &mut Vec<u8>, packed: impl ExactSizeIterator<Item = u64>, greatest: u64) -> u8 {
    match greatest {
        0..=0xff => put(out, packed.map(|value| [value as u8])),
        0x100..=0xffff => put(out, packed.map(|value| (value as u16).to_le_bytes())),
        0x1_0000..=0xffff_ffff => put(out, packed.map(|value| (value as u32).to_le_bytes())),
        _ => put(out, packed.map(u64::to_le_bytes)),
    }
}

fn put<const WIDTH: usize>(out: &mut Vec<u8>, values: impl ExactSizeIterator<Item = [u8; WIDTH]>) -> u8 {
    let start = out.len();
    out.resize(start + values.len() * WIDTH, 0);
    out[start..].as_chunks_mut().0.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
    WIDTH as u8
}

fn common_divisor(values: impl Iterator<Item = u64>) -> Divisor {
    let mut values = values.skip_while(|&value| value == 0);
    let mut divisor = Divisor::new(values.next().unwrap_or(1));
    while divisor.value > 1
        && let Some(mut rest) = values.find(|&value| !divisor.divides(value))
    {
        let mut common = divisor.value;
        while rest != 0 {
            (common, rest) = (rest, common % rest);
        }
        divisor = Divisor::new(common);
    }
    divisor
}

/// Exact division by multiplying with the inverse modulo 2^64, which is several times faster than dividing.
struct Divisor {
    value: u64,
    twos: u32,
    inverse: u64,
    greatest_quotient: u64,
}

impl Divisor {
    fn new(value: u64) -> Self {
        let twos = value.trailing_zeros();
        let odd = value >> twos;
        // Each of Newton's steps doubles the number of correct bits, from three.
        let inverse = (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))));
        Divisor { value, twos, inverse, greatest_quotient: u64::MAX / value }
    }

    fn quotient(&self, multiple: u64) -> u64 {
        multiple.wrapping_mul(self.inverse).rotate_right(self.twos)
    }

    fn divides(&self, value: u64) -> bool {
        self.quotient(value) <= self.greatest_quotient
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(values: &[i64]) -> (i64, u8) {
        let mut bytes = Vec::new();
        let Packing { base, scale, width } = pack(values, Span::of(values), &mut bytes);
        for (row, value) in values.iter().enumerate() {
            let stored = bytes[row * width as usize..][..width as usize].iter().rev();
            let stored = if width == 0 { row as i64 } else { stored.fold(0, |sum, &byte| sum << 8 | i64::from(byte)) };
            assert_eq!(base.wrapping_add(scale.wrapping_mul(stored)), *value);
        }
        (scale, width)
    }

    #[test]
    fn integers_take_the_fewest_bytes() {
        assert_eq!(packed(&[7, 7, 7]), (0, 0));
        assert_eq!(packed(&[9, 6, 3]), (-3, 0));
        assert_eq!(packed(&[-5, 250, 1]), (3, 1));
        assert_eq!(packed(&[0, 256, 1]), (1, 2));
        assert_eq!(packed(&[0, 1 << 32, 1]), (1, 8));
        assert_eq!(packed(&[0, 6, 60_001, 10].map(|ms| (1_767_225_600_000 + ms) * 1_000_000)), (1_000_000, 2));
        assert_eq!(packed(&[i64::MIN, i64::MAX, 0]), (1, 8));
        assert_eq!(packed(&[i64::MIN, i64::MAX, i64::MAX]), (-1, 1));
    }
}
