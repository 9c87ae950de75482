//! All partitions by their keys, and the deadlines of their starts.

use std::collections::VecDeque;
use std::hint::black_box;

use foldhash::HashMap;

use super::partition::{Cursor, Partition};
use crate::cell::{Cell, as_key};
use crate::plan::{RowPatternPlan, START_WORDS};
use crate::program::Type;
use crate::state::{Words, key_of};

pub type PartitionId = u32;

/// What a partition costs beside its rows: itself, and its key in the map and beside it.
const OVERHEAD: usize = size_of::<Partition>() + 3 * size_of::<Words>();

/// So many stay in the processor's cache.
const CACHED_PARTITIONS: usize = 256;

/// All starts wait equally long, so their deadlines come in the order of their rows.
#[derive(Debug, Clone, Copy)]
pub struct Deadline {
    pub time: i64,
    pub partition: PartitionId,
    /// The low bits of the start's position.
    pub start: u32,
}

#[derive(Debug, Default)]
pub struct Partitions {
    pub all: Vec<Partition>,
    /// By partition.
    keys: Vec<Words>,
    /// Most keys are one word.
    by_word: HashMap<u64, PartitionId>,
    by_words: HashMap<Words, PartitionId>,
    pub deadlines: VecDeque<Deadline>,
}

impl Deadline {
    /// Whether its start has been settled or skipped.
    #[inline(always)]
    pub fn is_stale(self, partition: &Partition) -> bool {
        let Cursor { start, .. } = partition.cursor;
        u64::from(self.start.wrapping_sub(start as u32)) >= partition.rows.end() - start
    }
}

impl Partitions {
    /// The partition of a row, which is made if there is none.
    #[inline(always)]
    pub fn of_row(&mut self, plan: &RowPatternPlan, row: &[u64]) -> PartitionId {
        let known = match &plan.keys[..] {
            [] => (!self.all.is_empty()).then_some(&0),
            [(word, ty)] if *ty != Type::Double => word.read(row).and_then(|word| self.by_word.get(&word)),
            _ => None,
        };
        known.copied().unwrap_or_else(|| self.of_key(plan, plan.keys.iter().map(|(word, _)| word.read(row))))
    }

    #[inline(never)]
    pub fn of_key(&mut self, plan: &RowPatternPlan, cells: impl Iterator<Item = Cell>) -> PartitionId {
        let key = key_of(cells.zip(&plan.keys).map(|(cell, (_, ty))| as_key(cell, *ty == Type::Double)));
        let id = self.index(&key, self.all.len() as PartitionId);
        if id as usize == self.all.len() {
            self.all.push(Partition::new(plan, 0, Cursor::default()));
            self.keys.push(key);
        }
        id
    }

    /// Gives the partition that has a key, which is `id` if none had it.
    fn index(&mut self, key: &Words, id: PartitionId) -> PartitionId {
        match key[..] {
            [word] => *self.by_word.entry(word).or_insert(id),
            _ => self.by_words.get(key).copied().unwrap_or_else(|| *self.by_words.entry(key.clone()).or_insert(id)),
        }
    }

    /// Reads a little of the partitions that come next, and of their rows. With many partitions each read waits for memory, and
    /// in these two short loops they all wait at once.
    #[inline(never)]
    pub fn fetch(&self, ids: impl Iterator<Item = PartitionId> + Clone) {
        if self.all.len() < CACHED_PARTITIONS {
            return;
        }
        let partitions = ids.map(|id| &self.all[id as usize]);
        let heads = partitions.clone().map(|it| it.rows.end() ^ it.cursor.start ^ it.moved ^ it.groups.len() as u64);
        black_box(heads.fold(0, |all, word| all ^ word));
        let rows = partitions.map(|Partition { rows, cursor, groups, .. }| {
            let places =
                [cursor.start, cursor.start + 1, rows.end().wrapping_sub(1), groups.first().map_or(0, |it| it.leader)];
            places.into_iter().fold(0, |all, position| all ^ rows.glance(position, START_WORDS[1]))
        });
        black_box(rows.fold(0, |all, word| all ^ word));
    }

    pub fn key(&self, id: usize) -> &Words {
        &self.keys[id]
    }

    /// Forgets the partitions that hold nothing, and numbers the others anew. `awaited` are those of rows yet to enter.
    pub fn tidy(&mut self, plan: &RowPatternPlan, awaited: &mut [PartitionId]) {
        self.deadlines.retain(|deadline| !deadline.is_stale(&self.all[deadline.partition as usize]));
        let mut is_kept = Vec::with_capacity(self.all.len());
        for partition in &mut self.all {
            let start = partition.cursor.start;
            partition.rows.tidy(start.saturating_sub(plan.rows_behind));
            partition.groups.retain(|group| group.leader >= start);
            is_kept.push(plan.is_lasting || start < partition.rows.end());
        }
        awaited.iter().for_each(|&id| is_kept[id as usize] = true);
        // A few that are empty cost less than making them again for their next rows.
        if is_kept.iter().filter(|&&is_kept| !is_kept).count() <= self.all.len() / 4 * 3 {
            return;
        }
        let next = |count: &mut u32, &is_kept: &bool| Some(std::mem::replace(count, *count + u32::from(is_kept)));
        let ids: Vec<PartitionId> = is_kept.iter().scan(0, next).collect();
        let waiting = self.deadlines.iter_mut().map(|deadline| &mut deadline.partition);
        waiting.chain(awaited).for_each(|id| *id = ids[*id as usize]);
        let Partitions { all, keys, mut deadlines, .. } = std::mem::take(self);
        deadlines.shrink_to(2 * deadlines.len());
        self.deadlines = deadlines;
        for (partition, key) in all.into_iter().zip(keys).zip(is_kept).filter_map(|(it, kept)| kept.then_some(it)) {
            self.index(&key, self.all.len() as PartitionId);
            self.all.push(partition);
            self.keys.push(key);
        }
    }

    pub fn bytes(&self) -> usize {
        let own: usize = self.all.iter().map(|partition| OVERHEAD + partition.bytes()).sum();
        own + self.deadlines.capacity() * size_of::<Deadline>()
    }
}
