//! From SQL text to a tree that knows nothing of types: `SELECT … FROM Type MATCH_RECOGNIZE ( … )`.
//!
//! The `sqlparser` crate does not serve here. It reads no `WITHIN`, `SUBSET`, `FINAL` or `RUNNING`, demands a `DEFINE`,
//! and keeps no place for the parts of a pattern, so errors could not point at them. It would also add 77,000 lines to
//! every first build.

pub mod ast;
mod expr;
mod interval;
mod parser;
mod pattern;
mod select;
mod tokens;

pub use interval::unit_nanos;
pub use select::{is_sql, parse_selects};
