//! Evaluating expressions: over the rows that a rule has bound, and for a field's `@compute`.

mod formula;
mod scope;

pub use formula::Formula;
pub use scope::{Due, Scope, orders};
