//! The functions of an aggregate, and which of its members it must keep for them.

use super::planner::Planner;
use super::steps::{Aggregate, Fold, Function, FunctionKind, Keeps};
use crate::analysis::{LevelId, Nested};
use crate::program::{self, AggregateCall, AggregateFunction, Type};

impl<'p> Planner<'p> {
    pub(super) fn member_order_width(&mut self, nested: &Nested<'p>) -> usize {
        nested.alternatives.iter().map(|&level| self.order(level).len()).max().unwrap_or(0) + 1
    }

    /// The aggregates inside it must have been planned.
    pub(super) fn aggregate(&mut self, nested: &Nested<'p>, aggregate: &'p program::Aggregate) -> Aggregate {
        let outline = self.outline;
        let settled = |&level: &LevelId| {
            outline.levels[level].nested.is_empty()
                && outline.levels[level].plain.iter().all(|slot| !outline.leaves(slot))
        };
        let shrinks = nested.running_keys.is_some() && !nested.alternatives.iter().all(settled);
        let mut functions: Vec<Function> = aggregate.calls.iter().map(|call| self.function(aggregate, call)).collect();
        if !shrinks && self.is_series(nested) {
            functions.iter_mut().for_each(|function| function.is_in_order = function.is_of_series());
        }
        let (key, parts) = match (&aggregate.keys[..], aggregate.session) {
            ([] | [_], None) => (aggregate.keys.first().copied(), Vec::new()),
            _ => (Some(self.new_local()), aggregate.group_locals().collect()),
        };
        let keeps = match key {
            _ if functions.iter().any(Function::reads_members) => Keeps::All,
            Some(_) if shrinks => Keeps::All,
            Some(_) => Keeps::Oldest,
            None => Keeps::Nothing,
        };
        let fingerprint = self.new_local();
        let width = if key.is_some() { self.member_order_width(nested) } else { 0 };
        self.locals += width;
        Aggregate {
            functions,
            key,
            key_types: aggregate.group_locals().map(|key| outline.branch.locals[key].clone()).collect(),
            parts,
            input_types: aggregate
                .alternatives
                .iter()
                .take(1)
                .flat_map(|it| &it.inputs)
                .map(|it| it.ty.clone())
                .collect(),
            fingerprint,
            oldest: self.locals - width..self.locals,
            keeps,
            shrinks,
        }
    }

    /// Whether each member is one event that is counted as it enters, so that the functions of a series need not keep them.
    fn is_series(&self, nested: &Nested<'p>) -> bool {
        let is_one_event = |&level: &LevelId| {
            let own = &self.outline.levels[level];
            own.lists.is_empty() && own.plain.iter().count() == 1
        };
        nested.running_keys.is_some() && nested.alternatives.iter().all(is_one_event)
    }

    fn function(&mut self, aggregate: &program::Aggregate, call: &AggregateCall) -> Function {
        let kind = match &call.function {
            AggregateFunction::Count if call.input.is_none() => FunctionKind::CountMembers,
            AggregateFunction::Count => FunctionKind::Count,
            AggregateFunction::Sum => FunctionKind::Sum,
            AggregateFunction::Average => FunctionKind::Average,
            AggregateFunction::Min => FunctionKind::Min,
            AggregateFunction::Max => FunctionKind::Max,
            AggregateFunction::Variance => FunctionKind::Variance,
            AggregateFunction::StandardDeviation => FunctionKind::StandardDeviation,
            AggregateFunction::Percentile(fraction) => FunctionKind::Percentile(*fraction),
            AggregateFunction::CountDistinct => FunctionKind::CountDistinct,
            AggregateFunction::First => FunctionKind::First,
            AggregateFunction::Last => FunctionKind::Last,
            AggregateFunction::Previous => FunctionKind::Previous,
            AggregateFunction::Changes => FunctionKind::Changes,
            AggregateFunction::Increase => FunctionKind::Increase,
            AggregateFunction::Ewma(weight) => FunctionKind::Ewma(*weight),
            AggregateFunction::CollectList => FunctionKind::CollectList,
            AggregateFunction::CollectSet => FunctionKind::CollectSet,
            AggregateFunction::Plugin(plugin) => FunctionKind::Plugin(plugin.clone()),
            AggregateFunction::Fold(fold) => FunctionKind::Fold(Box::new(Fold {
                inputs: fold.inputs.clone(),
                init: self.instructions(&fold.init),
                step: self.instructions(&fold.step),
                result: self.lower(&fold.result),
            })),
        };
        let input = call.input.and_then(|input| aggregate.alternatives.first()?.inputs.get(input));
        let input_type = input.map_or(Type::Long, |input| input.ty.clone());
        let input = call.input.unwrap_or(usize::MAX);
        Function { kind, input, input_type, result: call.result, is_read: true, is_in_order: false }
    }
}

impl Function {
    pub fn is_list(&self) -> bool {
        matches!(self.kind, FunctionKind::CollectList | FunctionKind::CollectSet)
    }

    /// Whether its value depends on the order of the members, and is quick to follow while they come and go at the ends.
    pub fn is_of_series(&self) -> bool {
        use FunctionKind::{Changes, Ewma, First, Increase, Last, Previous};
        matches!(self.kind, First | Last | Previous | Changes | Increase | Ewma(_))
    }

    /// Whether it totals or ranks decimals, whose words say nothing without the heap.
    #[inline]
    pub fn reads_decimals(&self) -> bool {
        use FunctionKind::{Average, Max, Min, Sum};
        matches!((&self.input_type, &self.kind), (Type::Decimal, Sum | Average | Min | Max))
    }

    /// Whether it needs the members themselves, in order, and not only a running value.
    pub fn reads_members(&self) -> bool {
        use FunctionKind::{CollectList, CollectSet, Fold, Max, Min, Plugin};
        match self.kind {
            CollectList | CollectSet | Fold(_) | Plugin(_) => true,
            Min | Max => self.input_type == Type::String,
            _ => self.is_of_series() && !self.is_in_order,
        }
    }
}
