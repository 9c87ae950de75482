//! Appending events and facts: numbering, stamping and checking them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Txn;
use crate::block::{Span, concat, conform};
use crate::catalog::{Owner, Series};
use crate::model::{Batch, Extent, Field, FieldType, Packed, Timestamp, TypeDef};
use crate::{Error, ErrorKind, Result};

/// A row that enters more than this after the machine clock counts for the horizon only once the machine gets there.
const FAR_AHEAD: i64 = 3_600_000_000_000;

/// Rows to append, from [`Batch::from_columns`].
#[derive(Debug, Clone)]
pub struct Append {
    /// Its fields are matched to the stored type's by name.
    pub def: Arc<TypeDef>,
    pub stream: Arc<str>,
    /// `seq` holds each row's place in the append. Over all the parts, these are 0, 1, 2 and so on, each once.
    pub batch: Batch,
}

impl Txn<'_> {
    /// Declares whatever the stored types lack. Returns the sequence number of place 0.
    pub fn append(&mut self, parts: &[Append]) -> Result<u64> {
        let (first, count) = (self.catalog.head.seq + 1, count_places(parts)?);
        parts.iter().try_for_each(|part| self.admit(&part.def))?;
        let mut by_owner: BTreeMap<Owner, Vec<Batch>> = BTreeMap::new();
        for part in parts.iter().filter(|part| !part.batch.is_empty()) {
            let owner = Owner::Stream(part.def.name.as_str().into(), Arc::clone(&part.stream));
            let mut batch = as_stored(part, &*self.catalog.def(&owner)?)?;
            batch.seq = batch.seq.affine(1, first as i64);
            if part.def.is_event() && part.def.timestamp.is_none() {
                batch.stamp(&part.def, self.stamp()).map_err(|bad| invalid(&part.def, &bad.reason))?;
            }
            by_owner.entry(owner).or_default().push(batch);
        }
        for (owner, mut batches) in by_owner {
            let def = self.catalog.def(&owner)?;
            let mut batch = if batches.len() == 1 { batches.swap_remove(0) } else { concat(&def, &batches)? };
            if let Some(order) = batch.seq.sorting() {
                batch = batch.take(&order);
            }
            if !def.is_undated() {
                self.with_series(&owner, |txn, series| note_times(series, &def, &batch, txn.now))?;
            }
            self.push_rows(&owner, batch)?;
        }
        self.catalog.head.seq += count;
        Ok(first)
    }

    /// Unlike `declare`, this leaves alone how fields are read and which are text, which another writer may have changed.
    fn admit(&mut self, def: &Arc<TypeDef>) -> Result<()> {
        let Some(stored) = self.type_def(&def.name) else { return self.declare(def).map(drop) };
        if stored != *def {
            let indexes = stored.field_indexes();
            let keep_reading = |field: &Field| match indexes.get(&*field.name).map(|&index| &stored.fields[index]) {
                Some(now) if now.ty != field.ty && *now.ty.item() == FieldType::String => now.clone(),
                Some(now) => Field { reading: now.reading.clone(), ..field.clone() },
                None => field.clone(),
            };
            self.declare(&TypeDef { fields: def.fields.iter().map(keep_reading).collect(), ..TypeDef::clone(def) })?;
        }
        Ok(())
    }
}

fn count_places(parts: &[Append]) -> Result<u64> {
    let count = parts.iter().map(|part| part.batch.len()).sum();
    if let [Append { batch: Batch { seq, .. }, .. }] = parts
        && matches!((seq.base, seq.scale, &seq.packed), (0, 1, Packed::Counting(_)))
    {
        return Ok(count as u64);
    }
    let mut taken = vec![false; count];
    for Append { batch, .. } in parts {
        let take = |_, place: i64| taken.get_mut(place as usize).into_iter().for_each(|it| *it = true);
        batch.seq.for_each(0..batch.seq.len(), take);
    }
    if !taken.iter().fold(true, |all, &it| all & it) {
        return Err(Error::new(ErrorKind::InvalidEvent, "the rows of an append must take each of its places once"));
    }
    Ok(count as u64)
}

/// The batch, with its columns in the places and of the types that the store has for them.
fn as_stored(part: &Append, stored: &TypeDef) -> Result<Batch> {
    let Append { def, batch, .. } = part;
    let mut lengths =
        batch.columns.iter().flatten().map(|column| column.len()).chain([batch.start.len(), batch.end.len()]);
    if batch.len() > u32::MAX as usize || lengths.any(|len| len != batch.len()) {
        return Err(invalid(def, "the columns differ in length, or are too long"));
    }
    if batch.deleted.as_ref().is_some_and(|marks| marks.as_slice().len() != batch.len() || !stored.is_keyed()) {
        return Err(invalid(def, "only a fact with a @key can be deleted"));
    }
    let columns = if std::ptr::eq(&**def, stored) {
        (0..def.fields.len()).map(|index| batch.column(index).cloned()).collect()
    } else {
        let indexes = def.field_indexes();
        stored.fields.iter().map(|field| batch.column(*indexes.get(&*field.name)?).cloned()).collect()
    };
    conform(stored, Batch { columns, ..batch.clone() }).map_err(|_| invalid(def, "a column has the wrong type"))
}

fn note_times(series: &mut Series, def: &TypeDef, batch: &Batch, now: Timestamp) -> Result<()> {
    let entries = batch.entry(def.arrives).wide();
    let (first, last) = entries.extremes();
    let span = Span { first, last };
    if span.first < Timestamp::MIN.as_nanos() || span.last > Timestamp::MAX.as_nanos() {
        return Err(invalid(def, "a time is outside the years 1678 to 2261"));
    }
    if def.extent != Extent::Point {
        let (mut is_sound, mut longest) = (true, 0);
        for (start, end) in batch.start.wide().iter().zip(batch.end.wide().iter()) {
            (is_sound, longest) = (is_sound & (start <= end), longest.max(end.wrapping_sub(start) as u64));
        }
        let longest = longest.try_into().unwrap_or(i64::MAX);
        if !is_sound || def.longest.is_some_and(|allowed| longest > allowed) {
            return Err(invalid(def, "an event ends before it starts, or is longer than its @longest"));
        }
        series.longest = series.longest.max(longest);
    }
    series.origin = series.origin.into_iter().chain([span.first]).min();
    let limit = now.as_nanos().saturating_add(FAR_AHEAD);
    if span.last <= limit {
        series.horizon = series.horizon.max(Some(span.last));
    } else {
        series.horizon = entries.iter().filter(|&entry| entry <= limit).chain(series.horizon).max();
        series.ahead = entries.iter().filter(|&entry| entry > limit).chain(series.ahead).min();
    }
    Ok(())
}

fn invalid(def: &TypeDef, reason: &str) -> Error {
    Error::new(ErrorKind::InvalidEvent, format!("cannot append to {}: {reason}", def.name))
}
