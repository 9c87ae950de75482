//! Saving a checkpoint and loading it changes no match.
//!
//! A monitor saves only the rule groups that the log cannot rebuild, and reads the log if a section fails it. So this drives the
//! evaluator itself, where every group is saved and nothing else can stand in.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use whilst_query::check::{Environment, check_files};
use whilst_query::functions::{AggregatePlugin, AggregateState, Plugins, ScalarPlugin, display};
use whilst_query::program::Type;
use whilst_query::{Beginning, Checkpoint, Evaluator, Firing, Plan, PlanOptions, Position, Progress, RunError, Source};
use whilst_storage::model::{self as stored, Batch, ColumnBuilder, Timestamp};

use crate::compare::{Stop, equal, in_order};
use crate::generate::Random;
use crate::model::{Case, Field, Record, Time, Value, date};
use crate::monitors::within_a_monitors_budget;
use crate::product;
use crate::properties::without_silence;
use crate::reference::{self, FAR_FUTURE};

impl From<RunError> for Stop {
    fn from(error: RunError) -> Stop {
        Stop::Error(error.to_string())
    }
}

/// Stands in for each aggregate that plugs in.
struct Parity(i64);

impl AggregateState for Parity {
    fn add(&mut self, value: &stored::Value) {
        self.0 ^= if let stored::Value::Long(value) = value { *value } else { 0 };
    }

    fn remove(&mut self, _: &stored::Value) -> bool {
        false
    }

    fn result(&self) -> stored::Value {
        stored::Value::Long(self.0)
    }
}

fn plan(case: &Case) -> Result<Plan, Stop> {
    let apply = Box::new(|operands: &[stored::Value]| operands[0].clone());
    let half = ScalarPlugin { name: "half".to_owned(), parameters: vec![Type::Long], result: Type::Long, apply };
    let aggregate = |name: &str| {
        let start = Box::new(|| Box::new(Parity(0)) as Box<dyn AggregateState>);
        Arc::new(AggregatePlugin { name: name.to_owned(), parameter: Type::Long, result: Type::Long, start })
    };
    let plugins = Plugins { scalars: vec![Arc::new(half)], aggregates: vec![aggregate("odd"), aggregate("bits")] };
    let refused = |found| Stop::Error(format!("{found:?}"));
    let environment = Environment { plugins, tuning: case.tuning, ..Environment::default() };
    let (all, mut text, mut starts, mut names) = (case.file.to_string(), String::new(), Vec::new(), Vec::new());
    for (name, own) in product::files(&all) {
        starts.push(text.len());
        names.push(name.to_owned());
        text.extend([own, "\n"]);
    }
    let program = check_files(&text, &starts[1..], &names, &environment).map_err(refused)?;
    let given = |name: &str| case.file.globals.iter().find(|(var, _)| var.name() == name).map(|(_, it)| value(it));
    let parameters = program.parameters.iter().map(|it| given(&it.name).unwrap_or(stored::Value::Null)).collect();
    Plan::stream(&program, &PlanOptions { parameters, ..PlanOptions::default() }).map_err(refused)
}

fn value(own: &Value) -> stored::Value {
    match own {
        Value::Null | Value::Record(_) => stored::Value::Null,
        Value::Bool(it) => stored::Value::Boolean(*it),
        Value::Long(it) => stored::Value::Long(*it),
        Value::Double(it) => stored::Value::Double(*it),
        Value::Decimal(it) => stored::Value::Decimal(it.to_string().parse().unwrap()),
        Value::Text(it) => stored::Value::String((**it).into()),
        Value::Date(it) => stored::Value::Date(Timestamp::from_nanos(*it)),
        Value::List(items) => stored::Value::List(items.iter().map(value).collect()),
    }
}

/// The row as a batch of its source, if the rules read it.
fn batch(plan: &Plan, row: &Record) -> Option<(usize, Batch)> {
    let is_its = |source: &Source| source.def.name == row.of.name && *source.stream == *row.stream.unwrap_or("DEFAULT");
    let source = plan.sources().iter().position(is_its)?;
    let (def, (start, end)) = (&plan.sources()[source].def, row.interval().unwrap_or_default());
    let columns = def.fields.iter().map(|declared| {
        let own = row.of.fields.iter().find(|field| field.path() == declared.name);
        let there = stored::Value::Boolean(true);
        let stored = match (own, declared.name.as_str(), row.get(Field::Tags)) {
            (Some(field), ..) => value(row.get(*field)),
            (_, "more", _) => there,
            (.., Value::List(tags)) => stored::Value::List(vec![there; tags.len()]),
            _ => stored::Value::Null,
        };
        let mut column = ColumnBuilder::new(&declared.ty);
        column.push(&stored).unwrap();
        Some(column.finish())
    });
    let [seq, start, end] = [row.seq?, start, end].map(|one| vec![one].into());
    let mut batch = Batch { seq, start, end, columns: columns.collect(), deleted: None };
    batch.mark_deletions(def, vec![row.deletes.into()]);
    Some((source, batch))
}

fn shown(value: &stored::Value) -> Json {
    match value {
        stored::Value::Record(record) => json!([record.seq, Vec::from_iter(record.fields.iter().map(shown))]),
        stored::Value::List(items) => items.iter().map(shown).collect(),
        plain => display(plain).into(),
    }
}

fn json(firing: &Firing) -> Json {
    let values = firing.values.iter().chain(firing.outputs.iter().map(|output| &output.value));
    json!({"rule": *firing.rule, "at": date(firing.at.as_nanos()), "values": Vec::from_iter(values.map(shown))})
}

/// A move of the clock, and the row that enters there.
type Step = (Time, Option<Record>);

/// Gives the firings, with what is pending after each step. Before it looks at that, it may be saved and loaded.
fn run(plan: &Arc<Plan>, facts: &[Record], steps: &[Step], reloads: impl Fn() -> bool) -> Result<Vec<Json>, Stop> {
    let origin = Timestamp::from_nanos(steps[0].0);
    let (mut evaluator, mut found, mut at) = (Evaluator::new(Arc::clone(plan), origin), Vec::new(), Position::START);
    evaluator.enter_undated(&Vec::from_iter(facts.iter().filter_map(|fact| batch(plan, fact))))?;
    for (time, row) in steps {
        row.iter().filter_map(|row| batch(plan, row)).for_each(|(source, batch)| evaluator.push(source, batch));
        let mut progress = Progress::Paused;
        while progress == Progress::Paused {
            progress = evaluator.advance(Timestamp::from_nanos(*time))?;
            found.extend(evaluator.take_firings().iter().map(json));
            // Functions that stand in can make rules run away which the reference found to end.
            if found.len() > 5_000 {
                return Err(Stop::Skipped);
            }
        }
        at = at.max(Position { time: *time, seq: row.as_ref().and_then(|row| row.seq).unwrap_or(0) as u64 });
        if reloads() {
            let saved = Checkpoint::from_bytes(&evaluator.checkpoint(|_| true)?.to_bytes()).unwrap();
            let sections = plan.groups().iter().map(|group| saved.section(group.meaning()).unwrap());
            let beginnings: Vec<_> = sections.map(|section| Beginning::Saved(section, at)).collect();
            let (loaded, unreadable) = Evaluator::resume(Arc::clone(plan), origin, &beginnings);
            equal("groups whose sections cannot be read", Vec::new(), unreadable)?;
            evaluator = loaded;
        }
        found.push(json!({"after": date(*time), "pending": Vec::from_iter(evaluator.pending().iter().map(json))}));
    }
    Ok(found)
}

pub fn checkpoints_do_not_count(case: &Case, random: &Random) -> Result<usize, Stop> {
    without_silence(case).and_then(|()| within_a_monitors_budget(case))?;
    let (_, horizon) = reference::ends(case).ok_or(Stop::Skipped)?;
    let (facts, mut rows): (Vec<_>, Vec<_>) = case.rows().into_iter().partition(|row| row.entry().is_none());
    rows.retain(|row| row.entry() < Some(FAR_FUTURE));
    let mut steps: Vec<Step> = rows.into_iter().map(|row| (row.entry().unwrap(), Some(row))).collect();
    let origin = steps.iter().map(|(time, _)| *time).min().ok_or(Stop::Skipped)?;
    let between = (0..6).map(|_| random.between(origin, horizon + 4 * case.tick));
    steps.extend(between.chain([horizon + 12 * case.tick]).map(|time| (time, None)));
    steps.sort_by_key(|(time, row)| (*time, row.is_none()));

    let plan = Arc::new(plan(case)?);
    let expected = run(&plan, &facts, &steps, || false)?;
    // What loading gets wrong may show only after a while, and the next load could mend it.
    for chance in [100, 15] {
        let actual = run(&plan, &facts, &steps, || random.percent(chance))?;
        in_order(&format!("loaded after {chance}% of the steps"), &expected, &actual)?;
    }
    Ok(expected.len() - steps.len())
}
