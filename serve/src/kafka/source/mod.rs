//! The Kafka source: each record is stored once, and no partition is overtaken by the clock.
//!
//! Each partition is a `lane`. The `reader` takes records from the lane that is furthest behind in event time, and commits
//! their rows together with the `bookmark` of all lanes. That alone makes it exactly once: after any doubt it begins anew from
//! what is stored. Beside it a `scout` asks where the partitions end, since only a lane that has been read to its end may fall
//! silent and let the clock go on.

mod bookmark;
mod lane;
mod progress;
mod reader;
mod scout;

pub use bookmark::Bookmark;
pub use reader::{Share, Until, follow, read};
