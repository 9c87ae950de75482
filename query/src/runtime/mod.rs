//! The runtime. Monitors, replays and queries differ only in what feeds it.
//!
//! ```text
//! lane        takes the next slice of a source's rows, and
//! select      runs the column tests of all rules over it, once
//! evaluator   hands each rule group the rows that it accepts, and wakes the groups that have work before the next slice
//! merge       puts their firings in the one order that the language defines
//! ```
//!
//! Rule groups share no state, so each can run ahead of the others within a slice.

mod evaluator;
mod lane;
mod merge;
mod position;
mod select;

pub use evaluator::{Beginning, Evaluator};
pub use position::Position;
