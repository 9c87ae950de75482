//! The instants at which windows end and cron timers tick.

mod cron;
mod hops;
mod multiples;
mod schedule;
#[cfg(test)]
mod tests;

pub use hops::Hops;
pub use multiples::Multiples;
pub use schedule::{Schedule, next_tick};
