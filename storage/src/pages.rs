//! Mapped bytes with a checksum for each page, so that a reader verifies only what it uses, and only once.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;

use crate::model::{Buffer, SharedBytes};

const PAGE: usize = 4096;

pub(crate) fn sums(bytes: &[u8]) -> Vec<u32> {
    bytes.chunks(PAGE).map(crc32fast::hash).collect()
}

/// Part of a file. Ranges count from its start, and `None` means out of bounds or damaged.
pub(crate) struct Pages {
    file: SharedBytes,
    range: Range<usize>,
    sums: Vec<(u32, AtomicBool)>,
}

impl Pages {
    pub fn new(file: SharedBytes, range: Range<usize>, sums: &[u32]) -> Option<Pages> {
        let whole = (*file).as_ref().get(range.clone())?.len().div_ceil(PAGE) == sums.len();
        whole.then(|| Pages { file, range, sums: sums.iter().map(|&sum| (sum, AtomicBool::new(false))).collect() })
    }

    pub fn get(&self, range: Range<usize>) -> Option<&[u8]> {
        let all = &(*self.file).as_ref()[self.range.clone()];
        let (wanted, first) = (all.get(range.clone())?, range.start / PAGE);
        let pages = all[first * PAGE..].chunks(PAGE).zip(&self.sums[first..range.end.div_ceil(PAGE)]);
        for (page, (sum, verified)) in pages {
            if !verified.load(Ordering::Relaxed) {
                (crc32fast::hash(page) == *sum).then(|| verified.store(true, Ordering::Relaxed))?;
            }
        }
        Some(wanted)
    }

    pub fn verify(&self) -> Option<()> {
        self.get(0..self.range.len()).map(drop)
    }

    /// The numbers in `range`, in place. Only the `used` ones are verified, and no other may be read.
    pub fn view<T: Pod>(&self, range: Range<usize>, used: Range<usize>) -> Option<Buffer<T>> {
        let place = |index: usize| index.checked_mul(size_of::<T>())?.checked_add(range.start);
        let used = place(used.start)?..place(used.end).filter(|&end| end <= range.end)?;
        self.get(used).filter(|_| range.end <= self.range.len())?;
        Buffer::view(Arc::clone(&self.file), self.range.start + range.start..self.range.start + range.end)
    }
}

impl fmt::Debug for Pages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pages").field(&self.range).finish()
    }
}
