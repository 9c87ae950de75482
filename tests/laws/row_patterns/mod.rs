//! SQL's row patterns, for the laws: a model of a query, its text, a generator, and a reference that backtracks.

mod generate;
mod model;
mod print;
mod reference;
mod shrink;
mod value;

pub use generate::add_to;
pub use model::Query;
pub use reference::{Cause, Moment, firings};
