//! A key that has an object in some rows and an array of objects in others, and so a field for each.

use std::collections::{BTreeMap, BTreeSet};

use whilst_storage::model::{Field, FieldType, TypeDef};

use crate::diagnostic::Diagnostic;
use crate::program::{Rule, TypeId, TypeView};

/// The places where rules read inside the object, although the arrays have that field too and no rule reads those.
pub fn missed_arrays(rules: &[Rule], types: &[TypeView]) -> Vec<Diagnostic> {
    let patterns = || rules.iter().flat_map(|rule| &rule.branches).flat_map(|branch| &branch.patterns);
    let mut read: BTreeMap<TypeId, BTreeSet<usize>> = BTreeMap::new();
    patterns().for_each(|pattern| read.entry(pattern.type_id).or_default().extend(&pattern.fields_read));
    let mut found = Vec::new();
    for (&id, fields) in &read {
        let def = &types[id].def;
        let is_read = |list: &Field| fields.iter().any(|&field| inside(&def.fields[field].name, list).is_some());
        for (object, list) in twins(def).filter(|(_, list)| !is_read(list)) {
            let is_in_both = |field: &usize| {
                let rest = inside(&def.fields[*field].name, object).filter(|rest| !rest.is_empty());
                rest.is_some_and(|rest| def.field_index(&format!("{}{rest}", list.name)).is_some())
            };
            let first = patterns().find(|pattern| pattern.type_id == id && pattern.fields_read.iter().any(is_in_both));
            found.extend(first.map(|pattern| {
                let (object, list) = (&object.name, &list.name);
                Diagnostic::mistake(pattern.span, format!("this misses the rows in which `{object}` is an array"))
                    .with_help(format!(
                        "those have it in `{list}`: test that too, or `{list} == null` to leave them out"
                    ))
            }));
        }
    }
    found
}

/// Each object with the list of objects that reads the same key.
fn twins(def: &TypeDef) -> impl Iterator<Item = (&Field, &Field)> {
    fn key(field: &Field) -> &str {
        field.reading.source.first().unwrap_or(&field.name)
    }
    let objects = || def.fields.iter().filter(|field| matches!(field.ty.item(), FieldType::Object(_)));
    let pairs = objects().filter(|field| !field.reading.source.is_empty()).flat_map(move |renamed| {
        objects().filter(move |other| key(other) == key(renamed)).flat_map(move |it| [(renamed, it), (it, renamed)])
    });
    let mut seen = BTreeSet::new();
    pairs.filter(move |(object, list)| {
        object.ty.lists() + 1 == list.ty.lists()
            && def.owner(&object.name) == def.owner(&list.name)
            && seen.insert(&list.name)
    })
}

/// The rest of a name that is that of the field, or of one inside it.
fn inside<'n>(name: &'n str, outer: &Field) -> Option<&'n str> {
    name.strip_prefix(&outer.name).filter(|rest| rest.is_empty() || rest.starts_with('.'))
}
