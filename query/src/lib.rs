//! Internal to `whilst`, with no stable API: the rule language and its evaluator.
//!
//! Rule text flows one way: `syntax` parses it, `check` types it into a [`program::Program`], `analysis` works out
//! its time bounds, `plan` turns it into steps, and `evaluate` runs those over batches. No stage imports a later one.
//! Nothing here does I/O or reads the machine clock.

mod analysis;
mod calendar;
mod cell;
pub mod check;
pub mod diagnostic;
mod evaluate;
mod explain;
pub mod functions;
mod limits;
mod plan;
pub mod program;
mod run;
pub mod search;
mod syntax;
mod types;

pub use evaluate::{Evaluator, Firing, Formula, Output, Progress, RunError};
pub use explain::{PatternReport, RuleReport, analyse, explain, why_unbounded};
pub use plan::{Bounds, Detail, Need, Plan, PlanOptions, Reliance, Source, reliances};
pub use run::Run;
pub use types::type_of;
