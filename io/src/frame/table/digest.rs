//! The hash by which a table's rows are known again. It is stored, and so must never change.
//!
//! Each row's values are mixed into its number, and the hash of some rows is the sum of theirs. So no row waits for the
//! one before, and the work is done a column at a time.

use std::convert::Infallible;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;

use crate::datum::{Datum, few_texts, mix, text_word};

/// Spreads the numbers of rows over all bits, so that no value cancels one.
const SPREAD: u64 = 0xd6e8_feb8_6659_fd93;

/// The hash of all rows before each row of a batch and then up to its end, and about how many bytes it has. `base` rows
/// came before it, and had the hash `before`.
pub fn running(batch: &RecordBatch, base: u64, before: u64) -> (Vec<u64>, usize) {
    let mut digests = Vec::from_iter((base..base + batch.num_rows() as u64 + 1).map(|row| row.wrapping_mul(SPREAD)));
    let bytes = batch.columns().iter().map(|array| mix_column(array, &mut digests[1..])).sum();
    let mut sum = before;
    digests[0] = sum;
    for digest in &mut digests[1..] {
        sum = sum.wrapping_add(mix(*digest, 0));
        *digest = sum;
    }
    (digests, bytes)
}

/// Does what [`mix_each`] does.
fn mix_column(array: &dyn Array, hashes: &mut [u64]) -> usize {
    let words: &[u64] = match array.data_type() {
        _ if array.null_count() > 0 => return mix_each(array, hashes),
        DataType::Int64 => array.as_primitive::<Int64Type>().values().inner().typed_data(),
        DataType::Float64 => array.as_primitive::<Float64Type>().values().inner().typed_data(),
        _ => {
            let Some((entries, keys)) = few_texts(array) else { return mix_each(array, hashes) };
            let (entries, mut bytes) =
                (Vec::from_iter(entries.iter().flatten().map(|it| (text_word(it), it.len()))), 0);
            for (hash, &key) in hashes.iter_mut().zip(keys.values()) {
                let (word, length) = entries[key as usize];
                (*hash, bytes) = (mix(*hash, word), bytes + length);
            }
            return bytes;
        }
    };
    hashes.iter_mut().zip(words).for_each(|(hash, &word)| *hash = mix(*hash, word));
    size_of_val(words)
}

/// Mixes each value into the hash of its row, and gives about how many bytes they have.
fn mix_each(array: &dyn Array, hashes: &mut [u64]) -> usize {
    let mut bytes = 0;
    let Ok(()) = Datum::each(
        array,
        0..hashes.len(),
        #[inline(always)]
        |row, datum| {
            hashes[row] = datum.hash(hashes[row]);
            bytes += match datum {
                Datum::Text(text) => text.len(),
                Datum::Bytes(bytes) => bytes.len(),
                Datum::List(_, start, end) => (end - start) * size_of::<whilst::Value>(),
                _ => size_of::<i64>(),
            };
            Ok::<_, Infallible>(())
        },
    );
    bytes
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::types::Int32Type;
    use arrow_array::{ArrayRef, DictionaryArray, Float64Array, Int64Array};

    use super::*;

    #[test]
    fn a_whole_column_hashes_as_its_values_do() {
        let arrays: [ArrayRef; 3] = [
            Arc::new(Int64Array::from(vec![7, i64::MIN, -1, 0])),
            Arc::new(Float64Array::from(vec![0.5, -0.0, f64::NAN, 1e300])),
            Arc::new(DictionaryArray::<Int32Type>::from_iter(["é", "", "é", "long"])),
        ];
        for array in arrays.map(|array| array.slice(1, 3)) {
            let (mut whole, mut each) = ([1, 2, 3], [1, 2, 3]);
            assert_eq!(mix_column(&array, &mut whole), mix_each(&array, &mut each));
            assert_eq!(whole, each);
        }
    }

    #[test]
    fn the_hash_depends_on_the_order_of_rows_and_not_on_their_batches() {
        let last = |values: &[i64], base, before| {
            let array: ArrayRef = Arc::new(Int64Array::from(values.to_vec()));
            running(&RecordBatch::try_from_iter([("n", array)]).unwrap(), base, before).0[values.len()]
        };
        assert_eq!(last(&[0, 1, 2], 0, 0), last(&[1, 2], 1, last(&[0], 0, 0)));
        assert_ne!(last(&[0, 1, 2], 0, 0), last(&[1, 0, 2], 0, 0));
    }
}
