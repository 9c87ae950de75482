//! What every source of bytes gives.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::handle::Handle;

/// The hold that is kept on a source, once layers of decoding lie around it.
#[derive(Debug, Clone)]
pub enum Origin {
    File(Arc<Handle>),
    /// Once this is set, the pipe ends with the line that has been begun.
    Pipe(Arc<AtomicBool>),
    Memory,
}

/// Bytes in order, from a reader that never waits long.
///
/// A read that has nothing for now fails with `WouldBlock`. A read of no bytes means that nothing more will ever come.
pub trait Source: Read + Send {
    fn origin(&self) -> Origin;

    /// Goes on from an offset. False if the only way there is to read.
    fn jump(&mut self, _offset: u64) -> io::Result<bool> {
        Ok(false)
    }
}

impl Source for io::Cursor<Vec<u8>> {
    fn origin(&self) -> Origin {
        Origin::Memory
    }
}
