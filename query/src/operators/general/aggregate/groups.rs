//! All the groups of an aggregate.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::group::Group;
use super::member::Member;
use crate::cell::Cell;
use crate::expr::Scope;
use crate::plan::{Aggregate, Screen};
use crate::state::{Held, Inspector};

#[derive(Debug)]
pub enum Groups {
    One(Group),
    ByKey(HashMap<Cell, Group>),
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
        let emptied = group.members() == 0;
        match self {
            Groups::ByKey(groups) if emptied => groups.remove(&key).is_some() && !groups.is_empty(),
            _ => !emptied,
        }
    }

    pub fn put(&mut self, key: Cell, group: Group) {
        match self {
            Groups::One(only) => *only = group,
            Groups::ByKey(groups) => drop(groups.insert(key, group)),
        }
    }

    pub fn take(&mut self, key: Cell) -> Option<Group> {
        if let Groups::ByKey(groups) = self { groups.remove(&key) } else { None }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Groups::ByKey(groups) if groups.is_empty())
    }

    /// Sets the aggregate's locals to one group's values. False if there is no such match.
    #[inline(always)]
    pub fn bind(&mut self, aggregate: &Aggregate, screen: &Screen, key: Cell, scope: &mut Scope) -> bool {
        let group = match self {
            Groups::One(group) => Some(group),
            Groups::ByKey(groups) => groups.get_mut(&key),
        };
        scope.set_group(aggregate, key);
        group.is_some_and(|group| group.bind(aggregate, screen, scope))
    }

    /// In no order: matches are sorted before they fire.
    pub fn keys(&self) -> SmallVec<[Cell; 1]> {
        match self {
            Groups::One(_) => SmallVec::new(),
            Groups::ByKey(groups) => groups.keys().copied().collect(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Cell, &Group)> {
        let (only, keyed) = match self {
            Groups::One(group) => (Some((None, group)), None),
            Groups::ByKey(groups) => (None, Some(groups)),
        };
        only.into_iter().chain(keyed.into_iter().flatten().map(|(key, group)| (*key, group)))
    }
}

impl Held for Groups {
    fn show(&self, to: &mut impl Inspector) {
        match self {
            Groups::One(group) => group.show(to),
            Groups::ByKey(groups) => groups.show(to),
        }
    }
}
