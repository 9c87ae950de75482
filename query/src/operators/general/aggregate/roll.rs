//! A group's members in order, for the functions that a running value cannot serve.

use std::collections::BTreeMap;
use std::fmt;

use foldhash::HashSet;
use smallvec::SmallVec;

use super::member::Member;
use crate::cell::{Cell, Heap, as_key};
use crate::checkpoint::Values;
use crate::checkpoint::saved::{self, Datum};
use crate::expr::Scope;
use crate::functions::AggregateState;
use crate::plan::{Aggregate, Fold, Function, FunctionKind, Keeps};
use crate::program::Type;
use crate::state::Words;
use crate::state::held;

type Inputs = SmallVec<[Cell; 2]>;

#[derive(Default)]
pub struct Roll {
    /// By order, and then by fingerprint.
    members: BTreeMap<(Words, u64), Inputs>,
    /// By function: the state of a plugin, for as long as it can follow the members.
    plugins: BTreeMap<usize, Box<dyn AggregateState>>,
}

held!(Roll { members });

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
        if sign < 0 {
            // A checkpoint of version 1 can have given the member another fingerprint.
            if self.members.remove(&key).is_none() {
                let alike = self.members.range((key.0.clone(), 0)..=(key.0, u64::MAX)).next();
                alike.map(|(alike, _)| alike.clone()).and_then(|alike| self.members.remove(&alike));
            }
        } else if aggregate.keeps == Keeps::All {
            self.members.insert(key, Inputs::from_slice(member.inputs()));
        } else if self.members.first_key_value().is_none_or(|(oldest, _)| key < *oldest) {
            self.members = BTreeMap::from([(key, Inputs::new())]);
        }
    }

    pub fn oldest(&self) -> Option<&Words> {
        self.members.first_key_value().map(|((order, _), _)| order)
    }

    /// `None` if it is undefined.
    #[inline(never)]
    pub fn result(&mut self, index: usize, function: &Function, scope: &mut Scope) -> Option<Cell> {
        let mut values = self.members.values().filter_map(|inputs| *inputs.get(function.input)?);
        let list = |items: Vec<Cell>, scope: &mut Scope| Some(Some(scope.heap_mut().add_items(&items)));
        match &function.kind {
            FunctionKind::First => values.next().map(Some),
            FunctionKind::Last => values.next_back().map(Some),
            FunctionKind::Min => values.min_by_key(|&text| scope.heap().text(text)).map(Some),
            FunctionKind::Max => values.max_by_key(|&text| scope.heap().text(text)).map(Some),
            FunctionKind::CollectSet => {
                let mut seen = HashSet::default();
                let key = |word| as_key(Some(word), function.input_type == Type::Double);
                list(values.filter(|&word| seen.insert(key(word))).map(Some).collect(), scope)
            }
            FunctionKind::Fold(fold) => Some(self.fold(fold, scope)),
            FunctionKind::Plugin(plugin) => {
                let state = self.plugins.entry(index).or_insert_with(|| {
                    let mut state = (plugin.start)();
                    values.for_each(|word| state.add(&scope.value_of(Some(word), &function.input_type)));
                    state
                });
                scope.heap_mut().cell(&state.result(), &plugin.result).map(Some)
            }
            _ => list(values.map(Some).collect(), scope),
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
