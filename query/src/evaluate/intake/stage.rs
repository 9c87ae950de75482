//! Turning a slice of a batch into the rows that its memories will keep.

use std::ops::Range;

use whilst_storage::model::{Batch, ColumnData, TypeDef};

use super::select::{Memo, Selector, column, ints, memo, nulls};
use crate::cell::{Heap, type_of};
use crate::plan::layout::{Layout, TIME};
use crate::plan::{Plan, Word};
use crate::program::Part;

/// A row of the batch on its way to one memory.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub row: u32,
    /// The memory's place in its source's routes.
    pub route: u32,
    /// Where its words are.
    pub offset: usize,
}

#[derive(Debug, Default)]
pub struct Stage {
    /// In the order in which they enter.
    pub entries: Vec<Entry>,
    pub words: Vec<u64>,
    /// By field: the handles of the batch's strings.
    handles: Vec<Memo>,
    selector: Selector,
    rows: Vec<u32>,
    hands: Vec<Vec<u32>>,
    unsorted: Vec<Entry>,
}

impl Stage {
    pub fn next_batch(&mut self) {
        self.selector.next_batch();
        self.forget_handles();
    }

    pub fn forget_handles(&mut self) {
        self.handles.iter_mut().for_each(Memo::clear);
    }

    pub fn fill(&mut self, plan: &Plan, source: usize, batch: &Batch, slice: Range<usize>, heap: &mut Heap) {
        let (def, routes) = (&plan.sources[source].def, &plan.routes[source]);
        self.entries.clear();
        self.words.clear();
        if !def.is_event() {
            // A fact goes whole to every memory, since it may replace one there.
            let last = plan.query.map_or(i64::MAX, |query| query.as_of);
            return batch.start.for_each(slice, |row, time| {
                self.entries.extend((time <= last).then_some(Entry {
                    row: row as u32,
                    route: 0,
                    offset: self.words.len(),
                }));
                self.words.push(time as u64);
            });
        }
        let (mut rows, mut hands) = (std::mem::take(&mut self.rows), std::mem::take(&mut self.hands));
        let mut offer = |stage: &mut Stage, route: usize, rows: &mut Vec<u32>| {
            let memory = &plan.memories[routes.memories[route]];
            stage.selector.keep(batch, &memory.filter, rows);
            if !rows.is_empty() {
                stage.add(def, (route, &memory.layout), batch, rows, heap);
            }
            rows.clear();
        };
        for &route in &routes.direct {
            rows.extend(slice.start as u32..slice.end as u32);
            offer(self, route, &mut rows);
        }
        for (id, index) in routes.indexes.iter().enumerate() {
            hands.resize(hands.len().max(index.askers.len()), Vec::new());
            self.selector.deal(batch, (index, id), slice.clone(), &mut hands);
            for (hand, askers) in hands.iter_mut().zip(&index.askers).filter(|(hand, _)| !hand.is_empty()) {
                for &route in askers {
                    rows.extend_from_slice(hand);
                    offer(self, route, &mut rows);
                }
                hand.clear();
            }
        }
        (self.rows, self.hands) = (rows, hands);
        if !routes.indexes.is_empty() || self.entries.len() < slice.len() / 16 {
            self.entries.sort_unstable();
        } else if routes.direct.len() > 1 {
            self.sort_by_counting(slice);
        }
    }

    /// The entries are already in order of their routes.
    fn sort_by_counting(&mut self, slice: Range<usize>) {
        let (starts, place) = (&mut self.rows, |entry: &Entry| entry.row as usize - slice.start);
        starts.resize(slice.len(), 0);
        self.entries.iter().for_each(|entry| starts[place(entry)] += 1);
        starts.iter_mut().fold(0, |total, start| total + std::mem::replace(start, total));
        self.unsorted.clone_from(&self.entries);
        for entry in &self.unsorted {
            self.entries[starts[place(entry)] as usize] = *entry;
            starts[place(entry)] += 1;
        }
        starts.clear();
    }

    fn add(&mut self, def: &TypeDef, (route, layout): (usize, &Layout), batch: &Batch, rows: &[u32], heap: &mut Heap) {
        let (first, width) = (self.words.len(), layout.width);
        self.entries.extend(rows.iter().enumerate().map(|(place, &row)| Entry {
            row,
            route: route as u32,
            offset: first + place * width,
        }));
        self.words.resize(first + rows.len() * width, 0);
        let mut copy = Copier { words: &mut self.words[first..], width, rows };
        let mut times = copy.writer(TIME);
        batch.entry(def.arrives).for_each(rows.iter().map(|&row| row as usize), |_, time| times(time as u64));
        drop(times);
        for &(part, word) in &layout.columns {
            copy.column(def, batch, (part, word), &mut self.handles, heap);
        }
    }
}

/// Copies some rows of a batch, column by column.
struct Copier<'a> {
    words: &'a mut [u64],
    width: usize,
    rows: &'a [u32],
}

impl Copier<'_> {
    /// Each call writes this word of the next row.
    #[inline]
    fn writer(&mut self, at: usize) -> impl FnMut(u64) {
        let mut next = at;
        move |word| {
            self.words[next] = word;
            next += self.width;
        }
    }

    fn column(
        &mut self,
        def: &TypeDef,
        batch: &Batch,
        (part, word): (Part, Word),
        handles: &mut Vec<Memo>,
        heap: &mut Heap,
    ) {
        let rows = self.rows.iter().map(|&row| row as usize);
        let mut write = self.writer(word.at);
        let mut missing = false;
        match (ints(batch, part), column(batch, part), part) {
            (Some(values), ..) => values.for_each(rows.clone(), |_, value| write(value as u64)),
            (_, Some(column), Part::Field(field)) => match &column.data {
                ColumnData::Double(values) => {
                    let values = values.as_slice();
                    rows.clone().for_each(|row| write(values[row].to_bits()));
                }
                ColumnData::String { codes, dictionary } => {
                    memo(handles, field).for_each(
                        (codes, dictionary),
                        rows.clone(),
                        |text| heap.add_text(text),
                        |_, handle| write(handle),
                    );
                }
                _ => {
                    let ty = type_of(&def.fields[field].ty);
                    rows.clone().for_each(|row| write(heap.cell(&column.value(row), &ty).unwrap_or(0)));
                }
            },
            _ => missing = true,
        }
        drop(write);
        let nulls = nulls(batch, part);
        for (words, row) in self.words.chunks_exact_mut(self.width).zip(rows).take(if missing || nulls.is_some() {
            usize::MAX
        } else {
            0
        }) {
            if nulls.is_none_or(|nulls| nulls[row] != 0) {
                word.write(words, None);
            }
        }
    }
}
