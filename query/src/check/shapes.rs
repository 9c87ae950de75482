//! A key of JSON whose values have several shapes, and so a field for each: `user`, and beside it `userText` or `userList`.

use std::collections::{BTreeMap, BTreeSet};

use whilst_storage::model::{Field, FieldType, TypeDef};

use super::scope::Checker;
use super::term::{self, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::object::FIELDS;
use crate::program::{Expr, ExprKind, Part, Rule, Type, TypeId, TypeView};

impl Checker<'_> {
    /// A key that has a value of another shape is not null.
    pub fn is_null_in_all_shapes(&self, value: Expr, span: Span) -> Expr {
        let mut tests = Vec::new();
        let read = match &value.kind {
            ExprKind::Read(slot, Part::Field(field)) => {
                Some((node(ExprKind::Row(*slot), Type::Record(self.patterns[*slot].type_id), span), *field))
            }
            ExprKind::Member(item, Part::Field(field)) => Some((Expr::clone(item), *field)),
            _ => None,
        };
        if let Some((record, field)) = read
            && let Type::Record(type_id) = record.ty
        {
            let def = self.catalog.def(type_id);
            let is_listed = def.owner(&def.fields[field].name).is_some_and(|owner| def.fields[owner].ty.lists() > 0);
            for (index, _) in other_shapes(def, &def.fields[field]).filter(|_| !is_listed) {
                tests.push(term::is_null(self.object_part(&record, FIELDS + index, span), span));
            }
        }
        tests.insert(0, term::is_null(value, span));
        term::all(tests, span)
    }
}

/// The places where rules read a text or inside an object, although arrays hold the like and no rule reads those.
pub fn missed_arrays(rules: &[Rule], types: &[TypeView]) -> Vec<Diagnostic> {
    let mut read: BTreeMap<TypeId, BTreeMap<usize, Span>> = BTreeMap::new();
    for pattern in rules.iter().flat_map(|rule| &rule.branches).flat_map(|branch| &branch.patterns) {
        let fields = read.entry(pattern.type_id).or_default();
        pattern.fields_read.iter().for_each(|&field| _ = fields.entry(field).or_insert(pattern.span));
    }
    let mut found = Vec::new();
    for (&id, fields) in &read {
        let def = &types[id].def;
        let is_read = |list: &Field| fields.keys().any(|&field| inside(&def.fields[field].name, list).is_some());
        let keys = BTreeSet::from_iter(def.fields.iter().filter_map(|field| field.reading.source.first()));
        for single in def.fields.iter().filter(|field| keys.contains(key(field))) {
            let is_list = |other: &Field| other.ty == single.ty.clone().in_lists(1) && !is_read(other);
            for (_, list) in other_shapes(def, single).filter(|(_, other)| is_list(other)) {
                let is_text = *single.ty.item() == FieldType::String;
                let is_in_both = |field: usize| {
                    let rest = inside(&def.fields[field].name, single).filter(|rest| is_text || !rest.is_empty());
                    rest.is_some_and(|rest| def.field_index(&format!("{}{rest}", list.name)).is_some())
                };
                found.extend(fields.iter().find(|(field, _)| is_in_both(**field)).map(|(_, span)| {
                    let (single, list) = (&single.name, &list.name);
                    Diagnostic::mistake(*span, format!("this misses the rows in which `{single}` is an array"))
                        .with_help(format!(
                            "those have it in `{list}`: test that too, or `{list} == null` to leave them out"
                        ))
                }));
            }
        }
    }
    found
}

fn key(field: &Field) -> &String {
    field.reading.source.first().unwrap_or(&field.name)
}

/// The fields that inference has put beside one for its key.
fn other_shapes<'d>(def: &'d TypeDef, own: &'d Field) -> impl Iterator<Item = (usize, &'d Field)> {
    def.fields.iter().enumerate().filter(move |(_, other)| {
        let suffix =
            other.name.strip_prefix(&own.name).map(|rest| rest.trim_end_matches(|it: char| it.is_ascii_digit()));
        matches!(suffix, Some("Text" | "List" | "Object")) && key(other) == key(own)
    })
}

/// The rest of a name that is that of the field, or of one inside it.
fn inside<'n>(name: &'n str, outer: &Field) -> Option<&'n str> {
    name.strip_prefix(&outer.name).filter(|rest| rest.is_empty() || rest.starts_with('.'))
}
