//! What a key or an event means in the terms of each branch of a rule.

use whilst_query::program::{AggregateCall, AggregateFunction, Branch, Comparison, Condition, Expr, ExprKind};
use whilst_query::program::{LocalId, Part, Pattern, Slot, Type};
use whilst_storage::model;
use whilst_storage::{ScanSpec, Snapshot};

use super::text::{SPELLINGS, shown};
use super::trial::Trial;
use super::words::{compare, connect, local, long, node, seq_of, test};
use crate::error::choices;
use crate::feed::bare_source;
use crate::params::{describe, typed};
use crate::{Error, ErrorKind, Record, Result, Timestamp, Value};

#[derive(Clone, Copy, Default)]
pub(super) struct Asked<'a> {
    pub keys: &'a [(String, Value)],
    pub event: Option<&'a Record>,
    pub at: Option<Timestamp>,
}

/// A test that the question adds.
#[derive(Clone)]
pub(super) struct Narrowing {
    pub test: Expr,
    pub text: String,
}

/// Tests that all hold for a match that is asked about. Those that read a pattern inside an aggregate are no part of
/// that: they only narrow the counts of its members.
pub(super) type Narrowings = Vec<Narrowing>;

pub(super) struct Focus<'a> {
    pub asked: Asked<'a>,
    /// Such as ` for $o.id == 3`.
    pub text: String,
    /// Each branch, with any aggregate functions that the tests need, and the ways in which it can be meant.
    pub branches: Vec<(Branch, Vec<Narrowings>)>,
}

pub(super) fn stored_event(snapshot: &Snapshot, seq: u64) -> Result<Record> {
    for info in snapshot.streams() {
        let source = whilst_storage::Source { fields: (0..info.def.fields.len()).collect(), ..bare_source(&info) };
        for batch in snapshot.scan(&ScanSpec { seq: seq..=seq, ..ScanSpec::new(source) })? {
            let batch = batch?;
            if let Some(row) = (0..batch.len()).find(|&row| batch.seq.get(row) as u64 == seq) {
                let record = Record::stored(&info.def, &info.stream, &batch, row);
                if record.is_deletion() {
                    return Err(Error::argument(format!("@seq {seq} is a deletion, which no match binds: {record:?}")));
                }
                return Ok(record);
            }
        }
    }
    let last = snapshot.end().seq;
    let reason =
        if (1..=last).contains(&seq) { "it has been removed".to_owned() } else { format!("the last is {last}") };
    Err(Error::new(ErrorKind::InvalidArgument, format!("the store has no event with @seq {seq}; {reason}")))
}

impl<'a> Focus<'a> {
    pub fn new(trial: &Trial<'_>, asked: Asked<'a>) -> Result<Focus<'a>> {
        let (mut branches, mut refusal, mut texts) = (Vec::new(), None, None);
        for branch in &trial.rule().branches {
            let mut narrower = Narrower { trial, branch: branch.clone() };
            let keys: Result<Vec<_>> = asked.keys.iter().map(|(name, value)| narrower.key(name, value)).collect();
            let ways = keys.and_then(|keys| {
                texts.get_or_insert_with(|| keys.iter().map(|key| key[0].text.clone()).collect::<Vec<_>>());
                let ways = asked.event.map_or(Ok(vec![Vec::new()]), |event| narrower.event(event))?;
                Ok(ways.into_iter().map(|way| [way, keys.concat()].concat()).collect::<Vec<_>>())
            });
            branches.push((narrower.branch, ways.map_err(|error| refusal = Some(error)).unwrap_or_default()));
        }
        if let Some(refusal) = refusal.filter(|_| branches.iter().all(|(_, ways)| ways.is_empty())) {
            return Err(refusal);
        }
        let texts: Vec<_> = asked.event.map(name_of).into_iter().chain(texts.unwrap_or_default()).collect();
        let text = if texts.is_empty() { String::new() } else { format!(" for {}", texts.join(" and ")) };
        Ok(Focus { asked, text, branches })
    }

    /// The rule's branches, each with two more bindings: whether the match is asked about, and the branch's index.
    pub fn marked(&self) -> Vec<Branch> {
        let mark = |(index, (branch, ways)): (usize, &(Branch, Vec<Narrowings>))| {
            let holds = |way: &Narrowings| {
                let tests = way.iter().map(|it| &it.test).filter(|test| test.can_follow(&branch.conditions));
                connect(tests.cloned().collect(), ExprKind::And, true)
            };
            let mut marked = branch.clone();
            marked
                .bindings
                .extend([connect(ways.iter().map(holds).collect(), ExprKind::Or, false), long(index as i64)]);
            marked
        };
        self.branches.iter().enumerate().map(mark).collect()
    }
}

pub(super) fn name_of(event: &Record) -> String {
    format!("{} @seq {}", event.type_name(), event.seq().unwrap_or_default())
}

/// Adds a function to the aggregate at `place`. Its input is null for the members that do not bind `slot`.
pub(super) fn add_call(
    branch: &mut Branch,
    place: usize,
    slot: Slot,
    input: &Expr,
    call: (AggregateFunction, Type),
) -> LocalId {
    let result = branch.locals.len();
    branch.locals.push(call.1);
    if let Condition::Aggregate(aggregate) = &mut branch.conditions[place] {
        let null = node(ExprKind::Literal(model::Value::Null), input.ty.clone());
        let index = aggregate.alternatives.first().map(|members| members.inputs.len());
        for members in &mut aggregate.alternatives {
            let binds = members.conditions.iter().any(|condition| condition.slot() == Some(slot));
            members.inputs.push(if binds { input.clone() } else { null.clone() });
        }
        aggregate.calls.push(AggregateCall { function: call.0, input: index, result });
    }
    result
}

/// The patterns directly inside a nested condition.
pub(super) fn inner_slots(condition: &Condition) -> Vec<Slot> {
    condition.alternatives().into_iter().flatten().filter_map(Condition::slot).collect()
}

struct Narrower<'t> {
    trial: &'t Trial<'t>,
    branch: Branch,
}

impl Narrower<'_> {
    /// The patterns of the branch itself, and then those in its aggregates, with the aggregate's place.
    fn slots(&self) -> Vec<(Slot, Option<usize>)> {
        let conditions = &self.branch.conditions;
        let aggregates = conditions.iter().enumerate().filter(|(_, it)| matches!(it, Condition::Aggregate(_)));
        let members =
            aggregates.flat_map(|(place, it)| inner_slots(it).into_iter().map(move |slot| (slot, Some(place))));
        let members = members.filter(|&(slot, _)| !self.trial.can_change(&self.branch.patterns[slot]));
        conditions.iter().filter_map(Condition::slot).map(|slot| (slot, None)).chain(members).collect()
    }

    fn event(&mut self, event: &Record) -> Result<Vec<Narrowings>> {
        let trial = self.trial;
        let reads = |it: &Pattern| trial.def(it).name == event.type_name() && Some(&*it.stream) == event.stream();
        let (seq, text) = (event.seq().unwrap_or_default() as i64, name_of(event));
        let mut slots = self.slots();
        slots.retain(|&(slot, _)| reads(&self.branch.patterns[slot]));
        if let Some(pattern) = self.branch.patterns.iter().find(|it| slots.is_empty() && reads(it)) {
            return Err(Error::argument(format!(
                "no match of {:?} binds {text}, which only the condition around line {} looks for; \
                 ask about an event that the rule binds, or about a key",
                trial.rule().name,
                trial.line(pattern.span),
            )));
        }
        let way = |(slot, place)| {
            let own = Narrowing { test: compare(Comparison::Equal, seq_of(slot), long(seq)), text: text.clone() };
            self.through(place, slot, own)
        };
        Ok(slots.into_iter().map(way).collect())
    }

    /// A test of a pattern's row, or for a pattern in an aggregate, that some member passes it.
    fn through(&mut self, aggregate: Option<usize>, slot: Slot, own: Narrowing) -> Narrowings {
        let Some(place) = aggregate else { return vec![own] };
        let null = node(ExprKind::Literal(model::Value::Null), Type::Long);
        let input = node(ExprKind::Choose(Box::new([own.test.clone(), long(1), null])), Type::Long);
        let count = add_call(&mut self.branch, place, slot, &input, (AggregateFunction::Count, Type::Long));
        let test = compare(Comparison::Greater, local(&self.branch, count), long(0));
        vec![Narrowing { test, text: format!("{} among the members", own.text) }, own]
    }

    fn key(&mut self, name: &str, value: &Value) -> Result<Narrowings> {
        let trial = self.trial;
        for is_same in SPELLINGS {
            if let Some(narrowings) = self.key_spelled(name.trim().trim_start_matches('$'), value, is_same)? {
                return Ok(narrowings);
            }
        }
        let bindings = trial.rule().bindings.iter().zip(&self.branch.bindings);
        let variables = bindings.filter(|(_, expr)| !matches!(expr.ty, Type::Record(_))).map(|(name, _)| &**name);
        let fields = self.slots().into_iter().flat_map(|(slot, _)| &trial.def(&self.branch.patterns[slot]).fields);
        let mut known: Vec<&str> = variables.chain(fields.map(|field| &*field.name)).collect();
        known.sort_unstable();
        known.dedup();
        Err(Error::argument(format!("{:?} binds no variable or field `{name}`; {}", trial.rule().name, choices(known))))
    }

    fn key_spelled(
        &mut self,
        plain: &str,
        value: &Value,
        is_same: fn(&str, &str) -> bool,
    ) -> Result<Option<Narrowings>> {
        let trial = self.trial;
        let mut bindings = trial.rule().bindings.iter().zip(&self.branch.bindings);
        if let Some((plain, bound)) =
            bindings.find(|(it, expr)| is_same(it, plain) && !matches!(expr.ty, Type::Record(_)))
        {
            let own = equals(bound.clone(), &format!("${plain}"), value)?;
            let inside = self.group_keys(bound).into_iter().map(|key| equals(key, &format!("${plain}"), value));
            return [Ok(own)].into_iter().chain(inside).collect::<Result<_>>().map(Some);
        }
        let (owner, field) = plain.split_once('.').map_or((None, plain), |(owner, field)| (Some(owner), field));
        for (slot, place) in self.slots() {
            let (def, variable) = (trial.def(&self.branch.patterns[slot]), trial.variable_of(&self.branch, slot));
            let is_owner =
                |owner: &str| is_same(owner, &def.name) || variable.as_ref().is_some_and(|it| is_same(&it[1..], owner));
            let owned = field_named(def, field, is_same).filter(|_| owner.is_none_or(is_owner));
            if let Some(index) = owned.or_else(|| field_named(def, plain, is_same)) {
                let name = format!("{}.{}", variable.as_ref().unwrap_or(&def.name), def.fields[index].name);
                let own = equals(trial.read(&self.branch, slot, index), &name, value)?;
                return Ok(Some(match place.and_then(|place| self.grouped_by(place, slot, index)) {
                    Some(key) => vec![equals(key, &name, value)?, own],
                    None => self.through(place, slot, own),
                }));
            }
        }
        Ok(None)
    }

    /// If `bound` is a key of a `groupby`, what each member gives as that key.
    fn group_keys(&self, bound: &Expr) -> Vec<Expr> {
        let keys = self.branch.conditions.iter().filter_map(|condition| match (condition, &bound.kind) {
            (Condition::Aggregate(it), ExprKind::Local(local)) => {
                Some((it, it.keys.iter().position(|key| key == local)?))
            }
            _ => None,
        });
        let keys = keys.flat_map(|(it, place)| it.alternatives.iter().map(move |members| members.keys[place].clone()));
        keys.filter(|key| !key.can_follow(&self.branch.conditions)).collect()
    }

    /// The key of the aggregate at `place` that is just this field.
    fn grouped_by(&self, place: usize, slot: Slot, field: usize) -> Option<Expr> {
        let Condition::Aggregate(aggregate) = &self.branch.conditions[place] else { return None };
        let [members] = &aggregate.alternatives[..] else { return None };
        let is_it = |key: &Expr| matches!(key.kind, ExprKind::Read(s, Part::Field(f)) if (s, f) == (slot, field));
        members.keys.iter().position(is_it).map(|place| local(&self.branch, aggregate.keys[place]))
    }
}

/// The field with this name, or else the one that is read from this column.
pub(super) fn field_named(def: &model::TypeDef, name: &str, is_same: fn(&str, &str) -> bool) -> Option<usize> {
    let reads = |field: &model::Field| matches!(&field.reading.source[..], [column] if is_same(column, name));
    def.fields.iter().position(|field| is_same(&field.name, name)).or_else(|| def.fields.iter().position(reads))
}

fn equals(subject: Expr, name: &str, value: &Value) -> Result<Narrowing> {
    let is_null = subject.ty != Type::String && value.as_str().is_some_and(|text| matches!(text, "" | "null"));
    let of_rows = matches!(&subject.ty, Type::List(item) if matches!(**item, Type::Record(_)));
    let refuse = || Error::argument(format!("`{name}` is {}, which `{value}` is not", describe(&subject.ty)));
    let value =
        if is_null { model::Value::Null } else { typed(value, &subject.ty).filter(|_| !of_rows).ok_or_else(refuse)? };
    let text = format!("{name} == {}", shown(&value));
    if value == model::Value::Null {
        return Ok(Narrowing { test: test(ExprKind::IsNull(Box::new(subject))), text });
    }
    let literal = node(ExprKind::Literal(value), subject.ty.clone());
    Ok(Narrowing { test: compare(Comparison::Equal, subject, literal), text })
}
