//! Short runs of words: keys, and the serials of some rows.

use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::held::held;
use crate::cell::Cell;

/// Hashed and compared word by word, which for so few is far quicker than as bytes.
#[derive(Debug, Default, Eq, PartialOrd, Ord)]
pub struct Words {
    words: SmallVec<[u64; 3]>,
}

held!(Words { words });

impl Clone for Words {
    #[inline]
    fn clone(&self) -> Words {
        Words::from(&self[..])
    }
}

impl PartialEq for Words {
    #[inline]
    fn eq(&self, other: &Words) -> bool {
        self.len() == other.len() && self.iter().zip(other.iter()).all(|(one, other)| one == other)
    }
}

impl Hash for Words {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.iter().for_each(|&word| hasher.write_u64(word));
    }
}

impl From<&[u64]> for Words {
    #[inline]
    fn from(words: &[u64]) -> Words {
        Words { words: SmallVec::from_slice(words) }
    }
}

impl FromIterator<u64> for Words {
    fn from_iter<I: IntoIterator<Item = u64>>(words: I) -> Words {
        Words { words: words.into_iter().collect() }
    }
}

impl Deref for Words {
    type Target = SmallVec<[u64; 3]>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.words
    }
}

impl DerefMut for Words {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.words
    }
}

/// The values, and then the places of those that are null.
pub fn key_of(cells: impl Iterator<Item = Cell>) -> Words {
    let (mut key, mut nulls) = (Words::default(), Words::default());
    for (place, cell) in cells.enumerate() {
        key.push(cell.unwrap_or(0));
        nulls.extend(cell.is_none().then_some(place as u64));
    }
    key.extend_from_slice(&nulls);
    key
}
