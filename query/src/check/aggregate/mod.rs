//! `accumulate`, `groupby` and `collect`.

mod building;
mod fold;
mod functions;

use self::building::{Building, list_of};

use crate::check::condition::tests;
use crate::check::convert::holds_records;
use crate::check::findings::Checked;
use crate::check::scope::{Checker, Origin};
use crate::check::term::Term;
use crate::check::way::Way;
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{Aggregate, AggregateFunction as Function, Condition, Members};
use crate::syntax::ast::{self, Summary};
use crate::syntax::unsupported;

impl Checker<'_> {
    /// An aggregate that stands as a condition, and binds its results.
    pub fn accumulate(&mut self, written: &ast::Aggregate) -> Checked<Vec<Condition>> {
        if let Summary::Fold { .. } = written.summary {
            return Err(Diagnostic::error(written.span, "the result of `init`, `action` and `result` needs a pattern")
                .with_help("write `$total : Number() from accumulate( … )`"));
        }
        self.aggregate(written).map(|(conditions, _)| conditions)
    }

    /// An aggregate after `from`, and its one result.
    pub fn aggregated_value(&mut self, written: &ast::Aggregate) -> Checked<(Vec<Condition>, Term)> {
        let (conditions, mut results) = self.aggregate(written)?;
        match results.pop() {
            Some(result) if results.is_empty() => Ok((conditions, result)),
            _ => Err(Diagnostic::error(written.span, "after `from`, an aggregate has one function")
                .with_help("for several, let it stand alone: `accumulate( …; $a : min( $x ), $b : max( $x ) )`")),
        }
    }

    fn aggregate(&mut self, written: &ast::Aggregate) -> Checked<(Vec<Condition>, Vec<Term>)> {
        let span = written.span;
        let aggregate =
            Aggregate { alternatives: Vec::new(), keys: Vec::new(), calls: Vec::new(), session: None, span };
        let mut building = Building { aggregate, scopes: Vec::new(), tests: Vec::new() };
        let mut rows = Vec::new();
        for way in self.catalog.ways_in(&written.members, self.nesting)? {
            let outer = self.variables.len();
            let conditions = match written.summary {
                Summary::Collect => self.collected_pattern(&way, &mut rows, span)?,
                _ => self.conjunction(&way)?,
            };
            building.scopes.push(self.variables.split_off(outer));
            building.aggregate.alternatives.push(Members { conditions, keys: Vec::new(), inputs: Vec::new() });
        }
        let keys = written.keys.iter().map(|(_, key)| self.group_key(&mut building, key));
        let keys = keys.collect::<Checked<Vec<_>>>()?;
        let results = match &written.summary {
            Summary::Calls(calls) => {
                calls.iter().map(|call| self.aggregate_call(&mut building, call)).collect::<Checked<_>>()?
            }
            Summary::Collect => {
                let rows = self.unify(rows)?;
                let result = list_of(&rows[0])?;
                vec![self.add_call(&mut building, Function::CollectList, Some(rows), result)]
            }
            Summary::Fold { init, step, result } => vec![self.fold(&mut building, init, step, result)?],
        };

        building.aggregate.session = self.session(&building.aggregate)?;
        let mut after = building.tests;
        for (name, key) in written.keys.iter().zip(keys).filter_map(|((name, _), key)| Some((name.as_ref()?, key))) {
            self.bind(name, key, Origin::Condition)?;
        }
        if let Summary::Calls(calls) = &written.summary {
            for (binding, result) in calls.iter().zip(&results).filter_map(|(c, r)| Some((c.binding.as_ref()?, r))) {
                after.extend(self.bind_or_compare(binding, result.clone())?);
            }
        }
        after.extend(self.constraints(&written.constraints)?);
        let conditions = [Condition::Aggregate(Box::new(building.aggregate))].into_iter().chain(tests(after));
        Ok((conditions.collect(), results))
    }

    fn collected_pattern(&mut self, way: &Way<'_>, rows: &mut Vec<Term>, span: Span) -> Checked<Vec<Condition>> {
        let Some((pattern, member)) = way.first().filter(|_| way.len() == 1).and_then(|step| step.pattern()) else {
            return Err(Diagnostic::error(span, "`collect` takes one pattern")
                .with_help("for more, write `accumulate( …; $all : collectList( $e ) )`"));
        };
        if member.is_some() {
            let help = "a list has one type: collect a field, as in `accumulate( …; $ids : collectList( $id ) )`";
            return Err(unsupported(pattern.span, "collecting a type that others extend", help));
        }
        let (conditions, row) = self.matched(pattern, None, &pattern.constraints)?;
        rows.push(row);
        Ok(conditions)
    }

    fn group_key(&mut self, building: &mut Building, written: &ast::Expr) -> Checked<Term> {
        let mut keys = self.of_members(building, written)?;
        self.refuse_quotient(&keys[0].expr, None);
        if keys.iter().all(|key| self.may_be_copy(&key.expr)) {
            keys.iter_mut().for_each(|key| key.expr = self.by_value(&key.expr, false));
        } else if holds_records(keys[0].ty()) {
            return Err(unsupported(written.span, "grouping by a whole event or fact", "group by one of its fields"));
        }
        let (local, read) = self.local(keys[0].ty().clone(), written.span);
        let key = keys[0].like(read);
        building.aggregate.keys.push(local);
        building
            .aggregate
            .alternatives
            .iter_mut()
            .zip(keys)
            .for_each(|(members, key)| members.keys.push(key.expr.by_value()));
        Ok(key)
    }
}
