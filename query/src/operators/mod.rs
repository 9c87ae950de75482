//! The operators that run rule groups. None imports the runtime, and only a `chain` is made of others.

mod absence;
mod aggregate;
mod chain;
mod common;
mod contract;
mod firing;
mod general;
mod join;
mod row_pattern;
mod start;

pub use contract::{Operator, Pick, Predecessor, Progress, Settings, Slice, Task};
pub use firing::{Content, Episode, Failure, Firing, Item, Output, RunError};
pub use start::{restore, start};
