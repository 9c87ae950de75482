//! Removing the rows that a type's policy lets go and that no monitor holds.
//!
//! What can go is worked out on a snapshot, without the write lock. Each transaction then checks that it still can.

use std::collections::{BTreeSet, HashMap};

use crate::Result;
use crate::block::{Block, Span, Summary, Unsealed, encode};
use crate::catalog::{Catalog, List, Owner, Removed, Retention, Series};
use crate::index::Table;
use crate::index::blocks::{Sealed, Search, key};
use crate::log::Log;
use crate::model::{Ints, Role, Timestamp, TypeDef, Value};
use crate::options::Effort;
use crate::read::{ScanSpec, Snapshot, Source};
use crate::write::Txn;

/// So that no other writer waits for long.
const BLOCKS_PER_COMMIT: usize = 64;

/// A row may go if it ends before `end` and its sequence number is at most `seq`.
#[derive(Debug, Clone, Copy)]
struct Cut {
    end: i64,
    seq: u64,
}

impl Cut {
    fn of(catalog: &Catalog, type_name: &str, horizon: i64) -> Option<Cut> {
        let holds = catalog.monitors.values().flat_map(|monitor| {
            let needs = monitor.needs.iter().filter(|(name, _)| name == type_name);
            needs.map(|(_, from)| Cut { end: from.as_nanos(), seq: monitor.keeps_after })
        });
        let held = holds.reduce(Cut::least);
        let end = match catalog.types.get(type_name)?.retention {
            Retention::Forever => return None,
            Retention::For(nanos) => horizon.saturating_sub(nanos.max(0)),
            Retention::Needed => held.and(Some(horizon))?,
        };
        // A row of any type may move the clock of a monitor that has yet to read it.
        let seq = catalog.monitors.values().map(|monitor| monitor.keeps_after).fold(catalog.head.seq, u64::min);
        held.into_iter().chain([Cut { end, seq }]).reduce(Cut::least)
    }

    fn least(self, other: Cut) -> Cut {
        Cut { end: self.end.min(other.end), seq: self.seq.min(other.seq) }
    }

    fn takes_all(self, block: &Summary) -> bool {
        block.end.last < self.end && block.seq.last <= self.seq
    }

    fn takes_some(self, block: &Summary) -> bool {
        block.end.first < self.end && block.seq.first <= self.seq
    }
}

/// Returns how many rows went.
pub(super) fn apply(log: &Log, effort: Effort) -> Result<u64> {
    let (snapshot, mut removed) = (log.snapshot()?, 0);
    if snapshot.catalog.types.values().all(|stored| stored.retention == Retention::Forever) {
        return Ok(0);
    }
    let Some(horizon) = snapshot.horizon()?.map(Timestamp::as_nanos) else { return Ok(0) };
    for (owner, series, stored) in snapshot.catalog.streams() {
        let def = &*stored.def;
        let is_fact = def.role == Role::Fact;
        // Every version of these facts is either current, or gives the current one its age.
        if def.is_undated() || is_fact && !def.fields.iter().any(|field| field.key) {
            continue;
        }
        let Some(cut) = Cut::of(&snapshot.catalog, &def.name, horizon) else { continue };
        let due =
            |block: &Summary| if effort == Effort::Thorough { cut.takes_some(block) } else { cut.takes_all(block) };
        let search = Search::Ending(Span { first: i64::MIN, last: cut.end });
        let blocks: Vec<Summary> = log.blocks((owner, series.id), search, due)?.0.iter().map(|b| b.summary).collect();
        // Blocks of current facts stay for ever, and must not make every pass read them.
        let fresh = |block: &Summary| series.removed.is_none_or(|removed| block.seq.last > removed.seq);
        if blocks.is_empty() || is_fact && effort == Effort::Routine && !blocks.iter().any(fresh) {
            continue;
        }
        let kept = if is_fact { versions_to_keep(&snapshot, owner, def, cut)? } else { BTreeSet::new() };
        let pass = Pass { log, owner, horizon, cut, kept, effort };
        for blocks in blocks.chunks(BLOCKS_PER_COMMIT) {
            removed += log.write(|txn| pass.commit(txn, blocks))?;
        }
    }
    Ok(removed)
}

/// Of the versions before the cut, each fact's last, which is in force there, and its first, which gives it its age.
///
/// A monitor passes over a version that came late, so one that may have done counts as neither, and is kept beside them.
fn versions_to_keep(snapshot: &Snapshot, owner: &Owner, def: &TypeDef, cut: Cut) -> Result<BTreeSet<u64>> {
    let Owner::Stream(_, stream) = owner else { return Ok(BTreeSet::new()) };
    let fields: Vec<usize> = (0..def.fields.len()).filter(|&field| def.fields[field].key).collect();
    let mut spec = ScanSpec::new(Source { type_name: def.name.clone(), stream: stream.clone(), fields });
    (spec.entry, spec.seq) = (Timestamp::MIN..=Timestamp::from_nanos(cut.end - 1), 0..=cut.seq);
    let late = late_times(snapshot, &def.name, cut)?;
    let (mut oldest, mut newest) = (BTreeSet::new(), HashMap::<String, Versions>::new());
    for batch in snapshot.scan(&spec)? {
        let batch = batch?;
        for row in 0..batch.len() {
            let value = |&field: &usize| batch.column(field).map_or(Value::Null, |column| column.value(row));
            let (key, seq) = (Vec::from_iter(spec.source.fields.iter().map(value)), batch.seq.get(row) as u64);
            // Equal text means equal keys. Equal keys that print differently only keep a version more.
            let versions = newest.entry(format!("{key:?}")).or_default();
            oldest.extend(Some(seq).filter(|_| !versions.has_one_in_time));
            if !late.contains(&batch.start.get(row)) {
                versions.has_one_in_time = true;
                versions.seqs.clear();
            }
            versions.seqs.push(seq);
        }
    }
    Ok(newest.into_values().flat_map(|versions| versions.seqs).chain(oldest).collect())
}

/// Of one fact, from the last that every monitor took.
#[derive(Default)]
struct Versions {
    seqs: Vec<u64>,
    has_one_in_time: bool,
}

/// The entry times, before the cut, of all that came late for the monitors that read a type.
fn late_times(snapshot: &Snapshot, type_name: &str, cut: Cut) -> Result<BTreeSet<i64>> {
    let mut times = BTreeSet::new();
    for (name, monitor) in snapshot.monitors() {
        if monitor.needs.iter().any(|(read, _)| read == type_name) {
            for entry in snapshot.entries_marked(name, List::Late, i64::MIN..=cut.end)? {
                times.insert(entry?.mark);
            }
        }
    }
    Ok(times)
}

struct Pass<'a> {
    log: &'a Log,
    owner: &'a Owner,
    horizon: i64,
    cut: Cut,
    /// The sequence numbers of rows before the cut that stay all the same.
    kept: BTreeSet<u64>,
    effort: Effort,
}

/// What becomes of a block: the rows that go, and the block of those that stay.
struct Thinned {
    rows: u64,
    removed: Removed,
    last_entry: i64,
    rest: Option<Unsealed>,
}

impl Pass<'_> {
    fn commit(&self, txn: &mut Txn<'_>, blocks: &[Summary]) -> Result<u64> {
        let def = txn.catalog.def(self.owner)?;
        let allowed = Cut::of(&txn.catalog, &def.name, self.horizon);
        if allowed.is_none_or(|allowed| allowed.end < self.cut.end || allowed.seq < self.cut.seq) {
            return Ok(0);
        }
        txn.with_series(self.owner, |txn, series| {
            let removed = blocks.iter().map(|block| self.thin(txn, series, &def, block)).sum::<Result<u64>>()?;
            if removed > 0 {
                let sealed = txn.tx.sealed(series, Search::After(0))?.into_iter().map(|block| block.summary);
                let left = sealed.chain(txn.tx.tail(series, 0)?.into_iter().map(|block| block.summary));
                series.entries = left.map(|block| block.entry(def.arrives)).reduce(Span::with);
            }
            Ok(removed)
        })
    }

    fn thin(&self, txn: &mut Txn<'_>, series: &mut Series, def: &TypeDef, summary: &Summary) -> Result<u64> {
        let key = key(&[series.id, summary.seq.last]);
        // The block may have been folded, sealed or moved since the snapshot.
        let thinned = if let Some(block) = txn.tx.get::<Sealed>(Table::BySeq, &key)? {
            let Some(thinned) = self.split(def, &block.summary, || Ok(self.log.map(&[block])?.swap_remove(0)))? else {
                return Ok(0);
            };
            txn.remove_sealed(series, &block)?;
            thinned.rest.iter().try_for_each(|rest| txn.add_sealed(series, def, rest))?;
            thinned
        } else if let Some(block) = txn.tx.get::<Unsealed>(Table::Tail, &key)? {
            let Some(thinned) = self.split(def, &block.summary, || Ok(self.log.unsealed(&block)))? else {
                return Ok(0);
            };
            txn.remove_unsealed(series, &block.summary)?;
            thinned.rest.iter().try_for_each(|rest| txn.add_unsealed(series, def, rest))?;
            thinned
        } else {
            return Ok(0);
        };
        let before = series.removed.unwrap_or(thinned.removed);
        series.removed =
            Some(Removed { seq: before.seq.max(thinned.removed.seq), end: before.end.max(thinned.removed.end) });
        // A row that was once far ahead may be what the horizon rests on.
        series.horizon = series.horizon.max(Some(thinned.last_entry));
        Ok(thinned.rows)
    }

    fn split(&self, def: &TypeDef, summary: &Summary, open: impl FnOnce() -> Result<Block>) -> Result<Option<Thinned>> {
        let thinned = |rows, seq, end, last_entry, rest| {
            Some(Thinned { rows, removed: Removed { seq, end: Timestamp::from_nanos(end) }, last_entry, rest })
        };
        if self.cut.takes_all(summary) && self.kept.range(summary.seq.first..=summary.seq.last).next().is_none() {
            return Ok(thinned(
                summary.rows,
                summary.seq.last,
                summary.end.last,
                summary.entry(def.arrives).last,
                None,
            ));
        }
        let rows = open()?.read_whole(def)?;
        let (seqs, ends) = (rows.batch.seq.to_vec(), rows.batch.end.to_vec());
        let (go, stay): (Vec<u32>, Vec<u32>) = (0..seqs.len() as u32).partition(|&row| {
            let seq = seqs[row as usize] as u64;
            ends[row as usize] < self.cut.end && seq <= self.cut.seq && !self.kept.contains(&seq)
        });
        if go.is_empty() || self.effort == Effort::Routine && go.len() < stay.len() {
            return Ok(None);
        }
        let rest = (!stay.is_empty()).then(|| encode(&rows.take(&stay), def.arrives)).transpose()?;
        let last = |values: &Ints| Span::of(&values.take(&go).to_vec()).last;
        let (seq, end, entry) = (last(&rows.batch.seq), last(&rows.batch.end), last(rows.batch.entry(def.arrives)));
        Ok(thinned(go.len() as u64, seq as u64, end, entry, rest))
    }
}
