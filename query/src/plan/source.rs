//! What a plan reads: for each type and stream, the columns and rows that its memories need.

use std::ops::RangeInclusive;
use std::sync::Arc;

use whilst_storage::model::{FieldType, TypeDef};

use super::Plan;
use super::code::{MemoryId, TextTest};
use super::filter::{ColumnTest, hull};
use super::parts::Memory;
use super::range::Reach;
use super::routes::Routes;
use crate::analysis::{TOP, Timing};
use crate::program::{Part, Pattern, Program, Slot, TypeId};
use crate::search::Search;

/// One type on one stream that a plan reads.
#[derive(Debug, Clone)]
pub struct Source {
    pub type_id: TypeId,
    pub def: Arc<TypeDef>,
    pub stream: Arc<str>,
    /// The columns that its batches must have.
    pub fields: Vec<usize>,
    /// If not empty, a row matters only if it passes one of these searches of a field, so an index may skip others.
    pub searches: Vec<(usize, Arc<Search>)>,
    /// A row matters only if these numeric fields are in these ranges, so a block without such rows may be skipped.
    pub within: Vec<(usize, RangeInclusive<f64>)>,
    /// Whether some action inserts this type on this stream.
    pub inserted: bool,
}

impl Plan {
    pub(super) fn source_of(&mut self, program: &Program, pattern: &Pattern) -> usize {
        let known =
            self.sources.iter().position(|source| source.type_id == pattern.type_id && source.stream == pattern.stream);
        known.unwrap_or_else(|| {
            let (type_id, stream) = (pattern.type_id, pattern.stream.clone());
            let def = Arc::clone(&program.types[type_id].def);
            self.sources.push(Source {
                type_id,
                def,
                stream,
                fields: Vec::new(),
                searches: Vec::new(),
                within: Vec::new(),
                inserted: false,
            });
            self.reaches.push(Reach::NOTHING);
            self.sources.len() - 1
        })
    }

    /// Works out what each source must supply, and how its rows reach their memories.
    pub(super) fn route(&mut self, turns: &[Turn]) {
        for (index, source) in self.sources.iter_mut().enumerate() {
            let mut ordered: Vec<MemoryId> =
                (0..self.memories.len()).filter(|&id| self.memories[id].source == index).collect();
            ordered.sort_by_key(|&id| turns[id]);
            let memories = || ordered.iter().map(|&id| &self.memories[id]);
            for memory in memories() {
                memory.filter.iter().for_each(|test| test.add_fields(&mut source.fields));
                source.fields.extend(memory.layout.columns.iter().filter_map(|(part, _)| match part {
                    Part::Field(field) => Some(field),
                    _ => None,
                }));
            }
            if !source.def.is_event() {
                source.fields.extend(0..source.def.fields.len());
            }
            source.fields.sort_unstable();
            source.fields.dedup();
            source.searches = memories().map(required_search).collect::<Option<_>>().unwrap_or_default();
            let hull = hull(memories().map(|memory| &memory.filter[..]));
            source.within = hull.iter().filter_map(ColumnTest::range).collect();
            source
                .within
                .retain(|(field, _)| matches!(source.def.fields[*field].ty, FieldType::Long | FieldType::Double));
            self.routes.push(Routes::new(ordered, &mut self.memories, source.inserted));
        }
    }
}

/// When a memory takes an event that several accept. What no trigger watches must be in place before any runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    InsideWait,
    Nested,
    Top,
}

pub fn turn(timing: &Timing<'_>, slot: Slot) -> Turn {
    let level = timing.outline.places[slot].level;
    match timing.outline.waiting_around(level) {
        Some(_) => Turn::InsideWait,
        None if level != TOP => Turn::Nested,
        None => Turn::Top,
    }
}

fn required_search(memory: &Memory) -> Option<(usize, Arc<Search>)> {
    memory.filter.iter().find_map(|test| match test {
        ColumnTest::Text { field, test: TextTest::Search(terms), .. } => Some((*field, Arc::clone(terms))),
        _ => None,
    })
}
