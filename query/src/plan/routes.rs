//! How the rows of a source reach their tables: one by one, or through an index of the constants or needles that they
//! ask for.

use std::sync::Arc;

use foldhash::HashMap;

use super::code::{TableId, TextTest};
use super::filter::{ColumnTest, hull};
use super::needles::{Demand, NeedleIndex};
use crate::functions::Needle;
use crate::program::Tuning;

/// With fewer tests, testing each is as quick as an index.
const FEWEST_INDEXED: usize = 4;
/// So many rows stay in the processor's cache from being staged until they enter.
const CACHED_ROWS: usize = 1024;
const MOST_STAGED: usize = 65_536;

#[derive(Debug, Clone, Default)]
pub struct Routes {
    /// By rule group, and then in the order in which one event enters their tables.
    pub all: Vec<Route>,
    /// The indexes in `all` of those that no index leads to.
    pub direct: Vec<usize>,
    pub indexes: Vec<ConstantIndex>,
    pub needles: Vec<NeedleIndex>,
    slice_rows: Option<usize>,
}

/// The way to one table.
#[derive(Debug, Clone)]
pub struct Route {
    pub group: usize,
    pub input: usize,
    pub table: TableId,
    /// Which rule of a family, or which feeder of a row pattern, it is for.
    pub member: usize,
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
    /// Moves the equalities that are worth it out of the filters and into indexes, and indexes their needles.
    pub fn index(&mut self, tuning: Tuning) {
        (self.direct, self.slice_rows) = ((0..self.all.len()).collect(), tuning.slice_rows);
        self.share_tests();
        self.index_needles();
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
        let staged = if self.indexes.is_empty() && self.needles.is_empty() { CACHED_ROWS } else { MOST_STAGED };
        self.slice_rows.unwrap_or((last * staged / taken.max(1)).max(CACHED_ROWS).min(most)).max(1)
    }

    /// Numbers the tests of text, the equal ones alike.
    fn share_tests(&mut self) {
        #[derive(PartialEq, Eq, Hash)]
        enum Sought {
            Needle(Needle),
            Among(Arc<[Arc<str>]>),
            /// The checker gives equal patterns one address.
            Address(*const ()),
        }
        let mut ids = HashMap::default();
        let mut number = |test: &mut ColumnTest| {
            let ColumnTest::Text { field, case, test, id } = test else { return };
            let sought = match test {
                TextTest::Equals(text) => Sought::Needle(Needle::whole(text)),
                TextTest::Has(needle) => Sought::Needle(needle.clone()),
                TextTest::Among(texts) => Sought::Among(Arc::clone(texts)),
                TextTest::Matches(pattern) => Sought::Address(Arc::as_ptr(pattern).cast()),
                TextTest::Search(terms) => Sought::Address(Arc::as_ptr(terms).cast()),
            };
            let next = ids.len();
            *id = *ids.entry((*field, *case, sought)).or_insert(next);
        };
        self.all.iter_mut().flat_map(|route| &mut route.filter).for_each(|test| test.each_text(&mut number));
    }

    /// For the routes whose needles are rarer than any constant that they ask for.
    fn index_needles(&mut self) {
        let (mut demand, mut constants) = (Demand::default(), HashMap::<_, usize>::default());
        for route in &self.all {
            demand.count(&route.filter);
            route.filter.iter().filter_map(constant_of).for_each(|it| *constants.entry(it).or_default() += 1);
        }
        let clues_of = |(index, route): (usize, &Route)| {
            let (cost, clues) = demand.rarest(&route.filter)?;
            route.filter.iter().filter_map(constant_of).all(|it| cost < constants[&it]).then_some((index, clues))
        };
        let proposed: Vec<_> = self.all.iter().enumerate().filter_map(clues_of).collect();
        if proposed.iter().map(|(_, clues)| clues.len()).sum::<usize>() < FEWEST_INDEXED {
            return;
        }
        self.direct.retain(|route| proposed.binary_search_by_key(route, |(route, _)| *route).is_err());
        for (route, clue) in proposed.into_iter().flat_map(|(route, all)| all.into_iter().map(move |it| (route, it))) {
            let known = self.needles.iter().position(|index| index.field == clue.field).unwrap_or_else(|| {
                self.needles.push(NeedleIndex::new(clue.field));
                self.needles.len() - 1
            });
            self.needles[known].add(route, clue);
        }
        for index in &mut self.needles {
            index.screen = hull(index.askers.iter().flatten().map(|&route| &self.all[route].filter[..]));
        }
    }

    fn most_asked(&self) -> Option<usize> {
        let tests = self.direct.iter().flat_map(|&route| &self.all[route].filter);
        let mut fields: Vec<usize> = tests.filter_map(ColumnTest::equality).collect();
        fields.sort_unstable();
        let most = fields.chunk_by(usize::eq).max_by_key(|asked| asked.len())?;
        (most.len() >= FEWEST_INDEXED).then_some(most[0])
    }
}

/// The field of an equality, and a number for its constant.
fn constant_of(test: &ColumnTest) -> Option<(usize, i64)> {
    match test {
        ColumnTest::Longs { min, .. } => Some((test.equality()?, *min)),
        ColumnTest::Text { id, .. } => Some((test.equality()?, *id as i64)),
        _ => None,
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
