//! The result rows of a match.

use foldhash::HashSet;
use whilst_storage::model::Value;

use super::rows::{Neighbour, Rows};
use super::values::{add, argument, bind, result, shifted};
use crate::cell::{Cell, as_key};
use crate::expr::Scope;
use crate::plan::{Argument, Lookup, RowPatternPlan};
use crate::program::{LookupFunction, RowsPerMatch, Step, Type};

/// A match that is settled.
#[derive(Debug, Clone, Copy)]
pub struct Match<'a> {
    pub rows: &'a Rows,
    pub start: u64,
    pub length: usize,
    /// The step that took each row, if the plan needs to know.
    pub steps: &'a [u32],
    pub number: u64,
}

impl Match<'_> {
    /// The variable of a row, and whether the row is hidden.
    #[inline(always)]
    fn label(&self, plan: &RowPatternPlan, index: usize) -> (usize, bool) {
        match self.steps.get(index).map(|&step| plan.pattern.steps[step as usize]) {
            Some(Step::Take { variable, is_hidden }) => (variable, is_hidden),
            _ => (0, false),
        }
    }

    /// Of its first rows, those of some variables.
    #[inline(always)]
    pub fn among(
        &self,
        plan: &RowPatternPlan,
        count: usize,
        has: impl Fn(usize) -> bool,
    ) -> impl DoubleEndedIterator<Item = usize> {
        (0..count).filter(move |&index| has(self.label(plan, index).0))
    }

    /// Which of its first rows a `FIRST` or a `LAST` finds.
    #[inline(always)]
    fn find(&self, plan: &RowPatternPlan, lookup: &Lookup, count: usize) -> Option<usize> {
        let mut own = self.among(plan, count, |variable| lookup.among[variable]);
        match lookup.function {
            LookupFunction::First(passed) => own.nth(passed),
            LookupFunction::Last(passed) => own.nth_back(passed),
            _ => None,
        }
    }

    /// Whether a measure names a row that has not come.
    pub fn waits(&self, plan: &RowPatternPlan) -> bool {
        let is_shown = |&index: &usize| plan.pattern.rows == RowsPerMatch::One || !self.label(plan, index).1;
        plan.awaited.iter().map(|&at| &plan.lookups[at]).any(|lookup| {
            let count =
                (0..self.length).rfind(is_shown).map(|last| if lookup.is_final { self.length } else { last + 1 });
            let found = count.and_then(|count| self.find(plan, lookup, count));
            let next = |index| self.rows.neighbour(self.start + index as u64, lookup.shift, false);
            matches!(found.map(next), Some(Neighbour::Awaited))
        })
    }

    #[inline(always)]
    fn value(&self, plan: &RowPatternPlan, lookup: &Lookup, index: usize, scope: &mut Scope) -> Cell {
        if let Argument::Variable = lookup.argument {
            let index = index.checked_add_signed(lookup.shift as isize).filter(|&index| index < self.length)?;
            return Some(plan.names[self.label(plan, index).0]);
        }
        shifted(plan, lookup, (self.rows, self.start + index as u64, true), 0, scope).unwrap_or(None)
    }
}

/// What one lookup has seen of a match so far.
#[derive(Debug, Default)]
struct Tally {
    total: [u64; 3],
    /// The places of its rows in the match, or for a list, their values.
    items: Vec<Cell>,
    distinct: HashSet<u64>,
}

impl Tally {
    fn clear(&mut self) {
        self.total = [0; 3];
        self.items.clear();
        if !self.distinct.is_empty() {
            self.distinct = HashSet::default();
        }
    }

    #[inline(always)]
    fn add(&mut self, plan: &RowPatternPlan, lookup: &Lookup, (found, index): (&Match<'_>, usize), scope: &mut Scope) {
        let variable = found.label(plan, index).0;
        if !lookup.among[variable] {
            return;
        }
        if let LookupFunction::First(_) | LookupFunction::Last(_) = lookup.function {
            return self.items.push(Some(index as u64));
        }
        let value = argument(plan, lookup, found.rows.row(found.start + index as u64), variable, scope);
        match lookup.function {
            LookupFunction::List => self.items.push(value),
            LookupFunction::CountDistinct => self.distinct.extend(as_key(value, lookup.ty == Type::Double)),
            _ => add(lookup, &mut self.total, value, scope.heap()),
        }
    }

    fn result(&self, plan: &RowPatternPlan, lookup: &Lookup, found: &Match<'_>, scope: &mut Scope) -> Cell {
        let index = match lookup.function {
            LookupFunction::First(passed) => self.items.get(passed),
            LookupFunction::Last(passed) => self.items.iter().nth_back(passed),
            LookupFunction::MatchNumber => return Some(found.number),
            LookupFunction::CountDistinct => return Some(self.distinct.len() as u64),
            LookupFunction::List => return (!self.items.is_empty()).then(|| scope.heap_mut().add_items(&self.items)),
            _ => return result(lookup, &self.total),
        };
        found.value(plan, lookup, (*index?)? as usize, scope)
    }
}

#[derive(Debug)]
pub struct Measurer {
    /// By lookup.
    tallies: Vec<Tally>,
}

impl Measurer {
    pub fn new(plan: &RowPatternPlan) -> Measurer {
        Measurer { tallies: plan.lookups.iter().map(|_| Tally::default()).collect() }
    }

    /// Gives the values of each result row.
    pub fn show(
        &mut self,
        plan: &RowPatternPlan,
        found: &Match<'_>,
        scope: &mut Scope,
        give: &mut impl FnMut(Vec<Value>),
    ) {
        let is_one_row = plan.pattern.rows == RowsPerMatch::One || found.length == 0;
        if found.length == 0 && plan.pattern.rows == RowsPerMatch::AllButEmpty {
            return;
        }
        for &at in &plan.measured {
            let (lookup, tally) = (&plan.lookups[at], &mut self.tallies[at]);
            tally.clear();
            let value = match lookup.function {
                _ if !lookup.is_final && !is_one_row => continue,
                LookupFunction::First(_) | LookupFunction::Last(_) => {
                    found.find(plan, lookup, found.length).and_then(|index| found.value(plan, lookup, index, scope))
                }
                _ => {
                    (0..found.length).for_each(|index| tally.add(plan, lookup, (found, index), scope));
                    tally.result(plan, lookup, found, scope)
                }
            };
            scope.set_local(lookup.local, value);
        }
        if is_one_row {
            return show_row(plan, found.rows.row(found.start), true, scope, give);
        }
        for index in 0..found.length {
            let is_hidden = found.label(plan, index).1;
            for &at in plan.measured.iter().filter(|&&at| !plan.lookups[at].is_final) {
                let (lookup, tally) = (&plan.lookups[at], &mut self.tallies[at]);
                tally.add(plan, lookup, (found, index), scope);
                let value = if is_hidden { None } else { tally.result(plan, lookup, found, scope) };
                scope.set_local(lookup.local, value);
            }
            if !is_hidden {
                show_row(plan, found.rows.row(found.start + index as u64), true, scope, give);
            }
        }
    }
}

/// The measures of a row that is in no match are null.
#[inline(always)]
pub fn show_row(
    plan: &RowPatternPlan,
    row: &[u64],
    is_matched: bool,
    scope: &mut Scope,
    give: &mut impl FnMut(Vec<Value>),
) {
    for (local, measure) in &plan.measures {
        let value = if is_matched { scope.cell(&measure.code) } else { None };
        scope.set_local(*local, value);
    }
    if let Some(filter) = &plan.filter {
        bind(filter, row, scope);
        if !scope.holds(&filter.code) {
            return;
        }
    }
    let value = |(binding, ty): &(_, Type)| {
        bind(binding, row, scope);
        let cell = scope.cell(&binding.code);
        scope.value_of(cell, ty)
    };
    give(plan.bindings.iter().map(value).collect());
}
