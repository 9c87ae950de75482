//! The operators that run rule groups. None imports another, or the runtime.

mod absence;
mod aggregate;
mod common;
mod contract;
mod firing;
mod general;
mod join;
mod start;

pub use contract::{Operator, Pick, Predecessor, Progress, Settings, Slice, Task};
pub use firing::{Content, Failure, Firing, Item, Output, RunError};
pub use general::General;
pub use start::start;
