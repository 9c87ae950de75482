//! Law 3: a monitor is a replay, whatever the clock, the disorder, the commits, the polls and the restarts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use serde_json::Value as Json;
use whilst::{Clock, Match, Monitor, Retention, Start, Store, Timestamp};

use crate::compare::{Stop, equal, in_order};
use crate::generate::Random;
use crate::model::{Case, Entry, File, Time, date};
use crate::product::{self, append, parameter};
use crate::properties::{at, without};
use crate::reference::{self, FAR_FUTURE, Pace};

const NAME: &str = "watch";

pub fn a_monitor_is_a_replay(case: &Case, random: &Random) -> Result<usize, Stop> {
    reference::replay(case).ok_or(Stop::Skipped)?;
    let mut trial = Trial::new(case, random)?;
    let outcome = trial.live().and_then(|monitor| trial.judge(monitor));
    trial.model.matches().ok_or(Stop::Skipped)?;
    outcome.map_err(|stop| stop.after(&format!("{:?}\n{}", trial.options, trial.story.join("; "))))
}

#[derive(Debug)]
struct Options {
    clock: Clock,
    lateness: Time,
    idle: Option<Time>,
    from: Option<Time>,
    /// The store keeps only what the monitor needs, so it cannot warm up other rules or be replayed.
    needed: bool,
}

/// One monitor's life, beside the reference's account of it.
struct Trial<'a> {
    case: &'a Case,
    random: &'a Random,
    options: Options,
    file: File,
    machine: Arc<AtomicI64>,
    store: Store,
    model: reference::Monitor,
    delivered: BTreeMap<u64, Json>,
    acknowledged: u64,
    changed_rules: bool,
    /// What was done, for the report of a failure.
    story: Vec<String>,
}

fn span(time: Time) -> Duration {
    Duration::from_nanos(time as u64)
}

impl<'a> Trial<'a> {
    fn new(case: &'a Case, random: &'a Random) -> Result<Trial<'a>, Stop> {
        crate::properties::without_silence(case)?;
        let (origin, horizon) = reference::ends(case).ok_or(Stop::Skipped)?;
        let beat = case.log.iter().filter_map(Entry::row).find(|row| row.of.is_event()).ok_or(Stop::Skipped)?.of.name;
        let (clock, pace) = match random.below(10) {
            0 => (Clock::Manual, Pace::Advances),
            1 => (Clock::System, Pace::Advances),
            2 => (Clock::Heartbeat(beat.to_owned()), Pace::Heartbeat(beat)),
            _ => (Clock::Event, Pace::Events),
        };
        let options = Options {
            lateness: random.pick(&[0, 0, 1, 2, 4, 7]) * case.tick,
            idle: (clock == Clock::Event && random.percent(15)).then(|| random.between(1, 4) * case.tick),
            from: random
                .percent(15)
                .then(|| origin + random.between(0, (horizon - origin).max(0) / case.tick) * case.tick),
            needed: random.percent(20),
            clock,
        };
        let start = if options.clock == Clock::System { origin - case.tick } else { product::machine().as_nanos() };
        let machine = Arc::new(AtomicI64::new(start));
        let read = machine.clone();
        let store = Store::builder().time_source(move || Timestamp::from_nanos(read.load(Relaxed))).temporary()?;
        let (file, model) = (case.file.clone(), reference::Monitor::new(&case.file, pace, options.lateness));
        let (delivered, story) = (BTreeMap::new(), Vec::new());
        Ok(Trial {
            case,
            random,
            options,
            file,
            machine,
            store,
            model,
            delivered,
            acknowledged: 0,
            changed_rules: false,
            story,
        })
    }

    fn open(&self) -> Result<Monitor, Stop> {
        let Options { clock, lateness, idle, from, .. } = &self.options;
        let builder = self.store.monitor(NAME, &product::builder(self.case).compile(&self.file.to_string())?);
        let builder = builder.clock(clock.clone()).lateness(span(*lateness)).idle(idle.map(span));
        let builder = builder.start(from.map_or(Start::Beginning, |time| Start::At(Timestamp::from_nanos(time))));
        let globals = self.file.globals.iter().map(parameter);
        Ok(globals.fold(builder, |builder, (name, value)| builder.param(&name, value)).open()?)
    }

    /// Appends the whole log, some of it before the monitor is made, and disturbs the monitor between the commits.
    fn live(&mut self) -> Result<Monitor, Stop> {
        let (case, random) = (self.case, self.random);
        self.store.declare(&product::compile(case)?)?;
        for of in case.file.types.iter().filter(|_| self.options.needed) {
            self.store.set_retention(of.name, Retention::Needed)?;
        }
        let (held, rest) = case.log.split_at(if random.percent(50) { 0 } else { random.below(case.log.len()) });
        append(&self.store, held)?;
        self.model.take(held);
        self.story.push(format!("append {}; create", held.len()));
        let mut monitor = self.open()?;
        let longest = if self.options.idle.is_some() { 1 } else { random.pick(&[1, 3, case.log.len() / 4 + 1]) };
        for commit in random.cut(rest).into_iter().flat_map(|run| run.chunks(longest)) {
            self.commit(commit)?;
            if self.options.idle.is_some() || random.percent(60) {
                self.settle(&mut monitor)?;
            } else if random.percent(50) {
                self.story.push("catch up one step".to_owned());
                let found = monitor.catch_up()?;
                self.receive(&mut monitor, &found.unwrap_or_default())?;
            }
            if random.below(case.log.len()) < 3 * commit.len() {
                monitor = self.restart(monitor)?;
            }
        }
        if random.percent(70) {
            let (_, horizon) = reference::ends(case).ok_or(Stop::Skipped)?;
            self.commit(&[Entry::Advance(horizon + random.between(1, 12) * case.tick)])?;
        }
        Ok(monitor)
    }

    fn commit(&mut self, entries: &[Entry]) -> Result<(), Stop> {
        self.story.push(match entries {
            [Entry::Advance(time)] => format!("advance {}", date(*time)),
            _ => format!("append {}", entries.len()),
        });
        append(&self.store, entries)?;
        entries.chunks(1).for_each(|entry| self.model.take(entry));
        // The machine keeps near the events under the system clock, and otherwise creeps on.
        let newest = entries.iter().filter_map(Entry::time).filter(|time| *time < FAR_FUTURE).max();
        let from = if self.options.clock == Clock::System { newest } else { Some(self.machine.load(Relaxed)) };
        from.map(|from| self.machine.fetch_max(from + self.random.between(-2, 2) * self.case.tick, Relaxed));
        Ok(())
    }

    /// Lets the monitor do all that it can.
    fn settle(&mut self, monitor: &mut Monitor) -> Result<(), Stop> {
        let machine = self.machine.load(Relaxed);
        let by_machine = self.options.clock == Clock::System || self.options.idle.is_some();
        self.story.push(if by_machine { format!("poll at {}", date(machine)) } else { "poll".to_owned() });
        for _ in 0..2 {
            while let Some(found) = monitor.catch_up()? {
                self.receive(monitor, &found)?;
            }
            let found = monitor.poll(Duration::ZERO)?;
            self.receive(monitor, &found)?;
        }
        let clock = monitor.clock().map(Timestamp::as_nanos);
        // The law holds however far an idle monitor moves its clock, so there the reference follows it.
        let own = if self.options.clock == Clock::System { Some(machine - self.options.lateness) } else { clock };
        self.model.take(own.filter(|_| by_machine).map(Entry::Advance).as_slice());
        equal("clock", self.model.clock.map(date), clock.map(date))
    }

    fn receive(&mut self, monitor: &mut Monitor, matches: &[Match]) -> Result<(), Stop> {
        for found in matches {
            let (id, json) = (found.id().unwrap_or(0), product::json(found));
            equal("an id that is not yet acknowledged", id.max(self.acknowledged + 1), id)?;
            equal("a match that is delivered again", self.delivered.entry(id).or_insert(json.clone()).clone(), json)?;
            if self.random.percent(20) {
                monitor.ack(found)?;
                self.acknowledged = id;
            }
        }
        Ok(())
    }

    /// Leaves one rule out of the case's file, or none.
    fn change_rules(&mut self, monitor: &mut Monitor) -> Result<(), Stop> {
        let (mut file, left_out) = (self.case.file.clone(), self.random.below(self.case.file.rules.len() + 1));
        if left_out < file.rules.len() {
            file.rules.remove(left_out);
        }
        // The gate of a changed rule goes by what was told, which a replay does not know.
        let untouched = reference::untouched(&self.file, &file);
        let mut gated = file.rules.iter().filter(|rule| rule.once.is_some() || rule.cooldown.is_some());
        if gated.any(|rule| !untouched.contains(&&*rule.name)) {
            return Ok(());
        }
        self.settle(monitor)?;
        self.model.change_rules(&file);
        let names: Vec<_> = file.rules.iter().map(|rule| &rule.name).collect();
        self.story.push(format!("change the rules to {names:?}"));
        (self.file, self.changed_rules) = (file, true);
        Ok(())
    }

    fn restart(&mut self, mut monitor: Monitor) -> Result<Monitor, Stop> {
        if !self.options.needed && self.case.file.rules.len() > 1 && self.random.percent(20) {
            self.change_rules(&mut monitor)?;
        }
        let closes = self.random.percent(50);
        self.story.push(if closes { "close and reopen" } else { "drop and reopen" }.to_owned());
        if closes {
            monitor.close()?
        } else {
            drop(monitor)
        }
        if self.options.needed {
            self.store.compact()?;
        }
        self.open()
    }

    fn judge(&mut self, mut monitor: Monitor) -> Result<usize, Stop> {
        self.settle(&mut monitor)?;
        monitor.close()?;
        let journal = self.store.journal(NAME)?;
        let late = journal.late().map(|late| late.map(|late| (late.seq() as i64, late.clock().as_nanos())));
        equal("late events, each with the clock", &self.model.late, &late.collect::<Result<_, _>>()?)?;

        let mut expected = self.model.matches().ok_or(Stop::Skipped)?;
        expected.retain(|found| self.options.from.is_none_or(|from| from <= at(found)));
        let stored = product::all(journal.matches(0))?;
        in_order("monitor", &expected, &stored.iter().map(|found| without("id", found)).collect::<Vec<_>>())?;
        in_order("delivered", &stored, &self.delivered.values().cloned().collect::<Vec<_>>())?;
        equal("ids", Vec::from_iter(1..=stored.len() as u64), self.delivered.keys().copied().collect())?;

        if !self.options.needed && !self.changed_rules {
            let replay = self.store.replay(&product::compile(self.case)?).as_seen_by(NAME);
            let replay =
                self.file.globals.iter().map(parameter).fold(replay, |run, (name, value)| run.param(&name, value));
            let on_time: Vec<_> = expected.iter().filter(|found| found.get("late").is_none()).cloned().collect();
            in_order("replay --as-seen-by", &on_time, &product::all(replay.run()?)?)?;
        }
        Ok(expected.len())
    }
}
