//! From a checked program to the data that operators run.
//!
//! Rules fall into *rule groups*, which share no state. Each pattern gets a *table* of the rows that pass its own
//! constraints. Each way in which a table or a running aggregate can change gets one list of *steps*, which joins outward
//! from that change to the matches on which it bears.

mod agenda;
mod aggregate;
mod branch;
mod choice;
mod code;
mod describe;
mod ease;
mod family;
mod fence;
mod filter;
mod group;
mod grouping;
mod identity;
mod join;
mod keys;
pub(crate) mod layout;
mod lower;
mod needles;
mod nested;
mod parts;
mod planner;
mod probe;
mod range;
mod reliance;
mod rewrite;
mod routes;
mod row_pattern;
mod row_planner;
mod screen;
mod slide;
mod source;
mod steps;
mod table;
mod whole;

pub(crate) use choice::{AbsencePlan, AggregatePlan, Choice, Family, Latest, Pace};
pub(crate) use code::{Call, Code, Instruction, Order, TableId, TextTest, Typed, Word};
pub(crate) use filter::ColumnTest;
pub use group::{Detail, GroupPlan, WarmUp};
pub(crate) use lower::lower_alone;
pub(crate) use needles::NeedleIndex;
pub(crate) use parts::{
    Block, Branch, Departure, DirectInput, Outlet, Place, Readers, RunningAggregate, Table, Trigger, Tumbling,
};
pub use range::{Bounds, Need};
pub use reliance::{Reliance, reliances};
pub(crate) use routes::{ConstantIndex, Route, Routes};
pub(crate) use row_pattern::{Argument, Calculation, Contrast, Lookup, PASSED, RowPatternPlan, START_WORDS};
pub use source::Source;
pub(crate) use steps::{
    About, Aggregate, AggregateId, BlockId, Condition, Contribution, Deadline, End, Fence, Fold, Function,
    FunctionKind, Keeps, Key, Limit, Members, Narrowing, Offset, Probe, RunningId, Screen, Slide, Span, Step, Verdict,
    Wait,
};
pub(crate) use whole::in_firing_order;
pub use whole::{Plan, PlanOptions};
