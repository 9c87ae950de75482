//! A `declare` block as a type: a new one, or a view of one that is stored.

use std::collections::HashMap;
use std::sync::Arc;

use whilst_storage::model::{Extent, Field, FieldType, Reading, TypeDef, Value};

use super::annotation::annotate_type;
use super::catalog::{Catalog, TypeEntry, empty_type, repeated};
use super::convert::literal_as;
use super::decimal;
use super::findings::{Checked, Findings};
use super::java_names::{is_list, is_map, simple_type};
use super::nesting::{defaults_inside, differs, limit_fields};
use super::term::EnumId;
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;
use crate::program::{Type, TypeView};
use crate::syntax::ast::{Expr, ExprKind, FieldDeclaration, Name, TypeDeclaration};
use crate::syntax::unsupported;

const STORE_OWNS: &str = "the store owns this type: declare it as it is stored, or leave this part out";

impl Catalog<'_> {
    /// The blocks all have one name, and there is at least one.
    pub fn declare_type(&self, blocks: &[&TypeDeclaration], findings: &mut Findings) -> Checked<TypeEntry> {
        let name = &blocks[0].name;
        if self.enum_id(&name.text).is_some() || simple_type(&name.text).is_some() {
            return Err(self.name_is_taken(name));
        }
        let file_of = |name: &Name| name.span.file(&self.file.starts);
        let written: Vec<_> = blocks.iter().flat_map(|block| &block.fields).collect();
        let by_file = || written.chunk_by(|one, other| file_of(&one.name) == file_of(&other.name));
        by_file().try_for_each(|own| repeated(own.iter().map(|field| &field.name), "a field"))?;
        // Each field, as each of the files declares it.
        let (mut fields, mut places) = (Vec::<Vec<&FieldDeclaration>>::new(), HashMap::new());
        for &field in &written {
            let place = *places.entry(&field.name.text).or_insert(fields.len());
            fields.resize(fields.len().max(place + 1), Vec::new());
            fields[place].push(field);
        }
        limit_fields(fields.len(), name)?;

        // What a view leaves out is as it is stored.
        let stored = self.type_id(&name.text).map(|id| self.def(id));
        let mut def = stored.cloned().unwrap_or_else(|| empty_type(&name.text));
        let extends = blocks.iter().find_map(|block| block.parent.as_ref());
        let parent = extends.map(|name| self.type_id(&name.text).ok_or_else(|| self.unknown_type(name))).transpose()?;
        let ancestor = parent.map(|id| &self.types[id]);
        let inherited = ancestor.map(|it| inherit(&mut def, it, stored.is_none())).unwrap_or_default();
        let mut order = Vec::new();
        for declared in &fields {
            let mut all = self.stored_fields(declared, findings)?.into_iter();
            let mut add = |field| declare_field(field, declared[0].ty.name.span, &mut def, stored);
            order.extend(all.next().map(&mut add).transpose()?);
            all.try_for_each(|inner| add(inner).map(drop))?;
            limit_fields(def.fields.len(), name)?;
        }
        let annotations: Vec<_> = blocks.iter().flat_map(|block| &block.annotations).collect();
        let expires = annotate_type(&mut def, &annotations, findings)?.or(ancestor.and_then(|it| it.view.expires));
        if let Some((name, ancestor)) = extends.zip(ancestor) {
            refuse_unlike(&def, &inherited, ancestor.declared(), name.span)?;
        }
        let key = fields.iter().zip(&order).find(|(_, index)| def.fields[**index].key);
        if let Some((key, _)) = key.filter(|_| def.is_event()) {
            return Err(Diagnostic::error(
                key[0].name.span,
                "an event type has no `@key`: only facts replace each other",
            )
            .with_help("remove `@key`; for the latest event of each key, match `over distinct( … )`"));
        }

        let evolved = match stored {
            Some(stored) => stored.evolve(&def).map_err(|conflict| conflict_at(name.span, conflict))?,
            None => def,
        };
        let mut defaults = vec![Value::Null; evolved.fields.len()];
        for (&index, value) in inherited.iter().zip(ancestor.iter().flat_map(|it| &it.defaults)) {
            defaults[index] = value.clone();
        }
        let seen = as_stored(&evolved, stored);
        for (declared, &index) in fields.iter().zip(&order) {
            defaults[index] = self.agreed_default(declared, &seen, index)?;
            if seen.fields[index].ty.has_members() && defaults[index] != Value::Null {
                let of_type = self.type_id(&declared[0].ty.name.text).map(|id| &self.types[id]);
                defaults_inside(&seen, index, of_type, &mut defaults);
            }
        }
        let index = |field: &&FieldDeclaration| order[places[&field.name.text]];
        let first = Vec::from_iter(ancestor.iter().flat_map(|it| it.order(file_of(name))).map(|at| inherited[at]));
        let after_first = |own: &[&FieldDeclaration]| first.iter().copied().chain(own.iter().map(index)).collect();
        let orders = by_file().map(|own| (file_of(&own[0].name), after_first(own)));
        let orders = orders.chain([(usize::MAX, first.clone())]).collect();
        let view = TypeView { def: Arc::new(seen), expires, declared: Some(blocks[0].span) };
        let entry = TypeEntry::new(Arc::clone(&view.def));
        Ok(TypeEntry { view, evolved: Some(Arc::new(evolved)), orders, defaults, parent, ..entry })
    }

    /// A default that is written in any file holds for all.
    fn agreed_default(&self, in_files: &[&FieldDeclaration], def: &TypeDef, index: usize) -> Checked<Value> {
        let mut written = in_files.iter().filter(|it| it.initial.is_some());
        let first = written.next().unwrap_or(&in_files[0]);
        let value = self.default_value(first, def, index)?;
        for other in written {
            if self.default_value(other, def, index)? != value {
                return Err(differs(other.name.span, first, "default"));
            }
        }
        Ok(value)
    }

    /// As in Java, a primitive starts at zero. The timestamp and the end stay unset, for `insert` to fill in.
    fn default_value(&self, declared: &FieldDeclaration, def: &TypeDef, index: usize) -> Checked<Value> {
        let (ty, enumeration) = self.value_type(&def.fields[index].ty);
        let Some(initial) = &declared.initial else {
            let is_time = def.timestamp == Some(index) || def.extent == Extent::End(index);
            let is_primitive = declared.ty.name.text.starts_with(char::is_lowercase) && !is_time;
            return Ok(match def.fields[index].ty {
                FieldType::Long if is_primitive => Value::Long(0),
                FieldType::Double if is_primitive => Value::Double(0.0),
                FieldType::Boolean if is_primitive => Value::Boolean(false),
                _ => Value::Null,
            });
        };
        let is_its_own = |name: &str| match &def.fields[index].ty {
            FieldType::Object(own) => own.as_deref() == Some(name),
            other => *other == FieldType::Map && is_map(name),
        };
        let value = match &initial.kind {
            ExprKind::New(ty, values) if is_its_own(&ty.text) && values.is_empty() => Value::Boolean(true),
            ExprKind::Null => Value::Null,
            _ if matches!(def.fields[index].ty, FieldType::Object(_) | FieldType::Map) => {
                return Err(unsupported(initial.span, "this default", "write `new` and its type, with no values"));
            }
            _ if ty == Type::Decimal => {
                let number = decimal::default_value(initial)?;
                Value::Decimal(if def.fields[index].key { number.normal() } else { number })
            }
            ExprKind::Boolean(value) => Value::Boolean(*value),
            ExprKind::Long(value) => Value::Long(*value),
            ExprKind::Double(value) => Value::Double(*value),
            ExprKind::Text(text) => Value::String(text.as_str().into()),
            ExprKind::Member(owner, value) if enumeration.is_some() && self.enum_named(owner) == enumeration => {
                Value::String(value.text.as_str().into())
            }
            ExprKind::New(ty, items) if is_list(&ty.text) && items.is_empty() => Value::List(Vec::new()),
            ExprKind::List(items) if items.is_empty() => Value::List(Vec::new()),
            _ => return Err(unsupported(initial.span, "a default that is computed", "give a plain value")),
        };
        if let (Some(id), Value::String(name)) = (enumeration, &value) {
            self.enum_value(id, name, initial.span)?;
        }
        literal_as(&value, &ty)
            .ok_or_else(|| Diagnostic::error(initial.span, format!("this is not a value of type {}", self.show(&ty))))
    }

    /// With or without its package.
    fn enum_named(&self, written: &Expr) -> Option<EnumId> {
        match &written.kind {
            ExprKind::Name(name) | ExprKind::Member(_, Name { text: name, .. }) => self.enum_id(name),
            _ => None,
        }
    }
}

/// Puts a field into `def`, and gives its index.
fn declare_field(mut field: Field, span: Span, def: &mut TypeDef, stored: Option<&TypeDef>) -> Checked<usize> {
    let stored = stored.and_then(|stored| Some((stored, stored.field_index(&field.name)?)));
    // Merely naming a field must not change the values of later files. An empty text clears a format or a zone.
    let kept = stored.map(|(stored, index)| &stored.fields[index].reading).filter(|_| field.reading.compute.is_none());
    let Reading { format, zone, nulls, .. } = &mut field.reading;
    if let Some(kept) = kept.filter(|_| nulls.is_empty()) {
        nulls.clone_from(&kept.nulls);
    }
    *format = format.take().or_else(|| kept?.format.clone()).filter(|text| !text.is_empty());
    *zone = zone.take().or_else(|| kept?.zone.clone()).filter(|text| !text.is_empty());
    let Some((stored, index)) = stored else {
        let inherited = def.field_index(&field.name).inspect(|&index| def.fields[index] = field.clone());
        return Ok(inherited.unwrap_or_else(|| add_field(def, field)));
    };
    let before = &stored.fields[index];
    // On its own, so that a conflict points at this field.
    let alone = |ty: &FieldType| TypeDef { fields: vec![Field::new(&field.name, ty.clone())], ..empty_type(&def.name) };
    alone(&before.ty).evolve(&alone(&field.ty)).map_err(|conflict| conflict_at(span, conflict))?;
    def.fields[index] = Field { key: field.key || before.key, unit: field.unit.or(before.unit), ..field };
    Ok(index)
}

fn add_field(def: &mut TypeDef, field: Field) -> usize {
    def.fields.push(field);
    def.fields.len() - 1
}

/// Gives a type its parent's fields, and a new one its annotations too. Gives the index here of each of those fields.
fn inherit(def: &mut TypeDef, parent: &TypeEntry, is_new: bool) -> Vec<usize> {
    let parent = parent.declared();
    if is_new {
        *def = TypeDef { name: def.name.clone(), ..parent.clone() };
        return (0..def.fields.len()).collect();
    }
    parent.fields.iter().map(|it| def.field_index(&it.name).unwrap_or_else(|| add_field(def, it.clone()))).collect()
}

/// A pattern for the parent must mean the same for the child.
fn refuse_unlike(def: &TypeDef, inherited: &[usize], parent: &TypeDef, span: Span) -> Checked<()> {
    let differs = parent.fields.iter().zip(inherited).find(|(field, index)| field.ty != def.fields[**index].ty);
    let part = match differs {
        _ if def.fields.len() > limits::MEMBERS => {
            return Err(Diagnostic::error(span, format!("a type has at most {} fields", limits::MEMBERS)));
        }
        _ if def.role != parent.role => "`@role`".to_owned(),
        Some((field, _)) => format!("type for `{}`", field.name),
        None => return Ok(()),
    };
    Err(Diagnostic::error(span, format!("{} has another {part} than {}, which it extends", def.name, parent.name))
        .with_help("declare the two alike"))
}

fn conflict_at(span: Span, conflict: String) -> Diagnostic {
    Diagnostic::error(span, conflict).with_help(STORE_OWNS)
}

/// Only an append turns a stored `long` into a `double`, so until then rules read it as a `long`.
fn as_stored(evolved: &TypeDef, stored: Option<&TypeDef>) -> TypeDef {
    let mut seen = evolved.clone();
    for (field, stored) in seen.fields.iter_mut().zip(stored.iter().flat_map(|stored| &stored.fields)) {
        if *stored.ty.item() == FieldType::Long {
            field.ty = stored.ty.clone();
        }
    }
    seen
}
