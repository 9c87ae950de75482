//! From columns to the words of rows.

use whilst_storage::model::{Batch, ColumnData, TypeDef};

use super::select::{Memo, column, ints, memo, nulls};
use crate::cell::{Cell, Heap, record_parts, type_of};
use crate::evaluate::engine::Engine;
use crate::evaluate::ring::Ring;
use crate::evaluate::scope::Scope;
use crate::plan::layout::{LEFT, PRESENT, TIME};
use crate::plan::{Memory, MemoryId, Plan, Word};
use crate::program::Part;

#[derive(Debug, Default)]
pub struct Copier {
    /// By field: the handles of the batch's strings.
    handles: Vec<Memo>,
}

impl Copier {
    pub fn forget_handles(&mut self) {
        self.handles.iter_mut().for_each(Memo::clear);
    }

    /// Writes rows into a memory ahead of their time. Those that fail the rest of its constraints are taken out of `rows`.
    pub fn write_ahead(&mut self, plan: &Plan, id: MemoryId, batch: &Batch, rows: &mut Vec<u32>, engine: &mut Engine) {
        let memory = &plan.memories[id];
        let (def, layout, needed) = (&plan.sources[memory.source].def, &memory.layout, engine.needed(memory));
        let Scope { rings, heap, .. } = &mut engine.scope;
        let ring = &mut rings[id];
        ring.reserve(layout, needed, rows.len());
        let marks = layout.null_words().map(|at| (at, 0)).chain(layout.tracked.then_some((LEFT, PRESENT)));
        for (at, word) in marks {
            std::iter::repeat_n(word, rows.len()).for_each(ring.writer(at));
        }
        let mut write = ring.writer(TIME);
        batch.entry(def.arrives).for_each(rows.iter().map(|&row| row as usize), move |_, time| write(time as u64));
        for &column in &layout.columns {
            self.column(def, batch, column, rows, ring, heap);
        }
        if memory.residual.is_some() || !memory.forget.computed.is_empty() {
            finish_each(memory, id, rows, &mut engine.scope);
        }
        let ring = &mut engine.scope.rings[id];
        ring.link(layout, ring.written + rows.len() as u64);
    }

    fn column(
        &mut self,
        def: &TypeDef,
        batch: &Batch,
        (part, word): (Part, Word),
        rows: &[u32],
        ring: &mut Ring,
        heap: &mut Heap,
    ) {
        let rows = rows.iter().map(|&row| row as usize);
        let (found, mut write) = ((ints(batch, part), column(batch, part), part), ring.writer(word.at));
        match found {
            (Some(values), ..) => values.for_each(rows.clone(), |_, value| write(value as u64)),
            (_, Some(column), Part::Field(field)) => match &column.data {
                ColumnData::Double(values) => {
                    let values = values.as_slice();
                    rows.clone().for_each(|row| write(values[row].to_bits()));
                }
                ColumnData::String { codes, dictionary } => {
                    let intern = |text: &str| heap.add_text(text);
                    memo(&mut self.handles, field)
                        .for_each((codes, dictionary), rows.clone(), intern, |_, handle| write(handle));
                }
                _ => rows.clone().for_each(|row| write(cell(def, batch, part, row, heap).unwrap_or(0))),
            },
            _ => {}
        }
        drop(write);
        let (nulls, is_missing) = (nulls(batch, part), matches!(found, (None, None, _)));
        if is_missing || nulls.is_some() {
            for (position, _) in
                (ring.written..).zip(rows).filter(|(_, row)| nulls.is_none_or(|nulls| nulls[*row] != 0))
            {
                word.write(ring.row_mut(position), None);
            }
        }
    }
}

/// The part of the work that is done row by row.
fn finish_each(memory: &Memory, id: MemoryId, rows: &mut Vec<u32>, scope: &mut Scope) {
    let first = scope.rings[id].written;
    let (mut next, mut kept) = (first, first);
    rows.retain(|_| {
        scope.rings[id].bind(next);
        let passes = memory.residual.as_ref().is_none_or(|residual| scope.holds(residual));
        if passes {
            scope.set_last_use(memory, id, next);
            scope.rings[id].copy_row(next, kept);
            kept += 1;
        }
        next += 1;
        passes
    });
}

/// One row whole, without an identity.
pub fn record(def: &TypeDef, batch: &Batch, row: usize, heap: &mut Heap) -> Vec<Cell> {
    record_parts(def).map(|part| cell(def, batch, part, row, heap)).collect()
}

fn cell(def: &TypeDef, batch: &Batch, part: Part, row: usize, heap: &mut Heap) -> Cell {
    let Part::Field(field) = part else {
        return ints(batch, part).filter(|_| part != Part::Identity).map(|values| values.get(row) as u64);
    };
    let column = batch.column(field).filter(|column| !column.is_null(row))?;
    match &column.data {
        ColumnData::String { codes, dictionary } => Some(heap.add_text(dictionary.get(codes.get(row) as usize))),
        _ => heap.cell(&column.value(row), &type_of(&def.fields[field].ty)),
    }
}
