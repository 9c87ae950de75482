//! How the rows of a source reach their tables: one by one, or through an index of the constants that they ask for.

use foldhash::HashMap;

use super::code::{TableId, TextTest};
use super::filter::{ColumnTest, hull};
use crate::program::Tuning;

/// With fewer equalities on one field, testing each is as quick as an index.
const FEWEST_INDEXED: usize = 4;
/// So many rows stay in the processor's cache from being staged until they enter.
const CACHED_ROWS: usize = 1024;
const MOST_STAGED: usize = 65_536;

#[derive(Debug, Clone, Default)]
pub struct Routes {
    /// By rule group, and then in the order in which one event enters their tables.
    pub all: Vec<Route>,
    /// The indexes in `all` of those that no constant leads to.
    pub direct: Vec<usize>,
    pub indexes: Vec<ConstantIndex>,
    slice_rows: Option<usize>,
}

/// The way to one table.
#[derive(Debug, Clone)]
pub struct Route {
    pub group: usize,
    pub input: usize,
    pub table: TableId,
    pub filter: Vec<ColumnTest>,
}

/// From the value of one field to the tables that ask for that value.
#[derive(Debug, Clone, Default)]
pub struct ConstantIndex {
    pub field: usize,
    pub by_long: HashMap<i64, u32>,
    pub by_text: HashMap<Box<str>, u32>,
    /// For each constant, indexes in [`Routes::all`].
    pub askers: Vec<Vec<usize>>,
    /// What every row passes that any of them accepts. It spares the others a look at the index.
    pub screen: Vec<ColumnTest>,
}

impl Routes {
    /// Moves the equalities that are worth it out of the filters and into indexes.
    pub fn index(&mut self, tuning: Tuning) {
        (self.direct, self.slice_rows) = ((0..self.all.len()).collect(), tuning.slice_rows);
        while let Some(field) = self.most_asked() {
            let mut index = ConstantIndex { field, ..ConstantIndex::default() };
            self.direct.retain(|&route| !index.take(route, &mut self.all[route].filter));
            index.screen = hull(index.askers.iter().flatten().map(|&route| &self.all[route].filter[..]));
            self.indexes.push(index);
        }
    }

    /// How many rows the next slice has, given how many times a table took one of the last so many.
    pub fn slice(&self, taken: usize, last: usize) -> usize {
        let most = (MOST_STAGED / self.direct.len().max(1)).max(64);
        // An index needs enough rows to give each constant some.
        let rows =
            if self.indexes.is_empty() { (last * CACHED_ROWS / taken.max(1)).max(CACHED_ROWS).min(most) } else { most };
        self.slice_rows.unwrap_or(rows).max(1)
    }

    fn most_asked(&self) -> Option<usize> {
        let tests = self.direct.iter().flat_map(|&route| &self.all[route].filter);
        let mut fields: Vec<usize> = tests.filter_map(ColumnTest::equality).collect();
        fields.sort_unstable();
        let most = fields.chunk_by(usize::eq).max_by_key(|asked| asked.len())?;
        (most.len() >= FEWEST_INDEXED).then_some(most[0])
    }
}

impl ConstantIndex {
    fn take(&mut self, route: usize, filter: &mut Vec<ColumnTest>) -> bool {
        let Some(found) = filter.iter().position(|test| test.equality() == Some(self.field)) else { return false };
        let next = self.askers.len() as u32;
        let constant = match filter.remove(found) {
            ColumnTest::Text { test: TextTest::Equals(text), .. } => {
                *self.by_text.entry(Box::from(&*text)).or_insert(next)
            }
            ColumnTest::Longs { min, .. } => *self.by_long.entry(min).or_insert(next),
            _ => next,
        };
        self.askers.resize(self.askers.len().max(constant as usize + 1), Vec::new());
        self.askers[constant as usize].push(route);
        true
    }
}
