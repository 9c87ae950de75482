//! What a plan reads: for each type and stream, the columns and rows that its tables need.

use std::ops::RangeInclusive;
use std::sync::Arc;

use whilst_storage::model::{FieldType, TypeDef};

use super::code::TextTest;
use super::filter::{ColumnTest, hull};
use super::group::Input;
use super::parts::Table;
use super::routes::Routes;
use crate::analysis::{TOP, Timing};
use crate::functions::Case;
use crate::program::{Part, Slot, TypeId};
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

impl Source {
    pub(super) fn of(input: &Input) -> Source {
        Source {
            type_id: input.type_id,
            def: Arc::clone(&input.def),
            stream: Arc::clone(&input.stream),
            fields: if input.def.is_event() { Vec::new() } else { (0..input.def.fields.len()).collect() },
            searches: Vec::new(),
            within: Vec::new(),
            inserted: input.inserted,
        }
    }

    pub(super) fn supply(&mut self, table: &Table) {
        table.filter.iter().for_each(|test| test.add_fields(&mut self.fields));
        let field = |(part, _): &(Part, _)| if let Part::Field(field) = part { Some(*field) } else { None };
        self.fields.extend(table.layout.columns.iter().filter_map(field));
    }

    /// Once all its tables are known, leaves out the rows that none accepts.
    pub(super) fn narrow(&mut self, routes: &Routes) {
        self.fields.sort_unstable();
        self.fields.dedup();
        let filters = || routes.all.iter().map(|route| &route.filter[..]);
        self.searches = filters().map(required_search).collect::<Option<_>>().unwrap_or_default();
        self.within = hull(filters()).iter().filter_map(ColumnTest::range).collect();
        self.within.retain(|(field, _)| matches!(self.def.fields[*field].ty, FieldType::Long | FieldType::Double));
    }
}

/// When a table takes an event that several accept. What no trigger watches must be in place before any runs.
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

fn required_search(filter: &[ColumnTest]) -> Option<(usize, Arc<Search>)> {
    filter.iter().find_map(|test| match test {
        ColumnTest::Text { field, case: Case::AsIs, test: TextTest::Search(terms), .. } => {
            Some((*field, Arc::clone(terms)))
        }
        _ => None,
    })
}
