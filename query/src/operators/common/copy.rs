//! From columns to the words of rows.

use whilst_storage::model::{Arrives, Batch, ColumnData, TypeDef};

use crate::cell::{Cell, Heap, record_parts};
use crate::column::{Memo, gather, ints, memo, nulls, strings};
use crate::expr::Scope;
use crate::plan::layout::{LEFT, PRESENT, SERIAL, TIME};
use crate::plan::{GroupPlan, Table, TableId, Word};
use crate::program::Part;
use crate::state::{Needed, Ring};
use crate::types::type_of;

#[derive(Debug, Default)]
pub struct Copier {
    /// By field: the handles of the batch's strings.
    handles: Vec<Memo>,
    values: Vec<u64>,
    /// The entry times of the rows that were copied last.
    times: Vec<u64>,
    /// The batch whose strings it knows.
    batch: u64,
    /// Whether a row's serial is its sequence number. If not, it is given one as it enters.
    numbers_by_seq: bool,
}

impl Copier {
    pub fn numbering_by_seq() -> Copier {
        Copier { numbers_by_seq: true, ..Copier::default() }
    }

    /// The rows to come are of the batch with this number.
    pub fn begin(&mut self, batch: u64) {
        if std::mem::replace(&mut self.batch, batch) != batch {
            self.forget_handles();
        }
    }

    pub fn forget_handles(&mut self) {
        self.handles.iter_mut().for_each(Memo::clear);
    }

    pub fn times(&self) -> &[u64] {
        &self.times
    }

    pub fn read_times(&mut self, def: &TypeDef, batch: &Batch, rows: &[u32]) {
        gather(batch, if def.arrives == Arrives::End { Part::End } else { Part::Start }, rows, &mut self.times);
    }

    /// Writes rows into a table ahead of their time, once their times are read. Those that fail the rest of its
    /// constraints are taken out of `rows`.
    pub fn write_ahead(
        &mut self,
        plan: &GroupPlan,
        (id, needed): (TableId, Needed),
        batch: &Batch,
        rows: &mut Vec<u32>,
        scope: &mut Scope,
    ) {
        let table = &plan.tables[id];
        scope.ring_mut(id).reserve(&table.layout, needed, rows.len());
        self.copy(plan, id, batch, rows, scope);
        if table.residual.is_some() || !table.computed.is_empty() || !table.forget.computed.is_empty() {
            finish_each(table, id, rows, scope);
            self.read_times(&plan.inputs[table.input].def, batch, rows);
        }
        let ring = scope.ring_mut(id);
        ring.link(&table.layout, ring.written() + rows.len() as u64);
    }

    /// Only the copying, into a table that has room.
    pub fn copy(&mut self, plan: &GroupPlan, id: TableId, batch: &Batch, rows: &[u32], scope: &mut Scope) {
        let (layout, def) = (&plan.tables[id].layout, &plan.inputs[plan.tables[id].input].def);
        let (ring, heap) = scope.ring_and_heap(id);
        for (at, word) in layout.null_words().map(|at| (at, 0)).chain(layout.tracked.then_some((LEFT, PRESENT))) {
            ring.fill_ahead(at, word, rows.len());
        }
        ring.write_ahead(TIME, &self.times);
        if self.numbers_by_seq && gather(batch, Part::Seq, rows, &mut self.values) {
            ring.write_ahead(SERIAL, &self.values);
        }
        for &column in &layout.columns {
            self.column(def, batch, column, rows, ring, heap);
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
            for (number, &row) in (ring.written()..).zip(rows) {
                word.write(ring.row_mut(number), cell(def, batch, part, row as usize, heap));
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
            let missing = (ring.written()..).zip(rows).filter(|(_, row)| nulls[**row as usize] != 0);
            missing.for_each(|(number, _)| word.write(ring.row_mut(number), None));
        }
    }
}

/// The part of the work that is done row by row.
fn finish_each(table: &Table, id: TableId, rows: &mut Vec<u32>, scope: &mut Scope) {
    let first = scope.ring_mut(id).written();
    let (mut next, mut kept) = (first, first);
    rows.retain(|_| {
        scope.ring_mut(id).bind(next);
        let passes = table.residual.as_ref().is_none_or(|residual| scope.holds(residual));
        if passes {
            scope.complete(table, id, next);
            scope.ring_mut(id).copy_row(next, kept);
            kept += 1;
        }
        next += 1;
        passes
    });
}

pub fn record(def: &TypeDef, batch: &Batch, row: usize, heap: &mut Heap) -> Vec<Cell> {
    record_parts(def).map(|part| cell(def, batch, part, row, heap)).collect()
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
