//! An aggregate function that gives the oldest and the newest members, at a cost that does not grow with the rest.

use std::collections::VecDeque;
use std::sync::Arc;

use whilst_query::functions::{AggregatePlugin, AggregateState};
use whilst_query::program::{AggregateFunction, Type};
use whilst_storage::model::Value;

/// How many are shown from each end.
pub(super) const SHOWN: usize = 6;

pub(super) fn function(row: &Type) -> (AggregateFunction, Type) {
    let start = Box::new(|| Box::new(Members::default()) as Box<dyn AggregateState>);
    let result = Type::List(Box::new(row.clone()));
    let plugin = AggregatePlugin { name: "members".to_owned(), parameter: row.clone(), result: result.clone(), start };
    (AggregateFunction::Plugin(Arc::new(plugin)), result)
}

#[derive(Default)]
struct Members(VecDeque<Value>);

impl AggregateState for Members {
    fn add(&mut self, value: &Value) {
        self.0.push_back(value.clone());
    }

    fn remove(&mut self, value: &Value) -> bool {
        // Only the oldest is surely the one that leaves: a row can be in several members.
        self.0.pop_front().is_some_and(|oldest| oldest == *value)
    }

    fn result(&self) -> Value {
        let (count, oldest) = (self.0.len(), self.0.len().min(SHOWN));
        let shown = self.0.range(..oldest).chain(self.0.range(oldest.max(count.saturating_sub(SHOWN))..));
        Value::List(shown.cloned().collect())
    }
}
