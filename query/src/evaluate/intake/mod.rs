//! From batches of columns to rows that enter one at a time, in order of (entry time, sequence number).

mod select;
mod stage;

use std::collections::VecDeque;

use whilst_storage::model::Batch;

use self::stage::Stage;
use super::clock::Phase;
use super::engine::Engine;
use super::persist::Sink;
use crate::cell::Heap;
use crate::plan::Plan;
use crate::plan::layout::TIME;

/// Few enough rows that what is staged stays in the processor's cache.
const SLICE: usize = 512;
/// Rows that an index deals out must be enough to give each constant some.
const INDEXED_SLICE: usize = 16_384;

/// The rows of one source that have not entered.
#[derive(Debug, Default)]
struct Lane {
    /// The first is the one that is staged.
    batches: VecDeque<Batch>,
    staged_rows: usize,
    stage: Stage,
    entered: usize,
}

#[derive(Debug)]
pub struct Intake {
    lanes: Vec<Lane>,
    /// By source: the entry time of the next row that some memory wants, or `i64::MAX`.
    next_times: Vec<i64>,
}

impl Lane {
    /// Stages rows until one is wanted, and gives its entry time.
    #[inline(never)]
    fn refill(&mut self, plan: &Plan, source: usize, heap: &mut Heap) -> i64 {
        while self.entered == self.stage.entries.len() {
            let Some(batch) = self.batches.front() else { return i64::MAX };
            let slice = if plan.routes[source].indexes.is_empty() { SLICE } else { INDEXED_SLICE };
            let rows = self.staged_rows..batch.len().min(self.staged_rows + slice);
            if rows.is_empty() {
                self.batches.pop_front();
                self.stage.next_batch();
                self.staged_rows = 0;
            } else {
                (self.staged_rows, self.entered) = (rows.end, 0);
                self.stage.fill(plan, source, batch, rows, heap);
            }
        }
        self.stage.words[self.stage.entries[self.entered].offset + TIME] as i64
    }

    fn next_seq(&self) -> Option<i64> {
        Some(self.batches.front()?.seq.get(self.stage.entries.get(self.entered)?.row as usize))
    }
}

impl Intake {
    pub fn new(plan: &Plan) -> Intake {
        Intake {
            lanes: plan.sources.iter().map(|_| Lane::default()).collect(),
            next_times: vec![i64::MAX; plan.sources.len()],
        }
    }

    pub fn push(&mut self, plan: &Plan, source: usize, batch: Batch, heap: &mut Heap) {
        self.lanes[source].batches.push_back(batch);
        self.next_times[source] = self.lanes[source].refill(plan, source, heap);
    }

    /// The source whose row is next, and that row's entry time, if it is no later than `last`.
    #[inline]
    pub fn next(&self, last: i64) -> Option<(usize, i64)> {
        let (mut first, mut earliest, mut tied) = (0, i64::MAX, false);
        for (source, &time) in self.next_times.iter().enumerate() {
            tied = (tied && time >= earliest) | (time == earliest);
            first = if time < earliest { source } else { first };
            earliest = earliest.min(time);
        }
        if earliest > last || earliest == i64::MAX {
            return None;
        }
        if tied {
            let sources = (first..self.lanes.len()).filter(|&source| self.next_times[source] == earliest);
            first = sources.min_by_key(|&source| self.lanes[source].next_seq())?;
        }
        Some((first, earliest))
    }

    /// Enters the next row of a source in every memory that wants it.
    #[inline]
    pub fn enter(&mut self, plan: &Plan, source: usize, engine: &mut Engine) {
        let lane = &mut self.lanes[source];
        let (entries, words) = (&lane.stage.entries, &lane.stage.words);
        let row = entries[lane.entered].row;
        if !plan.sources[source].def.is_event() {
            lane.batches
                .front()
                .into_iter()
                .for_each(|batch| engine.put_logged_fact(plan, source, batch, row as usize));
            lane.entered += 1;
        } else {
            engine.clock.next_step(Phase::Entering);
            while let Some(entry) = entries.get(lane.entered).filter(|entry| entry.row == row) {
                let id = plan.routes[source].memories[entry.route as usize];
                engine
                    .draft(plan, id, engine.newcomer(), |row| row.copy_from_slice(&words[entry.offset..][..row.len()]));
                if plan.memories[id].residual.as_ref().is_none_or(|residual| engine.scope.holds(residual)) {
                    engine.enter(plan, id);
                }
                lane.entered += 1;
            }
        }
        self.next_times[source] = match entries.get(lane.entered) {
            Some(entry) => words[entry.offset + TIME] as i64,
            None => lane.refill(plan, source, &mut engine.scope.heap),
        };
    }

    /// Shows the words that are staged to a collection, and drops the handles that are only remembered.
    pub fn trace(&mut self, sink: &mut impl Sink) {
        for lane in &mut self.lanes {
            sink.words(&lane.stage.words);
            lane.stage.forget_handles();
        }
    }
}
