//! What a row pattern means: backtracking from each start, with the whole log in hand.
//!
//! It also tells when a live run knows the answer. The search tries ways in order of preference until one is done, so it asks
//! just the questions that the answer depends on. Each is answered at some [`Moment`], and the latest of them settles the start.

use std::cell::Cell;
use std::collections::BTreeMap;

use serde_json::{Map, Value as Json, json};

use super::model::*;
use super::value::{aggregate, apply, is_true};
use crate::model::{File, Key, Record, Time, Value, date};

/// When something becomes known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub Time, pub Cause);

/// In the order in which they come in one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Deadline,
    /// The row with this sequence number enters.
    Row(i64),
    /// The log is drained, so no row will come.
    Drain,
}

/// One row of the result.
struct Found {
    at: Moment,
    /// The time and sequence number of the row that its match starts at.
    start: (Time, i64),
    columns: Map<String, Json>,
}

/// All that the row patterns of a file give over a drained log, in order. A run that is not drained gives what is known by its horizon, and the rest is
/// pending. `rows` are in order of entry. None if the case costs too much.
pub fn firings(file: &File, rows: &[Record], horizon: Time) -> Option<Vec<(Moment, Json)>> {
    let mut firings = Vec::new();
    for (rule, query) in file.rules.iter().filter_map(|rule| Some((&rule.name, rule.sql.as_ref()?))) {
        let firing = |it: Found| (it.at, json!({"rule": rule, "at": date(it.at.0), "bindings": it.columns}));
        firings.extend(matches(query, rows, horizon)?.into_iter().map(firing));
    }
    firings.sort_by_key(|(at, _)| *at);
    Some(firings)
}

fn matches(query: &Query, rows: &[Record], horizon: Time) -> Option<Vec<Found>> {
    let mut partitions: BTreeMap<Key, Vec<&Record>> = BTreeMap::new();
    for row in rows.iter().filter(|row| row.of.name == query.of.name && row.stream.is_none()) {
        partitions.entry(row.key(&query.partition)).or_default().push(row);
    }
    let (mut found, budget) = (Vec::new(), Cell::new(300_000));
    for rows in partitions.values() {
        let known = Cell::new(Moment(Time::MIN, Cause::Deadline));
        found.extend(Partition { query, rows, drain: Moment(horizon, Cause::Drain), known, budget: &budget }.matches());
    }
    found.sort_by_key(|found| (found.at, found.start));
    (budget.get() > 0).then_some(found)
}

struct Partition<'a> {
    query: &'a Query,
    rows: &'a [&'a Record],
    drain: Moment,
    /// The latest moment that has been waited for. It never goes back, since a start waits for all earlier ones.
    known: Cell<Moment>,
    budget: &'a Cell<usize>,
}

/// The rows that have been taken from one start on: each one's variable, and whether it is excluded.
#[derive(Default)]
struct Way {
    start: usize,
    taken: Vec<(Label, bool)>,
    /// Whether it has passed a `$`, and so waits for no row.
    has_ended: bool,
}

/// The rest of the pattern. If it fails, it leaves the way as it was.
type Then<'a> = &'a dyn Fn(&mut Way) -> bool;

/// What a term is worked out over.
#[derive(Clone, Copy)]
struct Scope<'a> {
    way: &'a Way,
    /// How many of the way's rows it sees, unless it says `FINAL`.
    seen: usize,
    number: i64,
    in_hand: Option<&'a Record>,
    measures: &'a [(usize, Value)],
}

impl<'a> Scope<'a> {
    fn of(way: &'a Way) -> Scope<'a> {
        Scope { way, seen: way.taken.len(), number: 0, in_hand: None, measures: &[] }
    }
}

fn place(row: &Record) -> (Time, i64) {
    (row.entry().unwrap(), row.seq.unwrap())
}

impl Partition<'_> {
    fn wait_for(&self, moment: Moment) {
        self.known.set(self.known.get().max(moment));
    }

    /// Waits for a row. That there is none is known only once the log is drained.
    fn row(&self, index: usize) -> Option<&Record> {
        let row = self.rows.get(index).copied();
        self.wait_for(row.map(place).map_or(self.drain, |(time, seq)| Moment(time, Cause::Row(seq))));
        row
    }

    /// Waits for a row that can join the way, but no longer than its deadline.
    fn has_next(&self, way: &Way) -> bool {
        let next = way.start + way.taken.len();
        if let Some(deadline) = self.query.within.map(|length| place(self.rows[way.start]).0 + length)
            && self.rows.get(next).is_none_or(|row| place(row).0 >= deadline)
        {
            self.wait_for(Moment(deadline, Cause::Deadline));
            return false;
        }
        self.row(next).is_some()
    }

    fn matches(&self) -> Vec<Found> {
        let (mut found, mut start, mut number, mut matched_to) = (Vec::new(), 0, 0, 0);
        while start < self.rows.len() {
            self.row(start);
            let mut way = Way { start, ..Way::default() };
            let mut results = Vec::new();
            let next = if self.walk(&self.query.pattern, false, &mut way, &|_| true) {
                number += 1;
                matched_to = matched_to.max(start + way.taken.len());
                for seen in self.shown(&way) {
                    let scope = Scope { seen, number, ..Scope::of(&way) };
                    results.extend(self.result(start + seen.max(1) - 1, |term| self.value(term, scope)));
                }
                self.skip(&way)
            } else {
                if self.query.rows == PerMatch::AllWithUnmatched && start >= matched_to {
                    results.extend(self.result(start, |_| Value::Null));
                }
                start + 1
            };
            let (at, first) = (self.known.get(), place(self.rows[start]));
            found.extend(results.into_iter().map(|columns| Found { at, start: first, columns }));
            start = next;
        }
        found
    }

    /// For each row that a match gives, how many of its rows the measures see.
    fn shown(&self, way: &Way) -> Vec<usize> {
        match (self.query.rows, way.taken.len()) {
            (PerMatch::One, all) | (PerMatch::All | PerMatch::AllWithUnmatched, all @ 0) => vec![all],
            (_, all) => (1..=all).filter(|seen| !way.taken[seen - 1].1).collect(),
        }
    }

    /// None if the outer `WHERE` drops it.
    fn result(&self, index: usize, measure: impl Fn(&Term) -> Value) -> Option<Map<String, Json>> {
        let (query, way) = (self.query, Way::default());
        let measures = Vec::from_iter(query.measures.iter().map(|(number, term)| (*number, measure(term))));
        let scope = Scope { measures: &measures, ..Scope::of(&way) };
        let fields = match query.rows {
            _ if query.selects_measures => &[][..],
            PerMatch::One => &query.partition,
            _ => &query.of.fields,
        };
        let fields = fields.iter().map(|field| (field.name().to_owned(), self.rows[index].get(*field).json()));
        let columns = fields.chain(measures.iter().map(|(number, value)| (format!("m{number}"), value.json())));
        query.filter.iter().all(|test| is_true(&self.value(test, scope))).then(|| columns.collect())
    }

    fn skip(&self, way: &Way) -> usize {
        match self.query.skip {
            Skip::PastLast if !way.taken.is_empty() => way.start + way.taken.len(),
            Skip::To(end, label) if !way.taken.is_empty() => {
                let rows = self.indexes(Rows { of: Some(label), is_final: true }, Scope::of(way));
                let target = if end == End::First { rows.first() } else { rows.last() };
                *target.filter(|index| **index > way.start).expect("a generated skip cannot fail")
            }
            _ => way.start + 1,
        }
    }

    /// Tries each way through a part and on through the rest, in order of preference, and stops at the first that is done.
    fn walk(&self, part: &Part, is_excluded: bool, way: &mut Way, then: Then) -> bool {
        self.budget.set(self.budget.get().saturating_sub(1));
        match part {
            _ if self.budget.get() == 0 => false,
            Part::Row(label) => !way.has_ended && self.has_next(way) && self.take(*label, is_excluded, way, then),
            Part::Anchor(End::First) => way.start + way.taken.len() == 0 && then(way),
            Part::Anchor(End::Last) => {
                let before = std::mem::replace(&mut way.has_ended, true);
                let is_done = self.row(way.start + way.taken.len()).is_none() && then(way);
                way.has_ended = before;
                is_done
            }
            Part::Excluded(part) => self.walk(part, true, way, then),
            Part::Either(parts) => parts.iter().any(|part| self.walk(part, is_excluded, way, then)),
            Part::Sequence(parts) => self.walk_all(parts, is_excluded, way, then),
            Part::Permute(parts) => orders(parts).iter().any(|parts| self.walk_all(parts, is_excluded, way, then)),
            Part::Repeat(part, turns) => self.repeat(part, *turns, is_excluded, way, then),
        }
    }

    fn take(&self, label: Label, is_excluded: bool, way: &mut Way, then: Then) -> bool {
        way.taken.push((label, is_excluded));
        let mut tests = self.query.defines.iter().filter(|define| define.0 == label);
        let is_done = tests.all(|(_, test)| is_true(&self.value(test, Scope::of(way)))) && then(way);
        if !is_done {
            way.taken.pop();
        }
        is_done
    }

    fn walk_all(&self, parts: &[Part], is_excluded: bool, way: &mut Way, then: Then) -> bool {
        let [first, rest @ ..] = parts else { return then(way) };
        self.walk(first, is_excluded, way, &|way| self.walk_all(rest, is_excluded, way, then))
    }

    fn repeat(&self, part: &Part, turns: Turns, is_excluded: bool, way: &mut Way, then: Then) -> bool {
        let again = |way: &mut Way| {
            let left = Turns { least: turns.least.saturating_sub(1), most: turns.most.map(|most| most - 1), ..turns };
            self.walk(part, is_excluded, way, &|way| self.repeat(part, left, is_excluded, way, then))
        };
        match turns {
            Turns { most: Some(0), .. } => then(way),
            Turns { least: 1.., .. } => again(way),
            Turns { is_greedy: true, .. } => again(way) || then(way),
            Turns { is_greedy: false, .. } => then(way) || again(way),
        }
    }

    /// Where these rows are in the partition.
    fn indexes(&self, rows: Rows, scope: Scope) -> Vec<usize> {
        let (way, members) = (scope.way, rows.of.map(|name| self.query.members(name)));
        let seen = 0..if rows.is_final { way.taken.len() } else { scope.seen };
        let is_one = |at: &usize| members.as_ref().is_none_or(|members| members.contains(&way.taken[*at].0));
        seen.filter(is_one).map(|at| way.start + at).collect()
    }

    fn value(&self, term: &Term, scope: Scope) -> Value {
        match term {
            Term::Literal(value) => value.clone(),
            Term::Interval(length) => Value::Long(*length),
            Term::MatchNumber => Value::Long(scope.number),
            Term::Field(field) => scope.in_hand.unwrap().get(*field).clone(),
            Term::Measure(number) => scope.measures.iter().find(|it| it.0 == *number).unwrap().1.clone(),
            Term::Apply(name, terms) => apply(name, &Vec::from_iter(terms.iter().map(|it| self.value(it, scope)))),
            Term::Classifier(of) => {
                let last = self.indexes(Rows { of: *of, is_final: false }, scope).pop();
                last.map_or(Value::Null, |index| Value::text(&scope.way.taken[index - scope.way.start].0.to_string()))
            }
            Term::Aggregate(function, rows, term) => {
                let of = |index: usize| match term {
                    Some(term) => self.value(term, Scope { in_hand: Some(self.rows[index]), ..scope }),
                    None => Value::Bool(true),
                };
                aggregate(function, self.indexes(*rows, scope).into_iter().map(of).collect())
            }
            Term::Read(Place { rows, end, inward, onward }, field) => {
                let mut indexes = self.indexes(*rows, scope);
                if *end == End::Last {
                    indexes.reverse();
                }
                let row = indexes.get(*inward).and_then(|index| self.row(index.checked_add_signed(*onward)?));
                row.map_or(Value::Null, |row| row.get(*field).clone())
            }
        }
    }
}

/// Every order of the parts, as a dictionary would list them.
fn orders(parts: &[Part]) -> Vec<Vec<Part>> {
    let beginning_with = |first: usize| {
        let rest = [&parts[..first], &parts[first + 1..]].concat();
        orders(&rest).into_iter().map(move |rest| [vec![parts[first].clone()], rest].concat())
    };
    if parts.is_empty() { vec![Vec::new()] } else { (0..parts.len()).flat_map(beginning_with).collect() }
}
