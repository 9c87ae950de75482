//! When undated facts take effect.
//!
//! They hold from the beginning, until a monitor that reads their type has begun. From then on each gets a date as it is
//! stored: the time that the log has reached. So a new price rewrites nothing that was told, and a replay agrees.

use whilst_storage::model::{Timestamp, TypeDef};
use whilst_storage::{Append, Log, Snapshot, Txn};

use super::table::Version;
use crate::monitor::State;
use crate::{Clock, Result};

const SECOND: i64 = 1_000_000_000;
/// Events that are stored so soon after their times keep the time of the machine's clock.
const PROMPT: u64 = 10 * SECOND as u64;

/// How far time has got, as a write's rows are added to the log.
pub(super) struct Dating {
    snapshot: Snapshot,
    origin: Option<i64>,
    latest: Option<i64>,
    /// A later row is taken for a stray, which must not put a change off.
    limit: i64,
    /// Whether a dated row of this write has gone by.
    has_events: bool,
}

impl Dating {
    /// The transaction has appended nothing yet.
    pub fn open(log: &Log) -> Result<Dating> {
        let snapshot = log.snapshot()?;
        let (mut latest, limit) =
            (snapshot.horizon()?, snapshot.own_horizon(2)?.into_iter().fold(log.now(), Timestamp::max));
        // Facts that take effect later do not show how far the events have got.
        if latest > Some(limit) {
            let ends = snapshot.streams().into_iter().filter_map(|it| Some((it.entries?.1, it.def.is_event())));
            latest = ends.filter(|&(end, is_event)| is_event || end <= limit).map(|(end, _)| end).max().or(latest);
        }
        Ok(Dating {
            origin: snapshot.origin().map(Timestamp::as_nanos),
            latest: latest.map(Timestamp::as_nanos),
            limit: limit.as_nanos(),
            has_events: false,
            snapshot,
        })
    }

    /// Dates a table's facts from a sequence number on, if they no longer hold from the beginning.
    pub fn date(&self, txn: &mut Txn<'_>, table: &Version, from_seq: u64) -> Result<()> {
        let (type_name, mut reached) = (&table.target.type_name, self.latest);
        if let Some(changed) = table.terms.changed_at.map(|time| time.as_nanos()) {
            // A new table that was there before the log holds from the beginning, however late it is read.
            if Some(changed) < self.origin && self.snapshot.streams().iter().all(|it| it.def.name != *type_name) {
                return Ok(());
            }
            // If the log counts whole seconds, its rows from after the change must not seem earlier.
            let ends = self.snapshot.streams().into_iter().filter(|it| it.def.is_event()).filter_map(|it| it.entries);
            let is_coarse = ends.into_iter().all(|(_, last)| last.as_nanos() % SECOND == 0);
            let dated = if is_coarse { changed - changed.rem_euclid(SECOND) } else { changed };
            if reached > Some(changed) || reached < Some(dated) && self.snapshot.keeps_time(PROMPT)? {
                reached = Some(dated);
            }
        }
        self.date_for((&self.readers(type_name), reached), txn, type_name, from_seq)
    }

    /// Dates the facts among rows that were appended from a sequence number on, each by the rows before it.
    pub fn date_among(mut self, txn: &mut Txn<'_>, parts: &[Append], first_seq: u64) -> Result<()> {
        let readers = |part: &Append| part.def.is_undated().then(|| self.readers(&part.def.name));
        let readers: Vec<_> = parts.iter().map(readers).collect();
        let is_dated = |(part, readers): (&Append, &Option<Vec<State>>)| {
            readers.as_ref().is_some_and(|readers| !readers.is_empty() || self.snapshot.has_dates(&part.def.name))
        };
        if !parts.iter().zip(&readers).any(is_dated) {
            return Ok(());
        }
        let mut rows = Vec::new();
        for (index, Append { batch, .. }) in parts.iter().enumerate() {
            batch.seq.for_each(0..batch.len(), |row, place| rows.push((first_seq + place as u64, index, row)));
        }
        rows.sort_unstable();
        for run in rows.chunk_by(|one, other| one.1 == other.1) {
            let ((seq, index, _), Append { def, batch, .. }) = (run[0], &parts[run[0].1]);
            if let Some(readers) = &readers[index] {
                self.date_for((readers, self.latest), txn, &def.name, seq)?;
                continue;
            }
            for &(_, _, row) in run {
                let time =
                    if def.timestamp.is_some() { batch.entry(def.arrives).get(row) } else { txn.stamp().as_nanos() };
                self.origin = Some(self.origin.map_or(time, |origin| origin.min(time)));
                (self.latest, self.has_events) = (self.latest.max(Some(time)), true);
            }
        }
        Ok(())
    }

    /// A monitor whose record is damaged must not stop a write.
    fn readers(&self, type_name: &str) -> Vec<State> {
        let readers = self.snapshot.monitors().into_iter();
        let readers = readers.filter(|(_, stored)| stored.needs.iter().any(|(name, _)| name == type_name));
        readers.filter_map(|(name, stored)| State::decode(name, stored).ok()).collect()
    }

    fn date_for(
        &self,
        (readers, latest): (&[State], Option<i64>),
        txn: &mut Txn<'_>,
        type_name: &str,
        from_seq: u64,
    ) -> Result<()> {
        let Some(origin) = self.origin else { return Ok(()) };
        let streams = self.snapshot.streams();
        let last_of =
            |wanted: &dyn Fn(&TypeDef) -> bool| streams.iter().filter(|it| wanted(&it.def)).map(|it| it.last_seq).max();
        let (last_event, last_fact) = (last_of(&TypeDef::is_event), last_of(&|def| def.name == type_name));
        // Whether it has looked at the events since the earlier facts must not count. And one that follows the events would
        // have begun, had this write been several.
        let has_begun = |state: &State| {
            state.marks.now >= origin
                || last_fact.is_some_and(|fact| last_event > Some(fact.max(state.made_after)))
                || (self.has_events && state.marks.kind.parse().ok() == Some(Clock::Event))
        };
        if readers.iter().any(has_begun) || self.snapshot.has_dates(type_name) {
            let reached = latest.map_or(origin, |latest| latest.min(self.limit).max(origin));
            let date = readers.iter().map(|state| state.marks.now).fold(reached, i64::max);
            txn.date_facts(type_name, from_seq, Timestamp::from_nanos(date))?;
        }
        Ok(())
    }
}
