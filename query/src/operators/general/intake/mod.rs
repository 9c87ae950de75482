//! From the rows that a rule group's tables accept to rows that enter in order of (entry time, sequence number).
//!
//! `stage` writes the rows of a slice into the rings beyond their heads, and lists them in order. `lanes` then merges the
//! inputs.
//!
//! Invariant: a staged row is invisible until it enters, so how the rows were cut into slices changes no output.

mod lanes;
mod stage;

pub use lanes::Intake;
