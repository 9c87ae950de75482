//! A group's members in order, for the functions that a running value cannot serve.

use std::collections::BTreeMap;
use std::fmt;

use foldhash::HashSet;
use smallvec::SmallVec;

use super::member::Member;
use super::tally::{self, Tally};
use crate::cell::{Cell, Heap};
use crate::checkpoint::Values;
use crate::checkpoint::saved::{self, Datum};
use crate::expr::Scope;
use crate::functions::AggregateState;
use crate::operators::common::Series;
use crate::plan::{About, Aggregate, Fold, Function, FunctionKind, Keeps, Screen};
use crate::state::Words;
use crate::state::held;

type Inputs = SmallVec<[Cell; 2]>;

#[derive(Default)]
pub struct Roll {
    /// By order, and then by fingerprint.
    members: BTreeMap<(Words, u64), Inputs>,
    /// By function: the state of a plugin, for as long as it can follow the members.
    plugins: BTreeMap<usize, Box<dyn AggregateState>>,
    /// By function, from when one is first asked for, as is the next.
    tallies: BTreeMap<usize, Tally>,
    series: BTreeMap<usize, Series>,
}

held!(Roll { members, tallies, series });

impl Roll {
    #[inline(never)]
    pub fn add(&mut self, aggregate: &Aggregate, member: &Member, sign: i64, scope: &Scope) {
        let key = (member.order().clone(), member.fingerprint());
        let is_newest = self.members.last_key_value().is_none_or(|(newest, _)| *newest < key);
        self.plugins.retain(|&index, state| {
            let function = &aggregate.functions[index];
            let Some(cell @ Some(_)) = member.inputs().get(function.input) else { return true };
            let value = scope.value_of(*cell, &function.input_type);
            if sign > 0 && is_newest {
                state.add(&value);
            }
            if sign > 0 { is_newest } else { state.remove(&value) }
        });
        if !self.series.is_empty() {
            self.follow_series(aggregate, &key, member.inputs(), sign);
        }
        if sign < 0 {
            // A checkpoint of version 1 can have given the member another fingerprint.
            let gone = self.members.remove(&key).or_else(|| {
                let alike = self.members.range((key.0.clone(), 0)..=(key.0, u64::MAX)).next()?.0.clone();
                self.members.remove(&alike)
            });
            self.count(aggregate, &gone.unwrap_or_default(), -1, scope);
        } else if aggregate.keeps == Keeps::All {
            let replaced = self.members.insert(key, Inputs::from_slice(member.inputs()));
            self.count(aggregate, &replaced.unwrap_or_default(), -1, scope);
            self.count(aggregate, member.inputs(), 1, scope);
        } else if self.members.first_key_value().is_none_or(|(oldest, _)| key < *oldest) {
            self.members = BTreeMap::from([(key, Inputs::new())]);
        }
    }

    /// For a member that is about to come or go. It takes longer the further that is from the newest, but for the oldest.
    fn follow_series(&mut self, aggregate: &Aggregate, key: &(Words, u64), inputs: &[Cell], sign: i64) {
        if self.members.contains_key(key) != (sign < 0) {
            return self.series.clear();
        }
        let is_oldest = self.members.first_key_value().is_some_and(|(oldest, _)| oldest == key);
        for (&index, series) in &mut self.series {
            let function = &aggregate.functions[index];
            let Some(word) = inputs[function.input] else { continue };
            if is_oldest {
                series.pop_oldest(function);
            } else {
                let later = self.members.iter().rev().take_while(|(other, _)| *other > key);
                series.splice(function, (word, later.filter(|(_, it)| it[function.input].is_some()).count()), sign);
            }
        }
    }

    fn series(&mut self, index: usize, function: &Function, scope: &mut Scope) -> &Series {
        if !self.series.contains_key(&index) {
            let mut series = Series::new(true);
            self.values(function).for_each(|word| series.push(function, word));
            scope.visit(self.members.len());
            self.series.insert(index, series);
        }
        self.series.entry(index).or_default()
    }

    fn count(&mut self, aggregate: &Aggregate, inputs: &[Cell], sign: i64, scope: &Scope) {
        for (&index, tally) in &mut self.tallies {
            let function = &aggregate.functions[index];
            inputs.get(function.input).into_iter().flatten().for_each(|&word| tally.add(function, word, sign, scope));
        }
    }

    fn values(&self, function: &Function) -> impl DoubleEndedIterator<Item = u64> {
        self.members.values().filter_map(|inputs| *inputs.get(function.input)?)
    }

    fn tally(&mut self, index: usize, function: &Function, scope: &mut Scope) -> &Tally {
        if !self.tallies.contains_key(&index) {
            let mut tally = Tally::default();
            self.values(function).for_each(|word| tally.add(function, word, 1, scope));
            scope.visit(self.members.len());
            self.tallies.insert(index, tally);
        }
        self.tallies.entry(index).or_default()
    }

    /// Builds the lists that are read, once the other locals are set. False, with none built, if the screen fails.
    #[inline(never)]
    pub fn bind_lists(&mut self, aggregate: &Aggregate, screen: &Screen, scope: &mut Scope) -> bool {
        for question in &screen.questions {
            let function = &aggregate.functions[question.function];
            let tally = self.tally(question.function, function, scope);
            let answer = match &question.about {
                About::Size => tally.size(function) as u64,
                About::IsEmpty => u64::from(tally.size(function) == 0),
                About::Has(item) => u64::from(scope.cell(item).is_some_and(|word| tally.has(function, word))),
            };
            scope.set_local(question.answer, Some(answer));
        }
        if !screen.tests.iter().all(|test| scope.holds(test)) {
            return false;
        }
        for (index, function) in aggregate.functions.iter().enumerate().filter(|(_, it)| it.is_list() && it.is_read) {
            let is_set = matches!(function.kind, FunctionKind::CollectSet);
            let size = if is_set { self.tally(index, function, scope).size(function) } else { usize::MAX };
            let (values, mut seen) = (self.values(function).inspect(|_| scope.visit(1)), HashSet::default());
            let values = values.filter(|&word| !is_set || seen.insert(tally::key(function, word)));
            let items: Vec<Cell> = values.take(size).map(Some).collect();
            let list = scope.heap_mut().add_items(&items);
            scope.set_local(function.result, Some(list));
        }
        true
    }

    pub fn oldest(&self) -> Option<&Words> {
        self.members.first_key_value().map(|((order, _), _)| order)
    }

    /// Of a function that gives no list. `None` if it is undefined.
    #[inline(never)]
    pub fn result(&mut self, index: usize, function: &Function, scope: &mut Scope) -> Option<Cell> {
        let [oldest, newest] =
            [self.members.first_key_value(), self.members.last_key_value()].map(|end| *end?.1.get(function.input)?);
        match &function.kind {
            // Only nulls at that end call for a series.
            FunctionKind::First if oldest.is_some() => Some(oldest),
            FunctionKind::Last if newest.is_some() => Some(newest),
            _ if function.is_of_series() => self.series(index, function, scope).result(function),
            FunctionKind::Min => self.tally(index, function, scope).texts().next().map(Some),
            FunctionKind::Max => self.tally(index, function, scope).texts().next_back().map(Some),
            FunctionKind::Fold(fold) => Some(self.fold(fold, scope)),
            FunctionKind::Plugin(plugin) => {
                let state = self.plugins.entry(index).or_insert_with(|| {
                    let mut state = (plugin.start)();
                    let values = self.members.values().filter_map(|inputs| *inputs.get(function.input)?);
                    values.for_each(|word| state.add(&scope.value_of(Some(word), &function.input_type)));
                    state
                });
                scope.heap_mut().cell(&state.result(), &plugin.result).map(Some)
            }
            _ => None,
        }
    }

    pub fn save(&self, aggregate: &Aggregate, values: Values<'_>) -> Vec<saved::Member> {
        let member = |((order, fingerprint), inputs): (&(Words, u64), &Inputs)| saved::Member {
            order: order.to_vec(),
            fingerprint: *fingerprint,
            inputs: values.cells(inputs.iter().copied(), &aggregate.input_types),
        };
        self.members.iter().map(member).collect()
    }

    pub fn restore(saved: &[saved::Member], heap: &mut Heap) -> Roll {
        let member =
            |it: &saved::Member| ((Words::from(&it.order[..]), it.fingerprint), Datum::cells(&it.inputs, heap).into());
        Roll { members: saved.iter().map(member).collect(), ..Roll::default() }
    }

    fn fold(&self, fold: &Fold, scope: &mut Scope) -> Cell {
        scope.execute(&fold.init, &mut |_, _| {});
        for inputs in self.members.values() {
            fold.inputs.iter().for_each(|&(local, input)| scope.set_local(local, inputs[input]));
            scope.execute(&fold.step, &mut |_, _| {});
        }
        scope.cell(&fold.result)
    }
}

impl fmt::Debug for Roll {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.members.fmt(f)
    }
}
