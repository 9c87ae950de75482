//! A monitor's work on one lot of late rows: what they have changed, the correction, and the list of them.

use std::sync::Arc;

use whilst_query::Position;
use whilst_storage::model::silences;
use whilst_storage::{LogPosition, Snapshot};

use super::clock::{Marks, Timing};
use super::correction::Correction;
use super::edition::Planned;
use super::inbox::LateLane;
use super::late::{LateEvent, Listing};
use super::matches::Names;
use super::reach::{Disorder, Reach};
use super::recovery::Recovery;
use super::state::State;
use crate::Result;
use crate::feed::is_source;

pub(super) struct Mending {
    pub correction: Correction,
    pub listing: Listing,
    limits: Vec<(String, Arc<str>, i64)>,
    /// As they were before the rows were read. They are what is stored until all is mended.
    pub before: (Marks, LogPosition),
    /// Whether the clock has gone back. That must be one commit, since nothing else would tell the retracted matches again.
    pub falls_back: bool,
}

/// A monitor that has just read some rows.
#[derive(Clone, Copy)]
pub(super) struct Reading<'a> {
    pub snapshot: &'a Snapshot,
    pub monitor: &'a str,
    pub rules: (&'a Arc<Planned>, &'a Arc<Names>),
    pub timing: &'a Timing,
    /// By rule group, as the worker has it.
    pub restored_at: &'a [Option<i64>],
}

impl Mending {
    /// None if the rows change nothing behind the clock.
    pub fn open(
        reading: &Reading<'_>,
        state: &mut State,
        before: (Marks, LogPosition),
        lanes: Vec<LateLane>,
    ) -> Result<Option<Mending>> {
        let (Reading { snapshot, monitor, rules, timing, .. }, clock) = (*reading, state.done);
        let (plan, seqs) = (&rules.0.plan, before.1.seq + 1..=state.seq);
        let mut disorder = Disorder { lanes, seqs, shift: shift(&before.0, state), falls_back: false };
        let reach = |state: &State, disorder: &Disorder| {
            let is_saved = |group: usize| reading.restored_at[group].is_some();
            Reach::of(Recovery { snapshot, monitor, state, plan }, rules, is_saved, disorder)
        };
        if let Some(fallen) = fall_back(reading, state) {
            disorder.falls_back = fallen.done < state.done;
            if disorder.falls_back && !reach(&fallen, &disorder)?.limits.is_empty() {
                disorder.falls_back = false;
            } else {
                *state = fallen;
            }
        }
        if disorder.lanes.is_empty() && disorder.shift.is_none() && !disorder.falls_back {
            return Ok(None);
        }
        let Reach { reruns, limits } = reach(state, &disorder)?;
        let lanes = disorder.lanes.into_iter().map(|(info, _)| info);
        let lanes = lanes.filter(|info| !info.def.is_undated() && plan.sources().iter().any(|it| is_source(info, it)));
        let after = before.1.seq.max(state.corrections.listed);
        Ok(Some(Mending {
            listing: Listing::open(snapshot, after, lanes.collect(), clock, timing.lateness)?,
            correction: Correction::new(snapshot.clone(), reruns),
            falls_back: disorder.falls_back,
            limits,
            before,
        }))
    }

    /// Whether all that follows from a late event has been told, once the correction is over.
    pub fn has_corrected(&self, event: &LateEvent) -> bool {
        let is_beyond = |(name, stream, limit): &(String, Arc<str>, i64)| {
            event.place.time < *limit && event.type_name() == name && event.stream == *stream
        };
        !self.correction.is_partial && !self.limits.iter().any(is_beyond)
    }
}

/// The first and last instant between which the origin or a silence has changed, if that is behind the clock.
fn shift(before: &Marks, state: &State) -> Option<(i64, i64)> {
    let (marks, origin) = (&state.marks, |marks: &Marks| marks.origin.map_or(i64::MAX, |origin| origin.time));
    let (old, new) = (Vec::from_iter(silences(&before.stretches)), Vec::from_iter(silences(&marks.stretches)));
    let changed = old.iter().filter(|it| !new.contains(it)).chain(new.iter().filter(|it| !old.contains(it)));
    let moved = (origin(marks) < origin(before)).then(|| (origin(marks), origin(before)));
    let spans = changed.map(|silence| (silence.start, silence.end)).chain(moved);
    let behind = spans.filter(|&(first, _)| first < state.done.first_open() && state.has_reached_origin());
    behind.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))
}

/// The state with the clock where it belongs, if stray dates have taken it too far.
fn fall_back(Reading { snapshot, rules, timing, .. }: &Reading<'_>, state: &mut State) -> Option<State> {
    if !state.marks.take_doubt() {
        return None;
    }
    let (advanced, edited) =
        (snapshot.advanced_to().map(|to| to.as_nanos()), rules.0.edition.follows.map(|it| it.1.time));
    let floors = [advanced, edited, state.marks.origin.map(|origin| origin.time), Some(state.start.first_open())];
    let time = floors.into_iter().flatten().fold(state.marks.watermark(timing), i64::max);
    let mut fallen = state.clone();
    fallen.marks.now = time.min(state.marks.now);
    fallen.done = state.done.min(Position { time, seq: state.seq });
    fallen.checkpoints.retain(|checkpoint| checkpoint.at <= fallen.done);
    Some(fallen)
}
