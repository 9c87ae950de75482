//! State as a run of words. One walk serves checkpoints, finding the text that is still in use, and measuring.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::cell::Marks;

pub trait Sink {
    fn words(&mut self, words: &[u64]);

    /// Memory that is held, but has nothing to save.
    fn spare(&mut self, _bytes: usize) {}
}

impl Sink for Vec<u64> {
    fn words(&mut self, words: &[u64]) {
        self.extend_from_slice(words);
    }
}

impl Sink for Marks<'_> {
    fn words(&mut self, words: &[u64]) {
        words.iter().for_each(|&word| self.mark(word));
    }
}

#[derive(Debug, Default)]
pub struct Bytes(pub usize);

impl Sink for Bytes {
    fn words(&mut self, words: &[u64]) {
        self.0 += size_of_val(words);
    }

    fn spare(&mut self, bytes: usize) {
        self.0 += bytes;
    }
}

pub trait Persist: Sized {
    fn save(&self, sink: &mut impl Sink);

    /// Takes its words from the front. `None` if they are not what `save` wrote.
    fn load(words: &mut &[u64]) -> Option<Self>;
}

/// Implements [`Persist`] for a struct. Fields that are not named start from their default.
macro_rules! persist {
    ($name:ty { $($field:ident),* $(, ..$rest:expr)? }) => {
        impl $crate::evaluate::persist::Persist for $name {
            fn save(&self, sink: &mut impl $crate::evaluate::persist::Sink) {
                $($crate::evaluate::persist::Persist::save(&self.$field, sink);)*
            }

            fn load(words: &mut &[u64]) -> Option<Self> {
                Some(Self { $($field: $crate::evaluate::persist::Persist::load(words)?,)* $(..$rest)? })
            }
        }
    };
}
pub(super) use persist;

macro_rules! as_word {
    ($($name:ty: $to:expr, $from:expr;)*) => {$(
        impl Persist for $name {
            fn save(&self, sink: &mut impl Sink) {
                sink.words(&[$to(*self)]);
            }

            fn load(words: &mut &[u64]) -> Option<Self> {
                words.split_off_first().copied().map($from)
            }
        }
    )*};
}

as_word! {
    u64: u64::from, u64::from;
    i64: i64::cast_unsigned, u64::cast_signed;
    f64: f64::to_bits, f64::from_bits;
    bool: u64::from, |word| word != 0;
    usize: |value| value as u64, |word| word as usize;
}

impl Persist for i128 {
    fn save(&self, sink: &mut impl Sink) {
        ((*self >> 64) as i64, *self as u64).save(sink);
    }

    fn load(words: &mut &[u64]) -> Option<Self> {
        <(i64, u64)>::load(words).map(|(high, low)| i128::from(high) << 64 | i128::from(low))
    }
}

impl<A: Persist, B: Persist> Persist for (A, B) {
    fn save(&self, sink: &mut impl Sink) {
        self.0.save(sink);
        self.1.save(sink);
    }

    fn load(words: &mut &[u64]) -> Option<Self> {
        Some((A::load(words)?, B::load(words)?))
    }
}

impl<T: Persist> Persist for Option<T> {
    fn save(&self, sink: &mut impl Sink) {
        self.is_some().save(sink);
        self.iter().for_each(|value| value.save(sink));
    }

    fn load(words: &mut &[u64]) -> Option<Self> {
        if bool::load(words)? { T::load(words).map(Some) } else { Some(None) }
    }
}

impl<T: Persist> Persist for Box<T> {
    fn save(&self, sink: &mut impl Sink) {
        (**self).save(sink);
    }

    fn load(words: &mut &[u64]) -> Option<Self> {
        T::load(words).map(Box::new)
    }
}

macro_rules! as_items {
    ($([$($generics:tt)*] $name:ty: $item:ty, $spare:expr, |$each:pat_param| $($part:ident)*;)*) => {$(
        impl<$($generics)*> Persist for $name {
            fn save(&self, sink: &mut impl Sink) {
                let spare_items: fn(&Self) -> usize = $spare;
                sink.spare(spare_items(self) * size_of::<$item>());
                self.len().save(sink);
                for $each in self.iter() {
                    $($part.save(sink);)*
                }
            }

            fn load(words: &mut &[u64]) -> Option<Self> {
                (0..usize::load(words)?).map(|_| <$item>::load(words)).collect()
            }
        }
    )*};
}

as_items! {
    [T: Persist] Vec<T>: T, |all| all.capacity() - all.len(), |item| item;
    [T: Persist] VecDeque<T>: T, |all| all.capacity() - all.len(), |item| item;
    [T: Persist, A: smallvec::Array<Item = T>] SmallVec<A>: T, |all| all.capacity() - all.len(), |item| item;
    [T: Persist + Ord] BTreeSet<T>: T, |all| all.len() / 2, |item| item;
    [T: Persist + Eq + Hash] HashSet<T>: T, |all| all.capacity() - all.len(), |item| item;
    [K: Persist + Ord, V: Persist] BTreeMap<K, V>: (K, V), |all| all.len() / 2, |(key, value)| key value;
    [K: Persist + Eq + Hash, V: Persist] HashMap<K, V>: (K, V), |all| all.capacity() - all.len(), |(key, value)| key value;
}
