//! One run on several threads.
//!
//! Any instant is a starting point, given the lookback before it. So time is cut into slices, which the threads take
//! in turn, and the caller reads their matches slice by slice: the output is that of one thread.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use super::engine::{Engine, Outcome, Piece};
use super::job::{Job, Slice};
use crate::feed::{Feed, is_source};
use crate::{Error, ErrorKind, Result};

/// With fewer rows a slice is not worth its start, and with more the threads would wait for each other.
const SLICE_ROWS: std::ops::RangeInclusive<u64> = 1 << 16..=1 << 20;
/// How many times as long a slice is as what is read again to warm it up: at least, and if every thread still gets one.
const LEAST_TO_WARM_UP: u64 = 4;
const USUAL_TO_WARM_UP: u64 = 32;
/// How far a thread may run ahead of the caller, in messages, and how much work goes into one.
const MESSAGES_HELD: usize = 64;
const MESSAGE_FIRINGS: usize = 1024;
const MESSAGE_ROWS: u64 = 1 << 17;

/// The slices of a job with these feeds, in order. There is only one if more would be wrong, or no faster.
pub(super) fn slices(job: &Job, feeds: &[Feed], threads: usize, forced: Option<u64>) -> Vec<Slice> {
    let lookback = job.plan.lookback().filter(|_| !job.plan.is_answered_at_end());
    let Some((lookback, (first, last))) = lookback.zip(span(job)) else { return vec![Slice::default()] };
    let rows = |of_events: bool| -> u64 {
        let sources = feeds.iter().zip(job.plan.sources());
        sources.filter(|(_, source)| source.def.is_event() == of_events).map(|(feed, _)| feed.rows()).sum()
    };
    let (events, facts, length, threads) = (rows(true), rows(false), last.abs_diff(first), threads as u64);
    // Each slice reads every fact before it.
    let warm_ups = (length / lookback.unsigned_abs().max(1)).min(events / facts.max(1));
    let most = (events / SLICE_ROWS.start()).min(warm_ups / LEAST_TO_WARM_UP);
    let usual = (events / SLICE_ROWS.end()).max(threads.saturating_mul(2)).min(warm_ups / USUAL_TO_WARM_UP);
    let wanted = usual.max(threads).min(most);
    let balanced = if wanted > threads { wanted - wanted % threads } else { wanted };
    let count = forced.unwrap_or(if threads > 1 { balanced } else { 1 }).clamp(1, length.max(1));
    let cut = |index: u64| (0 < index && index < count).then(|| first.saturating_add_unsigned(length / count * index));
    (0..count).map(|index| Slice { from: cut(index), to: cut(index + 1) }).collect()
}

/// The instants at which the job's events enter, as far as it reports on them and no further than the horizon.
fn span(job: &Job) -> Option<(i64, i64)> {
    let streams = job.snapshot.streams();
    let spans = job.plan.sources().iter().enumerate().filter(|(_, source)| source.def.is_event());
    let spans = spans.filter_map(|(index, source)| {
        let (first, last) = streams.iter().find(|info| is_source(info, source))?.entries?;
        let needed = job.plan.need(index, &job.bounds).entry;
        Some((first.max(*needed.start()), last.min(*needed.end())))
    });
    let (first, last) = spans.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))?;
    let first = job.bounds.from.map_or(first, |from| from.max(first));
    let last = job.bounds.to.map_or(last, |to| to.min(last)).min(job.bounds.horizon);
    (first < last).then(|| (first.as_nanos(), last.as_nanos()))
}

/// Some of a slice's matches and, with the last of them, how it ended.
struct Message(Piece, Option<Result<Outcome>>);

pub(super) struct Parallel {
    /// Thread `i` of `n` runs the slices `i`, `i + n`, and so on.
    threads: Vec<(Receiver<Message>, JoinHandle<()>)>,
    slices: usize,
    /// The slice that the caller is reading.
    current: usize,
    outcome: Outcome,
}

impl Parallel {
    pub fn start(job: &Job, slices: &[Slice], threads: usize) -> Result<Parallel> {
        let count = threads.clamp(1, slices.len());
        let mut run = Parallel { threads: Vec::new(), slices: slices.len(), current: 0, outcome: Outcome::default() };
        for index in 0..count {
            let (sender, receiver) = sync_channel(MESSAGES_HELD);
            let (job, own): (Job, Vec<Slice>) = (job.clone(), slices[index..].iter().step_by(count).copied().collect());
            let work = move || _ = own.into_iter().all(|slice| run_slice(&job, slice, &sender));
            let thread = thread::Builder::new().name("whilst-run".to_owned()).spawn(work).map_err(|cause| {
                Error::new(ErrorKind::Io, format!("cannot start a thread: {cause}")).caused_by(cause)
            })?;
            run.threads.push((receiver, thread));
        }
        Ok(run)
    }
}

/// False if it failed, or nobody is listening any more.
fn run_slice(job: &Job, slice: Slice, sender: &SyncSender<Message>) -> bool {
    let mut piece = Piece::default();
    let ended = job.feeds(slice).and_then(|feeds| job.start(slice, feeds)).and_then(|mut running| {
        while running.step(&mut piece)? {
            let is_full = piece.firings.len() >= MESSAGE_FIRINGS || piece.read >= MESSAGE_ROWS;
            if is_full && sender.send(Message(std::mem::take(&mut piece), None)).is_err() {
                return Ok(Outcome::default());
            }
        }
        Ok(running.outcome(true))
    });
    let is_sound = ended.is_ok();
    sender.send(Message(piece, Some(ended))).is_ok() && is_sound
}

impl Engine for Parallel {
    fn step(&mut self, piece: &mut Piece) -> Result<bool> {
        let index = self.current % self.threads.len();
        let Ok(Message(mut more, ended)) = self.threads[index].0.recv() else {
            // Only a panic, as in a caller's function, ends a thread without a word. It goes on to the caller.
            let (_, thread) = self.threads.remove(index);
            return thread.join().map(|()| false).map_err(|panic| std::panic::resume_unwind(panic));
        };
        piece.firings.append(&mut more.firings);
        piece.found += more.found;
        piece.read += more.read;
        if let Some(Outcome { pending, absences, peak_state_bytes }) = ended.transpose()? {
            self.current += 1;
            self.outcome.pending = pending;
            self.outcome.peak_state_bytes = self.outcome.peak_state_bytes.max(peak_state_bytes);
            for (source, deadline) in absences {
                let latest = self.outcome.absences.entry(source).or_insert(deadline);
                *latest = deadline.max(*latest);
            }
        }
        Ok(self.current < self.slices)
    }

    fn outcome(&mut self, _: bool) -> Outcome {
        self.outcome.clone()
    }
}

impl Drop for Parallel {
    fn drop(&mut self) {
        // Without their receivers, the threads stop at their next message.
        let threads: Vec<_> = self.threads.drain(..).map(|(_, thread)| thread).collect();
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}
