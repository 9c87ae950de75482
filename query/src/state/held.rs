//! One walk over the state serves to measure it, and to find the text that is still in use.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::cell::Marks;

pub trait Inspector {
    fn words(&mut self, words: &[u64]);

    /// Memory that is taken, but holds no value.
    fn spare(&mut self, _bytes: usize) {}

    /// What is shown from now on belongs to this owner.
    fn of(&mut self, _owner: usize) -> &mut Self {
        self
    }
}

impl Inspector for Marks<'_> {
    fn words(&mut self, words: &[u64]) {
        words.iter().for_each(|&word| self.mark(word));
    }
}

/// Measures.
#[derive(Debug)]
pub struct Bytes {
    by_owner: Vec<usize>,
    owner: usize,
}

impl Bytes {
    pub fn new(owners: usize) -> Bytes {
        Bytes { by_owner: vec![0; owners.max(1)], owner: 0 }
    }

    pub fn by_owner(self) -> Vec<usize> {
        self.by_owner
    }
}

impl Inspector for Bytes {
    fn words(&mut self, words: &[u64]) {
        self.spare(size_of_val(words));
    }

    fn spare(&mut self, bytes: usize) {
        self.by_owner[self.owner] += bytes;
    }

    fn of(&mut self, owner: usize) -> &mut Self {
        self.owner = owner;
        self
    }
}

pub trait Held {
    fn show(&self, to: &mut impl Inspector);
}

/// Implements [`Held`] for a struct, by the fields that hold values.
macro_rules! held {
    ($name:ty { $($field:ident),* }) => {
        impl $crate::state::Held for $name {
            fn show(&self, to: &mut impl $crate::state::Inspector) {
                $($crate::state::Held::show(&self.$field, to);)*
            }
        }
    };
}
pub(crate) use held;

impl Held for u64 {
    fn show(&self, to: &mut impl Inspector) {
        to.words(&[*self]);
    }
}

/// The values of an aggregate are kept as signed words, text among them.
impl Held for i64 {
    fn show(&self, to: &mut impl Inspector) {
        to.words(&[self.cast_unsigned()]);
    }
}

macro_rules! never_text {
    ($($name:ty),*) => {$(
        impl Held for $name {
            fn show(&self, to: &mut impl Inspector) {
                to.spare(size_of::<$name>().max(size_of::<u64>()));
            }
        }
    )*};
}

never_text!(f64, bool, usize, i128);

impl<A: Held, B: Held> Held for (A, B) {
    fn show(&self, to: &mut impl Inspector) {
        self.0.show(to);
        self.1.show(to);
    }
}

impl<T: Held> Held for Option<T> {
    fn show(&self, to: &mut impl Inspector) {
        to.spare(size_of::<u64>());
        self.iter().for_each(|value| value.show(to));
    }
}

impl<T: Held> Held for Box<T> {
    fn show(&self, to: &mut impl Inspector) {
        (**self).show(to);
    }
}

macro_rules! collections {
    ($([$($generics:tt)*] $name:ty: $item:ty, $spare:expr, |$each:pat_param| $($part:ident)*;)*) => {$(
        impl<$($generics)*> Held for $name {
            fn show(&self, to: &mut impl Inspector) {
                let spare_items: fn(&Self) -> usize = $spare;
                to.spare(size_of::<usize>() + spare_items(self) * size_of::<$item>());
                for $each in self.iter() {
                    $($part.show(to);)*
                }
            }
        }
    )*};
}

collections! {
    [T: Held] Vec<T>: T, |all| all.capacity() - all.len(), |item| item;
    [T: Held] VecDeque<T>: T, |all| all.capacity() - all.len(), |item| item;
    [T: Held, A: smallvec::Array<Item = T>] SmallVec<A>: T, |all| all.capacity() - all.len(), |item| item;
    [T: Held] BTreeSet<T>: T, |all| all.len() / 2, |item| item;
    [T: Held] HashSet<T>: T, |all| all.capacity() - all.len(), |item| item;
    [K: Held, V: Held] BTreeMap<K, V>: (K, V), |all| all.len() / 2, |(key, value)| key value;
    [K: Held, V: Held] HashMap<K, V>: (K, V), |all| all.capacity() - all.len(), |(key, value)| key value;
}
