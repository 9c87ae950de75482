//! The pattern, its variables, and the skip.

use super::scope::Sql;
use crate::check::findings::Checked;
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::program::{Count, Skip, Step, Term, TermKind, Variable, Variables};
use crate::syntax::sql::ast::{self, Identifier};
use crate::syntax::unsupported;

impl Sql<'_> {
    /// Also gives the variables their numbers, in the order in which they first stand.
    pub fn term(&mut self, written: &ast::Term<Identifier>) -> Checked<Term> {
        let mut all = |parts: &[_]| parts.iter().map(|part| self.term(part)).collect::<Checked<Vec<_>>>();
        let kind = match &written.kind {
            TermKind::Start => TermKind::Start,
            TermKind::End => TermKind::End,
            TermKind::Sequence(parts) => TermKind::Sequence(all(parts)?),
            TermKind::Either(parts) => TermKind::Either(all(parts)?),
            TermKind::Permute(parts) => TermKind::Permute(all(parts)?),
            TermKind::Variable(name) => TermKind::Variable(self.variable(name)?),
            TermKind::Hidden(inner) => TermKind::Hidden(Box::new(self.term(inner)?)),
            TermKind::Repeat(inner, count @ Count { min, max, .. }) => {
                let inner = self.term(inner)?;
                if can_be_empty(&inner) && max.is_none_or(|max| max > 1.max(*min)) {
                    let help = "make what is repeated take a row, so `(A?)+` is `A*` and `(A* B*)*` is `(A | B)*`";
                    return Err(unsupported(written.span, "a repeat of what can match no row", help));
                }
                TermKind::Repeat(Box::new(inner), *count)
            }
        };
        Ok(Term { kind, span: written.span })
    }

    fn variable(&mut self, written: &Identifier) -> Checked<usize> {
        let name = written.folded();
        self.checker.spend(self.sets.len() / 16, written.span)?;
        let variable = self.sets.iter().position(|set| set.name == name).unwrap_or(self.sets.len());
        if variable == self.sets.len() {
            self.variables.push(Variable { name: name.clone(), span: written.span, tests: Vec::new() });
            self.sets.push(Variables { name, members: vec![variable] });
        }
        if self.sets.len() > limits::VARIABLES {
            return Err(Diagnostic::error(
                written.span,
                format!("a pattern has at most {} variables", limits::VARIABLES),
            ));
        }
        Ok(variable)
    }

    /// A variable of the pattern itself.
    pub fn plain_variable(&self, name: &Identifier) -> Checked<usize> {
        let set = self.set(Some(name))?;
        self.sets[..self.variables.len()].iter().position(|own| *own == set).ok_or_else(|| {
            Diagnostic::error(name.span, format!("`{}` is a subset", name.text)).with_help("name its variables")
        })
    }

    pub fn add_subset(&mut self, name: &Identifier, members: &[Identifier]) -> Checked<()> {
        self.checker.spend(self.sets.len() * (1 + members.len()) / 16, name.span)?;
        if self.sets.iter().any(|set| set.name == name.folded()) {
            return Err(Diagnostic::error(name.span, format!("there is already a variable `{}`", name.text))
                .with_help("give the subset another name"));
        }
        let mut members = members.iter().map(|member| self.plain_variable(member)).collect::<Checked<Vec<_>>>()?;
        members.sort_unstable();
        members.dedup();
        self.sets.push(Variables { name: name.folded(), members });
        Ok(())
    }

    pub fn steps(&mut self, term: &Term) -> Checked<Vec<Step>> {
        let steps = Step::all_of(term).ok_or_else(|| {
            let message =
                format!("with its counts and permutations spelled out, this has over {} steps", limits::STEPS);
            Diagnostic::error(term.span, message)
                .with_help("write `+` for a large count, and test `COUNT` in a `DEFINE`")
        })?;
        self.checker.spend(steps.len(), term.span).map(|()| steps)
    }

    pub fn skip(&self, steps: &[Step]) -> Checked<Skip> {
        let target = |name: &Identifier, is_first| {
            let set = self.set(Some(name))?;
            if Step::can_be_later(steps, &set.members, is_first) {
                return Ok(set);
            }
            Err(Diagnostic::error(
                name.span,
                "this skip can only land on the first row of the match, and would find it again",
            )
            .with_help("to let matches overlap, write `AFTER MATCH SKIP TO NEXT ROW`"))
        };
        Ok(match &self.select.skip {
            ast::Skip::PastLastRow => Skip::PastLastRow,
            ast::Skip::ToNextRow => Skip::ToNextRow,
            ast::Skip::ToFirst(name) => Skip::ToFirst(target(name, true)?),
            ast::Skip::ToLast(name) => Skip::ToLast(target(name, false)?),
        })
    }
}

fn can_be_empty(term: &Term) -> bool {
    match &term.kind {
        TermKind::Variable(_) => false,
        TermKind::Start | TermKind::End => true,
        TermKind::Sequence(parts) | TermKind::Permute(parts) => parts.iter().all(can_be_empty),
        TermKind::Either(ways) => ways.iter().any(can_be_empty),
        TermKind::Hidden(inner) => can_be_empty(inner),
        TermKind::Repeat(inner, count) => count.min == 0 || can_be_empty(inner),
    }
}
