//! Internal to `whilst`, with no stable API: the rule language and its evaluator.
//!
//! Rule text flows one way: `syntax` parses it, `check` types it into a [`program::Program`], `analysis` works out
//! its time bounds, `plan` turns it into steps, and the `runtime` has `operators` run those over batches. No stage
//! imports a later one. Nothing here does I/O or reads the machine clock.

mod analysis;
mod calendar;
mod cell;
pub mod check;
mod checkpoint;
mod column;
pub mod diagnostic;
mod explain;
mod expr;
pub mod functions;
mod limits;
mod operators;
mod plan;
pub mod program;
mod run;
mod runtime;
pub mod search;
mod state;
mod syntax;
mod types;

pub use analysis::check_split;
pub use checkpoint::Checkpoint;
pub use explain::{PatternReport, RuleReport, analyse, explain, why_unbounded};
pub use expr::Formula;
pub use operators::{Episode, Firing, Output, Progress, RunError};
pub use plan::{Bounds, Detail, GroupPlan, Need, Plan, PlanOptions, Reliance, Source, WarmUp, reliances};
pub use run::Run;
pub use runtime::{Beginning, Evaluator, Position};
pub use types::type_of;
