//! Functions that rules call: the built-in ones, and those that plug in from Rust.

mod plugin;
mod scalar;

pub use plugin::{AggregatePlugin, AggregateState, Plugins, ScalarPlugin};
pub use scalar::{Scalar, display};
