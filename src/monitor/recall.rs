//! Rebuilding what a monitor's rules know, from the log.
//!
//! The log does not say how the monitor saw it, but three things that the monitor stored do: its origin, its late
//! events, and where it met undated facts. With those, the rows are fed again in time order and in silence.

use std::sync::Arc;

use whilst_query::{Beginning, GroupPlan, Need, Position, Source};
use whilst_storage::model::{Arrives, Batch, Timestamp};
use whilst_storage::{Entries, List};

use super::edition::meetings;
use super::inbox::select;
use super::late::LateEvent;
use super::recovery::{Recovery, Saved};
use super::state::State;
use crate::Result;
use crate::feed::Feed;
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
    let Recovery { snapshot, monitor, state: State { marks, seq: last, .. }, plan } = recovery;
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
    let lacking =
        || plan.sources().iter().enumerate().zip(&lacks).filter_map(|(source, lack)| Some((source, (*lack)?)));
    let met_since = lacking().filter(|((_, source), _)| source.def.is_undated()).map(|(_, (since, _))| since).min();
    let met: Arc<[Position]> = met_since.map_or(Ok(Vec::new()), |since| meetings(snapshot, monitor, since))?.into();
    let first_met = met.first().map_or(last + 1, |first| first.seq);
    let feed = |source: &Source, from: i64, seqs| {
        let from = Timestamp::from_nanos(from).max(Timestamp::MIN);
        Feed::open(snapshot, source, &Need { entry: from..=Timestamp::MAX, end_from: from }, seqs)
    };
    for ((index, source), (since, after)) in lacking() {
        // A row before the origin was late, though it is not listed if the rules of its day did not read it.
        let floor = marks.origin.map_or(marks.now, |origin| origin.time).max(after.time);
        let from = if source.def.is_event() { floor.max(since) } else { floor };
        if source.def.is_undated() && after == Position::START {
            for facts in feed(source, from, 0..=first_met - 1)? {
                recalled.driver.add_first_facts(index, facts?);
            }
        }
        let feed = feed(source, from, if source.def.is_undated() { first_met } else { 0 }..=*last)?;
        recalled.rows += feed.rows();
        recalled.gaps.extend(feed.gap().map(|end| (index, end)));
        let past = Past {
            feed,
            monitor: monitor.to_owned(),
            arrives: source.def.arrives,
            after,
            met: source.def.is_undated().then(|| Arc::clone(&met)),
            late: snapshot.entries_marked(monitor, List::Late, from..=i64::MAX)?,
            next_late: None,
        };
        recalled.driver.set_backlog(index, Box::new(past));
    }
    Ok(recalled)
}

/// One source's rows as the monitor took them.
struct Past {
    feed: Feed,
    monitor: String,
    arrives: Arrives,
    after: Position,
    /// For undated facts, the first of those met at each time.
    met: Option<Arc<[Position]>>,
    /// Of all sources, in the same order as the rows.
    late: Entries,
    next_late: Option<Position>,
}

impl Past {
    fn sift(&mut self, mut rows: Batch) -> Result<Option<Batch>> {
        if let Some(met) = &self.met {
            let time = |seq: i64| met[met.partition_point(|first| first.seq <= seq as u64).saturating_sub(1)].time;
            rows.start = rows.seq.to_vec().into_iter().map(time).collect::<Vec<_>>().into();
        }
        let late = self.late_through(Position::of_row(&rows, self.arrives, rows.len() - 1))?;
        if late.is_empty() && Position::of_row(&rows, self.arrives, 0) > self.after {
            return Ok(Some(rows));
        }
        let is_kept = |&row: &u32| {
            let place = Position::of_row(&rows, self.arrives, row as usize);
            place > self.after && late.binary_search(&place).is_err()
        };
        Ok(select(&rows, &(0..rows.len() as u32).filter(is_kept).collect::<Vec<_>>()))
    }

    fn late_through(&mut self, last: Position) -> Result<Vec<Position>> {
        let mut late = Vec::new();
        loop {
            if self.next_late.is_none() {
                let Some(entry) = self.late.next().transpose()? else { return Ok(late) };
                self.next_late = Some(LateEvent::decode(&self.monitor, &entry)?.place);
            }
            match self.next_late.take_if(|place| *place <= last) {
                Some(place) => late.push(place),
                None => return Ok(late),
            }
        }
    }
}

impl Iterator for Past {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        loop {
            if let Some(rows) = self.feed.next()?.and_then(|rows| self.sift(rows)).transpose() {
                return Some(rows);
            }
        }
    }
}
