//! From a `SELECT … MATCH_RECOGNIZE` to a branch with a [`RowPattern`](crate::program::RowPattern).
//!
//! Its expressions become the same as those of DRL, whose tests are true or false. SQL's third value is spelled out: see `logic`.

mod arithmetic;
mod cast;
mod expr;
mod function;
mod logic;
mod lookup;
mod names;
mod operand;
mod pattern;
mod scope;
mod select;
mod view;

pub use select::check_select;
pub use view::{offer_matches, refuse_touched};
