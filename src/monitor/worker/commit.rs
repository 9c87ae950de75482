//! Storing what a worker has told together with its record, which says what retention must keep.

use whilst_query::Source;
use whilst_storage::model::Timestamp;
use whilst_storage::{List, LogPosition, Txn};

use super::{Unsaved, Worker};
use crate::Result;
use crate::monitor::chore::REFRESH;
use crate::monitor::clock::Clock;
use crate::monitor::mending::Mending;
use crate::monitor::state::State;

impl Worker {
    /// A clock that moves while nothing happens is stored only now and then, so that an idle monitor spares the disk.
    pub(super) fn must_save(&self, urgent: bool, now: i64) -> bool {
        let Some((saved, saved_at)) = &self.saved else { return true };
        let due = urgent || now.abs_diff(*saved_at) >= REFRESH.unsigned_abs();
        let has_lines = !(self.unsaved.matches.is_empty() && self.unsaved.checkpoints.is_empty());
        let keeps_more = self.state.kept_after.unwrap_or(u64::MAX) < saved.kept_after.unwrap_or(u64::MAX);
        has_lines || keeps_more || saved.delivered != self.state.delivered || (due && *saved != self.state)
    }

    /// False if the machine clock has been set back behind the monitor's, which then must not be stored.
    pub(super) fn save(&mut self) -> Result<bool> {
        let saved = self.log.clone().write(|txn| match self.unsaved.machine {
            Some(machine) if txn.stamp().as_nanos() < machine => Ok(false),
            _ => self.write(txn).map(|()| true),
        })?;
        self.note_saved();
        Ok(saved)
    }

    pub(super) fn note_saved(&mut self) {
        self.saved = Some((self.state.clone(), self.log.now().as_nanos()));
    }

    pub(super) fn write(&mut self, txn: &mut Txn<'_>) -> Result<()> {
        let Unsaved { matches, late, journal, checkpoints, .. } = std::mem::take(&mut self.unsaved);
        for (list, entries) in [(List::Matches, matches), (List::Late, late), (List::Journal, journal)] {
            txn.push_entries(&self.name, list, &entries)?;
        }
        checkpoints.write(txn, &self.name, &mut self.state)?;
        let unmended =
            self.mending.as_ref().map(|Mending { before: (marks, LogPosition { seq, advances }), .. }| State {
                marks: marks.clone(),
                seq: *seq,
                advances: *advances,
                ..self.state.clone()
            });
        let state = unmended.as_ref().unwrap_or(&self.state);
        let groups = self.planned.plan.groups();
        let is_saved = |group: usize| groups[group].lookback().is_none() || self.restored_at[group].is_some();
        let mut needs = self.by_type(|group| state.needs_from(&groups[group], is_saved(group)));
        // Of a heartbeat type, it needs only what it has not read.
        if let Clock::Heartbeat(type_name) = &self.timing.clock
            && needs.iter().all(|(name, _)| name != type_name)
        {
            needs.push((type_name.clone(), Timestamp::MAX));
        }
        // Corrections still run the rules that read a table, so its later rows must not hold from the beginning.
        let before = txn.monitor(&self.name).filter(|_| state.has_reached_origin()).map_or(&[][..], |it| &it.needs);
        let unread = before.iter().map(|(name, _)| name).filter(|name| needs.iter().all(|(other, _)| other != *name));
        for def in Vec::from_iter(unread.filter_map(|name| txn.type_def(name)).filter(|def| def.is_undated())) {
            txn.date_facts(&def.name, txn.end().seq + 1, Timestamp::from_nanos(state.marks.now))?;
        }
        let wants = self.by_type(|group| state.wants_from(&groups[group]));
        let record = whilst_storage::Monitor { state: state.encode(), keeps_after: state.seq, needs, wants };
        Ok(txn.put_monitor(&self.name, record)?)
    }

    /// Each type that the rules read, with the earliest of its rule groups' times.
    fn by_type(&self, time_of: impl Fn(usize) -> i64) -> Vec<(String, Timestamp)> {
        let plan = &self.planned.plan;
        let mut from = vec![i64::MAX; plan.sources().len()];
        for (index, group) in plan.groups().iter().enumerate() {
            let own = time_of(index);
            group.sources().for_each(|source| from[source] = own.min(from[source]));
        }
        let named =
            |(source, from): (&Source, i64)| (source.def.name.clone(), Timestamp::from_nanos(from).max(Timestamp::MIN));
        let mut times: Vec<_> = plan.sources().iter().zip(from).map(named).collect();
        times.sort();
        times.dedup_by(|later, earlier| later.0 == earlier.0);
        times
    }
}
