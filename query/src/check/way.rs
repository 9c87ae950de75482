//! Spelling conditions out: each `or`, each pattern of a type that others extend, and each call of a query.

use super::catalog::Catalog;
use super::findings::{Checked, too_deep};
use super::scope::too_many;
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::program::{RuleKind, TypeId};
use crate::syntax::ast::{Condition, ConditionKind as Written, Pattern, Rule, Source};

/// What must all hold.
pub type Way<'w> = Vec<Step<'w>>;

#[derive(Clone, Copy)]
pub enum Step<'w> {
    /// No `and` or `or`. A pattern that matches several types comes with one of them.
    Condition(&'w Condition, Option<TypeId>),
    /// The conditions of the query follow, up to their `Return`.
    Call(&'w Pattern, &'w Rule),
    Return,
}

impl<'w> Step<'w> {
    pub fn pattern(self) -> Option<(&'w Pattern, Option<TypeId>)> {
        match self {
            Step::Condition(Condition { kind: Written::Pattern(pattern), .. }, member) => Some((pattern, member)),
            _ => None,
        }
    }
}

impl<'w> Catalog<'w> {
    /// Every way through the `or`s, with the earlier branch of an earlier `or` first. `depth` is how far inside others they are.
    pub fn ways(&self, conditions: &[&'w Condition], depth: usize) -> Checked<Vec<Way<'w>>> {
        let mut so_far: Vec<Way> = vec![Vec::new()];
        for condition in conditions {
            let next = self.ways_of(condition, depth)?;
            if so_far.len() * next.len() > limits::BRANCHES {
                return Err(too_many_ways(condition));
            }
            so_far = so_far.iter().flat_map(|head| next.iter().map(move |tail| [&head[..], tail].concat())).collect();
            if so_far.iter().any(|way| way.len() > limits::CONDITIONS) {
                return Err(too_many(condition.span, limits::CONDITIONS, "conditions"));
            }
        }
        Ok(so_far)
    }

    pub fn ways_in(&self, conditions: &'w [Condition], depth: usize) -> Checked<Vec<Way<'w>>> {
        self.ways(&Vec::from_iter(conditions), depth)
    }

    fn ways_of(&self, condition: &'w Condition, depth: usize) -> Checked<Vec<Way<'w>>> {
        match &condition.kind {
            Written::And(parts) => self.ways_in(parts, depth + 1),
            Written::Or(parts) => {
                let mut all = Vec::new();
                for part in parts {
                    all.extend(self.ways_of(part, depth + 1)?);
                    if all.len() > limits::BRANCHES {
                        return Err(too_many_ways(condition));
                    }
                }
                Ok(all)
            }
            Written::Pattern(pattern) => match self.called_query(pattern) {
                Some(_) if depth > limits::DEPTH => Err(too_deep(&pattern.ty)),
                Some(query) => {
                    let called = |way: Way<'w>| [&[Step::Call(pattern, query)], &way[..], &[Step::Return]].concat();
                    Ok(self.ways_in(&query.conditions, depth + 1)?.into_iter().map(called).collect())
                }
                None => Ok(self.family(pattern).map(|member| vec![Step::Condition(condition, member)]).collect()),
            },
            _ => Ok(vec![vec![Step::Condition(condition, None)]]),
        }
    }

    fn called_query(&self, pattern: &Pattern) -> Option<&'w Rule> {
        let name = &pattern.ty.text;
        let may_be = pattern.source.is_none() && self.type_id(name).is_none();
        may_be.then(|| self.rule_named(name))?.filter(|rule| rule.kind == RuleKind::Query)
    }

    /// The type of a pattern and those that extend it, or just `None` if there are no such.
    fn family(&self, pattern: &Pattern) -> impl Iterator<Item = Option<TypeId>> {
        let reader = match &pattern.source {
            None | Some(Source::Stream(_)) => Some(pattern),
            Some(Source::Window(name)) => {
                self.file.windows.iter().find(|it| it.name.text == name.text).map(|it| &it.pattern)
            }
            Some(_) => None,
        };
        let head = reader.and_then(|it| self.type_id(&it.ty.text)).filter(|&id| !self.types[id].subtypes.is_empty());
        [head].into_iter().chain(head.into_iter().flat_map(|id| &self.types[id].subtypes).copied().map(Some))
    }
}

fn too_many_ways(condition: &Condition) -> Diagnostic {
    too_many(condition.span, limits::BRANCHES, "ways through its `or`s")
}
