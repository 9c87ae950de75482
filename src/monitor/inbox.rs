//! Reading the log in order of arrival, and judging each row against the clock.

use std::ops::Range;
use std::sync::Arc;

use whilst_query::{Plan, Position};
use whilst_storage::model::{Batch, TypeDef, cover};
use whilst_storage::{Changes, Chunk, LogPosition, Part, Snapshot, StreamInfo};

use super::clock::{Bearing, Marks, Timing};
use super::edition::Planned;
use super::notices::Notices;
use super::{LateEvent, State};
use crate::Result;
use crate::feed::{bare_source, is_source};

/// What some rows in a row came to. Batches are given with their source in the plan that takes them.
#[derive(Default)]
pub(super) struct Stretch {
    /// For the plain filters. They arrived before any of `rows`.
    pub late_runs: Vec<(usize, Batch)>,
    pub first_facts: Vec<(usize, Batch)>,
    pub rows: Vec<(usize, Batch)>,
    pub late: Vec<LateEvent>,
    /// Whether one of those was stamped by the machine.
    pub late_stamp: bool,
    /// The first undated fact met at each time.
    pub meetings: Vec<Position>,
}

/// One type on one stream. The clock depends on every lane, and the rules read some.
struct Lane {
    def: Arc<TypeDef>,
    type_name: Arc<str>,
    stream: Arc<str>,
    bearing: Bearing,
    source: Option<usize>,
    filter: Option<usize>,
}

/// What is still to be read of one snapshot.
pub(super) struct Inbox {
    lanes: Vec<Lane>,
    changes: Changes,
    chunk: Option<OpenChunk>,
}

struct OpenChunk {
    chunk: Chunk,
    times: Vec<Times>,
    order: Vec<(u32, u32)>,
    next: usize,
}

/// The columns of a part that the clock depends on, unpacked.
struct Times {
    seqs: Vec<i64>,
    entries: Vec<i64>,
    appended: Vec<i64>,
}

impl Times {
    fn of(part: &Part, def: &TypeDef) -> Times {
        let Part { batch, appended, .. } = part;
        Times { seqs: batch.seq.to_vec(), entries: batch.entry(def.arrives).to_vec(), appended: appended.to_vec() }
    }

    #[inline]
    fn place(&self, row: usize) -> Position {
        Position { time: self.entries[row], seq: self.seqs[row] as u64 }
    }
}

/// The rows of one part that a stretch hands to the rules.
#[derive(Default, Clone)]
struct Picked {
    first_facts: Vec<u32>,
    rows: Vec<u32>,
    /// For undated facts, when each of `rows` was met.
    met: Vec<i64>,
}

impl Inbox {
    /// With no `planned`, it reads only times.
    pub fn open(snapshot: &Snapshot, planned: Option<&Planned>, timing: &Timing, state: &mut State) -> Result<Inbox> {
        let (mut lanes, mut sources) = (Vec::new(), Vec::new());
        for info in snapshot.streams().into_iter().filter(|info| info.last_seq > state.seq) {
            let mut stored = bare_source(&info);
            let mut find = |plan: &Plan| {
                let index = plan.sources().iter().position(|source| is_source(&info, source))?;
                stored.fields.extend(&plan.sources()[index].fields);
                Some(index)
            };
            let (source, filter) = planned.map_or((None, None), |it| (find(&it.plan), find(&it.filters)));
            stored.fields.sort_unstable();
            stored.fields.dedup();
            sources.push(stored);
            let StreamInfo { def, stream, .. } = info;
            let bearing = state.marks.bearing(timing, &def, &stream);
            lanes.push(Lane { type_name: def.name.as_str().into(), def, stream, bearing, source, filter });
        }
        Ok(Inbox { lanes, changes: snapshot.changes(state.position(), &sources)?, chunk: None })
    }

    /// Takes all of it as history, in which nothing is late.
    pub fn survey(self, timing: &Timing, state: &mut State, notices: &mut Notices) -> Result<()> {
        for chunk in self.changes {
            let chunk = chunk?;
            for part in &chunk.parts {
                let lane = &self.lanes[part.source];
                let times = Times::of(part, &lane.def);
                for row in (0..part.batch.len()).filter(|_| !lane.def.is_undated()) {
                    lane.admit(times.place(row), times.appended[row], timing, &mut state.marks, notices);
                }
            }
            pass(&chunk, state);
        }
        Ok(())
    }

    /// Judges the next rows, unless there are none. At most `most_late` of them are for the plain filters.
    pub fn read(
        &mut self,
        timing: &Timing,
        state: &mut State,
        most_late: usize,
        notices: &mut Notices,
    ) -> Result<Option<Stretch>> {
        let mut open = match self.chunk.take() {
            Some(open) => open,
            None => {
                let Some(chunk) = self.changes.next().transpose()? else { return Ok(None) };
                let times = chunk.parts.iter().map(|part| Times::of(part, &self.lanes[part.source].def)).collect();
                OpenChunk { times, order: chunk.order(), next: 0, chunk }
            }
        };
        let stretch = open.judge(&self.lanes, timing, state, most_late, notices);
        if open.next == open.order.len() {
            pass(&open.chunk, state);
        } else {
            self.chunk = Some(open);
        }
        Ok(Some(stretch))
    }
}

fn pass(chunk: &Chunk, state: &mut State) {
    LogPosition { seq: state.seq, advances: state.advances } = chunk.end;
    chunk.advance.into_iter().for_each(|to| state.marks.advance_on_trust(to.as_nanos()));
}

impl Lane {
    #[inline]
    fn admit(&self, place: Position, appended: i64, timing: &Timing, marks: &mut Marks, notices: &mut Notices) {
        marks.admit(place);
        if timing.is_far_ahead(place.time, appended) {
            notices.far_ahead(1, &self.type_name, place);
        } else {
            cover(&mut marks.stretches, place.time);
            marks.observe(timing, self.bearing, place.time, appended);
        }
    }

    fn late(&self, place: Position, clock: i64, allowed: i64) -> LateEvent {
        LateEvent { place, type_name: Arc::clone(&self.type_name), stream: Arc::clone(&self.stream), clock, allowed }
    }
}

impl OpenChunk {
    /// Stops before a late row that a plain filter reads, unless it leads: what fires before it must be numbered first.
    fn judge(
        &mut self,
        lanes: &[Lane],
        timing: &Timing,
        state: &mut State,
        mut most_late: usize,
        notices: &mut Notices,
    ) -> Stretch {
        let (parts, marks) = (&self.chunk.parts, &mut state.marks);
        let (mut stretch, mut picked) = (Stretch::default(), vec![Picked::default(); parts.len()]);
        let (mut late_runs, mut leading) = (Vec::<(usize, Range<usize>)>::new(), true);
        for &(part, row) in &self.order[self.next..] {
            let (part, index) = (part as usize, row as usize);
            let (lane, times) = (&lanes[parts[part].source], &self.times[part]);
            let place = times.place(index);
            if lane.def.is_undated() {
                leading = false;
                meet(Position { time: marks.now, ..place }, row, marks, &mut picked[part], &mut stretch.meetings);
            } else if place.time >= marks.now {
                leading = false;
                picked[part].rows.push(row);
                lane.admit(place, times.appended[index], timing, marks, notices);
            } else {
                if lane.filter.is_some() && place.time >= state.start.first_instant() {
                    if !leading || most_late == 0 {
                        break;
                    }
                    most_late -= 1;
                    let follows = |(of, run): &&mut (usize, Range<usize>)| {
                        (*of, run.end) == (part, index) && times.entries[index - 1] <= place.time && lane.def.is_event()
                    };
                    match late_runs.last_mut().filter(follows) {
                        Some((_, run)) => run.end += 1,
                        None => late_runs.push((part, index..index + 1)),
                    }
                }
                stretch.late.extend(lane.source.map(|_| lane.late(place, marks.now, timing.lateness)));
                stretch.late_stamp |= lane.source.is_some() && lane.def.timestamp.is_none();
                marks.observe(timing, lane.bearing, place.time, times.appended[index]);
            }
            state.seq = place.seq;
            self.next += 1;
        }
        let for_filters =
            |(part, run): (usize, _)| Some((lanes[parts[part].source].filter?, parts[part].batch.slice(run)));
        stretch.late_runs = late_runs.into_iter().filter_map(for_filters).collect();
        for (Part { source, batch, .. }, Picked { first_facts, rows, met }) in parts.iter().zip(picked) {
            let Some(source) = lanes[*source].source else { continue };
            let dated = |rows: Batch| if met.is_empty() { rows } else { Batch { start: met.into(), ..rows } };
            stretch.first_facts.extend(select(batch, &first_facts).map(|facts| (source, facts)));
            stretch.rows.extend(select(batch, &rows).map(|rows| (source, dated(rows))));
        }
        stretch
    }
}

/// An undated fact takes effect where it is met, or at the origin if the clock has not got there.
fn meet(at: Position, row: u32, marks: &Marks, picked: &mut Picked, meetings: &mut Vec<Position>) {
    if marks.origin.is_none_or(|origin| origin > at) {
        return picked.first_facts.push(row);
    }
    picked.rows.push(row);
    picked.met.push(at.time);
    if meetings.last().is_none_or(|last| last.time != at.time) {
        meetings.push(at);
    }
}

/// Some rows, given in order. They are copied only if they have gaps.
pub(super) fn select(batch: &Batch, rows: &[u32]) -> Option<Batch> {
    let span = *rows.first()? as usize..*rows.last()? as usize + 1;
    Some(if span.len() == rows.len() { batch.slice(span) } else { batch.take(rows) })
}
