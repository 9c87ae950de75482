//! An aggregate under construction: its inputs and its functions.

use whilst_storage::model::Value;

use crate::check::findings::Checked;
use crate::check::scope::{Checker, Variable};
use crate::check::term::{self, Term, node};
use crate::diagnostic::Span;
use crate::program::{Aggregate, AggregateCall, AggregateFunction as Function, Expr, ExprKind, Type};
use crate::syntax::ast;
use crate::syntax::unsupported;

/// An aggregate while its functions are checked.
pub(super) struct Building {
    pub aggregate: Aggregate,
    /// For each alternative, the variables that it binds.
    pub scopes: Vec<Vec<Variable>>,
    /// What must hold for its results to be defined, beyond what its functions ask.
    pub tests: Vec<Expr>,
}

impl Checker<'_> {
    /// An expression in the terms of each alternative, with one type.
    pub(super) fn of_members(&mut self, building: &Building, written: &ast::Expr) -> Checked<Vec<Term>> {
        let mut terms = Vec::new();
        for scope in &building.scopes {
            self.spend(scope.len(), written.span)?;
            terms.push(self.scoped(|checker| {
                checker.variables.extend(scope.iter().cloned());
                checker.expr(written)
            })?);
        }
        self.unify(terms)
    }

    /// Gives each alternative one more input, and returns its index.
    pub(super) fn add_input(&mut self, building: &mut Building, inputs: Vec<Term>) -> usize {
        let alternatives = &mut building.aggregate.alternatives;
        for (members, input) in alternatives.iter_mut().zip(inputs) {
            if let ExprKind::Row(slot) = input.expr.kind {
                self.collected.push(slot);
            }
            members.inputs.push(input.expr);
        }
        alternatives[0].inputs.len() - 1
    }

    /// Adds a function whose values are like `result`, and gives what reads it.
    pub(super) fn add_call(
        &mut self,
        building: &mut Building,
        function: Function,
        inputs: Option<Vec<Term>>,
        result: Term,
    ) -> Term {
        let input = inputs.map(|inputs| self.add_input(building, inputs));
        let (local, read) = self.local(result.ty().clone(), result.span());
        building.aggregate.calls.push(AggregateCall { function, input, result: local });
        result.like(read)
    }
}

/// Stands for any value of a type.
pub(super) fn of(ty: Type, span: Span) -> Term {
    term::literal(Value::Null, ty, span).into()
}

pub(super) fn list_of(item: &Term) -> Checked<Term> {
    if matches!(item.ty(), Type::List(_)) {
        return Err(unsupported(item.span(), "a list of lists", "match the items with `from`, and collect those"));
    }
    Ok(item.like(node(ExprKind::List(Vec::new()), Type::List(Box::new(item.ty().clone())), item.span())))
}
