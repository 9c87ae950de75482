//! What combines patterns: `and`, `or`, `not`, `exists` and `forall`.

use super::findings::Checked;
use super::scope::{Checker, too_many};
use super::term::{self, Term};
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;
use crate::program::{Body, Comparison, Condition, Expr};
use crate::syntax::ast::{self, ConditionKind as Written, ExprKind, Operator, Source};

/// Conditions that must all hold, none of them an `and` or an `or`.
pub type Way<'w> = Vec<&'w ast::Condition>;

/// Every way through the `or`s, with the earlier branch of an earlier `or` first.
pub fn ways(conditions: &[ast::Condition]) -> Checked<Vec<Way<'_>>> {
    let mut so_far: Vec<Way> = vec![Vec::new()];
    for condition in conditions {
        let too_many_ways = || too_many(condition.span, limits::BRANCHES, "ways through its `or`s");
        let mut next = Vec::new();
        match &condition.kind {
            Written::And(parts) => next = ways(parts)?,
            Written::Or(parts) => {
                for part in parts {
                    next.extend(ways(std::slice::from_ref(part))?);
                    if next.len() > limits::BRANCHES {
                        return Err(too_many_ways());
                    }
                }
            }
            _ => next.push(vec![condition]),
        }
        if so_far.len() * next.len() > limits::BRANCHES {
            return Err(too_many_ways());
        }
        so_far = so_far.iter().flat_map(|head| next.iter().map(move |tail| [head.as_slice(), tail].concat())).collect();
        if so_far.iter().any(|way| way.len() > limits::CONDITIONS) {
            return Err(too_many(condition.span, limits::CONDITIONS, "conditions"));
        }
    }
    Ok(so_far)
}

pub fn tests(tests: Vec<Expr>) -> impl Iterator<Item = Condition> {
    tests.into_iter().map(Condition::Test)
}

impl Checker<'_> {
    pub fn conjunction(&mut self, way: &[&ast::Condition]) -> Checked<Vec<Condition>> {
        let mut checked = Vec::new();
        for condition in way {
            let span = condition.span;
            self.conditions += 1;
            if self.conditions > limits::CONDITIONS {
                return Err(too_many(span, limits::CONDITIONS, "conditions"));
            }
            self.spend(1, span)?;
            match &condition.kind {
                Written::Pattern(pattern) => checked.extend(self.pattern(pattern)?),
                Written::Eval(test) => {
                    let test = self.test(test)?;
                    self.refuse_quotient(&test, Some(test.span));
                    checked.extend(tests(term::conjuncts(test)));
                }
                Written::Not(inner) => checked.push(Condition::Not(self.body(std::slice::from_ref(inner), span)?)),
                Written::Exists(inner) => {
                    checked.push(Condition::Exists(self.body(std::slice::from_ref(inner), span)?))
                }
                Written::Forall(parts) => checked.push(Condition::Not(self.exceptions(parts, span)?)),
                Written::Aggregate(aggregate) => checked.extend(self.accumulate(aggregate)?),
                Written::And(_) | Written::Or(_) => unreachable!("`ways` has spelled these out"),
            }
        }
        Ok(checked)
    }

    fn body(&mut self, inner: &[ast::Condition], span: Span) -> Checked<Body> {
        let alternatives = ways(inner)?.into_iter().map(|way| self.scoped(|checker| checker.conjunction(&way)));
        Ok(Body { alternatives: alternatives.collect::<Checked<_>>()?, span })
    }

    /// What would make a `forall` false.
    fn exceptions(&mut self, parts: &[ast::Condition], span: Span) -> Checked<Body> {
        let (first, rest) = parts.split_at(1);
        let alternatives =
            ways(first)?.into_iter().map(|way| self.scoped(|checker| checker.exception(&way, rest, span)));
        Ok(Body { alternatives: alternatives.collect::<Checked<_>>()?, span })
    }

    fn exception(&mut self, way: &[&ast::Condition], rest: &[ast::Condition], span: Span) -> Checked<Vec<Condition>> {
        let only = match way {
            [ast::Condition { kind: Written::Pattern(pattern), .. }] => Some(&**pattern),
            _ => None,
        };
        if rest.is_empty() {
            let Some(pattern) = only else {
                return Err(Diagnostic::error(span, "`forall` needs a pattern to range over")
                    .with_help("write `forall( $e : Event( … ) Event( this == $e, … ) )`"));
            };
            let (mut conditions, subject) = self.matched(pattern, &[])?;
            conditions.push(self.fails(subject, &pattern.constraints, span)?);
            return Ok(conditions);
        }
        let mut conditions = self.conjunction(way)?;
        // A second pattern for the same event only tests it, so it needs no join.
        if let (Some(first), [ast::Condition { kind: Written::Pattern(second), .. }]) = (only, rest)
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
    if !same_source || first.ty.text != second.ty.text || !second.windows.is_empty() || second.binding.is_some() {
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
