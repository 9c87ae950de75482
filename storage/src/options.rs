//! What a caller chooses about an open store. None of it is stored.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::disk::{Disk, Os};
use crate::model::Timestamp;

#[derive(Clone)]
pub struct Options {
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// False, for a temporary store, skips every fsync and leaves text uncompressed and unindexed.
    pub durable: bool,
    /// Called once a second, with the time so far, while another writer keeps a write waiting.
    pub on_wait: Option<Arc<dyn Fn(Duration) + Send + Sync>>,
    /// How long a write waits before it fails as `Busy`. `None` is for ever.
    pub patience: Option<Duration>,
    pub disk: Arc<dyn Disk>,
    pub tuning: Tuning,
}

/// The sizes at which a store changes how it keeps rows. Tests make them small; no answer depends on them.
#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    /// The most rows in a block. The tail holds under half as many, and a quarter as many at once go past it.
    pub block_rows: usize,
    /// A series' unsealed blocks are folded into one when there are this many.
    pub tail_blocks: u64,
    /// A segment takes at least this much before another is begun.
    pub segment_bytes: u64,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            clock: Arc::new(system_time),
            durable: true,
            on_wait: None,
            patience: None,
            disk: Arc::new(Os),
            tuning: Tuning { block_rows: crate::block::ROWS, tail_blocks: 32, segment_bytes: 4 << 20 },
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("durable", &self.durable).finish_non_exhaustive()
    }
}

fn system_time() -> Timestamp {
    let nanos = |since: Duration| i64::try_from(since.as_nanos()).unwrap_or(i64::MAX);
    let since = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
    Timestamp::from_nanos(since.map_or_else(|before| -nanos(before.duration()), nanos))
}

/// How hard a pass of upkeep tries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// Only what costs little beside what it frees.
    Routine,
    Thorough,
}
