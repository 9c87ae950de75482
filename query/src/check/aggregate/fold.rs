//! An inline aggregate, with `init`, `action` and `result`.

use super::building::{Building, of};

use crate::check::action::Effects;
use crate::check::findings::Checked;
use crate::check::scope::{Checker, Origin, Stage, Variable};
use crate::check::term::Term;
use crate::program::{AggregateFunction as Function, ExprKind, Fold, Statement, all_statements};
use crate::syntax::ast::{self, Name};

impl Checker<'_> {
    /// The members' variables that its `action` uses reach it through locals.
    pub(super) fn fold(
        &mut self,
        building: &mut Building,
        init: &[ast::Statement],
        step: &[ast::Statement],
        result: &ast::Expr,
    ) -> Checked<Term> {
        let outer = self.variables.len();
        self.stage = Stage::Fold;
        let init = self.statements(init, &mut Effects::default())?;
        let own = self.variables.len();
        let mut offered = Vec::new();
        for variable in &building.scopes[0] {
            let find = |scope: &Vec<Variable>| scope.iter().find(|v| v.name == variable.name).map(|v| v.term.clone());
            let terms: Option<Vec<Term>> = building.scopes.iter().map(find).collect();
            if let Some(terms) = terms.and_then(|terms| self.unify(terms).ok()) {
                let (local, read) = self.local(terms[0].ty().clone(), result.span);
                self.bind(
                    &Name { text: variable.name.clone(), span: terms[0].span() },
                    terms[0].like(read),
                    Origin::Condition,
                )?;
                offered.push((local, terms));
            }
        }
        // Before the step is checked, so that the fields it reads count as read by the conditions.
        let rows = offered.iter().flat_map(|(_, terms)| terms).filter_map(|term| match term.expr.kind {
            ExprKind::Row(slot) => Some(slot),
            _ => None,
        });
        self.collected.extend(rows);
        let step = self.scoped(|checker| checker.statements(step, &mut Effects::default()))?;
        let mut inputs = Vec::new();
        for ((local, terms), variable) in offered.into_iter().zip(self.variables.split_off(own)) {
            if variable.used {
                inputs.push((local, self.add_input(building, terms)));
            }
        }
        let result = self.expr(result)?;
        let code = all_statements(&init).into_iter().chain(all_statements(&step)).flat_map(Statement::operands);
        code.chain([&result.expr]).for_each(|expr| self.refuse_quotient(expr, Some(expr.span)));
        self.variables.truncate(outer);
        self.stage = Stage::Conditions;
        let like = result.like(of(result.ty().clone(), result.span()).expr);
        let fold = Fold { inputs, init, step, result: result.expr };
        Ok(self.add_call(building, Function::Fold(Box::new(fold)), None, like))
    }
}
