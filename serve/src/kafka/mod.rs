//! Kafka's `source` and `sink`, and scale-out on a consumer `group`. They use librdkafka's plain clients on the workers' threads.

#[cfg(feature = "kafka")]
mod check;
#[cfg(feature = "kafka")]
mod client;
#[cfg(feature = "kafka")]
mod group;
#[cfg(feature = "kafka")]
mod keys;
#[cfg(not(feature = "kafka"))]
mod missing;
#[cfg(feature = "kafka")]
mod outage;
#[cfg(feature = "kafka")]
mod sink;
#[cfg(feature = "kafka")]
mod source;
#[cfg(feature = "kafka")]
mod topic;

#[cfg(not(feature = "kafka"))]
pub use missing::{check, group, sink, source};
#[cfg(feature = "kafka")]
pub use {check::check, group::work as group, sink::send as sink, source::follow as source};
