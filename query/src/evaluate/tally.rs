//! Nested conditions whose members are counted by key as they come and go.
//!
//! In `Customer( $n : name )  not Order( customer == $n )` the tally holds the number of orders for each customer. When
//! a count changes, the matches that read its key are reported just before and just after, as for a row.
//!
//! Invariant: no tally changes during a search. What a search finds for one waits in [`Counts`] until it is over.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::aggregate::{Group, Member};
use super::engine::Engine;
use super::persist::{Persist, Sink, persist};
use super::ring::Ring;
use super::scope::Scope;
use crate::cell::Cell;
use crate::plan::{
    Addend, Aggregate, BlockId, Contribution, Memory, MemoryId, Outlet, Plan, Readers, TallyId, Trigger,
};

/// A key without members has no entry.
#[derive(Debug, Default)]
pub struct Tally {
    /// For `not` and `exists`.
    pub counts: HashMap<u64, i64>,
    pub groups: HashMap<u64, Groups>,
}

persist!(Tally { counts, groups });

/// The members of an aggregate.
#[derive(Debug)]
pub enum Groups {
    One(Group),
    ByKey(HashMap<Cell, Group>),
}

/// A member that joins a tally or leaves it.
#[derive(Debug, Default)]
struct Count {
    tally: TallyId,
    sign: i64,
    key: u64,
    group: Cell,
    member: Member,
}

/// What the tallies have yet to be told. The boxes are used again, so that a count is neither allocated nor moved.
#[derive(Debug, Default)]
pub struct Counts {
    untold: VecDeque<Box<Count>>,
    #[expect(clippy::vec_box, reason = "the boxes are what is used again")]
    spare: Vec<Box<Count>>,
    /// Whether they are kept back, to be told together.
    held: bool,
}

impl Count {
    fn place(&self) -> (TallyId, u64, Cell) {
        (self.tally, self.key, self.group)
    }

    /// Takes the match that is bound. False if it has no key.
    #[inline(always)]
    fn read(&mut self, tally: TallyId, sign: i64, contribution: &Contribution, scope: &mut Scope) -> bool {
        let Some(key) = scope.tie(&contribution.keys) else { return false };
        (self.tally, self.sign, self.key) = (tally, sign, key);
        self.group = contribution.group.as_ref().and_then(|key| scope.cell(key));
        self.member.read(contribution, scope);
        true
    }
}

impl Groups {
    pub fn new(aggregate: &Aggregate) -> Groups {
        if aggregate.key.is_some() {
            Groups::ByKey(HashMap::default())
        } else {
            Groups::One(Group::new(aggregate, aggregate.shrinks))
        }
    }

    /// Whether any member is left.
    #[inline(always)]
    pub fn add(&mut self, aggregate: &Aggregate, key: Cell, member: &Member, sign: i64, scope: &Scope) -> bool {
        let group = match self {
            Groups::One(group) => group,
            Groups::ByKey(groups) => groups.entry(key).or_insert_with(|| Group::new(aggregate, aggregate.shrinks)),
        };
        group.add(aggregate, member, sign, scope);
        let emptied = group.is_empty();
        match self {
            Groups::ByKey(groups) if emptied => groups.remove(&key).is_some() && !groups.is_empty(),
            _ => !emptied,
        }
    }

    /// Sets the aggregate's locals to one group's values. False if there is no such match.
    #[inline(always)]
    pub fn bind(&mut self, aggregate: &Aggregate, key: Cell, scope: &mut Scope) -> bool {
        let group = match self {
            Groups::One(group) => Some(group),
            Groups::ByKey(groups) => groups.get_mut(&key),
        };
        aggregate.key.into_iter().for_each(|local| scope.locals[local] = key);
        group.is_some_and(|group| group.bind(aggregate, scope))
    }

    /// In no order: matches are sorted before they fire.
    pub fn keys(&self) -> SmallVec<[Cell; 1]> {
        match self {
            Groups::One(_) => SmallVec::new(),
            Groups::ByKey(groups) => groups.keys().copied().collect(),
        }
    }
}

impl Engine {
    /// Notes a match inside a tallied condition. The tally is told once the search is over.
    pub fn contribute(&mut self, tally: TallyId, contribution: &Contribution) {
        let mut count = self.counts.spare.pop().unwrap_or_default();
        if count.read(tally, self.pass.sign, contribution, &mut self.scope) {
            self.counts.untold.push_back(count);
        } else {
            self.counts.spare.push(count);
        }
    }

    /// Tells a tally at once of the bound row, which is a member all by itself, and follows what that changes.
    #[inline(always)]
    pub fn count_row(&mut self, plan: &Plan, memory: &Memory, trigger: &Trigger, id: MemoryId, sign: i64) {
        if self.counts.held {
            return self.follow(plan, trigger.block, &[], sign);
        }
        if let Some(addend) = &memory.addend
            && self.tallies[addend.tally].add_unnoticed(addend, self.scope.rings[id].current(), &self.scope.rings, sign)
        {
            return;
        }
        self.count_match(plan, trigger.block, sign);
    }

    #[inline(never)]
    fn count_match(&mut self, plan: &Plan, block: BlockId, sign: i64) {
        let Outlet::Tally(tally, contribution) = &plan.blocks[block].outlet else { return };
        let mut count = self.counts.spare.pop().unwrap_or_default();
        if count.read(*tally, sign, contribution, &mut self.scope) {
            self.update_tally(plan, &count);
        }
        self.counts.spare.push(count);
        self.update_tallies(plan);
    }

    /// Tells the tallies, and follows what that changes.
    #[inline(always)]
    pub fn update_tallies(&mut self, plan: &Plan) {
        if !self.counts.untold.is_empty() && !self.counts.held {
            self.tell_tallies(plan);
        }
    }

    #[inline(never)]
    fn tell_tallies(&mut self, plan: &Plan) {
        while let Some(count) = self.counts.untold.pop_front() {
            self.update_tally(plan, &count);
            self.counts.spare.push(count);
        }
    }

    /// Makes many changes as one, so that each group is read once before them all and once after, and not for each member.
    pub fn together(&mut self, plan: &Plan, change: impl FnOnce(&mut Engine)) {
        self.counts.held = true;
        change(self);
        self.counts.held = false;
        while !self.counts.untold.is_empty() {
            let mut counts = Vec::from(std::mem::take(&mut self.counts.untold));
            counts.sort_by_key(|count| count.place());
            for counts in counts.chunk_by(|one, other| one.place() == other.place()) {
                self.follow_group(plan, &counts[0], -1);
                counts.iter().for_each(|count| self.count(plan, count));
                self.follow_group(plan, &counts[0], 1);
            }
        }
    }

    /// Tells the tallies, before anything has read them.
    pub fn fill_tallies(&mut self, plan: &Plan) {
        while let Some(count) = self.counts.untold.pop_front() {
            self.count(plan, &count);
        }
    }

    #[inline(always)]
    fn update_tally(&mut self, plan: &Plan, count: &Count) {
        if may_be_read(plan.tallies[count.tally].readers, count.key, &self.scope.rings) {
            self.follow_count(plan, count)
        } else {
            self.count(plan, count)
        }
    }

    #[inline(never)]
    fn follow_count(&mut self, plan: &Plan, count: &Count) {
        let tally = &plan.tallies[count.tally];
        // A `not` or an `exists` only minds its first member and its last.
        if tally.aggregate.is_none()
            && self.tallies[count.tally].counts.get(&count.key).is_some_and(|members| members + count.sign != 0)
        {
            return self.count(plan, count);
        }
        if !tally.irreversible || self.minds_breaks(plan, tally.block) {
            self.follow_group(plan, count, -1);
        }
        self.count(plan, count);
        self.follow_group(plan, count, 1);
    }

    /// Reports the matches that read the group of a count.
    #[inline]
    fn follow_group(&mut self, plan: &Plan, count: &Count, sign: i64) {
        let tally = &plan.tallies[count.tally];
        let Some(steps) = &tally.steps else { return };
        match &tally.key_locals[..] {
            [only] => self.scope.locals[*only] = Some(count.key),
            locals => locals
                .iter()
                .zip(self.scope.heap.items(count.key))
                .for_each(|(&local, &cell)| self.scope.locals[local] = cell),
        }
        tally.group_local.into_iter().for_each(|local| self.scope.locals[local] = count.group);
        self.follow(plan, tally.block, steps, sign);
    }

    #[inline(never)]
    fn count(&mut self, plan: &Plan, count: &Count) {
        let tally = &mut self.tallies[count.tally];
        let Some(aggregate) = plan.tallies[count.tally].aggregate.map(|id| &plan.aggregates[id]) else {
            return tally.count(count);
        };
        match tally.groups.get_mut(&count.key) {
            Some(Groups::One(group)) if group.members + count.sign > 0 => {
                group.add(aggregate, &count.member, count.sign, &self.scope)
            }
            _ => tally.add(aggregate, count, &self.scope),
        }
    }
}

/// False if no match can read the members of a key.
#[inline(always)]
fn may_be_read(readers: Readers, key: u64, rings: &[Ring]) -> bool {
    let Readers::Rows(memory, at) = readers else { return matches!(readers, Readers::Any) };
    let ring = &rings[memory];
    (ring.tail..ring.head).any(|position| ring.word(position, at) == key)
}

impl Tally {
    /// Adds a row to its group, or takes it out. False, with nothing done, if a match may read that group.
    #[inline(always)]
    pub fn add_unnoticed(&mut self, addend: &Addend, row: &[u64], rings: &[Ring], sign: i64) -> bool {
        let Some(key) = addend.key.map_or(Some(0), |key| key.read(row)) else { return true };
        if may_be_read(addend.readers, key, rings) {
            return false;
        }
        match self.groups.get_mut(&key) {
            Some(Groups::One(group)) if group.members + sign > 0 => group.add_row(addend, row, sign),
            _ => self.begin_or_end(addend, key, row),
        }
        true
    }

    /// Makes a group of its first row, or drops one that loses its last.
    #[inline(never)]
    fn begin_or_end(&mut self, addend: &Addend, key: u64, row: &[u64]) {
        match self.groups.entry(key) {
            Entry::Occupied(entry) => drop(entry.remove()),
            Entry::Vacant(entry) => {
                let mut group = Group::new(&addend.aggregate, addend.aggregate.shrinks);
                group.add_row(addend, row, 1);
                entry.insert(Groups::One(group));
            }
        }
    }

    #[inline(never)]
    fn count(&mut self, count: &Count) {
        match self.counts.entry(count.key) {
            Entry::Vacant(entry) => drop(entry.insert(count.sign)),
            Entry::Occupied(entry) if *entry.get() == -count.sign => drop(entry.remove()),
            Entry::Occupied(mut entry) => *entry.get_mut() += count.sign,
        }
    }

    #[inline(never)]
    fn add(&mut self, aggregate: &Aggregate, count: &Count, scope: &Scope) {
        let groups = self.groups.entry(count.key).or_insert_with(|| Groups::new(aggregate));
        if !groups.add(aggregate, count.group, &count.member, count.sign, scope) {
            self.groups.remove(&count.key);
        }
    }
}

impl Persist for Groups {
    fn save(&self, sink: &mut impl Sink) {
        matches!(self, Groups::One(_)).save(sink);
        match self {
            Groups::One(group) => group.save(sink),
            Groups::ByKey(groups) => groups.save(sink),
        }
    }

    fn load(words: &mut &[u64]) -> Option<Self> {
        if bool::load(words)? { Persist::load(words).map(Groups::One) } else { Persist::load(words).map(Groups::ByKey) }
    }
}
