//! Rebuilding what a monitor's rules know, from the log.
//!
//! The log does not say how the monitor saw it, but three things that the monitor stored do: its origin, its late
//! events, and where it met undated facts. With those, the rows are fed again in time order and in silence.

use std::sync::Arc;

use whilst_query::{Evaluator, Need, Plan, Source};
use whilst_storage::model::{Arrives, Batch, Timestamp, silences};
use whilst_storage::{Entries, List, Snapshot};

use super::edition::meetings;
use super::inbox::select;
use super::state::Checkpoint;
use super::{LateEvent, State};
use crate::feed::Feed;
use crate::live::{Cut, Driver, look_back};
use crate::{Error, ErrorKind, Result};

pub(super) struct Recall<'a> {
    pub snapshot: &'a Snapshot,
    pub monitor: &'a str,
    pub state: &'a State,
    pub plan: &'a Arc<Plan>,
    pub max_memory: Option<usize>,
}

/// A driver with the monitor's past queued in it.
pub(crate) struct Recalled {
    pub driver: Driver,
    /// About how many rows that is.
    pub rows: u64,
    /// The sources that retention has cut into, and how far.
    pub gaps: Vec<(usize, i64)>,
}

impl Recall<'_> {
    /// From the newest checkpoint that can be read, if there is one, with its place among the checkpoints.
    pub fn at_checkpoint(&self) -> Result<Option<(Driver, usize)>> {
        for (index, checkpoint) in self.state.checkpoints.iter().enumerate().rev() {
            if let Some(evaluator) = self.restore(checkpoint)? {
                let mut driver = Driver::new(Arc::clone(self.plan), self.quiet(), self.max_memory);
                driver.resume(evaluator, checkpoint.at);
                return Ok(Some((self.fill(driver, checkpoint.at.time, checkpoint.at)?.driver, index)));
            }
        }
        Ok(None)
    }

    /// From the lookback before where the monitor has got to, or from the origin.
    pub fn at_lookback(&self) -> Result<Driver> {
        Ok(self.exact_from(self.state.done.time, self.quiet())?.driver)
    }

    /// Exact from an instant on, and silent up to a cut that is no earlier.
    pub fn exact_from(&self, time: i64, quiet: Cut) -> Result<Recalled> {
        let silences = silences(&self.state.marks.stretches);
        let since = self.plan.lookback().map_or(i64::MIN, |lookback| look_back(time, lookback, silences));
        self.fill(Driver::new(Arc::clone(self.plan), quiet, self.max_memory), since, Cut::START)
    }

    fn quiet(&self) -> Cut {
        self.state.done.max(self.state.start)
    }

    fn restore(&self, checkpoint: &Checkpoint) -> Result<Option<Evaluator>> {
        let entries = self.snapshot.entries(self.monitor, List::Checkpoints, checkpoint.id.saturating_sub(1));
        match entries.and_then(|mut entries| entries.next().transpose()).map_err(Error::from) {
            Ok(Some(entry)) if entry.id == checkpoint.id => {
                Ok(Evaluator::restore(Arc::clone(self.plan), &entry.bytes).ok())
            }
            Err(error) if error.kind() != ErrorKind::Corrupt => Err(error),
            _ => Ok(None),
        }
    }

    /// Queues the events that enter from `since` on and every fact, but nothing up to `after`, which is in already.
    fn fill(&self, driver: Driver, since: i64, after: Cut) -> Result<Recalled> {
        let State { marks, seq: last, .. } = self.state;
        let mut recalled = Recalled { driver, rows: 0, gaps: Vec::new() };
        recalled.driver.set_origin(marks.origin);
        recalled.driver.set_stretches(&marks.stretches);
        let reads_undated = self.plan.sources().iter().any(|source| source.def.is_undated());
        let met: Arc<[Cut]> =
            if reads_undated { meetings(self.snapshot, self.monitor, since)?.into() } else { [].into() };
        let first_met = met.first().map_or(last + 1, |first| first.seq);
        // A row before the origin was late, though it is not listed if the rules of its day did not read it.
        let floor = marks.origin.map_or(marks.now, |origin| origin.time).max(after.time);
        for (index, source) in self.plan.sources().iter().enumerate() {
            let (from, first) = match (source.def.is_event(), source.def.is_undated()) {
                (true, _) => (floor.max(since), 0),
                (_, false) => (floor, 0),
                (_, true) => (floor, first_met),
            };
            if source.def.is_undated() && after == Cut::START {
                for facts in self.feed(source, from, 0..=first_met - 1)? {
                    recalled.driver.add_first_facts(index, facts?);
                }
            }
            let feed = self.feed(source, from, first..=*last)?;
            recalled.rows += feed.rows();
            recalled.gaps.extend(feed.gap().map(|end| (index, end)));
            let late = self.snapshot.entries_marked(self.monitor, List::Late, from..=i64::MAX)?;
            let past = Past {
                feed,
                monitor: self.monitor.to_owned(),
                arrives: source.def.arrives,
                after,
                met: source.def.is_undated().then(|| Arc::clone(&met)),
                late,
                next_late: None,
            };
            recalled.driver.set_backlog(index, Box::new(past));
        }
        Ok(recalled)
    }

    fn feed(&self, source: &Source, from: i64, seqs: std::ops::RangeInclusive<u64>) -> Result<Feed> {
        let from = Timestamp::from_nanos(from).max(Timestamp::MIN);
        Feed::open(self.snapshot, source, &Need { entry: from..=Timestamp::MAX, end_from: from }, seqs)
    }
}

/// One source's rows as the monitor took them.
struct Past {
    feed: Feed,
    monitor: String,
    arrives: Arrives,
    after: Cut,
    /// For undated facts, the first of those met at each time.
    met: Option<Arc<[Cut]>>,
    /// Of all sources, in the same order as the rows.
    late: Entries,
    next_late: Option<Cut>,
}

impl Past {
    fn sift(&mut self, mut rows: Batch) -> Result<Option<Batch>> {
        if let Some(met) = &self.met {
            let time = |seq: i64| met[met.partition_point(|first| first.seq <= seq as u64).saturating_sub(1)].time;
            rows.start = rows.seq.to_vec().into_iter().map(time).collect::<Vec<_>>().into();
        }
        let late = self.late_through(Cut::of_row(&rows, self.arrives, rows.len() - 1))?;
        if late.is_empty() && Cut::of_row(&rows, self.arrives, 0) > self.after {
            return Ok(Some(rows));
        }
        let is_kept = |&row: &u32| {
            let place = Cut::of_row(&rows, self.arrives, row as usize);
            place > self.after && late.binary_search(&place).is_err()
        };
        Ok(select(&rows, &(0..rows.len() as u32).filter(is_kept).collect::<Vec<_>>()))
    }

    fn late_through(&mut self, last: Cut) -> Result<Vec<Cut>> {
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
