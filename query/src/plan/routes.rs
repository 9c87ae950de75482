//! How the rows of a source reach their memories: one by one, or through an index of the constants that they ask for.

use foldhash::HashMap;

use super::code::{MemoryId, TextTest};
use super::filter::{ColumnTest, hull};
use super::parts::Memory;

/// With fewer equalities on one field, testing each is as quick as an index.
const FEWEST_INDEXED: usize = 4;
/// So many rows stay in the processor's cache from being staged until they enter.
const CACHED_ROWS: usize = 1024;
const MOST_STAGED: usize = 65_536;

#[derive(Debug, Clone, Default)]
pub struct Routes {
    /// In the order in which one event enters them.
    pub memories: Vec<MemoryId>,
    /// The positions in `memories` of those that no index leads to.
    pub direct: Vec<usize>,
    pub indexes: Vec<ConstantIndex>,
    /// Whether its rows come only from batches and never change, so that they can be written before they enter.
    pub written_ahead: bool,
    /// Whether all its memories are passive too.
    pub passive: bool,
    /// Whether staging its rows can set an alarm.
    pub lags: bool,
}

/// From the value of one field to the memories that ask for that value.
#[derive(Debug, Clone, Default)]
pub struct ConstantIndex {
    pub field: usize,
    pub by_long: HashMap<i64, u32>,
    pub by_text: HashMap<Box<str>, u32>,
    /// For each constant, positions in [`Routes::memories`].
    pub askers: Vec<Vec<usize>>,
    /// What every row passes that any of them accepts. It spares the others a look at the index.
    pub screen: Vec<ColumnTest>,
}

impl Routes {
    /// Moves the equalities that are worth it out of the memories' filters and into indexes.
    pub fn new(ordered: Vec<MemoryId>, memories: &mut [Memory], inserted: bool) -> Routes {
        ordered.iter().enumerate().for_each(|(turn, &id)| memories[id].turn = turn);
        let written_ahead = !inserted && ordered.iter().all(|&id| !memories[id].layout.versioned);
        let lags = ordered.iter().any(|&id| memories[id].lag.is_some());
        let passive = written_ahead && ordered.iter().all(|&id| memories[id].passive);
        let mut routes = Routes {
            direct: (0..ordered.len()).collect(),
            memories: ordered,
            indexes: Vec::new(),
            written_ahead,
            passive,
            lags,
        };
        while let Some(field) = routes.most_asked(memories) {
            let mut index = ConstantIndex { field, ..ConstantIndex::default() };
            routes.direct.retain(|&position| !index.take(position, &mut memories[routes.memories[position]].filter));
            let askers = index.askers.iter().flatten();
            index.screen = hull(askers.map(|&position| &memories[routes.memories[position]].filter[..]));
            routes.indexes.push(index);
        }
        routes
    }

    /// How many rows to stage at once, given how many memories took one of the last so many.
    pub fn slice(&self, taken: usize, last: usize) -> usize {
        let most = (MOST_STAGED / self.direct.len().max(1)).max(64);
        // An index needs enough rows to give each constant some.
        if self.indexes.is_empty() { (last * CACHED_ROWS / taken.max(1)).max(CACHED_ROWS).min(most) } else { most }
    }

    fn most_asked(&self, memories: &[Memory]) -> Option<usize> {
        let tests = self.direct.iter().flat_map(|&position| &memories[self.memories[position]].filter);
        let mut fields: Vec<usize> = tests.filter_map(ColumnTest::equality).collect();
        fields.sort_unstable();
        let most = fields.chunk_by(usize::eq).max_by_key(|asked| asked.len())?;
        (most.len() >= FEWEST_INDEXED).then_some(most[0])
    }
}

impl ConstantIndex {
    fn take(&mut self, position: usize, filter: &mut Vec<ColumnTest>) -> bool {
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
        self.askers[constant as usize].push(position);
        true
    }
}
