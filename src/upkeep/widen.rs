//! Changing a type that was inferred from too few rows, without changing what the rules in force mean.

use std::collections::BTreeSet;
use std::sync::Arc;

use whilst_query::program::Footing;
use whilst_storage::model::{self, FieldType, TypeDef};
use whilst_storage::{ScanSpec, Snapshot, Source};

use crate::monitor::Journal;
use crate::{Error, ErrorKind, Result, Rules, Store, TypeInfo, Value, ValueType};

impl Store {
    /// Makes a field a `String`, or a list a `List<String>`, for good. The rows so far read as the text of their values.
    /// A `String` can become a `List<String>` too, and each text is then a list of one.
    ///
    /// False if the field stays as it is: a time, a `@key`, part of a `@compute`, or named by `rules` or by those of a
    /// running monitor, to which `zip + 1` would then mean something else.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an unknown type or field, or if `to` is neither
    /// `String` nor `List<String>`.
    pub fn widen(&self, type_name: &str, field: &str, to: &ValueType, rules: Option<&Rules>) -> Result<bool> {
        let ty = text_like(to);
        if *to.item() != ValueType::String {
            return Err(Error::argument(format!("a field widens to String or List<String>, and not to {to}")));
        }
        loop {
            let snapshot = self.log.snapshot()?;
            let (def, index) = find_field(&snapshot, type_name, field)?;
            if def.fields[index].ty == ty {
                return Ok(true);
            }
            let Some(widened) = def.widened(index, &ty) else { return Ok(false) };
            let types = [hidden(&widened, index), widened.clone()].map(|def| replaced(&snapshot, def));
            if !self.all_in_force(&snapshot, rules, |rules| types.iter().all(|types| rules.against(types).is_ok()))? {
                return Ok(false);
            }
            if self.log.write(|txn| txn.retype(&def, &widened))? {
                return Ok(true);
            }
        }
    }

    /// Makes a `List<String>` that has only been empty a list of other items: booleans, longs, doubles or objects. False if
    /// it has had an item, or if it must stay as it is for a reason that [`widen`](Store::widen) gives.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an unknown type or field, or for other items.
    // For `whilst-io`.
    #[doc(hidden)]
    pub fn retype_items(&self, type_name: &str, field: &str, item: &ValueType, rules: Option<&Rules>) -> Result<bool> {
        let item = match item {
            ValueType::Boolean => FieldType::Boolean,
            ValueType::Long => FieldType::Long,
            ValueType::Double => FieldType::Double,
            ValueType::Object => FieldType::Object(None),
            other => return Err(Error::argument(format!("an empty list cannot become one of {other}"))),
        };
        let snapshot = self.log.snapshot()?;
        let (def, index) = find_field(&snapshot, type_name, field)?;
        let Some(changed) = def.with_items(index, item) else { return Ok(false) };
        if has_items(&snapshot, &def, index, 0)? || self.is_field_named(type_name, field, rules)? {
            return Ok(false);
        }
        // Only what has come meanwhile is read under the lock.
        self.log.write(|txn| {
            Ok(!has_items(&self.log.snapshot()?, &def, index, snapshot.end().seq)? && txn.retype(&def, &changed)?)
        })
    }

    /// Whether every monitor would go on as it is if a `long` were a `double`. `status / 100 == 4` would not, and nor would
    /// a rule that has to warm up from rows that retention has removed. `like` has the functions that they call.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an unknown type or field.
    // For `whilst-io`.
    #[doc(hidden)]
    pub fn can_become_double(&self, type_name: &str, field: &str, like: Option<&Rules>) -> Result<bool> {
        let snapshot = self.log.snapshot()?;
        let (def, index) = find_field(&snapshot, type_name, field)?;
        let mut widened = TypeDef::clone(&def);
        widened.fields[index].ty = FieldType::Double.in_lists(def.fields[index].ty.lists());
        let (types, has_gaps) =
            (replaced(&snapshot, widened), snapshot.streams().iter().any(|it| it.removed.is_some()));
        for (name, _) in snapshot.monitors() {
            let journal = Journal::open(self, snapshot.clone(), name)?;
            let goes_on = || -> Result<bool> {
                let (rules, params) = journal.rules_of(journal.edition_of(None)?, like)?;
                let (before, after) = (rules.stream_plan(&params)?, rules.against(&types)?);
                let kept = BTreeSet::from_iter(before.groups().iter().map(|group| group.meaning()));
                let (plan, program) = (after.stream_plan(&params)?, after.program());
                let mut changed = plan.groups().iter().filter(|group| !kept.contains(&group.meaning()));
                Ok(changed.all(|group| {
                    let mut own = program.rules.iter().filter(|rule| group.rule_names().any(|it| *it == rule.name));
                    (group.warm_up().is_some() || !has_gaps) && own.all(|it| !Footing::of(program, it).minds_doubles)
                }))
            };
            match goes_on() {
                Ok(true) => {}
                Err(error) if error.kind() != ErrorKind::InvalidRule => return Err(error),
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Whether `rules`, or those of a running monitor, name a field or something inside it.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an unknown type or field.
    // For `whilst-io`.
    #[doc(hidden)]
    pub fn is_field_named(&self, type_name: &str, field: &str, rules: Option<&Rules>) -> Result<bool> {
        let snapshot = self.log.snapshot()?;
        let (def, index) = find_field(&snapshot, type_name, field)?;
        let types = replaced(&snapshot, hidden(&def, index));
        Ok(!self.all_in_force(&snapshot, rules, |rules| rules.against(&types).is_ok())?)
    }

    /// Whether `rules`, or those of a running monitor, could take a field that `declared` adds for one that they read. SQL
    /// finds a field in any case, and without its separators.
    ///
    /// # Errors
    /// [`Corrupt`](crate::ErrorKind::Corrupt) or [`Io`](crate::ErrorKind::Io) if the store cannot be read.
    // For `whilst-io`.
    #[doc(hidden)]
    pub fn would_confuse(&self, declared: &Rules, rules: Option<&Rules>) -> Result<bool> {
        let snapshot = self.log.snapshot()?;
        let letters = |name: &str| String::from_iter(name.chars().filter(|c| c.is_alphanumeric())).to_lowercase();
        for TypeInfo(grown) in declared.declared_types() {
            let Some(def) = snapshot.type_def(&grown.name) else { continue };
            let new = BTreeSet::from_iter(grown.fields.iter().skip(def.fields.len()).map(|it| letters(&it.name)));
            for index in (0..def.fields.len()).filter(|&index| new.contains(&letters(&def.fields[index].name))) {
                let types = [hidden(&def, index), hidden(&grown, index), TypeDef::clone(&grown)];
                let [without_either, with_new, with_both] = types.map(|def| replaced(&snapshot, def));
                let tells_apart = |rules: &Rules| {
                    let compiles = |types| rules.against(types).is_ok();
                    compiles(&without_either) || !compiles(&with_new) && compiles(&with_both)
                };
                if !self.all_in_force(&snapshot, rules, tells_apart)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Tests `like`, and the rules of each running monitor. Those that call a function which `like` does not have cannot
    /// be tested, and so do not pass.
    fn all_in_force(&self, snapshot: &Snapshot, like: Option<&Rules>, test: impl Fn(&Rules) -> bool) -> Result<bool> {
        if !like.is_none_or(&test) {
            return Ok(false);
        }
        for (name, _) in snapshot.monitors() {
            if self.log.is_claimed(name)? {
                let journal = Journal::open(self, snapshot.clone(), name)?;
                match journal.rules_of(journal.edition_of(None)?, like) {
                    Ok((rules, _)) if test(&rules) => {}
                    Err(error) if error.kind() != ErrorKind::InvalidRule => return Err(error),
                    _ => return Ok(false),
                }
            }
        }
        Ok(true)
    }
}

impl Value {
    /// For the readers of files: as a field that has been [widened](Store::widen) to this type holds it.
    #[doc(hidden)]
    pub fn widened(&self, to: &ValueType) -> Value {
        Value::from_model(&self.to_model().widened(&text_like(to)))
    }
}

/// Text, in as many lists as a type has.
fn text_like(ty: &ValueType) -> FieldType {
    if let ValueType::List(item) = ty { text_like(item).in_lists(1) } else { FieldType::String }
}

/// Whether a list of texts has one in a row after this sequence number.
fn has_items(snapshot: &Snapshot, def: &TypeDef, field: usize, after: u64) -> Result<bool> {
    fn has_text(value: &model::Value) -> bool {
        matches!(value, model::Value::String(_))
            || matches!(value, model::Value::List(items) if items.iter().any(has_text))
    }
    for info in snapshot.streams().into_iter().filter(|info| info.def.name == def.name) {
        let source = Source { type_name: def.name.clone(), stream: info.stream, fields: vec![field] };
        for rows in snapshot.scan(&ScanSpec { seq: after + 1..=snapshot.end().seq, ..ScanSpec::new(source) })? {
            let column = rows?.columns.into_iter().nth(field).flatten();
            if column.is_some_and(|column| (0..column.len()).any(|row| has_text(&column.value(row)))) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn find_field(snapshot: &Snapshot, type_name: &str, field: &str) -> Result<(Arc<TypeDef>, usize)> {
    let def = snapshot.type_def(type_name).ok_or_else(|| Error::unknown_type(type_name, &snapshot.types()))?;
    let index = def.field_index(field).ok_or_else(|| Error::argument(format!("{type_name} has no field `{field}`")))?;
    Ok((def, index))
}

/// With a field under a name and a key that no rule can write. Rules that compile with that do not name it.
fn hidden(def: &TypeDef, index: usize) -> TypeDef {
    let (mut hidden, name) = (def.clone(), &def.fields[index].name);
    for field in &mut hidden.fields {
        if let Some(rest) = field.name.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with('.')) {
            field.name = format!("{name}@hidden{rest}");
            field.reading.source.clear();
        }
    }
    hidden
}

fn replaced(snapshot: &Snapshot, def: TypeDef) -> Vec<Arc<TypeDef>> {
    let def = Arc::new(def);
    snapshot.types().into_iter().map(|other| if other.name == def.name { Arc::clone(&def) } else { other }).collect()
}
