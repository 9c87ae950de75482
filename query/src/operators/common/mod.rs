//! What several operators are made of. None of it knows which one uses it.

mod budget;
mod copy;
mod frame;
mod report;
mod search;
pub mod shown;
mod sieve;
mod sliced;
mod totals;
mod walk;

pub use budget::Budget;
pub use copy::{Copier, record};
pub use frame::{Frame, position};
pub use report::Report;
pub use search::{Sight, follow};
pub use sieve::{BLOCK, Sieve};
pub use sliced::{Sliced, Until, Work};
pub use totals::{Accumulator, Series};
pub use walk::{Walk, limits};
