//! Scalar and aggregate functions written in Rust. They must be pure, or a replay would differ from a monitor.

use std::fmt;
use std::sync::Arc;

use whilst_storage::model::Value;

use crate::types::Type;

#[derive(Debug, Clone, Default)]
pub struct Plugins {
    pub scalars: Vec<Arc<ScalarPlugin>>,
    pub aggregates: Vec<Arc<AggregatePlugin>>,
}

type Apply = dyn Fn(&[Value]) -> Value + Send + Sync;

pub struct ScalarPlugin {
    pub name: String,
    pub parameters: Vec<Type>,
    /// A result of another type counts as null.
    pub result: Type,
    pub apply: Box<Apply>,
}

pub struct AggregatePlugin {
    pub name: String,
    pub parameter: Type,
    pub result: Type,
    pub start: Box<dyn Fn() -> Box<dyn AggregateState> + Send + Sync>,
}

/// An aggregate function's running state. It is never given a null.
pub trait AggregateState: Send {
    fn add(&mut self, value: &Value);

    /// Takes a value out again if that can be done exactly. On `false` the state is rebuilt from the other members.
    fn remove(&mut self, value: &Value) -> bool;

    /// Null means undefined: there is no match.
    fn result(&self) -> Value;
}

impl fmt::Debug for ScalarPlugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for AggregatePlugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
