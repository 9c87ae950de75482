//! Rebuilding what a monitor's rules know, by feeding them the rows that it has read again, in order of time.

use std::ops::RangeInclusive;
use std::sync::Arc;

use whilst_query::{Beginning, GroupPlan, Position};
use whilst_storage::Snapshot;

use super::edition::meetings;
use super::recovery::{Recovery, Saved};
use super::state::State;
use crate::Result;
use crate::feed::{Dates, Feed};
use crate::live::Driver;

/// A driver with the monitor's past queued in it.
pub(crate) struct Recalled {
    pub driver: Driver,
    /// About how many rows that is.
    pub rows: u64,
    /// The sources that retention has cut into, and how far.
    pub gaps: Vec<(usize, i64)>,
}

/// The rule groups that are wanted as they were, brought to where the monitor has got.
pub(super) fn catch_up(
    recovery: Recovery<'_>,
    saved: &Saved,
    is_wanted: impl Fn(&GroupPlan) -> bool,
) -> Result<Driver> {
    let (state, mut beginnings) = (recovery.state, recovery.as_before(saved, is_wanted));
    let mut driver = recall(recovery, &mut beginnings, state.quiet(), state.settings.max_memory)?.driver;
    driver.run_to(state.done, &mut Vec::new())?;
    Ok(driver)
}

/// Queues what the rule groups lack, given how each begins. It is silent up to a position.
pub(super) fn recall(
    recovery: Recovery<'_>,
    beginnings: &mut [Beginning<'_>],
    quiet: Position,
    max_memory: Option<usize>,
) -> Result<Recalled> {
    let Recovery { state: State { marks, seq: last, .. }, plan, .. } = recovery;
    let mut recalled = Recalled { driver: Driver::new(Arc::clone(plan), quiet, max_memory), rows: 0, gaps: Vec::new() };
    recalled.driver.resume(recovery.evaluator(beginnings));
    recalled.driver.set_origin(marks.origin);
    recalled.driver.set_stretches(&marks.stretches);
    // By source: the time from which a group needs its events, and the position up to which all groups have its rows.
    let mut lacks = vec![None::<(i64, Position)>; plan.sources().len()];
    for (group, beginning) in plan.groups().iter().zip(&*beginnings) {
        let own = match *beginning {
            Beginning::Fresh { events_from } | Beginning::WarmUp { events_from, .. } => (events_from, Position::START),
            Beginning::Saved(_, at) => (at.time, at),
            Beginning::Off => continue,
        };
        for source in group.sources() {
            lacks[source] = Some(lacks[source].map_or(own, |(since, after)| (since.min(own.0), after.min(own.1))));
        }
    }
    // A table that was stored just before an edit holds from the beginning, although the monitor has not read it.
    let sees_new_tables =
        recovery.state.has_reached_origin() && beginnings.iter().any(|it| matches!(it, Beginning::WarmUp { .. }));
    for (source, (since, after)) in lacks.into_iter().enumerate().filter_map(|(source, lack)| Some((source, lack?))) {
        // Format 1 left out what came late, which may be earlier than its origin.
        let floor = marks.origin.map_or(marks.now, |origin| origin.time).max(after.time);
        let from = if plan.sources()[source].def.is_event() { floor.max(since) } else { floor };
        let first_facts = (after == Position::START).then_some(0..=if sees_new_tables { u64::MAX } else { *last });
        let (rows, gap) = queue_stored(recovery, source, from, first_facts, 0..=*last, &mut recalled.driver)?;
        recalled.rows += rows;
        recalled.gaps.extend(gap.map(|end| (source, end)));
    }
    Ok(recalled)
}

/// Queues those of some rows of a source that enter at or after a time, and of others the facts that hold from the beginning.
/// Gives about how many that is, and how far retention has cut into them.
pub(super) fn queue_stored(
    Recovery { snapshot, monitor, state, plan }: Recovery<'_>,
    index: usize,
    from: i64,
    first_facts: Option<RangeInclusive<u64>>,
    seqs: RangeInclusive<u64>,
    driver: &mut Driver,
) -> Result<(u64, Option<i64>)> {
    let source = &plan.sources()[index];
    let feed = if source.def.is_undated() {
        let dates = dates(snapshot, monitor, state, &source.def.name)?;
        let first = first_facts.map(|seqs| Feed::first_facts(snapshot, source, &dates, seqs)).transpose()?;
        first.into_iter().flatten().try_for_each(|facts| facts.map(|facts| driver.add_first_facts(index, facts)))?;
        Feed::changed_facts(snapshot, source, &dates, from, seqs)?
    } else {
        Feed::since(snapshot, source, from, seqs)?
    };
    let about = (feed.rows(), feed.gap());
    driver.add_backlog(index, Box::new(feed));
    Ok(about)
}

/// Of a type of undated facts. A monitor of format 1 keeps those that it met there where it met them.
pub(super) fn dates(snapshot: &Snapshot, monitor: &str, state: &State, type_name: &str) -> Result<Dates> {
    let met = if state.corrections.from == Some(i64::MIN) { Vec::new() } else { meetings(snapshot, monitor)? };
    Ok(Dates::new([met, snapshot.dates(type_name)?].concat()))
}
