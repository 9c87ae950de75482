//! Where a run is split, for threads and for other processes.
//!
//! Any instant is a starting point, given the lookback before it. The boundaries give each part about as many events.

use whilst_storage::balanced_boundaries;
use whilst_storage::model::Timestamp;

use super::job::{Job, Part};
use crate::Result;
use crate::feed::{Feed, is_source};

/// With fewer rows a part is not worth its start, and with more than the second, threads would wait for each other.
const LEAST_ROWS: u64 = 1 << 16;
const MOST_ROWS_ON_A_THREAD: u64 = 1 << 20;
/// How many times as long a part is as what is read again to warm it up: at least, and if every worker still gets one.
const LEAST_TO_WARM_UP: u64 = 4;
const USUAL_TO_WARM_UP: u64 = 32;

#[derive(Debug, Clone, Copy)]
pub(super) enum Aim {
    /// This many parts, whatever they cost.
    Parts(usize),
    /// What is fastest on so many threads, whose matches are taken in order as they come.
    Threads(usize),
    /// What is fastest on so many processes, each of which gives a part's matches at once.
    Workers(usize),
}

/// Why a job can only run whole, if that is so.
pub(super) fn obstacle(job: &Job) -> Option<String> {
    if job.plan.is_answered_at_end() {
        return Some("the query has a window, a fact or an unbounded condition, so it needs all its rows".to_owned());
    }
    job.lookback.is_none().then(|| job.why_unbounded())
}

/// The parts of `whole`, which has these feeds, in order. There is only one if more would be wrong.
pub(super) fn parts(job: &Job, whole: Part, feeds: &[Feed], aim: Aim) -> Result<Vec<Part>> {
    let lookback = job.lookback.filter(|_| !job.plan.is_answered_at_end()).map(i64::unsigned_abs);
    let Some((lookback, (first, last))) = lookback.zip(span(job, whole)) else { return Ok(vec![whole]) };
    let feeds_of = |events: bool| {
        let sources = feeds.iter().zip(job.plan.sources());
        sources.filter(move |(_, source)| source.def.is_event() == events).map(|(feed, _)| feed)
    };
    let [events, facts] = [true, false].map(|events| feeds_of(events).map(Feed::rows).sum::<u64>());
    // Each part reads every fact before it.
    let warm_ups = (last.as_nanos().abs_diff(first.as_nanos()) / lookback.max(1)).min(events / facts.max(1));
    let worthwhile = |workers: u64, wanted: u64| {
        let most = (events / LEAST_ROWS).min(warm_ups / LEAST_TO_WARM_UP);
        let count = wanted.min(warm_ups / USUAL_TO_WARM_UP).max(workers).min(most);
        // In a burst, parts of equal counts can be far shorter than their lookback, and would each read it all again.
        (if count > workers { count - count % workers } else { count }, lookback)
    };
    let (count, shortest) = match aim {
        Aim::Parts(count) => (count as u64, 0),
        Aim::Threads(..=1) | Aim::Workers(..=1) => (1, 0),
        Aim::Threads(n) => worthwhile(n as u64, (events / MOST_ROWS_ON_A_THREAD).max((n as u64).saturating_mul(2))),
        Aim::Workers(n) => worthwhile(n as u64, (n as u64).saturating_mul(4)),
    };
    if count <= 1 {
        return Ok(vec![whole]);
    }
    let scans: Vec<_> = feeds_of(true).map(Feed::scan).collect();
    let (mut parts, mut from) = (Vec::new(), whole.from);
    for boundary in balanced_boundaries(&scans, first..=last, count)?.into_iter().map(Timestamp::as_nanos) {
        if boundary.abs_diff(from.unwrap_or(first.as_nanos())) >= shortest {
            parts.push(Part { from: from.replace(boundary), to: Some(boundary) });
        }
    }
    parts.push(Part { from, to: whole.to });
    Ok(parts)
}

/// The instants at which a part's events enter, as far as the job reports on them and no further than the horizon.
fn span(job: &Job, part: Part) -> Option<(Timestamp, Timestamp)> {
    let streams = job.snapshot.streams();
    let spans = job.plan.sources().iter().enumerate().filter(|(_, source)| source.def.is_event());
    let spans = spans.filter_map(|(index, source)| {
        let (first, last) = streams.iter().find(|info| is_source(info, source))?.entries?;
        let needed = job.plan.need(index, &job.bounds).entry;
        Some((first.max(*needed.start()), last.min(*needed.end())))
    });
    let (first, last) = spans.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))?;
    let first = job.bounds.from.into_iter().chain(part.from.map(Timestamp::from_nanos)).fold(first, Ord::max);
    let ends = job.bounds.to.map(Timestamp::as_nanos).into_iter().chain(part.to);
    let last = ends.map(|to| Timestamp::from_nanos(to - 1)).fold(last.min(job.bounds.horizon), Ord::min);
    (first < last).then_some((first, last))
}
