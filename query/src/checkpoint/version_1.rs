//! Reads a checkpoint of version 1, which was the memory of one evaluator for a whole rule file. This module is frozen.
//!
//! It is an rkyv archive of a *shape*, which says where the parts of each row were, the state as a run of words, and
//! the text and lists that those words point to. Parts were numbered through the file in firing order, so the plan of
//! the same text tells whose each is, and the types of its values.

use std::sync::Arc;

use rkyv::rancor;

use super::Values;
use super::saved::{self, Column, Datum, Entry, Section, Standing, State, Summary};
use crate::cell::{Cell, Heap, Object, flip, record_parts};
use crate::plan::{Aggregate, Branch, Function, FunctionKind, GroupPlan, Place, Plan, RunningAggregate, Table};
use crate::types::Type;

const VERSION: [u8; 8] = 1_u64.to_le_bytes();

#[derive(rkyv::Archive, rkyv::Deserialize)]
struct Archive {
    shape: Vec<u64>,
    words: Vec<u64>,
    objects: Vec<Saved>,
}

#[derive(rkyv::Archive, rkyv::Deserialize)]
enum Saved {
    Free,
    Text(String),
    Items(Vec<Option<u64>>),
}

struct Words<'a>(&'a [u64]);

impl<'a> Words<'a> {
    fn word(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    fn long(&mut self) -> Option<i64> {
        self.word().map(u64::cast_signed)
    }

    fn size(&mut self) -> Option<usize> {
        self.word()?.try_into().ok()
    }

    fn flag(&mut self) -> Option<bool> {
        self.word().map(|word| word != 0)
    }

    fn wide(&mut self) -> Option<i128> {
        Some(i128::from(self.long()?) << 64 | i128::from(self.word()?))
    }

    fn take(&mut self, count: usize) -> Option<&'a [u64]> {
        self.0.split_off(..count)
    }

    fn run(&mut self) -> Option<&'a [u64]> {
        self.size().and_then(|count| self.take(count))
    }

    fn doubles(&mut self) -> Option<Vec<f64>> {
        Some(self.run()?.iter().copied().map(f64::from_bits).collect())
    }

    fn option<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.flag()? { read(self).map(Some) } else { Some(None) }
    }

    fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.size()?).map(|_| read(self)).collect()
    }

    fn cells(&mut self) -> Option<Vec<Cell>> {
        self.list(|words| words.option(Words::word))
    }

    /// Times, each with the rows that wait for it.
    fn queue(&mut self) -> Option<Vec<(i64, Vec<u64>)>> {
        let (width, in_order, _latest) = (self.size()?, self.run()?, self.word()?);
        let mut queue = self.list(|words| Some((words.long()?, words.run()?.to_vec())))?;
        queue.extend(in_order.chunks_exact(width.checked_add(1)?).map(|one| (one[0] as i64, one[1..].to_vec())));
        Some(queue)
    }

    fn queue_of_events(&mut self) -> Option<Vec<(i64, u64)>> {
        self.queue()?.into_iter().map(|(time, rows)| Some((time, *rows.first()?))).collect()
    }
}

/// Where a table had the parts of its rows.
struct Layout {
    slot: usize,
    source: usize,
    width: usize,
    can_leave: bool,
    can_change: bool,
    /// The item of a record, its word, the word that says if it is null, and the bit there.
    columns: Vec<[u64; 4]>,
}

impl Layout {
    fn read(shape: &mut Words<'_>) -> Option<Layout> {
        let (&[_rule, slot, source, width, _], &[can_leave, can_change, ..]) = (shape.run()?, shape.run()?) else {
            return None;
        };
        shape.option(Words::word)?;
        Some(Layout {
            slot: slot as usize,
            source: source as usize,
            width: Some(width as usize).filter(|&width| width >= 2)?,
            can_leave: can_leave != 0,
            can_change: can_change != 0,
            columns: shape.list(|shape| shape.take(4)?.try_into().ok())?,
        })
    }

    fn row(&self, words: &[u64]) -> Option<saved::Row> {
        let pair = |at: usize| Some((*words.get(at)?, *words.get(at + 1)? as i64));
        let standing = match if self.can_leave { pair(2)? } else { (u64::MAX, 0) } {
            (u64::MAX, _) => Standing::Member,
            (1, _) => Standing::Waiting,
            (2, _) => Standing::Never,
            (serial, time) => Standing::Left { serial, time },
        };
        let first = if self.can_change { Some(pair(4)?) } else { None };
        Some(saved::Row { serial: words[1], time: words[0] as i64, standing, first })
    }
}

/// A part of a plan, with the index of its rule group.
type Part<'p, T> = (usize, &'p T);

struct Reader<'a> {
    plan: &'a Plan,
    heap: &'a Heap,
    words: Words<'a>,
    branches: Vec<Part<'a, Branch>>,
    /// By rule group.
    entries: Vec<Vec<Entry>>,
}

/// These parts of all the rule groups, in the order in which one evaluator had them.
fn in_order<'p, T>(plan: &'p Plan, parts: fn(&GroupPlan) -> &[T], rule: fn(&T) -> usize) -> Vec<Part<'p, T>> {
    let groups = plan.groups.iter().enumerate();
    let mut all: Vec<_> = groups.flat_map(|(group, own)| parts(own).iter().map(move |part| (group, part))).collect();
    all.sort_by_key(|&(group, part)| plan.groups[group].rules[rule(part)].rank);
    all
}

pub fn read(bytes: &[u8], plan: &Plan) -> Option<Vec<Section>> {
    let mut aligned = rkyv::util::AlignedVec::<16>::new();
    aligned.extend_from_slice(bytes.strip_prefix(&VERSION)?);
    let archive = rkyv::from_bytes::<Archive, rancor::Error>(&aligned).ok()?;
    let object = |saved: Saved| match saved {
        Saved::Free => Object::Free,
        Saved::Text(text) => Object::Text(text.into()),
        Saved::Items(items) => Object::Items(items.into()),
    };
    let heap = Heap::from_objects(archive.objects.into_iter().map(object).collect());
    let mut shape = Words(&archive.shape);
    let (_fingerprint, _counts, _sources) = (shape.word()?, shape.run()?, shape.run()?);
    let layouts = shape.list(Layout::read)?;
    let entries = vec![Vec::new(); plan.groups.len()];
    let branches = in_order(plan, |group| &group.branches, |branch| branch.place.rule);
    let mut reader = Reader { plan, heap: &heap, words: Words(&archive.words), branches, entries };
    let clock = reader.all(&layouts)?;
    let section = |(group, entries): (&Arc<GroupPlan>, _)| Section { meaning: group.meaning, clock, entries };
    Some(plan.groups.iter().zip(reader.entries).map(section).collect())
}

impl<'a> Reader<'a> {
    fn all(&mut self, layouts: &[Layout]) -> Option<saved::Clock> {
        let plan = self.plan;
        let tables = in_order(plan, |group| &group.tables, |table| table.place.rule);
        tables.iter().map(|(_, table)| table.place.number).eq(layouts.iter().map(|it| it.slot)).then_some(())?;
        tables.iter().zip(layouts).try_for_each(|(&table, layout)| self.rows(table, layout))?;
        let &[origin, now, passed, closed, serial, opened_at, _, _] = self.words.take(8)? else { return None };
        let [origin, now, passed] = [origin, now, passed].map(u64::cast_signed);
        self.each(&tables, Reader::windows)?;
        self.each(&in_order(plan, |group| &group.blocks, |block| block.place.rule), |reader, (group, block)| {
            let deadlines = saved::Deadlines { waiting: reader.words.queue()?, closed: reader.words.long()? };
            reader.add(group, block.place, State::Deadlines(deadlines))
        })?;
        self.each(&in_order(plan, |group| &group.running, |running| running.place.rule), Reader::running)?;
        self.first_windows(now.saturating_sub(origin))?;
        // The first table of each source in each rule group.
        let readers = |source: usize| {
            let mut found: Vec<_> = tables.iter().zip(layouts).filter(|(_, layout)| layout.source == source).collect();
            found.sort_by_key(|((group, _), _)| *group);
            found.dedup_by_key(|((group, _), _)| *group);
            found.into_iter().map(|(table, _)| *table)
        };
        for source in 0..self.words.size()? {
            self.words.list(|words| Some((words.run()?, words.word()?)))?;
            let keys = self.words.list(|words| Some((words.word()?, words.run()?)))?;
            for (group, table) in readers(source).filter(|_| !keys.is_empty()) {
                let (values, types) = (self.values(group), &plan.groups[group].inputs[table.input].key_types);
                let facts = keys.iter().map(|&(serial, key)| (serial, values.key(key, types))).collect();
                self.add(group, table.place, State::Facts(facts));
            }
        }
        self.rules()?;
        for (time, serial, source, record) in
            self.words.list(|words| Some((words.long()?, words.word()?, words.size()?, words.cells()?)))?
        {
            let (group, table) = readers(source).next()?;
            let record = self.values(group).record(&record, &plan.groups[group].inputs[table.input].def);
            self.add(
                group,
                table.place,
                State::Scheduled(vec![saved::Scheduled { time, serial, ticket: serial, record }]),
            );
        }
        for (group, rule, found) in self.matches_by_identity()? {
            self.add(group, rule, State::Unfired(saved::Unfired { unlooked: vec![found], former: Vec::new() }));
        }
        for _ in 0..self.words.size()? {
            let (group, rule, found) = self.found()?;
            self.add(group, rule, State::Unfired(saved::Unfired { unlooked: Vec::new(), former: vec![found] }));
        }
        (self.words.0.len() == 2).then_some(saved::Clock {
            origin,
            now,
            passed,
            closed: closed != 0,
            serial,
            opened_at,
        })
    }

    fn values(&self, group: usize) -> Values<'a> {
        Values { heap: self.heap, types: &self.plan.groups[group].types }
    }

    fn add(&mut self, group: usize, place: Place, state: State) -> Option<()> {
        let rule = Arc::clone(&self.plan.groups[group].rules.get(place.rule)?.name);
        self.entries[group].push(Entry { rule, branch: place.branch, place: place.number, state });
        Some(())
    }

    /// A list with one item for each of these.
    fn each<T: Copy>(&mut self, parts: &[T], mut read: impl FnMut(&mut Self, T) -> Option<()>) -> Option<()> {
        (self.words.size()? == parts.len()).then_some(())?;
        parts.iter().try_for_each(|&part| read(self, part))
    }

    fn rows(&mut self, (group, table): Part<'_, Table>, layout: &Layout) -> Option<()> {
        let count = self.words.size()?;
        let rows = self.words.take(count.checked_mul(layout.width)?)?.chunks_exact(layout.width);
        let (values, def) = (self.values(group), &self.plan.groups[group].inputs[table.input].def);
        let column = |&[item, at, nulls, bit]: &[u64; 4]| {
            let part = record_parts(def).nth(item as usize)?;
            let datum = |row: &[u64]| {
                let cell = (row.get(nulls as usize)? & bit == 0).then_some(*row.get(at as usize)?);
                Some(values.part(cell, def, part))
            };
            Some((Column::of(part)?, rows.clone().map(datum).collect::<Option<_>>()?))
        };
        let columns = layout.columns.iter().map(column).collect::<Option<_>>()?;
        let rows = rows.map(|row| layout.row(row)).collect::<Option<_>>()?;
        self.add(group, table.place, State::Rows(saved::Rows { rows, columns }))
    }

    fn windows(&mut self, (group, table): Part<'_, Table>) -> Option<()> {
        let (departures, expiries) = (self.words.queue_of_events()?, self.words.queue_of_events()?);
        let (values, mut windows) = (self.values(group), table.length_windows.iter());
        let places = self.words.list(|words| {
            let (types, all) = (&windows.next()?.types, words.run()?);
            let by_key = words.list(|words| Some((values.key(words.run()?, types), words.run()?.to_vec())))?;
            Some(if types.is_empty() { vec![(Vec::new(), all.to_vec())] } else { by_key })
        })?;
        let placed = self.words.run()?.to_vec();
        self.add(group, table.place, State::Windows(saved::Windows { departures, expiries, places, placed }))
    }

    fn running(&mut self, (group, running): Part<'_, RunningAggregate>) -> Option<()> {
        let (values, types) = (self.values(group), &running.key_types);
        let counts = self.words.list(|words| Some((values.tie(words.word()?, types), words.long()?)))?;
        let aggregate = running.aggregate.map(|id| &self.plan.groups[group].aggregates[id]);
        let totals = self.words.list(|words| {
            let (key, aggregate) = (values.tie(words.word()?, types), aggregate?);
            if words.flag()? {
                return Some(vec![totals(words, values, aggregate, key, None)?]);
            }
            words.list(|words| {
                words.option(Words::word).and_then(|of| totals(words, values, aggregate, key.clone(), of))
            })
        })?;
        self.add(
            group,
            running.place,
            if aggregate.is_some() { State::Totals(totals.concat()) } else { State::Counts(counts) },
        )
    }

    /// Only a `not` with a time window of its own waited. Whatever else waits now was as if its window were full.
    fn first_windows(&mut self, age: i64) -> Option<()> {
        let are_full = self.words.run()?;
        let mut windows = in_order(self.plan, |group| &group.first_windows, |window| window.place.rule);
        windows.retain(|(_, window)| window.is_absence && are_full.contains(&0));
        for (index, &(group, window)) in windows.iter().enumerate() {
            if if windows.len() == are_full.len() { are_full[index] == 0 } else { age < window.length } {
                self.add(group, window.place, State::FirstWindow);
            }
        }
        Some(())
    }

    fn rules(&mut self) -> Option<()> {
        let mut branches = self.branches.clone();
        branches.retain(|(_, branch)| branch.place.branch == 0);
        self.each(&branches, |reader, (group, branch)| {
            let (values, types) = (reader.values(group), &branch.types);
            let episodes = reader.words.list(|words| {
                let key = values.key(words.run()?, &types.once);
                Some(saved::Episode { key, matches: words.long()?, passed: words.flag()? })
            })?;
            let length = branch.cooldown.as_ref().map(|(length, _)| *length);
            let cooldowns = reader.words.list(|words| {
                Some((values.key(words.run()?, &types.cooldown), words.long()?.saturating_sub(length?)))
            })?;
            branch.once.as_ref().and_then(|_| reader.add(group, branch.place, State::Episodes(episodes)));
            length.and_then(|_| reader.add(group, branch.place, State::Cooldowns(cooldowns)));
            Some(())
        })?;
        self.each(&branches, |reader, (group, branch)| {
            let changes = reader.matches_by_identity()?.into_iter().map(|(.., found)| found).collect();
            let mut time = || reader.words.option(Words::long);
            let tumbling = saved::Tumbling { end: time()?, look: time()?, filled: time()?, changes };
            reader.add(group, branch.place, State::Tumbling(tumbling))
        })?;
        for _ in 0..self.words.size()? {
            let (_branch, _identity) = (self.words.word()?, self.words.run()?);
            let ((group, rule, of), next, _rung) = (self.found()?, self.words.option(Words::long)?, self.words.word()?);
            self.add(group, rule, State::Timers(vec![saved::Timer { of, next }]));
        }
        self.words.list(|words| Some((words.take(2)?, words.run()?))).map(drop)
    }

    fn matches_by_identity(&mut self) -> Option<Vec<(usize, Place, saved::Match)>> {
        (0..self.words.size()?).map(|_| self.words.word().and(self.words.run()).and_then(|_| self.found())).collect()
    }

    /// A match, with its rule group and its rule.
    fn found(&mut self) -> Option<(usize, Place, saved::Match)> {
        let &(group, branch) = self.branches.get(self.words.size()?)?;
        let (values, words) = (self.values(group), &mut self.words);
        let found = saved::Match {
            branch: branch.place.branch,
            identity: values.cells(words.run()?.iter().copied().map(Some), &branch.types.identity),
            is_made: words.long()? > 0,
            order: words.run()?.to_vec(),
            values: values.cells(words.cells()?, &branch.types.saved),
            episode: values.key(words.run()?, &branch.types.once),
            serial: words.word()?,
            silenced: words.flag()?,
            by_action: words.flag()?,
        };
        Some((group, Place { branch: 0, ..branch.place }, found))
    }
}

fn totals(
    words: &mut Words<'_>,
    values: Values<'_>,
    aggregate: &Aggregate,
    key: saved::Key,
    group: Cell,
) -> Option<saved::Totals> {
    let (members, fingerprint, mut functions) = (words.long()?, words.word()?, aggregate.functions.iter());
    let totals = words.list(|words| {
        let (count, nans) = (words.long()?, words.long()?);
        Some(saved::Total { count, nans, summary: summary(words, values, functions.next()?)? })
    })?;
    let member = |words: &mut Words<'_>| {
        let (order, fingerprint) = (words.run()?.to_vec(), words.word()?);
        Some(saved::Member { order, fingerprint, inputs: values.cells(words.cells()?, &aggregate.input_types) })
    };
    let kept = words.option(|words| words.list(member))?.unwrap_or_default();
    Some(saved::Totals { key, group: values.group(group, aggregate), members, fingerprint, totals, kept })
}

fn summary(words: &mut Words<'_>, values: Values<'_>, function: &Function) -> Option<Summary> {
    let is_flipped = function.input_type == Type::Double && !matches!(function.kind, FunctionKind::CountDistinct);
    let value = |rank: i64| values.datum(Some(if is_flipped { flip(rank) } else { rank } as u64), &function.input_type);
    let counted = |words: &mut Words<'_>| -> Option<Vec<(Datum, i64)>> {
        let all = words.list(|words| Some((value(words.long()?), words.long()?)))?;
        words.word().map(|_| all)
    };
    Some(match words.word()? {
        0 => Summary::Nothing,
        1 => Summary::Longs(words.wide()?),
        2 => {
            let fixed = words.wide()?;
            let rest =
                words.option(|words| Some((words.doubles()?, words.doubles()?, words.long()?, words.long()?)))?;
            let (parts, large, above, below) = rest.unwrap_or_default();
            Summary::Doubles { fixed, parts, large, above, below }
        }
        3 => Summary::Values(words.option(Words::long)?.map(|best| (value(best), 1)).into_iter().collect()),
        4 => Summary::Values(counted(words)?),
        5 => Summary::Values([counted(words)?, counted(words)?].concat()),
        6 => Summary::Moments { values: words.doubles()?, squares: words.doubles()?, wild: words.long()? },
        _ => return None,
    })
}
