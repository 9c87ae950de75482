//! The declarations of fields that hold objects and maps, as the fields that store them.

use std::collections::HashMap;
use std::sync::Arc;

use whilst_storage::model::nested::{KEYS, SEQ, START, VALUES};
use whilst_storage::model::{Field, FieldType, MAX_LISTS, Reading, TypeDef, Value};

use super::annotation::annotate_field;
use super::catalog::{Catalog, Held, TypeEntry, empty_type, repeated};
use super::findings::{Checked, Findings};
use super::java_names::{is_list, is_map};
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;
use crate::syntax::ast::{FieldDeclaration, Name, TypeName};
use crate::syntax::unsupported;
use crate::types::type_of;

impl Catalog<'_> {
    /// A field with the annotations that any file gives it, and then the fields inside it.
    pub fn stored_fields(&self, in_files: &[&FieldDeclaration], findings: &mut Findings) -> Checked<Vec<Field>> {
        // One file can say what the bare `List` or `Map` of another holds.
        let is_bare = |ty: &TypeName| ty.item.is_none() && (is_list(&ty.name.text) || is_map(&ty.name.text));
        let full = in_files.iter().find(|it| !is_bare(&it.ty)).unwrap_or(&in_files[0]);
        let is_completed =
            |ty: &TypeName| is_bare(ty) && full.ty.item.is_some() && is_map(&ty.name.text) == full.ty.key.is_some();
        let FieldDeclaration { name, ty, .. } = full;
        if name.text.starts_with('$') || matches!(name.text.as_str(), "this" | "null" | "true" | "false") {
            return Err(Diagnostic::error(name.span, format!("a field cannot be named `{}`", name.text))
                .with_help(format!("give it another name, and read the column with `@source( \"{}\" )`", name.text)));
        }
        let (ty, inside) = self.shape(ty, findings)?;
        let mut field = Field::new(&name.text, ty);
        for other in in_files.iter().filter(|it| !(std::ptr::eq(*it, full) || is_completed(&it.ty))) {
            if self.shape(&other.ty, findings)? != (field.ty.clone(), inside.clone()) {
                return Err(differs(other.ty.name.span, full, "type"));
            }
        }
        annotate_field(&mut field, &Vec::from_iter(in_files.iter().flat_map(|it| &it.annotations)), findings)?;
        with_inside(field, inside, name)
    }

    /// The type of a field, and the fields inside it under their own names.
    fn shape(&self, ty: &TypeName, findings: &mut Findings) -> Checked<(FieldType, Vec<Field>)> {
        let name = &ty.name;
        if let Some(declared) = &ty.fields {
            repeated(declared.iter().map(|field| &field.name), "a field")?;
            let mut inside = Vec::new();
            for field in declared.iter() {
                if let Some(initial) = &field.initial {
                    return Err(unsupported(initial.span, "a default in braces", "`declare` a type for this object"));
                }
                inside.extend(self.stored_fields(&[field], findings)?);
                limit_fields(inside.len(), name)?;
            }
            return Ok((FieldType::Object(None), inside));
        }
        match (self.type_id(&name.text), &ty.item) {
            (Some(id), None) => {
                let def = self.types[id].declared();
                let seq = def.is_event().then(|| Field::new(SEQ, FieldType::Long));
                let start = (def.is_event() && def.timestamp.is_none()).then(|| Field::new(START, FieldType::Date));
                let inside = seq.into_iter().chain(start).chain(def.fields.iter().cloned());
                Ok((FieldType::Object(Some(def.name.clone())), inside.collect()))
            }
            (None, Some(item)) if is_list(&name.text) && ty.key.is_none() => {
                let (item, inside) = self.shape(item, findings)?;
                Ok((item.in_lists(1), inside))
            }
            (None, Some(item)) if is_map(&name.text) && ty.key.is_some() => {
                if let Some(key) =
                    ty.key.as_ref().filter(|key| key.text != "String" && self.enum_id(&key.text).is_none())
                {
                    return Err(unsupported(key.span, "a map whose keys are not text", "declare them as `String`"));
                }
                let (item, inside) = self.shape(item, findings)?;
                let values = with_inside(Field::new(VALUES, item.in_lists(1)), inside, name)?;
                Ok((FieldType::Map, [vec![Field::new(KEYS, FieldType::String.in_lists(1))], values].concat()))
            }
            (None, _) if is_map(&name.text) => {
                Err(Diagnostic::error(name.span, "a map needs the types of its keys and its values")
                    .with_help("for example, `Map<String, String>`"))
            }
            _ => Ok((self.field_type(ty)?, Vec::new())),
        }
    }

    /// Finds the type of each object and map that a type holds. One that has no name gets a type of its own.
    pub fn resolve_held(&mut self) {
        let mut holder = 0;
        while let Some(entry) = self.types.get(holder) {
            let def = Arc::clone(&entry.view.def);
            for member in def.members().iter().filter(|member| member.ty.has_members()) {
                let (mut indexes, outer) = (Vec::new(), &def.fields[member.index]);
                member.members.iter().for_each(|inner| inner.each_field(&mut |index| indexes.push(index)));
                indexes.sort_unstable();
                let inside = Vec::from_iter(indexes.iter().map(|&index| taken_out(&def.fields[index], outer)));
                let named = if let FieldType::Object(Some(name)) = outer.ty.item() { self.type_id(name) } else { None };
                let type_id = named.filter(|&id| has_all(self.def(id), &inside)).unwrap_or_else(|| {
                    let fields = inside.clone();
                    let name = format!("{}.{}", def.name, member.name);
                    self.types.push(TypeEntry::new(Arc::new(TypeDef { fields, ..empty_type(&name) })));
                    self.types.len() - 1
                });
                let places: HashMap<&str, usize> = inside.iter().map(|it| it.name.as_str()).zip(indexes).collect();
                let names = [SEQ, START].into_iter().chain(self.def(type_id).fields.iter().map(|it| it.name.as_str()));
                let parts =
                    [Some(member.index)].into_iter().chain(names.map(|name| places.get(name).copied())).collect();
                self.types[type_id].is_held = true;
                self.types[holder].held.insert(member.index, Held { type_id, parts });
            }
            holder += 1;
        }
    }
}

/// The defaults of the fields inside an object or a map that starts out as `new`.
pub fn defaults_inside(def: &TypeDef, outer: usize, of_type: Option<&TypeEntry>, defaults: &mut [Value]) {
    let outer = &def.fields[outer];
    let inside = def.fields.iter().zip(defaults);
    for (name, default) in
        inside.filter_map(|(it, to)| Some((it.name.strip_prefix(&outer.name)?.strip_prefix('.')?, to)))
    {
        *default = match of_type.filter(|_| outer.ty.lists() == 0) {
            Some(entry) => entry.view.def.field_index(name).map_or(Value::Null, |at| entry.defaults[at].clone()),
            None => Value::List(Vec::new()),
        };
    }
}

fn with_inside(outer: Field, inside: Vec<Field>, name: &Name) -> Checked<Vec<Field>> {
    let has_key = inside.iter().any(|field| field.key);
    let put_in = |field: Field| {
        let (lists, mut reading) = (outer.ty.lists(), field.reading);
        if !(outer.reading.source.is_empty() && reading.source.is_empty()) {
            let own = if reading.source.is_empty() { vec![field.name.clone()] } else { reading.source };
            let path = outer.reading.source.first().unwrap_or(&outer.name);
            reading.source = own.iter().map(|own| format!("{path}.{own}")).collect();
        }
        Field {
            key: outer.key && (field.key || !(has_key || field.name.ends_with(SEQ))),
            name: format!("{}.{}", outer.name, field.name),
            ty: field.ty.in_lists(lists),
            text: field.text && lists == 0,
            unit: field.unit,
            reading,
        }
    };
    let inside: Vec<Field> = inside.into_iter().map(put_in).collect();
    let is_listed = |field: &Field| outer.ty.lists() > 0 && field.reading.compute.is_some();
    if let Some(field) = inside.iter().find(|field| is_listed(field)) {
        let help = format!("compute `{}` in the rules", field.name);
        return Err(unsupported(name.span, "`@compute` inside a list or a map", &help));
    }
    let fields = [vec![outer], inside].concat();
    if fields.iter().any(|field| field.ty.lists() > MAX_LISTS) {
        return Err(Diagnostic::error(name.span, format!("lists and maps are nested at most {MAX_LISTS} deep")));
    }
    if fields.iter().any(|field| field.name.matches('.').count() > limits::DEPTH) {
        return Err(Diagnostic::error(name.span, format!("objects are nested at most {} deep", limits::DEPTH)));
    }
    limit_fields(fields.len(), name).map(|()| fields)
}

/// A field inside another, as a field of the inner object's own type.
fn taken_out(field: &Field, outer: &Field) -> Field {
    let ty = field.ty.out_of_lists(outer.ty.lists()).clone();
    let path = format!("{}.", outer.reading.source.first().unwrap_or(&outer.name));
    let source = field.reading.source.iter().filter_map(|it| Some(it.strip_prefix(&path)?.to_owned())).collect();
    let reading = Reading { source, ..Reading::default() };
    Field { unit: field.unit, reading, ..Field::new(&field.name[outer.name.len() + 1..], ty) }
}

/// Whether an object with these fields is of that type still. Either may have changed in the store since they were declared.
fn has_all(def: &TypeDef, fields: &[Field]) -> bool {
    let indexes = def.field_indexes();
    let is_same = |ours: &FieldType, theirs: &FieldType| type_of(ours) == type_of(theirs);
    let has = |field: &Field| indexes.get(&*field.name).is_some_and(|&at| is_same(&def.fields[at].ty, &field.ty));
    fields.iter().all(|field| [SEQ, START].contains(&&*field.name) || has(field))
}

pub fn limit_fields(count: usize, name: &Name) -> Checked<()> {
    if count <= limits::MEMBERS {
        return Ok(());
    }
    Err(Diagnostic::error(name.span, format!("a type has at most {} fields", limits::MEMBERS)))
}

pub fn differs(span: Span, earlier: &FieldDeclaration, part: &str) -> Diagnostic {
    Diagnostic::error(span, format!("the field `{}` has another {part}", earlier.name.text))
        .clashing_with(earlier.name.span)
        .with_help("declare it alike in both files, or in only one")
}
