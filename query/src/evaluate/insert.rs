//! Events and facts that actions make: their times, and the wait of those that lie ahead.

use std::collections::BTreeMap;

use whilst_storage::model::{Arrives, DEFAULT_STREAM, Extent, Field, FieldType, TimeUnit, Timestamp, TypeDef};

use super::clock::{Alarm, Phase};
use super::engine::Engine;
use super::persist::persist;
use crate::cell::{Cell, record_item};
use crate::plan::{Plan, Source};
use crate::program::{Part, TypeId};

#[derive(Debug, Default)]
pub struct Futures {
    /// By entry time and the step that inserted it: the source and the record.
    events: BTreeMap<(i64, u64), (usize, Vec<Cell>)>,
    alarm: Option<i64>,
}

persist!(Futures { events, ..Futures::default() });

impl Engine {
    /// Gives the record its times, and enters it.
    pub fn insert(&mut self, plan: &Plan, rule: usize, type_id: TypeId, record: &mut [Cell]) {
        let def = &plan.types[type_id];
        let (start, end) = match date(def, record, self.clock.now) {
            Ok(interval) => interval,
            Err(fault) => {
                return self.fail(format!("rule \"{}\" inserts a `{}` that {fault}", plan.rules[rule].name, def.name));
            }
        };
        for (part, cell) in
            [(Part::Identity, None), (Part::Seq, None), (Part::Start, Some(start)), (Part::End, Some(end))]
        {
            record[record_item(part)] = cell.map(|time| time as u64);
        }
        let reads = |source: &Source| source.type_id == type_id && &*source.stream == DEFAULT_STREAM;
        let Some(source) = plan.sources.iter().position(reads) else { return };
        let entry = if def.arrives == Arrives::End { end } else { start };
        if !def.is_event() {
            self.put_fact(plan, source, record);
        } else if entry <= self.clock.now {
            self.cause.revises = false;
            self.enter_record(plan, source, record);
        } else {
            self.futures.events.insert((entry, self.clock.step), (source, record.to_vec()));
            self.set_future_alarm();
        }
    }

    pub fn set_future_alarm(&mut self) {
        if let Some(((time, _), _)) = self.futures.events.first_key_value() {
            self.clock.set(&mut self.futures.alarm, *time, Alarm::Future);
        }
    }

    #[inline(never)]
    pub fn enter_futures(&mut self, plan: &Plan) {
        self.futures.alarm = None;
        while let Some(due) = self.futures.events.first_entry().filter(|first| first.key().0 <= self.clock.now) {
            let (source, record) = due.remove();
            self.clock.next_step(Phase::Entering);
            self.enter_record(plan, source, &record);
            self.react(plan);
        }
        self.set_future_alarm();
    }
}

/// The start and end of a record. A timestamp that is not set becomes `now`.
fn date(def: &TypeDef, record: &mut [Cell], now: i64) -> Result<(i64, i64), &'static str> {
    const OUT_OF_RANGE: &str = "has a time outside the years 1678 to 2261";
    let read = |record: &[Cell], field: usize| {
        record[record_item(Part::Field(field))]
            .map(|word| nanos(&def.fields[field], word).ok_or(OUT_OF_RANGE))
            .transpose()
    };
    let mut start = now;
    if let Some(field) = def.timestamp {
        start = read(record, field)?.unwrap_or(now);
        record[record_item(Part::Field(field))].get_or_insert(stamp(&def.fields[field], now));
    }
    let end = match def.extent {
        Extent::Point => start,
        Extent::Duration(field) => start.saturating_add(read(record, field)?.unwrap_or(0)),
        Extent::End(field) => read(record, field)?.unwrap_or(start),
    };
    match def.longest {
        _ if end < start => Err("ends before it starts"),
        _ if def.is_event() && (start < Timestamp::MIN.as_nanos() || end > Timestamp::MAX.as_nanos()) => {
            Err(OUT_OF_RANGE)
        }
        Some(longest) if end.saturating_sub(start) > longest => Err("is longer than its `@longest`"),
        _ => Ok((start, end)),
    }
}

fn nanos(field: &Field, word: u64) -> Option<i64> {
    let unit = field.unit.unwrap_or(TimeUnit::Millis);
    match field.ty {
        FieldType::Date => Some(word as i64),
        FieldType::Double => unit.of_double(f64::from_bits(word)),
        _ => unit.of_long(word as i64),
    }
}

fn stamp(field: &Field, time: i64) -> u64 {
    let unit = field.unit.unwrap_or(TimeUnit::Millis).nanos();
    match field.ty {
        FieldType::Date => time as u64,
        FieldType::Double => (time.div_euclid(unit) as f64 + time.rem_euclid(unit) as f64 / unit as f64).to_bits(),
        _ => time.div_euclid(unit) as u64,
    }
}
