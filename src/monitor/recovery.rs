//! Where each of a monitor's rule groups gets its state from: a checkpoint, or the log.

use std::collections::BTreeSet;
use std::sync::Arc;

use whilst_query::program::Meaning;
use whilst_query::{Beginning, Checkpoint, Evaluator, GroupPlan, Plan, Position, Source};
use whilst_storage::model::Timestamp;
use whilst_storage::{Snapshot, StreamInfo};

use super::checkpoints;
use super::edition::Planned;
use super::state::State;
use crate::Result;
use crate::feed::is_source;

/// The newest of a monitor's checkpoints that can be read.
#[derive(Default)]
pub(super) struct Saved {
    checkpoint: Checkpoint,
    at: Option<Position>,
    /// How many of the monitor's checkpoints are no newer.
    pub readable: usize,
}

impl Saved {
    /// `stored` gives the rules as they were when it was taken, which only version 1 needs.
    pub fn read<'p>(
        snapshot: &Snapshot,
        monitor: &str,
        state: &State,
        stored: impl Fn() -> Option<&'p Planned>,
    ) -> Result<Saved> {
        for (index, listed) in state.checkpoints.iter().enumerate().rev() {
            let Some(bytes) = checkpoints::read(snapshot, monitor, listed.id)? else { continue };
            let current = Checkpoint::from_bytes(&bytes);
            let migrated = || Checkpoint::from_version_1(&bytes, &stored().filter(|it| !it.is_retyped(snapshot))?.plan);
            if let Some(checkpoint) = current.or_else(migrated) {
                return Ok(Saved { checkpoint, at: Some(listed.at), readable: index + 1 });
            }
        }
        Ok(Saved::default())
    }

    pub fn of(&self, group: &GroupPlan) -> Option<Beginning<'_>> {
        Some(Beginning::Saved(self.checkpoint.section(group.meaning())?, self.at?))
    }
}

/// A monitor's stored past, as far as it bears on how its rules begin.
#[derive(Clone, Copy)]
pub(super) struct Recovery<'a> {
    pub snapshot: &'a Snapshot,
    pub monitor: &'a str,
    pub state: &'a State,
    pub plan: &'a Arc<Plan>,
}

/// What retention has removed of a source that a rule group needs, and up to which time.
#[derive(Debug, Clone, Copy)]
pub(super) struct Gap<'p> {
    pub group: &'p GroupPlan,
    pub source: &'p Source,
    pub end: i64,
}

impl<'a> Recovery<'a> {
    /// From its lookback before an instant, or from the origin.
    pub fn rereading(self, group: &GroupPlan, instant: i64) -> Beginning<'static> {
        Beginning::Fresh { events_from: self.state.look_back(instant, group.lookback()) }
    }

    /// For new or changed rules.
    pub fn warming_up(self, group: &'a GroupPlan) -> Beginning<'static> {
        let (state, warm_up) = (self.state, group.warm_up());
        let events_from = state.look_back(state.done.time, warm_up.map(|it| it.wanted));
        let is_whole = state.marks.origin.is_none_or(|origin| events_from <= origin.time);
        let known_from =
            self.gaps(group, events_from).map(|gap| gap.end).chain((!is_whole).then_some(events_from)).max();
        let exact_from = known_from.zip(warm_up).map_or(i64::MIN, |(from, it)| from.saturating_add(it.needed));
        Beginning::WarmUp { events_from, exact_from }
    }

    /// The earliest time without which new or changed rules could be wrong.
    pub fn needed_to_warm_up(self, group: &GroupPlan) -> i64 {
        self.state.look_back(self.state.done.time, group.warm_up().map(|it| it.needed))
    }

    /// Of a rule group that reads the log from this time on.
    pub fn gaps(self, group: &'a GroupPlan, from: i64) -> impl Iterator<Item = Gap<'a>> {
        let from = Timestamp::from_nanos(from).max(Timestamp::MIN);
        let held = self.snapshot.monitor(self.monitor).map_or(&[][..], |stored| &stored.needs);
        let gap = move |info: StreamInfo| {
            let source = group.sources().map(|index| &self.plan.sources()[index]).find(|it| is_source(&info, it))?;
            let name = &info.def.name;
            let was_held = held.iter().any(|(of, since)| of == name && Timestamp::MIN < *since && *since <= from);
            // A removed version of a fact may have been in force long after its own time.
            let removed = info.removed.filter(|removed| removed.end >= from || !(info.def.is_event() || was_held))?;
            Some(Gap { group, source, end: removed.end.as_nanos() })
        };
        self.snapshot.streams().into_iter().filter_map(gap)
    }

    /// Each group that is wanted as it was: from the checkpoint, or else from the log.
    pub fn as_before<'s>(self, saved: &'s Saved, is_wanted: impl Fn(&GroupPlan) -> bool) -> Vec<Beginning<'s>> {
        let beginning = |group: &Arc<GroupPlan>| match is_wanted(group) {
            true => saved.of(group).unwrap_or_else(|| self.rereading(group, self.state.done.time)),
            false => Beginning::Off,
        };
        self.plan.groups().iter().map(beginning).collect()
    }

    /// A group whose section turns out to be unreadable begins from the log instead.
    ///
    /// There is none until the monitor has got to its origin, which an earlier row can still move.
    pub fn evaluator(self, beginnings: &mut [Beginning<'_>]) -> Option<Evaluator> {
        let origin = Timestamp::from_nanos(self.state.marks.origin.filter(|origin| *origin <= self.state.done)?.time);
        loop {
            let (evaluator, unreadable) = Evaluator::resume(Arc::clone(self.plan), origin, beginnings);
            if unreadable.is_empty() {
                return Some(evaluator);
            }
            for group in unreadable {
                beginnings[group] = self.rereading(&self.plan.groups()[group], self.state.done.time);
            }
        }
    }
}

pub(super) fn meanings(plan: &Plan) -> BTreeSet<Meaning> {
    plan.groups().iter().map(|group| group.meaning()).collect()
}
