//! From columns to the words of rows.

use whilst_storage::model::{Arrives, Batch, ColumnData, TypeDef};

use super::column::{Memo, gather, ints, memo, nulls, strings};
use crate::cell::{Cell, Heap, record_parts};
use crate::evaluate::engine::Engine;
use crate::evaluate::record::Logged;
use crate::evaluate::ring::Ring;
use crate::evaluate::scope::Scope;
use crate::plan::layout::{LEFT, PRESENT, TIME};
use crate::plan::{Memory, MemoryId, Plan, Word};
use crate::program::Part;
use crate::types::type_of;

#[derive(Debug, Default)]
pub struct Copier {
    /// By field: the handles of the batch's strings.
    handles: Vec<Memo>,
    values: Vec<u64>,
    /// The entry times of the rows that were copied last.
    pub times: Vec<u64>,
}

impl Copier {
    pub fn forget_handles(&mut self) {
        self.handles.iter_mut().for_each(Memo::clear);
    }

    pub fn read_times(&mut self, def: &TypeDef, batch: &Batch, rows: &[u32]) {
        gather(batch, if def.arrives == Arrives::End { Part::End } else { Part::Start }, rows, &mut self.times);
    }

    /// Writes rows into a memory ahead of their time, once their times are read. Those that fail the rest of its
    /// constraints are taken out of `rows`.
    pub fn write_ahead(&mut self, plan: &Plan, id: MemoryId, batch: &Batch, rows: &mut Vec<u32>, engine: &mut Engine) {
        let memory = &plan.memories[id];
        let (def, layout, needed) = (&plan.sources[memory.source].def, &memory.layout, engine.needed(memory));
        let Scope { rings, heap, .. } = &mut engine.scope;
        let ring = &mut rings[id];
        ring.reserve(layout, needed, rows.len());
        for (at, word) in layout.null_words().map(|at| (at, 0)).chain(layout.tracked.then_some((LEFT, PRESENT))) {
            self.values.clear();
            self.values.resize(rows.len(), word);
            ring.write_ahead(at, &self.values);
        }
        ring.write_ahead(TIME, &self.times);
        for &column in &layout.columns {
            self.column(def, batch, column, rows, ring, heap);
        }
        if memory.residual.is_some() || !memory.forget.computed.is_empty() {
            finish_each(memory, id, rows, &mut engine.scope);
            self.read_times(def, batch, rows);
        }
        let ring = &mut engine.scope.rings[id];
        ring.link(layout, ring.written + rows.len() as u64);
        if let (Some((block, lag)), Some(&first)) = (memory.lag, self.times.first()) {
            engine.set_deadline_alarm(block, (first as i64).saturating_add(lag));
        }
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
        if !gather(batch, part, rows, &mut self.values) {
            for (position, &row) in (ring.written..).zip(rows) {
                word.write(ring.row_mut(position), cell(def, batch, part, row as usize, heap));
            }
            return;
        }
        if let Part::Field(field) = part
            && let Some(strings) = strings(batch, field)
        {
            memo(&mut self.handles, field).apply(strings, &mut self.values, |text| heap.add_text(text));
        }
        ring.write_ahead(word.at, &self.values);
        if let Some(nulls) = nulls(batch, part) {
            let missing = (ring.written..).zip(rows).filter(|(_, row)| nulls[**row as usize] != 0);
            missing.for_each(|(position, _)| word.write(ring.row_mut(position), None));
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

pub fn record(def: &TypeDef, batch: &Batch, row: usize, heap: &mut Heap) -> Logged {
    let record = record_parts(def).map(|part| cell(def, batch, part, row, heap)).collect();
    Logged { record, is_deletion: batch.is_deletion(row) }
}

fn cell(def: &TypeDef, batch: &Batch, part: Part, row: usize, heap: &mut Heap) -> Cell {
    let Part::Field(field) = part else { return ints(batch, part).map(|values| values.get(row) as u64) };
    let column = batch.column(field).filter(|column| !column.is_null(row))?;
    match &column.data {
        ColumnData::String { codes, dictionary } => Some(heap.add_text(dictionary.get(codes.get(row) as usize))),
        ColumnData::Boolean(values) | ColumnData::Long(values) | ColumnData::Date(values) => {
            Some(values.get(row) as u64)
        }
        _ => heap.cell(&column.value(row), &type_of(&def.fields[field].ty)),
    }
}
