//! Smaller versions of a query.

use super::model::*;

/// Each list that lacks one item, and each with one item made smaller.
fn lists<T: Clone>(items: &[T], least: usize, smaller: impl Fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    let with = |at: usize, item: Option<T>| [&items[..at], item.as_slice(), &items[at + 1..]].concat();
    let shorter = (0..items.len()).filter(|_| items.len() > least).map(|at| with(at, None));
    let simpler = (0..items.len()).flat_map(|at| smaller(&items[at]).into_iter().map(move |it| with(at, Some(it))));
    shorter.chain(simpler).collect()
}

fn parts(part: &Part) -> Vec<Part> {
    let (rebuilt, least): (&dyn Fn(Vec<Part>) -> Part, _) = match part {
        Part::Sequence(_) => (&Part::Sequence, 1),
        Part::Either(_) => (&Part::Either, 2),
        Part::Permute(_) => (&Part::Permute, 2),
        Part::Repeat(_, turns) => (&|mut inner| Part::Repeat(Box::new(inner.remove(0)), *turns), 1),
        _ => (&|mut inner| Part::Excluded(Box::new(inner.remove(0))), 1),
    };
    part.inner().iter().cloned().chain(lists(part.inner(), least, parts).into_iter().map(rebuilt)).collect()
}

fn tests(test: &Term) -> Vec<Term> {
    if let Term::Apply("AND" | "OR" | "NOT", operands) = test { operands.clone() } else { Vec::new() }
}

impl Query {
    /// Each that is one edit smaller, and whose skip cannot fail. Not all of them compile.
    pub fn variants(&self) -> Vec<Query> {
        let own = || self.clone();
        let defines = |(label, test): &(Label, Term)| tests(test).into_iter().map(|test| (*label, test)).collect();
        let mut all = vec![
            Query { filter: None, ..own() },
            Query { within: None, ..own() },
            Query { rows: PerMatch::One, ..own() },
            Query { skip: Skip::PastLast, ..own() },
            Query { subsets: Vec::new(), ..own() },
            Query { partition: Vec::new(), ..own() },
        ];
        let measures = lists(&self.measures, 1, |_| Vec::new()).into_iter();
        let is_needed = |measures: &Vec<(usize, Term)>| self.filter.is_none() || measures.iter().any(|it| it.0 == 2);
        all.extend(measures.filter(is_needed).map(|measures| Query { measures, ..own() }));
        all.extend(lists(&self.defines, 1, defines).into_iter().map(|defines| Query { defines, ..own() }));
        for pattern in parts(&self.pattern) {
            let defines = self.defines.iter().filter(|it| pattern.labels().contains(&it.0)).cloned().collect();
            all.push(Query { pattern, defines, ..own() });
        }
        all.retain(|other| other.can_always(other.skip) && format!("{other:?}") != format!("{self:?}"));
        all
    }
}
