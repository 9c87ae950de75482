//! Putting rows in order of a time or a sequence number.

use super::{Ints, extremes};

impl Ints {
    /// The order of rows that sorts them and leaves ties as they are, unless they are sorted already.
    pub fn sorting(&self) -> Option<Vec<u32>> {
        (!self.is_sorted()).then(|| order_of(&self.to_vec()))
    }
}

/// Such keys are spread about evenly, so dealing them into as many buckets as there are rows leaves little to compare.
fn order_of(keys: &[i64]) -> Vec<u32> {
    let (least, greatest) = extremes(keys);
    let range = greatest.abs_diff(least);
    let shift = (keys.len() as u64).leading_zeros().saturating_sub(range.leading_zeros());
    let bucket = |key: i64| (key.abs_diff(least) >> shift) as usize;
    let mut places = vec![0u32; bucket(greatest) + 1];
    keys.iter().for_each(|&key| places[bucket(key)] += 1);
    places.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
    let mut order = vec![0u32; keys.len()];
    for (&key, row) in keys.iter().zip(0..) {
        let place = &mut places[bucket(key)];
        order[*place as usize] = row;
        *place += 1;
    }
    if shift > 0 {
        let mut start = 0;
        for end in places.into_iter().map(|end| end as usize) {
            if end > start + 1 {
                order[start..end].sort_by_key(|&row| keys[row as usize]);
            }
            start = end;
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_a_stable_sort_however_the_keys_are_spread() {
        for (rows, step, stray) in [(2, 1, 9), (500, 1, 0), (500, 1_000_000, 7), (500, 3, i64::MIN), (64, -5, i64::MAX)]
        {
            let keys =
                Vec::from_iter([stray].into_iter().chain((1..rows).map(|row| row * 37 % 101 * step % 9_000_001)));
            let mut expected = Vec::from_iter(0..rows as u32);
            expected.sort_by_key(|&row| keys[row as usize]);
            assert_eq!(order_of(&keys), expected);
        }
        assert_eq!(Ints::from(vec![1, 1, 2]).sorting(), None);
    }
}
