//! Where bytes come from: files and pipes.

mod file;
mod input;
mod pipe;

use std::io::{self, Read};

pub use input::Input;

/// Bytes in order, from a reader that never waits long.
///
/// A read that has nothing for now fails with `WouldBlock`. A read of no bytes means that nothing more will ever come.
pub trait Source: Read + Send {
    /// Goes on from an offset. False if the only way there is to read.
    fn jump(&mut self, _offset: u64) -> io::Result<bool> {
        Ok(false)
    }
}
