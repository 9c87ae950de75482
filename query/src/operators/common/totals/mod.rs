//! The running values of aggregate functions.

mod accumulator;
mod ranks;
mod sum;

pub use accumulator::Accumulator;
