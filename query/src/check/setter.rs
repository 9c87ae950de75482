//! Setters with no `update`. In Java the object changes all the same: no rule fires for that, but later actions read the new value.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use whilst_storage::model::{Extent, TypeDef};

use crate::diagnostic::{Diagnostic, Span};
use crate::program::{
    AggregateFunction, Branch, Condition, Expr, ExprKind, Part, Pattern, Rule, Slot, Slots, Statement, Target, Type,
    TypeId, TypeView, all_statements,
};

/// Each setter of a row that no `update` can follow: its pattern, its field and its value.
fn quiet_setters(branch: &Branch) -> Vec<(Slot, usize, &Expr)> {
    fn updated(statements: &[Statement]) -> Slots {
        let slot = |it: &Statement| if let Statement::Update(slot) = it { Some(*slot) } else { None };
        all_statements(statements).into_iter().filter_map(slot).collect()
    }
    fn add_backwards<'a>(statements: &'a [Statement], mut later: Slots, quiet: &mut Vec<(Slot, usize, &'a Expr)>) {
        for statement in statements.iter().rev() {
            let with_own = later.with(updated(std::slice::from_ref(statement)));
            match statement {
                Statement::Set { target: Target::Row(slot), field, value } if !later.has(*slot) => {
                    quiet.push((*slot, *field, value));
                }
                Statement::If { then, otherwise, .. } => {
                    [otherwise, then].into_iter().for_each(|part| add_backwards(part, later, quiet));
                }
                Statement::Each { body, .. } => add_backwards(body, with_own, quiet),
                _ => {}
            }
            later = with_own;
        }
    }
    let mut quiet = Vec::new();
    add_backwards(&branch.action, Slots::default(), &mut quiet);
    quiet.reverse();
    quiet
}

/// A field of a type, in one stream.
type Column = (TypeId, Arc<str>, usize);

fn column(pattern: &Pattern, field: usize) -> Column {
    (pattern.type_id, Arc::clone(&pattern.stream), field)
}

/// Where the conditions read each field.
fn readers(rules: &[Rule]) -> BTreeMap<Column, BTreeSet<Span>> {
    let mut readers: BTreeMap<_, BTreeSet<Span>> = BTreeMap::new();
    for pattern in rules.iter().flat_map(|rule| &rule.branches).flat_map(|branch| &branch.patterns) {
        for &field in &pattern.fields_read {
            readers.entry(column(pattern, field)).or_default().insert(pattern.span);
        }
    }
    readers
}

/// The fields that the actions read.
fn read_by_actions(rules: &[Rule]) -> BTreeSet<(TypeId, usize)> {
    let mut fields = BTreeSet::new();
    for branch in rules.iter().flat_map(|rule| &rule.branches) {
        for operand in all_statements(&branch.action).into_iter().flat_map(Statement::operands) {
            operand.visit(&mut |expr| {
                if let ExprKind::Read(slot, Part::Field(field)) = expr.kind {
                    fields.insert((branch.patterns[slot].type_id, field));
                }
            });
        }
    }
    fields
}

/// The types of which an aggregate keeps whole rows, so that any change of one is a change of its result.
fn add_collected(conditions: &[Condition], types: &mut BTreeSet<TypeId>) {
    for condition in conditions {
        if let Condition::Aggregate(aggregate) = condition
            && aggregate.calls.iter().any(|call| !matches!(call.function, AggregateFunction::Count))
        {
            let inputs = aggregate.alternatives.iter().flat_map(|members| &members.inputs);
            types.extend(inputs.filter_map(|input| if let Type::Record(id) = input.ty { Some(id) } else { None }));
        }
        condition.alternatives().into_iter().for_each(|inner| add_collected(inner, types));
    }
}

/// Whether it says which row this is, or when.
fn places_a_row(def: &TypeDef, field: usize) -> bool {
    def.fields[field].key
        || def.timestamp == Some(field)
        || [Extent::Duration(field), Extent::End(field)].contains(&def.extent)
}

/// Updates the rows whose new values some action reads, where no condition can tell and so nothing fires again.
pub fn keep_quiet_changes(rules: &mut [Rule], types: &[TypeView]) {
    let (readers, wanted, mut seen_whole) = (readers(rules), read_by_actions(rules), BTreeSet::new());
    for (rule, branch) in rules.iter().flat_map(|rule| rule.branches.iter().map(move |branch| (rule, branch))) {
        add_collected(&branch.conditions, &mut seen_whole);
        seen_whole.extend(branch.patterns.iter().filter(|_| rule.row_pattern.is_some()).map(|it| it.type_id));
    }
    for branch in rules.iter_mut().flat_map(|rule| &mut rule.branches) {
        let (mut kept, mut noticed) = (Slots::default(), Slots::default());
        for (slot, field, _) in quiet_setters(branch) {
            let (id, is_read) =
                (branch.patterns[slot].type_id, readers.contains_key(&column(&branch.patterns[slot], field)));
            // In Java several rows can share the object that a field holds. Here each has a copy.
            let is_inner = types[id].def.owner(&types[id].def.fields[field].name).is_some();
            if is_read || is_inner || seen_whole.contains(&id) || places_a_row(&types[id].def, field) {
                noticed = noticed.with(Slots::of(slot));
            } else if wanted.contains(&(id, field)) {
                kept = kept.with(Slots::of(slot));
            }
        }
        branch.action.extend(kept.without(noticed).iter().map(Statement::Update));
    }
}

/// The changes that are lost. One is a mistake if another pattern reads the field that it sets.
pub fn unseen_changes(rules: &[Rule]) -> Vec<Diagnostic> {
    let (readers, mut found) = (readers(rules), Vec::new());
    for branch in rules.iter().flat_map(|rule| &rule.branches) {
        for (slot, field, value) in quiet_setters(branch) {
            let own = &branch.patterns[slot];
            let is_read = readers.get(&column(own, field)).is_some_and(|all| all.iter().any(|at| *at != own.span));
            let help = "make it inside `modify( … ) { … }`, or call `update` after it";
            found
                .push(Diagnostic::mistake(value.span, "no rule will see this change").with_help(help).sure_if(is_read));
        }
    }
    found
}
