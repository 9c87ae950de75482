//! Scale-out: Kafka's consumer group deals the partitions to workers, and a hand-over is a correction.
//!
//! Partition p of all input topics is a `shard`, with a store, a monitor and an output partition of its own. Kafka is the
//! truth, and the store only a cache. What makes that safe is not the group, which a frozen `member` can outlive, but the
//! shard's transactional id: whoever takes it fences the last owner.
//!
//! ```text
//! Kafka   1 gained a   2 gained b   3 lost b                       the cursor: line 3, clock 09:05, offsets 70 and 64
//! store   1 gained a   2 gained c                                  the same input, read in another order
//! sent                                          4 gained c, late   the difference
//! ```
//!
//! The new owner reads the input up to the `cursor`'s offsets and moves its clock to the cursor's. Its standing matches are then a
//! replay's, and it sends their `difference` from those that stand in the output. From there its `relay` passes each new line on
//! under the output's `ids`.

mod check;
mod cursor;
mod difference;
mod ids;
mod line;
mod member;
mod outbox;
mod relay;
mod shard;
mod store;

pub use check::Layout;
pub use member::work;
