//! A row pattern as steps.
//!
//! ```text
//! A B+ (C | D)      0 take A    1 take B    2 split 1, 3    3 split 4, 6    4 take C    5 jump 7    6 take D    7 done
//! ```
//!
//! Counts and permutations are spelled out. Branches that begin alike stay apart, since joining them would change which
//! way is preferred.

use std::collections::VecDeque;

use crate::limits;
use crate::syntax::sql::ast::{Count, Term, TermKind};

/// Each but `Split` and `Jump` goes on to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// It is hidden inside `{- … -}`.
    Take {
        variable: usize,
        is_hidden: bool,
    },
    /// The first way is preferred.
    Split(usize, usize),
    Jump(usize),
    /// They hold at the start and at the end of the partition.
    Start,
    End,
    /// The last step, and no other.
    Done,
}

impl Step {
    /// `None` if there would be too many.
    pub fn all_of(term: &Term<usize>) -> Option<Vec<Step>> {
        let mut speller = Speller { steps: Vec::new(), work: 16 * limits::STEPS };
        speller.term(term, false)?;
        speller.steps.push(Step::Done);
        (speller.steps.len() <= limits::STEPS).then_some(speller.steps)
    }

    /// The steps that can follow it, where it is at this place.
    pub fn next(self, place: usize) -> impl Iterator<Item = usize> {
        let next = match self {
            Step::Split(one, other) => [Some(one), Some(other)],
            Step::Jump(to) => [Some(to), None],
            Step::Done => [None, None],
            _ => [Some(place + 1), None],
        };
        next.into_iter().flatten()
    }

    /// For each step, the fewest rows that a match has before it.
    pub fn distances(steps: &[Step]) -> Vec<usize> {
        let (mut distances, mut queue) = (vec![usize::MAX; steps.len()], VecDeque::from([(0, 0)]));
        while let Some((place, rows)) = queue.pop_front() {
            if rows < distances[place] {
                distances[place] = rows;
                match steps[place] {
                    Step::Take { .. } => queue.push_back((place + 1, rows + 1)),
                    step => step.next(place).for_each(|next| queue.push_front((next, rows))),
                }
            }
        }
        distances
    }

    /// Whether the first row of these variables, or else their last, can be another than the first of the match.
    pub fn can_be_later(steps: &[Step], variables: &[usize], is_first: bool) -> bool {
        let (mut is_seen, mut ways) = (vec![[false; 2]; steps.len()], vec![(0, false)]);
        while let Some((place, has_row)) = ways.pop() {
            match steps[place] {
                _ if std::mem::replace(&mut is_seen[place][usize::from(has_row)], true) => {}
                Step::Take { variable, .. } if variables.binary_search(&variable).is_err() => {
                    ways.push((place + 1, true))
                }
                Step::Take { .. } if has_row => return true,
                Step::Take { .. } => ways.extend((!is_first).then_some((place + 1, true))),
                step => ways.extend(step.next(place).map(|next| (next, has_row))),
            }
        }
        false
    }
}

struct Speller {
    steps: Vec<Step>,
    /// What is left of it. Repeats of `()` take time and no steps.
    work: usize,
}

impl Speller {
    fn term(&mut self, term: &Term<usize>, is_hidden: bool) -> Option<()> {
        self.work = self.work.checked_sub(1).filter(|_| self.steps.len() < limits::STEPS)?;
        match &term.kind {
            TermKind::Variable(variable) => self.steps.push(Step::Take { variable: *variable, is_hidden }),
            TermKind::Start => self.steps.push(Step::Start),
            TermKind::End => self.steps.push(Step::End),
            TermKind::Hidden(inner) => self.term(inner, true)?,
            TermKind::Sequence(parts) => parts.iter().try_for_each(|part| self.term(part, is_hidden))?,
            TermKind::Either(ways) => self.either(ways.len(), |speller, way| speller.term(&ways[way], is_hidden))?,
            TermKind::Permute(parts) => self.either((1..=parts.len()).product(), |speller, way| {
                permutation(parts.len(), way).try_for_each(|part| speller.term(&parts[part], is_hidden))
            })?,
            TermKind::Repeat(inner, count) => self.repeat(inner, *count, is_hidden)?,
        }
        Some(())
    }

    /// Leaves room for a step that leads to what is not yet there.
    fn gap(&mut self) -> usize {
        self.steps.push(Step::Done);
        self.steps.len() - 1
    }

    fn either(&mut self, count: usize, mut way: impl FnMut(&mut Self, usize) -> Option<()>) -> Option<()> {
        let mut jumps = Vec::new();
        for index in 0..count - 1 {
            let split = self.gap();
            way(self, index)?;
            jumps.push(self.gap());
            self.steps[split] = Step::Split(split + 1, self.steps.len());
        }
        way(self, count - 1)?;
        jumps.into_iter().for_each(|jump| self.steps[jump] = Step::Jump(self.steps.len()));
        Some(())
    }

    fn repeat(&mut self, inner: &Term<usize>, Count { min, max, is_greedy }: Count, is_hidden: bool) -> Option<()> {
        let split = |more, enough| if is_greedy { Step::Split(more, enough) } else { Step::Split(enough, more) };
        let (mut splits, mut last) = (Vec::new(), 0);
        for turn in 0..max.unwrap_or(min.max(1)) {
            splits.extend((turn >= min).then(|| self.gap()));
            last = self.steps.len();
            self.term(inner, is_hidden)?;
        }
        if max.is_none() {
            self.steps.push(split(last, self.steps.len() + 1));
        }
        splits.into_iter().for_each(|place| self.steps[place] = split(place + 1, self.steps.len()));
        Some(())
    }
}

/// The order of so many parts that has this place in a dictionary.
fn permutation(count: usize, mut place: usize) -> impl Iterator<Item = usize> {
    let mut left: Vec<usize> = (0..count).collect();
    (0..count).rev().map(move |others| {
        let orders: usize = (1..=others).product();
        let chosen = left.remove(place / orders);
        place %= orders;
        chosen
    })
}
