//! Decoding a long Parquet file on a thread of its own. Unpacking takes as long as all else that is done with its rows.

use std::io;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use arrow_array::RecordBatch;

/// A file with fewer batches is not worth a thread, and nor is one that is only looked at.
const OWN_BATCHES: usize = 4;
/// About how much waits. It lets the thread go on while a commit waits for the disk.
const BYTES_AHEAD: usize = 8 << 20;

/// How many such threads there are. However many files are merged, they are no more than the cores.
static THREADS: AtomicUsize = AtomicUsize::new(0);

type Decoder = Box<dyn Iterator<Item = io::Result<RecordBatch>> + Send>;

pub struct Ahead {
    batches: Decoder,
    given: usize,
}

struct Place;

impl Place {
    fn take() -> Option<Place> {
        let (place, cores) = (Place, thread::available_parallelism().map_or(1, NonZero::get));
        (THREADS.fetch_add(1, Ordering::Relaxed) < cores && cores > 1).then_some(place)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        THREADS.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Ahead {
    pub fn new(batches: impl Iterator<Item = io::Result<RecordBatch>> + Send + 'static) -> Ahead {
        Ahead { batches: Box::new(batches), given: 0 }
    }

    pub fn next(&mut self) -> io::Result<Option<RecordBatch>> {
        let batch = self.batches.next().transpose()?;
        self.given += 1;
        if let (Some(batch), OWN_BATCHES) = (&batch, self.given)
            && let Some(place) = Place::take()
        {
            self.hand_over(BYTES_AHEAD / batch.get_array_memory_size().max(1), place);
        }
        Ok(batch)
    }

    /// The thread ends with the file, at an error, or when nobody takes its batches.
    fn hand_over(&mut self, waiting: usize, place: Place) {
        let (sender, receiver) = mpsc::sync_channel(waiting.min(64));
        let mut batches = std::mem::replace(&mut self.batches, Box::new(received(receiver)));
        thread::spawn(move || {
            let _place = place;
            loop {
                let next = batches.next();
                let goes_on = matches!(next, Some(Ok(_)));
                if sender.send(next).is_err() || !goes_on {
                    return;
                }
            }
        });
    }
}

/// Only the thread can say that the file has ended.
fn received(receiver: Receiver<Option<io::Result<RecordBatch>>>) -> impl Iterator<Item = io::Result<RecordBatch>> {
    let stopped = |_| Some(Err(io::Error::other("reading stopped before its end")));
    std::iter::from_fn(move || receiver.recv().unwrap_or_else(stopped)).fuse()
}
