//! Locks between processes. Each is one byte past the end of the file `LOCK`, and ends with its process.

use std::time::{Duration, Instant};

use redb::StorageBackend;

use crate::Result;
use crate::disk::{Access, File, Folder};

pub(crate) const FILE: &str = "LOCK";

#[derive(Debug, Clone, Copy)]
pub(crate) enum Lock<'a> {
    Creation,
    /// Held while waiting to write, so that a writer in a tight loop cannot keep taking the turn.
    Queue,
    #[cfg_attr(not(feature = "text"), allow(dead_code))]
    TextIndex,
    Monitor(&'a str),
}

/// A lock that is held until this is dropped.
#[derive(Debug)]
pub struct Claim(File);

impl Drop for Claim {
    fn drop(&mut self) {
        // Dropping the file would do, but for a child process that has a copy of it. That also covers a failure here.
        let _ = self.0.close();
    }
}

impl Lock<'_> {
    fn byte(self) -> u64 {
        match self {
            Lock::Creation => 512,
            Lock::Queue => 513,
            Lock::TextIndex => 514,
            Lock::Monitor(name) => {
                let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
                1024 + (name.bytes().fold(0xcbf2_9ce4_8422_2325, fnv) >> 4)
            }
        }
    }

    /// `None` if another still holds it after `patience`.
    pub fn take(self, store: &Folder, patience: Duration) -> Result<Option<Claim>> {
        let (file, mut waiting) = (store.open(FILE, Access::Create)?, Waiting::new());
        while !file.try_lock(self.byte())? {
            if waiting.so_far() >= patience {
                return Ok(None);
            }
            waiting.pause();
        }
        Ok(Some(Claim(file)))
    }

    pub fn is_held(self, store: &Folder) -> Result<bool> {
        match store.open(FILE, Access::Read) {
            Err(error) if error.is_missing_file() => Ok(false),
            file => file?.is_locked(self.byte()),
        }
    }
}

/// Paces a loop that polls.
#[derive(Debug)]
pub(crate) struct Waiting(Instant);

impl Waiting {
    pub fn new() -> Self {
        Waiting(Instant::now())
    }

    pub fn so_far(&self) -> Duration {
        self.0.elapsed()
    }

    pub fn pause(&mut self) {
        std::thread::sleep((self.so_far() / 8).clamp(Duration::from_micros(50), Duration::from_millis(10)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two releases may have one store open at once.
    #[test]
    fn the_bytes_that_are_locked_are_part_of_the_format() {
        let locks = [Lock::Creation, Lock::Queue, Lock::TextIndex, Lock::Monitor("foobar")];
        assert_eq!(locks.map(Lock::byte), [512, 513, 514, 1024 + (0x8594_4171_f739_67e8 >> 4)]);
    }
}
