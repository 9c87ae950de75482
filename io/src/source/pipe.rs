//! Standard input and named pipes.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::{Origin, Source};

/// The longest that a read waits for a pipe.
const PIPE_PATIENCE: Duration = Duration::from_millis(20);
const PIPE_BLOCK: usize = 1 << 16;
/// A smaller block comes from a live source, and is committed at once. After a larger one it pays to wait for more.
const BULK: usize = 1 << 12;

/// A blocking reader, moved to a thread of its own.
pub struct Pipe {
    blocks: Receiver<io::Result<Vec<u8>>>,
    block: io::Cursor<Vec<u8>>,
    waiting_since: Option<Instant>,
    is_closing: Arc<AtomicBool>,
}

impl Pipe {
    pub fn spawn<R: Read>(open: impl FnOnce() -> io::Result<R> + Send + 'static) -> Pipe {
        let (sender, blocks) = mpsc::sync_channel(64);
        let is_closing = Arc::<AtomicBool>::default();
        let closing = Arc::clone(&is_closing);
        thread::spawn(move || {
            let pump = || {
                let mut reader = open()?;
                let (mut block, mut last) = (vec![0; PIPE_BLOCK], b'\n');
                loop {
                    let wanted = match (closing.load(Ordering::Relaxed), last) {
                        (false, _) => PIPE_BLOCK,
                        (true, b'\n') => return Ok(()),
                        (true, _) => 1,
                    };
                    match reader.read(&mut block[..wanted]) {
                        Ok(count) if count > 0 && sender.send(Ok(block[..count].to_vec())).is_ok() => {
                            last = block[count - 1]
                        }
                        Ok(_) => return Ok(()),
                        Err(error) if error.kind() == ErrorKind::Interrupted => {}
                        Err(error) => return Err(error),
                    }
                }
            };
            if let Err(error) = pump() {
                sender.send(Err(error)).ok();
            }
        });
        Pipe { blocks, block: io::Cursor::default(), waiting_since: None, is_closing }
    }
}

impl Source for Pipe {
    fn origin(&self) -> Origin {
        Origin::Pipe(Arc::clone(&self.is_closing))
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            let is_live = (1..BULK).contains(&self.block.get_ref().len());
            let patience = if is_live { Duration::ZERO } else { PIPE_PATIENCE };
            match self
                .blocks
                .recv_timeout(patience.saturating_sub(self.waiting_since.get_or_insert_with(Instant::now).elapsed()))
            {
                Ok(block) => self.block = io::Cursor::new(block?),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
                Err(RecvTimeoutError::Timeout) => {
                    (self.block, self.waiting_since) = (io::Cursor::default(), None);
                    return Err(ErrorKind::WouldBlock.into());
                }
            }
        }
        self.block.read(buffer)
    }
}
