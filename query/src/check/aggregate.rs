//! `accumulate`, `groupby` and `collect`.

use std::sync::Arc;

use whilst_storage::model::Value;

use super::action::Effects;
use super::builtins::FUNCTIONS;
use super::condition::{Way, tests, ways};
use super::convert::{holds_records, to_double};
use super::findings::Checked;
use super::scope::{Checker, Origin, Stage, Variable};
use super::term::{self, Term, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{
    Aggregate, AggregateCall, AggregateFunction as Function, Condition, ExprKind, Fold, Members, Statement, Type,
    all_statements,
};
use crate::syntax::ast::{self, Name, Summary};
use crate::syntax::unsupported;

/// An aggregate while its functions are checked.
struct Building {
    aggregate: Aggregate,
    /// For each alternative, the variables that it binds.
    scopes: Vec<Vec<Variable>>,
}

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
        let aggregate = Aggregate { alternatives: Vec::new(), key: None, calls: Vec::new(), span };
        let mut building = Building { aggregate, scopes: Vec::new() };
        let mut rows = Vec::new();
        for way in ways(&written.members)? {
            let outer = self.variables.len();
            let conditions = match written.summary {
                Summary::Collect => self.collected_pattern(&way, &mut rows, span)?,
                _ => self.conjunction(&way)?,
            };
            building.scopes.push(self.variables.split_off(outer));
            building.aggregate.alternatives.push(Members { conditions, key: None, inputs: Vec::new() });
        }
        let key = written.key.as_ref().map(|(_, key)| self.group_key(&mut building, key)).transpose()?;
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

        let mut after = Vec::new();
        if let (Some((Some(name), _)), Some(key)) = (&written.key, key) {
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
        let [ast::Condition { kind: ast::ConditionKind::Pattern(pattern), .. }] = way.as_slice() else {
            return Err(Diagnostic::error(span, "`collect` takes one pattern")
                .with_help("for more, write `accumulate( …; $all : collectList( $e ) )`"));
        };
        let (conditions, row) = self.matched(pattern, &pattern.constraints)?;
        rows.push(row);
        Ok(conditions)
    }

    /// An expression in the terms of each alternative, with one type.
    fn of_members(&mut self, building: &Building, written: &ast::Expr) -> Checked<Vec<Term>> {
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

    fn group_key(&mut self, building: &mut Building, written: &ast::Expr) -> Checked<Term> {
        let keys = self.of_members(building, written)?;
        self.refuse_quotient(&keys[0].expr, None);
        if holds_records(keys[0].ty()) {
            return Err(unsupported(written.span, "grouping by a whole event or fact", "group by one of its fields"));
        }
        let (local, read) = self.local(keys[0].ty().clone(), written.span);
        let key = keys[0].like(read);
        building.aggregate.key = Some(local);
        building.aggregate.alternatives.iter_mut().zip(keys).for_each(|(members, key)| members.key = Some(key.expr));
        Ok(key)
    }

    /// Gives each alternative one more input, and returns its index.
    fn add_input(&mut self, building: &mut Building, inputs: Vec<Term>) -> usize {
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
    fn add_call(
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

    fn aggregate_call(&mut self, building: &mut Building, call: &ast::AggregateCall) -> Checked<Term> {
        let (name, span) = (call.function.text.as_str(), call.function.span);
        let plugin = self.plugins.aggregates.iter().find(|plugin| plugin.name == name);
        if plugin.is_none() && !FUNCTIONS.contains(&name) {
            return Err(self.unknown_aggregate(&call.function));
        }
        let (argument, fraction) = match (name, call.arguments.as_slice()) {
            ("count", []) if plugin.is_none() => {
                return Ok(self.add_call(building, Function::Count, None, of(Type::Long, span)));
            }
            ("percentile", [argument, rank]) if plugin.is_none() => (argument, self.fraction(rank)?),
            ("percentile", _) if plugin.is_none() => {
                return Err(Diagnostic::error(span, "`percentile` takes a value and a rank")
                    .with_help("write `percentile( $x, 95 )`"));
            }
            (_, [argument]) => (argument, 0.5),
            _ => {
                return Err(Diagnostic::error(span, format!("`{name}` takes one value"))
                    .with_help(format!("write `{name}( $x )`")));
            }
        };
        let mut inputs = self.of_members(building, argument)?;
        self.refuse_quotient(&inputs[0].expr, Some(argument.span));
        if let Some(plugin) = plugin {
            let inputs = inputs.into_iter().map(|input| self.coerce(input, &plugin.parameter).map(Term::from));
            let (inputs, result) = (inputs.collect::<Checked<_>>()?, of(plugin.result.clone(), span));
            return Ok(self.add_call(building, Function::Plugin(Arc::clone(plugin)), Some(inputs), result));
        }
        let (function, result) = self.built_in_aggregate(&call.function, &inputs[0], fraction)?;
        match function {
            // What is never null counts every member.
            Function::Count if inputs.iter().all(is_never_null) => {
                return Ok(self.add_call(building, function, None, result));
            }
            Function::Count if *inputs[0].ty() == Type::Boolean => {
                let help = "for those that are true write `sum( test ? 1 : 0 )`, or put the test in the pattern";
                self.mistake(argument.span, "`count` counts false as well as true", help);
            }
            Function::CountDistinct => {
                inputs = inputs.into_iter().map(|input| self.key(input).map(Term::from)).collect::<Checked<_>>()?;
            }
            Function::Variance | Function::StandardDeviation | Function::Percentile(_) => {
                inputs = inputs.into_iter().map(|input| to_double(input.expr).into()).collect();
            }
            _ => {}
        }
        Ok(self.add_call(building, function, Some(inputs), result))
    }

    /// One of [`FUNCTIONS`], and what its result is like.
    fn built_in_aggregate(&self, name: &Name, input: &Term, fraction: f64) -> Checked<(Function, Term)> {
        let (word, span) = (name.text.as_str(), name.span);
        let same = input.like(of(input.ty().clone(), span).expr);
        let is_ordered =
            input.is_number() || (matches!(input.ty(), Type::Date | Type::String) && input.enumeration.is_none());
        let refused = |wanted: &str| {
            let error = Diagnostic::error(input.span(), format!("`{word}` takes {wanted}, not {}", self.show(input)));
            Err(match input.ty() {
                Type::Record(_) => error.with_help("name one of its fields"),
                Type::Boolean => error.with_help("count what is true with `$flag ? 1 : 0`"),
                Type::Date => error.with_help("`.getTime()` gives a date's milliseconds"),
                Type::String if input.enumeration.is_some() => error.with_help("`.ordinal()` gives a value's place"),
                _ => error,
            })
        };
        Ok(match word {
            "count" => (Function::Count, of(Type::Long, span)),
            "countDistinct" => (Function::CountDistinct, of(Type::Long, span)),
            "first" => (Function::First, same),
            "last" => (Function::Last, same),
            "collectList" => (Function::CollectList, list_of(input)?),
            "collectSet" => (Function::CollectSet, list_of(input)?),
            "min" | "max" if !is_ordered => return refused("numbers, dates or strings"),
            "min" => (Function::Min, same),
            "max" => (Function::Max, same),
            _ if !input.is_number() => return refused("numbers"),
            "sum" => (Function::Sum, same),
            "average" => (Function::Average, input.like(of(Type::Double, span).expr)),
            "variance" => (Function::Variance, of(Type::Double, span)),
            "standardDeviation" => (Function::StandardDeviation, of(Type::Double, span)),
            _ => (Function::Percentile(fraction), input.like(of(Type::Double, span).expr)),
        })
    }

    fn fraction(&mut self, written: &ast::Expr) -> Checked<f64> {
        let rank = match self.expr(written)?.constant() {
            Some(Value::Long(rank)) => *rank as f64,
            Some(Value::Double(rank)) => *rank,
            _ => f64::NAN,
        };
        if !(0.0..=100.0).contains(&rank) {
            return Err(Diagnostic::error(written.span, "the rank of a percentile is a number from 0 to 100"));
        }
        if rank > 0.0 && rank < 1.0 {
            let help = "a rank runs from 0 to 100: the 95th percentile is `95`, and the 0.1th is `percentile( -$x, 99.9 )` negated";
            self.mistake(written.span, "this rank is below the first percentile", help);
        }
        Ok(rank / 100.0)
    }

    fn unknown_aggregate(&self, name: &Name) -> Diagnostic {
        let error = Diagnostic::error(name.span, format!("there is no aggregate function `{}`", name.text));
        let word = match name.text.to_ascii_lowercase().as_str() {
            "avg" | "mean" => "average",
            "stddev" | "stdev" | "std" => "standardDeviation",
            "var" => "variance",
            "quantile" => "percentile",
            _ => &name.text,
        };
        let plugged_in = self.plugins.aggregates.iter().map(|plugin| plugin.name.as_str());
        error
            .suggest(word, FUNCTIONS.into_iter().chain(plugged_in))
            .or_help(format!("there are {}", FUNCTIONS.join(", ")))
    }

    /// An inline aggregate. The members' variables that its `action` uses reach it through locals.
    fn fold(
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

/// Stands for any value of a type.
fn of(ty: Type, span: Span) -> Term {
    term::literal(Value::Null, ty, span).into()
}

fn list_of(item: &Term) -> Checked<Term> {
    if matches!(item.ty(), Type::List(_)) {
        return Err(unsupported(item.span(), "a list of lists", "match the items with `from`, and collect those"));
    }
    Ok(item.like(node(ExprKind::List(Vec::new()), Type::List(Box::new(item.ty().clone())), item.span())))
}

fn is_never_null(term: &Term) -> bool {
    matches!(term.expr.kind, ExprKind::Row(_) | ExprKind::Literal(_)) && !term.is_null()
}
