//! A key of JSON whose values have several shapes, and so a field for each: `user`, and beside it `userText` or `userList`.

use std::collections::{BTreeMap, BTreeSet};

use whilst_storage::model::{Field, FieldType, TypeDef};

use super::object::unlisted;
use super::scope::Checker;
use super::term::{self, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::object::FIELDS;
use crate::program::{Expr, ExprKind, Part, Rule, Type, TypeId, TypeView};

impl Checker<'_> {
    /// A key that has a value of another shape is not null.
    pub fn is_null_in_all_shapes(&self, value: Expr, span: Span) -> Expr {
        let others = self.in_other_shapes(&value, 0);
        term::all([value].into_iter().chain(others).map(|shape| term::is_null(shape, span)).collect(), span)
    }

    /// The same read, of each field beside the one that it reads. `gets` counts the lists of which one item is taken.
    fn in_other_shapes(&self, value: &Expr, gets: usize) -> Vec<Expr> {
        let span = value.span;
        let (record, field) = match (&value.kind, value.call_of(".get")) {
            (ExprKind::Read(slot, Part::Field(field)), _) => {
                (node(ExprKind::Row(*slot), Type::Record(self.patterns[*slot].type_id), span), *field)
            }
            (ExprKind::Member(item, Part::Field(field)), _) => (Expr::clone(item), *field),
            (_, Some([list, place @ ..])) => {
                let lists = self.in_other_shapes(list, gets + 1).into_iter();
                return lists.map(|list| unlisted(".get", list, place, span)).collect();
            }
            _ => return Vec::new(),
        };
        let Type::Record(type_id) = record.ty else { return Vec::new() };
        let def = self.catalog.def(type_id);
        let lists = def.owner(&def.fields[field].name).map_or(0, |owner| def.fields[owner].ty.lists());
        let others = other_shapes(def, &def.fields[field]).filter(|_| lists == gets);
        others.map(|(index, _)| self.object_part(&record, FIELDS + index, span)).collect()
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
