//! Which facts name a range of time for the events of a match.

use super::steps::Step;
use crate::model::{Expr, Field, Pattern};

/// The fact patterns of one branch that do. `changed` are the types that rules insert or modify.
pub fn naming_facts(branch: &[Step], changed: &[&str]) -> Vec<usize> {
    let patterns = || branch.iter().filter_map(Step::pattern);
    let can_arrive = |fact: &&Pattern| fact.of.has(Field::Ts) || changed.contains(&fact.of.name);
    let facts = patterns().filter(|pattern| !pattern.of.is_event()).filter(can_arrive);
    let names = |fact: &&Pattern| {
        patterns().filter(|pattern| pattern.of.is_event()).any(|event| {
            let tests = patterns().flat_map(|owner| owner.shape.tests.iter().map(move |test| (owner, test)));
            let limits: Vec<_> = tests.map(|(owner, test)| limits(owner, test, event, fact)).collect();
            limits.iter().any(|limit| limit.0) && limits.iter().any(|limit| limit.1)
        })
    };
    facts.filter(names).map(|fact| fact.id).collect()
}

/// Whether a test of `owner` limits the event's time by the fact from below, and from above. An operator counts as both.
fn limits(owner: &Pattern, test: &Expr, event: &Pattern, fact: &Pattern) -> (bool, bool) {
    let is_event = |expr: &Expr| match expr {
        Expr::This => owner.id == event.id,
        Expr::Var(var) => event.shape.bind == Some(*var),
        _ => false,
    };
    let is_time = |expr: &Expr| is_event(expr) || matches!(expr, Expr::Call("start" | "end", of) if is_event(&of[0]));
    let reads_fact = |expr: &Expr| {
        let mut found = expr.uses(|var| fact.shape.vars().contains(&var));
        expr.walk(&mut |part| found |= owner.id == fact.id && matches!(part, Expr::Field(_)));
        found
    };
    let ties = |time: &Expr, other: &Expr| is_time(time) && reads_fact(other);
    match test {
        Expr::Temporal(left, operator, right) if !operator.negated => {
            [ties(left, right) || ties(right, left); 2].into()
        }
        Expr::Binary(left, "<" | "<=", right) => (ties(right, left), ties(left, right)),
        Expr::Binary(left, ">" | ">=", right) => (ties(left, right), ties(right, left)),
        _ => (false, false),
    }
}
