//! Running aggregates: nested conditions whose members are counted by key as they come and go.
//!
//! In `Customer( $n : name )  not Order( customer == $n )` the number of orders is kept for each customer.
//!
//! Invariant: no total changes during a search. What a search finds for one is queued until it is over.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::aggregate::{Group, Groups, Member};
use super::clock::{Alarm, Clock};
use super::sessions::Sessions;
use crate::cell::Cell;
use crate::checkpoint::Values;
use crate::checkpoint::saved::{self, Datum, State, Summary};
use crate::expr::Scope;
use crate::plan::{Aggregate, Contribution, DirectInput, FunctionKind, GroupPlan, Keeps, Readers, RunningId};
use crate::state::{Held, Inspector, Ring, held};

#[derive(Debug)]
pub struct RunningAggregates {
    totals: Vec<Totals>,
    queued: VecDeque<Box<Update>>,
    /// The boxes are used again, so that an update is neither allocated nor moved.
    #[expect(clippy::vec_box, reason = "the boxes are what is used again")]
    spare: Vec<Box<Update>>,
    /// Whether updates are kept back, to be applied together.
    is_held: bool,
}

/// A key without members has no entry.
#[derive(Debug, Default)]
struct Totals {
    /// For `not` and `exists`.
    counts: HashMap<u64, i64>,
    groups: HashMap<u64, Groups>,
    sessions: Sessions,
}

held!(Totals { counts, groups, sessions });

/// A member that joins a running aggregate or leaves it.
#[derive(Debug, Default)]
pub struct Update {
    id: RunningId,
    sign: i64,
    key: u64,
    group: Cell,
    member: Member,
}

impl Update {
    /// Its running aggregate, its key there, and its group.
    #[inline]
    pub fn place(&self) -> (RunningId, u64, Cell) {
        (self.id, self.key, self.group)
    }
}

impl RunningAggregates {
    pub fn new(plan: &GroupPlan) -> RunningAggregates {
        let totals = plan.running.iter().map(|_| Totals::default()).collect();
        RunningAggregates { totals, queued: VecDeque::new(), spare: Vec::new(), is_held: false }
    }

    #[inline(always)]
    pub fn has_members(&self, id: RunningId, key: u64) -> bool {
        self.totals[id].counts.contains_key(&key)
    }

    #[inline(always)]
    pub fn groups(&mut self, id: RunningId, key: u64) -> Option<&mut Groups> {
        self.totals[id].groups.get_mut(&key)
    }

    pub fn sessions(&mut self, id: RunningId) -> &mut Sessions {
        &mut self.totals[id].sessions
    }

    /// For a session, as is the next. Nothing ties those to the outside, so their key is 0.
    pub fn put_group(&mut self, id: RunningId, key: Cell, group: Group) {
        self.totals[id].groups.entry(0).or_insert_with(|| Groups::ByKey(HashMap::default())).put(key, group);
    }

    pub fn take_group(&mut self, id: RunningId, key: Cell) -> Option<Group> {
        let groups = &mut self.totals[id].groups;
        let group = groups.get_mut(&0)?.take(key);
        groups.retain(|_, groups| !groups.is_empty());
        group
    }

    /// The update for the match that is bound, unless it has no key. Hand it to [`queue`](Self::queue) or [`recycle`](Self::recycle).
    #[inline(always)]
    pub fn update(
        &mut self,
        id: RunningId,
        sign: i64,
        contribution: &Contribution,
        scope: &mut Scope,
    ) -> Option<Box<Update>> {
        let key = scope.tie(&contribution.keys)?;
        let mut update = self.spare.pop().unwrap_or_default();
        (update.id, update.sign, update.key) = (id, sign, key);
        update.group = contribution.group.as_ref().and_then(|key| scope.cell(key));
        update.member.read(contribution, scope);
        Some(update)
    }

    #[inline]
    pub fn queue(&mut self, update: Box<Update>) {
        self.queued.push_back(update);
    }

    #[inline]
    pub fn recycle(&mut self, update: Box<Update>) {
        self.spare.push(update);
    }

    #[inline(always)]
    pub fn is_held(&self) -> bool {
        self.is_held
    }

    pub fn hold(&mut self, is_held: bool) {
        self.is_held = is_held;
    }

    #[inline(always)]
    pub fn has_queued(&self) -> bool {
        !self.queued.is_empty()
    }

    #[inline]
    pub fn next_queued(&mut self) -> Option<Box<Update>> {
        self.queued.pop_front()
    }

    /// Whether an update leaves a `not` or an `exists` with the members that it had, but for their number.
    #[inline]
    pub fn keeps_verdict(&self, update: &Update) -> bool {
        self.totals[update.id].counts.get(&update.key).is_some_and(|members| members + update.sign != 0)
    }

    #[inline(never)]
    pub fn apply(&mut self, plan: &GroupPlan, update: &Update, scope: &Scope, clock: &mut Clock) {
        let totals = &mut self.totals[update.id];
        let Some(aggregate) = plan.running[update.id].aggregate.map(|id| &plan.aggregates[id]) else {
            return totals.count(update);
        };
        match (totals.groups.get_mut(&update.key), plan.running[update.id].session_gap) {
            (Some(Groups::One(group)), _) if group.members() + update.sign > 0 => {
                group.add(aggregate, &update.member, update.sign, scope)
            }
            (_, Some(gap)) => {
                let session = (update.group.unwrap_or_default(), clock.now().saturating_add(gap));
                totals.sessions.extend(aggregate, session, &update.member, scope);
                totals.sessions.await_end(update.id, clock);
            }
            _ => totals.add(aggregate, update, scope),
        }
    }

    /// Adds a row to its group, or takes it out. False, with nothing done, if a match may read that group.
    #[inline(always)]
    pub fn add_unnoticed(&mut self, input: &DirectInput, row: &[u64], rings: &[Ring], sign: i64) -> bool {
        let Some(key) = input.key.map_or(Some(0), |key| key.read(row)) else { return true };
        if may_be_read(input.readers, key, rings) {
            return false;
        }
        let totals = &mut self.totals[input.running];
        match totals.groups.get_mut(&key) {
            Some(Groups::One(group)) if group.members() + sign > 0 => group.add_row(input, row, sign),
            _ => totals.begin_or_end(input, key, row),
        }
        true
    }

    pub fn show(&self, plan: &GroupPlan, to: &mut impl Inspector) {
        self.totals.iter().zip(&plan.running).for_each(|(totals, own)| totals.show(to.of(own.place.rule)));
    }

    pub fn save(&self, plan: &GroupPlan, id: RunningId, values: Values<'_>) -> State {
        let (totals, own) = (&self.totals[id], &plan.running[id]);
        let key = |key: &u64| values.tie(*key, &own.key_types);
        let Some(aggregate) = own.aggregate.map(|id| &plan.aggregates[id]) else {
            return State::Counts(totals.counts.iter().map(|(tie, count)| (key(tie), *count)).collect());
        };
        let groups = totals.groups.iter().flat_map(|(tie, groups)| groups.iter().map(move |group| (tie, group)));
        State::Totals(groups.map(|(tie, (of, group))| group.save(aggregate, key(tie), of, values)).collect())
    }

    pub fn save_sessions(&self, plan: &GroupPlan, id: RunningId, values: Values<'_>) -> Option<State> {
        let aggregate = plan.running[id].session_gap.and(plan.running[id].aggregate)?;
        Some(State::Sessions(self.totals[id].sessions.save(&plan.aggregates[aggregate], values)))
    }

    pub fn restore(
        &mut self,
        plan: &GroupPlan,
        id: RunningId,
        state: &State,
        scope: &mut Scope,
        clock: &mut Clock,
    ) -> Option<()> {
        let (totals, heap) = (&mut self.totals[id], scope.heap_mut());
        match (state, plan.running[id].aggregate.map(|id| &plan.aggregates[id])) {
            (State::Counts(all), None) => totals.counts.extend(all.iter().map(|(key, n)| (Datum::tie(key, heap), *n))),
            (State::Totals(all), Some(aggregate)) => {
                for saved in all.iter().map(|saved| fitted(plan, aggregate, saved)) {
                    let groups =
                        totals.groups.entry(Datum::tie(&saved.key, heap)).or_insert_with(|| Groups::new(aggregate));
                    groups.put(saved.group.cell(heap), Group::restore(aggregate, &saved, heap)?);
                }
            }
            (State::Sessions(all), Some(aggregate)) => {
                for (end, saved) in all {
                    totals.sessions.restore(aggregate, *end, &fitted(plan, aggregate, saved), heap)?;
                }
                totals.sessions.await_end(id, clock);
                if !totals.groups.is_empty() {
                    clock.set(&mut None, clock.now(), Alarm::SessionOver(id));
                }
            }
            _ => return None,
        }
        Some(())
    }
}

/// With the values that it keeps as their types are today.
fn fitted(plan: &GroupPlan, aggregate: &Aggregate, saved: &saved::Totals) -> saved::Totals {
    let mut saved = saved.clone();
    for member in &mut saved.kept {
        member.inputs = Datum::all_fitted(&member.inputs, &aggregate.input_types, &plan.types);
    }
    for (total, function) in saved.totals.iter_mut().zip(&aggregate.functions) {
        match &mut total.summary {
            Summary::Series { values, .. } => {
                values.iter_mut().for_each(|value| *value = value.fitted(&function.input_type, &plan.types));
            }
            // Format 1 kept every member for `first` and `last`.
            Summary::Nothing if function.is_in_order => {
                total.summary = end_of_members(&saved.kept, function.input, &function.kind);
            }
            _ => {}
        }
    }
    if aggregate.keeps != Keeps::All {
        saved.kept.truncate(1);
    }
    saved
}

fn end_of_members(members: &[saved::Member], input: usize, kind: &FunctionKind) -> Summary {
    let values = members.iter().filter_map(|member| member.inputs.get(input));
    let mut values = values.filter(|value| !matches!(value, Datum::Null)).cloned();
    let end = if matches!(kind, FunctionKind::First) { values.next() } else { values.next_back() };
    let zero = Summary::Doubles { fixed: 0, parts: Vec::new(), large: Vec::new(), above: 0, below: 0 };
    Summary::Series { values: Vec::from_iter(end), total: Box::new(zero) }
}

/// False if no match can read the members of a key.
#[inline(always)]
pub fn may_be_read(readers: Readers, key: u64, rings: &[Ring]) -> bool {
    let Readers::Rows(table, at) = readers else { return matches!(readers, Readers::Any) };
    let ring = &rings[table];
    ring.held().any(|number| ring.word(number, at) == key)
}

impl Totals {
    /// Makes a group of its first row, or drops one that loses its last.
    #[inline(never)]
    fn begin_or_end(&mut self, input: &DirectInput, key: u64, row: &[u64]) {
        match self.groups.entry(key) {
            Entry::Occupied(entry) => drop(entry.remove()),
            Entry::Vacant(entry) => {
                let mut group = Group::new(&input.aggregate, input.aggregate.shrinks);
                group.add_row(input, row, 1);
                entry.insert(Groups::One(group));
            }
        }
    }

    #[inline(never)]
    fn count(&mut self, update: &Update) {
        match self.counts.entry(update.key) {
            Entry::Vacant(entry) => drop(entry.insert(update.sign)),
            Entry::Occupied(entry) if *entry.get() == -update.sign => drop(entry.remove()),
            Entry::Occupied(mut entry) => *entry.get_mut() += update.sign,
        }
    }

    #[inline(never)]
    fn add(&mut self, aggregate: &Aggregate, update: &Update, scope: &Scope) {
        let groups = self.groups.entry(update.key).or_insert_with(|| Groups::new(aggregate));
        if !groups.add(aggregate, update.group, &update.member, update.sign, scope) {
            self.groups.remove(&update.key);
        }
    }
}

#[test]
fn the_members_that_format_1_kept_give_the_first_and_the_last_value() {
    let member = |value| saved::Member { order: Vec::new(), fingerprint: 0, inputs: vec![Datum::Long(0), value] };
    let members = [Datum::Null, Datum::Long(2), Datum::Long(3), Datum::Long(4), Datum::Null].map(member);
    for (kind, wanted) in [(FunctionKind::First, 2), (FunctionKind::Last, 4)] {
        let end = end_of_members(&members, 1, &kind);
        assert!(
            matches!(&end, Summary::Series { values, .. } if matches!(values[..], [Datum::Long(it)] if it == wanted))
        );
    }
}
