//! Internal to `whilst`, with no stable API: the rule language and its evaluator.
//!
//! Rule text flows one way: `syntax` parses it, `check` types it into a [`program::Program`], `analysis` works out
//! its time bounds, `plan` turns it into steps, and `evaluate` runs those over batches. Nothing here does I/O or reads
//! the machine clock.

pub mod check;
pub mod diagnostic;
pub mod functions;
mod limits;
pub mod program;
mod run;
pub mod search;
mod syntax;

pub use run::*;
