//! What combines patterns: `and`, `or`, `not`, `exists`, `forall` and the call of a query.

use super::findings::{Checked, too_deep};
use super::scope::{Checker, Origin, Variable, too_many};
use super::term::{self, Term};
use super::way::Step;
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;
use crate::program::{Body, Comparison, Condition, Expr, TypeId};
use crate::syntax::ast::{self, ConditionKind as Written, ExprKind, Name, Operator, Source};

/// What waits for the end of a query's conditions.
struct Caller<'w> {
    variables: Vec<Variable>,
    /// Each variable that the query is to bind, with its parameter.
    wanted: Vec<(Name, &'w Name)>,
}

pub fn tests(tests: Vec<Expr>) -> impl Iterator<Item = Condition> {
    tests.into_iter().map(Condition::Test)
}

impl Checker<'_> {
    pub fn conjunction(&mut self, way: &[Step<'_>]) -> Checked<Vec<Condition>> {
        let (mut checked, mut callers) = (Vec::new(), Vec::new());
        for step in way {
            match *step {
                Step::Condition(condition, member) => {
                    checked.extend(self.nested(|it| it.condition(condition, member))?)
                }
                Step::Call(call, query) => callers.push(self.call_query(call, query)?),
                Step::Return => callers.pop().into_iter().try_for_each(|caller| self.return_to(caller))?,
            }
        }
        Ok(checked)
    }

    fn condition(&mut self, condition: &ast::Condition, member: Option<TypeId>) -> Checked<Vec<Condition>> {
        let span = condition.span;
        self.conditions += 1;
        if self.conditions > limits::CONDITIONS {
            return Err(too_many(span, limits::CONDITIONS, "conditions"));
        }
        self.spend(1, span)?;
        Ok(match &condition.kind {
            Written::Pattern(pattern) => self.matched(pattern, member, &pattern.constraints)?.0,
            Written::Eval(test) => tests(term::conjuncts(self.eval(test)?)).collect(),
            Written::Not(inner) => vec![Condition::Not(self.body(std::slice::from_ref(inner), span)?)],
            Written::Exists(inner) => vec![Condition::Exists(self.body(std::slice::from_ref(inner), span)?)],
            Written::Forall(parts) => vec![Condition::Not(self.exceptions(parts, span)?)],
            Written::Aggregate(aggregate) => self.accumulate(aggregate)?,
            Written::And(_) | Written::Or(_) => unreachable!("`ways` has spelled these out"),
        })
    }

    pub fn eval(&mut self, written: &ast::Expr) -> Checked<Expr> {
        let test = self.test(written)?;
        self.refuse_quotient(&test, Some(test.span));
        Ok(test)
    }

    /// From here on the variables are the query's. A `$name` that is not bound yet takes its value from the query.
    fn call_query<'w>(&mut self, call: &'w ast::Pattern, query: &'w ast::Rule) -> Checked<Caller<'w>> {
        if self.calling.iter().any(|(name, _)| *name == query.name.span) {
            return Err(too_deep(&call.ty));
        }
        let is_plain = call.binding.is_none() && call.constraints.is_empty() && call.windows.is_empty();
        if !is_plain || call.positional.len() != query.parameters.len() {
            let names: Vec<_> = query.parameters.iter().map(|(_, name)| name.text.as_str()).collect();
            return Err(Diagnostic::error(call.span, "a query is called with one value for each parameter, and a `;`")
                .with_help(format!("write `{}( {}; )`", call.ty.text, names.join(", "))));
        }
        let (mut given, mut wanted) = (Vec::new(), Vec::new());
        for (argument, (ty, parameter)) in call.positional.iter().zip(&query.parameters) {
            match &argument.kind {
                ExprKind::Name(name) if name.starts_with('$') && !self.is_value(name) => {
                    wanted.push((Name { text: name.clone(), span: argument.span }, parameter));
                }
                _ => {
                    let value = self.expr(argument)?;
                    given.push((parameter, self.as_declared(ty, value)?));
                }
            }
        }
        self.calling.push((query.name.span, wanted.iter().map(|(_, parameter)| parameter.text.clone()).collect()));
        let variables = std::mem::take(&mut self.variables);
        given.into_iter().try_for_each(|(parameter, value)| self.bind(parameter, value, Origin::Parameter))?;
        Ok(Caller { variables, wanted })
    }

    fn return_to(&mut self, caller: Caller<'_>) -> Checked<()> {
        self.calling.pop();
        let own = std::mem::replace(&mut self.variables, caller.variables);
        for (name, parameter) in caller.wanted {
            let Some(found) = own.iter().find(|variable| variable.name == parameter.text) else {
                return Err(Diagnostic::error(name.span, format!("`{}` is not bound here", name.text))
                    .with_help(format!("bind it first, or let the query bind it: `{} := …`", parameter.text)));
            };
            self.bind(&name, found.term.clone(), Origin::Condition)?;
        }
        Ok(())
    }

    fn body(&mut self, inner: &[ast::Condition], span: Span) -> Checked<Body> {
        let ways = self.catalog.ways_in(inner, self.nesting)?;
        let alternatives = ways.into_iter().map(|way| self.scoped(|checker| checker.conjunction(&way)));
        Ok(Body { alternatives: alternatives.collect::<Checked<_>>()?, span })
    }

    /// What would make a `forall` false.
    fn exceptions(&mut self, parts: &[ast::Condition], span: Span) -> Checked<Body> {
        let (first, rest) = parts.split_at(1);
        let ways = self.catalog.ways_in(first, self.nesting)?;
        let alternatives = ways.into_iter().map(|way| self.scoped(|checker| checker.exception(&way, rest, span)));
        Ok(Body { alternatives: alternatives.collect::<Checked<_>>()?, span })
    }

    fn exception(&mut self, way: &[Step<'_>], rest: &[ast::Condition], span: Span) -> Checked<Vec<Condition>> {
        let only = match way {
            [step] => step.pattern(),
            _ => None,
        };
        if rest.is_empty() {
            let Some((pattern, member)) = only else {
                return Err(Diagnostic::error(span, "`forall` needs a pattern to range over")
                    .with_help("write `forall( $e : Event( … ) Event( this == $e, … ) )`"));
            };
            let (mut conditions, subject) = self.matched(pattern, member, &[])?;
            conditions.push(self.fails(subject, &pattern.constraints, span)?);
            return Ok(conditions);
        }
        let mut conditions = self.conjunction(way)?;
        // A second pattern for the same event only tests it, so it needs no join.
        if let (Some((first, _)), [ast::Condition { kind: Written::Pattern(second), .. }]) = (only, rest)
            && let Some((name, identity)) = same_event(first, second)
            && let Some(subject) = self.use_variable(name, second.span)
        {
            let others = second.constraints.iter().enumerate().filter(|(index, _)| *index != identity);
            conditions.push(self.fails(subject, others.map(|(_, constraint)| constraint), span)?);
        } else {
            let inner = Span { start: rest[0].span.start, end: rest[rest.len() - 1].span.end };
            conditions.push(Condition::Not(self.body(rest, inner)?));
        }
        Ok(conditions)
    }

    fn fails<'w>(
        &mut self,
        subject: Term,
        constraints: impl IntoIterator<Item = &'w ast::Expr>,
        span: Span,
    ) -> Checked<Condition> {
        let tests = self.about(subject, |checker| checker.constraints(constraints))?;
        Ok(Condition::Test(term::not(term::all(tests, span))))
    }
}

/// If `second` can only match the event of `first`: that event's variable, and which constraint says so.
fn same_event<'w>(first: &'w ast::Pattern, second: &ast::Pattern) -> Option<(&'w str, usize)> {
    let name = first.binding.as_ref()?.name.text.as_str();
    let same_source = match (&first.source, &second.source) {
        (Some(Source::Stream(ours)), Some(Source::Stream(theirs))) => ours.text == theirs.text,
        (ours, theirs) => ours.is_none() && theirs.is_none(),
    };
    if !same_source
        || !second.positional.is_empty()
        || first.ty.text != second.ty.text
        || !second.windows.is_empty()
        || second.binding.is_some()
    {
        return None;
    }
    let is_identity = |constraint: &ast::Expr| {
        let ExprKind::Relation(relation) = &constraint.kind else { return false };
        let (ExprKind::Name(left), ExprKind::Name(right)) = (&relation.left.kind, &relation.right.kind) else {
            return false;
        };
        let is_equality = relation.operator == Operator::Compare(Comparison::Equal) && !relation.negated;
        is_equality && [["this", name], [name, "this"]].contains(&[left, right])
    };
    Some((name, second.constraints.iter().position(is_identity)?))
}
