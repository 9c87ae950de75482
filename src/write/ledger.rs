//! Which facts of a lookup table each source has, and the rows that bring the log up to a source's new version.
//!
//! All that is stored for a source is the sequence numbers of its rows. Retention never removes an undated fact, so the
//! log has their keys and values. The difference is found under the write lock, and so needs no second try.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use whilst_storage::model::{Batch, Ints, TypeDef};
use whilst_storage::{Append, Log, ScanSpec, Txn};

use super::Target;
use super::table::{TableChange, Version, prefix};
use crate::{Error, ErrorKind, Result};

/// Appends what each version changes. The transaction has appended nothing yet.
pub(super) fn apply(log: &Log, txn: &mut Txn<'_>, versions: &[Version]) -> Result<Vec<TableChange>> {
    let (mut ledgers, mut changes) = (Vec::<Ledger>::new(), Vec::new());
    for version in versions {
        let known = ledgers.iter().position(|ledger| ledger.target == version.target);
        if known.is_none() {
            ledgers.push(Ledger::read(log, &version.target)?);
        }
        let index = known.unwrap_or(ledgers.len() - 1);
        changes.push(ledgers[index].apply(txn, version)?);
    }
    ledgers.into_iter().try_for_each(|ledger| ledger.save(txn))?;
    Ok(changes)
}

/// A row of the log, and where the ledger has its values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    seq: u64,
    batch: usize,
    row: usize,
}

#[derive(Debug, Default)]
struct Fact {
    in_force: Option<Row>,
    /// Each source that has its key, with that source's row.
    listed: Vec<(usize, Row)>,
}

#[derive(Debug)]
struct Source {
    name: String,
    stored: Option<Vec<u8>>,
    /// No fewer than those that list it.
    facts: Vec<usize>,
}

struct Ledger {
    target: Target,
    def: Arc<TypeDef>,
    key: Vec<usize>,
    fields: Vec<usize>,
    batches: Vec<Batch>,
    by_key: HashMap<Vec<u8>, usize>,
    facts: Vec<Fact>,
    sources: Vec<Source>,
    scratch: [Vec<u8>; 2],
}

/// The rows that a version comes to, each with whether it is a deletion.
struct Written {
    next_seq: u64,
    rows: Vec<(Row, bool)>,
}

impl Written {
    fn add(&mut self, like: Row, is_deletion: bool) -> Row {
        let row = Row { seq: self.next_seq + self.rows.len() as u64, ..like };
        self.rows.push((row, is_deletion));
        row
    }
}

impl Ledger {
    fn read(log: &Log, target: &Target) -> Result<Ledger> {
        let (snapshot, type_name) = (log.snapshot()?, target.type_name.clone());
        let def = snapshot.type_def(&type_name).ok_or_else(|| Error::unknown_type(&type_name, &snapshot.types()))?;
        let mut ledger = Ledger {
            target: target.clone(),
            key: def.key(),
            fields: (0..def.fields.len()).collect(),
            def,
            batches: Vec::new(),
            by_key: HashMap::new(),
            facts: Vec::new(),
            sources: Vec::new(),
            scratch: Default::default(),
        };
        let mut owned = Vec::new();
        for (name, stored) in log.positions_under(&prefix(target))? {
            let unreadable =
                || Error::new(ErrorKind::Corrupt, format!("the rows of {name} in {type_name} are not listed"));
            let seqs = decode(&stored, snapshot.end().seq).ok_or_else(unreadable)?;
            owned.extend(seqs.into_iter().map(|seq| (seq, ledger.sources.len())));
            ledger.sources.push(Source { name, stored: Some(stored), facts: Vec::new() });
        }
        owned.sort_unstable();
        let mut owned = owned.into_iter().peekable();
        let stored = whilst_storage::Source { type_name, stream: target.stream.clone(), fields: ledger.fields.clone() };
        for rows in snapshot.scan(&ScanSpec::new(stored))? {
            let (rows, batch) = (rows?, ledger.batches.len());
            for row in 0..rows.len() {
                let (fact, seq) = (ledger.fact_of(&rows, row), rows.seq.get(row) as u64);
                ledger.facts[fact].in_force = (!rows.is_deletion(row)).then_some(Row { seq, batch, row });
                while let Some((_, source)) = owned.next_if(|&(owned, _)| owned <= seq) {
                    ledger.list(fact, source, Row { seq, batch, row });
                }
            }
            ledger.batches.push(rows);
        }
        Ok(ledger)
    }

    fn fact_of(&mut self, rows: &Batch, row: usize) -> usize {
        let key = &mut self.scratch[0];
        rows.write_key(&self.def, &self.key, row, key);
        self.by_key.get(key).copied().unwrap_or_else(|| {
            self.by_key.insert(key.clone(), self.facts.len());
            self.facts.push(Fact::default());
            self.facts.len() - 1
        })
    }

    fn source_named(&self, name: &str) -> Option<usize> {
        self.sources.iter().position(|source| source.name == name)
    }

    fn list(&mut self, fact: usize, source: usize, row: Row) {
        if self.unlist(fact, source).is_none() {
            self.sources[source].facts.push(fact);
        }
        self.facts[fact].listed.reserve_exact(1);
        self.facts[fact].listed.push((source, row));
    }

    fn unlist(&mut self, fact: usize, source: usize) -> Option<Row> {
        let listed = &mut self.facts[fact].listed;
        Some(listed.swap_remove(listed.iter().position(|&(other, _)| other == source)?).1)
    }

    fn are_alike(&mut self, rows: [Row; 2]) -> bool {
        for (Row { batch, row, .. }, out) in rows.into_iter().zip(&mut self.scratch) {
            self.batches[batch].write_key(&self.def, &self.fields, row, out);
        }
        self.scratch[0] == self.scratch[1]
    }

    fn apply(&mut self, txn: &mut Txn<'_>, Version { rows, terms, .. }: &Version) -> Result<TableChange> {
        let source = self.source_named(&terms.source).unwrap_or_else(|| {
            self.sources.push(Source { name: terms.source.clone(), stored: None, facts: Vec::new() });
            self.sources.len() - 1
        });
        let former: Vec<usize> = terms.succeeds.iter().filter_map(|name| self.source_named(name)).collect();
        let (mut change, batch) = (TableChange::default(), self.batches.len());
        let mut written = Written { next_seq: txn.end().seq + 1, rows: Vec::new() };
        self.batches.push(rows.clone());

        let order: Vec<usize> = (0..rows.len()).map(|row| self.fact_of(rows, row)).collect();
        let mut latest: HashMap<usize, usize> = order.iter().copied().zip(0..).collect();
        let mut left = self.sources[source].facts.clone();
        left.retain(|fact| latest.get(fact).map_or(!terms.is_partial, |&row| rows.is_deletion(row)));
        let mut leftovers = Vec::new();
        for &other in former.iter().filter(|_| !terms.is_partial) {
            let is_listed = |fact: &&usize| self.facts[**fact].listed.iter().any(|&(it, _)| it == other);
            let (kept, rest): (Vec<usize>, Vec<_>) =
                self.sources[other].facts.iter().filter(is_listed).partition(|fact| latest.contains_key(fact));
            let is_replaced = kept.len() >= rest.len() || terms.replaces.contains(&self.sources[other].name);
            leftovers.extend(rest.iter().filter(|_| is_replaced).map(|&fact| (fact, other)));
        }
        for fact in order {
            let Some(row) = latest.remove(&fact).filter(|&row| !rows.is_deletion(row)) else { continue };
            let new = Row { seq: 0, batch, row };
            let own = self.unlist(fact, source);
            let inherited = former.iter().filter_map(|&other| self.unlist(fact, other)).max();
            let (had, in_force) = (own.or(inherited).filter(|_| !terms.overrides), self.facts[fact].in_force);
            let same = [had, in_force].into_iter().flatten().find(|&old| self.are_alike([old, new]));
            let row = same.unwrap_or_else(|| {
                *if in_force.is_some() { &mut change.changed } else { &mut change.added } += 1;
                *self.facts[fact].in_force.insert(written.add(new, false))
            });
            self.list(fact, source, row);
        }
        for (fact, source) in left.into_iter().map(|fact| (fact, source)).chain(leftovers) {
            self.withdraw(fact, source, &mut written, &mut change);
        }
        self.append(txn, &written.rows)?;
        Ok(change)
    }

    /// If the source's row is in force, the latest of any other source's takes its place.
    fn withdraw(&mut self, fact: usize, source: usize, written: &mut Written, change: &mut TableChange) {
        let Some(own) = self.unlist(fact, source) else { return };
        let Fact { in_force, listed } = &mut self.facts[fact];
        if *in_force != Some(own) || listed.iter().any(|&(_, row)| row == own) {
            return;
        }
        if let Some((_, other)) = listed.iter_mut().max_by_key(|(_, row)| *row) {
            *other = *in_force.insert(written.add(*other, false));
            change.changed += 1;
        } else {
            written.add(own, true);
            *in_force = None;
            change.removed += 1;
        }
    }

    fn append(&self, txn: &mut Txn<'_>, rows: &[(Row, bool)]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let take = |run: &[(Row, bool)]| {
            self.batches[run[0].0.batch].take(&Vec::from_iter(run.iter().map(|(row, _)| row.row as u32)))
        };
        let pieces: Vec<Batch> = rows.chunk_by(|one, next| one.0.batch == next.0.batch).map(take).collect();
        let too_large = |_| Error::argument("there is too much text for one write");
        let all = Batch::concat(&self.def, &pieces).map_err(too_large)?;
        let mut batch = Batch { seq: Ints::counting(0, rows.len()), deleted: None, ..all };
        batch.mark_deletions(&self.def, rows.iter().map(|&(_, is_deletion)| is_deletion.into()).collect());
        txn.append(&[Append { def: Arc::clone(&self.def), stream: Arc::clone(&self.target.stream), batch }])?;
        Ok(())
    }

    fn save(self, txn: &mut Txn<'_>) -> Result<()> {
        let mut seqs: BTreeMap<usize, Vec<u64>> = BTreeMap::new();
        for &(source, row) in self.facts.iter().flat_map(|fact| &fact.listed) {
            seqs.entry(source).or_default().push(row.seq);
        }
        for (index, Source { name, stored, .. }) in self.sources.iter().enumerate() {
            let (key, next) = (prefix(&self.target) + name, seqs.remove(&index).map(encode));
            txn.set_position(key.as_bytes(), stored.as_deref(), next.as_deref())?;
        }
        Ok(())
    }
}

/// As runs: each one's first number and its length.
fn encode(mut seqs: Vec<u64>) -> Vec<u8> {
    seqs.sort_unstable();
    let runs = seqs.chunk_by(|one, next| one + 1 == *next).map(|run| (run[0], run.len() as u64));
    postcard::to_allocvec(&Vec::from_iter(runs)).unwrap_or_default()
}

fn decode(bytes: &[u8], last: u64) -> Option<Vec<u64>> {
    let mut seqs = Vec::new();
    for (first, count) in postcard::from_bytes::<Vec<(u64, u64)>>(bytes).ok()? {
        seqs.extend(first..first.checked_add(count).filter(|&end| end <= last + 1)?);
    }
    Some(seqs)
}
