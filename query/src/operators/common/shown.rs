//! What a match shows when it fires.

use std::sync::Arc;

use whilst_storage::model::{Timestamp, Value};

use crate::expr::{Due, Scope};
use crate::operators::firing::{Firing, Output};
use crate::plan::{Branch, GroupPlan, Typed};

/// Of the match that is bound, as are the rest.
pub fn firing(plan: &GroupPlan, branch: &Branch, at: i64, scope: &mut Scope) -> Firing {
    let rule = &plan.rules[branch.place.rule];
    Firing {
        rule: Arc::clone(&rule.name),
        at: Timestamp::from_nanos(at),
        metadata: rule.metadata.clone(),
        names: Arc::clone(&rule.names),
        values: branch.bindings.iter().map(|binding| scope.value(binding)).collect(),
        outputs: Vec::new(),
        inserted: Vec::new(),
        episode: None,
    }
}

pub fn last_deadline(branch: &Branch, scope: &mut Scope) -> Option<i64> {
    let last = branch.deadlines.iter().map(|deadline| scope.due(deadline)).max();
    last.filter(|&due| due != Due::AT_ONCE).map(|due| due.time)
}

pub fn output(target: &Option<Arc<str>>, arguments: &[Typed], scope: &mut Scope) -> Output {
    let values: Vec<Value> = arguments.iter().map(|argument| scope.value(argument)).collect();
    Output { target: target.clone(), value: <[Value; 1]>::try_from(values).map_or_else(Value::List, |[value]| value) }
}
