//! The instants at which batches end and cron timers tick.

mod cron;
mod multiples;
mod schedule;
#[cfg(test)]
mod tests;

pub use multiples::Multiples;
pub use schedule::{Schedule, next_tick};
