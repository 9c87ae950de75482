//! Storing types. No declaration may change what a stored value means.

use std::sync::Arc;

use super::{Txn, conflict};
use crate::Result;
use crate::catalog::{Retention, Series, StoredType};
use crate::index::blocks::Search;
use crate::model::{EnumDef, Field, FieldType, MAX_LISTS, TimeUnit, TypeDef, Value};

/// From here on, a double cannot hold every whole number.
const INEXACT: f64 = (1_u64 << 53) as f64;

impl Txn<'_> {
    /// Stores a type, or merges it into the stored one ([`TypeDef::evolve`]). Returns the stored type.
    pub fn declare(&mut self, def: &TypeDef) -> Result<Arc<TypeDef>> {
        if let Some(field) = def.fields.iter().find(|field| field.ty.lists() > MAX_LISTS) {
            return Err(conflict(format!("field {} of {} has over {MAX_LISTS} levels of lists", field.name, def.name)));
        }
        let stored = self.catalog.types.get(&*def.name).cloned();
        let (merged, retention) = match stored {
            None => (def.clone(), Retention::Forever),
            Some(stored) => (self.evolve(&stored.def, def)?, stored.retention),
        };
        let enums: Vec<EnumDef> = merged.fields.iter().filter_map(|field| field.ty.enum_def().cloned()).collect();
        self.catalog.types.insert(def.name.as_str().into(), StoredType { def: Arc::new(merged), retention });
        enums.iter().try_for_each(|grown| self.share_enum(grown))?;
        Ok(Arc::clone(&self.catalog.types[&*def.name].def))
    }

    /// Puts a type from [`TypeDef::widened`] or [`TypeDef::with_items`] in the place of `def`. False if the stored type is
    /// another by now.
    pub fn retype(&mut self, def: &TypeDef, changed: &TypeDef) -> Result<bool> {
        let Some(stored) = self.catalog.types.get(&*def.name).filter(|stored| *stored.def == *def).cloned() else {
            return Ok(false);
        };
        // Older snapshots still read it as it was, so its rows must never share a block with newer ones.
        let streams: Vec<_> = self.catalog.streams_of(&def.name).map(|(owner, _)| owner.clone()).collect();
        streams.iter().try_for_each(|owner| self.seal_tail(owner))?;
        self.catalog.types.insert(def.name.as_str().into(), StoredType { def: Arc::new(changed.clone()), ..stored });
        Ok(true)
    }

    /// Each field holds a copy of its enum, and all the copies of one name are kept alike.
    fn share_enum(&mut self, declared: &EnumDef) -> Result<()> {
        let is_copy = |field: &Field| field.ty.enum_def().is_some_and(|it| it.name == declared.name);
        let fields = self.catalog.types.values().flat_map(|stored| &stored.def.fields);
        let mut copies = fields.filter(|field| is_copy(field)).filter_map(|field| field.ty.enum_def());
        let all = copies.try_fold(declared.clone(), |all, copy| copy.evolve(&all)).map_err(conflict)?;
        for stored in self.catalog.types.values().filter(|stored| self.has_had_rows(&stored.def)) {
            let mut copies = stored.def.fields.iter().filter(|field| is_copy(field));
            copies.try_for_each(|field| keeps_ordinals(field, &all))?;
        }
        for stored in self.catalog.types.values_mut().filter(|stored| stored.def.fields.iter().any(is_copy)) {
            for field in Arc::make_mut(&mut stored.def).fields.iter_mut().filter(|field| is_copy(field)) {
                field.ty = FieldType::Enum(all.clone()).in_lists(field.ty.lists());
            }
        }
        Ok(())
    }

    fn has_had_rows(&self, def: &TypeDef) -> bool {
        self.catalog.streams_of(&def.name).next().is_some()
    }

    fn evolve(&mut self, stored: &TypeDef, declared: &TypeDef) -> Result<TypeDef> {
        let merged = stored.evolve(declared).map_err(conflict)?;
        let streams: Vec<_> = self.catalog.streams_of(&stored.name).map(|(owner, all)| (owner.clone(), *all)).collect();
        if merged.longest.is_some_and(|longest| streams.iter().any(|(_, series)| series.longest > longest)) {
            return Err(conflict(format!(
                "the store has an event of {} that is longer than its @longest",
                stored.name
            )));
        }
        for (index, (old, new)) in stored.fields.iter().zip(&merged.fields).enumerate().filter(|_| !streams.is_empty())
        {
            let what = format!("field {} of {}", old.name, stored.name);
            let unit = |field: &Field| field.unit.unwrap_or(TimeUnit::Millis);
            if *old.ty.item() != FieldType::Date && unit(old) != unit(new) {
                return Err(conflict(format!(
                    "{what} is stored without a @unit, so its rows count milliseconds and cannot be given another: \
                     leave @unit out, or declare a new field that has it"
                )));
            }
            new.ty.enum_def().map_or(Ok(()), |grown| keeps_ordinals(old, grown))?;
            if (old.ty.item(), new.ty.item()) == (&FieldType::Long, &FieldType::Double) {
                for (owner, _) in &streams {
                    // Its record is read again, since an earlier field may have sealed the tail.
                    if self.would_round(&self.catalog.series[owner], stored, index)? {
                        return Err(conflict(format!(
                            "{what} is a long in the store, with values that a double would round: \
                             declare it as long, or declare a new field for the fractions"
                        )));
                    }
                    // Older snapshots still read it as longs, so these must never share a block with its doubles.
                    self.seal_tail(owner)?;
                }
            }
        }
        Ok(merged)
    }

    /// Whether a field of longs has one that no double equals, or that shares its double with another.
    fn would_round(&self, series: &Series, def: &TypeDef, field: usize) -> Result<bool> {
        let mut blocks = self.log.map(&self.tx.sealed(series, Search::After(0))?)?;
        blocks.extend(self.tx.tail(series, 0)?.iter().map(|block| self.log.unsealed(block)));
        for block in &blocks {
            let (open, large) = (block.open()?, [f64::NEG_INFINITY..=-INEXACT, INEXACT..=f64::INFINITY]);
            if large.iter().any(|range| open.may_hold(def, field, range)) {
                let batch = open.batch(def, &[field], block.all_rows())?;
                if batch.column(field).is_some_and(|column| (0..column.len()).any(|row| is_large(&column.value(row)))) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

fn is_large(value: &Value) -> bool {
    match value {
        Value::Long(number) => number.unsigned_abs() as f64 >= INEXACT,
        Value::List(items) => items.iter().any(is_large),
        _ => false,
    }
}

fn keeps_ordinals(field: &Field, grown: &EnumDef) -> Result<()> {
    match field.ty.enum_def() {
        Some(EnumDef { name, values }) if !grown.values.starts_with(values) => Err(conflict(format!(
            "the store has rows with the enum {name}, and {} would renumber them: list new values after {}",
            grown.values.join(", "),
            values.join(", ")
        ))),
        _ => Ok(()),
    }
}
