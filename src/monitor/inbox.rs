//! Reading what has been appended since a monitor last looked: the times of all rows, and the rows that its rules read.

use whilst_query::{Plan, Position};
use whilst_storage::model::{Batch, cover};
use whilst_storage::{LogPosition, Part, Snapshot, StreamInfo};

use super::clock::{Bearing, Marks, Timing};
use super::notices::Notices;
use super::recall::{dates, queue_stored};
use super::recovery::Recovery;
use super::state::State;
use crate::feed::{Dates, bare_source, is_source};
use crate::live::Driver;
use crate::{Result, Timestamp};

/// More new rows than this are not held while the rest are read, but are read again in order of time.
const MOST_HELD: u64 = 1 << 19;

/// A type and stream with rows that the clock had passed, and the earliest time among those.
pub(super) type LateLane = (StreamInfo, i64);

/// One type on one stream. The clock depends on every lane, and the rules read some.
struct Lane {
    info: StreamInfo,
    bearing: Bearing,
    /// Its index in the plan, if its rows are to be queued.
    source: Option<usize>,
    dates: Option<Dates>,
    earliest: i64,
    rows: u64,
}

/// Reads all that follows the state's position. The rows that the driver has not passed are queued in it.
pub(super) fn take_in(
    snapshot: &Snapshot,
    monitor: &str,
    timing: &Timing,
    state: &mut State,
    driver: &mut Driver,
    notices: &mut Notices,
) -> Result<Vec<LateLane>> {
    let (plan, seqs) = (driver.plan().clone(), state.seq + 1..=snapshot.end().seq);
    let (is_held, first_open) =
        (snapshot.end().seq - state.seq <= state.settings.portion(MOST_HELD), state.done.first_open());
    let has_begun = state.has_reached_origin();
    let queue = |source: usize, rows: Batch, is_first: bool| match is_first {
        true if has_begun => {}
        true => driver.add_first_facts(source, rows),
        false => driver.add_rows(source, rows),
    };
    let lanes = read(snapshot, monitor, Some(&*plan).filter(|_| is_held), timing, state, notices, queue)?;
    for source in (0..plan.sources().len()).filter(|_| !is_held) {
        let recovery = Recovery { snapshot, monitor, state, plan: &plan };
        queue_stored(recovery, source, first_open, (!has_begun).then(|| seqs.clone()), seqs.clone(), driver)?;
    }
    driver.set_origin(state.marks.origin);
    let is_first_of_table =
        |lane: &&Lane| lane.dates.is_some() && lane.rows == lane.info.rows && lane.earliest > i64::MIN;
    for Lane { info, earliest, .. } in lanes.iter().filter(is_first_of_table) {
        let (name, since) = (&info.def.name, Timestamp::from_nanos(*earliest));
        notices.say(format!(
            "the first {name} facts came after a monitor had begun, so they hold only from {since}, in replays too; a query \
             applies them to earlier events"
        ));
    }
    // Facts that hold from the beginning are in time until the origin is reached.
    let is_late = |lane: &Lane| lane.earliest < first_open && (has_begun || state.has_reached_origin());
    Ok(lanes.into_iter().filter(is_late).map(|lane| (lane.info, lane.earliest)).collect())
}

/// Takes all that the log holds as a new monitor's history.
pub(super) fn survey(snapshot: &Snapshot, timing: &Timing, state: &mut State, notices: &mut Notices) -> Result<()> {
    read(snapshot, "", None, timing, state, notices, |_, _, _| {}).map(drop)
}

/// `queue` gets the rows of the plan's sources that are not late, and whether they hold from the beginning.
fn read(
    snapshot: &Snapshot,
    monitor: &str,
    plan: Option<&Plan>,
    timing: &Timing,
    state: &mut State,
    notices: &mut Notices,
    mut queue: impl FnMut(usize, Batch, bool),
) -> Result<Vec<Lane>> {
    let (mut lanes, mut sources, first_open) = (Vec::new(), Vec::new(), state.done.first_open());
    for info in snapshot.streams().into_iter().filter(|info| info.last_seq > state.seq).collect::<Vec<_>>() {
        let read = plan.and_then(|plan| plan.sources().iter().enumerate().find(|(_, it)| is_source(&info, it)));
        let fields = read.map(|(_, source)| source.fields.clone()).unwrap_or_default();
        sources.push(whilst_storage::Source { fields, ..bare_source(&info) });
        lanes.push(Lane {
            bearing: state.marks.bearing(timing, &info.def, &info.stream),
            source: read.map(|(index, _)| index),
            dates: info.def.is_undated().then(|| dates(snapshot, monitor, state, &info.def.name)).transpose()?,
            earliest: i64::MAX,
            rows: 0,
            info,
        });
    }
    for chunk in snapshot.changes(state.position(), &sources)? {
        let chunk = chunk?;
        for part in &chunk.parts {
            let lane = &mut lanes[part.source];
            let rows = lane.dates.iter().fold(part.batch.clone(), |rows, dates| dates.give(rows));
            let times = rows.entry(lane.info.def.arrives).to_vec();
            let earliest = times.iter().copied().min().unwrap_or(i64::MAX);
            (lane.earliest, lane.rows) = (lane.earliest.min(earliest), lane.rows + times.len() as u64);
            if lane.dates.is_none() {
                lane.admit(part, &times, earliest, timing, &mut state.marks, notices);
            }
            let Some(source) = lane.source else { continue };
            let first = if earliest == i64::MIN { times.partition_point(|&time| time == i64::MIN) } else { 0 };
            if first > 0 {
                queue(source, part.batch.slice(0..first), true);
            }
            if earliest >= first_open && first == 0 {
                queue(source, rows, false);
            } else {
                let in_time = (first as u32..times.len() as u32).filter(|&row| times[row as usize] >= first_open);
                queue(source, rows.take(&Vec::from_iter(in_time)), false);
            }
        }
        LogPosition { seq: state.seq, advances: state.advances } = chunk.end;
        chunk.advance.into_iter().for_each(|to| state.marks.advance_on_trust(to.as_nanos()));
    }
    Ok(lanes)
}

impl Lane {
    fn admit(
        &self,
        part: &Part,
        times: &[i64],
        earliest: i64,
        timing: &Timing,
        marks: &mut Marks,
        notices: &mut Notices,
    ) {
        let place = |row: usize| Position { time: times[row], seq: part.batch.seq.get(row) as u64 };
        times.iter().position(|&time| time == earliest).into_iter().for_each(|row| marks.admit(place(row)));
        for (row, (&time, appended)) in times.iter().zip(part.appended.to_vec()).enumerate() {
            if timing.is_far_ahead(time, appended) {
                notices.far_ahead(1, &self.info.def.name, place(row));
            } else {
                cover(&mut marks.stretches, time);
                marks.observe(timing, self.bearing, time, appended);
            }
        }
    }
}
